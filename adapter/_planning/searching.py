"""Search for a task that may have several steps, or may name its tool."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

from adapter._planning.reading.intent import Intent, Word
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset

T = TypeVar("T")

_MOST_CLAUSES = 6
VERBS = frozenset({"show", "add", "change", "remove"})
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.-]*\w", re.A)


@dataclass(frozen=True)
class Candidate:
    """A tool in a ranking."""

    tool: Tool
    """The tool."""
    score: float
    """An estimate of the chance, from 0 to 1, that the intent asks for this tool."""


def tools_named(query: str, tools: Toolset) -> list[Tool]:
    """The tools that the query names: as a whole, or by a word that can be nothing but a name."""
    whole = query.strip().strip("`'\"()")
    names = [name for name in _IDENTIFIER.findall(query[:1000]) if re.search(r"_|[a-z][A-Z]", name)]
    if found := [tools[name] for name in dict.fromkeys([whole, *names]) if name in tools]:
        return found
    if " " in whole:
        return []
    return [tool for tool in tools if whole.lower() in (tool.name.lower(), (tool.operation_id or tool.name).lower())]


def clauses_of(task: str) -> list[str]:
    """The steps of a task, if it has several."""
    intent = Intent(task)
    clauses = places_of_clauses(intent)
    steps = [own for own in clauses if _is_a_step([intent.words[place] for place in own])]
    return [intent.between(own[0], own[-1]) for own in steps[:_MOST_CLAUSES]] if len(steps) > 1 else []


def places_of_clauses(intent: Intent) -> list[list[int]]:
    """For each clause, the places of its words."""
    clauses: list[list[int]] = [[]]
    for place, word in enumerate(intent.words):
        if _parts_clauses(word):
            clauses.append([])
        else:
            clauses[-1].append(place)
    return [places for places in clauses if places]


def in_turn(rankings: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each ranking, then the second of each, and so on."""
    return (each for each in chain.from_iterable(zip_longest(*rankings)) if each is not None)


def merged(rankings: list[list[Candidate]]) -> list[Candidate]:
    """The rankings in turn, without repeats."""
    found: dict[str, Candidate] = {}
    for candidate in in_turn(rankings):
        found.setdefault(candidate.tool.name, candidate)
    return list(found.values())


def _parts_clauses(word: Word) -> bool:
    return word.text in ",;.?!，；。、？" if word.kind == "mark" else "joining" in word.classes


def _is_a_step(words: list[Word]) -> bool:
    meaningful = sum(bool(word.terms) for word in words)
    return meaningful > 1 or (meaningful == 1 and len(words) > 1 and not VERBS.isdisjoint(words[0].classes))
