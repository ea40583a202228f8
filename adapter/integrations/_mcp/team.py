"""A team's server, as the `[mcp]` table of a config file describes it."""

from __future__ import annotations

import os
import secrets
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from mcp.server.auth.routes import create_protected_resource_routes
from mcp.server.auth.settings import AuthSettings
from starlette.routing import Route

from adapter._auth.oauth import OAuth
from adapter._files import replacing
from adapter._importing.config import Config, McpTable, Variable
from adapter._net.urls import LOOPBACK_HOSTS, split_url
from adapter.chat._storage.storage import Storage
from adapter.chat._storage.tokens import EncryptedStore
from adapter.errors import StorageError
from adapter.integrations._mcp.catalogue import Catalogue, logger
from adapter.integrations._mcp.connecting import Connecting
from adapter.integrations._mcp.http import SignIn
from adapter.integrations._mcp.identity import IdentityProvider

DATABASE, KEY = "ADAPTER_MCP_DATABASE", "ADAPTER_MCP_KEY"


def open_store(config: Config | None) -> EncryptedStore:
    """The database and the key that the file names, or else the environment. An SQLite file needs no key."""
    location, key = os.environ.get(DATABASE) or None, os.environ.get(KEY)
    if config and config.mcp:
        location = _database_in(config, config.mcp) or location
        key = _value(config, "key", config.mcp.key) or key
    database = Storage(location)._database
    if not key and database.file is None:
        raise StorageError(f"Tokens are stored encrypted: set {KEY} for every worker, as from openssl rand -hex 32")
    return EncryptedStore(database, key or _key_in(Path(f"{database.file}.key")))


def _value(config: Config, key: str, given: str | Variable | None) -> str | None:
    return config.value(given, "mcp", key) if given else None


def _database_in(config: Config, table: McpTable) -> str | None:
    if isinstance(table.database, str) and "://" not in table.database:
        return str(config.file(table.database))
    return _value(config, "database", table.database)


def _key_in(file: Path) -> str:
    """The key in a file that only its owner can read. Of workers that start at once, the first makes it."""
    try:
        if not file.exists():
            draft = file.with_name(f".{secrets.token_hex(8)}.key")
            with replacing(draft, private=True) as stream:
                stream.write(secrets.token_hex(32).encode())
            with suppress(FileExistsError):
                os.link(draft, file)
            draft.unlink()
        return file.read_text("utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise StorageError(f"Cannot keep a key in {file}: {error}. Set {KEY} instead") from error


def set_up_sign_in(
    config: Config, store: EncryptedStore, catalogue: Catalogue, own_url: str
) -> tuple[SignIn, Connecting]:
    """`own_url` is where this process listens."""
    table = config.mcp
    assert table
    issuer = _secure_url(config, "issuer", table.issuer)
    url = _public_url(config, table, own_url)
    provider = IdentityProvider(issuer, table.audience or url, table.user_claim, table.scopes)
    client_id = _value(config, "client_id", table.client_id)
    client = OAuth(client_id, _value(config, "client_secret", table.client_secret)) if client_id else None
    connecting = Connecting(url.rstrip("/").removesuffix("/mcp"), provider, client, store, catalogue)
    settings = AuthSettings.model_validate(
        {
            "issuer_url": issuer,
            "resource_server_url": url,
            "required_scopes": table.scopes or None,
            "scopes_supported": table.scopes or None,
            "validate_token_resource": False,  # The provider checks the audience, which need not be a URL.
        }
    )
    # The SDK serves the metadata under the resource's path. Clients that miss it there look at the root.
    assert settings.resource_server_url
    [metadata] = create_protected_resource_routes(
        settings.resource_server_url, [settings.issuer_url], settings.scopes_supported
    )
    at_root = Route("/.well-known/oauth-protected-resource", metadata.endpoint, methods=["GET", "OPTIONS"])
    return SignIn(settings, provider, [at_root, *connecting.routes()], str(split_url(url)[0])), connecting


def _public_url(config: Config, table: McpTable, own_url: str) -> str:
    if table.url:
        return _secure_url(config, "url", table.url)
    if str(table.audience).lower().startswith(("http://", "https://")):
        return _secure_url(config, "audience", table.audience)
    if urlsplit(own_url).hostname not in LOOPBACK_HOSTS:
        raise config.error(("mcp", "url"), "the audience is no URL, so give the address at which clients reach /mcp")
    logger.warning("The audience is no URL. If clients come through a proxy, give its address as url in [mcp].")
    return own_url


def _secure_url(config: Config, key: str, url: str | None) -> str:
    with suppress(ValueError):
        parts = urlsplit(url or "")
        is_secure = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS)
        if url and is_secure and parts.hostname and parts.port != 0 and not (parts.query or parts.fragment):
            return url
    raise config.error(("mcp", key), "it must be an https:// URL without a query, or an http:// one on this machine")
