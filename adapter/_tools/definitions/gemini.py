"""The part of JSON Schema that Gemini takes."""

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._tools.definitions.wording import SAYABLE, with_words, words_for

_FOR_TYPE = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("required",),
}
_FORMATS = ("date-time", "date", "time")


class GeminiSchemas:
    """Makes looser schemas, with one type to a node and only text in an enum. Shared parts are converted once.

    Null takes a branch of its own here, so it is left out of optional properties unless `null_clears` them.
    """

    def __init__(self, *, null_clears: bool) -> None:
        self._null_clears = null_clears
        self._done: dict[tuple[int, bool], tuple[Json, Json]] = {}

    def convert(self, schema: Json, keeps_null: bool = True) -> Json:
        """The schema for Gemini."""
        key = id(schema), keeps_null
        if key not in self._done:
            self._done[key] = schema, self._converted(schema, keeps_null)
        return self._done[key][1]

    def _converted(self, schema: Json, keeps_null: bool) -> Json:
        kinds = _kinds(schema, keeps_null)
        branches = _branches(schema)
        if branches and set(kinds) <= {"object", "null"}:
            choices = [self.convert(branch, keeps_null) for branch in branches]
            taken = set()
        else:
            choices = [self._of_type(kind, schema) for kind in kinds]
            taken = {keyword for choice in choices for keyword in choice}
        converted = dict(choices[0]) if len(choices) == 1 else {"anyOf": choices}
        return _described(converted if choices else {}, schema, taken)

    def _of_type(self, kind: str, schema: Json) -> Json:
        typed: Json = {"type": kind} | {key: schema[key] for key in _FOR_TYPE.get(kind, ()) if key in schema}
        if typed.get("format", _FORMATS[0]) not in _FORMATS:
            del typed["format"]
        if kind == "string" and (values := _text_values(schema)):
            typed["enum"] = values
        elif kind == "array":
            typed["items"] = self.convert(schema["items"])
        elif kind == "object":
            typed |= self._members(schema)
        return typed

    def _members(self, schema: Json) -> Json:
        required = schema.get("required", ())
        properties = schema["properties"].items()
        members: Json = {
            "properties": {
                name: self.convert(child, self._null_clears or name in required) for name, child in properties
            }
        }
        others = schema.get("additionalProperties")
        if isinstance(others, dict):
            members["additionalProperties"] = self.convert(others) or True
        elif others or "patternProperties" in schema:
            members["additionalProperties"] = True
        elif others is False and not schema["properties"]:
            members["additionalProperties"] = False
        return members


def _branches(schema: Json) -> list[Json]:
    """Gemini takes a choice or properties, and not both. The choice wins where each branch has those properties."""
    branches: list[Json] = schema.get("anyOf") or schema.get("oneOf") or []
    if not (branches and schema.get("properties")):
        return branches
    subtypes = [branch for branch in branches if branch.keys() - {"description", "not"}]
    for subtype in subtypes:
        if "type" not in subtype or not subtype.get("properties", {}).keys() >= schema["properties"].keys():
            return []
    return subtypes


def _text_values(schema: Json) -> list[str]:
    """The values of an enum or a const, if all but null are text."""
    listed = [schema["const"]] if "const" in schema else schema.get("enum", ())
    values = [value for value in listed if value is not None]
    return values if all(isinstance(value, str) for value in values) else []


def _kinds(schema: Json, keeps_null: bool) -> list[str]:
    kinds = types_of(schema)
    if _text_values(schema):
        kinds = ["string", "null"] if "null" in kinds else ["string"]
    elif not kinds and schema.get("properties"):
        kinds = ["object"]
    if not keeps_null and len(kinds) > 1 and "null" in kinds:
        kinds.remove("null")
    return kinds


def _described(converted: Json, schema: Json, taken: set[str]) -> Json:
    """The converted schema with the original's description, and in words each keyword that was not `taken`."""
    if description := schema.get("description") or schema.get("title"):
        converted["description"] = description
    if "default" in schema:
        converted["default"] = schema["default"]
    lost = (schema.keys() & SAYABLE) - taken - {"default"}
    if "enum" in taken:
        lost.discard("const")
    return with_words(converted, words_for(schema, lost)) if lost else converted
