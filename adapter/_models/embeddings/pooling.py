"""How a sentence-transformers model makes one vector of its tokens' states."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from adapter._models.embeddings.vectors import Vectors

_MODES: dict[str, Callable[[Vectors], Any]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / math.sqrt(len(states)),
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}
# Before it had `pooling_mode`, sentence-transformers saved a flag for each mode.
_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


def pooling_modes(config: Mapping[str, Any]) -> list[str]:
    """The modes that `1_Pooling/config.json` names. Raises `ValueError` for an unknown one."""
    modes = config.get("pooling_mode") or [mode for flag, mode in _FLAGS.items() if config.get(flag)] or "mean"
    if isinstance(modes, str):
        modes = [modes]
    for mode in modes:
        if mode not in _MODES:
            raise ValueError(f"its pooling_mode {mode!r} is none of {', '.join(_MODES)}")
    return list(modes)


def pool(states: Vectors, modes: list[str]) -> Vectors:
    """The text's vector: that of each mode, end to end."""
    return np.concatenate([_MODES[mode](states) for mode in modes], dtype=np.float32)
