"""Numbers keep their digits, and text its characters."""

import json
from decimal import Decimal

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter import NetworkError
from adapter._wire.json_text import read_json, write_json
from tests.core.descriptions import body, describe, offline, parameter, shape, tool

NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)


def replying(content, content_type="application/json"):
    return offline(describe(), lambda _: httpx.Response(200, content=content, headers={"Content-Type": content_type}))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("12345678901234567.89", Decimal("12345678901234567.89")),
        ("99999999999999.99", Decimal("99999999999999.99")),
        ("1e999", Decimal("1e999")),
        ("1E-400", Decimal("1e-400")),
        ("9" * 30, int("9" * 30)),
        ("0.30000000000000004", 0.1 + 0.2),
        ("19.989999999999998", 19.99),
        ("2.500000000000000000", 2.5),
    ],
)
def test_a_reply_has_a_decimal_only_where_a_float_would_change_the_number(written, value):
    (got,) = replying(f"[{written}]").functions.act()
    assert (type(got), got) == (type(value), value)


@given(NUMBERS, st.sampled_from(["{}", "[{} ]", '{{"a":"1.5","b":{}}}']))
def test_any_number_is_written_back_with_its_value(number, form):
    text = form.format(number)
    if format(float(number), ".17g") != number:
        assert json.loads(write_json(read_json(text)), parse_float=Decimal) == json.loads(text, parse_float=Decimal)


def test_a_decimal_is_sent_with_every_digit():
    number, long = {"type": "number"}, "1.000000000000000000001"
    act = tool(parameter("q", schema=number), requestBody=body(shape(n=number, text={"type": "string"})))
    request = act.request(q=Decimal(long), n=Decimal(long), text=long)
    assert (request.url.query.decode(), request.read().decode()) == (f"q={long}", f'{{"n":{long},"text":"{long}"}}')


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("Windows-31J", "cp932", "①髙"),
        ("x-sjis", "cp932", "㈱"),
        ("GB2312", "gb18030", "镕𠮷"),
        ("ks_c_5601-1987", "cp949", "똠"),
        ("ISO-8859-1", "cp1252", "€5"),
        ("IBM850", "cp850", "Ñu"),
        ("utf-8", "utf-16", "mark"),
    ],
)
def test_a_charset_is_read_as_a_browser_reads_it(label, codec, text):
    assert replying(text.encode(codec), f"text/plain; charset={label}").functions.act() == text
    assert replying(f'["{text}"]'.encode(codec), f'application/json;charset="{label}"').functions.act() == [text]


def test_one_bad_byte_costs_one_character():
    assert replying(b'["Zo\xeb", 1]').functions.act() == ["Zo\ufffd", 1]
    assert replying(b"name\nZo\xeb", "text/csv").functions.act() == "name\nZo\ufffd"


def test_a_file_that_is_called_text_keeps_its_bytes():
    assert replying(bytes(range(256)), "text/plain").functions.act() == bytes(range(256))


def test_a_stream_that_ends_inside_a_line_is_an_error():
    stream = replying(b'{"n":1}\n{"n":', "application/x-ndjson").tools["act"].stream()
    assert next(stream) == {"n": 1}
    with pytest.raises(NetworkError, match="cut off"):
        next(stream)
