"""Valid values for a schema, and valid arguments for a tool. The same schema always gives the same value."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.http_tool import HttpTool
from adapter.errors import ArgumentError
from adapter.testing._samples.examples import examples_by_argument
from adapter.testing._samples.formats import TEXT_SAMPLES, is_valid
from adapter.testing._samples.patterns import matching

LONGEST = 10_000
"""No longer text or array is made."""
UNUSED_NUMBER = 987_654_000
"""From here on, a number is unlikely to be the id of an item."""
_FULL_DEPTH = 4
_MAX_DEPTH = 24
_OPTIONAL_VALUES = 400
_MAX_VALUES = 50_000
_CHOICES = ("anyOf", "oneOf")
_CONDITIONS = frozenset({"oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas", "contains"})
_KNOWN_TEXTS = TEXT_SAMPLES | {"url": TEXT_SAMPLES["uri"]}


class NoValue(Exception):
    """No valid value was found. The schema may still have one."""


def sample(schema: Json, schemas: Schemas, *, full: bool = False, variant: int = 0) -> Any:
    """A value with only what is required, or a `full` one. Each `variant` differs, where it can. Raises `NoValue`."""
    return _Sampler(schemas, full).value(schema, 0, variant)


def sample_arguments(tool: HttpTool, *, full: bool = False) -> dict[str, Any]:
    """Valid arguments for a tool, from the description's examples where it has them.

    They are the required ones, or with `full` as many as go together. Raises `ArgumentError` where none are found.
    """
    examples = examples_by_argument(tool)
    values: Json = {}
    for parameter in tool.parameters:
        try:
            values[parameter.name] = examples.get(parameter.name, [None])[0]
            if values[parameter.name] is None:
                values[parameter.name] = argument_for(parameter, tool.schemas, full=full)
        except NoValue:
            del values[parameter.name]
            if parameter.required:
                raise ArgumentError(tool.name, [f"{parameter.name}: no valid value could be made"]) from None
    # Few authors mark a body as required, though few servers do without one.
    needed = [p.name for p in tool.parameters if p.name in values and (p.required or p.location in ("body", "path"))]
    for names in islice(_selections(tool, needed, [name for name in values if name not in needed], full), 300):
        if not refusal(tool, arguments := {name: values[name] for name in values if name in names}):
            return arguments
    raise refusal(tool, {name: values[name] for name in needed}) or AssertionError


def argument_for(parameter: Parameter, schemas: Schemas, *, full: bool = False) -> Any:
    if parameter.binary:
        return [b"example"] if "array" in types_of(schemas.resolve(parameter.schema)) else b"example"
    # Outside a body, an empty array or object is written as nothing at all.
    return sample(parameter.schema, schemas, full=full or parameter.location not in ("field", "body"))


def refusal(tool: HttpTool, arguments: Json) -> ArgumentError | None:
    """Why the tool would not take these arguments."""
    try:
        tool.check(arguments)
    except ArgumentError as error:
        return error
    return None


def _selections(tool: HttpTool, needed: list[str], optional: list[str], full: bool) -> Iterator[set[str]]:
    """Sets of arguments to try, for a body with a rule such as "one of these two"."""
    if full:
        yield {*needed, *optional}
        yield from ({*needed, *optional} - {name} for name in optional)
    yield set(needed)
    yield from ({*needed, name} for name in optional)
    rules = (tool._operation.inputs.body and tool._operation.inputs.body.rules) or {}
    for branch in (*rules.get("anyOf", ()), *rules.get("oneOf", ())):
        demanded = tool.schemas.resolve(branch).get("required", ())
        yield {*needed, *(p.name for p in tool.parameters if p.location == "field" and p.wire_name in demanded)}
    yield from ({*needed, *optional[:count]} for count in range(2, len(optional) + 1))


def numeric_range(schema: Json) -> tuple[Decimal | None, Decimal | None, Decimal]:
    """The lowest and highest value that a schema allows, and a step that leads to the next one."""
    whole = "number" not in types_of(schema) and "integer" in types_of(schema)
    step = Decimal(str(schema.get("multipleOf", 1 if whole else "0.001")))
    if whole:
        step = Decimal(step.as_integer_ratio()[0])
    elif "multipleOf" not in schema:
        bounds = [Decimal(str(value)) for key, value in schema.items() if key.lower().endswith(("minimum", "maximum"))]
        step = min(step, (max(bounds, default=step) - min(bounds, default=step)) / 10 or step)

    def edge(inclusive: str, exclusive: str, sign: int) -> Decimal | None:
        found = []
        if inclusive in schema:
            bound = sign * Decimal(str(schema[inclusive]))
            found.append(math.ceil(bound / step) * step if whole or "multipleOf" in schema else bound)
        if exclusive in schema:
            found.append((math.floor(sign * Decimal(str(schema[exclusive])) / step) + 1) * step)
        return sign * max(found) if found else None

    return edge("minimum", "exclusiveMinimum", 1), edge("maximum", "exclusiveMaximum", -1), step


def as_number(value: Decimal) -> int | float:
    return int(value) if value == int(value) and abs(value) < 2**64 else float(value)


class _Sampler:
    def __init__(self, schemas: Schemas, full: bool) -> None:
        self._schemas, self._full = schemas, full
        self._made = 0
        self._inside: list[str] = []

    def value(self, schema: Json, depth: int, variant: int = 0) -> Any:
        self._made += 1
        if depth > _MAX_DEPTH or self._made > _MAX_VALUES or self._inside.count(schema.get("$ref", "")) > 1:
            raise NoValue
        self._inside.append(schema.get("$ref", "-"))
        try:
            return self._first_valid(self._schemas.resolve(schema), depth, variant)
        finally:
            self._inside.pop()

    def _first_valid(self, schema: Json, depth: int, variant: int) -> Any:
        # What is built from valid parts needs no second look, which would compile every schema that it leads to.
        assembled = _CONDITIONS.isdisjoint(schema) and not schema.keys() & {"enum", "const"}
        trusted = assembled and ("anyOf" in schema or _kind(schema) in ("object", "array"))
        for shape in islice(self._shapes(schema), 32):
            try:
                for candidate in self._candidates(shape, depth, variant):
                    if trusted or is_valid(candidate, schema, self._schemas):
                        return candidate
            except NoValue:
                continue
        raise NoValue

    def _shapes(self, schema: Json) -> Iterator[Json]:
        """The schema joined with each of its alternatives in turn."""
        key = next((key for key in ("allOf", *_CHOICES) if key in schema), None)
        if key is None:
            yield schema
            return
        rest = {name: value for name, value in schema.items() if name != key}
        if key == "allOf":
            first, *others = schema[key]
            yield from self._shapes(_joined(rest | ({key: others} if others else {}), self._schemas.resolve(first)))
            return
        for branch in sorted(schema[key], key=lambda branch: branch.get("type") == "null"):
            if branch.get("$ref", "") not in self._inside:
                self._inside.append(branch.get("$ref", "-"))
                try:
                    yield from self._shapes(_joined(rest, self._schemas.resolve(branch)))
                finally:
                    self._inside.pop()

    def _candidates(self, schema: Json, depth: int, variant: int) -> Iterator[Any]:
        kind = _kind(schema)
        if kind in ("object", "array") and not schema.keys() & {"enum", "const"}:
            build = self._object if kind == "object" else self._array
            rich = self._full and depth < _FULL_DEPTH and self._made < _OPTIONAL_VALUES
            try:
                yield build(schema, depth, variant, rich)
                yield build(schema, depth, variant, not rich)
            except NoValue:
                yield from [None] * ("null" in types_of(schema))
            return
        stated = [*schema.get("examples", ()), *([schema["default"]] if schema.get("default", "") != "" else [])]
        if "const" in schema or "enum" in schema:
            options = sorted(schema.get("enum") or [schema["const"]], key=lambda option: option in (None, ""))
            made: Any = options[variant % len(options) :] + options
        else:
            made = _SCALARS[kind](schema, variant)
        yield from (v for v in chain([] if variant else stated, made) if is_valid(v, schema, self._schemas))

    def _object(self, schema: Json, depth: int, variant: int, rich: bool) -> Json:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        members = {name: self.value(properties.get(name, {}), depth + 1, variant) for name in required}
        least, most = min(schema.get("minProperties", 0), 100), schema.get("maxProperties", LONGEST)
        spare = [(name, child) for name, child in properties.items() if name not in members]
        if (others := schema.get("additionalProperties", True)) is not False:
            count = max(least, not properties and isinstance(others, dict))
            names = {"type": "string"} | self._schemas.resolve(schema.get("propertyNames", {}))
            spare += [(self.value(names, depth + 1, n), {} if others is True else others) for n in range(count)]
        for name, child in spare:
            wanted = rich and self._made < _OPTIONAL_VALUES and child.get("$ref", "") not in self._inside
            if len(members) < most and (wanted or len(members) < least):
                try:
                    members[name] = self.value(child, depth + 1, variant)
                except NoValue:
                    continue
        return {name: members[name] for name in chain(properties, members) if name in members}

    def _array(self, schema: Json, depth: int, variant: int, rich: bool) -> list[Any]:
        least, unique = schema.get("minItems", 0), schema.get("uniqueItems", False)
        if least > min(LONGEST, schema.get("maxItems", LONGEST)):
            raise NoValue
        leading = [*schema.get("prefixItems", ()), *([schema["contains"]] if "contains" in schema else [])]
        wanted = (rich or depth == 0) and schema.get("items", {}).get("$ref", "") not in self._inside
        items: list[Any] = []
        for index in range(min(max(least, len(leading), wanted), schema.get("maxItems", LONGEST))):
            child = leading[index] if index < len(leading) else schema.get("items", {})
            try:
                items.append(self.value(child, depth + 1, variant + index * unique))
            except NoValue:
                if index < least:
                    raise
                break
        return items


def _joined(base: Json, branch: Json) -> Json:
    joined = base | branch
    if "properties" in base and "properties" in branch:
        stated = {
            name: child for name, child in branch["properties"].items() if child or name not in base["properties"]
        }
        joined["properties"] = base["properties"] | stated
    if "required" in base and "required" in branch:
        joined["required"] = base["required"] + branch["required"]
    for key in _CHOICES:
        if key in base and key in branch:
            joined["allOf"] = [*joined.get("allOf", ()), {key: base[key]}]
    return joined


def _kind(schema: Json) -> str:
    if kinds := types_of(schema):
        return next((kind for kind in kinds if kind != "null"), "null")
    hints = {"properties": "object", "items": "array", "minimum": "number", "maximum": "number"}
    return next((kind for key, kind in hints.items() if key in schema), "string")


def _texts(schema: Json, variant: int) -> Iterator[str]:
    least, most = schema.get("minLength", 0), schema.get("maxLength", LONGEST)
    if least > LONGEST:
        return
    if known := _KNOWN_TEXTS.get(schema.get("format", "")):
        if variant:
            yield (
                known.replace("example", f"example{variant}", 1)
                if "example" in known
                else known[:-1] + str(variant % 10)
            )
        yield known
        yield from (known.replace("example", word, 1) for word in ("example" + "a" * (least - len(known)), "a"))
    plain = f"{variant or ''}example".ljust(least, "a")[:most]
    yield plain
    if "pattern" in schema:
        yield from matching(schema["pattern"], len(plain), variant)


def _numbers(schema: Json, variant: int) -> Iterator[int | float]:
    lowest, highest, step = numeric_range(schema)
    unit = step if "multipleOf" in schema else 1
    usual = Decimal(1 + variant) * unit
    middle = None if lowest is None or highest is None else (lowest + highest) / 2
    near = [None if lowest is None else lowest + variant * unit, None if highest is None else highest - variant * unit]
    yield from (as_number(value) for value in (usual, *near, middle, usual + unit) if value is not None)


_SCALARS: dict[str, Any] = {
    "string": _texts,
    "integer": _numbers,
    "number": _numbers,
    "boolean": lambda schema, variant: [bool(variant % 2), not variant % 2],
    "null": lambda schema, variant: [None],
    "object": lambda schema, variant: [],
    "array": lambda schema, variant: [],
}
