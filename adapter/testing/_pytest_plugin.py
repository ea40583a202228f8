"""The pytest plugin of openapi-plugin-adapter.

pytest imports it at every start. So pyproject.toml installs a copy as the top-level module `pytest_adapter`, which
loads `adapter` only when a test asks for it. After a change here, an editable install must be installed again.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from adapter.testing import PluginMock

_TEST_ERROR = pytest.StashKey[BaseException]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "contract(source, **options): run this test for each `contract_case` of adapter.testing.contract_cases",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "contract_case" in metafunc.fixturenames and (mark := metafunc.definition.get_closest_marker("contract")):
        from adapter import AdapterError
        from adapter.testing import contract_cases

        try:
            cases: list[Any] = contract_cases(*mark.args, **mark.kwargs)
        except AdapterError as error:  # Raised here, it would keep every other test from running.
            cases = [pytest.param(_NotImported(str(error)), id="import")]
        metafunc.parametrize("contract_case", cases, ids=str)


class _NotImported:
    """Stands for the cases of a plugin that could not be imported, and fails the test that uses it."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.fail(self._reason, pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        yield
    except BaseException as error:
        if "plugin_mock" in getattr(item, "fixturenames", ()):
            item.stash[_TEST_ERROR] = error
        raise


@pytest.fixture
def plugin_mock(request: pytest.FixtureRequest) -> Iterator[Callable[..., "PluginMock"]]:
    """Call it as `adapter.testing.mock_plugin`. The mock is started at once, and stopped when the test ends."""
    from adapter.testing import mock_plugin

    def start(plugin: Any, **options: Any) -> "PluginMock":
        return mocks.enter_context(mock_plugin(plugin, **options))

    mocks = ExitStack()
    yield start
    # A fixture is not told how its test ended, and a violation that has failed the test need not be raised again.
    error = request.node.stash.get(_TEST_ERROR, None)
    mocks.__exit__(None if error is None else type(error), error, None)
