"""Which of a user's credentials a call needs, and where each goes in its request."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from adapter._auth.oauth import OAuth
from adapter._auth.tokens import Token
from adapter._net import query
from adapter._net.messages import PreparedRequest
from adapter._net.redaction import looks_random, spellings
from adapter._spec.api import Api, Operation
from adapter._spec.methods import TOKEN
from adapter._spec.model import Requirement, Scheme
from adapter._spec.security import AS_PARAMETER, AUTHORIZATION
from adapter._wire.requests import HEADER_VALUE
from adapter.errors import CredentialError, did_you_mean

if TYPE_CHECKING:
    import httpx

Secret: TypeAlias = str | tuple[str, str] | Token
Credential: TypeAlias = "Secret | Callable[[], Any] | OAuth | httpx.Auth"
Credentials: TypeAlias = "Mapping[str, Credential] | Credential | Anonymous | None"

# For a description that declares no scheme at all, though its server asks for a token.
_UNDECLARED = Scheme(AUTHORIZATION, "header", AUTHORIZATION, "Bearer")


class Anonymous(Enum):
    """As `credentials`, it sends calls without any, for an API that is more open than its description says."""

    ANONYMOUS = "ANONYMOUS"
    """The one value, which is exported as `adapter.ANONYMOUS`."""


ANONYMOUS = Anonymous.ANONYMOUS
"""Give this as `credentials` to call without any, where an API is more open than its description says."""


class SelectedCredential(NamedTuple):
    """A credential that a call sends, with its scheme and the scopes that the operation needs."""

    scheme: Scheme
    credential: Any
    scopes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"SelectedCredential({self.scheme.name!r})"


class CredentialStore:
    """One user's credentials for one plugin. Raises `CredentialError` for any that has no place."""

    def __init__(self, given: Credentials, apis: Iterable[Api], manifest: Scheme | None) -> None:
        self._apis, self._manifest = list(apis), manifest
        self._anonymous = given is ANONYMOUS
        self._held = self._by_scheme(given)
        self._stored_logins: set[str] = set()
        self.secrets: tuple[str, ...] = ()
        """Those that are at hand. A reply may quote one that its own request did not carry."""
        for name, credential in self._held.items():
            if is_at_hand(credential):
                self.secrets += _written(self.scheme(name), _as_secret(name, credential))[1]

    def __repr__(self) -> str:
        return f"CredentialStore({', '.join(self._held)})"

    def _by_scheme(self, given: Credentials) -> dict[str, Any]:
        if given is None or given is ANONYMOUS:
            return {}
        schemes = self.schemes
        if isinstance(given, Mapping):
            _refuse_unknown_names(given, schemes)
            return dict(given)
        if len({scheme.placement for scheme in schemes.values()}) <= 1 or is_httpx_auth(given):
            return dict.fromkeys(schemes or [AUTHORIZATION], given)
        if isinstance(given, OAuth):
            return dict.fromkeys(self.oauth_schemes or [AUTHORIZATION], given)
        raise CredentialError(
            f"Say which scheme the secret is for, as in credentials={{NAME: secret}}: {_names(schemes)}"
        )

    @property
    def is_empty(self) -> bool:
        return not self._held

    @property
    def oauth_schemes(self) -> list[str]:
        """The names of the schemes that have OAuth endpoints."""
        schemes = self.schemes.items()
        return [name for name, one in schemes if one.authorization_url or one.token_url or one.discovery_url]

    @property
    def oauth_clients(self) -> dict[str, OAuth]:
        """The OAuth clients that the user gave, by scheme."""
        return {name: credential for name, credential in self._held.items() if isinstance(credential, OAuth)}

    def add_login(self, name: str, client: OAuth) -> None:
        """Use a stored login, unless the user gave another credential for its scheme or asked to send none."""
        given = self.oauth_clients.get(name)
        if self._anonymous or (given is not None and given.token is not None):
            return
        if given is not None:
            self._held[name] = client
        elif name not in self._held:
            self._held = {name: client} | self._held
            self._stored_logins.add(name)

    @property
    def schemes(self) -> dict[str, Scheme]:
        """Every security scheme, by name."""
        found = {name: scheme for api in self._apis for name, scheme in api.schemes.items()}
        return found | {"manifest": self._manifest} if self._manifest else found

    def choose(self, operation: Operation, tool: str, supplied: frozenset[str] | None) -> list[SelectedCredential]:
        """The credentials to send. `supplied` names the headers already set; None excuses whatever is missing."""
        chosen = self._needed(operation.security, tool, None if self._anonymous else supplied)
        if AUTHORIZATION in self._held and operation.has_authorization_parameter:
            credential = self._held[AUTHORIZATION]
            is_token = isinstance(credential, OAuth | Token)
            chosen = [choice for choice in chosen if choice.scheme is not _UNDECLARED]
            chosen.append(SelectedCredential(_UNDECLARED if is_token else AS_PARAMETER, credential))
        return chosen

    def _needed(
        self, alternatives: tuple[Requirement, ...] | None, tool: str, supplied: frozenset[str] | None
    ) -> list[SelectedCredential]:
        if alternatives is None or (self._manifest and not alternatives):
            return self._unstated(alternatives is None, tool, supplied)
        chosen = self._best_alternative(alternatives, tool, supplied)
        if "manifest" in self._held and all(choice.scheme.key != AUTHORIZATION for choice in chosen):
            chosen.append(self._choice("manifest"))
        return chosen

    def _best_alternative(
        self, alternatives: tuple[Requirement, ...], tool: str, supplied: frozenset[str] | None
    ) -> list[SelectedCredential]:
        """The first for which every credential is held. Failing that, the first whose gaps something else fills."""
        complete, excused = [], []
        for needed in alternatives:
            held, lacking = self._held_and_lacking(needed)
            if held and not lacking:
                complete.append(held)
            elif all(_is_met(choice, supplied) for choice in lacking):
                excused.append(held)
        if complete:
            return min(complete, key=self._relies_on_stored_login)  # What was given for this run comes first.
        if alternatives and not excused:
            raise _missing(tool, alternatives, self.schemes)
        return excused[0] if excused else []

    def _held_and_lacking(self, needed: Requirement) -> tuple[list[SelectedCredential], list[SelectedCredential]]:
        choices = [self._choice(name, scopes) for name, scopes in needed.items()]
        held = [choice for choice in choices if choice.credential is not None]
        return held, [choice for choice in choices if choice.credential is None]

    def _relies_on_stored_login(self, choices: list[SelectedCredential]) -> bool:
        return any(choice.scheme.name in self._stored_logins for choice in choices)

    def _unstated(self, send_all: bool, tool: str, supplied: frozenset[str] | None) -> list[SelectedCredential]:
        """The description does not say what a call needs, so the manifest decides, and else the user."""
        if not send_all:
            return [self._choice("manifest")] if "manifest" in self._held else []
        by_place = {choice.scheme.placement[:2]: choice for choice in map(self._choice, self._held)}
        if self._manifest and not by_place and not _is_met(self._choice("manifest"), supplied):
            raise _missing(tool, [{"manifest": ()}], self.schemes)
        return list(by_place.values())

    def _choice(self, name: str, scopes: tuple[str, ...] = ()) -> SelectedCredential:
        scheme = self.scheme(name)
        if name not in self._held and scheme.key.lower() == "authorization":
            # A manifest's `auth` and a scheme for the same header are one secret under two names.
            for other in self._held.keys() & {"manifest", AUTHORIZATION}:
                return SelectedCredential(self.scheme(other), self._held[other], scopes)
        return SelectedCredential(scheme, self._held.get(name), scopes)

    def scheme(self, name: str) -> Scheme:
        """The scheme of this name. `Authorization` need not be declared."""
        return self.schemes.get(name, _UNDECLARED)


