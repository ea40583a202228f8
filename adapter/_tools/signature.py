"""A tool as Python's introspection sees it."""

import inspect
import operator
import textwrap
from collections.abc import Callable, Sequence
from functools import reduce
from typing import IO, Any, Literal

from adapter._spec.document import Json
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import Parameter
from adapter._spec.names import unique
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT
from adapter._tools.values import allowed_values

_ANNOTATIONS: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "object": dict[str, Any],
    "null": type(None),
}
_LONGEST_LITERAL = 50


class OnInstances:
    """An attribute that each tool works out for itself, while its class keeps its own."""

    def __init__(self, of_class: Any, of_tool: Callable[[Any], Any]) -> None:
        self._of_class, self._of_tool = of_class, of_tool

    def __get__(self, tool: object, owner: type) -> Any:
        return self._of_class if tool is None else self._of_tool(tool)


def signature_of(
    parameters: Sequence[Parameter], schemas: Schemas, returns: Any, extra_fields: Json | None
) -> inspect.Signature:
    arguments = [
        inspect.Parameter(
            parameter.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=_default(parameter),
            annotation=annotation_of(parameter.schema, schemas, bytes | IO[bytes] if parameter.binary else str),
        )
        for parameter in sorted(parameters, key=lambda parameter: not parameter.required)
    ]
    if extra_fields is not None:
        name = unique("fields", [parameter.name for parameter in parameters])
        annotation = annotation_of(extra_fields, schemas)
        arguments.append(inspect.Parameter(name, inspect.Parameter.VAR_KEYWORD, annotation=annotation))
    return inspect.Signature(arguments, return_annotation=returns)


def annotations_of(tool: Any) -> dict[str, Any]:
    signature = inspect.signature(tool)
    return {name: p.annotation for name, p in signature.parameters.items()} | {"return": signature.return_annotation}


def docstring_of(description: str, parameters: Sequence[Parameter]) -> str:
    lines = [
        textwrap.fill(f"{p.name}: {p.description}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for p in parameters
        if p.description
    ]
    return "\n".join([description, "", "Args:", *lines]) if lines else description


def annotation_of(schema: Json, schemas: Schemas, binary: Any = str, depth: int = 4) -> Any:
    schema = schemas.resolve(schema)
    if values := _literal_values(schema):
        return Literal[tuple(values)]
    if is_binary(schema):
        return binary
    if not depth:
        return Any
    options = [_annotation_of_type(kind, schema, schemas, binary, depth) for kind in types_of(schema)]
    if not options:
        branches = schema.get("anyOf", ())[:_LONGEST_LITERAL]
        options = [annotation_of(branch, schemas, binary, depth - 1) for branch in branches]
    return Any if not options or Any in options else reduce(operator.or_, options)


def _literal_values(schema: Json) -> list[Any]:
    values = allowed_values(schema)
    are_literals = all(type(value) in (str, int, bool, type(None)) for value in values)
    return values if are_literals and len(values) <= _LONGEST_LITERAL else []


def _annotation_of_type(kind: str, schema: Json, schemas: Schemas, binary: Any, depth: int) -> Any:
    if kind != "array":
        return _ANNOTATIONS[kind]
    return list[annotation_of(schema["items"], schemas, binary, depth - 1)]  # type: ignore[misc]


def _default(parameter: Parameter) -> Any:
    if parameter.required:
        return inspect.Parameter.empty
    return OMIT if parameter.default is None else parameter.default
