import asyncio
import json
import random

import pytest

from adapter.chat._chunks import count_tokens, split
from adapter.chat._summary import ActionItem, Summarizer
from adapter.errors import ModelError
from tests.scripted import Say, ScriptedServer

TWO_PARTS = "Ann: the first part.\nBob: the second one.\n"


@pytest.mark.parametrize("seed", range(20))
def test_chunks_fit_and_join_to_the_text(seed):
    dice = random.Random(seed)
    text = "".join(dice.choices(["word", " ", "\n", "会议", "。", "😀", "\ud83d", ". "], k=dice.randint(0, 2000)))
    chunks = list(split(text, size := dice.randint(2, 200)))
    assert "".join(chunks) == text
    assert all(0 < count_tokens(chunk) <= size for chunk in chunks)


def test_text_without_spaces_is_cut_at_sentences_or_else_anywhere():
    assert all(chunk.endswith("。") for chunk in split("我们明天开会讨论预算。" * 50, 100))
    assert [len(chunk) for chunk in split("字" * 250, 100)] == [100, 100, 50]


@pytest.mark.parametrize(
    ("transcript", "language"),
    [
        ("Wang: 我们明天讨论 budget。", "Chinese"),
        ("田中：明日の会議で予算を決めます。", "Japanese"),
        ("김: 내일 회의에서 예산을 정합니다.", "Korean"),
        ("Anna: Wir fahren morgen mit dem Zug nach 北京 und bleiben dort.", "the language that the conversation is"),
    ],
)
def test_every_request_asks_for_the_transcripts_language(transcript, language):
    with ScriptedServer(default="[]") as server:
        summarizer = Summarizer(server.model(), chunk_tokens=40)
        for function in summarizer.summarize, summarizer.topics, summarizer.action_items:
            function(f"{transcript}\n" * 4)
    assert len(server.requests) > 6
    assert all(f" in {language}" in request["messages"][0]["content"] for request in server.requests)


def test_merging_ends_even_if_the_model_does_not_shorten():
    transcript = "".join(f"line {number}\n" for number in range(200))
    with ScriptedServer(default=lambda request: request["messages"][1]["content"]) as server:
        summary = asyncio.run(Summarizer(server.model(), chunk_tokens=30).asummarize(transcript))
    assert summary.split() == transcript.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_transcript_may_be_a_file_or_messages(server, tmp_path, encoding):
    (file := tmp_path / "meeting.txt").write_text("user: 你好\nassistant: hi", encoding, newline="\r\n")
    server.default = lambda request: request["messages"][1]["content"]
    messages = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "hi"}]
    summarizer = Summarizer(server.model())
    assert summarizer.summarize(file) == summarizer.summarize(messages) == "user: 你好\nassistant: hi"


def test_an_empty_transcript_needs_no_model():
    with ScriptedServer() as server:
        summarizer = Summarizer(server.model())
        assert (summarizer.summarize(" \n"), summarizer.topics(""), summarizer.action_items("")) == ("", [], [])


def test_topics_are_merged_without_duplicates():
    first, second = 'Sure [1]:\n```json\n{"topics": ["Budget", "C++"]}\n```', '["ＢＵＤＧＥＴ.", "C", " "]'
    with ScriptedServer(first, second) as server:
        assert Summarizer(server.model(), chunk_tokens=8).topics(TWO_PARTS) == ["Budget", "C++", "C"]
    assert '["Budget", "C++"]' in server.requests[1]["messages"][1]["content"]


def test_action_items_are_typed_and_later_parts_update_them():
    first = [{"owner": "Ann", "actionItem": "Send the draft", "dueDate": "Monday", "notes": "as PDF"}]
    first.append({"owner": None, "actionItem": "Book a room"})
    second = [{"owner": "ann", "actionItem": "send the draft.", "dueDate": "Friday", "status": "Open"}]
    second += [{"owner": "Bob", "actionItem": "Book a room"}, {"owner": "Bob", "actionItem": "Send the draft"}]
    with ScriptedServer(*(json.dumps({"actionItems": part}) for part in (first, second))) as server:
        items = Summarizer(server.model(), chunk_tokens=8).action_items(TWO_PARTS)
    assert items == [
        ActionItem(owner="Ann", action_item="Send the draft", due_date="Friday", status="Open", notes="as PDF"),
        ActionItem(owner="Bob", action_item="Book a room"),
        ActionItem(owner="Bob", action_item="Send the draft"),
    ]
    assert list(items[0].model_dump()) == ["owner", "actionItem", "dueDate", "status", "notes"]


def test_an_unusable_answer_gets_one_repair():
    cut_off = Say('{"topics": ["one"], "more": ["tw', finish_reason="length")
    with ScriptedServer('{"topics": [{}]}', '{"topics": ["one"]}', cut_off, cut_off) as server:
        summarizer = Summarizer(server.model())
        assert summarizer.topics("text") == ["one"]
        assert "valid string" in server.requests[1]["messages"][-1]["content"]
        with pytest.raises(ModelError, match="cut off"):
            summarizer.topics("text")


def test_a_mention_without_its_owner_is_merged_and_other_numbers_are_not():
    first = [{"owner": "Ann", "actionItem": "Ship 1.10"}, {"owner": "Ann", "actionItem": "Ship 11.0"}]
    with ScriptedServer(json.dumps(first), '[{"actionItem": "ship 1.10.", "status": "done"}]') as server:
        items = Summarizer(server.model(), chunk_tokens=8).action_items(TWO_PARTS)
    assert items == [
        ActionItem(owner="Ann", action_item="Ship 1.10", status="done"),
        ActionItem(owner="Ann", action_item="Ship 11.0"),
    ]
