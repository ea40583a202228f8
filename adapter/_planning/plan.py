"""A chosen operation, with what is known of its arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from adapter._flow import Flow, adrive, drive
from adapter._planning.words import spaced
from adapter._spec.model import Parameter
from adapter._tools.consent import run_call
from adapter._tools.tool import Approve, Tool, ToolCall
from adapter.errors import ArgumentError

_UPDATE_VERBS = frozenset({"update", "edit", "modify", "change", "patch"})


@dataclass(frozen=True)
class Plan:
    """One call that has not run. It can run without a question when `missing` and `alternatives` are both empty."""

    tool: Tool
    """The tool to call."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """The arguments that are known so far."""
    reason: str = ""
    """Why this call was chosen, in words for the user."""
    alternatives: list[Plan] = field(default_factory=list)
    """The other calls that may be meant, likeliest first. There are none when the planner is sure."""
    unused: list[str] = field(default_factory=list)
    """The parts of the intent that neither the operation nor its arguments account for."""
    _one_of: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Optional parameters of which the intent needs one, likeliest first."""

    def __str__(self) -> str:
        return str(ToolCall(self.tool, self.arguments))

    @property
    def missing(self) -> list[str]:
        """The arguments to ask the user for.

        These are the required arguments that are still unknown. Where the intent states a value that could not be
        read, or an update would change nothing, the likeliest optional parameter is listed too, until it or another
        one is given.
        """
        names = self.tool.missing(self.arguments)
        if self._one_of and self.arguments.keys().isdisjoint(self._one_of):
            names = [*names, self._one_of[0]]
        return list(dict.fromkeys(names))

    def with_arguments(self, arguments: Mapping[str, Any] | None = None, /, **named: Any) -> Plan:
        """Return a copy with more arguments, or with other values for some.

        Args:
            arguments: Values by the names of the tool's parameters.
            **named: The same, as keywords.

        Raises:
            ArgumentError: The tool refuses one of them.
        """
        merged = {**self.arguments, **(arguments or {}), **named}
        self.tool.check(merged, partial=True)
        return replace(self, arguments=merged)

    def run(self, *, approve: Approve | None = None) -> Any:
        """Make the call, and return the decoded reply.

        Args:
            approve: Is shown a consequential call, which runs only if it returns `True`.

        Raises:
            ArgumentError: An argument is still missing.
            ConsentRequired: The call is consequential, and was not approved.
        """
        return drive(self._run_flow(approve))

    async def arun(self, *, approve: Approve | None = None) -> Any:
        """The async twin of `run`, with the same arguments and errors."""
        return await adrive(self._run_flow(approve))

    def _run_flow(self, approve: Approve | None = None) -> Flow[Any]:
        if missing := self.missing:
            raise ArgumentError(
                self.tool.name, [f"{name!r} is missing (give it with with_arguments)" for name in missing]
            )
        return (yield from run_call(ToolCall(self.tool, self.arguments), approve, redact=False))


def fields_to_change(tool: Tool, arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """The fields of an update to which `arguments` give no new value at all. For any other call there are none."""
    names = tuple(each.name for each in _changeable(tool) if not (each.required and _is_id(each.name)))
    if {*arguments, *tool.missing(arguments)}.isdisjoint(names):
        return names
    return ()


def _changeable(tool: Tool) -> list[Parameter]:
    """The parameters that carry an update's new values: those of its body or, with no body, of its query."""
    fields = [each for each in tool.parameters if each.location in ("field", "body")]
    if tool.method == "PUT" and tool.path.rstrip("/").endswith("}"):
        return fields
    says_update = tool.method != "GET" and not _UPDATE_VERBS.isdisjoint(spaced(tool.name).lower().split())
    if tool.method == "PATCH" or says_update:
        return fields or [each for each in tool.parameters if each.location == "query"]
    return []


def _is_id(name: str) -> bool:
    return spaced(name).lower().rpartition(" ")[2] in ("id", "number", "index", "uuid")
