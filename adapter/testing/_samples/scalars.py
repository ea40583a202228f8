"""Guesses at a text, a number or a boolean for a schema. The caller keeps the first that is valid."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter.testing._samples.formats import MAIL_DOMAIN, NO_HOST, TEXT_SAMPLES
from adapter.testing._samples.patterns import matching

LONGEST = 10_000
"""No longer text or array is made."""
PLAIN_TEXT = "example"
_KNOWN_TEXTS = TEXT_SAMPLES | {"url": TEXT_SAMPLES["uri"]}


def scalars(kind: str, schema: Json, variant: int) -> Iterable[Any]:
    """Values of one JSON type, the likeliest first."""
    if kind == "string":
        return _texts(schema, variant)
    if kind in ("integer", "number"):
        return _numbers(schema, variant)
    if kind == "boolean":
        return [bool(variant % 2), not variant % 2]
    return [None] if kind == "null" else []


def numeric_range(schema: Json) -> tuple[Decimal | None, Decimal | None, Decimal]:
    """The lowest and highest value that a schema allows, and a step that leads to the next one."""
    whole = "number" not in types_of(schema) and "integer" in types_of(schema)
    step = Decimal(str(schema.get("multipleOf", 1 if whole else "0.001")))
    if whole:
        step = Decimal(step.as_integer_ratio()[0])
    elif "multipleOf" not in schema:
        bounds = [Decimal(str(value)) for key, value in schema.items() if key.lower().endswith(("minimum", "maximum"))]
        step = min(step, (max(bounds, default=step) - min(bounds, default=step)) / 10 or step)

    def edge(inclusive: str, exclusive: str, sign: int) -> Decimal | None:
        found = []
        if inclusive in schema:
            bound = sign * Decimal(str(schema[inclusive]))
            found.append(math.ceil(bound / step) * step if whole or "multipleOf" in schema else bound)
        if exclusive in schema:
            found.append((math.floor(sign * Decimal(str(schema[exclusive])) / step) + 1) * step)
        return sign * max(found) if found else None

    return edge("minimum", "exclusiveMinimum", 1), edge("maximum", "exclusiveMaximum", -1), step


def as_number(value: Decimal) -> int | float:
    return int(value) if value == int(value) and abs(value) < 2**64 else float(value)


def _texts(schema: Json, variant: int) -> Iterator[str]:
    least, most = schema.get("minLength", 0), schema.get("maxLength", LONGEST)
    if least > LONGEST:
        return
    if known := _KNOWN_TEXTS.get(schema.get("format", "")):
        if variant:
            yield _extended(known, str(variant))
        yield known
        yield _extended(known, "a" * (least - len(known)))
        yield known.replace("user@", "a@").replace(NO_HOST, "a.invalid")
    plain = f"{variant or ''}{PLAIN_TEXT}".ljust(least, "a")[:most]
    yield plain
    if "pattern" in schema:
        yield from matching(schema["pattern"], len(plain), variant)


def _extended(known: str, more: str) -> str:
    """A format's sample with more in it, though never in its domain, which might then be a real one."""
    if known.endswith(MAIL_DOMAIN):
        return known.replace("@", f"{more}@")
    if known == NO_HOST:
        return more + known
    if "example" in known:
        return known + more
    return known[:-1] + more[-1:]


def _numbers(schema: Json, variant: int) -> Iterator[int | float]:
    lowest, highest, step = numeric_range(schema)
    unit = step if "multipleOf" in schema else 1
    usual = Decimal(1 + variant) * unit
    yield as_number(usual)
    if lowest is not None:
        yield as_number(lowest + variant * unit)
    if highest is not None:
        yield as_number(highest - variant * unit)
    if lowest is not None and highest is not None:
        yield as_number((lowest + highest) / 2)
    yield as_number(usual + unit)
