"""Schemas as a model sees them: with no `$ref`, and folded to a size.

What fits is shown whole. Otherwise detail is added a step at a time, breadth first and required arguments first,
for as long as it fits. Each schema is built once for each level of detail, however many tools share it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic_core import from_json

from adapter._spec.document import Json
from adapter._spec.keywords import BOUNDS, COUNTS
from adapter._spec.model import Parameter
from adapter._spec.schemas import SCHEMA_LISTS, SCHEMA_MAPS, Schemas, subschemas
from adapter._text import shortened
from adapter._tools.definitions.folding import NESTING, OWN_KEYWORDS, SMALL, TYPE_ONLY, bare, outline
from adapter._tools.definitions.rewriting import Rewritten, rewritten, without
from adapter._tools.definitions.sizes import as_ascii, measure, size_of
from adapter._tools.definitions.wording import with_words

Dialect = Literal["exact", "tidy", "portable"]
"""The schema as it is checked; or without noise; or also with words for what some providers refuse."""

_DEEPEST = 17
# A recursive schema has no end, so opening it further would fill any budget with repeats.
_DEEPEST_IF_RECURSIVE = 5
_LONGEST_CHAIN = 40
_BRIEF = 120
_FLAT = BOUNDS | COUNTS | {"type", "description", "title", "format", "pattern", "deprecated"}
_PLAIN = frozenset({"type", "description", "title", "format", "enum", "default", "examples"})
_SAME_LEVEL = frozenset({"items", "anyOf", "oneOf"})
# The bytes around the schemas in an object of arguments: for the object, a property, a required name, and the
# sentence about those that are not shown.
_OBJECT, _PROPERTY, _REQUIRED, _SENTENCE = 70, 6, 4, 60
_TYPE = size_of({"type": ""})


@dataclass(slots=True)
class View:
    """A schema as it is shown, and its size. `words` are what we added to its description."""

    schema: Json
    size: int
    whole: bool = True
    recursive: bool = False
    words: str = ""


# These two show nothing, and only they have no size.
_TOO_LARGE = View({}, 0, whole=False)
_RECURSIVE = View({}, 0, whole=False, recursive=True)


def shape_of(schema: Json, schemas: Schemas, max_bytes: int) -> Json:
    """One schema for a model to read, folded to about `max_bytes`."""
    return SchemaTrimmer(schemas, max_bytes, "tidy").fitted(schema, max_bytes).schema


class SchemaTrimmer:
    """Its results are copies that share parts with each other, so one trimmer serves one request for definitions."""

    def __init__(self, schemas: Schemas, budget: int, dialect: Dialect = "exact") -> None:
        self._schemas, self._budget = schemas, budget
        self._is_exact, self._is_portable = dialect == "exact", dialect == "portable"
        # Schemas are known by their id, so this also keeps alive those that were made here.
        self._rewritten: dict[int, Rewritten] = {}
        self._wholes: dict[int, View] = {}
        self._folded: dict[tuple[int, int], View] = {}
        self._chain = 0

    def arguments(self, parameters: Sequence[Parameter], room: int) -> Json:
        """The schema of a tool's arguments in at most `room` bytes, unless the required names alone take more."""
        views, size, all_whole = {}, 0, True
        for parameter in parameters:
            view = views[parameter.name] = self.whole(parameter.schema)
            size += view.size
            all_whole = all_whole and view.whole
        required = [parameter.name for parameter in parameters if parameter.required]
        room -= _OBJECT + len("".join(required)) + _REQUIRED * len(required)
        room -= len("".join(views)) + _PROPERTY * len(views)
        if not all_whole or size > room:
            views = self._fitted(parameters, room)
        schema: Json = {"type": "object", "properties": {name: view.schema for name, view in views.items()}}
        if required:
            schema["required"] = required
        if len(views) < len(parameters):
            schema["description"] = f"{len(parameters) - len(views)} optional arguments are not shown."
        return schema

    def fitted(self, schema: Json, room: int) -> View:
        """As much of one schema as fits in `room` bytes, and its type at the least."""
        view = self.whole(schema)
        if view.whole and view.size <= room:
            return view
        return self._fitted([Parameter("", "", "body", True, schema)], room)[""]

    def whole(self, schema: Json) -> View:
        """All of a schema; or a view that is not `whole`, where it is recursive or past the budget."""
        key = id(schema)
        known = self._wholes.get(key)
        if known is None:
            if self._chain > _LONGEST_CHAIN:
                return _TOO_LARGE
            self._wholes[key] = _RECURSIVE
            self._chain += 1
            known = self._wholes[key] = self._inlined(schema)
            self._chain -= 1
        return known

    def _rewrite(self, schema: Json) -> Rewritten | None:
        if self._is_exact:
            return None
        known = self._rewritten.get(id(schema)) or rewritten(schema, self._schemas, portable=self._is_portable)
        if known:
            self._rewritten[id(schema)] = known
        return known

    def _inlined(self, schema: Json) -> View:
        words = ""
        if "$ref" not in schema and (changed := self._rewrite(schema)):
            schema, words = changed  # A choice of a reference and null has now become a reference.
        if "$ref" in schema:
            return _annotated(self.whole(self._schemas.definition(schema["$ref"])), schema)
        raw = as_ascii(schema)
        if len(raw) > self._budget:
            return _TOO_LARGE
        if b'"$ref"' not in raw:
            return self._copy(schema, raw, words)
        view = _rebuilt(schema, lambda _, child: self.whole(child))
        view.words = words
        if view.whole and view.size <= self._budget:
            return view
        return _RECURSIVE if view.recursive else _TOO_LARGE

    def _copy(self, schema: Json, raw: bytes, words: str) -> View:
        """The view of a schema with no reference in it, whose JSON is `raw`. Parsing that is the fastest deep copy."""
        if _FLAT.issuperset(schema) and not isinstance(schema.get("type"), list):
            return View(schema.copy(), measure(raw), True, False, words)
        copy = from_json(raw)
        if not (self._is_exact or NESTING.isdisjoint(copy)) and self._rewrite_inside(copy):
            raw = as_ascii(copy)
        return View(copy, measure(raw), True, False, words)

    def _rewrite_inside(self, copy: Json) -> bool:
        """Rewrite in place the schemas inside a copy that has no reference, and say whether any changed."""
        has_changed = False
        pending = list(subschemas(copy))
        for schema in pending:
            if _PLAIN.issuperset(schema):
                continue
            if changed := rewritten(schema, self._schemas, portable=self._is_portable):
                schema.clear()
                schema.update(changed.schema)
                has_changed = True
            if not NESTING.isdisjoint(schema):
                pending += subschemas(schema)
        return has_changed

    def _fitted(self, parameters: Sequence[Parameter], room: int) -> dict[str, View]:
        ordered = sorted(parameters, key=lambda parameter: not parameter.required)
        views = {parameter.name: self._fold(parameter.schema, OWN_KEYWORDS) for parameter in ordered}
        spare = room - sum(view.size for view in views.values())
        if spare < 0:
            views, spare = self._barely_fitted(ordered, room)
        self._add_detail(views, [each for each in ordered if each.name in views and not views[each.name].whole], spare)
        return {parameter.name: views[parameter.name] for parameter in parameters if parameter.name in views}

    def _add_detail(self, views: dict[str, View], growing: list[Parameter], spare: int) -> None:
        detail = OWN_KEYWORDS
        while growing and detail <= _DEEPEST:
            still_growing = []
            for parameter in growing:
                view = self._fold(parameter.schema, detail)
                cost = view.size - views[parameter.name].size
                if cost <= spare:
                    views[parameter.name] = view
                    spare -= cost
                    if not view.whole and (detail < _DEEPEST_IF_RECURSIVE or not view.recursive):
                        still_growing.append(parameter)
            growing, detail = still_growing, detail + 1

    def _barely_fitted(self, ordered: list[Parameter], room: int) -> tuple[dict[str, View], int]:
        """Types for as many arguments as fit, then the start of each one's description."""
        views = {}
        room += sum(len(parameter.name) + _PROPERTY for parameter in ordered) - _SENTENCE
        for parameter in ordered:
            view = self._fold(parameter.schema, TYPE_ONLY)
            cost = view.size + len(parameter.name) + _PROPERTY
            if cost <= room or parameter.required:
                views[parameter.name] = view
                room -= cost
        for parameter in ordered:
            if parameter.name in views and parameter.description:
                view = _annotated(views[parameter.name], {"description": shortened(parameter.description, _BRIEF)})
                cost = view.size - views[parameter.name].size
                if cost <= room:
                    views[parameter.name] = _partial(view)
                    room -= cost
        return views, room

    def _fold(self, schema: Json, detail: int) -> View:
        if "$ref" not in schema and NESTING.isdisjoint(schema) and (leaf := self._leaf(schema, detail)):
            return leaf
        key = id(schema), detail
        known = self._folded.get(key)
        if known is None:
            anything = View({}, 2, False, True)
            if self._chain > _LONGEST_CHAIN:
                return anything
            self._folded[key] = anything
            self._chain += 1
            known = self._folded[key] = self._at_detail(schema, detail)
            self._chain -= 1
        return known

    def _leaf(self, schema: Json, detail: int) -> View | None:
        """Most schemas have none inside them, and are shown whole or by their type alone. None for the others."""
        if detail > TYPE_ONLY:
            view = self.whole(schema)
            return view if view.whole else None
        kind = schema.get("type")
        if not isinstance(kind, str) or "enum" in schema or "const" in schema:
            return None
        return View({"type": kind}, _TYPE + len(kind), len(schema) == 1)

    def _at_detail(self, original: Json, detail: int) -> View:
        whole = self.whole(original)
        if detail > TYPE_ONLY and _is_not_worth_folding(whole):
            return whole
        schema, words = self._rewrite(original) or (original, "")
        if "$ref" in schema:
            return self._reference_at_detail(schema, detail)
        kept = outline(schema, detail)
        view = self._outlined(kept.schema, detail)
        if detail == TYPE_ONLY and view.size > 3 * SMALL:
            kept = bare(schema)
            view = _copied(kept.schema)
        return View(
            view.schema,
            view.size,
            view.whole and kept.schema is schema,
            view.recursive or whole.recursive,
            f"{words} {kept.words}".strip(),
        )

    def _reference_at_detail(self, reference: Json, detail: int) -> View:
        target = self._fold(self._schemas.definition(reference["$ref"]), detail)
        if detail > TYPE_ONLY or len(reference) == 1:
            return _annotated(target, reference)
        if "type" in reference:  # It allows null.
            target = _annotated(target, {"type": reference["type"]})
        return _partial(target)

    def _outlined(self, kept: Json, detail: int) -> View:
        def show(keyword: str, child: Json) -> View:
            if not child:
                return View({}, 2)
            return self._fold(child, detail if keyword in _SAME_LEVEL else max(detail - 2, TYPE_ONLY))

        return _copied(kept) if NESTING.isdisjoint(kept) else _rebuilt(kept, show)


