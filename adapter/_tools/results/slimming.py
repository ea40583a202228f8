"""More items with less of each: which members of a list's items are worth their room."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from typing import Any, TypeAlias

from adapter._text import shortened
from adapter._tools.results.sizes import cut, size_within

Path: TypeAlias = tuple[str, ...]

_DEEPEST, _MOST_MEMBERS, _MOST_NESTED_ITEMS = 3, 300, 10
_SHORT, _PREVIEW, _LONGEST_NAME, _LONGEST_ID = 64, 80, 120, 500
_FEW_LINKS = 3
_WRAPPERS = frozenset({"node", "attributes", "fields", "properties", "_source", "data", "resource", "metadata"})
_IDS = re.compile(r"_?(id|uuid|uid|gid|sid|iid|key|number|no|code|sku|sha|slug)", re.IGNORECASE)
_NAMES = re.compile(
    r"(display|full|user|file)?_?name|title|subject|summary|label|login|path|state|status", re.IGNORECASE
)
_LINKS = re.compile(r"(.*[_.])?(url|uri|href|link|links|self)|.*[a-z](Url|URL|Uri|Href|Link|Links)")
_FOR_MACHINES = re.compile(r"node_id|gravatar_id|.*etag|__typename", re.IGNORECASE)
_PAGE_FOR_PEOPLE = re.compile(r"(html|web|permalink)_?(url|link)?", re.IGNORECASE)


class _Worth(IntEnum):
    """In the order in which members are kept."""

    IDENTITY = 0
    SHORT = 1
    TEXT = 2
    NESTED = 3
    LINK = 4


@dataclass
class _Column:
    """One member, across all the items."""

    path: Path
    sizes: list[int] = field(default_factory=list)
    is_text: bool = True
    is_link: bool = True

    def cost(self, longest: int) -> int:
        """The room that it takes when its texts are cut to this length."""
        own = sum(min(size, longest + 2) for size in self.sizes) if self.is_text else sum(self.sizes)
        return own + len(self.sizes) * (len(self.path[-1]) + 4)

    @property
    def worth(self) -> _Worth:
        return self._worth_in_item() if len(self.path) == 1 else self._worth_when_nested()

    def _worth_in_item(self) -> _Worth:
        name, is_short = self.path[-1], sum(self.sizes) <= _SHORT * len(self.sizes)
        if (_IDS.fullmatch(name) or _NAMES.fullmatch(name)) and (is_short or self.is_text):
            return _Worth.IDENTITY
        if self.is_link:
            return _Worth.TEXT if _PAGE_FOR_PEOPLE.fullmatch(name) else _Worth.LINK
        if is_short:
            return _Worth.NESTED if _FOR_MACHINES.fullmatch(name) else _Worth.SHORT
        return _Worth.TEXT if self.is_text else _Worth.NESTED

    def _worth_when_nested(self) -> _Worth:
        if self.is_link:
            return _Worth.LINK
        path = self.path[1:] if self.path[0] in _WRAPPERS else self.path  # The item's own members may be a level down.
        if len(path) == 1:
            return self._worth_in_item()
        if len(path) > 2 or not _NAMES.fullmatch(path[1]):
            return _Worth.NESTED
        return _Worth.IDENTITY if path[0] in ("state", "status") and path[1] == "name" else _Worth.SHORT

    @property
    def first_length(self) -> int:
        """The length to which its texts are cut at first. Half an id or half a URL is of no use."""
        if _NAMES.fullmatch(self.path[-1]):
            return _LONGEST_NAME
        return _LONGEST_ID if self.is_link or _IDS.fullmatch(self.path[-1]) else _PREVIEW


class Slimmer:
    """Chooses the members to keep, such that these items take about `room` characters."""

    def __init__(self, items: list[Any], room: int) -> None:
        self._columns = _columns_of(items, room)
        self._share = max(room // len(items), _PREVIEW)
        self._longest: dict[Path, int] = {}
        self._holders: set[Path] = set()
        self._spare = room - 3 * len(items)
        self._choose()
        self._lengthen()

    def slim(self, item: Any) -> Any:
        """An item with the chosen members. One that has none of them is cut instead, so that it can still be known."""
        slimmed = self._kept(item, ()) if isinstance(item, dict) else None
        return slimmed or cut(item, self._share)

    def note(self) -> str:
        """What was dropped and what was shortened, in words."""
        dropped = [column for column in self._columns if column.path not in self._longest]
        names = dict.fromkeys(self._name_of(column.path) for column in dropped if not column.is_link)
        kinds = "empty members, links" if any(column.is_link for column in dropped) else "empty members"
        note = f"Left out of each item: {shortened(', '.join([kinds, *names]), 300)}."
        cut_short = [".".join(column.path) for column in self._columns if self._is_cut(column)]
        return f"{note} Shortened: {shortened(', '.join(cut_short), 100)}." if cut_short else note

    def _choose(self) -> None:
        ranked = sorted(self._columns, key=lambda column: (column.worth, column.cost(_PREVIEW)))
        if sum(column.is_link for column in ranked) > _FEW_LINKS:
            ranked = [column for column in ranked if column.worth is not _Worth.LINK]
        if ranked and ranked[0].worth is not _Worth.IDENTITY:
            self._offer(self._columns[0])  # What an author puts first mostly says what a thing is.
        for column in ranked:
            self._offer(column)

    def _offer(self, column: _Column) -> None:
        fits = self._cost(column, column.first_length) <= self._spare
        if column.path not in self._longest and (fits or column.worth is _Worth.IDENTITY):
            self._keep(column, column.first_length)

    def _lengthen(self) -> None:
        """What is left over goes to the texts that were cut."""
        cut_short = [column for column in self._columns if self._is_cut(column)]
        extra = max(self._spare, 0) // max(sum(len(column.sizes) for column in cut_short), 1)
        for column in cut_short:
            self._longest[column.path] += extra

    def _cost(self, column: _Column, longest: int) -> int:
        holders = (column.path[:depth] for depth in range(1, len(column.path)))
        opening = sum(len(holder[-1]) + 8 for holder in holders if holder not in self._holders)
        return column.cost(longest) + opening * len(column.sizes)

    def _keep(self, column: _Column, longest: int) -> None:
        self._spare -= self._cost(column, longest)
        self._longest[column.path] = longest
        self._holders.update(column.path[:depth] for depth in range(1, len(column.path)))

    def _is_cut(self, column: _Column) -> bool:
        return column.is_text and column.path in self._longest and max(column.sizes) - 2 > self._longest[column.path]

    def _name_of(self, path: Path) -> str:
        return f"parts of {path[0]}" if path[:1] in self._holders else path[0]

    def _kept(self, holder: dict[str, Any], path: Path) -> dict[str, Any]:
        kept = {}
        for key, value in _filled_members(holder):
            place = (*path, key)
            if not _is_opened(value, place):
                if place in self._longest:
                    kept[key] = shortened(value, self._longest[place]) if isinstance(value, str) else value
            elif place in self._holders:
                inner = self._kept(value, place) if isinstance(value, dict) else [self._kept(v, place) for v in value]
                if inner:
                    kept[key] = inner
        return kept


def _columns_of(items: list[Any], most: int) -> list[_Column]:
    columns: dict[Path, _Column] = {}
    for item in items:
        if not isinstance(item, dict):
            continue
        for path, value in _leaves(item, ()):
            column = columns.get(path) or columns.setdefault(path, _Column(path))
            column.sizes.append(size_within(value, most))
            column.is_text = column.is_text and isinstance(value, str)
            column.is_link = column.is_link and isinstance(value, str) and _is_link(path, value)
    return list(columns.values())


def _leaves(holder: dict[str, Any], path: Path) -> Iterator[tuple[Path, Any]]:
    for key, value in _filled_members(holder):
        place = (*path, key)
        if not _is_opened(value, place):
            yield place, value
        elif isinstance(value, dict):
            yield from _leaves(value, place)
        else:
            for item in value:
                yield from _leaves(item, place)


def _filled_members(holder: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((key, value) for key, value in islice(holder.items(), _MOST_MEMBERS) if value not in (None, "", [], {}))


def _is_opened(value: Any, place: Path) -> bool:
    """Whether a member's own members are chosen one by one."""
    if len(place) >= _DEEPEST:
        return False
    if isinstance(value, list):
        return len(value) <= _MOST_NESTED_ITEMS and all(isinstance(item, dict) for item in value)
    return isinstance(value, dict)


def _is_link(path: Path, text: str) -> bool:
    return text.startswith(("http://", "https://", "/")) and any(map(_LINKS.fullmatch, path))
