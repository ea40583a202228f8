"""Tools for the OpenAI Agents SDK."""

from typing import Any

from adapter._flow import adrive
from adapter._tools.consent import Approve
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import needs_extra
from adapter.integrations._bridge import Definition, already_approved, call_to_approve, definitions_of

with needs_extra("openai-agents"):
    from agents import FunctionTool, Tool
    from agents.tool_context import ToolContext


def openai_agents_tools(*sources: ToolSource, approve: Approve | None = None) -> list[Tool]:
    """The tools of these plugins, for `Agent(tools=...)`.

    A consequential call runs once `approve` returns True. With no `approve` the run stops, and the call waits in
    `result.interruptions`.
    """
    tools = Toolset(*sources)
    return [_function_tool(tools, definition, approve) for definition in definitions_of(tools)]


def _function_tool(tools: Toolset, definition: Definition, approve: Approve | None) -> FunctionTool:
    name = definition.tool.name

    async def needs_approval(context: object, arguments: dict[str, Any], call_id: str) -> bool:
        return call_to_approve(tools, name, arguments) is not None

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        approved = context.is_tool_approved(context.qualified_tool_name, context.tool_call_id)
        consent = approve or (already_approved if approved else None)
        return (await adrive(tools._dispatch_flow(name, arguments, consent, context.tool_call_id))).text

    return FunctionTool(
        name=name,
        description=definition.description,
        params_json_schema=definition.schema,
        on_invoke_tool=invoke,
        strict_json_schema=False,
        needs_approval=needs_approval if approve is None and definition.tool.consequential else False,
    )
