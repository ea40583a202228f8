"""Tools for Pydantic AI."""

from typing import Any

from adapter._flow import adrive
from adapter._tools.consent import Approve
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import ConsentRequired, needs_extra
from adapter.integrations._bridge import already_approved, definitions_of, question_about

with needs_extra("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolFailed
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
    from pydantic_core import SchemaValidator, core_schema

# The tool checks its own arguments, after mending the harmless slips that a validator here would refuse.
_ANY_ARGUMENTS = SchemaValidator(core_schema.any_schema())


def pydantic_ai_toolset(
    *sources: ToolSource, approve: Approve | None = None, id: str | None = None
) -> AbstractToolset[Any]:
    """The tools of these plugins, for `Agent(toolsets=[...])`.

    A consequential call runs once `approve` returns True. With no `approve` the run ends in `DeferredToolRequests`,
    whose metadata holds the `question` to put to a person.
    """
    return _PluginToolset(Toolset(*sources), approve, id)


class _PluginToolset(AbstractToolset[Any]):
    def __init__(self, tools: Toolset, approve: Approve | None, id: str | None) -> None:
        self._tools, self._approve, self._id = tools, approve, id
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
    ) -> str:
        approve = self._approve or (already_approved if ctx.tool_call_approved else None)
        try:
            answer = await adrive(self._tools._dispatch_flow(name, tool_args, approve, ctx.tool_call_id or ""))
        except ConsentRequired as needed:
            raise ApprovalRequired({"question": question_about(needed.call)}) from needed
        if answer.failed:
            raise ToolFailed(answer.text)
        return answer.text
