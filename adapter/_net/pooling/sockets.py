"""Network backends for httpcore that connect only to addresses already checked, and keep one deadline.

A short write is held back until the next read, so that a request's head and body leave in one packet.
"""

from __future__ import annotations

import select
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import httpcore

from adapter._net.messages import Route

T = TypeVar("T")
_HELD_BACK = 2**14
_PIECE = 2**18
_LONGEST_ATTEMPT = 5


class _Backend:
    """It serves one connection."""

    route: Route
    """That of the request which the connection is serving now."""
    direct = True
    """False behind a proxy, which the user named and which looks hosts up itself."""

    def attempts(self, host: str) -> Iterator[tuple[str, float]]:
        """Each address, with the time that it gets. A dead one must leave time for the next."""
        addresses = self.route.addresses if self.direct else (host,)
        for position, address in enumerate(addresses, 1):
            left = self.seconds_left()
            yield address, left if position == len(addresses) else min(left / 2, _LONGEST_ATTEMPT)

    def seconds_left(self) -> float:
        return self.route.deadline.remaining()


class SyncBackend(_Backend, httpcore.NetworkBackend):
    """httpcore's own sockets."""

    _stream: httpcore.NetworkStream | None = None

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        failure: Exception = httpcore.ConnectError("the name does not resolve")
        for address, seconds in self.attempts(host):
            try:
                return self.wrap(httpcore.SyncBackend().connect_tcp(address, port, seconds))
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure

    def wrap(self, stream: httpcore.NetworkStream) -> httpcore.NetworkStream:
        self._stream = stream
        return _SyncStream(stream, self)

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()


class _SyncStream(httpcore.NetworkStream):
    """httpcore's timeouts start again at each read, so a dripping reply would never meet one."""

    def __init__(self, stream: httpcore.NetworkStream, backend: SyncBackend) -> None:
        self._stream, self._backend = stream, backend
        self._unsent = b""

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            with suppress(httpcore.WriteError):  # A server that hung up may have answered first.
                self._flush()
        return self._stream.read(max_bytes, self._backend.seconds_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _PIECE):
            self._unsent += buffer[start : start + _PIECE]
            if len(self._unsent) > _HELD_BACK:
                self._flush()

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, b""
        self._stream.write(unsent, self._backend.seconds_left())

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        return self._backend.wrap(self._stream.start_tls(ssl_context, server_hostname, self._backend.seconds_left()))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class AsyncBackend(_Backend, httpcore.AsyncNetworkBackend):
    """The event loop's plain sockets.

    asyncio's transports close a socket at the first failed write, and so lose a refusal that the server sent early.
    """

    _socket: socket.socket | None = None

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        failure: Exception = httpcore.ConnectError("the name does not resolve")
        for address, seconds in self.attempts(host):
            try:
                return _AsyncStream(await _within(seconds, self._connect(address, port), httpcore.ConnectError), self)
            except (httpcore.ConnectError, httpcore.TimeoutException) as error:
                failure = error
        raise failure

    async def _connect(self, host: str, port: int) -> socket.socket:
        import asyncio

        loop = asyncio.get_running_loop()
        found: list[tuple[socket.AddressFamily, Any]]
        if self.direct:
            found = [(socket.AF_INET6 if ":" in host else socket.AF_INET, (host, port))]
        else:
            found = [(entry[0], entry[4]) for entry in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        failure = OSError("the name does not resolve")
        for family, address in found:
            self.close()
            try:
                self._socket = socket.socket(family, socket.SOCK_STREAM)
                self._socket.setblocking(False)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await loop.sock_connect(self._socket, address)
            except OSError as error:
                failure = error
            else:
                return self._socket
        raise failure

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()


class _AsyncStream(httpcore.AsyncNetworkStream):
    def __init__(self, connected: socket.socket, backend: AsyncBackend) -> None:
        import asyncio

        self._socket, self._backend, self._loop = connected, backend, asyncio.get_running_loop()
        self._unsent = b""

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        import asyncio

        if self._unsent:
            with suppress(httpcore.WriteError):  # A server that hung up may have answered first.
                await self._flush()
        await asyncio.sleep(0)  # A fast server never makes us wait, and would hold up every other task.
        seconds = self._backend.seconds_left()
        try:
            return self._socket.recv(max_bytes)  # What is there already needs no timer.
        except BlockingIOError:
            pass
        except OSError as error:
            raise httpcore.ReadError(error) from error
        return await _within(seconds, self._loop.sock_recv(self._socket, max_bytes), httpcore.ReadError)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _PIECE):
            self._unsent += buffer[start : start + _PIECE]
            if len(self._unsent) > _HELD_BACK:
                await self._flush()

    async def _flush(self) -> None:
        unsent, self._unsent = self._unsent, b""
        seconds = self._backend.seconds_left()
        try:
            unsent = unsent[self._socket.send(unsent) :]  # Most requests fit at once, and need no timer.
        except BlockingIOError:
            pass
        except OSError as error:
            raise httpcore.WriteError(error) from error
        if unsent:
            await _within(seconds, self._loop.sock_sendall(self._socket, unsent), httpcore.WriteError)

    async def aclose(self) -> None:
        self._socket.close()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        return await _AsyncTlsStream(self, ssl_context, server_hostname).shake_hands()

    def get_extra_info(self, info: str) -> Any:
        return _is_readable(self._socket) if info == "is_readable" else None


