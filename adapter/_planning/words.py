"""Names and sentences as words."""

import re
import unicodedata
from functools import lru_cache

LONGEST_INTENT = 4000
"""Characters past this many are not read."""

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Japanese, Chinese and Korean: scripts in which a space does not end every word."""

QUOTED = re.compile(
    r'"([^"]+)"|“([^“”]+)”|„([^„“”]+)[“”]|«\s?([^«»]*[^«»\s])\s?»|「([^「」]+)」|『([^『』]+)』|《([^《》]+)》|`([^`]+)`'
    r"|(?<![A-Za-z0-9À-ɏ])['‘](?!\s)((?:[^'‘’]|(?<=[A-Za-z])['’](?=[a-z]))+)['’](?![A-Za-z0-9])"
)

_FILLERS = """a about also am an and any are as at be been by can could do does for from had has have he help her his
how i if in into is it its just like ll m me my need of on or our please re s she should so some t than that the
their them then there these they this those to us ve want was we were what when which who will with would you your"""
FILLERS = frozenset(_FILLERS.split())

_SEAM = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")
_HEADING_END = re.compile(r"(?<=\w)\n\n")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|\]\([^()\s]{0,300}\)|[*`#\[]")
_RUN = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")


def spaced(name: str) -> str:
    """`getHTTPStatus_v2` as `get HTTP Status v2`."""
    return _SEAM.sub(" ", name).strip()


def opening(description: str | None, length: int) -> str:
    """The start of a description as plain text. It says what the thing is, and the rest says how to use it."""
    text = _HEADING_END.sub(". ", (description or "")[: 3 * length])
    return " ".join(_MARKUP.sub("", text).split())[:length]


def terms(text: str) -> list[str]:
    """What keyword search compares: stems, and pairs of characters in a script without spaces."""
    found = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced:
            found += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        elif word not in FILLERS:
            found.append(_stem(word))
    return found


@lru_cache(maxsize=2**14)
def _stem(word: str) -> str:
    """The start of a word, which serves most languages about as well as a stemmer for each."""
    return word if word.isdigit() else re.sub(r"(?<=...)(ies|es|s|e|y)$", "", word)[:5]
