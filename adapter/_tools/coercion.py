"""What a model sent, coerced to what the tool takes wherever it can mean only one thing."""

import base64
import binascii
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

from adapter._spec.content.media_types import holds_bytes
from adapter._spec.document import Json
from adapter._spec.keywords import as_type, fits, types_of
from adapter._spec.model import Body, Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.validation import validator_for
from adapter._tools.values import is_bytes, property_of, shapes_of, snapshot
from adapter._wire.json_text import read_json
from adapter._wire.uploads import Upload, base_name
from adapter.errors import ArgumentError
from adapter.limits import PARSER_DEPTH

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)?((?:;[^;,]*)*),(.*)", re.DOTALL | re.IGNORECASE)
_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_EXACT_IN_A_FLOAT = 2**53
_HOW_TO_GIVE_A_FILE = (
    "must be the file's content as base64, not a path or plain text. To give its name and type too, write "
    "data:image/png;name=photo.png;base64,iVBORw0... or, for text, data:text/csv;name=list.csv,THE TEXT"
)


def read_arguments(tool: str, given: Mapping[str, Any] | str | bytes | None) -> Json:
    """A model's arguments, which providers hand over as JSON text or as a dict."""
    value: Any = given
    for _ in range(2):  # Some models encode them twice.
        if isinstance(value, str | bytes):
            try:
                value = read_json(value) if value.strip() else None
            except (ValueError, TypeError) as error:
                raise ArgumentError(tool, [f"the arguments are not valid JSON: {error}"]) from error
    if value is not None and not isinstance(value, Mapping):
        raise ArgumentError(tool, ["the arguments must be a JSON object of names and values"])
    return dict(value or {})


def coerce_arguments(
    tool: str, given: Json, parameters: Sequence[Parameter], schemas: Schemas, body: Body | None
) -> Json:
    """The arguments under the tool's own names and in its types. Raises `ArgumentError` for an unreadable file."""
    by_name = {parameter.name: parameter for parameter in parameters}
    coerced: Json = {}
    for name, value in given.items():
        parameter = by_name.get(name) or _by_wire_name(name, parameters, given)
        if parameter is None and body is not None:
            parameter = body.extra_field(name)
        if parameter is None:
            coerced[name] = value
        elif value is not None or _takes_null(parameter.schema, schemas):
            try:
                coerced[parameter.name] = _argument(value, parameter, schemas, body)
            except _Unreadable as error:
                raise ArgumentError(tool, [f"{parameter.name}: {error}"]) from error
    return coerced


class _Unreadable(ValueError):
    """What a model gave cannot be sent as it meant it. The message says why."""


def _by_wire_name(name: str, parameters: Sequence[Parameter], given: Json) -> Parameter | None:
    named = [parameter for parameter in parameters if parameter.wire_name == name]
    return named[0] if len(named) == 1 and named[0].name not in given else None


def _argument(value: Any, parameter: Parameter, schemas: Schemas, body: Body | None) -> Any:
    if parameter.binary:
        return _files(_coerced(snapshot(value), parameter.schema, schemas, 0))
    value = _coerced(value, parameter.schema, schemas, 0)
    if parameter.accepts_file and isinstance(value, str) and _DATA_URL.match(value):
        return _files(value)
    if parameter.location == "body" and body is not None:
        return _with_files(value, parameter, schemas, body)
    return value


def _with_files(value: Any, parameter: Parameter, schemas: Schemas, body: Body) -> Any:
    """A whole multipart body, with the parts that are files decoded."""
    if body.positions and isinstance(value, list):
        return [_files(item) if body.part_at(index).binary else item for index, item in enumerate(value)]
    if body.encoding == "multipart" and isinstance(value, dict):
        shapes = shapes_of(parameter.schema, schemas)
        return value | {key: _files(value[key]) for key in value if holds_bytes(property_of(shapes, key), schemas)}
    return value


def _coerced(value: Any, schema: Json, schemas: Schemas, depth: int) -> Any:
    if depth > PARSER_DEPTH // 2:
        return value
    resolved = schemas.resolve(schema)
    if resolved.get("type", "") != _TYPE_NAMES.get(type(value)):
        value = _in_type(value, resolved, schemas)
    value = _coerced_within(value, resolved, schemas, depth)
    branches = resolved.get("anyOf") or resolved.get("oneOf")
    return _coerced_choice(value, schema, branches, schemas, depth) if branches else value