class _AsyncTlsStream(httpcore.AsyncNetworkStream):
    """TLS over another stream, which may be a tunnel through a proxy."""

    def __init__(self, stream: httpcore.AsyncNetworkStream, context: ssl.SSLContext, hostname: str | None) -> None:
        self._stream = stream
        self._received, self._to_send = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._received, self._to_send, server_hostname=hostname)

    async def shake_hands(self) -> _AsyncTlsStream:
        try:
            await self._complete(self._tls.do_handshake)
        except (OSError, httpcore.NetworkError) as error:
            raise httpcore.ConnectError(error) from error
        return self

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            return await self._complete(self._tls.read, max_bytes)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):  # Many servers hang up without TLS's own goodbye.
            return b""
        except ssl.SSLError as error:
            raise httpcore.ReadError(error) from error

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        view = memoryview(buffer)
        try:
            while view:
                view = view[await self._complete(self._tls.write, view[:_PIECE]) :]
        except ssl.SSLError as error:
            raise httpcore.WriteError(error) from error

    async def _complete(self, operation: Callable[..., T], *arguments: Any) -> T:
        """Run one of TLS's operations, and carry its bytes each way until it ends."""
        while True:
            try:
                result = operation(*arguments)
            except ssl.SSLWantReadError:
                await self._stream.write(self._to_send.read())
                if received := await self._stream.read(_PIECE):
                    self._received.write(received)
                else:
                    self._received.write_eof()
            else:
                await self._stream.write(self._to_send.read())
                return result

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        return await _AsyncTlsStream(self, ssl_context, server_hostname).shake_hands()

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable" and (self._received.pending or self._tls.pending()):
            return True
        return self._tls if info == "ssl_object" else self._stream.get_extra_info(info)


def _is_readable(connected: socket.socket) -> bool:
    if connected.fileno() < 0:
        return True
    if not hasattr(select, "poll"):  # Windows, whose `select` takes sockets of any number.
        return bool(select.select([connected], [], [], 0)[0])
    poller = select.poll()
    poller.register(connected, select.POLLIN)
    return bool(poller.poll(0))


async def _within(seconds: float, work: Awaitable[T], failure: type[Exception]) -> T:
    import asyncio

    try:
        async with asyncio.timeout(seconds) as limit:
            return await work
    except OSError as error:
        if limit.expired():
            raise httpcore.TimeoutException from error
        raise failure(error) from error
