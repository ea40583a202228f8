"""What happens in a turn, in the order that `Chat.stream` reports it."""

from dataclasses import dataclass
from typing import TypeAlias

from adapter._models.completion import Usage
from adapter._tools.tool import ToolCall
from adapter.chat._message import Outcome


@dataclass(frozen=True)
class Thinking:
    """The model was asked: for its next step or, if `summarizing`, to shorten the history."""

    summarizing: bool = False
    """Whether the model was asked to summarize the oldest turns."""


@dataclass(frozen=True)
class Text:
    """The next piece of what the model says."""

    text: str
    """The piece. The pieces of one answer join to its text."""


@dataclass(frozen=True)
class CallProposed:
    """The model chose a call with valid arguments. It has not run yet."""

    call: ToolCall
    """The call. For a script's write it is a `ScriptCall`."""


@dataclass(frozen=True)
class CallResult:
    """A call has ended."""

    id: str
    """The call's id."""
    name: str
    """The tool's name."""
    outcome: Outcome
    """`done` or `failed`; `declined`, `passed_over` or `invalid`, if not sent; `unknown`, if it may have run."""
    text: str
    """What the model is told."""


@dataclass(frozen=True)
class Reply:
    """The end of a turn or, if calls are `pending`, a pause in it."""

    text: str
    """What the model said last."""
    calls: list[ToolCall]
    """The calls that ran in this turn, in order, also those that the API refused."""
    pending: list[ToolCall]
    """The calls that wait for `Chat.resume`."""
    cut_off: bool = False
    """Whether `text` is incomplete: the model reached its token limit, or the provider stopped it."""
    usage: Usage | None = None
    """The tokens of this `send` or `resume`, summaries included. `None` if the model's server reported none."""

    def __str__(self) -> str:
        return self.text


Event: TypeAlias = Thinking | Text | CallProposed | CallResult | Reply
"""Anything that `Chat.stream` yields."""
