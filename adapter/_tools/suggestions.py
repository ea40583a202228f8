"""The tool that a wrong name may have meant. A model takes a hint at its word, so a read never suggests a write."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher, get_close_matches

from adapter._spec.api import SAFE_METHODS
from adapter._tools.effects import READ_VERBS, USUAL_NOUNS, WRITE_VERBS, words_of
from adapter._tools.tool import Tool

_EFFECTS = {
    **dict.fromkeys(WRITE_VERBS, "changes"),
    **dict.fromkeys(("create", "add", "insert", "new", "make"), "creates"),
    **dict.fromkeys(("delete", "remove", "destroy", "purge", "erase", "wipe", "drop", "del"), "deletes"),
    **dict.fromkeys(READ_VERBS, "reads"),
}
_BY_METHOD = {**dict.fromkeys(SAFE_METHODS, "reads"), "DELETE": "deletes"}
_FETCHING = frozenset({"list", "get", "read", "fetch", "retrieve", "show", "find", "search", "query"})
_CANDIDATES = 30
_SEPARATOR = re.compile(r"[\W_]")


def hint_for(name: str, tools: Mapping[str, Tool]) -> str:
    """A hint to append to a message, or nothing where no tool that does the same kind of thing has a near name."""
    wanted, subject = _parts_of(name)
    subjects: dict[str, list[str]] = {}
    for known in tools:
        subjects.setdefault(_parts_of(known)[1], []).append(known)
    by_folded = {known.casefold(): known for known in tools}
    near = [known for each in get_close_matches(subject, subjects, _CANDIDATES, 0.7) for known in subjects[each]]
    near += [by_folded[each] for each in get_close_matches(name.casefold(), by_folded, _CANDIDATES)]

    def likeness(known: str) -> float:
        by_subject = SequenceMatcher(None, subject, _parts_of(known)[1]).ratio()
        by_name = SequenceMatcher(None, name.casefold(), known.casefold()).ratio()
        if {_verb_in(words_of(name)), _verb_in(words_of(known))} <= _FETCHING:  # `list` is nearer `read` than `count`.
            by_name += 0.3
        return 2 * by_subject + by_name

    if slips := [known for known in near if _is_a_slip(name, known)]:
        return f" (did you mean {max(slips, key=lambda known: _likeness_in_spelling(name, known))!r}?)"
    fitting = [known for known in near if _effect_of(tools[known]) == wanted]
    return f" (did you mean {max(fitting, key=likeness)!r}?)" if fitting else ""


def _parts_of(name: str) -> tuple[str, str]:
    """What a name's verb does, and the rest of the name. One with no verb is taken for a read."""
    words = words_of(name)
    verb = _verb_in(words)
    if verb is None:
        return "reads", _subject(words)
    words.remove(verb)
    return _EFFECTS[verb], _subject(words)


def _subject(words: list[str]) -> str:
    """The same for `repo_issues` and `issues_for_repo`."""
    return " ".join(sorted(word for word in words if word not in ("for", "by", "of", "a", "the")))


def _verb_in(words: list[str]) -> str | None:
    """After the first word, one such as `run` in `flow_run` is a noun."""
    for index, word in enumerate(words):
        if word in _EFFECTS and (index == 0 or word not in USUAL_NOUNS):
            return word
    return None


def _effect_of(tool: Tool) -> str:
    named = _parts_of(tool.name)[0]
    if tool.method == "DELETE" or (tool.method in SAFE_METHODS and not tool._writes({})):
        return _BY_METHOD[tool.method]
    is_unnamed = _verb_in(words_of(tool.name)) is None
    return "changes" if is_unnamed and tool.consequential else named


def _is_a_slip(name: str, known: str) -> bool:
    """Whether a name differs only in its spelling, and has no verb that says it means something else."""
    plain, plain_known = "".join(words_of(name)), "".join(words_of(known))
    if plain and plain == plain_known:
        return True
    has_verb = _verb_in(words_of(name)) is not None
    if has_verb or plain[:1] != plain_known[:1] or abs(len(plain) - len(plain_known)) > 2:
        return False
    if any(verb in plain and verb not in plain_known for verb in _FETCHING):  # As `usergetkey` is to `userSetKey`.
        return False
    return _likeness_in_spelling(name, known) >= 0.85


def _likeness_in_spelling(name: str, known: str) -> float:
    letters, known_letters = _SEPARATOR.sub("", name.casefold()), _SEPARATOR.sub("", known.casefold())
    return SequenceMatcher(None, letters, known_letters).ratio()
