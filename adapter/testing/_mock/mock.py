"""A stand-in for a plugin's server, made from its description."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, NamedTuple, Self
from unittest.mock import patch
from urllib.parse import urljoin, urlsplit

import httpx
import respx

from adapter._flow import drive
from adapter._importing.plugin import Plugin
from adapter._net.urls import public_form, split_url
from adapter._spec.document import Json
from adapter._tools.toolset import Toolset
from adapter.errors import AdapterError
from adapter.testing._contract.mismatches import Mismatch, printable
from adapter.testing._contract.violation import ContractViolation
from adapter.testing._mock.answers import GENERATED, answer
from adapter.testing._mock.documents import TOKEN_REPLY, documents_of, token_urls_of
from adapter.testing._mock.expectations import recording_expected
from adapter.testing._mock.interception import answering_httpx2, without_looking_up
from adapter.testing._mock.reading import read_request
from adapter.testing._mock.routing import Route, Routes
from adapter.testing._samples.values import NoValue
from adapter.testing._sources import Source, http_tools, open_source

_NO_SERVER = "http://no-server-was-given.invalid/"
_OF_ANY_SERVER = frozenset({401, 403, 408, 429, *range(500, 600)})
"""Few descriptions declare these, though every client must cope with them."""


@dataclass(frozen=True)
class MockCall:
    """A request that reached the mock."""

    name: str
    """The name of the tool that it is for."""
    arguments: dict[str, Any]
    """The values that were read back from the request, under the names that the tool gives them."""
    request: httpx.Request = field(repr=False)
    """The request itself."""


class _Override(NamedTuple):
    body: Any = GENERATED
    status: int | None = None
    headers: Mapping[str, str] | None = None
    validate: bool = True


class PluginMock:
    """A stand-in for a plugin's servers. Make one with `mock_plugin`.

    Inside `with` or `async with`, it answers what the plugin or any httpx client sends to those servers. A request that
    breaks the description raises `ContractViolation`. That is raised again when the block ends, unless the test
    expected it with `pytest.raises` or `assertRaises`, so the code under test cannot swallow it.
    """

    plugin: Plugin
    """The plugin that is mocked. The plugins of a config file come as one."""
    calls: list[MockCall]
    """Each call so far, in order."""
    violations: list[ContractViolation]
    """Each request or override that broke the description. One that you remove is not raised again."""
    router: respx.MockRouter
    """The respx router, for routes to other servers. A request that nothing mocks fails."""

    def __init__(self, source: Source, **options: Any) -> None:
        self._plugins = drive(open_source(source, options))
        self.plugin = _as_one(self._plugins)
        self.calls = []
        self.violations = []
        self.router = respx.MockRouter(assert_all_called=False)
        self._own_route = self.router.route().mock(side_effect=self._handle)
        self._overrides: dict[str, _Override] = {}
        self._expected: list[BaseException] = []
        self._stack = ExitStack()

    def override(
        self,
        name: str,
        body: Any = GENERATED,
        *,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        validate: bool = True,
    ) -> None:
        """Give one tool another answer. What is left out is made from the description.

        Args:
            name: The tool's name.
            body: A value, an `httpx.Response`, an exception to raise, or a function from the `MockCall` to any of them.
            status: The reply's status.
            headers: More headers for the reply.
            validate: Whether the reply must meet the description too.

        Raises:
            UnknownTool: No tool has this name.
        """
        self._overrides[self.plugin.tools[name].name] = _Override(body, status, headers, validate)

    def calls_to(self, name: str) -> list[MockCall]:
        """The calls to one tool so far, in order.

        Raises:
            UnknownTool: No tool has this name.
        """
        tool = self.plugin.tools[name]
        return [call for call in self.calls if call.name == tool.name]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._supply_missing_servers(stack)
            self._find_urls()
            origins = self._routes.origins | {split_url(url)[0] for url in self._documents}
            hosts = {origin.host for origin in origins} | {urlsplit(url).hostname for url in self._token_urls}
            stack.enter_context(without_looking_up(hosts))
            stack.enter_context(answering_httpx2(origins, self.router.handler))
            stack.enter_context(recording_expected(self._expected))
            self.router.start()
            stack.callback(self.router.stop, reset=False, quiet=True)
            self._stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        self._stack.close()
        if error in self.violations:
            self._expected.append(error)
        elif error is None or isinstance(error, Exception):
            self._raise_swallowed()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        self.__exit__(kind, error, traceback)

    def _supply_missing_servers(self, stack: ExitStack) -> None:
        for plugin in self._plugins:
            for api in plugin._apis:
                if api.address is None and "://" not in api.server:
                    stack.enter_context(patch.object(api, "server", urljoin(_NO_SERVER, api.server).rstrip("/")))

    def _find_urls(self) -> None:
        self._routes = Routes(http_tools(self.plugin))
        self._documents: dict[str, Json | None] = {}
        self._token_urls: set[str] = set()
        for plugin in self._plugins:
            routes = self._routes if plugin is self.plugin else Routes(http_tools(plugin))
            self._documents |= documents_of(plugin, routes.origins)
            self._token_urls |= token_urls_of(plugin, routes.first_server)

    def _raise_swallowed(self) -> None:
        __tracebackhide__ = True
        for violation in self.violations:
            if violation not in self._expected:
                self._expected.append(violation)
                violation.add_note("The code under test caught this. If the test expects it, use pytest.raises.")
                raise violation

    def _handle(self, request: httpx.Request) -> httpx.Response | None:
        __tracebackhide__ = True
        if any(route is not self._own_route and route.pattern.match(request) for route in self.router.routes):
            return None
        matches = self._routes.find(request)
        if not matches:
            return self._handle_other(request)
        # Paths that differ only in their parameters' names, types or patterns match alike.
        readings = [(route, *read_request(route, request, path)) for route, path in matches]
        route, arguments, faults = min(readings, key=lambda reading: bool(reading[2]))
        call = MockCall(route.tool.name, arguments, request)
        self.calls.append(call)
        if faults:
            raise self._violation(f"The request to {call.name} breaks the description", faults)
        return self._reply(route, call)

    def _handle_other(self, request: httpx.Request) -> httpx.Response | None:
        __tracebackhide__ = True
        url = public_form(str(request.url))
        if request.method == "POST" and url in self._token_urls:
            return httpx.Response(200, json=TOKEN_REPLY)
        if request.method == "GET" and url in self._documents:
            document = self._documents[url]
            return httpx.Response(404) if document is None else httpx.Response(200, json=document)
        if self._routes.cover(url):
            raise self._violation(f"{request.method} {url} is no operation of {self.plugin.name}", [])
        return None

    def _reply(self, route: Route, call: MockCall) -> httpx.Response:
        __tracebackhide__ = True
        override = self._overrides.get(call.name, _Override(validate=False))
        reply = _reply_from(override, route, call)
        is_excused = reply.status_code in _OF_ANY_SERVER and route.contract.is_undeclared(reply.status_code)
        if override.validate and not is_excused:
            faults = route.contract.validate_reply(reply.status_code, reply.headers, reply.read())
            if faults:
                raise self._violation(f"The override of {call.name} breaks the description", faults)
        return reply

    def _violation(self, heading: str, faults: list[Mismatch]) -> ContractViolation:
        violation = ContractViolation(printable("\n  ".join([heading, *map(str, faults)])))
        self.violations.append(violation)
        return violation


def mock_plugin(plugin: Source, **options: Any) -> PluginMock:
    """A mock of a plugin's servers, to use in `with` or `async with`.

    Args:
        plugin: An imported plugin, or the URL or path of a description, a manifest or a config file.
        options: Those of `import_plugin_from_url`, where the plugin is not imported yet.

    Raises:
        PluginImportError: The plugin cannot be imported.
    """
    return PluginMock(plugin, **options)


def _as_one(plugins: list[Plugin]) -> Plugin:
    if len(plugins) == 1:
        return plugins[0]
    return Plugin(", ".join(plugin.name for plugin in plugins), "", Toolset(*plugins))


def _reply_from(override: _Override, route: Route, call: MockCall) -> httpx.Response:
    body = override.body(call) if callable(override.body) else override.body
    if isinstance(body, BaseException):
        raise body
    if isinstance(body, httpx.Response):
        return body
    try:
        return answer(route.tool._operation, route.contract, body, override.status, override.headers)
    except NoValue:
        raise AdapterError(f"No valid reply to {call.name} could be made: give one with override()") from None
