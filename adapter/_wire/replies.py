"""A reply's bytes as a value, by its content type. What the description promised plays no part."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from adapter._spec.model import essence, is_json, is_text
from adapter._spec.parsing import paused_collector, without_surrogates
from adapter._wire.bodies import charset_of

if TYPE_CHECKING:
    import httpx

_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"(?:[^"\\]|\\.)*+")*+)')
_LINK_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s;,]*))')


@dataclass(frozen=True)
class Response:
    """A successful reply. `body` is what calling the tool returns."""

    status: int
    body: Any
    raw_headers: list[tuple[bytes, bytes]] = field(repr=False)

    @cached_property
    def headers(self) -> httpx.Headers:
        return as_headers(self.raw_headers)


def as_headers(raw_headers: list[tuple[bytes, bytes]]) -> httpx.Headers:
    import httpx

    return httpx.Headers(raw_headers)


def decode(content: bytes, content_type: str) -> Any:
    """A JSON value, text, bytes, or None for no content. What is not what it claims to be is kept as it came."""
    if not content:
        return None
    name = essence(content_type)
    charset = charset_of(content_type) if ";" in content_type else None
    if is_json(name) or (not name and content[:1] in b"{["):
        with suppress(ValueError), paused_collector():
            return from_json(content, cache_strings="keys")  # The values are users' data, not to be kept.
        with suppress(ValueError, LookupError):  # A byte order mark, another charset, or half a surrogate pair.
            text = content.decode(charset or json.detect_encoding(content)).removeprefix("\ufeff")
            return from_json(without_surrogates(text))
    elif name and not is_text(name):
        return content
    try:
        return content.decode(charset or "utf-8").removeprefix("\ufeff")
    except (LookupError, ValueError):
        with suppress(UnicodeError):
            return content.decode("utf-8-sig")
        return content


def next_link(header: str) -> str | None:
    """The target of `rel=next` in a `Link` header (RFC 8288)."""
    for target, parameters in _LINK.findall(header):
        relations = (
            quoted or bare for name, quoted, bare in _LINK_PARAMETER.findall(parameters) if name.lower() == "rel"
        )
        if "next" in next(relations, "").lower().split():
            return str(target)
    return None
