"""A chosen operation, with what is known of its arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from adapter._flow import Flow, adrive, drive
from adapter._tools.consent import Approve, ToolCall, run_call
from adapter._tools.tool import Tool
from adapter.errors import ArgumentError


@dataclass(frozen=True)
class Plan:
    """One call that has not run. `alternatives` are the close runners-up; there are none when the planner is sure."""

    tool: Tool
    arguments: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    alternatives: list[Plan] = field(default_factory=list)

    def __str__(self) -> str:
        return str(ToolCall(self.tool, self.arguments))

    @property
    def missing(self) -> list[str]:
        """The required arguments that are still unknown."""
        return list(self.tool.missing(self.arguments))

    def with_arguments(self, arguments: Mapping[str, Any] | None = None, /, **named: Any) -> Plan:
        """A copy with these arguments added or replaced. Raises `ArgumentError` for one that the tool refuses."""
        merged = {**self.arguments, **(arguments or {}), **named}
        self.tool.check(merged, partial=True)
        return replace(self, arguments=merged)

    def run(self, *, approve: Approve | None = None) -> Any:
        """Make the call and return the decoded reply. A consequential one runs only if `approve(call)` returns True.

        Raises `ArgumentError` while an argument is missing, and `ConsentRequired` without consent.
        """
        return drive(self._run_flow(approve))

    async def arun(self, *, approve: Approve | None = None) -> Any:
        return await adrive(self._run_flow(approve))

    def _run_flow(self, approve: Approve | None = None) -> Flow[Any]:
        if missing := self.missing:
            raise ArgumentError(
                self.tool.name, [f"{name!r} is missing (give it with with_arguments)" for name in missing]
            )
        return (yield from run_call(ToolCall(self.tool, self.arguments), approve, redact=False))
