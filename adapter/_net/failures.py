"""The errors of httpcore and httpx, as ours."""

from collections.abc import AsyncIterator, Iterator
from types import TracebackType

from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.redaction import redact
from adapter.errors import NetworkError

_LIBRARIES = frozenset({"httpcore", "httpx", "httpcore2", "httpx2", "h11", "h2", "ssl"})
_NEVER_SENT = frozenset({"ConnectError", "ProxyError", "UnsupportedProtocol", "LocalProtocolError"})


class Failures:
    """A context in which one request is sent or its reply read.

    Errors are known by name: both libraries use the same ones, and importing either for this would slow the start.
    """

    __slots__ = ("_deadline", "_request")

    def __init__(self, request: PreparedRequest, deadline: Deadline) -> None:
        self._request, self._deadline = request, deadline

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if kind is None or not (issubclass(kind, OSError) or kind.__module__.partition(".")[0] in _LIBRARIES):
            return
        if "Timeout" in kind.__name__:
            raise self._deadline.error() from None
        said = redact(str(error), self._request.secrets) or kind.__name__
        never_sent = kind.__name__ in _NEVER_SENT
        what = f"Cannot reach {self._request.origin}" if never_sent else f"{self._request} got no whole reply"
        # The library's error may quote the request, secrets and all.
        raise NetworkError(f"{what}: {said[:300]}", maybe_sent=not never_sent) from (
            None if self._request.secrets else error
        )

    def next(self, pieces: Iterator[bytes]) -> bytes | None:
        with self:
            return next(pieces, None)

    async def anext(self, pieces: AsyncIterator[bytes]) -> bytes | None:
        with self:
            return await anext(pieces, None)
