"""The end of a conversation as plain turns, which every endpoint takes, with or without tool calling."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from adapter._text import shortened

History: TypeAlias = Iterable[Any]
"""A `ChatHistory`, or messages in OpenAI's format. A plain string is something that the user said."""

_LONGEST_MESSAGE = 4000
_LONGEST = 16_000


def recent_turns(history: History | None) -> list[dict[str, str]]:
    """The latest messages that fit, as turns of the user and the assistant, each `{"role": ..., "content": ...}`."""
    turns, room = [], _LONGEST
    for message in reversed([history] if isinstance(history, str | Mapping) else list(history or ())):
        role, text = _spoken(_fields(message))
        text = shortened(text, _LONGEST_MESSAGE)
        if (room := room - len(text)) < 0:
            break
        if text:
            turns.append({"role": role, "content": text})
    return turns[::-1]


def alternating(turns: Iterable[Mapping[str, str]]) -> list[dict[str, str]]:
    """Neighbours of one role joined, as some models' chat templates demand."""
    joined: list[dict[str, str]] = []
    for turn in turns:
        if joined and joined[-1]["role"] == turn["role"]:
            joined[-1]["content"] += f"\n\n{turn['content']}"
        else:
            joined.append(dict(turn))
    return joined


def _fields(message: Any) -> Mapping[str, Any]:
    if isinstance(message, str):
        return {"role": "user", "content": message}
    convert = getattr(message, "to_openai", None) or getattr(message, "model_dump", None)
    fields = convert() if convert else message
    if not isinstance(fields, Mapping) or "role" not in fields:
        raise TypeError(
            f"history holds {message!r:.80}, which is not a message such as {{'role': ..., 'content': ...}}"
        )
    return fields


def _spoken(message: Mapping[str, Any]) -> tuple[str, str]:
    text = _text(message.get("content") or "")
    if message["role"] == "tool":
        return "assistant", f"(The result was: {text})"
    if message["role"] != "assistant":
        return "user", text if message["role"] == "user" else f"(Background: {text})"
    calls = [call["function"] for call in message.get("tool_calls") or () if "function" in call]
    return "assistant", " ".join(
        [text, *(f"(I called {call['name']} with {call['arguments']})" for call in calls)]
    ).strip()


def _text(content: Any) -> str:
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
