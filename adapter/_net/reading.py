"""A reply's body, unpacked a bounded piece at a time."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from adapter._flow import Emit, Flow
from adapter._net.messages import Deadline, RawResponse
from adapter.errors import LimitExceeded, NetworkError

_PIECE = 2**20
_ZLIB_ENCODINGS = frozenset({"gzip", "x-gzip", "deflate"})


def read_body(
    incoming: RawResponse, deadline: Deadline, limit: int, setting: str = "max_response_bytes"
) -> Flow[bytes]:
    """The whole body. The reply is closed afterwards, whatever happens."""
    pieces: list[bytes] = []
    yield from read_pieces(incoming, deadline, limit, setting, lambda piece: pieces.append(piece) or ())  # type: ignore[func-returns-value]
    return b"".join(pieces)


def read_pieces(
    incoming: RawResponse, deadline: Deadline, limit: int, setting: str, take: Callable[[bytes], Iterable[Any]]
) -> Flow[None]:
    """Hand each piece to `take`, and emit what that returns."""
    try:
        has_body = incoming.request.method != "HEAD" and incoming.status not in (204, 304)
        declared = incoming.headers.get("content-length", "")
        if has_body and declared.isascii() and declared.isdigit() and (len(declared) > 18 or int(declared) > limit):
            raise _too_large(incoming, setting, limit)
        unpacker = _Unpacker(incoming) if "content-encoding" in incoming.headers else None
        sent = unpacked = 0
        while (raw := (yield incoming.read)) is not None:
            sent += len(raw)
            for piece in unpacker.feed(raw) if unpacker else (raw,):
                unpacked += len(piece)
                if max(sent, unpacked) > limit:
                    raise _too_large(incoming, setting, limit)
                for item in take(piece):
                    yield Emit(item)
            deadline.remaining()
        if unpacker:
            unpacker.finish()
    except GeneratorExit:
        raise
    except BaseException:
        yield incoming.close
        raise
    yield incoming.close


def download(response: RawResponse, deadline: Deadline) -> Flow[None]:
    """Emit the body's pieces, however many. The deadline bounds each wait for more, and not the whole."""

    def take(piece: bytes) -> Iterator[bytes]:
        if piece:
            yield piece
            deadline.restart()

    return read_pieces(response, deadline, sys.maxsize, "max_response_bytes", take)


def _too_large(incoming: RawResponse, setting: str, limit: int) -> LimitExceeded:
    return LimitExceeded(f"The reply to {incoming.request} is too large", setting, limit)


class _Unpacker:
    def __init__(self, incoming: RawResponse) -> None:
        self._request = incoming.request
        self._encoding = incoming.headers["content-encoding"].strip().lower()
        self._inflater: Any = None
        self._start = b""

    def feed(self, raw: bytes) -> Iterator[bytes]:
        if self._encoding in _ZLIB_ENCODINGS:
            try:
                yield from self._inflate(raw)
            except zlib.error as error:
                raise NetworkError(f"The reply to {self._request} is not valid {self._encoding}: {error}") from error
        elif self._encoding in ("br", "zstd", "compress") or "," in self._encoding:
            raise NetworkError(
                f"The reply to {self._request} is encoded as {self._encoding!r:.40}, which was not offered"
            )
        else:  # `identity`, or a charset in the wrong header.
            yield raw

    def finish(self) -> None:
        if self._start or (self._inflater is not None and not self._inflater.eof):
            raise NetworkError(f"The reply to {self._request} was cut off inside its {self._encoding} data")

    def _inflate(self, raw: bytes) -> Iterator[bytes]:
        while raw:
            if self._inflater is None or self._inflater.eof:  # gzip may have several members.
                self._start += raw if self._inflater is None else raw.lstrip(b"\0")
                if len(self._start) < 2:
                    break
                raw, self._start = self._start, b""
                # Some servers send `deflate` without the zlib header that the standard asks for.
                bare = self._encoding == "deflate" and (raw[0] & 0x0F != 8 or int.from_bytes(raw[:2]) % 31 != 0)
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS if bare else zlib.MAX_WBITS | 32)
            while len(piece := self._inflater.decompress(raw, _PIECE)) == _PIECE and not self._inflater.eof:
                yield piece
                raw = self._inflater.unconsumed_tail
            yield piece
            raw = self._inflater.unused_data
        yield b""
