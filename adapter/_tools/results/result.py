"""What a model is given in answer to a call."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any, NamedTuple

from adapter.errors import AdapterError


class File(NamedTuple):
    """An image or a small document that a reply consists of."""

    content: bytes
    media_type: str
    name: str | None = None

    @property
    def base64(self) -> str:
        return b64encode(self.content).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class Result:
    """The answer to one call. `text` is complete by itself, and the rest is for hosts that can use more."""

    text: str
    failed: bool = False
    files: tuple[File, ...] = ()
    structured: Any = None
    """The JSON value that `text` spells, or None where it is plain text."""
    body: Any = None
    """The whole reply or error body, with secrets masked."""
    status: int | None = None
    next: dict[str, Any] | None = None
    """The call that gives what follows, as `text` states it."""
    error: AdapterError | None = None
    """Why it failed."""
    maybe_sent: bool = False
    """It failed, but may have taken effect."""
    next_page: dict[str, Any] | None = None
    """The call that gives the page after `body`, for whoever is shown all of that."""
    remarks: tuple[str, ...] = ()
    """What the status and headers add to `body`, in words."""
