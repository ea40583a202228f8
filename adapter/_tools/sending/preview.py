"""A request for people to look at."""

from adapter._net.content import StreamedBody
from adapter._net.messages import PreparedRequest
from adapter._net.redaction import MASK, redact
from adapter._wire.styles import escaped

_ALWAYS_THE_SAME = frozenset({"host", "user-agent", "accept-encoding", "content-length"})


def as_text(request: PreparedRequest) -> str:
    """The request line, the headers and the body, with secrets masked."""
    headers = [f"{name}: {value}" for name, value in request.wire_headers() if name.lower() not in _ALWAYS_THE_SAME]
    target = request.target.replace(escaped(MASK), MASK) if request.secret_query else request.target
    lines = [f"{request.method} {request.origin}{target}", *redact(headers, request.secrets)]
    body = request.body.outline() if isinstance(request.body, StreamedBody) else request.body
    if body:
        try:
            lines += ["", body.decode()]
        except UnicodeDecodeError:
            lines += ["", _outline(body)]
    return "\n".join(lines)


def _outline(body: bytes) -> str:
    """A multipart body's text, with each run of other bytes counted rather than shown."""
    pieces = []
    for piece in body.split(b"\r\n"):
        try:
            pieces.append(piece.decode())
        except UnicodeDecodeError:
            if pieces[-1:] != ["<binary data>"]:
                pieces.append("<binary data>")
    return "\n".join([*pieces, f"<{len(body):,} bytes in all>"])
