"""What was written into a request or a header, as JSON values again.

openapi-core's own reading loses the `label` and `matrix` styles, exploded and nested objects and `spaceDelimited`,
and fails on a list of types. Text that is not of its schema's type stays text, for validation to refuse.
"""

import json
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from email import policy
from email.parser import BytesParser
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, unquote

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Body, Parameter, is_json
from adapter._spec.schemas import Schemas
from adapter._tools.values import property_of, shapes_of
from adapter._wire.styles import DELIMITERS
from adapter.testing._samples.formats import is_valid

Pairs: TypeAlias = list[tuple[str, Any]]
ABSENT: Any = object()
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")


def from_text(parameter: Parameter, text: str, schemas: Schemas) -> Any:
    """The value of a header, or of a path parameter that is still percent-encoded."""
    plain = unquote if parameter.location == "path" else str.strip
    if parameter.style == "matrix":
        pairs = [(plain(name), plain(value)) for name, _, value in (p.partition("=") for p in text.split(";")[1:])]
        return from_pairs(parameter, pairs, (), schemas)
    if parameter.style == "label" and not text.startswith("."):
        return ABSENT
    text = text[parameter.style == "label" :]
    delimiter = "." if parameter.style == "label" and parameter.explode else DELIMITERS.get(parameter.style or "", ",")
    pieces = [plain(piece) for piece in (text if delimiter in ".," else plain(text)).split(delimiter)]
    return _best(_readings(parameter, plain(text), pieces, schemas), parameter.schema, schemas)


def from_pairs(parameter: Parameter, pairs: Pairs, taken: Container[str], schemas: Schemas) -> Any:
    """The value of a parameter in a query, cookies or a form. `taken` are the names of the others there."""
    name, kinds = parameter.wire_name, _kinds(parameter.schema, schemas)
    own = [value for key, value in pairs if key == name]
    if parameter.binary:
        return ABSENT if not own else own if "array" in kinds else own[-1]
    if not own:
        members: Json = {}
        if parameter.style == "deepObject":
            members = _nested([(key[len(name) :], value) for key, value in pairs if key.startswith(name + "[")])
        elif parameter.style and parameter.explode and "object" in kinds:
            shapes = shapes_of(parameter.schema, schemas)
            declared = {key for shape in shapes for key in shape.get("properties", ())}
            members = _nested([(f"[{k}]", v) for k, v in pairs if (k in declared if declared else k not in taken)])
        return _typed(members, parameter.schema, schemas) if members else ABSENT
    if is_json(parameter.media_type or ""):
        return _json(own[-1])
    if parameter.explode or parameter.style is None:
        return _typed(own if len(own) > 1 else own[0], parameter.schema, schemas)
    pieces = own[-1].split(DELIMITERS.get(parameter.style, ","))
    return _best(_readings(parameter, own[-1], pieces, schemas), parameter.schema, schemas)


def from_form(body: Body, pairs: Pairs, schemas: Schemas) -> Json:
    """The fields of a form, those that the description does not know included."""
    texts = [(name, _as_text(value)) for name, value in pairs]
    fields = {
        name: from_pairs(p, pairs if p.binary else texts, body.fields, schemas) for name, p in body.fields.items()
    }
    spread = any(
        field.style and field.explode and "object" in _kinds(field.schema, schemas) for field in body.fields.values()
    )
    unknown = {} if spread else {name: value for name, value in texts if name.partition("[")[0] not in fields}
    return unknown | {name: value for name, value in fields.items() if value is not ABSENT}


def form_pairs(content: bytes, content_type: str) -> Pairs:
    if not content_type.lower().startswith("multipart/"):
        return parse_qsl(content.decode(errors="replace"), keep_blank_values=True)
    message = BytesParser(policy=policy.HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content)
    return [
        (str(part.get_param("name", header="content-disposition")), part.get_payload(decode=True) or b"")
        for part in message.iter_parts()
    ]


def _as_text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _readings(parameter: Parameter, whole: str, pieces: list[str], schemas: Schemas) -> Iterator[Any]:
    kinds = _kinds(parameter.schema, schemas)
    if is_json(parameter.media_type or ""):
        yield _json(whole)
    if parameter.style and "array" in kinds:
        yield _typed(pieces, parameter.schema, schemas)
    if parameter.style and "object" in kinds and (parameter.explode or len(pieces) % 2 == 0):
        exploded = (piece.partition("=")[::2] for piece in pieces)
        members = dict(exploded if parameter.explode else zip(pieces[::2], pieces[1::2], strict=True))
        yield _typed(members, parameter.schema, schemas)
    if not is_json(parameter.media_type or ""):
        yield _typed(whole, parameter.schema, schemas)


def _nested(pairs: Pairs) -> Any:
    """`[a][0]=x` and the like, as objects and arrays of text."""
    groups: dict[str, Pairs] = {}
    for key, value in pairs:
        step = _BRACKETED.match(key)
        groups.setdefault(step[1] if step else "", []).append((key[step.end() :] if step else "", value))
    if "" in groups:
        values = [value for _, value in groups[""]]
        return values if len(values) > 1 or pairs[0][0] else values[0]
    members = {key: _nested(group) for key, group in groups.items()}
    return list(members.values()) if members and list(members) == list(map(str, range(len(members)))) else members


def _typed(value: Any, schema: Json, schemas: Schemas) -> Any:
    """Text, or arrays and objects of text, in the types that the schema asks for."""
    shapes, kinds = shapes_of(schema, schemas), _kinds(schema, schemas)
    readings: list[Any]
    if isinstance(value, dict):
        readings = [
            {key: _typed(member, property_of([shape, *shapes], key), schemas) for key, member in value.items()}
            for shape in [shape for shape in shapes if "properties" in shape] or shapes[:1]
        ]
    elif isinstance(value, list):
        items = [shape["items"] for shape in shapes if "items" in shape] or [{}]
        readings = [[_typed(item, each, schemas) for item in value] for each in items]
    else:
        readings = [value] if "string" in kinds or not kinds else []
        if kinds != {"string"}:
            readings += [read] if (read := _json(value)) is not None and not isinstance(read, str | list) else []
        if "array" in kinds:
            items = [shape.get("items", {}) for shape in shapes if "array" in types_of(shape)]
            readings += [[_typed(value, each, schemas)] for each in items if not _kinds(each, schemas) & {"array"}]
            readings += [read, [read]] if isinstance(read := _json(value), list) else []
    return _best(iter(readings or [value]), schema, schemas)


def _best(readings: Iterator[Any], schema: Json, schemas: Schemas) -> Any:
    listed = list(readings)
    return next((value for value in listed if len(listed) == 1 or is_valid(value, schema, schemas)), listed[0])


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=int)
    return text


def _kinds(schema: Json, schemas: Schemas) -> set[str]:
    return {kind for shape in shapes_of(schema, schemas) for kind in types_of(shape)}
