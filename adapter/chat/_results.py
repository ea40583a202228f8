"""A call's result as the message that a history keeps: the text for the model, and the real reply for people."""

from typing import Any

from adapter._code.calls import outcome_of
from adapter._tools.results.result import File, Result
from adapter._tools.results.shaping import as_plain
from adapter._tools.results.sizes import as_json_text
from adapter._tools.tool import ToolCall
from adapter.chat._message import Message
from adapter.errors import AdapterError

_MAX_BODY_CHARS = 500_000


def result_message(call: ToolCall, result: Result) -> Message:
    """The message for a call that ran."""
    body = _body_text(result)
    length = len(body) if body is not None and len(body) > _MAX_BODY_CHARS else None
    return Message(
        "tool",
        result.text,
        call_id=call.id,
        outcome=outcome_of(call, result),
        request=shown_request(call),
        status=result.status,
        body=body and body[:_MAX_BODY_CHARS],
        body_length=length,
        note="\n".join(result.remarks) or None,
        next=result.next_page,
        files=[_part(file) for file in result.files if not file.media_type.startswith("audio/")] or None,
    )


def shown_request(call: ToolCall) -> str:
    """The request without its secrets, or why it cannot be built."""
    try:
        return call.preview()
    except AdapterError as error:
        return f"{call}\n\n{error}"


def _body_text(result: Result) -> str | None:
    """The reply, or `None` where there was none or the model was shown exactly it."""
    if result.body is None:
        return "" if result.status else None
    if isinstance(result.body, bytes):
        return f"{len(result.body):,} bytes of binary data"
    value = result.body if result.status else as_plain(result.body)
    text = value if isinstance(value, str) else as_json_text(value)
    return None if text == result.text else text


def _part(file: File) -> dict[str, Any]:
    if file.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": file.data_url}}
    return {"type": "file", "file": {"filename": file.name or "file", "file_data": file.data_url}}
