"""One user's way to one plugin's servers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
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
from adapter._net.cookies import CookieJar
from adapter._net.messages import Deadline, Headers, PreparedRequest, RawResponse
from adapter._net.redaction import MASK, header_secrets, spellings
from adapter._net.session import Session, discard
from adapter._net.urls import Origin
from adapter._spec.api import Api, Operation
from adapter._spec.methods import TOKEN
from adapter._spec.model import Scheme
from adapter._wire.requests import HEADER_VALUE
from adapter.errors import ArgumentError

Send = Callable[[PreparedRequest], Flow[RawResponse]]
_NOT_ARGUMENTS = ("accept", "content-type", "cookie")


@dataclass(eq=False, repr=False)
class ApiClient:
    """The connections, which all users share, with one user's credentials and cookies.

    Raises:
        CredentialError: A credential is malformed, or has no scheme to go to.
    """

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
    cookies: CookieJar | None = None
    """None unless the plugin keeps the cookies that its servers set."""
    credential_store: CredentialStore = field(init=False)

    def __post_init__(self) -> None:
        self.credential_store = CredentialStore(self.credentials, self.apis, self.manifest_scheme)

    @cached_property
    def _key_headers(self) -> frozenset[str]:
        """The headers in which the description's schemes carry their secrets."""
        schemes = self.credential_store.schemes.values()
        return frozenset(scheme.key.lower() for scheme in schemes if scheme.location == "header")

    def for_user(self, credentials: Credentials) -> ApiClient:
        """A client with these credentials, and with no secret or cookie of this one's."""
        withheld = self._key_headers | {"authorization", "cookie"}
        kept = tuple(pair for pair in self.home_headers if pair[0].lower() not in withheld)
        return replace(self.for_caller(), credentials=credentials, home_headers=kept, withheld=withheld)

    def for_caller(self) -> ApiClient:
        """A client with the same credentials, and cookies of its own."""
        twin = copy.copy(self)
        if self.cookies is not None:
            twin.cookies = CookieJar()
        return twin

    def prepare(self, tool: str, request: PreparedRequest, headers: Headers) -> PreparedRequest:
        """Add the headers that the user gave at import, and for this tool. Either may be a secret."""
        request.withheld, request.cookie_jar = self.withheld, self.cookies
        inherited = list(self.home_headers) if request.origin == self.home else []
        if not inherited and not headers:
            return request
        _refuse_overrides(tool, request.headers, inherited)
        content_type = [pair for pair in request.headers if pair[0] == "Content-Type"]
        request.headers = [*request.headers, *inherited, *content_type, *headers]
        request.secrets += self._secrets_in([*inherited, *headers])
        return request

    def _secrets_in(self, headers: Headers) -> tuple[str, ...]:
        keys = [value for name, value in headers if name.lower() in self._key_headers]
        return header_secrets(headers) + spellings(*keys)

    def choose(self, operation: Operation, tool: str, request: PreparedRequest) -> list[SelectedCredential]:
        """The credentials that a call sends.

        Raises:
            CredentialError: One is missing, and no header, cookie or client of the user's may stand for it.
        """
        if not operation.security and not self.manifest_scheme and self.credential_store.is_empty:
            return []
        supplied = {name.lower() for name, _ in request.headers} | (self.session.client_headers - self.withheld)
        if self.cookies is not None:
            supplied.add("cookie")
        return self.credential_store.choose(operation, tool, frozenset(supplied))

    def without_waiting(self, operation: Operation, request: PreparedRequest, *, masked: bool) -> PreparedRequest:
        """The request with each credential that is at hand, or with a mask in the place of every one."""
        for scheme, credential, _ in self.credential_store.choose(operation, "", None):
            if is_at_hand(credential) or (masked and scheme.location != "tls" and scheme.prefix != "Digest"):
                request = with_secret(request, scheme, MASK if masked else credential)
        return request.with_stored_cookies()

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

        def transmit(sent: PreparedRequest) -> Flow[RawResponse]:
            allowed = policy
            if sent.origin != request.origin:  # An `httpx.Auth` is the user's code, so the user named this place.
                allowed = policy._replace(trusted=frozenset({sent.origin}))
            return self.session.send(sent, allowed, deadline, repeatable=repeatable, follow=follow, stop_at_login=True)

        if not choices:
            return (yield from transmit(request))
        tokens: list[str] = []
        response = yield from self._send_once(request, choices, server, deadline, tokens, transmit)
        if response.status != 401:
            return response
        renewable = any(isinstance(choice.credential, OAuth) and choice.credential._renewable for choice in choices)
        answered_here = (response.request.origin, response.request.method) == (request.origin, request.method)
        if renewable and answered_here:
            yield from discard(response, deadline)
            response = yield from self._send_once(request, choices, server, deadline, tokens, transmit)
        return response

    def issuer(self, scheme: Scheme, server: str, deadline: Deadline) -> Issuer:
        """How the OAuth endpoints of this scheme are reached."""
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
                credential = yield from credential._current_token(self.issuer(scheme, server, deadline), scopes, tokens)
                tokens.append(credential.access_token)
            if is_httpx_auth(credential):
                auth = credential
            elif isinstance(credential, Mapping):
                headers = checked_headers(f"the credential {scheme.name!r}", credential)
                secrets = header_secrets(headers, presumed=True)
                request = replace(request, headers=request.headers + headers, secrets=request.secrets + secrets)
            else:
                request = with_secret(request, scheme, credential)
        if auth is None:
            return (yield from transmit(request))
        from adapter._auth.httpx_auth import through_auth

        return (yield from through_auth(auth, request, transmit, deadline, self.session.limits.max_response_bytes))


def _refuse_overrides(tool: str, headers: Headers, inherited: Headers) -> None:
    fixed = {name.lower(): value for name, value in inherited if name.lower() not in _NOT_ARGUMENTS}
    if clashes := [name for name, value in headers if fixed.get(name.lower(), value) != value]:
        raise ArgumentError(tool, [f"the header {name} was fixed at import: leave it out" for name in clashes])


def checked_headers(owner: str, headers: Mapping[str, str] | None) -> Headers:
    """Raises `ArgumentError`, without quoting a value, for a header that cannot be sent."""
    pairs = [(name, str(value).strip()) for name, value in (headers or {}).items()]
    if unfit := [name for name, value in pairs if not TOKEN.fullmatch(name) or not HEADER_VALUE.fullmatch(value)]:
        raise ArgumentError(owner, [f"the header {name!r} has a character that HTTP does not allow" for name in unfit])
    return pairs
