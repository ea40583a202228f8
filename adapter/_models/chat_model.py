"""A chat model behind OpenAI's API, or any that is compatible with it."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from adapter._flow import Emit, Flow, Step, adrive, blocking, drive
from adapter._models import chat_completions, responses
from adapter._models.completion import Completion, total_usage
from adapter._models.endpoint import Endpoint, RequestRefused
from adapter._models.ollama import check_prompt_flow
from adapter._models.remedies import Remedy, remedies_for, room_to_reason
from adapter._models.request import Api, Request, messages_for
from adapter._spec.document import Json
from adapter.errors import ArgumentError, ModelError

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Definitions: TypeAlias = Sequence[Mapping[str, Any]]
_Reader: TypeAlias = chat_completions.Reader | responses.Reader

_log = logging.getLogger("adapter.models")


class ChatModel:
    """A chat model at OpenAI, or at any server with a compatible API.

    Args:
        name: The model's name at that server.
        base_url: The server's address, such as `http://127.0.0.1:8080/v1`. By default it is `OPENAI_BASE_URL`, or
            else OpenAI's.
        api_key: The server's key. `OPENAI_API_KEY` stands in for it only at the default address.
        client: A ready client of the `openai` package, in place of `base_url` and `api_key`.
        api: `"responses"` or `"chat"` (Chat Completions). `"auto"` uses Responses at OpenAI and wherever a server
            asks for it, and Chat Completions elsewhere.
        timeout: How many seconds to wait for the server.
        max_retries: How often to try again after a failure that may pass, such as a rate limit.
        **settings: Sent with every request, such as `temperature`. One that the model refuses is renamed or left out.

    Raises:
        ArgumentError: `api` is none of its three values.
    """

    name: str
    """The model's name at its server."""
    settings: dict[str, Any]
    """The settings that go with every request."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: OpenAI | AsyncOpenAI | None = None,
        api: Literal["auto", "responses", "chat"] = "auto",
        timeout: float = 120,
        max_retries: int = 2,
        **settings: Any,
    ) -> None:
        if api not in ("auto", "responses", "chat"):
            raise ArgumentError("ChatModel", [f"api must be 'auto', 'responses' or 'chat', not {api!r}"])
        self.name, self.settings = name, settings
        self._endpoint = Endpoint(
            name, base_url=base_url, api_key=api_key, client=client, timeout=timeout, max_retries=max_retries
        )
        usual: Api = "responses" if self._endpoint.is_openai else "chat"
        self._api = usual if api == "auto" else api
        self._may_change_api = api == "auto"
        self._learned: dict[str, Remedy] = {}

    def __repr__(self) -> str:
        return f"<ChatModel {self._endpoint}>"

    def complete(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Completion:
        """Ask the model for its next message.

        Args:
            messages: The conversation, in the Chat Completions format whichever API is used.
            tools: Definitions of tools, as `Toolset.to_openai` gives them.
            **settings: Settings for this request alone. `None` takes one of the model's away.

        Returns:
            The answer. Its `cut_off` says whether it ended too early.

        Raises:
            ModelError: The server could not be reached, refused the request, or gave no answer.
        """
        return drive(self._complete_flow(messages, tools=tools, **settings))

    async def acomplete(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Completion:
        """Ask the model for its next message. This is the async twin of `complete`."""
        return await adrive(self._complete_flow(messages, tools=tools, **settings))

    def close(self) -> None:
        """Close the connections that sync calls opened. A `client` that was passed in stays open."""
        self._endpoint.close()

    async def aclose(self) -> None:
        """Close the connections that sync calls, and async calls on this event loop, opened."""
        await self._endpoint.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _complete_flow(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Flow[Completion]:
        return self._answer_flow(self._request(messages, tools, settings, stream=False))

    def _stream_flow(self, messages: Messages, *, tools: Definitions = (), **settings: Any) -> Flow[Completion]:
        """Like `_complete_flow`, and emits each piece of text as it arrives."""
        return self._answer_flow(self._request(messages, tools, settings, stream=True))

    def _whole_flow(self, messages: Messages, **settings: Any) -> Flow[Completion]:
        """Like `_complete_flow`, but an answer that was cut off is a `ModelError`."""
        answer = yield from self._complete_flow(messages, **settings)
        if answer.cut_off:
            raise ModelError(f"The answer of the model {self._endpoint} is incomplete: {answer._why_cut_off}")
        return answer

    def _request(self, messages: Messages, tools: Definitions, settings: Json, *, stream: bool) -> Request:
        if isinstance(messages, str | Mapping):
            raise ArgumentError("ChatModel", ['messages must be a list, as in [{"role": "user", "content": "Hello"}]'])
        return Request(self._api, messages_for(self.name, messages), tools, self.settings | settings, stream)

    def _answer_flow(self, request: Request) -> Flow[Completion]:
        stop = request.settings.get("stop") or []
        stops = [stop] if isinstance(stop, str) else list(stop)
        for remedy in list(self._learned.values()):
            request = remedy.apply(request)
        request, answer = yield from self._accepted_flow(request, stops)
        room = room_to_reason(request, answer)
        if room is None or (request.stream and answer.text):
            return answer
        _, second = yield from self._accepted_flow(room.apply(request), stops)
        self._learn(room)
        return replace(second, usage=total_usage(answer.usage, second.usage))

    def _accepted_flow(self, request: Request, stops: list[str]) -> Flow[tuple[Request, Completion]]:
        """Change the request until the model takes it, and return the one that it took with its answer."""
        tried: list[Request] = []
        used: list[Remedy] = []
        refusals: list[RequestRefused] = []
        while True:
            try:
                answer = yield from self._stopping_flow(request, stops)
                break
            except RequestRefused as refusal:
                tried.append(request)
                refusals.append(refusal)
            possible = remedies_for(refusals[-1], request, may_change_api=self._may_change_api)
            remedy = next((each for each in possible if each.apply(request) not in tried), None)
            if remedy is None:
                raise _final_error(tried, refusals)
            request = remedy.apply(request)
            used.append(remedy)
        for remedy, reason in zip(used, refusals, strict=True):
            level = logging.WARNING if remedy.loses_something else logging.INFO
            _log.log(level, "%s. Asked again, and %s.", str(reason).rstrip("."), remedy.description)
            self._learn(remedy)
        return request, answer

    def _learn(self, remedy: Remedy) -> None:
        if remedy.lasting:
            self._learned[remedy.description] = remedy

    def _stopping_flow(self, request: Request, stops: list[str]) -> Flow[Completion]:
        """One exchange. Where the server is not sent the stop sequences, they are applied here."""
        if not stops or (request.api == "chat" and "stop" in request.sent_settings):
            return (yield from self._exchange_flow(request, emit=True))
        answer = _stopped((yield from self._exchange_flow(request, emit=False)), stops)
        if request.stream and answer.text:
            yield Emit(answer.text)
        return answer

    def _exchange_flow(self, request: Request, *, emit: bool) -> Flow[Completion]:
        api = chat_completions if request.api == "chat" else responses
        reader: _Reader = api.Reader(self.name)
        with self._endpoint.failures():
            reply = yield self._endpoint.request(lambda client: api.send(client, self.name, request))
        try:
            with self._endpoint.failures():
                if request.stream:
                    yield from _read_stream_flow(reply, reader, emit=emit)
                else:
                    reader.read_whole(_as_json(reply))
                answer = reader.completion()
        except RequestRefused as refusal:
            if reader.completion().text:  # To ask again would show its start twice.
                raise ModelError(str(refusal), status=refusal.status) from None
            raise
        if request.stream and answer.finish_reason is None:
            raise ModelError(f"The answer of the model {self._endpoint} broke off before its end")
        if answer.usage:
            yield from check_prompt_flow(self._endpoint, request, answer.usage.input_tokens, reader.fingerprint)
        return answer


def _read_stream_flow(stream: Any, reader: _Reader, *, emit: bool) -> Flow[None]:
    if hasattr(stream, "__anext__"):
        read, close = Step(next, anext, (stream, None)), Step(stream.close, stream.close)
    else:
        read, close = blocking(next, stream, None), blocking(stream.close)
    try:
        while (event := (yield read)) is not None:
            text = reader.read_event(_as_json(event))
            if text and emit:
                yield Emit(text)
    finally:
        yield close


def _as_json(reply: Any) -> Json:
    if not hasattr(reply, "to_dict"):
        raise ValueError(f"it sent {str(reply)[:100]!r}")
    return dict(reply.to_dict(warnings=False))


def _stopped(answer: Completion, stops: list[str]) -> Completion:
    places = [answer.text.index(stop) for stop in stops if stop and stop in answer.text]
    if not places:
        return answer
    return replace(answer, text=answer.text[: min(places)], calls=(), finish_reason="stop", provider_data=None)


def _final_error(tried: list[Request], refusals: list[RequestRefused]) -> ModelError:
    """The last refusal. If the server first asked for the other API, what it said then is told too."""
    last = refusals[-1]
    earlier = [refusal for request, refusal in zip(tried, refusals, strict=True) if request.api != tried[-1].api]
    before = f" (at its other API it had said: {earlier[-1].said})" if earlier else ""
    return ModelError(f"{last}{before}", status=last.status)
