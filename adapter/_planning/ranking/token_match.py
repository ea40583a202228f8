"""Compares an intent with tools token by token, which catches the one word that a sentence's vector blurs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from adapter._models.embeddings.embedder import Vectors
from adapter._models.embeddings.local_embedder import LocalEmbedder
from adapter._planning.ranking.actions import Action
from adapter._planning.ranking.profile import Profile

_IMPLIED_SHARE = 0.8


class TokenMatch:
    """`vectors_of` gives a vector for each token of a text, in its context."""

    def __init__(
        self, reader: LocalEmbedder, profiles: Sequence[Profile], vectors_of: Callable[[str], Vectors]
    ) -> None:
        self._reader, self._profiles, self._vectors_of = reader, profiles, vectors_of
        held = [set(chain.from_iterable(map(reader.tokenize, profile.views))) for profile in profiles]
        self._starts = np.cumsum([0, *map(len, held)])[:-1]
        every = np.fromiter(chain.from_iterable(held), np.int64)
        self._vocabulary, self._places, counts = np.unique(every, return_inverse=True, return_counts=True)
        self._holders = dict(zip(self._vocabulary.tolist(), counts.tolist(), strict=True))
        self._prepared: dict[int, tuple[Vectors, Vectors]] = {}

    def close_scores(self, intent: str, vectors: Vectors, numbers: Sequence[int]) -> Vectors:
        """For each numbered tool: how much of the intent it covers, and how much of it the intent covers."""
        scores = np.zeros(len(numbers), np.float32)
        if not len(vectors):
            return scores
        weights = self._weights(self._tokens(intent))
        for place, number in enumerate(numbers):
            tokens, own_weights = self._prepared.get(number) or self._prepare(number)
            alike = vectors @ tokens.T
            scores[place] = weights @ alike.max(1, initial=0) + (own_weights @ alike.max(0, initial=0)).max()
        scores /= 2
        return scores

    def rough_scores(self, intent: str) -> Vectors:
        """How much of the intent each tool covers, going by tokens out of context. The model itself does not run."""
        scores = np.zeros(len(self._starts), np.float32)
        if tokens := list(dict.fromkeys(self._tokens(intent))):
            alike = self._reader.look_up(tokens) @ self._table.T
            for weight, row in zip(self._weights(tokens), alike, strict=True):
                scores += weight * np.maximum.reduceat(row[self._places], self._starts)
        return scores

    @cached_property
    def _table(self) -> Vectors:
        return self._reader.look_up(self._vocabulary.tolist())

    def _prepare(self, number: int) -> tuple[Vectors, Vectors]:
        profile = self._profiles[number]
        tokens = np.concatenate([self._vectors_of(text) for text in profile.views])
        shares = [self._weights(self._tokens(text)) for text in profile.views]
        starts = np.cumsum([0, *map(len, shares)])
        # A row for each thing that an intent may echo: the name and the description, or one implied request to show.
        echoed = range(len(shares) - len(profile.implied), len(shares)) if profile.action is Action.SHOW else ()
        weights = np.zeros((1 + len(echoed), len(tokens)), np.float32)
        weights[0, : starts[2]] = np.concatenate(shares[:2]) / 2
        for row, view in enumerate(echoed, 1):
            weights[row, starts[view] : starts[view + 1]] = _IMPLIED_SHARE * shares[view]
        self._prepared[number] = tokens, weights
        return self._prepared[number]

    def _tokens(self, text: str) -> list[int]:
        return self._reader.tokenize(text)[1:-1]

    def _weights(self, tokens: list[int]) -> NDArray[np.float32]:
        """Shares that add up to 1. A token counts as far as it is rare in the language and among these tools."""
        # A vocabulary lists its commonest tokens first.
        in_language = (np.log1p(np.array(tokens, np.float32)) - 2).clip(0.3, 7)
        holders = np.array([self._holders.get(token, 0) for token in tokens], np.float32)
        weights = in_language * np.log1p((len(self._starts) + 1) / (holders + 1))
        shares: NDArray[np.float32] = weights / weights.sum()
        return shares
