"""Which of a user's credentials a call needs, and where each goes in its request."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from adapter._auth.oauth import OAuth
from adapter._auth.tokens import Token
from adapter._net.messages import PreparedRequest
from adapter._net.redaction import spellings
from adapter._spec.api import TOKEN, Api, Operation
from adapter._spec.model import Requirement, Scheme
from adapter._spec.security import AS_PARAMETER, AUTHORIZATION
from adapter._wire.requests import HEADER_VALUE
from adapter._wire.styles import escaped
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


ANONYMOUS = Anonymous.ANONYMOUS


class SelectedCredential(NamedTuple):
    scheme: Scheme
    credential: Any
    scopes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"SelectedCredential({self.scheme.name!r})"


Choice = SelectedCredential


class CredentialStore:
    """One user's credentials for one plugin. Raises `CredentialError` for any that has no place."""

    def __init__(self, given: Credentials, apis: Iterable[Api], manifest: Scheme | None) -> None:
        self._apis, self._manifest = list(apis), manifest
        self._held: dict[str, Any] = {}
        self._anonymous = given is ANONYMOUS
        if isinstance(given, Mapping):
            self._held = dict(given)
            for name in self._held.keys() - self.schemes.keys() - {AUTHORIZATION}:
                hint = did_you_mean(str(name), self.schemes) or f": {_names(self.schemes)}"
                raise CredentialError(f"There is no security scheme called {name!r}{hint}")
        elif given is not None and given is not ANONYMOUS:
            if len({scheme.placement for scheme in self.schemes.values()}) > 1 and not is_httpx_auth(given):
                raise CredentialError(
                    f"Say which scheme the secret is for, as in {{name: secret}}: {_names(self.schemes)}"
                )
            self._held = dict.fromkeys(self.schemes or [AUTHORIZATION], given)
        self.secrets: tuple[str, ...] = ()
        """Those that are at hand. A reply may quote one that its own request did not carry."""
        for name, credential in self._held.items():
            if is_at_hand(credential):
                self.secrets += _written(self._scheme(name), _as_secret(name, credential))[1]

    def __repr__(self) -> str:
        return f"CredentialStore({', '.join(self._held)})"

    @property
    def schemes(self) -> dict[str, Scheme]:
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
        met = [[self._choice(name, scopes) for name, scopes in needed.items()] for needed in alternatives]
        complete = [choices for choices in met if all(choice.credential is not None for choice in choices)]
        excused = [choices for choices in met if all(_is_met(choice, supplied) for choice in choices)]
        if alternatives and not excused:
            raise _missing(tool, alternatives, self.schemes)
        chosen = next(filter(None, complete), None) or next(iter(excused), [])
        chosen = [choice for choice in chosen if choice.credential is not None]
        if "manifest" in self._held and all(choice.scheme.key != AUTHORIZATION for choice in chosen):
            chosen.append(self._choice("manifest"))
        return chosen

    def _unstated(self, send_all: bool, tool: str, supplied: frozenset[str] | None) -> list[SelectedCredential]:
        """The description does not say what a call needs, so the manifest decides, and else the user."""
        if not send_all:
            return [self._choice("manifest")] if "manifest" in self._held else []
        by_place = {choice.scheme.placement[:2]: choice for choice in map(self._choice, self._held)}
        if self._manifest and not by_place and not _is_met(self._choice("manifest"), supplied):
            raise _missing(tool, [{"manifest": ()}], self.schemes)
        return list(by_place.values())

    def _choice(self, name: str, scopes: tuple[str, ...] = ()) -> SelectedCredential:
        scheme = self._scheme(name)
        if name not in self._held and scheme.key.lower() == "authorization":
            # A manifest's `auth` and a scheme for the same header are one secret under two names.
            for other in self._held.keys() & {"manifest", AUTHORIZATION}:
                return SelectedCredential(self._scheme(other), self._held[other], scopes)
        return SelectedCredential(scheme, self._held.get(name), scopes)

    def _scheme(self, name: str) -> Scheme:
        return self.schemes.get(name, _UNDECLARED)


def is_at_hand(credential: Any) -> bool:
    """Whether a credential is the secret itself, rather than a way to get one."""
    return not (callable(credential) or isinstance(credential, OAuth) or is_httpx_auth(credential))


def is_httpx_auth(credential: Any) -> bool:
    return hasattr(credential, "sync_auth_flow")


def with_secret(request: PreparedRequest, scheme: Scheme, given: Any) -> PreparedRequest:
    """A copy of the request that carries one more secret."""
    value, hidden = _written(scheme, _as_secret(scheme.name, given))
    request = replace(request, secrets=request.secrets + hidden)
    if scheme.location == "query":
        path, _, query = request.target.partition("?")
        name = escaped(scheme.key) + "="
        pair = name + escaped(value)
        request.target = f"{path}?{'&'.join([*(p for p in query.split('&') if p and not p.startswith(name)), pair])}"
        request.secret_query += (pair,)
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
    basic = scheme.prefix == "Basic" or (scheme.name == AUTHORIZATION and isinstance(secret, tuple))
    if scheme.location == "tls":
        raise CredentialError(
            f"{scheme.name!r} needs a client certificate: load it into an SSLContext, given as verify="
        )
    if scheme.prefix == "Digest":
        raise CredentialError(f"{scheme.name!r} uses Digest authentication: give httpx.DigestAuth(user, password)")
    if isinstance(secret, str) and basic and ":" in secret:
        secret = secret.partition(":")[::2]
    if isinstance(secret, tuple):
        if not basic:
            raise CredentialError(f"The credential for {scheme.name!r} must be one secret, not a pair")
        is_key = len(secret[0]) >= 16 or len(secret[1]) <= 1  # Many APIs take their key as the user's name.
        encoded = base64.b64encode(":".join(secret).encode()).decode()
        return f"Basic {encoded}", spellings(encoded, secret[1], secret[0] if is_key else "")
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
        f"{tool} needs the credential {wanted}, so nothing was sent. Give credentials={{NAME: secret}}, "
        f"or credentials=ANONYMOUS to try without.{notes_on(schemes[name] for name in names)}"
    )


def notes_on(schemes: Iterable[Scheme]) -> str:
    """What the description says of these schemes, such as a prefix that their secret needs."""
    return "".join(f" {scheme.name}: {scheme.description[:160]!r}" for scheme in schemes if scheme.description)


def _names(schemes: Mapping[str, Scheme]) -> str:
    return (
        f"there are {', '.join(map(repr, schemes))}" if schemes else f"none is declared, but {AUTHORIZATION!r} will do"
    )
