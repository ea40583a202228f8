"""A chat model behind any OpenAI-compatible endpoint."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from adapter._flow import Emit, Flow, Step, adrive, blocking, drive
from adapter._models.completion import Completion as Completion
from adapter._models.completion import ModelCall as ModelCall
from adapter._models.endpoint import Endpoint
from adapter.errors import ModelError

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Definitions: TypeAlias = Sequence[Mapping[str, Any]]


class ChatModel:
    """The model `name` at `base_url` (OpenAI by default), or behind a ready `client` of the `openai` package.

    `settings` such as `temperature` go with every request. `OPENAI_API_KEY` is sent only to OpenAI, or to
    `OPENAI_BASE_URL`. Every failure is a `ModelError`, after `max_retries` more tries where one may help.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: OpenAI | AsyncOpenAI | None = None,
        timeout: float = 120,
        max_retries: int = 2,
        **settings: Any,
    ) -> None:
        self.name, self.settings = name, settings
        self._endpoint = Endpoint(
            name, base_url=base_url, api_key=api_key, client=client, timeout=timeout, max_retries=max_retries
        )

    def __repr__(self) -> str:
        return f"<ChatModel {self._endpoint}>"

    def complete(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Completion:
        """Answer `messages`, which like `tools` are in the Chat Completions format."""
        return drive(self._complete_flow(messages, tools=tools, **settings))

    async def acomplete(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Completion:
        return await adrive(self._complete_flow(messages, tools=tools, **settings))

    def _complete_flow(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Flow[Completion]:
        """The flow behind `complete`. A setting of `None` is left out."""
        answer = _Answer()
        with self._endpoint.failures():
            reply = yield self._request(messages, tools, settings, stream=False)
            choice = _choices(reply)[0]
            answer.add(choice["message"], choice.get("finish_reason"))
        return answer.completion()

    def _whole_flow(self, messages: Messages, **settings: Any) -> Flow[Completion]:
        """Like `_complete_flow`, but an answer that was cut off is a `ModelError`."""
        answer = yield from self._complete_flow(messages, **settings)
        if answer.cut_off:
            raise ModelError(f"The answer of the model {self._endpoint} is incomplete: {answer._why_cut_off}")
        return answer

    def _stream_flow(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Flow[Completion]:
        """Like `_complete_flow`, and emits each piece of text as it arrives."""
        answer = _Answer()
        with self._endpoint.failures():
            stream = yield self._request(messages, tools, settings, stream=True)
            read, close = _stream_steps(stream)
            try:
                while (chunk := (yield read)) is not None:
                    for choice in _choices(chunk)[:1]:
                        if text := answer.add(choice.get("delta") or {}, choice.get("finish_reason"), partial=True):
                            yield Emit(text)
            finally:
                yield close
        if answer.finish_reason is None:
            raise ModelError(f"The answer of the model {self._endpoint} broke off before its end")
        return answer.completion()

    def close(self) -> None:
        """Close the connections that this model opened. A `client` that was passed in stays open."""
        self._endpoint.close()

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _request(self, messages: Messages, tools: Definitions, settings: Mapping[str, Any], *, stream: bool) -> Step:
        # As extra_body, a server's own settings pass too, and the SDK does not walk every schema.
        body = {**self.settings, **settings, "tools": list(tools) or None}
        body = {key: value for key, value in body.items() if value is not None}
        return self._endpoint.request(
            lambda client: client.chat.completions.create(
                model=self.name, messages=list(messages), stream=stream, extra_body=body
            )
        )


class _Answer:
    """Gathers a message, whole or in a stream's pieces."""

    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_CallPieces] = []
        self._by_index: dict[int | None, _CallPieces] = {}

    def add(self, message: Mapping[str, Any], finish_reason: str | None, *, partial: bool = False) -> str:
        """Take in a message or a piece of one, and return its text."""
        self.finish_reason = finish_reason or self.finish_reason
        for piece in message.get("tool_calls") or ():
            call = self._by_index.get(piece.get("index")) if partial else None
            if call is None or call.is_ended_by(piece):
                call = self._by_index[piece.get("index")] = _CallPieces()
                self._calls.append(call)
            call.add(piece)
        if isinstance(reasoning := message.get("reasoning_content"), str):
            self._reasoning.append(reasoning)
        content = message.get("content") or message.get("refusal") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        self._text.append(text)
        return text

    def completion(self) -> Completion:
        calls: dict[str, ModelCall] = {}
        for call in self._calls:
            # A result is matched to its call by id, which some servers leave out or repeat.
            key = call.id if call.id and call.id not in calls else f"call_{secrets.token_hex(8)}"
            calls[key] = ModelCall(key, call.name, _joined(call.arguments).strip() or "{}", call.extra_content)
        reasoning = _joined(self._reasoning) if self._reasoning else None
        return Completion(_joined(self._text), tuple(calls.values()), self.finish_reason, reasoning)


class _CallPieces:
    def __init__(self) -> None:
        self.id = self.name = ""
        self.arguments: list[str] = []
        self.extra_content: Any = None

    def is_ended_by(self, piece: Mapping[str, Any]) -> bool:
        """Some servers give every call the same index, or none; only a new id or name tells them apart."""
        id, name = piece.get("id"), (piece.get("function") or {}).get("name")
        return bool(
            (self.id and id and str(id) != self.id)
            or (self.name and name and name != self.name and any(self.arguments))
        )

    def add(self, piece: Mapping[str, Any]) -> None:
        self.extra_content = piece.get("extra_content") or self.extra_content
        function = piece.get("function") or {}
        self.id, self.name = self.id or str(piece.get("id") or ""), self.name or str(function.get("name") or "")
        if (arguments := function.get("arguments")) is not None:
            self.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _joined(pieces: list[str]) -> str:
    """A stream may part the two halves of an emoji's surrogate pair."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def _choices(reply: Any) -> list[dict[str, Any]]:
    if not hasattr(reply, "to_dict"):
        raise ValueError(f"it sent {str(reply)[:100]!r}")
    fields = reply.to_dict(warnings=False)
    if fields.get("error"):
        raise ValueError(f"it sent the error {fields['error']}")
    return list(fields.get("choices") or ())


def _stream_steps(stream: Any) -> tuple[Step, Step]:
    """The steps that read a chunk (`None` at the end) and that close the stream."""
    if not hasattr(stream, "__anext__"):
        return blocking(next, stream, None), blocking(stream.close)
    return Step(next, anext, (stream, None)), Step(stream.close, stream.close)
