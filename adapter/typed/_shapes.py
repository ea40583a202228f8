"""Schemas as the few kinds of type that Python can state.

A shape never refuses what its schema allows. What it cannot say, it leaves to the tool's own check.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from adapter._spec.api import Operation
from adapter._spec.document import Document, Json, object_of
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import Parameter, essence, is_json
from adapter._spec.names import identifier
from adapter._spec.schemas import DEFINITIONS, Schemas
from adapter._wire.replies import decode

Kind: TypeAlias = Literal["any", "string", "integer", "number", "boolean", "null", "bytes", "file"]
Shape: TypeAlias = "Scalar | Values | ListOf | MapOf | OneOf | Record"

_DEEPEST = 12
_NO_CONTENT = frozenset({"204", "205"})


# Shapes are shared, so they compare by identity: comparing by value could take exponential time.
@dataclass(eq=False)
class Scalar:
    kind: Kind
    schema: Json = field(default_factory=dict)


@dataclass(eq=False)
class Values:
    name: str
    values: tuple[str | int | bool, ...]


@dataclass(eq=False)
class ListOf:
    item: Shape
    schema: Json


@dataclass(eq=False)
class MapOf:
    member: Shape


@dataclass(eq=False)
class OneOf:
    name: str
    options: tuple[Shape, ...]


class Member(NamedTuple):
    key: str
    shape: Shape
    required: bool
    description: str


@dataclass(eq=False)
class Record:
    """An object with named properties. They are read when asked for, since they may lead back here, or very far."""

    name: str
    schema: Json
    reader: ShapeReader

    @property
    def description(self) -> str:
        return str(self.schema.get("description", ""))

    @property
    def is_open(self) -> bool:
        """Whether the schema invites other properties."""
        return bool(self.schema.get("additionalProperties") or self.schema.get("patternProperties"))

    @cached_property
    def members(self) -> list[Member]:
        return self.reader.members_of(self)


ANY, NULL, TEXT, BYTES, FILE = Scalar("any"), Scalar("null"), Scalar("string"), Scalar("bytes"), Scalar("file")


class ShapeReader:
    """The shapes of one document's schemas, for requests or for replies. Each schema is read once."""

    def __init__(self, schemas: Schemas, *, for_requests: bool) -> None:
        self.schemas, self.for_requests = schemas, for_requests
        self._known: dict[int, tuple[Json, Shape]] = {}

    def argument(self, tool: str, parameter: Parameter) -> Shape:
        shape = self.read(parameter.schema, type_name(tool, parameter.name))
        if not parameter.binary:
            return one_of("", [shape, FILE]) if parameter.accepts_file else shape
        options = options_of(shape)
        lists: list[Shape] = [ListOf(FILE, option.schema) for option in options if isinstance(option, ListOf)]
        return one_of("", [*(lists or [FILE]), *([NULL] if NULL in options else [])])

    def result(self, tool: str, operation: Operation) -> Shape:
        """What the replies that mean success are decoded to."""
        name, responses = type_name(tool, "Result"), operation.responses
        statuses = [status for status in sorted(responses) if status.startswith("2")]
        if operation.method == "HEAD" or (statuses and _NO_CONTENT.issuperset(statuses)):
            return NULL
        contents = [object_of(responses.get(status, {}), "content") for status in statuses or ["default"]]
        if not any(contents):  # Many descriptions say nothing of replies that do have a body.
            return ANY
        return one_of(name, [self._reply(content, name) for content in contents])

    def read(self, schema: Json, name: str, depth: int = 0) -> Shape:
        """`name` is for a schema that has none of its own."""
        if "$ref" in schema:
            if own_name := name_of(schema):
                name = type_name(own_name, "Input" if self.for_requests else "")
            schema = self.schemas.definition(schema["$ref"])
        if id(schema) not in self._known:
            if depth > _DEEPEST:
                return ANY
            self._known[id(schema)] = schema, ANY  # For a schema that holds itself with no record between.
            self._known[id(schema)] = schema, self._shape(schema, name, depth + 1)
        return self._known[id(schema)][1]

    def members_of(self, record: Record) -> list[Member]:
        """A record's own properties, and as optional ones, those that only some of its variants have."""
        own, required = record.schema["properties"], set(record.schema.get("required", ()))
        by_key: dict[str, list[Json]] = {key: [schema] for key, schema in own.items()}
        for variant in self._variants(record.schema):
            for key, schema in variant.get("properties", {}).items():
                if key not in own:
                    by_key.setdefault(key, []).append(schema)
        members = []
        for key, schemas in by_key.items():
            name = type_name(record.name, key)
            shape = one_of(name, [self.read(schema, name) for schema in schemas])
            members.append(Member(key, shape, key in required, schemas[0].get("description", "")))
        return members

    def _shape(self, schema: Json, name: str, depth: int) -> Shape:
        literals = _literals(schema, name)
        if literals is not None:
            return literals
        kinds = types_of(schema)
        if is_binary(schema) and self.for_requests:
            return _or_null(one_of(name, [FILE, TEXT]), name, kinds)
        if schema.get("properties"):
            kinds = kinds or ["object"]
        elif (choice := self._choice(schema, name, depth)) is not ANY:
            return _or_null(choice, name, kinds)
        return one_of(name, [self._of_kind(kind, schema, name, depth) for kind in kinds])

    def _choice(self, schema: Json, name: str, depth: int) -> Shape:
        branches = schema.get("anyOf") or schema.get("oneOf") or ()
        return one_of(name, [self.read(branch, name, depth) for branch in branches])

    def _of_kind(self, kind: str, schema: Json, name: str, depth: int) -> Shape:
        if kind == "array":
            items = {} if "prefixItems" in schema else schema.get("items", {})
            return ListOf(self.read(items, type_name(name, "Item"), depth), schema)
        if kind != "object":
            return NULL if kind == "null" else Scalar(kind, schema)  # type: ignore[arg-type]
        if schema.get("properties"):
            return Record(name, schema, self)
        others = None if "patternProperties" in schema else schema.get("additionalProperties")
        return MapOf(self.read(others, type_name(name, "Value"), depth) if isinstance(others, dict) else ANY)

    def _variants(self, schema: Json) -> Iterable[Json]:
        pending, seen = [schema], {id(schema)}
        for holder in pending:
            branches = [branch for key in ("anyOf", "oneOf", "allOf") for branch in holder.get(key, ())]
            for branch in [*branches, *(holder[key] for key in ("then", "else") if key in holder)]:
                variant = self.schemas.definition(branch["$ref"]) if "$ref" in branch else branch
                if id(variant) not in seen:
                    seen.add(id(variant))
                    pending.append(variant)
        return pending[1:]

    def _reply(self, content: Json, name: str) -> Shape:
        if not content:
            return NULL
        media_type = min(content, key=lambda media_type: not is_json(media_type))
        schema = self.schemas.convert((self.schemas.document.follow(content[media_type]) or {}).get("schema"))
        if is_json(media_type) or essence(media_type) in ("*/*", "application/*"):
            return ANY if is_binary(self.schemas.resolve(schema)) else self.read(schema, name)
        return TEXT if isinstance(decode(b"a", media_type), str) else BYTES


