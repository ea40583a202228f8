"""One user's memories: saved, recalled by meaning, and forgotten."""

from __future__ import annotations

import asyncio
import hashlib
import json
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from adapter._fork import PerProcess
from adapter._models.embeddings.embedder import Embedder, embed
from adapter._models.embeddings.vectors import Vectors
from adapter.chat._storage.database import Database, memories, memory_owners
from adapter.errors import ArgumentError

_BATCH = 1000
_STORED = np.dtype("<f4")
_MAX_ID = 2**63 - 1


@dataclass(frozen=True)
class Recollection:
    """A memory, as `Memory.recall` found it."""

    id: int
    """What `Memory.forget` takes."""
    text: str
    """What was saved."""
    saved: datetime
    """When it was saved, in UTC."""
    score: float
    """How near it is to the question: a cosine, 1 at best."""


class Memory:
    """One user's memories, from `Storage.memory`. Their vectors are read once and then kept, so keep this object too.

    Each method raises `ArgumentError` for a value of the wrong kind, and `StorageError` if the database fails.
    """

    user: str
    """Whose memories these are."""

    def __init__(self, database: Database, user: str, embedder: Embedder) -> None:
        self.user, self._database, self._embedder = user, database, embedder
        self._own = memories.c.owner == user
        self._lock = PerProcess(threading.Lock)
        self._ids: list[int] = []
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._forgotten: list[int] = []

    def save(self, text: str) -> int:
        """Keep `text`, and return its id. The same text is kept once."""
        return self.save_all([text])[0]

    def save_all(self, texts: Iterable[str]) -> list[int]:
        """Keep all of `texts` or, on an error, none. Returns their ids, in order."""
        texts = _checked_texts(texts)
        by_digest = {_digest(text): text for text in texts}
        columns = dict(zip(by_digest, self._embedded(list(by_digest.values())), strict=True))
        reserve = {"last_id": memory_owners.c.last_id + len(columns)}
        with self._database.transaction() as connection:
            # This row's lock makes ids commit in order, so a reader needs only those above its last.
            owner = {"owner": self.user, "last_id": len(columns)}
            first = self._database.upsert_row(connection, memory_owners, owner, reserve).last_id - len(columns) + 1
            ids = self._ids_of(connection, list(columns))
            new = {digest: id for id, digest in enumerate((key for key in columns if key not in ids), first)}
            shared = {"owner": self.user, "saved": time.time()}
            rows = [
                {"id": id, "digest": digest, "text": json.dumps(by_digest[digest]), **shared, **columns[digest]}
                for digest, id in new.items()
            ]
            if rows:
                connection.execute(sa.insert(memories), rows)
        ids |= new
        return [ids[_digest(text)] for text in texts]

    def recall(self, question: str, limit: int = 5) -> list[Recollection]:
        """The `limit` memories that are nearest in meaning to `question`, best first."""
        if not isinstance(question, str):
            raise ArgumentError("Memory.recall", ["the question must be text"])
        if limit < 1:
            raise ArgumentError("Memory.recall", [f"limit must be 1 or more, not {limit}"])
        [vector] = embed(self._embedder, [question])
        with self._lock.get():
            self._catch_up(len(vector))
            if not self._ids:
                return []
            # einsum stays on this thread; a matrix product would spin up one for each core and gain little.
            scores = np.einsum("ij,j->i", self._vectors[: len(self._ids)], vector)
            scores[self._forgotten] = 0
            return self._best(scores, limit)

    def forget(self, id: int) -> bool:
        """Delete one memory, and say whether it was there."""
        if not isinstance(id, int):
            raise ArgumentError(
                "Memory.forget", [f"the id must be the number that save or recall gave, not {id!r:.80}"]
            )
        return 0 < id <= _MAX_ID and self._delete(memories.c.id == id) > 0

    def forget_all(self) -> int:
        """Delete all of this user's memories, and say how many there were."""
        return self._delete(sa.true())

    async def asave(self, text: str) -> int:
        """The async twin of `save`."""
        return await asyncio.to_thread(self.save, text)

    async def arecall(self, question: str, limit: int = 5) -> list[Recollection]:
        """The async twin of `recall`."""
        return await asyncio.to_thread(self.recall, question, limit)

    async def aforget(self, id: int) -> bool:
        """The async twin of `forget`."""
        return await asyncio.to_thread(self.forget, id)

    def _delete(self, which: sa.ColumnElement[bool]) -> int:
        with self._database.transaction() as connection:
            return connection.execute(sa.delete(memories).where(self._own, which)).rowcount

    def _ids_of(self, connection: sa.Connection, digests: list[str]) -> dict[str, int]:
        query = sa.select(memories.c.digest, memories.c.id).where(self._own)
        wanted = (memories.c.digest.in_(digests[start : start + _BATCH]) for start in range(0, len(digests), _BATCH))
        return {digest: id for among in wanted for digest, id in connection.execute(query.where(among))}

    def _best(self, scores: Vectors, limit: int) -> list[Recollection]:
        """The database has the last word, since any process may have forgotten a memory."""
        found: list[Recollection] = []
        size = limit
        while len(found) < limit:
            size = min(size, _BATCH, int(np.count_nonzero(scores > 0)))
            if not size:
                break
            places = np.argpartition(-scores, size - 1)[:size].tolist()
            rows = self._rows([self._ids[place] for place in places])
            for place in places:
                if row := rows.get(self._ids[place]):
                    saved = datetime.fromtimestamp(row.saved, UTC)
                    found.append(Recollection(row.id, json.loads(row.text), saved, float(scores[place])))
                else:
                    self._forgotten.append(place)
            scores[places], size = 0, size * 4
        return sorted(found, key=lambda memory: (-memory.score, -memory.id))[:limit]

    def _rows(self, ids: Sequence[int]) -> dict[int, Any]:
        query = sa.select(memories.c.id, memories.c.text, memories.c.saved).where(self._own, memories.c.id.in_(ids))
        with self._database.transaction() as connection:
            return {row.id: row for row in connection.execute(query)}

    def _catch_up(self, width: int) -> None:
        label = self._label(width)
        query = sa.select(memories.c.id, memories.c.embedder, memories.c.vector).order_by(memories.c.id).limit(_BATCH)
        while True:
            with self._database.transaction() as connection:
                unseen = memories.c.id > (self._ids[-1] if self._ids else 0)
                rows = connection.execute(query.where(self._own, unseen)).all()
            if not rows:
                return
            vectors = {id: vector if made_by == label else bytes(width * 4) for id, made_by, vector in rows}
            vectors |= self._embed_again([id for id, made_by, _ in rows if made_by != label])
            self._extend(list(vectors), np.frombuffer(b"".join(vectors.values()), _STORED).reshape(-1, width))

    def _extend(self, ids: list[int], vectors: Vectors) -> None:
        start, end = len(self._ids), len(self._ids) + len(ids)
        if end > len(self._vectors):
            grown = np.zeros((end * 2, vectors.shape[1]), np.float32)
            if start:
                grown[:start] = self._vectors[:start]
            self._vectors = grown
        self._vectors[start:end] = vectors
        self._ids += ids

    def _embed_again(self, ids: list[int]) -> dict[int, bytes]:
        """Vectors of two embedders cannot be compared, so those that another one made are replaced."""
        if not ids or not (rows := self._rows(ids)):
            return {}
        columns = self._embedded([json.loads(row.text) for row in rows.values()])
        changes = [{"which": id, **values} for id, values in zip(rows, columns, strict=True)]
        with self._database.transaction() as connection:
            connection.execute(sa.update(memories).where(self._own, memories.c.id == sa.bindparam("which")), changes)
        return {change["which"]: change["vector"] for change in changes}

    def _embedded(self, texts: list[str]) -> list[dict[str, Any]]:
        vectors = embed(self._embedder, texts).astype(_STORED, copy=False)
        label = self._label(vectors.shape[1])
        return [{"embedder": label, "vector": vector.tobytes()} for vector in vectors]

    def _label(self, width: int) -> str:
        name = getattr(self._embedder, "name", None) or getattr(self._embedder, "__qualname__", None)
        return f"{name or type(self._embedder).__qualname__} {width}"


def _checked_texts(given: Iterable[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise ArgumentError("Memory.save", ["a memory must be text that is not empty"])
    return texts


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogatepass")).hexdigest()
