"""An embedded intent, and how well each of its words matches other texts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from itertools import chain
from typing import NamedTuple

import numpy as np

from adapter._models.embeddings.vectors import Vectors, unit
from adapter._planning.network import WIDTH, WordInputs
from adapter._planning.reading.encoder import Encoder, rarity
from adapter._planning.reading.intent import Intent, folded


class Matches(NamedTuple):
    """How an intent compares with several texts, token by token."""

    of_words: Vectors
    """For each word and text: how near the text comes to the word."""
    of_texts: Vectors
    """For each text: how near the intent comes to its tokens on average, and to the one that it misses most."""


class Reading:
    """An intent with its vectors. Unless the encoder is the fitted one, all that rests on tokens is zero."""

    def __init__(self, intent: Intent, encoder: Encoder | None, vocabulary: Mapping[str, int]) -> None:
        self.intent, self.vocabulary = intent, vocabulary
        self.fitted = encoder if encoder and encoder.is_fitted else None
        self.vector: Vectors | None = None
        self.ids: list[int] = []
        count = len(intent.words)
        sentence, vectors = np.zeros(WIDTH, np.float32), np.zeros((count, WIDTH), np.float32)
        features = np.zeros((count, 3), np.float32)
        if encoder and encoder.local:
            self.ids = encoder.local.tokenize(intent.text)[1:-1]
        if encoder and encoder.local and encoder.is_fitted:
            (self.vector, self._in_context), (sentence, tokens) = encoder.read_twice(intent.text)
            self._alone = encoder.look_up(self.ids)
            self.shares, features = self._tokens_of_words(_spans_of(encoder.local.pieces(self.ids), intent.text))
            vectors = unit(self.shares @ tokens)
        elif encoder:
            self.vector = encoder.read(intent.text)
        self.inputs = WordInputs(
            present=np.ones(count, np.float32),
            ids=np.array([vocabulary.get(word.key, 0) for word in intent.words]),
            features=np.array(intent.features(), np.float32),
            evidence=np.array([encoder is not None, self.fitted is not None], np.float32),
            fitted_features=features,
            fitted_vectors=vectors,
            fitted_sentence=sentence,
        )

    def in_context(self, texts: Sequence[str], weights: Vectors | None = None) -> Matches:
        """Compare with texts that the encoder has loaded. `weights` says how much each token counts."""
        if not (self.fitted and self.ids and any(texts)):
            return self._no_matches(len(texts))
        tokens = np.concatenate([self.fitted.tokens(text) for text in texts if text])
        return self._matches(self._in_context @ tokens.T, [self.fitted.ids(text) for text in texts], weights)

    def out_of_context(self, texts: Sequence[str], weights: Vectors | None = None) -> Matches:
        """Compare with any texts, by what their tokens mean alone. The model does not run."""
        if not (self.fitted and self.ids):
            return self._no_matches(len(texts))
        ids = [self.fitted.ids(text) for text in texts]
        distinct, places = np.unique(np.fromiter(chain.from_iterable(ids), np.intp), return_inverse=True)
        return self._matches((self._alone @ self.fitted.look_up(distinct.tolist()).T)[:, places], ids, weights)

    def importance(self, weights: Vectors | None) -> Vectors:
        """A share for each word, by how rare its tokens are in the language and by their `weights`."""
        if not (self.fitted and self.ids) or weights is None:
            return np.zeros(len(self.intent.words), np.float32)
        tokens = rarity(self.ids) * weights[self.ids]
        words = (self.shares > 0) / (self.shares > 0).sum(0).clip(1) @ tokens
        return np.asarray(words / max(words.sum(), 1e-6), np.float32)

    def shared_terms(self, texts: Sequence[Set[str]]) -> Vectors:
        """For each word and each text, given as its terms: 1 if they have one in common."""
        shared = np.zeros((len(self.intent.words), len(texts)), np.float32)
        for row, word in zip(shared, self.intent.words, strict=True):
            if word.terms:
                row[:] = [not word.terms.isdisjoint(text) for text in texts]
        return shared

    def _tokens_of_words(self, token_spans: Sequence[tuple[int, int]]) -> tuple[Vectors, Vectors]:
        """For each word: each token's share in it, and a few features of its tokens."""
        starts, ends = np.array(token_spans, np.intp).reshape(-1, 2).T
        spans = np.array([(word.start, word.end) for word in self.intent.words])
        overlaps = ((starts < spans[:, 1:]) & (ends > spans[:, :1])).astype(np.float32)
        weighted = overlaps * rarity(self.ids)
        shares = weighted / weighted.sum(1, keepdims=True).clip(1e-6)
        continues_a_token = ((starts < spans[:, :1]) * overlaps).any(1)
        features = np.stack([continues_a_token, shares @ rarity(self.ids), overlaps.sum(1).clip(0, 5) / 5], 1)
        return shares, features.astype(np.float32)

    def _matches(self, cosines: Vectors, ids: list[list[int]], weights: Vectors | None) -> Matches:
        """`cosines` has a row for each token of the intent, and a column for each of `ids`."""
        matches = self._no_matches(len(ids))
        lengths = np.array([len(each) for each in ids])
        filled = lengths > 0
        if not filled.any():
            return matches
        starts = (lengths.cumsum() - lengths)[filled]
        matches.of_words[:, filled] = self.shares @ np.maximum.reduceat(cosines, starts, 1)
        every = np.fromiter(chain.from_iterable(ids), np.intp)
        counts = rarity(every) if weights is None else rarity(every) * weights[every]
        nearest = cosines.max(0)
        matches.of_texts[filled, 0] = np.add.reduceat(counts * nearest, starts) / np.add.reduceat(counts, starts)
        matches.of_texts[filled, 1] = np.maximum.reduceat(counts * (1 - nearest), starts)
        return matches

    def _no_matches(self, count: int) -> Matches:
        return Matches(np.zeros((len(self.intent.words), count), np.float32), np.zeros((count, 2), np.float32))


def _spans_of(pieces: list[str], text: str) -> list[tuple[int, int]]:
    """Where each token stands in `text`. One that cannot be found, such as the unknown token, takes no room."""
    characters = [folded(character) for character in text]
    places = [place for place, each in enumerate(characters) for _ in each]
    plain, spans, at = "".join(characters), [], 0
    for piece in pieces:
        spelling = "".join(map(folded, piece.lstrip("▁")))
        start = plain.find(spelling, at, at + len(spelling) + 20) if spelling else -1
        if start < 0:
            spans.append((0, 0))
        else:
            at = start + len(spelling)
            spans.append((places[start], places[at - 1] + 1))
    return spans
