"""Serving the page on loopback."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from adapter._net.listening import address_of, listen
from adapter._web.app import PageApp

_HOST = "127.0.0.1"


def serve(make_app: Callable[..., PageApp], port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `make_app` is given a new `token`, and `announce` the address once it can be opened."""
    token = secrets.token_urlsafe(24)
    with listen(_HOST, port) as listener, suppress(KeyboardInterrupt):
        server = _Server(make_app(token=token))
        announce(f"{address_of(listener)}/?token={token}")
        server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, app: PageApp) -> None:
        # An access log would hold the token.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", lifespan="off", timeout_graceful_shutdown=3
        )
        super().__init__(config)
        self._app = app

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn would cancel the requests that are still waiting, and print a traceback for each."""
        await self._app.close()
        await super().shutdown(sockets)
