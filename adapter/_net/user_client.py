"""Sending through a `Client` or `AsyncClient` of httpx or httpx2 that the user made, under the same guards."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_plus

from adapter._flow import Step, blocking, callback, one_way
from adapter._net.failures import Failures
from adapter._net.messages import PreparedRequest, RawResponse, Route, library_of
from adapter._net.redaction import header_secrets
from adapter.errors import BlockedAddress, NetworkError

if TYPE_CHECKING:
    import httpx


class UserClient:
    """Its headers, parameters and auth go only to the plugin's own servers, and its cookies nowhere."""

    def __init__(self, client: Any, async_client: Any, verify: bool | ssl.SSLContext) -> None:
        self._given, self._async_client, self._verify = client, async_client, verify

    @cached_property
    def _client(self) -> Any:
        """An async client cannot serve a sync call, so one with its headers and auth stands in."""
        model = self._async_client
        return self._given or library_of(model).Client(
            headers=model.headers, params=model.params, auth=model.auth, verify=self._verify
        )

    def close(self) -> None:
        if self._given is None and "_client" in vars(self):
            vars(self).pop("_client").close()

    def open(self, request: PreparedRequest, route: Route) -> RawResponse:
        check = _PeerCheck(request, route)

        def trace(event: str, facts: dict[str, Any]) -> None:
            if refusal := check.refusal(event, facts):
                facts["return_value"].close()
                raise refusal

        failures = Failures(request, route.deadline)
        with failures:
            response = self._client.send(**_sending(self._client, request, route, trace))
        pieces = iter([response.content]) if response.is_stream_consumed else response.iter_raw()
        return _incoming(request, response, blocking(failures.next, pieces), blocking(response.close))

    async def aopen(self, request: PreparedRequest, route: Route) -> RawResponse:
        if self._async_client is None:
            # The sync client's transport may be a mock, a proxy or a certificate, so it is used rather than bypassed.
            opening = asyncio.ensure_future(asyncio.to_thread(self.open, request, route))
            try:
                return await asyncio.shield(opening)
            except asyncio.CancelledError:
                opening.add_done_callback(_close_abandoned)
                raise
        check = _PeerCheck(request, route)

        async def trace(event: str, facts: dict[str, Any]) -> None:
            if refusal := check.refusal(event, facts):
                await facts["return_value"].aclose()
                raise refusal

        failures = Failures(request, route.deadline)
        with failures:
            async with asyncio.timeout(route.deadline.remaining()):
                response = await self._async_client.send(**_sending(self._async_client, request, route, trace))
        if response.is_stream_consumed:
            return _incoming(
                request, response, callback(failures.next, iter([response.content])), one_way(response.aclose)
            )

        async def read(pieces: Any) -> bytes | None:
            with failures:
                async with asyncio.timeout(route.deadline.remaining()):
                    return await failures.anext(pieces)

        return _incoming(request, response, one_way(read, response.aiter_raw()), one_way(response.aclose))


class _PeerCheck:
    """The client looks the name up again, and may get another answer. This sees it before a byte is sent."""

    def __init__(self, request: PreparedRequest, route: Route) -> None:
        self._origin, self._reach = request.origin, route.policy
        self._direct = False

    def refusal(self, event: str, facts: dict[str, Any]) -> BlockedAddress | None:
        if event == "connection.connect_tcp.started":
            self._direct = facts["host"] == self._origin.host
        elif event == "connection.connect_tcp.complete" and self._direct:
            peer = facts["return_value"].get_extra_info("server_addr")
            try:
                self._reach.check(self._origin, (peer[0],) if peer else ())
            except BlockedAddress as refusal:
                return refusal
        return None


def _close_abandoned(opening: asyncio.Future[RawResponse]) -> None:
    if not opening.cancelled() and opening.exception() is None:
        opening.result().close.run()


def _sending(
    client: httpx.Client | httpx.AsyncClient, request: PreparedRequest, route: Route, trace: Callable[..., Any]
) -> dict[str, Any]:
    if client.is_closed:
        raise NetworkError("The client that was given at import has been closed", maybe_sent=False)
    withheld = request.withheld
    defaults = [] if withheld is None else [pair for pair in client.headers.items() if pair[0] not in withheld]
    request.secrets += header_secrets(defaults)
    if client.params and withheld == frozenset():
        _add_query(request, str(client.params).split("&"))
    built = request.to_httpx(defaults, library_of(client))
    built.extensions = {
        "timeout": dict.fromkeys(("connect", "read", "write", "pool"), route.deadline.remaining()),
        "trace": trace,
    }
    keeps_auth = withheld is not None and not withheld and "authorization" not in built.headers
    return {"request": built, "stream": True, "follow_redirects": False, "auth": client.auth if keeps_auth else None}


def _add_query(request: PreparedRequest, pairs: list[str]) -> None:
    """A client's default parameters are usually a key, and are kept as one."""
    path, _, query = request.target.partition("?")
    given = {pair.partition("=")[0] for pair in query.split("&")}
    if added := [pair for pair in pairs if pair.partition("=")[0] not in given]:
        request.target = f"{path}?{'&'.join(filter(None, [query, *added]))}"
        request.secret_query += tuple(added)
        request.secrets += header_secrets(
            (pair.partition("=")[0], unquote_plus(pair.partition("=")[2])) for pair in added
        )


def _incoming(request: PreparedRequest, response: httpx.Response, read: Step, close: Step) -> RawResponse:
    if authorization := response.request.headers.get("authorization"):  # The client's auth may have added it.
        request.secrets += header_secrets([("authorization", authorization)])
    incoming = RawResponse(request, response.status_code, response.headers.raw, read, close)
    if response.is_stream_consumed:  # A mock's reply, which httpx has already unpacked.
        incoming.headers.pop("content-encoding", None)
    return incoming
