"""The Python values that a caller may pass, as JSON values."""

import base64
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from adapter._net.content import StreamedBody, content_of
from adapter._spec.document import Json
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.schemas import Schemas
from adapter._text import well_formed
from adapter._wire.requests import HEADER_VALUE
from adapter._wire.uploads import Upload, content_to_send
from adapter.limits import PARSER_DEPTH

_MOST_DIGITS = 1000
_AS_THEY_ARE = frozenset({int, bool, type(None)})
_UNCHANGING = frozenset({str, int, float, bool, bytes, type(None)})


class Unfit(ValueError):
    """A value has no JSON form. The message says why."""


def as_json(value: Any, schema: Json, schemas: Schemas, depth: int = 0) -> Any:
    """A copy of `value` made only of JSON's types. The schema settles what could be written in two ways."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _well_formed(value)
    if kind in _AS_THEY_ARE or (kind is float and schema.get("type") == "number" and math.isfinite(value)):
        return value
    if depth > PARSER_DEPTH // 2:
        raise Unfit(f"is nested more than {PARSER_DEPTH // 2} deep, or contains itself")
    if kind is list and "items" in schema:
        return _as_list(value, schema["items"], schemas, depth + 1)
    shapes = shapes_of(schema, schemas) if schema else []
    if kind is dict:
        return _as_object(value, shapes, schemas, depth + 1)
    if kind is list:
        return _as_list(value, items_of(shapes), schemas, depth + 1)
    return _converted(value, schema, shapes, schemas, depth + 1)


def _well_formed(text: str) -> str:
    if well_formed(text) != text:
        raise Unfit("holds half of a surrogate pair, which is not text")
    return text


def _converted(value: Any, schema: Json, shapes: list[Json], schemas: Schemas, depth: int) -> Any:
    if isinstance(value, Enum):
        return as_json(value.value, schema, schemas, depth)
    if isinstance(value, float | Decimal):
        return _number(value, {kind for shape in shapes for kind in types_of(shape)})
    if is_bytes(value):
        return _as_base64(value, shapes)
    if (members := _members(value)) is not None:
        return _as_object(members, shapes, schemas, depth)
    if isinstance(value, list | tuple | set | frozenset | range):
        return _as_list(value, items_of(shapes), schemas, depth)
    return as_json(_plain(value, shapes), schema, schemas, depth)


def _as_object(members: Mapping[Any, Any], shapes: list[Json], schemas: Schemas, depth: int) -> Json:
    return {
        _key(key, schemas): as_json(member, property_of(shapes, key), schemas, depth) for key, member in members.items()
    }


def _as_list(value: Any, items: Json, schemas: Schemas, depth: int) -> list[Any]:
    ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    return [as_json(item, items, schemas, depth) for item in ordered]


def _as_base64(value: Any, shapes: list[Json]) -> str:
    if shapes and not any(is_binary(shape) or is_base64(shape) for shape in shapes):
        raise Unfit("is binary data, which the API does not take here")
    return base64.b64encode(bytes(content_to_send(as_upload(value)))).decode()


def snapshot(value: Any) -> Any:
    """A copy that nobody else holds. An open file is read, as it can be only once."""
    if type(value) in _UNCHANGING:
        return value
    if isinstance(value, dict):
        return {key: snapshot(member) for key, member in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    is_open_file = callable(getattr(value.content if isinstance(value, Upload) else value, "read", None))
    return as_upload(value) if is_open_file else deepcopy(value)


def shapes_of(schema: Json, schemas: Schemas) -> list[Json]:
    """A schema and the branches of its choices, each once."""
    shapes, seen = [schemas.resolve(schema)], set()
    for shape in shapes:
        for branch in shape.get("anyOf") or shape.get("oneOf") or ():
            if (key := branch.get("$ref", id(branch))) not in seen:
                seen.add(key)
                shapes.append(schemas.resolve(branch))
    return shapes


def kinds_of(schema: Json, schemas: Schemas) -> set[str]:
    """The types that a schema and the branches of its choices name."""
    return {kind for shape in shapes_of(schema, schemas) for kind in types_of(shape)}


def property_of(shapes: list[Json], name: Any) -> Json:
    for shape in shapes:
        if name in shape.get("properties", ()):
            return shape["properties"][name]  # type: ignore[no-any-return]
    for shape in shapes:
        if isinstance(others := shape.get("additionalProperties"), dict):
            return others
    return {}


def items_of(shapes: list[Json]) -> Json:
    return next((shape["items"] for shape in shapes if "items" in shape), {})


def allowed_values(schema: Json) -> list[Any]:
    """The values of an `enum` or a `const`. Empty where the schema has neither."""
    return list(schema.get("enum", [schema["const"]] if "const" in schema else []))


def is_bytes(value: Any) -> bool:
    return isinstance(value, bytes | bytearray | memoryview | Upload) or callable(getattr(value, "read", None))


def files_in(value: Any) -> Iterator[Any]:
    """The bytes, open files and uploads anywhere in a value."""
    if is_bytes(value):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from files_in(member)


def as_upload(value: Any) -> Upload:
    """Bytes, an open file or an `Upload`, with its content ready to send. A string is never opened as a path."""
    if isinstance(value, Upload):
        return _ready(value)
    if not is_bytes(value):
        raise Unfit(f"must be bytes, a file opened with 'rb' or an Upload, not a {type(value).__name__}")
    try:
        content = content_of(value) if hasattr(value, "read") else bytes(value)
    except (OSError, ValueError) as error:
        raise Unfit(f"cannot be read: {error}") from error
    name = getattr(value, "name", None)
    return Upload(content, os.path.basename(name) if isinstance(name, str) else None)


def _ready(upload: Upload) -> Upload:
    if not HEADER_VALUE.fullmatch(upload.media_type or ""):
        raise Unfit("is an Upload whose media type is not printable ASCII")
    if isinstance(upload.content, bytes | StreamedBody):
        return upload
    if isinstance(upload.content, Upload) or not is_bytes(upload.content):
        raise Unfit("is an Upload whose content is not bytes or an open file")
    inner = as_upload(upload.content)
    return upload._replace(content=inner.content, filename=upload.filename or inner.filename)


def is_base64(schema: Json) -> bool:
    return schema.get("format") in ("byte", "base64") or schema.get("contentEncoding") == "base64"


def _number(value: float | Decimal, kinds: set[str]) -> Any:
    if not (value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)):
        raise Unfit(f"is {value}, which JSON cannot hold")
    if isinstance(value, Decimal):
        return _exact_number(value, kinds)
    if "integer" in kinds and "number" not in kinds and value.is_integer():
        return int(Decimal(repr(float(value))))  # int(1e23) is not 10**23.
    return float(value)


def _exact_number(value: Decimal, kinds: set[str]) -> Any:
    if abs(value.adjusted()) > _MOST_DIGITS:
        raise Unfit("is too large or too small a number")
    if "string" in kinds:
        return format(value, "f")
    if value == value.to_integral_value():
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else value


def _members(value: Any) -> Mapping[Any, Any] | None:
    """An object's members. A model's field that is None only because nobody set it is left out."""
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "model_fields_set") and isinstance(dumped := value.model_dump(by_alias=True), dict):
        return _without_unset(value, dumped)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        given = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: member for field, member in given if member is not None or field.default is not None}
    return None


def _without_unset(model: Any, dumped: Json) -> Json:
    for name, field in type(model).model_fields.items():
        key, member = field.serialization_alias or field.alias or name, getattr(model, name)
        if member is None and name not in model.model_fields_set:
            dumped.pop(key, None)
        elif key in dumped and _holds_models(member):
            dumped[key] = member
    return dumped


def _holds_models(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return hasattr(value, "model_fields_set") or any(map(_holds_models, members))


def _key(key: Any, schemas: Schemas) -> str:
    if type(key) is str and key.isascii():
        return key
    plain = as_json(key, {}, schemas)
    if type(plain) not in (str, int):
        raise Unfit(f"has the key {key!r:.40}, which is not text")
    return str(plain)


def _plain(value: Any, shapes: list[Json]) -> Any:
    if isinstance(value, datetime) and any(shape.get("format") == "date" for shape in shapes):
        value = value.date()
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, str | int):
        return "".join(value) if isinstance(value, str) else int(value)
    try:
        return to_jsonable_python(value)
    except (PydanticSerializationError, ValueError) as error:
        raise Unfit(f"is a {type(value).__name__}, which has no JSON form") from error
