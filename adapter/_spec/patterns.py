"""Whether Python can read a schema's regular expression."""

import re
import warnings
from functools import lru_cache

# Compiling takes from a tenth of a millisecond to several, so a pattern that is made of these parts is spared it.
_HEX = "[0-9A-Fa-f]"
_ESCAPE = rf"\\(?:[dDsSwWnrt]|u{_HEX}{{4}}|[^0-9A-Za-z])"
# Only the ranges and counts whose spelling shows that they ascend.
_RANGE = (
    "0-[0-9]|1-[1-9]|a-[a-z]|A-[A-Z]"
    rf"|(?:[ !]|\\u0{_HEX}{{3}})-\\u[1-9A-F]{_HEX}{{3}}|\\u[1-9A-E]{_HEX}{{3}}-\\uF{_HEX}{{3}}"
)
_REPEAT = r"(?:[*+?]|\{(?:[0-9]{1,9},?|[01],[1-9]|[0-9],[1-9][0-9]{1,8})\})\??"
_CLASS = rf"\[\^?+-?(?:{_RANGE}|{_ESCAPE}|[^-\\\[\]])++-?\]"
_SOUND_PART = re.compile(rf"(?:[^$^|*+?(){{\[\\]|{_ESCAPE}|{_CLASS})(?:{_REPEAT})?|[$^|]|(?<=\()\?:|(?<=\)){_REPEAT}")
_DEEPEST_GROUP = 4


@lru_cache(maxsize=4096)
def compiles(pattern: str) -> bool:
    if _is_plainly_sound(pattern):
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError):
        return False
    return True


def _is_plainly_sound(pattern: str) -> bool:
    rest = _SOUND_PART.sub("", pattern)
    for _ in range(_DEEPEST_GROUP):
        rest = rest.replace("()", "")
    return not rest
