"""A file of the findings that a team has accepted, so that only new ones fail a run."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from adapter._files import replacing
from adapter.errors import AdapterError

FORMAT_VERSION = 1
Section = Literal["check", "test"]
_SECTIONS = ("check", "test")


class BaselineError(AdapterError):
    """The file of accepted findings cannot be read or written."""

    code = "baseline"


class Baseline:
    """One command's accepted findings, by the operation or the place that has them.

    Both commands can share a file, as each has a section of its own.
    """

    def __init__(self, path: str | os.PathLike[str], section: Section, *, may_be_new: bool = False) -> None:
        self._path, self._section = Path(path), section
        self._document: dict[str, Any] = {"version": FORMAT_VERSION}
        if self._path.exists() or not may_be_new:
            self._document = self._read()
        self.accepted: dict[str, list[str]] = self._document.get(section, {})

    def accepts(self, subject: str, finding: str) -> bool:
        return finding in self.accepted.get(subject, ())

    def count_gone(self, found: Mapping[str, Iterable[str]]) -> int:
        """How many accepted findings of these subjects no longer occur."""
        return sum(len(set(self.accepted.get(subject, ())) - set(now)) for subject, now in found.items())

    def save(self, found: Mapping[str, Iterable[str]]) -> None:
        """Accept exactly these findings for these subjects. Other subjects keep theirs."""
        merged = self.accepted | {subject: sorted(set(findings)) for subject, findings in found.items()}
        self._document[self._section] = {subject: merged[subject] for subject in sorted(merged) if merged[subject]}
        text = json.dumps(self._document, indent=2, ensure_ascii=False) + "\n"
        try:
            with replacing(self._path) as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            raise BaselineError(f"Cannot write {self._path}: {error.strerror}") from error

    def _read(self) -> dict[str, Any]:
        try:
            document = json.loads(self._path.read_bytes())
        except FileNotFoundError:
            raise BaselineError(f"There is no {self._path}: make it with --update-baseline") from None
        except OSError as error:
            raise BaselineError(f"Cannot read {self._path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise BaselineError(f"{self._path} is not JSON: {error}") from error
        version = document.get("version") if isinstance(document, dict) else None
        if type(version) is int and version > FORMAT_VERSION:
            raise BaselineError(f"{self._path} has version {version}, which needs a newer openapi-plugin-adapter")
        if version != FORMAT_VERSION or not _is_well_formed(document):
            raise BaselineError(f"{self._path} is no file of accepted findings")
        return dict(document)


def _is_well_formed(document: dict[str, Any]) -> bool:
    if not document.keys() <= {"version", *_SECTIONS}:
        return False
    for name in _SECTIONS:
        section = document.get(name, {})
        if not isinstance(section, dict) or not all(map(_is_list_of_texts, section.values())):
            return False
    return True


def _is_list_of_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, str) for entry in value)
