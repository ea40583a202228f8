"""A conversation, kept whole, and the shortened form of it that a model is shown."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from adapter._flow import Flow, adrive, blocking, drive
from adapter._fork import PerProcess
from adapter._models.chat_model import ChatModel
from adapter._models.completion import ModelCall, Usage
from adapter._models.request import join_user_messages
from adapter.chat._chunks import count_tokens
from adapter.chat._entries import Claim, Entry, Exchange, Interruption, Reset, ScriptProgress, Summary
from adapter.chat._message import Message, read_message
from adapter.chat._request import encodable, request_messages
from adapter.chat._summary import Summarizer, language_of
from adapter.errors import ArgumentError

DEFAULT_BUDGET = 32_000
MIN_BUDGET = 50
UNKNOWN = "The call was interrupted, and may or may not have taken effect. Check before repeating it."
# One for all histories, so that they can still be copied and pickled.
_RECORDING = PerProcess(threading.Lock)


class ChatHistory:
    """The messages of a conversation. It has a length, and can be iterated and indexed.

    Args:
        messages: What it starts with, in OpenAI's Chat Completions format.
        budget: Past this many tokens, a model is shown a summary in place of the oldest turns. The messages stay.

    Raises:
        ArgumentError: A message is faulty, or the budget is below 50.
    """

    budget: int
    """How many tokens of the conversation a model is shown before the oldest turns are summarized."""

    def __init__(self, messages: Iterable[Any] = (), *, budget: int = DEFAULT_BUDGET) -> None:
        if budget < MIN_BUDGET:
            raise ArgumentError("ChatHistory", [f"the budget must be {MIN_BUDGET} tokens or more, not {budget}"])
        self.budget = budget
        self._empty()
        self.add(*messages)

    @classmethod
    def from_openai(cls, messages: Iterable[Any], *, budget: int = DEFAULT_BUDGET) -> ChatHistory:
        """Make a history from the `messages` of a Chat Completions request, or from what `to_openai` gave.

        Raises:
            ArgumentError: A message is faulty.
        """
        return ChatHistory(messages, budget=budget)

    def to_openai(self) -> list[dict[str, Any]]:
        """Every message, unshortened, in the Chat Completions format.

        While a turn is paused, its messages also hold what is needed to go on. `from_openai` takes all of it back.
        """
        paused = {id(exchange.message): exchange.state for exchange in self._turn} if self._open_calls else {}
        exported = [message.to_openai() | paused.get(id(message), {}) for message in self._in_order()]
        # Without a result, an interrupted call would come back as one that has yet to run.
        for call in self._open_calls:
            if self._is_claimed(call.id):
                exported.append(Message("tool", UNKNOWN, call_id=call.id).to_openai())
        return exported

    def __len__(self) -> int:
        return len(self._messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self._messages)

    def __getitem__(self, index: int) -> Message:
        return self._messages[index]

    def __str__(self) -> str:
        return "\n".join(map(str, self._messages))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} messages>"

    def add(self, *messages: Any) -> None:
        """Append messages: dicts in the Chat Completions format, or message objects of the `openai` package.

        Raises:
            ArgumentError: A message is faulty. None of them is added.
        """
        entries: list[Entry] = []
        for number, given in enumerate(messages, 1):
            entries.append(read_message(given, number))
            entries += _journals_in(given, number)
        if entries:
            self._record(entries)

    def add_system(self, text: str) -> None:
        """Append instructions for the model. They are never summarized, and survive `reset`."""
        self.add({"role": "system", "content": text})

    def add_user(self, text: str) -> None:
        """Append what the user said."""
        self.add({"role": "user", "content": text})

    def add_assistant(self, text: str) -> None:
        """Append what the model said."""
        self.add({"role": "assistant", "content": text})

    def add_tool(self, call_id: str, result: str) -> None:
        """Append the result of the call that has the id `call_id`."""
        self.add({"role": "tool", "tool_call_id": call_id, "content": result})

    def reset(self) -> None:
        """Start afresh, keeping only the system messages."""
        self._record([Reset()])

    def refresh(self) -> None:
        """Take in what other processes have added. Only a stored history has any."""

    @property
    def summary(self) -> str:
        """What a model is shown in place of the oldest turns. Empty until the history has been shortened."""
        return self._summary

    def shorten(self, model: ChatModel) -> None:
        """If the history is over its budget, have `model` summarize the oldest turns. `Chat` does this by itself.

        Raises:
            ModelError: The model failed, or its summary was cut off. The history is as it was.
        """
        drive(self._shorten_flow(model))

    async def ashorten(self, model: ChatModel) -> None:
        """The async twin of `shorten`."""
        await adrive(self._shorten_flow(model))

    def for_model(self, instructions: str = "") -> list[dict[str, Any]]:
        """The messages for a request: one system message, the summary, then the recent turns.

        Messages of the user that follow one another are joined, since some servers refuse two in a row.

        Args:
            instructions: Text to put in front of the history's own system messages.
        """
        return join_user_messages(self._request_messages(instructions, for_chat=False))

    def _request_messages(self, instructions: str, *, for_chat: bool) -> list[dict[str, Any]]:
        opening = []
        # Many chat templates take a system message only in first place.
        if system := "\n\n".join(filter(None, [instructions, *(message.text for message in self._system)])):
            opening.append(Message("system", system))
        # The summary repeats what plugins said, so it must not speak with the system's authority.
        if self._summary:
            opening += [Message("user", "Summarize our conversation so far."), Message("assistant", self._summary)]
        messages = list(map(encodable, opening))
        for index, exchange in enumerate(self._exchanges[self._covered :], self._covered):
            messages += request_messages(exchange, is_current=index >= self._turn_start, for_chat=for_chat)
        return messages

    def _claim(self, call_id: str) -> bool:
        """Take on a call before running it. Only the first to ask is told `True`, and only while it has no result."""
        return self._record([Claim(call_id)])

    def _is_claimed(self, call_id: str) -> bool:
        return call_id in self._claimed

    def _journal(self, call_id: str) -> list[dict[str, Any]]:
        exchange = self._by_call.get(call_id)
        return exchange.journals.get(call_id, []) if exchange else []

    def _has_call(self, call_id: str) -> bool:
        """Whether a call has had this id, also before a reset."""
        return call_id in self._by_call or call_id in self._ids_set_aside

    @property
    def _turn(self) -> Sequence[Exchange]:
        """What has followed the user's latest message."""
        return self._exchanges[self._turn_start + 1 :]

    @property
    def _open_calls(self) -> list[ModelCall]:
        """The calls of the latest message that have no result yet."""
        if not self._exchanges:
            return []
        last = self._exchanges[-1]
        return [call for call in last.message.calls if call.id not in last.results]

    @property
    def _awaits_answer(self) -> bool:
        """It ends with the user's message, or with calls that all have their results."""
        if not self._exchanges or self._open_calls:
            return False
        last = self._exchanges[-1].message
        return last.role == "user" or bool(last.calls)

    def _shorten_flow(self, model: ChatModel) -> Flow[Usage | None]:
        old = self._overflow()
        if not old:
            return None
        covers = self._set_aside + self._covered + len(old)
        transcript = "\n".join([self._summary, *(str(message) for exchange in old for message in exchange.messages)])
        # Results are mostly English JSON, so the user's own words say which language this is.
        said = " ".join(exchange.message.text for exchange in old if exchange.message.role == "user")
        summarizer = Summarizer(model, chunk_tokens=self.budget, language=language_of(said))
        summary = yield from summarizer._summarize_flow(transcript.strip())
        yield blocking(self._record, [Summary(summary, covers)])
        return summarizer._usage

    def _overflow(self) -> list[Exchange]:
        """The whole turns to summarize so that half the budget is free, or none while within the budget."""
        recent = self._exchanges[self._covered :]
        left = count_tokens(self._summary) + sum(exchange.tokens for exchange in recent)
        if left <= self.budget:
            return []
        cut = 0
        for index, exchange in enumerate(recent):
            if exchange.message.role == "user":
                cut = index
                if left <= self.budget // 2:
                    break
            left -= exchange.tokens
        return recent[:cut]

    def _in_order(self) -> Iterator[Message]:
        """Each call is followed by its one result, also where several processes wrote at once."""
        exchanges = iter(self._exchanges)
        for message in self._messages:
            if message.role in ("user", "assistant"):
                yield from next(exchanges).messages
            elif message.call_id not in self._by_call:
                yield message

    def _empty(self) -> None:
        self._system: list[Message] = []
        self._messages: list[Message] = []
        self._exchanges: list[Exchange] = []
        self._by_call: dict[str, Exchange] = {}
        self._claimed: set[str] = set()
        self._ids_set_aside: set[str] = set()
        self._summary, self._covered, self._set_aside, self._turn_start = "", 0, 0, -1

    def _record(self, entries: Sequence[Entry]) -> bool:
        """Keep the entries. The answer is `False` for a claim, or a script's progress, that comes too late."""
        with _RECORDING.get():
            if self._is_too_late(entries[0]):
                return False
            for entry in entries:
                self._apply(entry)
        return True

    def _is_too_late(self, entry: Entry) -> bool:
        """A reset or a deletion takes the claims away with the calls, so a call that is gone cannot be claimed."""
        if not isinstance(entry, Claim | ScriptProgress):
            return False
        exchange = self._by_call.get(entry.call_id)
        if exchange is None or entry.call_id in exchange.results or entry.call_id in self._claimed:
            return True
        return isinstance(entry, ScriptProgress) and entry.start != len(self._journal(entry.call_id))

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Message():
                self._place(entry)
            case Claim(call_id):
                self._claimed.add(call_id)
            case ScriptProgress(call_id, _, records) if call_id in self._by_call:
                self._by_call[call_id].journals.setdefault(call_id, []).extend(records)
            case Interruption() if self._exchanges:
                self._exchanges[-1].interruptions.append(entry)
            case Summary(text, covers) if covers > self._set_aside + self._covered:
                self._summary, self._covered = text, covers - self._set_aside
            case Reset():
                self._set_all_aside()

    def _set_all_aside(self) -> None:
        system, count, ids = self._system, self._set_aside + len(self._exchanges), self._ids_set_aside
        ids.update(self._by_call)
        self._empty()
        self._system, self._messages = system, list(system)
        self._set_aside, self._ids_set_aside = count, ids

    def _place(self, message: Message) -> None:
        self._messages.append(message)
        if message.role == "system":
            self._system.append(message)
        elif message.call_id is None:
            if message.role == "user":
                self._turn_start = len(self._exchanges)
            exchange = Exchange(message)
            self._exchanges.append(exchange)
            self._by_call.update((call.id, exchange) for call in message.calls)
        elif message.call_id in self._by_call:
            results = self._by_call[message.call_id].results
            earlier = results.get(message.call_id)
            # One process may give up on a call that another is just finishing.
            if earlier is None or earlier.outcome == "unknown" or message.outcome != "unknown":
                results[message.call_id] = message


def _journals_in(given: Any, number: int) -> list[ScriptProgress]:
    """The journals that `to_openai` put on a message whose scripts were paused."""
    if not isinstance(given, Mapping) or "journals" not in given:
        return []
    journals = given["journals"]
    if not isinstance(journals, Mapping) or not all(isinstance(records, list) for records in journals.values()):
        raise ArgumentError("ChatHistory", [f"in message {number}, the journals are not as to_openai wrote them"])
    return [ScriptProgress(call_id, 0, records) for call_id, records in journals.items()]
