"""Serving the page on loopback."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import uvicorn

from adapter._importing.plugin import Plugin
from adapter._net.listening import address_of, listen
from adapter._planning.planner import ActionPlanner
from adapter._web.app import create_app
from adapter.chat._chat import Chat
from adapter.chat._storage.storage import Storage

_HOST = "127.0.0.1"


def serve(
    plugins: Sequence[Plugin],
    assistant: Chat | ActionPlanner,
    storage: Storage,
    *,
    planner: ActionPlanner | None = None,
    review: Callable[[Plugin], Any] | None = None,
    port: int,
    budget: int,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` is given the address, with a new token, once it can be opened."""
    token = secrets.token_urlsafe(24)
    app = create_app(plugins, assistant, storage, token=token, budget=budget)
    with listen(_HOST, port) as listener, suppress(KeyboardInterrupt):
        announce(f"{address_of(listener)}/?token={token}")
        # An access log would hold the token.
        config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])
