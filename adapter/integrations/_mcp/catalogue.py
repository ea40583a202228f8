"""The tools that a server offers, and keeping them current while their sources come, go and change."""

from __future__ import annotations

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import mcp.types as types

from adapter._importing.plugin import Plugin
from adapter._tools.toolset import Toolset
from adapter.errors import AdapterError, PluginImportError
from adapter.integrations._mcp.content import listing_of
from adapter.integrations._mcp.store import polling

if TYPE_CHECKING:
    from adapter._planning.planner import ActionPlanner

logger = logging.getLogger("adapter.mcp")
_SECONDS_TO_START = 10
_SECONDS_TO_CHECK = 2
_FIRST_RETRY, _LAST_RETRY = 1.0, 30.0


@dataclass(frozen=True)
class Offer:
    """The tools at one moment. With a `planner`, clients see a search over them, and with `code` write scripts."""

    tools: Toolset
    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    """By the name of their source."""
    planner: ActionPlanner | None = None
    code: bool = False

    def over(self, tools: Toolset) -> Toolset:
        """What a client sees of `tools`, which are this offer's own or one user's view of them."""
        return tools if self.planner is None else self.planner._toolset_over(tools, code=self.code)

    @cached_property
    def shared(self) -> Toolset:
        return self.over(self.tools)

    @cached_property
    def listing(self) -> list[types.Tool]:
        return listing_of(self.shared)

    def warm_up(self) -> None:
        if self.planner is not None:
            with suppress(AdapterError):  # The first search meets the same error, and reports it.
                self.planner.warm_up()


class Catalogue:
    """An offer that never changes."""

    def __init__(self, offer: Offer) -> None:
        self.offer = offer

    async def check(self) -> None:
        """Bring the offer up to date, if that can be done in a moment."""

    def status(self) -> dict[str, str]:
        """For each source: `up`, `stale` if its last description still serves, or `down`."""
        return {}


class _Source:
    def __init__(self, name: str, open: Callable[[], Plugin]) -> None:
        self.name, self.open = name, open
        self.plugin: Plugin | None = None
        self.fingerprint = b""
        self.error: Exception | None = None
        self.next_check = 0.0
        """Before this time, no client's request makes it be imported again."""
        self.wanted, self.tried = threading.Event(), threading.Event()


