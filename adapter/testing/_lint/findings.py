"""What `check` finds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from adapter.testing._baseline import Baseline

Level: TypeAlias = Literal["error", "advice"]


@dataclass(frozen=True)
class Finding:
    """One fault in a manifest or a description, with its place and its fix."""

    level: Level
    """An `error` breaks a standard or can never work. `advice` is allowed, but likely to mislead."""
    rule: str
    """The kind of fault, such as `example` or `unsatisfiable`."""
    document: str
    """The file or URL; `manifest` or `description` for a plugin that was already imported."""
    pointer: str
    """The place in the document, as a JSON pointer."""
    line: int | None
    """The line of that place, where it is known."""
    message: str
    """What is wrong."""
    fix: str
    """What to do about it."""

    @property
    def place(self) -> str:
        """The document, the line and the pointer, as in `api.yaml:13 /paths/~1todos`."""
        line = f":{self.line}" if self.line else ""
        return f"{self.document}{line} {self.pointer}".rstrip()

    def __str__(self) -> str:
        return f"{self.level}: {self.place}\n  {self.message}\n  fix: {self.fix}"


@dataclass(frozen=True)
class Review:
    """What `check` found. It is true where there is no error, and iterating over it gives the findings."""

    findings: tuple[Finding, ...]
    """Errors first, then advice, each in the order of their lines."""
    accepted: tuple[Finding, ...] = ()
    """The errors that do not count, because the baseline lists them."""

    @property
    def errors(self) -> list[Finding]:
        """The findings that break a standard, or can never work."""
        return [finding for finding in self.findings if finding.level == "error"]

    @property
    def advice(self) -> list[Finding]:
        """The findings that are allowed, but likely to mislead."""
        return [finding for finding in self.findings if finding.level == "advice"]

    @property
    def groups(self) -> list[list[Finding]]:
        """The findings, with those that have the same rule and the same fix together."""
        groups: dict[tuple[str, ...], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.level, finding.rule, finding.fix), []).append(finding)
        return list(groups.values())

    @property
    def ok(self) -> bool:
        """Whether there is no error."""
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


def as_baseline(review: Review) -> dict[str, list[str]]:
    """The errors by their pointers. A line number would change with every edit."""
    entries: dict[str, list[str]] = {}
    for error in review.errors:
        entries.setdefault(error.pointer, []).append(error.message)
    return entries


def without_accepted(review: Review, baseline: Baseline | None) -> Review:
    if baseline is None:
        return review
    accepted = dict.fromkeys(error for error in review.errors if baseline.accepts(error.pointer, error.message))
    return Review(tuple(finding for finding in review if finding not in accepted), tuple(accepted))
