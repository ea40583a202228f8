"""One contract test for each operation."""

import os
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from unittest import SkipTest
from urllib.parse import urlsplit

from adapter._auth.credentials import Credentials
from adapter._flow import adrive, drive
from adapter._importing.plugin import Plugin
from adapter._net.urls import split_url
from adapter._tools.http_tool import HttpTool
from adapter._tools.selection import Selector
from adapter._tools.toolset import Toolset
from adapter.testing._baseline import Baseline
from adapter.testing._contract.mismatches import printable
from adapter.testing._contract.violation import ContractViolation
from adapter.testing._live.operation_test import outcome_flow
from adapter.testing._live.outcomes import Outcome
from adapter.testing._live.resources.endpoints import Endpoint, Resources
from adapter.testing._live.run import Run
from adapter.testing._sources import Source, http_tools, open_source

if TYPE_CHECKING:
    from adapter.testing._live.apps import InProcess


class ContractCase:
    """The test of one operation, from `contract_cases`.

    It makes the items that it needs, so cases run alone and in any order.
    """

    tool: HttpTool
    """The tool whose operation it tests."""
    name: str
    """The tool's name, which pytest shows as the test's id."""

    def __init__(self, endpoint: Endpoint, run: Run, subject: str, app: "InProcess | None") -> None:
        self.tool, self.name = endpoint.tool, endpoint.tool.name
        self._endpoint, self._run, self._subject, self._app = endpoint, run, subject, app

    def run(self) -> None:
        """Run the test, and fail or skip as pytest and unittest expect. It warns of any item that it leaves behind.

        Raises:
            ContractViolation: The server broke its description. This is an `AssertionError`.
            unittest.SkipTest: The operation could not be tried.
            NetworkError: The server cannot be reached.
        """
        __tracebackhide__ = True
        _raise_unless_passed(self.outcome())

    async def arun(self) -> None:
        """The async twin of `run`."""
        __tracebackhide__ = True
        _raise_unless_passed(await self.aoutcome())

    def outcome(self) -> Outcome:
        """Run the test, and return what came of it.

        Raises:
            NetworkError: The server cannot be reached.
        """
        with _running(self._app):
            return drive(outcome_flow(self._endpoint, self._run, self._subject))

    async def aoutcome(self) -> Outcome:
        """The async twin of `outcome`."""
        with _running(self._app):
            return await adrive(outcome_flow(self._endpoint, self._run, self._subject))

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<ContractCase {self.name}: {self.tool.method} {self.tool.path}>"

    @property
    def __name__(self) -> str:
        """pytest names a parametrized test by this."""
        return self.name


def contract_cases(
    source: Source | None = None,
    *,
    app: Any = None,
    base_url: str | None = None,
    credentials: Credentials = None,
    allow_writes: bool = False,
    strict: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    include: Selector | None = None,
    exclude: Selector | None = None,
    values: dict[str, Any] | None = None,
    **options: Any,
) -> list[ContractCase]:
    """A test case for each operation. No operation is called until a case runs.

    Args:
        source: An imported plugin, or the URL or path of a description, a manifest or a config file. With `app` it may
            be a path on the app, or be left out where the app serves its description in a usual place.
        app: An ASGI or WSGI app that answers in place of a server.
        base_url: The server to test, in place of the one that the description names.
        credentials: Secrets, as for `import_plugin_from_url`.
        allow_writes: Lets the cases create items, and change and delete those.
        strict: Makes advice a failure, such as a refusal that the description does not declare.
        baseline: A file of accepted failures, as `adapter test --update-baseline` writes it.
        include: Keeps only these tools. The others are never called, not even to make an item.
        exclude: Leaves these tools out.
        values: Arguments to use wherever they occur, such as a tenant that exists.
        options: Those of `import_plugin_from_url`, such as `overlays`.

    Raises:
        PluginImportError: The source cannot be imported.
        AdapterError: The baseline cannot be read.
    """
    if source is None and app is None:
        raise TypeError("contract_cases needs a source or an app")
    if isinstance(source, Plugin) and app is not None:
        raise TypeError("An imported plugin calls its own server. With an app, give the description's path instead")
    run = Run(allow_writes, strict, None if baseline is None else Baseline(baseline, "test"))
    options |= {"base_url": base_url, "credentials": credentials, "include": include, "exclude": exclude}
    if app is None:
        return cases_for(drive(open_source(source or "", options)), run, values or {})
    from adapter.testing._live.apps import InProcess

    server = InProcess(app)
    return cases_for(_open_on_app(source or "", options, server), run, values or {}, server)


def cases_for(
    plugins: Sequence[Plugin], run: Run, values: dict[str, Any], app: "InProcess | None" = None
) -> list[ContractCase]:
    """The cases of several plugins. An item of one is never given to another."""
    cases = []
    for plugin in plugins:
        prefix = f"{plugin.name}: " if len(plugins) > 1 else ""
        bound = plugin.bind(**_meant_for(plugin, plugins, values)) if values else plugin
        for endpoint in Resources(http_tools(bound), run.allow_writes).endpoints:
            cases.append(ContractCase(endpoint, run, f"{prefix}{endpoint.tool.method} {endpoint.tool.path}", app))
    return cases


def _meant_for(plugin: Plugin, plugins: Sequence[Plugin], values: dict[str, Any]) -> dict[str, Any]:
    """A value that no plugin takes goes to each, which then refuses it by name."""

    def takes(candidate: Plugin, name: str) -> bool:
        return any(tool._named(name) for tool in candidate.tools)

    return {
        name: value
        for name, value in values.items()
        if takes(plugin, name) or not any(takes(other, name) for other in plugins)
    }


def _running(app: "InProcess | None") -> AbstractContextManager[None]:
    return app.running() if app else nullcontext()


def _open_on_app(source: Source, options: dict[str, Any], app: "InProcess") -> list[Plugin]:
    if isinstance(source, str) and source[:1] in ("", "/") and not os.path.isfile(source):
        source = app.origin + source
    with app.running():
        plugins = drive(open_source(source, options | {"client": app.client}))
    if options["base_url"] is None:
        for plugin in plugins:
            plugin.tools = Toolset(_at_app(tool, app) for tool in http_tools(plugin))
    return plugins


def _at_app(tool: HttpTool, app: "InProcess") -> HttpTool:
    """The app stands for the host that the description names, so that name is never looked up."""
    home = tool._api_client.home and split_url(app.origin)[0]
    api_client = replace(tool._api_client, base_url=app.origin + urlsplit(tool._operation.server).path, home=home)
    return tool._replace(_api_client=api_client)


def _raise_unless_passed(outcome: Outcome) -> None:
    __tracebackhide__ = True
    if outcome.left_behind:
        warnings.warn(printable(f"{outcome.name} left behind: {'; '.join(outcome.left_behind)}"), stacklevel=3)
    if outcome.status == "skipped":
        raise SkipTest(printable(outcome.reason))
    if outcome.failures:
        heading = f"{outcome.name} ({outcome.method} {outcome.path}) breaks its description"
        raise ContractViolation(printable("\n\n".join([heading, *map(str, outcome.failures)])))
