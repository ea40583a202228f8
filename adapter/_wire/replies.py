"""A reply's bytes as a value, by its content type. What the description promised plays no part."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from adapter._spec.model import essence, is_json, is_text
from adapter._spec.parsing import without_surrogates
from adapter._wire.charsets import decode_text
from adapter._wire.json_text import read_json

if TYPE_CHECKING:
    import httpx

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"(?:[^"\\]|\\.)*+")*+)')
_LINK_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s;,]*))')


@dataclass(frozen=True)
class Response:
    """A successful reply, from `tool.send`. `body` is what calling the tool returns."""

    status: int
    """The HTTP status code."""
    body: Any
    """The decoded content: a JSON value, `str`, `bytes`, or None where there is none."""
    raw_headers: list[tuple[bytes, bytes]] = field(repr=False)
    """The headers as they came, in order."""

    @cached_property
    def headers(self) -> httpx.Headers:
        """The headers, by their names in any case."""
        return as_headers(self.raw_headers)


def as_headers(raw_headers: list[tuple[bytes, bytes]]) -> httpx.Headers:
    import httpx

    return httpx.Headers(raw_headers)


def decode(content: bytes, content_type: str) -> Any:
    """A JSON value, text, bytes, or None for no content. What is not what it claims to be is kept as it came."""
    if not content:
        return None
    name = essence(content_type)
    if is_json(name) or (not name and content.startswith((b"{", b"["))):
        with suppress(ValueError):
            return _read_json(content, content_type)
    if not name:
        text = as_text(content)
    elif is_json(name) or is_text(name):
        text = _declared_text(content, content_type)
    else:
        return content
    return content if text is None else text


def as_text(content: bytes, content_type: str = "") -> str | None:
    """The text in a reply whose type does not say that it is text, or None where it holds anything else."""
    text = decode_text(content, content_type)
    if text.count("\ufffd") > len(text) // 20 or _CONTROLS.search(text) or text.startswith("%PDF-"):
        return None
    return text


def _read_json(content: bytes, content_type: str) -> Any:
    with suppress(ValueError):
        return read_json(content, allow_nan=True)
    # It may have a byte order mark, another charset, a bad byte or half a surrogate pair.
    encoding = json.detect_encoding(content)
    text = decode_text(content, content_type) if encoding == "utf-8" else content.decode(encoding, "replace")
    return read_json(without_surrogates(text), allow_nan=True)


def _declared_text(content: bytes, content_type: str) -> str | None:
    """A few bad bytes are borne. With many, the type or the charset is wrong, and only the bytes are of use."""
    text = decode_text(content, content_type)
    bad = text.count("\ufffd")
    if bad and ("\0" in text or bad > 1 + len(text) // 10 or bad == len(text)):
        return None
    return text


def next_link(header: str) -> str | None:
    """The target of `rel=next` in a `Link` header (RFC 8288)."""
    for target, parameters in _LINK.findall(header):
        relations = (
            quoted or bare for name, quoted, bare in _LINK_PARAMETER.findall(parameters) if name.lower() == "rel"
        )
        if "next" in next(relations, "").lower().split():
            return str(target)
    return None
