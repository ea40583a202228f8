"""The files that a planner's user writes: a prompt, examples, and cases to score it on."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from adapter._models.prompts.text_file import read_text
from adapter._spec.parsing import parse
from adapter.errors import PluginImportError
from adapter.limits import Limits

EXAMPLES_SHAPE = 'examples look like {"createTodo": ["remind me to call the bank"]}'

_VERSION = 1
_CASE_SHAPE = "a case has an intent and an operation, which is null or an empty cell where nothing fits"


@dataclass(frozen=True)
class Case:
    """An intent and the operation that is right for it, which is `None` where nothing fits."""

    intent: str
    operation: str | None


def read_examples(path: str | PathLike[str]) -> dict[str, list[str]]:
    """JSON or YAML that maps each tool's name to its examples, bare or as `adapter examples` writes it."""
    found = _parsed(read_text(path), str(path))
    if isinstance(found, dict) and isinstance(found.get("examples"), dict):
        if found.get("version", _VERSION) not in (_VERSION, str(_VERSION)):
            raise PluginImportError(str(path), f"it has version {found['version']}, and this release reads {_VERSION}")
        found = found["examples"]
    if not isinstance(found, dict):
        raise PluginImportError(str(path), EXAMPLES_SHAPE)
    for name, texts in found.items():
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise PluginImportError(str(path), f"the examples for {name} are not a list of texts")
    return {name: list(map(_tidy, texts)) for name, texts in found.items()}


def examples_as_json(examples: Mapping[str, Sequence[str]]) -> str:
    return json.dumps({"version": _VERSION, "examples": examples}, ensure_ascii=False, indent=2)


def read_cases(path: str | PathLike[str]) -> list[Case]:
    """Cases from JSON, YAML, JSON Lines (`.jsonl`) or a table (`.csv`, `.tsv`). Raises `PluginImportError`."""
    read = {".csv": _rows, ".tsv": _rows, ".jsonl": _lines, ".ndjson": _lines}.get(Path(path).suffix.lower(), _items)
    cases = []
    for place, fields in read(read_text(path), str(path)):
        named = {key.strip().lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
        match named:
            case {"intent": str(intent), "operation": str() | None as operation} if intent.strip():
                operation = (operation or "").strip()
                cases.append(Case(_tidy(intent), None if operation.lower() in ("", "none", "null") else operation))
            case _:
                raise PluginImportError(str(path), f"{place} is not a case: {_CASE_SHAPE}")
    if not cases:
        raise PluginImportError(str(path), f"it holds no cases: {_CASE_SHAPE}")
    return cases


def _tidy(text: str) -> str:
    return text.replace("\xa0", " ").strip()


def _parsed(text: str, source: str) -> Any:
    return parse(text.encode(), source, Limits()).value


def _items(text: str, source: str) -> Iterator[tuple[str, Any]]:
    found = _parsed(text, source)
    found = found.get("cases") if isinstance(found, dict) else found
    for number, item in enumerate(found if isinstance(found, list) else (), 1):
        yield f"item {number}", item


def _lines(text: str, source: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(io.StringIO(text), 1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            raise PluginImportError(source, "it is not valid JSON", line=number) from error


def _rows(text: str, source: str) -> Iterator[tuple[str, Any]]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _header(lines, source)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if "".join(row[len(header) :]).strip():
                cause = f"it has more cells than the header: put quotes around an intent that holds {delimiter!r}"
                raise PluginImportError(source, cause, line=start + rows.line_num)
            if "".join(row).strip() and [cell.strip().lower() for cell in row] != header:
                yield f"line {start + rows.line_num}", dict(zip(header, row, strict=False))
    except csv.Error as error:
        raise PluginImportError(source, f"it is not a valid table: {error}", line=start + rows.line_num) from error


def _header(lines: list[str], source: str) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its columns. A title may stand above it."""
    for (number, line), delimiter in product(enumerate(lines[:20], 1), ",;\t|"):
        columns = [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
        if {"intent", "operation"} <= set(columns):
            return number, delimiter, columns
    raise PluginImportError(source, "it has no header row with the columns intent and operation")
