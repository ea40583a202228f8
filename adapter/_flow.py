"""Logic that waits is written once, as a generator, and driven with or without an event loop.

A flow yields a `Step` for whatever blocks, and gets the step's result back or its exception raised. A flow that
streams also yields `Emit` for each item that the caller should see.
"""

from __future__ import annotations

import inspect
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, cast

from adapter.errors import NeedsEventLoop

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


class Step(NamedTuple):
    """One wait, in its two forms: `run(*arguments)` and `await arun(*arguments)`."""

    run: Callable[..., Any]
    arun: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...] = ()


class Emit(NamedTuple):
    """An item for the caller of `iterate` or `aiterate`. The other two drivers drop it."""

    item: Any


Flow: TypeAlias = Generator[Step | Emit, Any, T]
_Resume: TypeAlias = Callable[[Any], Step | Emit]


class _Abandoned(BaseException):
    """Raised inside a flow whose reader has left. Unlike GeneratorExit, it lets `finally` blocks yield steps."""


def drive(flow: Flow[T]) -> T:
    """Run a flow to its end in this thread."""
    return cast(T, _advance(flow, flow.send))


async def adrive(flow: Flow[T]) -> T:
    """Run a flow to its end on the running event loop."""
    return cast(T, await _aadvance(flow, flow.send))


def iterate(flow: Flow[Any]) -> Generator[Any, None, None]:
    """Run a flow in this thread, and yield what it emits."""
    while isinstance(emitted := _advance(flow, flow.send, until_emit=True), Emit):
        try:
            yield emitted.item
        except GeneratorExit:
            with suppress(_Abandoned):
                _advance(flow, flow.throw, _Abandoned())
            raise


async def aiterate(flow: Flow[Any]) -> AsyncGenerator[Any, None]:
    """Run a flow on the running event loop, and yield what it emits."""
    while isinstance(emitted := await _aadvance(flow, flow.send, until_emit=True), Emit):
        try:
            yield emitted.item
        except GeneratorExit:
            with suppress(_Abandoned):
                await _aadvance(flow, flow.throw, _Abandoned())
            raise


def _advance(flow: Flow[Any], resume: _Resume, value: Any = None, *, until_emit: bool = False) -> Any:
    """The flow's result, or with `until_emit` its next `Emit` if it has one."""
    while True:
        try:
            step = resume(value)
        except StopIteration as end:
            return end.value
        finally:
            resume, value = flow.send, None  # An error kept here would hold its own traceback until a collection.
        if isinstance(step, Step):
            try:
                value = step.run(*step.arguments)
            except BaseException as error:
                resume, value = flow.throw, error
        elif until_emit:
            return step


async def _aadvance(flow: Flow[Any], resume: _Resume, value: Any = None, *, until_emit: bool = False) -> Any:
    """`_advance`, with each step awaited."""
    while True:
        try:
            step = resume(value)
        except StopIteration as end:
            return end.value
        finally:
            resume, value = flow.send, None
        if isinstance(step, Step):
            try:
                value = await step.arun(*step.arguments)
            except GeneratorExit:  # The task was dropped with its loop, so nothing more can be awaited.
                raise
            except BaseException as error:
                resume, value = flow.throw, error
        elif until_emit:
            return step


def intercepted(flow: Flow[T], handle: Callable[[Any], bool]) -> Flow[T]:
    """`flow`, with each item that it emits given to `handle`, which says whether the item is passed on.

    What `handle` raises is raised inside the flow.
    """
    resume: _Resume = flow.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as end:
            return cast(T, end.value)
        resume, value = flow.send, None
        try:
            if not isinstance(step, Emit) or handle(step.item):
                value = yield step
        except BaseException as error:
            resume, value = flow.throw, error


def one_way(function: Callable[..., Any], *arguments: Any) -> Step:
    """A step that was made in the mode in which it will run: `function` is async only if the flow is."""
    return Step(function, function, arguments)


def sleep(seconds: float) -> Step:
    """Pause, without holding up an event loop."""
    return Step(time.sleep, _asleep, (seconds,))


def blocking(function: Callable[..., Any], *arguments: Any) -> Step:
    """Call a slow plain function; under an event loop it runs in a worker thread."""
    return Step(function, lambda *given: in_thread(function, *given), arguments)


def wait_for(future: Future[Any], seconds: float | None) -> Step:
    """Wait for work in another thread, which goes on whatever becomes of the wait. Gives whether it has ended."""
    return Step(_wait, await_future, (future, seconds))


def start_thread(function: Callable[..., T], *arguments: Any, daemon: bool = False) -> Future[T]:
    """Call a function in a new thread, with the caller's context variables. The process waits for all but a daemon."""
    from concurrent.futures import Future

    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), daemon=daemon).start()
    return future


def callback(function: Callable[..., Any], *arguments: Any) -> Step:
    """Call a user's function, which may be async where the flow is."""
    return Step(_call, _acall, (function, arguments))


# asyncio is imported where it is used: a program that never awaits should not pay for it.
async def _asleep(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)


def _wait(future: Future[Any], seconds: float | None) -> bool:
    with suppress(TimeoutError):
        future.exception(seconds)
    return future.done()


async def await_future(future: Future[Any], seconds: float | None = None) -> bool:
    """`wait_for`, outside a flow."""
    import asyncio

    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(ended.set)

    future.add_done_callback(wake)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await ended.wait()
    return future.done()


async def in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Await a slow plain function, which runs in a worker thread."""
    import asyncio

    def call() -> Any:
        try:
            return function(*arguments)
        except StopIteration as error:  # A future cannot hold one, and whoever awaits it would wait for ever.
            raise RuntimeError("the function raised StopIteration") from error

    return await asyncio.to_thread(call)


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    result = function(*arguments)
    if inspect.isawaitable(result):
        if inspect.iscoroutine(result):
            result.close()
        name = getattr(function, "__name__", type(function).__name__)
        raise NeedsEventLoop(f"{name} is async: use the async twin of this call (acall, arun, adispatch and so on)")
    return result


async def _acall(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    result = function(*arguments)
    return await result if inspect.isawaitable(result) else result
