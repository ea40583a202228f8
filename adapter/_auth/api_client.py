"""One user's way to one plugin's servers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from adapter._auth.credentials import (
    Credentials,
    CredentialStore,
    SelectedCredential,
    is_at_hand,
    is_httpx_auth,
    with_secret,
)
from adapter._auth.oauth import Issuer, OAuth
from adapter._flow import Flow, callback
from adapter._net.addresses import AddressPolicy
from adapter._net.messages import Deadline, Headers, PreparedRequest, RawResponse
from adapter._net.redaction import MASK, header_secrets
from adapter._net.session import Session, discard
from adapter._net.urls import Origin
from adapter._spec.api import TOKEN, Api, Operation
from adapter._spec.model import Scheme
from adapter._wire.requests import HEADER_VALUE
from adapter.errors import ArgumentError

Send = Callable[[PreparedRequest], Flow[RawResponse]]
_NOT_ARGUMENTS = ("accept", "content-type", "cookie")


@dataclass(frozen=True, repr=False)
class ApiClient:
    session: Session
    policy: AddressPolicy
    apis: tuple[Api, ...]
    manifest_scheme: Scheme | None
    credentials: Credentials = None
    base_url: str | None = None
    home: Origin | None = None
    """The origin of the import URL, and the only one that gets `home_headers`."""
    home_headers: tuple[tuple[str, str], ...] = ()
    withheld: frozenset[str] = frozenset()
    """Headers that were given for the service, and that this user must not inherit."""

    @cached_property
    def credential_store(self) -> CredentialStore:
        return CredentialStore(self.credentials, self.apis, self.manifest_scheme)

    def for_user(self, credentials: Credentials) -> ApiClient:
        keys = {scheme.key.lower() for scheme in self.credential_store.schemes.values() if scheme.location == "header"}
        withheld = frozenset({"authorization", "cookie", *keys})
        kept = tuple(pair for pair in self.home_headers if pair[0].lower() not in withheld)
        return replace(self, credentials=credentials, home_headers=kept, withheld=withheld)

    def prepare(self, tool: str, request: PreparedRequest, headers: Headers) -> PreparedRequest:
        """Add the headers that the user gave at import, and for this tool. Either may be a secret."""
        request.withheld = self.withheld
        inherited = list(self.home_headers) if request.origin == self.home else []
        if inherited or headers:
            fixed = {name.lower(): value for name, value in inherited if name.lower() not in _NOT_ARGUMENTS}
            if clashes := [name for name, value in request.headers if fixed.get(name.lower(), value) != value]:
                raise ArgumentError(tool, [f"the header {name} was fixed at import: leave it out" for name in clashes])
            content_type = [pair for pair in request.headers if pair[0] == "Content-Type"]
            request.headers = [*request.headers, *inherited, *content_type, *headers]
            request.secrets += header_secrets([*inherited, *headers])
        return request

    def choose(self, operation: Operation, tool: str, request: PreparedRequest) -> list[SelectedCredential]:
        """Raises `CredentialError` where one is missing, unless a header or the user's own client may stand for it."""
        if not operation.security and not self.manifest_scheme and self.credentials is None:
            return []
        supplied = {name.lower() for name, _ in request.headers} | (self.session.client_headers - self.withheld)
        return self.credential_store.choose(operation, tool, frozenset(supplied))

    def without_waiting(self, operation: Operation, request: PreparedRequest, *, masked: bool) -> PreparedRequest:
        """The request with each credential that is at hand, or with a mask in the place of every one."""
        for scheme, credential, _ in self.credential_store.choose(operation, "", None):
            if is_at_hand(credential) or (masked and scheme.location != "tls" and scheme.prefix != "Digest"):
                request = with_secret(request, scheme, MASK if masked else credential)
        return request

    def send(
        self,
        request: PreparedRequest,
        choices: list[SelectedCredential],
        server: str,
        deadline: Deadline,
        *,
        repeatable: bool,
        policy: AddressPolicy,
        follow: bool = True,
    ) -> Flow[RawResponse]:
        """Send with these credentials. After a 401 a token is renewed, and the refused request sent again."""
        if not choices:
            return (yield from self.session.send(request, policy, deadline, repeatable=repeatable, follow=follow))

        def transmit(outgoing: PreparedRequest) -> Flow[RawResponse]:
            # An `httpx.Auth` is the user's code, so wherever it sends is a place that the user named.
            allowed = (
                policy if outgoing.origin == request.origin else policy._replace(trusted=frozenset({outgoing.origin}))
            )
            return self.session.send(outgoing, allowed, deadline, repeatable=repeatable, follow=follow)

        tokens: list[str] = []
        incoming = yield from self._send_once(request, choices, server, deadline, tokens, transmit)
        renewable = any(isinstance(choice.credential, OAuth) and choice.credential.renewable for choice in choices)
        answered_here = (incoming.request.origin, incoming.request.method) == (request.origin, request.method)
        if incoming.status == 401 and renewable and answered_here:
            yield from discard(incoming, deadline)
            incoming = yield from self._send_once(request, choices, server, deadline, tokens, transmit)
        return incoming

    def issuer(self, scheme: Scheme, server: str, deadline: Deadline) -> Issuer:
        return Issuer(scheme, server, self.session, self.policy, deadline)

    def _send_once(
        self,
        request: PreparedRequest,
        choices: list[SelectedCredential],
        server: str,
        deadline: Deadline,
        tokens: list[str],
        transmit: Send,
    ) -> Flow[RawResponse]:
        """`tokens` holds those that were refused, and gains those that are used."""
        auth = None
        for scheme, credential, scopes in choices:
            if callable(credential) and not is_httpx_auth(credential):
                credential = yield callback(credential)
            if isinstance(credential, OAuth):
                credential = yield from credential.access_token(self.issuer(scheme, server, deadline), scopes, tokens)
                tokens.append(credential)
            if is_httpx_auth(credential):
                auth = credential
            elif isinstance(credential, Mapping):
                headers = checked_headers(f"the credential {scheme.name!r}", credential)
                request = replace(
                    request, headers=request.headers + headers, secrets=request.secrets + header_secrets(headers)
                )
            else:
                request = with_secret(request, scheme, credential)
        if auth is None:
            return (yield from transmit(request))
        from adapter._auth.httpx_auth import through_auth

        return (yield from through_auth(auth, request, transmit, deadline, self.session.limits.max_response_bytes))


def checked_headers(owner: str, headers: Mapping[str, str] | None) -> Headers:
    """Raises `ArgumentError`, without quoting a value, for a header that cannot be sent."""
    pairs = [(name, str(value).strip()) for name, value in (headers or {}).items()]
    if unfit := [name for name, value in pairs if not TOKEN.fullmatch(name) or not HEADER_VALUE.fullmatch(value)]:
        raise ArgumentError(owner, [f"the header {name!r} has a character that HTTP does not allow" for name in unfit])
    return pairs
