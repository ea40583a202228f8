"""One conversation on the page. A turn runs here, not in a request, so that a reload does not interrupt it."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

from adapter._flow import adrive, aiterate
from adapter._models.chat_model import ModelCall
from adapter._planning.planner import ActionPlanner
from adapter._web.view import answer_view, form_view, item_views
from adapter.chat._calls import Calls
from adapter.chat._chat import Chat
from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.chat.events import CallProposed, Event, Reply, Text, Thinking
from adapter.errors import AdapterError

_SECONDS_BETWEEN_UPDATES = 0.04
_NOTHING_FITS = "No operation seems to fit that. Try other words, or pick one from the list of plugins."


class LiveConversation:
    """`history`, carried on by `assistant`: a `Chat` or, with no chat model, a planner."""

    def __init__(self, history: ChatHistory, assistant: Chat | ActionPlanner) -> None:
        self._history = history
        self._tools = assistant._callable_tools if isinstance(assistant, Chat) else assistant.tools
        self._assistant = assistant.with_history(history) if isinstance(assistant, Chat) else assistant
        self._calls = Calls(history, self._tools)
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._draft: list[str] = []
        self._draft_follows = 0
        self._activity: str | None = None
        self._error: str | None = None
        self._proposal: list[dict[str, Any]] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
        self._error = self._proposal = None
        self._task = asyncio.create_task(self._guarded(work, arguments))
        self._task.add_done_callback(lambda _: self._notify(None))

    async def stop(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    async def say(self, text: str) -> None:
        if isinstance(self._assistant, Chat):
            return await self._watch(self._assistant.astream(text))
        await self._begin_turn(text)
        return await self.go_on({})

    async def call(self, name: str, arguments: str) -> None:
        """Make the call that the user wrote into a form. A write still waits for its card to be approved."""
        if not self._ends_with_user():
            await self._begin_turn(f"Call {name}")
        written = ModelCall(f"call_{secrets.token_hex(8)}", name, arguments)
        await asyncio.to_thread(self._history.add, Message("assistant", calls=(written,)))
        await self.go_on({})

    async def go_on(self, decisions: Mapping[str, bool]) -> None:
        if isinstance(self._assistant, Chat):
            return await self._watch(self._assistant.astream_resume(decisions))
        if not self._ends_with_user():
            return await self._watch(aiterate(self._calls.settle_flow(decisions)))
        self._notify("Looking for the operation")
        if plan := await self._assistant.aplan(self._history._exchanges[-1].message.text):
            self._proposal = [form_view(each.tool, each.arguments) for each in (plan, *plan.alternatives)]
        else:
            await asyncio.to_thread(self._history.add_assistant, _NOTHING_FITS)
        return None

    async def states(self) -> AsyncIterator[dict[str, Any]]:
        """What to show, now and after each change, until the turn ends. Items replace those from `start` on."""
        if not self.busy:
            await asyncio.to_thread(self._history.refresh)
        wants_proposal = isinstance(self._assistant, ActionPlanner) and self._ends_with_user()
        if wants_proposal and not (self.busy or self._proposal or self._error):
            self.start(self.go_on, {})
        start = settled = 0
        while True:
            changed, busy = self._changed, self.busy
            exchanges = self._history._exchanges[settled:]
            views = [list(item_views(self._history, exchange, self._tools, busy)) for exchange in exchanges]
            is_drafting = self._draft and self._draft_follows == len(self._history)
            draft = [answer_view("".join(self._draft))] if is_drafting else []
            yield {"start": start, "items": [item for view in views for item in view] + draft, **self._status(busy)}
            if not busy:
                return
            # Only the latest message can still change.
            start, settled = start + sum(map(len, views[:-1])), settled + len(views[:-1])
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)
            await changed.wait()

    def _status(self, busy: bool) -> dict[str, Any]:
        is_unanswered = self._history._awaits_answer if isinstance(self._assistant, Chat) else self._ends_with_user()
        is_stuck = bool(self._history._open_calls) and not self._calls.pending
        can_retry = not (busy or self._proposal) and (is_unanswered or is_stuck)
        return {
            "title": "".join(exchange.message.text[:200] for exchange in self._history._exchanges[:1]),
            "busy": busy,
            "activity": self._activity,
            "proposal": self._proposal,
            "error": self._error or ("This turn was not finished." if can_retry else None),
            "can_retry": can_retry,
        }

    def _ends_with_user(self) -> bool:
        return any(exchange.message.role == "user" for exchange in self._history._exchanges[-1:])

    async def _begin_turn(self, text: str) -> None:
        await adrive(self._calls.pass_over_flow())
        await asyncio.to_thread(self._history.add_user, text)

    async def _watch(self, events: Any) -> None:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Text):
                    self._draft.append(event.text)
                else:
                    self._draft, self._draft_follows = [], len(self._history)
                if isinstance(event, Reply) and event.cut_off:
                    self._error = "The answer was cut off at the model's token limit."
                self._notify(_activity_after(event))

    async def _guarded(self, work: Callable[..., Awaitable[None]], arguments: tuple[Any, ...]) -> None:
        try:
            await work(*arguments)
        except AdapterError as error:
            self._error = str(error)
        except Exception:  # Nobody awaits this task, so the page would not hear of it.
            logging.getLogger(__name__).exception("A turn failed")
            self._error = "Something went wrong. The server's terminal shows what."
        finally:
            self._draft = []

    def _notify(self, activity: str | None) -> None:
        self._activity = activity
        self._changed.set()
        self._changed = asyncio.Event()


def _activity_after(event: Event) -> str | None:
    if isinstance(event, Thinking):
        return "Summarizing the conversation" if event.summarizing else "Thinking"
    return f"Calling {event.call.tool.name}" if isinstance(event, CallProposed) else None
