"""A model of any architecture, run from its ONNX export."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter.errors import needs_extra


class OnnxEncoder:
    """Runs an export with onnxruntime, which is the extra `onnx`."""

    def __init__(self, file: Path) -> None:
        with needs_extra("onnx"):
            import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # On a short text, more threads mostly spin.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])

    def __call__(self, batch: Sequence[list[int]]) -> list[list[Vectors]]:
        """For each text's tokens, the last layer's states, alone in a list."""
        return [[self._last_layer(tokens)] for tokens in batch]

    def _last_layer(self, tokens: list[int]) -> Vectors:
        ids = np.array([tokens], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(tokens), dtype=np.int64)[None],
        }
        feed = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return np.atleast_2d(self._session.run(None, feed)[0][0])
