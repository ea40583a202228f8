"""What a server keeps between one request and the next: open questions, their answers and paused scripts."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from typing import Protocol

_MOST_ENTRIES = 10_000
_MOST_CHARACTERS = 200_000_000
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0


class Store(Protocol):
    """Texts by user and name. The methods may block. `EncryptedStore` is the one that several workers can share."""

    def put(self, user: str, name: str, text: str, seconds: float) -> None:
        """Keep the text for some seconds."""

    def take(self, user: str, name: str) -> str | None:
        """Delete the text and return it. Of callers that race, one gets it."""

    def check(self) -> None:
        """Raise `StorageError` unless the store can be used."""


class MemoryStore:
    """A `Store` for one process. When it is full, the oldest text goes."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], tuple[str, float]] = {}
        self._characters = 0
        self._lock = threading.Lock()

    def put(self, user: str, name: str, text: str, seconds: float) -> None:
        with self._lock:
            self._remove((user, name))
            while self._entries and self._must_drop_oldest(len(text)):
                self._remove(next(iter(self._entries)))
            self._entries[user, name] = text, time.monotonic() + seconds
            self._characters += len(text)

    def take(self, user: str, name: str) -> str | None:
        with self._lock:
            text, expires = self._remove((user, name))
        return text if time.monotonic() < expires else None

    def check(self) -> None:
        pass

    def _must_drop_oldest(self, needed: int) -> bool:
        if len(self._entries) >= _MOST_ENTRIES or self._characters + needed > _MOST_CHARACTERS:
            return True
        _, expires = next(iter(self._entries.values()))
        return expires < time.monotonic()

    def _remove(self, key: tuple[str, str]) -> tuple[str, float]:
        text, expires = self._entries.pop(key, ("", 0.0))
        self._characters -= len(text)
        return text, expires


async def polling(seconds: float) -> AsyncIterator[float]:
    """Yield the time that has passed, at once and then at growing intervals, until `seconds` are over."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds:
        yield waited
        await asyncio.sleep(min(_SHORTEST_PAUSE + waited / 10, _LONGEST_PAUSE))
