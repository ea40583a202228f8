"""The server on this machine to which a browser comes back after a login (RFC 8252)."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from typing import Any, Self

from adapter._auth.tokens import Login
from adapter._flow import start_thread
from adapter._net import query
from adapter._net.listening import listen
from adapter._net.urls import split_url
from adapter.errors import CredentialError

_LISTEN_ON = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"}


class CallbackServer:
    """It listens within a `with` block.

    Args:
        redirect_uri: A loopback URL. For port 0 a free port is taken.

    Raises:
        CredentialError: The URL is not on loopback.
        NetworkError: Its port cannot be had.
    """

    def __init__(self, redirect_uri: str) -> None:
        origin, target = split_url(redirect_uri)
        if origin.scheme != "http" or origin.host not in _LISTEN_ON:
            raise CredentialError(f"The redirect URI must be on http://127.0.0.1 or http://localhost, not on {origin}")
        listener = listen(_LISTEN_ON[origin.host], origin.port)
        if origin.port == 0:
            redirect_uri = f"{origin._replace(port=listener.getsockname()[1])}{target}"
        self.redirect_uri = redirect_uri
        self._server = _Server(listener.getsockname(), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = listener
        self._server.callbacks, self._server.state = SimpleQueue(), secrets.token_hex()

    def __enter__(self) -> Self:
        start_thread(self._server.serve_forever, 0.05, daemon=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def expect(self, login: Login) -> None:
        """Take only this login's callback, so that a stale tab or another program cannot end the wait."""
        self._server.state = login.state

    @contextmanager
    def callback(self, seconds: float) -> Iterator[str]:
        """Wait for the browser, and give the URL that it came to. It is told how the block ended."""
        try:
            target, page, shown = self._server.callbacks.get(timeout=seconds)
        except Empty:
            raise CredentialError(f"Nobody came back to {self.redirect_uri} within {seconds:g} seconds") from None
        try:
            yield target
            page.set_result((200, "You are logged in, and can close this tab."))
        finally:
            if not page.done():
                page.set_result((400, "The login failed. The terminal says why."))
            with suppress(TimeoutError):
                shown.result(2)


class _Server(ThreadingHTTPServer):
    state: str
    callbacks: SimpleQueue[tuple[str, Future[tuple[int, str]], Future[None]]]

    def handle_error(self, *_: Any) -> None:
        """A browser may hang up at any time."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        state = query.values_of(self.path).get("state", "")
        if not secrets.compare_digest(state.encode(), self.server.state.encode()):
            self._answer(400, "This is not the login that the terminal is waiting for.")
            return
        page: Future[tuple[int, str]] = Future()
        shown: Future[None] = Future()
        self.server.callbacks.put((self.path, page, shown))
        self._answer(*page.result())
        shown.set_result(None)

    def _answer(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: Any) -> None:
        """The request line holds the code."""
