"""The tables, their version, and a connection whose failures are `StorageError`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from adapter._fork import PerProcess
from adapter.errors import StorageError, needs_extra

VERSION = 2
_SECONDS_TO_WAIT_FOR_A_LOCK = 60
_SCHEMA_LOCK = 0x61646170

# Text that users and models wrote is kept as ASCII JSON: PostgreSQL takes no NUL, and no driver half a surrogate pair.
metadata = sa.MetaData()
schema = sa.Table("adapter_schema", metadata, sa.Column("version", sa.Integer, nullable=False))
conversations = sa.Table(
    "adapter_conversations",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("log", sa.String(32), nullable=False),
    sa.Column("length", sa.BigInteger, nullable=False),
    sa.Column("title", sa.Text),
    sa.Column("updated", sa.Double, nullable=False),
)
entries = sa.Table(
    "adapter_entries",
    metadata,
    sa.Column("log", sa.String(32), primary_key=True),
    sa.Column("position", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)
memory_owners = sa.Table(
    "adapter_memory_owners",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("last_id", sa.BigInteger, nullable=False),
)
memories = sa.Table(
    "adapter_memories",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("digest", sa.String(64), nullable=False),
    sa.Column("saved", sa.Double, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("embedder", sa.Text, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("owner", "digest"),
)
tokens = sa.Table(
    "adapter_tokens",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("encrypted", sa.LargeBinary, nullable=False),
    sa.Column("expires", sa.Double, index=True),
)


def _add_tokens(connection: sa.Connection) -> None:
    tokens.create(connection, checkfirst=True)


# Each takes a database from the version that it is listed under to the next.
_MIGRATIONS = {1: _add_tokens}


class Database:
    """An SQLite file or a PostgreSQL database, with the tables in place."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        url = _url(os.fspath(location))
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database if self._is_sqlite else url.set(query={}))
        self.file: str | None = None
        if self._is_sqlite:
            with self._failures():
                url = _with_file(url)
            self.file = url.database
        # A forked worker that used its parent's connection would read another's rows from it.
        self._engines = PerProcess(lambda: _open_sqlite(url) if self._is_sqlite else _open_postgresql(url))
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self._failures(), self._engines.get().begin() as connection:
            yield connection

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that can say what to do on a conflict."""
        return sqlite.insert(table) if self._is_sqlite else postgresql.insert(table)

    def upsert_row(
        self, connection: sa.Connection, table: sa.Table, row: dict[str, Any], changes: dict[str, Any]
    ) -> sa.Row[Any]:
        """Insert `row` or else make `changes` to it, and return it. Other writers of that row wait for the commit."""
        insert = self.insert(table).values(row)
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes))
        # SQLite has RETURNING only from 3.35 on.
        key = {column.name: row[column.name] for column in table.primary_key}
        return connection.execute(sa.select(table).filter_by(**key)).one()

    def close(self) -> None:
        engine = self._engines.peek()
        if engine is not None:
            engine.dispose()

    def _prepare(self) -> None:
        """Create the tables, or bring those of an earlier release up to date, in one transaction."""
        with self.transaction() as connection:
            version = _version_of(connection)
        if version is None or version in _MIGRATIONS:
            with self.transaction() as connection:
                # Several processes may get here at once.
                lock = "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})"
                connection.exec_driver_sql(lock)
                version = _migrate(connection)
        if version != VERSION:
            raise StorageError(f"{self.name} has schema version {version}, and this release reads up to {VERSION}")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StorageError(f"Cannot use the database {self.name}: {cause}") from error


def _version_of(connection: sa.Connection) -> int | None:
    if not sa.inspect(connection).has_table(schema.name):
        return None
    version: int | None = connection.scalar(sa.select(schema))
    return version


def _migrate(connection: sa.Connection) -> int:
    version = _version_of(connection)
    if version is None:
        metadata.create_all(connection)
        connection.execute(sa.insert(schema).values(version=VERSION))
        return VERSION
    while version in _MIGRATIONS:
        _MIGRATIONS[version](connection)
        version += 1
        connection.execute(sa.update(schema).values(version=version))
    return version


def _url(location: str) -> sa.URL:
    if "://" not in location:
        return sa.URL.create("sqlite", database=location and os.path.expanduser(location))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise StorageError("The database URL should look like postgresql://user:password@host/name") from None
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise StorageError(f"Storage takes an SQLite file or a postgresql:// URL, not {url.drivername}://")
    return url


def _with_file(url: sa.URL) -> sa.URL:
    """The URL with an absolute path, at which there is now a file that only its owner can read."""
    if url.database in (None, "", ":memory:"):
        raise StorageError("Storage needs a file. A plain ChatHistory keeps a conversation in memory")
    path = Path(str(url.database)).absolute()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    return url.set(database=str(path))


def _open_sqlite(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, connect_args={"timeout": _SECONDS_TO_WAIT_FOR_A_LOCK}, hide_parameters=True)
    # What is forgotten must not linger in the file's free pages.
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA secure_delete = ON"))
    return engine


def _open_postgresql(url: sa.URL) -> sa.Engine:
    url = url.set(query={"connect_timeout": "10", **url.query})
    with needs_extra("postgresql"):
        return sa.create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED", hide_parameters=True)
