"""A request for people to look at."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, cast

from adapter._net.messages import PreparedRequest
from adapter._net.redaction import MASK, redact
from adapter._wire.styles import escaped

if TYPE_CHECKING:
    import httpx

_ALWAYS_THE_SAME = frozenset({"host", "user-agent", "accept-encoding", "content-length"})


def as_text(request: PreparedRequest) -> str:
    """The request line, the headers and the body, with secrets masked."""
    headers = [f"{name}: {value}" for name, value in request.wire_headers() if name.lower() not in _ALWAYS_THE_SAME]
    target = request.target.replace(escaped(MASK), MASK) if request.secret_query else request.target
    lines = [f"{request.method} {request.origin}{target}", *redact(headers, request.secrets)]
    if request.body:
        try:
            lines += ["", request.body.decode()]
        except UnicodeDecodeError:
            lines += ["", _outline(request.body)]
    return "\n".join(lines)


def without_secrets_in_repr(request: PreparedRequest) -> httpx.Request:
    built: Any = request.to_httpx()
    built.__class__ = _discreet(built.__class__)
    built.headers.__class__ = _discreet(built.headers.__class__)
    built.secrets = built.headers.secrets = request.secrets
    return cast("httpx.Request", built)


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


@cache
def _discreet(base: Any) -> Any:
    return type(
        base.__name__, (base,), {"__repr__": lambda self: redact(base.__repr__(self), getattr(self, "secrets", ()))}
    )
