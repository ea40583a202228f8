"""ChatModel against servers with the rules and habits of real providers."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import click
import httpx2
import openai
import pytest
from click.testing import CliRunner

from adapter import ArgumentError, Chat, ChatModel, EndpointEmbedder, ModelError, Plugin, PromptFunction, Storage
from adapter._cli.models import model_options
from adapter._flow import drive, iterate
from adapter._models.completion import Usage
from adapter._models.prompts.json_answer import json_answer_flow
from tests.scripted import Fail, Raw, Say, ScriptedServer, calls

TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object", "properties": {}}}}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
PDF = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}}
APIS = ["chat", "responses"]


def user(content):
    return {"role": "user", "content": content}


def after(answer, content="added"):
    """A conversation up to the results of this answer's calls, as it would come back from storage."""
    results = [{"role": "tool", "tool_call_id": call.id, "content": content} for call in answer.calls]
    return json.loads(json.dumps([user("hello"), answer.to_openai(), *results]))


def test_a_server_that_asks_for_responses_gets_them_with_its_reasoning(server, ask):
    server.provider = "openai"
    model = server.add(Say("Adding.", [("add", {"n": 1}), ("add", {"n": 2})]), "Done.").model()
    answer = ask(model, tools=TOOLS)
    assert (answer.text, [call.arguments for call in answer.calls]) == ("Adding.", ['{"n": 1}', '{"n": 2}'])
    assert ask(model, after(answer), tools=TOOLS).text == "Done."
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    sent = server.requests[-1]
    assert [item.get("id") for item in sent["input"]] == [None, "rs_2", "msg_2", "fc_2_0", "fc_2_1", None, None]
    assert (sent["store"], sent["tools"][0]["strict"]) == (False, False)


def test_openai_is_spoken_to_through_responses_at_once():
    paths = []

    def answer(request):
        paths.append(request.url.path)
        return httpx2.Response(200, json={"status": "completed", "output": []})

    client = openai.OpenAI(
        base_url="https://eu.api.openai.com/v1",
        api_key="k",
        http_client=httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False),
    )
    ChatModel("any", client=client).complete([user("hello")])
    assert paths == ["/v1/responses"]


def test_a_chosen_api_is_kept(server):
    server.provider = "openai"
    with pytest.raises(ModelError, match="use /v1/responses"):
        server.model(api="chat").complete([user("hello")], tools=TOOLS)
    assert server.paths == ["/v1/chat/completions"]
    with pytest.raises(ArgumentError, match="api must be"):
        ChatModel("any", api="respones")


def test_both_refusals_are_told_where_the_other_api_is_missing(server):
    server.provider = "openai"
    with pytest.raises(ModelError, match=r"404.*no such route.*use /v1/responses"):
        server.add(Fail(404, "no such route")).model().complete([user("hello")], tools=TOOLS)


@pytest.mark.parametrize("second", ["openai", "openrouter", "mistral", None])
@pytest.mark.parametrize("first", ["openai", "openrouter"])
def test_a_conversation_goes_on_with_another_model(first, second):
    with ScriptedServer(calls(add={}), "Added.", provider=first) as server:
        messages = after(server.model("one").complete([user("hello")], tools=TOOLS))
        messages += [server.model("one").complete(messages, tools=TOOLS).to_openai(), user("and now?")]
        messages[1]["reasoning_content"] = "As a third model would leave it."
    with ScriptedServer("Still here.", provider=second) as server:
        assert server.model("other").complete(messages, tools=TOOLS).text == "Still here."
    assert "sealed" not in json.dumps(server.requests)


@pytest.mark.parametrize("provider", ["openai", "openrouter"])
def test_reasoning_outlasts_a_pause_in_storage(server, provider, tmp_path):
    def add() -> str:
        return "added"

    server.provider, plugin = provider, Plugin.from_functions("list", [add])
    server.add(calls(add={}), "Done.")
    for step in (lambda chat: chat.send("hello"), lambda chat: chat.resume(True)):
        with Storage(tmp_path / "chat.db") as storage:
            reply = step(Chat(plugin, model=server.model(), history=storage.history("first")))
    assert reply.text == "Done."
    assert "sealed by scripted" in json.dumps(server.requests[-1])


def test_reasoning_is_left_out_when_it_no_longer_fits_its_message_or_cannot_be_read(server):
    model = server.add(Say("Adding.", [("add", {})]), "a", "b").model(api="responses")
    messages = after(model.complete([user("hello")], tools=TOOLS))
    without_calls = messages[1] | {"tool_calls": []}
    assert model.complete([messages[0], without_calls, user("stop")]).text == "a"
    assert not server.refused
    messages[1]["provider_data"]["items"][0]["encrypted_content"] = "sealed under another key"
    assert model.complete(messages).text == "b"


