"""A body's value as bytes in its media type."""

import secrets
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

from adapter._net.content import Content, joined
from adapter._spec.model import OCTET_STREAM, Body, Parameter, is_json, is_json_lines
from adapter._wire.charsets import encode_text
from adapter._wire.json_text import write_json
from adapter._wire.styles import Pairs, as_pairs, as_text, in_query
from adapter._wire.uploads import Upload, content_to_send, filename_for, listed_type, type_by_name

_Part: TypeAlias = tuple[bytes, Content]
"""The head and the content of one part of a multipart body."""
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "\\\\"})


def encode_body(body: Body, value: Any) -> tuple[str, Content]:
    """The `Content-Type` and the content. Raises `ValueError` for a value that this media type cannot hold."""
    if isinstance(value, Upload):
        return _raw_type(body, value), content_to_send(value)
    if body.with_files and _holds_file(value):
        body = body.with_files()
        value = _beside_a_file(body, value)
    if isinstance(value, list):
        return _encode_list(body, value)
    if body.encoding == "json":
        return body.media_type, write_json(value).encode()
    if body.encoding in ("text", "bytes"):
        return encode_text(as_text(value), body.media_type)
    if not isinstance(value, dict):
        raise ValueError(f"{body.media_type} needs an object of named values")
    if body.encoding == "form":
        return body.media_type, encode_form(value, body).encode()
    return _multipart(body, _named_parts(body, value))


def encode_form(value: dict[str, Any], body: Body | None = None) -> str:
    """An object as `application/x-www-form-urlencoded`."""
    pairs: Pairs = []
    for name, member in value.items():
        field = _field(body, name)
        for item in _items(field, member):
            pairs += _checked(field, in_query(field, item), body)
    return "&".join(f"{name}={text}" for name, text in pairs)


def _raw_type(body: Body, upload: Upload) -> str:
    return upload.media_type or listed_type(upload, body.listed_types) or body.media_type


def _holds_file(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    for member in value.values():
        items = member if isinstance(member, list) else [member]
        if any(isinstance(item, Upload) for item in items):
            return True
    return False


def _beside_a_file(form: Body, value: dict[str, Any]) -> dict[str, Any]:
    """Fields that were given for JSON, as a form holds them. There an empty part clears a field, as null does."""
    fields = dict(value)
    for name, member in value.items():
        if member == [] and not is_json(_field(form, name).media_type or ""):
            raise ValueError(f"{name} cannot be an empty list in a call that uploads a file: set it in another call")
        if member is None and _field(form, name).media_type is None:
            fields[name] = ""
    return fields


def _encode_list(body: Body, items: list[Any]) -> tuple[str, Content]:
    if body.encoding == "json":
        return body.list_type or body.media_type, write_json(items).encode()
    if body.positions:
        return _multipart(body, (_part(body.part_at(index), item) for index, item in enumerate(items)))
    if is_json_lines(body.media_type):
        start = "\x1e" if "json-seq" in body.media_type else ""
        return body.media_type, "".join(f"{start}{write_json(item)}\n" for item in items).encode()
    if body.encoding in ("text", "bytes"):
        return encode_text(as_text(items), body.media_type)
    raise ValueError(f"{body.media_type} needs an object of named values")


def _field(body: Body | None, name: str) -> Parameter:
    if body and name in body.fields:
        return body.fields[name]
    return Parameter(name, name, "field", False, {})


def _checked(field: Parameter, pairs: Pairs, body: Body | None) -> Pairs:
    """An exploded object's keys become names, and must not stand in for another field, which may be bound."""
    if body is None or field.style is None:
        return pairs
    for escaped_name, _ in pairs:
        name = unquote(escaped_name)
        if name != field.wire_name and name in body.fields:
            raise ValueError(f"the key {name!r} in {field.wire_name} is the name of another field")
    return pairs


def _items(field: Parameter, value: Any) -> list[Any]:
    """A property with no style is sent once for each item of an array, unless it is declared to be JSON."""
    if is_json(field.media_type or "") and not field.binary:
        return [value]
    if field.style is None and isinstance(value, list):
        return [item for item in value if item is not None]
    return [] if value is None else [value]


def _multipart(body: Body, parts: Iterable[_Part]) -> tuple[str, Content]:
    boundary = secrets.token_hex(16)
    pieces: list[Content] = []
    for head, content in parts:
        pieces += [f"--{boundary}\r\n".encode(), head, content, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return f"{body.media_type}; boundary={boundary}", joined(pieces)


def _named_parts(body: Body, value: dict[str, Any]) -> Iterator[_Part]:
    for name, member in value.items():
        field = _field(body, name)
        for item in _items(field, member):
            if field.style is None or isinstance(item, Upload):
                yield _part(field, item)
                continue
            for key, text in _checked(field, as_pairs(field, item, str), body):
                yield _head(key, None), text.encode()


def _part(field: Parameter, item: Any) -> _Part:
    listed = _listed_types(field)
    declared = next((name for name in listed if "*" not in name), None)
    if isinstance(item, Upload):
        return _file_part(field.wire_name, item, listed, declared)
    if declared is None and isinstance(item, list | dict):
        declared = "application/json"
    text = write_json(item) if is_json(declared or "") else as_text(item)
    return _head(field.wire_name, declared), text.encode()


def _listed_types(field: Parameter) -> list[str]:
    """`contentType` may list several types, and ranges such as `image/*`."""
    return [name.strip() for name in (field.media_type or "").split(",") if name.strip()]


def _file_part(name: str, upload: Upload, listed: list[str], declared: str | None) -> _Part:
    media_type = upload.media_type or listed_type(upload, listed) or declared or type_by_name(upload) or OCTET_STREAM
    return _head(name, media_type, filename_for(upload, name, media_type)), content_to_send(upload)


def _head(name: str, media_type: str | None, filename: str | None = None) -> bytes:
    """A part that is known by its position has no name."""
    lines = []
    if name:
        disposition = f'Content-Disposition: form-data; name="{name.translate(_IN_QUOTES)}"'
        if filename is not None:
            disposition += f'; filename="{filename.translate(_IN_QUOTES)}"'
        lines.append(disposition)
    if media_type:
        lines.append(f"Content-Type: {media_type}")
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode()
