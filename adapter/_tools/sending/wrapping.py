"""Running a user's plain function around a call, whether the call is sync or async."""

import inspect
from collections.abc import Callable
from typing import Any

from adapter._flow import Flow, Step, adrive, await_future, drive, start_thread
from adapter._wire.replies import Response
from adapter.errors import NeedsEventLoop

Proceed = Callable[[], Flow[Response]]


def wrapped(wrapper: Callable[..., Any], call: Any, proceed: Proceed) -> Flow[Response]:
    """Let `wrapper(call, proceed)` make the call, any number of times or not at all."""
    response = yield Step(_run, _arun, (wrapper, call, proceed))
    if not isinstance(response, Response):
        raise TypeError(f"a wrapper must return a Response, such as proceed() gives, not a {type(response).__name__}")
    return response


def _is_async(wrapper: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(wrapper) or inspect.iscoroutinefunction(type(wrapper).__call__)


def _run(wrapper: Callable[..., Any], call: Any, proceed: Proceed) -> Any:
    if _is_async(wrapper):
        raise NeedsEventLoop("the wrapper is async: use the async twin of this call (acall, adispatch and so on)")
    return wrapper(call, lambda: drive(proceed()))


async def _arun(wrapper: Callable[..., Any], call: Any, proceed: Proceed) -> Any:
    if _is_async(wrapper):
        return await wrapper(call, lambda: adrive(proceed()))
    return await _in_own_thread(wrapper, call, proceed)


async def _in_own_thread(wrapper: Callable[..., Any], call: Any, proceed: Proceed) -> Any:
    """A plain wrapper waits in a thread while the call runs on the loop. In the loop's pool, waiting wrappers could
    take every thread that their calls need."""
    import asyncio

    loop = asyncio.get_running_loop()
    running: list[Any] = []
    is_abandoned = False

    def on_the_loop() -> Response:
        if is_abandoned:
            raise asyncio.CancelledError
        running.append(asyncio.run_coroutine_threadsafe(adrive(proceed()), loop))
        response: Response = running[-1].result()
        return response

    thread = start_thread(wrapper, call, on_the_loop, daemon=True)
    try:
        await await_future(thread)
    finally:
        is_abandoned = True
        for future in running:
            future.cancel()
    return thread.result()
