"""The quick tokenizer gives exactly the tokens of the compiled one."""

import json
import random
from pathlib import Path

import pytest

from adapter._models.embeddings.model_files import DEFAULT_MODEL, ModelFiles
from adapter._models.embeddings.tokenizer import CompiledTokenizer, UnigramTokenizer, read_tokenizer

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
AWKWARD = [*"abc <>/s\n\t▁ｱ😀𒀀é\u0301\u3000日本\0\u200b", *SPECIAL, "<mask>", "＜s＞", " hello"]


def awkward_texts(chance):
    return ["".join(chance.choices(AWKWARD, k=chance.randrange(30))) for _ in range(500)]


def write_unigram(folder, chance, **changes):
    pieces = {"".join(chance.choices("▁abc日本", k=chance.randint(2, 4))) for _ in range(200)} | set("▁abc日本")
    flags = {"special": True, "single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    vocabulary = [*([each, 0] for each in SPECIAL), *([each, -chance.uniform(1, 9)] for each in sorted(pieces))]
    settings = {
        "version": "1.0",
        "added_tokens": [{"id": number, "content": each, **flags} for number, each in enumerate(SPECIAL)],
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]},
        "model": {"type": "Unigram", "unk_id": 3, "vocab": vocabulary},
    }
    (folder / "tokenizer.json").write_text(json.dumps(settings | changes))
    return folder / "tokenizer.json"


def assert_same_tokens(file, most_tokens, texts):
    quick, compiled = read_tokenizer(file, most_tokens), CompiledTokenizer(file, most_tokens)
    assert isinstance(quick, UnigramTokenizer) and quick.size == compiled.size
    for text in texts:
        assert quick(text) == compiled(text), text
        assert list(map(quick.piece, quick(text))) == list(map(compiled.piece, quick(text)))


@pytest.mark.parametrize("seed", range(3))
def test_any_vocabulary_splits_as_the_library_does(tmp_path, seed):
    chance = random.Random(seed)
    assert_same_tokens(write_unigram(tmp_path, chance), 16, awkward_texts(chance))


def test_another_way_to_find_words_is_left_to_the_library(tmp_path):
    file = write_unigram(tmp_path, random.Random(0), pre_tokenizer={"type": "Whitespace"})
    assert isinstance(read_tokenizer(file, 16), CompiledTokenizer)


@pytest.mark.model
def test_the_default_model_splits_as_the_library_does():
    chance = random.Random(0)
    any_script = ["".join(chr(chance.randrange(0xD7FF)) for _ in range(20)) for _ in range(500)]
    intents = Path(__file__).parents[2] / "benchmarks/intents/training/apps_a_to_f.txt"
    texts = [*awkward_texts(chance), *any_script, *intents.read_text("utf-8").splitlines()[:3000], "語" * 4000]
    assert_same_tokens(ModelFiles(DEFAULT_MODEL).required("tokenizer.json"), 256, texts)
