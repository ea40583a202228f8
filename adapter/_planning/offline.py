"""Planning without a chat model. This is where numpy and the weights are first needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from adapter._models.embeddings.embedder import Embedder
from adapter._planning.deciding import decide
from adapter._planning.plan import Plan
from adapter._planning.ranking.index import Index
from adapter._planning.ranking.lookups import Lookups
from adapter._planning.reading.encoder import Encoder
from adapter._planning.reading.intent import Intent, is_small_talk
from adapter._planning.searching import VERBS, in_turn, places_of_clauses
from adapter._planning.weighing import Weigher, Weighing
from adapter._planning.weights import shipped_weights
from adapter._tools.tool import Tool

_LOOKUP_SHARE = 0.25
"""How much of a tool's chance goes to the one that must find its id first."""


class OfflinePlanner:
    """Ranks and plans over a catalogue. Every method blocks.

    A `view` maps the numbers of the tools that a user has, by their place in the catalogue, to that user's copies.
    """

    def __init__(self, tools: Sequence[Tool], examples: Mapping[str, Sequence[str]], embedder: Embedder | None) -> None:
        self._weights = shipped_weights()
        encoder = None if embedder is None else Encoder(embedder, self._weights.fingerprint, self._weights.tuning)
        self._index = Index(tools, examples, encoder)
        self._lookups = Lookups(self._index.profiles)

    def warm_up(self) -> None:
        """Do now what would otherwise be done as intents need it. They may be planned meanwhile."""
        self._index.embed_ahead()

    def rank(self, text: str, view: Mapping[int, Tool], today: date) -> list[tuple[int, float]]:
        """The number and the chance of each tool, best first."""
        weighing = self._weigh(Intent(text), view, today)
        if weighing is None:
            return [(number, 0.0) for number in view]
        chances = dict(weighing.chances)
        ceiling = 0.9 * max(chances.values())
        for call in weighing.calls:
            for number in self._lookups.needed_by(call.profile, call.filling.arguments, view):
                chances[number] = max(chances[number], min(ceiling, chances[number] + _LOOKUP_SHARE * call.chance))
        total = max(1, weighing.nothing + sum(chances.values()))
        return sorted(((number, chance / total) for number, chance in chances.items()), key=lambda pair: -pair[1])

    def search(self, text: str, view: Mapping[int, Tool], today: date, count: int) -> list[tuple[int, float]]:
        """Like `rank`, for a task that may take several calls: tools on its subject, and their lookups, come along."""
        weighing = self._weigh(Intent(text), view, today)
        if weighing is None:
            return [(number, 0.0) for number in view][:count]
        stated = {call.number: call.filling.arguments for call in weighing.calls}
        found: dict[int, float] = {}
        for number in in_turn([weighing.chances, weighing.by_subject, weighing.complements]):
            if len(found) >= count:
                break
            chance = found.setdefault(number, weighing.chances[number])
            arguments = stated.get(number, stated[weighing.calls[0].number])
            for lookup in self._lookups.needed_by(self._index.profiles[number].of(view[number]), arguments, view):
                found.setdefault(lookup, max(weighing.chances[lookup], _LOOKUP_SHARE * chance))
        return list(found.items())[:count]

    def plan(self, text: str, view: Mapping[int, Tool], today: date) -> Plan | None:
        """The plan for an intent, or `None` if nothing fits."""
        intent = Intent(text)
        if is_small_talk(intent):
            return None
        weighing = self._weigh(intent, view, today)
        if weighing and weighing.request < 0.5 and (rest := _without_prohibitions(intent)):
            weighing = self._weigh(Intent(rest), view, today)
        return decide(weighing) if weighing else None

    def _weigh(self, intent: Intent, view: Mapping[int, Tool], today: date) -> Weighing | None:
        if all(word.kind == "mark" for word in intent.words):
            return None
        weigher = Weigher(intent, self._index, self._weights, today)
        return weigher.weigh(np.fromiter(view, np.intp), lambda number: self._index.profiles[number].of(view[number]))


def _without_prohibitions(intent: Intent) -> str:
    """The one clause that gives an order, where all the others hold a negation: "don't delete 3, delete 4"."""
    clauses = [[intent.words[place] for place in own] for own in places_of_clauses(intent)]
    rest = [words for words in clauses if not any("negation" in word.classes for word in words)]
    if len(clauses) > len(rest) == 1 and not intent.unread and any(word.classes & VERBS for word in rest[0]):
        return intent.text[rest[0][0].start : rest[0][-1].end]
    return ""


def plain_arguments(tool: Tool, text: str, today: date) -> dict[str, Any]:
    """The arguments that an intent leaves little doubt about. No embedder is loaded."""
    intent = Intent(text)
    if not intent.words:
        return {}
    index = Index([tool], {}, None)
    filling = Weigher(intent, index, shipped_weights(), today).fill(index.profiles[0])
    return {name: value for name, value in filling.arguments.items() if filling.certainty[name] > 0.7}
