"""A chat history that is an append-only log in the database."""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from adapter.chat._history import ChatHistory, Claim, Entry, Reset, Summary
from adapter.chat._message import Message
from adapter.chat._storage.database import Database, conversations, entries
from adapter.errors import StorageError

_TITLE_LENGTH = 80
_BEYOND_OPENAI = ("outcome", "request", "status", "body")
_KINDS: dict[str, type[Entry]] = {"claim": Claim, "summary": Summary, "reset": Reset}


@dataclass(frozen=True)
class Conversation:
    """A line in a list of conversations. The title is the start of the user's first message."""

    id: str
    title: str
    updated: datetime


class StoredHistory(ChatHistory):
    """Each message is committed before `add` returns. Any number of processes may hold the same conversation."""

    def __init__(self, database: Database, user: str, id: str, budget: int) -> None:
        super().__init__(budget=budget)
        self.user, self.id = user, id
        self._database, self._lock = database, threading.Lock()
        self._log: str | None = None
        self._length = 0
        self.refresh()

    def refresh(self) -> None:
        with self._lock, self._database.transaction() as connection:
            query = sa.select(conversations.c.log).filter_by(owner=self.user, id=self.id)
            self._catch_up(connection, connection.scalar(query))

    def _record(self, added: Sequence[Entry]) -> bool:
        with self._lock:
            with self._database.transaction() as connection:
                row = connection.execute(self._lengthen(added)).one()
                self._catch_up(connection, row.log)
                if any(map(self._is_too_late, added)):
                    connection.rollback()
                    return False
                rows = [
                    {"log": row.log, "position": position, "body": _encode(entry)}
                    for position, entry in enumerate(added, row.length - len(added))
                ]
                connection.execute(sa.insert(entries), rows)
            self._length = row.length
            return super()._record(added)

    def _lengthen(self, added: Sequence[Entry]) -> sa.Executable:
        said = (entry.text for entry in added if isinstance(entry, Message) and entry.role == "user")
        title = next((json.dumps(" ".join(text[:1000].split())[:_TITLE_LENGTH]) for text in said), None)
        row = {"log": uuid.uuid4().hex, "length": len(added), "title": title, "updated": time.time()}
        changes = {
            "length": conversations.c.length + len(added),
            "title": sa.func.coalesce(conversations.c.title, title),
            "updated": row["updated"],
        }
        return self._database.upsert(conversations, {"owner": self.user, "id": self.id, **row}, changes)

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
                raise StorageError(f"{place} is damaged: {error}") from error
            self._length = position + 1


def list_conversations(database: Database, user: str, limit: int | None) -> list[Conversation]:
    query = sa.select(conversations).filter_by(owner=user).order_by(conversations.c.updated.desc()).limit(limit)
    with database.transaction() as connection:
        return [
            Conversation(row.id, json.loads(row.title or '""'), datetime.fromtimestamp(row.updated, UTC))
            for row in connection.execute(query)
        ]


def delete_conversation(database: Database, user: str, id: str) -> bool:
    with database.transaction() as connection:
        log = connection.scalar(sa.delete(conversations).filter_by(owner=user, id=id).returning(conversations.c.log))
        connection.execute(sa.delete(entries).filter_by(log=log))
    return log is not None


def _encode(entry: Entry) -> str:
    if isinstance(entry, Message):
        own = {name: value for name in _BEYOND_OPENAI if (value := getattr(entry, name)) is not None}
        return json.dumps({"kind": "message", "message": entry.to_openai(), **own})
    return json.dumps({"kind": type(entry).__name__.lower(), **vars(entry)})


def _decode(fields: dict[str, Any]) -> Entry:
    kind = fields.pop("kind")
    return Message.from_openai(**fields) if kind == "message" else _KINDS[kind](**fields)
