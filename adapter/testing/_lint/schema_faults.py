"""Schemas that no value can satisfy, or that say less than their author thinks."""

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
from adapter.testing._samples.samples import numeric_range

_COUNTS = (("minLength", "maxLength"), ("minItems", "maxItems"), ("minProperties", "maxProperties"))
_BOUNDS = frozenset({"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"})
_RULES = _BOUNDS | {"pattern", "minLength", "maxLength", "multipleOf"}
_COMPOSED = frozenset({"allOf", "anyOf", "oneOf", "$ref", "patternProperties", "discriminator"})


def schema_faults(api: Api, parts: Parts) -> Iterator[Fault]:
    version = version_of(api.document.root)
    for node in parts.schemas:
        # Converting a schema also makes the importer report what it repairs there.
        schema = api.replies.convert(node)
        if "$ref" in node and len(node) == 1:
            continue
        if "allOf" in node:
            yield from _clashes(node, api.document)
        if "allOf" in node or "$ref" not in node:
            yield from _empty_ranges(node, api.replies.resolve(schema), api)
        yield from _contradictions(node, api.document)
        if id(node) not in parts.branches:
            yield from _undefined(node)
        yield from _of_another_version(node, version)
    yield from _endless(parts, api.document)


def _impossible(node: Json, key: str | None, why: str, fix: str) -> Fault:
    return Fault("error", "unsatisfiable", node, key, f"No value can satisfy this schema: {why}.", fix)


def _empty_ranges(node: Json, schema: Json, api: Api) -> Iterator[Fault]:
    for least, most in _COUNTS:
        if least in schema and most in schema and schema[least] > schema[most]:
            why = f"{least} is {schema[least]} and {most} is {schema[most]}"
            yield _impossible(node, least if least in node else None, why, "Correct one of the two.")
    if len(schema.get("required", ())) > schema.get("maxProperties", 2**63):
        yield _impossible(node, None, "it requires more properties than maxProperties allows", "Raise maxProperties.")
    if len(_BOUNDS & schema.keys()) > 1 and {"integer", "number"} & set(types_of(schema)):
        lowest, highest, _ = numeric_range(schema)
        low, high = (schema.get(key, schema.get("exclusive" + key.capitalize())) for key in ("minimum", "maximum"))

        if lowest is not None and highest is not None and lowest > highest:
            yield _impossible(node, None, f"it allows no number between {low} and {high}", "Correct its bounds.")
    if "enum" in node and "enum" in schema and not _RULES.isdisjoint(schema):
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
    kinds = {kind for member in members if isinstance(kind := member.get("type"), str)}
    if len(kinds) > 1 and kinds != {"integer", "number"}:
        yield _impossible(
            node, "allOf", f"it must be {' and '.join(sorted(kinds))} at once", "Use `oneOf`, or one type."
        )
    enums = [options for member in members if (options := list_of(member, "enum"))]
    if len(enums) > 1 and not any(all(value in options for options in enums) for value in enums[0]):
        yield _impossible(node, "allOf", "its parts' enums have no value in common", "Use `anyOf`, or one enum.")
    required = [name for member in members for name in list_of(member, "required") if isinstance(name, str)]
    for member in members:
        if member.get("additionalProperties") is False and "patternProperties" not in member:
            own = {*object_of(member, "properties"), *map(str, list_of(member, "required"))}
            if barred := [name for name in required if name not in own]:
                why = f"one part requires {barred[0]!r}, which another's `additionalProperties: false` forbids"
                yield _impossible(node, "allOf", why, "Remove `additionalProperties: false`, or merge the parts.")
                return


def _contradictions(node: Json, document: Document) -> Iterator[Fault]:
    choices = list_of(node, "oneOf")
    if len(choices) > 1 and all(choice == choices[0] for choice in choices):
        yield _impossible(node, "oneOf", "what fits one of its choices fits them all", "Keep one of them.")
    if node.get("uniqueItems") is True and type(least := node.get("minItems")) is int:
        items = document.follow(node.get("items")) or {}
        distinct = len(list_of(items, "enum")) or (2 if items.get("type") == "boolean" else least)
        if least > distinct + bool(items.get("nullable")):
            yield _impossible(node, "minItems", f"only {distinct} different items exist", "Lower minItems.")
    if node.get("readOnly") is True and node.get("writeOnly") is True:
        message = "It is both `readOnly` and `writeOnly`, so it may be neither sent nor returned."
        yield Fault("error", "standard", node, "writeOnly", message, "Keep one of the two.")


def _undefined(node: Json) -> Iterator[Fault]:
    properties = object_of(node, "properties")
    if properties and _COMPOSED.isdisjoint(node) and not isinstance(node.get("additionalProperties"), dict):
        missing = [name for name in list_of(node, "required") if isinstance(name, str) and name not in properties]
        if missing:
            message = f"`required` names {', '.join(map(repr, missing[:5]))}, which `properties` does not describe."
            fix = "Describe it, correct its name, or take it out of `required`."
            yield Fault("advice", "undescribed", node, "required", message, fix)


def _of_another_version(node: Json, version: str) -> Iterator[Fault]:
    if version in ("2.0", "3.0"):
        if node.get("type") == "array" and "items" not in node and "$ref" not in node and version == "3.0":
            message = "This array has no `items`, and OpenAPI 3.0 requires them."
            yield Fault("error", "standard", node, None, message, "Say what it holds, as in `items: {type: string}`.")
        return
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
    needs = {
        place: {id(inner) for child in _demands(node) if id(inner := _target(child, document)) in objects}
        for place, node in objects.items()
    }
    needs = {place: needed for place, needed in needs.items() if needed}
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
    properties = object_of(node, "properties")
    names = () if node.get("nullable") or node.get("x-nullable") else list_of(node, "required")
    return [child for name in names if isinstance(name, str) and isinstance(child := properties.get(name), dict)]


def _target(child: Json, document: Document) -> Json | None:
    if child.keys() & {"nullable", "x-nullable", "readOnly", "writeOnly"}:
        return None
    return document.target(child) if "$ref" in child else child
