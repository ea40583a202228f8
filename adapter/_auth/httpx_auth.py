"""Running a user's `httpx.Auth` over our own transport."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx

from adapter._flow import Flow, Step
from adapter._net import query
from adapter._net.failures import Failures
from adapter._net.messages import Deadline, Headers, PreparedRequest, RawResponse, library_of
from adapter._net.reading import in_memory, read_body
from adapter._net.redaction import header_secrets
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
        sent = _from_httpx(asked, request)
        raw = yield from send(sent)
        # After a redirect the request has had its effect, and a challenge would have it sent again.
        if (raw.request.origin, raw.request.method) != (sent.origin, sent.method):
            return raw
        content = b""
        if auth.requires_response_body:
            content = yield from read_body(raw, deadline, limit)
            raw = in_memory(raw, content)
        headers = [pair for pair in raw.raw_headers if pair[0].lower() != b"content-encoding"]
        response = library.Response(raw.status, headers=headers, content=content, request=asked)
        try:
            with Failures(sent, deadline):
                asked = yield Step(_advance, _aadvance, (steps, response))
        except Exception:
            yield raw.close
            raise
        if asked is None:
            return raw
        yield from discard(raw, deadline)


def _from_httpx(asked: httpx.Request, original: PreparedRequest) -> PreparedRequest:
    origin, target = split_url(str(asked.url))
    headers = [(name.decode(), value.decode()) for name, value in asked.headers.raw]
    headers = [pair for pair in headers if pair[0].lower() not in ("host", "content-length", "transfer-encoding")]
    known = set(query.pairs_of(str(original.to_httpx().url)))
    added_pairs = tuple(pair for pair in query.pairs_of(target) if pair not in known)
    request = replace(original, method=asked.method, origin=origin, target=target, headers=headers)
    request.secret_query += added_pairs
    request.secrets += _added_secrets(original, headers, added_pairs)
    if origin != original.origin:
        request.withheld = request.cookie_jar = None
    streamed = getattr(asked.stream, "body", None)  # Still our own large file, which need not be read now.
    request.body = streamed or asked.read() or (None if original.body is None else b"")
    return request


def _added_secrets(original: PreparedRequest, headers: Headers, added_pairs: tuple[str, ...]) -> tuple[str, ...]:
    own = {value for _, value in original.wire_headers()}
    added = [(name, value) for name, value in headers if value not in own]
    added += [(query.name_of(pair), query.value_of(pair)) for pair in added_pairs]
    return header_secrets(added, presumed=True)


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
