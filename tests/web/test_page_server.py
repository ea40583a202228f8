import json
import os
import re
import socket
import threading
from contextlib import ExitStack
from importlib.resources import files

import httpx
import pytest
from click.testing import CliRunner

from adapter._cli import main
from adapter._web.fields import fields_of
from adapter._web.markdown import to_html
from tests.scripted import Say, calls
from tests.servers import Reply
from tests.web.operations import ORDER, TEXT, getting, having, posting


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(address):
            origin, _, token = address.partition("/?token=")
            headers = {"Authorization": f"Bearer {token}"}
            return stack.enter_context(httpx.Client(base_url=origin, headers=headers, timeout=60))

        yield connect


@pytest.fixture
def client(connect, host, todo):
    return connect(host(todo))


def of_call(client, part, card):
    return client.get(f"/api/conversations/c/{part}", params={"call": card["id"]}).json()


def post(client, action, **body):
    """The state in which this leaves the conversation."""
    client.post(
        f"/api/conversations/c/{action}", content=json.dumps(body), headers={"Content-Type": "application/json"}
    ).raise_for_status()
    client.get("/api/conversations/c")
    return client.get("/api/conversations/c").json()


def test_the_printed_address_opens_the_page(start, sample_url):
    address = httpx.URL(start(sample_url, model=False))
    page = httpx.get(address)
    assert (address.host, page.status_code) == ("127.0.0.1", 200)
    policy = page.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert "unsafe" not in policy
    assert "set-cookie" not in page.headers


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": ""},
        {"Authorization": "Bearer wrong"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_tokens_hosts_and_origins_are_refused(client, server, headers):
    for path in "/", "/api/tools?query=todo", "/api/problems/0", "/api/conversations/c/details?call=x":
        refused = client.get(path, headers=headers | {"Accept": "text/html"})
        assert (refused.status_code, "<script" in refused.text) == (403, False)
    assert client.post("/api/conversations/c/messages", json={"text": "hi"}, headers=headers).status_code == 403
    assert client.get("/api/conversations").json()["conversations"] == server.requests == []


def test_only_true_approves_and_only_once(client, server, todo):
    server.add(calls(createTodo={"text": "milk"}), "Added.")
    card = post(client, "messages", text="Add milk")["items"][-1]
    assert (card["outcome"], card["request"].splitlines()[-1]) == ("pending", '{"text":"milk"}')
    assert client.post("/api/conversations/c/decisions", json={"decisions": {card["id"]: "yes"}}).status_code == 400
    for _ in range(2):
        assert post(client, "decisions", decisions={card["id"]: True})["items"][1]["outcome"] == "done"
    assert len(todo.functions.getTodos()) == 1


def test_a_form_is_checked_and_its_text_stays_text(connect, host, todo):
    client = connect(host(todo, model=False))
    refused = client.post("/api/conversations/c/calls", json={"tool": "deleteTodo", "values": {"id": "x"}})
    assert (refused.status_code, "id: " in refused.json()["detail"]) == (400, True)
    card = post(client, "calls", tool="createTodo", values={"text": "null"})["items"][-1]
    done = post(client, "decisions", decisions={card["id"]: True})["items"][-1]
    assert json.loads(of_call(client, "details", done)["reply"]) == {"id": 1, "text": "null", "done": False}
    assert "No operation" in post(client, "messages", text="zebra \ud83d")["items"][-1]["html"]
    client.delete("/api/conversations/c")
    assert client.get("/api/conversations").json()["conversations"] == []


@pytest.mark.parametrize(
    "written",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)>",
        "[a](javascript:alert(1)) [b](JaVa&#83;cript:alert(1)) [c](/api/plugins) <data:text/html,x>",
        "![a](data:image/png;base64,AAAA)",
        '```"><img src=x>\ncode\n```',
    ],
)
def test_markdown_lets_no_markup_through(written):
    assert not any(tag in to_html(written) for tag in ("<script", "<img", "<a "))


def test_an_image_becomes_a_link():
    html = to_html("![cat](https://cats.example/1.png)")
    assert ("<img" in html, 'rel="noopener noreferrer">cat</a>' in html) == (False, True)


