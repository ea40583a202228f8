"""OAuth 2: client credentials, the authorization code flow with PKCE, and refresh."""

from __future__ import annotations

import base64
import copy
import hashlib
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias
from urllib.parse import quote_plus, urlencode, urljoin

from pydantic_core import to_json

from adapter._auth.tokens import Login, Token
from adapter._flow import Flow
from adapter._fork import PerProcess
from adapter._net import query
from adapter._net.addresses import AddressPolicy
from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.reading import read_body
from adapter._net.redaction import redact, spellings
from adapter._net.session import Session
from adapter._net.urls import public_form, split_url
from adapter._spec.model import FORM, Scheme
from adapter._wire.replies import decode
from adapter.errors import AdapterError, CredentialError

if TYPE_CHECKING:
    from adapter._auth.renewal import Renewal

LOGIN_REQUIRED = "login_required"
"""The `code` of a `CredentialError` that only a new login can mend."""

Refresh: TypeAlias = Callable[[Token], Flow[Token]]
RenewHook: TypeAlias = Callable[[Token, Refresh], Flow[Token]]
Parameters: TypeAlias = Mapping[str, str | Sequence[str]]

_EARLY_SECONDS = 30
_SECONDS_FOR_A_REFRESH = 30
# The standard's word for a refresh token that is no longer good, then Gitea's and GitHub's.
_DEAD_GRANT = ("invalid_grant", "unauthorized_client", "bad_refresh_token")
# These say which API a token is for, and providers want them at the login as well (RFC 8707).
_TARGET_PARAMETERS = ("audience", "resource")
_OWN_PARAMETERS = frozenset(
    {"grant_type", "response_type", "client_id", "client_secret", "redirect_uri", "state", "scope", "refresh_token"}
    | {"code", "code_verifier", "code_challenge", "code_challenge_method"}
)


class Issuer(NamedTuple):
    """A scheme, and how its endpoints are reached."""

    scheme: Scheme
    base_url: str
    session: Session
    policy: AddressPolicy
    deadline: Deadline

    def absolute(self, url: str) -> str:
        """A description may give an endpoint relative to its server."""
        with suppress(ValueError):
            return urljoin(self.base_url + "/", url)
        return url

    def trusting(self, url: str) -> Issuer:
        """The same, for an endpoint that the user named."""
        trusted = self.policy.trusted | {split_url(self.absolute(url))[0]}
        return self._replace(policy=self.policy._replace(trusted=trusted))


