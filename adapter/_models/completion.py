"""A chat model's answer, in the same shape whichever API gave it."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

_EARLY_ENDS = {
    "length": "it was cut off at the model's token limit",
    "content_filter": "it was stopped by the provider's content filter",
    "error": "the provider ended it early",
}


@dataclass(frozen=True)
class Usage:
    """How many tokens a provider counted. Add two of them with `+`."""

    input_tokens: int = 0
    """The tokens that the model read, cached ones included."""
    output_tokens: int = 0
    """The tokens that the model wrote, reasoning included."""
    cached_tokens: int = 0
    """How many of the input tokens came from the provider's prompt cache."""
    reasoning_tokens: int = 0
    """How many of the output tokens were reasoning."""

    @property
    def total_tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )


def total_usage(first: Usage | None, second: Usage | None) -> Usage | None:
    """The sum of two counts, either of which a server may not have given."""
    if first is None or second is None:
        return first or second
    return first + second


@dataclass(frozen=True)
class ModelCall:
    """A tool call as the model wrote it, before any check."""

    id: str
    """What the call's result must refer to."""
    name: str
    """The tool's name, which the model may have invented."""
    arguments: str
    """The arguments as JSON text, which may be broken."""
    extra_content: Any = field(default=None, repr=False, hash=False)
    """What the server wants back with the call, such as Gemini's thought signature."""

    def to_openai(self) -> dict[str, Any]:
        """The call as an entry of a Chat Completions message's `tool_calls`."""
        call = {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments}}
        if self.extra_content:
            call["extra_content"] = self.extra_content
        return call


@dataclass(frozen=True)
class Completion:
    """One answer of a chat model."""

    text: str
    """What the model said. It may be empty when there are calls."""
    calls: tuple[ModelCall, ...] = ()
    """The tools that the model wants called."""
    finish_reason: str | None = None
    """Why the answer ended: usually `"stop"` or `"tool_calls"`, and `"length"` or `"content_filter"` if too early."""
    reasoning: str | None = field(default=None, repr=False)
    """The server's `reasoning_content`. DeepSeek refuses a history of calls without it, even where it is empty."""
    provider_data: dict[str, Any] | None = field(default=None, repr=False, hash=False)
    """JSON that the same model wants back, such as its reasoning items. No other model is sent it."""
    usage: Usage | None = field(default=None, compare=False)
    """The tokens that this answer cost, if the server said."""

    @property
    def cut_off(self) -> bool:
        """Whether the answer is incomplete, because of the token limit, a content filter or the provider's failure."""
        return self.finish_reason in _EARLY_ENDS

    @property
    def _why_cut_off(self) -> str:
        return _EARLY_ENDS.get(self.finish_reason or "", "")

    def to_openai(self) -> dict[str, Any]:
        """The assistant message to append to the messages of the next `ChatModel.complete`."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.calls:
            message["content"] = self.text or None
            message["tool_calls"] = [call.to_openai() for call in self.calls]
        if self.reasoning is not None:
            message["reasoning_content"] = self.reasoning
        if self.provider_data:
            message["provider_data"] = self.provider_data
        return message


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def with_ids(calls: Iterable[ModelCall]) -> tuple[ModelCall, ...]:
    """The calls with arguments, and with an id each: a result is matched by it, and some servers omit or repeat it."""
    by_id: dict[str, ModelCall] = {}
    for call in calls:
        id = call.id if call.id and call.id not in by_id else new_call_id()
        by_id[id] = replace(call, id=id, arguments=call.arguments.strip() or "{}")
    return tuple(by_id.values())


def joined(pieces: list[str]) -> str:
    """A stream's pieces as one text. It may have parted the two halves of an emoji's surrogate pair."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
