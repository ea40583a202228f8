"""The calls of a history's latest message: read, approved, run at most once, and answered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from adapter._code.consent import ScriptPaused
from adapter._code.journal import Journal, Overtaken
from adapter._flow import Emit, Flow, blocking, callback, sleep
from adapter._models.completion import ModelCall
from adapter._tools.call_log import log_call
from adapter._tools.dispatch import answer_flow, refusal
from adapter._tools.results.errors import error_result
from adapter._tools.tool import Approve, ToolCall
from adapter._tools.toolset import Toolset
from adapter.chat._entries import Exchange, ScriptProgress
from adapter.chat._history import UNKNOWN, ChatHistory
from adapter.chat._message import Message, Outcome
from adapter.chat._results import result_message, shown_request
from adapter.chat.events import CallProposed, CallResult
from adapter.errors import AdapterError, NeedsEventLoop
from adapter.limits import Limits

if TYPE_CHECKING:
    from adapter._code.script import Script
    from adapter._code.tools import RunCode

_DECLINED = "The user declined this call, so it did not run. Do not try it again unless they ask."
_PASSED_OVER = "The user moved on without approving this call, so it did not run."
_SCRIPT_PASSED_OVER = "The user moved on without approving the script's next write, so the script stopped there."
# A script's write that has no outcome yet may be in another process's hands, or that process may have died.
_POLLS, _SECONDS_BETWEEN_POLLS = 60, 0.05


class Calls:
    """All its state is in `history`, so another process can take over where this one paused."""

    def __init__(self, history: ChatHistory, tools: Toolset, approve: Approve | None = None) -> None:
        self._history, self._tools, self._approve = history, tools, approve

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for consent. For a script, that is its next write."""
        pending: list[ToolCall] = []
        for written in self._history._open_calls:
            call = self.valid(written)
            if call is None or self._history._is_claimed(written.id):
                continue
            if call.consequential:
                pending.append(call)
            elif (script := self.script(call)) and (write := script.pending):
                pending.append(write)
        return pending

    @property
    def ran(self) -> list[ToolCall]:
        """The calls that have run since the user's latest message. A script's writes come before the script."""
        ran: list[ToolCall] = []
        for exchange in self._history._turn:
            for call in filter(None, map(self.valid, exchange.message.calls)):
                if script := self.script(call):
                    ran += [write.call for write in script.writes if write.step.is_approved]
                if _was_run(exchange, call.id):
                    ran.append(call)
        return ran

    @property
    def ids(self) -> set[str]:
        """The id of each call since the user's latest message, and of each write that their scripts have come to."""
        written = [call for exchange in self._history._turn for call in exchange.message.calls]
        ids = {call.id for call in written} | {call.id for call in self.pending}
        for call in filter(None, map(self.valid, written)):
            if script := self.script(call):
                ids.update(write.call.id for write in script.writes)
        return ids

    def valid(self, written: ModelCall) -> ToolCall | None:
        """The call that the model meant, unless its tool or its arguments are wrong."""
        try:
            return self._read(written)
        except AdapterError:
            return None

    def script(self, call: ToolCall) -> Script | None:
        """For a call of `run_code`, its script as far as the history says that it has come."""
        if not call.tool._asks_for_itself:
            return None

        def save(start: int, records: list[dict[str, Any]]) -> bool:
            return self._history._record([ScriptProgress(call.id, start, records)])

        return cast("RunCode", call.tool)._script(call, Journal(self._history._journal(call.id), save))

    def settle_flow(self, decisions: Mapping[str, Any]) -> Flow[None]:
        """Answer the open calls in order, but for undecided writes and the reads that come after one."""
        is_held_up = False
        for written in self._history._open_calls:
            call = yield from self._runnable_flow(written)
            if call is None:
                continue
            if call.tool._asks_for_itself:
                if not is_held_up:
                    is_held_up = yield from self._script_flow(written, call, decisions)
            elif written.id in decisions:
                yield from self._decide_flow(written, call, decisions[written.id])
            elif call.consequential or not is_held_up:
                is_held_up |= yield from self._propose_flow(written, call)

    def pass_over_flow(self) -> Flow[None]:
        """Close the open calls without running them."""
        for written in self._history._open_calls:
            if not (yield blocking(self._history._claim, written.id)):
                yield from self._give_up_flow(written)
                continue
            call = self.valid(written)
            script = call and self.script(call)
            text = script.stop(_SCRIPT_PASSED_OVER).text if script and script.has_begun else _PASSED_OVER
            log_call(call.tool.name if call else written.name, "declined", reason="passed over")
            yield from self._answer_flow(written, "passed_over", text, shown_request(call) if call else None)

    def _read(self, written: ModelCall) -> ToolCall:
        return self._tools.call_for(written.name, written.arguments, written.id)

    def _runnable_flow(self, written: ModelCall) -> Flow[ToolCall | None]:
        """The call, or `None` once it has been answered with why it cannot run."""
        if self._history._is_claimed(written.id):
            yield from self._give_up_flow(written)
            return None
        try:
            call = self._read(written)
            call.tool._preflight(call.arguments)
        except AdapterError as error:
            yield from self._answer_flow(written, "invalid", refusal(written.name, error, Limits.max_result_chars).text)
            return None
        return call

    def _propose_flow(self, written: ModelCall, call: ToolCall) -> Flow[bool]:
        """Run a call that has no decision yet if it may run, and say whether it is left waiting."""
        # Whoever is shown the call gets a copy, so that nothing they do to it changes what runs.
        yield Emit(CallProposed(self._read(written)))
        if not call.consequential:
            yield from self._run_flow(written, call)
        elif self._approve:
            yield from self._decide_flow(written, call, (yield callback(self._approve, self._read(written))))
        else:
            log_call(call.tool.name, "asked")
            return True
        return False

    def _decide_flow(self, written: ModelCall, call: ToolCall, decision: Any) -> Flow[None]:
        # The claim is stored before the write is sent, so neither a crash nor a second process can repeat it.
        if not (yield blocking(self._history._claim, written.id)):
            yield from self._give_up_flow(written)
        elif decision is True:
            yield from self._run_flow(written, call)
        else:
            log_call(call.tool.name, "declined")
            yield from self._answer_flow(written, "declined", _DECLINED, shown_request(call))

    def _run_flow(self, written: ModelCall, call: ToolCall) -> Flow[None]:
        try:
            result = yield from answer_flow(call)
        except NeedsEventLoop as error:
            yield from self._answer_flow(written, "invalid", error_result(error, Limits.max_result_chars).text)
            raise
        yield from self._add_flow(written, result_message(call, result))

    def _script_flow(self, written: ModelCall, call: ToolCall, decisions: Mapping[str, Any]) -> Flow[bool]:
        """Take a script as far as it can go, and say whether it is left waiting."""
        while self._is_free(written) and (script := self.script(call)):
            if not script.has_begun:
                yield Emit(CallProposed(self._read(written)))
            if script.is_writing and (yield from self._is_taken_further_flow(written)):
                continue
            try:
                result = yield from script.run_flow(self._approve, decisions)
            except ScriptPaused:
                return True
            except Overtaken:
                continue
            yield from self._add_flow(written, result_message(call, result))
        yield from self._give_up_flow(written)
        return False

    def _is_free(self, written: ModelCall) -> bool:
        return written in self._history._open_calls and not self._history._is_claimed(written.id)

    def _is_taken_further_flow(self, written: ModelCall) -> Flow[bool]:
        length = len(self._history._journal(written.id))
        for _ in range(_POLLS):
            yield sleep(_SECONDS_BETWEEN_POLLS)
            yield blocking(self._history.refresh)
            if len(self._history._journal(written.id)) != length or not self._is_free(written):
                return True
        return False

    def _give_up_flow(self, written: ModelCall) -> Flow[None]:
        """Answer a call that someone took on, unless they have."""
        if written in self._history._open_calls:
            call = self.valid(written)
            script = call and self.script(call)
            text = script.stop(UNKNOWN).text if script else UNKNOWN
            yield from self._answer_flow(written, "unknown", text, shown_request(call) if call else None)

    def _answer_flow(self, written: ModelCall, outcome: Outcome, text: str, request: str | None = None) -> Flow[None]:
        return self._add_flow(written, Message("tool", text, call_id=written.id, outcome=outcome, request=request))

    def _add_flow(self, written: ModelCall, result: Message) -> Flow[None]:
        yield blocking(self._history.add, result)
        meant = self.valid(written)
        name = meant.tool.name if meant else written.name
        yield Emit(CallResult(written.id, name, result.outcome or "done", result.text))


def _was_run(exchange: Exchange, call_id: str) -> bool:
    result = exchange.results.get(call_id)
    # OpenAI's format has no place for the outcome.
    if result is None or result.text in (_DECLINED, _PASSED_OVER):
        return False
    return result.outcome not in ("declined", "passed_over", "invalid")
