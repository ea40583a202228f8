"""Asking for the consent that a call needs, when a model or the planner chose it."""

import time
from typing import Any

from adapter._flow import Flow, callback
from adapter._tools.call_log import is_logging, log_call
from adapter._tools.tool import Approve, ToolCall
from adapter.errors import AdapterError, APIError, ConsentRequired


def run_call(call: ToolCall, approve: Approve | None, *, redact: bool = True) -> Flow[Any]:
    """Run a call, after consent if it needs that. Raises `ConsentRequired` without it, and whatever the call raises.

    With `redact`, the result is fit for a model: secrets that it quotes are masked.
    """
    call = yield from approved(call, approve)
    return (yield from run_approved(call, redact=redact))


def run_approved(call: ToolCall, *, redact: bool = True) -> Flow[Any]:
    """Run a call that has its consent, and log it."""
    started = time.monotonic()
    try:
        response = yield from call.tool._send_flow(call.arguments, redact=redact)
    except Exception as error:
        log_outcome(call, started, error.status if isinstance(error, APIError) else None, error)
        raise
    log_outcome(call, started, response.status if call.tool.method else None, None)
    return response.body


def approved(call: ToolCall, approve: Approve | None) -> Flow[ToolCall]:
    """The call that may now run. Raises `ConsentRequired` if it needs consent and gets none."""
    if approve is not None and not callable(approve):
        raise TypeError("approve must be a function that takes the call, such as lambda call: True")
    call = call._real()
    # Whoever else holds the arguments, `approve` included, cannot change what runs.
    call = call._snapshot()
    if not call.consequential:
        return call
    call.tool._preflight(call.arguments)
    shown = call._snapshot()
    try:
        if approve is None:
            raise ConsentRequired(shown)
        if (yield callback(approve, shown)) is not True:
            raise ConsentRequired(shown, declined=True)
    except ConsentRequired as refusal:
        log_call(call.tool.name, "declined" if refusal.declined else "asked")
        raise
    return call


def log_outcome(call: ToolCall, started: float, status: int | None, error: Exception | None) -> None:
    """Log a call that ran. An error's message may quote an argument, so only its kind is logged."""
    if not is_logging():
        return
    reason = None
    if error is not None:
        reason = error.code if isinstance(error, AdapterError) else type(error).__name__
    decision = "approved" if call.consequential else "allowed"
    log_call(call.tool.name, decision, status=status, seconds=time.monotonic() - started, reason=reason)
