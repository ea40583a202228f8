"""The two tools of code mode: one finds functions, and one runs a script that calls them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self

from adapter._code.journal import VERSION, Journal
from adapter._code.script import Script
from adapter._code.signatures import signature
from adapter._code.source import Source, normalized
from adapter._flow import Flow
from adapter._spec.document import Document
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.consent import Approve
from adapter._tools.results.result import Result
from adapter._tools.tool import Tool, ToolCall, Wrapper
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError, StorageError
from adapter.limits import Limits

_FOUND = 5
_SEARCH_CHARS = 3900
_BEST_CHARS, _OTHER_CHARS = 900, 450
_NAMED_PLUGINS = 10
_RUN_CODE = """\
Run a Python script that calls the functions that search_tools shows, and return the value of its last expression. \
Do a whole task in one script, and return only what you need.
Call a function by its name, with keyword arguments and no import. It returns plain dicts and lists, and raises \
RuntimeError for an API's error. f.items(...) returns the items of all pages as one list. A file is bytes; to name \
one, pass {"content": data, "filename": "a.png"}.
The user is asked before each write, and a refusal ends the script. There is no file system, network or yield, and \
nothing is kept between scripts. You can import json, re, math, datetime, collections, itertools, statistics, csv, \
base64."""


class _Ranked(Protocol):
    @property
    def tool(self) -> Tool: ...


Rank = Callable[[str, int], Flow[Sequence[_Ranked]]]


def code_toolset(tools: Toolset, rank: Rank) -> Toolset:
    """`search_tools` and `run_code` over `tools`. `rank` gives the best so many for a query."""
    return Toolset(SearchSignatures(tools, rank), RunCode(tools))


def _text_parameter(name: str, description: str) -> Parameter:
    return Parameter(name, name, "field", True, {"type": "string", "description": description}, description)


class _CodeTool(Tool):
    plugin_name = "code"

    def __init__(self, tools: Toolset) -> None:
        self._tools, self.schemas = tools, Schemas(Document({}))
        self.limits = next((tool.limits for tool in tools), Limits())


class SearchSignatures(_CodeTool):
    """Finds tools, and shows them as Python signatures."""

    name = "search_tools"
    _fixed_consent = False
    _declared = (_text_parameter("query", "One action and its subject in a few words, or exact names of functions."),)

    def __init__(self, tools: Toolset, rank: Rank) -> None:
        super().__init__(tools)
        self._rank = rank
        plugins = ", ".join(list(dict.fromkeys(tool.plugin_name[:64] for tool in tools))[:_NAMED_PLUGINS])
        self.description = (
            f"Search {len(tools):,} Python functions ({plugins}) to call in run_code. Returns short signatures, best "
            "first. An exact name gives that function in full."
        )

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        query: str = self.check(arguments)["query"]
        room = min(_SEARCH_CHARS, self.limits.max_result_chars)
        names = list(dict.fromkeys(re.findall(r"[^\s,()`]+", query)))
        if names and len(names) <= _FOUND and all(name in self._tools for name in names):
            return "\n".join(signature(self._tools[name], room // len(names) - 1, full=True) for name in names)
        found = yield from self._rank(query, _FOUND)
        return self._listed([each.tool for each in found if each.tool in self._tools], query, room)

    def _listed(self, tools: list[Tool], query: str, room: int) -> str:
        signatures: list[str] = []
        for tool in tools:
            share = min(_OTHER_CHARS if signatures else _BEST_CHARS, room)
            if signatures and share < _OTHER_CHARS:
                break
            signatures.append(signature(self._tools[tool.name], share, query=query))
            room -= len(signatures[-1]) + 1
        return "\n".join(signatures) or "No function fits that. Try other words."


class RunCode(_CodeTool):
    """Runs a script. It needs no consent itself: each of its writes is asked about as it comes."""

    name = "run_code"
    description = _RUN_CODE
    _declared = (_text_parameter("code", "The script."),)
    _asks_for_itself = True

    def __init__(self, tools: Toolset) -> None:
        super().__init__(tools)
        self.consequential = any(tool.consequential for tool in tools)

    def _needs_consent(self, arguments: Mapping[str, Any]) -> bool:
        return False

    def preview(self, /, **arguments: Any) -> str:
        """The script."""
        return normalized(self.check(arguments)["code"])

    def wrap(self, wrapper: Wrapper) -> Self:
        """A copy in which each call that a script makes goes through `wrapper`."""
        return self._replace(_tools=self._tools.wrap(wrapper))

    def _script(self, call: ToolCall, journal: Journal) -> Script:
        return Script(self._tools, self.limits, self.check(call.arguments)["code"], journal, call.id)

    def _answer_flow(self, call: ToolCall, approve: Approve | None) -> Flow[Result]:
        return self._script(call, Journal()).run_flow(approve, {})

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        """A direct call has nobody to ask, so a write raises `ConsentRequired`."""
        result = yield from self._answer_flow(ToolCall(self, dict(arguments)), None)
        if result.error:
            raise result.error
        return result.body

    def _resume_flow(self, paused: str, decision: Any, approve: Approve | None = None) -> Flow[Result]:
        """Go on from `ScriptPaused.paused`. The caller sees to it that one pause is resumed only once."""
        script = self._paused(paused)
        return script.run_flow(approve, {script.pending.id: decision} if script.pending else {})

    def _stop(self, paused: str, reason: str) -> Result:
        """The answer for a paused script that will not go on: `reason`, and the writes that did run."""
        return self._paused(paused).stop(reason)

    def _mentioned(self, code: str) -> list[Tool]:
        """The tools that a script names."""
        try:
            source = Source(normalized(code), self._tools)
        except ArgumentError:
            return []
        names = [target.tool.name for _, target in source.calls()] + [node.id for node in source.free_names()]
        return [self._tools[name] for name in dict.fromkeys(names) if name in self._tools]

    def _paused(self, paused: str) -> Script:
        match json.loads(paused):
            case {"version": version, "id": str(id), "code": str(code), "journal": list(records)} if version == VERSION:
                return Script(self._tools, self.limits, code, Journal(records), id)
        raise StorageError(f"The paused script is damaged, or is not of version {VERSION}")
