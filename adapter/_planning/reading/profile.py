"""A tool as the planner sees it: a few short texts, and its shape."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter._planning.reading.intent import Intent
from adapter._planning.reading.slots import Slot, slots_of
from adapter._planning.words import opening, spaced, terms
from adapter._tools.tool import Tool

_LONGEST = 400
_MOST_SLOTS, _MOST_CHOICES = 20, 8
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_KINDS = ("id", "choice", "string", "email", "url", "date", "date-time", "number")
_VERBS = ("show", "add", "change", "remove", "undo", "off", "on", "count", "all", "own")


class Terms(NamedTuple):
    name: frozenset[str]
    description: frozenset[str]
    path: frozenset[str]
    subject: frozenset[str]
    parameters: frozenset[str]


class Profile:
    """`length` is how much of the description is embedded. `is_rest` says that methods and paths mean something."""

    def __init__(self, tool: Tool, examples: Sequence[str], length: int, *, is_rest: bool) -> None:
        self.tool, self.examples, self._length, self._is_rest = tool, tuple(examples), length, is_rest
        self.name = spaced(tool.name) or tool.name
        self._opening = opening(tool.description, _LONGEST) or self.name
        self.description = self._opening
        if len(self._opening) > length:
            self.description = self._opening[:length].rpartition(" ")[0] or self._opening[:length]
        steps = [spaced(step).lower() for step in tool.path.split("/") if step and "{" not in step]
        self.path = " ".join(steps) or self.name
        self.subject = steps[-1] if steps else self.name

    def of(self, tool: Tool) -> Profile:
        """The profile of a user's copy of this tool, which may have some of its arguments bound."""
        if tool is self.tool:
            return self
        return Profile(tool, self.examples, self._length, is_rest=self._is_rest)

    @property
    def texts(self) -> list[str]:
        """What is embedded."""
        return [self.name, self.description, *self.examples]

    def keywords(self, *, with_parameters: bool) -> str:
        """What keyword search reads."""
        details = [f"{slot.label} {slot.description}" for slot in self.slots] if with_parameters else []
        return " ".join([self.name, self._opening, self.path, *self.examples, *details])

    @cached_property
    def slots(self) -> list[Slot]:
        return slots_of(self.tool)

    @cached_property
    def parameters(self) -> str:
        """The names of its parameters, and the first values of their enums."""
        slots = self.slots[:_MOST_SLOTS]
        choices = [text for slot in slots for _, text in slot.choices[:_MOST_CHOICES]]
        return " ".join(dict.fromkeys([*(slot.label for slot in slots), *choices]))

    @cached_property
    def terms(self) -> Terms:
        texts = self.name, " ".join([self._opening, *self.examples]), self.path, self.subject, self.parameters
        return Terms(*(frozenset(terms(text)) for text in texts))

    @cached_property
    def leading_words(self) -> list[str]:
        """The words that say most about what it does."""
        name = self.name.lower().split() or [""]
        return [name[0], name[-1], self.description.lower().partition(" ")[0], self.subject.rpartition(" ")[2]]

    @cached_property
    def verbs(self) -> Vectors:
        """The classes of the words in its name, and of those that open its description."""
        sentence = re.split(r"[.。]", self.description[:80])[0]
        found = []
        for words in (Intent(self.name).words, Intent(sentence).words):
            classes = frozenset().union(*(word.classes for word in words))
            found += [verb in classes for verb in _VERBS]
        return np.array(found, np.float32)

    @cached_property
    def http(self) -> Vectors:
        """Its method and the shape of its path."""
        path = self.tool.path.rstrip("/")
        ends_with_an_id, ids = "{" in path.rpartition("/")[2], path.count("{")
        shape = [ends_with_an_id, ids == 0, ids > 0 and not ends_with_an_id, min(ids, 4) / 2, self.subject[-1:] == "s"]
        row = np.array([1, *(self.tool.method == method for method in _METHODS), *shape], np.float32)
        return row if self._is_rest and self.tool.method else np.zeros_like(row)

    @cached_property
    def features(self) -> Vectors:
        """Its verbs, and how many parameters of each kind it has."""
        needed = [each.location for each in self.tool.parameters if each.required]
        row = [min(count, 6) / 4 for count in (len(needed), needed.count("path"), len(self.slots))]
        row += [np.log1p(len(self.tool.parameters)) / 2, np.log1p(len(self.description)) / 4]
        kinds = Counter((slot.parameter.required, _kind(slot)) for slot in self.slots)
        row += [np.log1p(kinds[required, kind]) for required in (True, False) for kind in _KINDS]
        return np.array([*row, *self.verbs], np.float32)

    @cached_property
    def actions(self) -> frozenset[str]:
        """The classes of the verbs that say what it does."""
        found = {verb for verb, is_there in zip(_VERBS * 2, self.verbs, strict=True) if is_there}
        return frozenset(found & {"show", "add", "change", "remove"})

    @cached_property
    def removes(self) -> bool:
        """Whether it deletes something."""
        return self.tool.method == "DELETE" or (self.tool.consequential and bool(self.verbs[_VERBS.index("remove")]))


def _kind(slot: Slot) -> str:
    if slot.is_id:
        return "id"
    if slot.choices:
        return "choice"
    return slot.form or slot.type.replace("integer", "number")
