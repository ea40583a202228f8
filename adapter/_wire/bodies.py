"""A body's value as bytes in its media type."""

import codecs
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic_core import to_json

from adapter._spec.model import Body, Parameter, is_json, is_json_lines
from adapter._wire.styles import Pairs, as_pairs, as_text, in_query

_CHARSET = re.compile(r"charset=\"?([\w.:-]+)", re.IGNORECASE)
_NO_CHARSETS = frozenset({"punycode", "idna", "unicode-escape", "raw-unicode-escape", "undefined"})
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "\\\\"})


class Upload(NamedTuple):
    """Raw bytes to send. Pass one for a binary argument to choose its file name and media type."""

    content: bytes
    filename: str | None = None
    media_type: str | None = None

    def __repr__(self) -> str:
        return f"<{len(self.content):,} bytes{f' named {self.filename!r}' if self.filename else ''}>"


def encode_body(body: Body, value: Any) -> tuple[str, bytes]:
    """The `Content-Type` and the content. Raises `ValueError` for a value that this media type cannot hold."""
    if isinstance(value, Upload):
        return value.media_type or body.media_type, value.content
    if body.encoding == "json":
        return body.media_type, to_json(value)
    if isinstance(value, list) and is_json_lines(body.media_type):
        start = b"\x1e" if "json-seq" in body.media_type else b""
        return body.media_type, b"".join(start + to_json(item) + b"\n" for item in value)
    if body.encoding in ("text", "bytes"):
        return _encode_text(body.media_type, as_text(value))
    if not isinstance(value, dict):
        raise ValueError(f"{body.media_type} needs an object of named values")
    if body.encoding == "form":
        return body.media_type, encode_form(value, body).encode()
    boundary = secrets.token_hex(16)
    parts = (part for name, member in value.items() for part in _parts(_field(body, name), member, body))
    content = b"".join(piece for part in parts for piece in (f"--{boundary}\r\n".encode(), *part, b"\r\n"))
    return f"{body.media_type}; boundary={boundary}", content + f"--{boundary}--\r\n".encode()


def encode_form(value: dict[str, Any], body: Body | None = None) -> str:
    pairs: Pairs = []
    for name, member in value.items():
        field = _field(body, name)
        for item in _items(field, member):
            pairs += _own(field, in_query(field, item), body)
    return "&".join(f"{name}={text}" for name, text in pairs)


def charset_of(media_type: str) -> str | None:
    """Python has codecs that are no charsets, some of which take quadratic time."""
    with suppress(LookupError):
        if (found := _CHARSET.search(media_type)) and codecs.lookup(found[1]).name not in _NO_CHARSETS:
            return found[1]
    return None


def _encode_text(media_type: str, text: str) -> tuple[str, bytes]:
    if charset := charset_of(media_type):
        try:
            return media_type, text.encode(charset)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"the body cannot be written in {charset}") from error
    needs_charset = media_type.startswith("text/") and not text.isascii()
    return media_type + "; charset=utf-8" * needs_charset, text.encode()


def _field(body: Body | None, name: str) -> Parameter:
    return (body and body.fields.get(name)) or Parameter(name, name, "field", False, {})


def _own(field: Parameter, pairs: Pairs, body: Body | None) -> Pairs:
    """An exploded object's keys become names, and must not stand in for another field, which may be bound."""
    for name, _ in pairs if body and field.style else ():
        if body and unquote(name) != field.wire_name and unquote(name) in body.fields:
            raise ValueError(f"the key {unquote(name)!r} in {field.wire_name} is the name of another field")
    return pairs


def _items(field: Parameter, value: Any) -> list[Any]:
    """A property with no style is sent once for each item of an array, unless it is declared to be JSON."""
    whole_json = is_json(field.media_type or "") and not field.binary
    if field.style is None and not whole_json and isinstance(value, list):
        return [item for item in value if item is not None]
    return [] if value is None and not whole_json else [value]


def _parts(field: Parameter, value: Any, body: Body) -> Iterator[tuple[bytes, bytes]]:
    for item in _items(field, value):
        if isinstance(item, Upload):
            import mimetypes

            guessed = mimetypes.guess_type(item.filename)[0] if item.filename else None
            media_type = item.media_type or _declared_type(field, guessed) or guessed or "application/octet-stream"
            yield _head(field.wire_name, media_type, item.filename or field.wire_name), item.content
        elif field.style is not None:
            yield from (
                (_head(name, None), text.encode()) for name, text in _own(field, as_pairs(field, item, str), body)
            )
        else:
            nested = "application/json" if isinstance(item, list | dict) else None
            yield (
                _head(field.wire_name, _declared_type(field, None) or nested),
                as_pairs(field, item, str)[0][1].encode(),
            )


def _declared_type(field: Parameter, guessed: str | None) -> str | None:
    """`contentType` may list several types, and ranges such as `image/*`."""
    listed = [name.strip() for name in (field.media_type or "").split(",") if name.strip()]
    if guessed and any(fnmatchcase(guessed, name) for name in listed):
        return guessed
    return next((name for name in listed if "*" not in name), None)


def _head(name: str, media_type: str | None, filename: str | None = None) -> bytes:
    head = f'Content-Disposition: form-data; name="{name.translate(_IN_QUOTES)}"'
    if filename is not None:
        head += f'; filename="{filename.translate(_IN_QUOTES)}"'
    if media_type:
        head += f"\r\nContent-Type: {media_type}"
    return f"{head}\r\n\r\n".encode()
