"""A path that is given twice, of which a parser would keep only the last.

Each repeat is marked in the text with a private character and a number, and the items are joined after parsing.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from pydantic_core import to_json

from adapter._spec.document import Json, list_of, object_of
from adapter._spec.methods import METHODS
from adapter._spec.pointers import to_pointer
from adapter._spec.problems import Problem, problem_for

IN_YAML = re.compile(r"""\n {1,8}+["']?+(/.*?)(?=["']?:(?:\s|$))""")
IN_JSON = re.compile(r'"(/[^"\\]*+)(?="\s*+:\s*+\{)')
_REPEATED = "\uf6f1"
_MARK = re.compile(f"{_REPEATED}\\d+".encode())


def with_repeats_marked(text: str, path_key: re.Pattern[str]) -> str | None:
    """None where no path is repeated. `path_key` is `IN_YAML` or `IN_JSON`."""
    counts = Counter(path_key.findall(text))
    if counts.total() == len(counts) or _REPEATED in text:
        return None
    numbers = count()
    return path_key.sub(lambda key: f"{key[0]}{_REPEATED}{next(numbers)}" if counts[key[1]] > 1 else key[0], text)


def with_repeats_joined(root: Any) -> tuple[bytes, list[Problem]]:
    """What was parsed from marked text, as JSON with one item for each path, and the repairs."""
    problems = []
    if isinstance(root, dict):
        problems = [*_join_repeats(root, "paths"), *_join_repeats(root, "x-ms-paths")]
    return _MARK.sub(b"", to_json(root, inf_nan_mode="null")), problems


def _join_repeats(root: Json, section: str) -> Iterator[Problem]:
    """Make one item of those that have the same path."""
    paths = object_of(root, section)
    entries = list(paths.items())
    paths.clear()
    for key, item in entries:
        path = str(key).partition(_REPEATED)[0]
        earlier = paths.get(path)
        if not isinstance(earlier, dict) or not isinstance(item, dict):
            paths[path] = item or earlier
            continue
        pointer = to_pointer(section, path)
        yield replace(problem_for("repeated_path"), pointer=pointer)
        for method in sorted(METHODS.intersection(earlier, item)):
            yield replace(problem_for("repeated_operation", method), pointer=pointer)
        paths[path] = _handed_down(earlier) | _handed_down(item)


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
