import json
import socket

import httpx
import pytest
from click.testing import CliRunner

from adapter import ActionPlanner, Chat, Storage
from adapter._cli import main
from adapter._web.app import create_app
from adapter._web.markdown import to_html
from tests.scripted import calls
from tests.servers import running


@pytest.fixture
def client(todo, server, tmp_path, request):
    assistant = (
        ActionPlanner(todo) if getattr(request, "param", None) == "no model" else Chat(todo, model=server.model())
    )
    with (
        Storage(tmp_path / "chats.db") as storage,
        running(create_app([todo], assistant, storage, token="right")) as url,
        httpx.Client(base_url=url, headers={"Authorization": "Bearer right"}) as client,
    ):
        yield client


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
    assert client.get("/", headers=headers).status_code == 403
    assert client.post("/api/conversations/c/messages", json={"text": "hi"}, headers=headers).status_code == 403
    assert client.get("/api/conversations").json() == server.requests == []


def test_only_true_approves_and_only_once(client, server, todo):
    server.add(calls(createTodo={"text": "milk"}), "Added.")
    card = post(client, "messages", text="Add milk")["items"][-1]
    assert (card["outcome"], card["request"].splitlines()[-1]) == ("pending", '{"text":"milk"}')
    assert client.post("/api/conversations/c/decisions", json={"decisions": {card["id"]: "yes"}}).status_code == 400
    for _ in range(2):
        assert post(client, "decisions", decisions={card["id"]: True})["items"][1]["outcome"] == "done"
    assert len(todo.functions.getTodos()) == 1


@pytest.mark.parametrize("client", ["no model"], indirect=True)
def test_a_form_is_checked_and_its_text_stays_text(client, todo):
    refused = client.post("/api/conversations/c/calls", json={"tool": "deleteTodo", "values": {"id": "x"}})
    assert (refused.status_code, "id: " in refused.json()["detail"]) == (400, True)
    card = post(client, "calls", tool="createTodo", values={"text": "null"})["items"][-1]
    done = post(client, "decisions", decisions={card["id"]: True})["items"][-1]
    assert done["table"] == [["id", "text", "done"], ["1", "null", "false"]]
    assert "No operation" in post(client, "messages", text="zebra \ud83d")["items"][-1]["html"]
    client.delete("/api/conversations/c")
    assert client.get("/api/conversations").json() == []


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
    assert (items[1]["reply"], list(json.loads(items[2]["reply"])), items[3]["reply"]) == ("", ["detail"], "[]")
