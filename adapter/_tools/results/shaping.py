"""A result or an error as text for a model, cut to size."""

import json
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, from_json, to_json

from adapter._flow import Flow
from adapter._text import well_formed
from adapter._tools.consent import ToolCall
from adapter._tools.http_tool import HttpTool
from adapter._wire.replies import next_link
from adapter.errors import AdapterError, APIError, ArgumentError, ConsentRequired, LimitExceeded, NetworkError

_SMALLEST_WORTH_SHOWING = 40
_ROOM_FOR_NOTE = 45


class Result(NamedTuple):
    value: Any
    text: str
    status: int | None = None


def result_for_model(call: ToolCall) -> Flow[Result]:
    """Run a call that has its consent. A model sees no headers, so it is told when a reply is one page of several."""
    limit = call.tool.limits.max_result_chars
    if not isinstance(call.tool, HttpTool):
        value = yield from call.tool._call_flow(call.arguments, redact=True)
        return Result(value, result_text(value, limit))
    response = yield from call.tool._send_flow(call.arguments, redact=True)
    links = (value.decode("latin-1") for name, value in response.raw_headers if name.lower() == b"link")
    is_partial = isinstance(response.body, list | dict) and next_link(", ".join(links)) is not None
    shown = {"result": response.body, "note": "This is one page: more follow."} if is_partial else response.body
    return Result(response.body, result_text(shown, limit), response.status)


def result_text(value: Any, limit: int) -> str:
    """Text as it is, and anything else as JSON. What is cut is valid JSON that says what was left out."""
    if value is None:
        return '{"ok":true}'
    if isinstance(value, bytes):
        value = {"ok": True, "binary": f"{len(value):,} bytes, not shown"}
    text = well_formed(value) if isinstance(value, str) else _json(value)
    if len(text) <= limit:
        return text
    note = f"Cut to fit: most of its {len(text):,} characters are left out. Ask for less to see more."
    if limit < 4 * len(note):
        note = "Cut to fit: the rest is left out."
    plain = value if isinstance(value, str | list | dict) else from_json(text)
    return _json({"result": _cut(plain, limit - len(note) - 25), "note": note})


def error_text(error: AdapterError, limit: int) -> str:
    """What went wrong and what can be done about it, as JSON."""
    told: dict[str, Any] = {"error": str(error)}
    if isinstance(error, APIError):
        body = f"{len(error.body):,} bytes, not shown" if isinstance(error.body, bytes) else error.body
        told = {"error": f"The API answered {error.status}.", "status": error.status, "body": body}
    elif isinstance(error, ConsentRequired):
        told = {
            "error": f"The user declined this call of {error.call.tool.name}, so it did not run. Do not try it again."
        }
    elif isinstance(error, ArgumentError):
        told["hint"] = "Nothing was sent. Correct this and call again."
    elif isinstance(error, LimitExceeded) or (isinstance(error, NetworkError) and error.maybe_sent):
        told["hint"] = "The call may have taken effect. Check before repeating a change."
    return _json(_cut(told, limit))


def _json(value: Any) -> str:
    try:
        return to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str).decode()
    except (ValueError, PydanticSerializationError):  # Half a surrogate pair, or nesting past the fast writer's limit.
        return json.dumps(value, separators=(",", ":"), default=str)


def _cut(value: Any, room: int, size: int | None = None) -> Any:
    """`value` in at most `room` characters of JSON."""
    if (len(_json(value)) if size is None else size) <= room:
        return value
    if room < _ROOM_FOR_NOTE + 10 or not isinstance(value, str | list | dict):
        return "…"
    if isinstance(value, str):
        kept = value[: room - _ROOM_FOR_NOTE]
        while (excess := len(_json(kept)) - (room - _ROOM_FOR_NOTE)) > 0:
            kept = kept[: -max(excess // 6, 1)]
        return f"{kept}… {len(value) - len(kept):,} more characters left out"
    return (
        _cut_list(value, room - _ROOM_FOR_NOTE)
        if isinstance(value, list)
        else _cut_object(value, room - _ROOM_FOR_NOTE)
    )


def _cut_list(items: list[Any], room: int) -> list[Any]:
    """Whole items from the start. Items too large for a few to fit are cut themselves."""
    kept = []
    for position, item in enumerate(items):
        size = len(_json(item))
        if size >= room:
            if position >= 3:
                break
            item = _cut(item, room // min(len(items) - position, 3 - position) - 1, size)
            size = len(_json(item))
        if size >= room:
            break
        kept.append(item)
        room -= size + 1
    return kept if len(kept) == len(items) else [*kept, f"… {len(items) - len(kept):,} more items left out"]


def _cut_object(members: dict[Any, Any], room: int) -> dict[Any, Any]:
    """Small members whole, so that a total or a next-page token survives. The large ones share what is left."""
    sizes, needed = {}, 0
    for key, member in islice(members.items(), room // 5):
        size, key_size = len(_json(member)), len(_json(str(key))) + 2
        needed += key_size + min(size, _SMALLEST_WORTH_SHOWING * 2)
        if needed > room:
            break
        sizes[key] = size
    room -= sum(len(_json(str(key))) + 2 for key in sizes)
    kept = dict.fromkeys(sizes)
    for position, key in enumerate(sorted(sizes, key=sizes.__getitem__)):
        kept[key] = _cut(members[key], room // (len(sizes) - position), sizes[key])
        room -= sizes[key] if kept[key] is members[key] else len(_json(kept[key]))
    return kept if len(kept) == len(members) else kept | {"…": f"{len(members) - len(kept):,} more keys left out"}
