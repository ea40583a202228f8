"""Reading where the description is from a page that shows it: Swagger UI, Redoc, Scalar, RapiDoc or Elements."""

import html
import json
import re
from contextlib import suppress
from urllib.parse import parse_qs, urljoin, urlsplit

_ADDRESS = re.compile(
    r"""(?:(?<![\w-])(?:url|configUrl|spec-?url|data-url|data-source|apiDescriptionUrl)["']?\s{0,9}[:=]|Redoc\.init\()"""
    r"""\s{0,99}(?:(?:window\.)?location\.origin\s{0,9}\+\s{0,9})?["'`](?:\$\{[\w.]*origin\})?([^"'`\s]{1,2000})["'`]""",
    re.IGNORECASE,
)
_SCRIPT = re.compile(r"""src=["']((?:[^"']{0,2000}[/.-])?(?:init|initializer|index|config)\.js)(?:\?[^"']*)?["']""")
_EMBEDDED = re.compile(r"""\b(?:swaggerDoc|spec)["']?\s{0,9}[:=]\s{0,9}(?:\{\s*"data"\s*:\s*)?(?=\{)""")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(/)")
_OBJECT = re.compile(r"\{[^{}]*\}")
# Swagger UI ships with this address, and springdoc leaves it in beside the real one.
_DEMO = re.compile(r"https?://petstore3?\.swagger\.io/")
_MOST_TRIED = 8


def setup_scripts(page: str, page_url: str) -> list[str]:
    """The page's own scripts that may set its viewer up."""
    scripts = _absolute(_SCRIPT.findall(page), page_url)
    return [script for script in scripts if urlsplit(script)[:2] == urlsplit(page_url)[:2]]


def embedded_description(text: str) -> bytes | None:
    """The description that a page or script holds itself, as NestJS and Redoc's static pages do."""
    for found in list(_EMBEDDED.finditer(text))[:_MOST_TRIED]:
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, found.end())
            if "paths" in value:
                return text[found.end() : end].encode()
    return None


def named_addresses(text: str, page_url: str) -> list[str]:
    """The descriptions and settings files that a page, a script or a settings file names, the one on show first."""
    chosen = parse_qs(urlsplit(page_url).query).get("urls.primaryName")
    if chosen:
        name = re.compile(rf"""name["']?\s*:\s*["']{re.escape(chosen[0])}["']""")
        text = " ".join(entry for entry in _OBJECT.findall(text) if name.search(entry)) or text
    written = [_ESCAPE.sub(_unescaped, address) for address in _ADDRESS.findall(text)]
    addresses = _absolute(written, page_url)
    if _DEMO.match(page_url):
        return addresses
    return [address for address in addresses if not _DEMO.match(address)]


def addresses_in_query(page_url: str) -> list[str]:
    """Swagger UI can be told in its own address what to show."""
    query = parse_qs(urlsplit(page_url).query)
    return _absolute([*query.get("url", ()), *query.get("configUrl", ())], page_url)


def _absolute(addresses: list[str], page_url: str) -> list[str]:
    whole = []
    for address in addresses:
        with suppress(ValueError):
            whole.append(
                urljoin(page_url, html.unescape(address) if "&amp;" in address or "&#" in address else address)
            )
    return [url for url in dict.fromkeys(whole) if url.startswith(("http://", "https://"))][:_MOST_TRIED]


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or chr(int(escape[1], 16))
