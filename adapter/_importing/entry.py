"""Finding the manifest or description that a user's address stands for."""

import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from adapter._flow import Flow, blocking
from adapter._importing.documents import Documents, Download, Fetched, onward, path_of, shown
from adapter._net.addresses import AddressPolicy
from adapter._net.urls import split_url
from adapter.errors import NetworkError, PluginImportError

_ADVICE = ": give the description's own URL"
_MANIFEST = ".well-known/ai-plugin.json"
_USUAL_FILES = (
    "ai-plugin.json",
    _MANIFEST,
    "openapi.json",
    "openapi.yaml",
    "swagger.json",
    "openapi.yml",
    "swagger.yaml",
)
_USUAL_PLACES = (
    "openapi.json",
    "openapi.yaml",
    "swagger.json",
    "v3/api-docs",  # springdoc
    "v2/api-docs",  # Springfox
    "swagger/v1/swagger.json",  # Swashbuckle
    "openapi/v1.json",  # ASP.NET Core
    "api-json",  # NestJS, whose page is usually at one of these three
    "docs-json",
    "api/docs-json",
    "api/schema/",  # drf-spectacular
    "schema/",
    "q/openapi",  # Quarkus
    "openapi/v2",  # Kubernetes
    "swagger.v1.json",  # Gitea
    "api/openapi.json",
)
_VIEWER = re.compile(rb"swagger-?ui|redoc|rapi-?doc|api-reference|elements-api", re.IGNORECASE)
_DESCRIPTION_KEYS = frozenset({"openapi", "swagger", "paths"})
_MANIFEST_KEYS = frozenset({"api", "runtimes", "name_for_model", "name_for_human"})


def is_description(value: Any) -> bool:
    return isinstance(value, dict) and not _DESCRIPTION_KEYS.isdisjoint(value)


def is_manifest(value: Any) -> bool:
    return isinstance(value, dict) and not is_description(value) and not _MANIFEST_KEYS.isdisjoint(value)


def find_entry(url: str, documents: Documents, policy: AddressPolicy) -> Flow[Fetched]:
    """The document at `url`. For an origin, a folder or a documentation page, the one that it leads to."""
    if url.startswith("file:"):
        return (yield from documents.get(_file_at(url), policy))
    candidates = _candidates(url)
    failures: list[PluginImportError] = []
    for candidate in candidates:
        if [failure.code for failure in failures] == ["unreachable"] * 3:  # The server is down, and each try waits.
            break
        try:
            download = yield from documents.download(candidate, policy)
        except PluginImportError as error:
            if isinstance(error.__cause__, NetworkError):  # The other places are on the same server.
                raise PluginImportError(shown(url), error.cause, code=error.code) from error.__cause__
            failures.append(error)
            continue
        try:
            if _is_viewer(download.content):
                return (yield from _shown_by_viewer(download, documents))
            fetched = yield from documents.read(download)
        except PluginImportError as error:
            if download.content.lstrip().startswith(b"{"):  # The file is there, but broken.
                raise
            failures.append(error)
            continue
        if len(candidates) == 1 or _is_surely_an_entry(fetched.parsed.value):
            return fetched
        failures.append(not_a_description(fetched))
    raise _nothing_found(url, candidates, failures)


def _nothing_found(url: str, candidates: list[str], failures: list[PluginImportError]) -> PluginImportError:
    first = failures[0]
    if len(failures) == 1:
        return first
    tried = ", ".join(urlsplit(candidate).path for candidate in candidates[1:4])
    cause = f"{first.cause.removesuffix(_ADVICE)}, and there is no description at {tried} or the other usual places"
    code = "unreachable" if any(failure.code == "unreachable" for failure in failures) else None
    cause += _ADVICE
    origin, target = split_url(url)
    if target.strip("/"):  # It is not tried unasked, since another API may be described there.
        cause += f", or the server's address alone, {origin}"
    return PluginImportError(first.source, cause, line=first.line, code=code)


