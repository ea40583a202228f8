import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from adapter._models.embeddings.embedder import (
    DEFAULT,
    EndpointEmbedder,
    embed,
    resolve_embedder,
    set_default_embedder,
)
from adapter._models.embeddings.local_embedder import LocalEmbedder
from adapter._models.embeddings.model_files import DEFAULT_MODEL, DEFAULT_REVISION
from adapter.errors import ModelError
from tests.llm.tiny_model import WIDTH, WORDS, write_tiny_model
from tests.scripted import Fail, Raw, ScriptedEmbedder, ScriptedServer

REFERENCE = json.loads(Path(__file__).with_name("reference_vectors.json").read_text("utf-8"))


@pytest.fixture
def no_default():
    former = set_default_embedder(DEFAULT)
    yield
    set_default_embedder(former)


@pytest.mark.parametrize(
    ("kind", "pooling", "prefix"), [("bert", "mean", ""), ("bert", "mean", "bert."), ("xlm-roberta", "cls", "")]
)
def test_a_folder_gives_the_vectors_that_transformers_gives(tmp_path, kind, pooling, prefix):
    embedder = resolve_embedder(write_tiny_model(tmp_path, kind=kind, pooling=pooling, prefix=prefix))
    assert embed(embedder, ["add buy milk to my list"])[0] @ REFERENCE[kind] > 0.999


@pytest.mark.model
def test_the_default_model_gives_the_vectors_that_transformers_gives():
    assert embed(LocalEmbedder(DEFAULT_MODEL), ["牛乳を買う, and call the bank"])[0] @ REFERENCE["default"] > 0.999


def test_another_architecture_runs_from_its_onnx_export(tmp_path):
    pytest.importorskip("onnxruntime")
    from onnx import TensorProto, helper, numpy_helper, save

    write_tiny_model(tmp_path, kind="other")
    with pytest.raises(ModelError, match=r"it has no onnx/model\.onnx or model\.onnx"):
        embed(resolve_embedder(tmp_path), ["milk"])
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "one_hot",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "n"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, "n", len(WORDS)])],
        [numpy_helper.from_array(np.eye(len(WORDS), dtype=np.float32), "table")],
    )
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "model.onnx")
    vector = embed(resolve_embedder(tmp_path), ["milk"])[0]
    assert [WORDS[place] for place in np.flatnonzero(vector)] == ["<s>", "</s>", "milk"]


def test_an_onnx_export_without_onnxruntime_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (write_tiny_model(tmp_path, kind="other") / "model.onnx").touch()
    with pytest.raises(ModelError, match=r"openapi-plugin-adapter\[onnx\]"):
        embed(resolve_embedder(tmp_path), ["milk"])


def pooled(folder, config):
    (write_tiny_model(folder, kind="xlm-roberta") / "1_Pooling/config.json").write_text(json.dumps(config))
    return LocalEmbedder(folder)(["add buy milk to my list"])[0]


def test_pooling_is_read_from_pooling_mode_or_from_the_older_flags(tmp_path):
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    each = {mode: pooled(tmp_path / mode, {"pooling_mode": mode}) for mode in modes}
    assert each["cls"] @ REFERENCE["xlm-roberta"] / np.linalg.norm(each["cls"]) > 0.999
    assert len({vector.tobytes() for vector in each.values()}) == len(modes)
    assert all((each["max"] >= each[mode] - 1e-5).all() for mode in ("cls", "mean", "weightedmean", "lasttoken"))
    both = np.concatenate([each["cls"], each["mean"]])
    assert np.allclose(pooled(tmp_path / "list", {"pooling_mode": ["cls", "mean"]}), both, atol=1e-5)
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}
    assert np.allclose(pooled(tmp_path / "flags", flags), both, atol=1e-5)
    with pytest.raises(ModelError, match="pooling_mode 'median'"):
        pooled(tmp_path / "unknown", {"pooling_mode": "median"})


