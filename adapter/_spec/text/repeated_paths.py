"""A path, a method of one path, or `paths` itself that is given twice, of which a parser would keep only the last.

Each repeat is marked in the text with a private character and a number, and the items are joined after parsing.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic_core import to_json

from adapter._spec.document import Json, list_of, object_of
from adapter._spec.methods import METHODS, PATH_SECTIONS
from adapter._spec.pointers import to_pointer
from adapter._spec.problems import Problem, problem_for

# The other methods, such as `options` and `query`, are far more often the names of properties.
_USUAL_METHODS = "get|put|post|patch|delete"
IN_YAML = re.compile(rf"""\n {{0,8}}+["']?+(/.*?|paths|{_USUAL_METHODS})(?=["']?:(?:\s|$))""")
IN_JSON = re.compile(rf'"(/[^"\\]*+|paths|{_USUAL_METHODS})(?="\s*+:\s*+\{{)')
_REPEATED = "\uf6f1"
_MARK = re.compile(f"{_REPEATED}\\d+".encode())


def with_repeats_marked(text: str, keys: re.Pattern[str]) -> str | None:
    """None where nothing is repeated. `keys` is `IN_YAML` or `IN_JSON`."""
    ends = list(_ends_of_repeats(text, keys))
    if not ends or _REPEATED in text:
        return None
    pieces = [f"{text[start:end]}{_REPEATED}{end}" for start, end in pairwise([0, *ends])]
    return "".join(pieces) + text[ends[-1] :]


def _ends_of_repeats(text: str, keys: re.Pattern[str]) -> Iterator[int]:
    """A key that only looks like one of these may be taken for a repeat. Its mark is dropped, and does no harm."""
    paths: set[str] = set()
    methods: set[str] = set()
    for found in keys.finditer("\n" + text):
        key = found[1]
        if key in METHODS:
            seen = methods
        else:
            seen, methods = paths, set()
        if key in seen:
            yield found.end() - 1
        seen.add(key)


def with_repeats_joined(root: Any) -> tuple[bytes, list[Problem]]:
    """What was parsed from marked text, as JSON with one item for each path, and the repairs."""
    problems: list[Problem] = []
    if isinstance(root, dict):
        problems += _join_sections(root)
        for section in PATH_SECTIONS:
            problems += _join_items(object_of(root, section), section)
    return _MARK.sub(b"", to_json(root, inf_nan_mode="null")), problems


def _join_sections(root: Json) -> Iterator[Problem]:
    for key in [key for key in root if _unmarked(key) == "paths" and key != "paths"]:
        if "paths" in root:
            yield replace(problem_for("repeated_path"), pointer="/paths")
        if isinstance(root.get("paths"), dict):
            root["paths"] = root["paths"] | object_of(root, key)
            del root[key]
        else:
            root["paths"] = root.pop(key)


def _join_items(paths: Json, section: str) -> Iterator[Problem]:
    """Make one item of those that have the same path. Of two operations with one method, the last is kept."""
    entries = list(paths.items())
    paths.clear()
    for key, given in entries:
        path = _unmarked(key)
        earlier = paths.get(path)
        if not isinstance(given, dict):
            paths[path] = given or earlier
            continue
        paths[path] = item = {_unmarked(name): value for name, value in given.items()}
        names = [*map(_unmarked, given)]
        pointer = to_pointer(section, path)
        if isinstance(earlier, dict):
            yield replace(problem_for("repeated_path"), pointer=pointer)
            paths[path] = _handed_down(earlier) | _handed_down(item)
            names += earlier
        for method in sorted(method for method in METHODS if names.count(method) > 1):
            yield replace(problem_for("repeated_operation", method), pointer=pointer)


def _unmarked(key: Any) -> str:
    return str(key).partition(_REPEATED)[0]


def _handed_down(item: Json) -> Json:
    """A path item whose parameters and servers have moved into its operations, so that they apply to no others."""
    own = {key: value for key, value in item.items() if key not in ("parameters", "servers")}
    for method in METHODS.intersection(item):
        own[method] = operation = dict(object_of(item, method))
        if "servers" in item:
            operation.setdefault("servers", item["servers"])
        if "parameters" in item:
            operation["parameters"] = list_of(item, "parameters") + list_of(operation, "parameters")
    return own
