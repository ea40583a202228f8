"""Schemas that no value can satisfy, or that say less than their author thinks."""

import math
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from adapter._spec.api import Api
from adapter._spec.document import Document, Json, list_of, object_of
from adapter._spec.keywords import types_of
from adapter.testing._contract.mismatches import brief
from adapter.testing._lint.findings import Fault
from adapter.testing._lint.parts import Parts
from adapter.testing._lint.standard import version_of
from adapter.testing._samples.formats import is_valid
from adapter.testing._samples.scalars import numeric_range

_COUNTS = (("minLength", "maxLength"), ("minItems", "maxItems"), ("minProperties", "maxProperties"))
_BOUNDS = frozenset({"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"})
_RULES = _BOUNDS | {"pattern", "minLength", "maxLength", "multipleOf"}
_COMPOSED = frozenset({"allOf", "anyOf", "oneOf", "$ref", "patternProperties", "discriminator"})


def schema_faults(api: Api, parts: Parts) -> Iterator[Fault]:
    version = version_of(api.document.root)
    for node in parts.schemas:
        # Converting a schema also makes the importer report what it repairs there.
        schema = api.replies.convert(node)
        if node.keys() == {"$ref"}:
            continue
        if "allOf" in node:
            yield from _clashes(node, api.document)
        if "allOf" in node or "$ref" not in node:
            yield from _empty_ranges(node, api.replies.resolve(schema))
            yield from _refused_options(node, api.replies.resolve(schema), api)
        yield from _contradictions(node, api.document)
        if id(node) not in parts.branches:
            yield from _undefined(node)
        if version == "3.0":
            yield from _without_items(node)
        elif version != "2.0":
            yield from _of_an_older_version(node, version)
    yield from _endless(parts, api.document)


def _impossible(node: Json, key: str | None, why: str, fix: str) -> Fault:
    return Fault("error", "unsatisfiable", node, key, f"No value can satisfy this schema: {why}.", fix)


def _empty_ranges(node: Json, schema: Json) -> Iterator[Fault]:
    for least, most in _COUNTS:
        if schema.get(least, 0) > schema.get(most, math.inf):
            why = f"{least} is {schema[least]} and {most} is {schema[most]}"
            yield _impossible(node, least if least in node else None, why, "Correct one of the two.")
    if len(schema.get("required", ())) > schema.get("maxProperties", math.inf):
        yield _impossible(node, None, "it requires more properties than maxProperties allows", "Raise maxProperties.")
    if _has_crossed_bounds(schema):
        low = schema.get("minimum", schema.get("exclusiveMinimum"))
        high = schema.get("maximum", schema.get("exclusiveMaximum"))
        yield _impossible(node, None, f"it allows no number between {low} and {high}", "Correct its bounds.")


def _has_crossed_bounds(schema: Json) -> bool:
    if len(_BOUNDS & schema.keys()) < 2 or {"integer", "number"}.isdisjoint(types_of(schema)):
        return False
    lowest, highest, _ = numeric_range(schema)
    return lowest is not None and highest is not None and lowest > highest


def _refused_options(node: Json, schema: Json, api: Api) -> Iterator[Fault]:
    if "enum" not in node or "enum" not in schema or _RULES.isdisjoint(schema):
        return
    rules = {key: schema[key] for key in _RULES & schema.keys()}
    refused = [value for value in schema["enum"] if not is_valid(value, rules, api.replies)]
    fix = "Make the values and the other keywords agree."
    if len(refused) == len(schema["enum"]):
        yield _impossible(node, "enum", "its other keywords refuse every value of its enum", fix)
    elif refused:
        yield Fault("error", "unsatisfiable", node, "enum", f"Its own schema refuses {brief(refused)}.", fix)


def _clashes(node: Json, document: Document) -> Iterator[Fault]:
    """The importer merges an `allOf` kindly. A validator holds a value to each part alone."""
    members = [node, *(document.follow(branch) or {} for branch in list_of(node, "allOf"))]
    kinds = {member["type"] for member in members if isinstance(member.get("type"), str)}
    if len(kinds) > 1 and kinds != {"integer", "number"}:
        why = f"it must be {' and '.join(sorted(kinds))} at once"
        yield _impossible(node, "allOf", why, "Use `oneOf`, or one type.")
    if _have_disjoint_enums(members):
        yield _impossible(node, "allOf", "its parts' enums have no value in common", "Use `anyOf`, or one enum.")
    if barred := _required_and_forbidden(members):
        why = f"one part requires {barred[0]!r}, which another's `additionalProperties: false` forbids"
        yield _impossible(node, "allOf", why, "Remove `additionalProperties: false`, or merge the parts.")


