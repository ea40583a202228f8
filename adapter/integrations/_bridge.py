"""What every host of tools needs: their definitions, and a way to put consent through its own approval step."""

from collections.abc import Iterator
from typing import NamedTuple

from adapter._spec.document import Json
from adapter._text import visible
from adapter._tools.consent import ToolCall
from adapter._tools.tool import Tool
from adapter._tools.toolset import Arguments, Toolset
from adapter.errors import AdapterError


class Definition(NamedTuple):
    tool: Tool
    description: str
    schema: Json


def definitions_of(tools: Toolset) -> Iterator[Definition]:
    """Each tool with a description and a schema that are within the size limit, and have no `$ref`."""
    for tool, definition in zip(tools, tools.to_anthropic(), strict=True):
        yield Definition(tool, definition["description"], definition["input_schema"])


def call_to_approve(tools: Toolset, name: str, arguments: Arguments) -> ToolCall | None:
    """The call that a person must approve first. None for a read, and for a call that would be refused unsent."""
    try:
        call = tools.call_for(name, arguments)
        call.tool._preflight(call.arguments)
    except AdapterError:
        return None
    return call if call.tool.consequential else None


def already_approved(call: ToolCall) -> bool:
    """The `approve` for a call to which a person agreed in the host's own step."""
    return True


def question_about(call: ToolCall) -> str:
    """What a person is asked: the exact request, without secrets, and with nothing in it that could hide a part."""
    lines = f"Allow {call.tool.name}?\n\n{call.preview()}".replace("\r\n", "\n").split("\n")
    return "\n".join(map(visible, lines))
