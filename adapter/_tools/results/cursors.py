"""The `_cursor` in a result's `next`, and the replies that are held for it.

A cursor holds only numbers, so a model that makes one up can reach no other URL. It names a held reply, and also says
enough for another process, which holds nothing, to fetch the same page again and go on from the same item.
"""

import secrets
import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from adapter._fork import PerProcess
from adapter._tools.paging.position import Chance, Position
from adapter._tools.results.reading import Reading
from adapter._tools.results.sizes import as_json_text
from adapter._wire.json_text import read_json

_VERSION = "c1"
_MOST_HELD, _MOST_PARSED = 500, 4
_SECONDS_HELD = 30 * 60


class Cursor(NamedTuple):
    """A place in a walk."""

    key: int = 0
    """Names what is held."""
    check: int = 0
    """A checksum of the arguments that the cursor goes with, or 0 where they were too large to repeat."""
    start: int = 0
    """Where to go on within the page."""
    last_shown: int = 0
    """The digest of the item before that, by which the place is found in a page that has changed."""
    links: int = 0
    """How many URLs lead from the page that the arguments give to this one."""
    pages: int = 0
    count: int = 0  # type: ignore[assignment]
    size: int = 0
    flags: int = 0
    last_page: int = 0
    last_item: int = 0

    def __str__(self) -> str:
        return ".".join([_VERSION, *(f"{number:x}" if number else "" for number in self)]).rstrip(".")

    @classmethod
    def read(cls, text: Any) -> "Cursor | None":
        """None for anything that is no cursor."""
        version, *parts = str(text).strip().split(".")
        if version != _VERSION or not 0 < len(parts) <= len(cls._fields):
            return None
        if not all(len(part) <= 16 and not part.strip("0123456789abcdef") for part in parts):
            return None
        return cls(*(int(part or "0", 16) for part in parts))

    def at(self, position: Position) -> "Cursor":
        """This cursor, with what is known of the pages before a position."""
        flags = (Chance.CERTAIN - position.chance) << 2 | position.was_pointed_at << 1 | position.may_repeat
        flags |= position.began_at_start << 4
        return self._replace(
            pages=position.pages,
            count=position.count,
            size=position.size,
            flags=flags,
            last_page=position.last_page,
            last_item=position.last_item,
        )

    def position(self, arguments: Mapping[str, Any]) -> Position:
        """What `at` was given, as far as a cursor keeps it."""
        return Position(
            arguments,
            chance=Chance(max(Chance.CERTAIN - (self.flags >> 2 & 3), 0)),
            pages=self.pages,
            count=self.count,
            size=self.size,
            was_pointed_at=bool(self.flags & 2),
            began_at_start=bool(self.flags & 16),
            may_repeat=bool(self.flags & 1),
            seen={self.last_page: self.pages - 1},
            last_page=self.last_page,
            last_item=self.last_item,
        )


def checksum(arguments: Mapping[str, Any], fields: tuple[str, ...] | None = None) -> int:
    """Never 0. The order of members plays no part, and nor do the nulls that a strict model adds."""
    return zlib.crc32(repr((_canonical(arguments), fields)).encode(errors="replace")) % 0xFFFF + 1


class Held(NamedTuple):
    """A page, or the way to one, that a cursor names."""

    position: Position
    reading: Reading | None = None


class _Entry(NamedTuple):
    owner: Any
    held: Held
    text: str
    """The reply's value, which as text takes a fraction of the memory."""
    weight: int
    expires: float


class HeldReplies:
    """One plugin's held replies, of at most `capacity` characters in all. The least recently used go first."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._weight = capacity, 0
        self._entries: OrderedDict[int, _Entry] = OrderedDict()
        self._parsed: dict[int, Held] = {}
        self._lock = PerProcess(threading.Lock)

    def hold(self, owner: Any, held: Held) -> int:
        """Keep this for an owner, and return its key."""
        key, text, light = secrets.randbits(56) + 1, "", held
        if held.reading is not None:
            text = as_json_text(held.reading.value)
            light = held._replace(reading=replace(held.reading, value=None))
        entry = _Entry(owner, light, text, len(text) + _weight_of(held.position), time.monotonic() + _SECONDS_HELD)
        with self._lock.get():
            self._entries[key] = entry
            self._weight += entry.weight
            self._keep_parsed(key, held)
            self._evict()
        return key

    def find(self, owner: Any, key: int) -> Held | None:
        """What is held under a key, if it is this owner's."""
        with self._lock.get():
            self._evict()
            entry = self._entries.get(key)
            if entry is None or entry.owner != owner:
                return None
            self._entries[key] = entry._replace(expires=time.monotonic() + _SECONDS_HELD)
            self._entries.move_to_end(key)
            held = self._parsed.get(key, entry.held)
        if held is entry.held and held.reading is not None:
            held = held._replace(reading=replace(held.reading, value=read_json(entry.text)))
        with self._lock.get():
            self._keep_parsed(key, held)
        return held

    def _keep_parsed(self, key: int, held: Held) -> None:
        """The replies that were read last stay values too, so that each is not parsed anew for each of its parts."""
        if held.reading is None or key not in self._entries:
            return
        self._parsed.pop(key, None)
        self._parsed[key] = held
        if len(self._parsed) > _MOST_PARSED:
            del self._parsed[next(iter(self._parsed))]

    def _evict(self) -> None:
        now = time.monotonic()
        while self._entries:
            key, oldest = next(iter(self._entries.items()))
            is_over = len(self._entries) > _MOST_HELD or (self._weight > self._capacity and len(self._entries) > 1)
            if not is_over and oldest.expires > now:
                return
            self._weight -= self._entries.pop(key).weight
            self._parsed.pop(key, None)


def _weight_of(position: Position) -> int:
    """Each page adds its items' digests to what a walk remembers."""
    return position.size * 100 + _bytes_in(position.arguments)


def _bytes_in(value: Any) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, Mapping):
        return sum(map(_bytes_in, value.values()))
    return sum(map(_bytes_in, value)) if isinstance(value, list | tuple) else 8


def _canonical(value: Any) -> Any:
    if isinstance(value, Mapping):
        return sorted((str(key), _canonical(member)) for key, member in value.items() if member is not None)
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():  # Some providers hand every number over as a float.
        return str(int(value))
    return str(value)