def test_reasoning_details_and_reasoning_go_back(server, ask):
    server.provider = "openrouter"
    model = server.add(calls(add={}), "Done.").model()
    assert ask(model, after(ask(model, tools=TOOLS)), tools=TOOLS).text == "Done."
    assert server.requests[1]["messages"][1]["reasoning"] == "Let me see."


def test_a_server_that_misses_reasoning_content_gets_it_empty(server):
    model = server.add(calls(add={}), Fail(400, "Missing `reasoning_content` field in the message"), "Done.").model()
    assert model.complete(after(model.complete([user("hello")]))).text == "Done."
    assert server.requests[2]["messages"][1]["reasoning_content"] == ""


ROUTED = {"message": "Provider returned error", "metadata": {"raw": '{"error": {"message": "no credit left"}}'}}


@pytest.mark.parametrize(
    ("api", "answer"),
    [
        ("chat", Raw(json.dumps({"error": ROUTED}), status=400)),
        ("chat", Raw(json.dumps({"error": ROUTED}))),
        ("chat", Raw(json.dumps({"choices": [{"error": ROUTED, "message": {"content": "half"}}]}))),
        ("chat", Raw(json.dumps([{"error": {"message": "no credit left"}}]), status=400)),
        ("chat", Raw(f"data: {json.dumps({'error': ROUTED})}\n\n", "text/event-stream")),
        ("responses", Raw(json.dumps({"status": "failed", "error": {"message": "no credit left"}}))),
        ("responses", Raw('data: {"type": "error", "message": "no credit left"}\n\n', "text/event-stream")),
    ],
)
def test_the_providers_real_error_is_shown(server, api, answer):
    model = server.add(answer).model(api=api)
    flow = model._stream_flow if "stream" in answer.content_type else model._complete_flow
    with pytest.raises(ModelError, match=r": no credit left$"):
        drive(flow([user("hello")]))


@pytest.mark.parametrize(("api", "limit"), [("chat", "max_completion_tokens"), ("responses", "max_output_tokens")])
def test_refused_settings_are_renamed_or_left_out_and_not_sent_again(server, ask, api, limit, caplog):
    server.provider = "openai"
    settings = {"max_tokens": 100, "temperature": 0, "top_p": 0.5, "presence_penalty": 0, "stop": ["END"]}
    model = server.add("one END two", "three").model(api=api)
    assert ask(model, **settings).text == "one "
    assert server.requests[-1][limit] == 100
    assert "left out the setting temperature" in caplog.text
    before = len(server.requests)
    ask(model, **settings | {"max_tokens": 200})
    assert [request[limit] for request in server.requests[before:]] == [200]


@pytest.mark.parametrize(
    ("refusal", "gone"),
    [
        (Fail(400, "Unrecognized request argument supplied: thinking"), "thinking"),
        (Fail(400, "property 'thinking' is unsupported"), "thinking"),
        (Fail(400, "`temperature` is deprecated for this model."), "temperature"),
        (Fail(400, "max_tokens is too large: 90000. This model supports at most 16384", "max_tokens"), "max_tokens"),
        (Fail(400, "Argument not supported on this model: presencePenalty"), "presence_penalty"),
        (Fail(400, "Penalty is not enabled for models/gemini"), "presence_penalty"),
        (Raw('{"error": {"code": 400, "message": "Unsupported parameter: temperature"}}'), "temperature"),
    ],
)
def test_only_the_setting_that_is_blamed_goes(server, refusal, gone):
    settings = {"thinking": {}, "temperature": 0, "max_tokens": 90000, "presence_penalty": 1, "provider": {"zdr": 1}}
    server.add(refusal, "hi").model(**settings).complete([user("hello")])
    assert settings.keys() - server.requests[1].keys() == {gone}


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "The provider is out of capacity"),
        Fail(400, "Invalid schema for response_format", "response_format"),
        Fail(401, "Unsupported parameter: 'temperature'", "temperature"),
    ],
)
def test_other_errors_are_not_worked_around(server, refusal):
    model = server.add(refusal).model(temperature=0, provider={"zdr": True}, response_format={"type": "json_object"})
    with pytest.raises(ModelError, match=refusal.message):
        model.complete([user("hello")])
    assert len(server.requests) == 1


def test_a_refusal_that_names_nothing_costs_only_the_tuning(server):
    refusal = Fail(400, "The provider does not support these sampling options")
    server.add(refusal, "hi").model(top_k=3, max_tokens=50, provider={"zdr": True}).complete([user("hello")])
    assert server.requests[1].keys() & {"top_k", "max_tokens", "provider"} == {"max_tokens", "provider"}


