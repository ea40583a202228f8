"""Keeping secrets out of messages, results and logs."""

import json
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
# Masking anything shorter would garble ordinary text, and hide nothing that cannot be guessed.
_SHORTEST = 4
_PARTS = ("http11", "http2", "connection", "proxy")
_LOGGERS = ("httpx", "httpx2", *(f"{core}.{part}" for core in ("httpcore", "httpcore2") for part in _PARTS))
_PLAIN_HEADERS = ("accept", "content-", "user-agent", "if-", "prefer", "range", "idempotency-key")
_SUGGESTIVE = ("auth", "key", "token", "secret", "cookie", "pass", "sig")
_in_flight: ContextVar[tuple[str, ...]] = ContextVar("secrets_in_flight", default=())


def spellings(*secrets: str) -> tuple[str, ...]:
    """The ways in which a server may quote these back."""
    found = {form for s in secrets for form in (s, quote(s, safe=""), quote(s), quote_plus(s), json.dumps(s)[1:-1])}
    return tuple(form for form in found if len(form) >= _SHORTEST)


def header_secrets(headers: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """The values that may be secrets. A short one, such as a version, counts only under a name that suggests it."""
    found = []
    for name, value in headers:
        if name.lower() == "cookie":
            found += [cookie.partition("=")[2].strip() for cookie in value.split(";")]
        elif any(word in name.lower() for word in _SUGGESTIVE):
            found += [value, value.partition(" ")[2]]
        elif len(value) >= 16 and not name.lower().startswith(_PLAIN_HEADERS):
            found.append(value)
    return spellings(*found)


def redact(value: Any, secrets: Collection[str]) -> Any:
    """Text, bytes or a JSON value with each secret masked."""
    return _redact(value, sorted(secrets, key=len, reverse=True)) if secrets else value


def may_quote(content: bytes, secrets: Collection[str]) -> bool:
    """A quick look at a reply's bytes, which spares most replies a walk through their values."""
    disguised = (b"\\/", b"\\u00", b"\0") if secrets else ()
    return any(secret.encode() in content for secret in secrets) or any(mark in content for mark in disguised)


def _redact(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, MASK)
    elif isinstance(value, bytes):
        for secret in secrets:
            value = value.replace(secret.encode(), MASK.encode())
    elif isinstance(value, dict):
        return {_redact(key, secrets): _redact(member, secrets) for key, member in value.items()}
    elif isinstance(value, list):
        return [_redact(member, secrets) for member in value]
    elif type(value) is int and str(value) in secrets:
        return MASK
    return value


@contextmanager
def masked_in_logs(secrets: tuple[str, ...]) -> Iterator[None]:
    """httpx logs whole URLs, and httpcore the headers of replies."""
    _filter_logs()
    token = _in_flight.set(secrets)
    try:
        yield
    finally:
        _in_flight.reset(token)


@cache
def _filter_logs() -> None:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_mask_record)


def _mask_record(record: logging.LogRecord) -> bool:
    if secrets := _in_flight.get():
        record.msg, record.args = redact(record.getMessage(), secrets), None
    return True
