"""Reads a chat model's choice, whether it came as a tool call or as JSON among other text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from adapter._models.completion import Completion
from adapter._models.prompts.json_answer import find_json
from adapter._planning.plan import Plan
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter.errors import ModelError, UnknownTool

# A tool call has no place for these two, so they travel among its arguments.
REASON = "planner_reason"
ALTERNATIVES = "planner_alternatives"
NO_OPERATION = "no_operation"

_NOTHING = {"nooperation", "none", "null", ""}
_NAME_KEYS = ("name", "operation", "tool", "function", "operationId")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")


class NoChoice(ValueError):
    """The model only talked."""


class UnusableAnswer(ModelError):
    """The model answered, and its repaired answer could not be used either."""


def read_answer(answer: Completion, tools: Toolset) -> Plan | None:
    """Raises `ValueError` or `ArgumentError`, in words that let the model correct itself."""
    text = answer.text.rpartition("</think>")[2].strip()
    if answer.calls:
        choices = [{"name": call.name, "arguments": call.arguments, "reason": text} for call in answer.calls]
    elif "{" in text:
        found = find_json(text)
        choices = found if isinstance(found, list) else [found]
    else:
        raise NoChoice("it chooses no operation")
    plans = [plan for choice in choices if (plan := _plan(choice, tools))]
    if not plans:
        return None
    # A second call cannot be part of this plan, and must not vanish unseen.
    return Plan(plans[0].tool, plans[0].arguments, plans[0].reason, [*plans[1:], *plans[0].alternatives])


def _plan(choice: Any, tools: Toolset) -> Plan | None:
    fields = _flattened(choice)
    name = str(_first(fields, (*_NAME_KEYS, "call")) or "")
    if (tool := _tool_named(name, tools)) is None:
        if _bare(name) in _NOTHING:
            return None
        raise UnknownTool(name, [tool.name for tool in tools])
    arguments = _arguments(fields)
    reason = str(arguments.pop(REASON, None) or fields.get("reason") or "").strip()
    alternatives = _alternatives(arguments.pop(ALTERNATIVES, None) or fields.get("alternatives"), tool, tools)
    return Plan(tool, tool._from_model(arguments, partial=True), reason, alternatives)


def _flattened(choice: Any) -> dict[str, Any]:
    if not isinstance(choice, dict) or not choice.keys() & {"call", *_NAME_KEYS}:
        raise ValueError("it is not a JSON object that names an operation")
    inner = _first(choice, ("call", "function"))
    return {**choice, **inner} if isinstance(inner, dict) else choice


def _arguments(fields: Mapping[str, Any]) -> dict[str, Any]:
    arguments = _first(fields, _ARGUMENT_KEYS) or {}
    if isinstance(arguments, str):
        arguments = find_json(arguments)
    if not isinstance(arguments, dict):
        raise ValueError("the arguments are not a JSON object")
    return arguments


def _alternatives(names: Any, chosen: Tool, tools: Toolset) -> list[Plan]:
    if not isinstance(names, list):
        names = [names] if names else []
    others = (_tool_named(str(name), tools) for name in names)
    return list({other.name: Plan(other) for other in others if other and other.name != chosen.name}.values())


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _tool_named(name: str, tools: Toolset) -> Tool | None:
    """Forgives case and punctuation, and nothing more: a name that is merely near may be another action."""
    alike = [tool for tool in tools if _bare(tool.name) == _bare(name)]
    return alike[0] if len(alike) == 1 else next((tool for tool in alike if tool.name == name), None)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.removeprefix("functions.")).casefold()
