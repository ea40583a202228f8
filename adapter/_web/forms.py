"""What is in a form's fields, to and from a tool's arguments.

The browser holds each number and each piece of JSON as the text that was typed, since JavaScript would round a long
number. A file is a `data:` URL, and a union is `{"option": number, "value": ...}`. What is absent is left out of the
call, and `None` is null. Text in the place of an object or a list is JSON.
"""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import asdict
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from adapter._spec.model import OCTET_STREAM
from adapter._tools.results.shaping import as_plain
from adapter._tools.results.sizes import as_json_text
from adapter._tools.tool import Tool
from adapter._tools.values import as_upload, is_bytes
from adapter._web.catalogue import tool_view
from adapter._web.fields import Field, fields_of, text_of
from adapter._wire.json_text import read_json
from adapter.errors import ArgumentError

_NUMBERS = (int, float, Decimal)


def form_view(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The form for a tool, filled with the `arguments` that are known."""
    root = fields_of(tool)
    return tool_view(tool) | {"root": asdict(root), "values": _filled(root, dict(arguments))}


def form_arguments(tool: Tool, values: Mapping[str, Any]) -> str:
    """What is in a form, as a model would write it. Raises `ArgumentError`, with every fault."""
    faults: list[str] = []
    arguments = _read(fields_of(tool), dict(values), "", faults)
    if faults:
        raise ArgumentError(tool.name, faults)
    tool._preflight(tool._from_model(arguments))
    return as_json_text(arguments)


def _read(field: Field | None, typed: Any, place: str, faults: list[str]) -> Any:
    match field, typed:
        case _, None:
            return None
        case Field(kind="object") as holder, dict():
            places = {name: f"{place}.{name}" if place else name for name in typed}
            return {name: _read(_member(holder, name), typed[name], places[name], faults) for name in typed}
        case Field(kind="list", item=item), list():
            return [_read(item, each, f"{place}[{index}]", faults) for index, each in enumerate(typed)]
        case Field(kind="union", fields=options), {"option": int(index), "value": value} if 0 <= index < len(options):
            return _read(options[index], value, place, faults)
    try:
        return _read_text(field, typed)
    except ValueError as error:
        faults.append(f"{place}: {error}")
        return None


def _read_text(field: Field | None, typed: Any) -> Any:
    """Raises `ValueError`, which says what the text should be."""
    if not isinstance(typed, str):
        raise ValueError("does not fit its field")
    kind = field.kind if field else "json"
    if kind in ("file", "base64") and not typed.startswith("data:"):
        raise ValueError("must be a file")
    if kind in ("text", "file"):
        return typed
    if kind == "base64":
        return typed.partition(",")[2]
    try:
        return read_json(typed)
    except ValueError as error:
        fault = "must be a number" if kind == "number" else f"is not valid JSON ({error}). Text goes in double quotes"
        raise ValueError(fault) from error


def _filled(field: Field | None, value: Any) -> Any:
    if value is None:
        return None
    match field:
        case Field(kind="text"):
            return text_of(as_plain(value))
        case Field(kind="object") if isinstance(value, dict):
            return {name: _filled(_member(field, name), member) for name, member in value.items()}
        case Field(kind="list") if isinstance(value, list):
            return [_filled(field.item, item) for item in value]
        case Field(kind="union") if _fits(field, value):
            return _filled_option(field, value)
        case Field(kind="file" | "base64") if _fits(field, value):
            return _data_url(value)
    return as_json_text(value)


def _filled_option(union: Field, value: Any) -> dict[str, Any]:
    """The value in the option that has the most fields for it."""
    fitting = [index for index, option in enumerate(union.fields) if _fits(option, value)]
    best = max(fitting, key=lambda index: _closeness(union.fields[index], value))
    return {"option": best, "value": _filled(union.fields[best], value)}


def _closeness(option: Field, value: Any) -> int:
    if option.kind != "object":
        return 0
    return sum(member.name in value and _fits(member, value[member.name]) for member in option.fields)


def _fits(field: Field, value: Any) -> bool:
    if field.kind == "union":
        return any(_fits(option, value) for option in field.fields)
    if field.kind == "choice":
        return not is_bytes(value) and as_json_text(value) in field.choices
    if field.kind == "file":
        return is_bytes(value)
    types = {"text": (str,), "base64": (str,), "number": _NUMBERS, "object": (dict,), "list": (list,)}
    return field.kind == "json" or type(value) in types[field.kind]


def _member(holder: Field, name: str) -> Field | None:
    return next((member for member in holder.fields if member.name == name), holder.item)


def _data_url(file: Any) -> str:
    if isinstance(file, str):
        return f"data:{OCTET_STREAM};base64,{file}"
    upload = as_upload(file)
    assert isinstance(upload.content, bytes)  # It came from a stored call, so it is no open file.
    name = f";name={quote(upload.filename, safe='')}" if upload.filename else ""
    return f"data:{upload.media_type or OCTET_STREAM}{name};base64,{base64.b64encode(upload.content).decode()}"
