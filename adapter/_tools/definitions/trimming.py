"""Schemas as a model sees them: with no `$ref`, and folded to a size.

What fits is shown whole. Otherwise detail is added a step at a time, breadth first and required arguments first,
for as long as it fits. Each schema is built once for each level of detail, however many tools share it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._spec.schemas import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, Schemas
from adapter._text import shortened

# Each two steps of detail open one more level: first its names and types, then the rest of what is said about them.
_TYPE_ONLY, _OWN_KEYWORDS, _DEEPEST = 0, 1, 17
# A recursive schema has no end, so opening it further would fill any budget with repeats.
_DEEPEST_IF_RECURSIVE = 5
_LONGEST_CHAIN = 40
_SHORT_ENUM = 200
_BRIEF = 120
_NESTING = frozenset({*ONE_SCHEMA, *SCHEMA_LISTS, *SCHEMA_MAPS})
_KEPT_WHEN_CLOSED = frozenset({"items", "anyOf", "oneOf"})
_DROPPED_WHEN_CLOSED = _NESTING - {"items", "anyOf"} | {"required", "dependentRequired"}
_CONDITIONS = frozenset({"not", "if", "then", "else"})


@dataclass(slots=True)
class Shown:
    schema: Json
    size: int
    whole: bool = True
    recursive: bool = False


_TOO_LARGE = Shown({}, 0, False)
_RECURSIVE = Shown({}, 0, False, True)


def measure(raw: bytes) -> int:
    """The size of compact ASCII JSON, with room for the spaces that `json.dumps` adds."""
    return len(raw) + raw.count(b",") + raw.count(b'":')


def _as_ascii(value: Any) -> bytes:
    """Most text is ASCII already, and the writer that escapes the rest is half as fast."""
    raw = to_json(value)
    return raw if raw.isascii() else to_json(value, ensure_ascii=True)


def size_of(value: Any) -> int:
    return measure(_as_ascii(value))


class SchemaTrimmer:
    """Its results are copies that share parts with each other, so one folder serves one request for definitions."""

    def __init__(self, schemas: Schemas, budget: int) -> None:
        self._schemas, self._budget = schemas, budget
        self._wholes: dict[int, Shown] = {}
        self._folded: dict[tuple[int, int], Shown] = {}
        self._chain = 0

    def arguments(self, parameters: Sequence[Parameter], room: int) -> Json:
        """The schema of a tool's arguments in at most `room` bytes, unless the required names alone take more."""
        required = [parameter.name for parameter in parameters if parameter.required]
        shown, size, all_whole = {}, 0, True
        for parameter in parameters:
            view = shown[parameter.name] = self.whole(parameter.schema)
            size, all_whole = size + view.size, all_whole and view.whole
        room -= 70 + len("".join(required)) + 4 * len(required) + len("".join(shown)) + 6 * len(shown)
        if not all_whole or size > room:
            shown = self._fitted(parameters, room)
        schema: Json = {"type": "object", "properties": {name: view.schema for name, view in shown.items()}}
        if required:
            schema["required"] = required
        if len(shown) < len(parameters):
            schema["description"] = f"{len(parameters) - len(shown)} optional arguments are not shown."
        return schema

    def whole(self, schema: Json) -> Shown:
        """All of a schema; or a result that is not `whole`, where it is recursive or past the budget."""
        known = self._wholes.get(key := id(schema))
        if known is None:
            if self._chain > _LONGEST_CHAIN:
                return _TOO_LARGE
            self._wholes[key] = _RECURSIVE
            self._chain += 1
            known = self._wholes[key] = self._inlined(schema)
            self._chain -= 1
        return known

    def _inlined(self, schema: Json) -> Shown:
        if "$ref" in schema:
            return _annotated(self.whole(self._schemas.definition(schema["$ref"])), schema)
        raw = _as_ascii(schema)
        if len(raw) > self._budget:
            return _TOO_LARGE
        if b'"$ref"' not in raw:
            return _copied(raw)
        shown = _rebuilt(schema, lambda _, child: self.whole(child))
        return shown if shown.whole and shown.size <= self._budget else _RECURSIVE if shown.recursive else _TOO_LARGE

    def _fitted(self, parameters: Sequence[Parameter], room: int) -> dict[str, Shown]:
        ordered = sorted(parameters, key=lambda parameter: not parameter.required)
        shown = {parameter.name: self._fold(parameter.schema, _OWN_KEYWORDS) for parameter in ordered}
        spare = room - sum(view.size for view in shown.values())
        if spare < 0:
            shown, spare = self._barely_fitted(ordered, room)
        growing = [parameter for parameter in ordered if parameter.name in shown and not shown[parameter.name].whole]
        for detail in range(_OWN_KEYWORDS, _DEEPEST + 1):
            still_growing = []
            for parameter in growing:
                view = self._fold(parameter.schema, detail)
                if (cost := view.size - shown[parameter.name].size) <= spare:
                    shown[parameter.name], spare = view, spare - cost
                    if not view.whole and (detail < _DEEPEST_IF_RECURSIVE or not view.recursive):
                        still_growing.append(parameter)
            if not (growing := still_growing):
                break
        return {parameter.name: shown[parameter.name] for parameter in parameters if parameter.name in shown}

    def _barely_fitted(self, ordered: list[Parameter], room: int) -> tuple[dict[str, Shown], int]:
        """Types for as many arguments as fit, then the start of each one's description."""
        shown = {}
        room += sum(len(parameter.name) + 6 for parameter in ordered) - 60
        for parameter in ordered:
            view = self._fold(parameter.schema, _TYPE_ONLY)
            if (cost := view.size + len(parameter.name) + 6) <= room or parameter.required:
                shown[parameter.name], room = view, room - cost
        for parameter in ordered:
            if parameter.name in shown and (brief := shortened(parameter.description, _BRIEF)):
                view = _annotated(shown[parameter.name], {"description": brief})
                if (cost := view.size - shown[parameter.name].size) <= room:
                    shown[parameter.name], room = Shown(view.schema, view.size, False, view.recursive), room - cost
        return shown, room

    def _fold(self, schema: Json, detail: int) -> Shown:
        known = self._folded.get(key := (id(schema), detail))
        if known is None:
            if self._chain > _LONGEST_CHAIN:
                return Shown({}, 2, False, True)
            self._folded[key] = Shown({}, 2, False, True)
            self._chain += 1
            known = self._folded[key] = self._at_detail(schema, detail)
            self._chain -= 1
        return known

    def _at_detail(self, schema: Json, detail: int) -> Shown:
        if "$ref" in schema:
            target = self._fold(self._schemas.definition(schema["$ref"]), detail)
            if detail > _TYPE_ONLY or len(schema) == 1:
                return _annotated(target, schema)
            return Shown(target.schema, target.size, False, target.recursive)
        whole = self.whole(schema)
        if detail > _TYPE_ONLY and whole.whole and (whole.size < _SHORT_ENUM or _NESTING.isdisjoint(schema)):
            return whole

        def child(keyword: str, inner: Json) -> Shown:
            return self._fold(inner, detail if keyword in _KEPT_WHEN_CLOSED else detail - 2)

        kept = _outline(schema, detail)
        shown = _copied(_as_ascii(kept)) if _NESTING.isdisjoint(kept) else _rebuilt(kept, child)
        if detail == _TYPE_ONLY and shown.size > 3 * _SHORT_ENUM:  # Choices within choices: this view must be small.
            kept = {key: {} if key == "items" else kept[key] for key in ("type", "items", "properties") if key in kept}
            shown = _copied(to_json(kept))
        return Shown(shown.schema, shown.size, shown.whole and kept is schema, whole.recursive or shown.recursive)


