"""An MCP server for a set of tools, on the official `mcp` package."""

from typing import Any

from adapter._tools.toolset import ToolSource
from adapter.errors import needs_extra
from adapter.integrations._bridge import toolset_of

with needs_extra("mcp"):
    from mcp.server import NotificationOptions, Server
    from mcp.server.stdio import stdio_server

    from adapter.integrations._mcp.catalogue import Catalogue, Offer
    from adapter.integrations._mcp.handlers import Handlers
    from adapter.integrations._mcp.server import check_server, server_for
    from adapter.integrations._mcp.store import MemoryStore

__all__ = ["mcp_server", "serve_stdio"]


def mcp_server(
    *sources: ToolSource, allow_writes: bool = False, name: str | None = None, instructions: str | None = None
) -> Server[Any]:
    """Make an MCP server that offers these tools. Run it with `serve_stdio`, or with `mcp_http.http_app`.

    The client's user confirms each consequential call. Where the client cannot ask, the call is refused.

    Args:
        *sources: Plugins, toolsets and tools.
        allow_writes: Run consequential calls without asking.
        name: The server's name. By default, the plugins' names.
        instructions: What the client's model is told about the server. By default, the plugins' descriptions.
    """
    tools = toolset_of(sources)
    return server_for(Handlers(Catalogue(Offer(tools)), MemoryStore(), allow_writes=allow_writes), name, instructions)


async def serve_stdio(server: Server[Any]) -> None:
    """Serve one client on stdin and stdout, until it leaves.

    Args:
        server: What `mcp_server` returned.
    """
    check_server("serve_stdio", server)
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, options)
