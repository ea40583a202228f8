"""The SDK's `Server` around our handlers."""

import asyncio
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import mcp.types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from adapter.errors import ArgumentError
from adapter.integrations._mcp.catalogue import LiveCatalogue
from adapter.integrations._mcp.content import instructions_for, name_of
from adapter.integrations._mcp.handlers import Handlers


def server_for(handlers: Handlers, name: str | None = None, instructions: str | None = None) -> Server[Any]:
    tools = handlers.catalogue.offer.tools
    server: Server[Any] = Server(
        name or name_of(tools),
        version=_own_version(),
        instructions=instructions_for(tools) if instructions is None else instructions,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        # Only a schema that maps arguments to headers matters here; without this, each HTTP call lists every tool.
        get_tool_input_schema=lambda name: None,
    )
    if isinstance(handlers.catalogue, LiveCatalogue):
        handlers.catalogue.on_change = _Announcer(server, handlers).announce
    return server


def check_server(function: str, server: object) -> None:
    if not isinstance(server, Server):
        raise ArgumentError(function, [f"a {type(server).__name__} is no server: pass it to mcp_server first"])


def _own_version() -> str:
    try:
        return version("openapi-plugin-adapter")
    except PackageNotFoundError:
        return "unknown"


class _Announcer:
    """Tells clients that the tools have changed: those that listen for it, and an older one on stdio."""

    def __init__(self, server: Server[Any], handlers: Handlers) -> None:
        self._server, self._handlers = server, handlers
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._older_client: ServerSession | None = None
        server.add_request_handler("tools/list", types.PaginatedRequestParams, self._on_list)
        server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._on_listen)

    def announce(self) -> None:
        """Called in a source's thread."""
        self._server.instructions = instructions_for(self._handlers.catalogue.offer.tools)
        if self._loop is not None and not self._loop.is_closed():
            with suppress(RuntimeError):  # The loop has just ended.
                asyncio.run_coroutine_threadsafe(self._send(), self._loop)

    async def _on_list(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        self._loop = asyncio.get_running_loop()
        if context.session.can_send_request:
            self._older_client = context.session
        return await self._handlers.list_tools(context, params)

    async def _on_listen(
        self, context: ServerRequestContext[Any], params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        self._loop = asyncio.get_running_loop()
        return await self._listen(context, params)

    async def _send(self) -> None:
        await self._bus.publish(ToolsListChanged())
        if self._older_client is not None:
            await self._older_client.send_tool_list_changed()
