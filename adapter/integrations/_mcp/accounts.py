"""Each caller's own accounts at the APIs, and their own view of the tools."""

from __future__ import annotations

import json
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from adapter._auth.api_client import ApiClient
from adapter._auth.oauth import LOGIN_REQUIRED, OAuth, Refresh, login_required
from adapter._auth.tokens import Token
from adapter._flow import Flow, blocking, sleep
from adapter._importing.plugin import Plugin
from adapter._tools.http_tool import HttpTool
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter.errors import CredentialError, StorageError
from adapter.integrations._mcp.catalogue import Offer

if TYPE_CHECKING:
    from adapter.chat._storage.tokens import EncryptedStore

_MOST_VIEWS = 2000
_SECONDS_TO_TRUST_A_TOKEN = 5
_SECONDS_BETWEEN_TRIES = 0.05
_SECONDS_TO_SPARE = 30
_NO_TOKEN = Token("", expires_at=0)


class Connector(NamedTuple):
    """An OAuth client through which each user connects their account at one source."""

    source: str
    plugin: Plugin
    schemes: tuple[str, ...]
    """The security schemes that its token is given for. The login goes by the first."""
    client: OAuth

    @property
    def key(self) -> str:
        """What its tokens are stored under. If a description moves the API to another host, they do not follow."""
        server = self.plugin._issuer(self.schemes[0]).base_url
        return json.dumps([self.source, self.client.client_id, urlsplit(server).netloc.rpartition("@")[2]])


def connectors_of(source: str, plugin: Plugin) -> list[Connector]:
    """The plugin's OAuth clients that a person can log in with. Its other credentials are the service's own."""
    if plugin._api_client is None:
        return []
    credentials = plugin._api_client.credential_store
    found: dict[OAuth, list[str]] = {}
    for name, client in credentials.oauth_clients.items():
        if client._can_log_in(credentials.scheme(name)):
            found.setdefault(client, []).append(name)
    return [Connector(source, plugin, tuple(names), client) for client, names in found.items()]


class Account:
    """One user's token for one connector. The database holds it, and this process a copy."""

    def __init__(self, store: EncryptedStore, issuer: str, user: str, connector: Connector) -> None:
        self.user, self.connector, self._store = user, connector, store
        # The same name at another identity provider is another person.
        self._name = f"token {issuer} {connector.key}"
        self._trusted_until = 0.0
        self._unsaved: Token | None = None
        self.client = connector.client._for_user(_NO_TOKEN, self._renew)

    @property
    def was_just_seen(self) -> bool:
        """Whether it was connected a moment ago, so that the database need not be asked."""
        return time.monotonic() < self._trusted_until

    def load(self) -> bool:
        """Take the token from the database, and say whether the user is connected."""
        token = self._stored()
        self.client.token = token or _NO_TOKEN
        self._trusted_until = time.monotonic() + _SECONDS_TO_TRUST_A_TOKEN if token else 0.0
        return token is not None

    def save(self, token: Token) -> None:
        self._store.put(self.user, self._name, token.to_json())
        self._unsaved = None

    def _stored(self) -> Token | None:
        if unsaved := self._unsaved:
            self.save(unsaved)
        text = self._store.get(self.user, self._name)
        return None if text is None else Token.from_json(text)

    def _renew(self, stale: Token, refresh: Refresh) -> Flow[Token]:
        """A refresh token may work only once, so one worker uses it, and the others take what that one stored."""
        lock = f"lock {self._name}"
        # The lock outlasts the longest refresh, and frees itself if its holder is killed.
        seconds = self.connector.plugin._issuer(self.connector.schemes[0]).deadline.timeout + _SECONDS_TO_SPARE
        while not (yield blocking(self._store.add, self.user, lock, "", seconds)):
            yield sleep(_SECONDS_BETWEEN_TRIES)
        try:
            return (yield from self._renew_alone(stale, refresh))
        finally:
            with suppress(StorageError):
                yield blocking(self._store.take, self.user, lock)

    def _renew_alone(self, stale: Token, refresh: Refresh) -> Flow[Token]:
        token: Token | None = yield blocking(self._stored)
        if token and token.access_token != stale.access_token and not token.expired:
            return token
        if token:
            try:
                # If the database fails just now, the only good refresh token is kept here until it can be saved.
                token = self._unsaved = yield from refresh(token)
                with suppress(StorageError):
                    yield blocking(self.save, token)
                return token
            except CredentialError as error:
                if error.code != LOGIN_REQUIRED:
                    raise
            yield blocking(self._store.take, self.user, self._name)
        self._trusted_until = 0.0
        raise login_required(f"The user's login at {self.connector.source} has ended. The next call asks for a new one")


class _Access(NamedTuple):
    """One user's way to one source."""

    shared: ApiClient
    own: ApiClient
    accounts: list[Account]


@dataclass(frozen=True)
class View:
    """An offer as one user has it: with their tokens and their cookies."""

    offer: Offer
    tools: Toolset
    _accesses: dict[int, _Access]

    @property
    def accounts(self) -> list[Account]:
        return [account for access in self._accesses.values() for account in access.accounts]

    def accounts_for(self, tool: Tool) -> list[Account]:
        """Those that a tool of this view needs."""
        client = tool._api_client if isinstance(tool, HttpTool) else None
        return [account for access in self._accesses.values() if access.own is client for account in access.accounts]


class Accounts:
    """Makes each user's `View`, and keeps those that were used last."""

    def __init__(self, store: EncryptedStore, issuer: str) -> None:
        self._store, self._issuer = store, issuer
        self._views: OrderedDict[str, View] = OrderedDict()

    def view(self, offer: Offer, user: str) -> View:
        view = self._views.get(user)
        if view is None or view.offer is not offer:
            view = self._views[user] = self._new_view(offer, user, view._accesses if view else {})
        self._views.move_to_end(user)
        if len(self._views) > _MOST_VIEWS:
            self._views.popitem(last=False)
        return view

    def _new_view(self, offer: Offer, user: str, earlier: dict[int, _Access]) -> View:
        accesses = {}
        for source, plugin in offer.plugins.items():
            if shared := plugin._api_client:
                accesses[id(shared)] = earlier.get(id(shared)) or self._access(source, plugin, shared, user)

        def as_own(tool: Tool) -> Tool:
            if isinstance(tool, HttpTool):
                return tool._replace(_api_client=accesses[id(tool._api_client)].own)
            return tool

        return View(offer, offer.over(offer.tools.map(as_own)), accesses)

    def _access(self, source: str, plugin: Plugin, shared: ApiClient, user: str) -> _Access:
        accounts = [Account(self._store, self._issuer, user, each) for each in connectors_of(source, plugin)]
        if not accounts:
            return _Access(shared, shared.for_caller(), [])
        own = {scheme: account.client for account in accounts for scheme in account.connector.schemes}
        return _Access(shared, shared.for_user(_companions(shared, set(own)) | own), accounts)


def _companions(client: ApiClient, personal: set[str]) -> dict[str, Any]:
    """The service's credentials that only ever go along with a user's token, such as an application key.

    Any other is left out, as a call could then be made with it alone, in the service's name.
    """
    others = {name: held for name, held in client.credential_store._held.items() if name not in personal}
    together: set[str] = set()
    alone: set[str] = set()
    for api in client.apis:
        for operation in api.operations:
            for requirement in operation.security or ():
                if personal.isdisjoint(requirement):
                    alone.update(requirement)
                else:
                    together.update(requirement)
    return {name: others[name] for name in others.keys() & (together - alone)}
