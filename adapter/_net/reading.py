"""A reply's body, unpacked a bounded piece at a time."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from adapter._flow import Emit, Flow, callback
from adapter._net.messages import Deadline, RawResponse
from adapter.errors import LimitExceeded, NetworkError

_PIECE = 2**20
_ZLIB_ENCODINGS = frozenset({"gzip", "x-gzip", "deflate"})


def read_body(
    response: RawResponse, deadline: Deadline, limit: int, setting: str = "max_response_bytes"
) -> Flow[bytes]:
    """The whole body. The reply is closed afterwards, whatever happens."""
    pieces: list[bytes] = []

    def keep(piece: bytes) -> tuple[()]:
        pieces.append(piece)
        return ()

    yield from read_pieces(response, deadline, limit, setting, keep)
    content = b"".join(pieces)
    if _ends_with_its_connection(response) and _is_unfinished_json(content, response.headers.get("content-type", "")):
        raise NetworkError(f"The reply to {response.request} was cut off: the connection closed inside its JSON")
    return content


def in_memory(response: RawResponse, content: bytes) -> RawResponse:
    """A reply whose body has been read, made readable once more."""
    again = replace(response, read=callback(next, iter([content]), None), close=callback(lambda: None))
    again.headers.pop("content-encoding", None)
    return again


def read_pieces(
    response: RawResponse, deadline: Deadline, limit: int, setting: str, take: Callable[[bytes], Iterable[Any]]
) -> Flow[None]:
    """Hand each piece to `take`, and emit what that returns. The reply is closed afterwards, whatever happens."""
    try:
        if _declares_more_than(response, limit):
            raise _too_large(response, setting, limit)
        decoder = _Decompressor(response)
        sent = unpacked = 0
        while (raw := (yield response.read)) is not None:
            sent += len(raw)
            for piece in decoder.feed(raw):
                unpacked += len(piece)
                if max(sent, unpacked) > limit:
                    raise _too_large(response, setting, limit)
                for item in take(piece):
                    yield Emit(item)
            deadline.remaining()
        decoder.finish()
    except GeneratorExit:  # No step can be yielded any more.
        raise
    except BaseException:
        yield response.close
        raise
    yield response.close


def download(response: RawResponse, deadline: Deadline) -> Flow[None]:
    """Emit the body's pieces, however many. The deadline bounds each wait for more, and not the whole."""

    def take(piece: bytes) -> Iterator[bytes]:
        if piece:
            yield piece
            deadline.restart()

    return read_pieces(response, deadline, sys.maxsize, "max_response_bytes", take)


def _declares_more_than(response: RawResponse, limit: int) -> bool:
    declared = response.headers.get("content-length", "")
    if response.request.method == "HEAD" or response.status in (204, 304):
        return False
    return declared.isascii() and declared.isdigit() and (len(declared) > 18 or int(declared) > limit)


def _ends_with_its_connection(response: RawResponse) -> bool:
    """With no length and no chunks, HTTP cannot tell a whole body from one that was cut off."""
    return "content-length" not in response.headers and "transfer-encoding" not in response.headers


def _is_unfinished_json(content: bytes, content_type: str) -> bool:
    """Whether this is the start of a JSON value, or of the last of several lines of JSON, without its end."""
    name = content_type.partition(";")[0].lower()
    if name and "json" not in name:
        return False
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    if name.endswith(("ndjson", "jsonl", "jsonlines", "json-seq")):
        content = content.rpartition(b"\n")[2].lstrip(b"\x1e")
    if not content.startswith((b"{", b"[", b'"')):
        return False
    try:
        from_json(content, cache_strings=False)
    except ValueError as error:
        return str(error).startswith("EOF while parsing")
    return False


def _too_large(response: RawResponse, setting: str, limit: int) -> LimitExceeded:
    return LimitExceeded(f"The reply to {response.request} is too large", setting, limit)


class _Decompressor:
    def __init__(self, response: RawResponse) -> None:
        self._request = response.request
        self._encoding = response.headers.get("content-encoding", "").strip().lower()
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
        else:  # None, `identity`, or a charset in the wrong header.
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
                self._inflater = zlib.decompressobj(self._window_bits(raw))
            while len(piece := self._inflater.decompress(raw, _PIECE)) == _PIECE and not self._inflater.eof:
                yield piece
                raw = self._inflater.unconsumed_tail
            yield piece
            raw = self._inflater.unused_data
        yield b""

    def _window_bits(self, start: bytes) -> int:
        """Some servers send `deflate` without the zlib header that the standard asks for."""
        has_header = start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0
        if self._encoding == "deflate" and not has_header:
            return -zlib.MAX_WBITS
        return zlib.MAX_WBITS | 32
