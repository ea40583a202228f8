"""A parsed description: its local references, and what was found wrong in it."""

import marshal
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import unquote

from adapter._spec.pointers import keys_of, to_pointer
from adapter._spec.problems import Problem, problem_for

Json: TypeAlias = dict[str, Any]
NodeKey: TypeAlias = Callable[[Json], Hashable]
"""Nodes with the same key are read once: `id` goes by a node's place, and `content_of` by its content."""


class Document:
    """Nodes are never changed once they are here, so their identity can stand for their place."""

    def __init__(self, root: Json, repairs: Iterable[Problem] = ()) -> None:
        """`repairs` are the problems that were met in reading its text."""
        self.root = root
        self._repairs = list(repairs)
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
        if not isinstance(node, dict):
            return None
        return self._follow_references(node) if "$ref" in node else node

    def _follow_references(self, start: Json) -> Json | None:
        if len(start) == 1 and (target := self.target(start)) and "$ref" not in target:  # By far the usual case.
            return target
        seen: set[int] = set()
        overrides: Json = {}
        node: Json | None = start
        while node is not None and "$ref" in node:
            if id(node) in seen:
                self.report(start, "$ref", "circular_ref")
                return None
            seen.add(id(node))
            if len(node) > 1:
                overrides = {key: value for key, value in node.items() if key != "$ref"} | overrides
            node = self.target(node)
        if not overrides:
            return node
        return self.derive(overrides, start) if node is None else self.derive(node | overrides, node)

    def derive(self, made: Json, origin: Json) -> Json:
        """Adopt a node that was made from `origin`, so that its problems are placed there."""
        self._origins[id(made)] = made, self.origin_of(origin)
        return made

    def origin_of(self, node: Any) -> Any:
        """The node of the description itself that this one was made from, or is."""
        derived = self._origins.get(id(node))
        return node if derived is None else derived[1]

    def report(self, node: Any, key: str | None, code: str, subject: str = "", given: Any = None) -> None:
        """Record a problem at `node[key]`. Its pointer is worked out only if someone asks.

        `problems.py` lists the codes, and shows where `subject` and `given` stand in each message.
        """
        node = self.origin_of(node)
        self._faults[id(node), key, problem_for(code, subject, given)] = node

    def problems(self) -> list[Problem]:
        """What has been reported so far, in the document's order."""
        faults = list(self._faults)
        if not faults:
            return list(self._repairs)
        wanted = {place for place, _, _ in faults}
        pointers = {id(node): pointer for pointer, node in self.walk() if id(node) in wanted}
        order = {place: position for position, place in enumerate(pointers)}
        faults.sort(key=lambda fault: order.get(fault[0], -1))
        placed = list(self._repairs)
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
            inner = [(pointer + to_pointer(key), value) for key, value in members if type(value) in (dict, list)]
            pending += reversed(inner)

    def _find(self, node: Json, reference: str) -> Json | None:
        folder, _, name = reference.rpartition("/")
        if folder == "#/components/schemas" and "~" not in name and "%" not in name:  # By far the usual reference.
            usual = self._named_schemas.get(name)
            if type(usual) is dict:
                return usual
        return self._search(node, reference)

    @cached_property
    def _named_schemas(self) -> Json:
        return object_of(object_of(self.root, "components"), "schemas")

    def _search(self, node: Json, reference: str) -> Json | None:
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
        guesses = [path] if "/" in path else []
        if "." not in reference or reference.startswith("#"):
            guesses += [f"components/schemas/{name}", f"definitions/{name}"]
        return next((guess for guess in guesses if self._at(guess) is not None), None)

    @cached_property
    def has_json_schema(self) -> bool:
        """Whether its schemas are JSON Schema 2020-12, as they are from OpenAPI 3.1 on."""
        return "swagger" not in self.root and not str(self.root.get("openapi", "3.1")).startswith(("2", "3.0"))

    def section(self, path: str) -> Json:
        """The object at a path such as `components/schemas`, any step of which may be a reference."""
        return self.follow(self._at(path)) or {}

    @cached_property
    def identified(self) -> dict[str, Json]:
        """The schemas that 3.1 lets a reference name by `$id` or `$anchor`."""
        found: dict[str, Json] = {}
        if not self.has_json_schema:
            return found
        for _, node in self.walk():
            if isinstance(node, list):
                continue
            if anchor := text_of(node, "$anchor"):
                found[f"#{anchor}"] = node
            if uri := text_of(node, "$id"):
                found[uri] = found[uri.rpartition("/")[2]] = found["/" + uri.split("/", 3)[-1]] = node
        return found

    def _at(self, path: str, hops: int = 3) -> Json | None:
        node: Any = self.root
        for step in keys_of(f"/{path}" if path else ""):
            if not isinstance(node, dict):
                node = _item_at(node, step)
                continue
            if step not in node and hops and text_of(node, "$ref").startswith("#/"):
                node = self._at(unquote(node["$ref"].strip()[2:]), hops - 1) or {}
            node = node.get(step)
        if isinstance(node, dict):
            return node
        return {} if node is True else None


def _item_at(node: Any, step: str) -> Any:
    if isinstance(node, list) and step.isdecimal() and len(step) < 10 and int(step) < len(node):
        return node[int(step)]
    return None


def content_of(node: Json) -> Hashable:
    """Equal for equal nodes. Python's own equality would take 1 for true, and overlook the order of properties."""
    try:
        return marshal.dumps(node, 2)  # Later versions also write down which objects are shared.
    except ValueError:  # Merging can nest deeper than the writer goes.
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
