"""Each framework's own agent loop, with a scripted model behind its own OpenAI client."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from adapter import ActionPlanner, ConsentRequired
from tests.integrations.test_mcp import PNG
from tests.scripted import Say, ScriptedServer, calls
from tests.servers import Reply

EXAMPLES = Path(__file__).parents[2] / "examples"


def _langchain_model(server):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="scripted", base_url=server.base_url, api_key="none", max_retries=0)


def _pydantic_ai_agent(server, tools, approve=None, **options):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from adapter.integrations.pydantic_ai import pydantic_ai_toolset

    model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=server.base_url, api_key="none"))
    return Agent(model, toolsets=[pydantic_ai_toolset(tools, approve=approve)], **options)


def _openai_agent(server, tools, approve=None):
    from agents import Agent, OpenAIChatCompletionsModel, set_tracing_disabled
    from openai import AsyncOpenAI

    from adapter.integrations.openai_agents import openai_agents_tools

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=server.base_url, api_key="none"))
    return Agent("test", model=model, tools=openai_agents_tools(tools, approve=approve))


def _langchain_agent(server, tools, approve=None):
    from langchain.agents import create_agent

    from adapter.integrations.langchain import langchain_tools

    return create_agent(_langchain_model(server), langchain_tools(tools, approve=approve))


def langchain(server, tools, approve=None):
    return _langchain_agent(server, tools, approve).invoke({"messages": ["go"]})["messages"][-1].text


def langchain_async(server, tools, approve=None):
    return asyncio.run(_langchain_agent(server, tools, approve).ainvoke({"messages": ["go"]}))["messages"][-1].text


def pydantic_ai(server, tools, approve=None):
    return asyncio.run(_pydantic_ai_agent(server, tools, approve).run("go")).output


def openai_agents(server, tools, approve=None):
    from agents import Runner

    return asyncio.run(Runner.run(_openai_agent(server, tools, approve), "go")).final_output


def langchain_paused(server, tools, decide):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from adapter.integrations.langchain import ConsentMiddleware

    agent = create_agent(_langchain_model(server), middleware=[ConsentMiddleware(tools)], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    result = agent.invoke({"messages": ["go"]}, thread)
    while "__interrupt__" in result:
        asked = result["__interrupt__"][0].value["action_requests"]
        decisions = [{"type": "approve" if decide(each["description"]) else "reject"} for each in asked]
        result = agent.invoke(Command(resume={"decisions": decisions}), thread)
    return result["messages"][-1].text


def pydantic_ai_paused(server, tools, decide):
    from pydantic_ai import DeferredToolRequests, DeferredToolResults

    async def run():
        agent = _pydantic_ai_agent(server, tools, output_type=[str, DeferredToolRequests])
        result = await agent.run("go")
        while isinstance(asked := result.output, DeferredToolRequests):
            approvals = {call_id: decide(about["question"]) for call_id, about in asked.metadata.items()}
            answers = DeferredToolResults(approvals=approvals)
            result = await agent.run(message_history=result.all_messages(), deferred_tool_results=answers)
        return result.output

    return asyncio.run(run())


def openai_agents_paused(server, tools, decide):
    from agents import Runner, RunState

    async def run():
        agent = _openai_agent(server, tools)
        result = await Runner.run(agent, "go")
        while result.interruptions:
            state = await RunState.from_string(agent, result.to_state().to_string())
            for asked in state.get_interruptions():
                (state.approve if decide(asked.arguments) else state.reject)(asked)
            result = await Runner.run(agent, state)
        return result.final_output

    return asyncio.run(run())


each_loop = pytest.mark.parametrize("loop", [langchain, langchain_async, pydantic_ai, openai_agents])
each_pause = pytest.mark.parametrize("loop", [langchain_paused, pydantic_ai_paused, openai_agents_paused])


def results(server):
    return [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]


def texts(todo):
    return [item["text"] for item in todo.functions.getTodos()]


@each_loop
def test_an_approved_write_and_a_read_reach_the_sample(loop, todo):
    asked = []
    with ScriptedServer(calls(createTodo={"text": "milk"}), calls(getTodos={"done": "false"}), "Done.") as server:
        assert loop(server, todo, lambda call: asked.append(call) or True) == "Done."
    assert [(str(call), call.id) for call in asked] == [("createTodo(text='milk')", "call_1_0")]
    assert json.loads(results(server)[1]) == [{"id": 1, "text": "milk", "done": False}]


@each_loop
def test_the_model_sees_each_argument_with_its_description(loop, todo):
    with ScriptedServer("Done.") as server:
        loop(server, todo)
    sent = {tool["function"]["name"]: tool["function"] for tool in server.requests[0]["tools"]}
    assert sent.keys() == set(todo.tools.names)
    assert sent["createTodo"]["description"] == todo.tools["createTodo"].description
    assert sent["updateTodo"]["parameters"]["required"] == ["id"]
    assert sent["createTodo"]["parameters"]["properties"]["text"]["description"].startswith("What is to be done.")


@each_loop
@pytest.mark.parametrize("answer", [False, "yes"])
def test_a_declined_write_does_not_run(loop, todo, answer):
    with ScriptedServer(calls(createTodo={"text": "milk"}), "Done.") as server:
        loop(server, todo, lambda call: answer)
    assert "declined" in results(server)[0]
    assert texts(todo) == []


@each_loop
def test_errors_go_back_to_the_model(loop, todo):
    mistakes = [calls(createTodo={"txt": "milk"}), calls(createTodo={}), calls(deleteTodo={"id": 7})]
    with ScriptedServer(*mistakes, "Done.") as server:
        assert loop(server, todo, lambda call: True) == "Done."
    for result, expected in zip(results(server), ["did you mean 'text'", "is required", "404"], strict=True):
        assert expected in result


@each_loop
def test_arguments_may_have_the_names_that_frameworks_use(loop, serve, described):
    given = dict.fromkeys(["self", "config", "run_manager", "callbacks", "runtime", "state", "ctx", "title"], "x")
    parameters = [{"name": name, "in": "query", "schema": {"type": "string"}} for name in given]
    api = serve()
    plugin = described(api, {"/find": {"get": {"operationId": "find", "parameters": parameters}}})
    with ScriptedServer(calls(find=given), "Done.") as server:
        loop(server, plugin)
    assert server.requests[0]["tools"][0]["function"]["parameters"]["properties"].keys() >= given.keys()
    assert dict(api.seen[0].query) == given


@pytest.mark.parametrize("loop", [langchain_async, pydantic_ai, openai_agents])
def test_approve_may_be_async(loop, todo):
    async def approve(call):
        return call.arguments["text"] == "milk"

    with ScriptedServer(calls(createTodo={"text": "milk"}), calls(createTodo={"text": "gin"}), "Done.") as server:
        loop(server, todo, approve)
    assert texts(todo) == ["milk"]


@each_pause
def test_with_no_approve_the_run_pauses_for_valid_writes_only(loop, todo):
    asked = []

    def decide(question):
        assert texts(todo) == []
        asked.append(question)
        return "milk" in question

    turn = [("createTodo", {"text": "gin"}), ("getTodos", {}), ("createTodo", {}), ("createTodo", {"text": "milk"})]
    with ScriptedServer(Say(calls=turn), "Done.") as server:
        assert loop(server, todo, decide) == "Done."
    assert len(asked) == 2
    assert len(results(server)) == 4
    assert texts(todo) == ["milk"]


@each_pause
def test_a_catalogue_pauses_only_for_the_writes_behind_it(loop, todo):
    asked = []
    read, write = {"name": "getTodos"}, {"name": "createTodo", "arguments": {"text": "milk"}}
    with ScriptedServer(calls(call_tool=read), calls(call_tool=write), "Done.") as server:
        loop(server, ActionPlanner(todo).as_toolset(), lambda question: asked.append(question) or True)
    assert ["createTodo" in question for question in asked] == [True]
    assert texts(todo) == ["milk"]


@pytest.mark.parametrize("loop", [langchain, langchain_async])
def test_langchain_tools_with_no_approve_raise(loop, todo):
    with ScriptedServer(calls(createTodo={"text": "milk"})) as server, pytest.raises(ConsentRequired):
        loop(server, todo)
    assert texts(todo) == []


def test_langchain_asks_one_question_at_a_time(todo):
    terminal = threading.Lock()

    def approve(call):
        is_alone = terminal.acquire(blocking=False)
        time.sleep(0.02)
        if is_alone:
            terminal.release()
        return is_alone

    with ScriptedServer(Say(calls=[("createTodo", {"text": text}) for text in "abc"]), "Done.") as server:
        langchain(server, todo, approve)
    assert sorted(texts(todo)) == ["a", "b", "c"]


def test_an_agents_tool_invoked_without_its_approval_step_does_not_run(todo):
    from agents.tool_context import ToolContext

    from adapter.integrations.openai_agents import openai_agents_tools

    [tool] = openai_agents_tools(todo.tools["createTodo"])
    arguments = '{"text": "milk"}'
    context = ToolContext(None, tool_name=tool.name, tool_call_id="1", tool_arguments=arguments)
    with pytest.raises(ConsentRequired):
        asyncio.run(tool.on_invoke_tool(context, arguments))
    assert texts(todo) == []


@pytest.mark.parametrize(
    ("module", "library", "extra"),
    [
        ("mcp", "mcp", "mcp"),
        ("langchain", "langchain", "langchain"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("openai_agents", "agents", "openai-agents"),
    ],
)
def test_a_missing_library_names_its_extra(module, library, extra):
    code = f"import sys; sys.modules[{library!r}] = None; import adapter.integrations.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert f"openapi-plugin-adapter[{extra}]" in done.stderr.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("example", ["openai_loop", "langchain_agent", "pydantic_ai_agent", "openai_agents_agent"])
def test_the_example_runs(example, todo, sample_url):
    with ScriptedServer(calls(createTodo={"text": "milk"}), calls(getTodos={}), "You need milk.") as server:
        settings = {"ADAPTER_MODEL": "scripted", "ADAPTER_MODEL_URL": server.base_url, "PLUGIN_URL": sample_url}
        command = [sys.executable, EXAMPLES / f"{example}.py"]
        done = subprocess.run(
            command, input="y\n", env=os.environ | settings, capture_output=True, text=True, timeout=120
        )
    assert done.stdout == "createTodo(text='milk')? [y/N] You need milk.\n", done.stderr
    assert texts(todo) == ["milk"]


@each_pause
def test_a_get_pauses_only_with_the_arguments_that_make_it_write(loop, serve, described):
    api, asked = serve(), []
    action = {"name": "action", "in": "query", "schema": {"type": "string", "enum": ["view", "delete"]}}
    plugin = described(api, {"/todo": {"get": {"operationId": "todo", "parameters": [action]}}})
    with ScriptedServer(calls(todo={"action": "view"}), calls(todo={"action": "delete"}), "Done.") as server:
        loop(server, plugin, lambda question: bool(asked.append(question)))
    assert ["delete" in question for question in asked] == [True]
    assert [request.target for request in api.seen] == ["/todo?action=view"]


@each_loop
def test_next_gives_the_rest_of_a_long_list(loop, serve, described):
    rows = [{"id": number, "title": f"Row {number}"} for number in range(2000)]
    plugin = described(serve({"/rows": rows}), {"/rows": {"get": {"operationId": "listRows"}}})

    def follow(request):
        following = json.loads(request["messages"][-1]["content"]).get("next")
        return calls(**{following["tool"]: following["arguments"]}) if following else "Done."

    with ScriptedServer(calls(listRows={}), default=follow) as server:
        loop(server, plugin)
    assert len(results(server)) > 1
    assert [row for result in results(server) for row in json.loads(result)["result"]] == rows


@pytest.fixture
def picture(serve, described):
    api = serve({"/picture": Reply(PNG, headers={"Content-Type": "image/png"})})
    return described(api, {"/picture": {"get": {"operationId": "getPicture"}}})


@each_loop
def test_an_image_is_sent_only_where_chat_completions_takes_one(loop, picture):
    with ScriptedServer(calls(getPicture={}), "Done.") as server:
        loop(server, picture)
    with_image = [m["role"] for m in server.requests[-1]["messages"] if base64.b64encode(PNG).decode() in str(m)]
    assert with_image == (["user"] if loop is pydantic_ai else [])


def test_langchain_and_the_agents_sdk_get_an_image_as_their_own_type(picture):
    from agents.tool_context import ToolContext

    from adapter.integrations.langchain import langchain_tools
    from adapter.integrations.openai_agents import openai_agents_tools

    encoded = base64.b64encode(PNG).decode()
    call = {"type": "tool_call", "name": "getPicture", "args": {}, "id": "1"}
    message = langchain_tools(picture, files=True)[0].invoke(call)
    assert message.content_blocks[1] == {"type": "image", "base64": encoded, "mime_type": "image/png"}
    context = ToolContext(None, tool_name="getPicture", tool_call_id="1", tool_arguments="{}")
    output = asyncio.run(openai_agents_tools(picture)[0].on_invoke_tool(context, "{}"))
    assert output[1].image_url == f"data:image/png;base64,{encoded}"


@each_loop
def test_approve_is_asked_about_each_write_of_a_script(loop, todo):
    code = 'createTodo(text="milk")\ncreateTodo(text="gin")'
    with ScriptedServer(calls(run_code={"code": code}), "Done.") as server:
        loop(server, ActionPlanner(todo).as_toolset(code=True), lambda call: call.arguments["text"] == "milk")
    assert texts(todo) == ["milk"]


@each_pause
def test_a_frameworks_own_pause_lets_no_write_of_a_script_through(loop, todo):
    script = calls(run_code={"code": 'createTodo(text="gin")'})
    with ScriptedServer(script, "Done.") as server, pytest.raises(Exception, match="needs consent"):
        loop(server, ActionPlanner(todo).as_toolset(code=True), lambda question: True)
    assert texts(todo) == []
