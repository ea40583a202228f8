"""The plugins and their tools, as the side panel lists and searches them."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from adapter._flow import adrive, start_thread
from adapter._importing.plugin import Plugin
from adapter._planning.planner import ActionPlanner
from adapter._text import shortened
from adapter._tools.tool import Tool
from adapter.errors import AdapterError, ModelError

Reviewer = Callable[[Plugin], Any]
"""Gives a plugin's `adapter.testing.Review`. That package needs an extra, so the command hands this in."""

_METHODS = frozenset({"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY"})
_MOST_RANKED = 50
_MOST_BY_MEANING = 8
_PLACES_LISTED = 20
_SECONDS_BETWEEN_LOOKS = 0.03


def tool_view(tool: Tool) -> dict[str, Any]:
    described = {"name": tool.name, "summary": tool.summary or shortened(tool.description, 200)}
    return described | {"method": tool.method or "CALL", "path": tool.path, "consequential": tool.consequential}


class Catalogue:
    """`plugins`, and the `planner` that has their tools in their order."""

    def __init__(self, plugins: Sequence[Plugin], planner: ActionPlanner, review: Reviewer | None) -> None:
        self.plugins, self.planner, self.tools, self._review = plugins, planner, planner.tools, review
        self._warming: Future[None] | None = None
        self._reviews: dict[int, Future[list[dict[str, Any]]]] = {}
        self._is_closed = False

    def warm_up(self) -> Future[None]:
        """Start to build the planner's index, in a thread that the process does not wait for when it ends."""
        if self._warming is None:
            self._warming = start_thread(self.planner.warm_up, daemon=True)
        return self._warming

    async def wait_until_warm(self) -> None:
        """If the warm-up failed, the planner says why when it is next used."""
        await self._wait_for(self.warm_up())

    def plugin_views(self) -> list[dict[str, Any]]:
        tools = iter(self.tools)
        return [
            {
                "name": plugin.name,
                "description": plugin.description,
                "tools": [tool_view(next(tools)) for _ in plugin.tools],
            }
            for plugin in self.plugins
        ]

    async def search(self, query: str, *, wait: bool) -> dict[str, Any]:
        """The names of the tools found, best first. Without `wait`, a planner that is not yet warm has no say."""
        tools, words = await asyncio.to_thread(_narrowed, list(self.tools), query)
        literal = await asyncio.to_thread(_with_words, tools, words)
        if not (words and tools):
            return {"names": literal, "is_final": True}
        if not (wait or self.warm_up().done()):
            return {"names": literal, "is_final": False}
        await self.wait_until_warm()
        try:
            ranked = await adrive(self.planner.with_plugins(tools)._search_flow(" ".join(words), _MOST_RANKED))
        except ModelError:  # With no embedder to be had, the words still find tools.
            ranked = []
        return {"names": _merged(words, literal, [each.tool.name for each in ranked]), "is_final": True}

    async def problems(self, number: int) -> list[dict[str, Any]]:
        """What `adapter check` finds in a plugin, with the findings that have the same fix together."""
        if number not in self._reviews:
            self._reviews[number] = start_thread(self._problems, self.plugins[number], daemon=True)
        await self._wait_for(self._reviews[number])
        return self._reviews[number].result()

    def close(self) -> None:
        """Stop waiting for the threads, which may take much longer than a user waits after Ctrl-C."""
        self._is_closed = True

    async def _wait_for(self, work: Future[Any]) -> None:
        while not work.done():
            if self._is_closed:
                raise AdapterError("The server has stopped.")
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    def _problems(self, plugin: Plugin) -> list[dict[str, Any]]:
        if self._review is not None:
            return list(map(_group_view, self._review(plugin).groups))
        fix = "Install the extra `testing` to see the line and the fix."
        return [
            {"level": problem.kind, "message": problem.message, "fix": fix, "places": [problem.pointer], "count": 1}
            for problem in plugin.problems
        ]


def _group_view(findings: list[Any]) -> dict[str, Any]:
    first = findings[0]
    places = [finding.place.removeprefix(os.getcwd() + os.sep) for finding in findings[:_PLACES_LISTED]]
    return {"level": first.level, "message": first.message, "fix": first.fix, "places": places, "count": len(findings)}


def _narrowed(tools: list[Tool], query: str) -> tuple[list[Tool], list[str]]:
    """The tools that have the query's method and path, and its other words."""
    words = []
    for word in query.split():
        if "/" in word:
            tools = _on_path(tools, word.partition("?")[0].lower())
        else:
            words.append(word)
    # In "delete a label" the first word is only a verb.
    if words and (words[0] in _METHODS or (len(words) == 1 and words[0].upper() in _METHODS)):
        method = words.pop(0).upper()
        tools = [tool for tool in tools if tool.method == method]
    return tools, words


def _on_path(tools: list[Tool], wanted: str) -> list[Tool]:
    """Those whose path holds this part of one. Failing that, those that an address such as /todos/7 would call."""
    found = [tool for tool in tools if wanted in tool.path.lower()]
    if found:
        return sorted(found, key=lambda tool: len(tool.path))
    found = [tool for tool in tools if _is_called_by(tool.path.lower(), wanted)]
    return sorted(found, key=lambda tool: (-tool.path.count("/"), tool.path.count("{")))


def _is_called_by(path: str, address: str) -> bool:
    steps, given = path.strip("/").split("/"), address.strip("/").split("/")
    if len(steps) > len(given) or all("{" in step for step in steps):
        return False
    return all("{" in step or step == other for step, other in zip(steps, given[-len(steps) :], strict=True))


def _with_words(tools: list[Tool], words: list[str]) -> list[str]:
    """The names of the tools that have each word, even as part of another, since it may still be half typed."""
    if not words:
        return [tool.name for tool in tools]
    wanted = re.findall(r"\w+", " ".join(words).casefold())
    texts = {tool.name: _searched_text(tool) for tool in tools}
    return sorted((name for name, text in texts.items() if all(word in text for word in wanted)), key=len)


def _searched_text(tool: Tool) -> str:
    steps = [step for step in tool.path.split("/") if "{" not in step]
    return " ".join([tool.name, tool.summary or tool.description[:200], *steps]).casefold()


def _merged(words: list[str], literal: list[str], ranked: list[str]) -> list[str]:
    """The tools that have the words and those that the planner takes to be meant, in the best order."""
    has_words = set(literal)
    agreed = [name for name in ranked if name in has_words]
    if len(words) == 1 and literal:  # It may be the start of a name, which the planner can make nothing of.
        order = [*(name for name in literal if name.casefold().startswith(words[0].casefold())), *agreed, *literal]
    else:
        order = [*ranked[:1], *agreed, *literal, *ranked[:_MOST_BY_MEANING]]
    return list(dict.fromkeys(order))
