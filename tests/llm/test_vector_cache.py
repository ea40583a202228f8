import random
import time

import numpy as np
import pytest

from adapter._models.embeddings import vector_cache
from adapter._models.embeddings.embedder import embed
from adapter._models.embeddings.vector_cache import VectorCache
from tests.scripted import ScriptedEmbedder

TEXTS = [f"todo number {number:03}" for number in range(40)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def made_afresh(embedder=None, name="words", texts=TEXTS):
    """Load the texts as a new process would, check their vectors, and return those that had to be embedded."""
    embedder = embedder or ScriptedEmbedder()
    cache = VectorCache(lambda batch: list(embed(embedder, batch)[:, None]), name)
    cache.load(texts)
    made = [text for text in embedder.seen if text in texts]
    assert np.allclose([cache[text][0] for text in texts], embed(embedder, texts), atol=1e-3)
    return made


def test_only_new_texts_are_embedded():
    assert made_afresh() == TEXTS
    assert made_afresh(texts=[*TEXTS, "milk"]) == ["milk"]
    assert made_afresh(name="another") == TEXTS


def test_an_embedder_without_a_name_leaves_nothing_on_disk(folder):
    assert made_afresh(name=None) == made_afresh(name=None) == TEXTS
    assert not folder.exists()


def test_another_model_under_the_same_name_gets_no_old_vectors():
    made_afresh()
    assert made_afresh(ScriptedEmbedder({"model": "other", "todo": "task"})) == TEXTS


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_is_rebuilt(folder, seed):
    made_afresh()
    [file], chance = folder.iterdir(), random.Random(seed)
    content = bytearray(file.read_bytes())
    start = chance.randrange(len(content)) if seed > 1 else 0
    content[start : start + 600] = chance.randbytes(600)
    file.write_bytes(content[: len(content) // 2] if seed % 2 else content)
    made_afresh()
    made_afresh()
    assert made_afresh() == []


def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file stands in the way")
    assert made_afresh() == made_afresh() == TEXTS


def test_a_file_past_its_size_is_started_afresh(folder, monkeypatch):
    made_afresh()
    monkeypatch.setattr(vector_cache, "MAX_BYTES", next(folder.iterdir()).stat().st_size - 1)
    assert made_afresh() == TEXTS


def test_only_long_indexing_shows_progress(capsys, monkeypatch):
    made_afresh(name=None)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(vector_cache, "QUIET_SECONDS", 0.01)
    VectorCache(lambda batch: time.sleep(0.15) or [np.ones((1, 2))] * len(batch), None).load(TEXTS)
    assert "Indexing" in capsys.readouterr().err
