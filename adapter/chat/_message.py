"""One message, to and from OpenAI's format."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

from adapter._models.completion import Completion, ModelCall
from adapter.chat._chunks import count_tokens
from adapter.errors import ArgumentError

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
Outcome: TypeAlias = Literal["done", "failed", "declined", "passed_over", "invalid", "unknown"]
"""How a call ended. It was not sent if `declined`, `passed_over` or `invalid`. If `unknown`, it may have run."""

CUT_OFF_MARK = "[This answer was cut off before its end.]"
_OVERHEAD_TOKENS = 4
_FILE_CONTENT = re.compile(r'(data:[^,"]{0,500};base64,)[A-Za-z0-9+/=]{2000,}')


@dataclass(frozen=True)
class Message:
    """One message of a `ChatHistory`. The fields from `outcome` on are ours, and are not part of OpenAI's format."""

    role: Role
    """Who speaks: `system`, `user`, `assistant`, or `tool` for a call's result."""
    content: str | list[dict[str, Any]] = ""
    """Text, or OpenAI's list of parts."""
    calls: tuple[ModelCall, ...] = ()
    """The calls that an assistant message makes."""
    call_id: str | None = None
    """The call whose result a tool message is."""
    name: str | None = None
    """The speaker's name."""
    outcome: Outcome | None = None
    """How the call ended."""
    request: str | None = None
    """The call's request as a person is shown it, without secrets."""
    status: int | None = None
    """The HTTP status of the call's reply."""
    body: str | None = None
    """The call's real reply as text, where the model was told something else. Secrets in it are masked."""
    reasoning: str | None = None
    """What the model's server sent as `reasoning_content`, and wants back."""
    body_length: int | None = None
    """The real reply's length in characters, if `body` holds only its start."""
    note: str | None = None
    """What the reply's status and headers add to its body, in words."""
    next: dict[str, Any] | None = None
    """The call that gives the next page, as `{"tool": ..., "arguments": ...}`."""
    files: list[dict[str, Any]] | None = field(default=None, repr=False)
    """The images and documents in the reply, as OpenAI's parts."""
    cut_off: str | None = None
    """Why an answer is incomplete: `length`, `content_filter` or `error`."""
    provider_data: dict[str, Any] | None = field(default=None, repr=False)
    """What the model that wrote this wants back, such as its reasoning items. No other model is sent it."""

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
    def _tokens(self) -> int:
        calls = (call.name + without_files(call.arguments) for call in self.calls)
        return _OVERHEAD_TOKENS + count_tokens("".join([self.text, self.reasoning or "", *calls]))

    def __str__(self) -> str:
        pieces = [f"{self.name or self.role}:", self.text]
        pieces += [f"[calls {call.name} {without_files(call.arguments)}]" for call in self.calls]
        if self.cut_off:
            pieces.append(CUT_OFF_MARK)
        return " ".join(filter(None, pieces))

    def to_openai(self) -> dict[str, Any]:
        """The message in the Chat Completions format."""
        message = Completion("", self.calls, reasoning=self.reasoning).to_openai() | {"role": self.role}
        optional = {"content": self.content, "tool_call_id": self.call_id, "name": self.name}
        return message | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_openai(cls, message: Any, **own: Any) -> Message:
        """Read a dict in the Chat Completions format, or a message object of the `openai` package.

        Args:
            message: The message.
            **own: Values for the fields that the format has no place for, such as `outcome`.

        Raises:
            ValueError: It is no message.
        """
        fields = message.model_dump() if hasattr(message, "model_dump") else message
        if not isinstance(fields, Mapping):
            raise ValueError(f"a message is a dict with a role and content, not {type(message).__name__}")
        if isinstance(fields.get("reasoning_content"), str):
            own["reasoning"] = fields["reasoning_content"]
        if isinstance(fields.get("provider_data"), dict):
            own["provider_data"] = fields["provider_data"]
        role: Any = fields.get("role")
        return cls(
            "system" if role == "developer" else role,
            fields.get("content") or fields.get("refusal") or "",
            tuple(map(_call, fields.get("tool_calls") or ())),
            fields.get("tool_call_id"),
            fields.get("name"),
            **own,
        )


def without_files(arguments: str) -> str:
    """A call's arguments for a model to read. A file that a person chose in a form would fill any context."""
    return _FILE_CONTENT.sub(r"\1…", arguments)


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
