"""Schemas as a model sees them: with no `$ref`, and folded to a size.

What fits is shown whole. Otherwise detail is added a step at a time, breadth first and required arguments first,
for as long as it fits. Each schema is built once for each level of detail, however many tools share it.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic_core import to_json

from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._text import shortened
from adapter._tools.definitions.folding import NESTING, OWN_KEYWORDS, SMALL, TYPE_ONLY, bare, outline
from adapter._tools.definitions.rewriting import CONSTRAINTS, Rewritten, rewritten, without
from adapter._tools.definitions.sizes import size_of
from adapter._tools.definitions.views import View, annotated, leaf, own_size_of

Dialect = Literal["exact", "tidy", "portable"]
"""The schema as it is checked; or without noise; or also with words for what some providers refuse."""

_DEEPEST = 17
# A recursive schema has no end, so opening it further would fill any budget with repeats.
_DEEPEST_IF_RECURSIVE = 5
_LONGEST_CHAIN = 40
_BRIEF = 120
_EMPTY: Json = {}
_SAME_LEVEL = frozenset({"items", "anyOf", "oneOf"})
# The bytes around the schemas in an object of arguments: for the object, a property, a required name, and the
# sentence about those that are not shown.
_OBJECT, _PROPERTY, _REQUIRED, _SENTENCE = 70, 6, 4, 60


def shape_of(schema: Json, schemas: Schemas, max_bytes: int) -> Json:
    """One schema for a model to read, folded to about `max_bytes`."""
    return SchemaTrimmer(schemas, max_bytes, "tidy").fitted(schema, max_bytes).schema


class SchemaTrimmer:
    """Its results are copies that share parts with each other, so one trimmer serves one request for definitions."""

    def __init__(self, schemas: Schemas, budget: int, dialect: Dialect = "exact") -> None:
        self._schemas, self._budget = schemas, budget
        self._is_exact, self._is_portable = dialect == "exact", dialect == "portable"
        # Schemas are known by their id. The description or a view keeps each of them alive.
        self._wholes: dict[int, View] = {}
        self._constrained: dict[bytes, View] = {}
        self._endless = _anything(recursive=True)
        self._chain = 0

    def arguments(self, parameters: Sequence[Parameter], room: int) -> Json:
        """The schema of a tool's arguments in at most `room` bytes, unless the required names alone take more."""
        views, required, all_whole = {}, [], True
        room -= _OBJECT
        size = 0
        for parameter in parameters:
            name = parameter.name
            view = views[name] = self._wholes.get(id(parameter.schema)) or self.whole(parameter.schema)
            size += view.size
            room -= len(name) + _PROPERTY
            if not view.whole:
                all_whole = False
            if parameter.required:
                required.append(name)
                room -= len(name) + _REQUIRED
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
        view = self._wholes.get(id(schema))
        if view is not None:
            return view
        if "$ref" in schema:
            view = self._reference(schema)
        elif NESTING.isdisjoint(schema):
            view = self._leaf(schema)
        elif self._chain > _LONGEST_CHAIN:
            return _anything(recursive=False)
        else:
            view = self._nested(schema)
        if view.size > self._budget:
            view.whole = False
        # What lies too deep from here may be near the top of another argument.
        if view.whole or self._chain <= _LONGEST_CHAIN:
            self._wholes[id(schema)] = view
        return view

    def _rewrite(self, schema: Json) -> tuple[Json, str]:
        if self._is_exact:
            return schema, ""
        return rewritten(schema, self._schemas, portable=self._is_portable) or (schema, "")

    def _reference(self, reference: Json) -> View:
        target = self.whole(self._schemas.definition(reference["$ref"]))
        if len(reference) == 1:
            return target
        return annotated(target, reference, size_of(without(reference, "$ref")))

    def _leaf(self, schema: Json) -> View:
        if CONSTRAINTS.isdisjoint(schema):
            return leaf(schema)
        # A description repeats the same few constrained leaves thousands of times.
        content = to_json(schema)
        view = self._constrained.get(content)
        if view is None:
            view = self._constrained[content] = leaf(*self._rewrite(schema))
        return view

    def _nested(self, schema: Json) -> View:
        keywords, words = self._rewrite(schema)
        if "$ref" in keywords:  # It was a choice of a reference and null.
            return self._reference(keywords)
        # A schema inside it that leads back to it finds this, and so learns that it is recursive.
        size = own_size_of(keywords)
        view = self._wholes[id(schema)] = View(keywords, size, size, words, False, True)
        self._chain += 1
        view.fill(self._all_whole)
        self._chain -= 1
        return view

    def _all_whole(self, keyword: str, schemas: Iterable[Json]) -> list[View]:
        return list(map(self.whole, schemas))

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
                brief = {"description": shortened(parameter.description, _BRIEF)}
                view = annotated(views[parameter.name], brief, size_of(brief))
                view.whole = False
                cost = view.size - views[parameter.name].size
                if cost <= room:
                    views[parameter.name] = view
                    room -= cost
        return views, room

    def _fold(self, schema: Json, detail: int) -> View:
        if self._chain > _LONGEST_CHAIN:
            return self._endless
        whole = self.whole(schema)
        if detail > TYPE_ONLY and whole.whole and (whole.size < SMALL or not (whole.target or whole).inner):
            return whole
        if whole.folded is None:
            whole.folded = {}
        view = whole.folded.get(detail)
        if view is None:
            whole.folded[detail] = self._endless
            self._chain += 1
            view = self._folded_reference(whole, detail) if whole.target else self._outlined(whole, detail)
            whole.folded[detail] = view
            self._chain -= 1
        return view

    def _folded_reference(self, whole: View, detail: int) -> View:
        reference = whole.keywords
        target = self._fold(self._schemas.definition(reference["$ref"]), detail)
        if detail > TYPE_ONLY:
            return annotated(target, reference, whole.own_size)
        nullable = {"type": reference["type"]} if "type" in reference else {}
        view = annotated(target, nullable, size_of(nullable) if nullable else 0)
        view.whole = False
        return view

    def _outlined(self, whole: View, detail: int) -> View:
        kept = outline(whole.keywords, detail)
        view = self._partly(whole, kept, detail)
        if detail == TYPE_ONLY and view.size > 3 * SMALL:
            return self._partly(whole, bare(whole.keywords), detail)
        return view

    def _partly(self, whole: View, kept: Rewritten, detail: int) -> View:
        def show(keyword: str, schemas: Iterable[Json]) -> list[View]:
            inner_detail = detail if keyword in _SAME_LEVEL else max(detail - 2, TYPE_ONLY)
            return [self._fold(schema or _EMPTY, inner_detail) for schema in schemas]

        is_all = kept.schema is whole.keywords
        size = whole.own_size if is_all else own_size_of(kept.schema)
        view = View(kept.schema, size, size, f"{whole.words} {kept.words}".strip())
        view.fill(show)
        view.whole = view.whole and is_all
        view.recursive = view.recursive or whole.recursive
        return view


def _anything(*, recursive: bool) -> View:
    """What stands for a schema that has no end, or lies too deep."""
    return View({}, 2, 2, whole=False, recursive=recursive)
