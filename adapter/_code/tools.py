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
from adapter._text import shortened
from adapter._tools.results.result import Result
from adapter._tools.tool import Approve, Arguments, Tool, ToolCall, Wrapper
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError, StorageError
from adapter.limits import Limits

_FOUND = 5
_SEARCH_CHARS = 3900
_BEST_CHARS, _OTHER_CHARS = 900, 550
_SURE, _UNLIKELY = 0.8, 0.02
_NAMED_PLUGINS = 10
_RUN_CODE = """\
Run a Python script and return its last expression. Do a whole task in one, and return only what you need. Call the \
functions from search_tools with keyword arguments; they return dicts and lists, or raise. f.items(...) lists the \
items of all pages. A file is bytes, or dict(content=, filename=). Each write asks the user. No disk, network, yield \
or state between scripts."""


class _Ranked(Protocol):
    @property
    def tool(self) -> Tool: ...

    @property
    def score(self) -> float: ...


Rank = Callable[[str, int], Flow[Sequence[_Ranked]]]


def code_toolset(tools: Toolset, rank: Rank, described: Toolset | None = None) -> Toolset:
    """`search_tools` and `run_code` over `tools`.

    Args:
        tools: What a script can call.
        rank: Gives the best so many for a query, each with the chance that it is the one meant.
        described: The tools that `tools` is a view of, if it is one. A view makes a copy of each tool that is read.
    """
    both = SearchSignatures(described or tools, rank), RunCode(described or tools)
    return _CodeToolset([tool._replace(_tools=tools) for tool in both], tools)


class _CodeToolset(Toolset):
    def __init__(self, both: list[_CodeTool], catalogue: Toolset) -> None:
        super().__init__(both)
        self._catalogue = catalogue

    def call_for(self, name: str, arguments: Arguments, id: str = "") -> ToolCall:
        # A model that has just read a signature is apt to call it as a tool.
        if isinstance(name, str) and name not in self and name in self._catalogue:
            raise ArgumentError(name, [f'call it in a script: run_code with {{"code": "{name}(...)"}}'])
        return super().call_for(name, arguments, id)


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
    _declared = (_text_parameter("query", "One action in a few words, or exact names."),)

    def __init__(self, tools: Toolset, rank: Rank) -> None:
        super().__init__(tools)
        self._rank = rank
        plugins = ", ".join(list(dict.fromkeys(tool.plugin_name[:64] for tool in tools))[:_NAMED_PLUGINS])
        self.description = (
            f"Search {len(tools):,} Python functions ({plugins}) for run_code. Returns short signatures, or full ones "
            "for exact names."
        )

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        query: str = self.check(arguments)["query"]
        room = min(_SEARCH_CHARS, self.limits.max_result_chars)
        names = list(dict.fromkeys(re.findall(r"[^\s,()`]+", query)))
        if names and len(names) <= _FOUND and all(name in self._tools for name in names):
            return "\n".join(signature(self._tools[name], room // len(names) - 1, full=True) for name in names)
        found = yield from self._rank(query, _FOUND)
        return self._listed([each for each in found if each.tool in self._tools], query, room)

    def _listed(self, found: list[_Ranked], query: str, room: int) -> str:
        """A signature for each tool that may well be the one meant, while there is room. The others are named."""
        if not found:
            return "No function fits that. Try other words."
        best, *rest = found
        lines, others = [signature(self._tools[best.tool.name], min(_BEST_CHARS, room), query=query)], []
        for each in rest:
            is_likely = best.score < _SURE or each.score >= _UNLIKELY
            if is_likely and len("\n".join(lines)) + 2 * _OTHER_CHARS <= room:
                lines.append(signature(self._tools[each.tool.name], _OTHER_CHARS, query=query))
            else:
                others.append(each.tool.name)
        if others:
            lines.append(f"# Also: {', '.join(others)}")
        return shortened("\n".join(lines), room)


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
