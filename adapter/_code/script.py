"""A script's run: its calls are checked, counted and journalled, and each write waits for consent."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from adapter._code import calls, report, values
from adapter._code.checks import check
from adapter._code.consent import APPROVE_REST, ScriptCall, ScriptPaused, Write
from adapter._code.journal import VERSION, Journal, Step
from adapter._code.sandbox import Request, Sandbox, ScriptError
from adapter._code.source import Source, Target, normalized, target_of
from adapter._flow import Emit, Flow, callback, sleep
from adapter._tools.call_log import log_call
from adapter._tools.results.result import Result
from adapter._tools.tool import Approve, ToolCall
from adapter._tools.toolset import Toolset
from adapter.errors import AdapterError, ArgumentError, ConsentRequired, LimitExceeded, NeedsEventLoop, StorageError
from adapter.limits import Limits


class Script:
    """The script `code` over `tools`, as far as `journal` says that it has come. Its writes' ids start with `id`."""

    def __init__(self, tools: Toolset, limits: Limits, code: str, journal: Journal, id: str = "") -> None:
        self._tools, self._limits, self._journal, self._id = tools, limits, journal, id
        self.code = normalized(code)
        self._approve: Approve | None = None
        self._decisions: Mapping[str, Any] = {}
        self._position = self._calls_made = self._bytes_given = 0
        self._deadline = 0.0
        self._approved_tools: set[str] = set()

    @property
    def has_begun(self) -> bool:
        return bool(self._journal.steps)

    @property
    def pending(self) -> ScriptCall | None:
        """The write that waits for a decision."""
        steps = self._journal.steps
        if steps and steps[-1].is_write and steps[-1].decision is None and steps[-1].tool in self._tools:
            return self._call_at(len(steps) - 1)
        return None

    @property
    def writes(self) -> list[Write]:
        """The writes that have been decided on, in order."""
        steps = enumerate(self._journal.steps)
        return [Write(self._call_at(at), step) for at, step in steps if step.decision and step.tool in self._tools]

    @property
    def is_writing(self) -> bool:
        """A write was approved and has not ended. Whoever sent it may still be waiting, or may have died."""
        return any(step.is_approved and step.outcome is None for step in self._journal.steps[-1:])

    def run_flow(self, approve: Approve | None, decisions: Mapping[str, Any]) -> Flow[Result]:
        """Run to the end, or to a write that nobody decides on. Of `decisions`, only the pending write's counts.

        Raises:
            ScriptPaused: A write needs consent, and there is no `approve`.
            Overtaken: Someone else who holds the journal went on first.
        """
        self._approve, self._decisions = approve, decisions
        started = time.monotonic()
        self._deadline = started + self._limits.script_timeout
        result = yield from self._result_flow()
        was_refused = isinstance(result.error, ArgumentError) and not self.has_begun
        reason = result.error.code if result.error else None
        log_call("run_code", "invalid" if was_refused else "allowed", seconds=time.monotonic() - started, reason=reason)
        return result

    def stop(self, reason: str) -> Result:
        """The answer for a script that will not go on: `reason`, and the writes that did run."""
        return report.failure(reason, "", self._journal.steps, self._limits.max_result_chars)

    def _result_flow(self) -> Flow[Result]:
        printed, limit = "", self._limits.max_result_chars
        try:
            source = Source(self.code, self._tools)
            check(source)
            sandbox = Sandbox(source.runnable(), self._limits, now=self._journal.started, seed=self._journal.seed)
            try:
                value = yield from sandbox.run_flow(self._answer_flow, self._tools.__contains__, source.imports())
            finally:
                printed = sandbox.printed
            if self._position < len(self._journal.steps):
                raise _diverged()
            value = self._from_script(value, "result")
            return report.success(value, printed, self._journal.steps, limit, has_value=source.has_value)
        except (ConsentRequired, NeedsEventLoop, StorageError):
            raise
        except AdapterError as error:
            return report.failure(str(error), printed, self._journal.steps, limit, error)

    def _answer_flow(self, request: Request) -> Flow[Any]:
        """What a request gives the script: a value, or an exception that it may catch."""
        if request.is_sleep:
            return (yield from self._sleep_flow(request.positional[0]))
        target = target_of(request.function, self._tools)
        if target is None:
            return NameError(f"name {request.function!r} is not defined")
        self._check_limits(1, 0)
        try:
            call = calls.read(target.tool, request.positional, self._from_script(request.keywords, "arguments"))
            fields = calls.fields_of(target.tool, request.keywords)
        except ArgumentError as error:
            self._calls_made += 1
            log_call(target.tool.name, "invalid")
            return ValueError(str(error))
        step = yield from self._step_flow(call, target, request.line)
        self._calls_made += step.pages
        self._bytes_given += len(step.reply) + len(step.arguments or "")
        self._check_limits(0, 0)
        if step.outcome != "done":
            return RuntimeError(step.error)
        return calls.narrowed(values.loads(step.reply), fields)

    def _step_flow(self, call: ToolCall, target: Target, line: int) -> Flow[Step]:
        """The script's next step: from the journal if it has been here before."""
        at, steps = self._position, self._journal.steps
        self._position += 1
        arguments = values.dump_arguments(call.arguments)
        digest = _digest(f"{call.tool.name} {target.walk} {arguments}")
        if at < len(steps):
            if steps[at].digest != digest:
                raise _diverged()
        elif not call.consequential:
            ending = yield from self._walk_flow(call, target.walk) if target.walk else calls.run_flow(call)
            return self._journal.note(at, digest=digest, **ending)
        elif target.walk:
            raise ScriptError(f"line {line}: each call of {call.tool.name} needs consent, so ask for each page by hand")
        else:
            self._journal.note(at, digest=digest, tool=call.tool.name, line=line, arguments=arguments)
        if steps[at].is_write:
            yield from self._write_flow(at)
        return steps[at]

    def _walk_flow(self, call: ToolCall, walk: str) -> Flow[dict[str, Any]]:
        pages = size = 0

        def count_page(page_size: int) -> None:
            nonlocal pages, size
            pages, size = pages + 1, size + page_size
            self._check_limits(pages, size)

        ending = yield from calls.walk_flow(call, walk, count_page)
        self._check_limits(pages, size)  # A limit that ended the walk is not for the script to catch.
        return ending

    def _write_flow(self, at: int) -> Flow[None]:
        step = self._journal.steps[at]
        if step.decision is None:
            decision = yield from self._consent_flow(at)
            # The decision is stored before the write is sent, so neither a crash nor a second process can repeat it.
            self._journal.note(at, decision=decision)
            yield from self._journal.save_flow()
            if step.is_approved:
                self._journal.note(at, **(yield from calls.run_flow(self._call_at(at))))
                yield from self._journal.save_flow()
            else:
                log_call(step.tool, "declined")
            yield Emit(Write(self._call_at(at), step))
        if step.decision == "approved_rest":
            self._approved_tools.add(step.tool)
        # These end the script whatever it would catch: it could go on as if the write had run, or send it again.
        if not step.is_approved:
            raise ScriptError(
                f"line {step.line}: the user declined this call of {step.tool}, so it did not run and the script "
                "stopped. Do not try it again unless they ask."
            )
        if step.outcome in (None, "unknown"):
            raise ScriptError(
                f"line {step.line}: this call of {step.tool} may or may not have taken effect, so the script stopped. "
                f"Check before repeating it. {step.error or 'It was interrupted.'}"
            )

    def _consent_flow(self, at: int) -> Flow[str]:
        step, call = self._journal.steps[at], self._call_at(at)
        call.tool._preflight(call.arguments)
        request = call._fingerprint()
        # An answer is for the request that was shown. Another process may have other servers or bound values.
        was_shown = step.request == request
        if was_shown and call.id in self._decisions:
            decision = self._decisions[call.id]
        else:
            if not was_shown:
                self._journal.note(at, request=request)
            yield Emit(self._call_at(at))
            if step.tool in self._approved_tools:
                return "approved"
            decision = yield from self._ask_flow(call)
        if decision is APPROVE_REST:
            return "approved_rest"
        return "approved" if decision is True else "declined"

    def _ask_flow(self, call: ScriptCall) -> Flow[Any]:
        yield from self._journal.save_flow()
        if self._approve is not None:
            asked = time.monotonic()
            with suppress(ConsentRequired):  # That is how `approve` says that it could get no answer.
                answer = yield callback(self._approve, call)
                self._deadline += time.monotonic() - asked
                return answer
        log_call(call.tool.name, "asked")
        paused = {"version": VERSION, "id": self._id, "code": self.code, "journal": self._journal.records}
        raise ScriptPaused(call, json.dumps(paused))

    def _sleep_flow(self, seconds: float) -> Flow[None]:
        if self._position >= len(self._journal.steps):  # Otherwise it has slept here before.
            self._check_time(seconds)
            yield sleep(seconds)

    def _call_at(self, at: int) -> ScriptCall:
        """A new copy each time, so that nothing that is done to the one shown changes what runs."""
        step = self._journal.steps[at]
        arguments = values.load_arguments(step.arguments or "{}")
        return ScriptCall(self._tools[step.tool], arguments, f"{self._id}.{at + 1}", line=step.line, code=self.code)

    def _check_limits(self, more_calls: int, more_bytes: int) -> None:
        limits = self._limits
        if more_calls:
            self._check_time()
        if self._calls_made + more_calls > limits.max_script_calls:
            raise LimitExceeded("The script made too many calls", "max_script_calls", limits.max_script_calls)
        if self._bytes_given + more_bytes > limits.max_script_bytes:
            raise LimitExceeded("The script's calls moved too much data", "max_script_bytes", limits.max_script_bytes)

    def _check_time(self, ahead: float = 0) -> None:
        if time.monotonic() + ahead > self._deadline:
            raise LimitExceeded("The script took too long", "script_timeout", self._limits.script_timeout)

    def _from_script(self, value: Any, what: str) -> Any:
        limit = self._limits.max_response_bytes
        if not values.is_within(value, limit):
            raise LimitExceeded(f"There is too much data in the script's {what}", "max_response_bytes", limit)
        try:
            return values.without_instances(value)
        except RecursionError:
            raise ScriptError(f"There is too much nesting in the script's {what}") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _diverged() -> ScriptError:
    return ScriptError("After its pause the script did not make the same calls again, so it was stopped.")
