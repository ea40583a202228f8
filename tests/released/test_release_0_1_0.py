"""What 0.1.0 stored still opens, and its manual still runs. 0.1.0 itself wrote the files in v0_1_0: never edit them."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from adapter import (
    ActionPlanner,
    Chat,
    ChatModel,
    Login,
    OAuth,
    SequentialPlan,
    Storage,
    Token,
    import_plugin_from_url,
)
from sample_todo_plugin import create_app
from tests.core.descriptions import live, secured
from tests.manual import ROOT, blocks, run_examples
from tests.scripted import ScriptedServer
from tests.servers import running

RELEASE = "466b222"
STORED = Path(__file__).with_name("v0_1_0")
ITEMS = [{"id": 1, "text": "牛乳を買う", "done": False}, {"id": 3, "text": "Call Ann", "done": True}]


def stored(name):
    return (STORED / name).read_text("utf-8")


@pytest.fixture
def todo(tmp_path):
    with (
        running(create_app(shutil.copy(STORED / "todos.sqlite", tmp_path))) as url,
        import_plugin_from_url(url) as plugin,
    ):
        yield plugin


@pytest.fixture
def storage(tmp_path):
    opened = Storage(shutil.copy(STORED / "storage.sqlite", tmp_path))
    yield opened
    opened.close()


@pytest.fixture
def shop(serve):
    server = serve({"/token": {"access_token": "new-access", "token_type": "bearer"}})
    flows = {"authorizationCode": {"authorizationUrl": "/authorize", "tokenUrl": "/token", "scopes": {}}}
    with live(server, secured({"login": {"type": "oauth2", "flows": flows}}, [{"login": []}])) as plugin:
        yield plugin, server


def test_the_sample_s_items(todo):
    assert todo.functions.getTodos() == ITEMS
    assert todo.functions.createTodo(text="Next")["id"] == 4


def test_conversations_open_whole(storage):
    assert storage.history("shopping", user="ann").to_openai() == json.loads(stored("history.json"))
    assert [each.id for each in storage.conversations(user="ann")] == ["shopping"]
    assert storage.history("shopping", user="bob").to_openai()[0]["content"] == "After the reset"


def test_a_write_that_was_waiting_for_consent_runs_once(storage, todo):
    with ScriptedServer("Added.") as server:
        model = ChatModel("another-model", base_url=server.base_url)
        chat = Chat(todo, model=model, history=storage.history("shopping", user="ann"))
        [waiting] = chat.pending
        assert chat.resume({waiting.id: True}).text == "Added."
    assert [item["text"] for item in todo.functions.getTodos()[2:]] == ["Water the plants"]


def test_memories(storage):
    recalled = storage.memory(user="ann").recall("my cat is allergic", limit=5)
    assert sorted(each.text for each in recalled) == ["I am allergic to nuts.", "My cat is called Mochi."]


def test_a_plan_goes_on_where_it_stopped(todo):
    plan = SequentialPlan.from_json(stored("plan.json"), todo)
    assert plan.variables == {"items": ITEMS}
    assert plan.run(approve=lambda call: True) == ITEMS[0] | {"done": True}


def test_a_token_is_refreshed(shop):
    plugin, server = shop
    plugin.with_credentials(OAuth("us", "secret", token=Token.from_json(stored("token.json")))).functions.act()
    assert parse_qs(server.seen[0].body.decode())["refresh_token"] == ["stored-refresh"]
    assert server.seen[-1].headers["Authorization"] == "Bearer new-access"


def test_a_login_is_finished(shop):
    plugin, server = shop
    saved = json.loads(stored("login.json"))
    callback = f"{saved['redirect_uri']}?code=c&state={saved['state']}"
    token = plugin.finish_login(OAuth("us", "secret"), Login.from_json(stored("login.json")), callback)
    assert token.access_token == "new-access"
    assert parse_qs(server.seen[0].body.decode())["code_verifier"] == [saved["verifier"]]


def test_an_examples_file(todo):
    assert ActionPlanner(todo, examples=STORED / "examples.json").rank("jot down")[0].tool.name == "createTodo"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """0.1.0's manual, from the repository's history."""
    folder = tmp_path_factory.mktemp("release")
    wanted = ["README.md", "docs"]
    subprocess.run(["git", "archive", "-o", folder / "all.tar", RELEASE, *wanted], cwd=ROOT, check=True)
    with tarfile.open(folder / "all.tar") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.model
def test_every_example_of_the_manual_runs(release, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt="": "y")
    pages = [page for page in [release / "README.md", *release.glob("docs/*.md")] if blocks(page)]
    assert len(pages) > 10
    for page in pages:
        folder = tmp_path_factory.mktemp(page.stem)
        monkeypatch.chdir(folder)
        with running(create_app(folder / "todos.db")) as url:
            run_examples(page, url)
