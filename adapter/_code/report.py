"""What a model is told when a script has ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from adapter._code import values
from adapter._code.journal import Step
from adapter._text import shortened
from adapter._tools.results.result import Result
from adapter._tools.results.shaping import as_plain
from adapter._tools.results.sizes import cut, size_within
from adapter.errors import AdapterError

_NO_VALUE = "The script gave no result. End it with an expression."
_CUT = "Cut to fit. Have a script return less, but do not repeat its writes."
_HEADINGS = {"done": "ran", "failed": "failed", "unknown": "may_have_run"}
_VALUE_LENGTHS = (200, 60, 20)


def success(value: Any, printed: str, steps: Sequence[Step], limit: int, *, has_value: bool) -> Result:
    """The script's value. It is bare unless there is more to say."""
    if value is None and printed:
        value, printed = printed, ""
    beside = _about_writes(value, steps, limit // 2, has_value)
    if printed:
        beside["printed"] = shortened(printed, limit // 4)
    shown = f"{len(value):,} bytes, not shown" if isinstance(value, bytes) else as_plain(value)
    text = shown if isinstance(shown, str) else values.dumps(shown)
    if not beside and len(text) <= limit:
        return Result(text, structured=None if text is shown else shown, body=value)
    room = limit - len(values.dumps({"result": "", **beside, "note": _CUT}))
    if size_within(shown, room) > room:
        shown, beside["note"] = cut(shown, room), _CUT
    told = {"result": shown, **beside}
    return Result(values.dumps(told), structured=told, body=value)


def failure(reason: str, printed: str, steps: Sequence[Step], limit: int, error: AdapterError | None = None) -> Result:
    """Why the script ended early, and which of its writes did run."""
    told: dict[str, Any] = {"error": shortened(reason, limit // 4)}
    writes = [step for step in steps if step.is_approved]
    if writes:
        told["writes"] = _writes(writes, limit // 2)
        told["hint"] = "Do not repeat the writes that ran."
    else:
        told["hint"] = "No write ran."
    if printed:
        told["printed"] = shortened(printed, limit // 8)
    return Result(values.dumps(told), failed=True, structured=told, error=error)


def _about_writes(value: Any, steps: Sequence[Step], room: int, has_value: bool) -> dict[str, Any]:
    """A script may catch the error of a write and then say nothing of it, or give no result at all."""
    writes = [step for step in steps if step.is_approved]
    if not writes:
        return {"note": _NO_VALUE} if value is None and not has_value else {}
    if value is None or any(step.outcome != "done" for step in writes):
        return {"writes": _writes(writes, room)}
    return {}


def _writes(steps: Sequence[Step], room: int) -> dict[str, Any]:
    """The writes by how they ended, in as much detail as there is room for."""
    groups: dict[str, list[Step]] = {}
    for step in steps:
        groups.setdefault(_HEADINGS[step.outcome or "unknown"], []).append(step)
    for length in _VALUE_LENGTHS:
        listed = {heading: [_call(step, length) for step in group] for heading, group in groups.items()}
        if len(values.dumps(listed)) <= room:
            return listed
    return {heading: _by_tool(group, room // len(groups)) for heading, group in groups.items()}


def _call(step: Step, length: int) -> str:
    arguments = values.load_arguments(step.arguments or "{}")
    written = ", ".join(f"{name}={shortened(repr(value), length)}" for name, value in arguments.items())
    cause = f": {shortened(step.error, length)}" if step.error else ""
    return f"{step.tool}({written}){cause}"


def _by_tool(steps: Sequence[Step], room: int) -> list[str]:
    """One line for each tool, with the values of its arguments in order. The middle gives way, so both ends show."""
    calls: dict[str, list[dict[str, Any]]] = {}
    for step in steps:
        calls.setdefault(step.tool, []).append(values.load_arguments(step.arguments or "{}"))
    lines = []
    for tool, arguments in calls.items():
        names = list(dict.fromkeys(name for each in arguments for name in each))
        share = room // len(calls) // (len(names) + 1)
        columns = (f"{name}={_column([each.get(name) for each in arguments], share)}" for name in names)
        lines.append(shortened(f"{len(arguments):,} x {tool}({'; '.join(columns)})", room // len(calls)))
    return lines


def _column(column: list[Any], room: int) -> str:
    shown = [shortened(repr(value), _VALUE_LENGTHS[-1]) for value in column]
    text = ", ".join(shown) if any(value != column[0] for value in column) else shown[0]
    if len(text) <= room:
        return text
    half = max(room // 2, 1)
    return f"{text[:half]}…{text[-half:]}"
