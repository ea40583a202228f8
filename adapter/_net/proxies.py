"""The proxy that the environment names for an origin."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from adapter._net.urls import Origin
from adapter.errors import NetworkError


def proxy_url(origin: Origin, addresses: Iterable[str] = ()) -> str | None:
    """The proxy's URL, by `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`. Loopback is never proxied.

    Args:
        origin: Where the request goes.
        addresses: What its host resolves to, if that is known.

    Raises:
        NetworkError: The proxy is of a kind that cannot be used.
    """
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies_environment

    proxies = getproxies_environment()
    url = proxies.get(origin.scheme) or proxies.get("all")
    known = _as_addresses([origin.host, *addresses])
    if not url or _is_this_machine(origin.host, known):
        return None
    exceptions = proxies.get("no", "").lower().replace(",", " ").replace(";", " ").split()
    if any(_matches(entry, origin, known) for entry in exceptions):
        return None
    return _usable(url if "://" in url else f"http://{url}")


def _as_addresses(hosts: list[str]) -> list[IPv4Address | IPv6Address]:
    found = []
    for host in hosts:
        with suppress(ValueError):
            found.append(ip_address(host.partition("%")[0]))
    return found


def _is_this_machine(host: str, addresses: list[IPv4Address | IPv6Address]) -> bool:
    if addresses:
        return addresses[0].is_loopback or addresses[0].is_unspecified
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def _matches(entry: str, origin: Origin, addresses: list[IPv4Address | IPv6Address]) -> bool:
    """An entry of `NO_PROXY` is an address, a CIDR range, a pattern, or a domain with all that is under it."""
    scheme, _, entry = entry.rpartition("://")
    pattern, port = _without_port(entry.rstrip("/"))
    if scheme not in ("", "all", origin.scheme) or port not in ("", str(origin.port)):
        return False
    with suppress(ValueError):
        network = ip_network(pattern, strict=False)
        return any(address in network for address in addresses)
    host = origin.host.rstrip(".")
    domain = pattern.removeprefix("*.").strip(".")
    return fnmatchcase(host, domain) or fnmatchcase(host, f"*.{domain}")


def _without_port(entry: str) -> tuple[str, str]:
    if entry.startswith("["):
        address, _, rest = entry[1:].partition("]")
        return (address + rest, "") if rest.startswith("/") else (address, rest.removeprefix(":"))
    if entry.count(":") == 1:
        host, _, port = entry.partition(":")
        return host, port
    return entry, ""


def _usable(url: str) -> str:
    scheme = url.partition("://")[0].lower()
    is_socks = scheme.startswith("socks5")
    if scheme in ("http", "https") or (is_socks and find_spec("socksio")):
        return url
    hint = ": pip install socksio" if is_socks else ""
    raise NetworkError(f"Cannot use the {scheme} proxy that the environment names{hint}", maybe_sent=False)
