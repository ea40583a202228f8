"""A parsed description: its local references, and what was found wrong in it."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import unquote

from pydantic_core import PydanticSerializationError, to_json

from adapter._spec.pointers import keys_of, to_pointer
from adapter._spec.problems import CODES, Problem, problem_for

Json: TypeAlias = dict[str, Any]
NodeKey: TypeAlias = Callable[[Json], Hashable]
"""Nodes with the same key are read once: `id` goes by a node's place, and `content_of` by its content."""


class Document:
    """Nodes are never changed once they are here, so their identity can stand for their place."""

    def __init__(self, root: Json) -> None:
        self.root = root
        self._targets: dict[str, Json | None] = {}
        self._faults: dict[tuple[int, str | None, Problem], Any] = {}
        self._origins: dict[int, tuple[Json, Json]] = {}

    def target(self, node: Json) -> Json | None:
        """The node that `node["$ref"]` names, or None with a problem recorded."""
        reference = node["$ref"]
        if not isinstance(reference, str):
            self.report(node, "$ref", "ref_not_text")
            return None
        if reference not in self._targets:
            self._targets[reference] = self._find(node, reference)
        if (found := self._targets[reference]) is None:
            self.report(node, "$ref", "dangling_ref", reference)
        return found

    def follow(self, node: Any) -> Json | None:
        """The object that `node` is or refers to. Keys beside a `$ref` override the target's."""
        if type(node) is dict and "$ref" not in node:
            return node
        seen: set[int] = set()
        overrides: Json = {}
        start = node
        while isinstance(node, dict) and "$ref" in node:
            if id(node) in seen:
                self.report(start, "$ref", "circular_ref")
                return None
            seen.add(id(node))
            if len(node) > 1:
                overrides = {key: value for key, value in node.items() if key != "$ref"} | overrides
            node = self.target(node)
        if not isinstance(node, dict):
            return self.derive(overrides, start) if overrides else None
        return self.derive(node | overrides, node) if overrides else node

    def derive(self, made: Json, origin: Json) -> Json:
        """Adopt a node that was made from `origin`, so that its problems are placed there."""
        self._origins[id(made)] = made, self._origins.get(id(origin), (made, origin))[1]
        return made

    def report(
        self, node: Any, key: str | None, code: str, subject: str = "", given: Any = None, *, skipped: bool = False
    ) -> None:
        """Record a problem at `node[key]`. Its pointer is worked out only if someone asks.

        `problems.py` lists the codes, and shows where `subject` and `given` stand in each message.
        """
        node = self._origins.get(id(node), (node, node))[1]
        if code in CODES:
            problem = problem_for(code, subject, given)
        else:
            problem = Problem("", code, "skipped" if skipped else "repaired")
        self._faults[id(node), key, problem] = node

    def problems(self) -> list[Problem]:
        """What has been reported so far, in the document's order."""
        faults = list(self._faults)
        if not faults:
            return []
        wanted = {place for place, _, _ in faults}
        pointers = {id(node): pointer for pointer, node in self.walk() if id(node) in wanted}
        order = {place: position for position, place in enumerate(pointers)}
        faults.sort(key=lambda fault: order.get(fault[0], -1))
        placed = []
        for place, key, problem in faults:
            last_step = "" if key is None else to_pointer(key)
            placed.append(replace(problem, pointer=pointers.get(place, "") + last_step))
        return placed

    def walk(self) -> Iterator[tuple[str, Json | list[Any]]]:
        """Every object and array, with its pointer."""
        pending: list[tuple[str, Any]] = [("", self.root)]
        while pending:
            pointer, node = pending.pop()
            yield pointer, node
            members = node.items() if isinstance(node, dict) else enumerate(node)
            pending += [(pointer + to_pointer(key), value) for key, value in members if type(value) in (dict, list)][
                ::-1
            ]

    def _find(self, node: Json, reference: str) -> Json | None:
        if reference == "#" or reference.startswith("#/"):
            found = self._at(unquote(reference[2:])) or self._at(reference[2:])
            if found is not None:
                return found
        if reference in self.identified:
            return self.identified[reference]
        if (meant := self.meant_by(reference)) is not None:
            self.report(node, "$ref", "misspelt_ref", f"#/{meant}", reference)
            return self._at(meant)
        return None

    def meant_by(self, reference: str) -> str | None:
        """The local place that a slightly wrong reference can only mean."""
        if "#" in reference[1:]:
            return None
        path = reference.lstrip("#/")
        name = path.rpartition("/")[2]
        by_name = (
            [f"components/schemas/{name}", f"definitions/{name}"] if "." not in reference or reference[0] == "#" else []
        )
        return next((guess for guess in (path, *by_name) if "/" in guess and self._at(guess) is not None), None)

    def section(self, path: str) -> Json:
        """The object at a path such as `components/schemas`, any step of which may be a reference."""
        return self.follow(self._at(path)) or {}

    @cached_property
    def identified(self) -> dict[str, Json]:
        """The schemas that 3.1 lets a reference name by `$id` or `$anchor`."""
        found = {}
        for _, node in self.walk() if str(self.root.get("openapi")) >= "3.1" else ():
            if isinstance(node, dict) and (anchor := text_of(node, "$anchor")):
                found[f"#{anchor}"] = node
            if isinstance(node, dict) and (uri := text_of(node, "$id")):
                found[uri] = found[uri.rpartition("/")[2]] = found["/" + uri.split("/", 3)[-1]] = node
        return found

    def _at(self, path: str, hops: int = 3) -> Json | None:
        node: Any = self.root
        for step in keys_of(f"/{path}" if path else ""):
            if hops and isinstance(node, dict) and step not in node and text_of(node, "$ref").startswith("#/"):
                node = self._at(unquote(node["$ref"].strip()[2:]), hops - 1)
            if isinstance(node, dict):
                node = node.get(step)
            elif isinstance(node, list) and step.isdecimal() and len(step) < 10 and int(step) < len(node):
                node = node[int(step)]
            else:
                return None
        return {} if node is True else node if isinstance(node, dict) else None


def content_of(node: Json) -> Hashable:
    """Equal for equal nodes. Python's own equality would take 1 for true, and overlook the order of properties."""
    try:
        return to_json(node)
    except PydanticSerializationError:  # Merging can nest deeper than the writer goes.
        return id(node)


def text_of(node: Json, key: str) -> str:
    value = node.get(key)
    return value.strip() if isinstance(value, str) else ""


def object_of(node: Json, key: str) -> Json:
    value = node.get(key)
    return value if isinstance(value, dict) else {}


def list_of(node: Json, key: str) -> list[Any]:
    value = node.get(key)
    return value if isinstance(value, list) else []


def is_true(value: Any) -> bool:
    """YAML 1.2 leaves `yes` and a quoted `true` as text."""
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))
