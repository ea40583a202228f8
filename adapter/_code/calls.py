"""One call of a script: from the values that it passed to a checked call, and from that to the fields of its step."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from adapter._code import values
from adapter._flow import Flow, intercepted
from adapter._spec.keywords import is_binary
from adapter._text import shortened
from adapter._tools.consent import log_outcome, run_approved
from adapter._tools.http_tool import HttpTool
from adapter._tools.results.errors import error_result
from adapter._tools.results.fields import Fields, fields_for
from adapter._tools.results.result import Result
from adapter._tools.results.shaping import as_plain
from adapter._tools.results.view import FIELDS, read_fields
from adapter._tools.tool import Tool, ToolCall
from adapter._wire.uploads import Upload, base_name
from adapter.errors import AdapterError, APIError, ArgumentError, FunctionError, NeedsEventLoop
from adapter.typed._shapes import BYTES, result_shape

_ERROR_CHARS = 2000
_DATA_URL = re.compile(r"data:[^,]{0,500};base64,")


def read(tool: Tool, positional: tuple[Any, ...], keywords: dict[str, Any]) -> ToolCall:
    """The call with the values that it would send, but for bound ones and defaults. Raises `ArgumentError`."""
    if positional:
        raise ArgumentError(tool.name, ["arguments are given by name"])
    given = dict(keywords)
    for parameter in tool.parameters:
        value = given.get(parameter.name)
        if value is not None and (parameter.binary or (parameter.accepts_file and isinstance(value, dict))):
            given[parameter.name] = _as_file(value, tool.name)
    given = tool._from_model(given)
    checked = tool.check(given)
    return ToolCall(tool, {name: checked[name] for name in given if name in checked})


def fields_of(tool: Tool, keywords: dict[str, Any]) -> Fields | None:
    """The members that `_fields` chooses, unless that is the API's own argument. Raises `ArgumentError`."""
    return fields_for(read_fields(tool.name, tool._take_own(dict(keywords)).get(FIELDS.name)))


def narrowed(reply: Any, fields: Fields | None) -> Any:
    """A reply with only the chosen members. Where it lacks any of them, as an envelope does, it stays whole."""
    if fields is None or not isinstance(reply, dict | list) or fields.missing_from(reply):
        return reply
    return fields.of(reply)


def returns_file(tool: Tool) -> bool:
    """Whether the description says that the reply is a file. A script gets that as bytes, to pass it on unchanged."""
    if not isinstance(tool, HttpTool):
        return False
    operation = tool._operation
    if operation.result_schema and is_binary(operation.api.replies.resolve(operation.result_schema)):
        return True
    return not operation.result_schema and result_shape(tool.name, operation) is BYTES


def run_flow(call: ToolCall) -> Flow[dict[str, Any]]:
    """Run a call that has its consent, and give its step's `outcome`, with its `reply` or its `error`."""
    if returns_file(call.tool):
        call = replace(call, tool=call.tool._replace(_keeps_bytes=True))
    elif isinstance(call.tool, HttpTool) and not call.tool._operation.result_schema:
        call = replace(call, tool=call.tool._replace(_keeps_attachments=True))
    try:
        value = yield from run_approved(call._real())
    except NeedsEventLoop:
        raise
    except AdapterError as error:
        return _failure(call, error)
    return {"outcome": "done", "reply": _reply(call, value)}


def walk_flow(call: ToolCall, walk: str, count_page: Callable[[int], None]) -> Flow[dict[str, Any]]:
    """Like `run_flow`, for all pages of a list. `count_page` is told each page's size, and may raise."""
    pages: list[str] = []

    def keep(items: Any) -> bool:
        pages.append(_reply(call, list(items)))
        count_page(len(pages[-1]))
        return False

    started = time.monotonic()
    try:
        yield from intercepted(call.tool._item_lists_flow(call.arguments, redact=True), keep)
    except NeedsEventLoop:
        raise
    except AdapterError as error:
        log_outcome(call, started, error.status if isinstance(error, APIError) else None, error)
        return _failure(call, error) | {"pages": len(pages) + 1}
    log_outcome(call, started, None, None)
    parts = pages if walk == "pages" else [page[1:-1] for page in pages if page != "[]"]
    return {"outcome": "done", "reply": f"[{','.join(parts)}]", "pages": max(len(pages), 1)}


def outcome_of(call: ToolCall, result: Result) -> Literal["done", "failed", "unknown"]:
    """How a call that was sent has ended. A function that raised has given its answer."""
    if not result.failed:
        return "done"
    is_open = result.maybe_sent and not isinstance(result.error, FunctionError)
    return "unknown" if is_open and call.consequential else "failed"


def _reply(call: ToolCall, value: Any) -> str:
    is_plain = isinstance(value, bytes) or isinstance(call.tool, HttpTool)
    return values.dumps(value if is_plain else as_plain(value))


def _failure(call: ToolCall, error: AdapterError) -> dict[str, Any]:
    said = str(error)
    if isinstance(error, APIError):
        said = f"{call.tool.name} answered {error.status}: {error.body!s}"
    return {"outcome": outcome_of(call, error_result(error, _ERROR_CHARS)), "error": shortened(said, _ERROR_CHARS)}


def _as_file(value: Any, tool: str) -> Any:
    """In a model's own call, text stands for base64. A script has bytes, so its text is a text file."""
    if isinstance(value, str | bytes):
        return value if isinstance(value, bytes) or _DATA_URL.match(value) else value.encode(errors="replace")
    if isinstance(value, dict) and "content" in value and value.keys() <= {"content", "filename", "media_type"}:
        name, media_type = (str(value.get(key) or "") for key in ("filename", "media_type"))
        return Upload(_as_file(value["content"], tool), base_name(name), media_type or None)
    if isinstance(value, list | tuple):
        return [_as_file(item, tool) for item in value]
    raise ArgumentError(tool, ['a file is bytes, text, or {"content": ..., "filename": ..., "media_type": ...}'])
