"""What `check` finds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

Level: TypeAlias = Literal["error", "advice"]


@dataclass(frozen=True)
class Finding:
    level: Level
    """An `error` breaks a standard or can never work. `advice` is allowed, but likely to mislead."""
    rule: str
    document: str
    """The file or URL; `manifest` or `description` for a plugin that was already imported."""
    pointer: str
    """The place, as a JSON pointer."""
    line: int | None
    message: str
    fix: str

    @property
    def place(self) -> str:
        return f"{self.document}{f':{self.line}' if self.line else ''} {self.pointer}".rstrip()

    def __str__(self) -> str:
        return f"{self.level}: {self.place}\n  {self.message}\n  fix: {self.fix}"


@dataclass(frozen=True)
class Review:
    """The findings, errors first. It is true where there is no error."""

    findings: tuple[Finding, ...]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "error"]

    @property
    def advice(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "advice"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def __bool__(self) -> bool:
        return self.ok

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings)) or "Nothing was found."


class Fault(NamedTuple):
    """A finding before its place is worked out."""

    level: Level
    rule: str
    at: Any
    """A JSON pointer, or a node of the description."""
    key: str | int | None
    message: str
    fix: str
