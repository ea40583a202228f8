"""A tool's arguments as the tree of fields that a form shows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from adapter._spec.conversion.discriminators import TAGGED
from adapter._spec.document import Json
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import Parameter
from adapter._tools.results.sizes import as_json_text
from adapter._tools.tool import Tool
from adapter._tools.values import is_base64
from adapter.typed._shapes import name_of

Kind: TypeAlias = Literal["text", "number", "choice", "file", "base64", "object", "list", "union", "json"]

# Schemas can be recursive or vast. Past these, an object or a list is typed as JSON.
_MOST_DEPTH = 6
_MOST_FIELDS = 1500


@dataclass(frozen=True)
class Field:
    """One value in a form. A `file` is sent as bytes, and a `base64` file as text."""

    kind: Kind
    type: str
    """Its type, in words."""
    name: str = ""
    required: bool = False
    nullable: bool = False
    description: str = ""
    default: str | None = None
    examples: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    """Each value of a `choice`, as JSON."""
    fields: tuple[Field, ...] = ()
    """An object's members, or a union's options."""
    item: Field | None = None
    """A list's items, or an object's members under names of the user's own."""


_ANY = Field("json", "any value")
_FILE = Field("file", "file")


def fields_of(tool: Tool) -> Field:
    """One object, whose members are the tool's arguments."""
    builder = _Builder(tool)
    others = None if tool._extra_fields is None else builder.field(tool._extra_fields, 1)
    return Field("object", "object", fields=tuple(map(builder.argument, tool.parameters)), item=others)


def text_of(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else as_json_text(value)


class _Builder:
    def __init__(self, tool: Tool) -> None:
        self._schemas = tool.schemas
        self._is_multipart = tool._body is not None and tool._body.encoding == "multipart"
        self._is_body_optional = tool._body is not None and not tool._body.required
        self._file: Kind = "base64"
        self._room = _MOST_FIELDS

    def argument(self, parameter: Parameter) -> Field:
        field = self._with_files(parameter)
        # What an optional body requires is required only once the body is used, which the call checks.
        can_be_left_out = parameter.default is not None or (parameter.location == "field" and self._is_body_optional)
        return replace(
            field,
            name=parameter.name,
            required=parameter.required and not can_be_left_out,
            description=parameter.description or field.description,
        )

    def _with_files(self, parameter: Parameter) -> Field:
        is_whole_multipart = self._is_multipart and parameter.location == "body"
        self._file = "file" if is_whole_multipart else "base64"
        field = self.field(parameter.schema, 0)
        if parameter.binary:
            return Field("list", "list of files", item=_FILE) if field.kind == "list" else _FILE
        if parameter.accepts_file:
            return Field("union", "file or text", nullable=field.nullable, fields=(_FILE, field))
        return field

    def field(self, schema: Json | bool, depth: int) -> Field:
        if not isinstance(schema, dict):
            return _ANY
        self._room -= 1
        resolved = self._schemas.resolve(schema)
        field = self._shape(resolved, depth)
        return replace(
            field,
            nullable=field.nullable or "null" in types_of(resolved),
            description=resolved.get("description") or field.description,
            default=field.default if resolved.get("default") is None else _as_typed(resolved["default"], field),
            examples=tuple(_as_typed(example, field) for example in resolved.get("examples", ())) or field.examples,
        )

    def _shape(self, schema: Json, depth: int) -> Field:
        kinds = [kind for kind in types_of(schema) if kind != "null"]
        if "const" in schema:
            return _choice([schema["const"]], kinds)
        if "enum" in schema:
            return _choice(schema["enum"], kinds)
        if kinds in ([], ["object"]):
            if "properties" in schema:
                return self._object(schema, depth)
            if branches := schema.get("anyOf", schema.get("oneOf")):
                return self._union(branches, depth)
        if len(kinds) > 1:
            return self._union([schema | {"type": kind} for kind in kinds], depth)
        return self._of_type("".join(kinds), schema, depth)

    def _of_type(self, kind: str, schema: Json, depth: int) -> Field:
        if is_binary(schema):
            return Field(self._file, "file")
        match kind:
            case "string" if is_base64(schema):
                return Field("union", "file", fields=(Field("base64", "file"), Field("text", "base64 text")))
            case "string":
                return Field("text", schema.get("format") or "text")
            case "integer" | "number":
                return Field("number", kind)
            case "boolean":
                return _choice([True, False], [kind])
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._list(schema, depth)
        return _ANY

    def _is_full(self, depth: int) -> bool:
        return depth >= _MOST_DEPTH or self._room <= 0

    def _object(self, schema: Json, depth: int) -> Field:
        properties, others = schema.get("properties", {}), schema.get("additionalProperties", False)
        if self._is_full(depth) or not (properties or (others and others is not True)):
            return Field("json", "object")
        members = tuple(
            replace(self.field(member, depth + 1), name=name, required=name in schema.get("required", ()))
            for name, member in properties.items()
        )
        if others is not False:
            return Field("object", "object", fields=members, item=self.field(others, depth + 1))
        has_more = not schema.keys().isdisjoint(("anyOf", "oneOf", "allOf", "patternProperties"))
        return Field("object", "object", fields=members, item=_ANY if has_more else None)

    def _list(self, schema: Json, depth: int) -> Field:
        if self._is_full(depth) or "prefixItems" in schema or not schema.get("items"):
            return Field("json", "list")
        return Field("list", "list", item=self.field(schema["items"], depth + 1))

    def _union(self, branches: list[Json], depth: int) -> Field:
        others = [branch for branch in branches if types_of(self._schemas.resolve(branch)) != ["null"]]
        if self._is_full(depth) or not others:
            return _ANY
        options = tuple(self._option(branch, depth + 1) for branch in others)
        nullable = len(others) < len(branches) or any(option.nullable for option in options)
        if len(options) == 1:
            return replace(options[0], nullable=nullable)
        return _one_of(options, nullable)

    def _option(self, branch: Json, depth: int) -> Field:
        field = self.field(branch, depth)
        name = branch.get("title") or name_of(branch).partition(TAGGED)[0] or self._schemas.resolve(branch).get("title")
        return replace(field, name=str(name or _tag_of(field)))


def _one_of(options: tuple[Field, ...], nullable: bool) -> Field:
    type = " or ".join(dict.fromkeys(option.type for option in options))
    if all(option.kind == "choice" for option in options):
        choices = dict.fromkeys(choice for option in options for choice in option.choices)
        return Field("choice", type, nullable=nullable, choices=tuple(choices))
    return Field("union", type, nullable=nullable, fields=options)


def _choice(values: list[Any], kinds: list[str]) -> Field:
    choices = tuple(as_json_text(value) for value in values if value is not None)
    type = " or ".join("text" if kind == "string" else kind for kind in kinds)
    return Field("choice", type or "choice", nullable=None in values, choices=choices)


def _tag_of(option: Field) -> str:
    """The member that has one value only, as a discriminator has."""
    return next((f"{each.name}: {each.choices[0]}" for each in option.fields if len(each.choices) == 1), "")


def _as_typed(value: Any, field: Field) -> str:
    return as_json_text(value) if field.kind == "json" else text_of(value)
