"""An OpenAI-compatible server: its clients, its key, and its failures as `ModelError`."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from adapter._flow import Step, blocking
from adapter.errors import ModelError, NeedsEventLoop

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from openai import AsyncOpenAI, OpenAI

_OPENAI = "https://api.openai.com/v1"
_NO_KEY = "no-key"  # The SDK insists on a key, and local servers ignore it.
_ADVICE = {
    401: "the key is missing or wrong; pass api_key=, or set ADAPTER_API_KEY for the command line",
    403: "the key may not use this model",
    404: "check the model's name, and that base_url ends as the server expects (often in /v1)",
    429: "the rate limit or the quota is used up; try again later",
}


class Endpoint:
    """Makes the SDK's clients on first use, and lends them to flows."""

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
        self.model, self.base_url = model, str(client.base_url) if client else base_url or usual
        # The key in the environment is for one service: another address must not be handed it unasked.
        inherited = os.environ.get("OPENAI_API_KEY") if self.base_url.rstrip("/") == usual.rstrip("/") else None
        self._key = (api_key or inherited or "").strip()
        self._options: dict[str, Any] = {"base_url": self.base_url, "timeout": timeout, "max_retries": max_retries}
        self._given = client
        self._client: OpenAI | None = None
        self._async_clients: dict[AbstractEventLoop, AsyncOpenAI] = {}
        self._lock = threading.Lock()

    def __str__(self) -> str:
        scheme, _, rest = self.base_url.partition("?")[0].rpartition("//")
        return f"{self.model} at {scheme}{'//' * bool(scheme)}{rest.rpartition('@')[2].rstrip('/')}"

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
            advice = f" ({_ADVICE[error.status_code]})" if error.status_code in _ADVICE else ""
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            problem = f"answered {error.status_code}{advice}: {self._without_key(said)}"
            raise ModelError(f"The model {self} {problem}", status=error.status_code) from None
        except openai.APITimeoutError as error:
            raise ModelError(f"The model {self} did not answer in time") from error
        except openai.APIConnectionError as error:
            cause = self._without_key(error.__cause__ or error)
            raise ModelError(f"The connection to the model {self} failed or broke off: {cause}") from error
        except openai.OpenAIError as error:
            raise ModelError(f"The model {self} failed: {self._without_key(error)}") from None
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ModelError(f"The model {self} gave no answer in OpenAI's format: {str(error)[:300]}") from error

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    async def aclose(self) -> None:
        import asyncio

        self.close()
        if client := self._async_clients.pop(asyncio.get_running_loop(), None):
            await client.close()

    def _without_key(self, said: object) -> str:
        key = getattr(self._given, "api_key", self._key)
        return (str(said).replace(key, "***") if key else str(said))[:500]

    def _send(self, send: Callable[[Any], Any]) -> Any:
        import openai

        if self._given and inspect.iscoroutinefunction(self._given.close):
            raise NeedsEventLoop("The model's client is async: use the async twin of this call, or a sync client")
        with self._lock:
            if not (self._given or self._client):
                self._client = self._connect(openai.OpenAI)
        return send(self._given or self._client)

    async def _asend(self, send: Callable[[Any], Any]) -> Any:
        import asyncio

        import openai

        if self._given and inspect.iscoroutinefunction(self._given.close):
            return await send(self._given)
        if self._given:
            return await blocking(send, self._given).arun(self._given)
        # Connections belong to the loop that opened them.
        loop = asyncio.get_running_loop()
        with self._lock:
            if loop not in self._async_clients:
                self._async_clients = {old: kept for old, kept in self._async_clients.items() if not old.is_closed()}
                self._async_clients[loop] = self._connect(openai.AsyncOpenAI)
            client = self._async_clients[loop]
        return await send(client)

    def _connect(self, kind: Callable[..., Any]) -> Any:
        try:
            address = urlsplit(self.base_url)
            usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            usable = False
        if not usable or not self.base_url.isprintable():
            raise ModelError(f"The model {self} has no usable address: base_url looks like http://127.0.0.1:8080/v1")
        if not self._key and self.base_url.rstrip("/") == _OPENAI:
            raise ModelError(f"The model {self} needs a key: set OPENAI_API_KEY, or give a local server's base_url")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"The key for the model {self} holds a character that no key has")
        return kind(api_key=self._key or _NO_KEY, **self._options)
