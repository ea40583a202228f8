"""A schema as it would be shown. Its size is known at once, but it is built only if it turns out to fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from adapter._spec.document import Json
from adapter._spec.schemas import SCHEMA_LISTS, SCHEMA_MAPS
from adapter._tools.definitions.folding import NESTING
from adapter._tools.definitions.sizes import size_of
from adapter._tools.definitions.wording import followed_by

_MAY_BE_MUTABLE = frozenset({"enum", "const", "default", "examples", "required", "dependentRequired"})
_AROUND_A_SCHEMA = len(": ")


@dataclass(slots=True, eq=False)
class View:
    """One schema at one level of detail."""

    keywords: Json
    """Its keywords, which belong to the description and must not be changed."""
    own_size: int
    """Its bytes, without those of the schemas inside it."""
    size: int
    words: str = ""
    """What we added to its description."""
    whole: bool = True
    recursive: bool = False
    inner: dict[str, list[View]] | None = None
    """The views of the schemas inside it, by keyword."""
    target: View | None = None
    """For a reference: the view of what it names, to which its own keywords are added."""
    folded: dict[int, View] | None = None
    """Its views with less detail, as far as they have been asked for."""
    _built: Json | None = None
    _description_size: int | None = None

    @property
    def schema(self) -> Json:
        """A copy that shares nothing with the description. What is inside it may be shared with other copies."""
        if self._built is None:
            self._built = self._build()
        return self._built.copy()

    @property
    def description_size(self) -> int:
        if self._description_size is None:
            if "description" in self.keywords:
                self._description_size = size_of(self.keywords["description"]) + len('"description": , ')
            else:
                self._description_size = self.target.description_size if self.target else 0
        return self._description_size

    def fill(self, show: Callable[[str, Iterable[Json]], list[View]]) -> None:
        """Take what `show` makes of each keyword's schemas as the views inside this one."""
        self.inner = {}
        size, whole, recursive = self.own_size, True, False
        for keyword, value in self.keywords.items():
            if keyword not in NESTING or isinstance(value, bool):
                continue
            if keyword in SCHEMA_MAPS:
                value = value.values()
            elif keyword not in SCHEMA_LISTS:
                value = [value]
            views = self.inner[keyword] = show(keyword, value)
            for view in views:
                size += view.size + _AROUND_A_SCHEMA
                if not view.whole:
                    whole = False
                    recursive = recursive or view.recursive
        self.size, self.whole, self.recursive = size, whole, recursive

    def _build(self) -> Json:
        built = _copied(self.keywords)
        if self.target:
            built.pop("$ref", None)
            if self.words and "description" in built:
                built["description"] = followed_by(built["description"], self.words)
            return self.target.schema | built
        if self.inner:
            for keyword, views in self.inner.items():
                schemas = [view.schema for view in views]
                if keyword in SCHEMA_MAPS:
                    built[keyword] = dict(zip(built[keyword], schemas, strict=True))
                else:
                    built[keyword] = schemas if keyword in SCHEMA_LISTS else schemas[0]
        return built


def leaf(keywords: Json, words: str = "") -> View:
    """The view of a schema that has none inside it."""
    size = size_of(keywords)
    view = View(keywords, size, size, words)
    if _MAY_BE_MUTABLE.isdisjoint(keywords) and not isinstance(keywords.get("type"), list):
        view._built = keywords
    return view


def own_size_of(schema: Json) -> int:
    """The bytes of a schema, without those of the schemas inside it."""
    own = schema.copy()
    for keyword in NESTING.intersection(schema):
        value = schema[keyword]
        if not isinstance(value, bool):
            own[keyword] = list(value) if keyword in SCHEMA_MAPS else []
    return size_of(own)


def annotated(target: View, keywords: Json, own_size: int) -> View:
    """The target with further keywords, which take `own_size` bytes. Our words stay in its description."""
    size = target.size + own_size
    if "description" in keywords:
        size -= target.description_size
        if target.words:
            size += size_of(target.words)
    return View(keywords, own_size, size, target.words, target.whole, target.recursive, None, target)


def _copied(keywords: Json) -> Json:
    copy = keywords.copy()
    if isinstance(copy.get("type"), list):
        copy["type"] = list(copy["type"])
    if not _MAY_BE_MUTABLE.isdisjoint(copy):
        for keyword in _MAY_BE_MUTABLE.intersection(copy):
            copy[keyword] = from_json(to_json(copy[keyword]))
    return copy
