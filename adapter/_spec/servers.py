"""Which server an operation is sent to."""

import re
from urllib.parse import urljoin

from adapter._spec.document import Document, Json, list_of, object_of, text_of
from adapter._spec.parameters import PLACEHOLDER

_BARE_HOST = re.compile(r"(?:[\w-]+\.)+[A-Za-z]{2,}(?::\d+)?(?:/|$)|(localhost|[\d.]{7,15})(?::\d+)?(?:/|$)")
_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)


def choose_server(owners: tuple[Json, ...], address: str | None, document: Document) -> str:
    """The server that the first of these nodes names. `address` is where the description was fetched from.

    The result is relative, or holds a `{variable}`, where the description does not say enough.
    """
    urls = next((urls for owner in owners if (urls := _listed(owner, document))), None)
    urls = urls or _from_host(owners, address, document.root)
    if address is None:
        return next((url for url in urls if _ORIGIN.match(url)), urls[0]).rstrip("/")
    urls = [_absolute(url, address) for url in urls]
    # A description that lists production and the machine that serves it is being tried on that machine.
    home = _origin(address)
    return next((url for url in urls if _origin(url) == home), urls[0]).rstrip("/")


def _origin(url: str) -> str:
    found = _ORIGIN.match(url)
    return found[0].lower() if found else ""


def _absolute(url: str, address: str) -> str:
    try:
        return urljoin(address, url)
    except ValueError:
        return url


def _listed(owner: Json, document: Document) -> list[str]:
    servers = owner.get("servers")
    if servers and not isinstance(servers, list):
        document.report(owner, "servers", "not_a_list")
        servers = [servers]
    nodes = [{"url": server} if isinstance(server, str) else server for server in servers or ()]
    return [_url(node, document) for node in nodes if isinstance(node, dict) and text_of(node, "url")]


def _url(server: Json, document: Document) -> str:
    variables = object_of(server, "variables")

    def fill(placeholder: re.Match[str]) -> str:
        variable = object_of(variables, placeholder[1])
        value = variable.get("default", next(iter(list_of(variable, "enum")), None))
        return str(value) if type(value) in (str, int, float) else placeholder[0]

    url = PLACEHOLDER.sub(fill, text_of(server, "url"))
    if bare := _BARE_HOST.match(url):
        url = f"{'http' if bare[1] else 'https'}://{url}"
        document.report(server, "url", "server_without_scheme", url)
    return url


def _from_host(owners: tuple[Json, ...], address: str | None, root: Json) -> list[str]:
    """Swagger 2's `schemes`, `host` and `basePath`. With none of them, the origin of the description."""
    base_path = "/" + text_of(root, "basePath").lstrip("/")
    host = text_of(root, "host").rstrip("/")
    if not host or "://" in host:
        return [host + base_path]
    offered = next((listed for owner in owners if (listed := list_of(owner, "schemes"))), [])
    schemes = [scheme for scheme in ("https", "http") if scheme in offered]
    return [f"{scheme}://{host}{base_path}" for scheme in schemes or [(address or "https:").partition(":")[0]]]
