"""Names that Python and every model provider accept."""

import keyword
import re
import unicodedata
import zlib
from collections.abc import Container

MAX_LENGTH = 64
_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_]+")
_COMPARISONS = {"<=": "_lte", ">=": "_gte", "!=": "_ne", "<": "_lt", ">": "_gt"}
_COMPARISON = re.compile("|".join(_COMPARISONS))
_RESERVED = frozenset([*keyword.kwlist, "__debug__"])


def identifier(text: str, fallback: str = "") -> str:
    """`text` if it will do as a name, or else the nearest that will. `fallback` is for text with no Latin letters."""
    if text.isascii() and text.isidentifier() and len(text) <= MAX_LENGTH and text[:2] != "__":
        return text + "_" if text in _RESERVED else text
    return _nearest_identifier(text) or fallback


def _nearest_identifier(text: str) -> str:
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(character for character in decomposed if not unicodedata.combining(character))
    spelled = _COMPARISON.sub(lambda sign: _COMPARISONS[sign[0]], text)
    name = _NOT_ALLOWED.sub("_", spelled).strip("_")
    if name[:1].isdigit():
        name = "_" + name
    return _shortened(name + "_" if name in _RESERVED else name)


def unique(name: str, taken: Container[str], hint: str = "") -> str:
    """`name`, or else `name` with the hint or a number after it."""
    if name not in taken:
        return name
    if hint and (hinted := _shortened(f"{name}_{hint}")) not in taken:
        return hinted
    # Doubling, then halving, finds a free number in few steps even among thousands of equal names.
    low, high = 1, 2
    while _shortened(f"{name}_{high}") in taken:
        low, high = high, high * 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _shortened(f"{name}_{middle}") in taken else (low, middle)
    return _shortened(f"{name}_{high}")


def name_from_route(method: str, path: str) -> str:
    """`get_pets_by_id` for `GET /pets/{id}`."""
    return identifier(f"{method.lower()} {path.replace('{', ' by ')}")


def _shortened(name: str) -> str:
    """Both ends carry meaning, so the middle gives way to a checksum that keeps long names apart."""
    if len(name) <= MAX_LENGTH:
        return name
    return f"{name[:26].rstrip('_')}_{zlib.crc32(name.encode()) & 0xFFFFFF:06x}_{name[-30:].lstrip('_')}"
