"""A named set of tools, with what it took to import them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from adapter._auth.api_client import ApiClient
from adapter._auth.credentials import Credentials
from adapter._auth.oauth import Issuer, OAuth
from adapter._auth.tokens import Login, Token
from adapter._flow import Flow, adrive, drive
from adapter._net.messages import Deadline
from adapter._spec.api import Api
from adapter._spec.model import Scheme
from adapter._spec.problems import Problem
from adapter._spec.security import AUTHORIZATION
from adapter._tools.http_tool import HttpTool
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter.errors import CredentialError, UnknownTool, did_you_mean

if TYPE_CHECKING:
    from adapter._spec.manifest import CopilotManifest, Manifest


class Functions:
    """A plugin's tools as attributes, and nothing else."""

    __slots__ = ("__tools",)

    def __init__(self, tools: Toolset) -> None:
        self.__tools = tools

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_Functions")):
            raise AttributeError(name)
        if name not in self.__tools:
            raise _NoSuchFunction(name, self.__tools.names)
        return self.__tools[name]

    def __getitem__(self, name: str) -> Any:
        return self.__tools[name]

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.__tools)

    def __dir__(self) -> list[str]:
        return self.__tools.names

    def __repr__(self) -> str:
        return repr(self.__tools).replace("Toolset", "Functions", 1)


class _NoSuchFunction(UnknownTool, AttributeError):
    pass


