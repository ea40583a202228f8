"""An OpenTelemetry span for each call. It names the tool and the route, never a value or a secret."""

import sys
from typing import Any, TypeVar

from adapter._flow import Flow
from adapter._tools.tool import Tool
from adapter.errors import APIError

T = TypeVar("T")


def traced(tool: Tool, flow: Flow[T]) -> Flow[T]:
    """A program that traces has imported the API, so one that does not pays nothing."""
    trace = sys.modules.get("opentelemetry.trace")
    return flow if trace is None else _in_span(trace, tool, flow)


def _in_span(trace: Any, tool: Tool, flow: Flow[T]) -> Flow[T]:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
    if tool.method:
        attributes |= {"http.request.method": tool.method, "url.template": tool.path}
    kind = trace.SpanKind.CLIENT if tool.method else trace.SpanKind.INTERNAL
    span = trace.get_tracer("openapi-plugin-adapter").start_span(
        f"execute_tool {tool.name}", kind=kind, attributes=attributes
    )
    try:
        result = yield from flow
        if tool.method and (status := getattr(result, "status", None)):
            span.set_attribute("http.response.status_code", status)
        return result
    except Exception as error:
        if isinstance(error, APIError):
            span.set_attribute("http.response.status_code", error.status)
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        span.end()
