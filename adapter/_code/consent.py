"""A script's write as a person is asked about it, and the answers that they can give."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from adapter._code.journal import Step
from adapter._tools.tool import ToolCall
from adapter.errors import ConsentRequired


@dataclass(frozen=True)
class ScriptCall(ToolCall):
    """A write that a script wants to make. Besides `True` and `False`, it can be answered with `APPROVE_REST`."""

    line: int = 0
    """The line of the script that makes the call, from 1."""
    code: str = field(default="", repr=False)
    """The whole script."""


class Write(NamedTuple):
    """A write that has been decided on. A script emits this when the write ends, as it emits the call before."""

    call: ScriptCall
    step: Step


class _ApproveRest:
    def __repr__(self) -> str:
        return "APPROVE_REST"

    def __reduce__(self) -> str:
        return "APPROVE_REST"


APPROVE_REST: Any = _ApproveRest()
"""Approves a `ScriptCall`, and every later call of the same tool in the same script. It approves no other call."""


class ScriptPaused(ConsentRequired):
    """A script has come to a write that nobody has decided on. `paused` is the JSON from which it can go on."""

    def __init__(self, call: ScriptCall, paused: str) -> None:
        super().__init__(call)
        self.paused = paused
