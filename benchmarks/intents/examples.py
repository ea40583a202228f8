"""Labelled intents as the network's inputs with the right outputs, and the ways in which a fit varies them."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from adapter._planning.arguments.columns import columns_for, describe_columns, texts_to_embed
from adapter._planning.network import ACTS, Options, WordInputs
from adapter._planning.reading.intent import Intent
from adapter._planning.reading.reading import Reading

MOST_RIVALS = 32


class Example(NamedTuple):
    api: str
    words: WordInputs
    tokens: np.ndarray
    shares: np.ndarray
    """For each word, each token's share in it."""
    act: int
    tools: Options
    right_tools: np.ndarray
    columns: Options | None = None
    slots: np.ndarray | None = None
    """For each column, a number that is the same for the columns of one parameter."""
    tags: np.ndarray | None = None


def vocabulary_of(intents):
    """The words that come up in many APIs. A rarer one would only tell which API it is."""
    words = defaultdict(set)
    for each in intents:
        words[each.api].update(word.key for word in Intent(each.text).words if word.kind != "number")
    counts = Counter(word for own in words.values() for word in own if word and "\n" not in word)
    return {word: number for number, word in enumerate(sorted(w for w, count in counts.items() if count >= 8), 1)}


def examples_of(intents, index, vocabulary):
    """For the intents of one API."""
    known = {}
    return [example_of(each, index, vocabulary, known) for each in intents]


def example_of(each, index, vocabulary, known):
    reading = Reading(Intent(each.text), index.encoder, vocabulary)
    near = index.search(reading, np.arange(len(index.profiles)))[0][:MOST_RIVALS]
    if each.tools and each.tools[0] not in near:
        near[-1] = each.tools[0]
    example = Example(
        api=each.api,
        # The fit reads the intent anew, with the embedder as tuned so far.
        words=reading.inputs._replace(fitted_vectors=np.zeros(0), fitted_sentence=np.zeros(0)),
        tokens=np.array(index.encoder.local.tokenize(each.text)),
        shares=reading.shares,
        act=ACTS.index(each.kind) if each.kind in ACTS else 0,
        tools=sharing_vectors(index.describe(reading, near), known),
        right_tools=np.isin(near, each.tools),
    )
    if not each.tools:
        return example
    profile = index.profiles[each.tools[0]]
    index.encoder.load(texts_to_embed(profile.slots))
    columns = columns_for(reading, profile.slots)
    names = [column.slot.name if column.slot else "" for column in columns]
    tags = np.zeros(len(reading.intent.words), int)
    for start, end, name, value in each.spans:
        own = [place for place, word in enumerate(reading.intent.words) if word.start < end and start < word.end]
        tags[own] = 1 + column_of(name, value, columns)
    inputs = sharing_vectors(describe_columns(reading, columns, profile), known)
    return example._replace(columns=inputs, slots=np.array([names.index(name) for name in names]), tags=tags)


def sharing_vectors(options, known):
    """Equal vectors are held once, or they would take ten times the memory of all else."""
    rows = np.empty(len(options.present), object)
    for place, vectors in enumerate(options.fitted_vectors):
        rows[place] = known.setdefault(vectors.tobytes(), vectors.copy())
    return options._replace(fitted_vectors=rows)


def column_of(name, value, columns):
    """The first column is that of a value with no place."""
    for place, column in enumerate(columns):
        if column.slot and column.slot.name == name and (not column.text or str(column.value).lower() == value.lower()):
            return place
    return 0


def varied(example, size, level, chance):
    """The example as it might also be met: in a smaller catalogue, without what it needs, or with less evidence."""
    right = np.flatnonzero(example.right_tools)
    wrong = np.flatnonzero(~example.right_tools)
    # In a large catalogue the rivals are the nearest tools, and in a small one any.
    hard = size // 2 if size > 8 else chance.choice([0, 1, 2])
    rivals = [*wrong[:hard], *chance.sample(list(wrong[hard:]), len(wrong[hard:]))][:size]
    kept = np.array([*right, *rivals] if chance.random() > 0.03 or not rivals else rivals)
    example = example._replace(tools=only(example.tools, kept), right_tools=example.right_tools[kept])
    if example.columns:
        example = with_fewer_columns(example, chance)
    hidden = ["http"] if chance.random() < 0.1 else []
    hidden += ["fitted", "embedded"][: 2 - level]
    words = example.words._replace(evidence=np.array([level > 0, level > 1], np.float32))
    words = words._replace(ids=words.ids * (np.random.random(len(words.ids)) > 0.15))
    return example._replace(
        words=without(words, hidden),
        tools=without(example.tools, hidden),
        columns=example.columns and without(example.columns, hidden),
    )


def with_fewer_columns(example, chance):
    """Now and then a stated value loses its parameter, and so has no place."""
    stated = sorted(set(example.tags[example.tags > 1] - 1))
    others = [place for place in range(1, len(example.slots)) if place not in stated]
    kept = sorted([0, *stated, *chance.sample(others, min(len(others), 20))])
    if stated and chance.random() < 0.06:
        lost = example.slots[chance.choice(stated)]
        kept = [place for place in kept if example.slots[place] != lost]
    places = np.ones(len(example.slots) + 1, int)
    places[0], places[np.array(kept) + 1] = 0, np.arange(len(kept)) + 1
    return example._replace(columns=only(example.columns, kept), tags=places[example.tags])


def only(options, kept):
    own = Options(*(array[:, kept] if "pairs" in name else array[kept] for name, array in options._asdict().items()))
    return own._replace(fitted_vectors=np.array(list(own.fitted_vectors)))


def without(inputs, prefixes):
    hidden = [name for name in inputs._fields if name.startswith(tuple(prefixes))]
    return inputs._replace(**{name: np.zeros_like(getattr(inputs, name)) for name in hidden})
