"""Running a user's `httpx.Auth` over our own transport."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx

from adapter._flow import Flow, Step, callback
from adapter._net.failures import Failures
from adapter._net.messages import Deadline, PreparedRequest, RawResponse, library_of
from adapter._net.reading import read_body
from adapter._net.redaction import spellings
from adapter._net.session import discard
from adapter._net.urls import split_url


def through_auth(
    auth: httpx.Auth,
    request: PreparedRequest,
    send: Callable[[PreparedRequest], Flow[RawResponse]],
    deadline: Deadline,
    limit: int,
) -> Flow[RawResponse]:
    """Send each request that `auth` asks for, and return the last reply."""
    library = library_of(auth)
    steps = yield Step(auth.sync_auth_flow, _async_flow(auth), (request.to_httpx(library=library),))
    with Failures(request, deadline):
        asked = yield Step(_advance, _aadvance, (steps, None))
    while True:
        incoming = yield from send(sent := _from_httpx(asked, request))
        # After a redirect the request has had its effect, and a challenge would have it sent again.
        if (incoming.request.origin, incoming.request.method) != (sent.origin, sent.method):
            return incoming
        content = b""
        if auth.requires_response_body:
            content = yield from read_body(incoming, deadline, limit)
            incoming = replace(incoming, read=callback(next, iter([content]), None), close=callback(str))
            incoming.headers.pop("content-encoding", None)
        headers = [pair for pair in incoming.raw_headers if pair[0].lower() != b"content-encoding"]
        response = library.Response(incoming.status, headers=headers, content=content, request=asked)
        try:
            with Failures(sent, deadline):
                asked = yield Step(_advance, _aadvance, (steps, response))
        except Exception:
            yield incoming.close
            raise
        if asked is None:
            return incoming
        yield from discard(incoming, deadline)


def _from_httpx(asked: httpx.Request, original: PreparedRequest) -> PreparedRequest:
    """Whatever the auth added counts as a secret."""
    origin, target = split_url(str(asked.url))
    headers = [(name.decode(), value.decode()) for name, value in asked.headers.raw]
    plain = {value for _, value in original.wire_headers()} | {origin.authority}
    added = [value for name, value in headers if value not in plain and not name.lower().startswith("content-")]
    known = set(original.to_httpx().url.query.decode().split("&"))
    pairs = tuple(pair for pair in target.partition("?")[2].split("&") if pair and pair not in known)
    hidden = spellings(*added, *(value.partition(" ")[2] for value in added), *(p.partition("=")[2] for p in pairs))
    headers = [pair for pair in headers if pair[0].lower() not in ("host", "content-length", "transfer-encoding")]
    withheld = original.withheld if origin == original.origin else None
    body = getattr(asked.stream, "body", None) or asked.read() or (None if original.body is None else b"")
    return PreparedRequest(
        asked.method, origin, target, headers, body, original.secrets + hidden, original.secret_query + pairs, withheld
    )


def _async_flow(auth: httpx.Auth) -> Callable[[httpx.Request], Any]:
    async def start(request: httpx.Request) -> Any:
        return auth.async_auth_flow(request)

    return start


def _advance(steps: Any, response: httpx.Response | None) -> Any:
    with suppress(StopIteration):
        return steps.send(response)
    return None


async def _aadvance(steps: Any, response: httpx.Response | None) -> Any:
    with suppress(StopAsyncIteration):
        return await steps.asend(response)
    return None
