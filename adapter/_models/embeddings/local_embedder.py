"""An embedding model from Hugging Face or a folder, run in this process by onnxruntime."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adapter._models.embeddings.embedder import Vectors, unit
from adapter._text import well_formed
from adapter.errors import ModelError

MAX_TOKENS = 256
"""Text past this many tokens is not read."""

_ONNX_FILES = ("onnx/model.onnx", "model.onnx")
_ALTERNATIVES = (
    "Instead you can use another model's name, a folder that holds a model, an OpenAI-compatible endpoint "
    "(EndpointEmbedder, or --embedder-url), or keywords alone (embedder=None, or --embedder none)"
)

_shared: dict[str, LocalEmbedder] = {}


def shared_embedder(source: str | os.PathLike[str]) -> LocalEmbedder:
    """The process's one embedder for this model, so that it is loaded once."""
    embedder = LocalEmbedder(source)
    return _shared.setdefault(embedder.name, embedder)


class _Model(NamedTuple):
    tokenizer: Any
    encoder: Any
    pooled: slice


class LocalEmbedder:
    """A sentence-transformers model, fetched and loaded on first use. No code of the model's is ever run.

    BERT and (XLM-)RoBERTa models are read from `model.safetensors`; any other needs an ONNX export.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        path = Path(os.path.expanduser(source))
        is_folder = not isinstance(source, str) or source.startswith(("/", ".", "~")) or os.path.isdir(path)
        self._folder = path.absolute() if is_folder else None
        self.name = str(self._folder or source)
        self._model: _Model | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<LocalEmbedder {self.name}>"

    def __call__(self, texts: list[str]) -> list[Vectors]:
        return [self._encode(text)[0] for text in texts]

    @property
    def reads_tokens(self) -> bool:
        """Whether `read` and `look_up` work: an ONNX export shows only its last layer."""
        return hasattr(self._loaded().encoder, "look_up")

    def tokenize(self, text: str) -> list[int]:
        """The tokens of `text`, with the marks for its start and end."""
        return list(self._loaded().tokenizer.encode(well_formed(text[: MAX_TOKENS * 16])).ids)

    def read(self, text: str) -> Vectors:
        """The text's vector, followed by one for each token between the marks."""
        whole, layers = self._encode(text)
        # An early layer keeps a word's own sense and a late one its context. In the last, all tokens are much alike.
        early, late = layers[(len(layers) - 1) // 3], layers[max(0, len(layers) - 2)]
        return np.vstack([unit(whole), (unit(early) + unit(late))[1:-1]])

    def look_up(self, tokens: list[int]) -> Vectors:
        """Each token's vector out of context."""
        return unit(self._loaded().encoder.look_up(tokens))

    def _encode(self, text: str) -> tuple[Vectors, list[Vectors]]:
        # One text at a time needs no padding, is as fast on a CPU, and makes a vector independent of its batch.
        model = self._loaded()
        layers = model.encoder(self.tokenize(text))
        return layers[-1][model.pooled].mean(0), layers

    def _loaded(self) -> _Model:
        if self._model is None:
            with self._lock, self._failures():
                self._model = self._model or self._load()
        return self._model

    def _load(self) -> _Model:
        from tokenizers import Tokenizer, Truncation

        from adapter._models.embeddings.encoders import BertEncoder, OnnxEncoder

        weights, config = self._weights(), self._settings("config.json")
        tokenizer = Tokenizer.from_file(str(self._required("tokenizer.json")))
        longest = min(MAX_TOKENS, config.get("max_position_embeddings", 512) - 2)
        tokenizer.padding, tokenizer.truncation = None, Truncation(longest)
        pooling = self._settings("1_Pooling/config.json")
        first, last = pooling.get("pooling_mode_cls_token"), pooling.get("pooling_mode_lasttoken")
        encoder = OnnxEncoder(weights) if weights.suffix == ".onnx" else BertEncoder(weights, config)
        return _Model(tokenizer.compile(), encoder, slice(1) if first else slice(-1, None) if last else slice(None))

    def _weights(self) -> Path:
        self._required("config.json")
        config = self._settings("config.json")
        is_bert = (
            config.get("model_type") in ("bert", "roberta", "xlm-roberta")
            and config.get("hidden_act") == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
        )
        return self._required(*(["model.safetensors"] if is_bert else []), *_ONNX_FILES)

    def _settings(self, name: str) -> dict[str, Any]:
        return dict(json.loads(path.read_bytes())) if (path := self._find(name)) else {}

    def _required(self, *names: str) -> Path:
        for name in names:
            if path := self._find(name):
                return path
        raise FileNotFoundError(f"it has no {' or '.join(names)}")

    def _find(self, name: str) -> Path | None:
        if self._folder:
            return self._folder / name if (self._folder / name).is_file() else None
        from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache
        from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

        # The cache also knows which files the model lacks, so only the first use waits on the network.
        if (cached := try_to_load_from_cache(self.name, name)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(self.name, name))
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError:
            # Some mirrors refuse a file that is not there, where the hub says that it is not found.
            if name == "config.json" or name in list_repo_files(self.name):
                raise
            return None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # tokenizers and onnxruntime raise classes that have no nearer base.
            cause = " ".join(str(error).split())[:300].rstrip(".")
            place = "" if self._folder else " from Hugging Face"
            raise ModelError(
                f"Cannot load the embedding model {self.name}{place}: {cause}. {_ALTERNATIVES}."
            ) from error
