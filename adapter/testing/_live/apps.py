"""An ASGI or WSGI app in this process, in the place of a server."""

import inspect
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import httpx


class InProcess:
    """Every request through `client` goes to the app, whatever host it names. An exception in the app is a 500."""

    origin = "http://localhost"

    def __init__(self, app: Any) -> None:
        self._app = app
        self._is_asgi = any(map(inspect.iscoroutinefunction, (app, type(app).__call__)))
        transport = httpx.MockTransport(self._ask_asgi if self._is_asgi else self._ask_wsgi)
        self.client = httpx.Client(transport=transport)
        self._lock, self._users, self._stack = threading.Lock(), 0, ExitStack()
        self._asgi_client: Any = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """An ASGI app's lifespan."""
        with self._lock:
            if self._is_asgi and not self._users:
                from starlette.testclient import TestClient

                client = TestClient(self._asgi, self.origin, raise_server_exceptions=False, follow_redirects=False)
                self._asgi_client = self._stack.enter_context(client)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._stack.close()

    async def _asgi(self, scope: Any, receive: Any, send: Any) -> None:
        """The app, with a lifespan that does nothing if it has none of its own, as Django's has not."""
        if scope["type"] != "lifespan":
            await self._app(scope, receive, send)
            return
        answered = []

        async def answer(message: Any) -> None:
            answered.append(message)
            await send(message)

        try:
            await self._app(scope, receive, answer)
        except Exception:
            if answered:
                raise
        if not answered:
            await send({"type": "lifespan.startup.complete"})
            while (await receive())["type"] != "lifespan.shutdown":
                pass
            await send({"type": "lifespan.shutdown.complete"})

    def _wsgi(self, environ: dict[str, Any], start_response: Any) -> Any:
        """WSGI wants the bytes of a path as Latin-1, where httpx gives it decoded."""
        return self._app(environ | {"PATH_INFO": environ["PATH_INFO"].encode().decode("latin-1")}, start_response)

    def _ask_asgi(self, request: httpx.Request) -> httpx.Response:
        self._asgi_client.cookies.clear()
        reply = self._asgi_client.request(
            request.method, str(request.url), headers=request.headers.raw, content=request.content
        )
        headers = [(name, value) for name, value in reply.headers.raw if name.decode().lower() != "content-encoding"]
        return httpx.Response(reply.status_code, headers=headers, content=reply.content)

    def _ask_wsgi(self, request: httpx.Request) -> httpx.Response:
        try:
            reply = httpx.WSGITransport(self._wsgi, raise_app_exceptions=False).handle_request(request)
            reply.read()
        except Exception as error:
            return httpx.Response(500, text=f"The app raised {error!r}")
        return reply
