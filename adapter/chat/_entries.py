"""What a history is made of: an append-only list of entries, and the exchanges that they add up to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from adapter.chat._message import Message


@dataclass(frozen=True)
class Claim:
    """Someone has taken on this call, so nobody else may run it."""

    call_id: str


@dataclass(frozen=True)
class Summary:
    """Stands in for the first `covers` exchanges."""

    text: str
    covers: int


@dataclass(frozen=True)
class Reset:
    """All but the system messages before this are set aside."""


@dataclass(frozen=True)
class Interruption:
    """A turn ended before its answer. It is kept for people, and no model is shown it."""

    reason: Literal["stopped", "failed"]
    text: str = ""
    """What the model had streamed of an answer that it did not finish."""
    error: str | None = None


@dataclass(frozen=True)
class ScriptProgress:
    """More of the journal of the script that the call `call_id` runs. It counts only if the journal ends at `start`."""

    call_id: str
    start: int
    records: list[dict[str, Any]]


Entry: TypeAlias = Message | Claim | Summary | Reset | Interruption | ScriptProgress


@dataclass
class Exchange:
    """A message with the results of its calls, by call id. The two are never parted."""

    message: Message
    results: dict[str, Message] = field(default_factory=dict)
    journals: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each call that runs a script which has come to a write, the script's journal."""
    interruptions: list[Interruption] = field(default_factory=list)
    """Each time that the turn broke off while this was the latest message."""

    @property
    def messages(self) -> list[Message]:
        return [self.message, *self.results.values()]

    @property
    def state(self) -> dict[str, Any]:
        """What another process needs to go on from the message, beyond OpenAI's format."""
        state: dict[str, Any] = {}
        if self.message.provider_data:
            state["provider_data"] = self.message.provider_data
        if self.journals:
            state["journals"] = {call_id: list(records) for call_id, records in self.journals.items()}
        return state

    @property
    def tokens(self) -> int:
        return sum(message._tokens for message in self.messages)
