"""The options that name a chat model and an embedder. Keys come from the environment, never from arguments."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from typing import Any

import click

from adapter._models.chat_model import ChatModel
from adapter._models.embeddings.embedder import DEFAULT, EmbedderChoice, EndpointEmbedder

Command = Callable[..., Any]

_APIS = ("auto", "responses", "chat")
_NO_SETTINGS = ("name", "model", "base_url", "api_key", "client", "api", "messages", "tools", "stream")
_SETTING_HELP = "A setting for its requests, such as temperature=0 or reasoning_effort=low. May be repeated."


def _setting(written: str) -> tuple[str, Any]:
    """`NAME=VALUE`, where the value is JSON or else plain text. Raises `ValueError`."""
    name, equals, text = written.partition("=")
    if not (name and equals):
        raise ValueError("write NAME=VALUE, as in temperature=0")
    if name in _NO_SETTINGS:
        raise ValueError(f"{name} is no setting: see --model, --model-url, --model-api and ADAPTER_API_KEY")
    try:
        value = json.loads(text)
    except ValueError:
        if text.startswith(("{", "[")):
            raise ValueError(f"the value of {name} is not valid JSON") from None
        value = text
    if name in ("timeout", "max_retries") and not isinstance(value, int | float):
        raise ValueError(f"{name} must be a number")
    return name, value


def _settings(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    try:
        return dict(map(_setting, given))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def model_options(*, required: bool = False) -> Callable[[Command], Command]:
    """Add `--model` and its companions. The command gets `model`: a `ChatModel` that is closed for it, or `None`."""

    def decorate(command: Command) -> Command:
        @_option("--model", "NAME", "A chat model. Its key is read from ADAPTER_API_KEY, or OPENAI_API_KEY for OpenAI.")
        @_option("--model-url", "URL", "Its OpenAI-compatible server, such as http://127.0.0.1:8080/v1.")
        @_option("--model-api", None, "The API to speak to it.", type=click.Choice(_APIS), default="auto")
        @_option("--model-setting", "NAME=VALUE", _SETTING_HELP, callback=_settings, multiple=True)
        @functools.wraps(command)
        def with_model(*arguments: Any, model: str | None, model_url: str | None, **options: Any) -> Any:
            api, settings = options.pop("model_api"), options.pop("model_setting")
            if model is None and (required or model_url):
                raise click.UsageError("Name a chat model with --model or ADAPTER_MODEL.")
            if model is None:
                return command(*arguments, model=None, **options)
            key = os.environ.get("ADAPTER_API_KEY")
            with ChatModel(model, base_url=model_url, api_key=key, api=api, **settings) as opened:
                return command(*arguments, model=opened, **options)

        return with_model

    return decorate


def embedder_options(command: Command) -> Command:
    """Add `--embedder` and `--embedder-url`. The command gets `embedder`, to pass on as `embedder=`."""

    @_option(
        "--embedder", "NAME", "An embedding model on Hugging Face, a model's folder, or 'none' for keywords alone."
    )
    @_option("--embedder-url", "URL", "An OpenAI-compatible server to run it. Its key is ADAPTER_EMBEDDER_API_KEY.")
    @functools.wraps(command)
    def with_embedder(*arguments: Any, embedder: str | None, embedder_url: str | None, **options: Any) -> Any:
        choice: EmbedderChoice = embedder or DEFAULT
        if embedder_url and embedder != "none":
            if embedder is None:
                raise click.UsageError("--embedder-url needs the model's name in --embedder.")
            key = os.environ.get("ADAPTER_EMBEDDER_API_KEY")
            choice = EndpointEmbedder(embedder, base_url=embedder_url, api_key=key)
        return command(*arguments, embedder=choice, **options)

    return with_embedder


def _option(flag: str, metavar: str | None, text: str, **more: Any) -> Callable[[Command], Command]:
    variable = "ADAPTER" + flag[1:].replace("-", "_").upper()
    return click.option(flag, metavar=metavar, envvar=variable, show_envvar=True, help=text, **more)
