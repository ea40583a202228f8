"""Two things about REST that the network misses on large APIs when an intent is short."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from adapter._models.embeddings.vectors import Vectors
from adapter._planning.reading.intent import Intent
from adapter._planning.reading.profile import Profile

_WEIGHT = 3
_OWN_PATH = re.compile(r"/(?:me|my|user|self|current)(?:/[^{}]*)?$")
_NOT_POSSESSIVE = ("i", "me", "current")


def priors(intent: Intent, profiles: Sequence[Profile]) -> Vectors:
    """Log odds for each tool: "my" speaks for the caller's own things, and "close" or "rename" for an update."""
    odds = np.zeros(len(profiles), np.float32)
    if any("own" in word.classes and word.key not in _NOT_POSSESSIVE for word in intent.words):
        odds += [bool(_OWN_PATH.search(profile.tool.path)) for profile in profiles]
    if only_changes(intent):
        odds += [_updates_an_item(profile) - profile.removes for profile in profiles]
    return odds * np.float32(_WEIGHT)


def only_changes(intent: Intent) -> bool:
    """Whether the intent gives an order to change something, and has no verb for showing, adding or removing."""
    orders = [intent.words[0], *(word for word in intent.words if word.kind == "character")]
    has_another_verb = any(word.classes & {"show", "add", "remove"} for word in orders)
    removes = any("remove" in word.classes for word in intent.words)
    return any("change" in word.classes for word in orders) and not (has_another_verb or removes)


def _updates_an_item(profile: Profile) -> bool:
    return profile.tool.method in ("PATCH", "PUT") and profile.tool.path.endswith("}")
