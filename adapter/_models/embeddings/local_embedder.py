"""An embedding model from Hugging Face or a folder, run in this process."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from adapter._fork import PerProcess
from adapter._models.embeddings.bert import BertEncoder, is_bert
from adapter._models.embeddings.model_files import ModelFiles
from adapter._models.embeddings.onnx_export import OnnxEncoder
from adapter._models.embeddings.pooling import pool, pooling_modes
from adapter._models.embeddings.tokenizer import CompiledTokenizer, UnigramTokenizer, read_tokenizer
from adapter._models.embeddings.vectors import Vectors, unit
from adapter._text import shortened, well_formed
from adapter.errors import ModelError

MAX_TOKENS = 256
"""Text past this many tokens is not read."""

_BATCH_TOKENS = 512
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
    tokenizer: CompiledTokenizer | UnigramTokenizer
    encoder: BertEncoder | OnnxEncoder
    pooling: list[str]


class LocalEmbedder:
    """A sentence-transformers model, fetched and loaded on first use. No code of the model's is ever run.

    BERT and (XLM-)RoBERTa models are read from `model.safetensors`; any other needs an ONNX export.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self._files = ModelFiles(source)
        self.name = self._files.name
        self._model: _Model | None = None
        self._lock = PerProcess(threading.Lock)

    def __repr__(self) -> str:
        return f"<LocalEmbedder {self.name}>"

    def __call__(self, texts: list[str]) -> list[Vectors]:
        return self._encode(texts, self._text_vector)

    @property
    def reads_tokens(self) -> bool:
        """Whether `read_many` and `look_up` work: an ONNX export shows only its last layer."""
        return isinstance(self._loaded().encoder, BertEncoder)

    @property
    def vocabulary_size(self) -> int:
        """How many tokens the model knows."""
        return self._loaded().tokenizer.size

    def tokenize(self, text: str) -> list[int]:
        """The tokens of `text`, with the marks for its start and end."""
        return self._loaded().tokenizer(well_formed(text[: MAX_TOKENS * 16]))

    def pieces(self, tokens: list[int]) -> list[str]:
        """Each token as the vocabulary spells it."""
        return [self._loaded().tokenizer.piece(token) for token in tokens]

    def read_many(self, texts: Sequence[str]) -> list[Vectors]:
        """For each text: its vector, followed by one for each token between the marks."""
        return self._encode(texts, self._text_and_token_vectors)

    def read_twice(self, text: str, tuning: Mapping[str, Vectors]) -> list[Vectors]:
        """What `read_many` gives for a text, and the same with low-rank changes to the model."""
        return list(map(self._text_and_token_vectors, self._bert().with_and_without(self.tokenize(text), tuning)))

    def look_up(self, tokens: list[int]) -> Vectors:
        """Each token's vector out of context."""
        return unit(self._bert().look_up(tokens))

    def _bert(self) -> BertEncoder:
        encoder = self._loaded().encoder
        assert isinstance(encoder, BertEncoder)
        return encoder

    def _text_vector(self, layers: list[Vectors]) -> Vectors:
        return pool(layers[-1], self._loaded().pooling)

    def _text_and_token_vectors(self, layers: list[Vectors]) -> Vectors:
        # An early layer keeps a word's own sense and a late one its context. In the last, all tokens are much alike.
        early, late = layers[(len(layers) - 1) // 3], layers[max(0, len(layers) - 2)]
        tokens = (unit(early) + unit(late))[1:-1]
        return np.vstack([unit(self._text_vector(layers)), np.tile(tokens, len(self._loaded().pooling))])

    def _encode(self, texts: Sequence[str], keep: Callable[[list[Vectors]], Vectors]) -> list[Vectors]:
        """What `keep` makes of each text's layers."""
        encoder = self._loaded().encoder
        tokenized = [self.tokenize(text) for text in texts]
        kept = {}
        for places in _batches(tokenized):
            for place, layers in zip(places, encoder([tokenized[place] for place in places]), strict=True):
                kept[place] = keep(layers)
        return [kept[place] for place in range(len(texts))]

    def _loaded(self) -> _Model:
        if self._model is None:
            with self._lock.get(), self._failures():
                self._model = self._model or self._load()
        return self._model

    def _load(self) -> _Model:
        files = self._files
        files.required("config.json")
        config = files.settings("config.json")
        weights = files.required("model.safetensors", *_ONNX_FILES) if is_bert(config) else files.required(*_ONNX_FILES)
        most_tokens = min(MAX_TOKENS, config.get("max_position_embeddings", 512) - 2)
        tokenizer = read_tokenizer(files.required("tokenizer.json"), most_tokens)
        pooling = pooling_modes(files.settings("1_Pooling/config.json"))
        encoder: BertEncoder | OnnxEncoder
        if weights.suffix == ".onnx":
            encoder = OnnxEncoder(weights)
        else:
            first_token_only = pooling == ["cls"] and config["num_hidden_layers"] > 1
            encoder = BertEncoder(weights, config, first_token_only=first_token_only)
        return _Model(tokenizer, encoder, pooling)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # tokenizers and onnxruntime raise classes that have no nearer base.
            cause = shortened(" ".join(str(error).split()), 400).rstrip(".")
            place = "" if self._files.folder else " from Hugging Face"
            raise ModelError(
                f"Cannot load the embedding model {self.name}{place}: {cause}. {_ALTERNATIVES}."
            ) from error


def _batches(tokenized: list[list[int]]) -> Iterator[list[int]]:
    """The texts' places, shortest text first, in batches small enough to stay in the processor's cache."""
    batch: list[int] = []
    size = 0
    for place in sorted(range(len(tokenized)), key=lambda place: len(tokenized[place])):
        batch.append(place)
        size += len(tokenized[place])
        if size >= _BATCH_TOKENS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
