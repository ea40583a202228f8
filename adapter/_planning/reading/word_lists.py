"""The word lists in `data/`."""

from __future__ import annotations

from functools import cache
from importlib.resources import files


@cache
def lines_of(file: str) -> list[str]:
    """The lines of a data file, without its comments."""
    text = files("adapter._planning").joinpath("data", file).read_text("utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


@cache
def sections_of(file: str) -> dict[str, frozenset[str]]:
    """The words under each `[heading]` of a data file."""
    sections: dict[str, frozenset[str]] = {}
    heading = ""
    for line in lines_of(file):
        if line.startswith("["):
            heading = line.strip("[]")
        else:
            sections[heading] = sections.get(heading, frozenset()).union(line.split())
    return sections


@cache
def headings_of(file: str) -> dict[str, str]:
    """The heading that each word of a data file stands under."""
    return {word: heading for heading, words in sections_of(file).items() for word in words}


def word_classes() -> dict[str, frozenset[str]]:
    """Words by their class, such as `negation` or `remove`."""
    return sections_of("word_classes.txt")
