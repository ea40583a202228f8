"""BM25."""

import math
from collections import Counter
from collections.abc import Iterable, Set

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter._planning.words import terms

_SATURATION = 1.5
_LENGTH_PENALTY = 0.75


class KeywordIndex:
    """Scores documents by the rare words that they share with a query."""

    def __init__(self, documents: Iterable[str]) -> None:
        self._postings: dict[str, list[tuple[int, int]]] = {}
        lengths = []
        for number, document in enumerate(documents):
            counts = Counter(terms(document))
            lengths.append(counts.total())
            for term, count in counts.items():
                self._postings.setdefault(term, []).append((number, count))
        relative = np.array(lengths) * len(lengths) / max(1, sum(lengths))
        self._damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * relative)

    def scores(self, query: str) -> Vectors:
        """For each document, from 0 (no word in common) towards 1."""
        total = np.zeros(len(self._damping), np.float32)
        for term in sorted(self._postings.keys() & terms(query)):
            numbers, counts = np.array(self._postings[term]).T
            total[numbers] += self._rarity(term) * counts * (_SATURATION + 1) / (counts + self._damping[numbers])
        return total / (total + 10)

    def share(self, own: Set[str], said: Set[str]) -> float:
        """How much of the terms in `own` are among those `said`. A rare term counts for more."""
        if own.isdisjoint(said):
            return 0
        return math.fsum(map(self._rarity, own & said)) / math.fsum(map(self._rarity, own))

    def _rarity(self, term: str) -> float:
        holders = len(self._postings.get(term, ()))
        return math.log1p((len(self._damping) - holders + 0.5) / (holders + 0.5))
