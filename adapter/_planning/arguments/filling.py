"""Fills the arguments that an intent leaves no doubt about. A missing one gets asked for; a wrong one would be sent."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import chain
from typing import Any

from adapter._planning.arguments.choices import choices_in
from adapter._planning.arguments.full_names import full_name_in
from adapter._planning.arguments.literals import Literal, literals_in
from adapter._planning.arguments.slots import Slot, slots_of
from adapter._planning.ranking.actions import Action, action_of, without_verbs
from adapter._planning.words import EXCEPTED, EXCLUDED, LONGEST_INTENT, QUOTED, quoted, spaced, terms
from adapter._tools.tool import Tool
from adapter.errors import ArgumentError

_ADDRESSES = ("url", "email", "ip", "uuid")
_MAIN_TEXTS = {"text", "title", "query", "q", "keyword", "keywords", "search", "prompt", "content", "message"}
_DICTATION = re.compile(r'([^:：\n]+)(?::\s|：)([^:："=]+)')

# What stands just before a value.
_LINK = re.compile(r"(?:\s*(?:[:=#]|\b(?:is|of|to|as|be)\b|[はがをの是为為]))*\s*$", re.I)
_ID_MARK = re.compile(
    r"(?:#|\b(?:id|no\.|nr\.?|n[°º]|number|nummer|número|numéro)|[编編序][号號]|番号|번호)\s*(?:[:=#]|is)?\s*$", re.I
)
_ANY_THING = re.compile(
    r"(?:\b(?:item|entry|task|tarea|elemento|aufgabe|eintrag|tâche|élément)"
    r"|タスク|任[务務]|待[办辦]|事[项項]|항목|할 ?일)\s*$",
    re.I,
)
_NUMBERED = re.compile(r"(?<!倒[数數])第\s*$")
_NOT_AN_AMOUNT = re.compile(r"(?:#|\b(?:at|by|in|on|than|over|under|about|um|las|à))\s*$", re.I)
_NEW_VALUE = re.compile(r"(?:\b(?:to|say|read)|改[成为為])\s*$", re.I)
_POINTS_AWAY = re.compile(r"\b(?:after|before|since|until)\s+(?:\S+\s+)?#?$", re.I)

# What stands just after a number.
_COUNTER = re.compile(r"\s*(?:番(?!目)|[号號번])")
_UNIT = re.compile(r"\s*(?:[%°秒分日天週周月年]|時間|小[时時]|(?:sec|min|hour|day|week|month|year|night|star))", re.I)
_AMOUNT = re.compile(r"\s*[个個件개项項条條]")
_ITEM = re.compile(r"\s*[项項条條]")
_JOINER = r"\s*[番号號번项項条條]?\s*(?:[,&、~〜]|and|or|to|through|und|bis|y|et|と|から|和|或|到|至|부터)\s*[#第]?\s*"
_GOES_ON = re.compile(rf"{_JOINER}\d", re.I)
_WENT_BEFORE = re.compile(rf"[\d一二三四五六七八九十]{_JOINER}$", re.I)


def certain_arguments(tool: Tool, intent: str, today: date) -> dict[str, Any]:
    """What `intent` says for certain about the parameters of `tool`. Every value has passed the tool's schema."""
    if len(intent) > LONGEST_INTENT:
        return {}
    slots = slots_of(tool)
    named, intent = full_name_in(intent, tool, slots)
    left = [slot for slot in slots if slot.name not in named]
    literals, rest = literals_in(_requoted(intent, tool, left), today, {slot.kind for slot in left})
    claims = defaultdict(list, {name: [value] for name, value in named.items()})
    for slot, value in chain(_placed(literals, left, tool), choices_in(rest, left, tool.name)):
        claims[slot.name].append(value)
    arguments: dict[str, Any] = {}
    for slot in slots:
        values = list(dict.fromkeys(claims[slot.name]))
        if values and None not in values and (slot.is_list or len(values) == 1):
            with suppress(ArgumentError):
                arguments |= tool._from_model({slot.name: values if slot.is_list else values[0]}, partial=True)
    return arguments


def _requoted(intent: str, tool: Tool, slots: list[Slot]) -> str:
    """The intent with quotes around free text, and around nothing else."""
    if QUOTED.search(intent):
        choices = {str(value).lower() for slot in slots for value in slot.schema.get("enum", ())}
        return QUOTED.sub(lambda quote: f" {quoted(quote)} " if quoted(quote).lower() in choices else quote[0], intent)
    # In `add a todo: buy milk` the colon does what quotes would, as long as no other value can follow it.
    takes_one_text = [(slot.kind, slot.required) for slot in slots if slot.kind != "choice"] == [("quote", True)]
    dictated = _DICTATION.fullmatch(intent.strip()) if takes_one_text else None
    if dictated and set(terms(dictated[1])) & set(terms(f"{spaced(tool.name)} {tool.description}")):
        return f'{dictated[1]} "{dictated[2].strip()}"'
    return intent


