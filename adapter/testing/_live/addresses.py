"""Keeping real hosts and people out of a test's requests. A server may call any address that it is given."""

import re
from functools import lru_cache

from adapter.testing._live.words import word_set, words
from adapter.testing._samples.formats import MAIL_DOMAIN, NO_HOST, TEXT_SAMPLES

_URL_WORDS = word_set("url urls uri uris link href website homepage webhook callback endpoint")
_HOST_WORDS = word_set("host hosts hostname domain fqdn server addr proxy")
_IP_WORDS = word_set("ip ips ipv4 ipv6")
_PHONE_WORDS = word_set("phone telephone mobile msisdn")
_URL_FORMATS = ("uri", "iri", "url", "uri-template")
_FICTIONAL_PHONE = "+12025550100"
_AUTHORITY = re.compile(r"(?<=://)[^\s/?#\"'<>]+")
_MAILBOX = re.compile(r"(?<=[\w.+-]@)[\w-]+(?:\.[\w-]+)+")
_PHONE = re.compile(r"\+(?:[ ().-]{0,2}\d){8,15}")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_BARE_HOST = re.compile(r"(?:localhost|www\.[\w.-]+|[\w.-]+\.(?:com|net|org|io|dev|local|internal))(?=$|[:/])")


def is_address_name(name: str) -> bool:
    """Whether a field of this name holds a URL or a host."""
    return any(last in _URL_WORDS or last in _HOST_WORDS or last in _IP_WORDS for last in words(name)[-1:])


@lru_cache(maxsize=1024)
def without_hosts(name: str, text: str, text_format: str) -> str:
    """The text with a host that cannot be reached in the place of each that it names, or might be taken for."""
    if "://" in text:
        return _AUTHORITY.sub(NO_HOST, text)
    if " " in text or not text or (text.startswith("/") and not text.startswith("//")):
        return text
    return _stand_in(name, text_format) or _with_other_host(text)


def without_people(name: str, text: str) -> str:
    """The text with no e-mail address or telephone number that somebody has."""
    if _PHONE.fullmatch(text) or (_PHONE_WORDS.intersection(words(name)) and any(map(str.isdigit, text))):
        return _FICTIONAL_PHONE
    if words(name)[-1:] == ("email",) and text.isalnum():
        return f"{text}@{MAIL_DOMAIN}"
    return _MAILBOX.sub(MAIL_DOMAIN, text)


def _stand_in(name: str, text_format: str) -> str:
    if text_format in ("ipv4", "ipv6", "hostname", "idn-hostname"):
        return TEXT_SAMPLES[text_format]
    last = words(name)[-1:]
    if text_format in _URL_FORMATS or _URL_WORDS.intersection(last):
        return TEXT_SAMPLES["uri"]
    if _IP_WORDS.intersection(last):
        return TEXT_SAMPLES["ipv4"]
    return NO_HOST if _HOST_WORDS.intersection(last) else ""


def _with_other_host(text: str) -> str:
    if found := _IPV4.match(text):
        return TEXT_SAMPLES["ipv4"] + text[found.end() :]
    if found := _BARE_HOST.match(text):
        return NO_HOST + text[found.end() :]
    return text
