"""Valid arguments for a tool."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Body, Parameter
from adapter._tools.http_tool import HttpTool
from adapter._tools.tool import Tool
from adapter.errors import ArgumentError
from adapter.testing._samples.examples import examples_by_argument
from adapter.testing._samples.values import NoValue, sample

_MOST_SELECTIONS = 300
_FILE = b"example"


def sample_arguments(tool: Tool, *, full: bool = False) -> dict[str, Any]:
    """Valid arguments for a tool, from the description's examples where it has them.

    The same tool always gives the same arguments. They are valid by its schemas, but name no item that exists.

    Args:
        tool: The tool to call with them.
        full: Give as many arguments as go together, and not only the required ones.

    Raises:
        ArgumentError: No valid arguments were found.
    """
    values = _values(tool, full)
    needed = [parameter.name for parameter in tool.parameters if parameter.name in values and _is_needed(parameter)]
    optional = [name for name in values if name not in needed]
    for names in islice(_selections(tool, needed, optional, full), _MOST_SELECTIONS):
        arguments = {name: value for name, value in values.items() if name in names}
        if are_valid(tool, arguments):
            return arguments
    return tool.check({name: values[name] for name in needed})


def are_valid(tool: Tool, arguments: Json) -> bool:
    """Whether the tool would take these arguments."""
    try:
        tool.check(arguments)
    except ArgumentError:
        return False
    return True


def _is_needed(parameter: Parameter) -> bool:
    """Few authors mark a body as required, though few servers do without one."""
    return parameter.required or parameter.location in ("body", "path")


def _values(tool: Tool, full: bool) -> Json:
    """A value for each parameter that has one."""
    examples = examples_by_argument(tool) if isinstance(tool, HttpTool) else {}
    values = {}
    for parameter in tool.parameters:
        if parameter.name in examples:
            values[parameter.name] = examples[parameter.name][0]
            continue
        try:
            values[parameter.name] = _made_up(parameter, tool, full)
        except NoValue:
            if parameter.required:
                raise ArgumentError(tool.name, [f"{parameter.name}: no valid value could be made"]) from None
    return values


def _made_up(parameter: Parameter, tool: Tool, full: bool) -> Any:
    if parameter.binary:
        return [_FILE] if "array" in types_of(tool.schemas.resolve(parameter.schema)) else _FILE
    # Outside a body, an empty array or object is written as nothing at all.
    value = sample(parameter.schema, tool.schemas, full=full or parameter.location not in ("field", "body"))
    if parameter.location == "body" and tool._body and tool._body.encoding == "multipart":
        return _with_files(value, tool._body)
    return value


def _with_files(parts: Any, body: Body) -> Any:
    """A whole multipart body, with bytes in the place of the text that was made up for each file."""
    if isinstance(parts, dict):
        files = [name for name, field in body.fields.items() if field.binary]
        return {name: _as_file(value) if name in files else value for name, value in parts.items()}
    if isinstance(parts, list) and body.positions:
        return [_as_file(value) if body.part_at(index).binary else value for index, value in enumerate(parts)]
    return parts


def _as_file(value: Any) -> Any:
    return [_FILE] * len(value) if isinstance(value, list) else _FILE


def _selections(tool: Tool, needed: list[str], optional: list[str], full: bool) -> Iterator[set[str]]:
    """Sets of arguments to try, for a body with a rule such as "one of these two"."""
    if full:
        yield {*needed, *optional}
        for name in optional:
            yield {*needed, *optional} - {name}
    yield set(needed)
    for demanded in _demands_of_choices(tool):
        yield {*needed, *demanded}
    for name in optional:
        yield {*needed, name}
    for count in range(2, len(optional) + 1):
        yield {*needed, *optional[:count]}


def _demands_of_choices(tool: Tool) -> Iterator[list[str]]:
    """The arguments that each alternative of the body requires."""
    if tool._body is None or tool._body.rules is None:
        return
    for branch in (*tool._body.rules.get("anyOf", ()), *tool._body.rules.get("oneOf", ())):
        required = tool.schemas.resolve(branch).get("required", ())
        yield [p.name for p in tool.parameters if p.location == "field" and p.wire_name in required]
