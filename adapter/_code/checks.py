"""The faults that can be seen in a script before it runs. What depends on a reply is checked when the call is made."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import islice
from typing import Any

from adapter._code.source import WALKS, Source
from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._tools.arguments import OMIT, Checker
from adapter._tools.coercion import coerce_arguments
from adapter._tools.results.view import FIELDS
from adapter._tools.tool import Tool
from adapter._tools.values import shapes_of
from adapter.errors import ArgumentError, UnknownTool

_MOST_FAULTS = 10


def check(source: Source) -> None:
    """Raise `ArgumentError` with the line of each wrong tool, argument or value."""
    constants = _constants(source)
    faults = [*_wrong_names(source), *_wrong_members(source)]
    for call, target in source.calls():
        for line, fault in _wrong_arguments(call, target.tool, constants):
            faults.append((line, f"{target.tool.name}: {fault}"))
    if faults:
        first = sorted(set(faults))[:_MOST_FAULTS]
        raise ArgumentError("run_code", [f"line {line}: {fault}" for line, fault in first])


def _wrong_names(source: Source) -> Iterator[tuple[int, str]]:
    if "*" in source.bindings:  # After `from module import *`, any name may exist.
        return
    first_lines: dict[str, int] = {}
    for node in sorted(source.free_names(), key=lambda node: node.lineno):
        if node.id not in source.tools:
            first_lines.setdefault(node.id, node.lineno)
    for name, line in islice(first_lines.items(), _MOST_FAULTS):
        try:
            source.tools[name]
        except UnknownTool as error:  # It knows which names are safe to suggest.
            yield line, f"{name!r:.80} is not defined, and {error.faults[0]}"


def _wrong_members(source: Source) -> Iterator[tuple[int, str]]:
    tools = {node for node in source.free_names() if node.id in source.tools}
    for node in source.nodes:
        if isinstance(node, ast.Attribute) and node.value in tools and node.attr not in WALKS:
            yield node.lineno, f"{ast.unparse(node.value)} is a function, and has no {node.attr!r:.80}"


def _wrong_arguments(call: ast.Call, tool: Tool, constants: dict[str, ast.expr]) -> Iterator[tuple[int, str]]:
    if call.args:
        example = ", ".join(f"{parameter.name}=..." for parameter in tool.parameters[:3])
        yield call.lineno, f"arguments are given by name, as in {tool.name}({example})"
        return
    given = {}
    keywords = [each for keyword in call.keywords for each in _unpacked(keyword)]
    for keyword in keywords:
        if keyword.arg is not None:
            name, faults = _argument_faults(tool, keyword.arg, keyword.value, constants)
            given[name] = keyword
            yield from ((keyword.lineno, fault) for fault in faults)
    if all(keyword.arg for keyword in keywords):  # Otherwise `**` may bring the rest.
        yield from ((call.lineno, f"{name}: is required") for name in _missing(tool, given))


def _unpacked(keyword: ast.keyword) -> Iterator[ast.keyword]:
    """`**{"a": 1}` as `a=1`. An entry whose key is not written out has no name."""
    if keyword.arg is not None or not isinstance(keyword.value, ast.Dict):
        yield keyword
        return
    for key, value in zip(keyword.value.keys, keyword.value.values, strict=True):
        name = str(key.value) if isinstance(key, ast.Constant) else None
        yield ast.copy_location(ast.keyword(name, value), value)


def _argument_faults(tool: Tool, name: str, node: ast.expr, constants: dict[str, ast.expr]) -> tuple[str, list[str]]:
    """The parameter that is meant, and what is wrong. As in a direct call, its name on the wire will do."""
    named = [parameter for parameter in tool.parameters if parameter.name == name]
    named += [parameter for parameter in tool.parameters if parameter.wire_name == name]
    if named:
        return named[0].name, list(_wrong_values(tool, named[0], node, constants))
    if name == FIELDS.name:
        return name, []
    is_extra_field = tool._body and tool._body.extra_field(name) and name not in tool._bound
    return name, [] if is_extra_field else _faults_of(tool, {name: None})


def _missing(tool: Tool, given: Json) -> list[str]:
    defaults = {parameter.name for parameter in tool.parameters if parameter.default is not None}
    return [name for name in tool.missing(given) if name not in defaults and tool._validates]


def _faults_of(tool: Tool, arguments: Json) -> list[str]:
    try:
        tool.check(arguments, partial=True)
    except ArgumentError as error:
        return error.faults
    return []


def _wrong_values(tool: Tool, parameter: Parameter, node: ast.expr, constants: dict[str, ast.expr]) -> Iterator[str]:
    """The faults in those parts of an argument that are written out."""
    if parameter.binary or parameter.accepts_file or not tool._validates:
        return
    if isinstance(node, ast.Name):
        node = constants.get(node.id, node)
    value = _literal(node)
    if value is not OMIT:
        yield from _faults_in_value(tool, parameter, value)
    else:
        for part, part_node in _parts(tool, parameter, node):
            yield from _wrong_values(tool, part, part_node, constants)


def _parts(tool: Tool, parameter: Parameter, node: ast.expr) -> Iterator[tuple[Parameter, ast.expr]]:
    """The parts of an expression whose schema is certain, each as a parameter of its own."""
    if isinstance(node, ast.IfExp):
        yield from ((parameter, node.body), (parameter, node.orelse))
        return
    schema = _only_container(parameter.schema, tool)
    if isinstance(node, ast.List) and "items" in schema and "prefixItems" not in schema:
        for index, item in enumerate(node.elts):
            yield parameter._replace(name=f"{parameter.name}[{index}]", schema=schema["items"]), item
    elif isinstance(node, ast.Dict):
        properties = schema.get("properties", {})
        for key, member in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and key.value in properties:
                yield parameter._replace(name=f"{parameter.name}.{key.value!s}", schema=properties[key.value]), member


def _only_container(schema: Json, tool: Tool) -> Json:
    """The one object or array that a schema allows. Of a choice among several, nothing is certain."""
    shapes = [shape for shape in shapes_of(schema, tool.schemas) if "properties" in shape or "items" in shape]
    return shapes[0] if len(shapes) == 1 else {}


def _faults_in_value(tool: Tool, parameter: Parameter, value: Any) -> list[str]:
    try:
        mended = coerce_arguments(tool.name, {parameter.name: value}, [parameter], tool.schemas, None)
        Checker([parameter], tool.schemas, tool._body).check(tool.name, mended, {}, partial=True)
    except ArgumentError as error:
        return error.faults
    return []


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return OMIT


def _constants(source: Source) -> dict[str, ast.expr]:
    """The names that are given a value once, and one that cannot change. An empty one usually stands for "not set"."""
    constants: dict[str, ast.expr] = {}
    for node in source.nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(value) as constant) if value and source.bindings[name] == 1:
                constants[name] = constant
    return constants
