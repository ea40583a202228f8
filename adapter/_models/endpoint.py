"""An OpenAI-compatible server: its clients, its key, and its failures as `ModelError`."""

from __future__ import annotations

import inspect
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from adapter._flow import Step, in_thread
from adapter._fork import PerProcess
from adapter._net.proxies import proxy_url
from adapter._net.tls import tls_context
from adapter._net.urls import public_form, split_url
from adapter._text import shortened
from adapter.errors import BlockedAddress, ModelError, NeedsEventLoop, NetworkError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from openai import APIStatusError, AsyncOpenAI, OpenAI

_OPENAI = "https://api.openai.com/v1"
_NO_KEY = "no-key"  # The SDK insists on a key, and local servers ignore it.
_ADVICE = {
    401: "the key is missing or wrong; pass api_key=, or set ADAPTER_API_KEY for the command line",
    403: "the key may not use this model",
    404: "check the model's name, and that base_url ends as the server expects (often in /v1)",
    405: "check that base_url is a model server's, and ends as that expects (often in /v1)",
    429: "the rate limit or the quota is used up; try again later",
}
# llama.cpp and Ollama answer 500 to what a model or its template cannot take.
_REFUSALS = (400, 404, 413, 415, 422, 500)


class RequestRefused(ModelError):
    """An error status that another form of the request may overcome. `parameter` is the one that the server blames."""

    def __init__(self, message: str, *, status: int, said: str, parameter: str | None) -> None:
        super().__init__(message, status=status)
        self.said, self.parameter = said, parameter


class ReportedFailure(Exception):
    """An error in the body of an answer whose status was 200. Its argument is what the server sent."""


