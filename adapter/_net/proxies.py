"""The proxy that the environment names for an origin."""

import os
from importlib.util import find_spec
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

import httpcore

from adapter._net.urls import Origin
from adapter.errors import NetworkError


def proxy_for(origin: Origin, addresses: tuple[str, ...]) -> httpcore.Proxy | None:
    """`HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` apply. This machine is always reached directly."""
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    if (addresses and ip_address(addresses[0].partition("%")[0]).is_loopback) or proxy_bypass(origin.authority):
        return None
    proxies = getproxies()
    url = proxies.get(origin.scheme) or proxies.get("all")
    if not url:
        return None
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme not in ("http", "https") and not (parts.scheme.startswith("socks5") and find_spec("socksio")):
        hint = ": pip install socksio" if parts.scheme.startswith("socks5") else ""
        raise NetworkError(f"Cannot use the {parts.scheme} proxy that the environment names{hint}", maybe_sent=False)
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return httpcore.Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", auth=login)
