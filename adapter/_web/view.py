"""Plugins, forms and conversations as the JSON that the page draws."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from http.client import responses
from typing import Any

from adapter._importing.plugin import Plugin
from adapter._models.chat_model import ModelCall
from adapter._models.prompts.template import as_text
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter._web.markdown import to_html
from adapter.chat._calls import Calls
from adapter.chat._entries import Exchange
from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.chat._results import shown_request
from adapter.errors import ArgumentError

_MOST_COLUMNS = 8


def plugin_view(plugin: Plugin, tools: list[Tool]) -> dict[str, Any]:
    return {
        "name": plugin.name,
        "description": plugin.description,
        "tools": list(map(_tool_view, tools)),
        "problems": [{"pointer": problem.pointer, "message": problem.message} for problem in plugin.problems],
    }


def form_view(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A field for each argument, filled with the `arguments` that are known."""
    fields = []
    for name, schema in tool.input_schema.get("properties", {}).items():
        kinds = _kinds(schema)
        choices = schema.get("enum") or ([True, False] if kinds == ["boolean"] else None)
        fields.append(
            {
                "name": name,
                "required": name in tool.input_schema.get("required", ()),
                "type": " or ".join(kinds) or "any value",
                "is_json": _is_json(schema),
                "choices": choices and [as_text(choice) for choice in choices if choice is not None],
                "description": schema.get("description", ""),
                "value": as_text(arguments[name]) if name in arguments else "",
            }
        )
    return _tool_view(tool) | {"fields": fields}


def form_arguments(tool: Tool, values: Mapping[str, str]) -> str:
    """What was typed into a form, as a model would write it. Raises `ArgumentError`."""
    arguments: dict[str, Any] = dict(values)
    for name, schema in tool.input_schema.get("properties", {}).items():
        if name in values and "string" not in _kinds(schema):
            try:
                arguments[name] = json.loads(values[name])
            except (ValueError, RecursionError) as error:
                if _is_json(schema):
                    raise ArgumentError(tool.name, [f"{name} is not valid JSON: {error}"]) from None
    tool._from_model(arguments)
    return json.dumps(arguments, ensure_ascii=False)


def item_views(history: ChatHistory, exchange: Exchange, tools: Toolset, busy: bool) -> Iterator[dict[str, Any]]:
    message = exchange.message
    if message.role == "user":
        yield {"kind": "user", "text": message.text}
    elif message.text.strip():
        yield answer_view(message.text)
    for written in message.calls:
        yield {"kind": "call", "id": written.id, "name": written.name} | _call(history, exchange, written, tools, busy)


def answer_view(text: str) -> dict[str, Any]:
    return {"kind": "assistant", "html": to_html(text)}


def _call(history: ChatHistory, exchange: Exchange, written: ModelCall, tools: Toolset, busy: bool) -> dict[str, Any]:
    call = Calls(history, tools).valid(written)
    view = _tool_view(call.tool) if call else {}
    if result := exchange.results.get(written.id):
        request = result.request or f"{written.name}({written.arguments})"
        status = result.status and f"{result.status} {responses.get(result.status, '')}".strip()
        return view | {"outcome": result.outcome or "done", "request": request, "status": status, **_reply(result)}
    if history._is_claimed(written.id):
        outcome = "running" if busy else "unknown"
    elif call and call.tool.consequential and written in history._open_calls:
        outcome = "pending"
    else:
        outcome = "running" if busy else "waiting"
    return view | {"outcome": outcome, "request": call and shown_request(call)}


def _reply(result: Message) -> dict[str, Any]:
    """Formatted here, since JavaScript would round a long number."""
    text = result.text if result.body is None else result.body
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {"reply": text}
    rows = value if isinstance(value, list) else [value]
    are_objects = all(isinstance(row, dict) for row in rows)
    columns = list(dict.fromkeys(key for row in rows for key in row)) if are_objects else []
    is_flat = are_objects and not any(isinstance(cell, dict | list) for row in rows for cell in row.values())
    fits = is_flat and 0 < len(columns) <= _MOST_COLUMNS
    table = [columns, *([as_text(row.get(key, "")) for key in columns] for row in rows)] if fits else None
    return {"reply": json.dumps(value, indent=2, ensure_ascii=False), "table": table}


def _tool_view(tool: Tool) -> dict[str, Any]:
    summary = tool.summary or tool.description[:200]
    described = {"name": tool.name, "summary": summary, "consequential": tool.consequential}
    return described | {"method": tool.method or "CALL", "path": tool.path or ""}


def _kinds(schema: Mapping[str, Any]) -> list[str]:
    declared = schema.get("type", [])
    branches = (kind for branch in schema.get("anyOf") or schema.get("oneOf") or () for kind in _kinds(branch))
    kinds = [*([declared] if isinstance(declared, str) else declared), *branches]
    return [kind for kind in dict.fromkeys(kinds) if kind != "null"]


def _is_json(schema: Mapping[str, Any]) -> bool:
    kinds = set(_kinds(schema))
    return bool(kinds) and kinds <= {"object", "array"}
