"""The official client against the server: in memory, and as `adapter mcp` on stdio and HTTP."""

import asyncio
import base64
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, contextmanager
from decimal import Decimal
from importlib.metadata import version

import httpx
import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from adapter import ArgumentError, CredentialError, Plugin, read_only
from adapter._cli import main
from adapter.integrations.mcp import mcp_server, serve_stdio
from adapter.integrations.mcp_http import http_app
from tests.servers import Reply, running

COMMAND = [sys.executable, "-m", "adapter", "mcp"]
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"Accept": "application/json, text/event-stream"}
PNG, PDF = b"\x89PNG\r\n\x1a\n\0\xff", b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n%%EOF\n"
ANSWERS = {
    "accept": types.ElicitResult(action="accept", content={"approve": True}),
    "all": types.ElicitResult(
        action="accept", content={"approve": True, "applies_to": "this and all later createTodo calls in this script"}
    ),
    "unseen": types.ElicitResult(action="accept", content={}),
    "unticked": types.ElicitResult(action="accept", content={"approve": False}),
    "decline": types.ElicitResult(action="decline"),
    "cancel": types.ElicitResult(action="cancel"),
}
both_paths = pytest.mark.parametrize("mode", ["auto", "legacy"])


class User:
    """Gives these answers in order, and keeps the questions."""

    def __init__(self, *actions):
        self.actions, self.questions = list(actions), []

    async def __call__(self, context, params):
        self.questions.append(params.message)
        action = self.actions.pop(0)
        return types.ErrorData(code=-32603, message="no form") if action == "fail" else ANSWERS[action]


def session(server, *calls, **options):
    """The tools by name, and the result of each call."""

    async def run():
        async with Client(server, **options) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return tools, [await client.call_tool(name, arguments) for name, arguments in calls]

    return asyncio.run(run())


def text(result):
    return result.content[0].text


def texts(todo):
    return [item["text"] for item in todo.functions.getTodos()]


def on_stdio(*arguments):
    return StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *arguments], env=dict(os.environ))


