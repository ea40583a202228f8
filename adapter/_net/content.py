"""A request's body: bytes, or large files that are read only as they are sent."""

from __future__ import annotations

import io
import os
import threading
import weakref
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeAlias

from adapter._flow import in_thread
from adapter._fork import PerProcess
from adapter.errors import NetworkError

_HELD_IN_MEMORY = 4 * 2**20
_PIECE = 2**20
# Calls that run at once may send the same open file, which has one position.
_seeking = PerProcess(threading.RLock)


class _FileRange(NamedTuple):
    file: Any
    start: int
    size: int

    def pieces(self) -> Iterator[bytes]:
        position, end = self.start, self.start + self.size
        while position < end:
            piece = self._read(position, min(_PIECE, end - position))
            position += len(piece)
            yield piece

    def _read(self, position: int, size: int) -> bytes:
        """The file is left where it was, so that a call that follows a failed one sends all of it."""
        try:
            with _keeping_position(self.file):
                self.file.seek(position)
                piece: bytes = self.file.read(size)
        except (OSError, ValueError) as error:
            raise NetworkError(f"The file to upload could not be read to its end: {error}") from error
        if not piece:
            raise NetworkError("The file to upload became shorter while it was sent")
        return piece


class StreamedBody:
    """Bytes and parts of open files, in order. It can be read any number of times, as a retry or a redirect needs.

    `len()` is its size, iterating gives it a piece at a time, and `bytes()` reads all of it into memory.
    """

    def __init__(self, parts: Iterable[bytes | _FileRange], sources: Iterable[StreamedBody] = ()) -> None:
        self._parts = tuple(parts)
        self._sources = tuple(sources)  # A temporary file is closed when the body that made it is collected.

    def __len__(self) -> int:
        return sum(len(part) if isinstance(part, bytes) else part.size for part in self._parts)

    def __iter__(self) -> Iterator[bytes]:
        for part in self._parts:
            if isinstance(part, bytes):
                yield part
            else:
                yield from part.pieces()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pieces = iter(self)
        while (piece := await in_thread(next, pieces, None)) is not None:
            yield piece

    def __bytes__(self) -> bytes:
        return b"".join(self)

    def __deepcopy__(self, memo: object) -> StreamedBody:
        return self

    def __repr__(self) -> str:
        return f"<{len(self):,} bytes>"

    def outline(self) -> bytes:
        """The body for people to look at, with each file's size in place of its content."""
        shown = (part if isinstance(part, bytes) else f"<{part.size:,} bytes>".encode() for part in self._parts)
        return b"".join(shown)


Content: TypeAlias = bytes | StreamedBody


def content_of(file: Any) -> Content:
    """What is left to read of an open file. A small file is read now, and a large one must stay open until it is sent.

    The file is left where it was, so that a call after a check or a preview does not send an empty one.

    Raises:
        OSError, ValueError: The file cannot be read.
    """
    if not (hasattr(file, "seekable") and file.seekable()):
        return _spooled(file)
    with _keeping_position(file) as start:
        end = _end_of(file)
        if end - start > _HELD_IN_MEMORY and _seeks_cheaply(file, end):
            return StreamedBody([_FileRange(file, start, end - start)])
        file.seek(start)
        if end - start > _HELD_IN_MEMORY:
            return _spooled(file)
        return _as_bytes(file.read())


def joined(pieces: Iterable[Content]) -> Content:
    """The pieces one after another, which are plain bytes unless one of them is streamed."""
    parts: list[bytes | _FileRange] = []
    streamed = []
    for piece in pieces:
        if isinstance(piece, StreamedBody):
            streamed.append(piece)
            parts += piece._parts
        else:
            parts.append(piece)
    if streamed:
        return StreamedBody(parts, streamed)
    return b"".join(part for part in parts if isinstance(part, bytes))


@contextmanager
def _keeping_position(file: Any) -> Iterator[int]:
    with _seeking.get():
        position = file.tell()
        try:
            yield position
        finally:
            file.seek(position)


def _seeks_cheaply(file: Any, end: int) -> bool:
    """A compressed file is unpacked from its start for each step back."""
    with suppress(AttributeError, OSError):
        return isinstance(file, io.BytesIO) or os.fstat(file.fileno()).st_size == end
    return False


def _end_of(file: Any) -> int:
    """0 where it cannot be known: in text, which is still to be encoded, and in files such as those under /proc."""
    if isinstance(file, io.TextIOBase) or isinstance(file.read(0), str):
        return 0
    try:
        file.seek(0, os.SEEK_END)
    except OSError:
        return 0
    return int(file.tell())


def _spooled(pipe: Any) -> Content:
    """What cannot be read again, such as a pipe, is kept in a temporary file if it is long."""
    import tempfile

    if not issubclass(type(pipe), io.IOBase):  # Its `read` may take no size.
        return _as_bytes(pipe.read())
    spool = tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY)  # noqa: SIM115 (it lives as long as the body)
    try:
        while piece := pipe.read(_PIECE):
            spool.write(_as_bytes(piece))
        spool.seek(0)
        content = content_of(spool)
    except BaseException:
        spool.close()
        raise
    if isinstance(content, bytes):
        spool.close()
    else:
        weakref.finalize(content, spool.close)
    return content


def _as_bytes(read: Any) -> bytes:
    return read.encode() if isinstance(read, str) else bytes(read)
