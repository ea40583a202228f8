"""An intent as a row of words, each with what can be seen of it without a model."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from adapter._planning.reading import literals
from adapter._planning.reading.word_lists import headings_of, lines_of, word_classes
from adapter._planning.words import FILLERS, LONGEST_INTENT, UNSPACED, terms

MOST_WORDS = 200
"""Words past this many are not read."""

KINDS = (*literals.KINDS, "number", "code", "word", "character", "mark")

# An accent or a vowel sign is no letter to `\w`, but continues a word.
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff])"
_WORD = re.compile(
    rf"(?P<number>(?:(?<!\S)[-+])?\d++(?:[.,]\d++)*+(?![-.:]?{_LETTER}))"
    rf"|(?P<word>(?i:[a-z]+n['’]t\b|[cdjlmnst]['’](?=\w\w)|['’](?:s|m|re|ve|ll|d)\b)"
    rf"|{_LETTER}++(?:(?:[-.+]|:(?=\d)|['’](?=[A-Z]|[a-z]{{3}})){_LETTER}++)*+)"
    rf"|(?P<character>[\u30a1-\u30fa][\u30a1-\u30fa\u30fc]*|[{UNSPACED}])|(?P<mark>[^\s\0])"
)
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_MARKS = (",，、", ".。!！;；", "?？¿", ":：=", "#№", "/", "@", "$€£¥%°")


class Word(NamedTuple):
    """A word, a mark, a whole literal, or one character of a script without spaces."""

    start: int
    end: int
    kind: str
    text: str
    """Without the marks, if it is a quote."""
    key: str
    """The same in lower case."""
    terms: frozenset[str]
    classes: frozenset[str]


class Intent:
    """What a user wrote, split into `words`. `unread` is what lies past the limits."""

    def __init__(self, text: str) -> None:
        self.text = text[:LONGEST_INTENT]
        self.folded = folded(self.text)
        spans = _spans(self.text)
        read_to = spans[MOST_WORDS][0] if len(spans) > MOST_WORDS else len(self.text)
        self.unread = text[read_to:].strip()
        classes = list(_unspaced_classes(self.text))
        self.words = [_word(self.text, *span, classes) for span in spans[:MOST_WORDS]]
        self.terms = frozenset().union(*(word.terms for word in self.words))

    def between(self, first: int, last: int) -> str:
        """The text of these words and of those between them. A quote that stands alone comes without its marks."""
        if first == last:
            return self.words[first].text
        return self.text[self.words[first].start : self.words[last].end]

    def features(self) -> list[list[float]]:
        """A row of numbers for each word."""
        rows = []
        after_a_colon = False
        for place, word in enumerate(self.words):
            position = [place == 0, place == len(self.words) - 1, place / len(self.words), after_a_colon]
            spacing = [self.text[word.start - 1 : word.start].isspace(), self.text[word.end : word.end + 1].isspace()]
            rows.append([*position, *spacing, *_spelling(word), *(name in word.classes for name in word_classes())])
            after_a_colon = after_a_colon or word.text in (":", "：")
        return rows


def is_small_talk(intent: Intent) -> bool:
    """Whether the intent is nothing but greetings or thanks."""
    phrases = sorted("|".join(lines_of("small_talk.txt")).split("|"), key=len, reverse=True)
    return bool(re.fullmatch(rf"(?:\W*+(?>{'|'.join(phrases)}))++\W*", intent.folded))


def folded(text: str) -> str:
    """`text` in lower case, with one form for each character."""
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def _spans(text: str) -> list[tuple[int, int, str]]:
    spans = list(literals.literals_in(text))
    rest = list(text)
    for start, end, _ in spans:
        rest[start:end] = "\0" * (end - start)
    for match in _WORD.finditer("".join(rest)):
        is_code = match.lastgroup == "word" and re.search(r"[\d_.]", match[0])
        spans.append((*match.span(), "code" if is_code else str(match.lastgroup)))
    return sorted(spans)


def _word(text: str, start: int, end: int, kind: str, unspaced_classes: list[tuple[int, int, str]]) -> Word:
    own = text[start + 1 : end - 1].strip() if kind == "quote" else text[start:end]
    key, found = folded(own), terms(own)
    if kind == "character":
        # Keywords in these scripts are pairs of characters.
        found += filter(_IS_UNSPACED, terms(text[max(0, start - 1) : end + 1]))
        classes = frozenset(name for first, last, name in unspaced_classes if first < end and start < last)
    else:
        classes = frozenset() if kind == "quote" else _classes_of(key)
    return Word(start, end, kind, own, key, frozenset(found), classes)


def _classes_of(key: str) -> frozenset[str]:
    return frozenset(name for name, words in word_classes().items() if key in words)


def _unspaced_classes(text: str) -> Iterator[tuple[int, int, str]]:
    if not text.isascii():
        for name, pattern in _unspaced_patterns().items():
            yield from ((*match.span(), name) for match in pattern.finditer(text))


@cache
def _unspaced_patterns() -> dict[str, re.Pattern[str]]:
    patterns = {}
    for name, words in word_classes().items():
        # Korean has spaces, and many words that hold its short ones.
        forms = [rf"\b{word}\b" if word in "마안내" else word for word in sorted(words) if _IS_UNSPACED(word)]
        patterns[name] = re.compile("|".join(sorted(forms, key=len, reverse=True)))
    return patterns


def _spelling(word: Word) -> list[float]:
    text = word.text
    inner_kind = literals.kind_of(text) if word.kind == "quote" else None
    return [
        *(kind in (word.kind, inner_kind) for kind in KINDS),
        *(text in marks for marks in _MARKS),
        text[:1].isupper(),
        text.isupper() and len(text) > 1,
        text[:1].isdigit(),
        "-" in text,
        "." in text,
        " " in text,
        min(len(text), 12) / 12,
        "\u3040" <= text < "\u30a0",  # Hiragana, which is mostly grammar.
        "\u30a0" <= text < "\u3100",  # Katakana, which is mostly names and borrowed words.
        word.key.startswith(("un", "in", "dis", "de", "non")),
        word.key.endswith("s"),
        word.key.endswith("ed"),
        word.key in FILLERS,
        word.key in headings_of("numbers.txt"),
        word.key in headings_of("units.txt"),
    ]
