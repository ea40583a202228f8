"""The pages through which a user connects their account at an API.

The link that a client shows proves nothing, since its user can send it on. So the browser signs in at the identity
provider first, and only the user who asked is sent to the API. A cookie ties each step to the browser of the last.
Between the steps, the store holds a ticket: the link, who asked for it, and the connector that it is for.
"""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from adapter._auth.oauth import OAuth
from adapter._auth.tokens import Login
from adapter._flow import adrive
from adapter._spec.document import Json
from adapter._tools.call_log import acting_for, log_call
from adapter.errors import AdapterError, CredentialError
from adapter.integrations._mcp.accounts import Account, Accounts
from adapter.integrations._mcp.back_channel import user_of
from adapter.integrations._mcp.catalogue import Catalogue
from adapter.integrations._mcp.http import log_failed_sign_in
from adapter.integrations._mcp.identity import IdentityProvider, SignInFailed

if TYPE_CHECKING:
    from adapter.chat._storage.tokens import EncryptedStore

_VERSION = 1
_SECONDS_TO_CONNECT = 600
_NOBODY = ""
"""The owner of what is looked up before the browser's user is known."""
_SCOPES_FOR_CLAIM = {"sub": ("openid",), "email": ("openid", "email")}
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}
_EXPIRED = "This link has expired, or was used before. Call the tool again to get a new one."