@contextmanager
def on_http(*arguments):
    with subprocess.Popen([*COMMAND, *arguments, "--http", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/mcp", server.stderr.readline())[0]
        finally:
            server.terminate()


def approve_one_and_decline_one(server, todo, mode):
    user = User("accept", "decline")
    asked = [("createTodo", {"text": "milk"}), ("createTodo", {"text": "gin"}), ("getTodos", {})]
    tools, (approved, declined, listed) = session(server, *asked, mode=mode, elicitation_callback=user)
    assert list(tools) == todo.tools.names
    assert (approved.is_error, declined.is_error, listed.is_error) == (False, True, False)
    assert "declined" in text(declined)
    assert json.loads(text(listed)) == todo.functions.getTodos() == [{"id": 1, "text": "milk", "done": False}]
    assert re.fullmatch(r'(?s)Allow createTodo\?\n\nPOST http://\S+/todos\n.*\{"text": ?"milk"\}', user.questions[0])


@both_paths
def test_stdio_lists_calls_approves_and_declines(mode, todo, sample_url):
    approve_one_and_decline_one(on_stdio(sample_url), todo, mode)


@both_paths
def test_http_lists_calls_approves_and_declines(mode, todo):
    with running(http_app(mcp_server(todo))) as url:
        approve_one_and_decline_one(f"{url}/mcp", todo, mode)
        _, [refused] = session(f"{url}/mcp", ("deleteTodo", {"id": 1}), mode=mode)
    assert "--allow-writes" in text(refused)
    assert texts(todo) == ["milk"]


def test_an_older_client_that_gives_a_call_up_can_no_longer_approve_it(todo):
    start = {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}
    start["clientInfo"] = {"name": "test", "version": "1"}
    create = {"name": "createTodo", "arguments": {"text": "late"}}
    with running(http_app(mcp_server(todo))) as url, httpx.Client(base_url=url, headers=ACCEPT) as client:
        started = client.post("/mcp", json=LIST | {"method": "initialize", "params": start})
        client.headers["mcp-session-id"] = started.headers["mcp-session-id"]
        with client.stream("POST", "/mcp", json=LIST | {"method": "tools/call", "params": create}) as reply:
            events = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
            question = next(events)
            client.post(
                "/mcp", json={"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
            )
            assert next(events)["result"]["isError"]
        answer = {"action": "accept", "content": {"approve": True}}
        assert client.post("/mcp", json={"jsonrpc": "2.0", "id": question["id"], "result": answer}).status_code == 202
    assert texts(todo) == []


def test_the_command_takes_a_token_several_sources_and_allow_writes(todo, sample_url, monkeypatch):
    monkeypatch.setenv("ADAPTER_MCP_TOKEN", "sesame")
    with on_http(sample_url, sample_url, "--allow-writes", "--include", "createTodo") as url:
        assert httpx.post(url, json=LIST, headers=ACCEPT).status_code == 401

        async def run():
            async with (
                httpx2.AsyncClient(headers={"Authorization": "Bearer sesame"}) as http,
                Client(streamable_http_client(url, http_client=http)) as client,
            ):
                for tool in (await client.list_tools()).tools:
                    await client.call_tool(tool.name, {"text": "milk"})

        asyncio.run(run())
    assert texts(todo) == ["milk", "milk"]


def test_search_offers_two_tools_and_asks_about_the_real_call(todo, sample_url):
    user = User("accept")
    tools, (found, _, listed) = session(
        on_stdio(sample_url, "--search", "--embedder", "none"),
        ("search_tools", {"query": "create a new task", "limit": 1}),
        ("call_tool", {"name": "createTodo", "arguments": {"text": "milk"}}),
        ("call_tool", {"name": "getTodos"}),
        elicitation_callback=user,
    )
    assert list(tools) == ["search_tools", "call_tool"]
    assert json.loads(text(found))[0]["name"] == "createTodo"
    assert [question.splitlines()[0] for question in user.questions] == ["Allow createTodo?"]
    assert "milk" in text(listed)


@both_paths
def test_a_client_that_cannot_ask_is_told_of_allow_writes(mode, todo):
    _, [refused] = session(mcp_server(todo), ("createTodo", {"text": "gin"}), mode=mode)
    session(mcp_server(todo, allow_writes=True), ("createTodo", {"text": "milk"}), mode=mode)
    assert refused.is_error
    assert "--allow-writes" in text(refused)
    assert texts(todo) == ["milk"]


@both_paths
@pytest.mark.parametrize("action", ["cancel", "unseen", "unticked"])
def test_a_form_that_is_dismissed_or_not_ticked_is_neither_consent_nor_refusal(mode, action, todo):
    _, [result] = session(mcp_server(todo), ("createTodo", {"text": "x"}), mode=mode, elicitation_callback=User(action))
    assert result.is_error
    assert "not a refusal" in text(result)
    assert texts(todo) == []


def test_a_client_that_fails_to_show_the_form_runs_no_write(todo):
    _, [result] = session(
        mcp_server(todo), ("createTodo", {"text": "x"}), mode="legacy", elicitation_callback=User("fail")
    )
    assert "cannot ask" in text(result)
    assert texts(todo) == []


@both_paths
def test_faults_are_results_and_nobody_is_asked_about_a_faulty_call(mode, todo):
    user = User("accept")
    asked = [("createTodo", {"txt": "x"}), ("getTodo", {}), ("deleteTodo", {"id": "7"})]
    _, results = session(mcp_server(todo), *asked, mode=mode, elicitation_callback=user)
    for result, expected in zip(results, ["did you mean 'text'", "did you mean 'getTodos'", "404"], strict=True):
        assert result.is_error
        assert expected in text(result)
    assert len(user.questions) == 1


def test_an_answer_counts_once_and_only_for_the_call_that_was_shown(todo):
    yes = {"consent": ANSWERS["accept"]}

    async def run():
        async with Client(mcp_server(todo), elicitation_callback=User()) as client:

            async def create(text, **more):
                return await client.session.call_tool("createTodo", {"text": text}, allow_input_required=True, **more)

            unasked = await create("unasked", input_responses=yes)
            swapped = await create("swapped", input_responses=yes, request_state=(await create("shown")).request_state)
            state = (await create("milk")).request_state
            return [unasked, swapped, *[await create("milk", input_responses=yes, request_state=state) for _ in "12"]]

    assert [isinstance(result, types.CallToolResult) for result in asyncio.run(run())] == [False, False, True, False]
    assert texts(todo) == ["milk"]


def test_the_question_holds_no_secret_and_no_control_character(serve, described):
    note = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}, "operationId": "note"}
    schemes = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "key"}}}
    plugin = described(serve(), {"/notes": {"post": note}}, "s3cret-key", components=schemes, security=[{"key": []}])
    user = User("decline")
    session(mcp_server(plugin), ("note", {"body": "a\x1b[2K\rb\u202e"}), elicitation_callback=user)
    assert "s3cret" not in user.questions[0]
    assert user.questions[0].endswith(r"a\x1b[2K\rb\u202e")


