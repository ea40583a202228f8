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
    """What an import returns. Use it in `with` or `async with`, or `close` it, to release its connections."""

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

        named = functions_in(name, functions)
        tools = [(given if isinstance(given, Tool) else FunctionTool(given)).renamed(key) for key, given in named]
        named_tools = Toolset(tool._replace(plugin_name=name, plugin_description=description) for tool in tools)
        return cls(name, description, named_tools, problems=list(problems))

    @property
    def functions(self) -> Functions:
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
        """What `credentials` may name."""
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
        _ = api_client.credential_store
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
        return await adrive(self._start_login(client, redirect_uri, scheme))

    def finish_login(self, client: OAuth, login: Login, callback_url: str) -> Token:
        """Exchange the code in the URL to which the user came back. Raises `CredentialError` if its state is wrong."""
        return drive(client.finish_login(self._issuer(login.scheme), login, callback_url))

    async def afinish_login(self, client: OAuth, login: Login, callback_url: str) -> Token:
        return await adrive(client.finish_login(self._issuer(login.scheme), login, callback_url))

    def close(self) -> None:
        """Close the idle connections. Closing a view does nothing, and a client that you passed stays open."""
        if self._api_client and not self._is_view:
            self._api_client.session.close()

    async def aclose(self) -> None:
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
        needs = (
            needed for tool in self.tools if isinstance(tool, HttpTool) for needed in tool._operation.security or ()
        )
        scopes = {scope for needed in needs for scope in needed.get(issuer.scheme.name, ())}
        return client.start_login(issuer, redirect_uri, tuple(scopes))

    def _issuer(self, name: str | None) -> Issuer:
        schemes = self.security_schemes
        with_login = [key for key, scheme in schemes.items() if scheme.authorization_url or scheme.discovery_url]
        if name is None:
            name = "manifest" if "manifest" in with_login else next(iter(with_login or schemes), None)
        if self._api_client is None or name not in schemes:
            raise CredentialError(
                f"{self.name} has no security scheme {name or 'to log in with'}{did_you_mean(name or '', schemes)}"
            )
        server = self._api_client.base_url or self._apis[0].server
        return self._api_client.issuer(schemes[name], server, Deadline.after(self._api_client.session.limits.timeout))
