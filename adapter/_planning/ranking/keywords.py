"""BM25."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from adapter._models.embeddings.embedder import Vectors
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
            rarity = np.log1p((len(total) - len(numbers) + 0.5) / (len(numbers) + 0.5))
            total[numbers] += rarity * counts * (_SATURATION + 1) / (counts + self._damping[numbers])
        return total / (total + 10)
