"""What was written into a request or a header, as JSON values again.

openapi-core's own reading loses the `label` and `matrix` styles, exploded and nested objects and `spaceDelimited`,
and fails on a list of types. Text that is not of its schema's type stays text, for validation to refuse.
"""

import json
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from email import policy
from email.parser import BytesParser
from functools import partial
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter, is_json
from adapter._spec.schemas import Schemas
from adapter._tools.values import kinds_of, property_of, shapes_of
from adapter._wire.styles import DELIMITERS
from adapter.testing._samples.formats import is_valid

Pairs: TypeAlias = list[tuple[str, Any]]
ABSENT: Any = object()
"""No value was sent."""
UNREADABLE: Any = object()
"""A body that no schema can judge, such as an image or XML."""
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")


class Part(NamedTuple):
    """One value of a form."""

    name: str
    content: bytes
    is_file: bool


def from_text(parameter: Parameter, text: str, schemas: Schemas) -> Any:
    """The value of a header, or of a path parameter that is still percent-encoded."""
    plain = unquote if parameter.location == "path" else str.strip
    if parameter.style == "matrix":
        written = [pair.partition("=") for pair in text.split(";")[1:]]
        return from_pairs(parameter, [(plain(name), plain(value)) for name, _, value in written], (), schemas)
    delimiter = DELIMITERS.get(parameter.style or "", ",")
    if parameter.style == "label":
        if not text.startswith("."):
            return ABSENT
        text = text[1:]
        delimiter = "." if parameter.explode else ","
    # A dot or a comma within a value is escaped. The other delimiters are themselves escaped.
    pieces = text.split(delimiter) if delimiter in ".," else plain(text).split(delimiter)
    return _from_delimited(parameter, plain(text), list(map(plain, pieces)), schemas)


def from_pairs(parameter: Parameter, pairs: Pairs, taken: Container[str], schemas: Schemas) -> Any:
    """The value of a parameter in a query, cookies or a form. `taken` are the names of the others there."""
    own = [value for name, value in pairs if name == parameter.wire_name]
    if not own:
        members = _spread_members(parameter, pairs, taken, schemas)
        return _typed(_nested(members), parameter.schema, schemas) if members else ABSENT
    if parameter.binary:
        return own if "array" in kinds_of(parameter.schema, schemas) else own[-1]
    return _from_repeated(parameter, own, schemas)


def from_form(fields: Mapping[str, Parameter], parts: list[Part], schemas: Schemas) -> Json:
    """The fields of a form, those that the description does not know included."""
    texts = [(part.name, part.content.decode(errors="replace")) for part in parts]
    form = {}
    if not any(_is_spread(field, schemas) for field in fields.values()):
        form = {name: text for name, text in texts if name.partition("[")[0] not in fields}
    for name, field in fields.items():
        files = _files_for(field, parts, schemas)
        value = from_pairs(field._replace(binary=bool(files)), files or texts, fields, schemas)
        if value is not ABSENT:
            form[name] = value
    return form


def form_parts(content: bytes, content_type: str) -> list[Part]:
    """The parts of a form, be it URL-encoded or multipart."""
    if not content_type.lower().startswith("multipart/"):
        pairs = parse_qsl(content.decode(errors="replace"), keep_blank_values=True)
        return [Part(name, text.encode(), False) for name, text in pairs]
    parse = partial(BytesParser(policy=policy.HTTP).parsebytes, headersonly=True)
    boundary = parse(f"Content-Type: {content_type}".encode()).get_boundary("")
    parts = []
    # Given the whole body, the parser would also take apart a file that is an e-mail or has parts of its own.
    for written in (b"\r\n" + content).split(f"\r\n--{boundary}".encode())[1:-1]:
        part = parse(written.lstrip())
        name, payload = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        parts.append(Part(str(name), payload if isinstance(payload, bytes) else b"", part.get_filename() is not None))
    return parts


def property_names(schema: Json, schemas: Schemas) -> set[str]:
    """Those of a schema and of each of its alternatives."""
    return {name for shape in shapes_of(schema, schemas) for name in shape.get("properties", ())}


def _files_for(field: Parameter, parts: list[Part], schemas: Schemas) -> Pairs:
    """Django declares a file as text, so a part with a file name is one there too."""
    own = [part for part in parts if part.name == field.wire_name]
    may_be_file = kinds_of(field.schema, schemas) <= {"string", "null"}
    return [(part.name, part.content) for part in own if field.binary or (may_be_file and part.is_file)]


def _is_spread(parameter: Parameter, schemas: Schemas) -> bool:
    """Whether it is an object whose members are written under their own names."""
    return bool(parameter.style) and parameter.explode and "object" in kinds_of(parameter.schema, schemas)


