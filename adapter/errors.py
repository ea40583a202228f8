"""Every error that the package raises, split by what the caller can do next.

AdapterError
├── PluginImportError   mend the address or the description
├── ArgumentError       mend the arguments; nothing was sent
│   └── UnknownTool
├── CredentialError     supply or renew a secret
├── APIError            the server answered with an error status
├── NetworkError        no whole reply came
├── PagingError         say how the operation pages
├── LimitExceeded       raise the named setting of `Limits`, or ask for less
├── BlockedAddress      a description or a reply pointed where it may not
├── ConsentRequired     ask the user, then run the call
├── NeedsEventLoop      use the async twin
├── MissingExtra        install the extra that it names
├── ModelError          the chat or embedding model failed
├── FunctionError       a Python function that a model chose raised
└── StorageError        the database failed
"""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Any

from adapter._text import shortened


class AdapterError(Exception):
    """The base of every error that the package raises."""

    code: str = "error"
    """The kind of failure, as a short name for programs and logs. It stays the same when the message is reworded."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The subclasses build their message from facts, so pickle cannot call them with the message alone.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class PluginImportError(AdapterError):
    """There is no usable manifest, description, overlay or config file."""

    code = "import_failed"
    source: str
    """The address or path, without any secret."""
    cause: str
    """Why it cannot be imported."""
    line: int | None
    """The line of the fault, where that is known."""

    def __init__(self, source: str, cause: str, *, line: int | None = None, code: str | None = None) -> None:
        place = f"{source}, line {line}" if line else source
        super().__init__(f"Cannot import {place}: {cause}")
        self.source, self.cause, self.line = source, cause, line
        self.code = code or self.code


class ArgumentError(AdapterError):
    """The arguments do not fit the tool, so nothing was sent."""

    code = "invalid_arguments"
    tool: str
    """The name of the tool or method that was called."""
    faults: list[str]
    """Each thing that is wrong."""

    def __init__(self, tool: str, faults: Iterable[str]) -> None:
        self.tool, self.faults = tool, list(faults)
        super().__init__(f"Cannot call {tool}: {'; '.join(self.faults)}")


class UnknownTool(ArgumentError, KeyError):
    """No tool has this name."""

    code = "unknown_tool"

    def __init__(self, name: str, known: Iterable[str], hint: str | None = None) -> None:
        if hint is None:
            hint = did_you_mean(name, known)
        super().__init__(name, [f"there is no such tool{hint}"])

    __str__ = Exception.__str__


class CredentialError(AdapterError):
    """A credential is missing, malformed, or could not be renewed."""

    code = "credential"


class APIError(AdapterError):
    """The server answered with an error status."""

    code = "api_status"
    status: int
    """The HTTP status."""
    body: Any
    """The decoded reply, with secrets masked."""
    headers: Mapping[str, str]
    """The reply's headers."""

    def __init__(self, request: str, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        shown = "" if body is None else f": {body!r}"
        super().__init__(f"{request} answered {status}{shortened(shown, 500)}")
        self.status, self.body, self.headers = status, body, headers or {}


class NetworkError(AdapterError):
    """No whole reply came."""

    code = "network"
    maybe_sent: bool
    """False only where the request cannot have arrived."""

    def __init__(self, message: str, *, maybe_sent: bool = True) -> None:
        super().__init__(message)
        self.maybe_sent = maybe_sent


class PagingError(AdapterError):
    """A reply says that more items follow, and they cannot be reached. The items so far have been yielded."""

    code = "paging"


class LimitExceeded(AdapterError):
    """Something went past one of the `Limits`. Raise that limit, or ask for less."""

    code = "limit_exceeded"
    setting: str
    """The name of the field of `Limits`."""
    limit: float
    """Its value."""

    def __init__(self, what: str, setting: str, limit: float) -> None:
        super().__init__(f"{what} (Limits.{setting} is {limit:,})")
        self.setting, self.limit = setting, limit


class BlockedAddress(AdapterError):
    """A description or a reply pointed at an address or a file that it may not reach."""

    code = "blocked_address"
    address: str
    """The address or path that was refused."""
    reason: str
    """Why it was refused."""

    def __init__(self, address: str, reason: str) -> None:
        super().__init__(f"Refused to reach {address}: {reason}")
        self.address, self.reason = address, reason


class ConsentRequired(AdapterError):
    """A model or the planner chose a write, and nobody approved it, so it did not run."""

    code = "consent_required"
    call: Any
    """The `ToolCall` that needs consent."""
    declined: bool
    """True if `approve` was asked and said no."""

    def __init__(self, call: Any, *, declined: bool = False) -> None:
        why = "was declined" if declined else "needs consent: pass approve=, a function that returns True to allow it"
        super().__init__(f"{call} {why}")
        self.call, self.declined = call, declined


class NeedsEventLoop(AdapterError, TypeError):
    """A sync call was given an async function."""

    code = "needs_event_loop"


class ModelError(AdapterError):
    """The chat or embedding model could not be had, or gave no usable answer."""

    code = "model"
    status: int | None
    """The HTTP status, if the endpoint answered with one."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class FunctionError(AdapterError):
    """A Python or prompt function failed, perhaps halfway through its work. `__cause__` is its own exception."""

    code = "function_failed"


class StorageError(AdapterError):
    """The database cannot be reached, read or written."""

    code = "storage"


class MissingExtra(AdapterError, ImportError):
    """An optional part was used without the libraries that it needs."""

    code = "missing_extra"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put this around the imports of an optional library."""
    try:
        yield
    except ImportError as error:
        # A bare `pip` may be another Python's.
        python = shlex.quote(sys.executable)
        install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
        raise MissingExtra(f"{error}. This needs an extra: {install} 'openapi-plugin-adapter[{extra}]'") from error


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no name is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name[:200].casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[nearest[0]]!r}?)" if nearest else ""
