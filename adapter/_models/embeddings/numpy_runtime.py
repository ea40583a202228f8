"""The same ONNX graph on numpy, a few times slower. onnxruntime comes to each new Python some months late."""

from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class MatMulNBits(OpRun):
    op_domain = "com.microsoft"
    _matrix: Any = None

    def _run(self, states: Any, rounded: Any, scales: Any, *rest: Any, **_: Any) -> tuple[Any]:
        if self._matrix is None:
            self._matrix = ((rounded.astype(np.float32) - 128) * scales[..., None]).reshape(len(rounded), -1).T
        return (states @ self._matrix + rest[-1],)


class MultiHeadAttention(OpRun):
    op_domain = "com.microsoft"

    def _run(self, *parts: Any, num_heads: int = 1) -> tuple[Any]:
        query, key, value = (part[0].reshape(part.shape[1], num_heads, -1).swapaxes(0, 1) for part in parts)
        scores = query @ key.swapaxes(1, 2) / np.float32(query.shape[2] ** 0.5)
        weights = np.exp(scores - scores.max(2, keepdims=True))
        return ((weights / weights.sum(2, keepdims=True) @ value).swapaxes(0, 1).reshape(parts[0].shape),)


class Gelu(OpRun):
    op_domain = "com.microsoft"

    def _run(self, states: Any, **_: Any) -> tuple[Any]:
        # numpy has no erf. This form differs from it by less than the rounding of the weights.
        return (0.5 * states * (1 + np.tanh(0.7978846 * states * (1 + 0.044715 * states * states))),)


class NumpySession:
    """What is used of an `onnxruntime.InferenceSession`."""

    def __init__(self, model: str | bytes) -> None:
        self._evaluator = ReferenceEvaluator(model, new_ops=[MatMulNBits, MultiHeadAttention, Gelu])
        self.run = self._evaluator.run

    def get_inputs(self) -> list[Any]:
        return list(self._evaluator.onnx_graph_.input)
