"""What is kept of one schema when there is no room for all of it."""

from adapter._spec.document import Json
from adapter._spec.schemas import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS
from adapter._text import shortened
from adapter._tools.definitions.rewriting import Rewritten, without
from adapter._tools.definitions.sizes import size_of
from adapter._tools.definitions.wording import with_words

# Each two steps of detail open one more level: first its names and types, then the rest of what is said about them.
TYPE_ONLY, OWN_KEYWORDS = 0, 1
SMALL = 200
"""A schema or an enum of fewer bytes is not worth folding."""

NESTING = frozenset({*ONE_SCHEMA, *SCHEMA_LISTS, *SCHEMA_MAPS})
_OF_THE_TYPE = ("type", "const", "items", "anyOf")
_DROPPED_WHEN_FOLDED = NESTING - {"items", "anyOf"} | {"required", "dependentRequired"}
_CONDITIONS = frozenset({"not", "if", "then", "else"})
_MOST_BRANCHES, _MOST_VALUES = 8, 30
# How many characters a folded object's member names may take, beside its type and beside its description.
_FEW_NAMES, _LONGEST_NAMES = 40, 120


def outline(schema: Json, detail: int) -> Rewritten:
    """What is kept of the schema itself at this detail. It accepts all that the schema does, and says what it hides."""
    if detail > OWN_KEYWORDS:
        # A condition on a folded schema would mean something else.
        return Rewritten(schema if _CONDITIONS.isdisjoint(schema) else without(schema, *_CONDITIONS))
    kept = _own_keywords(schema) if detail == OWN_KEYWORDS else _type_only(schema)
    words = ""
    if len(kept.get("anyOf", ())) > _MOST_BRANCHES:
        words = f"Folded: {len(kept.pop('anyOf'))} possible shapes are not shown."
    if "properties" in schema:
        kept["properties"] = _tags(schema["properties"])
        kept["additionalProperties"] = True
        words = _about_members(schema, detail) or words
    if "prefixItems" in schema:
        kept["items"] = {}
    return Rewritten(schema) if kept == schema else Rewritten(with_words(kept, words), words)


def bare(schema: Json) -> Rewritten:
    """The smallest outline, for choices within choices."""
    kept = {"type": schema["type"]} if "type" in schema else {}
    if "items" in schema:
        kept["items"] = {}
    if "properties" in schema:
        kept |= {"properties": {}, "additionalProperties": True}
    words = "Folded: its shape is not shown."
    return Rewritten(with_words(kept, words), words)


def _own_keywords(schema: Json) -> Json:
    return {keyword: value for keyword, value in schema.items() if keyword not in _DROPPED_WHEN_FOLDED}


def _type_only(schema: Json) -> Json:
    kept = {keyword: schema[keyword] for keyword in _OF_THE_TYPE if keyword in schema}
    if "enum" in schema and len(schema["enum"]) < _MOST_VALUES and size_of(schema["enum"]) <= SMALL:
        kept["enum"] = schema["enum"]
    return kept


def _tags(properties: Json) -> Json:
    """The first property that has one possible value, since that tells the branches of a choice apart."""
    for name, child in properties.items():
        if "const" in child or ("enum" in child and len(child["enum"]) == 1):
            return {name: child}
    return {}


def _about_members(schema: Json, detail: int) -> str:
    if not schema["properties"]:
        is_map = isinstance(schema.get("additionalProperties"), dict)
        return "Folded: its values are not shown." if is_map else ""
    names = ", ".join(schema["properties"])
    if detail == TYPE_ONLY and len(names) > _FEW_NAMES:
        return "Folded: its members are not shown."
    if len(names) > _LONGEST_NAMES:
        names = shortened(names, _LONGEST_NAMES).rpartition(", ")[0] + ", ..."
    return f"Folded. Members: {names}"
