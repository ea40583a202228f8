"""A tool's parameters, by the kind of value that each takes from a sentence."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from adapter._planning.words import spaced, terms
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.tool import Tool

_ID_WORDS = ("id", "ids", "idx", "uid", "gid", "iid", "number")
_ID_WORDS_IN_A_PATH = ("index", "num")
_KINDS_BY_FORMAT = {"uri": "url", "iri": "url", "idn-email": "email", "ipv4": "ip"}
_KINDS_BY_WORD = {
    **dict.fromkeys(("email", "recipient"), "email"),
    **dict.fromkeys(("url", "uri", "link"), "url"),
    **dict.fromkeys(("date", "due", "deadline"), "date"),
    "ip": "ip",
    "uuid": "uuid",
}
_OTHER_DATE_FORMAT = re.compile(r"(?<![-a-z])(?:dd|mm)[-/.](?:dd|mm|yy)|yyyy[/.]?mm|hh:mm|timestamp|epoch", re.I)


@dataclass(frozen=True)
class Slot:
    """`kind` is that of the literals that it takes: `quote` for free text, and `choice` for an enum or a flag."""

    name: str
    words: tuple[str, ...]
    kind: str
    required: bool
    schema: Mapping[str, Any]
    """Of one item, where the parameter is a list."""
    is_list: bool
    identifies: frozenset[str] | None
    """For an id, the terms for the thing that it picks. `None` for any other parameter."""

    @property
    def is_id(self) -> bool:
        return self.identifies is not None


def slots_of(tool: Tool) -> list[Slot]:
    return [_slot(parameter, tool) for parameter in tool.parameters]


def _slot(parameter: Parameter, tool: Tool) -> Slot:
    schema = _plain(parameter.schema, tool.schemas)
    if is_list := schema.get("type") == "array":
        schema = _plain(schema.get("items"), tool.schemas)
    words = tuple(spaced(parameter.name).lower().split()) or (parameter.name,)
    kind = "other" if parameter.binary else _kind(schema, words, parameter.description)
    identifies = None
    if words[-1] in _ID_WORDS or (words[-1] in _ID_WORDS_IN_A_PATH and parameter.location == "path"):
        collection = re.search(rf"([^/]+)/\{{{re.escape(parameter.wire_name)}\}}", tool.path)
        thing = " ".join(words[:-1]) or (collection[1] if collection else spaced(tool.name).partition(" ")[2])
        identifies = frozenset(terms(thing))
    return Slot(parameter.name, words, kind, parameter.required, schema, is_list, identifies)


def _plain(schema: Any, schemas: Schemas) -> Mapping[str, Any]:
    """The schema without its leave to be null."""
    schema = schemas.resolve(schema) if isinstance(schema, dict) else {}
    if len(shapes := [shape for shape in schema.get("anyOf", ()) if shape != {"type": "null"}]) == 1:
        schema = schemas.resolve(shapes[0])
    types = [name for name in schema["type"] if name != "null"] if isinstance(schema.get("type"), list) else []
    return {**schema, "type": types[0]} if len(types) == 1 else dict(schema)


def _kind(schema: Mapping[str, Any], words: tuple[str, ...], description: str) -> str:
    declared = schema.get("type")
    if declared in ("integer", "number"):
        return "number"
    if "enum" in schema or declared == "boolean":
        return "choice"
    if declared != "string" or "contentEncoding" in schema or "contentMediaType" in schema:
        return "other"
    if named := schema.get("format"):
        return str(_KINDS_BY_FORMAT.get(named, named))
    if words == ("to",) and re.search(r"mail|recipient", description, re.I):
        return "email"
    kind = next((_KINDS_BY_WORD[word] for word in words if word in _KINDS_BY_WORD and words[-1] != "id"), "quote")
    return "other" if kind == "date" and _OTHER_DATE_FORMAT.search(description) else kind
