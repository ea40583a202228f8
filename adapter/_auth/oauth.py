"""OAuth 2: client credentials, the authorization code flow with PKCE, and refresh."""

from __future__ import annotations

import base64
import hashlib
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote_plus, urlencode, urljoin, urlsplit

from pydantic_core import to_json

from adapter._auth.tokens import Login, Token
from adapter._flow import Flow, Step, callback, uninterrupted
from adapter._net.addresses import AddressPolicy
from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.reading import read_body
from adapter._net.redaction import redact, spellings
from adapter._net.session import Session
from adapter._net.urls import public_form, split_url
from adapter._spec.bodies import FORM
from adapter._spec.model import Scheme
from adapter._wire.replies import decode
from adapter.errors import AdapterError, CredentialError

if TYPE_CHECKING:
    from concurrent.futures import Future

_EARLY_SECONDS = 30


class Issuer(NamedTuple):
    """A scheme, and how its endpoints are reached."""

    scheme: Scheme
    base_url: str
    session: Session
    policy: AddressPolicy
    deadline: Deadline


class OAuth:
    """An OAuth 2 client, to give as a credential.

    Without a `token` it gets one by client credentials. With one it acts for that user, and refreshes it.
    `on_token` is called with each new token, so that it can be stored. The URLs override the description's.
    """

    def __init__(
        self,
        client_id: str,
        client_secret: str | None = None,
        *,
        token: Token | None = None,
        scopes: Iterable[str] | None = None,
        on_token: Callable[[Token], Any] | None = None,
        token_url: str | None = None,
        authorization_url: str | None = None,
        client_auth: Literal["basic", "body"] | None = None,
    ) -> None:
        self.client_id, self._client_secret = client_id, client_secret
        self.token = token
        """The user's current token; None for a client that acts for itself."""
        self._scopes = None if scopes is None else tuple(scopes.split() if isinstance(scopes, str) else scopes)
        self._on_token, self._client_auth = on_token, client_auth
        self._token_url, self._authorization_url = token_url, authorization_url
        self._own_tokens: dict[Any, Token] = {}
        self._renewals: dict[Any, Future[AdapterError | None]] = {}
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"OAuth({self.client_id!r})"

    @property
    def renewable(self) -> bool:
        return self.token is None or self.token.refresh_token is not None

    def access_token(self, issuer: Issuer, scopes: tuple[str, ...], rejected: Iterable[str] = ()) -> Flow[str]:
        """A token that has not expired and is not among the `rejected`. However many ask at once, one fetches it."""
        from concurrent.futures import Future

        scopes = self._scopes_for(issuer.scheme, scopes)
        key = None if self.token else (issuer.base_url, issuer.scheme, scopes)
        waited = False
        while True:
            with self._lock:
                token = self.token or self._own_tokens.get(key)
                if token and (waited or not (token.expired or token.access_token in rejected)):
                    return token.access_token
                leads = key not in self._renewals
                renewal = self._renewals.setdefault(key, Future())
            if leads:
                # A refresh token may work only once, so its successor must not be lost to a cancellation.
                renewed: Token = yield uninterrupted(self._renew(issuer, scopes, key, renewal))
                return renewed.access_token
            if failure := (yield Step(_wait, _await, (renewal, issuer.deadline))):
                raise CredentialError(str(failure))
            waited = (self.token or self._own_tokens.get(key)) is not token

    def start_login(self, issuer: Issuer, redirect_uri: str, scopes: tuple[str, ...]) -> Flow[Login]:
        url = yield from self._endpoint(
            issuer, self._authorization_url, issuer.scheme.authorization_url, "authorization"
        )
        origin, target = split_url(url)
        state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        query = {"response_type": "code", "client_id": self.client_id, "redirect_uri": redirect_uri, "state": state}
        query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
        if scopes := self._scopes_for(issuer.scheme, scopes):
            query["scope"] = " ".join(scopes)
        url = f"{origin}{target}{'&' if '?' in target else '?'}{urlencode(query)}"
        return Login(url, issuer.scheme.name, redirect_uri, state, verifier)

    def finish_login(self, issuer: Issuer, login: Login, callback_url: str) -> Flow[Token]:
        answer = dict(parse_qsl(urlsplit(callback_url).query))
        if not secrets.compare_digest(answer.get("state", "").encode(), login.state.encode()):
            raise CredentialError("The callback's state is not this login's, so it was refused: start a new login")
        if "code" not in answer:
            raise CredentialError(f"The login failed: {answer.get('error_description') or answer.get('error')!r:.200}")
        grant = {"code": answer["code"], "redirect_uri": login.redirect_uri, "code_verifier": login.verifier}
        return (yield from self._ask(issuer, "authorization_code", grant))

    def _scopes_for(self, scheme: Scheme, needed: tuple[str, ...]) -> tuple[str, ...]:
        return self._scopes if self._scopes is not None else tuple(sorted(needed)) or scheme.scopes

    def _renew(self, issuer: Issuer, scopes: tuple[str, ...], key: Any, renewal: Future[Any]) -> Flow[Token]:
        failure = None
        try:
            if self.token is None:
                grant = {"scope": " ".join(scopes)} if scopes else {}
                token = self._own_tokens[key] = yield from self._ask(issuer, "client_credentials", grant)
            elif self.token.refresh_token:
                grant = {"refresh_token": self.token.refresh_token}
                token = self.token = yield from self._ask(issuer, "refresh_token", grant)
            else:
                raise CredentialError(f"The token for {issuer.scheme.name!r} has expired: the user must log in again")
            if self._on_token:
                yield callback(self._on_token, token)
        except AdapterError as error:
            failure = error
            raise
        finally:
            with self._lock:
                del self._renewals[key]
            renewal.set_result(failure)
        return token

    def _ask(self, issuer: Issuer, grant_type: str, grant: dict[str, str]) -> Flow[Token]:
        scheme, secret = issuer.scheme, self._client_secret
        own_urls = {"refresh_token": scheme.refresh_url, "client_credentials": scheme.client_token_url}
        described = own_urls.get(grant_type) or scheme.token_url
        url = yield from self._endpoint(issuer, self._token_url, described, "token")
        request = PreparedRequest("POST", *split_url(url), [("Accept", "application/json")], withheld=None)
        hidden = [secret or "", *(grant.get(key, "") for key in ("code", "code_verifier", "refresh_token"))]
        fields = {"grant_type": grant_type, **grant}
        # Every server must take Basic (RFC 6749, 2.3.1), but ChatGPT sent a plugin's client in the body.
        if secret and (self._client_auth or ("body" if scheme.name == "manifest" else "basic")) == "basic":
            hidden.append(base64.b64encode(f"{quote_plus(self.client_id)}:{quote_plus(secret)}".encode()).decode())
            request.headers.append(("Authorization", f"Basic {hidden[-1]}"))
        else:
            fields |= {"client_id": self.client_id} | ({"client_secret": secret} if secret else {})
        as_json = scheme.token_encoding == "json"
        request.body = to_json(fields) if as_json else urlencode(fields).encode()
        request.headers.append(("Content-Type", "application/json" if as_json else FORM))
        request.secrets = spellings(*hidden)
        policy = (
            AddressPolicy(issuer.policy.private, issuer.policy.trusted | {request.origin})
            if self._token_url
            else issuer.policy
        )
        status, answer = yield from _exchange(issuer._replace(policy=policy), request)
        if status >= 300 or not isinstance(answer.get("access_token"), str):
            said = redact(
                {key: answer[key] for key in ("error", "error_description") if key in answer}, request.secrets
            )
            raise CredentialError(
                f"{public_form(url)} answered {status} with no token for {scheme.name!r}: {said!r:.300}"
            )
        return Token(answer["access_token"], answer.get("refresh_token") or grant.get("refresh_token"), _expiry(answer))

    def _endpoint(self, issuer: Issuer, given: str | None, described: str, kind: str) -> Flow[str]:
        url = given or described
        if not url and issuer.scheme.discovery_url:
            request = PreparedRequest("GET", *split_url(_absolute(issuer, issuer.scheme.discovery_url)), withheld=None)
            url = str((yield from _exchange(issuer, request))[1].get(f"{kind}_endpoint", ""))
        if not url:
            raise CredentialError(f"The scheme {issuer.scheme.name!r} names no {kind} URL: give OAuth({kind}_url=...)")
        return _absolute(issuer, url)


