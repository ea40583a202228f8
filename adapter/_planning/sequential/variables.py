"""`{{$name.field[0]}}` in a step's arguments: a result of an earlier step, or a part of one."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple

from adapter._models.prompts.template import as_text
from adapter.errors import did_you_mean

_PATH = r"(\w++)((?:\.[^.\[\]{}\s]++|\[-?\d{1,9}\])*+)"
_REFERENCE = re.compile(rf"\{{\{{\s*+\${_PATH}\s*+\}}\}}")
_OPENING = re.compile(r"\{\{\s*+\$")
_LOOSE_REFERENCE = re.compile(rf"\A\${_PATH}\Z|\{{\{{\s*+{_PATH}\s*+\}}\}}")


class Reference(NamedTuple):
    """The variable's name is kept in lower case."""

    written: str
    variable: str
    path: list[str]


def references(value: Any) -> Iterator[Reference]:
    """Raises ValueError for text that starts a reference and is none."""
    if isinstance(value, str):
        for opening in _OPENING.finditer(value):
            if not (match := _REFERENCE.match(value, opening.start())):
                raise ValueError(f"{value[opening.start() :][:40]!r} is not of the form {{{{$name.field[0]}}}}")
            yield _reference(match)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    """A reference that stands alone keeps its type. What is filled in is not read again. Raises ValueError."""

    def fill_text(text: str) -> Any:
        if alone := _REFERENCE.fullmatch(text):
            return _look_up(_reference(alone), variables)
        return _REFERENCE.sub(lambda match: as_text(_look_up(_reference(match), variables)), text)

    return _map_text(value, fill_text)


def normalize_references(value: Any, variables: Container[str]) -> Any:
    """Models also write `$name` and `{{name}}`. Where that is one of `variables`, it is not meant as text."""

    def mend(match: re.Match[str]) -> str:
        name, path = match[1] or match[3], match[2] or match[4] or ""
        return f"{{{{${name}{path}}}}}" if name.lower() in variables else match[0]

    return _map_text(value, lambda text: _LOOSE_REFERENCE.sub(mend, text))


def _map_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _reference(match: re.Match[str]) -> Reference:
    return Reference(match[0], match[1].lower(), re.findall(r"[^.\[\]]+", match[2]))


def _look_up(reference: Reference, variables: Mapping[str, Any]) -> Any:
    value = variables[reference.variable]
    for key in reference.path:
        try:
            value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            hint = did_you_mean(key, value) if isinstance(value, dict) else ""
            raise ValueError(f"{reference.written}: the result has no {key!r} there{hint}") from None
    return value