def _literals(schema: Json, name: str) -> Shape | None:
    """An `enum` or a `const`, if `Literal` can state its values."""
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    named = tuple(value for value in values if value is not None)
    if not values or any(type(value) not in (str, int, bool) for value in named):
        return None
    if not named:
        return NULL
    shape = Values(name, named)
    return one_of(name, [shape, NULL]) if None in values else shape


def _or_null(shape: Shape, name: str, kinds: Container[str]) -> Shape:
    return one_of(name, [shape, NULL]) if "null" in kinds else shape


def result_shape(tool: str, described_by: Operation | Json | None) -> Shape:
    """What a tool returns, by its operation or by the schema of its result."""
    if isinstance(described_by, Operation):
        return ShapeReader(described_by.api.replies, for_requests=False).result(tool, described_by)
    schemas = Schemas(Document(described_by or {}), "reply")
    return ShapeReader(schemas, for_requests=False).read(schemas.convert(described_by), type_name(tool, "Result"))


def one_of(name: str, shapes: Iterable[Shape]) -> Shape:
    options = tuple(dict.fromkeys(option for shape in shapes for option in options_of(shape)))
    if not options or ANY in options:
        return ANY
    return options[0] if len(options) == 1 else OneOf(name, options)


def options_of(shape: Shape) -> tuple[Shape, ...]:
    return shape.options if isinstance(shape, OneOf) else (shape,)


def name_of(schema: Json) -> str:
    """What the description calls the schema that this one refers to. Empty where the importer made the name up."""
    name: str = schema.get("$ref", "").removeprefix(DEFINITIONS)
    return "" if re.fullmatch(r"(Merged|Schema|schema|items|_\d+)(_\d+)?", name) else name


def type_name(*parts: str) -> str:
    """`PullRequestHead` for `pull-request` and `head`. Whatever the parts hold, it is an ASCII identifier."""
    words = (word for part in parts for word in identifier(part).split("_"))
    name = "".join(word[:1].upper() + word[1:] for word in words)
    return identifier(name if name[:1].isalpha() else f"Type{name}")
