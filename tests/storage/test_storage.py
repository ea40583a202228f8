import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from adapter.chat._storage.storage import Storage
from adapter.errors import ArgumentError, ModelError, StorageError
from tests.scripted import ScriptedEmbedder, ScriptedServer

AWKWARD = "nul \x00, half a pair \ud83d, 日本語, '); DROP TABLE x; --"
WRITER = """
import sys
from adapter.chat._storage.storage import Storage

location, name, count = sys.argv[1:]
print("ready", flush=True)
input()
history = Storage(location).history("shared")
for number in range(int(count)):
    history.add({"role": "user", "content": f"{name} {number}"}, {"role": "assistant", "content": f"{name} {number}"})
    print(number, flush=True)
"""


def execute(location, statement):
    url = location.replace("postgresql:", "postgresql+psycopg:") if "://" in location else f"sqlite:///{location}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql(statement)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "new folder" / "chats.db")
    server, name = os.environ["ADAPTER_TEST_POSTGRES_URL"], f"test_{uuid.uuid4().hex}"
    execute(server, f"CREATE DATABASE {name}")
    request.addfinalizer(lambda: execute(server, f"DROP DATABASE {name} WITH (FORCE)"))
    return f"{server.rpartition('/')[0]}/{name}"


@pytest.fixture
def storage(location):
    with Storage(location) as storage:
        yield storage


def start_writers(location, names, count):
    command = [sys.executable, "-c", WRITER, location]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([*command, name, str(count)], **pipes) for name in names]
    assert all(writer.stdout.readline() == "ready\n" for writer in writers)
    for writer in writers:
        print(file=writer.stdin, flush=True)
    return writers


def texts(found):
    return [each.text for each in found]


def test_a_conversation_comes_back_exactly(storage, location):
    call = {"id": "1", "type": "function", "function": {"name": "getTodos", "arguments": "{"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": AWKWARD},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "[]"},
    ]
    storage.history("one").add(*messages)
    with Storage(location) as again:
        assert again.history("one").to_openai() == messages
        assert again.conversations()[0].title == AWKWARD


def test_conversations_are_listed_and_deleted_by_user(storage):
    for user, id in [("ann", "a"), ("ann", "b"), ("Ann", "a"), ("ann", "a")]:
        storage.history(id, user=user).add_user(f"{user} in {id}")
    assert [(each.id, each.title) for each in storage.conversations(user="ann")] == [
        ("a", "ann in a"),
        ("b", "ann in b"),
    ]
    assert storage.conversations() == []
    assert [storage.delete("a", user="ann"), storage.delete("a", user="ann")] == [True, False]
    assert len(storage.history("a", user="ann")) == 0
    assert texts(storage.history("a", user="Ann")) == ["Ann in a"]


def test_a_holder_sees_what_others_add_and_delete(storage):
    mine, theirs = storage.history("c"), storage.history("c")
    theirs.add_user("one")
    mine.add_user("two")
    assert texts(mine) == ["one", "two"]
    storage.delete("c")
    theirs.add_user("anew")
    mine.refresh()
    assert texts(mine) == texts(theirs) == ["anew"]


def test_a_summary_and_a_reset_are_stored(storage):
    history = storage.history("c", budget=50)
    history.add_system("Be brief.")
    for number in range(20):
        history.add_user(f"message {number}")
    with ScriptedServer(default="Twenty messages.") as server:
        history.shorten(server.model())
    again = storage.history("c", budget=50)
    assert (len(again), again.summary, again._overflow()) == (21, "Twenty messages.", [])
    history.reset()
    assert texts(storage.history("c")) == ["Be brief."]


def test_only_one_holder_can_claim_a_call(storage):
    call = {"id": "call_1", "function": {"name": "pay", "arguments": "{}"}}
    storage.history("c").add({"role": "assistant", "tool_calls": [call]})
    holders = [storage.history("c") for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda history: history._claim("call_1"), holders)) == [False] * 7 + [True]


def test_four_processes_on_a_new_database_lose_nothing(location):
    for writer in start_writers(location, "abcd", 50):
        writer.communicate(timeout=60)
        assert writer.returncode == 0
    with Storage(location) as storage:
        said = texts(storage.history("shared"))
    assert said[::2] == said[1::2]
    for name in "abcd":
        assert [text for text in said[::2] if text[0] == name] == [f"{name} {number}" for number in range(50)]


def test_killing_a_writer_loses_nothing_that_was_added(location):
    confirmed = {}
    for name, after in ("a", 3), ("b", 20):
        [writer] = start_writers(location, name, 10**6)
        lines = [writer.stdout.readline() for _ in range(after)]
        writer.send_signal(signal.SIGKILL)
        confirmed[name] = len(lines) + len(writer.stdout.readlines())
        writer.communicate()
    with Storage(location) as storage:
        said = texts(storage.history("shared"))
    assert said[::2] == said[1::2]
    for name, count in confirmed.items():
        kept = [text for text in said[::2] if text[0] == name]
        assert kept in ([f"{name} {number}" for number in range(count + extra)] for extra in (0, 1))


def test_another_schema_version_is_refused(storage, location):
    execute(location, "UPDATE adapter_schema SET version = 99")
    with pytest.raises(StorageError, match="schema version 99"):
        Storage(location)


