"""Finds the tools for the parts of a task that its likeliest tool leaves out."""

from __future__ import annotations

import numpy as np

from adapter._models.embeddings.vectors import Vectors

_COUNT = 5
_WEIGHT_OF_ODDS = 0.005


def complements(nearness: Vectors, odds: Vectors, first: int) -> list[int]:
    """The places of a few tools, each of which comes nearest to the words that those before it miss.

    `nearness` has a row for each word, weighted by its importance, and a column for each tool. Where two tools add as
    much, the one with the higher `odds` is taken.
    """
    places, covered = [first], nearness[:, first]
    for _ in range(min(_COUNT, len(odds) - 1)):
        gains = (nearness - covered[:, None]).clip(0).sum(0) + _WEIGHT_OF_ODDS * odds
        gains[places] = -np.inf
        places.append(int(gains.argmax()))
        covered = np.maximum(covered, nearness[:, places[-1]])
    return places[1:]