def _refuse_unknown_names(given: Iterable[str], schemes: Mapping[str, Scheme]) -> None:
    for name in given:
        if name not in schemes and name != AUTHORIZATION:
            hint = did_you_mean(str(name), schemes) or f": {_names(schemes)}"
            raise CredentialError(f"There is no security scheme called {name!r}{hint}")


def is_at_hand(credential: Any) -> bool:
    """Whether a credential is the secret itself, rather than a way to get one."""
    return not (callable(credential) or isinstance(credential, OAuth) or is_httpx_auth(credential))


def is_httpx_auth(credential: Any) -> bool:
    """Whether this is an `Auth` of httpx or httpx2, neither of which need be imported to tell."""
    return hasattr(credential, "sync_auth_flow")


def with_secret(request: PreparedRequest, scheme: Scheme, given: Any) -> PreparedRequest:
    """A copy of the request that carries one more secret."""
    if isinstance(given, Token) and scheme.key.lower() == "authorization" and scheme.prefix in ("", "Basic"):
        scheme = scheme._replace(prefix="Bearer")  # Many descriptions declare the header as a plain API key.
    value, hidden = _written(scheme, _as_secret(scheme.name, given))
    request = replace(request, secrets=request.secrets + hidden)
    if scheme.location == "query":
        request.target = query.with_values(request.target, {scheme.key: value})
        request.secret_query += (query.pair(scheme.key, value),)
    elif scheme.location == "cookie":
        request.headers = [*request.headers, ("Cookie", f"{scheme.key}={value}")]
    else:
        request.headers = [*request.headers, (scheme.key, value)]
    return request


