"""A catalogue of tools, indexed: it finds those near an intent, and describes them to the network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from adapter._models.embeddings.vectors import Vectors, unit
from adapter._planning.arguments.columns import texts_to_embed
from adapter._planning.network import WIDTH, Options
from adapter._planning.ranking.keywords import KeywordIndex
from adapter._planning.reading.encoder import Encoder, rarity
from adapter._planning.reading.profile import Profile
from adapter._planning.reading.reading import Reading
from adapter._planning.words import opening
from adapter._tools.tool import Tool

Numbers: TypeAlias = NDArray[np.intp]

LARGE = 500
"""Past this many tools, parameters are no keywords, and a local model embeds only the tools near an intent."""

NEAR = 48
"""How many tools the network scores for an intent."""

NEAR_WHEN_LARGE = 96
_MOST_EMBEDDED_AHEAD = 2000

# How many characters of a description are embedded.
_LENGTH, _LENGTH_WHEN_LARGE = 240, 80
_COMPARED = attrgetter("name", "description", "path", "subject", "parameters")


class Index:
    """Building it and asking it both block. `profiles` has one for each tool, in their order."""

    def __init__(self, tools: Sequence[Tool], examples: Mapping[str, Sequence[str]], encoder: Encoder | None) -> None:
        self.encoder = encoder
        is_large = len(tools) > LARGE
        self._is_lazy = is_large and bool(encoder and encoder.local)
        self.profiles = _profiles(tools, examples, _LENGTH_WHEN_LARGE if self._is_lazy else _LENGTH)
        self._about = _plugin_descriptions(tools)
        keywords = (profile.keywords(with_parameters=not is_large) for profile in self.profiles)
        self._keywords = KeywordIndex(map(" ".join, zip(keywords, self._about, strict=True)))
        self._embedded = np.zeros(len(tools), bool)
        self._tokens: _TokenIndex | None = None
        # Those of a large catalogue are worked out as intents come near them.
        self._features = None if is_large else np.array([profile.features for profile in self.profiles])
        if encoder:
            self._prepare(encoder)

    def embed_ahead(self) -> None:
        """Embed the tools of a large catalogue too, unless that would take minutes."""
        if self.encoder and len(self.profiles) <= _MOST_EMBEDDED_AHEAD:
            self._embed(self.encoder, np.arange(len(self.profiles)))

    def search(self, reading: Reading, among: Numbers) -> tuple[Numbers, Numbers]:
        """The tools of `among` that are worth scoring, and the rest. Both are in a rough order."""
        rough = self._keywords.scores(reading.intent.text)[among] / 2
        if self._tokens:
            rough += self._tokens.coverage(reading.ids)[among]
        if self.encoder and not self._is_lazy:
            rough += self._likeness(reading, among).mean(1)
        if reading.fitted and not self._is_lazy:
            rough += 2 * (self._centred(reading.fitted, among) @ reading.inputs.fitted_sentence).mean(1)
        order = among[np.argsort(-rough, kind="stable")]
        count = NEAR_WHEN_LARGE if self._is_lazy else NEAR
        return order[:count], order[count:]

    def describe(self, reading: Reading, numbers: Numbers) -> Options:
        """The network's inputs for these tools."""
        profiles = [self.profiles[number] for number in numbers]
        if self.encoder:
            self._embed(self.encoder, numbers)
        vectors = np.zeros((len(numbers), 4, WIDTH), np.float32)
        if reading.fitted:
            vectors[:, :2] = self._centred(reading.fitted, numbers)
            vectors[:, 2] = unit(np.array([reading.fitted.tokens(each.name).sum(0) for each in profiles]))
            vectors[:, 3] = reading.fitted.gists([each.parameters for each in profiles])
        fitted_pairs, fitted_scores = self._token_matches(reading, profiles)
        pairs, scores = self._term_matches(reading, numbers)
        return Options(
            present=np.ones(len(numbers), np.float32),
            ids=np.array([[reading.vocabulary.get(word, 0) for word in each.leading_words] for each in profiles]),
            features=self._features_of(numbers),
            http=np.array([profile.http for profile in profiles]),
            scores=scores,
            embedded_scores=2 * self._likeness(reading, numbers),
            fitted_scores=fitted_scores,
            fitted_vectors=vectors,
            pairs=pairs,
            fitted_pairs=fitted_pairs,
        )

    def nearness(self, reading: Reading, tools: Options) -> Vectors:
        """For each word and each of a batch's tools: how near the description comes to it, times its importance."""
        importance = reading.importance(self._tokens.weights if self._tokens else None)
        return np.asarray(importance[:, None] * tools.fitted_pairs[0, ..., 1])

    def _prepare(self, encoder: Encoder) -> None:
        # For each tool: the vectors of its name, its description and its plugin's.
        self._vectors: Vectors = np.zeros((len(self.profiles), 3, len(encoder.centre)), np.float32)
        if encoder.local:
            self._tokens = _TokenIndex(encoder, self.profiles, encoder.local.vocabulary_size)
        if not self._is_lazy:
            self._embed(encoder, np.arange(len(self.profiles)))
        if not self._is_lazy and encoder.is_fitted:
            encoder.load(chain.from_iterable(texts_to_embed(profile.slots) for profile in self.profiles))

    def _centred(self, encoder: Encoder, numbers: Numbers) -> Vectors:
        """The vectors of each tool's name and description, as the tuned intent is compared with them."""
        return unit(self._vectors[numbers, :2] - encoder.centre)

    def _features_of(self, numbers: Numbers) -> Vectors:
        if self._features is None:
            return np.array([self.profiles[number].features for number in numbers])
        return np.asarray(self._features[numbers])

    def _term_matches(self, reading: Reading, numbers: Numbers) -> tuple[Vectors, Vectors]:
        terms = [self.profiles[number].terms for number in numbers]
        covered = [[self._keywords.share(own, reading.intent.terms) for own in each[:4]] for each in terms]
        scores = np.column_stack([self._keywords.scores(reading.intent.text)[numbers], covered])
        return np.dstack([reading.shared_terms(own) for own in zip(*terms, strict=True)]), scores.astype(np.float32)

    def _token_matches(self, reading: Reading, profiles: list[Profile]) -> tuple[Vectors, Vectors]:
        weights = self._tokens.weights if self._tokens else None
        names, descriptions, paths, subjects, parameters = zip(*map(_COMPARED, profiles), strict=True)
        described = reading.in_context(descriptions, weights)
        for place, profile in enumerate(profiles):
            # An example counts as one more description.
            if profile.examples:
                taught = reading.in_context([profile.description, *profile.examples], weights)
                described.of_words[:, place] = taught.of_words.max(1)
                described.of_texts[place] = taught.of_texts[taught.of_texts[:, 0].argmax()]
        matches = [
            reading.in_context(names, weights),
            described,
            *(reading.out_of_context(texts, weights) for texts in (descriptions, paths, subjects)),
            reading.out_of_context(parameters),
        ]
        pairs = np.dstack([each.of_words for each in matches])
        # How much of the intent each tool covers: in context, out of it, and with its parameters too.
        nearest = np.dstack([pairs[..., :2].max(2), pairs[..., 2:5].max(2), pairs.max(2)])
        covered = np.tensordot(reading.importance(weights), nearest, 1)
        return pairs, np.hstack([covered, *(each.of_texts for each in matches)])

    def _likeness(self, reading: Reading, numbers: Numbers) -> Vectors:
        """For each tool, how like the intent its name is, and its description or its nearest example."""
        if not self.encoder or reading.vector is None:
            return np.zeros((len(numbers), 2), np.float32)
        likeness = self.encoder.likeness(self._vectors[numbers], reading.vector)
        for row, number in zip(likeness, numbers, strict=True):
            if examples := self.profiles[number].examples:
                vectors = np.array([self.encoder.vector(text) for text in examples])
                row[:2] = np.maximum(row[:2], self.encoder.likeness(vectors, reading.vector).max())
        return np.asarray(likeness[:, :2] + (likeness[:, 2:] - likeness[:, 2].max()) / 2)

    def _embed(self, encoder: Encoder, numbers: Numbers) -> None:
        new = numbers[~self._embedded[numbers]]
        encoder.load(text for number in new for text in (*self.profiles[number].texts, self._about[number]) if text)
        for number in new:
            profile, about = self.profiles[number], self._about[number]
            plugin = encoder.vector(about) if about else encoder.centre
            self._vectors[number] = encoder.vector(profile.name), encoder.vector(profile.description), plugin
        self._embedded[new] = True


