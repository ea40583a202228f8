import random

import pytest
from openai.types.chat import ChatCompletionMessage

from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.errors import ArgumentError, ModelError
from tests.scripted import Fail, ScriptedServer


def calling(*ids, name="getTodos", arguments="{}"):
    calls = [{"id": id, "type": "function", "function": {"name": name, "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def random_conversation(seed):
    dice, messages = random.Random(seed), [{"role": "system", "content": "Be brief."}]
    for turn in range(dice.randint(20, 40)):
        messages.append({"role": "user", "content": f"question {turn} " * dice.randint(1, 9)})
        for _ in range(dice.randint(0, 2)):
            ids = [f"call_{number}" for number in range(dice.randint(1, 3))]
            messages += [calling(*ids), *({"role": "tool", "tool_call_id": id, "content": f"r{turn}"} for id in ids)]
        messages.append({"role": "assistant", "content": f"answer {turn}"})
    return messages


def test_the_four_roles_go_to_and_from_openai():
    history = ChatHistory()
    history.add_system("Be brief.")
    history.add({"role": "user", "name": "ann", "content": [{"type": "text", "text": "What is left?"}]})
    history.add(ChatCompletionMessage.model_validate(calling("1")))
    history.add_tool("1", "")
    history.add_assistant("Nothing.")
    assert history.to_openai()[2:4] == [calling("1"), {"role": "tool", "tool_call_id": "1", "content": ""}]
    assert ChatHistory.from_openai(history.to_openai()).to_openai() == history.to_openai()
    assert str(history).splitlines()[1:3] == ["ann: What is left?", "assistant: [calls getTodos {}]"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hello", "not str"),
        ({"role": "robot"}, "not 'robot'"),
        ({"role": "user", "content": 5}, "not int"),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
        ({"role": "assistant", "tool_calls": [{"id": "1"}]}, "tool_calls"),
    ],
)
def test_a_faulty_message_is_named_and_nothing_is_added(message, cause):
    history = ChatHistory()
    with pytest.raises(ArgumentError, match=f"in message 2, .*{cause}"):
        history.add({"role": "user", "content": "fine"}, message)
    assert len(history) == 0


@pytest.mark.parametrize("seed", range(8))
def test_shortening_keeps_calls_with_their_results_and_the_messages_whole(seed):
    messages = random_conversation(seed)
    history = ChatHistory(messages, budget=300)
    with ScriptedServer(default="So far.") as server:
        history.shorten(model := server.model())
        summarized = " ".join(request["messages"][1]["content"] for request in server.requests)
        shown = history.for_model()
        model.complete(shown)  # The server refuses a call without its result, and the reverse.
    assert [message["role"] for message in shown[:4]] == ["system", "user", "assistant", "user"]
    assert (shown[0], shown[2]["content"], shown[-1]) == (messages[0], "So far.", messages[-1])
    assert history._overflow() == []
    assert history.to_openai() == messages
    for message in messages[1:]:
        if message["role"] == "assistant" and message["content"]:
            assert message in shown or message["content"] in summarized


def test_a_later_summary_builds_on_the_earlier_one_in_the_users_language():
    history = ChatHistory(budget=100)
    with ScriptedServer(default="摘要") as server:
        for _ in range(12):
            history.add_user("请帮我看一下今天还有什么事情要做")
            history.shorten(server.model())
    assert server.requests[-1]["messages"][1]["content"].startswith("摘要\n")
    assert "Chinese" in server.requests[-1]["messages"][0]["content"]


def test_a_failed_summary_changes_nothing():
    history = ChatHistory(random_conversation(0), budget=300)
    before = history.for_model()
    with ScriptedServer("One part.", Fail(429)) as server, pytest.raises(ModelError):
        history.shorten(server.model())
    assert history.for_model() == before


def test_a_model_is_shown_a_history_that_servers_accept():
    history = ChatHistory([{"role": "tool", "tool_call_id": "orphan", "content": "x"}])
    history.add(calling("1", "2", name="todo.get", arguments='{"a": '), {"role": "user", "content": "hello"})
    history.add_tool("1", "late")
    shown = history.for_model()
    assert shown[0] == calling("1", "2", name="todo_get")
    assert [message.get("tool_call_id") for message in shown] == [None, "1", "2", None]
    assert "out of date" in shown[1]["content"]


def test_a_call_that_was_taken_on_does_not_come_back_as_new():
    history = ChatHistory([calling("1")])
    assert [history._claim("1"), history._claim("1")] == [True, False]
    assert ChatHistory.from_openai(history.to_openai())._open_calls == []


def test_an_export_has_one_result_right_after_each_call_whatever_order_they_came_in():
    history = ChatHistory([calling("1"), Message("user", "Well?")])
    history.add(*(Message("tool", outcome, call_id="1", outcome=outcome) for outcome in ("done", "unknown")))
    assert [message["content"] for message in history.to_openai()] == [None, "done", "Well?"]
    assert len(history) == 4


def test_a_file_in_a_calls_arguments_is_kept_and_shown_to_no_model():
    message = calling("1", arguments='{"file": "data:image/png;name=a.png;base64,' + "AAAA" * 100_000 + '"}')
    history = ChatHistory([Message("user", "Upload"), message, Message("user", "Thanks")])
    assert history.for_model()[1]["tool_calls"][0]["function"]["arguments"].endswith('a.png;base64,…"}')
    assert (len(str(history)) < 200, history._overflow(), history.to_openai()[1]) == (True, [], message)


def test_a_model_is_never_shown_two_user_messages_in_a_row():
    history = ChatHistory([Message("user", "Hello?"), Message("user", "Anyone?")])
    [shown] = history.for_model()
    assert (shown["content"].split(), len(history)) == (["Hello?", "Anyone?"], 2)
