"""The turn loop: ask the model, run what it calls, and ask again."""

from __future__ import annotations

import copy
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, closing, suppress
from dataclasses import replace
from typing import Any, TypeAlias

from adapter._code.consent import APPROVE_REST, ScriptCall, Write
from adapter._flow import Emit, Flow, adrive, aiterate, blocking, drive, intercepted, iterate
from adapter._models.chat_model import ChatModel
from adapter._models.completion import Completion, ModelCall, Usage, new_call_id, total_usage
from adapter._models.embeddings.embedder import DEFAULT, EmbedderChoice
from adapter._models.prompts.context import describe_plugins, today
from adapter._models.prompts.template import bundled
from adapter._planning.planner import ActionPlanner
from adapter._tools.call_log import acting_for, current_user
from adapter._tools.tool import Approve, Tool, ToolCall
from adapter._tools.toolset import Toolset, ToolSource
from adapter.chat._calls import Calls
from adapter.chat._entries import Interruption
from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.chat.events import CallProposed, CallResult, Event, Reply, Text, Thinking
from adapter.errors import AdapterError, ArgumentError, ModelError, NeedsEventLoop, StorageError

Decisions: TypeAlias = Mapping[str, bool] | Sequence[bool] | bool | None
"""By call id; or in the order of `pending`; or one for all. Only `True` approves, or for a script `APPROVE_REST`."""

_RECENT_EXCHANGES = 12
_OUT_OF_ROUNDS = "You cannot call any more tools in this turn. Say what was done, and what is still to do."