def test_hints_claim_only_what_is_known(todo, serve, described):
    paths = {
        "/refund": {"post": {"operationId": "refund"}},
        "/deleteNote": {"get": {"operationId": "deleteNote"}},
        "/launch": {"get": {"operationId": "launch", "x-openai-isConsequential": True}},
    }
    functions = Plugin.from_functions("own", {"look": read_only(lambda: 1), "act": lambda: 2})
    tools, _ = session(mcp_server(todo, described(serve(), paths), functions))
    hints = {name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint) for name, tool in tools.items()}
    assert hints == {
        **dict.fromkeys(["getTodos", "look"], (True, False)),
        "createTodo": (False, False),
        **dict.fromkeys(["updateTodo", "deleteTodo", "refund", "deleteNote", "launch", "act"], (False, True)),
    }
    assert all(tool.annotations.open_world_hint for tool in tools.values())


def test_the_plugins_description_becomes_the_instructions(todo):
    assert todo.description in mcp_server(todo).instructions


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        (None, {}, 200),
        (None, {"Host": "rebound.test"}, 421),
        (None, {"Origin": "https://page.test"}, 403),
        (None, {"X-Forwarded-For": "192.0.2.1"}, 403),
        ("sesame", {}, 401),
        ("sesame", {"Authorization": "Bearer sesam"}, 401),
        ("sesame", {"Authorization": "Bearer sesame", "Origin": "https://page.test"}, 403),
        ("sesame", {"Authorization": "Bearer sesame", "Origin": "https://app.test"}, 200),
        ("sesame", {"Authorization": b"Bearer \xe9"}, 401),
        ("sesame", {"Authorization": "bearer sesame", "Host": "tools.test", "X-Forwarded-For": "192.0.2.1"}, 200),
    ],
)
def test_who_is_answered_over_http(token, headers, status):
    with running(http_app(mcp_server(), token=token, allowed_origins=["https://app.test/"])) as url:
        reply = httpx.post(f"{url}/mcp", json=LIST, headers=ACCEPT | headers)
    assert reply.status_code == status
    assert "mcp-session-id" not in reply.headers


def test_an_empty_token_is_refused():
    with pytest.raises(CredentialError):
        http_app(mcp_server(), token="")


