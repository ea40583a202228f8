"""The small network that reads an intent, scores tools for it, and tags its words with their parameters.

benchmarks/intents/fit.py fits it by running this same code on torch's tensors, so it uses only what both libraries
have. Every input has a first axis for the batch. Inputs named `fitted_...` rest on the vectors of the embedder that
the network was fitted on, and are zero for any other; it was fitted with and without them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any

WIDTH = 384
"""The length of the fitted embedder's vectors."""

ACTS = ("request", "forbid", "question", "remark")
"""What a sentence can do. Only a request asks for a call."""

_WORD, _CELL = 96, 48
_RULED_OUT = 1e4


class WordInputs(NamedTuple):
    """An intent, with a row for each word."""

    present: Array
    ids: Array
    features: Array
    evidence: Array
    """Whether there is an embedder, and whether it is the fitted one."""
    fitted_features: Array
    fitted_vectors: Array
    """From the tuned embedder, as is the sentence's. It was fitted to bring them near the right options' vectors."""
    fitted_sentence: Array


class States(NamedTuple):
    """An intent as the network has read it."""

    inputs: WordInputs
    words: Array
    sentence: Array


class Options(NamedTuple):
    """The tools that an intent may mean, or the parameters that a word may fill. A pair is a word and an option."""

    present: Array
    ids: Array
    features: Array
    http: Array
    """What the method and the path tell. It is zero where they tell nothing."""
    scores: Array
    """How well each option matches the whole intent, by its terms."""
    embedded_scores: Array
    """The same by any embedder's vectors."""
    fitted_scores: Array
    fitted_vectors: Array
    """A few for each option."""
    pairs: Array
    fitted_pairs: Array


