"""The errors of httpcore and httpx, as ours."""

import os
import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from types import TracebackType

from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.redaction import redact
from adapter.errors import LimitExceeded, NetworkError

UNTRUSTED_CERTIFICATE = "untrusted_certificate"
"""The `code` of a `NetworkError` that trying again cannot mend."""

_LIBRARIES = frozenset({"httpcore", "httpx", "httpcore2", "httpx2", "h11", "h2", "ssl"})
_NEVER_SENT = frozenset({"ConnectError", "ProxyError", "UnsupportedProtocol", "LocalProtocolError"})
_NOT_TLS = re.compile("wrong version number|record layer failure|packet length too long")  # By OpenSSL's version.


class Failures:
    """A context in which one request is sent or its reply read.

    Errors are known by name: both libraries use the same ones, and importing either for this would slow the start.
    """

    __slots__ = ("_client_timeouts", "_deadline", "_request")

    def __init__(
        self, request: PreparedRequest, deadline: Deadline, client_timeouts: Mapping[str, float] | None = None
    ) -> None:
        self._request, self._deadline, self._client_timeouts = request, deadline, client_timeouts

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if kind is None or not (issubclass(kind, OSError) or kind.__module__.partition(".")[0] in _LIBRARIES):
            return
        if "Timeout" in kind.__name__:
            raise self._timeout(kind.__name__.removesuffix("Timeout").lower()) from None
        said = redact(_reason(error), self._request.secrets) or kind.__name__
        never_sent = kind.__name__ in _NEVER_SENT
        if never_sent and _NOT_TLS.search(said):
            said = f"its answer is not TLS, so it may speak plain http:// ({said})"
        what = f"Cannot reach {self._request.origin}" if never_sent else f"{self._request} got no whole reply"
        failure = NetworkError(f"{what}: {said[:300]}", maybe_sent=not never_sent)
        if any(type(cause).__name__ == "SSLCertVerificationError" for cause in _causes(error)):
            failure.code = UNTRUSTED_CERTIFICATE
        # The library's error may quote the request, secrets and all.
        raise failure from (None if self._request.secrets else error)

    def _timeout(self, phase: str) -> LimitExceeded:
        seconds = (self._client_timeouts or {}).get(phase)
        if seconds is None or self._deadline.ends <= time.monotonic():
            return self._deadline.error()
        error = LimitExceeded("", "timeout", seconds)
        error.args = (f"No reply came in time from {self._deadline.what} (your client's {phase} timeout is {seconds})",)
        return error

    def next(self, pieces: Iterator[bytes]) -> bytes | None:
        with self:
            return next(pieces, None)

    async def anext(self, pieces: AsyncIterator[bytes]) -> bytes | None:
        with self:
            return await anext(pieces, None)


def _reason(error: BaseException | None) -> str:
    """asyncio words every failure to connect alike, and keeps only the system's number for it."""
    for cause in _causes(error):
        if isinstance(cause, OSError) and cause.errno and "Connect call failed" in str(cause):
            return str(OSError(cause.errno, os.strerror(cause.errno)))
    return str(error)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:  # Causes can form a circle.
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
