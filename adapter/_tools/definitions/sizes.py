"""How large a definition is when an SDK sends it."""

from typing import Any

from pydantic_core import to_json


def as_ascii(value: Any) -> bytes:
    """Compact JSON. Most text is ASCII already, and the writer that escapes the rest is half as fast."""
    raw = to_json(value)
    return raw if raw.isascii() else to_json(value, ensure_ascii=True)


def measure(raw: bytes) -> int:
    """The size of compact ASCII JSON, with room for the spaces that `json.dumps` adds."""
    return len(raw) + raw.count(b",") + raw.count(b":")


def size_of(value: Any) -> int:
    """No fewer bytes than `json.dumps` makes of the value."""
    return measure(as_ascii(value))
