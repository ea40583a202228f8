"""Serving the page on loopback."""

import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

import uvicorn

from adapter._importing.plugin import Plugin
from adapter._net.listening import address_of, listen
from adapter._planning.planner import ActionPlanner
from adapter._web.app import PageApp, create_app
from adapter._web.catalogue import Reviewer
from adapter.chat._chat import Chat
from adapter.chat._storage.storage import Storage

_HOST = "127.0.0.1"


def serve(
    plugins: Sequence[Plugin],
    assistant: Chat | ActionPlanner,
    storage: Storage,
    *,
    planner: ActionPlanner | None = None,
    review: Reviewer | None = None,
    port: int,
    budget: int,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` is given the address, with a new token, once it can be opened."""
    token = secrets.token_urlsafe(24)
    with listen(_HOST, port) as listener, suppress(KeyboardInterrupt):
        server = _Server(
            create_app(plugins, assistant, storage, token=token, planner=planner, review=review, budget=budget)
        )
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
