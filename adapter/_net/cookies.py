"""The cookies that servers set for one user."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from adapter._fork import PerProcess
from adapter._net.urls import LOOPBACK_HOSTS, Origin

if TYPE_CHECKING:
    import http.cookiejar


class CookieJar:
    """A cookie goes back only to the origin that set it, whatever its `Domain`. Its path and expiry are kept to."""

    def __init__(self) -> None:
        self._jars: dict[Origin, http.cookiejar.CookieJar] = {}
        self._lock = PerProcess(threading.Lock)

    def header_for(self, origin: Origin, target: str) -> str:
        """The value of the `Cookie` header, which may be empty."""
        if origin not in self._jars:
            return ""
        request = _as_urllib(origin, target)
        with self._lock.get():
            self._jars[origin].add_cookie_header(request)
        return str(request.get_header("Cookie", ""))

    def keep(self, origin: Origin, target: str, raw_headers: list[tuple[bytes, bytes]]) -> None:
        """Take in a reply's `Set-Cookie` headers."""
        lines = [value.decode() for name, value in raw_headers if name.lower() == b"set-cookie" and value.isascii()]
        if not lines:
            return
        import http.cookiejar

        # Browsers too send `Secure` cookies back to a server under development.
        secure = ("https", "http") if origin.host in LOOPBACK_HOSTS else ("https",)
        policy = http.cookiejar.DefaultCookiePolicy(secure_protocols=secure)
        response: Any = _SetCookies(lines)
        with self._lock.get():
            jar = self._jars.setdefault(origin, http.cookiejar.CookieJar(policy))
            jar.extract_cookies(response, _as_urllib(origin, target))


class _SetCookies:
    """As much of urllib's response as `http.cookiejar` reads."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def info(self) -> _SetCookies:
        return self

    def get_all(self, name: str, default: list[str]) -> list[str]:
        return self._lines if name == "Set-Cookie" else default


def _as_urllib(origin: Origin, target: str) -> Any:
    from urllib.request import Request

    return Request(f"{origin}{target}")
