"""The way in to stored conversations and memories. SQLAlchemy is imported only when one is opened."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Self

import click

from adapter._models.embeddings.embedder import DEFAULT, EmbedderChoice, resolve_embedder
from adapter.chat._history import DEFAULT_BUDGET
from adapter.errors import ModelError, StorageError, needs_extra

if TYPE_CHECKING:
    from adapter.chat._storage.history import Conversation, StoredHistory
    from adapter.chat._storage.memory import Memory

_MAX_NAME_LENGTH = 255


class Storage:
    """A database of conversations and memories. It needs the extra `storage`.

    All that it holds belongs to a `user`, and no other user's name reaches it. Threads and forked processes may share
    it. A database from an earlier release is brought up to date when it is opened.

    Args:
        location: An SQLite file or a `postgresql://` URL. By default, a file in the user's application folder.

    Raises:
        StorageError: The database cannot be opened, or a later release wrote it. Every method raises this error when
            the database fails.
    """

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        with needs_extra("storage"):
            from adapter.chat._storage.database import Database

        usual = os.path.join(click.get_app_dir("openapi-plugin-adapter"), "storage.db")
        self._database = Database(usual if location is None else location)

    def __repr__(self) -> str:
        return f"<Storage {self._database.name}>"

    def history(self, id: str, *, user: str = "", budget: int = DEFAULT_BUDGET) -> StoredHistory:
        """A stored conversation, to give to `Chat(history=...)`. It exists from its first message on.

        Args:
            id: The conversation's name among this user's.
            user: Whose it is.
            budget: How much of it a model is shown, as for `ChatHistory`.
        """
        from adapter.chat._storage.history import StoredHistory

        return StoredHistory(self._database, _checked("user", user), _checked("id", id), budget)

    def conversations(
        self, *, user: str = "", limit: int | None = None, offset: int = 0, search: str = ""
    ) -> list[Conversation]:
        """A user's conversations, the most recent first.

        Args:
            user: Whose to list.
            limit: The most to return. By default, all.
            offset: How many to skip.
            search: Words that must each occur, in any case, in what the user or the model said.
        """
        from adapter.chat._storage.history import list_conversations

        return list_conversations(self._database, _checked("user", user), limit, offset, search)

    def delete(self, id: str, *, user: str = "") -> bool:
        """Delete a conversation for good, and say whether it was there.

        Args:
            id: The conversation's name among this user's.
            user: Whose it is.
        """
        from adapter.chat._storage.history import delete_conversation

        return delete_conversation(self._database, _checked("user", user), _checked("id", id))

    def memory(self, *, user: str = "", embedder: EmbedderChoice = DEFAULT) -> Memory:
        """A user's memories: texts that are saved, and recalled by meaning.

        Args:
            user: Whose they are.
            embedder: The embedding model, chosen as for `ActionPlanner`, whose loaded model it shares.

        Raises:
            ModelError: `embedder` names no model.
        """
        from adapter.chat._storage.memory import Memory

        if (resolved := resolve_embedder(embedder)) is None:
            raise ModelError("Memories are recalled by meaning, so they need an embedder")
        return Memory(self._database, _checked("user", user), resolved)

    def close(self) -> None:
        """Close this process's connections to the database."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked(what: str, name: str) -> str:
    """`name`, if both databases keep it exactly."""
    if not isinstance(name, str) or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise StorageError(f"The {what} must be printable text of at most {_MAX_NAME_LENGTH} characters: {name!r:.80}")
    return name
