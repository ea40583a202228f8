"""Which addresses a description may lead to. The check is made on what a name resolves to, and that is then used."""

import socket
import time
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Literal, NamedTuple

from adapter._flow import Flow, start_thread, wait_for
from adapter._fork import PerProcess
from adapter._net.urls import Origin
from adapter.errors import BlockedAddress

if TYPE_CHECKING:
    from concurrent.futures import Future

Kind = Literal["public", "private", "link-local"]

_RESOLVED_FOR = 30
_NAT64 = ip_network("64:ff9b::/96")
_IPV4_COMPATIBLE = ip_network("::/96")
# Cloud metadata services that sit outside the link-local ranges.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16")))


class AddressPolicy(NamedTuple):
    """Where requests may go, beside public addresses."""

    private: bool
    """Whether loopback and private addresses are allowed."""
    trusted: frozenset[Origin] = frozenset()
    """Origins that the user named."""

    def check(self, origin: Origin, addresses: tuple[str, ...]) -> None:
        """Raises `BlockedAddress` unless each of the origin's addresses is allowed."""
        if origin in self.trusted:
            return
        for address in addresses:
            kind = kind_of(address)
            if kind == "link-local":
                raise BlockedAddress(
                    str(origin), f"{address} is a link-local address, which no description may lead to"
                )
            if kind == "private" and not self.private:
                reason = f"{address} is a local or private address, and a public one led there"
                raise BlockedAddress(str(origin), f"{reason}; if it is the server that you mean, give it as base_url")

    def after(self, addresses: tuple[str, ...]) -> "AddressPolicy":
        """The policy for what a reply from these addresses points at. A public server may point only at public ones."""
        if not self.private or (addresses and "public" not in map(kind_of, addresses)):
            return self
        return AddressPolicy(False, self.trusted)


@lru_cache(maxsize=1024)
def kind_of(text: str) -> Kind:
    """Whether an address is on the internet, on a local network, or where cloud metadata is served."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        address = _ipv4_inside(address) or address
    if address.is_link_local or address in _METADATA:
        return "link-local"
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    return "public" if address.is_global and not address.is_multicast and not is_site_local else "private"


def _ipv4_inside(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64 or (address in _IPV4_COMPATIBLE and int(address) > 1):
        return IPv4Address(address.packed[12:])
    return address.ipv4_mapped or address.sixtofour


class Resolver:
    """Looks names up, and remembers the answers for a short while."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[float, tuple[str, ...]]] = {}
        self._lookups: PerProcess[dict[str, Future[tuple[str, ...]]]] = PerProcess(dict)

    def resolve(self, origin: Origin, seconds: float) -> Flow[tuple[str, ...]]:
        """The host's addresses. None where it has none here: a proxy or a mock may still know it.

        Raises:
            TimeoutError: The lookup took more than `seconds`.
        """
        expiry, addresses = self._known.get(origin.host, (0.0, ()))
        if expiry < time.monotonic():
            try:
                addresses = (str(ip_address(origin.host)),)
            except ValueError:
                addresses = yield from self._look_up_once(origin, seconds)
            if addresses:
                if len(self._known) > 256:
                    self._known.clear()
                self._known[origin.host] = time.monotonic() + _RESOLVED_FOR, addresses
        return addresses

    def _look_up_once(self, origin: Origin, seconds: float) -> Flow[tuple[str, ...]]:
        """The system's lookup cannot be interrupted, so it runs in a thread, which all who need the name share."""
        lookups = self._lookups.get()
        lookup = lookups.get(origin.host)
        if lookup is None or lookup.done():
            lookup = lookups[origin.host] = start_thread(_look_up, origin, daemon=True)
            lookup.add_done_callback(lambda _: lookups.pop(origin.host, None))
        yield wait_for(lookup, seconds)
        return lookup.result(0)


def _look_up(origin: Origin) -> tuple[str, ...]:
    try:
        found = socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return ("127.0.0.1",) if origin.host.rstrip(".").rpartition(".")[2] == "localhost" else ()
    return tuple(dict.fromkeys(str(entry[4][0]) for entry in found))
