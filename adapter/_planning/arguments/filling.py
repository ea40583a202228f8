"""From the tagger's chances for each word to a tool's arguments, and to the words that these leave over."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from typing import Any

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter._planning.arguments.columns import Column
from adapter._planning.arguments.values import value_of
from adapter._planning.network import Array
from adapter._planning.reading.intent import Intent, Word
from adapter._planning.reading.slots import Slot
from adapter._tools.tool import Tool
from adapter.errors import ArgumentError

# The places of these two among a word's chances. The other columns follow.
_NO_VALUE, _NO_PLACE = 0, 1

_COMMAS = (",", "、", "，")


@dataclass
class Filling:
    """What an intent says about one tool's parameters."""

    arguments: dict[str, Any] = field(default_factory=dict)
    certainty: dict[str, float] = field(default_factory=dict)
    """For each argument, the chance of its least certain word."""
    unused: list[str] = field(default_factory=list)
    """What was said, and is in no argument."""
    unread: list[str] = field(default_factory=list)
    """The parameters for which a value was stated that could not be used."""
    likeliest: list[str] = field(default_factory=list)
    """All parameters without a value, by the chance that the intent states one."""
    word_certainty: list[float] = field(default_factory=list)
    """For each word, the chance that it was rightly placed, or rightly left."""
    placed: float = 0
    """The chances of the words in the arguments, added up."""
    stray: float = 0
    """The highest chance that a word is a value with no place."""
    overlooked: float = 0
    """The highest chance that a word is the value of a parameter which was not filled."""
    used: set[int] = field(default_factory=set)
    """The places of the words that went into arguments."""


def in_spans(chances: Vectors, goes_on: Vectors) -> Vectors:
    """Each word's chances in the light of its neighbours', given the chance that it goes on with the value before it.

    This is the forward-backward algorithm, on a chain whose steps either keep a column or do not.
    """
    goes_on = goes_on.clip(0.02, 0.98)
    is_value = np.arange(chances.shape[1]) != _NO_VALUE

    def step(beliefs: Array, kept: float) -> Array:
        beliefs = beliefs / beliefs.sum()
        return (1 - kept) + (2 * kept - 1) * beliefs * is_value

    forward, backward = chances.astype(np.float64), np.ones(chances.shape)
    for place in range(1, len(chances)):
        forward[place] *= step(forward[place - 1], goes_on[place])
    for place in range(len(chances) - 1, 0, -1):
        backward[place - 1] = step(backward[place] * chances[place], goes_on[place])
    both = forward * backward
    return np.asarray(both / both.sum(1, keepdims=True), np.float32)


