"""Weighs the calls that an intent may mean: first the tools, and then the likeliest of them with their arguments."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple, TypeAlias

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter._planning.arguments.columns import columns_for, describe_columns, texts_to_embed
from adapter._planning.arguments.filling import Filler, Filling, in_spans
from adapter._planning.network import Array, Network, Options, sigmoid, softmax, stacked
from adapter._planning.plan import fields_to_change
from adapter._planning.ranking.complements import complements
from adapter._planning.ranking.index import Index, Numbers
from adapter._planning.ranking.priors import only_changes, priors
from adapter._planning.reading.intent import Intent, Word
from adapter._planning.reading.profile import Profile
from adapter._planning.reading.reading import Reading
from adapter._planning.reading.word_lists import headings_of
from adapter._planning.searching import VERBS
from adapter._planning.weights import Weights

ProfileOf: TypeAlias = Callable[[int], Profile]
"""Gives a tool by its number, as its user has it: a view may have some of its arguments bound."""

# How much the network counts, and how much the plain sum of a tool's matches. The network knows the shape of REST, and
# the sum holds up better on tools that are unlike those which it was fitted on. Tools with neither a shape nor
# parameters differ only in their subjects.
_BLENDS = {"rest": (0.75, 0.35), "functions": (0.7, 0.5), "subjects": (0.1, 1.0)}
_SAME_MEANING = 0.5
_MANY_TOOLS = 60

_GRAMMAR = re.compile("[ぁ-ゖ番]")
_LEAST_NEARNESS = 0.4
_MOST_FILLED = 5
_LEAST_SHARE = 0.01
"""A tool is filled only if its chance is at least this much of the best one's."""


@dataclass
class Call:
    """A tool with what the intent says about its arguments."""

    number: int
    profile: Profile
    filling: Filling
    row: int
    """Its place in the evidence."""
    is_literal: bool
    """Whether the intent is just a verb for what the tool does, the tool's own nouns, and ids or quoted values."""
    only_changes: bool
    """Whether the intent's verb is one of change, such as "close"."""
    chance: float = 0
    """That this is the tool meant."""
    confidence: float = 0
    """That the whole call is right."""


class Weighing(NamedTuple):
    calls: list[Call]
    """The likeliest tools, filled, and best first."""
    chances: dict[int, float]
    """Every tool by its number, best first."""
    by_subject: list[int]
    """The nearest tools by their matches alone, whatever their shape and their arguments."""
    complements: list[int]
    """A few tools for the words that the likeliest one does not account for."""
    nothing: float
    """The chance that no tool is meant."""
    refusal: float
    """How high that chance must be for the answer to be that nothing fits."""
    keeps_order: bool
    """Whether the judge has nothing to add to the order of the tools."""
    request: float
    """The chance that the intent is a request, and no prohibition, remark or question about a change."""
    threshold: float
    """The confidence from which a call is sure."""
    knows_the_embedder: bool
    """Whether the embedder is the one that the network was fitted on."""
    evidence: Vectors
    """What the judge is told: a row for no tool, and one for each call."""

    def judged_by(self, judge: Network) -> Weighing:
        """The same, with the chances of the filled tools and of no tool shared out anew, and a confidence for each."""
        share = self.nothing + sum(self.chances[call.number] for call in self.calls)
        chances = share * softmax(self.evidence[:, 0] + judge.judge("choice", self.evidence))
        if self.keeps_order:
            chances[1:] = chances[1:].sum() * softmax(self.evidence[1:, 0])
        confidences = sigmoid(judge.judge("confidence", with_chances(self.evidence, chances)))
        calls = [
            replace(call, chance=float(chances[call.row]), confidence=float(confidences[call.row]))
            for call in self.calls
        ]
        every = self.chances | {call.number: call.chance for call in calls}
        return self._replace(
            calls=sorted(calls, key=lambda call: -call.chance),
            chances=dict(sorted(every.items(), key=lambda pair: -pair[1])),
            nothing=float(chances[0]),
        )


