"""Each user's tokens, and whatever else a server must keep secret between requests, encrypted in the database."""

from __future__ import annotations

import json
import os
import time
from typing import Any

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from adapter.chat._storage.database import Database, tokens
from adapter.errors import StorageError

_FORMAT = b"\x01"
_NONCE_BYTES = 12
_SHORTEST_KEY = 32
_KEY_CHECK = "key check"


class EncryptedStore:
    """Texts by user and name, for good or for some seconds. Any number of processes may share them.

    A row holds the format's version, a nonce, and the text under AES-256-GCM. Its user and name are authenticated
    with it, so a row that is copied to another user cannot be read.

    Raises:
        StorageError: The key is too short, or is not the one that this database was first used with.
    """

    def __init__(self, database: Database, key: str) -> None:
        if len(key) < _SHORTEST_KEY:
            raise StorageError(f"The key needs {_SHORTEST_KEY} characters or more: make one with openssl rand -hex 32")
        self._database = database
        self._cipher = AESGCM(HKDF(SHA256(), 32, None, b"adapter tokens").derive(key.encode(errors="surrogatepass")))
        self.add("", _KEY_CHECK, "")
        self.check()

    def check(self) -> None:
        """Raise `StorageError` unless the database answers, and the key opens it."""
        self.get("", _KEY_CHECK)

    def get(self, user: str, name: str) -> str | None:
        """The text, unless there is none or its time is over."""
        with self._database.transaction() as connection:
            encrypted = _read(connection, user, name)
        return None if encrypted is None else self._decrypted(user, name, encrypted)

    def put(self, user: str, name: str, text: str, seconds: float | None = None) -> None:
        """Keep the text in place of any other."""
        row = self._row(user, name, text, seconds)
        insert = self._database.insert(tokens).values(row)
        with self._database.transaction() as connection:
            _delete_expired(connection)
            connection.execute(insert.on_conflict_do_update(index_elements=tokens.primary_key, set_=row))

    def add(self, user: str, name: str, text: str, seconds: float | None = None) -> bool:
        """Keep the text unless there is one, and say whether it was kept. Of callers that race, one succeeds."""
        row = self._row(user, name, text, seconds)
        insert = self._database.insert(tokens).values(row)
        insert = insert.on_conflict_do_update(
            index_elements=tokens.primary_key, set_=row, where=tokens.c.expires <= time.time()
        )
        with self._database.transaction() as connection:
            return connection.execute(insert.execution_options(preserve_rowcount=True)).rowcount == 1

    def take(self, user: str, name: str) -> str | None:
        """Delete the text and return it. Of callers that race, one gets it."""
        with self._database.transaction() as connection:
            encrypted = _read(connection, user, name)
            if encrypted is None:
                return None
            deleted = connection.execute(sa.delete(tokens).filter_by(owner=user, name=name, encrypted=encrypted))
        return self._decrypted(user, name, encrypted) if deleted.rowcount else None

    def _row(self, user: str, name: str, text: str, seconds: float | None) -> dict[str, Any]:
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = _FORMAT + nonce + self._cipher.encrypt(nonce, text.encode(), _label(user, name))
        expires = None if seconds is None else time.time() + seconds
        return {"owner": user, "name": name, "encrypted": encrypted, "expires": expires}

    def _decrypted(self, user: str, name: str, encrypted: bytes) -> str:
        if encrypted[:1] != _FORMAT:
            raise StorageError(f"{self._database.name} holds tokens in a later format: upgrade the package")
        nonce, body = encrypted[1 : 1 + _NONCE_BYTES], encrypted[1 + _NONCE_BYTES :]
        try:
            return self._cipher.decrypt(nonce, body, _label(user, name)).decode()
        except (InvalidTag, ValueError):
            raise StorageError(
                f"The key does not open the tokens in {self._database.name}. Give the key that they were stored with, "
                f"or empty the table {tokens.name}, after which every user connects again"
            ) from None


def _label(user: str, name: str) -> bytes:
    return json.dumps([user, name]).encode()


def _read(connection: sa.Connection, user: str, name: str) -> bytes | None:
    is_current = tokens.c.expires.is_(None) | (tokens.c.expires > time.time())
    query = sa.select(tokens.c.encrypted).filter_by(owner=user, name=name).where(is_current)
    encrypted: bytes | None = connection.scalar(query)
    return encrypted


def _delete_expired(connection: sa.Connection) -> None:
    # Rows that another worker is deleting are skipped, so that no two wait for each other.
    expired = sa.select(tokens.c.owner, tokens.c.name).where(tokens.c.expires <= time.time())
    key = sa.tuple_(tokens.c.owner, tokens.c.name)
    connection.execute(sa.delete(tokens).where(key.in_(expired.with_for_update(skip_locked=True))))
