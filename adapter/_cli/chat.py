"""`adapter chat`: talk to plugins in a terminal or a browser."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from adapter._cli.chat_loop import converse
from adapter._cli.models import embedder_options, model_options
from adapter._cli.output import note, say
from adapter._cli.sources import Opener, source_options, warn_of_missing_credentials
from adapter._importing.plugin import Plugin
from adapter._models.chat_model import ChatModel
from adapter._models.embeddings.embedder import EmbedderChoice
from adapter.chat._chat import Chat
from adapter.chat._history import DEFAULT_BUDGET, MIN_BUDGET, ChatHistory
from adapter.chat._storage.storage import Storage
from adapter.errors import MissingExtra


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--web", is_flag=True, help="Serve a page on loopback. It also works with no chat model.")
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port. By default, a free one.")
@click.option("--code", is_flag=True, help="Have the model call the tools from a script. Needs the extra `code`.")
@click.option("--system", metavar="TEXT", help="Your own instructions for the model.")
@click.option(
    "--conversation", metavar="NAME", help="Keep the terminal's conversation under this name, or continue it."
)
@click.option(
    "--db", metavar="FILE_OR_URL", envvar="ADAPTER_DB", show_envvar=True, help="Where conversations are kept."
)
@click.option(
    "--budget",
    type=click.IntRange(MIN_BUDGET),
    default=DEFAULT_BUDGET,
    metavar="TOKENS",
    help=f"Past this, the oldest turns are summarized ({DEFAULT_BUDGET:,}).",
)
@model_options()
@embedder_options
@source_options
def command(
    sources: tuple[str, ...],
    web: bool,
    port: int | None,
    code: bool,
    system: str | None,
    conversation: str | None,
    db: str | None,
    budget: int,
    model: ChatModel | None,
    embedder: EmbedderChoice,
    opener: Opener,
) -> None:
    """Talk to plugins in a terminal or, with --web, in a browser. Each write is shown first, and needs your consent."""
    _check_options(model is not None, web, code, port, conversation)
    context = click.get_current_context()
    storage = context.with_resource(Storage(db)) if any([web, conversation, db]) else None
    plugins, review = _opened_for_page(opener, sources) if web else (opener.open_all(sources), None)
    warn_of_missing_credentials(tool for plugin in plugins for tool in plugin.tools)
    chat = Chat(*plugins, model=model, system=system, embedder=embedder, code=code) if model else None
    if storage and web:
        from adapter._web.app import create_app
        from adapter._web.serving import serve

        make_app = partial(create_app, plugins, chat, storage, embedder=embedder, review=review, budget=budget)
        serve(make_app, port or 0, _announce)
    elif chat:
        converse(chat.with_history(_history(storage, conversation, budget)))


def _check_options(has_model: bool, web: bool, code: bool, port: int | None, conversation: str | None) -> None:
    if code and not has_model:
        raise click.UsageError("--code needs a chat model: name one with --model.")
    if not (has_model or web):
        raise click.UsageError("Name a chat model with --model, or use --web, which works without one.")
    if web and conversation:
        raise click.UsageError("--conversation is for the terminal. The page lists its own conversations.")
    if port is not None and not web:
        raise click.UsageError("--port needs --web.")


def _opened_for_page(opener: Opener, sources: tuple[str, ...]) -> tuple[list[Plugin], Callable[[Plugin], Any] | None]:
    """The plugins, and `adapter check` for one of them, if its extra is installed."""
    try:
        from adapter.testing._lint.review import opened_for_review
    except MissingExtra:
        return opener.open_all(sources), None
    return opened_for_review(lambda: opener.open_all(sources))


def _history(storage: Storage | None, conversation: str | None, budget: int) -> ChatHistory:
    if storage is None:
        return ChatHistory(budget=budget)
    return storage.history(conversation or "terminal", budget=budget)


def _announce(address: str) -> None:
    say(address)
    note("Open this address in a browser. Ctrl-C stops the server.", dim=True)
