"""What came of testing one operation."""

from dataclasses import dataclass
from typing import Literal

from adapter.errors import AdapterError


class ContractViolation(AdapterError, AssertionError):
    """A server's reply, or a request to the mock, breaks the description."""


class Untestable(Exception):
    """The operation cannot be tried. The message says why."""


@dataclass(frozen=True)
class Failure:
    """One broken promise. It holds no secret."""

    request: str
    """Which request showed it, in words."""
    place: str
    """`status`, `content type`, a header, or a place in the body."""
    expected: str
    got: str
    curl: str

    def __str__(self) -> str:
        facts = (f"{self.request}: {self.place}", f"expected: {self.expected}", f"got:      {self.got}", self.curl)
        return "\n  ".join(facts)


@dataclass(frozen=True)
class Outcome:
    """An operation has passed only if the server accepted a valid request and broke no promise."""

    name: str
    method: str
    path: str
    status: Literal["passed", "failed", "skipped"]
    requests: int = 0
    """How many were sent, those that made and removed items included."""
    failures: tuple[Failure, ...] = ()
    reason: str = ""
    """Why it was skipped."""
    notes: tuple[str, ...] = ()
    """What was left unchecked, or left behind."""
