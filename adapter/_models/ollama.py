"""Ollama cuts a prompt to fit its context without saying so, and the instructions go with it. This finds that out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from adapter._flow import Flow
from adapter._models.endpoint import Endpoint
from adapter._models.request import Request, text_of
from adapter.errors import ModelError

_FINGERPRINT = "fp_ollama"
_USUAL_CONTEXTS = (2047, 2048, 4095, 4096)
_AT_LEAST_A_TOKEN = re.compile(r"[A-Za-z0-9]{1,12}|[^\x00-\x7f]{1,6}|[!-/:-@\[-^`{-~]+")


def check_prompt_flow(endpoint: Endpoint, request: Request, tokens_read: int, fingerprint: str | None) -> Flow[None]:
    """Raise `ModelError` if the server read only a part of the request."""
    # Behind a gateway, only a prompt that fills one of its usual contexts to the token gives Ollama away.
    if not tokens_read or (fingerprint != _FINGERPRINT and tokens_read not in _USUAL_CONTEXTS):
        return
    was_cut = tokens_read < _fewest_tokens(request)
    if not was_cut and fingerprint == _FINGERPRINT:
        context = yield from _context_length_flow(endpoint)
        was_cut = context is not None and context - 1 <= tokens_read <= context
    if was_cut:
        raise ModelError(
            f"The model {endpoint} read only {tokens_read} tokens of the request, because its context is too small, "
            "so it did not see all of its instructions and messages. Start Ollama with a larger one, as in "
            "OLLAMA_CONTEXT_LENGTH=32768, or set num_ctx in the model's Modelfile"
        )


def _fewest_tokens(request: Request) -> int:
    """Fewer tokens than any tokenizer makes of the request, which may join a mark to the word after it."""
    return sum(len(_AT_LEAST_A_TOKEN.findall(text)) for text in _texts(request)) * 3 // 4


def _texts(request: Request) -> Iterator[str]:
    """What every chat template shows."""
    for message in request.messages:
        yield text_of(message.get("content")).rpartition("</think>")[2]
    for tool in request.tools:
        function = tool.get("function", {})
        yield f"{function.get('name')} {function.get('description', '')}"
        for name, schema in function.get("parameters", {}).get("properties", {}).items():
            yield f"{name} {schema.get('description', '')}" if isinstance(schema, dict) else name


def _context_length_flow(endpoint: Endpoint) -> Flow[int | None]:
    url = endpoint.base_url.rstrip("/").removesuffix("/v1") + "/api/ps"
    names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")

    def ask(client: Any) -> Any:
        return client.get(url, cast_to=object, options={"max_retries": 0, "timeout": 5})

    with suppress(ModelError), endpoint.failures():
        for loaded in (yield endpoint.request(ask))["models"]:
            if loaded["name"].lower() in names:
                return int(loaded["context_length"])
    return None
