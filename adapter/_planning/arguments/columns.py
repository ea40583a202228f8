"""What the tagger chooses among for each word, and what it is told about each choice."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from adapter._models.embeddings.vectors import Vectors, unit
from adapter._planning.network import WIDTH, Options
from adapter._planning.reading.encoder import Encoder
from adapter._planning.reading.intent import Intent, Word
from adapter._planning.reading.profile import Profile
from adapter._planning.reading.reading import Reading
from adapter._planning.reading.slots import FORMS, TYPES, Slot
from adapter._planning.reading.word_lists import headings_of, word_classes
from adapter._planning.words import FILLERS

_MOST_CHOICES = 8
_MOST_EMBEDDED_CHOICES = 24
_MOST_COLUMNS = 48
_OPPOSITE = re.compile("^(?:un|in|dis|de|non-?)")
_LOCATIONS = ("path", "query", "field", "body")


class Column(NamedTuple):
    """A parameter, or one value of an enum or a flag. The first column has no slot: it is for values with no place."""

    slot: Slot | None = None
    value: Any = None
    text: str = ""
    terms: frozenset[str] = frozenset()


def texts_to_embed(slots: Sequence[Slot]) -> list[str]:
    """The names of these slots, and the values of their enums. Those of a long enum are only looked up."""
    choices = [text for slot in slots if len(slot.choices) <= _MOST_EMBEDDED_CHOICES for _, text in slot.choices]
    return [*(slot.label for slot in slots), *choices]


def columns_for(reading: Reading, slots: Sequence[Slot]) -> list[Column]:
    """The columns for these slots. Where there are too many, those that the intent comes nearest."""
    columns = []
    for slot in slots:
        choices = [Column(slot, *choice, terms) for choice, terms in zip(slot.choices, slot.choice_terms, strict=True)]
        columns += _nearest(reading, choices, _MOST_CHOICES) or [Column(slot)]
    return [Column(), *_nearest(reading, columns, _MOST_COLUMNS)]


def describe_columns(reading: Reading, columns: Sequence[Column], profile: Profile) -> Options:
    """The network's inputs for the columns of one tool."""
    slots = [column.slot for column in columns if column.slot]
    labels = ["", *(slot.label for slot in slots)]
    descriptions = ["", *(slot.description for slot in slots)]
    embedded = ["", *(_embedded_choice(column) for column in columns[1:])]
    matches = [
        reading.in_context(labels),
        reading.in_context(embedded),
        reading.out_of_context(labels),
        reading.out_of_context([column.text for column in columns]),
        reading.out_of_context(descriptions),
        reading.out_of_context(["", *(slot.owner for slot in slots)]),
    ]
    # What the tool's own name and description explain is seldom a value.
    explained = reading.in_context([profile.name, profile.description]).of_words
    shape = (len(reading.intent.words), len(columns))
    pairs = _pairs(reading, columns, profile)
    return Options(
        present=np.ones(len(columns), np.float32),
        ids=np.array([_ids(label, column.text, reading) for label, column in zip(labels, columns, strict=True)]),
        features=_features(columns, profile),
        http=np.tile(profile.http, (len(columns), 1)),
        scores=pairs[..., :4].max(0),
        embedded_scores=np.zeros((len(columns), 0), np.float32),
        fitted_scores=np.hstack([*(each.of_texts for each in matches[:4]), _likeness(reading, labels, embedded)]),
        fitted_vectors=_vectors(reading.fitted, columns, labels, embedded, descriptions),
        pairs=pairs,
        fitted_pairs=np.dstack(
            [*(each.of_words for each in matches), np.broadcast_to(explained[:, None], (*shape, 2))]
        ),
    )


def _nearest(reading: Reading, columns: list[Column], count: int) -> list[Column]:
    if len(columns) <= count:
        return columns
    said = frozenset().union(*(word.terms | {word.key} for word in reading.intent.words))
    texts = [column.text or (column.slot.label if column.slot else "") for column in columns]
    scores = reading.out_of_context(texts).of_texts[:, 0]
    for place, column in enumerate(columns):
        scores[place] += len(column.terms & said) / max(1, len(column.terms))
        if column.slot and not column.text:
            scores[place] += 0.3 + column.slot.parameter.required + len(column.slot.terms[0] & said)
    return [columns[place] for place in sorted(np.argsort(-scores, kind="stable")[:count])]


def _embedded_choice(column: Column) -> str:
    return column.text if column.slot and len(column.slot.choices) <= _MOST_EMBEDDED_CHOICES else ""


def _ids(label: str, choice: str, reading: Reading) -> list[int]:
    words = label.split() or [""]
    return [reading.vocabulary.get(word, 0) for word in (words[0], words[-1], choice)]


def _features(columns: Sequence[Column], profile: Profile) -> Vectors:
    slots = list({column.slot.name: column.slot for column in columns if column.slot}.values())
    kinds = [(slot.type, bool(slot.choices), slot.parameter.location == "path") for slot in slots]
    alike = Counter(kinds)
    rows = {}
    for place, (slot, kind) in enumerate(zip(slots, kinds, strict=True)):
        before = kinds[:place].count(kind)
        rows[slot.name] = [*_slot_features(slot), 1 / alike[kind], before == 0, before == alike[kind] - 1]
    features = np.zeros((len(columns), 32), np.float32)
    features[0, 0] = 1
    for row, column in zip(features[1:], columns[1:], strict=True):
        assert column.slot
        is_default = column.value is not None and column.value == column.slot.schema.get("default")
        row[1:] = [*rows[column.slot.name], column.value is True, column.value is False, is_default]
    return np.hstack([features, np.tile(profile.verbs, (len(columns), 1))])


