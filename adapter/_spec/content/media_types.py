"""The media types in which a body may be sent, and which of them is best."""

from typing import Any, NamedTuple

from adapter._spec.document import Document, Json, list_of, text_of
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import FORM, OCTET_STREAM, Encoding, essence, is_json, is_text
from adapter._spec.schemas import Schemas

_PREFERENCE: tuple[Encoding, ...] = ("json", "form", "multipart", "text", "bytes")
_XML = ("application/xml", "text/xml")
_POSITIONAL_KEYS = frozenset({"prefixEncoding", "itemEncoding", "itemSchema"})


class Offer(NamedTuple):
    """One entry of a body's `content`."""

    media_type: str
    """What to send as the `Content-Type`, which is never a range."""
    encoding: Encoding
    media: Json
    """Its Media Type Object."""
    schema: Json

    @property
    def is_json_patch(self) -> bool:
        return essence(self.media_type) == "application/json-patch+json"

    @property
    def is_merge_patch(self) -> bool:
        return "merge-patch" in self.media_type and self.encoding == "json"


def schema_node(media: Json, document: Document) -> Any:
    """A Media Type Object's schema. 3.2's `itemSchema` describes each item of a sequence."""
    if "itemSchema" not in media:
        return media.get("schema")
    items = document.derive({"type": "array", "items": media["itemSchema"]}, media)
    return document.derive({"allOf": [media["schema"], items]}, media) if "schema" in media else items


def read_offer(media_type: str, media: Json, schemas: Schemas) -> Offer:
    """How a body is written in this media type."""
    node = schema_node(media, schemas.document)
    if media_type in _XML and "properties" in (followed := schemas.document.follow(node) or {}):
        # Its elements are only outlined, so converting their schemas would be in vain.
        return Offer(media_type, "text", media, {"type": "object", "description": text_of(followed, "description")})
    schema = schemas.convert(node)
    if media_type == "application/json" and "format" not in schema:
        return Offer(media_type, "json", media, schema)
    resolved = schemas.resolve(schema)
    if not is_usable(media_type):
        media_type = "*/*"
    if "*" in essence(media_type):
        media_type = _within_range(essence(media_type), resolved)
    encoding = _encoding(essence(media_type), media, resolved)
    return Offer(essence(media_type) if encoding == "multipart" else media_type, encoding, media, schema)


def best_offer(offers: list[Offer], schemas: Schemas) -> Offer:
    """JSON, unless a form carries a file. Of equals, the first."""
    if len(offers) == 1:
        return offers[0]
    best = min(offers, key=lambda offer: _rank(offer, schemas))
    if best.encoding == "json" and _lists_patch_steps(best.schema, schemas):
        return next((offer for offer in offers if offer.is_json_patch), best)
    return best


def is_usable(media_type: str) -> bool:
    """Whether it can stand in a header."""
    return media_type.isascii() and media_type.isprintable() and "/" in essence(media_type)


def holds_bytes(schema: Json, schemas: Schemas, depth: int = 3) -> bool:
    """Whether a schema is that of a file, or of several."""
    resolved = schemas.resolve(schema)
    inner = list_of(resolved, "anyOf")
    # Where text will do too, such as the URL of a picture, a string is that text.
    if any(types_of(branch) == ["string"] and not is_binary(branch) for branch in inner):
        return False
    if is_binary(resolved):
        return True
    if "items" in resolved:
        inner = [*inner, resolved["items"]]
    return depth > 0 and any(holds_bytes(child, schemas, depth - 1) for child in inner[:8])


def _within_range(name: str, schema: Json) -> str:
    if is_json(name) or (name in ("*/*", "application/*") and not is_binary(schema)):
        return "application/json"
    if name.startswith("multipart/"):
        return name.replace("*", "form-data")
    return "text/plain" if name.startswith("text/") else OCTET_STREAM


def _encoding(name: str, media: Json, schema: Json) -> Encoding:
    if is_binary(schema):
        return "bytes"
    if is_json(name):
        return "json"
    kinds = types_of(schema)
    if kinds not in (["string"], ["string", "null"]):
        if name == FORM:
            return "form"
        if name.startswith("multipart/") and ("array" not in kinds or has_positions(media)):
            return "multipart"
    return "text" if is_text(name) else "bytes"


def has_positions(media: Json) -> bool:
    """Whether a multipart body is an array of parts, as 3.2 allows."""
    return not _POSITIONAL_KEYS.isdisjoint(media)


def _lists_patch_steps(schema: Json, schemas: Schemas) -> bool:
    """Swashbuckle lists JSON Patch for every body, so only the schema shows where one is meant."""
    step = schemas.resolve(schemas.resolve(schema).get("items", {}))
    return {"op", "path"}.issubset(step.get("properties", ()))


def _rank(offer: Offer, schemas: Schemas) -> tuple[int, ...]:
    carries_file = False
    if offer.encoding == "multipart":
        parts = schemas.resolve(offer.schema).get("properties", {}).values()
        carries_file = any(holds_bytes(part, schemas) for part in parts)
    return (
        not offer.schema,
        not carries_file,
        _PREFERENCE.index(offer.encoding),
        essence(offer.media_type) != "application/json",
        offer.is_json_patch,
        offer.encoding == "bytes" and offer.media_type != OCTET_STREAM,
    )
