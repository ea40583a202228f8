"""Network backends for httpcore that connect only to addresses already checked, and keep one deadline."""

from __future__ import annotations

import select
import ssl
from collections.abc import Awaitable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import httpcore

from adapter._net.messages import Route

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
_PIECE = 2**18
_LONGEST_ATTEMPT = 5


class Link:
    """The route of the request that a connection is serving now."""

    route: Route
    direct = True
    """False behind a proxy, which the user named and which looks hosts up itself."""

    def attempts(self, host: str) -> Iterator[tuple[str, float]]:
        """Each address, with the time that it gets. A dead one must leave time for the next."""
        addresses = self.route.addresses if self.direct else (host,)
        for position, address in enumerate(addresses, 1):
            left = self.route.deadline.remaining()
            yield address, left if position == len(addresses) else min(left / 2, _LONGEST_ATTEMPT)


class SyncLink(Link, httpcore.NetworkBackend):
    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        failure: Exception = httpcore.ConnectError("the name does not resolve")
        for address, seconds in self.attempts(host):
            try:
                return _SyncStream(httpcore.SyncBackend().connect_tcp(address, port, seconds), self)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure


class _SyncStream(httpcore.NetworkStream):
    """httpcore's timeouts start again at each read, so a dripping reply would never meet one."""

    def __init__(self, stream: httpcore.NetworkStream, link: Link) -> None:
        self._stream, self._link = stream, link

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._link.route.deadline.remaining())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _PIECE):
            self._stream.write(buffer[start : start + _PIECE], self._link.route.deadline.remaining())

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        left = self._link.route.deadline.remaining()
        return _SyncStream(self._stream.start_tls(ssl_context, server_hostname, left), self._link)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class AsyncLink(Link, httpcore.AsyncNetworkBackend):
    """asyncio's own streams, which cost a fraction of httpcore's default ones."""

    transport: asyncio.WriteTransport | None = None

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        import asyncio

        failure: Exception = httpcore.ConnectError("the name does not resolve")
        for address, seconds in self.attempts(host):
            try:
                reader, writer = await _within(seconds, asyncio.open_connection(address, port), httpcore.ConnectError)
            except (httpcore.ConnectError, httpcore.TimeoutException) as error:
                failure = error
            else:
                self.transport = writer.transport
                return _AsyncStream(reader, writer, self)
        raise failure

    def abort(self) -> None:
        if self.transport is not None:
            self.transport.abort()


class _AsyncStream(httpcore.AsyncNetworkStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, link: AsyncLink) -> None:
        self._reader, self._writer, self._link = reader, writer, link

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await _within(self._link.route.deadline.remaining(), self._reader.read(max_bytes), httpcore.ReadError)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._writer.transport.is_closing():
            raise httpcore.WriteError("the server closed the connection")
        self._writer.write(buffer)
        if len(buffer) > _PIECE:
            await _within(self._link.route.deadline.remaining(), self._writer.drain(), httpcore.WriteError)

    async def aclose(self) -> None:
        self._link.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        left = self._link.route.deadline.remaining()
        await _within(left, self._writer.start_tls(ssl_context, server_hostname=server_hostname), httpcore.ConnectError)
        return self

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return self._writer.get_extra_info(info)
        if self._reader.at_eof() or self._writer.transport.is_closing():
            return True
        # The loop may not have run since the server hung up.
        if not hasattr(select, "poll"):
            return False
        poller = select.poll()
        poller.register(self._writer.get_extra_info("socket"), select.POLLIN)
        return bool(poller.poll(0))


async def _within(seconds: float, work: Awaitable[T], failure: type[Exception]) -> T:
    import asyncio

    try:
        async with asyncio.timeout(seconds) as limit:
            return await work
    except OSError as error:
        raise (httpcore.TimeoutException() if limit.expired() else failure(error)) from error
