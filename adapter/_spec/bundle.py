"""A description in several files as one document.

prance finds the references and cuts out their targets. It never fetches, and nothing is inlined: each target is
stored once under `x-bundled`, so recursive and doubling references cost no more than their text.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from adapter._flow import Flow
from adapter._spec.document import Document, Json
from adapter._spec.names import identifier, unique
from adapter._spec.pointers import keys_of
from adapter.errors import PluginImportError

BUNDLED = "x-bundled"
_DATA_KEYS = frozenset({"example", "examples", "default", "enum", "const", "description"})
_NAMING_KEYS = frozenset({"properties", "schemas", "definitions", "$defs", "responses", "headers", "parameters"})


def bundle(document: Document, address: str, load: Callable[[str, str], Flow[Any]]) -> Flow[None]:
    """Make every reference local.

    `load(url, referrer)` gives a parsed document and its final URL, or raises `PluginImportError`.
    """
    from prance.util.iterators import reference_iterator
    from prance.util.path import path_get

    root = document.root
    documents: dict[str, Any] = {address: root}
    moved_to: dict[str, str] = {}
    bundled: Json = {}
    local_names: dict[tuple[str, str], str] = {}
    rewritten: set[int] = set()
    pending: list[tuple[str, Any]] = [(address, root)]
    while pending:
        base, part = pending.pop()
        for _, reference, path in list(reference_iterator(part)):
            if not isinstance(reference, str) or _is_data(path):
                continue
            holder = path_get(part, path) if path else part
            is_local = base == address and (
                reference[:1] == "#" or reference in document.identified or document.meant_by(reference)
            )
            if is_local or id(holder) in rewritten:
                continue
            rewritten.add(id(holder))
            url, fragment = _split(base, reference)
            if url == address:
                holder["$ref"] = f"#{fragment}"
                continue
            if url not in documents:
                try:
                    documents[url], moved_to[url] = yield from load(url, base)
                except PluginImportError as error:
                    documents[url] = None
                    document.report(holder, "$ref", "unreadable_document", reference, error.cause)
            if (url, fragment) not in local_names:
                hint = fragment.rpartition("/")[2] or url.rpartition("/")[2].partition(".")[0]
                local_names[url, fragment] = name = unique(identifier(hint, "part"), bundled)
                bundled[name] = _cut(documents[url], fragment)
                pending.append((moved_to.get(url, url), bundled[name]))
            name = local_names[url, fragment]
            holder["$ref"] = f"#/{BUNDLED}/{name}" if bundled[name] is not None else f"{url}#{fragment}"
    root[BUNDLED] = bundled


def _split(base: str, reference: str) -> tuple[str, str]:
    with suppress(ValueError):
        url, fragment = urldefrag(urljoin(base, reference.strip()))
        return url, fragment
    return reference, ""


def _cut(whole: Any, fragment: str) -> Any:
    from prance.util.path import path_get

    node = whole
    for step in keys_of(unquote(fragment) if fragment.strip("/") else ""):
        try:
            node = path_get(node, (int(step) if isinstance(node, list) else step,))
        except (LookupError, TypeError, ValueError):
            return None
    return node if isinstance(node, dict | list) else None


def _is_data(path: tuple[Any, ...]) -> bool:
    """Whether a path leads into an example or an extension, where a `$ref` is nothing that a tool needs."""
    is_name = False
    for key in path:
        if not is_name and isinstance(key, str) and (key in _DATA_KEYS or key.startswith("x-")):
            return True
        is_name = not is_name and key in _NAMING_KEYS
    return False