def _placed(literals: list[Literal], slots: list[Slot], tool: Tool) -> Iterator[tuple[Slot, Any]]:
    """Literals that follow a parameter's name, and then those for which only one parameter is left."""
    unnamed, left = [], list(slots)
    for literal in literals:
        if slot := _named_slot(literal, slots):
            left = [other for other in left if other is not slot]
            yield slot, _value(literal, slot)
        else:
            unnamed.append(literal)
    for literal in unnamed:
        alone = sum(other.kind == literal.kind for other in unnamed) == 1
        if literal.kind == "number":
            fitting = _id_slots(literal, left, tool) or (_amount_slots(literal, left) if alone else [])
        elif literal.kind == "quote":
            fitting = _text_slots(literal, left, tool) if alone else []
        else:
            fitting = [slot for slot in _like_slots(literal, left) if alone or (slot.is_list and slot.kind != "date")]
        if len(fitting) == 1:
            yield fitting[0], None if _POINTS_AWAY.search(literal.before) else _value(literal, fitting[0])


def _value(literal: Literal, slot: Slot) -> Any:
    """`None` where the literal is only part of what is meant, or what is not meant."""
    if EXCEPTED.search(literal.before) or EXCLUDED.match(literal.after):
        return None
    if literal.kind != "number":
        return literal.value
    if _GOES_ON.match(literal.after):
        return None
    return literal.value if slot.kind == "number" else literal.text if literal.text.isdecimal() else None


def _takes(slot: Slot, literal: Literal) -> bool:
    if slot.kind == "quote":
        return literal.kind in ("quote", *_ADDRESSES) or (literal.kind == "number" and slot.is_id)
    return slot.kind == literal.kind


def _named_slot(literal: Literal, slots: list[Slot]) -> Slot | None:
    """The parameter whose name stands beside the value: `limit 5`, `the title is "x"`, `3 days`."""
    ends = (literal.before.rstrip(), _LINK.sub("", literal.before))
    before = [[word.removesuffix("s") for word in spaced(end).lower().split()] for end in ends if end[-1:].isalnum()]
    unit = re.match(r"[ -]?(?!to\b)([a-z]+?)s?\b", literal.after.lower()) if literal.kind == "number" else None
    named = []
    for slot in slots:
        words = [word.removesuffix("s") for word in slot.words]
        counted = [word for word in words if word not in ("number", "num", "of", "count", "n")]
        beside = any(text[-len(words) :] == words for text in before) or (unit and counted == [unit[1]])
        # "to" comes before too many things to name free text.
        if beside and _takes(slot, literal) and (words, slot.kind) != (["to"], "quote"):
            named.append(slot)
    return max(named, key=lambda slot: len(slot.words), default=None)


def _id_slots(literal: Literal, slots: list[Slot], tool: Tool) -> list[Slot]:
    """For a number that picks a thing (`todo 3`, `#3`, `3番`) and does not count things (`3 todos`)."""
    if _UNIT.match(literal.after):
        return []
    ids = [slot for slot in slots if slot.is_id and _takes(slot, literal)]
    before = _ID_MARK.sub("", literal.before)
    phrase = re.search(r"(?:([a-z]+) )?([a-z-]+)[\sの]*$", before.lower())
    first, last = (set(terms(word.replace("-", ""))) for word in (phrase.groups("") if phrase else ("", "")))
    if picked := [slot for slot in ids if last & (slot.identifies or set())]:
        return picked
    # "pull request 7" for `pull_number`, where the description has the two words together.
    is_compound = phrase and phrase[1] and f"{phrase[1]} {phrase[2]}" in tool.description.lower() and last
    if is_compound and (picked := [slot for slot in ids if first & (slot.identifies or set())]):
        return picked
    # In "the comment on issue #7", 7 is no comment's id.
    if is_compound or last.intersection(terms(without_verbs(spaced(f"{tool.name} {tool.path}")))):
        return []
    if _ANY_THING.search(before) and not _AMOUNT.match(literal.after):
        return [slot for slot in ids if len(slot.words) == 1]
    # 第3项 is "item 3", while 第3个 and 3番目 are "the third".
    is_counted = _COUNTER.match(literal.after) or (_NUMBERED.search(before) and _ITEM.match(literal.after))
    return ids if before != literal.before or (is_counted and not _WENT_BEFORE.search(before)) else []


def _amount_slots(literal: Literal, slots: list[Slot]) -> list[Slot]:
    amounts = [slot for slot in slots if slot.kind == "number" and not slot.is_id]
    may_be_another = _NOT_AN_AMOUNT.search(literal.before) or _UNIT.match(literal.after)
    may_be_an_id = any(slot.is_id and slot.required for slot in slots)
    return [] if may_be_another or may_be_an_id or not all(slot.required for slot in amounts) else amounts


def _text_slots(literal: Literal, slots: list[Slot], tool: Tool) -> list[Slot]:
    texts = [slot for slot in slots if slot.kind == "quote" and not slot.is_id]
    required = [slot for slot in texts if slot.required]
    action = action_of(tool.method, spaced(tool.name), tool.description)
    if action in (Action.CHANGE, Action.REMOVE):
        # Here a quote is as likely to pick the thing as to be its new value.
        is_new = action is Action.CHANGE and (_NEW_VALUE.search(literal.before) or literal.after[:1] == "に")
        return texts if is_new or (len(slots) == 1 and required) else []
    if len(texts) == 1 and required:
        return texts
    return [slot for slot in required or texts if "_".join(slot.words) in _MAIN_TEXTS]


def _like_slots(literal: Literal, slots: list[Slot]) -> list[Slot]:
    """For an address or a date."""
    if literal.kind == "email" and literal.before.lower().endswith("from "):
        return []
    alike = [slot for slot in slots if slot.kind == literal.kind]
    return alike or [slot for slot in slots if literal.kind == "uuid" and slot.kind == "quote" and slot.is_id]
