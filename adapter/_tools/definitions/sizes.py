"""How large a definition is when an SDK sends it."""

from typing import Any

from pydantic_core import to_json


def size_of(value: Any) -> int:
    """No fewer bytes than `json.dumps` makes of the value, with its spaces and escapes."""
    raw = to_json(value)
    if not raw.isascii():  # Most text is ASCII, and the writer that escapes the rest is half as fast.
        raw = to_json(value, ensure_ascii=True)
    return len(raw) + raw.count(b",") + raw.count(b":")
