"""Contract tests: does a plugin keep the promises of its description? And a mock that does.

Needs the extra `testing`. Each name is loaded on first use, so `check` never waits for what the mock imports.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from adapter.errors import needs_extra

__all__ = [
    "ContractCase",
    "ContractViolation",
    "Failure",
    "Finding",
    "MockCall",
    "Outcome",
    "PluginMock",
    "Review",
    "acheck",
    "check",
    "contract_cases",
    "mock_plugin",
    "sample_arguments",
]
_ON_DEMAND = {
    "check": "_lint.review",
    "acheck": "_lint.review",
    "Finding": "_lint.findings",
    "Review": "_lint.findings",
    "contract_cases": "_live.cases",
    "ContractCase": "_live.cases",
    "ContractViolation": "_contract.violation",
    "Failure": "_live.outcomes",
    "Outcome": "_live.outcomes",
    "mock_plugin": "_mock.mock",
    "MockCall": "_mock.mock",
    "PluginMock": "_mock.mock",
    "sample_arguments": "_samples.arguments",
}

with needs_extra("testing"):
    for _library in ("openapi_core", "respx", "rstr"):
        if find_spec(_library) is None:  # One that is there is imported when it is needed.
            import_module(_library)

if TYPE_CHECKING:
    from adapter.testing._contract.violation import ContractViolation
    from adapter.testing._lint.findings import Finding, Review
    from adapter.testing._lint.review import acheck, check
    from adapter.testing._live.cases import ContractCase, contract_cases
    from adapter.testing._live.outcomes import Failure, Outcome
    from adapter.testing._mock.mock import MockCall, PluginMock, mock_plugin
    from adapter.testing._samples.arguments import sample_arguments
else:

    def __getattr__(name: str) -> Any:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'adapter.testing' has no attribute {name!r}")
        return getattr(import_module(f"adapter.testing.{_ON_DEMAND[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
