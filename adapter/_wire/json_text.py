"""JSON text in which every number keeps its digits.

A number that a float would change is read as a `Decimal`, and a `Decimal` is written as a number.
"""

import json
import marshal
import math
import re
import secrets
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic_core import from_json, to_json

from adapter._collector import MANY_BYTES, paused_collector

# A float holds any 15 digits under an exponent of two digits. Looking for more is quickest once all digits are alike.
_DIGITS_ALIKE = bytes.maketrans(b"123456789.E+]} \t\r\n", b"0000000000e-,,,,,,")
_MANY_DIGITS = b"0" * 16
_LONG_EXPONENT = re.compile(rb"e(?<=0e)-?0{3,}+(?:,|$)")
_LARGEST_WITH_NOISE = 1e9


def read_json(text: str | bytes, *, allow_nan: bool = False) -> Any:
    """The value of JSON text. Raises `ValueError` for any other text."""
    content = text.encode() if isinstance(text, str) else text
    with paused_collector(is_large=len(content) > MANY_BYTES):
        value = from_json(content, allow_inf_nan=allow_nan, cache_strings="keys")  # Users' data is not to be kept.
        alike = content.translate(_DIGITS_ALIKE)
        if _MANY_DIGITS in alike or _LONG_EXPONENT.search(alike):
            return json.loads(content, parse_float=_exact_number)
    return value


def write_json(value: Any, *, indent: int | None = None, ascii_only: bool = False) -> str:
    """Compact JSON. NaN and the infinities, for which JSON has no numbers, are written as strings."""
    if _is_plain(value):
        return to_json(value, indent=indent, ensure_ascii=ascii_only, inf_nan_mode="strings").decode()
    # The writer puts a Decimal in quotes. A mark that no text can foresee tells it from a string.
    mark = secrets.token_hex(16)
    marked = to_json(_marked(value, mark), indent=indent, ensure_ascii=ascii_only, inf_nan_mode="strings").decode()
    return marked.replace(f'"{mark}<', "").replace(f'>{mark}"', "")


def _exact_number(text: str) -> float | Decimal:
    number = float(text)
    if repr(number) == text:
        return number
    # Many servers print every float with 17 digits, so that 19.99 arrives as 19.989999999999998.
    if abs(number) < _LARGEST_WITH_NOISE and format(number, ".17g") == text:
        return number
    try:
        exact = Decimal(text)
    except InvalidOperation as error:
        raise ValueError(f"the number {text:.40} is out of range") from error
    if math.isfinite(number) and Decimal(repr(number)) == exact:
        return number
    return exact


def _is_plain(value: Any) -> bool:
    """Whether it holds only built-in types. `marshal` refuses all others, far sooner than a walk would find one."""
    try:
        marshal.dumps(value, 2)
    except ValueError:
        return False
    return True


def _marked(value: Any, mark: str) -> Any:
    if isinstance(value, dict):
        return {key: _marked(member, mark) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_marked(item, mark) for item in value]
    if isinstance(value, Decimal) and value.is_finite():
        return f"{mark}<{value}>{mark}"
    return value