class OAuth:
    """An OAuth 2 client, to give as a credential.

    Without a `token` it acts for itself, and gets tokens by client credentials. With one it acts for that user, and
    refreshes the token when it has expired or the API refuses it.

    Args:
        client_id: The id under which the application is registered with the provider.
        client_secret: Its secret. A public client has none.
        token: A user's token, from `Plugin.finish_login`.
        scopes: The scopes to ask for, in place of those that the description names.
        on_token: Called with each new token, so that it can be stored. It may be async in async calls.
        token_url: The token endpoint, in place of the description's.
        authorization_url: The login page, in place of the description's.
        client_auth: Whether the secret goes in a Basic header or in the body. By default the provider's metadata
            decides, and else it is Basic.
        issuer: The provider's issuer URL. A callback that names another is refused, and endpoints that the
            description lacks are discovered there.
        token_params: More parameters for each token request. `audience` and `resource` go to the login page too.
        authorization_params: More parameters for the login page, such as `prompt` or `access_type`.

    Raises:
        CredentialError: An extra parameter is one that the flow itself sets, or `client_auth` is unknown.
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
        issuer: str | None = None,
        token_params: Mapping[str, str | Sequence[str]] | None = None,
        authorization_params: Mapping[str, str | Sequence[str]] | None = None,
    ) -> None:
        if client_auth not in (None, "basic", "body"):
            raise CredentialError(f"client_auth must be 'basic' or 'body', not {client_auth!r}")
        self.client_id = client_id
        """The id under which the application is registered."""
        self.token = token
        """The user's current token; None for a client that acts for itself."""
        self._client_secret, self._client_auth = client_secret, client_auth
        if isinstance(scopes, str):
            scopes = scopes.split()
        self._scopes = None if scopes is None else tuple(scopes)
        self._on_token = on_token
        self._token_url, self._authorization_url, self._issuer = token_url, authorization_url, issuer
        self._token_params = _checked("token_params", token_params)
        self._authorization_params = _checked("authorization_params", authorization_params)
        self._metadata: dict[str, dict[str, Any]] = {}
        self._renew_hook: RenewHook | None = None
        self._origins: frozenset[str] | None = None
        self._forget_tokens()

    def __repr__(self) -> str:
        return f"OAuth({self.client_id!r})"

    def _forget_tokens(self) -> None:
        self._own_tokens: dict[Any, Token] = {}
        self._renewals: PerProcess[dict[Any, Renewal]] = PerProcess(dict)
        self._lock = PerProcess(threading.Lock)

    def _for_user(self, token: Token, renew: RenewHook, origins: Iterable[str] | None = None) -> Self:
        """A copy that acts for one user, whose token is kept where other processes refresh it too.

        Args:
            token: The user's token, as it was last read.
            renew: A flow that takes the stale token and `refresh`. Under the store's lock it returns a newer token
                from there, or else refreshes the stored one and saves it. It runs in a thread, so it may block.
            origins: The only servers that may be sent the token.
        """
        client = copy.copy(self)
        client.token, client._renew_hook = token, renew
        client._origins = None if origins is None else frozenset(origins)
        client._forget_tokens()
        return client

    def _can_log_in(self, scheme: Scheme) -> bool:
        return bool(self._authorization_url or self._issuer or scheme.authorization_url or scheme.discovery_url)

    @property
    def _renewable(self) -> bool:
        return self.token is None or self.token.refresh_token is not None or self._renew_hook is not None

    # Tokens

    def _current_token(self, issuer: Issuer, scopes: tuple[str, ...], rejected: Iterable[str] = ()) -> Flow[Token]:
        """A token that has not expired and is not among the `rejected`. However many ask at once, one fetches it."""
        self._check_server(issuer.base_url)
        scopes = self._scopes_for(issuer.scheme, scopes)
        key = None if self.token else (issuer.base_url, issuer.scheme, scopes)
        while True:
            with self._lock.get():
                token = self.token or self._own_tokens.get(key)
                if token and not token.expired and token.access_token not in rejected:
                    return token
                waiting = self._lead_or_follow(issuer, scopes, key)
            if token := (yield from waiting):
                return token

    def _check_server(self, server: str) -> None:
        if self._origins is not None and str(split_url(server)[0]) not in self._origins:
            raise login_required(f"The stored login is not for {public_form(server)}: log in again")

    def _lead_or_follow(self, issuer: Issuer, scopes: tuple[str, ...], key: Any) -> Flow[Token | None]:
        renewals = self._renewals.get()
        if key in renewals and not renewals[key].is_over:
            return renewals[key].follow(issuer.deadline)
        renewals[key] = self._renewal(issuer, scopes, key)
        return renewals[key].lead(issuer.deadline)

    def _renewal(self, issuer: Issuer, scopes: tuple[str, ...], key: Any) -> Renewal:
        from adapter._auth.renewal import Renewal

        if self.token:  # A short timeout ends the call's wait, but must not end a refresh.
            seconds = max(issuer.deadline.timeout, _SECONDS_FOR_A_REFRESH)
            issuer = issuer._replace(deadline=Deadline.after(seconds, "the token endpoint"))
        needs_loop = issuer.session.has_async_client and self._renew_hook is None
        return Renewal(self._renew(issuer, scopes, key), issuer.deadline, self._on_token, needs_loop=needs_loop)

    def _renew(self, issuer: Issuer, scopes: tuple[str, ...], key: Any) -> Flow[Token]:
        if self.token is None:
            grant = {"scope": " ".join(scopes)} if scopes else {}
            self._own_tokens[key] = yield from self._request_token(issuer, "client_credentials", grant)
            return self._own_tokens[key]

        def refresh(stale: Token) -> Flow[Token]:
            if not stale.refresh_token:
                raise login_required(f"The token for {issuer.scheme.name!r} has expired: the user must log in again")
            issuer.deadline.restart()  # The wait for a store's lock may have used most of it.
            return (yield from self._request_token(issuer, "refresh_token", {"refresh_token": stale.refresh_token}))

        if self._renew_hook:
            self.token = yield from self._renew_hook(self.token, refresh)
        else:
            self.token = yield from refresh(self.token)
        return self.token

    def _scopes_for(self, scheme: Scheme, needed: tuple[str, ...]) -> tuple[str, ...]:
        if self._scopes is not None:
            return self._scopes
        return tuple(sorted(needed)) or scheme.scopes

    def _request_token(self, issuer: Issuer, grant_type: str, grant: dict[str, str]) -> Flow[Token]:
        url = yield from self._token_endpoint(issuer, grant_type)
        client_auth = yield from self._client_authentication(issuer)
        request = self._token_request(url, issuer.scheme, client_auth, {"grant_type": grant_type, **grant})
        status, answer = yield from exchange(issuer.trusting(url) if self._token_url else issuer, request)
        if status < 300 and isinstance(answer.get("access_token"), str):
            refresh_token = answer.get("refresh_token") or grant.get("refresh_token")
            return Token(answer["access_token"], refresh_token, _expiry(answer), answer.get("id_token"))
        said = redact({key: answer[key] for key in ("error", "error_description") if key in answer}, request.secrets)
        message = f"{public_form(url)} answered {status} with no token for {issuer.scheme.name!r}: {said!r:.300}"
        if grant_type == "refresh_token" and status < 500 and answer.get("error") in _DEAD_GRANT:
            raise login_required(message)
        raise CredentialError(message)

    def _token_request(self, url: str, scheme: Scheme, client_auth: str, grant: dict[str, str]) -> PreparedRequest:
        request = PreparedRequest("POST", *split_url(url), [("Accept", "application/json")], withheld=None)
        secret = self._client_secret or ""
        hidden = [secret, *(grant.get(key, "") for key in ("code", "code_verifier", "refresh_token"))]
        fields = {**self._token_params, **grant}
        if secret and client_auth == "basic":
            encoded = base64.b64encode(f"{quote_plus(self.client_id)}:{quote_plus(secret)}".encode()).decode()
            request.headers.append(("Authorization", f"Basic {encoded}"))
            hidden.append(encoded)
        else:
            fields["client_id"] = self.client_id
            if secret:
                fields["client_secret"] = secret
        if scheme.token_encoding == "json":
            media_type, request.body = "application/json", to_json(fields)
        else:
            media_type, request.body = FORM, urlencode(fields, doseq=True).encode()
        request.headers.append(("Content-Type", media_type))
        request.secrets = spellings(*hidden)
        return request

    # A user's login

    def _start_login(self, issuer: Issuer, redirect_uri: str, scopes: tuple[str, ...]) -> Flow[Login]:
        named = self._authorization_url or issuer.scheme.authorization_url
        origin, target = split_url((yield from self._endpoint(issuer, "authorization", named)))
        state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        fields: dict[str, str | Sequence[str]] = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": redirect_uri,
            "state": state,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        scopes = self._scopes_for(issuer.scheme, scopes)
        if _is_openid_connect(issuer.scheme) and "openid" not in scopes:
            scopes = ("openid", *scopes)
        if scopes:
            fields["scope"] = " ".join(scopes)
        fields |= {name: value for name, value in self._token_params.items() if name in _TARGET_PARAMETERS}
        fields |= self._authorization_params
        target = query.appended(query.without(target, fields), query.split(urlencode(fields, doseq=True)))
        return Login(f"{origin}{target}", issuer.scheme.name, redirect_uri, state, verifier)

    def _finish_login(self, issuer: Issuer, login: Login, callback_url: str) -> Flow[Token]:
        answer = query.values_of(callback_url)
        if not secrets.compare_digest(answer.get("state", "").encode(), login.state.encode()):
            raise CredentialError("The callback's state is not this login's, so it was refused: start a new login")
        yield from self._check_issuer(issuer, login, answer.get("iss"))
        if not answer.get("code"):
            raise CredentialError(f"The login failed: {answer.get('error_description') or answer.get('error')!r:.200}")
        grant = {"code": answer["code"], "redirect_uri": login.redirect_uri, "code_verifier": login.verifier}
        return (yield from self._request_token(issuer, "authorization_code", grant))

    def _check_issuer(self, issuer: Issuer, login: Login, named: str | None) -> Flow[None]:
        """One provider's code must not be sent to another's token endpoint (RFC 9207)."""
        metadata = yield from self._discover(issuer)
        if named is None:
            if metadata.get("authorization_response_iss_parameter_supported") is True:
                raise CredentialError("The callback names no issuer (iss), though this provider always does")
            return
        expected = self._issuer or metadata.get("issuer")
        if expected and named != expected:
            raise CredentialError(f"The callback's issuer (iss) is {named!r:.200}, not {expected!r:.200}")
        origin = str(split_url(login.url)[0])
        if not expected and not f"{named}/".startswith(f"{origin}/"):
            raise CredentialError(
                f"The callback's issuer (iss) is {named!r:.200}, but the login began at {origin}. "
                "If they are one provider, give OAuth(issuer=...)"
            )

    # The provider's endpoints

    def _token_endpoint(self, issuer: Issuer, grant_type: str) -> Flow[str]:
        scheme = issuer.scheme
        by_grant = {"refresh_token": scheme.refresh_url, "client_credentials": scheme.client_token_url}
        return self._endpoint(issuer, "token", self._token_url or by_grant.get(grant_type) or scheme.token_url)

    def _endpoint(self, issuer: Issuer, kind: str, url: str) -> Flow[str]:
        if not url:
            metadata = yield from self._discover(issuer)
            url = str(metadata.get(f"{kind}_endpoint") or "")
        if not url:
            raise CredentialError(f"The scheme {issuer.scheme.name!r} names no {kind} URL: give OAuth({kind}_url=...)")
        return issuer.absolute(url)

    def _client_authentication(self, issuer: Issuer) -> Flow[str]:
        if self._client_auth:
            return self._client_auth
        # Every server must take Basic (RFC 6749, 2.3.1), but ChatGPT sent a plugin's client in the body.
        if issuer.scheme.name == "manifest" or not self._client_secret:
            return "body"
        methods = (yield from self._discover(issuer)).get("token_endpoint_auth_methods_supported")
        if isinstance(methods, list) and "client_secret_post" in methods and "client_secret_basic" not in methods:
            return "body"
        return "basic"

    def _discover(self, issuer: Issuer) -> Flow[dict[str, Any]]:
        """The provider's metadata, or nothing where none is named or the user has named the endpoints."""
        url = self._metadata_url(issuer)
        if not url:
            return {}
        if url not in self._metadata:
            try:
                self._metadata[url] = yield from _fetch_metadata(issuer.trusting(url) if self._issuer else issuer, url)
            except AdapterError:
                if self._token_url or issuer.scheme.token_url:  # The flow can do without.
                    return {}
                raise
        return self._metadata[url]

    def _metadata_url(self, issuer: Issuer) -> str:
        scheme = issuer.scheme
        if self._token_url and self._authorization_url:
            return ""
        if self._issuer and (scheme.discovery_url or not scheme.token_url):
            return f"{self._issuer.rstrip('/')}/.well-known/openid-configuration"
        return scheme.discovery_url and issuer.absolute(scheme.discovery_url)


