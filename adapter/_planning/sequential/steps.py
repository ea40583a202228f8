"""A plan's steps: checked before any runs, and made into calls when their turn comes."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from adapter._models.prompts.template import as_text
from adapter._planning.sequential.variables import Reference, fill, normalize_references, references
from adapter._spec.document import Document, Json
from adapter._spec.keywords import types_of
from adapter._spec.schemas import Schemas
from adapter._tools.function_tool import faults_of
from adapter._tools.tool import Tool, ToolCall
from adapter._tools.toolset import Toolset
from adapter._tools.values import kinds_of
from adapter.errors import ArgumentError, UnknownTool, did_you_mean


@dataclass(frozen=True)
class PlanStep:
    """One call of a `SequentialPlan`."""

    tool: Tool
    """The tool to call."""
    arguments: dict[str, Any]
    """Its arguments, in which `{{$variable.field}}` stands for a part of an earlier result."""
    output: str
    """The name of the variable that holds its result."""

    def __str__(self) -> str:
        return f"{self.output} = {ToolCall(self.tool, self.arguments)}"

    def call(self, variables: Mapping[str, Any]) -> ToolCall:
        """Return the call with its real values.

        Args:
            variables: The results of the earlier steps, by name.

        Raises:
            ArgumentError: A result does not hold what the step needs.
        """
        used = {reference.variable for reference in references(self.arguments)}
        try:
            arguments = fill(self.arguments, {name: plain(variables[name]) for name in used})
        except ValueError as error:
            raise ArgumentError(self.tool.name, [str(error)]) from error
        for parameter in self.tool.parameters:
            kinds = kinds_of(parameter.schema, self.tool.schemas)
            if kinds - {"null"} == {"string"} and arguments.get(parameter.name) is not None:
                arguments[parameter.name] = as_text(arguments[parameter.name])
        return ToolCall(self.tool, self.tool._from_model(arguments))


class _Written(BaseModel, extra="forbid"):
    tool: str
    arguments: dict[str, Any] = {}
    output: str | None = Field(None, pattern=r"^\$?\w*$")


def read_steps(written: Any, tools: Toolset) -> list[PlanStep]:
    """Steps from their JSON form. Raises `ArgumentError` with every fault that can be known without running them."""
    try:
        drafts = TypeAdapter(dict[str, list[_Written]]).validate_python({"steps": written})["steps"]
    except ValidationError as error:
        raise ArgumentError("the plan", faults_of(error)) from error
    names = [(draft.output or "").lstrip("$").lower() or f"step{number}" for number, draft in enumerate(drafts, 1)]
    earlier: dict[str, Tool | None] = {}
    steps, faults = [], []
    for number, (draft, output) in enumerate(zip(drafts, names, strict=True), 1):
        tool, found = None, []
        if output in earlier:
            found.append(f"the variable {output} is named twice")
        try:
            tool = _tool_called(draft.tool, tools)
            steps.append(PlanStep(tool, normalize_references(draft.arguments, names), output))
            found += _faults_in(steps[-1], earlier)
        except (UnknownTool, ValueError) as error:
            found += getattr(error, "faults", [str(error)])
        faults += [f"in step {number} ({draft.tool}), {fault}" for fault in found]
        earlier[output] = tool
    if faults:
        raise ArgumentError("the plan", faults)
    return steps


def plain(result: Any) -> Any:
    """A result as JSON values, with bytes as base64, so that it is passed on alike before and after saving."""
    if isinstance(result, bytes):
        return base64.b64encode(result).decode()
    if isinstance(result, dict):
        return {str(plain(key)): plain(value) for key, value in result.items()}
    if isinstance(result, list):
        return list(map(plain, result))
    return result if isinstance(result, str) else to_jsonable_python(result, bytes_mode="base64", fallback=str)


def _tool_called(name: str, tools: Toolset) -> Tool:
    """Semantic Kernel's `plugin.function` will do too."""
    if name in tools:
        return tools[name]
    plugin, _, own = name.rpartition(".")
    found = [tool for tool in tools if tool.plugin_name == plugin and tool.name in (own, f"{plugin}_{own}")]
    return found[0] if found else tools[name]


def _faults_in(step: PlanStep, earlier: Mapping[str, Tool | None]) -> Iterator[str]:
    tool = step.tool
    referred = {name: list(references(value)) for name, value in step.arguments.items()}
    later = {name: found for name, found in referred.items() if found}
    try:
        known = tool._from_model({name: v for name, v in step.arguments.items() if name not in later}, partial=True)
    except ArgumentError as error:
        known = step.arguments
        yield from error.faults
    yield from (f"{name}: is required" for name in tool.missing({**known, **later}))
    names = [parameter.name for parameter in tool.parameters]
    for name, found in later.items():
        if name not in names:
            yield f"{name!r}: is not an argument{did_you_mean(name, names)}"
        for reference in found:
            yield from _faults_in_reference(reference, earlier)


def _faults_in_reference(reference: Reference, earlier: Mapping[str, Tool | None]) -> Iterator[str]:
    source = earlier.get(reference.variable)
    if reference.variable not in earlier:
        yield f"no earlier step sets {reference.variable}{did_you_mean(reference.variable, earlier)}"
    elif source and source.output_schema:
        yield from _faults_in_path(reference, source.output_schema)


def _faults_in_path(reference: Reference, result: Json) -> Iterator[str]:
    """Where the result's schema is silent, a field is taken on trust until the step runs."""
    schemas = Schemas(Document(result), "reply")
    schema = schemas.convert(result)
    for key in reference.path:
        schema = schemas.resolve(schema)
        kinds, fields = set(types_of(schema)) - {"null"}, schema.get("properties", {})
        if "array" in kinds and key.removeprefix("-").isdecimal():
            schema = schema.get("items", {})
        elif key in fields:
            schema = fields[key]
        elif _is_open(schema) and (not kinds or "object" in kinds):
            return
        else:
            holds = f"has the fields {', '.join(list(fields)[:30])}" if fields else f"is of type {', '.join(kinds)}"
            yield f"{reference.written}: the result has no {key!r} there, but {holds}"
            return


def _is_open(schema: Json) -> bool:
    """Whether an object may have other fields than those that its schema lists."""
    is_combined = schema.keys() & {"anyOf", "oneOf", "allOf"}
    return bool(schema.get("additionalProperties") or not schema.get("properties") or is_combined)
