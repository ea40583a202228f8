"""A value as each `style` writes it: RFC 6570, and OpenAPI's additions to it."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from adapter._net.urls import as_target
from adapter._spec.model import Parameter, is_json
from adapter._wire.json_text import write_json

Escape = Callable[[str], str]
Pairs = list[tuple[str, str]]

DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_ESCAPED = {style: quote(delimiter) for style, delimiter in DELIMITERS.items()}
# Even with `allowReserved` these would end the value, turn into a space, or are not allowed in a query.
_STILL_ESCAPED = re.compile(r"[&+\[\]]")


def escaped(text: str) -> str:
    return text if text.isalnum() and text.isascii() else quote(text, safe="")


def as_text(value: Any) -> str:
    """One value. No style says how to write what is nested, and servers that take it take JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else write_json(value)


def flattened(items: list[Any], delimiter: str) -> list[Any]:
    return [delimiter.join(map(as_text, item)) if isinstance(item, list) else item for item in items]


def in_path(parameter: Parameter, value: Any) -> str:
    escape = _reserved_in_path if parameter.allow_reserved else escaped
    if parameter.style == "matrix":
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in as_pairs(parameter, value, escape))
    if parameter.style == "label":
        return "." + _listed(parameter, value, escape, "." if parameter.explode else ",")
    return _listed(parameter, value, escape, _ESCAPED.get(parameter.style or "", ","))


def in_header(parameter: Parameter, value: Any) -> str:
    if parameter.media_type and is_json(parameter.media_type):
        return write_json(value, ascii_only=True)
    return _listed(parameter, value, str, _plain_delimiter(parameter))


def in_query(parameter: Parameter, value: Any) -> Pairs:
    return as_pairs(parameter, value, _reserved_in_query if parameter.allow_reserved else escaped)


def in_cookies(parameter: Parameter, value: Any) -> Pairs:
    return as_pairs(parameter, value, str if parameter.style == "cookie" else _cookie_safe)


def as_pairs(parameter: Parameter, value: Any, escape: Escape) -> Pairs:
    """Names and values, escaped. As RFC 6570 has it, null and an empty array or object give none."""
    escape_name = str if escape in (str, _cookie_safe) else escaped
    name = escape_name(parameter.wire_name)
    if parameter.style is None:
        return [(name, escape(_as_content(parameter, value)))]
    if not isinstance(value, list | dict):
        return [] if value is None else [(name, escape(as_text(value)))]
    if parameter.style == "deepObject":
        return [(escape_name(key), escape(text)) for key, text in _bracketed(parameter.wire_name, value)]
    if parameter.explode:
        return [(escape_name(key), escape(text)) for key, text in _exploded(parameter.wire_name, value)]
    return _unexploded(parameter, name, value, escape)


def _unexploded(parameter: Parameter, name: str, value: Any, escape: Escape) -> Pairs:
    if not value:
        return []
    delimiter = _plain_delimiter(parameter) if escape is str else _ESCAPED.get(parameter.style or "", ",")
    return [(name, _listed(parameter, value, escape, delimiter))]


def _exploded(name: str, value: list[Any] | dict[str, Any]) -> Iterator[tuple[str, str]]:
    members = value if isinstance(value, dict) else {name: value}
    for key, member in members.items():
        items = member if isinstance(member, list) else [member]
        for item in items:
            if item is not None:
                yield key, as_text(item)


def _listed(parameter: Parameter, value: Any, escape: Escape, delimiter: str) -> str:
    if parameter.style is None:
        return escape(_as_content(parameter, value))
    if isinstance(value, list):
        return delimiter.join(escape(as_text(item)) for item in value if item is not None)
    if isinstance(value, dict):
        between = "=" if parameter.explode else delimiter
        members = ((key, member) for key, member in value.items() if member is not None)
        return delimiter.join(f"{escape(key)}{between}{escape(as_text(member))}" for key, member in members)
    return escape(as_text(value))


def _as_content(parameter: Parameter, value: Any) -> str:
    return write_json(value) if is_json(parameter.media_type or "") else as_text(value)


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """`deepObject` is defined for one level. Below it, this is what Stripe, Rails, PHP and qs read."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _bracketed(f"{name}[{key}]", member)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _bracketed(f"{name}[{index if isinstance(item, list | dict) else ''}]", item)
    elif value is not None:
        yield name, as_text(value)


def _plain_delimiter(parameter: Parameter) -> str:
    return DELIMITERS.get(parameter.style or "", ",")


def _reserved_in_query(text: str) -> str:
    return _STILL_ESCAPED.sub(lambda found: escaped(found[0]), as_target(text))


def _reserved_in_path(text: str) -> str:
    return re.sub(r"[?\[\]]", lambda found: escaped(found[0]), as_target(text))


def _cookie_safe(text: str) -> str:
    """Only what a cookie cannot hold is escaped, as many servers read one without decoding it."""
    return quote(text, safe="!#$&'()*+/:<=>?@[]^`{|}")
