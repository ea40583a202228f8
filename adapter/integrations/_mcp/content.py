"""Tools and their results, as MCP's types."""

import json
from urllib.parse import quote

import mcp.types as types

from adapter._text import shortened, well_formed
from adapter._tools.http_tool import HttpTool
from adapter._tools.results.result import File, Result
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter._wire.json_text import read_json
from adapter.integrations._bridge import IMAGE_TYPES, definitions_of

_LONGEST_NAME, _LONGEST_INSTRUCTIONS = 100, 8000


def name_of(tools: Toolset) -> str:
    """A server's name, from those of the plugins."""
    names = dict.fromkeys(tool.plugin_name for tool in tools if tool.plugin_name)
    return shortened(", ".join(names), _LONGEST_NAME) or "adapter"


def instructions_for(tools: Toolset) -> str | None:
    """What the plugins say of themselves to a model."""
    said = {(tool.plugin_name, tool.plugin_description): None for tool in tools if tool.plugin_description}
    return "\n\n".join(shortened(f"{name}: {text}", _LONGEST_INSTRUCTIONS // len(said)) for name, text in said) or None


def listing_of(tools: Toolset) -> list[types.Tool]:
    """No tool declares an output schema, since a result that was shortened for a model would not fit it."""
    return [
        types.Tool(
            name=tool.name,
            title=shortened(" ".join(tool.summary.split()), _LONGEST_NAME) or None,
            description=description,
            input_schema=schema,
            annotations=_hints(tool),
        )
        for tool, description, schema in definitions_of(tools)
    ]


def _hints(tool: Tool) -> types.ToolAnnotations:
    """A client may skip its own question on a hint's word, so each one claims only what is known."""
    reads = not (tool.consequential or tool._may_write)
    only_adds = isinstance(tool, HttpTool) and tool.method == "POST" and "201" in tool._operation.responses
    return types.ToolAnnotations(
        read_only_hint=reads,
        destructive_hint=not (reads or only_adds),
        idempotent_hint=reads or tool.method in ("PUT", "DELETE"),
        open_world_hint=bool(tool.method) or tool.name != "search_tools",
    )


def call_result(result: Result) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=well_formed(result.text))]
    content += map(_file_content, result.files)
    return types.CallToolResult(content=content, structured_content=_structured(result), is_error=result.failed)


def _structured(result: Result) -> object:
    # Some clients show a model the structured content in place of all the rest, and so would drop a file.
    if result.structured is None or result.files:
        return None
    try:
        value = read_json(result.text)
    except ValueError:
        return None
    if value != json.loads(result.text):  # It has a number that is too long for a float, and the SDK writes no other.
        return None
    # Before protocol 2026-07-28 it has to be an object.
    return value if isinstance(value, dict) else {"result": value}


def _file_content(file: File) -> types.ContentBlock:
    data = file.base64
    if file.media_type in IMAGE_TYPES:
        return types.ImageContent(data=data, mime_type=file.media_type)
    if file.media_type.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=file.media_type.replace("/x-", "/"))  # Clients know audio/wav.
    uri = f"attachment:///{quote(file.name or 'file', safe='', errors='replace')}"
    return types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri, mime_type=file.media_type, blob=data))
