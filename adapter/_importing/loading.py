"""The functions that import a plugin: from a URL, from a file, or from a value."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from adapter._auth.api_client import checked_headers
from adapter._auth.credentials import Credentials
from adapter._flow import Flow, adrive, blocking, drive
from adapter._importing.assembly import Consequential, Options, api_client_for, assemble, named_origin
from adapter._importing.discovery import discover, site_of
from adapter._importing.documents import AT_HAND, Documents, as_json, login_header, shown
from adapter._importing.overlays import Overlays, read_overlays
from adapter._importing.plugin import Plugin
from adapter._net.addresses import AddressPolicy
from adapter._net.session import Session
from adapter._net.urls import public_form
from adapter._tools.selection import Selector
from adapter.errors import PluginImportError, did_you_mean
from adapter.limits import Limits

if TYPE_CHECKING:
    import ssl

    import httpx

_DEFAULT_LIMITS = Limits()
_IMPORT_FUNCTIONS = {
    "URL": "import_plugin_from_url",
    "file": "import_plugin_from_file",
    "config file": "import_plugins_from_config",
}
_IN_A_DESCRIPTION = re.compile(r"[\n{]|: ")


def import_plugin_from_url(
    url: str,
    *,
    name: str | None = None,
    credentials: Credentials = None,
    base_url: str | None = None,
    include: Selector | None = None,
    exclude: Selector | None = None,
    consequential: Consequential = None,
    bind: Mapping[str, Any] | None = None,
    overlays: Overlays = (),
    headers: Mapping[str, str] | None = None,
    cookies: bool = False,
    limits: Limits | None = None,
    verify: bool | ssl.SSLContext = True,
    client: httpx.Client | None = None,
    async_client: httpx.AsyncClient | None = None,
) -> Plugin:
    """Import the plugin at an origin, or the manifest or OpenAPI description at a URL.

    Args:
        url: An origin, a manifest, a description, or a page such as Swagger UI that shows one.
        name: Replaces the name in the manifest or description.
        credentials: Secrets by security scheme name, or one secret where there is one scheme.
        base_url: Replaces every server that the description names, with its path.
        include: Keeps only these tools: name globs, or a predicate.
        exclude: Leaves these tools out.
        consequential: Overrides which tools need consent: `{glob: bool}`, a predicate, globs that do, or a bool.
        bind: Arguments to fix, in each tool that has them. A model neither sees nor sets them.
        overlays: OpenAPI Overlays, as paths or dicts, that change the description before it is read.
        headers: Sent to `url`'s origin, and to no other.
        cookies: Keep the cookies that the API sets and send them back. Each `with_credentials` view has its own.
        limits: Bounds on sizes, counts and time.
        verify: An `ssl.SSLContext` for a private authority or a client certificate.
        client: Sends the requests in place of our own pool. `async_client` does so for the async twins.

    Raises:
        PluginImportError: There is no usable manifest or description.
        BlockedAddress: The description points where it may not.
        LimitExceeded: It is too large, too deep or too slow.
    """
    options = {option: value for option, value in locals().items() if option != "url"}
    return drive(_import(str(url), None, **options))


async def aimport_plugin_from_url(url: str, **options: Unpack[Options]) -> Plugin:
    """The async twin of `import_plugin_from_url`."""
    return await adrive(_import(str(url), None, **options))


def import_plugin_from_file(
    path: str | os.PathLike[str], *, root: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> Plugin:
    """Import a manifest or description on disk, with the options of `import_plugin_from_url`.

    It may refer to other files under its own folder, or under `root` if that is given.
    """
    return drive(_import_file(path, root, options))


async def aimport_plugin_from_file(
    path: str | os.PathLike[str], *, root: str | os.PathLike[str] | None = None, **options: Unpack[Options]
) -> Plugin:
    """The async twin of `import_plugin_from_file`."""
    return await adrive(_import_file(path, root, options))


def import_plugin_from_spec(spec: Mapping[str, Any] | str | bytes, **options: Unpack[Options]) -> Plugin:
    """Import a description that is already at hand: a dict, or JSON or YAML text. It is trusted as a file is.

    It takes the options of `import_plugin_from_url`, and can refer to other documents only by their URLs.
    """
    if isinstance(spec, os.PathLike) or (isinstance(spec, str) and not _IN_A_DESCRIPTION.search(spec)):
        refuse_other_source(spec)
    if isinstance(spec, bytes):
        content = spec
    elif isinstance(spec, str):
        content = spec.encode(errors="surrogatepass")
    else:
        content = as_json(spec, shown(AT_HAND))
    return drive(_import(AT_HAND, None, content, **options))


def is_config(source: str | os.PathLike[str]) -> bool:
    """Whether a source names a config file."""
    name = os.fspath(source)
    return "://" not in name and name.lower().endswith(".toml")


def refuse_other_source(source: str | os.PathLike[str], but: str | None = None) -> None:
    """Raise for a source that plainly belongs to another import function. `but` is the kind that the caller takes."""
    name = os.fspath(source)
    # A URL may only lack its scheme, and a config file may have any name.
    is_named_as_file = but != "URL" and name.lower().endswith((".json", ".yaml", ".yml"))
    if name.lower().startswith(("http://", "https://")):
        kind = "URL"
    elif is_config(name):
        kind = "config file"
    elif is_named_as_file or (but != "config file" and os.path.exists(name.removeprefix("file://"))):
        kind = "file"
    else:
        return
    if kind != but:
        raise PluginImportError(public_form(name), f"it names a {kind}: use {_IMPORT_FUNCTIONS[kind]}")


def import_source_flow(source: str, root: str | os.PathLike[str] | None, options: Options) -> Flow[Plugin]:
    """Import what is either a URL or a path."""
    if "://" in source:
        return _import(source, None, **options)
    return _import_file(source, root, options)


def _import_file(path: str | os.PathLike[str], root: str | os.PathLike[str] | None, options: Options) -> Flow[Plugin]:
    if isinstance(path, Mapping) or (isinstance(path, str) and "\n" in path):
        raise PluginImportError(shown(AT_HAND), "it is a description, not a path: use import_plugin_from_spec")
    refuse_other_source(path, but="file")
    file = Path(os.path.abspath(os.path.expanduser(path)))
    if root is None:
        root = file if file.is_dir() else site_of(file)
    return _import(file.as_uri(), Path(root).absolute(), **options)


def _import(url: str, folder: Path | None, content: bytes | None = None, **options: Unpack[Options]) -> Flow[Plugin]:
    if unknown := options.keys() - Options.__annotations__.keys():
        name = min(unknown)
        raise TypeError(f"There is no option {name!r}{did_you_mean(name, Options.__annotations__)}")
    home = None
    if folder is None and content is None:
        url = url.strip()
        refuse_other_source(url, but="URL")
        home = named_origin(url, "the address")
    headers = login_header(url) + checked_headers("the import", options.get("headers"))
    limits = options.get("limits") or _DEFAULT_LIMITS
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a Limits, as in Limits(timeout=10), not a {type(limits).__name__}")
    overlays = options.get("overlays")
    actions = (yield blocking(read_overlays, overlays, limits)) if overlays else []
    session = Session(limits, options.get("verify", True), options.get("client"), options.get("async_client"))
    try:
        documents = Documents(session, home, headers, folder)
        policy = AddressPolicy(True, frozenset([home] if home else []))
        found = yield from discover(url, documents, policy, actions, content)
        api_client = api_client_for(found, session, home, headers, options)
        plugin: Plugin = yield blocking(assemble, found, api_client, options)
        return plugin
    except BaseException:
        session.close()
        raise
