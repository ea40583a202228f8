"""Migrations, forks and the encrypted store, on both databases."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from adapter import Storage, StorageError
from adapter.chat._storage.database import tokens
from adapter.chat._storage.tokens import EncryptedStore
from tests.storage.test_storage import execute, location, storage

__all__ = ["location", "storage"]
KEY = "k" * 32


def emb(texts):
    return [[text.count("tea") + 0.01, text.count("cat") + 0.01] for text in texts]


def restore_version_1(location):
    """The dumps are of databases that release 0.1.0 wrote."""
    if "://" not in location:
        Path(location).parent.mkdir()
    dump = Path(__file__).parent / "version_1" / ("postgresql.sql" if "://" in location else "sqlite.sql")
    for statement in dump.read_text().split(";\n"):
        if statement.lstrip().startswith(("CREATE", "INSERT", "ALTER")):
            execute(location, statement)


def test_version_1_is_migrated_whole_though_several_open_it_at_once(location):
    restore_version_1(location)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Storage(location).close(), range(4)))
    with Storage(location) as storage:
        assert [message.text for message in storage.history("trip", user="ann")] == ["Book a train", "Done"]
        memory = storage.memory(user="ann", embedder=emb)
        assert memory.recall("cat", 1)[0].text == "has a cat"
        assert memory.save("new") == 3
        store = EncryptedStore(storage._database, KEY)
        store.put("ann", "token", "secret")
        assert store.get("ann", "token") == "secret"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_each_read_their_own_rows(storage):
    users = ["ann", "bob", "cy"]
    for user in users:
        storage.history(f"of {user}", user=user).add_user("hello")

    def reads_own(user):
        return all([each.id for each in storage.conversations(user=user)] == [f"of {user}"] for _ in range(100))

    children = []
    for user in users[1:]:
        children.append(os.fork())
        if children[-1] == 0:
            status = 1
            try:
                status = 0 if reads_own(user) else 1
                storage.close()
            finally:
                os._exit(status)
    assert reads_own("ann")
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
    assert reads_own("ann")


def test_a_text_is_encrypted_and_opens_only_for_its_user_and_key(storage):
    store = EncryptedStore(storage._database, KEY)
    store.put("ann", "token", "old")
    store.put("ann", "token", "s3cret")
    assert (store.get("ann", "token"), store.get("bob", "token")) == ("s3cret", None)
    with storage._database.transaction() as connection:
        row = connection.execute(sa.select(tokens).filter_by(owner="ann")).one()
        connection.execute(sa.insert(tokens).values({**row._mapping, "owner": "bob"}))
    assert b"s3cret" not in row.encrypted
    with pytest.raises(StorageError, match="does not open"):
        store.get("bob", "token")
    with pytest.raises(StorageError, match="does not open"):
        EncryptedStore(storage._database, "x" * 32)
    with pytest.raises(StorageError, match="32 characters"):
        EncryptedStore(storage._database, "short")


def test_of_callers_that_race_one_adds_and_one_takes(storage):
    store = EncryptedStore(storage._database, KEY)
    with ThreadPoolExecutor(8) as pool:
        for name in "abcde":
            assert sum(pool.map(store.add, ["ann"] * 8, name * 8, "x" * 8, [60] * 8)) == 1
            assert list(filter(None, pool.map(store.take, ["ann"] * 8, name * 8))) == ["x"]


def test_a_text_whose_time_is_over_is_gone(storage):
    store = EncryptedStore(storage._database, KEY)
    store.put("ann", "lock", "old", -1)
    assert store.take("ann", "lock") is None
    assert store.add("ann", "lock", "new", -1)
    store.put("ann", "kept", "")
    with storage._database.transaction() as connection:
        assert connection.scalars(sa.select(tokens.c.name).filter_by(owner="ann")).all() == ["kept"]
