"""What parsing loses of a JSON or YAML text: the line of a pointer, and keys that are given twice."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from adapter._spec.pointers import to_pointer

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# What PyYAML refuses, or would count as the end of a line.
_REFUSED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]|(?<=\\u)[dD](?=[89a-fA-F])")


@dataclass(slots=True)
class _Open:
    """An object or array whose end has not come."""

    keys: set[str] | None
    is_wanted: bool
    step: str | int = -1
    awaits_value: bool = False


@dataclass
class Lines:
    by_pointer: dict[str, int] = field(default_factory=dict)
    duplicates: list[tuple[str, int]] = field(default_factory=list)


def read_lines(content: bytes, pointers: Iterable[str]) -> Lines:
    """PyYAML is stricter than the importer's parser. Where it stops, the rest has no lines."""
    reader = _LineReader(pointers)
    text = _REFUSED.sub("0", content.decode(json.detect_encoding(content), "replace"))
    with suppress(yaml.YAMLError):
        for event in yaml.parse(text, Loader=_LOADER):
            reader.read(event)
    return reader.lines


class _LineReader:
    def __init__(self, pointers: Iterable[str]) -> None:
        self.lines = Lines()
        self._stack = [_Open(None, True)]
        self._wanted: set[str] = set()
        for pointer in pointers:
            steps = pointer.split("/")
            self._wanted.update("/".join(steps[:end]) for end in range(1, len(steps) + 1))

    def read(self, event: Any) -> None:
        if isinstance(event, yaml.CollectionEndEvent):
            self._stack.pop()
        if not isinstance(event, yaml.NodeEvent):
            return
        parent = self._stack[-1]
        if parent.awaits_value:
            parent.awaits_value = False
        else:
            self._start_member(parent, event)
        if isinstance(event, yaml.CollectionStartEvent):
            keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
            self._stack.append(_Open(keys, parent.is_wanted and self._here() in self._wanted))

    def _start_member(self, parent: _Open, event: Any) -> None:
        if parent.keys is None:
            parent.step = int(parent.step) + 1
        else:
            parent.step = key = getattr(event, "value", "<<")
            if key in parent.keys and key != "<<":
                self.lines.duplicates.append((self._here(), event.start_mark.line + 1))
            parent.keys.add(key)
            parent.awaits_value = True
        if parent.is_wanted and (pointer := self._here()) in self._wanted:
            self.lines.by_pointer[pointer] = event.start_mark.line + 1

    def _here(self) -> str:
        return to_pointer(*(level.step for level in self._stack[1:]))