class Plugin:
    """A named set of tools, as an import returns it.

    Use it in `with` or `async with`, or `close` it, to release its connections.
    """

    name: str
    """The name in the manifest or description, unless the import gave another."""
    description: str
    """What the plugin is for, as its author tells it to a model."""
    tools: Toolset
    """One tool for each operation or function."""
    manifest: Manifest | CopilotManifest | None
    """The manifest, if the plugin was imported through one."""

    def __init__(
        self,
        name: str,
        description: str,
        tools: Toolset,
        *,
        manifest: Manifest | CopilotManifest | None = None,
        api_client: ApiClient | None = None,
        problems: Iterable[Problem] = (),
    ) -> None:
        self.name, self.description, self.tools, self.manifest = name, description, tools, manifest
        self._api_client = api_client
        self._is_view = False
        apis = self._apis
        # Shared with the views, and worked out on the first look.
        self._problems = cache(lambda: [*problems, *(problem for api in apis for problem in api.problems())])

    @classmethod
    def from_functions(
        cls,
        name: str,
        functions: Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]] | object,
        *,
        description: str = "",
        problems: Iterable[Problem] = (),
    ) -> Plugin:
        """Tools from Python functions, sync or async, by their annotations and docstrings. A mapping names them.

        Of an object, the methods marked with Semantic Kernel's `@kernel_function` are taken.
        """
        from adapter._tools.function_tool import FunctionTool, functions_in

        tools = []
        for key, given in functions_in(name, functions):
            tool = given if isinstance(given, Tool) else FunctionTool(given)
            tools.append(tool.renamed(key)._replace(plugin_name=name, plugin_description=description))
        return cls(name, description, Toolset(tools), problems=list(problems))

    @property
    def functions(self) -> Functions:
        """The tools as attributes, as in `plugin.functions.getTodos()`."""
        return Functions(self.tools)

    @property
    def _apis(self) -> tuple[Api, ...]:
        """The descriptions behind the tools: one, unless a manifest names several."""
        return self._api_client.apis if self._api_client else ()

    @property
    def problems(self) -> list[Problem]:
        """Each repair or skip, with its JSON pointer. The first look reads the whole description."""
        return list(self._problems())

    @property
    def security_schemes(self) -> dict[str, Scheme]:
        """The security schemes by name. These are the names that `credentials` takes."""
        return self._api_client.credential_store.schemes if self._api_client else {}

    def with_credentials(self, credentials: Credentials = None, **by_scheme: Any) -> Self:
        """A view for another user, with these credentials and none of this one's."""
        if self._api_client is None:
            raise CredentialError(f"{self.name} is made of functions, which take no credentials")
        if by_scheme and not isinstance(credentials, Mapping | None):
            raise CredentialError("Give one bare secret, or secrets by scheme name, but not both")
        if by_scheme:
            credentials = (dict(credentials) if isinstance(credentials, Mapping) else {}) | by_scheme
        api_client = self._api_client.for_user(credentials)
        view = self._view(
            self.tools.map(lambda tool: tool._replace(_api_client=api_client) if isinstance(tool, HttpTool) else tool)
        )
        view._api_client = api_client
        return view

    def bind(self, /, **values: Any) -> Self:
        """A view in which each tool that has one of these arguments has it fixed, and hidden from a model."""
        return self._view(self.tools.bind(**values))

    def start_login(self, client: OAuth, redirect_uri: str, *, scheme: str | None = None) -> Login:
        """Begin OAuth's authorization code flow, with PKCE. Send the user to the result's `url`."""
        return drive(self._start_login(client, redirect_uri, scheme))

    async def astart_login(self, client: OAuth, redirect_uri: str, *, scheme: str | None = None) -> Login:
        """The async twin of `start_login`."""
        return await adrive(self._start_login(client, redirect_uri, scheme))

    def finish_login(self, client: OAuth, login: Login, callback_url: str) -> Token:
        """Exchange the code in the URL to which the user came back. Raises `CredentialError` if its state is wrong."""
        return drive(client._finish_login(self._issuer(login.scheme), login, callback_url))

    async def afinish_login(self, client: OAuth, login: Login, callback_url: str) -> Token:
        """The async twin of `finish_login`."""
        return await adrive(client._finish_login(self._issuer(login.scheme), login, callback_url))

    def close(self) -> None:
        """Close the idle connections. Closing a view does nothing, and a client that you passed stays open."""
        if self._api_client and not self._is_view:
            self._api_client.session.close()

    async def aclose(self) -> None:
        """The async twin of `close`."""
        import asyncio

        self.close()
        for _ in range(2):  # One turn of the loop aborts each connection, and the next closes its socket.
            await asyncio.sleep(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<Plugin {self.name!r} with {len(self.tools)} tools>"

    def _view(self, tools: Toolset) -> Self:
        view = copy.copy(self)
        view.tools, view._is_view = tools, True
        return view

    def _start_login(self, client: OAuth, redirect_uri: str, name: str | None) -> Flow[Login]:
        issuer = self._issuer(name)
        scopes: set[str] = set()
        for tool in self.tools:
            if isinstance(tool, HttpTool):
                for requirement in tool._operation.security or ():
                    scopes.update(requirement.get(issuer.scheme.name, ()))
        return client._start_login(issuer, redirect_uri, tuple(scopes))

    def _issuer(self, name: str | None) -> Issuer:
        api_client, schemes = self._api_client, self.security_schemes
        if api_client is None:
            raise CredentialError(f"{self.name} is made of functions, which have no login")
        name = name or _login_scheme(schemes)
        if name not in schemes and name != AUTHORIZATION:
            raise CredentialError(f"{self.name} has no security scheme {name}{did_you_mean(name, schemes)}")
        server = api_client.base_url or self._apis[0].server
        deadline = Deadline.after(api_client.session.limits.timeout)
        return api_client.issuer(api_client.credential_store.scheme(name), server, deadline)


def _login_scheme(schemes: Mapping[str, Scheme]) -> str:
    """The scheme to log in with. Where none has a login page, the user's client must name one."""
    with_login = [name for name, scheme in schemes.items() if scheme.authorization_url or scheme.discovery_url]
    if "manifest" in with_login:
        return "manifest"
    if len(schemes) == 1:
        return next(iter(schemes))
    return next(iter(with_login), AUTHORIZATION)
