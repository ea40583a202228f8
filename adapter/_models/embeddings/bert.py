"""BERT and RoBERTa's forward pass, in numpy."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adapter._models.embeddings.vectors import Vectors

# numpy has no bfloat16, which is the upper half of a float32.
_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def is_bert(config: Mapping[str, Any]) -> bool:
    """Whether `BertEncoder` can run the model that a `config.json` describes."""
    return (
        config.get("model_type") in ("bert", "roberta", "xlm-roberta")
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


class _Affine(NamedTuple):
    weight: Vectors
    bias: Vectors
    change: tuple[Vectors, Vectors] | None = None
    """The two factors of a low-rank change to the weight, which holds only for the second half of the rows."""


class _Layer(NamedTuple):
    query_key_value: _Affine
    attention_output: _Affine
    attention_norm: _Affine
    intermediate: _Affine
    output: _Affine
    output_norm: _Affine


class BertEncoder:
    """Runs a model from its safetensors file. A batch is its texts' tokens end to end, so nothing is padded.

    With `first_token_only`, the last layer gives the state of each text's first token alone, which saves an eighth.
    """

    def __init__(self, file: Path, config: Mapping[str, Any], *, first_token_only: bool) -> None:
        tensors = _map_tensors(file)
        self._first_token_only = first_token_only
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        # The word table is most of a multilingual model, so its rows are read from the file as they are needed.
        self._words = tensors["embeddings.word_embeddings.weight"]
        first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._positions = _float32(tensors["embeddings.position_embeddings.weight"][first_position:])
        self._positions += _float32(tensors["embeddings.token_type_embeddings.weight"][0])
        self._embedding_norm = _read_affine(tensors, "embeddings.LayerNorm")
        self._layers = [_read_layer(tensors, f"encoder.layer.{n}") for n in range(config["num_hidden_layers"])]

    def __call__(self, batch: Sequence[list[int]]) -> list[list[Vectors]]:
        """For each text's tokens, the states after each layer. Neighbours of one length are run together."""
        return self._states(batch, self._layers)

    def with_and_without(self, tokens: list[int], tuning: Mapping[str, Vectors]) -> list[list[Vectors]]:
        """One text's states from the model as it is, and then as tuned. Together they take little longer than one.

        `tuning` holds low-rank changes (LoRA): the product of `LAYER.PART.up` and `.down` is added to that weight.
        """
        return self._states([tokens] * 2, [_tuned(layer, n, tuning) for n, layer in enumerate(self._layers)])

    def look_up(self, tokens: list[int]) -> Vectors:
        """Each token's vector out of context, which costs next to nothing."""
        return _float32(self._words[tokens])

    def _states(self, batch: Sequence[list[int]], layers: list[_Layer]) -> list[list[Vectors]]:
        lengths = [len(tokens) for tokens in batch]
        state = self.look_up([token for tokens in batch for token in tokens])
        state += np.concatenate([self._positions[:length] for length in lengths])
        state = self._normalize(state, self._embedding_norm)
        starts = np.cumsum([0, *lengths[:-1]])
        by_layer = []
        for layer in layers:
            attended = self._attend(_dense(state, layer.query_key_value), lengths)
            if self._first_token_only and layer is layers[-1]:
                state, attended, starts = state[starts], attended[starts], np.arange(len(batch))
            state = self._feed_forward(state, attended, layer)
            by_layer.append(np.split(state, starts[1:]))
        return [list(states) for states in zip(*by_layer, strict=True)]

    def _feed_forward(self, state: Vectors, attended: Vectors, layer: _Layer) -> Vectors:
        state = self._normalize(state + _dense(attended, layer.attention_output), layer.attention_norm)
        widened = _gelu(_dense(state, layer.intermediate))
        return self._normalize(state + _dense(widened, layer.output), layer.output_norm)

    def _attend(self, projected: Vectors, lengths: list[int]) -> Vectors:
        attended, start = [], 0
        for length, texts in groupby(lengths):
            count = len(list(texts))
            rows = projected[start : start + count * length]
            start += len(rows)
            query, key, value = rows.reshape(count, length, 3, self._heads, -1).transpose(2, 0, 3, 1, 4)
            scores = query @ key.swapaxes(2, 3)
            scores /= math.sqrt(query.shape[3])
            scores -= scores.max(3, keepdims=True)
            np.exp(scores, out=scores)
            scores /= scores.sum(3, keepdims=True)
            attended.append((scores @ value).swapaxes(1, 2).reshape(len(rows), -1))
        return np.concatenate(attended)

    def _normalize(self, state: Vectors, norm: _Affine) -> Vectors:
        state -= state.mean(1, keepdims=True)
        state /= np.sqrt(np.square(state).mean(1, keepdims=True) + self._epsilon)
        state *= norm.weight
        state += norm.bias
        return state


