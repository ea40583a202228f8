"""The schemas of a description, and the objects that hold one, as they were written."""

from typing import Any, NamedTuple

from adapter._spec.document import Document, Json, object_of
from adapter._spec.schemas import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS

_DATA = frozenset({"example", "examples", "default", "enum", "const", "links", "info", "tags", "security"})
_BY_NAME = frozenset({"responses", "headers", "parameters", "content", "requestBodies", "encoding", "callbacks"})
_SCHEMAS_BY_NAME = ("schemas", "definitions")
_BRANCHES = {*ONE_SCHEMA, *SCHEMA_LISTS} - {"items", "additionalProperties", "prefixItems"}


class Parts(NamedTuple):
    schemas: list[Json]
    holders: list[tuple[Json, str]]
    """Each parameter, header and media type, with the key under which it stands."""
    branches: set[int]
    """The ids of the schemas that are one part of another, and may lean on its properties."""


def parts_of(document: Document) -> Parts:
    """Following each reference makes the importer report those that lead nowhere."""
    parts = Parts([], [], set())
    schemas: list[Any] = []
    seen: set[int] = set()
    pending: list[tuple[Any, str]] = [(document.root, "")]
    while pending:
        node, name = pending.pop()
        if isinstance(node, list):
            pending += [(entry, name) for entry in node]
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        if "schema" in node:
            parts.holders.append((node, name))
            _follow_examples(node, document)
        for key, value in node.items():
            schemas += _schemas_under(key, value)
            pending += [(document.target(node), name)] if key == "$ref" else _objects_under(key, value)
    _add_schemas(schemas, document, parts)
    return parts


def _follow_examples(holder: Json, document: Document) -> None:
    if "swagger" not in document.root:
        for example in object_of(holder, "examples").values():
            document.follow(example)


def _schemas_under(key: str, value: Any) -> list[Any]:
    if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
        return list(value.values())
    return [value] if key == "schema" else []


def _objects_under(key: str, value: Any) -> list[tuple[Any, str]]:
    """The parts of the description below a key that are neither schemas nor data, each with its own key."""
    if not isinstance(value, dict | list) or key in (*_SCHEMAS_BY_NAME, "schema"):
        return []
    if key in _BY_NAME and isinstance(value, dict):
        return [(member, name) for name, member in value.items() if key == "headers" or not name.startswith("x-")]
    is_extension = key.startswith("x-") and key != "x-ms-paths"
    return [] if key in _DATA or is_extension else [(value, key)]


def _add_schemas(pending: list[Any], document: Document, parts: Parts) -> None:
    seen: set[int] = set()
    while pending:
        node = pending.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        parts.schemas.append(node)
        for key, value in node.items():
            inner = [document.target(node)] if key == "$ref" else _subschemas_under(key, value)
            pending += inner
            if key in _BRANCHES:
                parts.branches.update(map(id, inner))


def _subschemas_under(key: str, value: Any) -> list[Any]:
    if (key in SCHEMA_MAPS or key == "$defs") and isinstance(value, dict):
        return list(value.values())
    if key in ONE_SCHEMA or key in SCHEMA_LISTS:
        return value if isinstance(value, list) else [value]
    return []
