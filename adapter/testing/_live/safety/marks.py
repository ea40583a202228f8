"""Values that no other item has.

Given a name that is in use, a server may refuse a create, or answer with the item that has the name, or overwrite it.
And an item that shows such a value is proved to be the one that was just made.
"""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from string import ascii_lowercase
from typing import Any, NamedTuple

from adapter.testing._live.fields import Field
from adapter.testing._samples.formats import MAIL_DOMAIN, NO_HOST, TEXT_SAMPLES
from adapter.testing._samples.values import NoValue, sample

UNUSED_NUMBER = 987_654_000
"""From here on, a number is unlikely to be the id of an item."""
_SAFE_HOST = re.compile(rf"(?:://|@)?(?:{re.escape(NO_HOST)}|{re.escape(MAIL_DOMAIN)})(?![\w.-]*\w)")
_RARE_VARIANTS = range(16, 60)


class Mark(NamedTuple):
    value: Any
    token: str
    """The part of the value that makes it unique, and that survives a server's trimming and change of case."""
    field: str = ""


class Marks:
    """Makes the marks of one operation's test."""

    def __init__(self, serial: Iterator[int]) -> None:
        self._serial = serial
        self._taken: set[str] = set()
        self._made: set[str] = set()
        self.is_random = False
        """Marks are counted, so that runs repeat, unless that could take an earlier run's item for a new one."""

    def reserve(self, values: Iterable[Any]) -> None:
        """Keep clear of the values of an item that is there."""
        self._taken.update(str(value).casefold() for value in values if type(value) in (str, int))

    def is_free(self, value: Any) -> bool:
        return str(value).casefold() not in self._taken

    def mark(self, field: Field, *, keep_length: bool = False) -> Mark | None:
        """A unique value that is as like the field's as its schema allows, if there is one."""
        while True:
            number = UNUSED_NUMBER + next(self._serial)
            if self.is_random:
                number = 10**8 + secrets.randbelow(9 * 10**8)
            guesses = _in_place(field, number) if keep_length else _valid(field, number)
            mark = next(guesses, None)
            if mark is None:
                return None
            if self.is_free(mark.value):
                self._made.add(str(mark.value))
                return mark

    def is_made_up(self, value: Any) -> bool:
        """Whether it is one of these marks."""
        return str(value) in self._made

    def rare(self, field: Field) -> Any:
        """For a field that has no room for a mark: a value that no listed item has, or None."""
        with suppress(NoValue):
            for variant in _RARE_VARIANTS:
                value = sample(field.schema, field.schemas, variant=variant)
                if self.is_free(value):
                    return value
        return None


def _valid(field: Field, number: int) -> Iterator[Mark]:
    if field.options:
        return
    for mark in _guesses(field, number):
        if field.allows(mark.value) and _hosts(mark.value) == _hosts(field.value):
            yield mark


def _in_place(field: Field, number: int) -> Iterator[Mark]:
    """The text with its end or its start replaced, if that leaves it as valid or invalid as it was."""
    text, was_valid = field.value, field.allows(field.value)
    for token in (str(number), _in_letters(number)):
        for marked in (text[: -len(token)] + token, token + text[len(token) :]):
            if len(marked) == len(text) and field.allows(marked) == was_valid and _hosts(marked) == _hosts(text):
                yield Mark(marked, token)


def _hosts(value: Any) -> list[str]:
    """A mark must leave these as they are, or they might become real ones."""
    return _SAFE_HOST.findall(str(value))


def _guesses(field: Field, number: int) -> Iterator[Mark]:
    digits, letters = str(number), _in_letters(number)
    if not isinstance(field.value, str):
        yield Mark(number, digits)
        return
    text = field.value
    room = field.shape.get("maxLength", len(text) + len(digits))
    for token in (digits, letters):
        yield Mark(text + token, token)
        if "@" in text:
            yield Mark(text.replace("@", f"{token}@", 1), token)
        elif "://" in text:
            yield Mark(f"{text}/{token}", token)
        yield Mark(token + text, token)
        yield Mark(text[: max(room - len(token), 0)] + token, token)
    yield Mark(f"{TEXT_SAMPLES['uuid'][:-12]}{number:012}", digits)
    yield Mark(letters.upper(), letters)
    yield Mark(digits, digits)


def _in_letters(number: int) -> str:
    letters = ""
    while number:
        number, digit = divmod(number, len(ascii_lowercase))
        letters = ascii_lowercase[digit] + letters
    return letters
