"""`adapter mcp`."""

from __future__ import annotations

import functools
import gc
import json
import logging
import os
import signal
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from logging.handlers import WatchedFileHandler
from typing import TYPE_CHECKING, Any

import click

from adapter import Plugin, Toolset
from adapter._cli.models import embedder_options
from adapter._cli.output import note
from adapter._cli.sources import Opener, source_options, warn_of_missing_credentials
from adapter._importing.loading import is_config
from adapter._models.embeddings.embedder import EmbedderChoice
from adapter._net.listening import address_of, listen
from adapter._net.urls import LOOPBACK_HOSTS
from adapter._tools.definitions.providers import MOST_TOOLS_IN_A_REQUEST
from adapter.errors import needs_extra

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from adapter._importing.config import Config
    from adapter.integrations._mcp.catalogue import LiveCatalogue, Offer

_TOKEN, _DATABASE = "ADAPTER_MCP_TOKEN", "ADAPTER_MCP_DATABASE"
_USUAL_PORT = 8000
_USUAL_RELOAD_SECONDS = 30
# With asyncio's handful, searches that wait for their index would hold up every use of the database.
_MOST_THREADS = 256
# The SDK copies a tool list several times, and at Python's 700 the collector would scan each copy again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@dataclass(frozen=True)
class _Options:
    sources: Sequence[str]
    allow_writes: bool
    search: bool
    code: bool
    log: str | None
    http: bool
    host: str | None
    port: int | None
    allowed_origins: Sequence[str]
    embedder: EmbedderChoice
    opener: Opener


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--allow-writes", is_flag=True, help="Run consequential calls without asking the client's user.")
@click.option("--search", is_flag=True, help="Offer two tools in place of all: one searches them, one calls them.")
@click.option("--code", is_flag=True, help="Offer two tools in place of all: one searches them, one runs a script.")
@click.option("--log", metavar="FILE", help="Append each call, refusal and failed sign-in as JSON; - is stderr.")
@click.option("--http", is_flag=True, help=f"Serve streamable HTTP at /mcp. {_TOKEN} sets a bearer token.")
@click.option("--host", metavar="ADDRESS", help="For --http (127.0.0.1). Any but loopback needs a token or sign-in.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help=f"For --http ({_USUAL_PORT}); 0 picks one.")
@click.option("--allow-origin", "allowed_origins", metavar="URL", multiple=True, help="For --http: let this page in.")
@embedder_options
@source_options
def command(**given: Any) -> None:
    """Serve the tools of each SOURCE over the Model Context Protocol, on stdio or HTTP.

    The client's user is asked to confirm each call that changes data. Where the client cannot ask, the call is refused.
    With --http, a config file's [mcp] table can make callers sign in.
    """
    options = _Options(**given)
    if not options.http and (options.host is not None or options.port is not None or options.allowed_origins):
        raise click.UsageError("--host, --port and --allow-origin go with --http.")
    config = _server_config(options.sources)
    signs_in = options.http and _names_issuer(config)
    _check_access(options.host, signs_in)
    _start_logging(options.log)
    _load_sdk()
    catalogue = _open_catalogue(options, config, signs_in)
    if options.http:
        _serve_http(options, config, catalogue)
    else:
        _serve_stdio(options, catalogue)


def _server_config(sources: Sequence[str]) -> Config | None:
    """The config file that has an `[mcp]` table."""
    files = [source for source in sources if is_config(source)]
    if not files:
        return None
    from adapter._importing.config import read_config

    configs = [config for config in map(read_config, files) if config.mcp]
    if len(configs) > 1:
        raise click.UsageError("Only one of the config files may have an [mcp] table.")
    return configs[0] if configs else None


def _names_issuer(config: Config | None) -> bool:
    return bool(config and config.mcp and config.mcp.issuer)


def _check_access(host: str | None, signs_in: bool) -> None:
    token = os.environ.get(_TOKEN)
    if signs_in and token is not None:
        raise click.UsageError(f"Callers sign in at the issuer that [mcp] names, so {_TOKEN} must not be set.")
    if host not in (None, *LOOPBACK_HOSTS) and not (token or signs_in):
        raise click.UsageError(
            f"Anyone who reaches {host!r} could use your tools: set a bearer token in {_TOKEN}, "
            "or name an issuer in a config file's [mcp] table."
        )


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": time, **vars(record)["call"]})


def _start_logging(file: str | None) -> None:
    handlers: dict[str, logging.Handler] = {"adapter.mcp": _Notes()}
    if file is not None:
        try:
            # This handler opens the file again once it has been rotated.
            handlers["adapter.calls"] = logging.StreamHandler() if file == "-" else WatchedFileHandler(file)
        except OSError as error:
            raise click.FileError(file, error.strerror) from error
        handlers["adapter.calls"].setFormatter(_JsonLines())
    for name, handler in handlers.items():
        logger = logging.getLogger(name)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        click.get_current_context().call_on_close(handler.close)
        click.get_current_context().call_on_close(functools.partial(logger.removeHandler, handler))


def _load_sdk() -> None:
    """Import `mcp` with as little work as can be. The command owns its process, and so may tune the collector."""
    from pydantic import BaseModel

    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    click.get_current_context().call_on_close(lambda: gc.set_threshold(*thresholds))
    # Importing `mcp` builds validators for hundreds of pydantic models, of which a server uses a few.
    BaseModel.model_config["defer_build"] = True
    try:
        import_module("adapter.integrations.mcp")
    finally:
        del BaseModel.model_config["defer_build"]
    gc.freeze()


def _open_catalogue(options: _Options, config: Config | None, signs_in: bool) -> LiveCatalogue:
    from adapter.integrations._mcp.catalogue import LiveCatalogue

    has_config = any(map(is_config, options.sources))
    reload_seconds: float | None = _USUAL_RELOAD_SECONDS if options.http or has_config else None
    if config and config.mcp:
        reload_seconds = config.mcp.reload_seconds
    sources = options.opener.sources(options.sources, logins=not signs_in)
    catalogue = LiveCatalogue(sources, functools.partial(_offer_of, options, len(sources)), reload_seconds)
    click.get_current_context().call_on_close(catalogue.close)
    catalogue.start(may_be_empty=options.http and has_config)
    offer = catalogue.offer
    if not signs_in:  # Those who sign in may bring their own.
        warn_of_missing_credentials(offer.tools)
    if len(offer.shared) > MOST_TOOLS_IN_A_REQUEST:
        note(f"{len(offer.tools):,} tools are more than many models take: narrow them with --include, or use --search.")
    return catalogue


def _offer_of(options: _Options, source_count: int, plugins: dict[str, Plugin]) -> Offer:
    from adapter.integrations._mcp.catalogue import Offer

    if len(plugins) == source_count:  # Until then, a glob that fits nothing may be meant for a source that is down.
        options.opener.check_choices()
    tools = Toolset(*plugins.values())
    if not (options.search or options.code):
        return Offer(tools, plugins)
    from adapter import ActionPlanner

    return Offer(tools, plugins, ActionPlanner(tools, embedder=options.embedder), options.code)


def _serve_stdio(options: _Options, catalogue: LiveCatalogue) -> None:
    from adapter.integrations._mcp.handlers import Handlers
    from adapter.integrations._mcp.server import server_for
    from adapter.integrations._mcp.store import MemoryStore
    from adapter.integrations.mcp import serve_stdio

    server = server_for(Handlers(catalogue, MemoryStore(), allow_writes=options.allow_writes))
    # The SDK reads stdin in a thread that cannot be cancelled, so Ctrl-C would wait for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    note(f"Serving on stdio. Tools: {len(catalogue.offer.tools):,}.", dim=True)
    catalogue.report()
    _run(serve_stdio(server))


def _serve_http(options: _Options, config: Config | None, catalogue: LiveCatalogue) -> None:
    import uvicorn

    callers = "holders of the token" if os.environ.get(_TOKEN) else "this machine only"
    if _names_issuer(config):
        callers = "those who sign in"
    with listen(options.host or "127.0.0.1", _USUAL_PORT if options.port is None else options.port) as listener:
        url = f"{address_of(listener)}/mcp"
        app = _http_app(options, config, catalogue, url)
        note(f"Serving at {url}, to {callers}.")
        catalogue.report()
        _run(uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).serve([listener]))


def _run(serving: Coroutine[Any, Any, None]) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        runner.run(serving)


def _http_app(options: _Options, config: Config | None, catalogue: LiveCatalogue, url: str) -> Starlette:
    from adapter.integrations._mcp.handlers import Handlers
    from adapter.integrations._mcp.http import app_for
    from adapter.integrations._mcp.server import server_for
    from adapter.integrations._mcp.store import MemoryStore, Store

    table = config.mcp if config else None
    store: Store = MemoryStore()
    sign_in = connecting = None
    if os.environ.get(_DATABASE) or (table and (table.issuer or table.database)):
        with needs_extra("team"):
            from adapter.integrations._mcp import team
        store = shared = team.open_store(config)
        if config and _names_issuer(config):
            sign_in, connecting = team.set_up_sign_in(config, shared, catalogue, url)
    server = server_for(Handlers(catalogue, store, allow_writes=options.allow_writes, connecting=connecting))
    origins = [*options.allowed_origins, *(table.allowed_origins if table else [])]
    return app_for(server, store, catalogue, token=os.environ.get(_TOKEN), sign_in=sign_in, allowed_origins=origins)
