"""The tool calls that each provider's SDK returns, and the messages that answer them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from adapter._spec.document import Json
from adapter._tools.definitions.providers import Provider
from adapter.errors import ArgumentError


class Asked(NamedTuple):
    provider: Provider
    id: str | None
    name: str
    arguments: Any


class Answer(NamedTuple):
    text: str
    failed: bool = False


def read_calls(given: Any) -> list[Asked]:
    """The calls in a reply, a message, a list of calls or blocks, or one call; as the SDK's objects or as dicts."""
    if given is None or isinstance(given, str):
        return []
    if isinstance(given, list | tuple):
        return [call for member in given for call in read_calls(member)]
    kind = _get(given, "type")
    if function := _get(given, "function"):
        return [Asked("openai", _get(given, "id"), _get(function, "name"), _get(function, "arguments"))]
    if kind == "function_call":
        return [Asked("openai-responses", _get(given, "call_id"), _get(given, "name"), _get(given, "arguments"))]
    if kind == "tool_use":
        return [Asked("anthropic", _get(given, "id"), _get(given, "name"), _get(given, "input"))]
    if kind is None and _get(given, "name") and _get(given, "role") is None:
        return [Asked("gemini", _get(given, "id"), _get(given, "name"), _get(given, "args"))]
    for key in ("choices", "candidates"):
        if alternatives := _get(given, key):
            return read_calls(alternatives[0])
    for key in ("tool_calls", "message", "output", "content", "parts", "function_call", "functionCall"):
        if inner := _get(given, key):
            return read_calls(inner)
    if isinstance(given, int | float | bytes):
        raise ArgumentError(
            "dispatch_calls", [f"a {type(given).__name__} is no reply, message or tool call of a model"]
        )
    return []


def reply_messages(answered: Iterable[tuple[Asked, Answer]]) -> list[Json]:
    """What to append to the conversation. Anthropic and Gemini want all the results in one message."""
    messages: list[Json] = []
    for call, (text, failed) in answered:
        if call.provider == "openai":
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
        elif call.provider == "openai-responses":
            messages.append({"type": "function_call_output", "call_id": call.id, "output": text})
        elif call.provider == "anthropic":
            block = {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}
            _gather(messages, "content", block)
        else:
            response = {"name": call.name, "response": {"error" if failed else "output": text}}
            _gather(messages, "parts", {"function_response": response | ({"id": call.id} if call.id else {})})
    return messages


def _gather(messages: list[Json], key: str, block: Json) -> None:
    if not messages or messages[-1].get("role") != "user":
        messages.append({"role": "user", key: []})
    messages[-1][key].append(block)


def _get(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, Mapping) else getattr(holder, key, None)
