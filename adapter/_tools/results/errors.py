"""An error as a model is told it: what went wrong, and what can be done about it."""

from typing import Any

from adapter._tools.results.result import Result
from adapter._tools.results.sizes import as_json_text, cut
from adapter._wire.replies import as_text
from adapter.errors import (
    AdapterError,
    APIError,
    ArgumentError,
    ConsentRequired,
    FunctionError,
    LimitExceeded,
    NetworkError,
)

_GATEWAY_GAVE_UP = (502, 504)


def error_result(error: AdapterError, limit: int) -> Result:
    """The answer to a call that failed, in at most `limit` characters."""
    told = cut(_facts(error), limit)
    body, status = (error.body, error.status) if isinstance(error, APIError) else (None, None)
    return Result(
        as_json_text(told),
        failed=True,
        structured=told,
        body=body,
        status=status,
        error=error,
        maybe_sent=_may_have_taken_effect(error),
    )


def _facts(error: AdapterError) -> dict[str, Any]:
    if isinstance(error, APIError):
        return _facts_of_reply(error)
    if isinstance(error, ConsentRequired):
        name = error.call.tool.name
        return {"error": f"The user declined this call of {name}, so it did not run. Do not try it again."}
    told: dict[str, Any] = {"error": str(error)}
    if isinstance(error, ArgumentError):
        if shapes := getattr(error, "__notes__", None):
            told["expected"] = shapes
        told["hint"] = "Nothing was sent. Correct this and call again."
    elif _may_have_taken_effect(error) and not isinstance(error, FunctionError):
        told["hint"] = "The call may have taken effect. Check before repeating a change."
    return told


def _facts_of_reply(error: APIError) -> dict[str, Any]:
    body = error.body
    if isinstance(body, bytes):
        body = as_text(body) or f"{len(body):,} bytes, not shown"
    told = {"error": f"The API answered {error.status}.", "status": error.status, "body": body}
    if wait := error.headers.get("retry-after"):
        told["retry_after"] = wait
    return told


def _may_have_taken_effect(error: AdapterError) -> bool:
    if isinstance(error, APIError):
        return error.status in _GATEWAY_GAVE_UP
    if isinstance(error, NetworkError):
        return error.maybe_sent
    return isinstance(error, LimitExceeded | FunctionError)