def test_a_refusal_in_a_stream_is_overcome_only_before_any_text(server):
    error = 'data: {"error": {"code": 400, "message": "temperature is unsupported"}}\n\n'
    text = 'data: {"choices": [{"delta": {"content": "one"}}]}\n\n'
    server.add(Raw(error, "text/event-stream"), "hi", Raw(text + error, "text/event-stream"), "never")
    assert list(iterate(server.model(temperature=0)._stream_flow([user("hello")]))) == ["hi"]
    with pytest.raises(ModelError, match="temperature"):
        drive(server.model(temperature=0)._stream_flow([user("hello")]))


def test_a_change_that_did_not_help_is_forgotten(server):
    model = server.add(Fail(400, "temperature is unsupported"), Fail(400), "hi").model(temperature=0)
    with pytest.raises(ModelError):
        model.complete([user("hello")])
    model.complete([user("hello")])
    assert server.requests[2]["temperature"] == 0


def test_settings_take_their_responses_form(server):
    schema = {"name": "a", "schema": {"type": "object"}}
    server.add("{}").model(api="responses", reasoning_effort="low", max_tokens=5, seed=1).complete(
        [user("hello")],
        tools=TOOLS,
        response_format={"type": "json_schema", "json_schema": schema},
        tool_choice={"type": "function", "function": {"name": "add"}},
    )
    [sent] = server.requests
    assert (sent["reasoning"], sent["max_output_tokens"]) == ({"effort": "low"}, 16)
    assert sent["text"] == {"format": {"type": "json_schema", **schema}}
    assert sent["tool_choice"] == {"type": "function", "name": "add"}


def test_reasoning_does_not_use_up_a_max_tokens_that_was_meant_for_the_answer(server, ask):
    server.add(Say(finish_reason="length", usage=(10, 60, 60)), Say("Paris.", usage=(10, 90, 87)))
    answer = ask(server.model(api="responses"), max_tokens=60)
    assert (answer.text, answer.usage) == ("Paris.", Usage(20, 150, 0, 147))
    assert server.requests[1]["max_output_tokens"] > 1000


@pytest.mark.parametrize("api", APIS)
def test_usage_is_reported(server, ask, api):
    usage = ask(server.add(Say("hi", usage=(120, 30, 20))).model(api=api)).usage
    assert (usage.input_tokens, usage.reasoning_tokens, usage.total_tokens) == (120, 20, 150)


def test_a_responses_stream_comes_in_pieces_and_must_end(server):
    model = server.add("one two", Say("one two", end_after=5)).model(api="responses")
    assert list(iterate(model._stream_flow([user("hello")]))) == ["one", " two"]
    with pytest.raises(ModelError, match="broke off"):
        drive(model._stream_flow([user("hello")]))


@pytest.mark.parametrize("api", APIS)
def test_user_messages_in_a_row_are_sent_as_one(server, api):
    messages = [user("one"), user([{"type": "text", "text": "two"}]), user("three")]
    server.add("hi").model(api=api).complete(messages)
    [sent] = server.requests
    assert sent.get("messages", sent.get("input")) == [user("one\n\ntwo\n\nthree")]
    assert messages[0] == user("one")


def test_mistral_goes_on_after_a_turn_that_failed_behind_a_result(server, ask):
    server.provider = "mistral"
    model = server.add(calls(add={}), "Here.").model()
    assert ask(model, [*after(ask(model)), user("hello?")]).text == "Here."


def test_files_in_a_result_go_where_each_api_takes_them(server):
    server.add(calls(add={}), "a", "b")
    messages = after(server.model().complete([user("hello")]), [{"type": "text", "text": "files"}, IMAGE, PDF])
    for api in APIS:
        server.model(api=api).complete(messages)
    result, files = server.requests[1]["messages"][-2:]
    assert (result["content"], files["role"], files["content"][1:]) == ("files", "user", [IMAGE, PDF])
    output = server.requests[2]["input"][-1]["output"]
    assert [part["type"] for part in output] == ["input_text", "input_image", "input_file"]


def test_a_model_without_sight_gets_a_results_text_but_refuses_the_users_own_image(server):
    server.provider = "llama.cpp"
    model = server.add(calls(add={}), "Done.").model()
    assert model.complete(after(model.complete([user("hello")]), [{"type": "text", "text": "logo"}, IMAGE])).text
    assert "cannot be shown" in server.requests[-1]["messages"][-1]["content"]
    with pytest.raises(ModelError, match="image input is not supported"):
        model.complete([user([IMAGE])])