def _profiles(tools: Sequence[Tool], examples: Mapping[str, Sequence[str]], length: int) -> list[Profile]:
    is_rest = any(tool.method not in ("", "POST") for tool in tools)
    return [Profile(tool, examples.get(tool.name, ()), length, is_rest=is_rest) for tool in tools]


def _plugin_descriptions(tools: Sequence[Tool]) -> list[str]:
    """A plugin's description says what its `search` or `query` is about. It matters only among several."""
    openings = {text: opening(text, _LENGTH) for text in {tool.plugin_description for tool in tools}}
    return [openings[tool.plugin_description] if len(openings) > 1 else "" for tool in tools]


class _TokenIndex:
    """Which tokens each tool has. It compares them out of context, so the model itself does not run."""

    def __init__(self, encoder: Encoder, profiles: Sequence[Profile], vocabulary_size: int) -> None:
        self._encoder = encoder
        held = [set(chain.from_iterable(map(encoder.ids, profile.texts))) or {0} for profile in profiles]
        self._starts = np.cumsum([0, *map(len, held)])[:-1]
        every = np.fromiter(chain.from_iterable(held), np.intp)
        tokens, self._places, holders = np.unique(every, return_inverse=True, return_counts=True)
        self._table = encoder.look_up(tokens.tolist())
        # A token counts as far as it is rare among these tools.
        self.weights = np.ones(vocabulary_size, np.float32)
        self.weights[tokens] = np.log1p((len(held) + 1) / (holders + 1)) / np.log1p((len(held) + 1) / 2)

    def coverage(self, ids: list[int]) -> Vectors:
        """How much of an intent's tokens each tool covers, from 0 to 1."""
        scores = np.zeros(len(self._starts), np.float32)
        if tokens := list(dict.fromkeys(ids)):
            weights = rarity(tokens) * self.weights[tokens]
            cosines = self._encoder.look_up(tokens) @ self._table.T
            for weight, row in zip(weights / weights.sum(), cosines, strict=True):
                scores += weight * np.maximum.reduceat(row[self._places], self._starts)
        return scores
