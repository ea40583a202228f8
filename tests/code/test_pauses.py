import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from adapter import APPROVE_REST, Chat, Storage, StorageError
from adapter._cli import main
from adapter.chat.events import CallProposed, CallResult
from tests.code.desk import PICTURE
from tests.scripted import Say, calls

THREE_WRITES = calls(run_code={"code": "get_ticket(id=1)\n[create_ticket(title=title)['id'] for title in 'abc']"})
HOLDER = """
import sys
from adapter import APPROVE_REST, Chat, ChatModel, Storage
from tests.code.desk import open_desk

desk, model, database = sys.argv[1:]
history = Storage(database).history("c")
chat = Chat(open_desk(desk), model=ChatModel("m", base_url=model), history=history, code=True, embedder=None)
while True:
    print([call.arguments["title"] for call in chat.pending], flush=True)
    eval(input())
"""


def last_result(server):
    return json.loads([m for m in server.requests[-1]["messages"] if m["role"] == "tool"][-1]["content"])


def titles(some_calls):
    return [call.arguments["title"] for call in some_calls if call.tool.name == "create_ticket"]


@pytest.fixture
def stored(plugin, server, tmp_path):
    """Opens the stored conversation afresh."""
    with Storage(tmp_path / "chats.db") as storage:
        yield lambda: Chat(plugin, model=server.model(), history=storage.history("c"), code=True)


@pytest.fixture
def holder(desk, server, tmp_path):
    """Starts another process that holds the stored conversation, and runs each line that it is sent."""
    processes = []

    def start():
        command = [sys.executable, "-c", HOLDER, desk.url, server.base_url, tmp_path / "chats.db"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True}
        processes.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_a_script_pauses_at_each_write_and_no_call_is_made_twice(plugin, desk, server, run):
    chat = Chat(plugin, model=server.add(THREE_WRITES, "Done.").model(), code=True)
    reply = run(chat, "send", "Add three")
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["search_tools", "run_code"]
    [first] = reply.pending
    assert (first.arguments, first.line, desk.writes) == ({"title": "a"}, 2, [])
    assert run(chat, "resume").pending == [first]
    for _ in range(2):  # The same answer again is not an answer about the next write.
        reply = run(chat, "resume", {first.id: True})
        assert (titles(reply.pending), titles(reply.calls), desk.titles_sent) == (["b"], ["a"], ["a"])
    reply = run(chat, "resume", APPROVE_REST)
    assert (reply.text, titles(reply.calls), reply.calls[-1].tool.name) == ("Done.", ["a", "b", "c"], "run_code")
    assert (last_result(server), len(desk.requests)) == ([26, 27, 28], 4)


def test_a_stream_reports_each_write(plugin, server, run):
    model = server.add(THREE_WRITES, "Stopped.").model()
    events = run(Chat(plugin, model=model, code=True, approve=lambda call: titles([call]) == ["a"]), "stream", "Go")
    assert [event.call.tool.name for event in events if isinstance(event, CallProposed)] == [
        "run_code",
        "create_ticket",
        "create_ticket",
    ]
    assert [event.outcome for event in events if isinstance(event, CallResult)] == ["done", "declined", "failed"]


@pytest.mark.parametrize("leave", [lambda chat: chat.resume(False), lambda chat: chat.send("Never mind")])
def test_after_a_refusal_or_a_new_message_the_model_knows_what_ran(stored, desk, server, leave):
    server.add(THREE_WRITES, "Stopped.")
    stored().send("Add three")
    stored().resume(True)
    assert leave(stored()).pending == []
    assert "create_ticket(title='a')" in server.requests[-1]["messages"][3]["content"]
    assert desk.titles_sent == ["a"]


def test_a_pause_survives_export_with_its_file_its_clock_and_its_dice(plugin, desk, server):
    code = """
import datetime, random, time, uuid
name = f"{random.random()} {uuid.uuid4()} {time.time()} {datetime.datetime.now()}"
create_ticket(title=name)
upload(file={"content": download(), "filename": name})
"""
    model = server.add(calls(run_code={"code": code}), "Done.").model()
    chat = Chat(plugin, model=model, code=True)
    chat.send("Copy")
    while chat.pending:
        chat = Chat(plugin, model=model, code=True, history=json.loads(json.dumps(chat.history.to_openai())))
        chat.resume(True)
    assert [desk.uploaded.get_filename()] == desk.titles_sent
    assert (desk.uploaded.get_payload(decode=True), len(desk.requests)) == (PICTURE, 3)
    assert "journals" not in json.dumps([chat.history.to_openai(), server.requests])


