"""One message, to and from OpenAI's format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

from adapter._models.chat_model import Completion, ModelCall
from adapter.chat._chunks import count_tokens
from adapter.errors import ArgumentError

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
Outcome: TypeAlias = Literal["done", "failed", "declined", "invalid", "unknown"]
"""How a call ended. It was not sent if `declined` or `invalid`; `unknown` means that it was interrupted."""

_OVERHEAD_TOKENS = 4


@dataclass(frozen=True)
class Message:
    """`content` is text, or OpenAI's list of parts. `outcome`, `request` and the HTTP `status` describe a call."""

    role: Role
    content: str | list[dict[str, Any]] = ""
    calls: tuple[ModelCall, ...] = ()
    call_id: str | None = None
    name: str | None = None
    outcome: Outcome | None = None
    request: str | None = None
    status: int | None = None
    body: str | None = None
    """The HTTP reply's body, where the model was told something else: of an error, of no content, or of bytes."""
    reasoning: str | None = None
    """What the model's server sent as `reasoning_content`, and wants back."""

    def __post_init__(self) -> None:
        if self.role not in get_args(Role):
            raise ValueError(f"the role must be one of {', '.join(get_args(Role))}, not {self.role!r}")
        are_parts = isinstance(self.content, list) and all(isinstance(part, dict) for part in self.content)
        if not (are_parts or isinstance(self.content, str)):
            raise ValueError(f"the content must be text or a list of parts, not {type(self.content).__name__}")
        if (self.role == "tool") != isinstance(self.call_id, str):
            raise ValueError("a tool message, and no other, has a tool_call_id")
        if self.calls and self.role != "assistant":
            raise ValueError("only an assistant message has tool_calls")

    @property
    def text(self) -> str:
        """The content, without images and the like."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(str(part["text"]) for part in self.content if "text" in part)

    @cached_property
    def tokens(self) -> int:
        calls = (call.name + call.arguments for call in self.calls)
        return _OVERHEAD_TOKENS + count_tokens("".join([self.text, self.reasoning or "", *calls]))

    def __str__(self) -> str:
        calls = (f"[calls {call.name} {call.arguments}]" for call in self.calls)
        return " ".join(filter(None, [f"{self.name or self.role}:", self.text, *calls]))

    def to_openai(self) -> dict[str, Any]:
        message = Completion("", self.calls, reasoning=self.reasoning).to_openai() | {"role": self.role}
        optional = {"content": self.content, "tool_call_id": self.call_id, "name": self.name}
        return message | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_openai(cls, message: Any, **own: Any) -> Message:
        """From a dict, or a message object of the `openai` package."""
        fields = message.model_dump() if hasattr(message, "model_dump") else message
        if not isinstance(fields, Mapping):
            raise ValueError(f"a message is a dict with a role and content, not {type(message).__name__}")
        role: Any = fields.get("role")
        reasoning = fields.get("reasoning_content")
        return cls(
            "system" if role == "developer" else role,
            fields.get("content") or fields.get("refusal") or "",
            tuple(map(_call, fields.get("tool_calls") or ())),
            fields.get("tool_call_id"),
            fields.get("name"),
            reasoning=reasoning if isinstance(reasoning, str) else None,
            **own,
        )


def read_message(given: Any, number: int) -> Message:
    """The message at place `number` of a list. Raises `ArgumentError`."""
    try:
        return given if isinstance(given, Message) else Message.from_openai(given)
    except (ValueError, TypeError) as error:
        raise ArgumentError("Message.from_openai", [f"in message {number}, {error}"]) from error


def _call(written: Any) -> ModelCall:
    match written:
        case {"id": str(id), "function": {"name": str(name), "arguments": arguments}}:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return ModelCall(id, name, text, written.get("extra_content"))
    raise ValueError("each of tool_calls needs an id, and a function with a name and arguments")
