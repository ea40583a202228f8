"""What a history keeps of a turn, so that models and people are told the truth about it."""

import asyncio
import base64
import json
import threading

import pytest

from adapter import Chat, ChatHistory, ModelError, Storage, Summarizer
from adapter.chat.events import Text
from tests.core.descriptions import INTEGER, describe, live, parameter
from tests.scripted import Raw, Say, calls
from tests.servers import Reply

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(64)


@pytest.fixture
def kept(tmp_path):
    """Opens the same stored conversation afresh."""
    with Storage(tmp_path / "chats.db") as storage:
        yield lambda: storage.history("c")


def answer(message, **more):
    return Raw(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], **more}))


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_summary_that_is_not_whole_is_neither_stored_nor_returned(server, kept, reason):
    server.default = Say('["Ann owes 1"]', finish_reason=reason)
    for method in "summarize", "topics":
        with pytest.raises(ModelError):
            getattr(Summarizer(server.model()), method)("Ann owes 100.")
    history = kept()
    history.budget = 50
    history.add(*({"role": role, "content": "word " * 20} for role in ["user", "assistant"] * 2))
    with pytest.raises(ModelError):
        Chat(model=server.model(), history=history).send("Go on")
    assert kept().summary == ""


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_an_answer_that_is_not_whole_stays_marked_and_its_calls_do_not_run(todo, server, kept, reason):
    write = [("createTodo", {"text": "pay 1"})]
    server.add(Say("I will", write, finish_reason=reason), Say(calls=write, finish_reason=reason))
    chat = Chat(todo, model=server.model(), history=kept(), approve=lambda call: True)
    assert chat.send("Add a reminder").cut_off
    assert chat.with_history(kept()).resume().cut_off
    with pytest.raises(ModelError, match="no usable answer"):
        chat.send("Again")
    assert "cut off" in server.requests[1]["messages"][2]["content"]
    assert (kept()[1].cut_off, todo.functions.getTodos()) == (reason, [])


def test_a_reply_counts_the_tokens_of_all_its_requests(todo, server):
    call = {"id": "a", "type": "function", "function": {"name": "getTodos", "arguments": "{}"}}
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    server.add(answer({"tool_calls": [call]}, usage=usage), answer({"content": "None."}, usage=usage))
    chat = Chat(todo, model=server.add(answer({"content": "Bye."})).model())
    counted = chat.send("Well?").usage
    assert (counted.input_tokens, counted.output_tokens, counted.total_tokens) == (200, 14, 214)
    assert chat.send("Thanks").usage is None


def test_reasoning_goes_back_to_its_own_model_after_storage_and_export(todo, server, kept):
    details = [{"type": "reasoning.encrypted", "data": "SEALED"}]
    call = {"id": "a", "type": "function", "function": {"name": "createTodo", "arguments": '{"text": "x"}'}}
    server.add(answer({"tool_calls": [call], "reasoning_details": details})).default = "OK."
    Chat(todo, model=server.model(), history=kept()).send("Add x")
    Chat(todo, model=server.model(), history=kept().to_openai()).resume(False)
    Chat(todo, model=server.model(), history=kept()).resume(False)
    Chat(todo, model=server.model("another"), history=kept()).send("Thanks")
    assert [request["messages"][2].get("reasoning_details") for request in server.requests[1:]] == [details] * 2 + [
        None
    ]
    assert "SEALED" not in json.dumps([server.requests[-1], kept().to_openai(), kept().for_model()])


def test_a_get_that_writes_waits_for_consent_by_its_arguments(serve, server):
    api = serve()
    action = parameter("action", schema={"type": "string", "enum": ["view", "delete"]})
    server.add(Say(calls=[("act", {"action": "view"}), ("act", {"action": "delete"})]))
    [pending] = Chat(live(api, describe(action)), model=server.model()).send("Go").pending
    assert (pending.arguments, [seen.query for seen in api.seen]) == ({"action": "delete"}, [[("action", "view")]])


