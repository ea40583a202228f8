"""What a script has done so far. A paused script goes on by running again, with its earlier calls answered from here.

The journal is a list of JSON records that only grows. The first has the format's version and all that could differ
between two runs: the clock and the seed. Each later one names a step, which is one call, and sets some of its fields.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, TypeAlias

from adapter._flow import Flow, blocking
from adapter.errors import StorageError

VERSION = 1
Record: TypeAlias = dict[str, Any]
Save: TypeAlias = Callable[[int, list[Record]], bool]
"""Appends records to a stored journal, if that is still as long as the number says, and tells whether it did."""


class Overtaken(Exception):
    """Someone else has taken the script on."""


@dataclass
class Step:
    """One call of a script."""

    digest: str = ""
    """Of the tool's name and the arguments, to notice a run that takes another path."""
    tool: str = ""
    line: int = 0
    arguments: str | None = None
    """Only a write keeps them."""
    request: str | None = None
    """A digest of the request that consent is asked for."""
    decision: Literal["approved", "approved_rest", "declined"] | None = None
    outcome: Literal["done", "failed", "unknown"] | None = None
    reply: str = "null"
    error: str | None = None
    pages: int = 1

    @property
    def is_write(self) -> bool:
        return self.arguments is not None

    @property
    def is_approved(self) -> bool:
        return self.decision in ("approved", "approved_rest")


_FIELDS = frozenset(field.name for field in fields(Step))


class Journal:
    """The steps that `records` add up to. Raises `StorageError` if they cannot be read."""

    def __init__(self, records: Iterable[Record] = (), save: Save | None = None) -> None:
        self.records, self._save = list(records), save
        self._saved = len(self.records)
        self.steps: list[Step] = []
        if not self.records:
            now = datetime.now().astimezone().isoformat()
            self.records.append({"version": VERSION, "started": now, "seed": secrets.randbits(48)})
        try:
            header, *changes = self.records
            if header["version"] != VERSION:
                raise ValueError(f"it has version {header['version']}, and this release reads only {VERSION}")
            self.started, self.seed = datetime.fromisoformat(header["started"]), int(header["seed"])
            for change in changes:
                self._apply(change)
        except (ValueError, TypeError, LookupError) as error:
            raise StorageError(f"The journal of a paused script cannot be read: {error}") from error

    def note(self, step: int, **changes: Any) -> Step:
        """Set fields of a step, or of the next one. Nothing is stored until `save_flow`."""
        self.records.append({"step": step, **changes})
        self._apply(self.records[-1])
        return self.steps[step]

    def save_flow(self) -> Flow[None]:
        """Store what is new. Of all who hold the same journal only the first can, and the others get `Overtaken`."""
        unsaved = self.records[self._saved :]
        if self._save and unsaved and not (yield blocking(self._save, self._saved, unsaved)):
            raise Overtaken
        self._saved = len(self.records)

    def _apply(self, record: Record) -> None:
        if record["step"] == len(self.steps):
            self.steps.append(Step())
        step = self.steps[record["step"]]
        for name in _FIELDS.intersection(record):
            setattr(step, name, record[name])