def _is_not_worth_folding(view: View) -> bool:
    return view.whole and (view.size < SMALL or NESTING.isdisjoint(view.schema))


def _copied(schema: Json) -> View:
    raw = as_ascii(schema)
    return View(from_json(raw), measure(raw))


def _partial(view: View) -> View:
    return View(view.schema, view.size, False, view.recursive, view.words)


def _rebuilt(schema: Json, show: Callable[[str, Json], View]) -> View:
    """A copy of a schema in which each schema inside it is what `show` makes of it."""
    own: Json = {}  # A digit holds the place of each inner schema, so that this can be measured by itself.
    nested: Json = {}
    views: list[View] = []
    for key, value in schema.items():
        if key not in NESTING or isinstance(value, bool):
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
    return _joined(as_ascii(own), nested, views)


def _joined(own: bytes, nested: Json, views: list[View]) -> View:
    size, whole, recursive = measure(own), True, False
    for view in views:
        size += view.size - 1
        whole = whole and view.whole
        recursive = recursive or view.recursive
    return View(from_json(own) | nested, size, whole, recursive)


def _annotated(target: View, reference: Json) -> View:
    """The view of what a reference names, with the keywords that stand beside the reference."""
    if not target.size or reference.keys() == {"$ref"}:
        return target
    notes = without(reference, "$ref")
    if "description" in notes:
        notes = with_words(notes, target.words)
    if "type" in notes:
        notes["type"] = list(notes["type"])
    replaced = {key: target.schema[key] for key in notes if key in target.schema}
    if replaced == notes:
        return target
    size = target.size + size_of(notes) - (size_of(replaced) if replaced else 0)
    return View(target.schema | notes, size, target.whole, target.recursive, target.words)
