"""Valid values for a schema. The same schema always gives the same value."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.schemas import Schemas
from adapter.testing._samples.formats import is_valid
from adapter.testing._samples.scalars import LONGEST, scalars

_FULL_DEPTH = 4
_MAX_DEPTH = 24
_OPTIONAL_VALUES = 400
_MAX_VALUES = 50_000
_CHOICES = ("anyOf", "oneOf")
_CONDITIONS = frozenset({"oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas", "contains"})


class NoValue(Exception):
    """No valid value was found. The schema may still have one."""


def sample(schema: Json, schemas: Schemas, *, full: bool = False, variant: int = 0) -> Any:
    """A value with only what is required, or a `full` one. Each `variant` differs, where it can. Raises `NoValue`."""
    return _Sampler(schemas, full).value(schema, 0, variant)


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
            return self._containers(schema, depth, variant)
        values = chain(_stated(schema, variant), _options(schema, variant) or scalars(kind, schema, variant))
        return (value for value in values if is_valid(value, schema, self._schemas))

    def _containers(self, schema: Json, depth: int, variant: int) -> Iterator[Any]:
        build = self._object if _kind(schema) == "object" else self._array
        rich = self._full and depth < _FULL_DEPTH and self._made < _OPTIONAL_VALUES
        try:
            yield build(schema, depth, variant, rich)
            yield build(schema, depth, variant, not rich)
        except NoValue:
            if "null" in types_of(schema):
                yield None

    def _object(self, schema: Json, depth: int, variant: int, rich: bool) -> Json:
        properties = schema.get("properties", {})
        members = {}
        for name in schema.get("required", ()):
            members[name] = self.value(properties.get(name, {}), depth + 1, variant)
        least, most = min(schema.get("minProperties", 0), 100), schema.get("maxProperties", LONGEST)
        for name, child in self._optional_members(schema, least, depth):
            if len(members) < most and (len(members) < least or (rich and self._has_room_for(child))):
                with suppress(NoValue):
                    members[name] = self.value(child, depth + 1, variant)
        return {name: members[name] for name in chain(properties, members) if name in members}

    def _has_room_for(self, schema: Json) -> bool:
        return self._made < _OPTIONAL_VALUES and schema.get("$ref", "") not in self._inside

    def _optional_members(self, schema: Json, least: int, depth: int) -> list[tuple[str, Json]]:
        """The properties that are not required, and then as many further ones as may be needed."""
        properties, required = schema.get("properties", {}), set(schema.get("required", ()))
        members = [(name, child) for name, child in properties.items() if name not in required]
        others = schema.get("additionalProperties", True)
        if others is False:
            return members
        if isinstance(others, dict) and not properties:  # It is a map, which gets one entry.
            least = max(least, 1)
        names = {"type": "string"} | self._schemas.resolve(schema.get("propertyNames", {}))
        for number in range(least):
            members.append((self.value(names, depth + 1, number), {} if others is True else others))
        return members

    def _array(self, schema: Json, depth: int, variant: int, rich: bool) -> list[Any]:
        least, most = schema.get("minItems", 0), min(schema.get("maxItems", LONGEST), LONGEST)
        if least > most:
            raise NoValue
        leading, rest = _leading_items(schema), schema.get("items", {})
        count = max(least, len(leading))
        if (rich or depth == 0) and rest.get("$ref", "") not in self._inside:
            count = max(count, 1)
        items: list[Any] = []
        for index in range(min(count, most)):
            child = leading[index] if index < len(leading) else rest
            try:
                items.append(self.value(child, depth + 1, variant + index if schema.get("uniqueItems") else variant))
            except NoValue:
                if index < least:
                    raise
                break
        return items


def _leading_items(schema: Json) -> list[Json]:
    leading = list(schema.get("prefixItems", ()))
    if "contains" in schema:
        leading += [schema["contains"]] * min(schema.get("minContains", 1), LONGEST)
    return leading


def _stated(schema: Json, variant: int) -> list[Any]:
    """The schema's own examples and default, which serve for the first variant."""
    if variant:
        return []
    stated = list(schema.get("examples", ()))
    if schema.get("default", "") != "":
        stated.append(schema["default"])
    return stated


def _options(schema: Json, variant: int) -> list[Any]:
    options = [schema["const"]] if "const" in schema else schema.get("enum")
    if not options:
        return []
    options = sorted(options, key=lambda option: option in (None, ""))
    return options[variant % len(options) :] + options


def _joined(base: Json, branch: Json) -> Json:
    joined = base | branch
    if "properties" in base and "properties" in branch:
        joined["properties"] = _joined_properties(base["properties"], branch["properties"])
    if "required" in base and "required" in branch:
        joined["required"] = base["required"] + branch["required"]
    for key in _CHOICES:
        if key in base and key in branch:
            joined["allOf"] = [*joined.get("allOf", ()), {key: base[key]}]
    return joined


def _joined_properties(base: Json, branch: Json) -> Json:
    """A branch that only names a property leaves its schema as it was."""
    return base | {name: child for name, child in branch.items() if child or name not in base}


def _kind(schema: Json) -> str:
    if kinds := types_of(schema):
        return next((kind for kind in kinds if kind != "null"), "null")
    hints = {"properties": "object", "items": "array", "minimum": "number", "maximum": "number"}
    return next((kind for key, kind in hints.items() if key in schema), "string")
