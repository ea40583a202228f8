"""From the address that a user gave to a manifest, if there is one, and its descriptions."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from adapter._flow import Flow, blocking
from adapter._importing.documents import Documents, Download, Fetched, onward, path_of, shown
from adapter._importing.entry import find_entry, is_description, is_manifest, not_a_description
from adapter._importing.overlays import Action, apply_actions
from adapter._net.addresses import AddressPolicy
from adapter._spec.api import Api
from adapter._spec.bundle import bundle
from adapter._spec.document import Document
from adapter._text import visible
from adapter.errors import PluginImportError

if TYPE_CHECKING:
    from adapter._spec.manifest import CopilotManifest, Manifest, Source


class Found(NamedTuple):
    manifest: Manifest | CopilotManifest | None
    apis: list[Api]
    policy: AddressPolicy
    """Where the operations' servers may be."""
    url: str


def discover(
    url: str, documents: Documents, policy: AddressPolicy, actions: Sequence[Action], content: bytes | None = None
) -> Flow[Found]:
    """`url` is the user's own, so `policy` trusts it. `content` is what is there, if the user has given that too."""
    if content is None:
        entry = yield from find_entry(url, documents, policy)
    else:
        entry = yield from documents.read(Download(content, url, policy))
    entry = entry._replace(policy=onward(entry.policy))
    if not is_manifest(entry.parsed.value):
        api, policy = yield from _description(entry, documents, actions)
        return Found(None, [api], policy, entry.url)
    from adapter._spec.manifest import read_manifest

    manifest = read_manifest(entry.parsed.value, shown(entry.url))
    apis, policies = [], []
    for source in manifest.sources:
        fetched = yield from _named_by_manifest(source, entry, documents)
        api, policy = yield from _description(fetched, documents, actions)
        apis.append(api)
        policies.append(policy)
    return Found(manifest, apis, _least_trusted(policies), entry.url)


def _named_by_manifest(source: Source, manifest: Fetched, documents: Documents) -> Flow[Fetched]:
    if source.inline:
        inline = Download(source.inline.encode(), manifest.url, manifest.policy)
        return (yield from documents.read(inline, f"the description in {shown(manifest.url)}"))
    try:
        url = urljoin(manifest.url, source.url.strip())
    except ValueError as error:
        raise PluginImportError(shown(manifest.url), f"the manifest's URL {source.url!r:.200} is not valid") from error
    if manifest.url.startswith("file://") and (beside := _beside(path_of(manifest.url), source.url)):
        url = beside.as_uri()
    return (yield from documents.get(url, manifest.policy, manifest.url))


def site_of(file: Path) -> Path:
    """The folder that a web server would serve this file from."""
    return file.parent.parent if file.parent.name == ".well-known" else file.parent


def _beside(manifest: Path, url: str) -> Path | None:
    """A manifest on disk names the address at which its description will be served. The file is usually at hand."""
    path = PurePosixPath(urlsplit(url).path)
    if "://" not in url and not path.is_absolute():
        return None
    site = site_of(manifest)
    if ".." in path.parts:
        return None
    places = (site / str(path).lstrip("/"), manifest.parent / path.name, site / path.name)
    return next((place for place in places if place != manifest and os.path.isfile(place)), None)


def _description(fetched: Fetched, documents: Documents, actions: Sequence[Action]) -> Flow[tuple[Api, AddressPolicy]]:
    root = fetched.parsed.value
    if not is_description(root):
        raise not_a_description(fetched)
    unmatched = (yield blocking(apply_actions, actions, root)) if actions else []
    document = Document(root, fetched.parsed.problems)
    _report_on_whole(document, fetched, unmatched)
    policies = {fetched.url: fetched.policy}

    def load(url: str, referrer: str) -> Flow[tuple[Any, str]]:
        part = yield from documents.get(url, policies[referrer], referrer)
        policies[part.url] = part.policy
        return part.parsed.value, part.url

    if fetched.parsed.refers_outside or any(action.refers_outside for action in actions):
        yield from bundle(document, fetched.url, load)
    if not isinstance(root.get("paths") or {}, dict):
        raise PluginImportError(shown(fetched.url), "its `paths` is not a mapping of paths to operations")
    api = yield blocking(Api, document, None if fetched.url.startswith("file:") else fetched.url)
    if not api.operations:
        document.report(root, "paths", "no_operations")
    return api, _least_trusted(policies.values())


def _report_on_whole(document: Document, fetched: Fetched, unmatched: list[Action]) -> None:
    root = document.root
    for action in unmatched:
        target, place = action.fields["target"], f"action {action.number} of {action.source}"
        document.report(root, None, "unmatched_overlay_target", target, place)
        # An overlay that no longer fits may leave in the very operation that it was written to remove.
        logging.getLogger("adapter").warning("Nothing matches %s, the target of %s.", visible(target), place)
    for other in fetched.also_shown:
        document.report(root, None, "other_description", other)
    version = str(root.get("openapi", root.get("swagger", "")))
    if not version.startswith(("2", "3")):
        document.report(root, "openapi", "unknown_version", repr(version[:20]) if version else "missing")


def _least_trusted(policies: Iterable[AddressPolicy]) -> AddressPolicy:
    """Any document may name a server, so the least trusted one decides where servers may be."""
    return min(policies, key=lambda policy: policy.private)
