"""The values that an intent spells out: quoted text, addresses, dates and numbers."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from adapter._planning.words import LETTER, QUOTED, UNSPACED, quoted


@dataclass(frozen=True)
class Literal:
    """`value` is `None` for one that is there but cannot be read for certain, such as 03/04/2025."""

    kind: str
    value: Any
    text: str
    before: str
    after: str


_CONTEXT = 80
_NUMERALS = "一二三四五六七八九十"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|{'|'.join(month[:3] for month in _MONTHS)}|sept)\b\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
# "Morgen" and "mañana" also mean morning, so they count only without an article or a greeting.
_DAYS_AHEAD = {
    2: "(?:the )?day after tomorrow|übermorgen|pasado mañana|après-demain|明後日|あさって|(?<!大)[后後]天|모레",
    -2: "(?:the )?day before yesterday|vorgestern|anteayer|avant-hier|一昨日|おととい|(?<!大)前天",
    1: "tomorrow|(?<!guten )(?<!heute )(?<!am )(?<!jeden )morgen|(?<!la )(?<!esta )(?<!cada )mañana"
    "|demain|明日|あした|明天|내일",
    -1: "yesterday|gestern|ayer|昨日|昨天|어제",
    0: "today|tonight|heute|hoy|aujourd['’]hui|今日|本日|今天|오늘",
}
_SHIFTED = re.compile(r"\b(?:days?|weeks?|months?|years?) (?:from|after|before|ago) $|\bnot $", re.IGNORECASE)


def _date(match: re.Match[str], today: date) -> str | None:
    month, year = match["month"].casefold()[:3], match["year"]
    number = int(month) if month.isdigit() else next((n for n, name in enumerate(_MONTHS, 1) if name[:3] == month), 0)
    # Without a year it may be the last such day or the next.
    return _real_date(int(year), number, int(match["day"])) if year else None


def _slashed_date(match: re.Match[str], today: date) -> str | None:
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    readings = {_real_date(year, second, first), None if match[2] == "." else _real_date(year, first, second)} - {None}
    return readings.pop() if len(readings) == 1 else None


def _real_date(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None


def _ahead(days: int) -> Callable[[re.Match[str], date], str | None]:
    def read(match: re.Match[str], today: date) -> str | None:
        shifted = _SHIFTED.search(match.string[: match.start()])
        return None if shifted else (today + timedelta(days)).isoformat()

    return read


def _number(match: re.Match[str], today: date) -> int | float | None:
    # 1,500 and 1.500 are a thousand times apart, depending on who writes them.
    if len(match[0]) > 30 or not re.fullmatch(r"-?(?:0|[1-9]\d*)(?:\.(?!\d{3}$)\d+)?|-?0\.\d+|[０-９]+", match[0]):
        return None
    return float(match[0]) if "." in match[0] else int(match[0])


def _numeral(match: re.Match[str], today: date) -> int:
    return _NUMERALS.index(match[0]) + 1


def _address(match: re.Match[str], today: date) -> str:
    address = match[0].rstrip(".,;:!?")
    return address.removesuffix(")") if "(" not in address else address


def _whole(match: re.Match[str], today: date) -> str:
    return match[0]


def _unread(match: re.Match[str], today: date) -> None:
    return None


_RULES: list[tuple[str, str, Callable[[re.Match[str], date], Any]]] = [
    ("url", r"https?://[^\s<>\"'\u2018-\u201f\u3000-\u303f\u3040-\u309f\uff00-\uffef]+", _address),
    ("email", r"[a-z0-9][a-z0-9._%+-]{0,63}@[a-z0-9-]+(?:\.[a-z0-9-]+)+", _whole),
    ("uuid", r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", _whole),
    ("ip", r"(?:\d{1,3}\.){3}\d{1,3}", _whole),
    ("date-time", r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?", _whole),
    ("date", r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})", _date),
    ("date", r"(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d{1,2}) ?[月월] ?(?P<day>\d{1,2}) ?[日号號일]", _date),
    ("date", r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4})", _slashed_date),
    ("date", rf"{_DAY}\.? (?:of )?{_MONTH}{_YEAR}", _date),
    ("date", rf"{_MONTH} (?:the )?{_DAY}{_YEAR}", _date),
    *(("date", words, _ahead(days)) for days, words in _DAYS_AHEAD.items()),
    ("date", r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|[月火水木金土日]曜日?", _unread),
    ("time", r"\d{1,2}(?::\d\d){1,2}(?: ?[ap]m)?|\d{1,2} ?(?:[ap]\.?m\.?|o'clock|uhr|[時点點](?![間间]))", _unread),
    ("number", rf"(?<=第)[{_NUMERALS}](?=[项項条條])", _numeral),
    ("number", r"(?<![\d.,])-?\d++(?:[-.,/:]\d+)*+(?: ?(?:k|hundred|thousand|[mb]illion|[百千万萬億亿]))?", _number),
]
_PATTERNS = [
    (kind, re.compile(rf"(?:(?<!{LETTER})|(?=[{UNSPACED}]))(?:{rule})(?:(?!{LETTER})|(?<=[{UNSPACED}]))", re.I), read)
    for kind, rule, read in _RULES
]


def literals_in(intent: str, today: date, wanted: Container[str]) -> tuple[list[Literal], str]:
    """The literals, and the intent with each blanked out. A quoted address or date is one if its kind is `wanted`."""
    found = []

    def take(kind: str, value: Any, match: re.Match[str]) -> str:
        before, after = intent[max(0, match.start() - _CONTEXT) : match.start()], intent[match.end() :][:_CONTEXT]
        found.append(Literal(kind, value, match[0], before, after))
        return "\0" * len(match[0])

    def take_quote(match: re.Match[str]) -> str:
        text = quoted(match)
        whole = ((kind, read(inner, today)) for kind, pattern, read in _PATTERNS if (inner := pattern.fullmatch(text)))
        return take(next((kind for kind, value in whole if value == text and kind in wanted), "quote"), text, match)

    rest = QUOTED.sub(take_quote, intent)
    for kind, pattern, read in _PATTERNS:
        rest = pattern.sub(lambda match: take(kind, read(match, today), match), rest)  # noqa: B023
    return found, rest
