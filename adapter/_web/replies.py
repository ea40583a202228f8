"""A call's real reply, as a person is shown it."""

from __future__ import annotations

from typing import Any

from adapter._text import shortened, well_formed
from adapter._tools.results.sizes import as_json_text
from adapter._web.fields import text_of
from adapter._wire.json_text import read_json
from adapter.chat._message import Message

_MOST_COLUMNS = 6
_MOST_ROWS = 500
_LONGEST_CELL = 200
_LONGEST_REASON = 300
_NAMING_KEYS = ("id", "number", "name", "title", "login", "text", "state", "status")
_REASON_KEYS = ("message", "detail", "error_description", "error", "errors", "msg", "title")


def reply_view(result: Message) -> dict[str, Any]:
    """The reply's text goes to the browser as it is, so that no number in it is rounded."""
    text = _reply_text(result)
    if text is None:
        return {}
    value = _parsed(text)
    return {
        "reply": text,
        "is_json": isinstance(value, dict | list) or bool(result.body_length and text.startswith(("[", "{"))),
        "whole_length": result.body_length,
        "table": _table(value),
        "files": list(map(_file, result.files or ())),
    }


def reason_of(result: Message) -> str:
    """Why a call failed, in the API's words where it gave any."""
    text = _reply_text(result)
    if text is None:
        return _reason_in(_parsed(result.text))
    return shortened(" ".join(_reason_in(_parsed(text)).split()), _LONGEST_REASON)


def _reply_text(result: Message) -> str | None:
    """`None` where no reply came. The message's text is then only what the model was told."""
    if result.body is not None:
        return result.body
    return result.text if result.status or result.outcome in ("done", None) else None


def _parsed(text: str) -> Any:
    try:
        return read_json(well_formed(text), allow_nan=True)
    except ValueError:
        return text


def _reason_in(value: Any) -> str:
    if isinstance(value, list) and value:
        return _reason_in(value[0])
    if isinstance(value, dict):
        for key in _REASON_KEYS:
            if value.get(key):
                return _reason_in(value[key])
    return text_of(value)


def _table(value: Any) -> dict[str, Any] | None:
    """An overview of a list of objects, each of which can be opened."""
    key, items = _list_in(value)
    if not items or not all(isinstance(item, dict) for item in items):
        return None
    shown = items[:_MOST_ROWS]
    columns = _columns(shown)
    rows = [
        {
            "cells": [shortened(text_of(item.get(name, "")), _LONGEST_CELL) for name in columns],
            "json": as_json_text(item),
        }
        for item in shown
    ]
    return {"key": key, "columns": columns, "rows": rows, "count": len(items)} if columns else None


def _list_in(value: Any) -> tuple[str, list[Any]]:
    """The reply if it is a list, or else the list that makes up most of it, with its key."""
    if isinstance(value, list):
        return "", value
    if isinstance(value, dict) and "id" not in value:
        half = len(as_json_text(value)) // 2
        for key, member in value.items():
            if isinstance(member, list) and len(as_json_text(member)) > half:
                return key, member
    return "", []


def _columns(items: list[dict[str, Any]]) -> list[str]:
    """The plain members. Of too many, those that name an item come first, then those that tell items apart."""
    values = _plain_members(items)
    plain = list(values)
    if len(plain) <= _MOST_COLUMNS:
        return plain
    naming = [name for name in _NAMING_KEYS if name in plain]
    telling = [name for name in plain if _tells_apart(values[name])]
    return list(dict.fromkeys([*naming, *telling]))[:_MOST_COLUMNS] or plain[:_MOST_COLUMNS]


def _plain_members(items: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """The values of each member that is never an object or a list."""
    values: dict[str, list[Any]] = {}
    for item in items:
        for name, member in item.items():
            values.setdefault(name, []).append(member)
    return {name: each for name, each in values.items() if not any(isinstance(one, dict | list) for one in each)}


def _tells_apart(members: list[Any]) -> bool:
    return len(set(members)) > 1 and not any("://" in str(member) for member in members)


def _file(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "image_url":
        return {"name": "image", "url": part["image_url"]["url"]}
    return {"name": part["file"]["filename"], "url": part["file"]["file_data"]}
