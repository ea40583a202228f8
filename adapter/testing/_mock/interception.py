"""What would leave the machine past respx: the lookup of a name, and requests through httpx2."""

from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import httpx

from adapter._flow import Flow
from adapter._net.addresses import Resolver
from adapter._net.urls import Origin, split_url


def without_looking_up(hosts: Container[str | None]) -> AbstractContextManager[Any]:
    """The address guard looks a name up before respx sees the request."""
    resolve = Resolver.resolve

    def mocked(resolver: Resolver, origin: Origin, *more: Any) -> Flow[tuple[str, ...]]:
        return () if origin.host in hosts else (yield from resolve(resolver, origin, *more))

    return patch.object(Resolver, "resolve", mocked)


@contextmanager
def answering_httpx2(origins: Container[Origin], handler: Callable[[httpx.Request], httpx.Response]) -> Iterator[None]:
    """Requests to other origins go their way, so a model's SDK still reaches its endpoint."""
    if find_spec("httpx2") is None:
        yield
        return
    httpx2 = import_module("httpx2")
    send, asend = httpx2.HTTPTransport.handle_request, httpx2.AsyncHTTPTransport.handle_async_request

    def answer(request: Any, content: bytes) -> Any:
        reply = handler(httpx.Request(request.method, str(request.url), headers=request.headers.raw, content=content))
        return httpx2.Response(reply.status_code, headers=reply.headers.raw, content=reply.read())

    def mocked(transport: Any, request: Any) -> Any:
        if split_url(str(request.url))[0] not in origins:
            return send(transport, request)
        return answer(request, request.read())

    async def amocked(transport: Any, request: Any) -> Any:
        if split_url(str(request.url))[0] not in origins:
            return await asend(transport, request)
        return answer(request, await request.aread())

    with (
        patch.object(httpx2.HTTPTransport, "handle_request", mocked),
        patch.object(httpx2.AsyncHTTPTransport, "handle_async_request", amocked),
    ):
        yield