def _slot_features(slot: Slot) -> list[float]:
    return [
        *(slot.type == name for name in TYPES),
        *(slot.form == form for form in FORMS),
        *(slot.parameter.location == location for location in _LOCATIONS),
        slot.parameter.required,
        slot.is_list,
        slot.is_id,
        bool(slot.choices),
        len(slot.choices) > _MOST_CHOICES,
        bool(slot.description),
        bool(slot.owner),
        bool(slot.unit),
        "default" in slot.schema,
        _is_negative(slot),
    ]


def _is_negative(slot: Slot) -> bool:
    """Whether a flag says that something is off, as `disabled` and `unread` do."""
    negative = word_classes()["off"] | word_classes()["negation"]
    return slot.type == "boolean" and not negative.isdisjoint(slot.label.split())


def _pairs(reading: Reading, columns: Sequence[Column], profile: Profile) -> Vectors:
    words = reading.intent.words
    own_terms = [column.slot.terms if column.slot else (frozenset(),) * 3 for column in columns]
    shared = [reading.shared_terms(each) for each in zip(*own_terms, strict=True)]
    shared.append(reading.shared_terms([column.terms for column in columns]))
    explained = reading.shared_terms([profile.terms.name, profile.terms.description])
    signs = np.stack([_signs(reading.intent, column) for column in columns], 1)
    return np.dstack([*shared, signs, np.broadcast_to(explained[:, None], (len(words), len(columns), 2))])


def _signs(intent: Intent, column: Column) -> Vectors:
    """For each word, what its spelling says about this column."""
    signs = np.zeros((len(intent.words), 7), np.float32)
    if column.slot and column.text:
        signs[:, :3] = [_choice_signs(word, column, intent.folded) for word in intent.words]
        if column.slot.type == "boolean":
            signs[:, 3] = _flag_signs(intent.words, column.slot) * (1 if column.value else -1)
    elif column.slot:
        signs[:, 4:] = [_value_signs(word, column.slot) for word in intent.words]
    return signs


def _choice_signs(word: Word, column: Column, said: str) -> tuple[float, ...]:
    """Whether the word is the choice, a part of it, or another form of it."""
    is_whole = word.key == column.text or word.text == column.value
    is_part = len(word.key) > 1 and word.key in column.text and column.text in said
    return is_whole, is_part, any(_kinship(word.key, own) for own in column.text.split())


@lru_cache(maxsize=2**14)
def _kinship(word: str, other: str) -> int:
    """1 for two forms of one word, as `pin` and `pinned` are, -1 for opposites, as `unpin` and `pinned` are, else 0."""
    for sign, one, two in (
        (1, word, other),
        (-1, _OPPOSITE.sub("", word), other),
        (-1, word, _OPPOSITE.sub("", other)),
    ):
        stem = max(3, min(len(one), len(two)) - 1, max(len(one), len(two)) - 4)
        if len(one) >= stem and one[:stem] == two[:stem]:
            return sign
    return 0


def _flag_signs(words: Sequence[Word], slot: Slot) -> Vectors:
    """For each word: 1 if it speaks for the flag, and -1 if against. A negation nearby turns that around."""
    signs = np.zeros(len(words), np.float32)
    own = [word for word in slot.label.split() if word not in FILLERS]
    turning = [not word.classes.isdisjoint(("negation", "off", "undo")) for word in words]
    for place, word in enumerate(words):
        sign = max((_kinship(word.key, each) for each in own), key=abs, default=0)
        if sign:
            near = turning[max(0, place - 3) : place] + turning[place + 1 : place + 2]
            signs[place] = -sign if any(near) else sign
        elif turning[place] or "on" in word.classes:
            signs[place] = 0.5 if turning[place] == _is_negative(slot) else -0.5
    return signs


def _value_signs(word: Word, slot: Slot) -> tuple[float, ...]:
    """Whether the word has the slot's form, is within its bounds, and is its unit."""
    is_number = word.kind == "number" or word.key in headings_of("numbers.txt")
    has_form = word.kind == slot.form or (is_number and slot.type != "string")
    bounds = 0
    if word.key.isascii() and word.key.isdigit() and slot.schema.keys() & {"minimum", "maximum"}:
        bounds = 1 if slot.schema.get("minimum", 0) <= float(word.key) <= slot.schema.get("maximum", np.inf) else -1
    said_unit = headings_of("units.txt").get(word.key)
    return has_form, bounds, bool(said_unit and slot.unit and said_unit.split()[0] == slot.unit.split()[0])


def _likeness(reading: Reading, *texts: Sequence[str]) -> Vectors:
    scores = np.zeros((len(texts[0]), len(texts)), np.float32)
    if reading.fitted and reading.vector is not None:
        for side, own in enumerate(texts):
            vectors = np.array([reading.fitted.vector(text) if text else reading.fitted.centre for text in own])
            scores[:, side] = reading.fitted.likeness(vectors, reading.vector)
    return scores


def _vectors(
    encoder: Encoder | None, columns: Sequence[Column], labels: list[str], choices: list[str], descriptions: list[str]
) -> Vectors:
    """The vectors of the name, the choice and the description. A flag that is off has the opposite of its name's."""
    vectors = np.zeros((len(columns), 3, WIDTH), np.float32)
    if encoder:
        for row, column, *texts in zip(vectors, columns, labels, choices, strict=True):
            for side, text in enumerate(texts):
                if text:
                    row[side] = encoder.tokens(text).sum(0)
            if column.value is False:
                row[1] *= -1
        vectors[:, 2] = encoder.gists(descriptions)
    return unit(vectors)
