"""Vectors on disk, by model and text. The cache only saves time: whatever goes wrong with it, they are made again."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from adapter._models.embeddings.vectors import Vectors, unit

Stored = NDArray[np.float16]

MAX_BYTES = 2**30
"""A model's file is started afresh once it is larger than this."""

QUIET_SECONDS = 2
"""Work that ends sooner shows no progress bar."""

_FORMAT = 1
_BATCH = 128
_PROBE = "Which model is this? これはどのモデルですか"


def cache_folder() -> Path:
    return Path(os.environ.get("ADAPTER_CACHE_DIR") or user_cache_path("openapi-plugin-adapter", appauthor=False))


class VectorCache:
    """Remembers what `encode` gives: one or more rows for each text. With no `name`, it does so in memory only."""

    def __init__(self, encode: Callable[[list[str]], list[Vectors]], name: str | None) -> None:
        self._encode = encode
        self._file = cache_folder() / f"vectors-{_FORMAT}-{_key(name).hex()}.sqlite" if name else None
        self._known: dict[str, Stored] = {}

    def __getitem__(self, text: str) -> Vectors:
        """The rows of a text that was loaded."""
        return self._known[text].astype(np.float32)

    def load(self, texts: Iterable[str]) -> None:
        """Read or make the rows of `texts`. If that takes long, a progress bar shows on stderr."""
        wanted = [text for text in dict.fromkeys(texts) if text not in self._known]
        if wanted and self._file:
            self._known |= self._read(wanted, self._width)
            wanted = [text for text in wanted if text not in self._known]
        if not wanted:
            return
        from tqdm import tqdm

        with tqdm(total=len(wanted), desc="Indexing", unit=" texts", delay=QUIET_SECONDS, leave=False) as progress:
            for start in range(0, len(wanted), _BATCH):
                made = self._make(wanted[start : start + _BATCH])
                self._known |= made
                self._write(made)
                progress.update(len(made))

    @cached_property
    def _width(self) -> int:
        """How long a row is. Asking also shows whether the name still stands for the model that filled the file."""
        fresh = self._make([_PROBE])
        now = fresh[_PROBE][0].astype(np.float32)
        before = self._read([_PROBE], len(now)).get(_PROBE)
        if before is None or np.linalg.norm(unit(before[0].astype(np.float32)) - unit(now)) > 0.05:
            self._discard()
            self._write(fresh)
        return len(now)

    def _make(self, texts: list[str]) -> dict[str, Stored]:
        # Rounded as on disk, so that a first run and a later one rank alike.
        return {text: rows.astype("<f2") for text, rows in zip(texts, self._encode(texts), strict=True)}

    def _read(self, texts: list[str], width: int) -> dict[str, Stored]:
        found = {}
        with self._forgiving(), self._connection() as database:
            for text in texts:
                key = _key(text)
                for data, checksum in database.execute("SELECT data, checksum FROM vectors WHERE key = ?", (key,)):
                    if isinstance(data, bytes) and checksum == _checksum(key, data, width):
                        found[text] = np.frombuffer(data, "<f2").reshape(-1, width)
        return found

    def _write(self, made: Mapping[str, Stored]) -> None:
        if not self._file:
            return
        entries = [(_key(text), rows.tobytes(), rows.shape[1]) for text, rows in made.items()]
        with self._forgiving(), self._connection() as database, database:
            values = [(key, data, _checksum(key, data, width)) for key, data, width in entries]
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", values)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        assert self._file
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._file.exists() and self._file.stat().st_size > MAX_BYTES:
            self._discard()
        with closing(sqlite3.connect(self._file, timeout=2)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, data BLOB, checksum INTEGER)")
            yield database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                self._discard()
        except OSError:
            pass  # A read-only home, as in many containers.

    def _discard(self) -> None:
        assert self._file
        with suppress(OSError):
            self._file.unlink()


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _checksum(key: bytes, data: bytes, width: int) -> int:
    return zlib.crc32(data, zlib.crc32(key, width))
