"""Two tools that stand for a whole catalogue: one searches it, and one calls what was found."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from adapter._flow import Flow
from adapter._planning.searching import Candidate, tools_named
from adapter._spec.document import Document
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.definitions.unfolded import unfolded_arguments
from adapter._tools.tool import Arguments, Tool, ToolCall
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError
from adapter.limits import Limits

Search: TypeAlias = Callable[[str, int], Flow[list[Candidate]]]
"""Gives at most so many tools for a task, best first."""

_USUAL_COUNT, _MOST = 5, 10
_NAMED_PLUGINS = 20
_LEAST_ROOM = 1000
_ANY_OBJECT = {"type": "object", "properties": {}, "additionalProperties": True}


def functions_within(tools: Sequence[Tool], size: int) -> list[dict[str, Any]]:
    """Each tool's name, description and parameters, with detail folded away until together they take `size` bytes."""
    share = max(500, size // max(1, len(tools)) - 40)
    rooms = (replace(tool.limits, max_definition_bytes=min(share, tool.limits.max_definition_bytes)) for tool in tools)
    fitted = Toolset(tool._replace(limits=limits) for tool, limits in zip(tools, rooms, strict=True))
    functions = (definition["function"] for definition in fitted.to_openai())
    return [{key: function[key] for key in ("name", "description", "parameters")} for function in functions]


def without_own_arguments(function: Mapping[str, Any], tool: Tool) -> dict[str, Any]:
    """A definition without `_fields` and its like. They shape what a model is shown, and a plan has no use for them."""
    own = {parameter.name for parameter in tool._own_arguments}
    properties = {name: each for name, each in function["parameters"].get("properties", {}).items() if name not in own}
    return {**function, "parameters": {**function["parameters"], "properties": properties}}


def _whole_function(tool: Tool, room: int) -> dict[str, Any]:
    """A tool's definition with nothing folded, unless that takes more than `room` characters even without comments."""
    [folded] = functions_within([tool], room)
    for descriptions in (True, False):
        whole = {**folded, "parameters": unfolded_arguments(tool, descriptions=descriptions)}
        if _length(whole) < room - 2:
            return whole
    return folded


def _length(function: dict[str, Any]) -> int:
    return len(json.dumps(function, ensure_ascii=False, separators=(",", ":")))


def _parameter(name: str, required: bool, description: str, **schema: Any) -> Parameter:
    return Parameter(name, name, "field", required, {**schema, "description": description}, description)


class SearchToolset(Toolset):
    """`search_tools` and `call_tool` over `tools`."""

    def __init__(self, tools: Toolset, search: Search, described: Toolset | None = None) -> None:
        described = described or tools
        super().__init__(SearchTool(described, search), CallTool(described)._replace(_tools=tools))
        self._catalogue = tools

    def call_for(self, name: str, arguments: Arguments, id: str = "") -> ToolCall:
        # A model that has just read a definition is apt to call it by its own name.
        if isinstance(name, str) and name not in self and name in self._catalogue:
            raise ArgumentError(name, [f'run it through call_tool, with {{"name": "{name}", "arguments": {{...}}}}'])
        return super().call_for(name, arguments, id)


class _CatalogueTool(Tool):
    plugin_name = "catalogue"

    def __init__(self, tools: Toolset) -> None:
        self._tools, self.schemas = tools, Schemas(Document({}))
        self.limits = next((tool.limits for tool in tools), Limits())


class SearchTool(_CatalogueTool):
    name = "search_tools"
    consequential = False
    _declared = (
        _parameter(
            "query",
            True,
            "The task in a few words, with each of its steps. Or a tool's name, to get its whole definition.",
            type="string",
        ),
        _parameter(
            "limit",
            False,
            f"How many tools to return; {_USUAL_COUNT} by default. With fewer, each is described more fully.",
            type="integer",
            minimum=1,
            maximum=_MOST,
        ),
    )

    def __init__(self, tools: Toolset, search: Search) -> None:
        super().__init__(tools)
        self._search = search
        plugins = ", ".join(list(dict.fromkeys(tool.plugin_name for tool in tools))[:_NAMED_PLUGINS])
        self.description = (
            f"Search {len(tools):,} tools ({plugins}) for those that can do a task. Returns their names, descriptions "
            "and parameters, best first. Then run one with call_tool."
        )

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        given = self.check(arguments)
        candidates = yield from self._search(given["query"], int(given.get("limit", _USUAL_COUNT)))
        found, room = [each.tool for each in candidates], self.limits.max_result_chars
        # The definitions share one result, and one that was cut to fit would no longer be a true schema.
        if not tools_named(given["query"], self._tools):
            return functions_within(found, room)
        whole = _whole_function(found[0], room)
        room -= _length(whole)
        return [whole, *functions_within(found[1 : 1 + max(0, room) // _LEAST_ROOM], room)]


class CallTool(_CatalogueTool):
    name = "call_tool"
    description = "Run a tool that search_tools found."
    _declared = (
        _parameter("name", True, "The tool's name.", type="string"),
        _parameter("arguments", False, "Its arguments, as its parameters describe them.", **_ANY_OBJECT),
    )

    def __init__(self, tools: Toolset) -> None:
        super().__init__(tools)
        self.consequential = any(tool.consequential for tool in tools)

    def _forwarded_call(self, arguments: Mapping[str, Any]) -> ToolCall:
        given = self.check(arguments)
        return self._tools.call_for(given["name"], given.get("arguments"))

    def preview(self, /, **arguments: Any) -> str:
        return self._forwarded_call(arguments).preview()

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        """Only code gets here: for a model's call, `run_call` turns to the tool that this one stands for."""
        call = self._forwarded_call(arguments)
        return (yield from call.tool._body_flow(call.arguments, redact=redact))
