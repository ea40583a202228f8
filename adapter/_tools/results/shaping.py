"""The part of a reply that a model is shown at one time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from pydantic_core import to_jsonable_python

from adapter._text import well_formed
from adapter._tools.results.fields import Fields, unknown_fields_note
from adapter._tools.results.sizes import as_json_text, cut, size_within, start_of
from adapter._tools.results.slimming import Slimmer

Path: TypeAlias = tuple[str | int, ...]

_SLIMMEST_ITEM = 150
"""Below this many characters an item tells too little, and fewer items are shown instead."""
_DEEPEST, _MOST_BULKS = 30, 8
_MOST_ITEMS = 2**28
"""A place within an item is counted in multiples of this, on top of the item's own index."""
_MOST_IN_A_WRAPPER = 5
NO_CONTENT = '{"ok":true}'


class Excerpt(NamedTuple):
    """What is shown, with what there is to say about it."""

    value: Any
    notes: tuple[str, ...] = ()
    end: int | None = None
    """Where the rest begins, in the list, text or object that did not fit. None where nothing follows."""
    is_thinned: bool = False
    """Members were dropped or cut, which naming them would bring back."""
    of_items: bool = False
    """`end` counts the items of the reply's own list, whichever fields are chosen."""


class Selection(NamedTuple):
    """A reply, and the members of it that were asked for."""

    value: Any
    items_at: Path | None
    """The place of its list."""
    of_items: Fields | None = None
    """The members to keep of each item. They are picked out only of the items that are shown."""
    is_chosen: bool = False
    notes: tuple[str, ...] = ()


def select(value: Any, items_at: Path | None, fields: Fields | None) -> Selection:
    """What `fields` means for this reply. Where it names nothing that is there, all is shown, with a note."""
    if fields is None or not isinstance(value, dict | list):
        return Selection(value, items_at)
    items = None if items_at is None else member_of(value, items_at)
    is_about_items = _is_about_items(fields, value, items)
    if not is_about_items:
        fields = _within_wrapper(fields, value)
    holder = items if is_about_items else value
    missing = fields.missing_from(holder) if holder else []
    notes = (unknown_fields_note(missing, holder),) if missing else ()
    if len(missing) == len(fields.paths):
        return Selection(value, items_at, notes=notes)
    if is_about_items:
        return Selection(value, items_at, fields, True, notes)
    return Selection(fields.of(value), None, None, True, notes)


def whole(selection: Selection, room: int) -> Excerpt | None:
    """All of a selection, if it takes at most `room` characters."""
    if selection.of_items is not None and len(member_of(selection.value, selection.items_at or ())) > room // 2:
        return None
    value = _picked(selection)
    return Excerpt(value, selection.notes) if size_within(value, room) <= room else None


def excerpt(selection: Selection, room: int, start: int = 0) -> Excerpt:
    """As much of a selection, from `start` on, as takes `room` characters."""
    value, path, fields, is_chosen, notes = selection
    if path is None or len(member_of(value, path)) < 2 or not _is_the_bulk(value, path, room):
        part = _of_any(_picked(selection), room, start, chosen=is_chosen)
    elif fields is not None and (within := _of_one_item(value, path, room, start, fields)) is not None:
        part = within
    else:
        part = _of_list(value, path, room, start, fields, chosen=is_chosen)._replace(of_items=True)
    return part._replace(notes=notes + part.notes)


def _picked(selection: Selection) -> Any:
    value, path, fields = selection[:3]
    if fields is None or path is None:
        return value
    return replaced(value, path, fields.of_same(member_of(value, path)))


def result_text(value: Any, limit: int) -> str:
    """Text as it is, and anything else as JSON. What is cut is valid JSON that says what was left out."""
    if value is None:
        return NO_CONTENT
    if isinstance(value, bytes):
        value = {"ok": True, "binary": f"{len(value):,} bytes, not shown"}
    value = as_plain(value)
    text = value if isinstance(value, str) else as_json_text(value)
    if len(text) <= limit:
        return text
    note = "Cut to fit: the rest is left out."
    return as_json_text({"result": cut(value, limit - len(note) - 25), "note": note})


def as_plain(value: Any) -> Any:
    """Whatever a function returned, as a JSON value."""
    if isinstance(value, str):
        return well_formed(value)
    try:
        return to_jsonable_python(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)
    except ValueError:  # Half a surrogate pair, or nesting past the fast writer's limit.
        return value if isinstance(value, dict | list) else well_formed(str(value))


