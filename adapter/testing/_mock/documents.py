"""What a server gives besides its operations: the manifest, the description and OAuth's tokens."""

from collections.abc import Iterable
from urllib.parse import urljoin

from adapter._importing.plugin import Plugin
from adapter._net.urls import Origin, public_form, split_url
from adapter._spec.document import Json

TOKEN_REPLY = {"access_token": "mock-access-token", "token_type": "bearer", "expires_in": 3600}


def documents_of(plugin: Plugin, servers: Iterable[Origin]) -> dict[str, Json | None]:
    """The manifest and descriptions by URL, for code that imports the plugin itself. None stands for a 404."""
    published = {public_form(api.address): api.document.root for api in plugin._apis if api.address}
    origins = {*servers, *(split_url(url)[0] for url in published)}
    if plugin._api_client and plugin._api_client.home:
        origins.add(plugin._api_client.home)
    found: dict[str, Json | None] = {}
    for origin in origins:
        found |= _documents_at(origin, plugin)
    return found | published


def token_urls_of(plugin: Plugin, server: str) -> set[str]:
    """`server` is what a relative URL starts from."""
    found = set()
    for scheme in plugin.security_schemes.values():
        for url in (scheme.token_url, scheme.refresh_url, scheme.client_token_url):
            if url and "[" not in url:
                found.add(public_form(urljoin(server, url)))
    return found


def _documents_at(origin: Origin, plugin: Plugin) -> dict[str, Json | None]:
    manifest_url = f"{origin}/.well-known/ai-plugin.json"
    found: dict[str, Json | None] = {f"{origin}/openapi.json": plugin._apis[0].document.root if plugin._apis else None}
    if plugin.manifest is None:
        return found | {manifest_url: None, f"{origin}/": None}
    found[manifest_url] = plugin.manifest.model_dump(mode="json", by_alias=True, exclude_unset=True)
    for source, api in zip(plugin.manifest.sources, plugin._apis, strict=False):
        if not source.inline:
            found[public_form(urljoin(manifest_url, source.url.strip()))] = api.document.root
    return found
