"""A request for a token that runs to its end, whoever stops waiting for it.

A refresh token may work only once. If a timeout, a cancellation or Ctrl-C dropped the reply that holds its successor,
the user would be logged out.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from adapter._auth.tokens import Token
from adapter._flow import Flow, Step, adrive, await_future, callback, drive, start_thread, wait_for
from adapter._net.messages import Deadline
from adapter.errors import AdapterError, CredentialError

if TYPE_CHECKING:
    import asyncio

_unfinished: set[asyncio.Task[None]] = set()  # An event loop holds its tasks only weakly.


class Renewal:
    """One caller leads it, and any others follow.

    Args:
        fetch: Gets the token and keeps it. It runs in a thread of its own.
        deadline: The one that `fetch` keeps.
        on_token: The user's function. It runs in the leader's thread or event loop, for as long as that is there.
        needs_loop: Whether `fetch` must use the event loop of an async leader, as the user's own async client does.
    """

    def __init__(
        self, fetch: Flow[Token], deadline: Deadline, on_token: Callable[[Token], Any] | None, *, needs_loop: bool
    ) -> None:
        self._fetch, self._deadline, self._on_token, self._needs_loop = fetch, deadline, on_token, needs_loop
        self._outcome: Future[Token] = Future()

    @property
    def is_over(self) -> bool:
        """Whether it has ended, or was lost with its event loop."""
        return self._outcome.done() or self._deadline.ends < time.monotonic()

    def lead(self, deadline: Deadline) -> Flow[Token]:
        """Start it, and wait until `deadline` for the token."""
        yield Step(self._lead, self._alead, (deadline,))
        return self._outcome.result()

    def follow(self, deadline: Deadline) -> Flow[Token | None]:
        """Wait until `deadline` for the token. None means that the leader met a fault of its own."""
        if not (yield wait_for(self._outcome, deadline.remaining())):
            raise deadline.error()
        failure = self._outcome.exception()
        if isinstance(failure, AdapterError):
            error = CredentialError(str(failure))
            if isinstance(failure, CredentialError):
                error.code = failure.code
            raise error
        return None if failure else self._outcome.result()

    def _run(self) -> Flow[None]:
        try:
            self._outcome.set_result((yield from self._fetch))
        except BaseException as error:  # The leader raises it.
            self._outcome.set_exception(error)

    def _announce(self) -> Flow[None]:
        if self._on_token and self._outcome.exception() is None:
            yield callback(self._on_token, self._outcome.result())

    def _lead(self, deadline: Deadline) -> None:
        try:
            start_thread(drive, self._run())
            if not wait([self._outcome], deadline.remaining()).done:
                raise deadline.error()
        except BaseException:
            start_thread(self._announce_later)
            raise
        drive(self._announce())

    def _announce_later(self) -> None:
        if wait([self._outcome], self._deadline.ends - time.monotonic()).done:
            drive(self._announce())

    async def _alead(self, deadline: Deadline) -> None:
        import asyncio

        task = asyncio.create_task(self._see_through())
        _unfinished.add(task)
        task.add_done_callback(_unfinished.discard)
        done, _ = await asyncio.wait([task], timeout=deadline.remaining())
        if not done:
            raise deadline.error()
        task.result()

    async def _see_through(self) -> None:
        """`asyncio.run` cancels the tasks that are left and then waits for them, so this one goes on."""
        import asyncio

        if self._needs_loop:
            await adrive(self._run())
        else:
            start_thread(drive, self._run())
        while not self._outcome.done():
            with suppress(asyncio.CancelledError):
                await await_future(self._outcome)
        await adrive(self._announce())