def _have_disjoint_enums(members: list[Json]) -> bool:
    enums = [list_of(member, "enum") for member in members if list_of(member, "enum")]
    return len(enums) > 1 and not any(all(value in options for options in enums) for value in enums[0])


def _required_and_forbidden(members: list[Json]) -> list[str]:
    required = [name for member in members for name in list_of(member, "required") if isinstance(name, str)]
    barred = []
    for member in members:
        if member.get("additionalProperties") is False and "patternProperties" not in member:
            own = {*object_of(member, "properties"), *map(str, list_of(member, "required"))}
            barred += [name for name in required if name not in own]
    return barred


def _contradictions(node: Json, document: Document) -> Iterator[Fault]:
    choices = list_of(node, "oneOf")
    if len(choices) > 1 and choices.count(choices[0]) == len(choices):
        yield _impossible(node, "oneOf", "what fits one of its choices fits them all", "Keep one of them.")
    if node.get("uniqueItems") is True and type(node.get("minItems")) is int:
        distinct = _count_values(document.follow(node.get("items")) or {})
        if node["minItems"] > distinct:
            yield _impossible(node, "minItems", f"only {distinct} different items exist", "Lower minItems.")
    if node.get("readOnly") is True and node.get("writeOnly") is True:
        message = "It is both `readOnly` and `writeOnly`, so it may be neither sent nor returned."
        yield Fault("error", "standard", node, "writeOnly", message, "Keep one of the two.")


def _count_values(node: Json) -> float:
    """How many different values a schema allows."""
    count = len(list_of(node, "enum")) or (2 if node.get("type") == "boolean" else math.inf)
    return count + 1 if node.get("nullable") else count


def _undefined(node: Json) -> Iterator[Fault]:
    properties = object_of(node, "properties")
    if properties and _COMPOSED.isdisjoint(node) and not isinstance(node.get("additionalProperties"), dict):
        missing = [name for name in list_of(node, "required") if isinstance(name, str) and name not in properties]
        if missing:
            message = f"`required` names {', '.join(map(repr, missing[:5]))}, which `properties` does not describe."
            fix = "Describe it, correct its name, or take it out of `required`."
            yield Fault("advice", "undescribed", node, "required", message, fix)


def _without_items(node: Json) -> Iterator[Fault]:
    if node.get("type") == "array" and "items" not in node and "$ref" not in node:
        message = "This array has no `items`, and OpenAPI 3.0 requires them."
        yield Fault("error", "standard", node, None, message, "Say what it holds, as in `items: {type: string}`.")


def _of_an_older_version(node: Json, version: str) -> Iterator[Fault]:
    if node.get("nullable") is True and "null" not in str(node.get("type")):
        message = f"`nullable` means nothing in OpenAPI {version}, so other programs refuse null here."
        yield Fault("advice", "standard", node, "nullable", message, 'Add "null" to its `type`.')
    for key in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(node.get(key), bool):
            message = f"In OpenAPI {version}, `{key}` is a number."
            yield Fault("error", "standard", node, key, message, "Give it the bound itself, in place of true or false.")
    if "required" in node and not isinstance(node["required"], list):
        message = f"In OpenAPI {version}, a schema's `required` is a list of names."
        yield Fault("error", "standard", node, "required", message, "List the required properties, or remove it.")
    if "examples" in node and not isinstance(node["examples"], list):
        message = f"In OpenAPI {version}, a schema's `examples` is a list."
        yield Fault("error", "standard", node, "examples", message, "List the values, or move it beside `schema`.")


def _endless(parts: Parts, document: Document) -> Iterator[Fault]:
    """Objects that require, directly or not, another of themselves."""
    objects = {id(node): node for node in parts.schemas if node.get("type") == "object" and _demands(node)}
    needs = {}
    for place, node in objects.items():
        if needed := objects.keys() & {id(_target(child, document)) for child in _demands(node)}:
            needs[place] = needed
    for _ in range(20):
        try:
            TopologicalSorter(needs).prepare()
            return
        except CycleError as cycle:
            first = cycle.args[1][0]
            why = "each value must hold another of its own kind, without end"
            yield _impossible(objects[first], "required", why, "Make the inner one optional or nullable.")
            del needs[first]


def _demands(node: Json) -> list[Json]:
    if node.get("nullable") or node.get("x-nullable"):
        return []
    properties = object_of(node, "properties")
    children = [properties.get(name) for name in list_of(node, "required") if isinstance(name, str)]
    return [child for child in children if isinstance(child, dict)]


def _target(child: Json, document: Document) -> Json | None:
    if child.keys() & {"nullable", "x-nullable", "readOnly", "writeOnly"}:
        return None
    return document.target(child) if "$ref" in child else child
