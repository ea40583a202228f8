"""A chat history that is an append-only log in the database."""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa

from adapter._fork import PerProcess
from adapter.chat._entries import Claim, Entry, Interruption, Reset, ScriptProgress, Summary
from adapter.chat._history import ChatHistory
from adapter.chat._message import Message
from adapter.chat._storage.database import Database, conversations, entries
from adapter.errors import ArgumentError, StorageError

_TITLE_LENGTH = 80
# An entry without a version is of version 1, which version 2 only adds to.
_ENTRY_VERSION = 2
_BEYOND_OPENAI = (
    "outcome",
    "request",
    "status",
    "body",
    "body_length",
    "note",
    "next",
    "files",
    "cut_off",
    "provider_data",
)
_KINDS: dict[str, type[Entry]] = {
    "claim": Claim,
    "summary": Summary,
    "reset": Reset,
    "interruption": Interruption,
    "script": ScriptProgress,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
_SPOKEN = [f'{{"kind": "message", "message": {{"role": "{role}"' for role in ("user", "assistant")]


@dataclass(frozen=True)
class Conversation:
    """A line in a list of conversations."""

    id: str
    """What `Storage.history` opens it by."""
    title: str
    """The start of the user's first message."""
    updated: datetime
    """When it was last added to, in UTC."""


class StoredHistory(ChatHistory):
    """Each message is committed before `add` returns. Any number of processes may hold the same conversation."""

    user: str
    """Whose conversation it is."""
    id: str
    """Its name among that user's conversations."""

    def __init__(self, database: Database, user: str, id: str, budget: int) -> None:
        super().__init__(budget=budget)
        self.user, self.id = user, id
        self._database, self._lock = database, PerProcess(threading.Lock)
        self._log: str | None = None
        self._length = 0
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have added."""
        with self._lock.get(), self._database.transaction() as connection:
            query = sa.select(conversations.c.log).filter_by(owner=self.user, id=self.id)
            self._catch_up(connection, connection.scalar(query))

    def _record(self, added: Sequence[Entry]) -> bool:
        with self._lock.get():
            with self._database.transaction() as connection:
                row = self._lengthen(connection, added)
                self._catch_up(connection, row.log)
                if self._is_too_late(added[0]):
                    connection.rollback()
                    return False
                rows = [
                    {"log": row.log, "position": position, "body": _encode(entry)}
                    for position, entry in enumerate(added, row.length - len(added))
                ]
                connection.execute(sa.insert(entries), rows)
            self._length = row.length
            return super()._record(added)

    def _lengthen(self, connection: sa.Connection, added: Sequence[Entry]) -> sa.Row[Any]:
        said = (entry.text for entry in added if isinstance(entry, Message) and entry.role == "user")
        title = next((json.dumps(" ".join(text[:1000].split())[:_TITLE_LENGTH]) for text in said), None)
        row = {"log": uuid.uuid4().hex, "length": len(added), "title": title, "updated": time.time()}
        changes = {
            "length": conversations.c.length + len(added),
            "title": sa.func.coalesce(conversations.c.title, title),
            "updated": row["updated"],
        }
        return self._database.upsert_row(connection, conversations, {"owner": self.user, "id": self.id, **row}, changes)

    def _catch_up(self, connection: sa.Connection, log: str | None) -> None:
        # A conversation that was deleted and begun again has a new log.
        if log != self._log:
            self._empty()
            self._log, self._length = log, 0
        unseen = (entries.c.log == log) & (entries.c.position >= self._length)
        query = sa.select(entries.c.position, entries.c.body).where(unseen).order_by(entries.c.position)
        for position, body in connection.execute(query).all():
            try:
                self._apply(_decode(json.loads(body)))
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                place = f"Entry {position} of the conversation {self.id!r} in {self._database.name}"
                raise StorageError(f"{place} is damaged, or too new: {error}") from error
            self._length = position + 1


def list_conversations(
    database: Database, user: str, limit: int | None, offset: int = 0, search: str = ""
) -> list[Conversation]:
    """A user's conversations, the most recent first. With `search`, those in which each of its words was said."""
    if offset < 0 or (limit is not None and limit < 0):
        raise ArgumentError("Storage.conversations", ["limit and offset must be 0 or more"])
    query = sa.select(conversations).filter_by(owner=user).order_by(conversations.c.updated.desc(), conversations.c.id)
    words = search.casefold().split()
    with database.transaction() as connection:
        if words:
            matching = _matching(connection, connection.execute(query).all(), words)
            rows: Sequence[sa.Row[Any]] = list(islice(islice(matching, offset, None), limit))
        else:
            rows = connection.execute(query.offset(offset).limit(limit)).all()
    return [
        Conversation(row.id, json.loads(row.title or '""'), datetime.fromtimestamp(row.updated, UTC)) for row in rows
    ]


def _matching(connection: sa.Connection, rows: Sequence[sa.Row[Any]], words: list[str]) -> Iterator[sa.Row[Any]]:
    """The text is stored as ASCII JSON, so the database cannot compare it without regard to case."""
    is_spoken = sa.or_(*(entries.c.body.startswith(start) for start in _SPOKEN))
    query = sa.select(entries.c.body).where(entries.c.log == sa.bindparam("log"), is_spoken)
    for row in rows:
        bodies = connection.scalars(query, {"log": row.log})
        said = "\n".join(Message.from_openai(json.loads(body)["message"]).text for body in bodies).casefold()
        if all(word in said for word in words):
            yield row


def delete_conversation(database: Database, user: str, id: str) -> bool:
    with database.transaction() as connection:
        log = connection.scalar(sa.select(conversations.c.log).filter_by(owner=user, id=id).with_for_update())
        deleted = connection.execute(sa.delete(conversations).filter_by(owner=user, id=id, log=log)).rowcount
        connection.execute(sa.delete(entries).filter_by(log=log))
    return deleted > 0


def _encode(entry: Entry) -> str:
    if not isinstance(entry, Message):
        return json.dumps({"kind": _KIND_NAMES[type(entry)], **vars(entry), "version": _ENTRY_VERSION})
    own = {name: getattr(entry, name) for name in _BEYOND_OPENAI if getattr(entry, name) is not None}
    return json.dumps({"kind": "message", "message": entry.to_openai(), **own, "version": _ENTRY_VERSION})


def _decode(fields: dict[str, Any]) -> Entry:
    version = fields.pop("version", 1)
    if version > _ENTRY_VERSION:
        raise ValueError(f"a newer release wrote it in version {version}, and this one reads up to {_ENTRY_VERSION}")
    kind = fields.pop("kind")
    return Message.from_openai(**fields) if kind == "message" else _KINDS[kind](**fields)
