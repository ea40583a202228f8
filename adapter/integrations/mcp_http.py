"""An MCP server over stateless streamable HTTP, for this machine alone or for holders of a token."""

from collections.abc import Sequence
from typing import Any

from adapter.errors import needs_extra

with needs_extra("mcp"):
    from mcp.server import Server
    from starlette.applications import Starlette

    from adapter.integrations._mcp.http import app_for
    from adapter.integrations._mcp.server import check_server
    from adapter.integrations._mcp.store import MemoryStore

__all__ = ["http_app"]


def http_app(server: Server[Any], *, token: str | None = None, allowed_origins: Sequence[str] = ()) -> Starlette:
    """Make an ASGI app that serves MCP at `/mcp`, and says at `/health` that it is running.

    Args:
        server: What `mcp_server` returned.
        token: What each request must carry as `Authorization: Bearer`. With none, only programs on this machine are
            answered.
        allowed_origins: The web pages that may use it, such as `https://app.example.com`. Those of this machine
            always may.

    Raises:
        CredentialError: The token is empty, or cannot stand in a header.
    """
    check_server("http_app", server)
    origins = [allowed_origins] if isinstance(allowed_origins, str) else allowed_origins
    return app_for(server, MemoryStore(), token=token, allowed_origins=origins)
