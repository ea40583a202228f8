"""Examples and defaults that break their own schema. A model copies them."""

from collections.abc import Iterator
from typing import Any

from adapter._spec.api import Api
from adapter._spec.document import Json, list_of, object_of
from adapter._spec.keywords import as_type, is_binary
from adapter._spec.model import is_json
from adapter._tools.validation import faults_in
from adapter._tools.values import kinds_of
from adapter.testing._lint.findings import Fault, Level
from adapter.testing._lint.parts import Parts
from adapter.testing._lint.standard import version_of
from adapter.testing._samples.examples import value_key
from adapter.testing._samples.formats import is_valid, strict_validator


def example_faults(api: Api, parts: Parts) -> Iterator[Fault]:
    for node in parts.schemas:
        if "example" in node:
            yield from _judged(api, node, node, "example")
        if node.get("default") is not None:
            yield from _judged(api, node, node, "default")
        for index in range(len(list_of(node, "examples"))):
            yield from _judged(api, node, node["examples"], index)
    for holder, name in parts.holders:
        for owner, key, media_type in _examples_in(holder, name, api):
            # Outside JSON, an example may be given as the text that is sent.
            if is_json(media_type) or not isinstance(owner[key], str) or "in" in holder:
                yield from _judged(api, holder["schema"], owner, key, as_text=not is_json(media_type))


def _examples_in(holder: Json, name: str, api: Api) -> Iterator[tuple[Json, str, str]]:
    """Where each example stands, and the media type that it is for."""
    if "example" in holder:
        yield holder, "example", name
    for key, entry in (examples := object_of(holder, "examples")).items():
        if "swagger" in api.document.root:
            yield examples, key, key
            continue
        named = api.document.follow(entry) or {}
        if held := value_key(named):
            yield named, held, name


def _judged(api: Api, node: Any, owner: Any, key: str | int, as_text: bool = False) -> Iterator[Fault]:
    """`node` is the schema, and `owner[key]` the example or the default."""
    schemas, schema = api.replies, api.replies.convert(node)
    kinds = sorted(kinds_of(schema, schemas))
    value = as_type(owner[key], kinds) if as_text else owner[key]
    is_serialized = as_text and isinstance(value, str | int) and not {"array", "object"}.isdisjoint(kinds)
    if is_serialized or _fits(api, node, value):
        return
    try:
        faults = faults_in("", value, strict_validator(schema, schemas))
    except ValueError:
        return
    what = "default" if key == "default" and owner is node else "example"
    message = f"The {what} breaks its schema: {_summary(faults)}."
    yield Fault(_level(api, what, value, kinds), what, owner, key, message, _fix(api, what, owner[key], schema, kinds))


def _fits(api: Api, node: Any, value: Any) -> bool:
    """A schema may serve both ways, so an example with `readOnly` or `writeOnly` properties need fit only one."""
    if is_binary(api.replies.resolve(api.replies.convert(node))):
        return True
    return any(is_valid(value, schemas.convert(node), schemas) for schemas in (api.replies, api.requests))


def _summary(faults: list[str]) -> str:
    more = f" (and {len(faults) - 2} more)" if len(faults) > 2 else ""
    return "; ".join(fault.lstrip(".: ") for fault in faults[:2]) + more


def _level(api: Api, what: str, value: Any, kinds: list[str]) -> Level:
    """Only before 3.1 does the standard bind a default, and only to its type."""
    if what == "example":
        return "error"
    is_mistyped = bool(kinds) and not is_valid(value, {"type": sorted(set(kinds))}, api.replies)
    return "error" if is_mistyped and version_of(api.document.root) < "3.1" else "advice"


def _fix(api: Api, what: str, given: Any, schema: Json, kinds: list[str]) -> str:
    retyped = as_type(given, kinds)
    if not is_valid(retyped, schema, api.replies):
        return f"Correct the {what}, or the schema if the {what} is right."
    return "Put it in quotes." if isinstance(retyped, str) else "Write the value itself, without quotes."
