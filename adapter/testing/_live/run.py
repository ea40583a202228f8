"""What the tests of a run share, and the one way by which their requests leave."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from adapter._flow import Flow
from adapter._net.redaction import redact
from adapter.errors import LimitExceeded, NetworkError
from adapter.testing._baseline import Baseline
from adapter.testing._contract.mismatches import brief
from adapter.testing._live.exchange import Exchange, Reply


@dataclass
class Run:
    """The options and the findings of one run, over any number of plugins."""

    allow_writes: bool = False
    strict: bool = False
    baseline: Baseline | None = None
    found: dict[str, list[str]] = field(default_factory=dict)
    """The faults of each operation that was tried, as a baseline lists them."""
    left_behind: list[str] = field(default_factory=list)
    secrets: tuple[str, ...] = ()
    """Every secret sent so far. A server may quote one in a later reply."""
    serial: Iterator[int] = field(default_factory=count)
    has_just_crashed: bool = False
    listings: dict[Hashable, Any] | None = None
    """The lists that have been fetched, where the tests share them."""
    _busy: int = 0
    _cleaning: int = 0
    _interruption: BaseException | None = None

    def share_listings(self) -> None:
        """For tests that follow each other at once: unless they write, a list need be fetched only once."""
        if not self.allow_writes:
            self.listings = {}

    def interrupt(self, interruption: BaseException) -> None:
        """For a signal handler: raise this, but not in the middle of a write. A second one never waits."""
        if not self._busy or self._interruption is not None:
            self._interruption = None
            raise interruption
        self._interruption = interruption

    def stop_waiting(self) -> None:
        """For a timer: raise the interruption that still waits for a write, unless that is part of the clean-up."""
        if self._interruption is not None and not self._cleaning:
            self.interrupt(self._interruption)

    @contextmanager
    def cleaning(self) -> Iterator[None]:
        self._cleaning += 1
        try:
            yield
        finally:
            self._cleaning -= 1

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            if self._interruption is not None and not self._busy:
                self.interrupt(self._interruption)

    def shown(self, reply: Reply) -> str:
        """A reply's status, and for any but a success what it says, without secrets."""
        said = None
        if reply.status >= 400:
            said = reply.body
        elif reply.status >= 300:
            said = reply.headers.get("location")
        return f"{reply.status} {brief(redact(said, self.secrets), 200)}" if said else str(reply.status)


class NoReply(Exception):
    """A request may have arrived, but no whole reply came."""


class Sender:
    """Sends and counts the requests of one operation's test."""

    def __init__(self, run: Run) -> None:
        self.run, self.requests = run, 0

    def send(self, exchange: Exchange) -> Flow[Reply]:
        """Raises `NoReply`, or `NetworkError` where the server cannot be reached at all."""
        follows_crash, self.run.has_just_crashed = self.run.has_just_crashed, False
        try:
            reply = yield from exchange.send()
        except (NetworkError, LimitExceeded) as error:
            if isinstance(error, NetworkError) and not error.maybe_sent:
                raise
            # After a 500 some servers drop the connection, just as the next request takes it.
            if isinstance(error, NetworkError) and follows_crash:
                return (yield from self.send(exchange))
            self.requests += 1
            raise NoReply(str(error)) from error
        self.requests += 1
        self.run.has_just_crashed = reply.status == 500
        if reply.secrets:
            self.run.secrets = tuple({*self.run.secrets, *reply.secrets})
        return reply