class Network:
    """One set of weights, and the arithmetic on them."""

    arrays: Any = np

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    def read(self, intent: WordInputs) -> States:
        """A state for each word, and one for the sentence."""
        present = intent.present[..., None]
        plain = self._join(intent.features, intent.fitted_features, self._embedded(intent.ids[..., None]))
        words = self._dense("word", plain, _WORD) + self._projected("word_vectors", intent.fitted_vectors, _WORD)
        whole = self._dense("evidence", intent.evidence, _WORD)
        whole = whole + self._projected("sentence_vector", intent.fitted_sentence, _WORD)
        words = self._active(words + whole[:, None]) * present
        for reach in (1, 2):
            context = self._dense(f"context{reach}", self._pooled(words, present), _WORD)[:, None]
            words = (words + self._active(self._window(f"words{reach}", words, reach) + context)) * present
        sentence = self._join(self._pooled(words, present), whole)
        return States(intent, words, self._active(self._dense("sentence", sentence, _WORD)))

    def acts(self, intent: States) -> Array:
        """The log odds of each of `ACTS`."""
        return self._dense("acts", intent.sentence, len(ACTS))

    def starts(self, words: Array) -> Array:
        """For each word, the log odds that a value starts with it, whatever the tool."""
        return self._dense("starts", words, 1)[..., 0]

    def rank(self, intent: States, tools: Options) -> Array:
        """The log odds that no tool is meant, followed by those of each tool."""
        words, sentence, present = intent.words, intent.sentence, intent.inputs.present
        own, scores, pairs = self._options("tool", tools, intent.inputs)
        cells = self._dense("tool_pair", pairs, _CELL) + self._dense("tool_word", words, _CELL)[:, :, None]
        cells = cells.clip(0) * present[:, :, None, None]
        # A value or a filler need not match the tool, so each word gets a weight.
        attention = self.arrays.exp(3 * self.arrays.tanh(self._dense("attention", words, 1))) * present[..., None]
        attention = (attention / attention.sum(1)[:, None])[..., None]
        stated = ((1 + self.arrays.tanh(self.starts(words) / 2)) / 2 * present).sum(1)[:, None, None]
        # A tool's first features are how many values it needs, and how many it can take.
        surplus = stated / 4 - tools.features[..., :3]
        direct = self._join(scores, (pairs * attention).sum(1), surplus.clip(0, 0.5), (-surplus).clip(0, 0.5))
        agreement = self._dense("tool_wanted", sentence, _WORD)[:, None] * self._dense("tool_offered", own, _WORD)
        found = self._join(direct, (cells * attention).sum(1), self.arrays.amax(cells, 1), own, agreement)
        hidden = self._active(self._dense("tool_hidden", found, _WORD))
        odds = self._dense("tool_odds", self._join(hidden, agreement, 8 * direct), 1)[..., 0]
        best = self.arrays.amax(hidden * tools.present[..., None], 1)
        nothing = self._dense("no_tool", self._join(sentence, best), 1)
        return self._join(nothing, odds - _RULED_OUT * (1 - tools.present))

    def tag(self, intent: States, columns: Options) -> tuple[Array, Array]:
        """For each word: the log odds of no value and of each column, and those that it goes on with a value."""
        words, present = intent.words, intent.inputs.present
        own, scores, pairs = self._options("column", columns, intent.inputs)
        own = self._join(own, scores)
        kept = present[:, :, None, None] * columns.present[:, None, :, None]
        word_side = self._dense("column_word", words, 2 * _CELL)[:, :, None]
        column_side = self._dense("column_own", own, 2 * _CELL)[:, None]
        cells = self._dense("column_pair", pairs, _CELL) + word_side[..., :_CELL] + column_side[..., :_CELL]
        cells = (cells + word_side[..., _CELL:] * column_side[..., _CELL:]).clip(0) * kept
        for step, reach in enumerate((1, 2, 1)):
            # A cell sees its neighbours, the other columns that want its word, and the other words for its column.
            rivals = self._dense(f"row{step}", self.arrays.amax(cells, 2), _CELL)[:, :, None]
            rivals = rivals + self._dense(f"column{step}", self.arrays.amax(cells, 1), _CELL)[:, None]
            cells = (cells + (self._window(f"cells{step}", cells, reach) + rivals).clip(0)) * kept
        odds = self._dense("column_odds", cells, 1)[..., 0] - _RULED_OUT * (1 - columns.present[:, None])
        seen = self._join(words, self.arrays.amax(cells, 2))
        goes_on = self._dense("goes_on", self._window("edges", self._dense("edge", seen, _CELL), 1).clip(0), 1)
        return self._join(self._dense("no_column", seen, 1), odds), goes_on[..., 0]

    def judge(self, name: str, features: Array) -> Array:
        """Log odds from a row of features, by the small network of this name."""
        features = features - self._weight(f"{name}.mean", features.shape[-1])
        features = features / self._weight(f"{name}.spread", features.shape[-1])
        hidden = self.arrays.tanh(self._dense(f"{name}.hidden", features, 12))
        return self._dense(f"{name}.odds", self._join(features, hidden), 1)[..., 0]

    def match(self, name: str, tools: Options) -> Array:
        """Log odds for each tool from its matches alone, by the weighted sum of this name."""
        scores = self._join(tools.scores, tools.embedded_scores, tools.fitted_scores)
        return scores @ self._weight(name, scores.shape[-1])

    def _options(self, name: str, options: Options, intent: WordInputs) -> tuple[Array, Array, Array]:
        """A state for each option, its scores and its pairs. Each match also comes as its lag behind the best."""
        plain = self._join(options.features, options.http, self._embedded(options.ids))
        batch, count, kinds, width = options.fitted_vectors.shape
        own = self._projected(f"{name}_vectors", options.fitted_vectors.reshape(batch, count, -1), _WORD)
        own = own + self._dense(name, plain, _WORD)
        said = self.arrays.concatenate([intent.fitted_sentence[:, None], intent.fitted_vectors], 1)
        cosines = said @ options.fitted_vectors.reshape(batch, -1, width).swapaxes(1, 2)
        cosines = 2 * cosines.reshape(batch, -1, count, kinds)
        absent = _RULED_OUT * (1 - options.present[..., None])
        scores = self._join(options.scores, options.embedded_scores, options.fitted_scores, cosines[:, 0])
        scores = self._join(scores, scores - self.arrays.amax(scores - absent, 1)[:, None])
        pairs = self._join(options.pairs, options.fitted_pairs, cosines[:, 1:])
        pairs = self._join(pairs, pairs - self.arrays.amax(pairs - absent[:, None], 2)[:, :, None])
        return self._active(own), 2 * scores, 2 * pairs

    def _window(self, name: str, states: Array, reach: int) -> Array:
        """A layer over each word and the two that are `reach` words away."""
        size = states.shape[-1]
        before, after = self.arrays.zeros_like(states), self.arrays.zeros_like(states)
        before[:, reach:], after[:, :-reach] = states[:, :-reach], states[:, reach:]
        return self._dense(name, self._join(before, states, after), size)

    def _pooled(self, words: Array, present: Array) -> Array:
        return self._join(words.sum(1) / present.sum(1), self.arrays.amax(words, 1))

    def _embedded(self, ids: Array) -> Array:
        return self._weight("vocabulary", -1, 16)[ids].reshape(*ids.shape[:-1], -1)

    def _projected(self, name: str, vectors: Array, size: int) -> Array:
        return self._dense(name, 4 * self._thinned(vectors), size)

    def _dense(self, name: str, inputs: Array, size: int) -> Array:
        rows = inputs.reshape(-1, inputs.shape[-1]) @ self._weight(name, inputs.shape[-1], size)
        return (rows + self._weight(f"{name}.bias", size)).reshape(*inputs.shape[:-1], size)

    def _active(self, states: Array) -> Array:
        return self._thinned(states.clip(0))

    def _join(self, *parts: Array) -> Array:
        return self.arrays.concatenate(parts, -1)

    def _weight(self, name: str, *shape: int) -> Array:
        """Fitting makes a weight of this shape when it is first asked for."""
        return self.weights[name]

    def _thinned(self, states: Array) -> Array:
        """Fitting drops some of the numbers here, at random."""
        return states


def stacked(rows: list[Any]) -> Any:
    """Several `WordInputs` or `Options` as one batch, padded with zeros."""
    fields = []
    for arrays in zip(*rows, strict=True):
        batch = np.zeros((len(arrays), *map(max, zip(*(each.shape for each in arrays), strict=True))), arrays[0].dtype)
        for place, array in enumerate(arrays):
            batch[place][tuple(slice(0, size) for size in array.shape)] = array
        fields.append(batch)
    return type(rows[0])(*fields)


def softmax(odds: Array) -> Array:
    """Log odds as chances that add up to 1 along the last axis."""
    shares = np.exp(odds - odds.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def sigmoid(odds: Array) -> Array:
    """Log odds as a chance."""
    return (1 + np.tanh(odds / 2)) / 2
