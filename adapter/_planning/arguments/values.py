"""Turns the words that were tagged with a parameter into its value."""

from __future__ import annotations

import re
from datetime import date
from typing import Any

from adapter._planning.arguments.amounts import converted, read_amount
from adapter._planning.reading.intent import Intent, folded
from adapter._planning.reading.literals import MONTH_NUMBERS, kind_of, read_date, read_time
from adapter._planning.reading.slots import Slot
from adapter._planning.reading.word_lists import headings_of

_OTHER_DATE_FORMAT = re.compile(r"(?<![-a-z])(?:dd|mm)[-/.](?:dd|mm|yy)|yyyy[/.]?mm|hh:mm|timestamp|epoch", re.I)


def value_of(intent: Intent, first: int, last: int, slot: Slot, today: date) -> Any:
    """What the words from `first` to `last` give for `slot`, or `None` if they cannot be read as its kind of value."""
    text = intent.between(first, last)
    if slot.type != "string":
        start, end = intent.words[first].start, intent.words[last].end
        return _number(text, intent.text[max(0, start - 6) : start], intent.text[end : end + 20], slot)
    if slot.form in ("date", "date-time", "time"):
        return _moment(text, slot, today)
    if slot.form == "email":
        return text if kind_of(text) == "email" else None
    if "yyyy-mm-dd" in slot.description.lower() and kind_of(text) == "date":
        return _moment(text, slot, today)
    if slot.is_id:
        return headings_of("numbers.txt").get(folded(text), text)
    return text


def _number(text: str, before: str, after: str, slot: Slot) -> int | float | None:
    if slot.label.endswith("month") and folded(text) in MONTH_NUMBERS:
        return MONTH_NUMBERS[folded(text)]
    if kind_of(text) == "time":
        time = read_time(text)
        return int(time[:2]) if slot.label.endswith("hour") and time and time.endswith(":00") else None
    amount = read_amount(text, before, "" if slot.is_id else after)
    if amount is None or (slot.is_id and amount.unit):
        return None
    number = converted(amount, slot.unit)
    if number is None:
        return None
    if number == number.to_integral_value():
        return int(number)
    return float(number) if slot.type == "number" else None


def _moment(text: str, slot: Slot, today: date) -> str | None:
    if kind_of(text) == "date-time":
        return text
    if slot.form == "time":
        time = read_time(text)
        return time and f"{time}:00"
    day = read_date(text, today)
    if day is None or slot.form == "date-time" or _OTHER_DATE_FORMAT.search(slot.description):
        return None
    return day.isoformat()