def not_a_description(fetched: Fetched) -> PluginImportError:
    value = fetched.parsed.value
    if value is None:
        seen = "it is empty"
    elif isinstance(value, list):
        seen = "it holds a list"
    elif not isinstance(value, dict):
        seen = "it holds only text"
    elif "swaggerVersion" in value:
        seen = "it is Swagger 1, which is too old"
    elif "overlay" in value:
        seen = "it is an overlay, which is applied to a description"
    else:
        seen = f"its keys are {list(value)[:5]!r:.200}"
    return PluginImportError(shown(fetched.url), f"it is neither a plugin manifest nor an OpenAPI description: {seen}")


def _file_at(url: str) -> str:
    folder = path_of(url)
    if not folder.is_dir():
        return url
    for name in _USUAL_FILES:
        if (folder / name).is_file():
            return (folder / name).as_uri()
    raise PluginImportError(str(folder), f"it is a folder with none of {', '.join(_USUAL_FILES)}")


def _candidates(url: str) -> list[str]:
    parts = urlsplit(url)
    suffix = PurePosixPath(parts.path).suffix
    if parts.query or (suffix and not suffix[1:].isdigit()):  # `/api/v1.0` is no file.
        return [url]
    base = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/"
    usual = [base + place for place in _USUAL_PLACES]
    if parts.path.strip("/"):
        return [url, base + _MANIFEST, *usual]
    return [base + _MANIFEST, base, *usual]


def _is_surely_an_entry(value: Any) -> bool:
    """Stricter than `is_description`, since the index of an API may well have a key such as `paths` or `api`."""
    if is_description(value):
        versions = (str(value.get("openapi")), str(value.get("swagger")))
        return isinstance(value.get("paths"), dict) or any(version[:1].isdigit() for version in versions)
    if is_manifest(value):
        return isinstance(value.get("api"), dict) or value.keys() & _MANIFEST_KEYS != {"api"}
    return False


def _is_viewer(content: bytes) -> bool:
    """Whether this is a web page that shows a description."""
    return content[:1000].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and bool(_VIEWER.search(content))


def _shown_by_viewer(page: Download, documents: Documents) -> Flow[Fetched]:
    """The description that a page such as Swagger UI shows. The page may point only where a description may."""
    from adapter._importing import viewers

    policy = onward(page.policy)
    addresses = viewers.addresses_in_query(page.url)
    if addresses:
        return (yield from _first_description(addresses, page.url, documents, policy))
    texts = [page.text]
    for script in viewers.setup_scripts(page.text, page.url):
        with suppress(PluginImportError):
            texts.append((yield from documents.download(script, policy)).text)
    for text in texts:
        if embedded := (yield blocking(viewers.embedded_description, text)):
            return (yield from documents.read(page._replace(content=embedded)))
        addresses += viewers.named_addresses(text, page.url)
    if not addresses and "drf-yasg" in page.text:  # Its script works the address out from the page's own.
        addresses = [page.url.partition("?")[0] + "?format=openapi"]
    return (yield from _first_description(addresses, page.url, documents, policy))


def _first_description(
    addresses: list[str], page_url: str, documents: Documents, policy: AddressPolicy
) -> Flow[Fetched]:
    """Only the first address counts: were it broken, another would be some other API."""
    from adapter._importing import viewers

    cause = f"it is a documentation page that names no description{_ADVICE}"
    for _ in range(2):  # A settings file may stand between the page and the description.
        if not addresses:
            break
        download = yield from documents.download(addresses[0], policy)
        fetched = yield from documents.read(download)
        if is_description(fetched.parsed.value):
            return fetched._replace(also_shown=tuple(shown(other) for other in addresses[1:]))
        addresses = [url for url in viewers.named_addresses(download.text, page_url) if url != addresses[0]]
    raise PluginImportError(shown(page_url), cause)