def test_a_port_in_use_is_named(sample_url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ["--web", "--db", str(tmp_path / "c.db"), "--port", port := str(taken.getsockname()[1])]
        result = CliRunner().invoke(main, ["chat", sample_url, *options])
    assert (result.exit_code, f"Cannot listen on port {port}" in result.stderr) == (1, True)


def test_a_reply_is_shown_with_its_status_and_its_own_body(client, server, todo):
    todo.functions.createTodo(text="milk")
    server.add(calls(deleteTodo={"id": 1}), calls(deleteTodo={"id": 1}), calls(getTodos={}), "Gone.")
    items = post(client, "messages", text="Delete it")["items"]
    for _ in range(2):
        items = post(client, "decisions", decisions={items[-1]["id"]: True})["items"]
    assert [item["status"] for item in items[1:4]] == ["204 No Content", "404 Not Found", "200 OK"]
    deleted, missing, listed = (of_call(client, "details", item)["reply"] for item in items[1:4])
    assert (deleted, json.loads(missing), listed) == ("", {"detail": items[2]["reason"]}, "[]")


def test_ctrl_c_during_an_answer_is_quiet_and_keeps_the_text(start, connect, server, sample_url):
    server.add(Say("One two", pause=(go_on := threading.Event())))
    client = connect(start(sample_url))
    client.post("/api/conversations/c/messages", json={"text": "Count"})
    with client.stream("GET", "/api/conversations/c") as states:
        lines = states.iter_lines()
        next(line for line in lines if "One" in line)
        address = start(sample_url)
    go_on.set()
    state = connect(address).get("/api/conversations/c").json()
    assert state["retry"] == "again"
    if os.name != "nt":
        assert [item["kind"] for item in state["items"]] == ["user", "assistant", "mark"]


def test_ctrl_c_does_not_wait_for_the_planner(start, connect, server, sample_url):
    go_on, embed = threading.Event(), server.embedder
    server.embedder = lambda texts: go_on.wait(120) and embed(texts)
    client = connect(start(sample_url, model=False))
    client.post("/api/conversations/c/messages", json={"text": "Show the list"})
    with client.stream("GET", "/api/conversations/c") as states:
        lines = states.iter_lines()
        next(line for line in lines if "Looking for the operation" in line)
        start.stop()
    go_on.set()


def test_a_turn_that_a_kill_ended_is_marked_by_the_next_message(start, connect, server, sample_url):
    server.add(Say("One two", pause=(go_on := threading.Event())), "Hello.")
    client = connect(start(sample_url))
    client.post("/api/conversations/c/messages", json={"text": "Count"})
    with client.stream("GET", "/api/conversations/c") as states:
        next(line for line in states.iter_lines() if "One" in line)
    start.stop(kill=True)
    go_on.set()
    items = post(connect(start(sample_url)), "messages", text="Hi")["items"]
    assert [item["kind"] for item in items] == ["user", "mark", "user", "assistant"]


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"id": "1,5"}, "id: must be a number"),
        ({"id": "1", "extra": "plain words"}, "extra: is not valid JSON"),
        ({"id": "1", "extra": "NaN"}, "extra: is not valid JSON"),
        ({"id": "1", "address": {"floor": "2"}}, "city"),
        ({"id": "1", "lines": [{"sku": "a", "size": "{"}]}, "lines[0].size: is not valid JSON"),
        ({"id": "1", "payment": {"option": 5, "value": {}}}, "payment: does not fit its field"),
        ({"id": "1", "coupon": "\ud83d"}, "surrogate"),
    ],
)
def test_a_fault_in_a_form_is_named_and_nothing_is_stored(connect, host, describe, values, fault):
    client = connect(host(describe({"/orders": posting("order", ORDER)})[1]))
    body = json.dumps({"tool": "order", "values": values})
    refused = client.post("/api/conversations/c/calls", content=body, headers={"Content-Type": "application/json"})
    assert (refused.status_code, fault in refused.json()["detail"]) == (400, True)
    assert client.get("/api/conversations/c").json()["items"] == []


