"""A tool loop through each provider's own SDK, against a server on loopback that refuses what the provider refuses.

The `anthropic` and `google-genai` packages are no dependencies; .ci/integrations installs them.
"""

import base64
import json

import httpx
import openai
import pytest
from pydantic import TypeAdapter

from adapter import ArgumentError, ModelError, Toolset, import_plugin_from_spec
from tests.core.descriptions import INTEGER, STRING, body, describe, shape
from tests.scripted import Say, ScriptedServer, calls

MILK = {"id": 1, "text": "milk", "done": False}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
GO = {"role": "user", "content": "go"}


def approve(call):
    return True


@pytest.fixture
def tools(todo):
    """The sample's tools, and one with awkward arguments that answers with an image."""
    fields = shape(email=STRING | {"pattern": r"^(?!\.)\S+@\S+$"}, size=INTEGER | {"maximum": 2**63 - 1})
    image = httpx.MockTransport(lambda _: httpx.Response(200, content=PNG, headers={"content-type": "image/png"}))
    drawing = import_plugin_from_spec(
        describe(requestBody=body(fields)), base_url="http://127.0.0.1:9", client=httpx.Client(transport=image)
    )
    return Toolset(todo, drawing.tools.rename({"act": "draw"}))


@pytest.fixture
def server():
    first = Say("Adding.", [("createTodo", {"text": "milk"}), ("deleteTodo", {"id": 7})])
    with ScriptedServer(first, calls(getTodos={}, draw={}), "Done.") as server:
        server.origin = server.base_url.removesuffix("/v1")
        yield server
    assert not server.refused


def run_loop(tools, ask, keep, history):
    """Ask until the model calls nothing, and return all the messages with results."""
    answered = []
    while results := tools.dispatch_calls(reply := ask(history), approve=approve):
        history = [*history, *keep(reply), *results]
        answered += results
    return answered


def assert_accepted(request_type, values):
    """The SDKs' request types are TypedDicts, which drop an unknown key and check an iterable only as it is read."""
    adapter = TypeAdapter(request_type)
    for value in values:
        assert json.loads(json.dumps(adapter.validate_python(value), default=list)) == value


@pytest.mark.parametrize("strict", [False, True])
def test_openai_chat_completions(tools, server, strict):
    from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionToolMessageParam

    server.provider, definitions = "llama.cpp", tools.to_openai(strict=strict)
    create = openai.OpenAI(base_url=server.base_url, api_key="none").chat.completions.create
    results = run_loop(
        tools,
        lambda history: create(model="m", messages=history, tools=definitions),
        lambda reply: [reply.choices[0].message],
        [GO],
    )
    assert [json.loads(result["content"]) for result in results[::2]] == [MILK, [MILK]]
    assert_accepted(ChatCompletionFunctionToolParam, definitions)
    assert_accepted(ChatCompletionToolMessageParam, results)


@pytest.mark.parametrize("options", [{}, {"strict": True}, {"defer_loading": True}])
def test_openai_responses(tools, server, options):
    from openai.types.responses import FunctionToolParam, ToolSearchToolParam
    from openai.types.responses.response_input_param import FunctionCallOutput

    server.provider, definitions = "openai", tools.to_openai_responses(**options)
    create = openai.OpenAI(base_url=server.base_url, api_key="none").responses.create
    results = run_loop(
        tools, lambda history: create(model="m", input=history, tools=definitions), lambda reply: reply.output, [GO]
    )
    assert [json.loads(result["output"]) for result in results[::2]] == [MILK, [MILK]]
    assert results[3]["output"][1]["image_url"] == "data:image/png;base64," + base64.b64encode(PNG).decode()
    assert [each.get("defer_loading") for each in definitions[: len(tools)]] == [options.get("defer_loading")] * 5
    assert_accepted(FunctionToolParam | ToolSearchToolParam, definitions)
    assert_accepted(FunctionCallOutput, results)


@pytest.mark.slow
@pytest.mark.parametrize("defer_loading", [False, True])
def test_anthropic(tools, server, defer_loading):
    anthropic = pytest.importorskip("anthropic")
    definitions = tools.to_anthropic(defer_loading=defer_loading)
    create = anthropic.Anthropic(base_url=server.origin, api_key="none").messages.create
    first, second = run_loop(
        tools,
        lambda history: create(model="m", max_tokens=9, messages=history, tools=definitions),
        lambda reply: [{"role": "assistant", "content": reply.content}],
        [GO],
    )
    assert [block["is_error"] for block in first["content"]] == [False, True]
    assert base64.b64decode(second["content"][1]["content"][1]["source"]["data"]) == PNG
    assert_accepted(anthropic.types.ToolParam, definitions[: len(tools)])
    assert_accepted(anthropic.types.ToolSearchToolBm25_20251119Param, definitions[len(tools) :])
    assert_accepted(anthropic.types.ToolResultBlockParam, first["content"])


