"""What makes the API a plugin: a manifest, a description and a logo, at whatever address it is reached."""

import os
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.routing import compile_path

from .guards import OwnHostOnly, bearer_token
from .languages import LANGUAGES, translate
from .store import Store
from .todos import refusals, todo_routes

MAX_BODY_BYTES = 64 * 2**10
TITLE = "TODO list"
SUMMARY = "Manage the user's to-do list: show, add, change, complete and delete tasks."


def create_app(db_path: str | os.PathLike[str], *, language: str = "en", token: str | None = None) -> FastAPI:
    """The plugin as an ASGI app, with its items in the SQLite file `db_path`.

    `language` is "en" or "ja". With a `token`, every operation needs it as a bearer token.
    """
    if language not in LANGUAGES:
        raise ValueError(f"The language must be {' or '.join(LANGUAGES)}, not {language!r}")
    secured = token is not None
    guards = [] if token is None else [bearer_token(token)]
    app = FastAPI(title=TITLE, description=SUMMARY, version="1.0.0", openapi_url=None, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(OwnHostOnly)
    app.exception_handler(RequestValidationError)(_explain)
    app.exception_handler(405)(_name_methods)
    app.include_router(todo_routes(Store(db_path)), dependencies=guards, responses=refusals(401) if secured else None)
    app.include_router(_plugin_routes(app, language, secured), include_in_schema=False)
    return app


def _plugin_routes(app: FastAPI, language: str, secured: bool) -> APIRouter:
    routes = APIRouter()
    picture = files(__package__).joinpath("logo.svg").read_bytes()

    @routes.get("/.well-known/ai-plugin.json")
    async def manifest(request: Request) -> Any:
        english = {
            "schema_version": "v1",
            "name_for_human": TITLE,
            "name_for_model": "todo",
            "description_for_human": "Keep track of what you have to do.",
            "description_for_model": SUMMARY,
            "auth": {"type": "user_http", "authorization_type": "bearer"} if secured else {"type": "none"},
            "api": {"type": "openapi", "url": str(request.url_for("description"))},
            "logo_url": str(request.url_for("logo")),
            "contact_email": "contact@example.com",
            "legal_info_url": "https://example.com/legal",
        }
        return translate(english, language)

    @routes.get("/openapi.json")
    async def description(request: Request) -> Any:
        return translate(app.openapi(), language) | {"servers": [{"url": str(request.base_url).rstrip("/")}]}

    @routes.get("/logo.svg")
    async def logo() -> Response:
        return Response(picture, media_type="image/svg+xml")

    return routes


async def _explain(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own reply repeats the input, and fails on what JSON cannot carry (NaN, half a surrogate pair)."""
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10])
    return JSONResponse({"detail": "; ".join(faults)}, 422)


async def _name_methods(request: Request, error: Exception) -> JSONResponse:
    """FastAPI's own `Allow` header names the methods of only the first route with this path."""
    described = request.app.openapi()["paths"].items()
    methods = next((list(item) for path, item in described if compile_path(path)[0].match(request.url.path)), ["get"])
    allowed = [method.upper() for method in methods]
    if "get" in methods:
        allowed.append("HEAD")
    return JSONResponse({"detail": "This path does not take this method."}, 405, {"Allow": ", ".join(allowed)})
