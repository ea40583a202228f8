"""Which server an operation is sent to."""

import re
from urllib.parse import urljoin

from adapter._spec.document import Document, Json, list_of, object_of, text_of
from adapter._spec.paths import PLACEHOLDER

_BARE_HOST = re.compile(r"(?:[\w-]+\.)+[A-Za-z]{2,}(?::\d+)?(?:/|$)|(localhost|[\d.]{7,15})(?::\d+)?(?:/|$)")
_BIND_ADDRESS = re.compile(r"https?://(0\.0\.0\.0|\[::0?\]|[*+])(:\d+)?(?=[/?]|$)", re.IGNORECASE)
_AZURE_HOST = "x-ms-parameterized-host"
_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)


def choose_server(owners: tuple[Json, ...], address: str | None, document: Document) -> str:
    """The server that the first of these nodes names. `address` is where the description was fetched from.

    The result is relative, or holds a `{variable}`, where the description does not say enough.
    """
    urls = _candidates(owners, address, document)
    if address is None:
        preferred = [url for url in urls if _ORIGIN.match(url)]
    else:
        urls = [_absolute(url, address) for url in urls]
        # A description that lists production and the machine that serves it is being tried on that machine.
        preferred = [url for url in urls if _is_at(url, _origin(address))]
    return _reachable((preferred or urls)[0], address, document).rstrip("/")


def _is_at(url: str, origin: str) -> bool:
    bound = _BIND_ADDRESS.match(url)
    if bound and bound[2]:
        return origin.endswith(bound[2])
    return _origin(url) == origin


def _candidates(owners: tuple[Json, ...], address: str | None, document: Document) -> list[str]:
    for owner in owners:
        if urls := _listed(owner, document):
            return urls
    return _from_host(owners, address, document)


def _reachable(url: str, address: str | None, document: Document) -> str:
    """A server that listens on every address was reached wherever its description was fetched."""
    found = _BIND_ADDRESS.match(url)
    if found is None:
        return url
    if address is not None and not found[2] and url.partition(":")[0] != address.partition(":")[0]:
        return url  # Neither a port nor the scheme ties it to that host, so it is left to the address checks.
    if address is None:
        reached = url[: found.start(1)] + "localhost" + url[found.end(1) :]
    else:
        reached = _origin(address) + url[found.end() :]
    key = "servers" if "servers" in document.root else "host"
    document.report(document.root, key, "server_bind_address", reached, found[1])
    return reached


def _origin(url: str) -> str:
    found = _ORIGIN.match(url)
    return found[0].lower() if found else ""


def _absolute(url: str, address: str) -> str:
    if url.startswith("{") or _ORIGIN.match(url):  # A variable at the start stands for a whole origin.
        return url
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
    url = _filled(text_of(server, "url"), object_of(server, "variables"))
    if bare := _BARE_HOST.match(url):
        url = f"{'http' if bare[1] else 'https'}://{url}"
        document.report(server, "url", "server_without_scheme", url)
    return url


def _filled(template: str, variables: Json) -> str:
    """A URL with each variable's default in it."""

    def fill(placeholder: re.Match[str]) -> str:
        variable = object_of(variables, placeholder[1])
        value = variable.get("default", variable.get("x-ms-client-default"))
        if value is None:
            value = next(iter(list_of(variable, "enum")), None)
        return str(value) if type(value) in (str, int, float) else placeholder[0]

    return PLACEHOLDER.sub(fill, template)


def _from_host(owners: tuple[Json, ...], address: str | None, document: Document) -> list[str]:
    """Swagger 2's `schemes`, `host` and `basePath`. With none of them, the origin of the description."""
    root = document.root
    base_path = "/" + text_of(root, "basePath").lstrip("/")
    host = (_parameterized_host(document) or text_of(root, "host")).rstrip("/")
    if not host or "://" in host or object_of(root, _AZURE_HOST).get("useSchemePrefix") is False:
        return [host + base_path]
    return [f"{scheme}://{host}{base_path}" for scheme in _schemes(owners, address)]


def _schemes(owners: tuple[Json, ...], address: str | None) -> list[str]:
    offered = next((listed for owner in owners if (listed := list_of(owner, "schemes"))), [])
    schemes = [scheme for scheme in ("https", "http") if scheme in offered]
    return schemes or [(address or "https:").partition(":")[0]]


def _parameterized_host(document: Document) -> str:
    """Azure's template, which replaces `host`."""
    extension = object_of(document.root, _AZURE_HOST)
    parameters = [document.follow(entry) or {} for entry in list_of(extension, "parameters")]
    return _filled(text_of(extension, "hostTemplate"), {text_of(node, "name"): node for node in parameters})
