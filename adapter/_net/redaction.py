"""Telling secrets from other values, and keeping them out of messages, results and logs."""

import json
import logging
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from adapter._fork import PerProcess

MASK = "***"
# Masking anything shorter would garble ordinary text, and hide nothing that cannot be guessed.
_SHORTEST = 4
_LONGEST_WORD = 11

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(token|secret|password|passwd|passphrase|passcode|signature|credentials?|sessionid|sessid)"
    r"|(api|app|access|auth|private|master|license|subscription)?keys?"
    r"|o?auth|authorization|authentication|bearer|jwt|pass|pwd|pin|otp|totp|sig|hmac|session|sess|sid|csrf|xsrf|cookie"
)
# As the last word of a name these say that its value is about something, as in `X-Auth-User` and `X-Tenant-Id`.
_PLAIN_WORD = re.compile(
    r"id|uuid|user|username|login|email|name|type|method|mode|scheme|version|date|time|timestamp|expires|url|uri|host"
    r"|origin|referer|agent|tenant|org|organization|account|project|workspace|team|region|locale|language|encoding"
    r"|match|since|range|accept|prefer|traceparent|tracestate|baggage|sha|md|digest|algorithm|provider|required"
)
_PLAIN_KEYS = re.compile(r"\b(idempotency|partition|cache|routing|sort|project|space|row|public) key$")
_SWITCHES = frozenset({"true", "false", "none", "null", "enabled", "disabled"})
_RUN = re.compile(r"[A-Za-z0-9]+")
_KIND_OF_CHARACTER = re.compile(r"[0-9]+|[A-Z]?[a-z]+|[A-Z]+")

_PARTS = ("http11", "http2", "connection", "proxy")
_LOG_LEVELS = {"httpx": logging.INFO, "httpx2": logging.INFO} | {
    f"{core}.{part}": logging.DEBUG for core in ("httpcore", "httpcore2") for part in _PARTS
}
_in_flight: ContextVar[tuple[str, ...]] = ContextVar("secrets_in_flight", default=())
_filter_users: Counter[logging.Logger] = Counter()
_filtering = PerProcess(threading.Lock)


def spellings(*secrets: str) -> tuple[str, ...]:
    """The ways in which a server may quote these back."""
    found: set[str] = set()
    for secret in secrets:
        found |= {secret, quote(secret, safe=""), quote(secret), quote_plus(secret), json.dumps(secret)[1:-1]}
    return tuple(form for form in found if len(form) >= _SHORTEST)


def header_secrets(headers: Iterable[tuple[str, str]], *, presumed: bool = False) -> tuple[str, ...]:
    """The spellings of those values of headers, cookies or query parameters that are secrets.

    The name decides, as in `X-Api-Key` and `X-Tenant`. Where it says neither, a value that looks random is a secret.

    Args:
        headers: Names with their values.
        presumed: They were given as a credential, so each is a secret unless its name says otherwise.
    """
    found: list[str] = []
    for name, value in headers:
        if name.lower() == "cookie":
            cookies = (cookie.strip().partition("=") for cookie in value.split(";"))
            found += [text for key, _, text in cookies if _is_secret(key, text, presumed)]
        elif _is_secret(name, value, presumed):
            found += [value, value.partition(" ")[2]]  # The first word may be a scheme, such as `Bearer`.
    return spellings(*found)


def looks_random(value: str) -> bool:
    """Whether this reads as a generated key, rather than as words, a date or an address."""
    if len(value) < 16 or "@" in value:
        return False
    mixed = [run for run in _RUN.findall(value) if len(run) >= 16 or len(_KIND_OF_CHARACTER.findall(run)) > 2]
    return sum(map(len, mixed)) >= 8


def _is_secret(name: str, value: str, presumed: bool) -> bool:
    if value.lower() in _SWITCHES:
        return False
    by_name = _names_a_secret(name)
    if by_name is not None:
        return by_name
    return presumed or looks_random(value) or value.lower().startswith(("bearer ", "basic ", "token "))


@lru_cache(maxsize=512)
def _names_a_secret(name: str) -> bool | None:
    """None where the name does not say."""
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    suggestive = any(_SECRET_WORD.fullmatch(word) for word in words)
    if suggestive and words[-1] == "id":  # A session's id is its secret.
        return True
    if _PLAIN_WORD.fullmatch(words[-1]) or _PLAIN_KEYS.search(" ".join(words)):
        return False
    return suggestive or None


def redact(value: Any, secrets: Collection[str]) -> Any:
    """Text, bytes or a JSON value with each secret masked."""
    if not secrets:
        return value
    return _redact(value, sorted(secrets, key=len, reverse=True))


def may_quote(content: bytes, secrets: Collection[str]) -> bool:
    """A quick look at a reply's bytes, which spares most replies a walk through their values."""
    if not secrets:
        return False
    disguises = (b"\\/", b"\\u00", b"\0")
    return any(secret.encode() in content for secret in secrets) or any(mark in content for mark in disguises)


def _redact(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        return _redact_text(value, secrets)
    if isinstance(value, bytes):
        as_bytes_read = [secret.encode().decode("latin-1") for secret in secrets]
        return _redact_text(value.decode("latin-1"), as_bytes_read).encode("latin-1")
    if isinstance(value, dict):
        return {_redact(key, secrets): _redact(member, secrets) for key, member in value.items()}
    if isinstance(value, list):
        return [_redact(member, secrets) for member in value]
    if type(value) is int and str(value) in secrets:
        return MASK
    return value


def _redact_text(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if secret not in text:
            continue
        if len(secret) <= _LONGEST_WORD and (secret.isalpha() or secret.isdigit()):
            # The password `test` is not in "latest". An escape just before it is no part of the word.
            kind = "[0-9]" if secret.isdigit() else r"[^\W\d_]"
            text = re.sub(rf"(?:(?<!{kind})|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})){secret}(?!{kind})", MASK, text)
        else:
            text = text.replace(secret, MASK)
    return text


@contextmanager
def masked_in_logs(secrets: tuple[str, ...]) -> Iterator[None]:
    """httpx logs whole URLs, and httpcore the headers of replies.

    A logger is filtered only while it is switched on and a request with secrets is in flight, and only that
    request's records are changed.
    """
    loggers = [logger for logger, level in _loggers() if logger.isEnabledFor(level)] if secrets else []
    token = _in_flight.set(secrets)
    _count_filter_users(loggers, 1)
    try:
        yield
    finally:
        _count_filter_users(loggers, -1)
        _in_flight.reset(token)


@lru_cache(maxsize=1)
def _loggers() -> list[tuple[logging.Logger, int]]:
    return [(logging.getLogger(name), level) for name, level in _LOG_LEVELS.items()]


def _count_filter_users(loggers: list[logging.Logger], change: int) -> None:
    for logger in loggers:
        with _filtering.get():
            _filter_users[logger] += change
            others = [one for one in logger.filters if one is not _mask_record]
            # A new list, as another thread may be going through the old one.
            logger.filters = [_mask_record, *others] if _filter_users[logger] else others


def _mask_record(record: logging.LogRecord) -> bool:
    if secrets := _in_flight.get():
        record.msg, record.args = redact(record.getMessage(), secrets), None
    return True
