"""A validation error as what was expected, and what came."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from adapter._net.redaction import redact
from adapter._text import shortened

_EXPECTATIONS = {
    "type": "{}",
    "format": "the format {}",
    "enum": "one of {}",
    "const": "{}",
    "pattern": "text that matches {}",
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "uniqueItems": "items that all differ",
    "anyOf": "one of the allowed shapes",
    "oneOf": "exactly one of the allowed shapes",
}


class Mismatch(NamedTuple):
    """One place at which a request or a reply differs from its description."""

    place: str
    expected: str
    got: str
    general_place: str = ""
    """The place without its list indexes, where it has any."""

    def __str__(self) -> str:
        return f"{self.place}: expected {self.expected}, got {self.got}"

    @property
    def identity(self) -> tuple[str, str]:
        """The same for one fault in every item of a list, and in every reply."""
        return self.general_place or self.place, self.expected


def explain(place: str, error: Any, secrets: tuple[str, ...]) -> Iterator[Mismatch]:
    """`error` is one of the jsonschema package, which openapi-core uses."""
    if meant := _meant_branch(error):
        for inner in meant:
            yield from explain(place, inner, secrets)
    elif error.validator == "required":
        for name in error.validator_value:
            if name not in error.instance:
                yield _at(place, [*error.absolute_path, name], "a value", "none", secrets)
    elif error.validator == "additionalProperties":
        extra = [name for name in error.instance if name not in error.schema.get("properties", ())]
        yield _at(place, error.absolute_path, "only the described properties", brief(redact(extra, secrets)), secrets)
    else:
        yield _at(place, error.absolute_path, _expectation(error), brief(redact(error.instance, secrets)), secrets)


def brief(value: Any, room: int = 120) -> str:
    """A value as JSON, cut to fit a line."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return shortened(json.dumps(value, ensure_ascii=False, default=str), room)


def _at(root: str, steps: Iterable[str | int], expected: str, got: str, secrets: tuple[str, ...]) -> Mismatch:
    exact = general = root
    for step in steps:
        if isinstance(step, int):
            exact, general = f"{exact}[{step}]", f"{general}[]"
        else:
            exact, general = f"{exact}.{step}", f"{general}.{step}"
    return Mismatch(shortened(redact(exact, secrets), 200), expected, got, redact(general, secrets))


def _expectation(error: Any) -> str:
    keyword, rule = error.validator, error.validator_value
    if keyword not in ("type", "format"):
        rule = brief(rule)
    elif not isinstance(rule, str):
        rule = " or ".join(rule)
    return _EXPECTATIONS.get(keyword, f"a value that meets {keyword}: {{}}").format(rule)


def _meant_branch(error: Any) -> list[Any]:
    """Of a choice's branches, the one that has the value's type and the fewest faults."""
    branches: dict[int, list[Any]] = {}
    for inner in error.context:
        branches.setdefault(inner.relative_schema_path[0], []).append(inner)
    typed = [b for b in branches.values() if not any(e.validator == "type" and not e.relative_path for e in b)]
    return min(typed, key=len, default=[])


def printable(text: str) -> str:
    """Text for a test report, with what a terminal or XML would act on spelled out. Line breaks stay."""
    return "".join(c if c.isprintable() or c in "\n\u3000" else ascii(c)[1:-1] for c in text)
