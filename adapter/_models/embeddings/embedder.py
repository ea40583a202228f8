"""What turns text into vectors, and which one is used when the caller names none."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from adapter._flow import Flow, drive
from adapter._models.embeddings.model_files import DEFAULT_MODEL
from adapter._models.embeddings.vectors import Vectors, unit
from adapter._models.endpoint import Endpoint
from adapter._text import well_formed
from adapter.errors import AdapterError, ArgumentError, ModelError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from openai import OpenAI

Embedder: TypeAlias = Callable[[list[str]], "ArrayLike"]
"""Gives a row of numbers for each text. One with a `name` attribute has its vectors cached on disk under that name."""

EmbedderChoice: TypeAlias = Embedder | str | os.PathLike[str] | None
"""An embedder, a model's name on Hugging Face, a model's folder, `"default"`, or `None` (also `"none"`)."""

DEFAULT = "default"

_default: EmbedderChoice = DEFAULT


def set_default_embedder(choice: EmbedderChoice) -> EmbedderChoice:
    """Choose the embedder that planners and memories in this process get when they name none.

    Args:
        choice: A function from texts to vectors, a model's name on Hugging Face, a model's folder, `None` for
            keywords alone, or `"default"` to undo the choice.

    Returns:
        The former choice, to be restored later.
    """
    global _default
    former, _default = _default, choice
    return former


def resolve_embedder(choice: EmbedderChoice = DEFAULT) -> Embedder | None:
    """The embedder that `choice` names. Nothing is fetched or loaded until it is first called.

    `"default"` is what `set_default_embedder` set, or else `ADAPTER_EMBEDDER` (at `ADAPTER_EMBEDDER_URL`, where that
    is set too), or else `DEFAULT_MODEL`.
    """
    if choice == DEFAULT:
        choice = _default
    if choice == DEFAULT:
        choice = _from_environment()
    if choice is None or choice == "none":
        return None
    if callable(choice):
        return choice
    if not isinstance(choice, str | os.PathLike):
        raise ModelError(f"embedder must be a model's name, a folder, a function or None, and not {choice!r:.80}")
    from adapter._models.embeddings.local_embedder import shared_embedder

    return shared_embedder(DEFAULT_MODEL if choice == DEFAULT else choice)


def _from_environment() -> EmbedderChoice:
    name = os.environ.get("ADAPTER_EMBEDDER") or DEFAULT
    url = os.environ.get("ADAPTER_EMBEDDER_URL")
    if url and name not in (DEFAULT, "none"):
        return EndpointEmbedder(name, base_url=url, api_key=os.environ.get("ADAPTER_EMBEDDER_API_KEY"))
    return name


def embed(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """One float32 row for each text, of length 1 (or all zeros), so that a dot product is a cosine.

    It blocks: in a flow, `yield blocking(embed, embedder, texts)`. Raises `ModelError`.
    """
    import numpy as np

    if not texts:
        return np.zeros((0, 0), np.float32)
    name = getattr(embedder, "name", None) or getattr(embedder, "__name__", type(embedder).__name__)
    try:
        vectors = np.array(embedder([well_formed(text) for text in texts]), np.float32)
    except AdapterError:
        raise
    except Exception as error:
        raise ModelError(f"The embedder {name} failed: {type(error).__name__}: {error}") from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise ModelError(f"The embedder {name} must give one row of finite numbers for each text")
    return unit(vectors)


class EndpointEmbedder:
    """An embedding model behind an OpenAI-compatible `/embeddings` endpoint. Pass it as `embedder=`.

    Args:
        name: The model's name at that server.
        base_url: The server's address. By default it is `OPENAI_BASE_URL`, or else OpenAI's.
        api_key: The server's key. `OPENAI_API_KEY` stands in for it only at the default address.
        client: A ready sync client of the `openai` package, in place of `base_url` and `api_key`.
        timeout: How many seconds to wait for the server.
        max_retries: How often to try again after a failure that may pass, such as a rate limit.
        batch_size: How many texts go in one request. Gemini takes no more than the default.

    Raises:
        ArgumentError: `batch_size` is less than 1.
    """

    name: str
    """The model's name and address, under which its vectors are cached."""
    batch_size: int
    """How many texts go in one request."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: OpenAI | None = None,
        timeout: float = 120,
        max_retries: int = 2,
        batch_size: int = 100,
    ) -> None:
        if batch_size < 1:
            raise ArgumentError("EndpointEmbedder", ["batch_size must be 1 or more"])
        self._endpoint = Endpoint(
            name, base_url=base_url, api_key=api_key, client=client, timeout=timeout, max_retries=max_retries
        )
        self.name, self.batch_size = str(self._endpoint), batch_size

    def __repr__(self) -> str:
        return f"<EndpointEmbedder {self.name}>"

    def __call__(self, texts: list[str]) -> list[list[float]]:
        """A vector for each text. Raises `ModelError`."""
        rows = []
        for start in range(0, len(texts), self.batch_size):
            # OpenAI refuses an empty text.
            rows += drive(self._flow([text or " " for text in texts[start : start + self.batch_size]]))
        return rows

    def close(self) -> None:
        """Close the connections that this embedder opened. A `client` that was passed in stays open."""
        self._endpoint.close()

    def _flow(self, texts: list[str]) -> Flow[list[list[float]]]:
        with self._endpoint.failures():
            reply = yield self._endpoint.request(
                lambda client: client.embeddings.create(
                    model=self._endpoint.model, input=texts, encoding_format="float"
                )
            )
            return [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]
