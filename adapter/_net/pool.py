"""The default transport: httpcore's connections, in a pool whose cost does not grow with the calls in flight.

httpx's own pool looks at every connection for every waiting request. These are the same connections, so respx
still sees each call.
"""

from __future__ import annotations

import os
import ssl
import threading
import weakref
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

import httpcore

from adapter._flow import Step, one_way
from adapter._net.failures import Failures
from adapter._net.messages import PreparedRequest, RawResponse, Route
from adapter._net.proxies import proxy_url
from adapter._net.sockets import AsyncLink, SyncLink
from adapter._net.tls import tls_context
from adapter._net.urls import DEFAULT_PORTS, Origin

if TYPE_CHECKING:
    import asyncio  # Loaded where it is used: a program that never awaits should not pay for it.

# Under the five seconds after which common servers hang up, so that a write is not sent into a closing socket.
_KEEP_ALIVE = 4.0


class _Line(NamedTuple):
    connection: Any
    link: Any


class _Idle:
    """Connections that wait for a request, the warmest first."""

    def __init__(self) -> None:
        self._lines: dict[tuple[Origin, frozenset[str]], deque[_Line]] = {}
        self._process = os.getpid()

    def take(self, key: tuple[Origin, frozenset[str]]) -> _Line | None:
        if self._process != os.getpid():  # After a fork they are the parent's, and would carry its replies.
            self._lines, self._process = {}, os.getpid()
        with suppress(IndexError):
            return self._lines.get(key, _NONE).pop()
        return None

    def give(self, key: tuple[Origin, frozenset[str]], line: _Line) -> None:
        self._lines.setdefault(key, deque()).append(line)

    def drain(self, *, expired_only: bool = False) -> list[_Line]:
        drained = []
        for lines in list(self._lines.values()):
            with suppress(IndexError):
                while not expired_only or _has_expired(lines[0]):
                    drained.append(lines.popleft())
        return drained


_NONE: deque[_Line] = deque(maxlen=0)


class _LoopState(NamedTuple):
    idle: _Idle
    turns: asyncio.Semaphore
    keeper: AsyncGenerator[None, None]


class Pool:
    """Serves threads, and any number of event loops. After `close` it still works, but keeps no connection."""

    def __init__(self, verify: bool | ssl.SSLContext, max_connections: int) -> None:
        self._verify, self._max_connections = verify, max_connections
        self._idle = _Idle()
        self._turns = threading.Semaphore(max_connections)
        self._loops: dict[asyncio.AbstractEventLoop, _LoopState] = {}
        self._closed = False
        weakref.finalize(self, _close_all, self._idle, self._loops)

    def open(self, request: PreparedRequest, route: Route) -> RawResponse:
        if not self._turns.acquire(timeout=route.deadline.remaining()):
            raise route.deadline.error()
        key = request.origin, frozenset(route.addresses)
        failures = Failures(request, route.deadline)
        line = response = None

        def close() -> None:
            try:
                if response is not None:
                    response.close()
            finally:
                if line is not None and self._keeps(line):
                    self._idle.give(key, line)
                elif line is not None:
                    line.connection.close()
                self._turns.release()

        try:
            while (line := self._idle.take(key)) and _has_expired(line):
                line.connection.close()
            if line is None:
                for stale in self._idle.drain(expired_only=True):
                    stale.connection.close()
                line = self._connect(request.origin, route, SyncLink(), httpcore.ConnectionPool)
            line.link.route = route
            with failures:
                response = line.connection.handle_request(_core_request(request))
        except BaseException:
            close()
            raise
        read = Step(failures.next, failures.anext, (iter(response.stream),))
        return RawResponse(request, response.status, response.headers, read, one_way(close))

    async def aopen(self, request: PreparedRequest, route: Route) -> RawResponse:
        import asyncio

        idle, turns, _ = self._loops.get(asyncio.get_running_loop()) or await self._join_loop()
        key = request.origin, frozenset(route.addresses)
        failures = Failures(request, route.deadline)
        with failures:
            async with asyncio.timeout(route.deadline.remaining() if turns.locked() else None):
                await turns.acquire()
        line = response = None

        async def close() -> None:
            try:
                if response is not None:
                    await response.aclose()
            finally:
                if line is not None and response is not None and self._keeps(line):
                    idle.give(key, line)
                elif line is not None:
                    line.link.abort()
                turns.release()

        try:
            while (line := idle.take(key)) and _has_expired(line):
                line.link.abort()
            if line is None:
                _abort(idle.drain(expired_only=True))
                line = self._connect(request.origin, route, AsyncLink(), httpcore.AsyncConnectionPool)
            line.link.route = route
            with failures:
                response = await line.connection.handle_async_request(_core_request(request))
        except BaseException:
            await close()
            raise
        read = Step(failures.next, failures.anext, (aiter(response.stream),))
        return RawResponse(request, response.status, response.headers, read, one_way(close))

    def close(self) -> None:
        self._closed = True
        _close_all(self._idle, self._loops)

    def _keeps(self, line: _Line) -> bool:
        return not self._closed and (not line.link.direct or line.connection.is_idle())

    def _connect(self, origin: Origin, route: Route, link: SyncLink | AsyncLink, kind: Any) -> _Line:
        proxy = _proxy_for(origin, route.addresses)
        context = tls_context(self._verify) if origin.scheme == "https" else None
        maker = kind(ssl_context=context, proxy=proxy, keepalive_expiry=_KEEP_ALIVE, network_backend=link)
        link.direct = proxy is None
        if proxy is not None:
            return _Line(maker, link)
        return _Line(
            maker.create_connection(httpcore.Origin(origin.scheme.encode(), origin.host.encode(), origin.port)), link
        )

    async def _join_loop(self) -> _LoopState:
        import asyncio

        loop, idle = asyncio.get_running_loop(), _Idle()
        state = _LoopState(idle, asyncio.Semaphore(self._max_connections), _until_shutdown(loop, idle, self._loops))
        for ended in [known for known in list(self._loops) if known.is_closed()]:
            self._loops.pop(ended, None)
        self._loops[loop] = state
        await anext(state.keeper)
        return state


async def _until_shutdown(
    loop: asyncio.AbstractEventLoop, idle: _Idle, loops: dict[Any, Any]
) -> AsyncGenerator[None, None]:
    """A loop closes its async generators as it ends, which is the last chance to close its sockets."""
    try:
        yield
    finally:
        loops.pop(loop, None)
        _abort(idle.drain())


def _close_all(idle: _Idle, loops: dict[asyncio.AbstractEventLoop, _LoopState]) -> None:
    for line in idle.drain():
        line.connection.close()
    for loop, state in list(loops.items()):
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(_abort, state.idle.drain())


def _abort(lines: list[_Line]) -> None:
    for line in lines:
        line.link.abort()


def _has_expired(line: _Line) -> bool:
    return bool(line.link.direct and line.connection.has_expired())


def _core_request(request: PreparedRequest) -> httpcore.Request:
    scheme, host, port = request.origin
    url = httpcore.URL(
        scheme=scheme, host=host, port=None if port == DEFAULT_PORTS[scheme] else port, target=request.target
    )
    return httpcore.Request(request.method, url, headers=request.wire_headers(), content=request.body)


def _proxy_for(origin: Origin, addresses: tuple[str, ...]) -> httpcore.Proxy | None:
    url = proxy_url(origin, addresses)
    if url is None:
        return None
    parts = urlsplit(url)
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return httpcore.Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", auth=login)
