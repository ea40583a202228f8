import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from adapter import APIError, Plugin, read_only
from tests.core.descriptions import describe, live, parameter, secured
from tests.servers import Reply


@pytest.fixture
def spans(monkeypatch):
    """A process can set its provider only once, so this one is put in by other means."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@pytest.fixture
def api(serve):
    server = serve({"/users/private-name": {"value": "private-reply"}}, Reply("private-error s3cret-key", 404))
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "key"}}
    document = secured(schemes, [{"key": []}], parameter("name", "path"), path="/users/{name}", operationId="getUser")
    return live(server, document, credentials="s3cret-key")


def test_a_call_is_one_span_under_the_current_one(api, spans, run):
    with trace.get_tracer("test").start_as_current_span("turn") as turn:
        run(api.tools, "dispatch", "getUser", {"name": "private-name"})
    span, _ = spans()
    assert (span.name, span.kind, span.parent) == ("execute_tool getUser", trace.SpanKind.CLIENT, turn.context)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "getUser",
        "http.request.method": "GET",
        "url.template": "/users/{name}",
        "http.response.status_code": 200,
    }


def test_a_failure_is_marked_and_tells_no_value_or_secret(api, spans, run):
    with pytest.raises(APIError):
        run(api.tools["getUser"], "call", name="private-other")
    [span] = spans()
    assert span.status.status_code is trace.StatusCode.ERROR
    assert (span.attributes["error.type"], span.attributes["http.response.status_code"]) == ("APIError", 404)
    assert "private" not in span.to_json()
    assert "s3cret" not in span.to_json()


def test_a_python_function_has_a_span_too(spans, run):
    run(Plugin.from_functions("own", {"look": read_only(lambda: 1)}).tools["look"], "call")
    assert [(span.name, span.kind) for span in spans()] == [("execute_tool look", trace.SpanKind.INTERNAL)]


def test_the_span_is_current_during_the_call_and_its_context_is_sent_on(serve, spans, run):
    server = serve()
    token = context.attach(baggage.set_baggage("user", "private"))
    run(live(server, describe()).tools["act"], "call")
    context.detach(token)
    [span], [seen] = spans(), server.seen
    assert f"{span.context.trace_id:032x}-{span.context.span_id:016x}" in seen.headers["traceparent"]
    assert "baggage" not in seen.headers
    current = run(Plugin.from_functions("own", {"look": lambda: trace.get_current_span().name}).tools["look"], "call")
    assert current == "execute_tool look"


def test_the_span_of_a_stream_is_not_current_in_its_reader(serve, spans):
    for _ in live(serve(default=Reply(b"ab")), describe()).tools["act"].stream():
        assert not trace.get_current_span().is_recording()
    assert len(spans()) == 1
