"""Requests to the Responses API, and its answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from adapter._models.completion import Completion, ModelCall, Usage, joined, with_ids
from adapter._models.endpoint import ReportedFailure
from adapter._models.request import Request, is_only_text, join_user_messages, parts_of, provider_data, text_of
from adapter._spec.document import Json

WIRE_NAMES = {
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
    "verbosity": "text.verbosity",
}
"""Where this API takes the settings that Chat Completions knows by another name."""

_NOT_SENT = frozenset({"stop", "seed", "n", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs"})
"""The settings that this API does not have."""

_LOWEST_LIMIT = 16
_EARLY_ENDS = {"content_filter": "content_filter", "max_output_tokens": "length", None: "length"}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def send(client: Any, model: str, request: Request) -> Any:
    """Make the request with a client of the `openai` package."""
    body = _settings(request.sent_settings)
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
    body["input"] = [item for message in join_user_messages(request.messages) for item in _items(message)]
    return client.responses.create(model=model, stream=request.stream, extra_body=body)


def _settings(settings: Json) -> Json:
    body = {name: value for name, value in settings.items() if name not in _NOT_SENT and name not in WIRE_NAMES}
    for name, path in WIRE_NAMES.items():
        if name in settings:
            outer, _, inner = path.partition(".")
            value = _flattened(settings[name])
            body[outer] = {**body.get(outer, {}), inner: value} if inner else value
    if "tool_choice" in body:
        body["tool_choice"] = _flattened(body["tool_choice"])
    if isinstance(body.get("max_output_tokens"), int):
        body["max_output_tokens"] = max(body["max_output_tokens"], _LOWEST_LIMIT)
    return body


def _flattened(value: Any) -> Any:
    """Chat Completions nests `{"type": "x", "x": {...}}`, where this API has the members beside the type."""
    if isinstance(value, Mapping) and isinstance(value.get(value.get("type")), Mapping):
        return {"type": value["type"], **value[value["type"]]}
    return value


def _tool(tool: Mapping[str, Any]) -> Any:
    # Without `strict`, this API would try to make the schema strict.
    return {"strict": False, **_flattened(tool)} if "function" in tool else tool


def _items(message: Json) -> Iterator[Json]:
    role, content = message.get("role"), message.get("content")
    if role == "assistant":
        yield from _answer_items(message)
    elif role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": _content(content)}
    else:
        yield {"role": role, "content": _content(content)}


def _answer_items(message: Json) -> list[Json]:
    """An earlier answer's own items, in their order. Reasoning is refused without the items that followed it."""
    text = text_of(message.get("content"))
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]} for call in message.get("tool_calls") or ()
    ]
    items = message.get("provider_data", {}).get("items")
    if items and _text_in(items) == text and len(_calls_in(items)) == len(calls):
        remaining = iter(calls)
        return [item | next(remaining) if item.get("type") == "function_call" else item for item in items]
    if not text:
        return calls
    return [{"type": "message", "role": "assistant", "content": text}, *calls]


def _content(content: Any) -> str | list[Json]:
    parts = parts_of(content)
    if is_only_text(parts):
        return text_of(parts)
    return [_part(part) for part in parts]


def _part(part: Json) -> Json:
    match part:
        case {"type": "text"}:
            return part | {"type": "input_text"}
        case {"type": "image_url", "image_url": dict(image)}:
            return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


class Reader:
    """Gathers an answer, whole or from a stream's events."""

    fingerprint = None

    def __init__(self, model: str) -> None:
        self._model = model
        self._items: list[Json] = []
        self._pieces: list[str] = []
        self._response: Json | None = None

    def read_whole(self, response: Json) -> None:
        """Take in a response that has ended."""
        if response.get("error") or response.get("status") == "failed":
            raise ReportedFailure(response.get("error") or "it gave no reason")
        # Some servers do not repeat a stream's items at its end.
        self._items = self._items or response["output"]
        self._response = response

    def read_event(self, event: Json) -> str:
        """Take in an event of a stream, and return its text."""
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self._pieces.append(event["delta"])
            return str(event["delta"])
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in _LAST_EVENTS:
            response = {"status": kind.removeprefix("response."), "output": []} | event["response"]
            self._items = response["output"] or self._items
            self.read_whole(response)
        elif kind == "error":
            raise ReportedFailure(event)
        return ""

    def completion(self) -> Completion:
        """The answer so far. Its `finish_reason` is None if a stream has not reached its end."""
        calls = with_ids(
            ModelCall(call.get("call_id") or "", call["name"], call.get("arguments") or "")
            for call in _calls_in(self._items)
        )
        text = _text_in(self._items) or joined(self._pieces)
        if self._response is None:
            return Completion(text, calls)
        reason = self._early_end(self._response)
        # Unfinished items would be refused when they are sent back.
        data = None if reason else provider_data(self._model, items=self._items)
        reason = reason or ("tool_calls" if calls else "stop")
        return Completion(text, calls, reason, provider_data=data, usage=_usage(self._response.get("usage")))

    def _early_end(self, response: Json) -> str | None:
        if response.get("status") == "incomplete":
            return _EARLY_ENDS.get((response.get("incomplete_details") or {}).get("reason"), "error")
        if response.get("status") not in ("completed", None):
            return "error"
        if any(part.get("type") == "refusal" for item in self._items for part in item.get("content") or ()):
            return "content_filter"
        return "length" if any(item.get("status") == "incomplete" for item in self._items) else None


def _calls_in(items: list[Json]) -> list[Json]:
    return [item for item in items if item.get("type") == "function_call"]


def _text_in(items: list[Json]) -> str:
    parts = (part for item in items if item.get("type") == "message" for part in item.get("content") or ())
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _usage(counts: Json | None) -> Usage | None:
    if not counts:
        return None
    cached = (counts.get("input_tokens_details") or {}).get("cached_tokens")
    reasoning = (counts.get("output_tokens_details") or {}).get("reasoning_tokens")
    return Usage(counts.get("input_tokens") or 0, counts.get("output_tokens") or 0, cached or 0, reasoning or 0)
