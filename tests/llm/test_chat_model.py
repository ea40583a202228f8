import asyncio
import json
import threading

import openai
import pytest

from adapter._flow import aiterate, iterate
from adapter._models.chat_model import ChatModel
from adapter.errors import ModelError, NeedsEventLoop
from tests.scripted import Fail, Raw, Say, calls

HELLO = [{"role": "user", "content": "hello"}]
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object", "properties": {}}}}]


def events(*deltas):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "stop"}]
    chunks = [{"choices": []}] + [{"choices": [choice]} for choice in choices]
    return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), "text/event-stream")


def test_text_and_calls_arrive_whole(server, ask):
    server.add(Say("Adding both now.", [("add", {"text": "牛乳を買う"}), ("add", "{broken")]))
    answer = ask(server.model(), tools=TOOLS)
    assert answer.text == "Adding both now."
    assert json.loads(answer.calls[0].arguments) == {"text": "牛乳を買う"}
    assert (answer.calls[1].name, answer.calls[1].arguments) == ("add", "{broken")
    assert [call["id"] for call in answer.to_openai()["tool_calls"]] == ["call_1_0", "call_1_1"]
    assert server.requests[0]["tools"] == TOOLS


def test_a_calls_settings_override_the_models_and_none_is_left_out(server, ask):
    ask(server.add("hi").model(temperature=0.5, top_k=3, seed=1), temperature=0, seed=None)
    sent = server.requests[0]
    assert (sent["temperature"], sent["top_k"]) == (0, 3)
    assert not {"seed", "tools"} & sent.keys()


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (Fail(401, "Incorrect key sk-secret"), 401, "key is missing or wrong"),
        (Fail(429), 429, "rate limit"),
        (Fail(500, "out of memory"), 500, "out of memory"),
        (Say("one two three", break_after=2), None, "broke off"),
        (Raw("<html>Log in</html>", "text/html"), None, "format|broke off"),
        (Raw('{"choices": []}'), None, "format|broke off"),
        (Raw("{"), None, "format|broke off"),
    ],
)
def test_failures_are_model_errors_without_the_key(server, ask, answer, status, words):
    with pytest.raises(ModelError, match=words) as caught:
        ask(server.add(answer).model(api_key="sk-secret"))
    assert caught.value.status == status
    assert "sk-secret" not in str(caught.value)


def test_a_rate_limit_is_retried(server, ask):
    assert ask(server.add(Fail(429), "hi").model(max_retries=1)).text == "hi"


def test_a_stream_that_ends_with_no_finish_reason_is_an_error(server, run):
    with pytest.raises(ModelError, match="broke off"):
        run(server.add(Say("one two three", end_after=2)).model()._stream_flow(HELLO))


def test_text_is_emitted_before_the_answer_is_complete(server):
    go_on = threading.Event()
    pieces = iterate(server.add(Say("one two", pause=go_on)).model()._stream_flow(HELLO))
    assert next(pieces) == "one"
    go_on.set()
    assert list(pieces) == [" two"]


def test_a_reader_may_leave_an_async_stream(server):
    async def first():
        async with server.add("one two three").model() as model:
            pieces = aiterate(model._stream_flow(HELLO))
            piece = await anext(pieces)
            await pieces.aclose()
            return piece

    assert asyncio.run(first()) == "one"


def test_streamed_calls_with_one_index_are_told_apart_by_id(server, run):
    pieces = [{"index": 0, "id": key, "function": {"name": "add", "arguments": {"n": key}}} for key in "ab"]
    answer = run(server.add(events(*({"tool_calls": [piece]} for piece in pieces))).model()._stream_flow(HELLO))
    assert [(call.id, json.loads(call.arguments)) for call in answer.calls] == [("a", {"n": "a"}), ("b", {"n": "b"})]


def test_calls_with_no_id_get_one_each(server):
    message = {"tool_calls": [{"function": {"name": "add", "arguments": ""}}] * 2}
    first, second = server.add(Raw(json.dumps({"choices": [{"message": message}]}))).model().complete(HELLO).calls
    assert first.id != second.id
    assert first.arguments == "{}"


def test_the_key_in_the_environment_goes_only_to_its_own_service(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    server.add("a", "b").model().complete(HELLO)
    monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
    with ChatModel("any") as model:
        model.complete(HELLO)
    assert ["sk-secret" in headers["authorization"] for headers in server.headers] == [False, True]


@pytest.mark.parametrize("base_url", ["127.0.0.1:8080/v1", "http://127.0.0.1:port/v1", "http://[::1/v1"])
def test_a_malformed_address_is_named(base_url):
    with pytest.raises(ModelError, match="no usable address"):
        ChatModel("any", base_url=base_url).complete(HELLO)


def test_one_model_serves_one_event_loop_after_another(server):
    model = server.add("a", "b").model()
    assert [asyncio.run(model.acomplete(HELLO)).text for _ in "ab"] == ["a", "b"]


def test_an_azure_client_is_used_in_both_modes(server, ask):
    origin = server.base_url.removesuffix("/v1")
    with openai.AzureOpenAI(azure_endpoint=origin, api_key="k", api_version="2024-10-21") as client:
        server.add(calls(add={}))
        assert ask(ChatModel("my-deployment", client=client)).calls[0].name == "add"
    assert server.paths == ["/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21"]


def test_an_async_client_needs_the_async_twin(server):
    model = ChatModel("any", client=openai.AsyncOpenAI(base_url=server.add("hi").base_url, api_key="k"))
    with pytest.raises(NeedsEventLoop):
        model.complete(HELLO)
    assert asyncio.run(model.acomplete(HELLO)).text == "hi"


def test_a_server_that_is_not_running_is_named(server, ask):
    server.close()
    with pytest.raises(ModelError, match=r"Nothing is listening .*start the model server"):
        ask(server.model())
