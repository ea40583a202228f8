"""The schemas of a description, and the objects that hold one, as they were written."""

from typing import Any, NamedTuple

from adapter._spec.document import Document, Json
from adapter._spec.schemas import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS

_DATA = frozenset({"example", "examples", "default", "enum", "const", "links", "info", "tags", "security"})
_BY_NAME = frozenset({"responses", "headers", "parameters", "content", "requestBodies", "encoding", "callbacks"})
_SCHEMAS_BY_NAME = ("schemas", "definitions")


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
        for key, value in node.items():
            if key == "$ref":
                pending.append((document.target(node), name))
            elif key == "schema":
                schemas.append(value)
            elif key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                schemas += value.values()
            elif key == "examples" and isinstance(value, dict) and "schema" in node and "swagger" not in document.root:
                for example in value.values():
                    document.follow(example)
            elif key in _BY_NAME and isinstance(value, dict):
                pending += [
                    (member, member_name)
                    for member_name, member in value.items()
                    if member_name[:2] != "x-" or key == "headers"
                ]
            elif key not in _DATA and not key.startswith("x-") and isinstance(value, dict | list):
                pending.append((value, key))
    _add_schemas(schemas, document, parts)
    return parts


def _add_schemas(pending: list[Any], document: Document, parts: Parts) -> None:
    seen: set[int] = set()
    while pending:
        node = pending.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        parts.schemas.append(node)
        for key, value in node.items():
            if key == "$ref":
                pending.append(document.target(node))
            elif (key in SCHEMA_MAPS or key == "$defs") and isinstance(value, dict):
                pending += value.values()
            elif key in ONE_SCHEMA or key in SCHEMA_LISTS:
                inner = value if isinstance(value, list) else [value]
                pending += inner
                if key not in ("items", "additionalProperties", "prefixItems"):
                    parts.branches.update(map(id, inner))
