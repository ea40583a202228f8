"""YAML as JSON, in which a string keeps the spelling of `08` or `2.10` that a YAML parser would lose.

Each such scalar is marked in the text with a private character before it is parsed, so that one parse is enough.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import fast_yaml
from pydantic_core import from_json, to_json

from adapter._spec.document import Document, Json, list_of, object_of
from adapter._spec.problems import Problem
from adapter._spec.text.repeated_paths import IN_YAML, with_repeats_joined, with_repeats_marked
from adapter.limits import PARSER_DEPTH

_SPELLED = "\uf6f0"
# Plain scalars that JSON would spell in another way: 08, 2.10, 1e3, 0x1F, +1, True, NULL and very long numbers.
_RESPELLED = (
    r"(?=[-+.\dTFN])(?:-?0[0-9xo][0-9A-Fa-f.]*+|-?\d++\.(?:\d*0)?|-?\.\d++|\+[\d.]++|-?[\d.]++[eE][-+]?\d++|-?[\d.]{16,}+"
    r"|True|TRUE|False|FALSE|Null|NULL)(?=[ \t]*+(?:[,\]}\r\n]|(?<=[ \t])#|$))"
)
# A pattern that starts with plain text is found many times faster than a choice of such patterns.
_SCALARS = [
    re.compile(start + r" *+" + _RESPELLED) for start in (r": (?<=(?:ult|ple|nst): )", r"- (?<=\s- )", r"\[", ",")
]
_SCALAR = re.compile(rb"[-+.\w]+")
_VALUE_KEYS = frozenset({"default", "example", "examples", "enum", "const"})


def yaml_as_json(text: str) -> tuple[bytes, list[Problem]]:
    """The same document as JSON, and the repairs that this took. Raises `ValueError`."""
    if _SPELLED in text:
        return _as_json(_load(text)), []
    marked = _with_scalars_marked(text)
    if repeating := with_repeats_marked(marked, IN_YAML):
        content, problems = with_repeats_joined(_load(repeating))
    else:
        content, problems = _as_json(_load(marked)), []
    if len(marked) > len(text):
        content = _with_spellings(content)
    return content, problems


def _as_json(value: Any) -> bytes:
    # Going through JSON makes strings of keys such as `200:`, and gives each alias a node of its own.
    return to_json(value, inf_nan_mode="null")


def _load(text: str) -> Any:
    try:
        return fast_yaml.safe_load(text)
    except ValueError as error:
        if "invalid indentation" not in str(error):
            raise
        laid_out = _laid_out_again(text)
        if laid_out is None:
            raise
        return fast_yaml.safe_load(laid_out)


def _laid_out_again(text: str) -> str | None:
    """Most tools let brackets and quotes run on without indentation, so authors do it. No alias is expanded here."""
    import yaml

    def events() -> Iterator[Any]:
        depth = 0
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                event.flow_style = False
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > PARSER_DEPTH:
                raise ValueError("depth exceeded")
            yield event

    with suppress(yaml.YAMLError):
        return str(yaml.emit(events(), Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), allow_unicode=True))
    return None


def _with_scalars_marked(text: str) -> str:
    ends = sorted({found.end() for pattern in _SCALARS for found in pattern.finditer(text)})
    return _SPELLED.join(text[start:end] for start, end in pairwise([0, *ends, len(text)]))


def _with_spellings(marked: bytes) -> bytes:
    """Each marked scalar as what YAML makes of it, or as it was written where its schema asks for a string."""
    typed, written = _both_readings(marked)
    if typed == written:
        return typed
    root = from_json(typed)
    if isinstance(root, dict):
        _restore(root, from_json(written), Document(root), is_variable=False)
    return to_json(root)


def _both_readings(marked: bytes) -> tuple[bytes, bytes]:
    """The JSON with each marked scalar as YAML reads it, and with each as a string."""
    pieces = marked.split(_SPELLED.encode())
    written = b"".join(pieces)
    for index in range(len(pieces) - 1):
        before, quote, scalar = pieces[index].rpartition(b'"')
        after = pieces[index + 1]
        # A mark inside a longer text, or in a key, is only dropped.
        is_whole = quote and not before.endswith(b"\\") and after.startswith(b'"') and not after.startswith(b'":')
        if is_whole and _SCALAR.fullmatch(scalar):
            pieces[index], pieces[index + 1] = before + _as_json(_load(scalar.decode())), after[1:]
    return b"".join(pieces), written


def _restore(node: Any, written: Any, document: Document, *, is_variable: bool, parent_key: Any = None) -> None:
    for key in node if isinstance(node, dict) else range(len(node)):
        if not isinstance(node, dict) or key not in _VALUE_KEYS or parent_key in ("properties", "responses"):
            if isinstance(node[key], dict | list) and node[key] != written[key]:
                _restore(node[key], written[key], document, is_variable=parent_key == "variables", parent_key=key)
        elif is_variable:
            node[key] = written[key]
        else:
            node[key] = _as_declared(node[key], written[key], node.get("schema", node), document)


def _as_declared(value: Any, written: Any, schema: Any, document: Document) -> Any:
    """A value, or a list of values, with the written form of each scalar that its schema calls a string."""
    if value == written:
        return value
    schema = _typed_part(schema, document)
    if isinstance(value, list):
        items = schema.get("items", schema)
        return [_as_declared(item, text, items, document) for item, text in zip(value, written, strict=True)]
    if isinstance(value, dict):
        properties = object_of(schema, "properties")
        return {key: _as_declared(value[key], written[key], properties.get(key), document) for key in value}
    return written if schema.get("type") in ("string", ["string"], ["string", "null"], ["null", "string"]) else value


def _typed_part(schema: Any, document: Document) -> Json:
    """The schema, or else the first part of it, that names a type."""
    whole = document.follow(schema) or {}
    for part in (whole, *list_of(whole, "allOf"), *list_of(whole, "anyOf")):
        followed = document.follow(part) or {}
        if "type" in followed:
            return followed
    return whole
