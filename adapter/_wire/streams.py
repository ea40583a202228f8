"""A reply as items that are ready before it ends: server-sent events, JSON lines or bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from adapter._spec.model import essence, is_json, is_json_lines
from adapter._wire.replies import decode
from adapter.errors import NetworkError


@dataclass(frozen=True)
class ServerEvent:
    """One server-sent event."""

    data: str
    """Its `data` lines, joined by line breaks."""
    event: str = "message"
    """Its type."""
    id: str | None = None
    """The last id that the stream has given, in this event or an earlier one."""

    def json(self) -> Any:
        """`data` decoded, or `data` itself where it is not JSON."""
        return decode(self.data.encode(), "application/json")


class ByteItems:
    """Takes a body a piece at a time, and gives the items that each piece completes."""

    def feed(self, piece: bytes) -> Iterator[Any]:
        if piece:
            yield piece

    def finish(self) -> Iterator[Any]:
        yield from ()


class JsonLines(ByteItems):
    """One JSON value for each line."""

    def __init__(self, separator: bytes = b"\n") -> None:
        self._separator = separator
        self._unfinished: list[bytes] = []

    def feed(self, piece: bytes) -> Iterator[Any]:
        *ends, rest = piece.split(self._separator)
        for end in ends:
            line, self._unfinished = b"".join([*self._unfinished, end]), []
            yield from self._items(line)
        self._unfinished.append(rest)

    def finish(self) -> Iterator[Any]:
        line = b"".join(self._unfinished).strip()
        for item in self._items(line):
            if isinstance(item, str) and line.startswith((b"{", b"[")):
                raise NetworkError("The reply was cut off inside a line of JSON")
            yield item

    def _items(self, line: bytes) -> Iterator[Any]:
        if line := line.strip():
            yield decode(line, "application/json")


class ServerEvents(JsonLines):
    """As the HTML standard reads them: an event that the stream does not finish is dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._after_return = False
        self._data: list[str] = []
        self._event = ""
        self._id: str | None = None

    def feed(self, piece: bytes) -> Iterator[Any]:
        if piece:
            joined = piece.removeprefix(b"\n") if self._after_return else piece
            self._after_return = piece.endswith(b"\r")
            yield from super().feed(joined.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))

    def finish(self) -> Iterator[Any]:
        yield from ()

    def _items(self, line: bytes) -> Iterator[Any]:
        name, _, value = line.decode("utf-8-sig", "replace").partition(":")
        value = value.removeprefix(" ")
        if not line:
            if self._data:
                yield ServerEvent("\n".join(self._data), self._event or "message", self._id)
            self._data, self._event = [], ""
        elif name == "data":
            self._data.append(value)
        elif name == "event":
            self._event = value
        elif name == "id" and "\0" not in value:
            self._id = value


def items_for(content_type: str) -> ByteItems:
    """A new reader for a reply of this type."""
    name = essence(content_type)
    if name == "text/event-stream":
        return ServerEvents()
    if name.endswith("json-seq"):
        return JsonLines(b"\x1e")
    watches = is_json(name) and "stream=" in content_type
    return JsonLines() if is_json_lines(name) or watches else ByteItems()