def _coerced_within(value: Any, schema: Json, schemas: Schemas, depth: int) -> Any:
    if isinstance(value, str) and "enum" in schema:
        return _in_enum(value, schema["enum"])
    if isinstance(value, list) and "items" in schema and "prefixItems" not in schema:
        return [_coerced(item, schema["items"], schemas, depth + 1) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        return _coerced_object(value, schema, schemas, depth)
    return value


def _in_type(value: Any, schema: Json, schemas: Schemas) -> Any:
    kinds = types_of(schema)
    value = _exact(value, kinds)
    # `true` for text may be "true", "yes" or "True", and 1.50 was not "1.5": only whole numbers become text.
    if not (isinstance(value, bool | float) and "string" in kinds and "integer" not in kinds):
        value = as_type(value, kinds)
    return _in_list(value, schema, schemas) if "array" in kinds else value


def _exact(value: Any, kinds: list[str]) -> Any:
    """A long number that came as text keeps its digits."""
    if isinstance(value, float) and abs(value) >= _EXACT_IN_A_FLOAT and kinds and "number" not in kinds:
        _refuse_if_rounded(value)
    if isinstance(value, str) and "number" in kinds and "string" not in kinds:
        with suppress(ValueError):
            if isinstance(number := read_json(value), Decimal):
                return number
    return value


def _in_list(value: Any, schema: Json, schemas: Schemas) -> Any:
    """One item as a list of one. Text with commas could be one item or several."""
    if not isinstance(value, str | int | float | Decimal):
        return value
    is_lone_item = not fits(value, types_of(schema)) and ("," not in str(value) or _DATA_URL.match(str(value)))
    return [value] if is_lone_item and "array" not in types_of(schemas.resolve(schema["items"])) else value


def _refuse_if_rounded(value: float) -> None:
    """An SDK that hands over parsed arguments may have rounded a long id. A round number is taken as meant."""
    if len(Decimal(repr(value)).normalize().as_tuple().digits) > 15:
        raise _Unreadable(f"{value!r} may have lost digits on its way: give it as a string of digits")


def _in_enum(value: str, options: list[Any]) -> Any:
    if value in options:
        return value
    alike = [option for option in options if str(option).casefold() == value.casefold()]
    return alike[0] if len(alike) == 1 else value


def _coerced_object(value: Json, schema: Json, schemas: Schemas, depth: int) -> Json:
    coerced = {}
    for name, member in value.items():
        child = property_of([schema], name)
        # Strict mode makes a model write null for what it leaves out.
        if member is not None or name not in schema["properties"] or _takes_null(child, schemas):
            coerced[name] = _coerced(member, child, schemas, depth + 1)
    return coerced


def _coerced_choice(value: Any, schema: Json, branches: list[Json], schemas: Schemas, depth: int) -> Any:
    if depth > 24:
        return value
    # An open object accepts the others' properties unseen, so the branch that names them all is the one that is meant.
    naming = _branches_naming(value, branches, schemas)
    if any(_is_valid(value, branch, schemas) for branch in naming or [schema]):
        return value
    for branch in naming or branches:
        candidate = _coerced(value, branch, schemas, depth + 4)
        if candidate != value and _is_valid(candidate, schema, schemas):
            return candidate
    return value


def _branches_naming(value: Any, branches: list[Json], schemas: Schemas) -> list[Json]:
    if not isinstance(value, dict) or not value:
        return []
    return [branch for branch in branches if value.keys() <= schemas.resolve(branch).get("properties", {}).keys()]


def _takes_null(schema: Json, schemas: Schemas) -> bool:
    kinds = types_of(schemas.resolve(schema))
    return "null" in kinds if kinds else _is_valid(None, schema, schemas)


def _is_valid(value: Any, schema: Json, schemas: Schemas) -> bool:
    with suppress(ValueError):
        return not schema or bool(validator_for(schema, schemas).is_valid(value))
    return False


def _files(value: Any) -> Any:
    """Base64, or a `data:` URL that may also give a name and a type, as what is sent."""
    if isinstance(value, list):
        return [_files(item) for item in value]
    if value is None or is_bytes(value):
        return value
    if not isinstance(value, str):
        raise _Unreadable(_HOW_TO_GIVE_A_FILE)
    url = _DATA_URL.fullmatch(value)
    return _from_base64(value) if url is None else _from_data_url(url)


def _from_data_url(url: re.Match[str]) -> Upload:
    settings = [setting.strip().partition("=") for setting in url[2].split(";")]
    named = {key.lower(): unquote(text.strip('"')) for key, _, text in settings}
    content = _from_base64(url[3]) if "base64" in named else unquote_to_bytes(url[3].encode(errors="replace"))
    media_type = url[1] if url[1] and url[1].isascii() else None
    return Upload(content, base_name(named.get("name") or named.get("filename") or ""), media_type)


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()).replace("-", "+").replace("_", "/"), validate=True)
    except (binascii.Error, ValueError) as error:
        raise _Unreadable(_HOW_TO_GIVE_A_FILE) from error
