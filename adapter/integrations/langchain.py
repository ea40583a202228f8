"""Tools for LangChain and LangGraph."""

import threading
from typing import Any

from adapter._flow import Flow, adrive, drive
from adapter._tools.results.result import File
from adapter._tools.tool import Approve, Arguments, ToolCall
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import needs_extra
from adapter.integrations._bridge import (
    IMAGE_TYPES,
    approval_of,
    call_to_approve,
    definitions_of,
    question_about,
    toolset_of,
    viewable_files,
)

with needs_extra("langchain"):
    from langchain.agents.middleware import HumanInTheLoopMiddleware, InterruptOnConfig
    from langchain_core.tools import BaseTool, ToolException
    from pydantic import Field

__all__ = ["ConsentMiddleware", "langchain_tools"]

_Content = str | list[dict[str, Any]]


def langchain_tools(*sources: ToolSource, approve: Approve | None = None, files: bool = False) -> list[BaseTool]:
    """Make LangChain tools, for `create_agent`, `bind_tools` or a `ToolNode`.

    Args:
        *sources: Plugins, toolsets and tools.
        approve: Decides about each consequential call, which runs if it returns True. Without it, such a call raises
            `ConsentRequired`.
        files: Show the model the images and PDF documents that tools return. LangChain sends them to any provider,
            and OpenAI's Chat Completions then refuses the request.
    """
    return _tools(toolset_of(sources), files=files, approve=_one_at_a_time(approve) if approve else None)


class ConsentMiddleware(HumanInTheLoopMiddleware[Any, Any, Any]):
    """Gives an agent tools, and interrupts its run before each consequential call.

    The run goes on with `Command(resume={"decisions": [...]})`, so the agent needs a checkpointer.

    Args:
        *sources: Plugins, toolsets and tools.
        files: Show the model images and PDF documents, as for `langchain_tools`.
    """

    def __init__(self, *sources: ToolSource, files: bool = False) -> None:
        tools = toolset_of(sources)

        def needs_review(request: Any) -> bool:
            return call_to_approve(tools, request.tool_call["name"], request.tool_call["args"]) is not None

        def describe(tool_call: Any, state: object, runtime: object) -> str:
            call = call_to_approve(tools, tool_call["name"], tool_call["args"])
            return question_about(call) if call else ""

        decisions: Any = ["approve", "edit", "reject"]
        review = InterruptOnConfig(allowed_decisions=decisions, when=needs_review, description=describe)
        super().__init__({tool.name: review for tool in tools if tool.consequential})
        self.tools = _tools(tools, files=files, is_reviewed=True)
        """The tools that it gives the agent."""


def _one_at_a_time(approve: Approve) -> Approve:
    """LangChain runs a turn's calls in threads, and an answer at a terminal must not reach the wrong question."""
    asking = threading.RLock()

    def in_turn(call: ToolCall) -> Any:
        with asking:
            return approve(call)

    return in_turn


def _tools(tools: Toolset, **options: Any) -> list[BaseTool]:
    return [
        _Tool(
            name=tool.name,
            description=description,
            args_schema=schema,
            handle_tool_error=True,
            toolset=tools,
            **options,
        )
        for tool, description, schema in definitions_of(tools)
    ]


class _Tool(BaseTool):
    toolset: Toolset = Field(exclude=True, repr=False)
    files: bool = Field(exclude=True, repr=False)
    approve: Approve | None = Field(default=None, exclude=True, repr=False)
    is_reviewed: bool = Field(default=False, exclude=True, repr=False)

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # The arguments stay in one piece, so that none is taken for LangChain's own `config` or `run_manager`.
        return (tool_input, tool_call_id or ""), {}

    def _run(self, arguments: Arguments, call_id: str) -> _Content:
        return drive(self._answer(arguments, call_id))

    async def _arun(self, arguments: Arguments, call_id: str) -> _Content:
        return await adrive(self._answer(arguments, call_id))

    def _answer(self, arguments: Arguments, call_id: str) -> Flow[_Content]:
        approve = approval_of(self.toolset, self.name, arguments) if self.is_reviewed else self.approve
        result = yield from self.toolset._dispatch_flow(self.name, arguments, approve, call_id)
        if result.failed:
            raise ToolException(result.text)
        files = viewable_files(result)
        if self.files and files:
            return [{"type": "text", "text": result.text}, *map(_content_block, files)]
        return result.text


def _content_block(file: File) -> dict[str, Any]:
    block = {"base64": file.base64, "mime_type": file.media_type}
    if file.media_type in IMAGE_TYPES:
        return {"type": "image", **block}
    return {"type": "file", "extras": {"filename": file.name or "document.pdf"}, **block}
