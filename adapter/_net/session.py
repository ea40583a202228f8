"""Sending one request to its end: the address guard, redirects and retries."""

from __future__ import annotations

import random
import threading
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from adapter._flow import Flow, Step, sleep
from adapter._fork import PerProcess
from adapter._net.addresses import AddressPolicy, Resolver
from adapter._net.failures import UNTRUSTED_CERTIFICATE
from adapter._net.login_pages import is_refusal, is_web_page, leads_to_login
from adapter._net.messages import Deadline, PreparedRequest, RawResponse, Route, Transport
from adapter._net.reading import in_memory, read_body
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
    """The connections of one plugin and of all its views. It keeps no user's cookies or secrets."""

    def __init__(
        self,
        limits: Limits,
        verify: bool | ssl.SSLContext = True,
        client: httpx.Client | None = None,
        async_client: httpx.AsyncClient | None = None,
    ) -> None:
        self._verify, self._client, self._async_client = verify, client, async_client
        self._clients = [given for given in (client, async_client) if given is not None]
        self._resolver = Resolver()
        self._starting = PerProcess(threading.Lock)
        self._transport: Transport | None = None
        self.limits = limits
        if self._clients:
            from adapter._net.user_client import limits_for

            self.limits = limits_for(self._clients, limits)

    @property
    def has_async_client(self) -> bool:
        """Whether async calls go through the user's own async client."""
        return self._async_client is not None

    @cached_property
    def client_headers(self) -> frozenset[str]:
        """The headers that the user's own clients add."""
        names = {name for client in self._clients for name in client.headers}
        if any(client.auth for client in self._clients):
            names.add("authorization")
        return frozenset(names)

    def send(
        self,
        request: PreparedRequest,
        policy: AddressPolicy,
        deadline: Deadline,
        *,
        repeatable: bool,
        follow: bool = True,
        stop_at_login: bool = False,
    ) -> Flow[RawResponse]:
        """The final reply, with its body unread.

        Args:
            request: What to send.
            policy: Where it, and its redirects, may go.
            deadline: For all of it, retries included.
            repeatable: Whether it may be sent again once it may have arrived.
            follow: Whether to follow redirects.
            stop_at_login: Whether to return the redirect itself where it leads to a login page.
        """
        response = yield from self._with_retries(request, policy, deadline, repeatable)
        if not (follow and 300 < response.status < 400):
            return response
        try:
            final = yield from self._follow(response, deadline, repeatable, stop_at_login)
        except NetworkError as error:
            error.maybe_sent = True
            raise
        if not (stop_at_login and is_web_page(request, final)):
            return final
        page = yield from read_body(final, deadline, self.limits.max_response_bytes)
        if is_refusal(request, response.status, page):
            return in_memory(response, b"")
        return in_memory(final, page)

    def close(self) -> None:
        """Close the idle connections."""
        if self._transport is not None:
            self._transport.close()

    def _follow(
        self, response: RawResponse, deadline: Deadline, repeatable: bool, stop_at_login: bool
    ) -> Flow[RawResponse]:
        first, hops = response.request, 0
        while True:
            request = response.request
            try:
                following = redirected(response)
            except BlockedAddress as refusal:
                yield response.close
                raise BlockedAddress(redact(refusal.address, request.secrets), refusal.reason) from None
            if following is None or (stop_at_login and leads_to_login(first, response.status, following)):
                return response
            yield from discard(response, deadline)
            hops += 1
            if hops > self.limits.max_redirects:
                raise LimitExceeded(f"{request} was redirected too often", "max_redirects", self.limits.max_redirects)
            repeatable = repeatable or following.method != request.method
            response = yield from self._with_retries(following, response.policy, deadline, repeatable)

    def _with_retries(
        self, request: PreparedRequest, policy: AddressPolicy, deadline: Deadline, repeatable: bool
    ) -> Flow[RawResponse]:
        try:
            addresses = yield from self._resolver.resolve(request.origin, deadline.remaining())
        except TimeoutError:
            raise deadline.error() from None
        policy.check(request.origin, addresses)
        route = Route(addresses, policy, deadline)
        attempt = 0
        while True:
            try:
                response = yield from self._attempt(request, route)
            except NetworkError as error:
                pause = self._pause(attempt, deadline)
                if pause is None or not addresses or not _may_try_again(error, repeatable):
                    raise
            else:
                if not repeatable or response.status not in _TRY_AGAIN:
                    return response
                pause = self._pause(attempt, deadline, _asked_pause(response))
                if pause is None:
                    return response
                yield from discard(response, deadline)
            yield sleep(pause)
            attempt += 1

    def _pause(self, attempt: int, deadline: Deadline, asked: float = 0) -> float | None:
        """The seconds to wait before the next attempt, or None if there is to be none."""
        pause = max(asked, _backoff(attempt))
        if attempt >= self.limits.max_retries or time.monotonic() + pause >= deadline.ends:
            return None
        return pause

    def _attempt(self, request: PreparedRequest, route: Route) -> Flow[RawResponse]:
        request = request.with_stored_cookies()
        response: RawResponse = yield Step(self._open, self._aopen, (request, route))
        response.policy = route.policy.after(route.addresses)
        if request.cookie_jar is not None:
            request.cookie_jar.keep(request.origin, request.target, response.raw_headers)
            request.secrets = request.with_stored_cookies().secrets  # The reply may quote those that it sets.
        return response

    def _open(self, request: PreparedRequest, route: Route) -> RawResponse:
        with masked_in_logs(request.secrets):
            return (self._transport or self._start()).open(request, route)

    async def _aopen(self, request: PreparedRequest, route: Route) -> RawResponse:
        with masked_in_logs(request.secrets):
            return await (self._transport or self._start()).aopen(request, route)

    def _start(self) -> Transport:
        """Reading a file needs no HTTP library, so none is loaded before the first request."""
        with self._starting.get():
            if self._transport is None and self._clients:
                from adapter._net.user_client import UserClient

                self._transport = UserClient(self._client, self._async_client, self._verify, self.limits.timeout)
            elif self._transport is None:
                from adapter._net.pooling.pool import Pool

                self._transport = Pool(self._verify, self.limits.max_connections)
            return self._transport


def discard(response: RawResponse, deadline: Deadline) -> Flow[None]:
    """Be done with a reply. Reading a short one to its end lets its connection be used again."""
    with suppress(AdapterError):
        yield from read_body(response, deadline, _WORTH_READING)


def _may_try_again(error: NetworkError, repeatable: bool) -> bool:
    if error.code == UNTRUSTED_CERTIFICATE:
        return False
    return repeatable or not error.maybe_sent


def _backoff(attempt: int) -> float:
    return _FIRST_PAUSE * 2.0 ** min(attempt, 6) * random.uniform(0.75, 1.25)


def _asked_pause(response: RawResponse) -> float:
    from email.utils import parsedate_to_datetime

    asked = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(asked).timestamp() - time.time()
    return 0.0
