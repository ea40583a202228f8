"""Values with a form of their own: quoted text, addresses, dates and times."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta

from adapter._planning.words import QUOTED

KINDS = ("quote", "url", "email", "uuid", "ip", "date-time", "date", "time")

_MONTHS = (
    "january jan januari enero januar janvier janeiro gennaio января",
    "february feb febrero februar février fevereiro febbraio февраля",
    "march mar marzo märz mars março марта",
    "april apr abril avril aprile апреля",
    "may mayo mai maio maggio мая",
    "june jun junio juni juin junho giugno июня",
    "july jul julio juli juillet julho luglio июля",
    "august aug agosto août августа",
    "september sep sept septiembre septembre setembro settembre сентября",
    "october oct octubre oktober octobre outubro ottobre октября",
    "november nov noviembre novembre novembro ноября",
    "december dec diciembre dezember décembre dezembro dicembre декабря",
)
MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(MONTH_NUMBERS)})\b"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er)?"
_YEAR = r"(?:[.,]? (?:de )?(?P<year>\d{4}))?"
_CALENDAR_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
    r"(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d{1,2}) ?[月월] ?(?P<day>\d{1,2}) ?[日号號일]",
    rf"{_DAY}\.? (?:of |de )?{_MONTH}{_YEAR}",
    rf"{_MONTH}\.? (?:the )?{_DAY}{_YEAR}",
)
_SLASHED_DATE = r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4})"
# "Morgen" and "mañana" also mean morning, so they count only without an article or a greeting.
_DAYS_AHEAD = {
    2: "(?:the )?day after tomorrow|übermorgen|pasado mañana|après-demain|明後日|あさって|(?<!大)[后後]天|모레",
    -2: "(?:the )?day before yesterday|vorgestern|anteayer|avant-hier|一昨日|おととい|(?<!大)前天",
    1: "tomorrow|(?<!guten )(?<!heute )(?<!am )(?<!jeden )morgen|(?<!la )(?<!esta )(?<!cada )mañana"
    "|demain|amanhã|domani|jutro|завтра|明日|あした|明天|내일",
    -1: "yesterday|gestern|ayer|ontem|ieri|gisteren|wczoraj|вчера|昨日|昨天|어제",
    0: "today|tonight|heute|hoy|aujourd['’]hui|hoje|oggi|vandaag|dzisiaj|сегодня|今日|本日|今天|오늘",
}
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|[月火水木金土日]曜日?"
_FORMS = (
    ("url", r"https?://[^\s<>\"'‘’“”「」、。，（）ぁ-ゖ]*[^\s<>\"'‘’“”「」、。，（）ぁ-ゖ.,;:!?)？！]"),
    ("email", r"[a-z0-9][a-z0-9._%+-]{0,63}@[a-z0-9-]+(?:\.[a-z0-9-]+)+"),
    ("uuid", r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ("ip", r"(?:\d{1,3}\.){3}\d{1,3}(?:/\d\d?)?"),
    ("date-time", r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?"),
    *(("date", form) for form in (*_CALENDAR_DATES, _SLASHED_DATE, *_DAYS_AHEAD.values(), _WEEKDAY)),
    ("time", r"\d{1,2}(?::\d\d){1,2}(?: ?[ap]m)?|\d{1,2} ?(?:[ap]m|o'clock|uhr|[時点點](?![間间]))"),
)
# A literal does not start or end in the middle of a word of a script with spaces.
_EDGE = "(?:(?<![0-9a-zà-ÿа-я_])|(?![0-9a-zà-ÿа-я_]))"
_PATTERNS = [(kind, re.compile(f"{_EDGE}(?:{form}){_EDGE}", re.I)) for kind, form in _FORMS]


def literals_in(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the kind of each literal. None overlaps another."""
    for kind, pattern in [("quote", QUOTED), *_PATTERNS]:
        for match in pattern.finditer(text):
            yield match.start(), match.end(), kind
        text = pattern.sub(lambda match: "\0" * len(match[0]), text)


def kind_of(text: str) -> str | None:
    """The kind of literal that the whole of `text` is."""
    return next((kind for kind, pattern in _PATTERNS if pattern.fullmatch(text)), None)


def read_date(text: str, today: date) -> date | None:
    """The day that `text` names, or `None` where that is in doubt, as with `03/04/2027`, `March 4` or `Friday`."""
    for days, words in _DAYS_AHEAD.items():
        if re.fullmatch(words, text, re.I):
            return today + timedelta(days)
    for form in _CALENDAR_DATES:
        match = re.fullmatch(form, text, re.I)
        if match and match["year"]:
            month = match["month"].casefold()
            number = int(month) if month.isdigit() else MONTH_NUMBERS.get(month, 0)
            return _real_date(int(match["year"]), number, int(match["day"]))
    if match := re.fullmatch(_SLASHED_DATE, text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        readings = {_real_date(year, second, first)}
        if match[2] != ".":
            readings.add(_real_date(year, first, second))
        readings.discard(None)
        return readings.pop() if len(readings) == 1 else None
    return None


def read_time(text: str) -> str | None:
    """`7pm` or `19:00` as `19:00`."""
    match = re.fullmatch(r"(\d{1,2})(?::(\d\d))? ?(am|pm|uhr)?", text.lower())
    if not match or not (match[2] or match[3]):
        return None
    hour, minute = int(match[1]), int(match[2] or 0)
    if match[3] in ("am", "pm"):
        hour = hour % 12 + (12 if match[3] == "pm" else 0)
    return f"{hour:02}:{minute:02}" if hour < 24 and minute < 60 else None


def _real_date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
