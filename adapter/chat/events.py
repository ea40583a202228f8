"""What happens in a turn, in the order that `Chat.stream` reports it."""

from dataclasses import dataclass
from typing import TypeAlias

from adapter._tools.consent import ToolCall
from adapter.chat._message import Outcome


@dataclass(frozen=True)
class Thinking:
    """The model was asked: for its next step or, if `summarizing`, to shorten the history."""

    summarizing: bool = False


@dataclass(frozen=True)
class Text:
    """The next piece of what the model says."""

    text: str


@dataclass(frozen=True)
class CallProposed:
    """The model chose a call with valid arguments. It has not run yet."""

    call: ToolCall


@dataclass(frozen=True)
class CallResult:
    """How the call `id` ended. `text` is what the model is told."""

    id: str
    name: str
    outcome: Outcome
    text: str


@dataclass(frozen=True)
class Reply:
    """The end of a turn or, if calls are `pending`, a pause in it."""

    text: str
    calls: list[ToolCall]
    """The calls that ran in this turn, in order, also those that the API refused."""
    pending: list[ToolCall]
    """The calls that wait for `Chat.resume`."""
    cut_off: bool = False
    """The model reached its token limit before the end of `text`."""

    def __str__(self) -> str:
        return self.text


Event: TypeAlias = Thinking | Text | CallProposed | CallResult | Reply
