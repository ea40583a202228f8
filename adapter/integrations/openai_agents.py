"""Tools for the OpenAI Agents SDK."""

from typing import Any

from adapter._flow import adrive
from adapter._tools.results.result import File
from adapter._tools.tool import Approve
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import needs_extra
from adapter.integrations._bridge import (
    IMAGE_TYPES,
    Definition,
    approval_of,
    call_to_approve,
    definitions_of,
    toolset_of,
    viewable_files,
)

with needs_extra("openai-agents"):
    from agents import FunctionTool, Tool, ToolOutputFileContent, ToolOutputImage, ToolOutputText
    from agents.tool_context import ToolContext

__all__ = ["openai_agents_tools"]


def openai_agents_tools(*sources: ToolSource, approve: Approve | None = None, files: bool = True) -> list[Tool]:
    """Make tools for `Agent(tools=...)`.

    Args:
        *sources: Plugins, toolsets and tools.
        approve: Decides about each consequential call, which runs if it returns True. Without it the run stops, and
            the call waits in `result.interruptions`.
        files: Show the model the images and PDF documents that tools return. Turn it off for a model that reads
            only text.
    """
    tools = toolset_of(sources)
    return [_function_tool(tools, definition, approve, files) for definition in definitions_of(tools)]


def _function_tool(tools: Toolset, definition: Definition, approve: Approve | None, files: bool) -> FunctionTool:
    name = definition.tool.name

    async def needs_approval(context: object, arguments: dict[str, Any], call_id: str) -> bool:
        return call_to_approve(tools, name, arguments) is not None

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        consent = approve
        if approve is None and context.is_tool_approved(context.qualified_tool_name, context.tool_call_id):
            consent = approval_of(tools, name, arguments)
        result = await adrive(tools._dispatch_flow(name, arguments, consent, context.tool_call_id))
        viewable = viewable_files(result)
        if files and viewable:
            return [ToolOutputText(text=result.text), *map(_output, viewable)]
        return result.text

    return FunctionTool(
        name=name,
        description=definition.description,
        params_json_schema=definition.schema,
        on_invoke_tool=invoke,
        strict_json_schema=False,
        needs_approval=needs_approval if approve is None and definition.tool.consequential else False,
    )


def _output(file: File) -> ToolOutputImage | ToolOutputFileContent:
    if file.media_type in IMAGE_TYPES:
        return ToolOutputImage(image_url=file.data_url)
    return ToolOutputFileContent(file_data=file.data_url, filename=file.name or "document.pdf")