class Chat:
    """A conversation with a model that may call tools. It takes one turn at a time.

    Args:
        *plugins: The plugins, toolsets and tools that the model may call.
        model: The chat model.
        system: Your own instructions for the model.
        approve: A function that is given each write, and returns `True` to allow it. Without one, a write pauses the
            turn until `resume`.
        history: The conversation so far: a `ChatHistory`, a stored one, or messages in OpenAI's format.
        max_rounds: How many rounds of calls a turn may have. After them the model must answer in words.
        max_tools: How many tools the model is shown. Of more, the planner chooses, and the model can search the rest.
        embedder: What ranks the tools for that choice, and for a search in code mode.
        code: Have the model call the tools from a Python script. This needs the extra `code`.

    Raises:
        ArgumentError: An option is of the wrong kind.
        MissingExtra: `code` is set, and its extra is not installed.
    """

    tools: Toolset
    """The tools of all the plugins."""
    model: ChatModel
    """The chat model. Another can be put here between turns."""
    system: str | None
    """Your own instructions for the model."""
    approve: Approve | None
    """What is asked about each write."""
    history: ChatHistory
    """The conversation so far."""
    max_rounds: int
    """How many rounds of calls a turn may have."""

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
        code: bool = False,
    ) -> None:
        _check_options(model, approve, min(max_rounds, max_tools))
        self.tools, self.model, self.system, self.approve = Toolset(*plugins), model, system, approve
        self.history = history if isinstance(history, ChatHistory) else ChatHistory(history or ())
        self.max_rounds, self._max_tools, self._is_code = max_rounds, max_tools, code
        self._callable_tools = self.tools
        self._planner: ActionPlanner | None = None
        self._search: list[Tool] = []
        if code:
            self._planner = ActionPlanner(self.tools, embedder=embedder)
            self._callable_tools = self._planner.as_toolset(code=True)
        elif len(self.tools) > max_tools:
            self._planner = ActionPlanner(self.tools, embedder=embedder)
            search = list(self._planner.as_toolset())
            if len(search) < max_tools and not any(tool in self.tools for tool in search):
                self._search, self._callable_tools = search, Toolset(self.tools, search)

    @property
    def pending(self) -> list[ToolCall]:
        """The writes that wait for `resume`."""
        return self._calls.pending

    def send(self, text: str) -> Reply:
        """Say something, and let the model answer. Writes that were still pending are passed over, and never run.

        Raises:
            ArgumentError: The text is empty.
            ModelError: The model failed. The history is intact, and `resume()` goes on from where the turn stopped.
        """
        with self._acting():
            return drive(self._send_flow(text, stream=False))

    async def asend(self, text: str) -> Reply:
        """The async twin of `send`."""
        with self._acting():
            return await adrive(self._send_flow(text, stream=False))

    def resume(self, decisions: Decisions = None) -> Reply:
        """Go on with a turn that paused or failed. No write runs twice.

        Args:
            decisions: `True` or `False` for the pending writes: by id, as a list in the order of `pending`, or one
                for all. A write with no decision stays pending.

        Raises:
            ArgumentError: There is no turn, or a decision fits no call.
            ModelError: The model failed.
        """
        with self._acting():
            return drive(self._resume_flow(decisions, stream=False))

    async def aresume(self, decisions: Decisions = None) -> Reply:
        """The async twin of `resume`."""
        with self._acting():
            return await adrive(self._resume_flow(decisions, stream=False))

    def stream(self, text: str) -> Generator[Event, None, None]:
        """Like `send`, and yields the `adapter.chat.events` as they happen. The last is the `Reply`."""
        return _events(self._send_flow(text, stream=True), self._acting)

    def astream(self, text: str) -> AsyncGenerator[Event, None]:
        """The async twin of `stream`."""
        return _aevents(self._send_flow(text, stream=True), self._acting)

    def stream_resume(self, decisions: Decisions = None) -> Generator[Event, None, None]:
        """Like `resume`, and yields the `adapter.chat.events` as they happen. The last is the `Reply`."""
        return _events(self._resume_flow(decisions, stream=True), self._acting)

    def astream_resume(self, decisions: Decisions = None) -> AsyncGenerator[Event, None]:
        """The async twin of `stream_resume`."""
        return _aevents(self._resume_flow(decisions, stream=True), self._acting)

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
        return Calls(self.history, self._callable_tools, self.approve)

    def _acting(self) -> AbstractContextManager[None]:
        """Calls are logged under the user whose stored conversation this is, unless the caller has named one."""
        return acting_for(current_user() or getattr(self.history, "user", None) or None)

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
        if not self.history._exchanges:
            raise ArgumentError("Chat.resume", ["there is no turn to resume"])
        return (yield from self._turn_flow(self._by_id(decisions, pending), stream))

    def _by_id(self, decisions: Decisions, pending: list[str]) -> Mapping[str, Any]:
        if decisions is None:
            return {}
        if isinstance(decisions, bool) or decisions is APPROVE_REST:
            return dict.fromkeys(pending, decisions)
        if isinstance(decisions, Mapping):
            # A decision that was already carried out is let pass, so that a failed resume can be repeated as it was.
            unknown = sorted(decisions.keys() - self._calls.ids, key=str)
            if unknown:
                raise ArgumentError("Chat.resume", [f"this turn has no call with the id {id!r}" for id in unknown])
            return decisions
        if isinstance(decisions, list | tuple) and len(decisions) == len(pending):
            return dict(zip(pending, decisions, strict=True))
        raise ArgumentError("Chat.resume", [f"give a decision by id, or one for each of {len(pending)} pending calls"])

    def _turn_flow(self, decisions: Mapping[str, Any], stream: bool) -> Flow[Reply]:
        draft: list[str] = []
        try:
            usage = yield from self._rounds_flow(decisions, stream, draft)
        except NeedsEventLoop as error:
            advice = "For a Chat that is asend or astream; aresume goes on with this turn"
            raise NeedsEventLoop(f"{error}. {advice}") from error
        except (GeneratorExit, StorageError):
            raise
        except BaseException as error:
            with suppress(StorageError):  # It must not hide what ended the turn.
                yield blocking(self.history._record, [_interruption(error, "".join(draft))])
            raise
        calls, turn = self._calls, self.history._turn
        last = turn[-1].message if turn else Message("assistant")
        reply = Reply(last.text, calls.ran, calls.pending, last.cut_off is not None, usage)
        yield Emit(reply)
        return reply

    def _rounds_flow(self, decisions: Mapping[str, Any], stream: bool, draft: list[str]) -> Flow[Usage | None]:
        """Go on until the model has answered or a write waits. `draft` holds the text of an unfinished answer."""
        calls, offered, usage = self._calls, None, None
        yield from calls.settle_flow(decisions)
        while self.history._awaits_answer:
            if self.history._overflow():
                yield Emit(Thinking(summarizing=True))
                usage = total_usage(usage, (yield from self.history._shorten_flow(self.model)))
            yield Emit(Thinking())
            if offered is None:
                offered = yield from self._shortlist_flow()
            may_call = sum(bool(exchange.message.calls) for exchange in self.history._turn) < self.max_rounds
            answer = yield from _keeping_text(self._ask_flow(offered, may_call, stream), draft)
            usage = total_usage(usage, answer.usage)
            message = self._message_of(answer, may_call)
            draft.clear()
            yield blocking(self.history.add, message)
            yield from calls.settle_flow({})
        return usage

    def _shortlist_flow(self) -> Flow[Toolset]:
        if self._planner is None or self._is_code:
            return self._callable_tools
        recent = [exchange.message for exchange in reversed(self.history._exchanges[-_RECENT_EXCHANGES:])]
        latest, earlier, *_ = [*(message.text for message in recent if message.role == "user"), "", ""]
        # "Delete it" names no tool, so the tools just used and those for the message before it keep a place.
        share = self._max_tools // 4
        tools = self._used_in(recent)[:share]
        if earlier:
            tools += [candidate.tool for candidate in (yield from self._planner._rank_flow(earlier, share))]
        tools += [candidate.tool for candidate in (yield from self._planner._rank_flow(latest, self._max_tools))]
        shortlist = list({tool.name: tool for tool in tools}.values())[: self._max_tools - len(self._search)]
        return Toolset(shortlist, self._search)

    def _used_in(self, messages: list[Message]) -> list[Tool]:
        calls = (self._calls.valid(call) for message in messages for call in message.calls)
        return [call.tool for call in calls if call and call.tool in self.tools]

    def _ask_flow(self, offered: Toolset, may_call: bool, stream: bool) -> Flow[Completion]:
        system = "\n\n".join(filter(None, [self.system, None if may_call else _OUT_OF_ROUNDS]))
        plugins = describe_plugins(self.tools if self._is_code else offered)
        instructions = bundled("chat", today=today(), plugins=plugins, system=system)
        messages = self.history._request_messages(instructions, for_chat=True)
        settings: dict[str, Any] = {}
        if not len(offered):
            settings["tool_choice"] = None
        elif not may_call:
            # A turn's last request keeps the definitions: some servers refuse a history of calls without them.
            settings["tool_choice"] = "none"
        ask = self.model._stream_flow if stream else self.model._complete_flow
        return ask(messages, tools=offered.to_openai(), **settings)

    def _message_of(self, answer: Completion, may_call: bool) -> Message:
        """The answer as the history keeps it. Raises `ModelError` if there is nothing in it to keep."""
        # A call that was cut off may have lost half of its arguments, and still be valid.
        calls = tuple(map(self._with_new_id, answer.calls)) if may_call and not answer.cut_off else ()
        if not (calls or answer.text.strip()):
            raise ModelError(f"The model {self.model.name} {self._fault_of(answer)}")
        return Message(
            "assistant",
            answer.text,
            calls,
            reasoning=answer.reasoning,
            cut_off=answer.finish_reason if answer.cut_off else None,
            provider_data=answer.provider_data,
        )

    def _fault_of(self, answer: Completion) -> str:
        if answer.cut_off:
            return f"gave no usable answer: {answer._why_cut_off}"
        if answer.calls:
            return f"was still calling tools after max_rounds={self.max_rounds}"
        return f"said nothing (its finish reason was {answer.finish_reason})"

    def _with_new_id(self, call: ModelCall) -> ModelCall:
        """Some servers number each answer's calls from 0, and consent for one call must never fit another."""
        return replace(call, id=new_call_id()) if self.history._has_call(call.id) else call


