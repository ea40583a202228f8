"""What every host of tools needs: their definitions, and a way to put consent through its own approval step."""

from collections.abc import Iterator
from typing import NamedTuple

from adapter._spec.document import Json
from adapter._text import visible
from adapter._tools.results.result import File, Result
from adapter._tools.tool import Approve, Arguments, Tool, ToolCall
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import AdapterError, ConsentRequired

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Definition(NamedTuple):
    tool: Tool
    description: str
    schema: Json


def toolset_of(sources: tuple[ToolSource, ...]) -> Toolset:
    """A single toolset stays itself, as it may have its own way to run a call."""
    if len(sources) == 1 and isinstance(sources[0], Toolset):
        return sources[0]
    return Toolset(*sources)


def definitions_of(tools: Toolset) -> Iterator[Definition]:
    """Each tool with a description and a schema that are within the size limit, and have no `$ref`.

    A host may hand them to any model, and OpenAI's format is the one that leaves out what some refuse.
    """
    for tool, definition in zip(tools, tools.to_openai(), strict=True):
        yield Definition(tool, definition["function"]["description"], definition["function"]["parameters"])


def call_to_approve(tools: Toolset, name: str, arguments: Arguments) -> ToolCall | None:
    """The call that a person must approve first. None for a read, and for a call that would be refused unsent."""
    try:
        call = tools.call_for(name, arguments)
        call.tool._preflight(call.arguments)
    except AdapterError:
        return None
    return call if call.consequential else None


def approval_of(tools: Toolset, name: str, arguments: Arguments) -> Approve:
    """The `approve` for a call to which a person agreed in the host's own step.

    It covers that call alone. The writes of a script were not shown there, so they still raise `ConsentRequired`.
    """

    def approve(call: ToolCall) -> bool:
        shown = call_to_approve(tools, name, arguments)
        if shown is None or shown.tool.name != call.tool.name:
            raise ConsentRequired(call)
        return True

    return approve


def viewable_files(result: Result) -> list[File]:
    """The files that models can read: images and PDF documents."""
    return [file for file in result.files if file.media_type in (*IMAGE_TYPES, "application/pdf")]


def question_about(call: ToolCall) -> str:
    """What a person is asked: the exact request, without secrets, and with nothing in it that could hide a part."""
    lines = f"Allow {call.tool.name}?\n\n{call.preview()}".replace("\r\n", "\n").split("\n")
    return "\n".join(map(visible, lines))