def _absolute(issuer: Issuer, url: str) -> str:
    with suppress(ValueError):
        return urljoin(issuer.base_url + "/", url)
    return url


def _exchange(issuer: Issuer, request: PreparedRequest) -> Flow[tuple[int, dict[str, Any]]]:
    """A redirect would carry the client's secret elsewhere, so a POST follows none."""
    reads = request.method == "GET"
    incoming = yield from issuer.session.send(request, issuer.policy, issuer.deadline, repeatable=reads, follow=reads)
    content = yield from read_body(incoming, issuer.deadline, issuer.session.limits.max_response_bytes)
    answer = decode(content, "application/json")
    if isinstance(answer, str):
        answer = dict(parse_qsl(answer))
    return incoming.status, answer if isinstance(answer, dict) else {}


def _expiry(answer: dict[str, Any]) -> float | None:
    with suppress(KeyError, TypeError, ValueError):
        lifetime = float(answer["expires_in"])
        return time.time() + lifetime - min(_EARLY_SECONDS, lifetime / 10)
    return None


def _wait(renewal: Future[Any], deadline: Deadline) -> Any:
    try:
        return renewal.result(deadline.remaining())
    except TimeoutError:
        raise deadline.error() from None


async def _await(renewal: Future[Any], deadline: Deadline) -> Any:
    import asyncio

    try:
        return await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(renewal)), deadline.remaining())
    except TimeoutError:
        raise deadline.error() from None