def _check_options(model: ChatModel | str | None, approve: Approve | None, least_count: int) -> None:
    if least_count < 1:
        raise ArgumentError("Chat", ["max_rounds and max_tools must be 1 or more"])
    if isinstance(model, str | None):
        raise ArgumentError("Chat", [f"model must be a ChatModel, as in ChatModel({model or 'NAME'!r}, base_url=...)"])
    if not (approve is None or callable(approve)):
        raise ArgumentError("Chat", ["approve must be a function that gets a call and returns True to allow it"])


def _interruption(error: BaseException, text: str) -> Interruption:
    if not isinstance(error, Exception):  # Ctrl-C, a cancelled task, or a stream whose reader has left.
        return Interruption("stopped", text)
    # Only our own messages are known to hold no secret.
    return Interruption("failed", text, str(error) if isinstance(error, AdapterError) else type(error).__name__)


def _keeping_text(flow: Flow[Completion], pieces: list[str]) -> Flow[Completion]:
    def keep(piece: str) -> bool:
        pieces.append(piece)
        return True

    return intercepted(flow, keep)


def _event(item: Event | str | ScriptCall | Write) -> Event:
    """Models and scripts emit their own things."""
    match item:
        case str():
            return Text(item)
        case ScriptCall():
            return CallProposed(item)
        case Write(call, step):
            outcome = (step.outcome or "unknown") if step.is_approved else "declined"
            return CallResult(call.id, call.tool.name, outcome, step.error or "")
    return item


def _events(flow: Flow[Reply], acting: Callable[[], AbstractContextManager[None]]) -> Generator[Event, None, None]:
    with closing(iterate(flow)) as items:
        while True:
            with acting():  # Not across the yield, or the name would hold in the reader's own code.
                item = next(items, None)
            if item is None:
                return
            yield _event(item)


async def _aevents(
    flow: Flow[Reply], acting: Callable[[], AbstractContextManager[None]]
) -> AsyncGenerator[Event, None]:
    async with aclosing(aiterate(flow)) as items:
        while True:
            with acting():
                item = await anext(items, None)
            if item is None:
                return
            yield _event(item)