class LiveCatalogue(Catalogue):
    """Imports each source in a thread of its own: again while it is down, and then to see whether it has changed.

    Args:
        sources: Each one's name, and a function that imports it.
        make_offer: Makes an offer of the plugins that are up.
        reload_seconds: The time between two imports of a source that is up. With None, it is imported once.
    """

    def __init__(
        self,
        sources: Iterable[tuple[str, Callable[[], Plugin]]],
        make_offer: Callable[[dict[str, Plugin]], Offer],
        reload_seconds: float | None,
    ) -> None:
        super().__init__(Offer(Toolset()))
        self._sources: list[_Source] = []
        for position, (name, open) in enumerate(sources, 1):
            is_taken = any(source.name == name for source in self._sources)
            self._sources.append(_Source(f"{name} ({position})" if is_taken else name, open))
        self._make_offer, self._reload_seconds = make_offer, reload_seconds
        self.on_change: Callable[[], None] = lambda: None
        """Called in a source's thread, after the offer has changed."""
        self._publishing = threading.Lock()
        self._is_started = self._is_closed = False

    def start(self, *, may_be_empty: bool) -> None:
        """Wait for the first imports. Raises the error of a source that is wrong, as opposed to out of reach."""
        for source in self._sources:
            threading.Thread(target=self._watch, args=(source,), name="adapter source", daemon=True).start()
        self._wait_for_first_tries(may_be_empty)
        can_serve = may_be_empty or bool(self._plugins())
        for source in self._sources:
            if source.error and not (can_serve and _is_outage(source.error)):
                raise source.error
        with self._publishing:
            self._publish()
            self._is_started = True

    def report(self) -> None:
        """Log each source that has not come up."""
        for source in self._sources:
            if source.error:
                _report(source)
            elif source.plugin is None:
                logger.warning("%s has not answered yet.", source.name)

    def close(self) -> None:
        self._is_closed = True
        for source in self._sources:
            source.wanted.set()
            if source.plugin:
                source.plugin.close()

    async def check(self) -> None:
        now = time.monotonic()
        due = [source for source in self._sources if source.tried.is_set() and source.next_check < now]
        for source in due:
            source.tried.clear()
            source.wanted.set()
        async for _ in polling(_SECONDS_TO_CHECK):
            if all(source.tried.is_set() for source in due):
                return

    def status(self) -> dict[str, str]:
        status = {}
        for source in self._sources:
            if source.plugin is None:
                status[source.name] = "down"
            else:
                status[source.name] = "stale" if source.error else "up"
        return status

    def _wait_for_first_tries(self, may_be_empty: bool) -> None:
        """A source that hangs is left behind, if there is anything to serve without it."""
        patience = time.monotonic() + _SECONDS_TO_START
        for source in self._sources:
            while not source.tried.wait(0.1):
                if time.monotonic() > patience and (may_be_empty or self._plugins()):
                    return

    def _publish(self) -> None:
        self.offer = self._make_offer(self._plugins())
        threading.Thread(target=self.offer.warm_up, name="adapter warm-up", daemon=True).start()

    def _plugins(self) -> dict[str, Plugin]:
        return {source.name: source.plugin for source in self._sources if source.plugin}

    def _watch(self, source: _Source) -> None:
        retry = _FIRST_RETRY
        while not self._is_closed:
            began = time.monotonic()
            self._try(source)
            pause = self._reload_seconds
            if source.error:
                pause = min(retry, pause or retry)
                retry = min(retry * 2, _LAST_RETRY)
            else:
                retry = _FIRST_RETRY
            # However often clients list the tools, importing takes a small share of the time.
            rest = max(_FIRST_RETRY, 20 * (time.monotonic() - began))
            source.next_check = time.monotonic() + rest if pause else float("inf")
            source.wanted.clear()
            source.tried.set()
            source.wanted.wait(pause)

    def _try(self, source: _Source) -> None:
        earlier = source.error
        try:
            self._import(source)
            source.error = None
        except Exception as error:  # Whatever a source does, the others go on.
            source.error = error
        if self._is_started and str(source.error) != str(earlier):
            _report(source)

    def _import(self, source: _Source) -> None:
        plugin = source.open()
        fingerprint = _fingerprint(plugin) if self._reload_seconds else b""
        if source.plugin and fingerprint == source.fingerprint:
            plugin.close()
            return
        with self._publishing:
            replaced, source.plugin = source.plugin, plugin
            try:
                if self._is_started:
                    self._publish()
            except Exception:
                source.plugin = replaced
                plugin.close()
                raise
            source.fingerprint = fingerprint
        if replaced:
            replaced.close()
            logger.info("%s has changed.", source.name)
        self.on_change()


def _report(source: _Source) -> None:
    if source.error is None:
        logger.info("%s is up.", source.name)
    elif source.plugin is None:
        logger.warning("%s is down, and will be tried again. %s", source.name, source.error)
    else:
        logger.warning("%s keeps its last description. %s", source.name, source.error)


def _is_outage(error: Exception) -> bool:
    """Whether a server is at fault: it cannot be reached, or sends something else, such as a maintenance page."""
    return isinstance(error, PluginImportError) and "://" in error.source


def _fingerprint(plugin: Plugin) -> bytes:
    """Changes with the descriptions, overlays applied, and with what a manifest adds to them."""
    documents = [api.document.root for api in plugin._apis]
    return hashlib.sha256(json.dumps([documents, repr(plugin.manifest)], default=str).encode()).digest()
