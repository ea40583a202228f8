"""The page, and the routes that it calls."""

import asyncio
import base64
import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import StrictBool

from adapter._importing.plugin import Plugin
from adapter._planning.planner import ActionPlanner
from adapter._web.conversation import LiveConversation
from adapter._web.guard import Guard
from adapter._web.view import form_arguments, form_view, plugin_view
from adapter.chat._chat import Chat
from adapter.chat._history import DEFAULT_BUDGET
from adapter.chat._storage.storage import Storage
from adapter.errors import AdapterError

MAX_BODY_BYTES = 4 * 2**20
_CONVERSATIONS_LISTED = 200

ConversationId = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


def create_app(
    plugins: Sequence[Plugin],
    assistant: Chat | ActionPlanner,
    storage: Storage,
    *,
    token: str,
    budget: int = DEFAULT_BUDGET,
) -> Guard:
    """The page as an ASGI app. `assistant` has the tools of `plugins`, in their order."""
    page, policy = _page()
    tools = iter(assistant.tools)
    catalogue = {
        "model": assistant.model.name if assistant.model else None,
        "plugins": [plugin_view(plugin, [next(tools) for _ in plugin.tools]) for plugin in plugins],
    }
    app = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES)
    app.exception_handler(AdapterError)(_explain)
    app.exception_handler(RequestValidationError)(_explain)

    @app.get("/")
    async def show_page() -> Response:
        return HTMLResponse(page)

    @app.get("/api/plugins")
    async def list_plugins() -> Response:
        return _json(catalogue)

    @app.get("/api/tools/{name}")
    async def show_form(name: str) -> Response:
        return _json(form_view(assistant.tools[name], {}))

    # Each set of plugins has its own conversations.
    names = json.dumps(sorted(plugin.name for plugin in plugins))
    user = f"page {hashlib.sha256(names.encode()).hexdigest()[:16]}"
    app.include_router(_conversation_routes(assistant, storage, user, budget), prefix="/api/conversations")
    return Guard(app, token, policy)


def _conversation_routes(assistant: Chat | ActionPlanner, storage: Storage, user: str, budget: int) -> APIRouter:
    routes = APIRouter()
    opened: dict[str, LiveConversation] = {}

    async def conversation(id: ConversationId) -> LiveConversation:
        if id not in opened:
            history = await asyncio.to_thread(storage.history, id, user=user, budget=budget)
            opened.setdefault(id, LiveConversation(history, assistant))
        return opened[id]

    Live = Annotated[LiveConversation, Depends(conversation)]

    @routes.get("")
    def list_conversations() -> Response:
        listed = storage.conversations(user=user, limit=_CONVERSATIONS_LISTED)
        return _json([{"id": each.id, "title": each.title} for each in listed])

    @routes.get("/{id}")
    async def follow(live: Live) -> Response:
        lines = (json.dumps(state) + "\n" async for state in live.states())
        return StreamingResponse(lines, media_type="application/x-ndjson")

    @routes.delete("/{id}")
    async def delete(id: ConversationId) -> None:
        if live := opened.pop(id, None):
            await live.stop()
        await asyncio.to_thread(storage.delete, id, user=user)

    @routes.post("/{id}/messages")
    async def say(live: Live, text: Annotated[str, Body(embed=True)]) -> None:
        _start(live, live.say, text)

    @routes.post("/{id}/calls")
    async def call(live: Live, tool: Annotated[str, Body()], values: dict[str, str]) -> None:
        _start(live, live.call, tool, form_arguments(assistant.tools[tool], values))

    @routes.post("/{id}/decisions")
    async def decide(live: Live, decisions: Annotated[dict[str, StrictBool], Body(embed=True)]) -> None:
        _start(live, live.go_on, decisions)

    @routes.post("/{id}/stop")
    async def stop(live: Live) -> None:
        await live.stop()

    return routes


def _start(live: LiveConversation, work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
    if live.busy:
        raise HTTPException(409, "This conversation is in the middle of a turn.")
    live.start(work, *arguments)


def _page() -> tuple[str, str]:
    """The page with its style and script inside, and a policy that allows those two and nothing else."""
    page, style, script = (
        files(__package__).joinpath(f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
    )
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)
    )
    policy = (
        f"default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return page.replace("</style>", f"{style}</style>").replace("</script>", f"{script}</script>"), policy


def _json(value: Any, status: int = 200) -> Response:
    """As ASCII, since FastAPI's own encoding fails on half a surrogate pair."""
    return Response(json.dumps(value), status, media_type="application/json")


async def _explain(request: Request, error: Exception) -> Response:
    is_ours = isinstance(error, AdapterError)
    return _json({"detail": str(error) if is_ours else "The request is not one that the page makes."}, 400)
