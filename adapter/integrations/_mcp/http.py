"""The ASGI app around a server: who gets in, and the health route."""

import asyncio
import ipaddress
import re
from collections.abc import Sequence
from secrets import compare_digest
from typing import Any, NamedTuple

from mcp.server import Server
from mcp.server.auth.provider import TokenVerifier
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from adapter._tools.call_log import acting_for, log_call
from adapter.errors import CredentialError, NetworkError, StorageError
from adapter.integrations._mcp.back_channel import BackChannelMiddleware
from adapter.integrations._mcp.catalogue import Catalogue, logger
from adapter.integrations._mcp.store import Store

_OWN_HOSTS = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]
_HEALTH = "/health"


class SignIn(NamedTuple):
    """What makes a server an OAuth resource server."""

    settings: AuthSettings
    verifier: TokenVerifier
    routes: list[Route]
    origin: str
    """Where clients reach the server."""


def app_for(
    server: Server[Any],
    store: Store,
    catalogue: Catalogue | None = None,
    *,
    token: str | None = None,
    sign_in: SignIn | None = None,
    allowed_origins: Sequence[str] = (),
) -> Starlette:
    """Callers are those who sign in, or who hold the `token`, or else programs on this machine."""
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise CredentialError("The bearer token must be one or more ASCII characters, with no spaces")
    origins = [origin.rstrip("/").lower() for origin in allowed_origins]
    own_origins = [f"http://{host}" for host in _OWN_HOSTS]
    if sign_in:
        own_origins.append(sign_in.origin)
    security = TransportSecuritySettings(
        # A page that rebinds its name to this machine has no token; and behind a proxy, the host is the proxy's.
        validate_host=token is None and sign_in is None,
        allowed_hosts=_OWN_HOSTS,
        allowed_origins=[*origins, *own_origins],
    )

    async def health(request: Request) -> Response:
        return await _health(store, catalogue)

    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        transport_security=security,
        auth=sign_in.settings if sign_in else None,
        token_verifier=sign_in.verifier if sign_in else None,
        custom_starlette_routes=[Route(_HEALTH, health), *(sign_in.routes if sign_in else [])],
    )
    app.user_middleware.append(Middleware(BackChannelMiddleware, store))  # Innermost, where the user is known.
    app.add_middleware(_Gate, token, sign_in is not None)
    if origins:
        exposed = ["Mcp-Session-Id", "WWW-Authenticate"]
        app.add_middleware(CORSMiddleware, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=exposed)
    return app


def log_failed_sign_in(reason: str, user: str = "") -> None:
    with acting_for(user or None):
        log_call("", "sign-in failed", reason=reason)


async def _health(store: Store, catalogue: Catalogue | None) -> Response:
    """A source that is down is down for every worker, so it is no reason to take this one out of service."""
    sources = catalogue.status() if catalogue else {}
    try:
        await asyncio.to_thread(store.check)
    except StorageError as error:
        logger.error("%s", error)
        return JSONResponse({"status": "the database failed", "sources": sources}, 503)
    is_whole = all(status == "up" for status in sources.values())
    return JSONResponse({"status": "ok" if is_whole else "degraded", "sources": sources})


class _Gate:
    def __init__(self, app: ASGIApp, token: str | None, has_sign_in: bool) -> None:
        self._app, self._token, self._has_sign_in = app, token, has_sign_in

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        try:
            await (refusal or self._app)(scope, receive, send)
        except NetworkError as error:
            # On a 401 the client would throw away a token that may be good.
            log_failed_sign_in(str(error))
            await JSONResponse({"error": "The identity provider cannot be reached."}, 503)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        if self._has_sign_in:
            if path == "/mcp" and scheme.lower() != "bearer":
                log_failed_sign_in("there is no token")  # The SDK refuses it.
            return None
        if self._token is None:
            if request.client is None or _is_loopback(request.client.host):
                return None
            log_failed_sign_in("the request is from another machine")
            return JSONResponse({"error": "With no token, only this machine is served."}, 403)
        if path == _HEALTH or (
            scheme.lower() == "bearer" and compare_digest(given.strip().encode(), self._token.encode())
        ):
            return None
        log_failed_sign_in("the token is missing or wrong")
        return JSONResponse({"error": "The bearer token is missing or wrong."}, 401, {"WWW-Authenticate": "Bearer"})


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
