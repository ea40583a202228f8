"""One contract test for each operation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from unittest import SkipTest
from urllib.parse import urlsplit

from adapter._auth.credentials import Credentials
from adapter._flow import adrive, drive
from adapter._net.urls import split_url
from adapter._tools.http_tool import HttpTool
from adapter._tools.selection import Selector
from adapter.testing._contract.mismatches import printable
from adapter.testing._contract.outcomes import ContractViolation, Outcome
from adapter.testing._contract.sources import Source, http_tools, opened
from adapter.testing._live.resources import Resources
from adapter.testing._live.trial import Run, Trial

if TYPE_CHECKING:
    from adapter.testing._live.apps import InProcess


class ContractCase:
    """The test of one operation. It makes the items that it needs, so cases run alone and in any order."""

    def __init__(self, tool: HttpTool, run: Run, app: "InProcess | None") -> None:
        self.tool, self.name = tool, tool.name
        self._run, self._app = run, app

    def run(self) -> None:
        """Raises `ContractViolation`, an `AssertionError`, or `unittest.SkipTest`, which pytest takes as a skip."""
        __tracebackhide__ = True
        _raise_unless_passed(self.outcome())

    async def arun(self) -> None:
        __tracebackhide__ = True
        _raise_unless_passed(await self.aoutcome())

    def outcome(self) -> Outcome:
        """Run the test, and return what came of it. Raises `NetworkError` where the server cannot be reached."""
        with self._server():
            return drive(Trial(self.tool, self._run).flow())

    async def aoutcome(self) -> Outcome:
        with self._server():
            return await adrive(Trial(self.tool, self._run).flow())

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<ContractCase {self.name}: {self.tool.method} {self.tool.path}>"

    @property
    def __name__(self) -> str:
        """pytest names a parametrized test by this."""
        return self.name

    @contextmanager
    def _server(self) -> Iterator[None]:
        with self._app.running() if self._app else nullcontext():
            yield


def contract_cases(
    source: Source | None = None,
    *,
    app: Any = None,
    base_url: str | None = None,
    credentials: Credentials = None,
    allow_writes: bool = False,
    include: Selector | None = None,
    exclude: Selector | None = None,
    values: dict[str, Any] | None = None,
    **options: Any,
) -> list[ContractCase]:
    """A case for each operation of a URL, a file or an imported plugin. No operation is called until a case runs.

    Args:
        app: An ASGI or WSGI app that answers in place of a server. `source` may then be a path on it, such as
            `/docs/openapi.json`, or be left out where the app serves its description in a usual place.
        allow_writes: Lets the cases create items, and change and delete those.
        include: Keeps only these tools. The others are never called, not even to make an item.
        exclude: Leaves these tools out.
        values: Arguments to use wherever they occur, such as a tenant that exists.
        options: Those of `import_plugin_from_url`.
    """
    if source is None and app is None:
        raise TypeError("contract_cases needs a source or an app")
    options |= {"base_url": base_url, "credentials": credentials, "include": include, "exclude": exclude}
    server = None
    if app is not None:
        from adapter.testing._live.apps import ORIGIN, InProcess

        server = InProcess(app)
        options["client"] = server.client
        if source is None or (isinstance(source, str) and source.startswith("/") and not os.path.isfile(source)):
            source = ORIGIN + (source or "")
    with server.running() if server else nullcontext():
        plugin = drive(opened(source or "", options))
    tools = http_tools(plugin.bind(**values) if values else plugin)
    if server and base_url is None:
        tools = [_at_origin(tool, ORIGIN) for tool in tools]
    run = Run(Resources(tools), allow_writes)
    return [ContractCase(tool, run, server) for tool in tools]


def _at_origin(tool: HttpTool, origin: str) -> HttpTool:
    """The app stands for the host that the description names, so that name is never looked up."""
    home = tool._api_client.home and split_url(origin)[0]
    api_client = replace(tool._api_client, base_url=origin + urlsplit(tool._operation.server).path, home=home)
    return tool._replace(_api_client=api_client)


def _raise_unless_passed(outcome: Outcome) -> None:
    __tracebackhide__ = True
    if outcome.status == "skipped":
        raise SkipTest(printable(outcome.reason))
    if outcome.failures:
        heading = f"{outcome.name} ({outcome.method} {outcome.path}) breaks its description"
        raise ContractViolation(printable("\n\n".join([heading, *map(str, outcome.failures)])))
