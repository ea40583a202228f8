"""OpenAI's strict mode, in which every property is required and `null` stands for "left out"."""

from collections.abc import Collection
from typing import Any

from adapter._spec.document import Json
from adapter._spec.keywords import allow_null, fits, types_of
from adapter._tools.definitions.wording import SAYABLE, with_words, words_for

_KEPT = frozenset(
    {"type", "description", "title", "enum", "const", "pattern", "minItems", "maxItems", "multipleOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
)
_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})
_IMPOSSIBLE = frozenset({"allOf", "oneOf", "patternProperties", "prefixItems"})
_MAX_LEVELS, _MAX_PROPERTIES, _MAX_ENUM_VALUES, _MAX_CHARACTERS = 10, 5000, 1000, 120_000


class _NotStrict(Exception):
    pass


def make_strict(arguments: Json, null_is_absent: Collection[str]) -> Json | None:
    """The strict form of a tool's arguments, or None where it would rule out a call that the API takes.

    `null_is_absent` names the arguments for which a null is never sent, so that it can stand for leaving them out.
    """
    if "description" in arguments:  # It says that some are not shown.
        return None
    try:
        return _Strict().closed(arguments, 1, null_is_absent)
    except _NotStrict:
        return None


class _Strict:
    def __init__(self) -> None:
        self._properties = self._enum_values = self._characters = 0

    def closed(self, schema: Json, level: int, null_is_absent: Collection[str] = ()) -> Json:
        if schema.get("additionalProperties", False) is not False:
            raise _NotStrict
        properties = {}
        required = set(schema.get("required", ()))
        for name, child in schema["properties"].items():
            properties[name] = self._converted(child, level + 1)
            if name not in required:
                if _takes_null(child) and name not in null_is_absent:
                    raise _NotStrict  # Null would have to mean both "clear it" and "leave it alone".
                _allow_null(properties[name])
        self._count(properties=len(properties), texts=properties)
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    def _converted(self, schema: Json, level: int) -> Json:
        if level > _MAX_LEVELS or not _is_expressible(schema):
            raise _NotStrict
        strict = _own_keywords(schema)
        if "enum" in schema:
            self._count(enum_values=len(schema["enum"]) + 1, texts=schema["enum"])
        if "anyOf" in schema:
            return strict | {"anyOf": [self._converted(branch, level + 1) for branch in schema["anyOf"]]}
        if "type" not in schema:
            return strict | {"type": _type_of_values(schema)}
        kinds = types_of(schema)
        if "array" in kinds:
            strict["items"] = self._converted(schema["items"], level + 1)
        if "object" in kinds:
            strict = self.closed(schema, level) | strict
        return strict

    def _count(self, *, properties: int = 0, enum_values: int = 0, texts: Collection[Any]) -> None:
        self._properties += properties
        self._enum_values += enum_values
        characters = sum(len(str(text)) for text in texts)
        self._characters += characters
        too_many = self._properties > _MAX_PROPERTIES or self._enum_values > _MAX_ENUM_VALUES
        if too_many or self._characters > _MAX_CHARACTERS or (enum_values > 250 and characters > 15_000):
            raise _NotStrict


def _takes_null(schema: Json) -> bool:
    return (
        "null" in types_of(schema) or None in schema.get("enum", ()) or any(map(_takes_null, schema.get("anyOf", ())))
    )


def _is_expressible(schema: Json) -> bool:
    if "anyOf" in schema and ("type" in schema or "properties" in schema):
        return False
    return _IMPOSSIBLE.isdisjoint(schema)


def _allow_null(schema: Json) -> None:
    if not ("anyOf" in schema and _takes_null(schema)):
        allow_null(schema)


def _own_keywords(schema: Json) -> Json:
    """The keywords that strict mode takes, and the others in words."""
    kept = {keyword: value for keyword, value in schema.items() if keyword in _KEPT}
    if schema.get("format") in _FORMATS:
        kept["format"] = schema["format"]
    return with_words(kept, words_for(schema, (schema.keys() & SAYABLE) - kept.keys()))


def _type_of_values(schema: Json) -> str:
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    for name in ("string", "boolean", "integer", "number"):
        if values and all(fits(value, [name]) for value in values):
            return name
    raise _NotStrict