class Weigher:
    """The network at work on one intent, which has at least one word."""

    def __init__(self, intent: Intent, index: Index, weights: Weights, today: date) -> None:
        self._index, self._weights, self._today = index, weights, today
        self._reading = Reading(intent, index.encoder, weights.vocabulary)
        self._level = int(self._reading.inputs.evidence.sum())
        self._states = weights.network.read(stacked([self._reading.inputs]))
        self._request = float(softmax(weights.network.acts(self._states))[0, 0])

    def weigh(self, among: Numbers, profile_of: ProfileOf) -> Weighing:
        """Weigh the tools with these numbers."""
        near, far = self._index.search(self._reading, among)
        tools = stacked([self._index.describe(self._reading, near)])
        style = self._style(near, tools)
        first, opinions = self._first_chances(near, tools, style)
        calls, places = self._shortlist(near, first, profile_of)
        nearness = self._index.nearness(self._reading, tools)
        weighing = Weighing(
            calls=calls,
            chances=dict(zip(near.tolist(), first[1:].tolist(), strict=True)) | dict.fromkeys(far.tolist(), 0.0),
            by_subject=near[np.argsort(-opinions[1:, 1], kind="stable")].tolist(),
            complements=near[complements(nearness, opinions[1:, 1], int(first[1:].argmax()))].tolist(),
            nothing=float(first[0]),
            refusal=self._refusal(tools, len(among)),
            keeps_order=style == "subjects",
            request=self._request,
            threshold=self._weights.thresholds[self._level],
            knows_the_embedder=bool(self._reading.fitted),
            evidence=self._evidence(calls, first[places], opinions[places]),
        )
        return weighing.judged_by(self._weights.judge)

    def _style(self, near: Numbers, tools: Options) -> str:
        if tools.http.any():
            return "rest"
        return "functions" if any(self._index.profiles[number].slots for number in near) else "subjects"

    def _refusal(self, tools: Options, count: int) -> float:
        """Without the fitted embedder the network can hardly tell that nothing fits, so plain nearness decides."""
        if self._reading.fitted:
            # Among many tools each has a small chance, and a plan with alternatives serves better than none.
            return 0.85 if count >= _MANY_TOOLS else 0.5
        shares_a_keyword, is_near = tools.scores[..., 0].max() > 0, tools.embedded_scores.max() > _LEAST_NEARNESS
        return 1 if shares_a_keyword or is_near else 0

    def _shortlist(self, near: Numbers, chances: Vectors, profile_of: ProfileOf) -> tuple[list[Call], list[int]]:
        """The likeliest tools, filled. Also their places in `chances`, after that of no tool."""
        order = (np.argsort(-chances[1:], kind="stable") + 1).tolist()
        places = order[:2] + [p for p in order[2:_MOST_FILLED] if chances[p] >= _LEAST_SHARE * chances[order[0]]]
        # An unsure plan needs a tool that deletes nothing to lead it.
        harmless = next((place for place in order if not self._index.profiles[near[place - 1]].removes), order[0])
        if harmless not in places:
            places = [*places[: _MOST_FILLED - 1], harmless]
        numbers = [int(near[place - 1]) for place in places]
        profiles = [profile_of(number) for number in numbers]
        if self._reading.fitted:
            self._reading.fitted.load(text for profile in profiles for text in texts_to_embed(profile.slots))
        calls = [self._call(*pair, row) for row, pair in enumerate(zip(numbers, profiles, strict=True), 1)]
        return calls, [0, *places]

    def _call(self, number: int, profile: Profile, row: int) -> Call:
        filling = self.fill(profile)
        is_literal = self._is_literal(profile, filling.used)
        return Call(number, profile, filling, row, is_literal, only_changes(self._reading.intent))

    def _is_literal(self, profile: Profile, used: set[int]) -> bool:
        words = self._reading.intent.words
        if any(words[place].kind not in ("number", "code", "quote") for place in used):
            return False
        left = {place for place, word in enumerate(words) if word.terms} - used
        verbs = {place for place in left if words[place].classes & profile.actions}
        nouns = [place for place in left - verbs if not _GRAMMAR.fullmatch(words[place].text)]
        return bool(verbs and nouns) and bool(self._nearness(profile)[nouns].min() >= _SAME_MEANING)

    def _nearness(self, profile: Profile) -> Vectors:
        """For each word, how near the tool's own name and description come to it."""
        texts = [profile.name, profile.description]
        by_meaning = [self._reading.in_context(texts).of_words, self._reading.out_of_context(texts).of_words]
        return np.asarray(
            np.hstack([*by_meaning, self._reading.shared_terms([profile.terms.name, profile.terms.path])]).max(1)
        )

    def fill(self, profile: Profile) -> Filling:
        """What the intent says about one tool's parameters."""
        columns = columns_for(self._reading, profile.slots)
        inputs: Options = stacked([describe_columns(self._reading, columns, profile)])
        odds, goes_on = self._weights.network.tag(self._states, inputs)
        chances = in_spans(softmax(odds[0]), sigmoid(goes_on[0]))
        filler = Filler(self._reading.intent, profile.tool, columns, chances, self._today)
        return filler.fill(profile.terms.name | profile.terms.description | profile.terms.path)

    def _evidence(self, calls: list[Call], chances: Vectors, opinions: Vectors) -> Vectors:
        """The first column is the log of `chances`."""
        most_placed = max(call.filling.placed for call in calls)
        said = self._reading.intent.words
        rows = np.array([[*_call_features(call, said, most_placed), *self._unexplained(call)] for call in calls])
        rows = np.vstack([np.zeros(rows.shape[1]), rows])
        logs, is_nothing, writes = _log(chances), np.arange(len(rows)) == 0, rows[:, 0]
        request = _log(self._request)
        own = [logs, logs - logs[1:].max(), is_nothing, is_nothing * request, writes * request]
        shared = [logs[0], request, np.log(len(self._reading.intent.words)), *self._reading.inputs.evidence]
        return np.column_stack([*own, rows, opinions, np.tile(shared, (len(rows), 1))]).astype(np.float32)

    def _first_chances(self, near: Numbers, tools: Options, style: str) -> tuple[Vectors, Vectors]:
        """The chance of no tool and of each. Also a row for each, with what the network and the matches say apart."""
        odds = self._weights.network.rank(self._states, tools)[0]
        matches = self._weights.judge.match(f"{'rest' if style == 'rest' else 'functions'}{self._level}", tools)[0]
        if style == "rest":
            odds[1:] += priors(self._reading.intent, [self._index.profiles[number] for number in near])
        chances: Vectors = softmax(odds)
        apart = [_log(chances[1:]), _log(softmax(matches))]
        opinions = np.column_stack([*apart, tools.embedded_scores[0], tools.scores[0]])
        of_network, of_matches = _BLENDS[style]
        chances[1:] = chances[1:].sum() * softmax(of_network * odds[1:] + of_matches * matches)
        return chances, np.pad(opinions, ((1, 0), (0, 0)))

    def _unexplained(self, call: Call) -> list[float]:
        """How far the words that are in no argument are from the tool's own words: at the most, and in all."""
        profile, reading = call.profile, self._reading
        nearness = np.hstack(
            [
                reading.in_context([profile.name, profile.description]).of_words,
                reading.out_of_context([profile.description, profile.path, profile.parameters]).of_words,
                reading.shared_terms(profile.terms),
            ]
        ).max(1)
        is_left = [bool(word.terms) and n not in call.filling.used for n, word in enumerate(reading.intent.words)]
        gaps = (1 - nearness) * is_left
        return [gaps.max(), np.log1p(gaps.sum()), np.log1p((gaps > 0.7).sum())]


