"""Sending one request to its end: the address guard, redirects and retries."""

from __future__ import annotations

import random
import threading
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from adapter._flow import Flow, Step, sleep
from adapter._net.addresses import AddressPolicy, Resolver
from adapter._net.messages import Deadline, PreparedRequest, RawResponse, Route, Transport
from adapter._net.reading import read_body
from adapter._net.redaction import masked_in_logs, redact
from adapter._net.redirects import redirected
from adapter.errors import AdapterError, BlockedAddress, LimitExceeded, NetworkError
from adapter.limits import Limits

if TYPE_CHECKING:
    import ssl

    import httpx

_TRY_AGAIN = frozenset({429, 502, 503, 504})
_FIRST_PAUSE = 0.25
_WORTH_READING = 2**16


class Session:
    """The connections of one plugin and of all its views. It keeps no cookie and no secret."""

    def __init__(
        self,
        limits: Limits,
        verify: bool | ssl.SSLContext = True,
        client: httpx.Client | None = None,
        async_client: httpx.AsyncClient | None = None,
    ) -> None:
        self.limits = limits
        self._verify, self._clients = verify, (client, async_client)
        self._resolver = Resolver()
        self._starting = threading.Lock()
        self._transport: Transport | None = None

    @cached_property
    def client_headers(self) -> frozenset[str]:
        """The headers that the user's own clients add."""
        clients = [client for client in self._clients if client]
        names = [name for client in clients for name in client.headers]
        return frozenset(names + ["authorization" for client in clients if client.auth])

    def send(
        self,
        request: PreparedRequest,
        policy: AddressPolicy,
        deadline: Deadline,
        *,
        repeatable: bool,
        follow: bool = True,
    ) -> Flow[RawResponse]:
        """The final reply, with its body unread. Only a `repeatable` request is sent again once it may have arrived."""
        for hop in range(self.limits.max_redirects + 1):
            try:
                incoming = yield from self._with_retries(request, policy, deadline, repeatable)
            except NetworkError as error:
                error.maybe_sent |= hop > 0
                raise
            if not (follow and 300 < incoming.status < 400):
                return incoming
            try:
                following = redirected(incoming)
            except BlockedAddress as refusal:
                yield incoming.close
                raise BlockedAddress(redact(refusal.address, request.secrets), refusal.reason) from None
            if following is None:
                return incoming
            yield from discard(incoming, deadline)
            repeatable = repeatable or following.method != request.method
            request, policy = following, incoming.policy
        raise LimitExceeded(f"{request} was redirected too often", "max_redirects", self.limits.max_redirects)

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()

    def _with_retries(
        self, request: PreparedRequest, policy: AddressPolicy, deadline: Deadline, repeatable: bool
    ) -> Flow[RawResponse]:
        addresses = yield from self._resolver.resolve(request.origin)
        policy.check(request.origin, addresses)
        route = Route(addresses, policy, deadline)
        for attempt in range(self.limits.max_retries + 1):
            is_last = attempt == self.limits.max_retries
            try:
                incoming: RawResponse = yield Step(self._open, self._aopen, (request, route))
            except NetworkError as error:
                pause = _backoff(attempt)
                hopeless = (error.maybe_sent and not repeatable) or not addresses or "CERTIFICATE" in str(error)
                if is_last or hopeless or time.monotonic() + pause >= deadline.ends:
                    raise
            else:
                incoming.policy = policy.after(addresses)
                if is_last or not repeatable or incoming.status not in _TRY_AGAIN:
                    break
                pause = max(_asked_pause(incoming), _backoff(attempt))
                if time.monotonic() + pause >= deadline.ends:
                    break
                yield from discard(incoming, deadline)
            yield sleep(pause)
        return incoming

    def _open(self, request: PreparedRequest, route: Route) -> RawResponse:
        with masked_in_logs(request.secrets):
            return (self._transport or self._start()).open(request, route)

    async def _aopen(self, request: PreparedRequest, route: Route) -> RawResponse:
        with masked_in_logs(request.secrets):
            return await (self._transport or self._start()).aopen(request, route)

    def _start(self) -> Transport:
        """Reading a file needs no HTTP library, so none is loaded before the first request."""
        with self._starting:
            if self._transport is None and any(self._clients):
                from adapter._net.user_client import UserClient

                self._transport = UserClient(*self._clients, self._verify)
            elif self._transport is None:
                from adapter._net.pool import Pool

                self._transport = Pool(self._verify, self.limits.max_connections)
            return self._transport


def discard(incoming: RawResponse, deadline: Deadline) -> Flow[None]:
    """Be done with a reply. Reading a short one to its end lets its connection be used again."""
    with suppress(AdapterError):
        yield from read_body(incoming, deadline, _WORTH_READING)


def _backoff(attempt: int) -> float:
    return _FIRST_PAUSE * 2.0 ** min(attempt, 6) * random.uniform(0.75, 1.25)


def _asked_pause(incoming: RawResponse) -> float:
    from email.utils import parsedate_to_datetime

    asked = incoming.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(asked).timestamp() - time.time()
    return 0.0