def _as_secret(name: str, given: Any) -> str | tuple[str, str]:
    secret = given.access_token if isinstance(given, Token) else given
    if hasattr(secret, "get_secret_value"):
        secret = secret.get_secret_value()
    if isinstance(secret, str) and secret.strip():
        return secret.strip()
    if isinstance(secret, tuple | list) and len(secret) == 2 and all(isinstance(part, str) for part in secret):
        return secret[0], secret[1]
    what = "empty" if secret is None or isinstance(secret, str) else f"a {type(secret).__name__}"
    raise CredentialError(f"The credential for {name!r} is {what}, not a secret or a (user, password) pair")


def _written(scheme: Scheme, secret: str | tuple[str, str]) -> tuple[str, tuple[str, ...]]:
    """The value to send, and the spellings to keep out of sight."""
    if scheme.location == "tls":
        raise CredentialError(
            f"{scheme.name!r} needs a client certificate: load it into an SSLContext, given as verify="
        )
    if scheme.prefix == "Digest":
        raise CredentialError(f"{scheme.name!r} uses Digest authentication: give httpx.DigestAuth(user, password)")
    if isinstance(secret, tuple):
        if scheme.prefix != "Basic" and scheme.name != AUTHORIZATION:
            raise CredentialError(f"The credential for {scheme.name!r} must be one secret, not a pair")
        return _basic(*secret)
    if scheme.prefix == "Basic" and ":" in secret:
        return _basic(*secret.split(":", 1))
    return _with_prefix(scheme, secret)


def _basic(user: str, password: str) -> tuple[str, tuple[str, ...]]:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    # Many APIs take their key as the user's name, with no password or a fixed word.
    user_is_key = len(password) <= 1 or (looks_random(user) and not looks_random(password))
    return f"Basic {encoded}", spellings(encoded, password, user if user_is_key else "")


def _with_prefix(scheme: Scheme, secret: str) -> tuple[str, tuple[str, ...]]:
    unfit = not HEADER_VALUE.fullmatch(secret) or not TOKEN.fullmatch(scheme.key)
    if scheme.location != "query" and (unfit or (scheme.location == "cookie" and ";" in secret)):
        raise CredentialError(f"The credential for {scheme.name!r}, or its name, has a character that a header cannot")
    # A token is often pasted with its prefix. Under the name `Authorization`, any prefix is the user's choice.
    first, _, rest = secret.partition(" ")
    if rest and (first.lower() == scheme.prefix.lower() or scheme.name == AUTHORIZATION):
        return secret, spellings(secret, rest)
    return f"{scheme.prefix} {secret}".lstrip(), spellings(secret, rest if first.lower() in ("bearer", "token") else "")


def _is_met(choice: SelectedCredential, supplied: frozenset[str] | None) -> bool:
    scheme = choice.scheme
    if choice.credential is not None or supplied is None or scheme.location == "tls":
        return True
    return (scheme.key.lower() if scheme.location == "header" else scheme.location) in supplied


def _missing(tool: str, alternatives: Sequence[Requirement], schemes: Mapping[str, Scheme]) -> CredentialError:
    wanted = ", or ".join(" and ".join(map(repr, needed)) for needed in alternatives)
    names = dict.fromkeys(name for needed in alternatives for name in needed)
    return CredentialError(
        f"{tool} needs the credential {wanted}, so nothing was sent. Give credentials={{NAME: secret}} with "
        f"such a name, or with {AUTHORIZATION!r} for a bearer token. To try without, give credentials=ANONYMOUS."
        f"{notes_on(schemes[name] for name in names)}"
    )


def notes_on(schemes: Iterable[Scheme]) -> str:
    """What the description says of these schemes, such as a prefix that their secret needs."""
    return "".join(f" {scheme.name}: {scheme.description[:160]!r}" for scheme in schemes if scheme.description)


def _names(schemes: Mapping[str, Scheme]) -> str:
    if not schemes:
        return f"none is declared, but {AUTHORIZATION!r} will do"
    return f"there are {', '.join(map(repr, schemes))}, and {AUTHORIZATION!r} will do for a bearer token"
