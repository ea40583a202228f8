"""Who a caller is, by the word of the team's identity provider."""

from __future__ import annotations

import asyncio
import json
import time
from contextlib import suppress
from urllib.parse import urlsplit

import jwt
from mcp.server.auth.provider import AccessToken

from adapter._auth.oauth import Issuer, exchange
from adapter._flow import adrive
from adapter._net.addresses import AddressPolicy
from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.session import Session
from adapter._net.urls import split_url
from adapter._spec.document import Json
from adapter._spec.model import Scheme
from adapter.errors import AdapterError, CredentialError, NetworkError
from adapter.integrations._mcp.catalogue import logger
from adapter.integrations._mcp.http import log_failed_sign_in
from adapter.limits import Limits

# With a shared secret or with `none`, whoever reads the provider's public keys could sign.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_SECONDS_TO_ANSWER = 10
_SECONDS_TO_KEEP_KEYS = 600
_SECONDS_BETWEEN_FETCHES = 1
_CLOCK_SKEW = 60
_LONGEST_USER = 255


class SignInFailed(CredentialError):
    """A token was refused. `user` is whom it names, if its signature is good."""

    def __init__(self, reason: str, user: str = "") -> None:
        super().__init__(reason)
        self.user = user


def _scopes_in(claims: Json) -> list[str]:
    granted = claims.get("scope") or claims.get("scp") or []
    return [str(scope) for scope in granted] if isinstance(granted, list) else str(granted).split()


