"""The file in which `adapter login` keeps tokens for the other commands. Only its owner can read it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from adapter._auth.api_client import ApiClient
from adapter._auth.oauth import LOGIN_REQUIRED, OAuth, Refresh, login_required
from adapter._auth.tokens import Token
from adapter._files import replacing
from adapter._flow import Flow
from adapter._net.urls import public_form
from adapter._spec.security import AUTHORIZATION
from adapter.errors import CredentialError

_VERSION = 1
_LOCK_SECONDS = 90


@dataclass(frozen=True)
class StoredLogin:
    """A user's token for one API, with all that it takes to refresh it.

    Where the secrets may go is fixed at the login, so that another description cannot lead them elsewhere.
    """

    server: str
    scheme: str
    origins: list[str]
    """The servers that may be sent the access token."""
    token_url: str
    client_id: str
    client_secret: str | None = field(repr=False)
    client_auth: str
    token_params: dict[str, Any]
    token: Token

    @property
    def key(self) -> tuple[str, str, str]:
        return self.server, self.scheme, self.client_id


class TokenFile:
    """Commands that run at once can all use it: a change is made under a lock, and replaces the file whole.

    Its methods raise `CredentialError` where the file cannot be read or written.
    """

    def __init__(self) -> None:
        from platformdirs import user_config_path

        given = os.environ.get("ADAPTER_TOKEN_FILE")
        default = user_config_path("openapi-plugin-adapter", appauthor=False) / "tokens.json"
        self.path = Path(given or default).expanduser()

    def read(self) -> list[StoredLogin]:
        """The logins, the oldest first."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] != _VERSION:
                raise CredentialError(f"{self.path} is in format {stored['version']!r}: upgrade the package")
            from pydantic import TypeAdapter  # Every command reads this file, and most users have none.

            return TypeAdapter(list[StoredLogin]).validate_python(stored["logins"])
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise CredentialError(f"Cannot read {self.path}: {error.strerror}") from error
        except (ValueError, TypeError, KeyError):  # Their messages would quote secrets.
            raise CredentialError(f"{self.path} is damaged: delete it, and run `adapter login` again") from None

    def save(self, login: StoredLogin) -> None:
        """Add a login, in place of any for the same server, scheme and client."""
        with self._locked():
            self._write([*(other for other in self.read() if other.key != login.key), login])

    def forget(self, server: str) -> bool:
        """Delete a server's logins. Returns whether there were any."""
        with self._locked():
            logins = self.read()
            kept = [login for login in logins if login.server != server]
            self._write(kept)
        return len(kept) < len(logins)

    def renew(self, key: tuple[str, str, str], stale: Token, refresh: Refresh) -> Flow[Token]:
        """The token that follows `stale`. Of all the commands that need it, only the first asks the provider."""
        with self._locked():
            logins = {login.key: login for login in self.read()}
            if key not in logins:
                raise login_required(f"You have logged out of {key[0]}: run `adapter login` again")
            token = logins[key].token
            if token != stale and not token.expired:
                return token
            try:
                token = yield from refresh(token)
            except CredentialError as error:
                if error.code == LOGIN_REQUIRED:
                    raise login_required(f"Your login to {key[0]} has ended: run `adapter login` again") from error
                raise
            logins[key] = replace(logins[key], token=token)
            self._write(list(logins.values()))
        return token

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{os.path.realpath(self.path)}.lock", timeout=_LOCK_SECONDS, mode=0o600):
                yield
        except OSError as error:
            raise CredentialError(f"Cannot change {self.path}: {error}") from error

    def _write(self, logins: list[StoredLogin]) -> None:
        entries = [asdict(login) for login in logins]
        for entry in entries:
            del entry["token"]["id_token"]
        with replacing(self.path, private=True) as file:
            file.write(json.dumps({"version": _VERSION, "logins": entries}, indent=2).encode())


def server_of(api_client: ApiClient) -> str:
    """The name under which an API's logins are stored."""
    return public_form(api_client.base_url or api_client.apis[0].server).rstrip("/")


def use_stored_logins(api_client: ApiClient) -> None:
    """Give a plugin the logins that were stored for its server. A credential that the user gave comes first."""
    if not api_client.apis or any(name.lower() == "authorization" for name, _ in api_client.home_headers):
        return
    file, store, server = TokenFile(), api_client.credential_store, server_of(api_client)
    clients = store.oauth_clients
    for login in reversed(file.read()):
        given = clients.get(login.scheme)
        is_for_this_api = login.server == server and login.scheme in (*store.schemes, AUTHORIZATION)
        if is_for_this_api and (given is None or given.client_id == login.client_id):
            store.add_login(login.scheme, _as_client(login, given, file))


def _as_client(login: StoredLogin, given: OAuth | None, file: TokenFile) -> OAuth:
    secret = login.client_secret
    if given is not None and given._client_secret:  # It may have been changed since the login.
        secret = given._client_secret
    client = OAuth(
        login.client_id,
        secret,
        token_url=login.token_url,
        client_auth="body" if login.client_auth == "body" else "basic",
        token_params=login.token_params,
    )
    return client._for_user(login.token, partial(file.renew, login.key), login.origins)
