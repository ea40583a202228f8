"""Compares an intent with tools by meaning, on a scale that does not depend on the embedder."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adapter._models.embeddings.embedder import Embedder, Vectors, embed, unit
from adapter._models.embeddings.local_embedder import LocalEmbedder
from adapter._models.embeddings.vector_cache import VectorCache
from adapter._planning.ranking.actions import Action, phrases
from adapter._planning.ranking.profile import Profile
from adapter._planning.words import COLON, QUOTED
from adapter.errors import ModelError

_ADDRESS = re.compile(r"https?://\S+")
_NAME_SHARE = 0.25


class Reading(NamedTuple):
    """An intent, embedded."""

    texts: list[str]
    """As it was written and, if that differs, without what is only an argument."""
    vectors: Vectors
    tokens: list[Vectors]
    actions: Vectors
    """How well each `Action` fits, by its number."""
    vagueness: Vectors
    """For each text, by how much it is nearer than usual to requests on other subjects."""


class Meaning:
    """An embedder, measured on `phrases()`: how alike it finds unrelated texts, and how it tells actions apart."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.reader = embedder if isinstance(embedder, LocalEmbedder) and embedder.reads_tokens else None
        name = getattr(embedder, "name", None)
        self._cache = VectorCache(self._encode, name if isinstance(name, str) else None)
        self._cache.load(phrases())
        rows = [self._cache[phrase] for phrase in phrases()]
        vectors = np.array([row[0] for row in rows])
        self._centre, self.width = vectors.mean(0), vectors.shape[1]
        self._token_centre = np.concatenate([row[1:] for row in rows]).mean(0) if self.reader else self._centre
        unrelated = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        self.level, self.spread = float(unrelated.mean()), max(0.01, float(unrelated.std()))
        # Ridge regression from a phrase to its action.
        centred, labels = unit(vectors - self._centre), np.eye(Action.UNKNOWN)[list(phrases().values())]
        dual = np.linalg.solve(centred @ centred.T + np.eye(len(rows)), labels - labels.mean(0))
        self._to_actions = centred.T @ dual

    def read(self, intent: str) -> Reading:
        texts = list(dict.fromkeys([intent, _without_arguments(intent)]))
        rows = self._encode(texts)
        if rows[0].shape[1] != self.width:
            raise ModelError("The embedder's vectors have changed their length: make a new planner")
        vectors = np.array([row[0] for row in rows])
        actions = unit(vectors[-1] - self._centre) @ self._to_actions
        # An operation with no telling verb mostly finds or makes something.
        actions = np.append(actions, actions[[Action.SHOW, Action.ADD]].max())
        tokens = [unit(row[1:] - self._token_centre) for row in rows]
        return Reading(texts, vectors, tokens, actions, vectors @ self._centre - self.level)

    def load(self, texts: Sequence[str]) -> None:
        self._cache.load(texts)

    def vector(self, text: str) -> Vectors:
        """The vector of a text that was loaded."""
        vector: Vectors = self._cache[text][0]
        return vector

    def tool_vector(self, profile: Profile) -> Vectors:
        return _NAME_SHARE * self.vector(profile.name) + (1 - _NAME_SHARE) * self.vector(profile.description)

    def token_vectors(self, text: str) -> Vectors:
        return unit(self._cache[text][1:] - self._token_centre)

    def _encode(self, texts: list[str]) -> list[Vectors]:
        if self.reader:
            return [self.reader.read(text) for text in texts]
        return list(embed(self._embedder, texts)[:, None])


def _without_arguments(intent: str) -> str:
    """`Add a task: check the weather` is about tasks, not weather."""
    head = COLON.split(_ADDRESS.sub("URL", QUOTED.sub('"…"', intent)), maxsplit=1)[0]
    return head if re.search(r"\w\w", head) else intent
