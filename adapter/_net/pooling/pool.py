"""The default transport: httpcore's connections, in a pool whose cost does not grow with the calls in flight.

httpx's own pool looks at every connection for every waiting request. These are the same connections, so respx
still sees each call.
"""

from __future__ import annotations

import ssl
import weakref
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

import httpcore

from adapter._flow import Step, one_way
from adapter._fork import PerProcess
from adapter._net.failures import Failures
from adapter._net.messages import PreparedRequest, RawResponse, Route
from adapter._net.pooling.slots import Slots
from adapter._net.pooling.sockets import AsyncBackend, SyncBackend
from adapter._net.proxies import proxy_url
from adapter._net.tls import tls_context
from adapter._net.urls import DEFAULT_PORTS, Origin

if TYPE_CHECKING:
    import asyncio  # Loaded where it is used: a program that never awaits should not pay for it.

# Under the five seconds after which common servers hang up, so that a write is not sent into a closing socket.
_KEEP_ALIVE = 4.0

# One request at a time holds a connection, so httpcore's async locks would only cost each call turns of the loop.
_NO_LOCK = nullcontext()

_Destination = tuple[Origin, frozenset[str]]


class _Connection(NamedTuple):
    http: Any
    """httpcore's connection. Behind a proxy it is one of httpcore's pools, which sees to its own expiry."""
    backend: SyncBackend | AsyncBackend

    def has_expired(self) -> bool:
        """Whether it is too old, or the server has hung up or sent something since its last reply."""
        return bool(self.backend.direct and self.http.has_expired())


class _IdleConnections:
    """Connections that wait for a request. The one that was used last is taken first."""

    def __init__(self) -> None:
        self._by_destination: dict[_Destination, deque[_Connection]] = {}
        self._closed = False

    def take(self, destination: _Destination) -> _Connection | None:
        with suppress(KeyError, IndexError):
            while (connection := self._by_destination[destination].pop()).has_expired():
                connection.backend.close()
            return connection
        self._close_expired()
        return None

    def give(self, destination: _Destination, connection: _Connection) -> None:
        self._by_destination.setdefault(destination, deque()).append(connection)
        if self._closed:
            self.close()

    def close(self) -> None:
        """Close them all, and any that is given back later."""
        self._closed = True
        for connections in list(self._by_destination.values()):
            with suppress(IndexError):
                while True:
                    connections.pop().backend.close()

    def _close_expired(self) -> None:
        for connections in list(self._by_destination.values()):
            with suppress(IndexError):
                # It is taken out first, as another thread may be about to use it.
                while (oldest := connections.popleft()).has_expired():
                    oldest.backend.close()
                connections.appendleft(oldest)


class _Exchange:
    """One request's hold on a connection, from the wait for a slot to the end of the reply."""

    def __init__(
        self, request: PreparedRequest, route: Route, idle: _IdleConnections, release: Callable[[_Exchange], None]
    ) -> None:
        self.failures = Failures(request, route.deadline)
        self.response: Any = None
        self._request, self._route, self._idle = request, route, idle
        self._release: Callable[[_Exchange], None] | None = release
        self._destination = request.origin, frozenset(route.addresses)
        self._connection: _Connection | None = None

    def connect(self, backend: type[SyncBackend | AsyncBackend], verify: bool | ssl.SSLContext) -> Any:
        """httpcore's connection for this request: an idle one, or else a new one."""
        self._connection = self._idle.take(self._destination)
        if self._connection is None:
            self._connection = _new_connection(self._request.origin, self._route, backend(), verify)
        self._connection.backend.route = self._route
        return self._connection.http

    def raw_response(self, pieces: Any, close: Callable[[], Any]) -> RawResponse:
        read = Step(self.failures.next, self.failures.anext, (pieces,))
        return RawResponse(self._request, self.response.status, self.response.headers, read, one_way(close))

    def close(self) -> None:
        reusable = False
        try:
            if self.response is not None:
                self.response.close()
                reusable = _ended_cleanly(self._request, self.response)
        finally:
            self._end(reusable)

    async def aclose(self) -> None:
        reusable = False
        try:
            if self.response is not None:
                await self.response.aclose()
                reusable = _ended_cleanly(self._request, self.response)
        finally:
            self._end(reusable)

    def _end(self, reusable: bool) -> None:
        connection, release = self._connection, self._release
        self._connection = self._release = self.response = None
        if connection is not None and reusable:
            self._idle.give(self._destination, connection)
        elif connection is not None:
            connection.backend.close()
        if release is not None:
            release(self)


class _LoopState(NamedTuple):
    idle: _IdleConnections
    slots: asyncio.Semaphore
    keeper: AsyncGenerator[None, None]


class _ProcessState:
    """A forked process starts with none of this: the parent's connections would carry the parent's replies."""

    def __init__(self, max_connections: int) -> None:
        self.idle = _IdleConnections()
        self.slots = Slots(max_connections)
        self.loops: dict[asyncio.AbstractEventLoop, _LoopState] = {}