def _outline(schema: Json, detail: int) -> Json:
    """What is kept of one schema at this detail. It accepts all that the schema does."""
    if detail == _TYPE_ONLY:
        kept = {key: value for key, value in schema.items() if key in ("type", "const", "items", "anyOf")}
        if "enum" in schema and len(schema["enum"]) < 30 and size_of(schema["enum"]) <= _SHORT_ENUM:
            kept["enum"] = schema["enum"]
    elif detail == _OWN_KEYWORDS:
        kept = {key: value for key, value in schema.items() if key not in _DROPPED_WHEN_CLOSED}
    elif _CONDITIONS.isdisjoint(schema):
        return schema
    else:
        # A condition on a folded schema would mean something else.
        kept = {key: value for key, value in schema.items() if key not in _CONDITIONS}
    if detail <= _OWN_KEYWORDS and "properties" in schema:
        kept["properties"] = {}
    if len(kept.get("anyOf", ())) > 8 and detail <= _OWN_KEYWORDS:
        del kept["anyOf"]
    if "prefixItems" in schema and "prefixItems" not in kept:
        kept["items"] = {}
    return schema if len(kept) == len(schema) and kept == schema else kept


def _copied(raw: bytes) -> Shown:
    return Shown(from_json(raw), measure(raw))


def _rebuilt(schema: Json, show: Callable[[str, Json], Shown]) -> Shown:
    """A copy of a schema in which each schema inside it is what `show` makes of it."""
    own: Json = {}
    nested: Json = {}
    views: list[Shown] = []
    for key, value in schema.items():
        if key not in _NESTING or isinstance(value, bool):
            own[key] = value
        elif key in SCHEMA_MAPS:
            children = [show(key, child) for child in value.values()]
            own[key] = dict.fromkeys(value, 0)
            nested[key] = {name: view.schema for name, view in zip(value, children, strict=True)}
            views += children
        elif key in SCHEMA_LISTS:
            children = [show(key, child) for child in value]
            own[key] = [0] * len(value)
            nested[key] = [view.schema for view in children]
            views += children
        else:
            views.append(show(key, value))
            own[key], nested[key] = 0, views[-1].schema
    raw = _as_ascii(own)
    size, whole, recursive = measure(raw), True, False
    for view in views:
        size += view.size - 1
        whole = whole and view.whole
        recursive = recursive or view.recursive
    return Shown(from_json(raw) | nested, size, whole, recursive)


def _annotated(target: Shown, reference: Json) -> Shown:
    notes = {
        key: value for key, value in reference.items() if key != "$ref" and (key, value) not in target.schema.items()
    }
    if not notes or target is _TOO_LARGE or target is _RECURSIVE:
        return target
    replaced = {key: target.schema[key] for key in notes if key in target.schema}
    size = target.size + size_of(notes) - (size_of(replaced) if replaced else 0)
    return Shown(target.schema | notes, size, target.whole, target.recursive)
