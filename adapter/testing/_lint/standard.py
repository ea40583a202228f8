"""What OpenAPI forbids: by the official schema of each version, and by the rules that only its text states."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jsonschema_rs

from adapter._spec.api import Api
from adapter._spec.document import Json, list_of, object_of, text_of
from adapter._spec.parameters import name_of
from adapter._spec.paths import PLACEHOLDER
from adapter._spec.pointers import to_pointer
from adapter._text import shortened
from adapter.testing._contract.mismatches import brief
from adapter.testing._lint.findings import Fault

_VALUE = "\0value\0"
_PARAMETER_NAME = re.compile(r"\{[^{}=]*")
_HOMES = {
    "servers": "at the top level",
    **dict.fromkeys(("schemes", "host", "basePath"), "in the URLs of `servers`"),
    "version": "under `info`",
    "contact": "under `info`",
    "responses": "on the operation",
    "description": "in the schema, or on the parameter, request body or response",
}


def version_of(root: Json) -> str:
    stated = str(root.get("openapi", ""))[:3]
    if "swagger" in root and not stated:
        return "2.0"
    return stated if stated in ("3.1", "3.2") else "3.0"


def breaches(api: Api) -> Iterator[Fault]:
    root = api.document.root
    validator, keys = _official(version_of(root))
    causes = [cause for error in validator.iter_errors(root) for cause in _causes(error)]
    # A key whose value has a fault counts as not evaluated, and so seems to be unknown as well.
    above = {tuple(cause.instance_path[:end]) for cause in causes for end in range(len(cause.instance_path) + 1)}
    for cause in causes:
        yield from _worded(cause, version_of(root), keys, above)
    if version_of(root) != "2.0":
        yield from _repeated_paths(root)
    yield from _repeated_ids(api)
    yield from _repeated_parameters(api)
    yield from _undefined_variables(api)
    yield from _dangling_links(api)


@cache
def _official(version: str) -> tuple[Any, frozenset[str]]:
    """The validator, and every key that the version knows. The schemas come with openapi-core's own dependency."""
    spec = find_spec("openapi_spec_validator")  # Importing it would take longer than the whole check.
    assert spec and spec.origin
    schema = json.loads((Path(spec.origin).parent / f"resources/schemas/v{version}/schema.json").read_bytes())
    parts = [schema, *(schema.get("definitions") or schema["$defs"]).values()]
    keys = frozenset(key for part in parts for key in part.get("properties", ()))
    return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False, mask=_VALUE), keys


def _causes(error: Any) -> list[Any]:
    """The faults of the alternative that the author meant: one of the right kind, and with the fewest."""
    branches = getattr(error.kind, "context", None)
    if not branches or not all(branches):
        return [error]
    depth = len(error.instance_path)
    is_reference = isinstance(error.instance, dict) and "$ref" in error.instance

    def distance(causes: list[Any]) -> tuple[bool, int, int]:
        wants_reference = any(cause.kind.name == "required" and cause.kind.property == "$ref" for cause in causes)
        other_kind = sum(
            (cause.kind.name == "type" and len(cause.instance_path) == depth)
            or (cause.kind.name == "enum" and cause.instance_path[depth:] in (["in"], ["type"]))
            for cause in causes
        )
        return wants_reference and not is_reference, other_kind, len(causes)

    readings = [[cause for inner in branch for cause in _causes(inner)] for branch in branches]
    return min(readings, key=distance)


def _worded(error: Any, version: str, keys: frozenset[str], above: set[tuple[Any, ...]]) -> Iterator[Fault]:
    pointer, kind = to_pointer(*error.instance_path), error.kind.name
    standard = "Swagger 2.0" if version == "2.0" else f"OpenAPI {version}"
    if kind in ("additionalProperties", "unevaluatedProperties"):
        by_fix: dict[str, list[str]] = {}
        for key in error.kind.unexpected:
            if (*error.instance_path, key) not in above:
                by_fix.setdefault(_move(key, pointer, keys), []).append(key)
        for fix, named in by_fix.items():
            message = f"{standard} allows no {', '.join(f'`{key}`' for key in named[:8])} here."
            yield Fault("error", "standard", pointer, named[0], message, fix)
    elif kind == "required":
        message = f"`{error.kind.property}` is missing, and {standard} requires it."
        yield Fault("error", "standard", pointer, None, message, f"Add `{error.kind.property}`.")
    else:
        yield Fault("error", "standard", pointer, None, f"In {standard}, {shortened(_said(error), 300)}.", _fix(error))


def _said(error: Any) -> str:
    value = brief(error.instance, 60)
    if error.kind.name == "enum":
        return f"{value} is not one of {brief(error.kind.options, 200)}"
    if error.kind.name in ("not", "oneOf", "anyOf", "oneOfMultipleValid"):
        if isinstance(error.instance, dict):
            return f"the keys {brief(list(error.instance))} do not go together"
        return f"{value} is not allowed here"
    return str(error.message).replace(_VALUE, value)