def _spread_members(parameter: Parameter, pairs: Pairs, taken: Container[str], schemas: Schemas) -> Pairs:
    """The pairs that belong to an object, each named as `[member]`."""
    if parameter.style == "deepObject":
        own = parameter.wire_name
        return [(name.removeprefix(own), value) for name, value in pairs if name.startswith(own + "[")]
    if not _is_spread(parameter, schemas):
        return []
    if declared := property_names(parameter.schema, schemas):
        return [(f"[{name}]", value) for name, value in pairs if name in declared]
    return [(f"[{name}]", value) for name, value in pairs if name not in taken]


def _from_repeated(parameter: Parameter, texts: list[str], schemas: Schemas) -> Any:
    if is_json(parameter.media_type or ""):
        return _json(texts[-1])
    if parameter.explode or parameter.style is None:
        return _typed(texts if len(texts) > 1 else texts[0], parameter.schema, schemas)
    return _from_delimited(parameter, texts[-1], texts[-1].split(DELIMITERS.get(parameter.style, ",")), schemas)


def _from_delimited(parameter: Parameter, whole: str, pieces: list[str], schemas: Schemas) -> Any:
    if is_json(parameter.media_type or ""):
        return _json(whole)
    kinds = kinds_of(parameter.schema, schemas) if parameter.style else set()
    readings: list[Any] = []
    if "array" in kinds:
        readings.append(pieces)
    if "object" in kinds:
        readings += _as_objects(pieces, parameter.explode)
    typed = [_typed(reading, parameter.schema, schemas) for reading in (*readings, whole)]
    return _best(typed, parameter.schema, schemas)


def _as_objects(pieces: list[str], explode: bool) -> list[Json]:
    """The object that the pieces spell, if they do."""
    if explode:
        return [dict(piece.partition("=")[::2] for piece in pieces)]
    if len(pieces) % 2:
        return []
    return [dict(zip(pieces[::2], pieces[1::2], strict=True))]


def _nested(pairs: Pairs) -> Any:
    """`[a][0]=x` and the like, as objects and arrays of text."""
    groups: dict[str, Pairs] = {}
    for key, value in pairs:
        if step := _BRACKETED.match(key):
            groups.setdefault(step[1], []).append((key[step.end() :], value))
        else:
            groups.setdefault("", []).append(("", value))
    if "" in groups:
        values = [value for _, value in groups[""]]
        is_list = len(values) > 1 or pairs[0][0]
        return values if is_list else values[0]
    members = {key: _nested(group) for key, group in groups.items()}
    if list(members) == list(map(str, range(len(members)))):
        return list(members.values())
    return members


def _typed(value: Any, schema: Json, schemas: Schemas) -> Any:
    """Text, or arrays and objects of text, in the types that the schema asks for."""
    shapes = shapes_of(schema, schemas)
    readings: list[Any]
    if isinstance(value, dict):
        readings = _object_readings(value, shapes, schemas)
    elif isinstance(value, list):
        item_schemas = [shape["items"] for shape in shapes if "items" in shape]
        readings = [[_typed(item, each, schemas) for item in value] for each in item_schemas]
    else:
        readings = _scalar_readings(value, kinds_of(schema, schemas)) + _array_readings(value, shapes, schemas)
    return _best(readings or [value], schema, schemas)


def _object_readings(members: Json, shapes: list[Json], schemas: Schemas) -> list[Any]:
    objects = [shape for shape in shapes if "properties" in shape] or shapes[:1]
    return [
        {name: _typed(member, property_of([shape, *shapes], name), schemas) for name, member in members.items()}
        for shape in objects
    ]


def _scalar_readings(text: str, kinds: set[str]) -> list[Any]:
    readings: list[Any] = []
    if "string" in kinds or not kinds:
        readings.append(text)
    if kinds != {"string"}:
        value = _json(text)
        if not isinstance(value, str | list | None):
            readings.append(value)
    return readings


def _array_readings(text: str, shapes: list[Json], schemas: Schemas) -> list[Any]:
    """One text as an array of one item, or as the JSON of an array."""
    item_schemas = [shape.get("items", {}) for shape in shapes if "array" in types_of(shape)]
    readings = [[_typed(text, each, schemas)] for each in item_schemas if "array" not in kinds_of(each, schemas)]
    if item_schemas and isinstance(value := _json(text), list):
        readings += [value, [value]]
    return readings


def _best(readings: list[Any], schema: Json, schemas: Schemas) -> Any:
    if len(readings) == 1:
        return readings[0]
    return next((value for value in readings if is_valid(value, schema, schemas)), readings[0])


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=int)
    return text
