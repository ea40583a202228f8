"""A call that a model or the planner chose, and the consent that it needs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from adapter._flow import Flow, callback
from adapter._tools.tool import Tool
from adapter._tools.values import snapshot
from adapter.errors import ConsentRequired

Approve: TypeAlias = Callable[["ToolCall"], bool | Awaitable[bool]]


@dataclass(frozen=True)
class ToolCall:
    """A tool and the arguments that it would run with. As text it reads like the call in code."""

    tool: Tool
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = ""

    def __str__(self) -> str:
        # repr() escapes control characters, so no value can redraw the line on which it is shown.
        shown = (
            f"{name}={f'<{len(v):,} bytes>' if isinstance(v, bytes) else repr(v)}" for name, v in self.arguments.items()
        )
        return f"{self.tool.name}({', '.join(shown)})"

    def preview(self) -> str:
        """The exact request, without secrets."""
        return self.tool.preview(**self.arguments)

    def _real(self) -> ToolCall:
        """The call that this one forwards to, or else this one."""
        forwarded = self.tool._forwarded_call(self.arguments)
        return self if forwarded is None else ToolCall(forwarded.tool, forwarded.arguments, self.id)._real()


def run_call(call: ToolCall, approve: Approve | None, *, redact: bool = True) -> Flow[Any]:
    """Run a call, after consent if it needs that. Raises `ConsentRequired` without it, and whatever the call raises.

    With `redact`, the result is fit for a model: secrets that it quotes are masked.
    """
    call = yield from approved(call, approve)
    return (yield from call.tool._call_flow(call.arguments, redact=redact))


def approved(call: ToolCall, approve: Approve | None) -> Flow[ToolCall]:
    """The call that may now run. Raises `ConsentRequired` if it needs consent and gets none."""
    if approve is not None and not callable(approve):
        raise TypeError("approve must be a function that takes the call, such as lambda call: True")
    call = call._real()
    # Whoever else holds the arguments, `approve` included, cannot change what runs.
    arguments = snapshot(call.arguments)
    if call.tool.consequential:
        call.tool._preflight(arguments)
        shown = ToolCall(call.tool, snapshot(arguments), call.id)
        if approve is None:
            raise ConsentRequired(shown)
        if (yield callback(approve, shown)) is not True:
            raise ConsentRequired(shown, declined=True)
    return ToolCall(call.tool, arguments, call.id)
