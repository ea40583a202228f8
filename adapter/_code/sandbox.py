"""Running Python in pydantic-monty: an interpreter in a process of its own, which can do nothing but ask its host."""

from __future__ import annotations

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from typing import Any, NamedTuple

from adapter._code.modules import MODULES, PRELUDE
from adapter._flow import Flow, blocking
from adapter._fork import PerProcess
from adapter.errors import AdapterError, LimitExceeded, needs_extra
from adapter.limits import Limits

with needs_extra("code"):
    import pydantic_monty as monty

_SLEEPS = ("time.sleep", "asyncio.sleep")
# Looking up a name and sleeping are requests to the host too.
_REQUESTS_PER_CALL = 10
_used_in: set[int] = set()
_HINTS = {
    "ModuleNotFoundError": "Tools need no import, and only some of the standard library is here.",
    "NotImplementedError": "Write this in another way, such as with a plain loop and a list.",
}


class ScriptError(AdapterError):
    """A script was refused, or cannot go on. The message is for the model."""

    code = "script"


class Request(NamedTuple):
    """A script calls a function that it has not defined, or sleeps."""

    function: str
    positional: tuple[Any, ...]
    keywords: dict[str, Any]
    line: int

    @property
    def is_sleep(self) -> bool:
        return self.function in _SLEEPS


def _native_client() -> Any:
    """The sandbox's compiled module, fit for this process.

    It keeps threads from its first use on. A fork lacks them and would wait for them for ever, so it loads a copy of
    the module's file, which has threads of its own.
    """
    _used_in.add(os.getpid())
    if len(_used_in) == 1:
        return monty._monty
    with tempfile.TemporaryDirectory() as folder:
        loader = ExtensionFileLoader(monty._monty.__name__, shutil.copy(monty._monty.__file__, folder))
        module = module_from_spec(ModuleSpec(loader.name, loader, origin=loader.path))
        loader.exec_module(module)
    return module


_client = PerProcess(_native_client)


class Sandbox:
    """One run of one script. Each has a new process, so nothing of one user's script is left for another's."""

    def __init__(self, source: str, limits: Limits, *, now: datetime, seed: int) -> None:
        self._source, self._limits, self._now, self._seed = source, limits, now, seed
        self._printed: list[str] = []
        self._room = limits.max_result_chars
        self._resources, self._opening = ExitStack(), threading.Lock()
        self._worker: int | None = None
        try:
            self._client = _client.get()
        except (OSError, ImportError) as error:
            raise ScriptError(f"The sandbox cannot be loaded in this forked process: {error}") from error

    @property
    def printed(self) -> str:
        """The start of what the script has printed."""
        return "".join(self._printed)

    def run_flow(
        self, answer: Callable[[Request], Flow[Any]], is_function: Callable[[str], bool], imports: dict[str, int]
    ) -> Flow[Any]:
        """The value of the script's last expression.

        Args:
            answer: Gives what a request returns. An exception that it returns is raised inside the script.
            is_function: Whether a name that the script has not defined is one of the host's functions.
            imports: The modules that the script cannot do without, each with its line.
        """
        try:
            session = yield blocking(self._open)
            files = monty.OSAccess([monty.MemoryFile(f"/{name}.py", source) for name, source in MODULES.items()])
            for name, line in imports.items():  # One that is missing must not end the script after a write.
                yield from self._import_flow(partial(session.feed_run, f"import {name} as __module", os=files), line)
            feed = partial(session.feed_start, self._source, print_callback=self._print, os=files)
            state = yield from self._step(feed)
            while not isinstance(state, self._client.MontyComplete):
                if isinstance(state, self._client.NameLookupSnapshot):
                    state = yield from self._step(_look_up, state, is_function(state.variable_name))
                elif state.is_os_function and state.function_name not in _SLEEPS:
                    # Only an import is served, and only from the files in memory.
                    is_import = state.function_name == "import"
                    state = yield from self._step(state.resume_auto if is_import else state.resume_not_handled)
                else:
                    value = yield from answer(self._request(state))
                    key = "exception" if isinstance(value, Exception) else "return_value"
                    state = yield from self._step(state.resume, {key: value})
            return state.output
        except self._client.MontyError as error:
            raise self._explained(error) from None
        finally:
            with self._opening:
                self._resources.close()

    def _import_flow(self, importing: Callable[[], Any], line: int) -> Flow[None]:
        try:
            yield from self._step(importing)
        except self._client.MontyRuntimeError as error:
            raise ScriptError(f"line {line}: {error.display('type-msg')}. {_HINTS['ModuleNotFoundError']}") from None

    def _step(self, function: Callable[..., Any], *arguments: Any) -> Flow[Any]:
        """Let the script run until its next request."""
        try:
            return (yield blocking(function, *arguments))
        except BaseException as error:
            # A cancelled task leaves it running, and closing the session would wait for its time limit.
            if not isinstance(error, Exception) and self._worker:
                with suppress(OSError):
                    os.kill(self._worker, signal.SIGTERM)
            raise

    def _open(self) -> monty.MontySession:
        with self._opening:
            try:
                pool = self._resources.enter_context(self._client.Monty(min_processes=0, max_processes=1))
            except OSError as error:
                raise ScriptError(f"The sandbox cannot be started: {error}") from error
            session = self._resources.enter_context(self._checkout(pool))
            self._worker = session.worker_pid
            session.feed_run(PRELUDE)
            return session

    def _checkout(self, pool: monty.Monty) -> monty.MontySession:
        limits = self._limits
        return pool.checkout(
            limits={
                "max_feed_duration_secs": limits.max_script_seconds,
                "max_memory": limits.max_script_bytes,
                "max_suspensions": (limits.max_script_calls + 100) * _REQUESTS_PER_CALL,
            },
            # A run that goes on after a pause must take the same path as the one before it.
            os_policy={"datetime": self._now, "random_start": {"seed": self._seed}, "sleep": "call_host"},
        )

    def _print(self, stream: str, text: str) -> None:
        if self._room >= 0:
            self._printed.append(text[: self._room + 1])
            self._room -= len(text)

    def _request(self, state: monty.FunctionSnapshot) -> Request:
        line = self._source.encode().count(b"\n", 0, state.position.start) + 1
        return Request(state.function_name, state.args, state.kwargs, line)

    def _explained(self, error: Any) -> AdapterError:
        if not isinstance(error, self._client.MontyRuntimeError | self._client.MontySyntaxError):
            if isinstance(error, self._client.MontyCrashedError) and error.timed_out:
                return self._out_of_time()
            return ScriptError(f"The sandbox stopped: {error}")
        cause = error.exception()
        if isinstance(cause, MemoryError):
            return LimitExceeded("The script ran out of memory", "max_script_bytes", self._limits.max_script_bytes)
        if isinstance(cause, TimeoutError) and "time limit" in str(cause):
            return self._out_of_time()
        frames = error.traceback()
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f"line {own[-1].line}: " if own else ""
        hint = _HINTS.get(type(cause).__name__)
        return ScriptError(place + error.display("type-msg").replace("__call_", "") + (f". {hint}" if hint else ""))

    def _out_of_time(self) -> LimitExceeded:
        return LimitExceeded("The script computed for too long", "max_script_seconds", self._limits.max_script_seconds)


def _look_up(state: monty.NameLookupSnapshot, is_function: bool) -> Any:
    if not is_function:
        return state.resume()

    def stand_in() -> None:
        """Never called: the sandbox takes only its name, and asks for calls by that."""

    stand_in.__name__ = state.variable_name
    return state.resume(value=stand_in)
