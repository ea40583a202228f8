"""Weighs keywords, meaning and action into one chance for each tool.

Every weight below turns its evidence into log odds.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adapter._models.embeddings.embedder import Embedder, Vectors
from adapter._planning.ranking.actions import Action, action_named, action_ordered, without_verbs
from adapter._planning.ranking.keywords import KeywordIndex
from adapter._planning.ranking.meaning import Meaning, Reading
from adapter._planning.ranking.profile import Profile
from adapter._planning.ranking.token_match import TokenMatch
from adapter._planning.words import LONGEST_INTENT, terms

Numbers: TypeAlias = NDArray[np.intp]

LARGE = 500
"""Past this many tools, a local model embeds only those that an intent comes near."""

NEAR = 300
"""How many those are."""

_CLOSE = 40

# Tokens carry much of what the sentence and the keywords otherwise must. A sentence counts in standard deviations.
_TOKENS = 18
_SENTENCE, _SENTENCE_WITHOUT_TOKENS = 1.7, 2.3
_KEYWORDS, _KEYWORDS_WITHOUT_TOKENS, _KEYWORDS_ALONE = 1.5, 5, 14
_ACTION, _VERB_ALONE = 7, 0.5
_PLUGIN = 0.5
_OTHER_VERB, _NESTING = 3, 0.3
_EXAMPLE_HANDICAP = 1
# Whether anything fits is judged by the best tool alone. A vague intent is near everything, so it has to be nearer.
_FIT_SENTENCE, _FIT_VAGUENESS, _FIT_SMALL_TALK = 3.6, 1.5, 7.5
_FIT_KEYWORD, _FIT_VERB, _FIT_TOKENS, _USUAL_TOKENS = 2.2, 2, 4.5, 0.25
# Where unrelated texts have a cosine of 0, as with counts of words, one word in common would be enough.
_LEAST_COSINE = 0.2


class Ranking(NamedTuple):
    numbers: list[int]
    """Tools by their place in the catalogue, best first."""
    chances: list[float]
    """For each of them, the chance that it is the one, if any is."""
    fit: float
    """The chance that any is."""


class Ranker:
    """An index of `profiles`. Building it and asking it both block."""

    def __init__(self, profiles: Sequence[Profile], embedder: Embedder | None) -> None:
        self._profiles = profiles
        self._plugins = list(dict.fromkeys(profile.plugin for profile in profiles))
        several = len(self._plugins) > 1
        self._keywords = KeywordIndex(f"{profile.keywords} {profile.plugin * several}" for profile in profiles)
        self._actions = np.array([profile.action for profile in profiles])
        self._plain_actions = np.array([profile.plain_action for profile in profiles])
        self._nesting = np.array([profile.nesting for profile in profiles], np.float32)
        self._meaning = Meaning(embedder) if embedder is not None else None
        self._tokens = None
        if self._meaning and self._meaning.reader:
            self._tokens = TokenMatch(self._meaning.reader, profiles, self._meaning.token_vectors)
        self._taught = np.array([bool(profile.requests) for profile in profiles])
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._embedded = np.zeros(len(profiles), bool)
        self._is_lazy = self._tokens is not None and len(profiles) > LARGE
        if self._meaning:
            self._prepare_plugins(self._meaning)
            self._embed(self._meaning, np.arange(0 if self._is_lazy else len(profiles)))

    def rank(self, intent: str, allowed: Iterable[int], count: int) -> Ranking:
        """The best `count` of the tools numbered in `allowed`."""
        intent, among = intent[:LONGEST_INTENT], np.fromiter(allowed, np.intp)
        keywords = self._keywords.scores(intent)[among]
        if self._meaning:
            odds, fit = self._by_meaning(self._meaning, intent, among, keywords)
        else:
            agrees = (self._actions[among] == action_named(intent)) & (self._actions[among] != Action.UNKNOWN)
            odds, fit = _KEYWORDS_ALONE * keywords + _VERB_ALONE * agrees * (keywords > 0), float(keywords.any())
        best = _best(odds, count)
        shares = np.exp(odds - odds.max())
        return Ranking(among[best].tolist(), (shares[best] / shares.sum()).tolist(), fit)

    def _by_meaning(self, meaning: Meaning, intent: str, among: Numbers, keywords: Vectors) -> tuple[Vectors, float]:
        reading = meaning.read(intent)
        near, rough = self._near(reading, among, keywords)
        numbers = among[near]
        self._embed(meaning, numbers)
        cosines = self._cosines(meaning, reading, numbers)
        plugins = self._plugin_vectors @ reading.vectors.mean(0)
        sentence = cosines.mean(1) + _PLUGIN * plugins[self._plugin_of[numbers]]
        odds = (_SENTENCE if self._tokens else _SENTENCE_WITHOUT_TOKENS) * sentence / meaning.spread
        odds += _ACTION * reading.actions[self._actions[numbers]]
        verb, plain = action_ordered(reading.texts[-1]), self._plain_actions[numbers]
        # 1 where the intent's verb and the tool's agree, -1 where they differ, and 0 where either has none.
        agreement = np.where(plain == verb, 1, -1) * (plain != Action.UNKNOWN) * (verb != Action.UNKNOWN)
        odds += _OTHER_VERB * agreement.clip(max=0) - _NESTING * self._nesting[numbers]
        odds += (_KEYWORDS if self._tokens else _KEYWORDS_WITHOUT_TOKENS) * keywords[near]
        matches = self._token_matches(reading, numbers, odds)
        odds += _TOKENS * matches
        best = odds.argmax()
        nearness = (
            _FIT_SENTENCE * (cosines[best] - max(meaning.level, _LEAST_COSINE)) - _FIT_VAGUENESS * reading.vagueness
        )
        fit = nearness.max() / meaning.spread - _FIT_SMALL_TALK * reading.actions[Action.CHAT]
        shared = _subject_shared(intent, self._profiles[numbers[best]])
        # Across languages no word is shared, and there the same verb is the next best sign.
        is_foreign = not shared and action_named(intent) is Action.UNKNOWN
        fit += _FIT_KEYWORD * shared + _FIT_VERB * (agreement[best] if is_foreign else min(0, agreement[best]))
        fit += _FIT_TOKENS * (matches[best] - _USUAL_TOKENS)
        # Tools that were not embedded come last, in their rough order.
        every = rough - rough.max() + odds.min() - 20
        every[near] = odds
        return every, float(1 + np.tanh(fit / 2)) / 2

    def _token_matches(self, reading: Reading, numbers: Numbers, odds: Vectors) -> Vectors:
        """Only the tools that lead so far are compared; the rest count as the worst of those."""
        matches = np.full(len(numbers), _USUAL_TOKENS, np.float32)
        if self._tokens:
            close = _best(odds, _CLOSE)
            pairs = zip(reading.texts, reading.tokens, strict=True)
            found = np.mean([self._tokens.close_scores(*pair, numbers[close].tolist()) for pair in pairs], 0)
            matches[:] = found.min()
            matches[close] = found
        return matches

    def _near(self, reading: Reading, among: Numbers, keywords: Vectors) -> tuple[Numbers, Vectors]:
        """The places in `among` that are worth embedding, and the rough scores that chose them."""
        if not (self._tokens and self._is_lazy):
            return np.arange(len(among)), np.zeros(len(among), np.float32)
        tokens = np.mean([self._tokens.rough_scores(text) for text in reading.texts], 0)[among]
        rough = tokens + 0.1 * keywords + 0.1 * reading.actions[self._actions[among]]
        return _best(rough, NEAR), rough

    def _cosines(self, meaning: Meaning, reading: Reading, numbers: Numbers) -> Vectors:
        """A row for each tool, and a column for each form of the intent."""
        cosines: Vectors = (self._vectors @ reading.vectors.T)[numbers]
        # Any two requests are more alike than a request and a description.
        handicap = _EXAMPLE_HANDICAP * meaning.spread
        for place in np.flatnonzero(self._taught[numbers]):
            examples = np.array([meaning.vector(text) for text in self._profiles[numbers[place]].requests])
            cosines[place] = np.maximum(cosines[place], (examples @ reading.vectors.T).max(0) - handicap)
        return cosines

    def _embed(self, meaning: Meaning, numbers: Numbers) -> None:
        new = numbers[~self._embedded[numbers]]
        meaning.load([text for number in new for text in self._profiles[number].views])
        for number in new:
            self._vectors[number] = meaning.tool_vector(self._profiles[number])
        self._embedded[new] = True

    def _prepare_plugins(self, meaning: Meaning) -> None:
        """A plugin's description says what its `search` or `query` is about. It matters only among several."""
        described = [text for text in self._plugins if text] if len(self._plugins) > 1 else []
        meaning.load(described)
        vectors = {text: meaning.vector(text) for text in described}
        self._vectors = np.zeros((len(self._profiles), meaning.width), np.float32)
        blank = np.mean(list(vectors.values()), 0) if vectors else np.zeros(meaning.width, np.float32)
        self._plugin_vectors = np.array([vectors.get(text, blank) for text in self._plugins])
        places = {text: place for place, text in enumerate(self._plugins)}
        self._plugin_of = np.array([places[profile.plugin] for profile in self._profiles])


def _subject_shared(intent: str, profile: Profile) -> float:
    """From 0 to 1, which is reached when the tool has a third of the intent's words, not counting verbs."""
    words = set(terms(without_verbs(intent)))
    return min(1, 3 * len(words.intersection(terms(profile.keywords))) / max(1, len(words)))


def _best(scores: Vectors, count: int) -> Numbers:
    return np.argsort(-scores, kind="stable")[:count]
