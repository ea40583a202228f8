"""What each provider demands of a tool definition, written apart from the code that builds them."""

import json
import re
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
STRICT_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
NOT_IN_STRICT = {"allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"}
NOT_IN_GEMINI = {"$schema", "propertyNames", "uniqueItems", "const", "examples", "allOf"}
LOOKAROUND = re.compile(r"\(\?<?[=!]")
OPENAPI_ONLY = {"nullable", "discriminator", "xml", "externalDocs", "example", "$ref"}

FORMATS = {
    "openai": lambda tools: tools.to_openai(),
    "openai strict": lambda tools: tools.to_openai(strict=True),
    "responses": lambda tools: tools.to_openai_responses(),
    "responses strict": lambda tools: tools.to_openai_responses(strict=True),
    "anthropic": lambda tools: tools.to_anthropic(),
    "gemini": lambda tools: tools.to_gemini(),
    "gemini interactions": lambda tools: tools.to_gemini_interactions(),
}


def faults(definition: dict[str, Any], limit: int = 16 * 1024) -> Iterator[str]:
    """Each rule that a definition breaks. Its shape tells whose it is."""
    named = definition.get("function", definition)
    key = next(key for key in ("parameters", "input_schema", "parameters_json_schema") if key in named)
    schema = named[key]
    if len(json.dumps(definition, allow_nan=False)) > limit:
        yield "too large"
    if not NAME.fullmatch(named["name"]) or not all(map(NAME.fullmatch, schema["properties"])):
        yield "a name is not valid"
    if not 0 < len(named["description"]) <= 1024:
        yield "the description is empty or too long"
    yield from faults_anywhere(schema)
    if "strict" in named:
        yield from faults_for_llama_cpp(schema)
    elif key != "input_schema":
        yield from faults_for_gemini(schema)
    if named.get("strict"):
        yield from faults_in_strict(schema)


def _nodes(schema: Any, level: int) -> Iterator[tuple[dict[str, Any], int]]:
    if isinstance(schema, dict):
        yield schema, level
        inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
        for child in [*inner, *(branch for key in ("anyOf", "oneOf", "allOf") for branch in schema.get(key, ()))]:
            yield from _nodes(child, level + 1)


def _types(node: dict[str, Any]) -> list[str]:
    return node["type"] if isinstance(node.get("type"), list) else [node["type"]] if "type" in node else []


def faults_anywhere(schema: dict[str, Any]) -> Iterator[str]:
    """What some provider of every format refuses, or what leaves a model no way to fill an argument."""
    if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
        yield "the root is not a plain object"
    if not jsonschema_rs.meta.is_valid(schema):
        yield "not valid JSON Schema"
    for node, level in _nodes(schema, 1):
        yield from _faults_of_a_node(node, level)


def _faults_of_a_node(node: dict[str, Any], level: int) -> Iterator[str]:
    if "array" in _types(node) and "items" not in node:
        yield "an array has no `items`"
    if "object" in _types(node) and "properties" not in node:
        yield "an object has no `properties`"
    if level > 1 and node.get("properties") == {} and "additionalProperties" not in node:
        yield "a free-form object can only be {}"
    if not set(node.get("required", ())) <= node.get("properties", {}).keys():
        yield "a required name is no property"
    if node.keys() & OPENAPI_ONLY:
        yield "an OpenAPI keyword or a reference is left"


def faults_for_llama_cpp(schema: dict[str, Any]) -> Iterator[str]:
    """What llama-server cannot compile to a grammar."""
    for node, _ in _nodes(schema, 1):
        pattern = node.get("pattern", "^$")
        if not (pattern.startswith("^") and pattern.endswith("$")) or re.search(r"\(\?|\\[dwsbDWSBp]", pattern):
            yield "llama.cpp: a pattern without both anchors, or with syntax that it lacks"
        if any(abs(node.get(key, 0)) >= 2**63 - 1 for key in ("minimum", "maximum")):
            yield "llama.cpp: a bound at the end of int64"
        for least, most, limit in (("minLength", "maxLength", 2000), ("minItems", "maxItems", 660)):
            if not node.get(least, 0) <= node.get(most, limit - 1) < limit:
                yield "llama.cpp: too many repetitions"


def faults_for_gemini(schema: dict[str, Any]) -> Iterator[str]:
    """What Gemini refuses."""
    for node, _ in _nodes(schema, 1):
        if node.keys() & NOT_IN_GEMINI or isinstance(node.get("type"), list):
            yield "Gemini: a keyword or a list of types that it refuses"
        if not all(isinstance(value, str) for value in node.get("enum", ())):
            yield "Gemini: an enum holds more than text"
        if "properties" in node and node.get("type") != "object":
            yield "Gemini: properties on what is no object"


def faults_in_strict(schema: dict[str, Any]) -> Iterator[str]:
    """What OpenAI refuses in a strict tool."""
    enum_values = 0
    for node, level in _nodes(schema, 1):
        enum_values += len(node.get("enum", ()))
        if node.keys() & NOT_IN_STRICT or node.get("format", "date") not in STRICT_FORMATS:
            yield "strict: a keyword or format that it refuses"
        if LOOKAROUND.search(node.get("pattern", "")):
            yield "strict: a pattern with lookaround"
        if not _types(node) and "anyOf" not in node:
            yield "strict: a schema with no type"
        if "object" in _types(node) and not _is_closed(node):
            yield "strict: an object is open, or has optional properties"
        if level > 10 or enum_values > 1000:
            yield "strict: too deep, or too many enum values"


def _is_closed(node: dict[str, Any]) -> bool:
    return node.get("additionalProperties") is False and node.get("required") == list(node.get("properties", ()))
