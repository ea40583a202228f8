"""`ann/demo` for a path that holds `{owner}/{repo}`."""

from __future__ import annotations

import re

from adapter._planning.arguments.slots import Slot
from adapter._planning.ranking.actions import actions_in
from adapter._planning.words import EXCEPTED, FILLERS, LETTER, QUOTED, quoted
from adapter._tools.tool import Tool

_PART = r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]*[A-Za-z0-9_])?"
_FULL_NAME = re.compile(rf"(?<!{LETTER})(?<![/.@:-])({_PART})/({_PART})(?!{LETTER}|[/@]|[.-][A-Za-z0-9_])")
_FILE = re.compile(r"\w\.[a-z][a-z0-9]{0,4}\b", re.I)
# Other things that are written with a slash.
_SLASHED = r"(?:file)?path|file(?:name)?|folder|dir(?:ectory)?|branch|ref|head|base|tag|label"
_SAID_OF_ANOTHER = re.compile(rf"\b(?:{_SLASHED}|from|into|to|about|called|named|titled?)\W*$", re.I)
_ANOTHER_FOLLOWS = re.compile(rf"\W*の?(?:(?:{_SLASHED})\b|ブランチ|フォルダ|分支|目录|目錄|브랜치)", re.I)


def full_name_in(intent: str, tool: Tool, slots: list[Slot]) -> tuple[dict[str, str], str]:
    """The two arguments if one name is sure to give them, and the intent without that name."""
    texts = {slot.name: slot for slot in slots if slot.kind == "quote"}
    in_path = {each.wire_name: texts[each.name] for each in tool.parameters if each.name in texts}
    pairs = re.findall(r"(?=\{([^{}]+)\}/\{([^{}]+)\})", tool.path or "")
    if len(pairs) != 1 or not in_path.keys() >= set(pairs[0]):
        return {}, intent
    pair = [in_path[name] for name in pairs[0]]
    others = [slot for slot in slots if slot not in pair]
    text = QUOTED.sub(_bare_if_a_name, intent)
    found = [match for match in _FULL_NAME.finditer(text) if _may_be_a_name(match, tool, others)]
    named = [match for match in found if _follows_its_name(match, pair[1])]
    if len(meant := named or [match for match in found if _fits_no_other(match, others)]) != 1:
        return {}, intent
    start, end = meant[0].span()
    if EXCEPTED.search(text[max(0, start - 80) : start]) or re.match(r"\s*(?:and|or|,)\s*\S+/", text[end:]):
        return {}, intent
    without = QUOTED.sub(lambda quote: " " * len(quote[0]) if quote.start() < start < quote.end() else quote[0], intent)
    arguments = {slot.name: part for slot, part in zip(pair, meant[0].groups(), strict=True)}
    return arguments, without[:start] + " " * (end - start) + without[end:]


def _bare_if_a_name(quote: re.Match[str]) -> str:
    """Other quoted text is blanked out. Every character keeps its place."""
    return (quoted(quote) if _FULL_NAME.fullmatch(quoted(quote)) else "\0").center(len(quote[0]))


def _may_be_a_name(match: re.Match[str], tool: Tool, others: list[Slot]) -> bool:
    """A slash also means "or", as in `open/closed`, and stands in dates."""
    words = {str(value).lower() for slot in others for value in slot.schema.get("enum", ())} | FILLERS
    parts = [part.lower() for part in match.groups()]
    are_words = all(part in words or part.isdigit() or actions_in(part) for part in parts)
    return not (are_words or f"/{parts[0]}/" in f"{tool.path}/")


def _follows_its_name(match: re.Match[str], slot: Slot) -> bool:
    """`repository ann/demo`, for the parameter `repo`."""
    before = match.string[: match.start()].lower().split()
    return bool(before) and before[-1].startswith(slot.words[0])


def _fits_no_other(match: re.Match[str], others: list[Slot]) -> bool:
    before, after = match.string[: match.start()], match.string[match.end() :]
    if _FILE.search(match[2]) or _SAID_OF_ANOTHER.search(before[-80:]) or _ANOTHER_FOLLOWS.match(after):
        return False
    needs_another = any(slot.required and re.fullmatch(_SLASHED, slot.words[-1]) for slot in others)
    has_another = "\0" in match.string or _FILE.search(before + " " + after) or "/" in before + after
    return bool(has_another or not needs_another)
