"""The enum values and flags that an intent names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from adapter._planning.arguments.slots import Slot
from adapter._planning.words import EXCLUDED, FILLERS, LETTER, spaced

_EVERYDAY_WORDS = FILLERS | {"no", "all", "none"}
_NEGATIONS = r"not|no|non|never|except|but|without|exclud\w+|than|instead|nicht|kein\w*|ohne|sin|sauf|pas|un-?mark"
_NEGATED = re.compile(rf"(?:(?:\b(?:{_NEGATIONS})|n['’]t)\b|不|除了)[^.,;?!，。]*$", re.I)
# What makes a verb of the word before it: "open an issue".
_OBJECT = r"(?! (?:an?|the|my|this|that)\b)"


def choices_in(text: str, slots: list[Slot], tool_name: str) -> Iterator[tuple[Slot, Any]]:
    """Each value with its parameter. A value that is named only to be ruled out comes as `None`."""
    # "Merge it" picks the tool `mergePull`, and says nothing of its `method: merge`.
    places, spoken_for = defaultdict(list), spaced(tool_name).lower().split()
    for slot in slots:
        if slot.schema.get("type") == "boolean":
            yield from _flags(slot, text)
        elif slot.kind == "choice":
            for value in slot.schema["enum"]:
                for mention in _mentions(value, text) if str(value).lower() not in spoken_for else ():
                    places[mention.start()].append((mention.end(), slot, value))
    for start, found in places.items():
        # Of `new` and `new york`, the longer is meant. Of `from` and `to`, the one whose name comes before.
        end = max(end for end, _, _ in found)
        longest = [(slot, value) for policy, slot, value in found if policy == end]
        named = [(slot, value) for slot, value in longest if set(text[:start].lower().split()[-1:]) & set(slot.words)]
        if len(meant := named or longest) == 1:
            slot, value = meant[0]
            yield slot, None if _is_negated(text, start) or EXCLUDED.match(text, end) else value


def _flags(slot: Slot, text: str) -> Iterator[tuple[Slot, bool]]:
    """`mark it as done`, `as not done`, `done=false`."""
    name = r"[\s_-]*".join(re.escape(word) for word in slot.words if word != "is")
    for flag in re.finditer(rf"\bas (not )?{name}\b|\b{name}(?:\s*[=:]| is| to)\s*(true|false)\b", text, re.I):
        if name and not _is_negated(text, flag.start()):
            yield slot, not flag[1] and (flag[2] or "true").lower() == "true"


def _mentions(value: Any, text: str) -> list[re.Match[str]]:
    words = spaced(value).split() if isinstance(value, str) and len(value) > 1 else []
    if not words or value.lower() in _EVERYDAY_WORDS or words[0].lower() not in text.lower():
        return []
    pattern = rf"(?<!{LETTER})(?:{re.escape(value)}|{'[ _-]?'.join(map(re.escape, words))})(?!{LETTER}){_OBJECT}"
    # A code such as `TRY` or `de` is often a word as well.
    is_code = len(value) == 2 or (len(value) == 3 and value.isupper())
    return list(re.finditer(pattern, text, 0 if is_code else re.I))


def _is_negated(text: str, start: int) -> bool:
    return bool(_NEGATED.search(text[max(0, start - 60) : start]))
