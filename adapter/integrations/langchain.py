"""Tools for LangChain and LangGraph."""

import threading
from typing import Any

from adapter._flow import Flow, adrive, drive
from adapter._tools.consent import Approve, ToolCall
from adapter._tools.toolset import Arguments, Toolset, ToolSource
from adapter.errors import needs_extra
from adapter.integrations._bridge import already_approved, call_to_approve, definitions_of, question_about

with needs_extra("langchain"):
    from langchain.agents.middleware import HumanInTheLoopMiddleware, InterruptOnConfig
    from langchain_core.tools import BaseTool, ToolException
    from pydantic import Field


def langchain_tools(*sources: ToolSource, approve: Approve | None = None) -> list[BaseTool]:
    """The tools of these plugins, for `create_agent`, `bind_tools` or a `ToolNode`.

    A consequential call runs once `approve` returns True. With no `approve` it raises `ConsentRequired`.
    """
    tools, asking = Toolset(*sources), threading.RLock()

    def in_turn(call: ToolCall) -> Any:
        # LangChain runs a turn's calls in threads, and an answer at a terminal must not reach the wrong question.
        with asking:
            return approve and approve(call)

    return [
        _Tool(
            name=tool.name,
            description=description,
            args_schema=schema,
            handle_tool_error=True,
            toolset=tools,
            approve=None if approve is None else in_turn,
        )
        for tool, description, schema in definitions_of(tools)
    ]


class ConsentMiddleware(HumanInTheLoopMiddleware[Any, Any, Any]):
    """Gives an agent the tools of these plugins, and interrupts its run before each consequential call.

    The run goes on with `Command(resume={"decisions": [...]})`, so the agent needs a checkpointer.
    """

    def __init__(self, *sources: ToolSource) -> None:
        tools = Toolset(*sources)

        def pending(asked: Any) -> ToolCall | None:
            return call_to_approve(tools, asked["name"], asked["args"])

        review = InterruptOnConfig(
            allowed_decisions=["approve", "edit", "reject"],
            when=lambda request: pending(request.tool_call) is not None,
            description=lambda tool_call, state, runtime: question_about(call) if (call := pending(tool_call)) else "",
        )
        super().__init__({tool.name: review for tool in tools if tool.consequential})
        self.tools = langchain_tools(tools, approve=already_approved)


class _Tool(BaseTool):
    toolset: Toolset = Field(exclude=True, repr=False)
    approve: Approve | None = Field(exclude=True, repr=False)

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # The arguments stay in one piece, so that none is taken for LangChain's own `config` or `run_manager`.
        return (tool_input, tool_call_id or ""), {}

    def _run(self, arguments: Arguments, call_id: str) -> str:
        return drive(self._answer(arguments, call_id))

    async def _arun(self, arguments: Arguments, call_id: str) -> str:
        return await adrive(self._answer(arguments, call_id))

    def _answer(self, arguments: Arguments, call_id: str) -> Flow[str]:
        answer = yield from self.toolset._dispatch_flow(self.name, arguments, self.approve, call_id)
        if answer.failed:
            raise ToolException(answer.text)
        return answer.text
