"""A conversation, kept whole, and the shortened form of it that a model is shown."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from adapter._flow import Flow, adrive, blocking, drive
from adapter._models.chat_model import ChatModel, ModelCall
from adapter._text import well_formed
from adapter.chat._chunks import count_tokens
from adapter.chat._message import Message, read_message
from adapter.chat._summary import Summarizer, language_of
from adapter.errors import ArgumentError

DEFAULT_BUDGET = 32_000
MIN_BUDGET = 50
UNKNOWN = "The call was interrupted, and may or may not have taken effect. Check before repeating it."
_UNANSWERED = "The call has no result."
_STALE = "[From an earlier turn, and perhaps out of date.] "
# One for all histories, so that they can still be copied and pickled.
_RECORDING = threading.Lock()


@dataclass(frozen=True)
class Claim:
    """Someone has taken on this call, so nobody else may run it."""

    call_id: str


@dataclass(frozen=True)
class Summary:
    """Stands in for the first `covers` exchanges."""

    text: str
    covers: int


@dataclass(frozen=True)
class Reset:
    """All but the system messages before this are set aside."""


Entry: TypeAlias = Message | Claim | Summary | Reset


@dataclass
class Exchange:
    """A message with the results of its calls, by call id. The two are never parted."""

    message: Message
    results: dict[str, Message] = field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        return [self.message, *self.results.values()]

    @property
    def tokens(self) -> int:
        return sum(message.tokens for message in self.messages)


class ChatHistory:
    """System, user, assistant and tool messages, given as `Message`s or in OpenAI's format.

    Past `budget` tokens, a model is shown a summary in place of the oldest turns. The messages themselves stay.
    """

    def __init__(self, messages: Iterable[Any] = (), *, budget: int = DEFAULT_BUDGET) -> None:
        if budget < MIN_BUDGET:
            raise ArgumentError("ChatHistory", [f"the budget must be {MIN_BUDGET} tokens or more, not {budget}"])
        self.budget = budget
        self._empty()
        self.add(*messages)

    @classmethod
    def from_openai(cls, messages: Iterable[Any], *, budget: int = DEFAULT_BUDGET) -> ChatHistory:
        """From the `messages` of a Chat Completions request. A faulty one raises `ArgumentError`."""
        return ChatHistory(messages, budget=budget)

    def to_openai(self) -> list[dict[str, Any]]:
        """Every message, unshortened. `from_openai` takes it back, calls that wait for consent included."""
        # Without a result, an interrupted call would come back as one that has yet to run.
        interrupted = (Message("tool", UNKNOWN, call_id=c.id) for c in self.open_calls if c.id in self._claimed)
        return [message.to_openai() for message in (*self._in_order(), *interrupted)]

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
        """Append all of `messages` or, if one is faulty, none."""
        if messages:
            self._record([read_message(message, number) for number, message in enumerate(messages, 1)])

    def add_system(self, text: str) -> None:
        self.add({"role": "system", "content": text})

    def add_user(self, text: str) -> None:
        self.add({"role": "user", "content": text})

    def add_assistant(self, text: str) -> None:
        self.add({"role": "assistant", "content": text})

    def add_tool(self, call_id: str, result: str) -> None:
        self.add({"role": "tool", "tool_call_id": call_id, "content": result})

    def reset(self) -> None:
        """Start afresh, keeping only the system messages."""
        self._record([Reset()])

    def refresh(self) -> None:
        """Take in what other processes have added. Only a stored history has any."""

    def claim(self, call_id: str) -> bool:
        """Take on a call before running it. Only the first to ask is told `True`, and only while it has no result."""
        return self._record([Claim(call_id)])

    def is_claimed(self, call_id: str) -> bool:
        return call_id in self._claimed

    def has_call(self, call_id: str) -> bool:
        """Whether a call has had this id, also before a reset."""
        return call_id in self._by_call or call_id in self._ids_set_aside

    @property
    def exchanges(self) -> Sequence[Exchange]:
        """The user's and the assistant's messages, each with its results."""
        return self._exchanges

    @property
    def turn(self) -> Sequence[Exchange]:
        """What has followed the user's latest message."""
        return self._exchanges[self._turn_start + 1 :]

    @property
    def open_calls(self) -> list[ModelCall]:
        """The calls of the latest message that have no result yet."""
        return [call for last in self._exchanges[-1:] for call in last.message.calls if call.id not in last.results]

    @property
    def awaits_answer(self) -> bool:
        """It ends with the user's message, or with calls that all have their results."""
        last = self._exchanges[-1].message if self._exchanges else None
        return last is not None and (last.role == "user" or bool(last.calls)) and not self.open_calls

    @property
    def summary(self) -> str:
        """What a model is shown in place of the oldest turns. Empty until the history has been shortened."""
        return self._summary

    def shorten(self, model: ChatModel) -> None:
        """If the history is over its budget, have `model` summarize the oldest turns. `Chat` does this by itself."""
        drive(self._shorten_flow(model))

    async def ashorten(self, model: ChatModel) -> None:
        await adrive(self._shorten_flow(model))

    def _shorten_flow(self, model: ChatModel) -> Flow[None]:
        if not (old := self.overflow()):
            return
        covers = self._set_aside + self._covered + len(old)
        transcript = "\n".join([self._summary, *(str(message) for exchange in old for message in exchange.messages)])
        # Results are mostly English JSON, so the user's own words say which language this is.
        said = " ".join(exchange.message.text for exchange in old if exchange.message.role == "user")
        summarizer = Summarizer(model, chunk_tokens=self.budget, language=language_of(said))
        summary = yield from summarizer._summarize_flow(transcript.strip())
        yield blocking(self._record, [Summary(summary, covers)])

    def overflow(self) -> list[Exchange]:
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

    def for_model(self, instructions: str = "") -> list[dict[str, Any]]:
        """The messages for a request: one system message, the summary, then the recent turns."""
        shown = []
        # Many chat templates take a system message only in first place.
        if system := "\n\n".join(filter(None, [instructions, *(message.text for message in self._system)])):
            shown.append(Message("system", system))
        # The summary repeats what plugins said, so it must not speak with the system's authority.
        if self._summary:
            shown += [Message("user", "Summarize our conversation so far."), Message("assistant", self._summary)]
        for index, exchange in enumerate(self._exchanges[self._covered :], self._covered):
            calls = exchange.message.calls
            shown.append(replace(exchange.message, calls=tuple(map(_acceptable, calls))) if calls else exchange.message)
            for call in calls:
                result = exchange.results[call.id].text if call.id in exchange.results else _UNANSWERED
                shown.append(Message("tool", _STALE * (index < self._turn_start) + result, call_id=call.id))
        return [_encodable(message.to_openai()) for message in shown]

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
        """Keep the entries. The answer is `False` for a claim that comes too late."""
        with _RECORDING:
            if any(map(self._is_too_late, entries)):
                return False
            for entry in entries:
                self._apply(entry)
        return True

    def _is_too_late(self, entry: Entry) -> bool:
        """A reset or a deletion takes the claims away with the calls, so a call that is gone cannot be claimed."""
        if not isinstance(entry, Claim):
            return False
        exchange = self._by_call.get(entry.call_id)
        return exchange is None or entry.call_id in exchange.results or entry.call_id in self._claimed

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Message():
                self._place(entry)
            case Claim(call_id):
                self._claimed.add(call_id)
            case Summary(text, covers) if covers > self._set_aside + self._covered:
                self._summary, self._covered = text, covers - self._set_aside
            case Reset():
                system, set_aside = self._system, self._set_aside + len(self._exchanges)
                ids = self._ids_set_aside
                ids.update(self._by_call)
                self._empty()
                self._system, self._messages, self._set_aside, self._ids_set_aside = (
                    system,
                    list(system),
                    set_aside,
                    ids,
                )

    def _place(self, message: Message) -> None:
        self._messages.append(message)
        if message.role == "system":
            self._system.append(message)
        elif message.call_id is None:
            if message.role == "user":
                self._turn_start = len(self._exchanges)
            self._exchanges.append(exchange := Exchange(message))
            self._by_call.update((call.id, exchange) for call in message.calls)
        elif message.call_id in self._by_call:
            results = self._by_call[message.call_id].results
            # One process may give up on a call that another is just finishing.
            if message.outcome != "unknown" or message.call_id not in results:
                results[message.call_id] = message


def _encodable(message: dict[str, Any]) -> dict[str, Any]:
    """Half a surrogate pair in one message would fail every later request."""
    return {key: well_formed(value) if isinstance(value, str) else value for key, value in message.items()}


def _acceptable(call: ModelCall) -> ModelCall:
    """Servers refuse a history with an ill-formed name or arguments, though their own model wrote them."""
    try:
        is_object = isinstance(json.loads(call.arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]) or "_"
    return replace(call, name=name, arguments=well_formed(call.arguments) if is_object else "{}")
