"""From the address that a user gave to a manifest, if there is one, and its descriptions."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from adapter._flow import Flow
from adapter._importing.documents import Documents, Fetched, path_of, shown
from adapter._net.addresses import AddressPolicy
from adapter._spec.api import Api
from adapter._spec.bundle import bundle
from adapter._spec.document import Document
from adapter._spec.parsing import paused_collector
from adapter.errors import NetworkError, PluginImportError

if TYPE_CHECKING:
    from adapter._spec.manifest import CopilotManifest, Manifest, Source

_MANIFEST = ".well-known/ai-plugin.json"
_USUAL_PLACES = (_MANIFEST, "openapi.json", "openapi.yaml", "swagger.json")
_USUAL_FILES = ("ai-plugin.json", *_USUAL_PLACES, "openapi.yml", "swagger.yaml")
_DESCRIPTION_KEYS = frozenset({"openapi", "swagger", "paths"})
_MANIFEST_KEYS = frozenset({"api", "runtimes", "name_for_model", "name_for_human"})


class Found(NamedTuple):
    manifest: Manifest | CopilotManifest | None
    apis: list[Api]
    policy: AddressPolicy
    """Where the operations' servers may be."""
    url: str


def discover(url: str, documents: Documents, policy: AddressPolicy, content: bytes | None = None) -> Flow[Found]:
    """`url` is the user's own, so `reach` trusts it. `content` is what is there, if the user has given that too."""
    if content is None:
        entry = yield from _entry(url, documents, policy)
    else:
        entry = Fetched(documents.parse(content, shown(url)), url, policy)
    # A public host keeps no trust, or it could later resolve to a private address.
    entry = entry._replace(policy=entry.policy if entry.policy.private else AddressPolicy(False))
    root = entry.parsed.value
    if not isinstance(root, dict) or not _DESCRIPTION_KEYS.isdisjoint(root) or _MANIFEST_KEYS.isdisjoint(root):
        api, policy = yield from _description(entry, documents)
        return Found(None, [api], policy, entry.url)
    from adapter._spec.manifest import read_manifest

    manifest = read_manifest(root, shown(entry.url))
    apis, reaches = [], []
    for source in manifest.sources:
        api, policy = yield from _description((yield from _named_by_manifest(source, entry, documents)), documents)
        apis.append(api)
        reaches.append(policy)
    return Found(manifest, apis, min(reaches, key=lambda policy: policy.private), entry.url)


def _entry(url: str, documents: Documents, policy: AddressPolicy) -> Flow[Fetched]:
    """The document at `url`; for an origin or a folder, the first one in a usual place."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        folder = path_of(url)
        names = [name for name in _USUAL_FILES if (folder / name).is_file()] if folder.is_dir() else [""]
        if not names:
            raise PluginImportError(str(folder), f"it is a folder with none of {', '.join(_USUAL_FILES)}")
        return (yield from documents.get((folder / names[0]).as_uri(), policy))
    base = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/"
    if parts.path.strip("/") or parts.query:
        candidates = [url] if PurePosixPath(parts.path).suffix or parts.query else [url, base + _MANIFEST]
    else:
        candidates = [base + _MANIFEST, base, *(base + place for place in _USUAL_PLACES[1:])]
    failures = []
    for candidate in candidates:
        try:
            fetched = yield from documents.get(candidate, policy)
            if len(candidates) == 1 or _is_known(fetched.parsed.value):
                return fetched
            raise _not_a_description(fetched)
        except PluginImportError as error:
            # A manifest that is there but broken, or a server that is not, is the answer.
            if isinstance(error.__cause__, NetworkError) or (error.line and candidate.endswith(".json")):
                raise
            failures.append(error)
    if len(failures) <= 2:
        raise failures[0]
    others = ", ".join(urlsplit(candidate).path for candidate in candidates[1:])
    cause = f"{failures[0].cause}, and there is no description at {others}: give the description's own URL"
    raise PluginImportError(failures[0].source, cause, line=failures[0].line)


def _named_by_manifest(source: Source, manifest: Fetched, documents: Documents) -> Flow[Fetched]:
    if source.inline:
        return manifest._replace(
            parsed=documents.parse(source.inline.encode(), f"the description in {shown(manifest.url)}")
        )
    try:
        url = urljoin(manifest.url, source.url.strip())
    except ValueError as error:
        raise PluginImportError(shown(manifest.url), f"the manifest's URL {source.url!r:.200} is not valid") from error
    if manifest.url.startswith("file://") and (beside := _beside(path_of(manifest.url), source.url)):
        url = beside.as_uri()
    return (yield from documents.get(url, manifest.policy, manifest.url))


def _beside(manifest: Path, url: str) -> Path | None:
    """A manifest on disk names the address at which its description will be served. The file is usually at hand."""
    path = PurePosixPath(urlsplit(url).path)
    if "://" not in url and not path.is_absolute():
        return None
    site = manifest.parent.parent if manifest.parent.name == ".well-known" else manifest.parent
    places = (site / str(path).lstrip("/"), manifest.parent / path.name, site / path.name)
    return next(
        (place for place in places if ".." not in path.parts and place != manifest and os.path.isfile(place)), None
    )


def _description(fetched: Fetched, documents: Documents) -> Flow[tuple[Api, AddressPolicy]]:
    root = fetched.parsed.value
    if not isinstance(root, dict) or _DESCRIPTION_KEYS.isdisjoint(root):
        raise _not_a_description(fetched)
    document = Document(root)
    for repair in fetched.parsed.repairs:
        document.report(root, None, repair)
    version = str(root.get("openapi", root.get("swagger", "")))
    if not version.startswith(("2", "3")):
        document.report(root, "openapi", f"is {repr(version[:20]) if version else 'missing'}, so OpenAPI 3 is assumed")
    reaches = {fetched.url: fetched.policy}

    def load(url: str, referrer: str) -> Flow[tuple[Any, str]]:
        part = yield from documents.get(url, reaches[referrer], referrer)
        reaches[part.url] = part.policy
        return part.parsed.value, part.url

    if fetched.parsed.refers_outside:
        yield from bundle(document, fetched.url, load)
    if not isinstance(root.get("paths") or {}, dict):
        raise PluginImportError(shown(fetched.url), "its `paths` is not a mapping of paths to operations")
    with paused_collector():
        api = Api(document, None if fetched.url.startswith("file:") else fetched.url)
    if not api.operations:
        document.report(root, "paths", "has no operations, so there are no tools", skipped=True)
    # Any part may name a server, so the least trusted one decides.
    return api, min(reaches.values(), key=lambda policy: policy.private)


def _is_known(value: Any) -> bool:
    return isinstance(value, dict) and not (_DESCRIPTION_KEYS | _MANIFEST_KEYS).isdisjoint(value)


def _not_a_description(fetched: Fetched) -> PluginImportError:
    value = fetched.parsed.value
    if isinstance(value, dict):
        seen = (
            "it is Swagger 1, which is too old"
            if "swaggerVersion" in value
            else f"its keys are {list(value)[:5]!r:.200}"
        )
    else:
        seen = "it is empty" if value is None else f"it holds {'a list' if isinstance(value, list) else 'only text'}"
    return PluginImportError(shown(fetched.url), f"it is neither a plugin manifest nor an OpenAPI description: {seen}")