def test_a_pinned_model_is_read_from_its_own_snapshot(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    write_tiny_model(tmp_path / f"models--{DEFAULT_MODEL.replace('/', '--')}/snapshots/{DEFAULT_REVISION}")
    write_tiny_model(tmp_path / "models--some--model/snapshots/abc")
    for name in (DEFAULT_MODEL, "some/model@abc"):
        assert embed(LocalEmbedder(name), ["add buy milk to my list"])[0] @ REFERENCE["bert"] > 0.999


def test_any_text_has_a_vector_that_its_batch_does_not_change(tmp_path):
    embedder = resolve_embedder(write_tiny_model(tmp_path))
    texts = ["", "milk", "\udcff", "buy milk " * 100_000, *(" ".join(WORDS[n % 9 : n % 17]) for n in range(200))]
    together = embed(embedder, texts)
    with ThreadPoolExecutor() as pool:
        assert np.allclose(together, list(pool.map(lambda text: embed(embedder, [text])[0], texts)), atol=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_tuned_reading_is_that_of_the_changed_weights(tmp_path, pooling):
    plain, changed = (write_tiny_model(tmp_path / name, pooling=pooling) for name in ("plain", "changed"))
    weights, tuning, random = load_file(changed / "model.safetensors"), {}, np.random.RandomState(1)
    for layer in (0, 1):
        up, down = (random.normal(0, 0.3, shape).astype(np.float32) for shape in [(2 * WIDTH, 3), (3, WIDTH)])
        weights[f"encoder.layer.{layer}.intermediate.dense.weight"] += up @ down
        tuning |= {f"{layer}.intermediate.up": up, f"{layer}.intermediate.down": down}
    save_file(weights, changed / "model.safetensors")
    both = LocalEmbedder(plain).read_twice("add milk", tuning)
    apart = [LocalEmbedder(folder).read_many(["add milk"])[0] for folder in (plain, changed)]
    assert np.allclose(both, apart, atol=1e-4) and not np.allclose(*both, atol=1e-2)


def test_one_loaded_model_serves_the_process(tmp_path):
    assert resolve_embedder(tmp_path) is resolve_embedder(str(tmp_path))
    assert resolve_embedder("some/model") is resolve_embedder("some/model")


@pytest.mark.parametrize("damaged", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_model_is_a_model_error_that_names_the_alternatives(tmp_path, damaged):
    (write_tiny_model(tmp_path) / damaged).write_text("{oops")
    with pytest.raises(ModelError, match=r"Cannot load the embedding model .*endpoint.*--embedder none"):
        embed(resolve_embedder(tmp_path), ["milk"])


def test_a_model_that_cannot_be_fetched_says_so(tmp_path):
    code = "from adapter._models.embeddings.embedder import *; embed(resolve_embedder(DEFAULT_MODEL), ['milk'])"
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    said = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True).stderr
    assert f"ModelError: Cannot load the embedding model {DEFAULT_MODEL} from Hugging Face" in said


@pytest.mark.usefixtures("no_default")
def test_the_default_comes_from_the_program_then_the_environment(monkeypatch):
    monkeypatch.delenv("ADAPTER_EMBEDDER", raising=False)
    assert resolve_embedder().name == DEFAULT_MODEL
    monkeypatch.setenv("ADAPTER_EMBEDDER", "none")
    assert resolve_embedder() is None
    monkeypatch.setenv("ADAPTER_EMBEDDER", "small")
    monkeypatch.setenv("ADAPTER_EMBEDDER_URL", "http://127.0.0.1:9/v1")
    assert resolve_embedder().name == "small at http://127.0.0.1:9/v1"
    set_default_embedder(scripted := ScriptedEmbedder())
    assert resolve_embedder() is scripted


def test_an_endpoint_is_asked_in_batches():
    texts = ["milk", "", "weather", "bank", "todo"]
    with ScriptedServer() as server:
        embedder = EndpointEmbedder("small", base_url=server.base_url, api_key="k", batch_size=2)
        assert np.allclose(embed(embedder, texts), embed(ScriptedEmbedder(), texts))
        embedder.close()
    assert [request["input"] for request in server.requests] == [["milk", " "], ["weather", "bank"], ["todo"]]
    assert server.headers[0]["authorization"] == "Bearer k"


@pytest.mark.parametrize("answer", [Fail(401), Raw("<html>", "text/html"), Raw('{"data": []}'), Raw('{"data": [{}]}')])
def test_a_failing_endpoint_is_a_model_error(answer):
    with ScriptedServer(answer) as server, pytest.raises(ModelError, match="small"):
        embed(EndpointEmbedder("small", base_url=server.base_url, max_retries=0), ["milk"])


@pytest.mark.parametrize("rows", [[[1.0]], [[1.0], [1.0, 2.0]], [[1.0], [float("nan")]], [1.0, 2.0], [[], []], None])
def test_a_function_that_gives_no_row_for_each_text_is_a_model_error(rows):
    with pytest.raises(ModelError, match="The embedder <lambda>"):
        embed(lambda texts: rows, ["a", "b"])


def test_tokens_can_be_spelled(tmp_path):
    embedder = LocalEmbedder(write_tiny_model(tmp_path))
    assert embedder.pieces(embedder.tokenize("Buy oat milk")) == ["<s>", "buy", "<unk>", "milk", "</s>"]
