"""Running a call that a model chose, and answering the model."""

from adapter._flow import Flow
from adapter._tools.results.result import Result
from adapter._tools.results.shaping import error_text, result_for_model
from adapter._tools.tool import ToolCall
from adapter.errors import AdapterError, APIError, NeedsEventLoop


def answer_flow(call: ToolCall) -> Flow[Result]:
    """Run a call that has its consent. A failure becomes a result too, so that the model can act on it."""
    try:
        value, text, status = yield from result_for_model(call)
    except NeedsEventLoop:
        raise
    except AdapterError as error:
        return error_result(error, call.tool.limits.max_result_chars)
    return Result(text, body=value, status=status)


def error_result(error: AdapterError, limit: int) -> Result:
    """What went wrong and what can be done about it, in at most `limit` characters."""
    if isinstance(error, APIError):
        return Result(error_text(error, limit), failed=True, body=error.body, status=error.status, error=error)
    return Result(error_text(error, limit), failed=True, error=error)
