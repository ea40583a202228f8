"""A call that a model or the planner chose, and the consent that it needs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeAlias

from adapter._flow import Flow, callback
from adapter._tools.tool import ToolCall as ToolCall
from adapter._tools.values import snapshot
from adapter.errors import ConsentRequired

Approve: TypeAlias = Callable[[ToolCall], bool | Awaitable[bool]]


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
    call = replace(call, arguments=snapshot(call.arguments))
    if call.consequential:
        call.tool._preflight(call.arguments)
        shown = replace(call, arguments=snapshot(call.arguments))
        if approve is None:
            raise ConsentRequired(shown)
        if (yield callback(approve, shown)) is not True:
            raise ConsentRequired(shown, declined=True)
    return call
