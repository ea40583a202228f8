"""Choosing tools by glob, by compiled regular expression or by predicate."""

import re
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from typing import TypeAlias

from adapter._tools.tool import Tool
from adapter.errors import did_you_mean

Glob: TypeAlias = str | re.Pattern[str]
Globs: TypeAlias = Glob | Iterable[Glob]
Selector: TypeAlias = Globs | Callable[[Tool], bool]
_LIKE_A_REGEX = re.compile(r"\.[*+]|^\^|\$$|[|\\]")


def as_list(globs: Globs) -> list[Glob]:
    return [globs] if isinstance(globs, str | re.Pattern) else list(globs)


def matches(texts: Iterable[str | None], globs: list[Glob]) -> bool:
    return any(
        (text == glob or fnmatchcase(text, glob)) if isinstance(glob, str) else glob.search(text)
        for text in texts
        if text
        for glob in globs
    )


def as_predicate(selector: Selector) -> Callable[[Tool], bool]:
    """A glob is tried on a tool's name and `operationId`, and on its path if it starts with a slash."""
    if callable(selector):
        return selector
    globs = as_list(selector)
    of_paths = [glob for glob in globs if not isinstance(glob, str) or glob.startswith("/")]
    return lambda tool: matches((tool.name, tool.operation_id), globs) or matches([tool.path], of_paths)


def labels_of(tools: Iterable[Tool]) -> set[str]:
    return {label for tool in tools for label in (tool.name, tool.operation_id, tool.path) if label}


def mistakes_in(selector: Selector | None, labels: Collection[str], *, exact: bool = True) -> list[str]:
    """Why globs that match nothing look wrong. A mistaken `exclude` would leave in the very tool that was meant to go.

    With `exact`, a name with no wildcard has to exist.
    """
    globs = as_list(selector) if isinstance(selector, str | Collection) else []
    found = []
    for glob in globs:
        if not isinstance(glob, str) or matches(labels, [glob]):
            continue
        if _LIKE_A_REGEX.search(glob):
            found.append(f"nothing matches {glob!r}: give a glob such as 'admin*', or a compiled regular expression")
        elif exact and not set(glob) & set("*?["):
            found.append(f"there is no tool {glob!r}{did_you_mean(glob, labels)}")
        elif matches(map(str.lower, labels), [glob.lower()]):
            found.append(f"nothing matches {glob!r}, as case matters")
    return found