def test_a_damaged_image_is_left_out_only_once(server):
    model = server.add(calls(add={}), Fail(400, "You uploaded an unsupported image."), "a", "b").model()
    messages = after(model.complete([user("hello")]), [IMAGE])
    assert [model.complete(messages).text for _ in "ab"] == ["a", "b"]
    assert ["base64" in json.dumps(request) for request in server.requests[1:]] == [True, False, True]


@pytest.mark.parametrize("words", [2000, 20_000])
def test_a_prompt_that_ollama_cut_is_an_error(server, ask, words):
    server.provider, server.default = "ollama", "hi"
    assert ask(server.model(), [user("abcdef " * 1000)]).text == "hi"
    with pytest.raises(ModelError, match=r"read only 4096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        ask(server.model(), [user("abcdef " * words)])


def test_ollama_is_given_an_argument_that_takes_any_value(server):
    server.provider, server.default = "ollama", "hi"
    tool = {"type": "function", "function": {"name": "a", "parameters": {"type": "object", "properties": {"x": True}}}}
    assert server.model().complete([user("hello")], tools=[tool]).text == "hi"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("reason", "words"), [("length", "token limit"), ("content_filter", "content filter")])
def test_an_incomplete_answer_is_never_handed_on(server, api, reason, words):
    server.default = Say("[1, 2] and", finish_reason=reason)
    model = server.model(api=api)
    assert model.complete([user("hello")]).cut_off
    with pytest.raises(ModelError, match=words):
        PromptFunction("Count.", model=model)()
    with pytest.raises(ModelError, match=words):
        drive(json_answer_flow(model, [user("Count.")], list))


@pytest.mark.parametrize(
    "choice",
    [
        {"message": {"refusal": "I cannot."}, "finish_reason": "stop"},
        {"finish_reason": "content_filter"},
        {"message": {"content": "It was"}, "finish_reason": "MAX_TOKENS"},
        {"message": {"content": "It was"}, "finish_reason": "content_filter: RECITATION"},
    ],
)
def test_each_way_to_say_that_an_answer_ended_early(server, choice):
    assert server.add(Raw(json.dumps({"choices": [choice]}))).model().complete([user("hello")]).cut_off


def test_loopback_is_reached_without_the_proxy_and_embeddings_go_by_the_hundred(server, ask, monkeypatch):
    with ScriptedServer() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.base_url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert ask(server.add("hi").model()).text == "hi"
        assert len(EndpointEmbedder("small", base_url=server.base_url)(["milk"] * 250)) == 250
    assert not proxy.requests


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kind", ["model", "own client", "embedder"])
def test_a_forked_process_opens_its_own_connection(server, kind):
    server.keep_alive, server.default = True, "hi"
    if kind == "embedder":
        use, given = EndpointEmbedder("small", base_url=server.base_url), ["milk"]
    elif kind == "model":
        use, given = server.model().complete, [user("hello")]
    else:
        client = openai.OpenAI(base_url=server.base_url, api_key="k")
        use, given = ChatModel("any", client=client).complete, [user("hello")]
    use(given)
    if (child := os.fork()) == 0:
        try:
            use(given)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    use(given)
    before, forked, afterwards = server.ports
    assert before == afterwards != forked


def test_threads_share_a_model_that_is_still_learning(server):
    server.provider, server.default = "openai", lambda request: request["input"][0]["content"]
    model = server.model(temperature=0)
    with ThreadPoolExecutor(8) as pool:
        said = list(pool.map(lambda n: model.complete([user(str(n))], tools=TOOLS).text, range(24)))
    assert said == [str(n) for n in range(24)]


@click.command()
@model_options()
def hello(model):
    model.complete([user("hello")])


def test_the_command_line_passes_settings_and_the_api(server):
    options = ["--model", "m", "--model-url", server.add("hi").base_url, "--model-api", "responses"]
    settings = ["--model-setting", "temperature=0.5", "--model-setting", "reasoning_effort=low"]
    assert CliRunner().invoke(hello, options + settings).exit_code == 0
    assert (server.requests[0]["temperature"], server.requests[0]["reasoning"]) == (0.5, {"effort": "low"})
    for wrong in ("temperature", "api_key=sk-1", "stop=[END", "timeout=soon"):
        assert CliRunner().invoke(hello, [*options, "--model-setting", wrong]).exit_code == 2


@pytest.mark.parametrize("messages", ["Hello", {"role": "user", "content": "Hello"}])
def test_one_message_in_place_of_a_list_is_refused(server, messages):
    with pytest.raises(ArgumentError, match="messages must be a list"):
        ChatModel("any", base_url=server.base_url).complete(messages)
