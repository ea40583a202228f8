"""Secrets are masked, and nothing else is."""

import json
import logging

import httpx
import pytest

from tests.core.descriptions import describe, offline, secured

RANDOM = "9fK2xQ7vLm4Zp8Rt1Wc6"
UUID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"


def shown(text, document=None, **options):
    plugin = offline(document or describe(), lambda _: httpx.Response(200, json={"text": text}), **options)
    return json.loads(plugin.tools.dispatch("act", {}))["text"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Bypass-Cache", "true"),
        ("X-Use-Token", "false"),
        ("X-Author", "john"),
        ("X-Design", "modern"),
        ("X-Keyword", "kettle"),
        ("X-Auth-Email", "ann.smith@example.com"),
        ("X-Tenant", "acme-corporation-eu"),
        ("X-Tenant-Id", UUID),
        ("X-Project-Key", "SHOP"),
        ("Idempotency-Key", UUID),
        ("X-Environment", "production-europe-west-1"),
        ("Stripe-Version", "2024-09-30.acacia"),
        ("Cookie", "theme=dark"),
    ],
)
def test_a_plain_header_s_value_stays_in_a_result(name, value):
    assert shown(f"about {value}.", headers={name: value}) == f"about {value}."


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("X-Api-Key", "open-sesame", "open-sesame"),
        ("apikey", "open-sesame", "open-sesame"),
        ("X-AuthToken", "open-sesame", "open-sesame"),
        ("X-Session-Id", "open-sesame", "open-sesame"),
        ("Ocp-Apim-Subscription-Key", "open-sesame", "open-sesame"),
        ("Authorization", "Bearer open-sesame", "open-sesame"),
        ("Cookie", "theme=dark; PHPSESSID=open-sesame", "open-sesame"),
        ("X-Acme", RANDOM, RANDOM),
        ("X-Acme", UUID, UUID),
    ],
)
def test_a_secret_header_s_value_is_masked(name, value, secret):
    assert shown(f"about {secret}.", headers={name: value}) == "about ***."


def test_a_header_is_secret_if_the_description_says_so():
    document = secured({"key": {"type": "apiKey", "in": "header", "name": "X-Tenant"}})
    assert shown("about acme.", document, headers={"X-Tenant": "acme"}) == "about ***."


@pytest.mark.parametrize(
    ("login", "text", "expected"),
    [
        (("ann.smith@example.com", RANDOM), f"ann.smith@example.com {RANDOM}", "ann.smith@example.com ***"),
        ((RANDOM, ""), RANDOM, "***"),
        (("ann", "test"), "the latest test, pw%3Dtest", "the latest ***, pw%3D***"),
        (("ann", "1234"), "order 912345, pin1234", "order 912345, pin***"),
    ],
)
def test_of_a_login_only_the_secret_is_masked(login, text, expected):
    assert shown(text, secured({"basic": {"type": "http", "scheme": "basic"}}), credentials=login) == expected


def test_httpx_s_logger_is_left_as_it_was_found(caplog):
    plugin = offline(secured({"key": {"type": "apiKey", "in": "query", "name": "key"}}), credentials=RANDOM)
    with caplog.at_level(logging.INFO, "httpx"):
        plugin.functions.act()
    assert "key=***" in caplog.text and RANDOM not in caplog.text
    assert logging.getLogger("httpx").filters == []
