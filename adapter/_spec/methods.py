"""The operations of one Path Item Object."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from adapter._spec.document import Document, Json, object_of

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
"""What HTTP allows as a method, or as the name of a header or cookie."""
PATH_SECTIONS = ("paths", "x-ms-paths")
"""Azure lists under the second the operations that only their query tells apart."""
METHODS = frozenset({"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"})
_OTHER_KEYS = frozenset({"parameters", "servers", "summary", "description", "additionalOperations"})
_OPERATION_KEYS = frozenset({"operationId", "responses", "requestBody", "summary", "parameters"})


def operations_in(item: Json, document: Document) -> Iterator[tuple[str, tuple[str, ...], Json]]:
    """Each operation's method, the keys that lead to it from the item, and its node."""
    for key, entry in item.items():
        if key in _OTHER_KEYS:
            continue
        method = key if key in METHODS else _method_meant(key, item, document)
        if method is not None and (node := _operation(item, key, entry, document)) is not None:
            yield method.upper(), (key,), node
    if "additionalOperations" in item:
        yield from _additional(object_of(item, "additionalOperations"), document)


def _additional(additional: Json, document: Document) -> Iterator[tuple[str, tuple[str, ...], Json]]:
    for key, entry in additional.items():
        if not TOKEN.fullmatch(key):
            document.report(additional, key, "unreadable_operation")
        elif (node := _operation(additional, key, entry, document)) is not None:
            yield key.upper(), ("additionalOperations", key), node


def _operation(owner: Json, key: str, entry: Any, document: Document) -> Json | None:
    node = document.follow(entry)
    if node is None:
        document.report(owner, key, "unreadable_operation")
    return node


def _method_meant(key: str, item: Json, document: Document) -> str | None:
    """The method that a key spells in another case, or that is the only one near it."""
    name = key.strip().lower()
    if name in METHODS:
        return name
    if name.startswith("x-") or _OPERATION_KEYS.isdisjoint(object_of(item, key)):
        return None
    near = [method for method in METHODS if sorted(method) == sorted(name)]
    near = near or get_close_matches(name, METHODS, cutoff=0.75)
    # `fetch` is as near to `patch` as a slip is, but a slip seldom falls on the first letter.
    if len(near) == 1 and near[0][0] == name[0] and near[0] not in item:
        document.report(item, key, "misspelt_method", near[0])
        return near[0]
    document.report(item, key, "unknown_method")
    return None
