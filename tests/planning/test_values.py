"""How the words that were tagged with a parameter become its value. No weights take part."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter._planning.arguments.values import value_of
from adapter._planning.reading.intent import Intent
from adapter._planning.reading.slots import slots_of
from tests.planning.catalogues import operation, plugin_of

PARAMETERS = {
    "id": "integer",
    "order_id": "string",
    "count": "integer",
    "price": "number",
    "seconds": "integer",
    "cents": {"type": "integer", "description": "In the smallest currency unit."},
    "radius": {"type": "number", "description": "The distance in kilometers."},
    "radius_m": "integer",
    "min_amount": "number",
    "usd_cents": "integer",
    "dose_mg": "number",
    "month": "integer",
    "hour": "integer",
    "day": {"type": "string", "format": "date"},
    "moment": {"type": "string", "format": "date-time"},
    "at": {"type": "string", "format": "time"},
    "email": "string",
    "text": "string",
}
SLOTS = {slot.name: slot for slot in slots_of(plugin_of(operation("get", "any", "", **PARAMETERS)).tools["any"])}


def value(name, marked):
    """The words in brackets are the tagged ones. With no brackets, all are."""
    start, end = (marked.index("["), marked.index("]") - 1) if "[" in marked else (0, len(marked))
    intent = Intent(marked.replace("[", "").replace("]", ""))
    places = [place for place, word in enumerate(intent.words) if start <= word.start < end]
    return value_of(intent, places[0], places[-1], SLOTS[name], date(2026, 12, 31))


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("id", "#[7]", 7),
        ("id", "[３]番", 3),
        ("id", "第[十二]项", 12),
        ("order_id", "0042", "0042"),
        ("count", "two hundred twenty-five", 225),
        ("count", "三千五百", 3500),
        ("count", "3万", 30000),
        ("count", "1.5 million", 1500000),
        ("count", "10k", 10000),
        ("count", "1,500", 1500),
        ("count", "fünf", 5),
        ("price", "-4.25", -4.25),
        ("price", "1.250,50", 1250.5),
        ("price", "4,99", 4.99),
        ("seconds", "[10] minutes", 600),
        ("seconds", "half an hour", 1800),
        ("seconds", "half [an hour]", 1800),
        ("seconds", "[3]分", 180),
        ("cents", "$[12.50]", 1250),
        ("cents", "20 euros", 2000),
        ("cents", "300 cents", 300),
        ("radius", "500m", 0.5),
        ("radius_m", "[2] km", 2000),
        ("min_amount", "$[250]", 250),
        ("usd_cents", "[90] Dollar", 9000),
        ("dose_mg", "1 g", 1000),
        ("count", "28th", 28),
        ("month", "October", 10),
        ("hour", "9 pm", 21),
        ("day", "tomorrow", "2027-01-01"),
        ("day", "the day after tomorrow", "2027-01-02"),
        ("day", "2027年3月4日", "2027-03-04"),
        ("day", "March 4th, 2027", "2027-03-04"),
        ("day", "4 de marzo de 2027", "2027-03-04"),
        ("day", "4.3.2027", "2027-03-04"),
        ("day", "25/03/2027", "2027-03-25"),
        ("moment", "2027-03-04T08:00:00Z", "2027-03-04T08:00:00Z"),
        ("at", "7pm", "19:00:00"),
        ("email", "[ann@example.com].", "ann@example.com"),
        ("text", "'call Bob's mum'", "call Bob's mum"),
        ("text", "« du lait »", "du lait"),
        ("text", "[https://example.com/a]を読んで", "https://example.com/a"),
        ("text", "([https://example.com/a?b=1]).", "https://example.com/a?b=1"),
    ],
)
def test_a_value_is_read_as_its_parameter_takes_it(name, words, expected):
    assert value(name, words) == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("id", "3-5"),
        ("id", "2.5"),
        ("id", "12b"),
        ("id", "30 days"),
        ("count", "3 and 4"),
        ("count", "1 500"),
        ("price", "1.500"),
        ("seconds", "[5] km"),
        ("day", "03/04/2027"),
        ("day", "March 4"),
        ("day", "2027-02-30"),
        ("day", "Friday"),
        ("day", "a week from tomorrow"),
        ("moment", "tomorrow"),
        ("email", "Ann"),
    ],
)
def test_a_value_in_doubt_is_not_guessed(name, words):
    assert value(name, words) is None


PIECES = [*"\"'「」 :3٣²-.,/@$月日万十\0İ", "2026", "may", "ſep", "half", "hour", "million", "9" * 40, "pm", "0"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10), st.sampled_from(list(SLOTS)))
def test_any_words_give_a_value_of_the_right_type_or_none(pieces, name):
    intent, slot = Intent("".join(pieces)), SLOTS[name]
    assert all(one.end <= other.start for one, other in zip(intent.words, intent.words[1:], strict=False))
    if intent.words:
        found = value_of(intent, 0, len(intent.words) - 1, slot, date(2026, 12, 31))
        assert found is None or isinstance(found, {"string": str, "integer": int, "number": int | float}[slot.type])