def with_chances(rows: Vectors, chances: Vectors) -> Vectors:
    """The evidence for the judge's confidence: that for its choice, and the chances that came of it."""
    return np.column_stack([rows, _log(chances), _log(1 - chances)]).astype(np.float32)


def _call_features(call: Call, said: list[Word], most_placed: float) -> list[float]:
    tool, filling = call.profile.tool, call.filling
    missing = tool.missing(filling.arguments)
    in_path = [parameter.name for parameter in tool.parameters if parameter.location == "path"]
    words = _log(filling.word_certainty)
    return [
        tool.consequential,
        call.profile.removes,
        min(len(filling.arguments), 4),
        filling.placed - most_placed,
        bool(filling.unused),
        min(len(filling.unused), 3),
        bool(filling.unread),
        _log(filling.stray),
        filling.stray,
        _log(filling.overlooked),
        _log(1 - min(filling.certainty.values(), default=1)),
        bool(missing),
        min(len(missing), 4),
        not set(missing).isdisjoint(in_path),
        bool(fields_to_change(tool, filling.arguments)),
        any(isinstance(value, bool) for value in filling.arguments.values()),
        any(isinstance(value, str) and " " in value for value in filling.arguments.values()),
        words.min(),
        max(-6, words.sum()),
        _log(1 - min(filling.word_certainty)),
        _log(min(filling.certainty.values(), default=1)),
        not filling.arguments,
        np.log1p(len(filling.likeliest)),
        *_form_features(call, said),
        call.profile.http[0],
        call.is_literal,
        *_verb_features(call.profile, said),
    ]


def _form_features(call: Call, said: list[Word]) -> list[bool]:
    """Signs that a value in the user's words is not in the form or the unit that its parameter wants."""
    arguments = call.filling.arguments
    filled = [slot for slot in call.profile.slots if slot.name in arguments]
    unlike = [slot for slot in filled if slot.is_unlike_its_examples(arguments[slot.name])]
    return [
        any(slot.states_a_form for slot in filled),
        any(slot.states_a_form for slot in unlike),
        bool(unlike),
        any(slot.unit for slot in filled) and not any(word.key in headings_of("units.txt") for word in said),
        any(slot.form for slot in filled),
    ]


def _verb_features(profile: Profile, said: list[Word]) -> list[bool]:
    """Whether the intent's verbs agree with the tool's, contradict them, or give no reason for a deletion."""
    verbs = VERBS.intersection(name for word in said for name in word.classes)
    agrees = bool(verbs & profile.actions)
    return [agrees, bool(verbs and profile.actions) and not agrees, profile.removes and "remove" not in verbs]


def _log(chances: Array) -> Array:
    return np.log(np.maximum(chances, 1e-4))
