"""One schema as a model should see it: without noise, and without what makes a provider refuse the whole request."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from adapter._spec.document import Json
from adapter._spec.keywords import allow_null, types_of
from adapter._spec.schemas import Schemas
from adapter._tools.definitions.wording import followed_by, words_for

_NULL = {"type": "null"}
_ANNOTATIONS = frozenset({"description", "title", "default", "examples", "deprecated"})
_CHOICES = frozenset({"anyOf", "oneOf", "allOf", "not", "if"})

# llama.cpp compiles every schema to a grammar. It refuses bounds near 2**63 and long repetitions, and never ends on
# a minimum above the maximum.
_LARGEST_BOUND, _LARGEST_COUNT = 2**31, 500
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = (("minLength", "maxLength"), ("minItems", "maxItems"))
CONSTRAINTS = frozenset({"pattern", *_BOUNDS, *_COUNTS[0], *_COUNTS[1]})
_OF_INTEREST = CONSTRAINTS | {"anyOf", "properties"}
# It needs both anchors and knows no `\d`. With `.` or `[^x]` it lets a string hold a bare quote. OpenAI refuses
# lookaround. What is left is letters, classes of them, and choices of words, each with a modest repetition.
_LETTER = r"(?:[A-Za-z0-9 _:/@#=,-]|\\[.+])"
_CLASS = r"\[-?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|[A-Za-z0-9 _:/@#=,.+])++-?\]"
_COUNT = r"[1-4]?[0-9]{1,2}"
_PORTABLE_PATTERN = re.compile(
    rf"\^(?:(?:{_LETTER}|{_CLASS}|\({_LETTER}++(?:\|{_LETTER}++)*+\))(?:[*+?]|\{{{_COUNT}(?:,(?:{_COUNT})?)?\}})?+)++\$"
)


class Rewritten(NamedTuple):
    """A schema that shares its inner schemas with the original. Its description ends in `words`."""

    schema: Json
    words: str = ""


def rewritten(schema: Json, schemas: Schemas, *, portable: bool) -> Rewritten | None:
    """The schema itself tidied, and none inside it; or None if it is fine as it is.

    With `portable`, constraints that some providers cannot take are put in words.
    """
    if _OF_INTEREST.isdisjoint(schema):
        return None
    tidy = schema
    if "anyOf" in schema and _NULL in schema["anyOf"]:
        tidy = _without_null_branch(tidy, schemas)
    if "properties" in tidy:
        tidy = _tidy_object(tidy)
    if portable and not CONSTRAINTS.isdisjoint(tidy):
        keywords, words = _unportable(*map(tidy.get, CONSTRAINTS))
        if keywords:
            tidy = without(tidy, *keywords)
            tidy["description"] = followed_by(tidy.get("description", ""), words)
            return Rewritten(tidy, words)
    return None if tidy is schema else Rewritten(tidy)


def without(schema: Json, *keywords: str) -> Json:
    """A copy of the schema that lacks these keywords."""
    copy = schema.copy()
    for keyword in keywords:
        copy.pop(keyword, None)
    return copy


def without_null(schema: Json) -> Json:
    """The schema without null in its list of types."""
    kinds = [kind for kind in types_of(schema) if kind != "null"]
    if not kinds:
        return schema
    narrowed = schema | {"type": kinds[0] if len(kinds) == 1 else kinds}
    if "enum" in schema:
        narrowed["enum"] = [value for value in schema["enum"] if value is not None] or schema["enum"]
    return narrowed


def without_echo(name: str, schema: Json) -> Json:
    """A property's schema without a title that only repeats its name, as pydantic gives every field."""
    if "title" in schema and schema["title"].replace(" ", "").lower() == name.replace("_", "").lower():
        return without(schema, "title")
    return schema


def _tidy_object(schema: Json) -> Json:
    properties = schema["properties"]
    if not properties:
        # Without this, llama.cpp and Gemini let a model write only `{}`.
        return schema if "additionalProperties" in schema else schema | {"additionalProperties": True}
    for child in properties.values():
        if "title" in child:
            return schema | {"properties": {name: without_echo(name, each) for name, each in properties.items()}}
    return schema


def _without_null_branch(schema: Json, schemas: Schemas) -> Json:
    """`"type": ["string", "null"]` says in a third of the tokens what a choice of a string and null does."""
    own, branches = without(schema, "anyOf"), _real_branches(schema)
    if len(branches) == 1 and own.keys() <= _ANNOTATIONS:
        target = schemas.resolve(branches[0])
        if target.keys() <= _ANNOTATIONS:
            return target | own
        if nullable := _nullable(branches[0], schemas):
            return nullable | own
        if target.keys() - _ANNOTATIONS == {"anyOf"}:
            own, branches = without(target, "anyOf") | own, _real_branches(target)
    for place, branch in enumerate(branches):
        if nullable := _nullable(branch, schemas):
            return own | {"anyOf": [*branches[:place], nullable, *branches[place + 1 :]]}
    return schema


def _real_branches(schema: Json) -> list[Json]:
    return [branch for branch in schema["anyOf"] if branch != _NULL]


def _nullable(branch: Json, schemas: Schemas) -> Json | None:
    """The branch with null among its types, or None where that would not be enough to allow null."""
    target = schemas.resolve(branch)
    if "type" not in target or not _CHOICES.isdisjoint(target):
        return None
    nullable = dict(target)
    allow_null(nullable)
    if "$ref" in branch and "properties" in target and "enum" not in nullable:
        return branch | {"type": nullable["type"]}  # It stays a reference, so that the object is built only once.
    return nullable


@lru_cache(maxsize=1024, typed=True)  # A description repeats a few constraints thousands of times.
def _unportable(*values: Any) -> tuple[tuple[str, ...], str]:
    """Of the `CONSTRAINTS` with these values: those that must be put in words, and the words."""
    given = {keyword: value for keyword, value in zip(CONSTRAINTS, values, strict=True) if value is not None}
    keywords = tuple(_refused_keywords(given))
    return keywords, words_for(given, keywords)


def _refused_keywords(given: Json) -> Iterator[str]:
    for bound in _BOUNDS:
        if abs(given.get(bound, 0)) > _LARGEST_BOUND:
            yield bound
    for least, most in _COUNTS:
        if given.get(least, 0) > _LARGEST_COUNT:
            yield least
        if most in given and not given.get(least, 0) <= given[most] <= _LARGEST_COUNT:
            yield most
    if "pattern" in given and not _PORTABLE_PATTERN.fullmatch(given["pattern"]):
        yield "pattern"
