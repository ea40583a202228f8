"""Who may call the plugin."""

import re
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, HTTPException, params
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def bearer_token(token: str) -> params.Depends:
    """A dependency that answers 401 unless the request carries `token`."""
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("The token must be one or more ASCII characters, with no spaces")
    scheme = HTTPBearer(scheme_name="bearer", auto_error=False)

    async def require(given: Annotated[HTTPAuthorizationCredentials | None, Depends(scheme)]) -> None:
        if given is None or not compare_digest(given.credentials.encode(), token.encode()):
            raise HTTPException(401, "The bearer token is missing or wrong.", {"WWW-Authenticate": "Bearer"})

    return params.Depends(require)


class OwnHostOnly:
    """Refuses a request meant for another host: that is how a web page reaches a loopback server (DNS rebinding)."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            host = re.sub(r":[0-9]{1,5}$", "", Headers(scope=scope).get("host", "")).lower()
            listening_on, _ = scope.get("server") or (None, None)
            if host not in (*_LOOPBACK, listening_on):
                refusal = JSONResponse({"detail": "The Host header names another server."}, 400)
                return await refusal(scope, receive, send)
        return await self.app(scope, receive, send)
