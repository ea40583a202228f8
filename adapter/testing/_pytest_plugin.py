"""The pytest plugin of openapi-plugin-adapter.

pytest imports it at every start. So pyproject.toml installs a copy as the top-level module `pytest_adapter`, which
loads `adapter` only when a test asks for it. After a change here, an editable install must be installed again.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from adapter.testing import PluginMock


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


@pytest.fixture
def plugin_mock() -> Iterator[Callable[..., "PluginMock"]]:
    """Call it as `adapter.testing.mock_plugin`. The mock is started at once, and stopped when the test ends."""
    from adapter.testing import mock_plugin

    with ExitStack() as stack:

        def start(plugin: Any, **options: Any) -> "PluginMock":
            return stack.enter_context(mock_plugin(plugin, **options))

        yield start
