"""An OpenTelemetry span for each call. It names the tool and the route, never a value or a secret."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, TypeVar

from adapter._flow import Emit, Flow
from adapter.errors import APIError

T = TypeVar("T")


class Traceable(Protocol):
    name: str
    method: str
    path: str


def traced(tool: Traceable, flow: Flow[T]) -> Flow[T]:
    """A program that traces has imported the API, so one that does not pays nothing."""
    trace = sys.modules.get("opentelemetry.trace")
    return flow if trace is None else _in_span(trace, tool, flow)


def trace_headers() -> list[tuple[str, str]]:
    """The headers that pass the current span on. Baggage stays behind, as it may hold what the API should not see."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not trace.get_current_span().get_span_context().is_valid:
        return []
    only_the_span = trace.set_span_in_context(
        trace.get_current_span(), import_module("opentelemetry.context").Context()
    )
    carrier: dict[str, str] = {}
    import_module("opentelemetry.propagate").inject(carrier, only_the_span)
    return list(carrier.items())


def _in_span(trace: Any, tool: Traceable, flow: Flow[T]) -> Flow[T]:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
    if tool.method:
        attributes |= {"http.request.method": tool.method, "url.template": tool.path}
    kind = trace.SpanKind.CLIENT if tool.method else trace.SpanKind.INTERNAL
    tracer = trace.get_tracer("openapi-plugin-adapter")
    span = tracer.start_span(f"execute_tool {tool.name}", kind=kind, attributes=attributes)
    try:
        result = yield from _as_current(trace.set_span_in_context(span), flow)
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


def _as_current(current: Any, flow: Flow[T]) -> Flow[T]:
    """Run a flow in a context, which is left whenever the flow hands an item to its caller's code."""
    context = import_module("opentelemetry.context")
    resume: Callable[[Any], Any] = flow.send
    value: Any = None
    token = context.attach(current)
    try:
        while True:
            try:
                step = resume(value)
            except StopIteration as end:
                result: T = end.value
                return result
            if isinstance(step, Emit):
                context.detach(token)
            try:
                resume, value = flow.send, (yield step)
            except BaseException as error:
                resume, value = flow.throw, error
            if isinstance(step, Emit):
                token = context.attach(current)
    finally:
        context.detach(token)