def _fetch_metadata(issuer: Issuer, url: str) -> Flow[dict[str, Any]]:
    status, metadata = yield from exchange(issuer, PreparedRequest("GET", *split_url(url), withheld=None))
    if status >= 300 or not metadata:
        raise CredentialError(f"{public_form(url)} answered {status} with no metadata for {issuer.scheme.name!r}")
    return metadata


def login_required(message: str) -> CredentialError:
    """The error for a user's login that has ended."""
    error = CredentialError(message)
    error.code = LOGIN_REQUIRED
    return error


def exchange(issuer: Issuer, request: PreparedRequest) -> Flow[tuple[int, dict[str, Any]]]:
    """A provider's status and answer. A redirect would carry the client's secret elsewhere, so a POST follows none."""
    reads = request.method == "GET"
    response = yield from issuer.session.send(request, issuer.policy, issuer.deadline, repeatable=reads, follow=reads)
    content = yield from read_body(response, issuer.deadline, issuer.session.limits.max_response_bytes)
    answer = decode(content, "application/json")
    if isinstance(answer, str):  # GitHub, for one, may answer with a form.
        answer = {query.name_of(pair): query.value_of(pair) for pair in query.split(answer) if "=" in pair}
    return response.status, answer if isinstance(answer, dict) else {}


def _checked(option: str, given: Parameters | None) -> dict[str, str | Sequence[str]]:
    parameters = dict(given or {})
    if taken := sorted(parameters.keys() & _OWN_PARAMETERS):
        raise CredentialError(f"{option} cannot hold {taken[0]!r}, which the flow itself sets")
    return parameters


def _is_openid_connect(scheme: Scheme) -> bool:
    """A scheme of this type names its discovery document and nothing else."""
    return bool(scheme.discovery_url) and not scheme.authorization_url


def _expiry(answer: dict[str, Any]) -> float | None:
    with suppress(KeyError, TypeError, ValueError):
        lifetime = float(answer["expires_in"])
        return time.time() + lifetime - min(_EARLY_SECONDS, lifetime / 10)
    return None
