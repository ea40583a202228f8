"""A model's tokenizer, from its `tokenizer.json`."""

from __future__ import annotations

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import tokenizers
from pydantic_core import from_json, to_json

from adapter._collector import MANY_BYTES, paused_collector

_WORD_START = "▁"
_LONGEST_REMEMBERED = 40


class CompiledTokenizer:
    """Turns a text into the numbers of its tokens, with the marks for its start and end. It cuts at `most_tokens`."""

    def __init__(self, file: Path, most_tokens: int) -> None:
        tokenizer = tokenizers.Tokenizer.from_file(str(file))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(most_tokens)
        self._compiled = tokenizer.compile()
        self.size: int = self._compiled.get_vocab_size()

    def __call__(self, text: str) -> list[int]:
        return list(self._compiled.encode(text).ids)

    def piece(self, token: int) -> str:
        """A token as the vocabulary spells it."""
        return str(self._compiled.id_to_token(token))


class UnigramTokenizer:
    """Gives the same tokens for a SentencePiece model, whose 250,000 pieces take half a second and 300 MB to compile.

    Only the single characters are compiled. That normalizes the text, and its words are then split here.
    """

    def __init__(self, settings: dict[str, Any], most_tokens: int) -> None:
        vocabulary, self._most_tokens = settings["model"]["vocab"], most_tokens
        self._pieces: list[str] = [piece for piece, _ in vocabulary]
        self._scores: list[float] = [score for _, score in vocabulary]
        self.size, self._longest = len(vocabulary), max(map(len, self._pieces))
        self._tokens = dict(zip(self._pieces, range(self.size), strict=True))
        self._special = {each["content"] for each in settings["added_tokens"]}
        self._remembered = lru_cache(maxsize=2**15)(self._split)
        characters = [each for each in vocabulary if len(each[0]) == 1 or each[0] in self._special]
        model = settings["model"] | {
            "vocab": characters,
            "unk_id": characters.index(vocabulary[settings["model"]["unk_id"]]),
        }
        settings = settings | {"model": model, "padding": None, "truncation": None}
        self._characters = tokenizers.Tokenizer.from_str(to_json(settings).decode()).compile()

    def __call__(self, text: str) -> list[int]:
        tokens = []
        for word in self._words(text):
            tokens += self._remembered(word) if len(word) <= _LONGEST_REMEMBERED else self._split(word)
        del tokens[self._most_tokens - 1 : -1]
        return tokens

    def piece(self, token: int) -> str:
        """A token as the vocabulary spells it."""
        return self._pieces[token]

    def _words(self, text: str) -> list[str]:
        words = [""]
        for character in self._characters.tokenize(text):
            if character in self._special:
                words += [character, ""]
            elif character == _WORD_START:
                words.append(character)
            else:
                words[-1] += character
        return words

    def _split(self, word: str) -> list[int]:
        """The pieces with the highest total score."""
        # For the word's first so many characters: the best score, and the last token of that split.
        best = [(0.0, 0)] + [(-math.inf, 0)] * len(word)
        for start in range(len(word)):
            for end in range(start + 1, min(start + self._longest, len(word)) + 1):
                token = self._tokens.get(word[start:end])
                if token is not None and best[start][0] + self._scores[token] > best[end][0]:
                    best[end] = best[start][0] + self._scores[token], token
        tokens, end = [], len(word)
        while end:
            tokens.append(best[end][1])
            end -= len(self._pieces[tokens[-1]])
        return tokens[::-1]


def read_tokenizer(file: Path, most_tokens: int) -> CompiledTokenizer | UnigramTokenizer:
    """The quicker of the two that can read this file."""
    content = file.read_bytes()
    with paused_collector(is_large=len(content) > MANY_BYTES):
        settings = from_json(content, cache_strings=False)
        if _is_plain_unigram(settings):
            tokenizer = UnigramTokenizer(settings, most_tokens)
            del settings  # Or the collector would look through it all.
            return tokenizer
    return CompiledTokenizer(file, most_tokens)


def _is_plain_unigram(settings: dict[str, Any]) -> bool:
    """Whether it splits at spaces alone, and has all its tokens, the unknown one too, among its pieces."""
    model, splitter = settings["model"], settings.get("pre_tokenizer") or {}
    if model.get("type") != "Unigram" or model.get("byte_fallback"):
        return False
    added = {each["id"] for each in settings.get("added_tokens", ())}
    at_spaces = splitter.get("type") == "Metaspace" and splitter.get("replacement") == _WORD_START
    return (
        at_spaces and splitter.get("split", True) and model.get("unk_id") in added and max(added) < len(model["vocab"])
    )
