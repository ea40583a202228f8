"""The summary, topics and action items of a transcript of any length."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from adapter._flow import Flow, adrive, drive
from adapter._models.chat_model import ChatModel
from adapter._models.completion import Usage, total_usage
from adapter._models.prompts.json_answer import json_answer_flow
from adapter._models.prompts.template import bundled
from adapter._models.prompts.text_file import read_text
from adapter._text import well_formed
from adapter.chat._chunks import count_tokens, split
from adapter.chat._message import read_message
from adapter.errors import ArgumentError, ModelError

T = TypeVar("T")
Transcript: TypeAlias = str | PathLike[str] | Iterable[Any]
"""Text; a file's `Path`; or a `ChatHistory`, messages in OpenAI's format or lines."""

_REMINDED_OF = 40
_IGNORED = re.compile(r"""(?<=\d)([.:-])(?=\d)|[\s.,;:!?'"。、「」“”-]""")
_SAME_LANGUAGE = "the language that the conversation is written in, which may not be the language of this instruction"


class ActionItem(BaseModel):
    """A task from a conversation. What it does not say is `None`. In JSON the names are in camel case."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )

    owner: str | None = None
    """Who is to do it."""
    action_item: str
    """What is to be done."""
    due_date: str | None = None
    """By when, in the conversation's own words."""
    status: str | None = None
    """How far it has come."""
    notes: str | None = None
    """Anything else that was said about it."""


class Summarizer:
    """Finds the summary, the topics or the action items of a transcript of any length.

    A transcript is text, a file's `Path`, a `ChatHistory`, or a list of messages or lines. Each method raises
    `ModelError` if the model fails, or if one of its answers is cut off.

    Args:
        model: The model that reads the transcript.
        chunk_tokens: How much of the transcript goes into one request.
        language: The language to answer in. By default, the transcript's own.
    """

    model: ChatModel
    """The model that reads the transcript."""
    chunk_tokens: int
    """How much of the transcript goes into one request."""
    language: str | None
    """The language to answer in, or `None` for the transcript's own."""

    def __init__(self, model: ChatModel, *, chunk_tokens: int = 3000, language: str | None = None) -> None:
        if chunk_tokens < 1:
            raise ArgumentError("Summarizer", [f"chunk_tokens must be 1 or more, not {chunk_tokens}"])
        self.model, self.chunk_tokens, self.language = model, chunk_tokens, language
        self._usage: Usage | None = None

    def summarize(self, transcript: Transcript) -> str:
        """A summary of the transcript."""
        return drive(self._summarize_flow(_as_text(transcript)))

    async def asummarize(self, transcript: Transcript) -> str:
        """The async twin of `summarize`."""
        return await adrive(self._summarize_flow(_as_text(transcript)))

    def topics(self, transcript: Transcript) -> list[str]:
        """The topics of the transcript, each once, in the order in which they come up."""
        return drive(self._topics_flow(_as_text(transcript)))

    async def atopics(self, transcript: Transcript) -> list[str]:
        """The async twin of `topics`."""
        return await adrive(self._topics_flow(_as_text(transcript)))

    def action_items(self, transcript: Transcript) -> list[ActionItem]:
        """The tasks in the transcript, each once. A later mention of a task updates it."""
        return drive(self._action_items_flow(_as_text(transcript)))

    async def aaction_items(self, transcript: Transcript) -> list[ActionItem]:
        """The async twin of `action_items`."""
        return await adrive(self._action_items_flow(_as_text(transcript)))

    def _summarize_flow(self, transcript: str) -> Flow[str]:
        """Summarize a conversation."""
        language, summaries = self._language(transcript), []
        for chunk in self._chunks(transcript):
            summaries.append((yield from self._condense("summary", chunk, language)))
        while len(summaries) > 1:
            groups, summaries = list(_groups(summaries, self.chunk_tokens)), []
            for group in groups:
                text = "\n\n".join(group)
                if len(group) > 1:
                    text = yield from self._condense("summary_merge", text, language)
                summaries.append(text)
        return "".join(summaries)

    def _topics_flow(self, transcript: str) -> Flow[list[str]]:
        """List the topics of a conversation."""
        language = self._language(transcript)
        keys: set[str] = set()
        known: list[str] = []
        for chunk in self._chunks(transcript):
            for topic in (yield from self._list("topics", TypeAdapter(list[str]), chunk, language, known)):
                if (key := _key(topic)) and key not in keys:
                    keys.add(key)
                    known.append(topic.strip())
        return known

    def _action_items_flow(self, transcript: str) -> Flow[list[ActionItem]]:
        """List the action items of a conversation: who is to do what, and by when."""
        language, shape = self._language(transcript), TypeAdapter(list[ActionItem])
        found: list[ActionItem] = []
        places: dict[str, dict[str, int]] = {}
        known: list[dict[str, Any]] = []
        for chunk in self._chunks(transcript):
            for item in (yield from self._list("action_items", shape, chunk, language, known)):
                task = _key(item.action_item)
                if not task:
                    continue
                place = _place_of(_key(item.owner or ""), places.setdefault(task, {}), len(found))
                if place < len(found):
                    found[place] = _updated(found[place], item)
                else:
                    found.append(item)
                    known.append(item.model_dump(include={"owner", "action_item"}))
        return found

    def _chunks(self, transcript: str) -> Iterator[str]:
        return filter(str.strip, split(transcript, self.chunk_tokens))

    def _language(self, transcript: str) -> str:
        return self.language or language_of(transcript)

    def _condense(self, prompt: str, text: str, language: str) -> Flow[str]:
        words = min(max(self.chunk_tokens // 10, 20), 600)
        messages = _messages(bundled(prompt, language=language, words=str(words)), text)
        answer = yield from self.model._whole_flow(messages)
        self._usage = total_usage(self._usage, answer.usage)
        if not answer.text.strip():
            raise ModelError(f"The model {self.model.name} gave an empty summary")
        return answer.text.strip()

    def _list(
        self, prompt: str, shape: TypeAdapter[list[T]], chunk: str, language: str, known: Sequence[object]
    ) -> Flow[list[T]]:
        if known:
            earlier = json.dumps(known[-_REMINDED_OF:], ensure_ascii=False)
            chunk = f"Found in earlier parts: {earlier}\n\nThe conversation goes on:\n{chunk}"
        messages = _messages(bundled(prompt, language=language), chunk)
        return (yield from json_answer_flow(self.model, messages, lambda value: shape.validate_python(_listed(value))))


def language_of(text: str) -> str:
    """The language to write, in words for a prompt. Small models obey a name best, where the script gives one."""
    kana, han, hangul, letters = (
        sum(map(len, re.findall(f"{script}+", text[:20_000])))
        for script in ("[\u3041-\u30ff]", "[\u4e00-\u9fff]", "[\uac00-\ud7a3]", r"[^\W\d_]")
    )
    # One of their characters says as much as three letters.
    if (kana + han + hangul) * 4 <= letters:
        return _SAME_LANGUAGE
    if hangul > kana + han:
        return "Korean (한국어)"
    return "Japanese (日本語)" if kana * 10 > han else "Chinese (中文), in the characters that the conversation uses"


def _as_text(transcript: Transcript) -> str:
    if isinstance(transcript, str):
        return transcript
    if isinstance(transcript, PathLike):
        return read_text(transcript)
    lines = (line if isinstance(line, str) else read_message(line, number) for number, line in enumerate(transcript, 1))
    return "\n".join(map(str, lines))


def _messages(instruction: str, text: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": instruction}, {"role": "user", "content": well_formed(text)}]


def _groups(summaries: list[str], max_tokens: int) -> Iterator[list[str]]:
    """Runs that fit one request. Each takes at least two, so that merging ends however long the model's answers are."""
    group: list[str] = []
    size = 0
    for summary in summaries:
        if len(group) >= 2 and size + count_tokens(summary) > max_tokens:
            yield group
            group, size = [], 0
        group.append(summary)
        size += count_tokens(summary)
    yield group


def _listed(answer: Any) -> Any:
    """The list in `{"topics": [...]}`, whatever the key, or a bare list."""
    return next(iter(answer.values())) if isinstance(answer, dict) and len(answer) == 1 else answer


def _key(text: str) -> str:
    """What two spellings of one phrase share. `+` and `#` stay, to tell C from C++ and C#, and 1.10 is not 11.0."""
    return _IGNORED.sub(r"\1", unicodedata.normalize("NFKC", text).casefold())


def _place_of(owner: str, by_owner: dict[str, int], new: int) -> int:
    """Where in the list one task of this owner is. Either of two mentions may be the one without an owner."""
    if not owner and len(by_owner) == 1:
        return next(iter(by_owner.values()))
    if owner not in by_owner:
        by_owner[owner] = by_owner.pop("", new)
    return by_owner[owner]


def _updated(earlier: ActionItem, later: ActionItem) -> ActionItem:
    notes = earlier.notes or ""
    if later.notes and _key(later.notes) not in _key(notes):
        notes = f"{notes}; {later.notes}" if notes else later.notes
    return ActionItem(
        owner=earlier.owner or later.owner,
        action_item=earlier.action_item,
        due_date=later.due_date or earlier.due_date,
        status=later.status or earlier.status,
        notes=notes or None,
    )
