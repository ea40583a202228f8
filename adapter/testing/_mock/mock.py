"""A stand-in for a plugin's server, made from its description."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, NamedTuple, Self
from unittest.mock import patch
from urllib.parse import urljoin, urlsplit

import httpx
import respx

from adapter._flow import drive
from adapter._net.urls import public_form, split_url
from adapter._tools.http_tool import HttpTool
from adapter.errors import AdapterError, BlockedAddress
from adapter.testing._contract.mismatches import Mismatch, printable
from adapter.testing._contract.outcomes import ContractViolation
from adapter.testing._contract.sources import Source, http_tools, opened
from adapter.testing._mock.answers import GENERATED, answer, documents_of
from adapter.testing._mock.interception import answering_httpx2, without_looking_up
from adapter.testing._mock.routing import Route, Routes
from adapter.testing._samples.samples import NoValue

_NO_SERVER = "http://no-server-was-given.invalid/"
_OF_ANY_SERVER = frozenset({401, 403, 408, 429, *range(500, 600)})
"""Few descriptions declare these, though every client must cope with them."""
_TOKEN = {"access_token": "mock-access-token", "token_type": "bearer", "expires_in": 3600}


@dataclass(frozen=True)
class MockCall:
    """A request that reached the mock."""

    name: str
    """The tool's."""
    arguments: dict[str, Any]
    """Read back from the request, under the names that the tool gives them."""
    request: httpx.Request = field(repr=False)


class _Override(NamedTuple):
    body: Any = GENERATED
    status: int | None = None
    headers: Mapping[str, str] | None = None
    validate: bool = True


class PluginMock:
    """Inside `with` or `async with`, it answers what the plugin or any httpx client sends to the plugin's servers.

    A request that breaks the description raises `ContractViolation`. If the code under test swallows that before the
    test sees it, it is raised again when the block ends.
    """

    def __init__(self, source: Source, **options: Any) -> None:
        self.plugin = drive(opened(source, options))
        self.calls: list[MockCall] = []
        self.violations: list[ContractViolation] = []
        self.router = respx.MockRouter(assert_all_called=False)
        """For routes to other servers. A request that nothing mocks fails."""
        self._own = self.router.route().mock(side_effect=self._handle)
        self._overrides: dict[str, _Override] = {}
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
        """Answer one tool with this body, status or headers. What is left out is made from the description.

        `body` may be an `httpx.Response`, an exception to raise, or a function from the `MockCall` to any of these.
        The reply must meet the description too, unless `validate` is false.
        """
        self._overrides[self.plugin.tools[name].name] = _Override(body, status, headers, validate)

    def calls_to(self, name: str) -> list[MockCall]:
        tool = self.plugin.tools[name]
        return [call for call in self.calls if call.name == tool.name]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for api in self.plugin._apis:
                if api.address is None and "://" not in api.server:
                    stack.enter_context(patch.object(api, "server", urljoin(_NO_SERVER, api.server).rstrip("/")))
            self._routes = Routes(route for tool in http_tools(self.plugin) if (route := _route(tool)))
            self._token_urls = self._find_token_urls()
            self._bases = {(route.origin, route.base_path) for route in self._routes.all}
            self._documents = documents_of(self.plugin, {origin for origin, _ in self._bases})
            origins = {origin for origin, _ in self._bases} | {split_url(url)[0] for url in self._documents}
            hosts = {origin.host for origin in origins} | {urlsplit(url).hostname for url in self._token_urls}
            stack.enter_context(without_looking_up(hosts))
            stack.enter_context(answering_httpx2(origins, self.router.handler))
            self.router.start()
            stack.callback(self.router.stop, reset=False, quiet=True)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        __tracebackhide__ = True
        self._stop(kind, sys._getframe(1))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        __tracebackhide__ = True
        self._stop(kind, sys._getframe(1))

    def _stop(self, kind: type[BaseException] | None, block: FrameType) -> None:
        """A violation that reached the `with` block, a test function or one that expects errors has been seen."""
        __tracebackhide__ = True
        self._stack.close()
        for violation in self.violations if kind is None else ():
            frames = [frame for frame, _ in walk_tb(violation.__traceback__)]
            if frames and not any(frame is block or _is_test(frame.f_code) for frame in frames):
                raise violation

    def _handle(self, request: httpx.Request) -> httpx.Response | None:
        __tracebackhide__ = True
        if any(route is not self._own and route.pattern.match(request) for route in self.router.routes):
            return None
        url = public_form(str(request.url))
        if not (matches := self._routes.find(request)):
            origin, path = split_url(url)
            if request.method == "POST" and url in self._token_urls:
                return httpx.Response(200, json=_TOKEN)
            if request.method == "GET" and url in self._documents:
                document = self._documents[url]
                return httpx.Response(404) if document is None else httpx.Response(200, json=document)
            if any(origin == home and f"{path}/".startswith(f"{base}/") for home, base in self._bases):
                raise self._violation(f"{request.method} {url} is no operation of {self.plugin.name}", [])
            return None
        # Paths that differ only in their parameters' names or types match alike.
        readings = ((route, *route.read(request, path)) for route, path in matches if route.rank == matches[0][0].rank)
        route, arguments, faults = min(readings, key=lambda reading: bool(reading[2]))
        self.calls.append(call := MockCall(route.tool.name, arguments, request))
        if faults:
            raise self._violation(f"The request to {call.name} breaks the description", faults)
        return self._reply(route, call)

    def _reply(self, route: Route, call: MockCall) -> httpx.Response:
        __tracebackhide__ = True
        body, status, headers, validate = self._overrides.get(call.name, _Override(validate=False))
        body = body(call) if callable(body) else body
        if isinstance(body, BaseException):
            raise body
        try:
            is_ready = isinstance(body, httpx.Response)
            reply: httpx.Response = (
                body if is_ready else answer(route.tool._operation, route.contract, body, status, headers)
            )
        except NoValue:
            raise AdapterError(f"No valid reply to {call.name} could be made: give one with override()") from None
        if validate and (reply.status_code not in _OF_ANY_SERVER or route.contract.response_for(reply.status_code)):
            faults = route.contract.judge_reply(reply.status_code, reply.headers, reply.read())
            if faults:
                raise self._violation(f"The override of {call.name} breaks the description", faults)
        return reply

    def _violation(self, heading: str, faults: list[Mismatch]) -> ContractViolation:
        self.violations.append(ContractViolation(printable("\n  ".join([heading, *map(str, faults)]))))
        return self.violations[-1]

    def _find_token_urls(self) -> set[str]:
        server = next((f"{route.origin}{route.base_path}/" for route in self._routes.all), "")
        urls = (
            url for scheme in self.plugin.security_schemes.values() for url in (scheme.token_url, scheme.refresh_url)
        )
        return {public_form(urljoin(server, url)) for url in urls if url and "[" not in url}


def mock_plugin(plugin: Source, **options: Any) -> PluginMock:
    """A mock of an imported plugin, or of a file or URL with the options of `import_plugin_from_url`."""
    return PluginMock(plugin, **options)


def _route(tool: HttpTool) -> Route | None:
    try:
        return Route(tool, tool._api_client.base_url or tool._operation.server)
    except BlockedAddress:  # It has no usable server, and calling it says so.
        return None


def _is_test(code: CodeType) -> bool:
    return code.co_name.startswith("test") or any(name.startswith(("raises", "assertRaises")) for name in code.co_names)
