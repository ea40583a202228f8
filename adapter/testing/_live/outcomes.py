"""What came of testing one operation."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "skipped"]


class Untestable(Exception):
    """The operation cannot be tried. The message says why."""


@dataclass(frozen=True)
class Failure:
    """One way in which a server broke its description. It holds no secret."""

    request: str
    """Which request showed it, in words."""
    place: str
    """`status`, `content type`, a header, or a place in the body."""
    expected: str
    """What the description promises there."""
    got: str
    """What the server sent."""
    curl: str
    """A command that repeats the request, with `***` in the place of each secret."""

    def __str__(self) -> str:
        facts = (f"{self.request}: {self.place}", f"expected: {self.expected}", f"got:      {self.got}", self.curl)
        return "\n  ".join(facts)


@dataclass(frozen=True)
class Outcome:
    """The result of one operation's test."""

    name: str
    """The tool's name."""
    method: str
    """The operation's HTTP method."""
    path: str
    """The operation's path, as the description writes it."""
    status: Status
    """It has passed only if the server accepted a valid request, and there is no failure."""
    requests: int = 0
    """How many requests were sent, those that made and removed items included."""
    failures: tuple[Failure, ...] = ()
    """Each fault once, with the first request that showed it."""
    reason: str = ""
    """Why it was skipped."""
    notes: tuple[str, ...] = ()
    """What was left unchecked, or left behind."""
    advice: tuple[str, ...] = ()
    """What the author could improve, though it fails nothing. Operations that share a piece have the same words."""
    accepted: tuple[Failure, ...] = ()
    """The faults that do not count, because the baseline lists them."""
    left_behind: tuple[str, ...] = ()
    """Each item that the test made, or may have made, and could not delete."""