@pytest.mark.parametrize(
    ("options", "message"), [(["--http", "--host", "0.0.0.0"], "ADAPTER_MCP_TOKEN"), (["--port", "1"], "--http")]
)
def test_wrong_usage_is_refused_before_the_source_is_opened(options, message):
    done = CliRunner().invoke(main, ["mcp", "missing.json", *options])
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_port_in_use_is_named(sample_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run([*COMMAND, sample_url, "--http", "--port", port], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"Cannot listen on port {port} of '127.0.0.1'" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_server_that_waits_on_stdin(sample_url):
    with subprocess.Popen([*COMMAND, sample_url], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGINT)
        assert server.wait(10) == -signal.SIGINT


@both_paths
def test_json_is_also_structured_content_and_files_come_as_such(mode, serve, described):
    routes = {
        "/one": {"id": 2**70},
        "/many": [1, 2],
        "/words": "Hello",
        "/picture": Reply(PNG, headers={"Content-Type": "image/png"}),
        "/receipt": Reply(PDF, headers={"Content-Type": "application/pdf"}),
    }
    plugin = described(serve(routes), {path: {"get": {"operationId": path[1:]}} for path in routes})
    _, results = session(mcp_server(plugin), *((path[1:], {}) for path in routes), mode=mode)
    assert [result.structured_content for result in results] == [{"id": 2**70}, {"result": [1, 2]}, None, None, None]
    image, document = results[3].content[1], results[4].content[1].resource
    assert (image.type, image.mime_type, base64.b64decode(image.data)) == ("image", "image/png", PNG)
    assert (document.mime_type, base64.b64decode(document.blob)) == ("application/pdf", PDF)


def test_a_form_with_a_file_is_confirmed_once(serve, described):
    schema = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
    upload = {"operationId": "upload", "requestBody": {"content": {"multipart/form-data": {"schema": schema}}}}
    api, user = serve(), User("accept")
    session(
        mcp_server(described(api, {"/files": {"post": upload}})),
        ("upload", {"file": "aGVsbG8="}),
        elicitation_callback=user,
    )
    assert (len(user.questions), len(api.seen)) == (1, 1)


def test_the_server_names_itself_and_its_version(todo):
    async def run():
        async with Client(mcp_server(todo), mode="legacy") as client:
            return client.server_info

    info = asyncio.run(run())
    assert (info.name, info.version) == (todo.name, version("openapi-plugin-adapter"))


@both_paths
def test_a_client_on_stdio_is_told_when_a_source_comes_up(mode, serve, sample_url):
    late = serve({"/a": {"ok": True}}, default=Reply("<html>Back soon</html>"))

    async def run():
        told = asyncio.Event()

        async def on_message(message):
            if isinstance(message, types.ToolListChangedNotification):
                told.set()

        command = on_stdio(sample_url, f"{late.url}/openapi.json")
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(Client(command, mode=mode, message_handler=on_message))
            assert len((await client.list_tools()).tools) == 4
            if mode == "auto":
                changes = await stack.enter_async_context(client.listen(tools_list_changed=True))
            late.routes["/openapi.json"] = {"openapi": "3.1.0", "paths": {"/a": {"get": {"operationId": "getA"}}}}
            await asyncio.wait_for(anext(aiter(changes)) if mode == "auto" else told.wait(), 60)
            return await client.call_tool("getA")

    assert asyncio.run(run()).structured_content == {"ok": True}


@pytest.mark.parametrize(
    ("more", "status", "message"),
    [(["missing.json"], 1, "missing.json"), (["--exclude", "deleteTod"], 2, "deleteTodo")],
)
def test_a_mistake_of_the_users_stops_the_start(more, status, message, sample_url):
    done = CliRunner().invoke(main, ["mcp", sample_url, *more])
    assert (done.exit_code, message in done.stderr) == (status, True)


@both_paths
@pytest.mark.parametrize(
    "body",
    [
        b'{"price": 0.12345678901234567890123, "huge": 1e999}',
        b'{"odd": NaN}',
        b'{"half": "a\\ud83d", "\\ud83d": 1}',
        b"[" * 190 + b"]" * 190,
        b'{"a":' * 400 + b"1" + b"}" * 400,
    ],
    ids=["long numbers", "NaN", "half a pair", "deep", "deeper"],
)
def test_structured_content_is_exactly_the_text_or_is_left_out(body, mode, serve, described):
    api = serve(default=Reply(body, headers={"Content-Type": "application/json"}))
    with running(http_app(mcp_server(described(api, {"/a": {"get": {"operationId": "getA"}}})))) as url:
        _, [result] = session(f"{url}/mcp", ("getA", {}), mode=mode)
    assert not result.is_error
    if result.structured_content is not None:
        said = json.loads(text(result), parse_float=Decimal)
        assert result.structured_content in (said, {"result": said})


def test_the_search_is_prepared_before_it_is_asked_for_and_holds_up_nothing(serve, sample_url, tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTER_CACHE_DIR", str(tmp_path))
    has_begun, may_finish = threading.Event(), threading.Event()

    def embed(request):
        has_begun.set()
        may_finish.wait(60)
        return {"data": [{"index": n, "embedding": [1.0, len(text)]} for n, text in enumerate(request.json["input"])]}

    async def run():
        embedder = ["--embedder", "slow", "--embedder-url", serve({"/embeddings": embed}).url]
        async with Client(on_stdio(sample_url, "--search", *embedder)) as client:
            assert await asyncio.to_thread(has_begun.wait, 60)
            searches = asyncio.gather(*(client.call_tool("search_tools", {"query": "add a task"}) for _ in range(40)))
            listed = await client.call_tool("call_tool", {"name": "getTodos"})
            assert not searches.done()
            may_finish.set()
            return [listed, *await searches]

    assert not any(result.is_error for result in asyncio.run(run()))


def test_a_plugin_in_place_of_its_server_is_refused_at_once(todo):
    for serve in http_app, lambda plugin: asyncio.run(serve_stdio(plugin)):
        with pytest.raises(ArgumentError, match="a Plugin is no server: pass it to mcp_server"):
            serve(todo)