def test_a_journal_of_another_version_is_refused(plugin, server):
    chat = Chat(plugin, model=server.add(THREE_WRITES).model(), code=True)
    chat.send("Add three")
    saved = json.loads(json.dumps(chat.history.to_openai()).replace('"version": 1', '"version": 7'))
    with pytest.raises(StorageError, match="version 7"):
        Chat(plugin, model=server.model(), code=True, history=saved).resume(True)


def test_consent_does_not_carry_over_to_another_request(plugin, desk, server):
    chat = Chat(plugin.tools.bind(tenant="acme"), model=server.add(THREE_WRITES).model(), code=True)
    [shown] = chat.send("Add three").pending
    other = Chat(plugin.tools.bind(tenant="globex"), model=server.model(), code=True, history=chat.history)
    [again] = other.resume({shown.id: True}).pending
    assert "globex" in again.preview() and desk.writes == []
    other.resume(True)
    assert desk.titles_sent == ["a"]


def test_a_second_script_waits_for_the_first(plugin, desk, server):
    scripts = [("run_code", {"code": code}) for code in ("create_ticket(title='a')", "get_ticket(id=26)['title'] * 2")]
    chat = Chat(plugin, model=server.add(Say(calls=scripts), "Done.").model(), code=True)
    assert len(chat.send("Go").pending) == 1
    chat.resume(True)
    assert server.requests[-1]["messages"][-1]["content"] == "aa"


def test_a_process_that_is_killed_during_a_pause_loses_nothing(holder, stored, desk, server):
    server.add(THREE_WRITES, "Done.")
    process = holder()
    process.stdin.write("chat.send('Add three')\nchat.resume(True)\n")
    assert [process.stdout.readline().strip() for _ in range(3)] == ["[]", "['a']", "['b']"]
    process.kill()
    assert stored().resume(APPROVE_REST).text == "Done."
    assert (desk.titles_sent, last_result(server), len(desk.requests)) == (["a", "b", "c"], [26, 27, 28], 4)


def test_a_process_that_is_killed_during_a_write_does_not_have_it_repeated(holder, stored, desk, server):
    server.add(THREE_WRITES, "I cannot tell.")
    stored().send("Add three")
    stored().resume(True)
    process, killed = holder(), threading.Event()

    def kill(seen):
        process.kill()
        process.wait()
        killed.set()

    desk.server.routes["/tickets"] = kill
    process.stdin.write("chat.resume(APPROVE_REST)\n")
    assert killed.wait(120)
    assert stored().resume(True).text == "I cannot tell."
    assert last_result(server)["writes"] == {
        "ran": ["create_ticket(title='a')"],
        "may_have_run": ["create_ticket(title='b')"],
    }
    assert desk.titles_sent == ["a", "b"]


@pytest.mark.parametrize(("decision", "sent"), [("True", ["a"]), ("APPROVE_REST", ["a", "b", "c"])])
def test_two_processes_that_resume_the_same_pause_write_once(holder, stored, desk, server, decision, sent):
    server.add(THREE_WRITES).default = "Done."
    stored().send("Add three")
    processes = [holder(), holder()]
    assert [process.stdout.readline().strip() for process in processes] == ["['a']"] * 2
    for process in processes:
        process.stdin.write(f"chat.resume({decision})\n")
    assert all(process.stdout.readline() for process in processes)
    assert desk.titles_sent == sent
    assert stored().resume(APPROVE_REST).text == "Done."
    assert (desk.titles_sent, last_result(server)) == (["a", "b", "c"], [26, 27, 28])


def test_the_terminal_shows_the_script_and_offers_to_approve_the_rest(desk, server):
    server.add(THREE_WRITES, "Done.")
    arguments = ["chat", f"{desk.url}/openapi.json", "--code", "--model", "m", "--model-url", server.base_url]
    result = CliRunner().invoke(main, [*arguments, "--anonymous"], input="Add three\ny\na\n")
    assert (result.exit_code, desk.titles_sent) == (0, ["a", "b", "c"])
    assert (result.stderr.count("  1  get_ticket(id=1)"), result.stderr.count("Run create_ticket (line 2)?")) == (1, 2)
