"""URLs as an origin and a request target, so that what is checked is what is sent."""

import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from adapter.errors import BlockedAddress

DEFAULT_PORTS = {"http": 80, "https": 443}
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_HOST = re.compile(r"[a-z0-9._-]{1,253}|[0-9a-f:.]+")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"

    def keeps_secrets_of(self, other: "Origin") -> bool:
        """Whether this is `other`, or `other` moved from HTTP to HTTPS."""
        return self == other or (other == ("http", self.host, 80) and self == ("https", self.host, 443))


def split_url(url: str) -> tuple[Origin, str]:
    """The origin, and the path with its query. Raises `BlockedAddress` for anything but an HTTP address."""
    try:
        parts = urlsplit(url.strip())
        host = parts.hostname or ""
        if not host.isascii():
            import idna

            host = idna.encode(host, uts46=True).decode()
        port = parts.port
    except ValueError as error:
        raise BlockedAddress(public_form(url), "it is not a valid URL") from error
    if parts.scheme not in DEFAULT_PORTS:
        raise BlockedAddress(public_form(url), "only http:// and https:// addresses can be reached")
    if not _HOST.fullmatch(host):
        raise BlockedAddress(public_form(url), "it names no valid host")
    target = as_target(parts.path or "/") + (f"?{as_target(parts.query)}" if parts.query else "")
    return Origin(parts.scheme, host, DEFAULT_PORTS[parts.scheme] if port is None else port), target


def as_target(text: str) -> str:
    """Text from a URL, with what may not stand in a request line escaped. Escapes that it has are kept."""
    return quote(_STRAY_PERCENT.sub("%25", text), safe="%/?:@!$&'()*+,;=[]", errors="replace")


def public_form(url: str) -> str:
    """A URL for a message: its query and any password may be secrets."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", url, maxsplit=1)[0])[:300]