def replaced(value: Any, path: Path, new: Any) -> Any:
    """A value with something else at one place. All else is shared."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def member_of(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def _is_about_items(fields: Fields, value: Any, items: Any) -> bool:
    """Whether the paths start at each item, as they should, or at the reply itself, as in `items.id`."""
    if not isinstance(items, list):
        return False
    if items is value:
        return True
    missing_outside = len(fields.missing_from(value))
    if not items:
        return missing_outside > 0
    return len(fields.missing_from(items)) <= missing_outside


def _within_wrapper(fields: Fields, value: Any) -> Fields:
    """Paths that are meant for the one item in a reply such as `{"data": {...}}`, as paths from the reply."""
    count = len(fields.paths)
    if isinstance(value, dict) and len(value) <= _MOST_IN_A_WRAPPER and len(fields.missing_from(value)) == count:
        for key, member in value.items():
            if isinstance(member, dict) and len(fields.missing_from(member)) < count:
                return Fields(f"{key}.{path}" for path in fields.paths)
    return fields


def _is_the_bulk(value: Any, path: Path, room: int) -> bool:
    """Whether to go through this list alone. False where other large members beside it can be gone through too."""
    half = room // 2
    if size_within(replaced(value, path, []), half) <= half:
        return True
    return size_within(member_of(value, path), half) > half and path not in _bulks_of(value, room)


def _of_one_item(value: Any, path: Path, room: int, start: int, fields: Fields) -> Excerpt | None:
    """A part of an item whose chosen members alone are too large. None where the item at `start` fits."""
    items = member_of(value, path)
    within, index = divmod(start, _MOST_ITEMS)
    frame, _ = _frame(value, path, room // 2)
    room -= len(as_json_text(frame))
    item = [fields.of_same(each) for each in items[index : index + 1]]
    if not item or size_within(item, room) <= room:
        return None
    part = _of_any(item[0], room, within, chosen=True)
    end: int | None = index + part.end * _MOST_ITEMS if part.end else index + 1
    note = f"This is a part of item {index + 1:,} of {len(items):,}."
    return Excerpt(replaced(frame, path, [part.value]), (note, *part.notes), None if end == len(items) else end)


def _of_any(value: Any, room: int, start: int, *, chosen: bool) -> Excerpt:
    """The large members are gone through one after another, and `start` counts through all of them."""
    if not start and size_within(value, room) <= room:
        return Excerpt(value)
    bulks = _bulks_of(value, room)
    path, before, length = _bulk_at(value, bulks, start)
    others = [other for other in bulks if other != path]
    for other in others:
        value = replaced(value, other, type(member_of(value, other))())
    part = _of_bulk(value, path, room, start - before, chosen=chosen)
    if not others:
        return part
    end = before + (length if part.end is None else part.end)
    note = f"Emptied here, and shown in other parts: {', '.join(map(_dotted, others))}."
    is_last = part.end is None and path == bulks[-1]
    return part._replace(notes=(*part.notes, note), end=None if is_last else end)


def _bulk_at(value: Any, bulks: list[Path], start: int) -> tuple[Path, int, int]:
    """The large member in which a place lies, how much comes before it, and its own length."""
    before = 0
    for path in bulks:
        bulk = member_of(value, path)
        length = max(len(bulk), 1) if isinstance(bulk, str | list | dict) else 1
        if start < before + length or path == bulks[-1]:
            break
        before += length
    return path, before, length


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _of_bulk(value: Any, path: Path, room: int, start: int, *, chosen: bool) -> Excerpt:
    bulk = member_of(value, path)
    if isinstance(bulk, list):
        return _of_list(value, path, room, start, None, chosen=chosen)
    room -= len(as_json_text(replaced(value, path, 0)))
    if isinstance(bulk, str):
        return _of_text(value, path, room, start)
    if isinstance(bulk, dict):
        return _of_members(value, path, room, start)
    return Excerpt(cut(value, room), ("Cut to fit.",))


def _bulks_of(value: Any, room: int) -> list[Path]:
    """The places of the few lists, texts and objects that make a value too large. Failing that, the value's own."""
    bulks = list(islice(_large_parts(value, room // 2, _DEEPEST), _MOST_BULKS + 1))
    return bulks if len(bulks) <= _MOST_BULKS else [()]


def _large_parts(value: Any, spare: int, depth: int) -> Iterator[Path]:
    large, spare = _large_members(value, spare) if depth and _can_hold_the_bulk(value) else ([], 0)
    if not large:
        yield ()
    for key in large:
        for path in _large_parts(value[key], spare // len(large), depth - 1):
            yield key, *path


def _large_members(holder: Any, spare: int) -> tuple[list[Any], int]:
    """The members without which the rest fits, and the room that is then left. None if it would take many."""
    if len(holder) > spare // 5:
        return [], 0
    members = holder if isinstance(holder, dict) else dict(enumerate(holder))
    sizes = {key: size_within(member, spare) for key, member in members.items()}
    spare -= sum(len(as_json_text(key)) + 4 + size for key, size in sizes.items())
    large = set()
    for key in sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_BULKS]:
        if spare < 0 and isinstance(members[key], str | list | dict):
            large.add(key)
            spare += sizes[key]
    return ([key for key in members if key in large], spare) if spare >= 0 else ([], 0)


def _can_hold_the_bulk(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and len(value) == 1)


def _of_text(value: Any, path: Path, room: int, start: int) -> Excerpt:
    text = member_of(value, path)
    shown = start_of(text[start : start + room], room) or text[start : start + 1]
    if start + len(shown) < len(text):  # It ends with a whole line if it can, or else a whole word.
        near_the_end = len(shown) * 3 // 4
        shown = shown[: shown.rfind("\n", near_the_end) + 1 or shown.rfind(" ", near_the_end) + 1 or None]
    return _window(replaced(value, path, shown), path, "characters", start, len(shown), len(text))


def _of_members(value: Any, path: Path, room: int, start: int) -> Excerpt:
    """An object with many members is shown a run at a time. One with a few large ones is shown whole, with them cut."""
    members = member_of(value, path)
    if not start and len(members) <= room // _SLIMMEST_ITEM:
        return Excerpt(replaced(value, path, cut(members, room)), ("Long members are cut to fit.",), is_thinned=True)
    pairs = ({key: member} for key, member in islice(members.items(), start, None))
    fitting, is_cut = _filled(pairs, room)
    shown = {key: member for pair in fitting if isinstance(pair, dict) for key, member in pair.items()}
    window = _window(replaced(value, path, shown), path, "members", start, len(fitting), len(members))
    return window._replace(is_thinned=is_cut)


def _of_list(value: Any, path: Path, room: int, start: int, fields: Fields | None, *, chosen: bool) -> Excerpt:
    """With `chosen`, somebody has named the members, so fewer items are shown before less of each."""
    items = member_of(value, path)
    frame, notes = _frame(value, path, room // 2)
    room -= len(as_json_text(frame)) - 2
    rest = items[start : start + room // 2 + 1]
    slimmer = None
    if not chosen and size_within(rest, room) > room:
        rest, slimmer = _slimmed(rest, room)
    fitting, is_cut = _filled(rest if fields is None else map(fields.of, rest), room)
    if slimmer is not None:
        notes += (slimmer.note(),)
    elif is_cut:
        notes += ("This item is cut to fit.",)
    window = _window(replaced(frame, path, fitting), path, "items", start, len(fitting), len(items))
    return window._replace(notes=window.notes + notes, is_thinned=bool(notes) and not chosen)


def _frame(value: Any, path: Path, room: int) -> tuple[Any, tuple[str, ...]]:
    """What stands around a list, with the list emptied, in at most `room` characters."""
    frame = replaced(value, path, [])
    if not path or size_within(frame, room) <= room:
        return frame, ()
    others = cut({key: member for key, member in frame.items() if key != path[0]}, room // 2)
    inner = _frame(value[path[0]], path[1:], room // 2)[0]
    kept = others if isinstance(others, dict) else {}
    return {**kept, path[0]: inner}, ("What stands beside the list is cut to fit.",)


def _slimmed(items: list[Any], room: int) -> tuple[list[Any], Slimmer | None]:
    sample = items[: max(room // _SLIMMEST_ITEM, 1)]
    if size_within(sample, room) <= room or not any(isinstance(item, dict) for item in sample):
        return items, None
    budget = room
    for _ in range(3):  # The estimate leaves out escapes and some brackets.
        slimmer = Slimmer(sample, budget)
        slim = [slimmer.slim(item) for item in sample]
        excess = size_within(slim, 2 * room) - room
        if excess <= 0:
            break
        budget = max(budget - excess - room // 50, 1)
    return slim, slimmer


def _filled(items: Iterable[Any], room: int) -> tuple[list[Any], bool]:
    """The items that fit, from the start, and whether the first was cut: there is always one, so that a walk ends."""
    fitting: list[Any] = []
    spare = room - 1
    for item in items:
        spare -= size_within(item, spare) + 1
        if spare < 0:
            return (fitting, False) if fitting else ([cut(item, room - 2)], True)
        fitting.append(item)
    return fitting, False


def _window(value: Any, path: Path, unit: str, start: int, count: int, length: int) -> Excerpt:
    if count == length:
        return Excerpt(value)
    place = f" in {_dotted(path)}" if path else ""
    end = start + count
    note = f"This shows {unit} {start + 1:,} to {end:,} of {length:,}{place}."
    if end >= length:
        return Excerpt(value, (note,))
    return Excerpt(value, (f"{note} The other {length - end:,} are left out.",), end)