def test_a_recursive_schema_gives_a_form_that_takes_any_depth(connect, host, describe):
    node = having(name=TEXT, child={"$ref": "#/components/schemas/Node"})
    api, plugin = describe({"/trees": posting("plant", {"$ref": "#/components/schemas/Node"})}, Node=node)
    tree = {"name": "leaf"}
    for _ in range(12):
        tree = {"child": tree}
    client = connect(host(plugin))
    card = post(client, "calls", tool="plant", values={"child": json.dumps(tree["child"])})["items"][-1]
    again = post(client, "calls", tool="plant", values=of_call(client, "form", card)["values"])["items"][-1]
    post(client, "decisions", decisions={again["id"]: True})
    assert [seen.json for seen in api.seen[1:]] == [tree]


def test_a_file_is_sent_as_bytes_or_as_base64_but_words_are_no_file(connect, host, describe):
    paths = {
        "/raw": posting("raw", having(file={"type": "string", "format": "binary"}), "multipart/form-data"),
        "/text": posting("text", having(file={"type": "string", "format": "byte"})),
    }
    api, plugin = describe(paths)
    client, file = connect(host(plugin)), "data:text/csv;name=a%3Bb.csv;base64,YSxi"
    refused = client.post("/api/conversations/c/calls", json={"tool": "raw", "values": {"file": "some word"}})
    assert "file: must be a file" in refused.json()["detail"]
    for tool, value in ("raw", file), ("text", {"option": 0, "value": file}):
        card = post(client, "calls", tool=tool, values={"file": value})["items"][-1]
        post(client, "decisions", decisions={card["id"]: True})
    assert b'filename="a;b.csv"\r\nContent-Type: text/csv\r\n\r\na,b\r\n' in api.seen[1].body
    assert api.seen[2].json == {"file": "YSxi"}


def test_consent_is_asked_for_the_call_and_not_the_tool(connect, host, describe):
    _, plugin = describe({"/api": getting("act", action={"enum": ["list", "delete"]})})
    client = connect(host(plugin))
    cards = [
        post(client, "calls", tool="act", values={"action": f'"{each}"'})["items"][-1] for each in ("list", "delete")
    ]
    assert [card["outcome"] for card in cards] == ["done", "pending"]


def test_approving_the_rest_is_only_for_a_script(client, server, todo):
    server.add(calls(createTodo={"text": "milk"}), "Not added.")
    card = post(client, "messages", text="Add milk")["items"][-1]
    post(client, "decisions", decisions={card["id"]: "rest"})
    assert todo.functions.getTodos() == []


def test_a_list_inside_a_reply_is_tabled_with_exact_numbers(connect, host, describe):
    body = b'{"ok":true,"data":[{"id":12345678901234567890,"rate":0.12345678901234567891,"tags":[]}]}'
    _, plugin = describe({"/all": getting("all")}, {"/all": Reply(body, headers={"Content-Type": "application/json"})})
    client = connect(host(plugin))
    details = of_call(client, "details", post(client, "calls", tool="all", values={})["items"][-1])
    assert details["reply"] == body.decode()
    assert details["table"]["rows"][0]["cells"] == ["12345678901234567890", "0.12345678901234567891"]


def test_no_two_modules_of_the_script_declare_the_same_name():
    sources = [
        file.read_text("utf-8") for file in (files("adapter._web") / "static").iterdir() if file.name.endswith(".js")
    ]
    names = re.findall(r"^(?:export )?(?:const|let|(?:async )?function\*?) ([\w$]+)", "\n".join(sources), re.MULTILINE)
    assert len(names) == len(set(names)) > 50


def test_the_options_of_a_discriminated_union_have_telling_names(describe):
    mapping = {"cat": "#/components/schemas/Cat"}
    branches = [{"$ref": mapping["cat"]}, having(kind={"enum": ["dog"]}, bark=TEXT)]
    pet = {"oneOf": branches, "discriminator": {"propertyName": "kind", "mapping": mapping}}
    _, plugin = describe({"/pets": posting("adopt", having(pet=pet))}, Cat=having(kind=TEXT, lives=TEXT))
    [field] = fields_of(plugin.tools["adopt"]).fields
    assert [option.name for option in field.fields] == ["Cat", 'kind: "dog"']
