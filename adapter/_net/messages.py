"""A request and a reply on their way through the network layer."""

from __future__ import annotations

import sys
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from adapter._flow import Step
from adapter._net.addresses import AddressPolicy
from adapter._net.content import Content, StreamedBody
from adapter._net.cookies import CookieJar
from adapter._net.redaction import header_secrets
from adapter._net.urls import Origin
from adapter.errors import LimitExceeded, NetworkError

if TYPE_CHECKING:
    import httpx

Headers = list[tuple[str, str]]
_BASE_HEADERS = (("User-Agent", "openapi-plugin-adapter"), ("Accept", "*/*"))
_EXPECT_A_BODY = frozenset({"POST", "PUT", "PATCH", "QUERY"})


@dataclass(slots=True, repr=False)
class PreparedRequest:
    """A request that is ready to send."""

    method: str
    origin: Origin
    target: str
    headers: Headers = field(default_factory=list)
    """Of two with the same name, the later one is sent; so it is with cookies."""
    body: Content | None = None
    secrets: tuple[str, ...] = ()
    """Each secret in the request, in each spelling in which it may come back."""
    secret_query: tuple[str, ...] = ()
    """The `name=value` pairs of the target that hold one."""
    withheld: frozenset[str] | None = frozenset()
    """Which default headers of the user's own client must stay behind. None is all of them."""
    cookie_jar: CookieJar | None = None
    """The user's own, where the plugin keeps cookies."""
    stored_cookies: str = ""
    """What the jar holds for this URL. It is looked up anew for each redirect."""

    def __str__(self) -> str:
        return f"{self.method} {self.origin}"

    def with_stored_cookies(self) -> PreparedRequest:
        """The request with what its jar now holds for its URL."""
        if self.cookie_jar is None:
            return self
        cookies = self.cookie_jar.header_for(self.origin, self.target)
        return replace(self, stored_cookies=cookies, secrets=self.secrets + header_secrets([("Cookie", cookies)]))

    def wire_headers(self, defaults: Iterable[tuple[str, str]] = ()) -> Headers:
        """Every header, once."""
        pairs = [("Host", self.origin.authority), *_BASE_HEADERS, *defaults, *self.headers]
        if self.stored_cookies:
            pairs.append(("Cookie", self.stored_cookies))
        # Only what can be unpacked a bounded piece at a time.
        pairs.append(("Accept-Encoding", "gzip, deflate"))
        if self.body is not None or self.method in _EXPECT_A_BODY:
            pairs.append(("Content-Length", str(len(self.body or b""))))
        merged: dict[str, tuple[str, str]] = {}
        for name, value in pairs:
            key = name.lower()
            if key == "cookie" and key in merged:
                value = _both_cookies(merged[key][1], value)
            merged[key] = name, value
        return list(merged.values())

    def to_httpx(self, defaults: Iterable[tuple[str, str]] = (), library: Any = None) -> httpx.Request:
        """`library` is httpx, or its fork httpx2."""
        library = library or import_module("httpx")
        scheme, host, port = self.origin
        try:
            url = library.URL(scheme=scheme, host=host, port=port, raw_path=self.target.encode())
        except library.InvalidURL as error:
            raise NetworkError(f"{self} has no valid URL: {error}", maybe_sent=False) from error
        headers = self.wire_headers(defaults)
        if isinstance(self.body, StreamedBody):
            built = library.Request(self.method, url, headers=headers, stream=_stream_type(library)(self.body))
        else:
            built = library.Request(self.method, url, headers=headers, content=self.body)
        return cast("httpx.Request", built)


@cache
def _stream_type(library: Any) -> Any:
    """Clients take only streams of their own library's types."""

    class Stream(library.SyncByteStream, library.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, body: StreamedBody) -> None:
            self.body = body

        def __iter__(self) -> Iterator[bytes]:
            return iter(self.body)

        def __aiter__(self) -> AsyncIterator[bytes]:
            return aiter(self.body)

    return Stream


def library_of(given: Any) -> Any:
    """httpx or httpx2, whichever this client or auth is from; or None."""
    names = (kind.__module__.partition(".")[0] for kind in type(given).__mro__)
    return next((sys.modules[name] for name in names if name in ("httpx", "httpx2")), None)


def _both_cookies(earlier: str, later: str) -> str:
    cookies = [cookie.strip() for cookie in later.split(";")]
    names = {cookie.partition("=")[0] for cookie in cookies}
    kept = [cookie.strip() for cookie in earlier.split(";") if cookie.strip().partition("=")[0] not in names]
    return "; ".join(kept + cookies)


@dataclass(slots=True, repr=False)
class RawResponse:
    """A reply whose head has come. Whoever holds it must yield `close`."""

    request: PreparedRequest
    status: int
    raw_headers: list[tuple[bytes, bytes]]
    read: Step
    """Gives the next piece of the body as it was sent, or None at its end."""
    close: Step
    headers: dict[str, str] = field(init=False)
    """By their lower-case names."""
    policy: AddressPolicy = AddressPolicy(False)  # noqa: RUF009 (a tuple)
    """Where anything that this reply points at may be."""

    def __post_init__(self) -> None:
        self.headers = {}
        for raw_name, raw_value in self.raw_headers:
            name, value = raw_name.decode("latin-1").lower(), raw_value.decode("utf-8", "replace")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value


@dataclass(slots=True)
class Deadline:
    """When a call must have ended, and whom it waits for."""

    timeout: float
    ends: float
    what: str

    @classmethod
    def after(cls, timeout: float, what: str = "the server") -> Deadline:
        # Sockets and locks overflow on an endless wait, so a month stands for it.
        return cls(timeout, time.monotonic() + min(timeout, 2e6), what)

    def restart(self) -> None:
        """Allow the whole time again, from now."""
        self.ends = Deadline.after(self.timeout).ends

    def remaining(self) -> float:
        """Seconds left. Raises `LimitExceeded` when there are none."""
        left = self.ends - time.monotonic()
        if left <= 0:
            raise self.error()
        return left

    def error(self) -> LimitExceeded:
        return LimitExceeded(f"No whole reply came in time from {self.what}", "timeout", self.timeout)


class Route(NamedTuple):
    """What a transport needs beside the request."""

    addresses: tuple[str, ...]
    policy: AddressPolicy
    deadline: Deadline


class Transport(Protocol):
    """What sends one request: our pool, or the user's own client."""

    def open(self, request: PreparedRequest, route: Route) -> RawResponse: ...

    async def aopen(self, request: PreparedRequest, route: Route) -> RawResponse: ...

    def close(self) -> None: ...
