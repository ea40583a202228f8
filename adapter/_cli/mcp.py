"""`adapter mcp`."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from adapter import Toolset
from adapter._cli.models import embedder_options
from adapter._cli.output import note
from adapter._cli.sources import Opener, source_options
from adapter._models.embeddings.embedder import EmbedderChoice
from adapter._net.listening import address_of, listen
from adapter._spec.parsing import paused_collector
from adapter._tools.definitions.providers import MOST_TOOLS_IN_A_REQUEST

_TOKEN = "ADAPTER_MCP_TOKEN"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_USUAL_PORT = 8000
# The SDK copies a tool list several times, and at Python's 700 the collector would scan each copy again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--allow-writes", is_flag=True, help="Run consequential calls without asking the client's user.")
@click.option("--search", is_flag=True, help="Offer two tools in place of all: one searches them, one calls them.")
@click.option("--http", is_flag=True, help=f"Serve streamable HTTP at /mcp. {_TOKEN} sets a bearer token.")
@click.option("--host", metavar="ADDRESS", help=f"For --http (127.0.0.1). Any but loopback needs {_TOKEN}.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help=f"For --http ({_USUAL_PORT}); 0 picks one.")
@embedder_options
@source_options
def command(
    sources: tuple[str, ...],
    allow_writes: bool,
    search: bool,
    http: bool,
    host: str | None,
    port: int | None,
    embedder: EmbedderChoice,
    opener: Opener,
) -> None:
    """Serve the tools of each SOURCE over the Model Context Protocol, on stdio or HTTP.

    The client's user is asked to confirm each call that changes data. Where the client cannot ask, the call is refused.
    """
    token = os.environ.get(_TOKEN)
    if not http and (host is not None or port is not None):
        raise click.UsageError("--host and --port go with --http.")
    if host not in (None, *_LOOPBACK) and not token:
        raise click.UsageError(f"Anyone who reaches {host!r} could use your tools: set a bearer token in {_TOKEN}.")
    with paused_collector():
        with _models_built_on_first_use():
            from adapter.integrations.mcp import instructions_for, mcp_server, name_of, serve_stdio

        offered = tools = Toolset(*opener.open_all(sources))
        if search:
            from adapter import ActionPlanner

            offered = ActionPlanner(tools, embedder=embedder).as_toolset()
        server = mcp_server(
            offered, allow_writes=allow_writes, name=name_of(tools), instructions=instructions_for(tools)
        )
        # All this lives as long as the process, so no later collection need look at it.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if len(offered) > MOST_TOOLS_IN_A_REQUEST:
        note(f"{len(tools):,} tools are more than many models take: narrow them with --include, or use --search.")
    if http:
        _serve_http(server, host or _LOOPBACK[0], _USUAL_PORT if port is None else port, token)
    else:
        import asyncio

        # The SDK reads stdin in a thread that cannot be cancelled, so Ctrl-C would wait for the next line.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        note(f"Serving on stdio. Tools: {len(tools):,}.", dim=True)
        asyncio.run(serve_stdio(server))


@contextmanager
def _models_built_on_first_use() -> Iterator[None]:
    """Importing `mcp` builds validators for hundreds of pydantic models, of which a server uses a few."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]


def _serve_http(server: Any, host: str, port: int, token: str | None) -> None:
    import uvicorn

    from adapter.integrations.mcp_http import http_app

    app = http_app(server, token=token)
    with listen(host, port) as listener:
        address = f"{address_of(listener)}/mcp"
        note(f"Serving at {address}, to {'holders of the token' if token else 'this machine only'}.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).run([listener])
