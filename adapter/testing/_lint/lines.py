"""What parsing loses of a JSON or YAML text: the line of a pointer, and keys that are given twice."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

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

    def of(self, pointer: str) -> int | None:
        return self.by_pointer.get(pointer)


def read_lines(content: bytes, pointers: Iterable[str]) -> Lines:
    """PyYAML is stricter than the importer's parser. Where it stops, the rest has no lines."""
    wanted = {pointer[:end] for pointer in pointers for end, c in enumerate(pointer + "/") if c == "/"}
    lines, stack = Lines(), [_Open(None, True)]
    text = _REFUSED.sub("0", content.decode(json.detect_encoding(content), "replace"))

    def here() -> str:
        return to_pointer(*(level.step for level in stack[1:]))

    with suppress(yaml.YAMLError):
        for event in yaml.parse(text, Loader=_LOADER):
            kind, parent = type(event), stack[-1]
            if kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
                stack.pop()
                continue
            if not isinstance(event, yaml.NodeEvent):
                continue
            starts_member = not parent.awaits_value
            if parent.keys is None:
                parent.step = int(parent.step) + 1
            elif starts_member:
                parent.step = key = getattr(event, "value", "<<")
                if key in parent.keys and key != "<<":
                    lines.duplicates.append((here(), event.start_mark.line + 1))
                parent.keys.add(key)
            parent.awaits_value = parent.keys is not None and starts_member
            opens = kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent)
            is_wanted = parent.is_wanted and (starts_member or opens) and (pointer := here()) in wanted
            if is_wanted and starts_member:
                lines.by_pointer[pointer] = event.start_mark.line + 1
            if opens:
                stack.append(_Open(set() if kind is yaml.MappingStartEvent else None, is_wanted))
    return lines
