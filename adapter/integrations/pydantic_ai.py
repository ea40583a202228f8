"""Tools for Pydantic AI."""

from typing import Any

from adapter._flow import adrive
from adapter._tools.results.result import File
from adapter._tools.tool import Approve
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import ConsentRequired, needs_extra
from adapter.integrations._bridge import (
    approval_of,
    call_to_approve,
    definitions_of,
    question_about,
    toolset_of,
    viewable_files,
)

with needs_extra("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, ToolDefinition, ToolFailed
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["pydantic_ai_toolset"]

# The tool checks its own arguments, after coercing the values that a validator here would refuse.
_ANY_ARGUMENTS = SchemaValidator(core_schema.any_schema())


def pydantic_ai_toolset(
    *sources: ToolSource, approve: Approve | None = None, id: str | None = None, files: bool = True
) -> AbstractToolset[Any]:
    """Make a toolset for `Agent(toolsets=[...])`.

    Args:
        *sources: Plugins, toolsets and tools.
        approve: Decides about each consequential call, which runs if it returns True. Without it the run ends in
            `DeferredToolRequests`, whose metadata holds the `question` to put to a person.
        id: The toolset's id, which Pydantic AI needs for durable execution.
        files: Show the model the images and PDF documents that tools return. Turn it off for a model that reads
            only text.
    """
    return _PluginToolset(toolset_of(sources), approve, id, files)


class _PluginToolset(AbstractToolset[Any]):
    def __init__(self, tools: Toolset, approve: Approve | None, id: str | None, files: bool) -> None:
        self._tools, self._approve, self._id, self._files = tools, approve, id, files
        self._definitions = [
            ToolDefinition(name=tool.name, description=description, parameters_json_schema=schema, strict=False)
            for tool, description, schema in definitions_of(tools)
        ]

    @property
    def id(self) -> str | None:
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            each.name: ToolsetTool(
                toolset=self, tool_def=each, max_retries=ctx.max_retries, args_validator=_ANY_ARGUMENTS
            )
            for each in self._definitions
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | list[str | BinaryContent]:
        approve = self._approve
        if approve is None and ctx.tool_call_approved:
            approve = approval_of(self._tools, name, tool_args)
        try:
            result = await adrive(self._tools._dispatch_flow(name, tool_args, approve, ctx.tool_call_id or ""))
        except ConsentRequired as needed:
            call = call_to_approve(self._tools, name, tool_args)
            if call is None or ctx.tool_call_approved:  # It is a write within a script, which cannot be deferred.
                raise
            raise ApprovalRequired({"question": question_about(call)}) from needed
        if result.failed:
            raise ToolFailed(result.text)
        files = viewable_files(result)
        if self._files and files:
            return [result.text, *map(_binary_content, files)]
        return result.text


def _binary_content(file: File) -> BinaryContent:
    return BinaryContent(file.content, media_type=file.media_type)
