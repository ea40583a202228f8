"""A stored conversation as the items that the page draws."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from adapter._models.completion import ModelCall
from adapter._tools.tool import ToolCall
from adapter._tools.toolset import Toolset
from adapter._web.cards import Card, write_card
from adapter._web.markdown import to_html
from adapter.chat._calls import Calls
from adapter.chat._entries import Exchange
from adapter.chat._history import ChatHistory

if TYPE_CHECKING:  # It needs the extra `code`.
    from adapter._code.script import Script

BY_HAND = "form_"
"""The start of the id of a call that the user made, and not a model."""

_CUT_OFF = {
    "length": "The answer was cut off at the model's token limit.",
    "content_filter": "The answer was cut off by the provider's content filter.",
}
# How a script's undecided write stands, by how the script does.
_UNDECIDED = {"running": "pending", "waiting": "pending", "passed_over": "passed_over"}
_SCRIPT_ENDINGS = {
    "declined": "The script stopped at line {line}, where you declined a call.",
    "passed_over": "The script stopped at line {line}, as you moved on without approving its call.",
    "unknown": "The script stopped at line {line}, as that call may have happened.",
}


def answer_view(text: str) -> dict[str, Any]:
    return {"kind": "assistant", "html": to_html(text)}


class Transcript:
    """The items of `history`. Unless a turn is `busy`, a call that was claimed and has no result may have happened."""

    def __init__(self, history: ChatHistory, tools: Toolset) -> None:
        self._history, self._calls = history, Calls(history, tools)
        self._finished: dict[int, tuple[Exchange, list[dict[str, Any]]]] = {}

    def items(self, exchange: Exchange, busy: bool) -> list[dict[str, Any]]:
        """Each action asks for all items again, and reading a call can mean decoding a file, so they are kept."""
        seen, items = self._finished.get(id(exchange), (None, []))
        if seen != exchange:
            seen = replace(exchange, results=dict(exchange.results), interruptions=list(exchange.interruptions))
            items = list(self._items(seen, busy))
            if all(call.id in seen.results for call in seen.message.calls):
                self._finished[id(exchange)] = seen, items
        return items

    def _items(self, exchange: Exchange, busy: bool) -> Iterator[dict[str, Any]]:
        message = exchange.message
        if message.role == "user":
            yield {"kind": "user", "text": message.text}
        elif message.text.strip():
            yield answer_view(message.text)
        if message.cut_off:
            yield _mark("cut", _CUT_OFF.get(message.cut_off, "The answer was cut off."))
        for written in message.calls:
            for card in self._cards(exchange, written, busy):
                yield card.view() | {"is_by_hand": card.id.startswith(BY_HAND)}
        for interruption in exchange.interruptions:
            if interruption.text.strip():
                yield answer_view(interruption.text)
            if interruption.reason == "stopped":
                yield _mark("stopped", "Stopped before the end.")
            else:
                yield _mark("failed", interruption.error or "This turn failed.")

    def card(self, id: str, busy: bool) -> Card | None:
        """A script's writes have its id, a dot and their number."""
        for exchange in reversed(self._history._exchanges):
            for written in exchange.message.calls:
                if written.id in (id, id.rpartition(".")[0]):
                    return next((card for card in self._cards(exchange, written, busy) if card.id == id), None)
        return None

    def _cards(self, exchange: Exchange, written: ModelCall, busy: bool) -> list[Card]:
        call, result = self._calls.valid(written), exchange.results.get(written.id)
        outcome = self._outcome_so_far(written, call, busy) if result is None else result.outcome or "done"
        card = Card(written.id, written.name, outcome, call, written.arguments, result)
        script = call and self._calls.script(call)
        return self._script_cards(card, script, busy) if script else [card]

    def _outcome_so_far(self, written: ModelCall, call: ToolCall | None, busy: bool) -> str:
        if self._history._is_claimed(written.id):
            return "running" if busy else "unknown"
        if call and call.consequential and written in self._history._open_calls:
            return "pending"
        return "running" if busy else "waiting"

    def _script_cards(self, card: Card, script: Script, busy: bool) -> list[Card]:
        """The script's own card, and one for each write that it has come to."""
        card = replace(card, script=script.code)
        writes = [write_card(write, busy and card.result is None) for write in script.writes]
        if waiting := script.pending:
            writes.append(Card(waiting.id, waiting.tool.name, _UNDECIDED.get(card.outcome, "invalid"), waiting))
        last = writes[-1] if writes else None
        if last and last.outcome == "pending":
            card = replace(card, outcome="paused")
        elif last and last.outcome in _SCRIPT_ENDINGS:
            line = (waiting or script.writes[-1].call).line
            card = replace(card, outcome="stopped", reason=_SCRIPT_ENDINGS[last.outcome].format(line=line))
        return [card, *writes]


def _mark(reason: str, text: str) -> dict[str, Any]:
    return {"kind": "mark", "reason": reason, "text": text}
