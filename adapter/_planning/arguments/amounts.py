"""Numbers as people write them: in digits or in words, and with their units."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from adapter._planning.reading.intent import folded
from adapter._planning.reading.word_lists import headings_of
from adapter._planning.words import UNSPACED

_FRACTIONS = {"half an": "0.5", "half a": "0.5", "a quarter of an": "0.25", "an": "1", "a": "1"}
_FRACTION = re.compile(rf"(?:{'|'.join(_FRACTIONS)})\b")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_DIGITS = re.compile(r"-?[0-9][0-9.,]{0,30}")


class Amount(NamedTuple):
    number: Decimal
    unit: str | None
    """A heading of units.txt."""


def read_amount(text: str, before: str = "", after: str = "") -> Amount | None:
    """The one number in `text`. Its unit may also stand just `before` or `after` the text."""
    units = headings_of("units.txt")
    text = _ORDINAL_ENDING.sub("", folded(text))
    if half := re.search(r"\bhalf $", folded(before)):
        text = half[0] + text
    pieces = _pieces().findall(text)
    places = [place for place, piece in enumerate(pieces) if _is_numeric(piece)]
    if not places:
        return _one_unit(pieces, text)
    number = _number(pieces[places[0] : places[-1] + 1])
    following = [*pieces[places[-1] + 1 :], *_pieces().findall(folded(after)), ""][0]
    is_a_code = following not in units and re.search(r"\d[a-z]", text) and following.isalpha()
    if number is None or is_a_code:
        return None
    signs = re.findall("[$€£]", before.rstrip()[-1:] + text)
    return Amount(number, units.get(following) or units.get("".join(signs)))


def converted(amount: Amount, unit: str | None) -> Decimal | None:
    """The amount in `unit`, or `None` if it measures something else."""
    if not (amount.unit and unit):
        return amount.number
    (measure, size), (wanted, wanted_size) = amount.unit.split(), unit.split()
    return amount.number * Decimal(size) / Decimal(wanted_size) if measure == wanted else None


@cache
def _pieces() -> re.Pattern[str]:
    known = [*headings_of("units.txt"), *headings_of("numbers.txt")]
    unspaced = sorted((word for word in known if re.match(f"[{UNSPACED}]", word)), key=len, reverse=True)
    return re.compile(rf"(?<!\w)-\d(?:[.,]?\d)*|\d(?:[.,]?\d)*|{'|'.join(unspaced)}|°?[^\W\d{UNSPACED}]+|[^\s-]")


def _is_numeric(piece: str) -> bool:
    return piece in headings_of("numbers.txt") or bool(_DIGITS.fullmatch(piece))


def _one_unit(pieces: list[str], text: str) -> Amount | None:
    """`an hour`, `half a day`, `week`."""
    unit = headings_of("units.txt").get(pieces[-1]) if pieces else None
    fraction = _FRACTION.match(text)
    if unit and fraction and len(pieces) == len(fraction[0].split()) + 1:
        return Amount(Decimal(_FRACTIONS[fraction[0]]), unit)
    if unit and pieces in (["hour"], ["day"], ["week"], ["month"], ["year"]):
        return Amount(Decimal(1), unit)
    return None


def _number(pieces: list[str]) -> Decimal | None:
    """Adds up `two hundred fifty`, `三千五百` or `1.5 million`. Two numbers in a row, as in `3 4`, are none."""
    parts: list[Decimal] = []
    for piece in pieces:
        word = headings_of("numbers.txt").get(piece)
        value = Decimal(word) if word else _digits(piece)
        if value is None:
            return None
        if word and (value >= 100 or piece == "十"):
            # It multiplies the smaller parts that stand before it.
            count = Decimal(0)
            while parts and parts[-1] < value:
                count += parts.pop()
            parts.append((count or 1) * value)
        elif not parts or _leaves_room(parts[-1], value, is_word=bool(word)):
            parts.append(value)
        else:
            return None
    return sum(parts, Decimal(0))


def _leaves_room(before: Decimal, value: Decimal, *, is_word: bool) -> bool:
    """Whether `value` fills the last digits of a round number, as in `twenty five`."""
    return is_word and before > 0 and before % 10 ** len(str(value)) == 0


def _digits(text: str) -> Decimal | None:
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", text):
        return Decimal(text.replace(",", ""))
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)", text):
        return Decimal(text.replace(".", "").replace(",", "."))
    # 1.500 is one and a half, or a thousand times that, depending on who writes it.
    if re.fullmatch(r"-?\d+(?:[.,]\d+)?", text) and not re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        return Decimal(text.replace(",", "."))
    return None
