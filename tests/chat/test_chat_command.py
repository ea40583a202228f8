import pytest
from click.testing import CliRunner

from adapter._cli import main
from tests.scripted import Fail, calls


@pytest.fixture
def chat(sample_url, server):
    def chat(typed, *options):
        arguments = ["chat", sample_url, "--model", "scripted", "--model-url", server.base_url, *options]
        return CliRunner().invoke(main, arguments, input=typed)

    return chat


def test_writes_are_shown_and_asked_for(chat, server, todo):
    server.add(calls(createTodo={"text": "milk"}), "Added.", calls(createTodo={"text": "gin"}), "Left \x1b[2Jout.")
    result = chat("Add milk\ny\nAdd gin\nn\n")
    assert result.exit_code == 0
    assert [item["text"] for item in todo.functions.getTodos()] == ["milk"]
    assert [line for line in result.stdout.splitlines() if len(line) > 3] == ["Added.", "Left \\u001b[2Jout."]
    for shown in "POST http://127.0.0.1", '"gin"', "[createTodo: done]", "[createTodo: declined]":
        assert shown in result.stderr


def test_the_end_of_input_approves_nothing(chat, server, todo):
    server.add(calls(createTodo={"text": "milk"}))
    chat("Add milk\n")
    assert todo.functions.getTodos() == []


def test_reset_forgets_and_retry_goes_on(chat, server):
    server.add("Hello.", Fail(401), "Again.")
    result = chat("first\n/reset\n/retry\nsecond\n/retry\n/exit\nnever\n")
    assert (result.exit_code, result.stdout) == (0, "Hello.\nAgain.\n")
    assert "401" in result.stderr
    assert [message["content"] for message in server.requests[-1]["messages"][1:]] == ["second"]
    assert chat("the script is used up\n").exit_code == 1


def test_a_named_conversation_is_continued_with_its_pending_write(chat, server, todo, tmp_path):
    server.add(calls(createTodo={"text": "milk"}), "Added.")
    kept = ["--conversation", "shopping", "--db", str(tmp_path / "chats.db")]
    chat("Add milk\n", *kept)
    assert "Added." in chat("y\n", *kept).stdout
    assert len(todo.functions.getTodos()) == 1


@pytest.mark.parametrize("options", [[], ["--model", "m", "--port", "1"], ["--web", "--conversation", "c"]])
def test_wrong_usage(options, monkeypatch):
    monkeypatch.delenv("ADAPTER_MODEL", raising=False)
    assert CliRunner().invoke(main, ["chat", "unread.json", *options]).exit_code == 2


def test_piped_input_may_have_a_bom_and_must_be_text(chat, server):
    assert "Started afresh" in chat(b"\xef\xbb\xbf/reset\r\n").stderr
    result = chat(b"caf\xe9\n")
    assert (result.exit_code, "not utf-8 text" in result.stderr, server.requests) == (1, True, [])


@pytest.mark.parametrize("status", [404, 405])
def test_a_wrong_address_for_the_model_is_blamed_on_its_option(chat, server, status):
    server.add(Fail(status))
    said = chat("Hello\n").stderr
    assert "--model-url" in said and "base_url" not in said


@pytest.mark.parametrize("during", ["adapter.HttpTool._open", "adapter._cli.chat_loop._show_result"])
def test_ctrl_c_owns_up_to_a_write_only_while_it_is_under_way(chat, server, monkeypatch, during):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(during, interrupt)
    server.add(calls(createTodo={"text": "milk"}), "Added.")
    said = chat("Add milk\ny\n").stderr
    assert "Stopped." in said and ("createTodo may have taken effect" in said) == during.endswith("_open")