@pytest.fixture
def gemini(server):
    genai = pytest.importorskip("google.genai")
    with genai.Client(vertexai=False, api_key="none", http_options={"base_url": server.origin}) as client:
        yield client


@pytest.mark.slow
def test_gemini(tools, server, gemini):
    config = {"tools": [{"function_declarations": tools.to_gemini()}]}
    run_loop(
        tools,
        lambda history: gemini.models.generate_content(model="m", contents=history, config=config),
        lambda reply: [reply.candidates[0].content],
        [{"role": "user", "parts": [{"text": "go"}]}],
    )
    listed, drawn = (part["functionResponse"] for part in server.requests[2]["contents"][-1]["parts"])
    assert json.loads(listed["response"]["output"]) == [MILK]
    [blob] = drawn["parts"][0].values()
    assert base64.urlsafe_b64decode(blob["data"]) == PNG


@pytest.mark.slow
def test_gemini_interactions(tools, server, gemini):
    run_loop(
        tools,
        lambda history: gemini.interactions.create(model="m", input=history, tools=tools.to_gemini_interactions()),
        lambda reply: reply.steps,
        [{"type": "user_input", "content": [{"type": "text", "text": "go"}]}],
    )
    results = [step for step in server.requests[2]["input"] if step["type"] == "function_result"]
    assert [step["is_error"] for step in results] == [False, True, False, False]
    assert json.loads(results[2]["result"]) == [MILK]
    assert base64.b64decode(results[3]["result"][1]["data"]) == PNG


def test_a_call_that_an_interaction_has_answered_does_not_run_again(todo):
    def step(id):
        return {"type": "function_call", "id": id, "name": "createTodo", "arguments": {"text": "milk"}}

    steps = [step("a"), {"type": "function_result", "call_id": "a", "result": "{}"}, step("b")]
    [result] = todo.tools.dispatch_calls({"steps": steps}, approve=approve)
    assert (result["type"], result["call_id"], json.loads(result["result"])) == ("function_result", "b", MILK)


@pytest.mark.parametrize(
    "given",
    [
        None,
        [],
        {"role": "assistant", "content": "Hello"},
        {"choices": [{"finish_reason": "content_filter"}]},
        {"type": "message", "content": [{"type": "server_tool_use", "name": "search"}, {"type": "a_new_block"}]},
        {"object": "response", "output": []},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"candidates": [{"content": {"parts": [{"text": "Hello"}]}}]},
        {"status": "completed", "steps": [{"type": "model_output"}]},
    ],
)
def test_a_reply_without_calls_gives_no_messages(todo, given):
    assert todo.tools.dispatch_calls(given) == []


@pytest.mark.parametrize(
    "given",
    [
        object(),
        {},
        '{"name": "getTodos"}',
        {"error": {"message": "overloaded"}},
        {"type": "error", "error": {}},
        httpx.Response(200, json={"choices": []}),
        iter([]),
        {"choices": [{"delta": {"tool_calls": [{"function": {"name": "getTodos"}}]}}]},
        {"role": "assistant", "function_call": {"name": "getTodos", "arguments": "{}"}},
        {"output": {"message": {"content": [{"toolUse": {"name": "getTodos", "input": {}}}]}}},
        [{"type": "tool_call", "id": "a", "name": "getTodos", "args": {}}],
    ],
)
def test_what_is_no_reply_that_we_know_is_an_error(todo, given):
    with pytest.raises(ArgumentError, match="dispatch_calls"):
        todo.tools.dispatch_calls(given)


@pytest.mark.parametrize(
    "reply",
    [
        {"stop_reason": "max_tokens", "content": [{"type": "tool_use", "name": "createTodo", "input": {"text": "mi"}}]},
        {"choices": [{"finish_reason": "length", "message": {"tool_calls": [{"function": {"name": "getTodos"}}]}}]},
    ],
)
def test_a_call_that_the_token_limit_cut_does_not_run(todo, reply):
    with pytest.raises(ModelError, match="cut off"):
        todo.tools.dispatch_calls(reply, approve=approve)
    assert todo.functions.getTodos() == []
