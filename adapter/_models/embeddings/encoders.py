"""Token ids in, a vector for each token out. onnxruntime does the arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper  # Importing onnx also teaches numpy bfloat16.
from safetensors import safe_open

from adapter._models.embeddings.embedder import Vectors

_FUSED = "com.microsoft"


class OnnxEncoder:
    """Runs a model's own ONNX export."""

    def __init__(self, file: Path) -> None:
        self._session = _session(str(file))

    def __call__(self, tokens: list[int]) -> list[Vectors]:
        """The last layer's states, alone in a list."""
        ids = np.array([tokens], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        feed = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return [np.atleast_2d(self._session.run(None, feed)[0][0])]


class BertEncoder:
    """Runs BERT or RoBERTa from its safetensors file, with the layers' weights rounded to 8 bits."""

    def __init__(self, file: Path, config: Mapping[str, Any]) -> None:
        weights: Any = safe_open(file, "numpy")
        stored = {name.removeprefix("bert.").removeprefix("roberta."): name for name in weights.keys()}  # noqa: SIM118

        def weight(name: str) -> Vectors:
            return np.asarray(weights.get_tensor(stored[name]), np.float32)

        self._session = _session(_Layers(weight, config).serialized())
        # The word table is most of a multilingual model, so its rows are read from the file as they are needed.
        self._words = weights.get_slice(stored["embeddings.word_embeddings.weight"])
        first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._places = weight("embeddings.position_embeddings.weight")[first:]
        self._places += weight("embeddings.token_type_embeddings.weight")[0]

    def __call__(self, tokens: list[int]) -> list[Vectors]:
        """Each layer's states."""
        embedded = self.look_up(tokens) + self._places[: len(tokens)]
        return [states[0] for states in self._session.run(None, {"embedded": embedded[None]})]

    def look_up(self, tokens: list[int]) -> Vectors:
        """Each token's vector out of context, which costs next to nothing."""
        return np.concatenate([self._words[token : token + 1] for token in tokens]).astype(np.float32)


class _Layers:
    """BERT's layers as an ONNX graph."""

    def __init__(self, weight: Callable[[str], Vectors], config: Mapping[str, Any]) -> None:
        self._weight, self._config = weight, config
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialized(self) -> bytes:
        states = [self._norm("embedded", "embeddings")]
        for number in range(self._config["num_hidden_layers"]):
            states.append(self._layer(states[-1], f"encoder.layer.{number}"))
        shape: list[str | int] = [1, "tokens", self._config["hidden_size"]]
        ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("embedded", *states[1:])]
        graph = helper.make_graph(self._nodes, "bert", ends[:1], ends[1:], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString())

    def _layer(self, state: str, name: str) -> str:
        parts = [self._dense(state, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._node(
            "MultiHeadAttention", *parts, domain=_FUSED, num_heads=self._config["num_attention_heads"]
        )
        state = self._output(state, attended, f"{name}.attention.output")
        widened = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._output(state, widened, f"{name}.output")

    def _output(self, state: str, change: str, name: str) -> str:
        return self._norm(self._node("Add", state, self._dense(change, f"{name}.dense")), name)

    def _norm(self, state: str, name: str) -> str:
        scale, bias = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self._node("LayerNormalization", state, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _dense(self, state: str, name: str) -> str:
        # A scale for each block of a row keeps the cosine with the float32 model above 0.999.
        rows, columns = (matrix := self._weight(f"{name}.weight")).shape
        size = np.gcd(columns, 128)
        blocks = matrix.reshape(rows, -1, size)
        scales = np.abs(blocks).max(2).clip(1e-12) / 127
        rounded = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
        layout = {"K": columns, "N": rows, "bits": 8, "block_size": int(size), "accuracy_level": 4}
        bias = self._weight(f"{name}.bias")
        return self._node("MatMulNBits", state, rounded, scales, "", "", bias, domain=_FUSED, **layout)

    def _node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _session(model: str | bytes) -> Any:
    try:
        import onnxruntime
    except ModuleNotFoundError:
        from adapter._models.embeddings.numpy_runtime import NumpySession

        return NumpySession(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # On a short text, more threads mostly spin.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