def test_a_damaged_entry_is_named(storage, location):
    storage.history("c").add_user("hello")
    execute(location, "UPDATE adapter_entries SET body = '{'")
    with pytest.raises(StorageError, match="Entry 0 of the conversation 'c'"):
        storage.history("c")


@pytest.mark.parametrize("user", [None, 7, "a\x00b", "x" * 256])
def test_a_user_name_that_cannot_be_kept_is_refused(tmp_path, user):
    with Storage(tmp_path / "s.db") as storage, pytest.raises(StorageError, match="The user must be"):
        storage.history("c", user=user)


def test_what_is_no_database_gives_a_clear_error(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes " * 100)
    cases = {
        notes: "not a database",
        tmp_path: "unable to open",
        "mysql://u:secret@h/d": "not mysql",
        "": "needs a file",
    }
    for location, cause in cases.items():
        with pytest.raises(StorageError, match=cause) as raised:
            Storage(location)
        assert "secret" not in str(raised.value)
    assert notes.read_text() == "my notes " * 100


@pytest.mark.postgres
def test_a_postgresql_error_holds_no_password():
    url = sa.make_url(os.environ["ADAPTER_TEST_POSTGRES_URL"]).set(password="secret", database="absent")
    with pytest.raises(StorageError, match="absent") as raised:
        Storage(url.render_as_string(hide_password=False) + "?password=secret")
    assert "secret" not in str(raised.value)


def test_the_file_is_private_and_keeps_nothing_that_was_deleted(tmp_path):
    with Storage(path := tmp_path / "a?b%20.db") as storage:
        storage.history("c").add_user("my diagnosis")
        memory = storage.memory(embedder=ScriptedEmbedder())
        memory.forget(memory.save("my diagnosis"))
        storage.delete("c")
    assert path.stat().st_mode & 0o077 == 0
    assert b"diagnosis" not in path.read_bytes()
    assert sqlite3.connect(path).execute("SELECT version FROM adapter_schema").fetchall() == [(2,)]


def test_without_sqlalchemy_the_error_names_the_extra():
    program = "import sys; sys.modules['sqlalchemy'] = None; import adapter.chat._storage.storage as s; s.Storage()"
    assert (
        " 'openapi-plugin-adapter[storage]'"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


def test_memories_are_recalled_by_meaning_and_kept_apart(storage):
    embedder = ScriptedEmbedder({"pet": "cat"})
    ann, bob = (storage.memory(user=user, embedder=embedder) for user in ("ann", "bob"))
    assert ann.recall("pet") == []
    cat, _, awkward, twin = ann.save_all(["My cat is Mochi", "I live in Osaka", AWKWARD, "My cat is Mochi"])
    assert cat == twin == ann.save("My cat is Mochi ")
    assert texts(ann.recall("my pet")) == ["My cat is Mochi"]
    assert [(found.id, found.text) for found in ann.recall("日本語", 1)] == [(awkward, AWKWARD)]
    assert (bob.recall("my pet"), bob.forget(cat), bob.forget(10**30)) == ([], False, False)
    assert ann.forget_all() == 3


def test_recall_follows_what_another_holder_saves_and_forgets(storage):
    mine, theirs = (storage.memory(embedder=ScriptedEmbedder()) for _ in range(2))
    ids = theirs.save_all(f"cat {'x' * number}" for number in range(3, 40))
    assert len(mine.recall("cat", 3)) == 3
    for id in ids:
        assert theirs.forget(id)
    theirs.save("a cat called Mochi lives here")
    assert texts(asyncio.run(mine.arecall("cat", 3))) == ["a cat called Mochi lives here"]


def test_memories_outlive_a_change_of_embedder(storage):
    storage.memory(embedder=ScriptedEmbedder(name="old")).save_all(["My cat is Mochi", "I live in Osaka"])
    for expected_to_embed in 3, 1:
        new = ScriptedEmbedder({"cat": "pet"}, name="new")
        assert texts(storage.memory(embedder=new).recall("pet")) == ["My cat is Mochi"]
        assert len(new.seen) == expected_to_embed


def test_memory_refuses_what_it_cannot_do(tmp_path):
    with Storage(tmp_path / "s.db") as storage:
        with pytest.raises(ModelError, match="need an embedder"):
            storage.memory(embedder=None)
        with pytest.raises(ArgumentError, match="not empty"):
            storage.memory(embedder=ScriptedEmbedder()).save(" ")


def test_conversations_are_searched_by_what_was_said(storage):
    storage.history("a").add(
        {"role": "user", "content": "Plan the ÉTÉ party"}, {"role": "assistant", "content": "100%"}
    )
    storage.history("b").add({"role": "system", "content": "party"}, {"role": "user", "content": "牛乳を買う, plan it"})
    storage.history("c", user="bob").add_user("party")

    def found(search, **options):
        return [conversation.id for conversation in storage.conversations(search=search, **options)]

    assert [found("été PARTY 100%"), found("牛乳"), found("party"), found("role"), found("_")] == [
        ["a"],
        ["b"],
        ["a"],
        [],
        [],
    ]
    for search in "", "plan":
        assert [found(search), found(search, limit=1), found(search, offset=1)] == [["b", "a"], ["b"], ["a"]]


def test_an_entry_from_a_newer_release_is_refused(storage, location):
    storage.history("c").add_user("hello")
    execute(location, """UPDATE adapter_entries SET body = '{"kind": "poll", "version": 3}'""")
    with pytest.raises(StorageError, match="newer release"):
        storage.history("c")
