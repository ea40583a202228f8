"""How large a definition is when an SDK sends it."""

from typing import Any

from pydantic_core import to_json


def size_of(value: Any) -> int:
    """No fewer bytes than `json.dumps` makes of the value, with its spaces and escapes."""
    raw = to_json(value)
    if not raw.isascii():  # Most text is ASCII, and the writer that escapes the rest is half as fast.
        raw = to_json(value, ensure_ascii=True)
    return 2 * len(raw) - len(raw.translate(None, b",:"))  # Each of these two may be followed by a space.
