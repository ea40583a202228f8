"""Choosing tools by glob, by compiled regular expression or by predicate."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from adapter._tools.tool import Tool
from adapter.errors import did_you_mean

Glob: TypeAlias = str | re.Pattern[str]
Globs: TypeAlias = Glob | Iterable[Glob]
Selector: TypeAlias = Globs | Callable[[Tool], bool]
_LIKE_A_REGEX = re.compile(r"\.[*+]|^\^|\$$|[|\\]")
_WILDCARD = re.compile(r"[*?[]")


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
    if callable(selector):
        return selector
    matching = _matcher(selector)
    return lambda tool: bool(matching(tool))


def last_answer(answers: Mapping[Any, bool]) -> Callable[..., bool | None]:
    """A function that gives the answer of the last glob that matches any of its tools, or None."""
    matching, places = _matcher(answers), {glob: place for place, glob in enumerate(answers)}

    def answer(*tools: Tool) -> bool | None:
        found = [glob for tool in tools for glob in matching(tool)]
        return answers[max(found, key=places.__getitem__)] if found else None

    return answer


def _matcher(globs: Globs) -> Callable[[Tool], list[Glob]]:
    """A function that gives the globs that match a tool. Plain names are looked up, as there may be thousands."""
    every = set(as_list(globs))
    patterns = [glob for glob in every if not isinstance(glob, str) or _WILDCARD.search(glob)]

    def matching(tool: Tool) -> list[Glob]:
        candidates = [*every.intersection((tool.name, tool.operation_id, tool.path)), *patterns]
        return [glob for glob in candidates if matches(_labels_for(glob, tool), [glob])]

    return matching


def _labels_for(glob: Glob, tool: Tool) -> tuple[str | None, ...]:
    """A glob is tried on a tool's name and `operationId`, and on its path if it starts with a slash."""
    if isinstance(glob, str) and not glob.startswith("/"):
        return tool.name, tool.operation_id
    return tool.name, tool.operation_id, tool.path


def conditions(
    included: Iterable[Selector | None],
    exclude: Selector | None,
    tag: Globs | None,
    method: Globs | None,
    path: Globs | None,
    deprecated: bool | None,
) -> Iterator[Callable[[Tool], bool]]:
    """A test for each of `Toolset.filter`'s conditions that was given."""
    yield from (as_predicate(selector) for selector in included if selector is not None)
    if exclude is not None:
        is_excluded = as_predicate(exclude)
        yield lambda tool: not is_excluded(tool)
    if tag is not None:
        tags = as_list(tag)
        yield lambda tool: matches(tool.tags, tags)
    if method is not None:
        methods = [glob.upper() if isinstance(glob, str) else glob for glob in as_list(method)]
        yield lambda tool: matches([tool.method], methods)
    if path is not None:
        paths = as_list(path)
        yield lambda tool: matches([tool.path], paths)
    if deprecated is not None:
        yield lambda tool: tool.deprecated == deprecated


def labels_of(tools: Iterable[Tool]) -> set[str]:
    return {label for tool in tools for label in (tool.name, tool.operation_id, tool.path) if label}


def mistakes_in(selector: Selector | None, labels: Collection[str], *, exact: bool = True) -> list[str]:
    """Why globs that match nothing look wrong. A mistaken `exclude` would leave in the very tool that was meant to go.

    With `exact`, a name with no wildcard has to exist. Without, it must only not be a misspelling.
    """
    globs = as_list(selector) if isinstance(selector, str | Collection) else []
    found = []
    for glob in globs:
        if not isinstance(glob, str) or glob in labels or matches(labels, [glob]):
            continue
        if _LIKE_A_REGEX.search(glob):
            found.append(f"nothing matches {glob!r}: give a glob such as 'admin*', or a compiled regular expression")
        elif not _WILDCARD.search(glob) and (exact or _is_misspelt(glob, labels)):
            found.append(f"there is no tool {glob!r}{did_you_mean(glob, labels)}")
        elif matches(map(str.lower, labels), [glob.lower()]):
            found.append(f"nothing matches {glob!r}, as case matters")
    return found


def _is_misspelt(name: str, labels: Collection[str]) -> bool:
    """A name that differs only in case has a message of its own."""
    folded = {label.casefold() for label in labels}
    return name.casefold() not in folded and bool(get_close_matches(name.casefold(), folded, 1, 0.9))
