"""An OpenTelemetry span for each call. It names the tool and the route, never a value or a secret."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from typing import Any, Protocol, TypeVar

from adapter._flow import Flow
from adapter.errors import APIError

T = TypeVar("T")


class Traceable(Protocol):
    name: str
    method: str
    path: str


def traced(tool: Traceable, flow: Flow[T]) -> Flow[T]:
    """A program that traces has imported the API, so one that does not pays nothing."""
    return _in_span(tool, flow) if "opentelemetry.trace" in sys.modules else flow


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


@contextmanager
def span_for(tool: Traceable) -> Iterator[Any]:
    """A span that lasts for the block, or None where the program does not trace."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None:
        yield None
        return
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
    if tool.method:
        attributes |= {"http.request.method": tool.method, "url.template": tool.path}
    kind = trace.SpanKind.CLIENT if tool.method else trace.SpanKind.INTERNAL
    tracer = trace.get_tracer("openapi-plugin-adapter")
    span = tracer.start_span(f"execute_tool {tool.name}", kind=kind, attributes=attributes)
    try:
        yield span
    except Exception as error:
        if isinstance(error, APIError):
            span.set_attribute("http.response.status_code", error.status)
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        span.end()


def made_current(span: Any) -> AbstractContextManager[Any]:
    """Nothing may be emitted within it, or the span would be current in the caller's code too."""
    if span is None:
        return nullcontext()
    # An error's message may quote a value, so it is not recorded.
    current: AbstractContextManager[Any] = sys.modules["opentelemetry.trace"].use_span(
        span, record_exception=False, set_status_on_exception=False
    )
    return current


def _in_span(tool: Traceable, flow: Flow[T]) -> Flow[T]:
    with span_for(tool) as span, made_current(span):
        result = yield from flow
        if tool.method and (status := getattr(result, "status", None)):
            span.set_attribute("http.response.status_code", status)
        return result
