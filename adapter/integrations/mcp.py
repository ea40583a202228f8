"""An MCP server for a set of tools, on the official `mcp` package."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from adapter._flow import adrive
from adapter._spec.api import SAFE_METHODS
from adapter._text import shortened
from adapter._tools.definitions.model_calls import Answer
from adapter._tools.http_tool import HttpTool
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import ConsentRequired, needs_extra
from adapter.integrations._bridge import already_approved, definitions_of
from adapter.integrations._mcp_consent import Confirmations

with needs_extra("mcp"):
    import mcp.types as types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

_LONGEST_INSTRUCTIONS, _LONGEST_TITLE = 8000, 100
_CANNOT_ASK = (
    "{} changes data and did not run, because this client cannot ask the user to confirm it. "
    "The user can allow such calls by starting the server with --allow-writes."
)


def mcp_server(
    *sources: ToolSource, allow_writes: bool = False, name: str | None = None, instructions: str | None = None
) -> Server[Any]:
    """A server for the tools of these plugins. Run it with `serve_stdio`, or over HTTP with `mcp_http.http_app`.

    The client's user confirms each consequential call, unless `allow_writes` is set. A client that cannot ask is
    refused. `name` and `instructions` come from the plugins unless they are given.
    """
    tools = Toolset(*sources)
    handlers = _Handlers(tools, allow_writes)
    return Server(
        name or name_of(tools),
        instructions=instructions_for(tools) if instructions is None else instructions,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        # Only a schema that maps arguments to headers matters here; without this, each HTTP call lists every tool.
        get_tool_input_schema=lambda name: None,
    )


async def serve_stdio(server: Server[Any]) -> None:
    """Serve one client on stdin and stdout, until it leaves."""
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def name_of(tools: Toolset) -> str:
    return shortened(", ".join(dict.fromkeys(filter(None, (tool.plugin_name for tool in tools)))), 100) or "adapter"


def instructions_for(tools: Toolset) -> str | None:
    """What the plugins say of themselves to a model."""
    said = {(tool.plugin_name, tool.plugin_description): None for tool in tools if tool.plugin_description}
    return "\n\n".join(shortened(f"{name}: {text}", _LONGEST_INSTRUCTIONS // len(said)) for name, text in said) or None


class _Handlers:
    def __init__(self, tools: Toolset, allow_writes: bool) -> None:
        self._tools, self._allow_writes = tools, allow_writes
        self._confirmations = Confirmations()

    async def list_tools(self, context: object, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(self._listed))

    async def call_tool(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        approve = already_approved if self._allow_writes else self._confirmations.approver(context, request)
        try:
            answer = await adrive(self._tools._dispatch_flow(request.name, request.arguments, approve))
        except ConsentRequired as needed:
            if question := self._confirmations.ask_later(context, request, needed.call):
                return question
            answer = Answer(json.dumps({"error": _CANNOT_ASK.format(needed.call.tool.name)}), failed=True)
        return types.CallToolResult(content=[types.TextContent(text=answer.text)], is_error=answer.failed)

    @cached_property
    def _listed(self) -> Sequence[types.Tool]:
        return [
            types.Tool(
                name=tool.name,
                title=shortened(" ".join(tool.summary.split()), _LONGEST_TITLE) or None,
                description=description,
                input_schema=schema,
                annotations=_hints(tool),
            )
            for tool, description, schema in definitions_of(self._tools)
        ]


def _hints(tool: Tool) -> types.ToolAnnotations:
    """A client may skip its own question on a hint's word, so each one claims only what is known."""
    reads = not tool.consequential and (not tool.method or tool.method in SAFE_METHODS)
    only_adds = isinstance(tool, HttpTool) and tool.method == "POST" and "201" in tool._operation.responses
    return types.ToolAnnotations(
        read_only_hint=reads,
        destructive_hint=not (reads or only_adds),
        idempotent_hint=reads or tool.method in ("PUT", "DELETE"),
    )
