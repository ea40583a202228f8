"""The fitted weights, which benchmarks/intents/fit.py writes to `data/weights.npz`."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter._planning.network import Network

VERSION = 2


class Weights(NamedTuple):
    vocabulary: dict[str, int]
    """The number of each word that the network knows. Any other word is 0."""
    fingerprint: Vectors
    """Tells the embedder that it was fitted on."""
    tuning: dict[str, Vectors]
    """Low-rank changes to that embedder, for reading intents."""
    network: Network
    judge: Network
    """Weighs whole calls. It was fitted on what the network made of APIs that it had not seen."""
    thresholds: list[float]
    """The confidence from which a plan is sure: with no embedder, with any, and with the fitted one."""


@cache
def shipped_weights() -> Weights:
    """The weights that come with the package."""
    with files("adapter._planning").joinpath("data", "weights.npz").open("rb") as file, np.load(file) as stored:
        arrays = dict(stored)
    if arrays["version"] != VERSION:
        raise ValueError(f"The planner's weights are of version {arrays['version']}, and not {VERSION}")
    groups: dict[str, dict[str, Vectors]] = defaultdict(dict)
    for key, array in arrays.items():
        group, slash, name = key.partition("/")
        if slash:
            groups[group][name] = array.astype(np.float32)
    words = arrays["vocabulary"].tobytes().decode().split("\n")
    return Weights(
        vocabulary={word: number for number, word in enumerate(words, 1)},
        fingerprint=arrays["fingerprint"],
        tuning=groups["tuning"],
        network=Network(groups["network"]),
        judge=Network(groups["judge"]),
        thresholds=arrays["thresholds"].tolist(),
    )
