"""Examples and defaults that break their own schema. A model copies them."""

from collections.abc import Iterator
from typing import Any

from adapter._spec.api import Api
from adapter._spec.document import Json, list_of, object_of
from adapter._spec.keywords import as_type, is_binary, types_of
from adapter._spec.model import is_json
from adapter._tools.validation import faults_in
from adapter._tools.values import shapes_of
from adapter.testing._lint.findings import Fault, Level
from adapter.testing._lint.parts import Parts
from adapter.testing._lint.standard import version_of
from adapter.testing._samples.formats import is_valid, strict_validator


def example_faults(api: Api, parts: Parts) -> Iterator[Fault]:
    for node in parts.schemas:
        if "example" in node:
            yield from _judged(api, node, node, "example", node["example"])
        if node.get("default") is not None:
            yield from _judged(api, node, node, "default", node["default"])
        for index, example in enumerate(list_of(node, "examples")):
            yield from _judged(api, node, node["examples"], index, example)
    for holder, name in parts.holders:
        for owner, key, media_type in _examples_in(holder, name, api):
            # Outside JSON, an example may be given as the text that is sent.
            if is_json(media_type) or not isinstance(owner[key], str) or "in" in holder:
                yield from _judged(api, holder["schema"], owner, key, owner[key], as_text=not is_json(media_type))


def _examples_in(holder: Json, name: str, api: Api) -> Iterator[tuple[Json, str, str]]:
    """Where each example stands, and the media type that it is for."""
    if "example" in holder:
        yield holder, "example", name
    for key, entry in (examples := object_of(holder, "examples")).items():
        if "swagger" in api.document.root:
            yield examples, key, key
        elif named := api.document.follow(entry):
            yield from [(named, value, name) for value in ("dataValue", "value") if value in named][:1]


def _judged(api: Api, node: Any, owner: Any, key: str | int, example: Any, as_text: bool = False) -> Iterator[Fault]:
    # A schema may serve both ways, so an example with `readOnly` or `writeOnly` properties need fit only one.
    schema = api.replies.convert(node)
    resolved = api.replies.resolve(schema)
    kinds = [kind for shape in shapes_of(schema, api.replies) for kind in types_of(shape)]
    value = as_type(example, kinds) if as_text else example
    if is_binary(resolved) or is_valid(value, schema, api.replies):
        return
    if is_valid(value, api.requests.convert(node), api.requests):
        return
    if as_text and isinstance(value, str | int) and {"array", "object"} & set(kinds):
        return
    try:
        faults = faults_in("example", value, strict_validator(schema, api.replies))
    except ValueError:
        return
    what = "default" if key == "default" and owner is node else "example"
    fix = f"Correct the {what}, or the schema if the {what} is right."
    if is_valid(retyped := as_type(example, kinds), schema, api.replies):
        fix = "Put it in quotes." if isinstance(retyped, str) else "Write the value itself, without quotes."
    more = f" (and {len(faults) - 2} more)" if len(faults) > 2 else ""
    said = "; ".join(fault.removeprefix("example").lstrip(".: ") for fault in faults[:2])
    # Only before 3.1 does the standard bind a default, and only to its type.
    is_mistyped = bool(kinds) and not is_valid(value, {"type": sorted(set(kinds))}, api.replies)
    level: Level = "error" if what == "example" or (is_mistyped and version_of(api.document.root) < "3.1") else "advice"
    yield Fault(level, what, owner, key, f"The {what} breaks its schema: {said}{more}.", fix)
