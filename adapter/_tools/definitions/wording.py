"""Keywords of a schema, said in its description for a provider that cannot take them as keywords.

Nothing is lost by that, since every call is checked against the full schema.
"""

from collections.abc import Collection

from pydantic_core import to_json

from adapter._spec.document import Json

_SENTENCES = {
    "deprecated": "Deprecated.",
    "enum": "One of: {}.",
    "const": "Must be {}.",
    "format": "Format: {}.",
    "pattern": "Must match the regular expression {}",
    "minLength": "At least {} characters.",
    "maxLength": "At most {} characters.",
    "minimum": "At least {}.",
    "maximum": "At most {}.",
    "exclusiveMinimum": "More than {}.",
    "exclusiveMaximum": "Less than {}.",
    "multipleOf": "A multiple of {}.",
    "minItems": "At least {} items.",
    "maxItems": "At most {} items.",
    "uniqueItems": "No item twice.",
    "minProperties": "At least {} members.",
    "maxProperties": "At most {} members.",
    "default": "Default: {}.",
    "examples": "Example: {}.",
}
SAYABLE = frozenset(_SENTENCES)
_LONGEST_DEFAULT = 80
_MACHINE_FORMATS = ("int32", "int64", "float", "double")


def words_for(schema: Json, keywords: Collection[str]) -> str:
    """A sentence for each of these keywords of the schema."""
    sentences = []
    for keyword in sorted(keywords, key=lambda keyword: (keyword == "pattern", keyword)):
        value = schema[keyword]
        if keyword in ("enum", "examples"):
            text = ", ".join(to_json(each).decode() for each in value)
        else:
            text = value if keyword in ("pattern", "format") else to_json(value).decode()
        says_little = (keyword == "default" and len(text) > _LONGEST_DEFAULT) or (
            keyword == "format" and text in _MACHINE_FORMATS
        )
        if not says_little:
            sentences.append(_SENTENCES[keyword].format(text))
    return " ".join(sentences)


def with_words(schema: Json, words: str) -> Json:
    """The schema with these words at the end of its description."""
    if not words:
        return schema
    return schema | {"description": followed_by(schema.get("description", ""), words)}


def followed_by(description: str, words: str) -> str:
    """A description with further sentences."""
    if not description:
        return words
    description = description.rstrip()
    return f"{description}. {words}" if description[-1:].isalnum() else f"{description} {words}"
