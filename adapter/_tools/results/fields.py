"""Keeping only the members that a model, or a tool's options, name by dotted paths."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from adapter._text import shortened

_SAMPLE = 200
_DECORATION = re.compile(r"^\$\.|\[\*?\]|\.\*$|\.\*(?=\.)")


class Fields:
    """A choice of members. A path leads through a list to each of its items, and a key may hold a dot itself."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(dict.fromkeys(_DECORATION.sub("", path.strip()).lstrip(".") for path in paths))
        self._inner: dict[str, Fields | None] = {}
        self._last: tuple[Any, Any] = None, None

    def of(self, value: Any) -> Any:
        """A value with only these members."""
        if isinstance(value, list):
            return [self.of(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, member in value.items():
            if key in self.paths:
                kept[key] = member
            elif (inner := self._inside(key)) is not None:
                kept[key] = inner.of(member)
        return kept

    def of_same(self, value: Any) -> Any:
        """`of`, for a value that is shown in many parts, and so is asked about again and again."""
        last = self._last
        if last[0] is not value:
            last = self._last = value, self.of(value)
        return last[1]

    def missing_from(self, value: Any) -> list[str]:
        """The paths that lead nowhere in a value, or in any of its first items."""
        return [path for path in self.paths if not _has(value, path)]

    def _inside(self, key: str) -> "Fields | None":
        if key not in self._inner:
            prefix = f"{key}."
            rests = [path.removeprefix(prefix) for path in self.paths if path.startswith(prefix)]
            self._inner[key] = Fields(rests) if rests else None
        return self._inner[key]


def fields_for(paths: Sequence[str] | None) -> Fields | None:
    """None where the paths leave every member in."""
    return Fields(paths) if paths and "*" not in paths else None


def unknown_fields_note(missing: Sequence[str], value: Any) -> str:
    """What to tell a model that asked for members which this object, or these items, do not have."""
    holders = islice(value, _SAMPLE) if isinstance(value, list) else [value]
    names = dict.fromkeys(str(key) for holder in holders if isinstance(holder, dict) for key in islice(holder, _SAMPLE))
    known = f" The members are: {shortened(', '.join(names), 500)}." if names else ""
    return f"Nothing here has {shortened(', '.join(missing), 200)}.{known}"


def _has(value: Any, path: str) -> bool:
    if isinstance(value, list):
        return any(_has(item, path) for item in islice(value, _SAMPLE))
    if not isinstance(value, dict):
        return False
    if path in value:
        return True
    for dot in re.finditer(r"\.", path):
        member = value.get(path[: dot.start()], "")
        # A member that is null or empty may have anything inside it elsewhere.
        if member in (None, []) or _has(member, path[dot.end() :]):
            return True
    return False
