"""One conversation on the page. A turn runs here, not in a request, so that a reload does not interrupt it."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from typing import Any, Literal

from adapter._code.consent import APPROVE_REST
from adapter._flow import adrive, aiterate
from adapter._models.completion import ModelCall
from adapter._planning.plan import Plan
from adapter._tools.toolset import Toolset
from adapter._web.cards import Card
from adapter._web.catalogue import Catalogue
from adapter._web.forms import form_view
from adapter._web.transcript import BY_HAND, Transcript, answer_view
from adapter.chat._calls import Calls
from adapter.chat._chat import Chat
from adapter.chat._entries import Exchange, Interruption
from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.chat.events import CallProposed, Event, Text, Thinking
from adapter.errors import AdapterError

RestApproved = Literal["rest"]
"""The decision that approves a script's write, and its later calls of the same tool."""

_SECONDS_BETWEEN_UPDATES = 0.04
_SECONDS_BETWEEN_LOOKS = 0.5
_NOTHING_FITS = "No operation seems to fit that. Try other words, or pick one from the list of tools."


def new_call(name: str, arguments: str) -> ModelCall:
    """A call that the user makes, with its arguments as JSON."""
    return ModelCall(f"{BY_HAND}{secrets.token_hex(8)}", name, arguments)


class LiveConversation:
    """`history`, carried on by `chat` or, with no chat model, by the catalogue's planner."""

    def __init__(self, history: ChatHistory, catalogue: Catalogue, chat: Chat | None) -> None:
        self._history, self._catalogue = history, catalogue
        self._chat = chat and chat.with_history(history)
        tools = _all_tools(catalogue.tools, chat)
        self._calls, self._transcript = Calls(history, tools), Transcript(history, tools)
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._draft: list[str] = []
        self._draft_follows = (0, 0)
        self._activity: str | None = None
        self._error: str | None = None
        self._proposal: dict[str, Any] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
        self._error = self._proposal = None
        self._task = asyncio.create_task(self._guarded(work, arguments))
        self._task.add_done_callback(lambda _: self._notify(None))

    async def stop(self) -> None:
        if self._task is not None and self.busy:
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    def card(self, id: str) -> Card | None:
        return self._transcript.card(id, self.busy)

    async def say(self, text: str) -> None:
        await self._begin_turn(text)
        await self._answer({})

    async def call(self, written: ModelCall, said: str) -> None:
        """Make a call for the user. A write still waits for its card to be approved, and no model is asked."""
        if self._chat or not self._ends_with_user:
            await self._begin_turn(said)
        await asyncio.to_thread(self._history.add, Message("assistant", calls=(written,)))
        await self._answer({})

    async def go_on(self, decisions: Mapping[str, bool | RestApproved]) -> None:
        """Carry out the decisions that are still open, as another tab may have been first. With none, try again."""
        await asyncio.to_thread(self._history.refresh)
        pending = {call.id for call in await asyncio.to_thread(lambda: self._calls.pending)}
        given = {id: APPROVE_REST if each == "rest" else each for id, each in decisions.items() if id in pending}
        if given or (not decisions and self._is_unfinished()):
            await self._answer(given)

    async def states(self) -> AsyncIterator[dict[str, Any]]:
        """What to show, now and after each change, until the turn ends. Items replace those from `start` on."""
        if not self.busy:
            await asyncio.to_thread(self._history.refresh)
        if self._wants_proposal:
            self.start(self.go_on, {})
        start = settled = 0
        while True:
            changed, busy, exchanges = self._changed, self.busy, self._history._exchanges[settled:]
            status = self._status(busy)
            draft = "".join(self._draft) if self._draft_follows == self._progress else ""
            views, retry = await asyncio.to_thread(self._views, exchanges, draft, busy)
            yield {"start": start, "items": [item for view in views for item in view], "retry": retry, **status}
            if not busy:
                return
            # Only the latest message and the draft can still change.
            start, settled = start + sum(map(len, views[:-2])), settled + len(views[:-2])
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)
            # No event says that an approved write is now being sent.
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _SECONDS_BETWEEN_LOOKS)

    def _views(self, exchanges: list[Exchange], draft: str, busy: bool) -> tuple[list[list[Any]], str | None]:
        """The items of each exchange and of the draft, and how a turn that broke off can go on."""
        views = [self._transcript.items(exchange, busy) for exchange in exchanges]
        views.append([answer_view(draft)] if draft else [])
        if busy or self._proposal or not self._is_unfinished():
            return views, None
        # What has been sent is never sent again, so "try again" would be the wrong words.
        return views, "again" if self._ends_with_user else "continue"

    def _status(self, busy: bool) -> dict[str, Any]:
        return {
            "title": "".join(exchange.message.text[:200] for exchange in self._history._exchanges[:1]),
            "busy": busy,
            "activity": self._activity,
            "proposal": self._proposal,
            "error": self._error,
        }

    @property
    def _last(self) -> Exchange:
        return self._history._exchanges[-1] if self._history._exchanges else Exchange(Message("assistant"))

    @property
    def _progress(self) -> tuple[int, int]:
        """It changes once a draft is stored, be it as an answer or as an interruption."""
        return len(self._history), len(self._last.interruptions)

    @property
    def _ends_with_user(self) -> bool:
        return self._last.message.role == "user"

    @property
    def _is_for_the_model(self) -> bool:
        return self._chat is not None and not any(call.id.startswith(BY_HAND) for call in self._last.message.calls)

    @property
    def _wants_proposal(self) -> bool:
        """A proposal is not stored, so after a restart it is made again."""
        if self._chat or self.busy or self._proposal or self._error:
            return False
        return self._ends_with_user and not self._last.interruptions

    def _is_unfinished(self) -> bool:
        open_calls = self._history._open_calls
        if open_calls and self._calls.pending:
            return False
        if self._is_for_the_model:
            return bool(open_calls) or self._history._awaits_answer
        return self._ends_with_user or any(not self._history._is_claimed(call.id) for call in open_calls)

    async def _begin_turn(self, text: str) -> None:
        await asyncio.to_thread(self._history.refresh)
        if self._is_for_the_model and not self._last.interruptions and self._is_unfinished():  # The server was killed.
            await asyncio.to_thread(self._history._record, [Interruption("stopped")])
        await adrive(self._calls.pass_over_flow())
        await asyncio.to_thread(self._history.add_user, text)

    async def _answer(self, decisions: Mapping[str, Any]) -> None:
        self._notify("Thinking" if self._ends_with_user else "Working")
        if self._chat and self._is_for_the_model:
            if self._chat._planner and not self._chat._is_code:
                await self._catalogue.wait_until_warm()
            await self._watch(self._chat.astream_resume(decisions))
        elif self._ends_with_user:
            await self._propose()
        else:
            await self._watch(aiterate(self._calls.settle_flow(decisions)))

    async def _propose(self) -> None:
        self._notify("Looking for the operation")
        await self._catalogue.wait_until_warm()
        if plan := await self._catalogue.planner.aplan(self._last.message.text):
            options = await asyncio.to_thread(list, map(_plan_view, (plan, *plan.alternatives)))
            self._proposal = {"id": len(self._history), "options": options}
        else:
            await asyncio.to_thread(self._history.add_assistant, _NOTHING_FITS)

    async def _watch(self, events: AsyncGenerator[Event, None]) -> None:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Text):
                    self._draft.append(event.text)
                else:
                    self._draft, self._draft_follows = [], self._progress
                self._notify(_activity_after(event))

    async def _guarded(self, work: Callable[..., Awaitable[None]], arguments: tuple[Any, ...]) -> None:
        before = self._progress
        try:
            await work(*arguments)
        except asyncio.CancelledError:
            await self._mark(Interruption("stopped"), before)
            raise
        except AdapterError as error:
            await self._mark(Interruption("failed", error=str(error)), before)
        except Exception:  # Nobody awaits this task, so the page would not hear of it.
            logging.getLogger(__name__).exception("A turn failed")
            self._error = "Something went wrong. The server's terminal shows what."
        finally:
            self._draft = []

    async def _mark(self, interruption: Interruption, before: tuple[int, int]) -> None:
        """Store why the turn ended, unless the chat has done so."""
        if self._last.interruptions and self._progress != before:
            return
        try:
            await asyncio.to_thread(self._history._record, [interruption])
        except AdapterError as error:
            self._error = interruption.error or str(error)

    def _notify(self, activity: str | None) -> None:
        self._activity = activity
        self._changed.set()
        self._changed = asyncio.Event()


def _all_tools(tools: Toolset, chat: Chat | None) -> Toolset:
    """In code mode a model cannot call the plugins' tools directly, but a form can."""
    if chat is None:
        return tools
    if not chat._is_code:
        return chat._callable_tools
    return Toolset(chat._callable_tools, [tool for tool in tools if tool.name not in chat._callable_tools])


def _plan_view(plan: Plan) -> dict[str, Any]:
    return form_view(plan.tool, plan.arguments) | {"missing": plan.missing, "unused": plan.unused}


def _activity_after(event: Event) -> str | None:
    if isinstance(event, Text):
        return None
    if isinstance(event, Thinking):
        return "Summarizing the conversation" if event.summarizing else "Thinking"
    return f"Calling {event.call.tool.name}" if isinstance(event, CallProposed) else "Working"
