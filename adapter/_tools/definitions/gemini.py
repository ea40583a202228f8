"""The part of JSON Schema that Gemini takes."""

from typing import Any

from pydantic_core import to_json

from adapter._spec.document import Json
from adapter._spec.keywords import types_of

_FOR_ANY_TYPE = ("title", "description", "default")
_FOR_TYPE = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("required",),
}
_FORMATS = ("date-time", "date", "time")


def for_gemini(schema: Json, done: dict[int, tuple[Json, Json]]) -> Json:
    """A looser schema with one type to a node and only text in an enum. `done` remembers the parts that are shared."""
    if id(schema) not in done:
        done[id(schema)] = schema, _converted(schema, done)
    return done[id(schema)][1]


def _converted(schema: Json, done: dict[int, tuple[Json, Json]]) -> Json:
    converted = {key: schema[key] for key in _FOR_ANY_TYPE if key in schema}
    values = [
        value for value in schema.get("enum", [schema["const"]] if "const" in schema else []) if value is not None
    ]
    kinds = types_of(schema) or (["object"] if schema.get("properties") else [])
    if values and all(isinstance(value, str) for value in values):
        kinds = ["string", *({"null"} & set(kinds))]
    elif values:
        listed = ", ".join(to_json(value).decode() for value in values)
        converted["description"] = f"{converted.get('description', '')} One of: {listed}.".strip()
        values = []
    branches = schema.get("anyOf") or schema.get("oneOf")
    if branches and (not kinds or (kinds == ["object"] and not schema.get("properties"))):
        return converted | {"anyOf": [for_gemini(branch, done) for branch in branches]}
    typed = [_of_type(kind, schema, values, done) for kind in kinds]
    return converted | (typed[0] if len(typed) == 1 else {"anyOf": typed} if typed else {})


def _of_type(kind: str, schema: Json, values: list[Any], done: dict[int, tuple[Json, Json]]) -> Json:
    typed: Json = {"type": kind} | {key: schema[key] for key in _FOR_TYPE.get(kind, ()) if key in schema}
    if typed.get("format", _FORMATS[0]) not in _FORMATS:
        del typed["format"]
    if kind == "string" and values:
        typed["enum"] = values
    elif kind == "array":
        typed["items"] = for_gemini(schema["items"], done)
    elif kind == "object":
        typed["properties"] = {name: for_gemini(child, done) for name, child in schema["properties"].items()}
    return typed
