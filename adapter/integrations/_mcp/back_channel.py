"""A way to ask clients of protocol 2025-11-25 and earlier over stateless HTTP.

Such a client says what it can do once, when it connects. It expects a question as an event in the reply to its call,
and posts the answer as a request of its own. The SDK joins the three by a session in one process's memory. Here the
session id spells what the client can do, and the answer goes through the store, so each may reach any worker.
"""

import asyncio
import hashlib
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import mcp.types as types
from pydantic import ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapter.integrations._mcp.store import Store, polling

SECONDS_TO_ANSWER = 600
SCOPE_KEY = "adapter.back_channel"
_SESSION_HEADER = "mcp-session-id"
_LARGEST_MESSAGE = 65_536
_SECONDS_TO_COLLECT = 60
_SECONDS_BETWEEN_KEEPALIVES = 15
_EVENT_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def modes_of(capabilities: types.ClientCapabilities | None) -> frozenset[str]:
    """The kinds of question that a client can put: `form` and `url`."""
    if capabilities is None or capabilities.elicitation is None:
        return frozenset()
    if capabilities.elicitation.url is None:
        return frozenset({"form"})  # A client that names no mode has forms, as all had before there were modes.
    if capabilities.elicitation.form is None:
        return frozenset({"url"})
    return frozenset({"form", "url"})


def user_of(scope: Mapping[str, Any]) -> str:
    """Who signed in for an HTTP request. Empty on a server without sign-in."""
    token = getattr(scope.get("user"), "access_token", None)
    return token.subject if token else ""


class BackChannelMiddleware:
    """Gives each request a `BackChannel`."""

    def __init__(self, app: ASGIApp, store: Store) -> None:
        self._app, self._store = app, store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        channel = scope[SCOPE_KEY] = BackChannel(scope, receive, send, self._store)
        await self._app(scope, channel.receive, channel.send)


class BackChannel:
    """One HTTP request, between the web server and the SDK. It acts only on what the SDK has accepted."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, store: Store) -> None:
        self._receive, self._send, self._store = receive, send, store
        self._user = user_of(scope)
        self._session = Headers(scope=scope).get(_SESSION_HEADER, "")
        self._body = b""
        self._is_streaming = False

    @property
    def modes(self) -> frozenset[str]:
        return frozenset(self._session.split(".")[:-1])

    async def receive(self) -> Message:
        message = await self._receive()
        if len(self._body) <= _LARGEST_MESSAGE:
            self._body += message.get("body", b"")[: _LARGEST_MESSAGE + 1]
        return message

    async def send(self, message: Message) -> None:
        if self._is_streaming:
            # The SDK's reply is one JSON value, which now has to be the stream's last event.
            if message["type"] == "http.response.body":
                await self._send({"type": "http.response.body", "body": _event(message["body"])})
            return
        if message.get("status") == 202:
            await self._pass_on_answer()
        elif message.get("status") == 200 and b'"initialize"' in self._body:
            self._start_session(MutableHeaders(scope=message))
        await self._send(message)

    async def ask(self, call_id: types.RequestId | None, question: types.ElicitRequestParams) -> types.ElicitResult:
        """Send a question and wait. One that the client gives up, or leaves open too long, counts as dismissed."""
        mailbox = self._mailbox(call_id)
        question_id = f"{mailbox}.{secrets.token_urlsafe(12)}"
        params = question.model_dump(mode="json", by_alias=True, exclude_none=True)
        await self.emit({"id": question_id, "method": "elicitation/create", "params": params})
        disconnected = asyncio.ensure_future(self._receive())
        next_keepalive = _SECONDS_BETWEEN_KEEPALIVES
        try:
            async for waited in polling(SECONDS_TO_ANSWER):
                text = await asyncio.to_thread(self._store.take, self._user, mailbox)
                posted = json.loads(text or "{}")
                if posted.get("id") == question_id:
                    return types.ElicitResult.model_validate(posted.get("result"))
                if disconnected.done() or posted.get("method") == "notifications/cancelled":
                    break
                if waited > next_keepalive:
                    next_keepalive += _SECONDS_BETWEEN_KEEPALIVES
                    await self._write(b": waiting\n\n")
        finally:
            disconnected.cancel()
        return types.ElicitResult(action="cancel")

    async def emit(self, message: dict[str, Any]) -> None:
        """Send a message ahead of the reply, which makes the reply a stream of events."""
        if not self._is_streaming:
            self._is_streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _EVENT_STREAM})
        await self._write(_event(json.dumps({"jsonrpc": "2.0", **message}).encode()))

    async def _write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    def _start_session(self, headers: MutableHeaders) -> None:
        with suppress(ValidationError):
            request = types.InitializeRequest.model_validate_json(self._body)
            if modes := modes_of(request.params.capabilities):
                headers[_SESSION_HEADER] = ".".join([*sorted(modes), secrets.token_urlsafe(24)])

    async def _pass_on_answer(self) -> None:
        """Leave an answer, or a call's cancellation, for the worker that waits for it."""
        if not self._session or len(self._body) > _LARGEST_MESSAGE:
            return
        posted = json.loads(self._body)
        if posted.get("method") == "notifications/cancelled":
            mailbox = self._mailbox((posted.get("params") or {}).get("requestId"))
        elif "method" not in posted:
            mailbox = str(posted.get("id")).partition(".")[0]
        else:
            return
        if mailbox.startswith("answer-") and mailbox.isprintable() and len(mailbox) == len(self._mailbox(None)):
            await asyncio.to_thread(self._store.put, self._user, mailbox, json.dumps(posted), _SECONDS_TO_COLLECT)

    def _mailbox(self, call_id: object) -> str:
        """The name under which the store holds what the client says about one of its calls."""
        return "answer-" + hashlib.sha256(json.dumps([self._session, call_id]).encode()).hexdigest()[:32]


def _event(data: bytes) -> bytes:
    return b"event: message\ndata: " + data + b"\n\n"
