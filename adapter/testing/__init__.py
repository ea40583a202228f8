"""Contract tests: does a plugin keep the promises of its description? And a mock that does.

Needs the extra `testing`. Each name is loaded on first use, so `check` never waits for what the mock imports.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from adapter.errors import needs_extra

_ON_DEMAND = {
    "check": "_lint.review",
    "acheck": "_lint.review",
    "Finding": "_lint.findings",
    "Review": "_lint.findings",
    "contract_cases": "_live.cases",
    "ContractCase": "_live.cases",
    "ContractViolation": "_contract.outcomes",
    "Failure": "_contract.outcomes",
    "Outcome": "_contract.outcomes",
    "mock_plugin": "_mock.mock",
    "MockCall": "_mock.mock",
    "PluginMock": "_mock.mock",
    "sample_arguments": "_samples.samples",
}

with needs_extra("testing"):
    for _library in ("openapi_core", "respx", "rstr"):
        if find_spec(_library) is None:  # One that is there is imported when it is needed.
            import_module(_library)

if TYPE_CHECKING:
    from adapter.testing._contract.outcomes import ContractViolation as ContractViolation
    from adapter.testing._contract.outcomes import Failure as Failure
    from adapter.testing._contract.outcomes import Outcome as Outcome
    from adapter.testing._lint.findings import Finding as Finding
    from adapter.testing._lint.findings import Review as Review
    from adapter.testing._lint.review import acheck as acheck
    from adapter.testing._lint.review import check as check
    from adapter.testing._live.cases import ContractCase as ContractCase
    from adapter.testing._live.cases import contract_cases as contract_cases
    from adapter.testing._mock.mock import MockCall as MockCall
    from adapter.testing._mock.mock import PluginMock as PluginMock
    from adapter.testing._mock.mock import mock_plugin as mock_plugin
    from adapter.testing._samples.samples import sample_arguments as sample_arguments
else:
    __all__ = sorted(_ON_DEMAND)

    def __getattr__(name: str) -> Any:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'adapter.testing' has no attribute {name!r}")
        return getattr(import_module(f"adapter.testing.{_ON_DEMAND[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
