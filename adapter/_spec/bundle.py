"""A description in several files as one document.

prance walks the documents for references. It never fetches, and nothing is inlined: each target is
stored once under `x-bundled`, so recursive and doubling references cost no more than their text.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

from adapter._flow import Flow, blocking
from adapter._spec.document import Document, Json, object_of, text_of
from adapter._spec.names import identifier, unique
from adapter._spec.pointers import keys_of
from adapter.errors import PluginImportError

BUNDLED = "x-bundled"
_DATA_KEYS = frozenset({"example", "examples", "default", "enum", "const", "description"})
_NAMING_KEYS = frozenset({"properties", "schemas", "definitions", "$defs", "responses", "headers", "parameters"})
_NAMES_A_PLACE = re.compile(r"[/#]|\.(?:json|ya?ml)$")


class _Source(NamedTuple):
    value: Any
    url: str
    """Where it came from."""
    uri: str
    """What its relative references are relative to."""


def bundle(document: Document, address: str, load: Callable[[str, str], Flow[Any]]) -> Flow[None]:
    """Make every reference local.

    `load(url, referrer)` gives a parsed document and its final URL, or raises `PluginImportError`.
    """
    yield from _Bundler(document, address, load).run()


class _Bundler:
    def __init__(self, document: Document, address: str, load: Callable[[str, str], Flow[Any]]) -> None:
        self._document, self._load = document, load
        self._root = _Source(document.root, address, _own_uri(document.root, address))
        self._sources: dict[str, _Source | None] = {address: self._root, self._root.uri: self._root}
        self._bundled: Json = {}
        self._local_names: dict[tuple[str, str], str] = {}
        self._rewritten: set[tuple[int, str]] = set()
        self._pending: list[tuple[_Source, Any]] = [(self._root, document.root)]

    def run(self) -> Flow[None]:
        while self._pending:
            source, part = self._pending.pop()
            for holder, key in (yield blocking(_references_in, part)):
                if (id(holder), key) not in self._rewritten and not self._is_local(holder[key], source):
                    self._rewritten.add((id(holder), key))
                    holder[key] = yield from self._localized(holder, key, source)
        self._document.root[BUNDLED] = self._bundled

    def _is_local(self, reference: str, source: _Source) -> bool:
        if source is not self._root:
            return False
        document = self._document
        return reference.startswith("#") or reference in document.identified or bool(document.meant_by(reference))

    def _localized(self, holder: Json, key: str, referrer: _Source) -> Flow[str]:
        url, fragment = _split(referrer.uri, holder[key])
        if url not in self._sources:
            self._sources[url] = yield from self._fetched(holder, key, referrer)
        source = self._sources[url]
        if source is self._root:
            return f"#{fragment}"
        part = None if source is None else _cut(source.value, fragment)
        if source is None or part is None:
            return f"{url}#{fragment}"
        if (source.url, fragment) not in self._local_names:
            hint = fragment.rpartition("/")[2] or url.rpartition("/")[2].partition(".")[0]
            self._local_names[source.url, fragment] = name = unique(identifier(hint, "part"), self._bundled)
            self._bundled[name] = part
            self._pending.append((source, part))
        return f"#/{BUNDLED}/{self._local_names[source.url, fragment]}"

    def _fetched(self, holder: Json, key: str, referrer: _Source) -> Flow[_Source | None]:
        """A reference is relative to its document's `$self`. A copy that lies beside that document does as well."""
        places = [_split(referrer.uri, holder[key])[0], _split(referrer.url, holder[key])[0]]
        if referrer.url.startswith("file:"):
            places.reverse()
        causes = []
        for place in dict.fromkeys(places):
            try:
                value, url = yield from self._load(place, referrer.url)
            except PluginImportError as error:
                causes.append(error.cause)
                continue
            source = _Source(value, url, _own_uri(value, url))
            self._sources.setdefault(source.uri, source)
            return source
        self._document.report(holder, key, "unreadable_document", holder[key], causes[0])
        return None


def _own_uri(value: Any, url: str) -> str:
    """What 3.2's `$self` calls a document, or else the URL that it came from."""
    own = text_of(value, "$self") if isinstance(value, dict) else ""
    return _split(url, own)[0] if own else url


def _references_in(part: Any) -> list[tuple[Json, str]]:
    """The object and the key of each reference: a `$ref`, or a value in the mapping of a discriminator."""
    from prance.util.iterators import item_iterator

    found = []
    for path, node in item_iterator(part):
        if not isinstance(node, dict) or not ("$ref" in node or "discriminator" in node) or _is_data(path):
            continue
        if isinstance(node.get("$ref"), str):
            found.append((node, "$ref"))
        mapping = object_of(object_of(node, "discriminator"), "mapping")
        found += [(mapping, value) for value in mapping if _NAMES_A_PLACE.search(text_of(mapping, value))]
    return found


def _split(base: str, reference: str) -> tuple[str, str]:
    with suppress(ValueError):
        url, fragment = urldefrag(urljoin(base, reference.strip()))
        return url, fragment
    return reference, ""


def _cut(whole: Any, fragment: str) -> Any:
    node = whole
    for step in keys_of(unquote(fragment) if fragment.strip("/") else ""):
        try:
            node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return node if isinstance(node, dict | list) else None


def _is_data(path: tuple[Any, ...]) -> bool:
    """Whether a path leads into an example or an extension, where a `$ref` is nothing that a tool needs."""
    is_name = False
    for key in path:
        if (
            not is_name
            and isinstance(key, str)
            and (key in _DATA_KEYS or (key.startswith("x-") and key != "x-ms-paths"))
        ):
            return True
        is_name = not is_name and key in _NAMING_KEYS
    return False