def test_what_was_streamed_before_a_break_or_a_stop_is_kept_for_people_only(server, kept):
    server.add(Say("One two three", break_after=2), Say("Four five", pause=(go_on := threading.Event())), "Six.")
    with pytest.raises(ModelError):
        list(Chat(model=server.model(), history=kept()).stream("Count"))

    async def stop_at_the_first_word():
        async for event in Chat(model=server.model(), history=kept()).astream_resume():
            if isinstance(event, Text):
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stop_at_the_first_word())
    go_on.set()
    broken, stopped = kept()._exchanges[0].interruptions
    assert (broken.reason, broken.text, stopped.reason, stopped.text) == ("failed", "One two", "stopped", "Four")
    assert "broke off" in broken.error
    Chat(model=server.model(), history=kept()).resume()
    assert [message["content"] for message in server.requests[-1]["messages"][1:]] == ["Count"]


def test_a_call_that_was_passed_over_keeps_its_request(todo, server, kept):
    chat = Chat(todo, model=server.add(calls(createTodo={"text": "milk"}), "Fine.").model(), history=kept())
    chat.send("Add milk")
    chat.send("No, wait")
    assert (kept()[2].outcome, kept()[2].request.split()[0]) == ("passed_over", "POST")


@pytest.mark.parametrize(("method", "outcome"), [("post", "unknown"), ("get", "failed")])
def test_a_write_whose_reply_is_lost_may_have_happened(serve, server, kept, method, outcome):
    def hang_up(seen):
        raise ConnectionError

    plugin = live(serve({"/items": hang_up}), describe(method=method))
    Chat(plugin, model=server.add(calls(act={}), "Hm.").model(), history=kept(), approve=lambda call: True).send("Go")
    assert kept()[2].outcome == outcome


@pytest.mark.parametrize("max_tools", [32, 3])
def test_a_model_reaches_every_row_by_next_and_the_real_reply_is_kept(serve, server, kept, max_tools):
    rows = [{"id": id, "text": f"row {id} " * 30} for id in range(1500)]

    def page(seen):
        number = int(dict(seen.query).get("page", 1))
        more = {"Link": f'</items?page={number + 1}>; rel="next"'} if number < 2 else {}
        return Reply(rows[(number - 1) * 750 : number * 750], headers=more)

    def follow(request):
        if request["messages"][-1]["role"] == "user":
            return calls(act={"_fields": ["id"]})
        told = json.loads(request["messages"][-1]["content"])
        seen.extend(told["result"] if isinstance(told, dict) else told)
        if "next" not in told:
            return "That is all."
        assert told["next"]["tool"] in [tool["function"]["name"] for tool in request["tools"]]
        return Say(calls=[(told["next"]["tool"], told["next"]["arguments"])])

    seen, server.default = [], follow
    act = live(serve({"/items": page}), describe(parameter("page", schema=INTEGER))).tools["act"]
    others = [act.renamed(f"other_{number}") for number in range(4)]
    Chat(act, others, model=server.model(), history=kept(), max_tools=max_tools).send("act")
    assert seen == [{"id": id} for id in range(1500)]
    assert (json.loads(kept()[2].body), kept()[2].next["tool"]) == (rows[:750], "act")


def test_a_very_long_reply_is_kept_in_part(serve, server, kept):
    plugin = live(serve({"/items": "word " * 400_000}), describe())
    Chat(plugin, model=server.add(calls(act={}), "Long.").model(), history=kept()).send("Go")
    assert (len(kept()[2].body), kept()[2].body_length) == (500_000, 2_000_000)


def test_a_model_is_shown_an_image_during_its_turn(serve, server, kept):
    plugin = live(serve({"/items": Reply(PICTURE, headers={"Content-Type": "image/png"})}), describe())
    chat = Chat(plugin, model=server.add(calls(act={}), "A cat.", "Yes.").model(), history=kept())
    chat.send("Look")
    chat.send("Sure?")
    address = f"data:image/png;base64,{base64.b64encode(PICTURE).decode()}"
    assert [address in json.dumps(request) for request in server.requests] == [False, True, False]
    assert kept()[2].files == [{"type": "image_url", "image_url": {"url": address}}]
    assert isinstance(ChatHistory(kept().to_openai())[2].content, str)


@pytest.mark.parametrize("method", ["send", "stream"])
def test_calls_are_logged_under_the_conversations_user(todo, server, run, tmp_path, caplog, method):
    with Storage(tmp_path / "chats.db") as storage, caplog.at_level("INFO", "adapter.calls"):
        model = server.add(calls(getTodos={}), "None.").model()
        run(Chat(todo, model=model, history=storage.history("c", user="ann")), method, "Well?")
    assert [record.call["who"] for record in caplog.records if record.name == "adapter.calls"] == ["ann"]
