"""Finds the operation that supplies an id which another one needs, such as the search that turns a name into one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from adapter._planning.reading.profile import Profile
from adapter._planning.reading.slots import Slot
from adapter._planning.words import terms

_SEARCH = re.compile(r"search|find|look ?up", re.I)


class Lookups:
    """The operations of a catalogue that list or search things."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._profiles = profiles

    def needed_by(self, profile: Profile, arguments: Mapping[str, Any], among: Container[int]) -> Iterator[int]:
        """The number of a tool for each required id that `arguments` lack, where there is such a tool."""
        for slot in profile.slots:
            if slot.is_id and slot.parameter.required and slot.name not in arguments:
                usable = [n for n in self._listing(slot) if n in among and self._can_supply(n, profile, slot)]
                if usable:
                    yield max(usable, key=lambda number: _merit(self._profiles[number], profile, slot))

    def _listing(self, slot: Slot) -> list[int]:
        """The tools that are about the kind of thing which this id picks."""
        things = terms(slot.label.rpartition(" ")[0] or slot.owner)
        return self._by_thing.get(things[-1], []) if things else []

    @cached_property
    def _by_thing(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for number, profile in enumerate(self._profiles):
            if not profile.tool.path.rstrip("/").endswith("}"):
                things = profile.path.split()[-2:] if _SEARCH.search(profile.subject) else []
                for term in set(terms(" ".join([profile.subject, *things]))):
                    found[term].append(number)
        return found

    def _can_supply(self, number: int, needy: Profile, slot: Slot) -> bool:
        """It only reads, and needs no more ids than stand before the wanted one."""
        tool = self._profiles[number].tool
        before = needy.tool.path.partition(f"{{{slot.parameter.wire_name}}}")[0]
        if tool.plugin_name != needy.tool.plugin_name or tool.path.count("{") > before.count("{"):
            return False
        return not tool.consequential and not any(each.required and each.name == slot.name for each in tool.parameters)


def _merit(lookup: Profile, needy: Profile, slot: Slot) -> tuple[bool, bool, int]:
    is_its_collection = needy.tool.path.startswith(f"{lookup.tool.path.rstrip('/')}/{{{slot.parameter.wire_name}}}")
    return is_its_collection, bool(_SEARCH.search(f"{lookup.path} {lookup.name}")), -len(lookup.path)