def _dense(state: Vectors, dense: _Affine) -> Vectors:
    # With the weights on the left, BLAS is much faster on a short text.
    product: Vectors = (dense.weight @ state.T).T
    product += dense.bias
    if dense.change:
        (up, down), half = dense.change, len(state) // 2
        product[half:] += (up @ (down @ state[half:].T)).T
    return product


def _gelu(state: Vectors) -> Vectors:
    """GELU in its tanh form, as numpy has no erf. It works in place, which takes a third of the time."""
    gate = np.square(state)
    gate *= 0.7978846 * 0.044715
    gate += 0.7978846
    gate *= state
    np.tanh(gate, out=gate)
    gate += 1
    state *= gate
    state *= 0.5
    return state


def _tuned(layer: _Layer, number: int, tuning: Mapping[str, Vectors]) -> _Layer:
    parts = layer._asdict()
    for name, part in parts.items():
        if f"{number}.{name}.up" in tuning:
            parts[name] = part._replace(change=(tuning[f"{number}.{name}.up"], tuning[f"{number}.{name}.down"]))
    return _Layer(**parts)


def _read_layer(tensors: Mapping[str, NDArray[Any]], name: str) -> _Layer:
    return _Layer(
        _read_affine(tensors, *(f"{name}.attention.self.{part}" for part in ("query", "key", "value"))),
        _read_affine(tensors, f"{name}.attention.output.dense"),
        _read_affine(tensors, f"{name}.attention.output.LayerNorm"),
        _read_affine(tensors, f"{name}.intermediate.dense"),
        _read_affine(tensors, f"{name}.output.dense"),
        _read_affine(tensors, f"{name}.output.LayerNorm"),
    )


def _read_affine(tensors: Mapping[str, NDArray[Any]], *names: str) -> _Affine:
    """The weight and bias of one module, or of several stacked."""
    weight = np.concatenate([tensors[f"{name}.weight"] for name in names])
    bias = np.concatenate([tensors[f"{name}.bias"] for name in names])
    return _Affine(_float32(weight), _float32(bias))


def _map_tensors(file: Path) -> dict[str, NDArray[Any]]:
    """The tensors of a safetensors file, not yet read. The safetensors package cannot give numpy a bfloat16 model."""
    content = np.asarray(np.memmap(file, np.uint8, mode="r"))
    header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    if header_end > len(content):
        raise ValueError(f"{file.name} is cut short, or is not a safetensors file")
    data = content[header_end:]
    tensors = {}
    for name, entry in json.loads(content[8:header_end].tobytes()).items():
        if entry.get("dtype") in _DTYPES:
            start, end = entry["data_offsets"]
            if end > len(data):
                raise ValueError(f"{file.name} is cut short")
            tensor = data[start:end].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
            tensors[name.removeprefix("bert.").removeprefix("roberta.")] = tensor
    return tensors


def _float32(stored: NDArray[Any]) -> Vectors:
    if stored.dtype != _DTYPES["BF16"]:
        return stored.astype(np.float32)
    widened = stored.astype(np.uint32)
    widened <<= 16
    return widened.view(np.float32)
