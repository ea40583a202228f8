"""Requests that a tool serves though its description does not say so. They are read as examples are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from adapter._planning.arguments.slots import Slot, slots_of
from adapter._planning.ranking.actions import Action, without_verbs
from adapter._planning.words import spaced

if TYPE_CHECKING:
    from adapter._tools.tool import Tool

_MOST = 10
_MOST_VALUES = 6
_NAMES = {("name",), ("title",), ("display", "name"), ("new", "name")}
_STATE_WORDS = ("state", "status")
# For a state whose values the description does not list.
_USUAL_STEPS = ("Close", "Reopen", "Complete")
_OBJECT = re.compile(
    r"\w+ (?:(?:an?|the|existing|specified|given) )*([a-z -]{3,40}?)(?:'s\b| (?:by|with|for)\b|[.,(]|$)"
)
_THE_CALLER = re.compile(r"\b(?:authenticated|current|logged.in|signed.in) user", re.I)
_OWN_PATH = re.compile(r"/(?:me|my|user|self)(?:/|$)")


def implied_requests(tool: Tool, action: Action, description: str, *, with_parameters: bool) -> list[str]:
    if action is Action.CHANGE and with_parameters:
        return list(dict.fromkeys(islice(_changes(tool, description), _MOST)))
    if tool.method == "GET" and "{" not in tool.path:
        return _as_the_caller(tool, description)
    return []


def _as_the_caller(tool: Tool, description: str) -> list[str]:
    """Users say "my" where a description says "the authenticated user", or just lists the things."""
    last = spaced(tool.path.rstrip("/").rpartition("/")[2]).lower()
    if last in ("me", "user", "self"):
        return ["Who am I? Show my profile"]
    is_own = _THE_CALLER.search(description) or _OWN_PATH.search(tool.path)
    lists_them = spaced(tool.name).lower() in (f"list {last}", f"{last} list")
    return [f"List my {last}"] if last and (is_own or lists_them) else []


def _changes(tool: Tool, description: str) -> Iterator[str]:
    """An update does what its fields allow: `state` closes a thing, `name` renames it, and `archived` archives it."""
    named = _OBJECT.match(description.lower())
    thing = f"the {named[1] if named else without_verbs(spaced(tool.name))}"
    in_path = {parameter.name for parameter in tool.parameters if parameter.location in ("path", "header")}
    fields = [slot for slot in slots_of(tool) if slot.name not in in_path]
    for slot in sorted(fields, key=lambda slot: (slot.words[-1] not in _STATE_WORDS, len(slot.words))):
        yield from _changes_by(slot, thing)


def _changes_by(slot: Slot, thing: str) -> Iterator[str]:
    field = " ".join(word for word in slot.words if word != "is")
    if slot.words[-1] in _STATE_WORDS:
        values = [spaced(value).lower() for value in slot.schema.get("enum", ()) if isinstance(value, str)]
        yield from (f"Mark {thing} as {value}" for value in values[:_MOST_VALUES])
        yield from (f"{step} {thing}" for step in _USUAL_STEPS if not values or "closed" in values)
    elif slot.words in _NAMES:
        yield f"Rename {thing}"
    elif slot.schema.get("type") == "boolean":
        yield f"Make {thing} {field}"
    elif not slot.is_id:
        yield f"Change the {field} of {thing}"
