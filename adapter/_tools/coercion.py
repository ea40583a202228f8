"""What a model sent, with the slips that can mean only one thing put right."""

import base64
import binascii
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from adapter._spec.bodies import holds_bytes
from adapter._spec.document import Json
from adapter._spec.keywords import as_type, fits, types_of
from adapter._spec.model import Body, Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.validation import validator_for
from adapter._tools.values import property_of, shapes_of, snapshot
from adapter.errors import ArgumentError
from adapter.limits import PARSER_DEPTH


def read_arguments(tool: str, given: Mapping[str, Any] | str | bytes | None) -> Json:
    """A model's arguments, which providers hand over as JSON text or as a dict."""
    value: Any = given
    for _ in range(2):  # Some models encode them twice.
        if isinstance(value, str | bytes):
            try:
                value = from_json(value, allow_inf_nan=False) if value.strip() else None
            except (ValueError, TypeError) as error:
                raise ArgumentError(tool, [f"the arguments are not valid JSON: {error}"]) from error
    if value is not None and not isinstance(value, Mapping):
        raise ArgumentError(tool, ["the arguments must be a JSON object of names and values"])
    return dict(value or {})


def coerce_arguments(
    tool: str, given: Json, parameters: Sequence[Parameter], schemas: Schemas, body: Body | None
) -> Json:
    by_name = {parameter.name: parameter for parameter in parameters}
    wire_names = [parameter.wire_name for parameter in parameters]
    mended: Json = {}
    for name, value in given.items():
        if name not in by_name and wire_names.count(name) == 1 and parameters[wire_names.index(name)].name not in given:
            name = parameters[wire_names.index(name)].name
        parameter = by_name.get(name)
        if parameter is None:
            mended[name] = value
        elif value is not None or _takes_null(parameter.schema, schemas):
            value = _mended(snapshot(value) if parameter.binary else value, parameter.schema, schemas, 0)
            if parameter.binary:
                value = _decoded(tool, name, value)
            elif parameter.location == "body" and body and body.encoding == "multipart" and isinstance(value, dict):
                shapes = shapes_of(parameter.schema, schemas)
                files = {key for key in value if holds_bytes(property_of(shapes, key), schemas)}
                value = {key: _decoded(tool, key, part) if key in files else part for key, part in value.items()}
            mended[name] = value
    return mended


def _mended(value: Any, schema: Json, schemas: Schemas, depth: int) -> Any:
    if depth > PARSER_DEPTH // 2:
        return value
    resolved = schemas.resolve(schema)
    kinds = types_of(resolved)
    # `true` for text may be "true", "yes" or "True", and 1.50 was not "1.5": only whole numbers become text.
    if not (isinstance(value, bool | float) and "string" in kinds and "integer" not in kinds):
        value = as_type(value, kinds)
    is_lone_item = isinstance(value, str | int | float) and "," not in str(value) and not fits(value, kinds)
    if is_lone_item and "array" in kinds and "array" not in types_of(schemas.resolve(resolved["items"])):
        value = [value]
    if isinstance(value, str) and value not in resolved.get("enum", [value]):
        alike = [option for option in resolved["enum"] if str(option).casefold() == value.casefold()]
        value = alike[0] if len(alike) == 1 else value
    elif isinstance(value, list) and "items" in resolved and "prefixItems" not in resolved:
        value = [_mended(item, resolved["items"], schemas, depth + 1) for item in value]
    elif isinstance(value, dict) and "properties" in resolved:
        value = _mended_object(value, resolved, schemas, depth)
    branches = resolved.get("anyOf") or resolved.get("oneOf")
    return _mended_choice(value, schema, branches, schemas, depth) if branches else value


def _mended_object(value: Json, schema: Json, schemas: Schemas, depth: int) -> Json:
    mended = {}
    for name, member in value.items():
        child = property_of([schema], name)
        # Strict mode makes a model write null for what it leaves out.
        if member is not None or name not in schema["properties"] or _takes_null(child, schemas):
            mended[name] = _mended(member, child, schemas, depth + 1)
    return mended


def _mended_choice(value: Any, schema: Json, branches: list[Json], schemas: Schemas, depth: int) -> Any:
    if depth > 24:
        return value
    # An open object accepts the others' properties unseen, so the branch that names them all is the one that is meant.
    keys = value.keys() if isinstance(value, dict) else None
    naming = [branch for branch in branches if keys and keys <= schemas.resolve(branch).get("properties", {}).keys()]
    if any(_is_valid(value, branch, schemas) for branch in naming or [schema]):
        return value
    for branch in naming or branches:
        candidate = _mended(value, branch, schemas, depth + 4)
        if candidate != value and _is_valid(candidate, schema, schemas):
            return candidate
    return value


def _takes_null(schema: Json, schemas: Schemas) -> bool:
    kinds = types_of(schemas.resolve(schema))
    return "null" in kinds if kinds else _is_valid(None, schema, schemas)


def _is_valid(value: Any, schema: Json, schemas: Schemas) -> bool:
    with suppress(ValueError):
        return not schema or bool(validator_for(schema, schemas).is_valid(value))
    return False


def _decoded(tool: str, name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(tool, name, item) for item in value]
    if not isinstance(value, str):
        return value
    encoded = value.partition(";base64,")[2] if value.startswith("data:") else value
    try:
        return base64.b64decode("".join(encoded.split()).replace("-", "+").replace("_", "/"), validate=True)
    except (binascii.Error, ValueError) as error:
        raise ArgumentError(
            tool, [f"{name}: must be the file's content as base64, not a path or plain text"]
        ) from error