class Filler:
    """Reads `chances`, which has a row for each word: the chance that it is no value, and then one for each column."""

    def __init__(self, intent: Intent, tool: Tool, columns: Sequence[Column], chances: Vectors, today: date) -> None:
        self._intent, self._tool, self._columns, self._chances, self._today = intent, tool, columns, chances, today
        self._places: dict[str, list[int]] = {}
        self._slots: dict[str, Slot] = {}
        for place, column in enumerate(columns, 1):
            if column.slot:
                self._places.setdefault(column.slot.name, []).append(place)
                self._slots[column.slot.name] = column.slot
        self._harmless = {_NO_VALUE}
        self._filling = Filling(stray=float(chances[:, _NO_PLACE].max()))

    def fill(self, explained: frozenset[str]) -> Filling:
        """`explained` holds the terms of the tool's own name and description."""
        groups = [[_NO_VALUE], [_NO_PLACE], *self._places.values()]
        by_slot = np.stack([self._chances[:, places].sum(1) for places in groups], 1)
        tags = self._tags(by_slot)
        for number, slot in enumerate(self._slots.values(), 2):
            if words := np.flatnonzero(tags == number).tolist():
                self._take(slot, words, by_slot[:, number])
        filling = self._filling
        stated = dict(zip(self._slots, by_slot[:, 2:].max(0), strict=True))
        filling.likeliest = sorted(stated.keys() - filling.arguments.keys(), key=lambda name: (-stated[name], name))
        filling.overlooked = float(stated[filling.likeliest[0]]) if filling.likeliest else 0
        filling.arguments = {
            each.name: filling.arguments[each.name] for each in self._tool.parameters if each.name in filling.arguments
        }
        # Where the words of an enum value or a flag begin and end changes nothing.
        is_choice = np.array([True, False, *(bool(slot.choices) for slot in self._slots.values())])[tags]
        harmless = self._chances[:, sorted(self._harmless)].sum(1)
        filling.word_certainty = np.where(is_choice, harmless, by_slot[np.arange(len(tags)), tags]).tolist()
        filling.unused = self._unused(tags, explained)
        return filling

    def _tags(self, by_slot: Vectors) -> Array:
        """The column of `by_slot` that each word gets. A value that finds no place may have a second choice."""
        tags = by_slot.argmax(1)
        slots = dict(enumerate(self._slots.values(), 2))
        for run in _homeless(tags, by_slot, slots):
            chances = by_slot[run].mean(0)
            best = max(sorted(slots.keys() - set(tags.tolist())), key=chances.__getitem__, default=None)
            if best and chances[best] > (0.05 if slots[best].parameter.required else 0.2):
                tags[run] = best
        return tags

    def _take(self, slot: Slot, words: list[int], chances: Vectors) -> None:
        found = list(self._choices(slot, words) if slot.choices else self._spans(slot, words, chances))
        if slot.choices and not slot.parameter.required:
            # Neither value of a flag may be likely, though both together are.
            found = [each for each in found if each[2] >= 0.5]
            if not found:
                return
        argument = self._argument(slot, list(dict.fromkeys(value for value, _, _ in found)))
        if argument is None:
            self._filling.unread.append(slot.name)
            return
        self._filling.arguments[slot.name] = argument
        self._filling.certainty[slot.name] = min(chance for _, _, chance in found)
        for value, own_words, chance in found:
            # "Not closed" is no reason for `closed`: only a flag that is off, or a text, accounts for a negation.
            is_turned = bool(slot.choices) and value is not False
            negations = {place for place in own_words if "negation" in self._intent.words[place].classes}
            self._filling.used |= set(own_words) - negations if is_turned else set(own_words)
            self._filling.placed += chance

    def _choices(self, slot: Slot, words: list[int]) -> Iterator[tuple[Any, Sequence[int], float]]:
        """Each value that a run of words names, with those words and its chance."""
        places = self._places[slot.name]
        for run in _runs(words):
            own = self._chances[run][:, places]
            best = int(own.sum(0).argmax())
            self._harmless.add(places[best])
            yield self._columns[places[best] - 1].value, run, float(own[:, best].max())

    def _spans(self, slot: Slot, words: list[int], chances: Vectors) -> Iterator[tuple[Any, Sequence[int], float]]:
        runs = _runs(words)
        if runs[0] == [0] and "change" in self._intent.words[0].classes:
            # The verb of "close an issue" is no repository's name.
            runs = runs[1:]
        if slot.type == "string" and not slot.is_list:
            runs = _bridged(runs, chances)
        if slot.is_list:
            runs = _runs([place for run in runs for place in run if not _parts_a_list(self._intent.words[place])])
        for run in (_trimmed(run, self._intent.words, slot) for run in runs):
            yield value_of(self._intent, run[0], run[-1], slot, self._today), run, float(chances[run].min())

    def _argument(self, slot: Slot, values: list[Any]) -> Any:
        """The values as the tool takes them, or `None` if it does not."""
        if not values or None in values or (len(values) > 1 and not slot.is_list):
            return None
        try:
            return self._tool._from_model({slot.name: values if slot.is_list else values[0]}, partial=True)[slot.name]
        except (ArgumentError, KeyError):
            return None

    def _unused(self, tags: Array, explained: frozenset[str]) -> list[str]:
        words = self._intent.words
        left = [
            place
            for place, word in enumerate(words)
            if place not in self._filling.used
            and (tags[place] != _NO_VALUE or self._needs_a_place(place, word, explained))
        ]
        runs = [run for run in _runs(left) if any(words[place].kind != "mark" for place in run)]
        unused = [self._intent.between(run[0], run[-1]) for run in runs]
        return [*unused, self._intent.unread] if self._intent.unread else unused

    def _needs_a_place(self, place: int, word: Word, explained: frozenset[str]) -> bool:
        """A literal, a number or a negation changes what is meant, whatever the tagger makes of it."""
        if not word.classes.isdisjoint(("negation", "exception")):
            flag_is_off = any(value is False for value in self._filling.arguments.values())
            return not (flag_is_off and self._filling.used & {place - 1, place + 1})
        is_literal = word.kind not in ("word", "character", "mark")
        is_repeated = any(self._intent.words[used].key == word.key for used in self._filling.used)
        return is_literal and not is_repeated and not (word.terms and word.terms <= explained)


def _homeless(tags: Array, by_slot: Vectors, slots: Mapping[int, Slot]) -> list[list[int]]:
    """The runs of words that have no place, or that want one which a likelier run wants too."""
    homeless = _runs(np.flatnonzero(tags == _NO_PLACE).tolist())
    for number, slot in slots.items():
        if not (slot.is_list or slot.choices):
            runs = _runs(np.flatnonzero(tags == number).tolist())
            homeless += [run for _, run in sorted((by_slot[run, number].mean(), run) for run in runs)[:-1]]
    return homeless


def _runs(places: list[int]) -> list[list[int]]:
    """Sorted numbers, split wherever one is skipped."""
    groups = groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    return [[place for _, place in group] for _, group in groups]


def _parts_a_list(word: Word) -> bool:
    return word.text in _COMMAS or (word.kind == "word" and len(word.key) > 1 and "joining" in word.classes)


def _trimmed(run: list[int], words: Sequence[Word], slot: Slot) -> list[int]:
    """Without the marks that only part a value from its neighbours. A value that opens with a quote ends with it."""
    marks = (*_COMMAS, ":", "：", "/") if slot.parameter.location == "path" else _COMMAS
    inner = [place for place in run if words[place].text not in marks] or run
    if words[inner[0]].kind == "quote":
        return inner[:1]
    return list(range(inner[0], inner[-1] + 1))


def _bridged(runs: list[list[int]], chances: Vectors) -> list[list[int]]:
    """One text has no holes: runs are joined across words that may well belong to it."""
    joined = runs[:1]
    for run in runs[1:]:
        if chances[joined[-1][-1] + 1 : run[0]].min() > 0.15:
            joined[-1] = list(range(joined[-1][0], run[-1] + 1))
        else:
            joined.append(run)
    return joined
