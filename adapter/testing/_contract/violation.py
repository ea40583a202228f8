"""The error that fails a user's test."""

from adapter.errors import AdapterError


class ContractViolation(AdapterError, AssertionError):
    """A server's reply, or a request to the mock, breaks the description."""

    code = "contract_violation"
