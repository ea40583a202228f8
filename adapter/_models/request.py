"""What a chat model is asked, before it is put in the terms of one API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, TypeAlias

from adapter._spec.document import Json

Api: TypeAlias = Literal["chat", "responses"]

TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_PROVIDER_DATA_VERSION = 1
_DEFAULTS: dict[Api, Json] = {
    "chat": {},
    # The conversation is the caller's to keep, so the reasoning must come back with the answer.
    "responses": {"store": False, "include": ["reasoning.encrypted_content"]},
}


@dataclass(frozen=True)
class Request:
    """Messages, tools and settings have the Chat Completions format, whichever `api` they go to."""

    api: Api
    messages: list[Json]
    tools: Sequence[Mapping[str, Any]]
    settings: Json
    """A setting of `None` is left out, even where there is a default for it."""
    stream: bool
    limit_name: str | None = None
    """What the server calls the limit on an answer's length, once it has refused the other name."""

    @property
    def sent_settings(self) -> Json:
        """The settings with the API's defaults, and without those that are left out."""
        defaults = _DEFAULTS[self.api]
        if self.stream and self.api == "chat":
            defaults = {"stream_options": {"include_usage": True}}
        return {name: value for name, value in (defaults | self.settings).items() if value is not None}


def provider_data(model: str, **members: Any) -> Json | None:
    """What is stored with an answer for `model` to be sent again, or None if there is nothing."""
    members = {name: value for name, value in members.items() if value}
    return {"version": _PROVIDER_DATA_VERSION, "model": model, **members} if members else None


def messages_for(model: str, messages: Iterable[Any]) -> list[Json]:
    """Copies of the messages, without the `provider_data` that another model or a later release made."""
    copies = []
    for message in messages:
        copy = message.model_dump(exclude_unset=True) if hasattr(message, "model_dump") else dict(message)
        data = copy.pop("provider_data", None)
        if isinstance(data, dict) and (data.get("version"), data.get("model")) == (_PROVIDER_DATA_VERSION, model):
            copy["provider_data"] = data
        copies.append(copy)
    return copies


def parts_of(content: Any) -> list[Json]:
    """A message's content as a list of parts."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return list(content or ())


def text_of(content: Any) -> str:
    """The text in a message's content."""
    return "\n\n".join(part["text"] for part in parts_of(content) if "text" in part)


def is_only_text(parts: list[Json]) -> bool:
    return all(part.keys() == {"type", "text"} for part in parts)


def join_user_messages(messages: Iterable[Json]) -> list[Json]:
    """Many chat templates refuse two user messages in a row, as a failed turn leaves them."""
    joined: list[Json] = []
    for role, run in groupby(messages, key=lambda message: message.get("role")):
        neighbours = list(run)
        if role == "user" and len(neighbours) > 1:
            parts = [part for message in neighbours for part in parts_of(message.get("content"))]
            joined.append(neighbours[0] | {"content": text_of(parts) if is_only_text(parts) else parts})
        else:
            joined += neighbours
    return joined
