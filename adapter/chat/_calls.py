"""The calls of a history's latest message: read, approved, run at most once, and answered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adapter._flow import Emit, Flow, blocking, callback
from adapter._models.chat_model import ModelCall
from adapter._tools.consent import Approve, ToolCall
from adapter._tools.results.shaping import error_text, result_for_model, result_text
from adapter._tools.toolset import Toolset
from adapter.chat._history import UNKNOWN, ChatHistory
from adapter.chat._message import Message, Outcome
from adapter.chat.events import CallProposed, CallResult
from adapter.errors import AdapterError, APIError, NeedsEventLoop
from adapter.limits import Limits

DECLINED = "The user declined this call, so it did not run. Do not try it again unless they ask."
_PASSED_OVER = "The user moved on without approving this call, so it did not run."


class Calls:
    """All its state is in `history`, so another process can take over where this one paused."""

    def __init__(self, history: ChatHistory, tools: Toolset, approve: Approve | None = None) -> None:
        self._history, self._tools, self._approve = history, tools, approve

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for consent."""
        calls = (self.valid(call) for call in self._history.open_calls if not self._history.is_claimed(call.id))
        return [call for call in calls if call and call.tool.consequential]

    @property
    def ran(self) -> list[ToolCall]:
        """The calls that have run since the user's latest message."""
        written = (
            call
            for exchange in self._history.turn
            for call in exchange.message.calls
            if call.id in exchange.results and _was_run(exchange.results[call.id])
        )
        return [call for call in map(self.valid, written) if call]

    def valid(self, written: ModelCall) -> ToolCall | None:
        try:
            return self._read(written)
        except AdapterError:
            return None

    def settle_flow(self, decisions: Mapping[str, Any]) -> Flow[None]:
        """Answer the open calls in order, but for undecided writes and the reads that come after one."""
        is_held_up = False
        for written in self._history.open_calls:
            if self._history.is_claimed(written.id):
                yield from self._answer(written, "unknown", UNKNOWN)
                continue
            try:
                call = self._read(written)
                call.tool._preflight(call.arguments)
            except AdapterError as error:
                yield from self._answer(written, "invalid", error_text(error, Limits.max_result_chars))
                continue
            if written.id in decisions:
                yield from self._decide(written, call, decisions[written.id])
            elif call.tool.consequential or not is_held_up:
                # Whoever is shown the call gets a copy, so that nothing they do to it changes what runs.
                yield Emit(CallProposed(self._read(written)))
                if not call.tool.consequential:
                    yield from self._run(written, call)
                elif self._approve:
                    yield from self._decide(written, call, (yield callback(self._approve, self._read(written))))
                else:
                    is_held_up = True

    def pass_over_flow(self) -> Flow[None]:
        """Close the open calls without running them."""
        for written in self._history.open_calls:
            if (yield blocking(self._history.claim, written.id)):
                yield from self._answer(written, "declined", _PASSED_OVER)
            else:
                yield from self._answer(written, "unknown", UNKNOWN)

    def _read(self, written: ModelCall) -> ToolCall:
        return self._tools.call_for(written.name, written.arguments, written.id)

    def _decide(self, written: ModelCall, call: ToolCall, decision: Any) -> Flow[None]:
        # The claim is stored before the write is sent, so neither a crash nor a second process can repeat it.
        if not (yield blocking(self._history.claim, written.id)):
            yield from self._answer(written, "unknown", UNKNOWN)
        elif decision is True:
            yield from self._run(written, call)
        else:
            yield from self._answer(written, "declined", DECLINED, request=shown_request(call))

    def _run(self, written: ModelCall, call: ToolCall) -> Flow[None]:
        request, limit = shown_request(call), call.tool.limits.max_result_chars
        try:
            value, text, status = yield from result_for_model(call)
        except NeedsEventLoop as error:
            yield from self._answer(written, "invalid", error_text(error, limit))
            raise
        except APIError as error:
            body: str | None = _shown_body(error.body, limit)
            yield from self._answer(
                written, "failed", error_text(error, limit), request=request, status=error.status, body=body
            )
        except AdapterError as error:
            yield from self._answer(written, "failed", error_text(error, limit), request=request)
        else:
            body = _shown_body(value, limit) if status and isinstance(value, bytes | None) else None
            yield from self._answer(written, "done", text, request=request, status=status, body=body)

    def _answer(self, written: ModelCall, outcome: Outcome, text: str, **details: Any) -> Flow[None]:
        if outcome == "unknown" and written not in self._history.open_calls:
            return
        yield blocking(self._history.add, Message("tool", text, call_id=written.id, outcome=outcome, **details))
        meant = self.valid(written)
        yield Emit(CallResult(written.id, meant.tool.name if meant else written.name, outcome, text))


def shown_request(call: ToolCall) -> str:
    """The request without its secrets, or why it cannot be built."""
    try:
        return call.preview()
    except AdapterError as error:
        return f"{call}\n\n{error}"


def _shown_body(body: Any, limit: int) -> str:
    if isinstance(body, bytes):
        return f"{len(body):,} bytes of binary data"
    return "" if body is None else result_text(body, limit)


def _was_run(result: Message) -> bool:
    # OpenAI's format has no place for the outcome.
    return result.outcome not in ("declined", "invalid") and result.text != DECLINED
