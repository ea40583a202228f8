"""A validation error as what was expected, and what came."""

import json
import re
from collections.abc import Iterator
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
    place: str
    expected: str
    got: str

    def __str__(self) -> str:
        return f"{self.place}: expected {self.expected}, got {self.got}"

    @property
    def kind(self) -> tuple[str, str, str]:
        """The same for one fault in every item of a list, and in every reply."""
        return re.sub(r"\[\d+\]", "[]", self.place), self.expected, self.got[:3] if self.place == "status" else ""


def explain(place: str, error: Any, secrets: tuple[str, ...]) -> Iterator[Mismatch]:
    """`error` is one of the jsonschema package, which openapi-core uses."""
    where = place + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    where, keyword, rule = redact(where, secrets)[:200], error.validator, error.validator_value
    if meant := _meant_branch(error):
        yield from (mismatch for inner in meant for mismatch in explain(place, inner, secrets))
    elif keyword == "required":
        yield from (Mismatch(f"{where}.{name}", "a value", "none") for name in rule if name not in error.instance)
    elif keyword == "additionalProperties":
        extra = [name for name in error.instance if name not in error.schema.get("properties", ())]
        yield Mismatch(where, "only the described properties", brief(redact(extra, secrets)))
    else:
        named = " or ".join([rule] if isinstance(rule, str) else rule) if keyword in ("type", "format") else brief(rule)
        expected = _EXPECTATIONS.get(keyword, f"a value that meets {keyword}: {{}}").format(named)
        yield Mismatch(where, expected, brief(redact(error.instance, secrets)))


def brief(value: Any, room: int = 120) -> str:
    text = json.dumps(value.decode(errors="replace") if isinstance(value, bytes) else value, ensure_ascii=False)
    return shortened(text, room)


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