class Endpoint:
    """Makes the SDK's clients on first use in each process, and lends them to flows."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None,
        api_key: str | None,
        client: OpenAI | AsyncOpenAI | None,
        timeout: float,
        max_retries: int,
    ) -> None:
        if client is not None and (base_url or api_key):
            raise ValueError("Pass either client= or base_url= and api_key=: a client has its own address and key")
        usual = os.environ.get("OPENAI_BASE_URL") or _OPENAI
        self.model = model
        self.base_url = str(client.base_url) if client else base_url or usual
        if not api_key and self.base_url.rstrip("/") == usual.rstrip("/"):
            # The key in the environment is for one service: another address must not be handed it unasked.
            api_key = os.environ.get("OPENAI_API_KEY")
        self._key = (api_key or "").strip()
        self._timeout, self._max_retries = timeout, max_retries
        self._given, self._first_process = client, os.getpid()
        self._client = PerProcess(self._sync_client)
        self._async_clients: PerProcess[dict[AbstractEventLoop, AsyncOpenAI]] = PerProcess(dict)
        self._lock = PerProcess(threading.Lock)

    def __str__(self) -> str:
        return f"{self.model} at {public_form(self.base_url).rstrip('/')}"

    @property
    def is_openai(self) -> bool:
        """Whether this is OpenAI's own API, in any of its regions."""
        with suppress(BlockedAddress):
            return f".{split_url(self.base_url)[0].host}".endswith(".api.openai.com")
        return False

    def request(self, send: Callable[[Any], Any]) -> Step:
        """The step that calls `send` with the client that suits the driver."""
        return Step(self._send, self._asend, (send,))

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turn whatever the SDK raises, or a reply of the wrong shape causes, into `ModelError`."""
        import openai

        try:
            yield
        except NeedsEventLoop:
            raise
        except openai.APIStatusError as error:
            raise self._status_error(error) from None
        except openai.APITimeoutError as error:
            raise ModelError(f"The model {self} did not answer in time") from error
        except openai.APIConnectionError as error:
            raise self._connection_error(error) from None
        except openai.OpenAIError as error:
            raise self._reported_error(getattr(error, "body", None) or error) from None
        except ReportedFailure as error:
            raise self._reported_error(error.args[0]) from None
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ModelError(f"The model {self} gave no answer in OpenAI's format: {self._quoted(error)}") from error

    def close(self) -> None:
        """Close this process's sync client, unless it is the caller's."""
        if self._given is None and (client := self._client.pop()):
            client.close()

    async def aclose(self) -> None:
        """Close the sync client, and that of the running loop."""
        import asyncio

        self.close()
        if client := self._async_clients.get().pop(asyncio.get_running_loop(), None):
            await client.close()

    def _status_error(self, error: APIStatusError) -> ModelError:
        status, said = error.status_code, self._quoted(error.body)
        advice = f" ({_ADVICE[status]})" if status in _ADVICE else ""
        message = f"The model {self} answered {status}{advice}: {said}"
        if status in _REFUSALS:
            return RequestRefused(message, status=status, said=said, parameter=error.param)
        return ModelError(message, status=status)

    def _connection_error(self, error: BaseException) -> ModelError:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, ConnectionRefusedError):
            if isinstance(cause, BaseExceptionGroup):  # One attempt for each of the host's addresses.
                cause = cause.exceptions[0]
            else:
                cause = cause.__cause__ or cause.__context__
        if cause is not None:
            advice = "start the model server, or check base_url and any proxy"
            return ModelError(f"Nothing is listening for the model {self}: {advice}")
        said = self._quoted(error.__cause__ or error)
        return ModelError(f"The connection to the model {self} failed or broke off: {said}")

    def _reported_error(self, body: object) -> ModelError:
        """OpenRouter answers 200 before it has asked the provider, and puts the real status in the error's `code`."""
        said = self._quoted(body)
        message = f"The model {self} failed: {said}"
        if isinstance(body, dict) and body.get("code") in _REFUSALS:
            return RequestRefused(message, status=body["code"], said=said, parameter=body.get("param"))
        return ModelError(message)

    def _quoted(self, said: object) -> str:
        """What the server or the SDK said, without the key."""
        key = getattr(self._given, "api_key", self._key)
        text = _error_text(said)
        return shortened(text.replace(key, "***") if key else text, 1000)

    @property
    def _given_is_async(self) -> bool:
        return self._given is not None and inspect.iscoroutinefunction(self._given.close)

    def _send(self, send: Callable[[Any], Any]) -> Any:
        if self._given_is_async:
            raise NeedsEventLoop("The model's client is async: use the async twin of this call, or a sync client")
        with self._lock.get():
            client = self._client.get()
        return send(client)

    async def _asend(self, send: Callable[[Any], Any]) -> Any:
        import asyncio

        import openai

        if self._given_is_async:
            return await send(self._given)
        if self._given:
            return await in_thread(self._send, send)
        # Connections belong to the loop that opened them.
        loop, clients = asyncio.get_running_loop(), self._async_clients.get()
        with self._lock.get():
            if loop not in clients:
                for closed in [each for each in clients if each.is_closed()]:
                    del clients[closed]
                clients[loop] = self._connect(openai.AsyncOpenAI, openai.DefaultAsyncHttpxClient)
            client = clients[loop]
        return await send(client)

    def _sync_client(self) -> Any:
        import openai

        if self._given is None:
            client = self._connect(openai.OpenAI, openai.DefaultHttpxClient)
            weakref.finalize(self, client.close).atexit = False
            return client
        if os.getpid() != self._first_process:
            from adapter._net.user_client import drop_connections

            drop_connections(self._given._client)
        return self._given

    def _connect(self, sdk_client: Callable[..., Any], http_client: Callable[..., Any]) -> Any:
        unusable = f"The model {self} has no usable address: base_url looks like http://127.0.0.1:8080/v1"
        try:
            origin, _ = split_url(self.base_url)
            proxy = proxy_url(origin)
        except BlockedAddress:
            raise ModelError(unusable) from None
        except NetworkError as error:
            raise ModelError(f"The model {self} cannot be reached: {error}") from error
        if not (origin.port and self.base_url.isprintable()):
            raise ModelError(unusable)
        if not self._key and self.is_openai:
            raise ModelError(f"The model {self} needs a key: set OPENAI_API_KEY, or give a local server's base_url")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"The key for the model {self} holds a character that no key has")
        return sdk_client(
            api_key=self._key or _NO_KEY,
            base_url=self.base_url,
            timeout=self._timeout,
            max_retries=self._max_retries,
            http_client=http_client(trust_env=False, proxy=proxy, verify=tls_context()),
        )


def _error_text(error: object) -> str:
    """The message in an error's body. OpenRouter's own says little, and has the provider's in `metadata.raw`."""
    error = _unwrapped(error)
    if not isinstance(error, dict):
        return " ".join(str(error).split())
    said = error.get("error") or error.get("message") or error.get("detail")
    metadata = error.get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    return ": ".join(_error_text(part) for part in (said, raw) if part) or str(error)


def _unwrapped(error: object) -> object:
    if isinstance(error, str) and error.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    if isinstance(error, list) and len(error) == 1:  # As Gemini sends it.
        return error[0]
    return error
