"""JSON values measured and cut to a size, at a cost that depends on that size and not on theirs."""

import json
from itertools import islice
from typing import Any

from adapter._wire.json_text import write_json

_SMALLEST_WORTH_SHOWING = 40
_ROOM_FOR_MARK = 45


def as_json_text(value: Any) -> str:
    try:
        return write_json(value)
    except ValueError:  # Half a surrogate pair, or nesting past the fast writer's limit.
        return json.dumps(value, separators=(",", ":"), default=str)


def size_within(value: Any, most: int) -> int:
    """The length of a value as JSON, or else some number above `most`."""
    least, waiting = 0, [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            least += len(part) + 2
        elif isinstance(part, dict | list):
            least += len(part) + 1
            if least <= most:
                waiting += part
                waiting += part.values() if isinstance(part, dict) else ()
        else:
            least += 1
        if least > most:
            return least
    return len(as_json_text(value))


def start_of(text: str, room: int) -> str:
    """As much of a text as takes `room` characters in JSON, quotes included."""
    kept = text[: max(room - 2, 0)]
    while kept and (excess := len(as_json_text(kept)) - room) > 0:
        kept = kept[: -max(excess // 6, 1)]
    return kept


def cut(value: Any, room: int) -> Any:
    """A value in at most `room` characters of JSON, with a mark at each place where something is left out."""
    if size_within(value, room) <= room:
        return value
    room -= _ROOM_FOR_MARK
    if room < 10 or not isinstance(value, str | list | dict):
        return "…"
    if isinstance(value, str):
        kept = start_of(value, room)
        return f"{kept}… {len(value) - len(kept):,} more characters left out"
    if isinstance(value, list):
        return _cut_list(value, room)
    return _cut_object(value, room)


def _cut_list(items: list[Any], room: int) -> list[Any]:
    """Whole items from the start. Items too large for a few to fit are cut themselves."""
    kept = []
    for position, item in enumerate(items):
        size = size_within(item, room)
        if size >= room and position < 3:
            item = cut(item, room // min(len(items) - position, 3 - position) - 1)
            size = len(as_json_text(item))
        if size >= room:
            break
        kept.append(item)
        room -= size + 1
    if len(kept) < len(items):
        kept.append(f"… {len(items) - len(kept):,} more items left out")
    return kept


def _cut_object(members: dict[Any, Any], room: int) -> dict[Any, Any]:
    """Small members whole, so that a total or a next-page token survives. The large ones share what is left."""
    sizes, needed = {}, 0
    for key, member in islice(members.items(), room // 5):
        size = size_within(member, room)
        needed += _key_size(key) + min(size, _SMALLEST_WORTH_SHOWING * 2)
        if needed > room:
            break
        sizes[key] = size
    room -= sum(map(_key_size, sizes))
    kept = dict.fromkeys(sizes)
    for position, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = room // (len(sizes) - position)
        if sizes[key] <= share:
            kept[key] = members[key]
            room -= sizes[key]
        else:
            kept[key] = cut(members[key], share)
            room -= len(as_json_text(kept[key]))
    if len(kept) < len(members):
        kept["…"] = f"{len(members) - len(kept):,} more keys left out"
    return kept


def _key_size(key: Any) -> int:
    return len(as_json_text(str(key))) + 2
