"""The logger `adapter.calls`: one record for each call that a model chose. It holds no argument and no reply."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from adapter._text import shortened, visible

_logger = logging.getLogger("adapter.calls")
_who: ContextVar[str | None] = ContextVar("adapter_who", default=None)


@contextmanager
def acting_for(who: str | None) -> Iterator[None]:
    """Name the user on whose behalf the calls in this block are made.

    The name goes into the records of the logger `adapter.calls`, and a reply that is held for one name is never
    shown to another.
    """
    token = _who.set(who)
    try:
        yield
    finally:
        _who.reset(token)


def current_user() -> str | None:
    """The name that `acting_for` has set."""
    return _who.get()


def is_logging() -> bool:
    """Whether anybody listens, so that a record is worth making."""
    return _logger.isEnabledFor(logging.INFO)


def log_call(
    tool: str, decision: str, *, status: int | None = None, seconds: float = 0.0, reason: str | None = None
) -> None:
    """Log one call. `decision` is `allowed` (it needed no consent), `approved`, `declined`, `asked` or `invalid`.

    `reason` says why it failed or was refused, and must hold no secret.
    """
    if not is_logging():
        return
    who, tool = _who.get(), shortened(str(tool), 100)  # A model can make up any name.
    facts = {"who": who, "tool": tool, "decision": decision, "status": status, "seconds": round(seconds, 4)}
    if reason is not None:
        facts["reason"] = reason
    line = " ".join(f"{name}={value}" for name, value in facts.items() if value is not None)
    _logger.info("%s", visible(line), extra={"call": facts})
