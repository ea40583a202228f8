"""Sending through a `Client` or `AsyncClient` of httpx or httpx2 that the user made, under the same guards."""

from __future__ import annotations

import asyncio
import inspect
import math
import os
import ssl
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from adapter._flow import Step, blocking, callback, one_way
from adapter._fork import PerProcess
from adapter._net import query
from adapter._net.failures import Failures
from adapter._net.messages import Deadline, Headers, PreparedRequest, RawResponse, Route, library_of
from adapter._net.redaction import header_secrets
from adapter._net.tls import tls_context
from adapter.errors import BlockedAddress, NetworkError
from adapter.limits import Limits

if TYPE_CHECKING:
    import httpx


class UserClient:
    """Its headers, parameters and auth go only to the plugin's own servers, and its cookies nowhere."""

    def __init__(self, client: Any, async_client: Any, verify: bool | ssl.SSLContext, timeout: float) -> None:
        self._given, self._async_client, self._verify, self._plugin_timeout = client, async_client, verify, timeout
        self._process = os.getpid()
        self._client = PerProcess(self._sync_client)

    def close(self) -> None:
        """The user's own clients stay open."""
        if self._given is None and (stand_in := self._client.pop()):
            stand_in.close()

    def _sync_client(self) -> Any:
        if self._given is None:  # An async client cannot serve a sync call, so one with its settings stands in.
            model = self._async_client
            settings = {name: getattr(model, name) for name in ("headers", "params", "auth", "timeout")}
            return library_of(model).Client(**settings, verify=tls_context(self._verify))
        if os.getpid() != self._process:
            drop_connections(self._given)
        return self._given

    def _timeouts(self, client: Any, deadline: Deadline) -> dict[str, float]:
        """A timeout that was set for one tool counts for more than the client's."""
        return _own_timeouts(client) if deadline.timeout == self._plugin_timeout else {}

    def open(self, request: PreparedRequest, route: Route) -> RawResponse:
        check = _PeerCheck(request, route)

        def trace(event: str, facts: dict[str, Any]) -> None:
            if refusal := check.refusal(event, facts):
                facts["return_value"].close()
                raise refusal

        client = self._client.get()
        timeouts = self._timeouts(client, route.deadline)
        failures = Failures(request, route.deadline, timeouts)
        with failures:
            response = client.send(**_sending(client, request, route, timeouts, trace))
        pieces = iter([response.content]) if response.is_stream_consumed else response.iter_raw()
        return _raw_response(request, response, blocking(failures.next, pieces), blocking(response.close))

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

        client = self._async_client
        timeouts = self._timeouts(client, route.deadline)
        failures = Failures(request, route.deadline, timeouts)
        with failures:
            async with asyncio.timeout(route.deadline.remaining()):
                response = await client.send(**_sending(client, request, route, timeouts, trace))
        if response.is_stream_consumed:
            return _raw_response(
                request, response, callback(failures.next, iter([response.content])), one_way(response.aclose)
            )

        async def read(pieces: Any) -> bytes | None:
            with failures:
                async with asyncio.timeout(route.deadline.remaining()):
                    return await failures.anext(pieces)

        return _raw_response(request, response, one_way(read, response.aiter_raw()), one_way(response.aclose))


class _PeerCheck:
    """The client looks the name up again, and may get another answer. This sees it before a byte is sent."""

    def __init__(self, request: PreparedRequest, route: Route) -> None:
        self._origin, self._policy = request.origin, route.policy
        self._direct = False

    def refusal(self, event: str, facts: dict[str, Any]) -> BlockedAddress | None:
        if event == "connection.connect_tcp.started":
            self._direct = facts["host"] == self._origin.host
        elif event == "connection.connect_tcp.complete" and self._direct:
            peer = facts["return_value"].get_extra_info("server_addr")
            try:
                self._policy.check(self._origin, (peer[0],) if peer else ())
            except BlockedAddress as refusal:
                return refusal
        return None


def _close_abandoned(opening: asyncio.Future[RawResponse]) -> None:
    if not opening.cancelled() and opening.exception() is None:
        opening.result().close.run()


def limits_for(clients: list[Any], limits: Limits) -> Limits:
    """A client that was told to wait longer than the default `Limits.timeout` is allowed to."""
    if limits.timeout != Limits().timeout:
        return limits
    waits = [_own_timeouts(client).get("read", 0.0) for client in clients]
    return replace(limits, timeout=max(limits.timeout, *waits))


def _own_timeouts(client: Any) -> dict[str, float]:
    """The timeouts that the user set. httpx's default is known by identity, since a user may choose 5 seconds too."""
    default = _default_timeout(library_of(client))
    chosen = {phase: seconds for phase, seconds in client.timeout.as_dict().items() if seconds is not default}
    return {phase: math.inf if seconds is None else seconds for phase, seconds in chosen.items()}


@cache
def _default_timeout(library: Any) -> Any:
    return inspect.signature(library.Client).parameters["timeout"].default.read


def drop_connections(client: Any) -> None:
    """Close a forked process's copies of the parent's sockets, which would carry the replies of both."""
    for transport in (client._transport, *client._mounts.values()):  # httpx has no public way that leaves it usable.
        if isinstance(transport, library_of(client).HTTPTransport):
            transport.close()


def _sending(
    client: httpx.Client | httpx.AsyncClient,
    request: PreparedRequest,
    route: Route,
    timeouts: dict[str, float],
    trace: Callable[..., Any],
) -> dict[str, Any]:
    """The arguments for `client.send`."""
    if client.is_closed:
        raise NetworkError("The client that was given at import has been closed", maybe_sent=False)
    built = request.to_httpx(_inherit(client, request), library_of(client))
    left = route.deadline.remaining()
    phases = {phase: min(left, timeouts.get(phase, left)) for phase in ("connect", "read", "write", "pool")}
    built.extensions = {"timeout": phases, "trace": trace}
    keeps_auth = request.withheld == frozenset() and "authorization" not in built.headers
    return {"request": built, "stream": True, "follow_redirects": False, "auth": client.auth if keeps_auth else None}


def _inherit(client: httpx.Client | httpx.AsyncClient, request: PreparedRequest) -> Headers:
    """Add the client's default parameters where they may go, and return those of its headers that may."""
    if request.withheld is None:
        return []
    headers = [pair for pair in client.headers.items() if pair[0] not in request.withheld]
    request.secrets += header_secrets(headers)
    if client.params and not request.withheld:
        added = query.missing_from(request.target, query.split(str(client.params)))
        request.target = query.appended(request.target, added)
        request.secret_query += tuple(added)  # They are usually a key, and must not follow a redirect elsewhere.
        request.secrets += header_secrets((query.name_of(pair), query.value_of(pair)) for pair in added)
    return headers


def _raw_response(request: PreparedRequest, response: httpx.Response, read: Step, close: Step) -> RawResponse:
    if authorization := response.request.headers.get("authorization"):  # The client's auth may have added it.
        request.secrets += header_secrets([("authorization", authorization)])
    raw = RawResponse(request, response.status_code, response.headers.raw, read, close)
    if response.is_stream_consumed:  # A mock's reply, which httpx has already unpacked.
        raw.headers.pop("content-encoding", None)
    return raw