def _fix(error: Any) -> str:
    if error.kind.name == "type" and "string" in error.kind.types and isinstance(error.instance, int | float):
        return "Put it in quotes."
    return _FIXES.get(error.kind.name, "Give it a value that the standard allows.")


_FIXES = {
    "type": "Give it a value of that type, or remove it.",
    "enum": "Use one of those values.",
    "minItems": "Fill it in, or remove it.",
    "minProperties": "Fill it in, or remove it.",
    "uniqueItems": "Remove what is repeated.",
    "not": "Keep only one of `example` and `examples`, and one of `schema` and `content`.",
    "oneOf": "Keep only one of `example` and `examples`, and one of `schema` and `content`.",
}


def _move(key: str, pointer: str, known: frozenset[str]) -> str:
    """What to do with a key that is not allowed where it stands."""
    in_schema = "/schema" in pointer or pointer.startswith("/definitions/")
    if fix := _misplacement(key, pointer, in_schema):
        return fix
    if key not in known:
        if meant := get_close_matches(key, sorted(known), n=1, cutoff=0.8):
            return f"Write `{meant[0]}`, if that is meant."
        if in_schema:
            return "Move it under `properties` if it is one of those, or start its name with `x-`."
    if pointer == "/components":
        return "Move it under `schemas` if it is one of those, or start its name with `x-`."
    return "Move it to where it belongs, remove it, or start its name with `x-`."


def _misplacement(key: str, pointer: str, in_schema: bool) -> str:
    if key.startswith("/"):
        return "Indent it as far as the other paths."
    if pointer == "/paths":
        return "Start a path with a slash."
    if pointer.rpartition("/")[0].endswith("/examples"):
        return "Put the example itself under `value`."
    if key == "examples" and in_schema:
        return "In a schema of this version, give one `example`."
    return f"Move it: it belongs {_HOMES[key]}." if key in _HOMES else ""


def _owners(api: Api) -> list[Json]:
    """Each path item and operation, once."""
    return list({id(node): node for operation in api.operations for node in (operation.item, operation.node)}.values())


def _undefined_variables(api: Api) -> Iterator[Fault]:
    for owner in (api.document.root, *_owners(api)):
        for server in list_of(owner, "servers"):
            if isinstance(server, dict):
                yield from _variables(server)


def _dangling_links(api: Api) -> Iterator[Fault]:
    ids = {operation.operation_id for operation in api.operations}
    for operation in api.operations:
        for response in operation.responses.values():
            for entry in object_of(response, "links").values():
                link = api.document.follow(entry) or {}
                name = text_of(link, "operationId")
                if name and name not in ids:
                    message = f"No operation has the operationId {name!r}."
                    yield Fault("error", "standard", link, "operationId", message, "Name one, or remove the link.")


def _variables(server: Json) -> Iterator[Fault]:
    variables = object_of(server, "variables")
    for name in PLACEHOLDER.findall(text_of(server, "url")):
        variable = object_of(variables, name)
        if name not in variables:
            message = f"The URL has {{{name}}}, which is not among its `variables`."
            yield Fault("error", "standard", server, "url", message, "Define it there, with a `default`.")
        elif (options := list_of(variable, "enum")) and variable.get("default", options[0]) not in options:
            yield Fault("advice", "standard", variable, "default", "The default is not in the `enum`.", "Add it there.")


def _repeated_paths(root: Json) -> Iterator[Fault]:
    paths = object_of(root, "paths")
    seen: dict[str, str] = {}
    for path in paths:
        # In `{name=shelves/*}`, what follows the name is a part of the path.
        first = seen.setdefault(_PARAMETER_NAME.sub("{", path), path)
        if first != path:
            message = f"This path differs from {first} only in the names of its parameters."
            yield Fault("error", "standard", paths, path, message, "Merge the two, under one set of names.")


def _repeated_ids(api: Api) -> Iterator[Fault]:
    ids: set[str | None] = set()
    for operation in api.operations:
        if operation.operation_id and operation.operation_id in ids:
            message = f"The operationId {operation.operation_id!r} is used twice."
            yield Fault("error", "standard", operation.pointer, "operationId", message, "Give each operation its own.")
        ids.add(operation.operation_id)


def _repeated_parameters(api: Api) -> Iterator[Fault]:
    for owner in _owners(api):
        nodes = [api.document.follow(entry) or {} for entry in list_of(owner, "parameters")]
        for (name, location), times in Counter((name_of(node), text_of(node, "in")) for node in nodes).items():
            if times > 1 and name:
                message = f"The {location} parameter {name!r} is declared {times} times."
                yield Fault("error", "standard", owner, "parameters", message, "Keep one.")
