"""What an operation does to its subject, and what an intent wants done: show, add, change or remove."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from importlib.resources import files

from adapter._planning.words import LETTER, UNSPACED


class Action(IntEnum):
    SHOW = 0
    ADD = 1
    CHANGE = 2
    REMOVE = 3
    CHAT = 4
    """Small talk, which asks for nothing."""
    UNKNOWN = 5


_VERBS = {
    Action.SHOW: "get list search find fetch read show retrieve query lookup look view check browse describe count "
    "detail info return",
    Action.ADD: "create add new insert post send book reserve schedule register submit upload save buy "
    "append write record",
    Action.CHANGE: "update edit modify change set patch put rename move replace mark complete toggle",
    Action.REMOVE: "delete remove cancel clear drop destroy erase revoke purge",
}
_BY_VERB = {verb + ending: action for action, verbs in _VERBS.items() for verb in verbs.split() for ending in ("", "s")}
# POST is used for everything, and PUT and PATCH for more than changes, so there the words decide.
_SURE_METHODS = {"GET": Action.SHOW, "HEAD": Action.SHOW, "QUERY": Action.SHOW, "DELETE": Action.REMOVE}
_LIKELY_METHODS = {"PUT": Action.CHANGE, "PATCH": Action.CHANGE}
_WORD = re.compile(rf"{LETTER}+")


def action_named(text: str) -> Action:
    """The action of the first English verb in `text` that has one."""
    return next((_BY_VERB[word] for word in text.lower().split() if word in _BY_VERB), Action.UNKNOWN)


def without_verbs(text: str) -> str:
    """What is left says what the action is done to."""
    return " ".join(word for word in text.lower().split() if word not in _BY_VERB)


def action_of(method: str | None, name: str, description: str) -> Action:
    """What an operation does, given its name as words."""
    if method in _SURE_METHODS:
        return _SURE_METHODS[method]
    # A description starts with its verb, while a name may start with its subject: `bookList`.
    for text in (description.partition(" ")[0], name):
        if (named := action_named(text)) is not Action.UNKNOWN:
            return named
    return _LIKELY_METHODS.get(method or "", Action.UNKNOWN)


def actions_in(text: str) -> set[Action]:
    """The actions of all the verbs in `text`, in the languages of verbs.txt."""
    words = [*_WORD.findall(text.lower()), *unspaced_verbs().findall(text)]
    return {_verbs()[word] for word in words if word in _verbs()}


def action_ordered(intent: str) -> Action:
    """The action of an imperative, if `intent` has just one. Elsewhere "list" or "update" may well be a noun."""
    words = [word for word in _WORD.findall(intent.lower()) if word not in ("please", "bitte")]
    # German puts an infinitive last.
    last = [word for word in words[-1:] if word.endswith("en")]
    found = actions_in(" ".join([*words[:1], *last, *unspaced_verbs().findall(intent)]))
    return found.pop() if len(found) == 1 else Action.UNKNOWN


@cache
def phrases() -> dict[str, Action]:
    """Everyday requests in several languages, each with its action."""
    return dict(_lines("actions.txt"))


@cache
def _verbs() -> dict[str, Action]:
    own = {verb: action for action, verbs in _VERBS.items() for verb in verbs.split()}
    return own | {verb: action for line, action in _lines("verbs.txt") for verb in line.split()}


@cache
def unspaced_verbs() -> re.Pattern[str]:
    """Finds the verbs of the scripts in which a word has no edges."""
    return re.compile("|".join(verb for verb in _verbs() if re.match(f"[{UNSPACED}]", verb)))


def _lines(file: str) -> Iterator[tuple[str, Action]]:
    action = Action.UNKNOWN
    for line in files(__package__).joinpath("texts", file).read_text("utf-8").splitlines():
        if line.startswith("["):
            action = Action[line.strip("[]").upper()]
        elif not line.startswith("#"):
            yield line, action
