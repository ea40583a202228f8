"""Who may reach the page, and what the page may load."""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapter._web.document import Document


class Guard:
    """Admits only requests that carry `token`, for this server, from its own page.

    The token is never a cookie: a browser would also hand that to every other server on loopback.
    """

    def __init__(self, app: ASGIApp, token: str, document: Document) -> None:
        self.app, self._token, self._refusal_page = app, token, document.refusal
        self._headers = {
            "Content-Security-Policy": document.policy,
            "Cache-Control": "no-store",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "X-DNS-Prefetch-Control": "off",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        refusal = scope["type"] != "lifespan" and self._refusal(HTTPConnection(scope))
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "").lower()
        # Any port will do, so that the page can be reached through a forwarded one.
        if (host.rpartition(":")[0] or host) not in ("127.0.0.1", "localhost"):
            return JSONResponse({"detail": "The Host header names another server."}, 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"detail": "Pages of other origins may not call this server."}, 403)
        given = request.query_params.get("token") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if compare_digest(given.encode(errors="replace"), self._token.encode()):
            return None
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(self._refusal_page, 403)
        return JSONResponse({"detail": "The token is missing or old. Open the address that was printed."}, 403)
