"""An exchange as the messages that a model's server accepts."""

import json
import re
from dataclasses import replace
from typing import Any

from adapter._models.completion import ModelCall
from adapter._text import well_formed
from adapter.chat._entries import Exchange
from adapter.chat._message import CUT_OFF_MARK, Message, without_files

_UNANSWERED = "The call has no result."
_STALE = "[From an earlier turn, and perhaps out of date.] "


def request_messages(exchange: Exchange, *, is_current: bool, for_chat: bool) -> list[dict[str, Any]]:
    """The exchange's message, and one result for each of its calls.

    Args:
        exchange: What to show.
        is_current: Whether it follows the user's latest message.
        for_chat: Whether it goes to a `ChatModel`. Any other client would refuse files in a result.
    """
    message = exchange.message
    if message.calls:
        message = replace(message, calls=tuple(map(_acceptable, message.calls)))
    if message.cut_off:
        message = replace(message, content=f"{message.text}\n\n{CUT_OFF_MARK}")
    messages = [encodable(message)]
    if message.provider_data and (for_chat or is_current):
        messages[0]["provider_data"] = message.provider_data
    for call in message.calls:
        content = _content(exchange.results.get(call.id), is_current, for_chat)
        messages.append({"role": "tool", "content": content, "tool_call_id": call.id})
    return messages


def encodable(message: Message) -> dict[str, Any]:
    """The message in OpenAI's format. Half a surrogate pair in it would fail every later request."""
    return {key: well_formed(value) if isinstance(value, str) else value for key, value in message.to_openai().items()}


def _content(result: Message | None, is_current: bool, with_files: bool) -> str | list[dict[str, Any]]:
    text = well_formed(result.text) if result else _UNANSWERED
    if not is_current:
        return _STALE + text
    if with_files and result and result.files:
        return [{"type": "text", "text": text}, *result.files]
    return text


def _acceptable(call: ModelCall) -> ModelCall:
    """Servers refuse a history with an ill-formed name or arguments, though their own model wrote them."""
    arguments = without_files(call.arguments)
    try:
        is_object = isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]) or "_"
    return replace(call, name=name, arguments=well_formed(arguments) if is_object else "{}")