class Pool:
    """Serves threads, and any number of event loops. After `close` it still works, but keeps no connection."""

    def __init__(self, verify: bool | ssl.SSLContext, max_connections: int) -> None:
        self._verify, self._max_connections = verify, max_connections
        self._state = PerProcess(partial(_ProcessState, max_connections))
        self._closed = False
        weakref.finalize(self, _close_all, self._state)

    def open(self, request: PreparedRequest, route: Route) -> RawResponse:
        """Send a request, and wait for the head of its reply."""
        state = self._state.get()
        exchange = _Exchange(request, route, state.idle, state.slots.release)
        try:
            state.slots.acquire(exchange, route.deadline)
            http = exchange.connect(SyncBackend, self._verify)
            with exchange.failures:
                exchange.response = http.handle_request(_core_request(request))
            return exchange.raw_response(iter(exchange.response.stream), exchange.close)
        except BaseException:
            exchange.close()
            raise

    async def aopen(self, request: PreparedRequest, route: Route) -> RawResponse:
        """`open`, on the running event loop."""
        import asyncio

        idle, slots, _ = self._state.get().loops.get(asyncio.get_running_loop()) or await self._join_loop()
        exchange = _Exchange(request, route, idle, lambda _: slots.release())
        if slots.locked():
            with exchange.failures:
                async with asyncio.timeout(route.deadline.remaining()):
                    await slots.acquire()
        else:
            await slots.acquire()
        try:
            http = exchange.connect(AsyncBackend, self._verify)
            with exchange.failures:
                exchange.response = await http.handle_async_request(_core_request(request))
            if http11 := _http11_of(exchange.response):
                http._request_lock = http11._state_lock = _NO_LOCK
            return exchange.raw_response(aiter(exchange.response.stream), exchange.aclose)
        except BaseException:
            await exchange.aclose()
            raise

    def close(self) -> None:
        """Close the idle connections."""
        self._closed = True
        _close_all(self._state)

    async def _join_loop(self) -> _LoopState:
        import asyncio

        loop, loops, idle = asyncio.get_running_loop(), self._state.get().loops, _IdleConnections()
        if self._closed:
            idle.close()
        for known, state in list(loops.items()):
            if known.is_closed():
                state.idle.close()
                loops.pop(known, None)
        loops[loop] = _LoopState(idle, asyncio.Semaphore(self._max_connections), _until_shutdown(loop, idle, loops))
        await anext(loops[loop].keeper)
        return loops[loop]


async def _until_shutdown(
    loop: asyncio.AbstractEventLoop, idle: _IdleConnections, loops: dict[Any, Any]
) -> AsyncGenerator[None, None]:
    """A loop closes its async generators as it ends, which is when its sockets must go."""
    try:
        yield
    finally:
        loops.pop(loop, None)
        idle.close()


def _close_all(states: PerProcess[_ProcessState]) -> None:
    state = states.get()
    state.idle.close()
    for loop_state in list(state.loops.values()):
        loop_state.idle.close()


def _ended_cleanly(request: PreparedRequest, response: httpcore.Response) -> bool:
    """Whether the reply was read to its end, and nothing follows it that the next request would take for its own."""
    if request.method == "HEAD":  # Servers that answer it as a GET send the body too, perhaps a moment later.
        return False
    if response.status in (204, 304) and any(_announces_a_body(*header) for header in response.headers):
        return False
    http11 = _http11_of(response)
    return bool(http11 and http11.is_idle() and not http11._h11_state.trailing_data[0])


def _http11_of(response: httpcore.Response) -> Any:
    """The connection beneath a reply, of which httpcore has no public view. A mock's reply has none."""
    stream = getattr(response.stream, "_stream", response.stream)  # A proxy's pool wraps it.
    connection = getattr(stream, "_connection", None)
    return connection if hasattr(connection, "_h11_state") else None


def _announces_a_body(name: bytes, value: bytes) -> bool:
    return name.lower() in (b"content-length", b"transfer-encoding") and value != b"0"


def _new_connection(
    origin: Origin, route: Route, backend: SyncBackend | AsyncBackend, verify: bool | ssl.SSLContext
) -> _Connection:
    proxy = _proxy_for(origin, route.addresses)
    context = tls_context(verify) if origin.scheme == "https" else None
    pool_type: Any = httpcore.ConnectionPool if isinstance(backend, SyncBackend) else httpcore.AsyncConnectionPool
    pool = pool_type(ssl_context=context, proxy=proxy, keepalive_expiry=_KEEP_ALIVE, network_backend=backend)
    backend.direct = proxy is None
    if proxy is not None:
        return _Connection(pool, backend)
    http = pool.create_connection(httpcore.Origin(origin.scheme.encode(), origin.host.encode(), origin.port))
    return _Connection(http, backend)


def _proxy_for(origin: Origin, addresses: tuple[str, ...]) -> httpcore.Proxy | None:
    url = proxy_url(origin, addresses)
    if url is None:
        return None
    parts = urlsplit(url)
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    context = tls_context() if parts.scheme == "https" else None
    return httpcore.Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", auth=login, ssl_context=context)


def _core_request(request: PreparedRequest) -> httpcore.Request:
    scheme, host, port = request.origin
    url = httpcore.URL(
        scheme=scheme, host=host, port=None if port == DEFAULT_PORTS[scheme] else port, target=request.target
    )
    return httpcore.Request(request.method, url, headers=request.wire_headers(), content=request.body)
