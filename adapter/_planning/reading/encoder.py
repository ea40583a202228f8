"""An embedder as the planner uses it: cached, and on a scale that does not depend on the model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adapter._models.embeddings.embedder import Embedder, embed
from adapter._models.embeddings.local_embedder import LocalEmbedder
from adapter._models.embeddings.vector_cache import VectorCache
from adapter._models.embeddings.vectors import Vectors, unit
from adapter._planning.reading.word_lists import lines_of
from adapter.errors import ModelError


class Embedded(NamedTuple):
    sentence: Vectors
    tokens: Vectors


class Encoder:
    """Gives the vectors of texts and, for a local model, of their tokens.

    `fingerprint` is the `centre` of the model that the weights were fitted on. It tells that model under any name.
    `tuning` holds the fitted changes to that model, with which it also reads an intent.
    """

    def __init__(self, embedder: Embedder, fingerprint: Vectors, tuning: Mapping[str, Vectors]) -> None:
        self._embedder, self._tuning = embedder, tuning
        self.local = embedder if isinstance(embedder, LocalEmbedder) and embedder.reads_tokens else None
        name = getattr(embedder, "name", None)
        self._cache = VectorCache(self._encode, name if isinstance(name, str) else None)
        self._tokens: dict[str, Vectors] = {}
        self._gists: dict[str, Vectors] = {}
        self._ids: dict[str, list[int]] = {}
        phrases = lines_of("phrases.txt")
        self.load(phrases)
        vectors = np.array([self.vector(phrase) for phrase in phrases])
        self.centre: Vectors = vectors.mean(0)
        self._usual_cosine = min(0.95, float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()))
        self.is_fitted = False
        if self.local:
            self.token_centre = np.concatenate([self._cache[phrase][1:] for phrase in phrases]).mean(0)
            self._table_centre = self.local.look_up([token for each in phrases for token in self.ids(each)]).mean(0)
            if self.centre.shape == fingerprint.shape:
                self.is_fitted = bool(unit(self.centre) @ unit(fingerprint) > 0.995)

    def load(self, texts: Iterable[str]) -> None:
        """Embed these texts of a tool, or read them from the cache."""
        self._cache.load(texts)

    def vector(self, text: str) -> Vectors:
        """The vector of a text that was loaded."""
        return np.array(self._cache[text][0])

    def tokens(self, text: str) -> Vectors:
        """A vector for each token of a text that was loaded, in its context."""
        if text not in self._tokens:
            self._tokens[text] = unit(self._cache[text][1:] - self.token_centre)
        return self._tokens[text]

    def ids(self, text: str) -> list[int]:
        """The tokens of a tool's text."""
        if text not in self._ids:
            self._ids[text] = self.local.tokenize(text)[1:-1] if self.local else []
        return self._ids[text]

    def look_up(self, ids: Sequence[int]) -> Vectors:
        """A vector for each token, out of context. The model does not run."""
        if not (self.local and len(ids)):
            return np.zeros((0, len(self.centre)), np.float32)
        return unit(self.local.look_up(list(ids)) - self._table_centre)

    def read(self, intent: str) -> Vectors:
        """The vector of an intent. An intent is never cached."""
        [rows] = self._encode([intent])
        if rows.shape[1] != len(self.centre):
            raise ModelError("The embedder's vectors have changed their length: make a new planner")
        return np.asarray(rows[0])

    def read_twice(self, intent: str) -> tuple[Embedded, Embedded]:
        """An intent by the fitted embedder, and by the same as tuned. All but the first vector are centred."""
        assert self.local
        plain, tuned = self.local.read_twice(intent, self._tuning)
        return (
            Embedded(plain[0], unit(plain[1:] - self.token_centre)),
            Embedded(unit(tuned[0] - self.centre), unit(tuned[1:] - self.token_centre)),
        )

    def gists(self, texts: Sequence[str]) -> Vectors:
        """A vector for each text from its tokens out of context, of which the rare ones count for more."""
        for text in texts:
            if text not in self._gists:
                self._gists[text] = unit(rarity(self.ids(text)) @ self.look_up(self.ids(text)))
        return np.array([self._gists[text] for text in texts])

    def likeness(self, vectors: Vectors, vector: Vectors) -> Vectors:
        """Cosines, scaled so that unrelated texts get 0 and equal ones 1."""
        return np.asarray((vectors @ vector - self._usual_cosine) / (1 - self._usual_cosine), np.float32)

    def _encode(self, texts: list[str]) -> list[Vectors]:
        if self.local:
            return self.local.read_many(texts)
        return list(embed(self._embedder, texts)[:, None])


def rarity(ids: ArrayLike) -> Vectors:
    """How rare each token is in the language, from near 0 to 1. A vocabulary lists its commonest tokens first."""
    return np.asarray((np.log1p(ids) - 2).clip(0.3, 7) / 7, np.float32)
