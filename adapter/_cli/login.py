"""`adapter login`."""

import copy
import webbrowser
from dataclasses import dataclass

import click

from adapter import OAuth, Plugin, Token
from adapter._auth.api_client import ApiClient
from adapter._auth.loopback import CallbackServer
from adapter._auth.oauth import Issuer
from adapter._auth.token_file import StoredLogin, TokenFile, server_of
from adapter._cli.output import note, one_line
from adapter._cli.sources import Opener, source_options
from adapter._flow import drive, start_thread
from adapter._net.messages import Deadline
from adapter._net.urls import split_url


@dataclass(frozen=True)
class _Settings:
    scopes: tuple[str, ...]
    authorization_url: str | None
    token_url: str | None
    redirect_uri: str
    browser: bool
    wait: float

    def applied_to(self, given: OAuth) -> OAuth:
        client = copy.copy(given)
        client._authorization_url = self.authorization_url or given._authorization_url
        client._token_url = self.token_url or given._token_url
        if self.scopes:
            client._scopes = tuple(" ".join(self.scopes).split())
        return client


@click.command()
@click.argument("source")
@click.option("--scope", "scopes", metavar="SCOPE", multiple=True, help="Ask for this, not for all that tools need.")
@click.option("--authorization-url", metavar="URL", help="The login page, if the description names none.")
@click.option("--token-url", metavar="URL", help="The token endpoint, if the description names none.")
@click.option("--port", type=click.IntRange(0, 65535), help="Come back to http://127.0.0.1:PORT/callback (any port).")
@click.option("--redirect-uri", metavar="URL", help="Come back here instead: a loopback URL that you registered.")
@click.option("--browser/--no-browser", default=True, help="Open the login page, or only print its address.")
@click.option(
    "--wait", type=click.FloatRange(0, 86400, min_open=True), default=300, metavar="SECONDS", help="For you (300)."
)
@click.option("--logout", is_flag=True, help="Delete the stored login instead.")
@source_options
def command(
    source: str,
    scopes: tuple[str, ...],
    authorization_url: str | None,
    token_url: str | None,
    port: int | None,
    redirect_uri: str | None,
    browser: bool,
    wait: float,
    logout: bool,
    opener: Opener,
) -> None:
    """Sign in to SOURCE's API in a browser, with OAuth. The other commands then use the token, and refresh it.

    Give the OAuth client with --oauth-client, or in a config file. The token is kept in a file that only you can
    read; ADAPTER_TOKEN_FILE names another place for it.
    """
    if port is not None and redirect_uri:
        raise click.UsageError("Give --port or --redirect-uri, not both.")
    redirect_uri = redirect_uri or f"http://127.0.0.1:{port or 0}/callback"
    settings = _Settings(scopes, authorization_url, token_url, redirect_uri, browser, wait)
    file = TokenFile()
    file.read()  # A damaged file is reported before the user goes to any trouble.
    apis = _open(opener, source)
    if logout:
        _log_out(apis, file)
        return
    clients = {plugin: _client_of(api_client, settings) for plugin, api_client in apis.items()}
    if not any(clients.values()):
        raise click.UsageError(_what_is_missing(list(apis.values())))
    for plugin, found in clients.items():
        if found:
            _log_in(plugin, apis[plugin], *found, settings, file)


def _open(opener: Opener, source: str) -> dict[Plugin, ApiClient]:
    context = click.get_current_context()
    plugins = [context.with_resource(one.open()) for one in opener.sources([source], logins=False)]
    opener.check_choices()
    return {plugin: plugin._api_client for plugin in plugins if plugin._api_client}


def _log_out(apis: dict[Plugin, ApiClient], file: TokenFile) -> None:
    for server in dict.fromkeys(map(server_of, apis.values())):
        note(f"Logged out of {server}." if file.forget(server) else f"There is no login for {server}.")


def _client_of(api_client: ApiClient, settings: _Settings) -> tuple[str, OAuth] | None:
    """The first of the user's OAuth clients that has a login page, with the name of its scheme."""
    store = api_client.credential_store
    for scheme, given in store.oauth_clients.items():
        client = settings.applied_to(given)
        if client._can_log_in(store.scheme(scheme)):
            return scheme, client
    return None


def _what_is_missing(api_clients: list[ApiClient]) -> str:
    if any(api_client.credential_store.oauth_clients for api_client in api_clients):
        return "The description names no login page: give --authorization-url and --token-url."
    return (
        "Register an OAuth application with the API's provider, with the redirect URI http://127.0.0.1/callback. "
        "Then give --oauth-client VARIABLE, where the variable holds id:secret, or the id alone for a public client."
    )


def _log_in(
    plugin: Plugin, api_client: ApiClient, scheme: str, client: OAuth, settings: _Settings, file: TokenFile
) -> None:
    with CallbackServer(settings.redirect_uri) as server:
        login = plugin.start_login(client, server.redirect_uri, scheme=scheme)
        server.expect(login)
        note(f"Log in to {one_line(plugin.name)} at this address. You will be sent back to {server.redirect_uri}\n")
        note(f"{login.url}\n")
        if settings.browser:
            start_thread(webbrowser.open, login.url, daemon=True)  # Some browsers return only when they are closed.
        with server.callback(settings.wait) as callback_url:
            token = plugin.finish_login(client, login, callback_url)
            file.save(_to_store(api_client, scheme, client, token))
    note(f"Logged in to {server_of(api_client)}. The token is in {file.path}")


def _to_store(api_client: ApiClient, scheme: str, client: OAuth, token: Token) -> StoredLogin:
    issuer = _issuer(api_client, scheme)
    return StoredLogin(
        server=server_of(api_client),
        scheme=scheme,
        origins=_origins(api_client),
        token_url=drive(client._token_endpoint(issuer, "refresh_token")),
        client_id=client.client_id,
        client_secret=client._client_secret,
        client_auth=drive(client._client_authentication(issuer)),
        token_params=dict(client._token_params),
        token=token,
    )


def _issuer(api_client: ApiClient, scheme: str) -> Issuer:
    deadline = Deadline.after(api_client.session.limits.timeout)
    return api_client.issuer(api_client.credential_store.scheme(scheme), server_of(api_client), deadline)


def _origins(api_client: ApiClient) -> list[str]:
    """Where the API's operations are served."""
    if api_client.base_url:
        servers = {api_client.base_url}
    else:
        servers = {operation.server for api in api_client.apis for operation in api.operations}
    return sorted({str(split_url(server)[0]) for server in servers if "://" in server and "{" not in server})