class IdentityProvider:
    """Checks the signed tokens (JWTs) of one issuer. It is the SDK's `TokenVerifier`."""

    def __init__(self, issuer: str, audience: str, user_claim: str, scopes: list[str]) -> None:
        self.issuer, self.audience, self.user_claim, self._scopes = issuer, audience, user_claim, scopes
        self._session = Session(Limits(timeout=_SECONDS_TO_ANSWER))
        self._policy = AddressPolicy(private=True, trusted=frozenset({split_url(issuer)[0]}))
        self._metadata: Json = {}
        self._keys: list[Json] = []
        self._failure = ""
        self._fetched = float("-inf")
        self._fetching = asyncio.Lock()

    async def verify_token(self, token: str) -> AccessToken | None:
        """The caller, or None for a token that is refused. Raises `NetworkError` if the provider's keys are unknown."""
        try:
            user, claims = await self.verify(token, self.audience)
        except SignInFailed as failure:
            log_failed_sign_in(str(failure), failure.user)
            return None
        scopes = _scopes_in(claims)
        if lacking := [scope for scope in self._scopes if scope not in scopes]:
            log_failed_sign_in(f"the token lacks the scope {' '.join(lacking)}", user)  # The SDK refuses it.
        client = str(claims.get("client_id") or claims.get("azp") or "")
        return AccessToken(token=token, client_id=client, scopes=scopes, resource=self.audience, subject=user)

    async def verify(self, token: str, audience: str) -> tuple[str, Json]:
        """The user and the claims of a token for `audience`. Raises `SignInFailed`."""
        claims = await self._signed_claims(token)
        user = claims.get(self.user_claim)
        if not (isinstance(user, str) and user and user.isprintable() and len(user) <= _LONGEST_USER):
            raise SignInFailed(f"the token names no user in its claim {self.user_claim!r}")
        if fault := self._fault_in(claims, audience):
            raise SignInFailed(fault, user)
        return user, claims

    async def metadata(self) -> Json:
        """What the provider publishes about itself. Raises `NetworkError`."""
        await self._fetch_if_older(_SECONDS_TO_KEEP_KEYS)
        return self._metadata

    async def endpoints(self) -> Issuer:
        """The provider as an OAuth client reaches it."""
        metadata = await self.metadata()
        return self._reach(Scheme("sign-in", "header", "Authorization", "Bearer", discovery_url=metadata["_url"]))

    async def register(self, redirect_uri: str) -> Json:
        """A new client at the provider (RFC 7591). Raises `CredentialError` if it gives none."""
        url = (await self.metadata()).get("registration_endpoint")
        if isinstance(url, str):
            body = json.dumps({"client_name": "adapter mcp", "redirect_uris": [redirect_uri]}).encode()
            headers = [("Content-Type", "application/json")]
            request = PreparedRequest("POST", *split_url(url), headers, body=body, withheld=None)
            _, client = await adrive(exchange(await self.endpoints(), request))
            if isinstance(client.get("client_id"), str):
                return client
        raise CredentialError(
            f"This server needs a client of its own at {self.issuer}, with the redirect URI {redirect_uri}. "
            "Its administrator has to create one, and give client_id and client_secret in [mcp]"
        )

    def _fault_in(self, claims: Json, audience: str) -> str | None:
        named, expires, begins = claims.get("aud"), claims.get("exp"), claims.get("nbf", 0)
        if claims.get("iss") != self._metadata["issuer"]:
            return "the token is from another issuer"
        if audience not in (named if isinstance(named, list) else [named]):
            return f"the token is for another audience: {named!r:.200}"
        if not isinstance(expires, int | float):
            return "the token has no expiry"
        if not expires > time.time():
            return "the token has expired"
        if not (isinstance(begins, int | float) and begins < time.time() + _CLOCK_SKEW):
            return "the token is not valid yet"
        if self.user_claim == "email" and claims.get("email_verified", True) not in (True, "true"):
            return "the token's email address is not verified"
        return None

    async def _signed_claims(self, token: str) -> Json:
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise SignInFailed("the token is not a JWT") from None
        if header.get("alg") not in _ALGORITHMS:
            raise SignInFailed("the token is not signed with a public key")
        # A key that is not known may be one that the provider has just begun to use.
        for age in (_SECONDS_TO_KEEP_KEYS, _SECONDS_BETWEEN_FETCHES):
            await self._fetch_if_older(age)
            for key in self._keys:
                if header.get("kid") in (None, key.get("kid")):
                    with suppress(jwt.PyJWTError, ValueError, TypeError):
                        verifier = jwt.PyJWK(key, key.get("alg") or header["alg"])
                        return dict(json.loads(jwt.api_jws.decode(token, verifier, list(_ALGORITHMS))))
        raise SignInFailed("the token's signature is not the issuer's")

    async def _fetch_if_older(self, seconds: float) -> None:
        """While the provider is down, the keys that it last published stay in use."""
        if not self._keys:
            seconds = _SECONDS_BETWEEN_FETCHES
        elif seconds == _SECONDS_TO_KEEP_KEYS and self._fetching.locked():
            return  # One caller waits for a routine fetch, and the others go on.
        if time.monotonic() - self._fetched > seconds:
            async with self._fetching:
                if time.monotonic() - self._fetched > seconds:
                    await self._fetch()
        if not self._keys:
            raise NetworkError(f"Cannot get the keys of the identity provider {self.issuer}: {self._failure}")

    async def _fetch(self) -> None:
        try:
            metadata = await self._discover()
            keys = (await self._get(metadata["jwks_uri"])).get("keys")
            if not isinstance(keys, list) or not keys:
                raise CredentialError("its jwks_uri lists none")
            self._metadata = metadata
            self._keys = [key for key in keys if isinstance(key, dict) and key.get("use", "sig") == "sig"]
        except AdapterError as error:
            if str(error) != self._failure:
                logger.warning("Cannot get the keys of the identity provider %s: %s", self.issuer, error)
            self._failure = str(error)
        self._fetched = time.monotonic()

    async def _discover(self) -> Json:
        """OpenID Connect's metadata, or else RFC 8414's. They put the well-known path at different places."""
        issuer = self.issuer.rstrip("/")
        parts = urlsplit(issuer)
        urls = [
            f"{issuer}/.well-known/openid-configuration",
            f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}",
        ]
        for url in urls:
            metadata = await self._get(url)
            if isinstance(metadata.get("jwks_uri"), str):
                if str(metadata.get("issuer")).rstrip("/") != issuer:
                    raise CredentialError(f"it calls itself {metadata.get('issuer')!r:.200}")
                return {**metadata, "_url": url}
        raise CredentialError(f"there is no metadata with a jwks_uri at {urls[0]}")

    async def _get(self, url: str) -> Json:
        request = PreparedRequest("GET", *split_url(url), withheld=None)
        status, answer = await adrive(exchange(self._reach(Scheme("", "header", "")), request))
        return answer if status == 200 else {}

    def _reach(self, scheme: Scheme) -> Issuer:
        return Issuer(scheme, self.issuer, self._session, self._policy, Deadline.after(_SECONDS_TO_ANSWER))
