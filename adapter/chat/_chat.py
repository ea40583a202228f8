"""The turn loop: ask the model, run what it calls, and ask again."""

from __future__ import annotations

import copy
import secrets
from collections.abc import AsyncGenerator, Generator, Iterable, Mapping, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any, TypeAlias

from adapter._flow import Emit, Flow, adrive, aiterate, blocking, drive, iterate
from adapter._models.chat_model import ChatModel, ModelCall
from adapter._models.embeddings.embedder import DEFAULT, EmbedderChoice
from adapter._models.prompts.context import describe_plugins, today
from adapter._models.prompts.template import bundled
from adapter._planning.planner import ActionPlanner
from adapter._tools.consent import Approve, ToolCall
from adapter._tools.toolset import Toolset, ToolSource
from adapter.chat._calls import Calls
from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.chat.events import Event, Reply, Text, Thinking
from adapter.errors import ArgumentError, ModelError, NeedsEventLoop

Decisions: TypeAlias = Mapping[str, bool] | Sequence[bool] | bool | None
"""By call id; or in the order of `pending`; or one for all. Only `True` approves."""

_RECENT_EXCHANGES = 12
_OUT_OF_ROUNDS = "You cannot call any more tools in this turn. Say what was done, and what is still to do."


class Chat:
    """A conversation with `model`, which may call the tools of `plugins` (plugins, toolsets or tools).

    A consequential call runs once `approve(call)` returns `True`; with no `approve`, it waits for `resume`. A turn has
    at most `max_rounds` rounds of calls. Of more than `max_tools` tools, the planner chooses which the model is shown,
    and the model can search for the others.
    After a `ModelError` the history is intact, and `resume()` goes on from where it stopped.
    """

    def __init__(
        self,
        *plugins: ToolSource,
        model: ChatModel,
        system: str | None = None,
        approve: Approve | None = None,
        history: ChatHistory | Iterable[Any] | None = None,
        max_rounds: int = 8,
        max_tools: int = 32,
        embedder: EmbedderChoice = DEFAULT,
    ) -> None:
        if min(max_rounds, max_tools) < 1:
            raise ArgumentError("Chat", ["max_rounds and max_tools must be 1 or more"])
        if isinstance(model, str | None):
            raise ArgumentError(
                "Chat", [f"model must be a ChatModel, as in ChatModel({model or 'NAME'!r}, base_url=...)"]
            )
        if not (approve is None or callable(approve)):
            raise ArgumentError("Chat", ["approve must be a function that gets a call and returns True to allow it"])
        self.tools, self.model, self.system, self.approve = Toolset(*plugins), model, system, approve
        self.history = history if isinstance(history, ChatHistory) else ChatHistory(history or ())
        self.max_rounds, self._max_tools = max_rounds, max_tools
        self._planner = ActionPlanner(self.tools, embedder=embedder) if len(self.tools) > max_tools else None
        search = list(self._planner.as_toolset()) if self._planner else []
        self._search = search if len(search) < max_tools and not any(tool in self.tools for tool in search) else []
        self.callable_tools = Toolset(self.tools, self._search) if self._search else self.tools
        """`tools` and, for a large catalogue, the two that search it and call what was found."""

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for `resume`."""
        return self._calls.pending

    def send(self, text: str) -> Reply:
        """Take a turn. Calls that were still pending are dropped, unrun."""
        return drive(self._send_flow(text, stream=False))

    async def asend(self, text: str) -> Reply:
        return await adrive(self._send_flow(text, stream=False))

    def resume(self, decisions: Decisions = None) -> Reply:
        """Go on with a turn that paused or failed. A call with no decision stays pending, and none runs twice."""
        return drive(self._resume_flow(decisions, stream=False))

    async def aresume(self, decisions: Decisions = None) -> Reply:
        return await adrive(self._resume_flow(decisions, stream=False))

    def stream(self, text: str) -> Generator[Event, None, None]:
        """Like `send`, with events as they happen. The last is the `Reply`."""
        return _events(self._send_flow(text, stream=True))

    def astream(self, text: str) -> AsyncGenerator[Event, None]:
        return _aevents(self._send_flow(text, stream=True))

    def stream_resume(self, decisions: Decisions = None) -> Generator[Event, None, None]:
        """Like `resume`, with events as they happen."""
        return _events(self._resume_flow(decisions, stream=True))

    def astream_resume(self, decisions: Decisions = None) -> AsyncGenerator[Event, None]:
        return _aevents(self._resume_flow(decisions, stream=True))

    def reset(self) -> None:
        """Start afresh, keeping only the system messages."""
        self.history.reset()

    def with_history(self, history: ChatHistory) -> Chat:
        """Another conversation, which shares this one's tools, model and planner."""
        chat = copy.copy(self)
        chat.history = history
        return chat

    @property
    def _calls(self) -> Calls:
        return Calls(self.history, self.callable_tools, self.approve)

    def _send_flow(self, text: str, *, stream: bool) -> Flow[Reply]:
        if not isinstance(text, str) or not text.strip():
            raise ArgumentError("Chat.send", ["the message must be text that is not empty"])
        yield blocking(self.history.refresh)
        yield from self._calls.pass_over_flow()
        yield blocking(self.history.add_user, text)
        return (yield from self._turn_flow({}, stream))

    def _resume_flow(self, decisions: Decisions, *, stream: bool) -> Flow[Reply]:
        # Decisions without ids are for the calls that this holder could show, not those that a refresh brings.
        pending = [call.id for call in self.pending]
        yield blocking(self.history.refresh)
        if not self.history.exchanges:
            raise ArgumentError("Chat.resume", ["there is no turn to resume"])
        return (yield from self._turn_flow(self._by_id(decisions, pending), stream))

    def _by_id(self, decisions: Decisions, pending: list[str]) -> Mapping[str, bool]:
        if decisions is None:
            return {}
        if isinstance(decisions, bool):
            return dict.fromkeys(pending, decisions)
        if isinstance(decisions, Mapping):
            # A decision that was already carried out is let pass, so that a failed resume can be repeated as it was.
            known = {call.id for exchange in self.history.turn for call in exchange.message.calls}
            if unknown := [id for id in decisions if id not in known]:
                raise ArgumentError("Chat.resume", [f"this turn has no call with the id {id!r}" for id in unknown])
            return decisions
        if isinstance(decisions, list | tuple) and len(decisions) == len(pending):
            return dict(zip(pending, decisions, strict=True))
        raise ArgumentError("Chat.resume", [f"give a decision by id, or one for each of {len(pending)} pending calls"])

    def _turn_flow(self, decisions: Mapping[str, bool], stream: bool) -> Flow[Reply]:
        try:
            return (yield from self._rounds_flow(decisions, stream))
        except NeedsEventLoop as error:
            raise NeedsEventLoop(
                f"{error}. For a Chat that is asend or astream; aresume goes on with this turn"
            ) from error

    def _rounds_flow(self, decisions: Mapping[str, bool], stream: bool) -> Flow[Reply]:
        calls, offered, cut_off = self._calls, None, False
        yield from calls.settle_flow(decisions)
        while self.history.awaits_answer:
            if self.history.overflow():
                yield Emit(Thinking(summarizing=True))
                yield from self.history._shorten_flow(self.model)
            yield Emit(Thinking())
            if offered is None:
                offered = yield from self._shortlist_flow()
            cut_off = yield from self._ask_flow(offered, stream)
            yield from calls.settle_flow({})
        said = "".join(exchange.message.text for exchange in self.history.turn[-1:])
        reply = Reply(said, calls.ran, calls.pending, cut_off)
        yield Emit(reply)
        return reply

    def _shortlist_flow(self) -> Flow[Toolset]:
        if self._planner is None:
            return self.tools
        recent = [exchange.message for exchange in self.history.exchanges[-_RECENT_EXCHANGES:]][::-1]
        said = [message.text for message in recent if message.role == "user"] or [""]
        # "Delete it" names no tool, so the tools just used and those for the message before it keep a place.
        used = (self._calls.valid(call) for message in recent for call in message.calls)
        tools = [call.tool for call in used if call and call.tool in self.tools][: self._max_tools // 4]
        for text, places in [*((text, self._max_tools // 4) for text in said[1:2]), (said[0], self._max_tools)]:
            tools += [candidate.tool for candidate in (yield from self._planner._rank_flow(text, places))]
        shortlist = list({tool.name: tool for tool in tools}.values())[: self._max_tools - len(self._search)]
        return Toolset(shortlist, self._search)

    def _ask_flow(self, offered: Toolset, stream: bool) -> Flow[bool]:
        """Add the model's next message to the history, and say whether it was cut off."""
        may_call = sum(bool(exchange.message.calls) for exchange in self.history.turn) < self.max_rounds
        system = "\n\n".join(filter(None, [self.system, None if may_call else _OUT_OF_ROUNDS]))
        instructions = bundled("chat", today=today(), plugins=describe_plugins(offered), system=system)
        ask = self.model._stream_flow if stream else self.model._complete_flow
        # A turn's last request keeps the definitions: some servers refuse a history of calls without them.
        choice = {} if may_call and len(offered) else {"tool_choice": "none" if len(offered) else None}
        answer = yield from ask(self.history.for_model(instructions), tools=offered.to_openai(), **choice)
        calls = tuple(map(self._with_new_id, answer.calls)) if may_call else ()
        if not (calls or answer.text.strip()):
            fault = f"was still calling tools after max_rounds={self.max_rounds}" if answer.calls else "said nothing"
            raise ModelError(f"The model {self.model.name} {fault} (its finish reason was {answer.finish_reason})")
        yield blocking(self.history.add, Message("assistant", answer.text, calls, reasoning=answer.reasoning))
        return answer.finish_reason == "length"

    def _with_new_id(self, call: ModelCall) -> ModelCall:
        """Some servers number each answer's calls from 0, and consent for one call must never fit another."""
        return replace(call, id=f"call_{secrets.token_hex(8)}") if self.history.has_call(call.id) else call


def _events(flow: Flow[Reply]) -> Generator[Event, None, None]:
    with closing(iterate(flow)) as items:
        for item in items:
            yield Text(item) if isinstance(item, str) else item


async def _aevents(flow: Flow[Reply]) -> AsyncGenerator[Event, None]:
    async with aclosing(aiterate(flow)) as items:
        async for item in items:
            yield Text(item) if isinstance(item, str) else item