class Connecting:
    """Makes connect links, and serves them under `base_url`.

    Args:
        client: This server's client at the identity provider. With None, it registers one.
    """

    def __init__(
        self,
        base_url: str,
        provider: IdentityProvider,
        client: OAuth | None,
        store: EncryptedStore,
        catalogue: Catalogue,
    ) -> None:
        self._base_url, self._provider, self._client = base_url, provider, client
        self._store, self._catalogue = store, catalogue
        self._is_https = base_url.lower().startswith("https:")
        self.sign_in_uri = f"{base_url}/signed-in"
        self.accounts = Accounts(store, provider.issuer)

    def routes(self) -> list[Route]:
        # Each provider comes back to an address of its own, so that none can pass another's code off as its own.
        return [
            Route("/connect/{link}", _page(self._open_link)),
            Route("/signed-in", _page(self._signed_in)),
            Route("/callback/{source:path}", _page(self._authorized)),
        ]

    def redirect_uri(self, source: str) -> str:
        return f"{self._base_url}/callback/{quote(source, safe='')}"

    async def link_for(self, account: Account) -> str:
        link = secrets.token_urlsafe(24)
        await self._keep(f"link {link}", {"link": link, "user": account.user, "connector": account.connector.key})
        return f"{self._base_url}/connect/{link}"

    async def _open_link(self, request: Request) -> Response:
        ticket = await self._find(self._store.get, "link", request.path_params["link"])
        if user := user_of(request.scope):  # A proxy that signs browsers in sends their token along.
            return await self._send_to_api(ticket, user)
        client = await self._sign_in_client()
        scopes = _SCOPES_FOR_CLAIM.get(self._provider.user_claim, ("openid", "profile"))
        login = await adrive(client._start_login(await self._provider.endpoints(), self.sign_in_uri, scopes))
        return await self._redirect(login, ticket)

    async def _signed_in(self, request: Request) -> Response:
        ticket, login = await self._resume(request, self.sign_in_uri)
        client = await self._sign_in_client()
        token = await adrive(client._finish_login(await self._provider.endpoints(), login, str(request.url)))
        if not token.id_token:
            raise SignInFailed("The identity provider did not say who you are: it has to speak OpenID Connect.")
        user, _ = await self._provider.verify(token.id_token, client.client_id)
        return await self._send_to_api(ticket, user)

    async def _send_to_api(self, ticket: Json, user: str) -> Response:
        if user != ticket["user"]:
            raise SignInFailed("This link was made for another user, so nothing was connected.", user)
        source, plugin, schemes, client = self._account(ticket).connector
        return await self._redirect(
            await plugin.astart_login(client, self.redirect_uri(source), scheme=schemes[0]), ticket
        )

    async def _authorized(self, request: Request) -> Response:
        ticket, login = await self._resume(request, self.redirect_uri(request.path_params["source"]))
        account = self._account(ticket)
        source, plugin, _, client = account.connector
        try:
            token = await plugin.afinish_login(client, login, str(request.url))
        except CredentialError as error:
            raise SignInFailed(f"{source} was not connected. {error}", account.user) from error
        await asyncio.to_thread(account.save, token)
        await asyncio.to_thread(self._store.take, _NOBODY, f"link {ticket['link']}")
        with acting_for(account.user):
            log_call("", "connected", reason=source)
        return PlainTextResponse(f"Your account at {source} is connected. You can close this page.")

    async def _redirect(self, login: Login, ticket: Json) -> Response:
        browser = secrets.token_urlsafe(24)
        await self._keep(f"login {login.state}", {**ticket, "login": login.to_json(), "browser": browser})
        response = RedirectResponse(login.url, 302)
        response.set_cookie(self._cookie(login), browser, _SECONDS_TO_CONNECT, secure=self._is_https, httponly=True)
        return response

    async def _resume(self, request: Request, redirect_uri: str) -> tuple[Json, Login]:
        """What was kept when this browser was sent away."""
        ticket = await self._find(self._store.take, "login", request.query_params.get("state", ""))
        login = Login.from_json(ticket["login"])
        browser = request.cookies.get(self._cookie(login), "")
        if login.redirect_uri != redirect_uri or not secrets.compare_digest(
            browser.encode(), ticket["browser"].encode()
        ):
            raise SignInFailed("This sign-in was begun in another browser, so nothing was connected.")
        return ticket, login

    def _cookie(self, login: Login) -> str:
        # Under this prefix no other host of the domain can set it.
        return f"{'__Host-' if self._is_https else ''}adapter-{login.state[:12]}"

    def _account(self, ticket: Json) -> Account:
        for account in self.accounts.view(self._catalogue.offer, ticket["user"]).accounts:
            if account.connector.key == ticket["connector"]:
                return account
        raise AdapterError("The API that this link is for is not available at the moment. Try again later.")

    async def _sign_in_client(self) -> OAuth:
        if self._client is None:
            name = f"client {self._provider.issuer} {self.sign_in_uri}"
            if await asyncio.to_thread(self._store.get, _NOBODY, name) is None:
                registered = {**await self._provider.register(self.sign_in_uri), "version": _VERSION}
                await asyncio.to_thread(self._store.add, _NOBODY, name, json.dumps(registered))
            # If two workers have registered, all use the client that was stored first.
            text = await asyncio.to_thread(self._store.get, _NOBODY, name)
            client = json.loads(text or "{}")
            self._client = OAuth(client["client_id"], client.get("client_secret"))
        return self._client

    async def _keep(self, name: str, ticket: Json) -> None:
        text = json.dumps({**ticket, "version": _VERSION})
        await asyncio.to_thread(self._store.put, _NOBODY, name, text, _SECONDS_TO_CONNECT)

    async def _find(self, read: Callable[[str, str], str | None], kind: str, id: str) -> Json:
        text = await asyncio.to_thread(read, _NOBODY, f"{kind} {id}") if id.isprintable() else None
        ticket: Json = json.loads(text or "{}")
        if ticket.get("version") != _VERSION:
            raise SignInFailed(_EXPIRED)
        return ticket


def _page(handle: Callable[[Request], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
    """Each page is plain text, so that nothing that a provider says can be markup."""

    async def page(request: Request) -> Response:
        try:
            response = await handle(request)
        except SignInFailed as failure:
            log_failed_sign_in(str(failure), failure.user)
            response = PlainTextResponse(str(failure), 403)
        except AdapterError as error:
            log_failed_sign_in(str(error))
            response = PlainTextResponse(f"Nothing was connected. {error}", 502)
        response.headers.update(_HEADERS)
        return response

    return page
