"""The page, and the routes that it calls."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import StrictBool
from starlette.types import Receive, Scope, Send

from adapter._importing.plugin import Plugin
from adapter._models.embeddings.embedder import DEFAULT, EmbedderChoice
from adapter._planning.planner import ActionPlanner
from adapter._tools.results.sizes import as_json_text
from adapter._web.cards import Card
from adapter._web.catalogue import Catalogue, Reviewer
from adapter._web.conversation import LiveConversation, RestApproved, new_call
from adapter._web.document import read_document
from adapter._web.forms import form_arguments, form_view
from adapter._web.guard import Guard
from adapter.chat._chat import Chat
from adapter.chat._history import DEFAULT_BUDGET
from adapter.chat._storage.storage import Storage
from adapter.errors import AdapterError

_MAX_FILE_BYTES = 32 * 2**20
# A form's files arrive as base64.
_MAX_BODY_BYTES = _MAX_FILE_BYTES * 3 // 2
# With a chat model and a list this short, the planner may never be needed.
_FEW_TOOLS = 12

ConversationId = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Conversations:
    """The conversations of one set of plugins. Each set has its own."""

    def __init__(self, catalogue: Catalogue, chat: Chat | None, storage: Storage, budget: int) -> None:
        self._catalogue, self._chat, self._storage, self._budget = catalogue, chat, storage, budget
        names = json.dumps(sorted(plugin.name for plugin in catalogue.plugins))
        self._user = f"page {hashlib.sha256(names.encode()).hexdigest()[:16]}"
        self._opened: dict[str, LiveConversation] = {}

    def listed(self, search: str, limit: int) -> dict[str, Any]:
        found = self._storage.conversations(user=self._user, limit=limit + 1, search=search)
        views = [{"id": each.id, "title": each.title, "updated": each.updated.isoformat()} for each in found]
        return {"conversations": views[:limit], "has_more": len(views) > limit}

    async def open(self, id: ConversationId) -> LiveConversation:
        if id not in self._opened:
            history = await asyncio.to_thread(self._storage.history, id, user=self._user, budget=self._budget)
            self._opened.setdefault(id, LiveConversation(history, self._catalogue, self._chat))
        return self._opened[id]

    async def delete(self, id: ConversationId) -> None:
        if live := self._opened.pop(id, None):
            await live.stop()
        await asyncio.to_thread(self._storage.delete, id, user=self._user)

    async def stop_all(self) -> None:
        await asyncio.gather(*(live.stop() for live in self._opened.values()))


@dataclass(frozen=True)
class PageApp:
    """The page as an ASGI app."""

    guard: Guard
    catalogue: Catalogue
    conversations: Conversations

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.guard(scope, receive, send)

    async def close(self) -> None:
        """End each turn that is under way, as Stop does, and answer every request that waits."""
        await self.conversations.stop_all()
        self.catalogue.close()


def create_app(
    plugins: Sequence[Plugin],
    chat: Chat | None,
    storage: Storage,
    *,
    token: str,
    embedder: EmbedderChoice = DEFAULT,
    review: Reviewer | None = None,
    budget: int = DEFAULT_BUDGET,
) -> PageApp:
    """The page. `chat` has the tools of `plugins`, in their order. Without it, the planner answers messages."""
    planner = chat._planner if chat else None
    catalogue = Catalogue(plugins, planner or ActionPlanner(*plugins, embedder=embedder), review)
    if chat is None or planner or len(catalogue.tools) > _FEW_TOOLS:
        catalogue.warm_up()
    conversations = Conversations(catalogue, chat, storage, budget)
    document = read_document()
    app = FastAPI(openapi_url=None, max_body_size=_MAX_BODY_BYTES)
    app.exception_handler(AdapterError)(_explain)
    app.exception_handler(RequestValidationError)(_explain)

    @app.get("/")
    async def show_page() -> Response:
        return HTMLResponse(document.page)

    app.include_router(_catalogue_routes(catalogue, chat), prefix="/api")
    app.include_router(_conversation_routes(conversations), prefix="/api/conversations")
    app.include_router(_call_routes(conversations, catalogue), prefix="/api/conversations/{id}")
    return PageApp(Guard(app, token, document), catalogue, conversations)


def _catalogue_routes(catalogue: Catalogue, chat: Chat | None) -> APIRouter:
    routes = APIRouter()
    settings = {"model": chat and chat.model.name, "max_file_bytes": _MAX_FILE_BYTES}

    @routes.get("/plugins")
    def list_plugins() -> Response:
        return _json(settings | {"plugins": catalogue.plugin_views()})

    @routes.get("/problems")
    def count_problems() -> Response:
        return _json([len(plugin.problems) for plugin in catalogue.plugins])

    @routes.get("/problems/{number}")
    async def list_problems(number: Annotated[int, Path(ge=0, lt=len(catalogue.plugins))]) -> Response:
        return _json(await catalogue.problems(number))

    @routes.get("/tools")
    async def search(query: Annotated[str, Query(max_length=500)], wait: bool = False) -> Response:
        return _json(await catalogue.search(query, wait=wait))

    @routes.get("/tools/{name}")
    def show_form(name: str) -> Response:
        return _json(form_view(catalogue.tools[name], {}))

    return routes


def _conversation_routes(conversations: Conversations) -> APIRouter:
    routes = APIRouter()
    Live = Annotated[LiveConversation, Depends(conversations.open)]
    routes.delete("/{id}")(conversations.delete)

    @routes.get("")
    def list_conversations(search: str = "", limit: Annotated[int, Query(ge=1, le=10**6)] = 50) -> Response:
        return _json(conversations.listed(search, limit))

    @routes.get("/{id}")
    async def follow(live: Live) -> Response:
        lines = (json.dumps(state) + "\n" async for state in live.states())
        return StreamingResponse(lines, media_type="application/x-ndjson")

    @routes.post("/{id}/messages")
    async def say(live: Live, text: Annotated[str, Body(embed=True)]) -> None:
        if not text.strip():
            raise HTTPException(400, "The message is empty.")
        _start(live, live.say, text)

    @routes.post("/{id}/decisions")
    async def decide(live: Live, decisions: Annotated[dict[str, StrictBool | RestApproved], Body(embed=True)]) -> None:
        _start(live, live.go_on, decisions)

    @routes.post("/{id}/stop")
    async def stop(live: Live) -> None:
        await live.stop()

    return routes


def _call_routes(conversations: Conversations, catalogue: Catalogue) -> APIRouter:
    routes = APIRouter()
    Live = Annotated[LiveConversation, Depends(conversations.open)]

    def find_card(live: Live, call: str) -> Card:
        card = live.card(call)
        if card is None:
            raise HTTPException(404, "This call is no longer in the conversation.")
        return card

    Found = Annotated[Card, Depends(find_card)]

    @routes.post("/calls")
    async def call(live: Live, tool: Annotated[str, Body()], values: dict[str, Any]) -> Response:
        written = new_call(tool, await asyncio.to_thread(form_arguments, catalogue.tools[tool], values))
        _start(live, live.call, written, f"Call {tool}")
        return _json({"id": written.id})

    @routes.get("/details")
    def show_details(card: Found) -> Response:
        return _json(card.details())

    @routes.get("/form")
    def show_filled_form(card: Found) -> Response:
        return _json(form_view(card.call.tool if card.call else catalogue.tools[card.name], card.arguments))

    @routes.post("/next")
    async def call_for_next_page(live: Live, card: Found) -> None:
        following = card.result and card.result.next
        if not following:
            raise HTTPException(404, "This reply has no next page.")
        _start(live, live.call, new_call(following["tool"], as_json_text(following["arguments"])), "Next page")

    return routes


def _start(live: LiveConversation, work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
    if live.busy:
        raise HTTPException(409, "This conversation is in the middle of a turn.")
    live.start(work, *arguments)


def _json(value: Any, status: int = 200) -> Response:
    """As ASCII, since FastAPI's own encoding fails on half a surrogate pair."""
    return Response(json.dumps(value), status, media_type="application/json")


async def _explain(request: Request, error: Exception) -> Response:
    is_ours = isinstance(error, AdapterError)
    return _json({"detail": str(error) if is_ours else "The request is not one that the page makes."}, 400)
