"""Which operation makes, lists, shows and removes the items that another one names, judged by paths and names."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

from adapter._spec.api import SAFE_METHODS
from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter, Scheme
from adapter._spec.paths import PLACEHOLDER
from adapter._tools.http_tool import HttpTool
from adapter._tools.values import shapes_of
from adapter.testing._contract.contract import Contract
from adapter.testing._contract.security import required_schemes
from adapter.testing._live.resources.actions import VERBS, Action, action_of
from adapter.testing._live.resources.permissions import WRITES_NOT_ALLOWED, obstacle_to
from adapter.testing._live.words import ID_WORDS, folded, stem, words
from adapter.testing._samples.arguments import sample_arguments

Kind: TypeAlias = tuple[str, ...]
"""A collection: the nouns of its path, with `{}` for each parameter. `/todos` and `/createTodo` are one kind."""

_LIST_FIELDS = ("item", "data", "result", "record", "entr", "row")
_PLURAL_PATH = re.compile(r"(?<!setting|ference)(?<![su])s/?$")


class Reference(NamedTuple):
    """A parameter that names an item."""

    parameter: Parameter
    kind: Kind
    is_target: bool
    """The operation acts on this item, rather than within it or with it."""


class Endpoint:
    """An operation, with what the tests work out about it."""

    def __init__(self, tool: HttpTool, resources: "Resources") -> None:
        self.tool, self.resources = tool, resources
        self.kind = _kind(tool.path)
        self.item_kind = self.kind[:-1] if self.kind[-1:] == ("{}",) else self.kind
        """The same for `/todos` and `/todos/{id}`."""

    @cached_property
    def action(self) -> Action:
        return action_of(self.tool, self._is_collection)

    @cached_property
    def obstacle(self) -> str:
        """Why it is never called, or nothing."""
        if self.tool.method not in SAFE_METHODS and not self.resources.allow_writes:
            return WRITES_NOT_ALLOWED  # To say which kind of write it is, its body would have to be read.
        return obstacle_to(self.tool, self.action, self.resources.allow_writes)

    @cached_property
    def contract(self) -> Contract:
        return Contract(self.tool._operation)

    @cached_property
    def schemes(self) -> list[Scheme]:
        return required_schemes(self.tool)

    @cached_property
    def nouns(self) -> tuple[str, ...]:
        return self.resources.nouns(self.item_kind)

    @cached_property
    def least(self) -> Json:
        """Raises `ArgumentError` where no valid arguments are found."""
        return sample_arguments(self.tool)

    @cached_property
    def full(self) -> Json:
        """A delete gets no options: one such as `all` or `cascade` may reach past the item."""
        return self.least if self.action == "deletes" else sample_arguments(self.tool, full=True)

    @cached_property
    def complete(self) -> Json:
        """For an item with every field: `full` without the optional headers, which a made-up value would only spoil."""
        spare = [p.name for p in self.tool.parameters if p.location in ("header", "cookie") and not p.required]
        return {name: value for name, value in self.full.items() if name not in spare}

    @cached_property
    def references(self) -> list[Reference]:
        """Those in the path come first, from the outermost item to the innermost."""
        others = [found for parameter in self.tool._declared if (found := self._reference_by_name(parameter))]
        in_path = self._path_references()
        if in_path and self.action != "creates" and not any(other.is_target for other in others):
            in_path[-1] = in_path[-1]._replace(is_target=True)
        return in_path + others

    @cached_property
    def target(self) -> Reference | None:
        return next((reference for reference in self.references if reference.is_target), None)

    @cached_property
    def home(self) -> Kind:
        """For a create, the kind under which its items are read and deleted.

        It need not be its own: `POST /orgs/{org}/repos` may make what `/repos/{owner}/{repo}` holds.
        """
        if self.resources.deleter(self.kind) is None:
            for home, reader in self.resources.homes.items():
                if _last_noun(home) == _last_noun(self.kind) or self._shows_the_same_as(reader):
                    return home
        return self.kind

    def _shows_the_same_as(self, other: "Endpoint") -> bool:
        name = self.tool._operation.result_schema.get("$ref")
        return name is not None and name == other.tool._operation.result_schema.get("$ref")

    def gives_list(self) -> bool:
        resolve = self.tool._operation.api.replies.resolve
        result = resolve(self.tool._operation.result_schema)
        shapes = [result]
        for name, schema in result.get("properties", {}).items():
            if stem(" ".join(words(name))) in (*self.kind[-1:], *_LIST_FIELDS):
                shapes.append(resolve(schema))
        return any("array" in types_of(shape) for shape in shapes)

    def _path_references(self) -> list[Reference]:
        route = self.tool._operation.inputs.template.partition("?")[0]
        by_name = {p.wire_name: p for p in self.tool._declared if p.location == "path"}
        found = []
        for place in PLACEHOLDER.finditer(route):
            parameter = by_name.get(place[1])
            if parameter and "enum" not in self.tool.schemas.resolve(parameter.schema):
                found.append(Reference(parameter, _kind(route[: place.start()]), False))
        return found

    def _reference_by_name(self, parameter: Parameter) -> Reference | None:
        noun = self._noun_named_by(parameter)
        if noun is None:
            return None
        if noun and self.item_kind[-1:] != (noun,):
            kind = self.resources.kind_called(noun)
            return Reference(parameter, kind, False) if kind else None
        if self.action == "creates" or (self.action == "reads" and not parameter.required):
            return None
        return Reference(parameter, self.item_kind, self.item_kind == self.kind and parameter.required)

    def _noun_named_by(self, parameter: Parameter) -> str | None:
        """`project` for `project_id`, and for a `project` that is a number or a UUID. Nothing for a bare `id`."""
        name = words(parameter.wire_name)
        if parameter.location not in ("query", "field") or not name:
            return None
        has_id = name[-1] in ID_WORDS
        noun = stem(" ".join(name[:-1] if has_id else name))
        if not has_id and (not self.resources.kind_called(noun) or self.item_kind[-1:] == (noun,)):
            return None
        return noun if self._may_hold_id(parameter, may_be_text=has_id) else None

    def _may_hold_id(self, parameter: Parameter, may_be_text: bool) -> bool:
        shapes = shapes_of(parameter.schema, self.tool.schemas)
        kinds = {kind for shape in shapes for kind in types_of(shape)}
        if kinds & {"array", "object", "boolean"}:
            return False
        return may_be_text or "integer" in kinds or any(shape.get("format") == "uuid" for shape in shapes)

    def _is_collection(self) -> bool:
        """Its items have paths, or it is read as a list, or it is a plural that answers with an id."""
        if not self.kind or self.kind != self.item_kind:
            return False
        if self.resources.at((*self.kind, "{}")):
            return True
        if readers := [other for other in self.resources.at(self.kind) if other.tool.method == "GET"]:
            return any(reader.gives_list() for reader in readers)
        return self._answers_with_an_id() and _PLURAL_PATH.search(self.tool.path) is not None

    def _answers_with_an_id(self) -> bool:
        result = self.tool._operation.api.replies.resolve(self.tool._operation.result_schema)
        return "id" in result.get("properties", ()) and not any(p.wire_name == "id" for p in self.tool._declared)


class Resources:
    """The operations of one plugin, by the kind of item that they work on. It offers none that may not be called."""

    def __init__(self, tools: Iterable[HttpTool], allow_writes: bool) -> None:
        self.allow_writes = allow_writes
        self.endpoints = [Endpoint(tool, self) for tool in tools]
        self._by_kind: dict[Kind, list[Endpoint]] = {}
        for endpoint in self.endpoints:
            self._by_kind.setdefault(endpoint.kind, []).append(endpoint)
        self._by_noun = {kind[-1]: kind for kind in sorted(self._by_kind, key=len, reverse=True) if kind}

    def at(self, kind: Kind) -> list[Endpoint]:
        return self._by_kind.get(kind, [])

    def kind_called(self, noun: str) -> Kind | None:
        return self._by_noun.get(noun)

    def nouns(self, kind: Kind) -> tuple[str, ...]:
        """The stems of what an item is called: by its path, and by a name such as `createPerson` for `/people`."""
        nouns = [_last_noun(kind)]
        creator = next(iter(self._callable(kind, "creates")), None)
        name = words(creator.tool.operation_id or "") if creator else ()
        # In `addUser` on `/users/{id}/teams`, the noun is another item's.
        if len(name) == 2 and name[0] in VERBS and stem(name[1]) not in (*self._by_noun, *kind):
            nouns.append(stem(name[1]))
        return tuple(filter(None, map(folded, nouns)))

    def creator(self, kind: Kind) -> Endpoint | None:
        """One at the kind's own path, or else the one elsewhere that needs the fewest other items."""
        own = self._callable(kind, "creates")
        if own or kind not in self.homes:
            return next(iter(own), None)
        elsewhere = [creator for creator in self._creators if creator.home == kind]
        return min(elsewhere, key=lambda creator: len(creator.kind), default=None)

    @cached_property
    def homes(self) -> dict[Kind, Endpoint]:
        """The kinds at the top of the API that can be read and deleted, but not made there, each with its reader."""
        found = {}
        for kind in self._by_kind:
            home = kind[:-1]
            if kind[-1:] != ("{}",) or "{}" in home[:-1] or self._callable(home, "creates"):
                continue
            if self.deleter(home) and (reader := self.reader(home)):
                found[home] = reader
        return found

    @cached_property
    def _creators(self) -> list[Endpoint]:
        return [endpoint for endpoint in self.endpoints if endpoint.action == "creates" and not endpoint.obstacle]

    def lister(self, kind: Kind) -> Endpoint | None:
        if kind[-1:] == ("{}",):
            return None
        readers = [reader for reader in self._callable(kind, "reads") if not _targets(reader, kind)]
        for reader in readers:
            if reader.tool.method == "GET":
                return reader
        return next((reader for reader in readers if reader.gives_list()), None)

    def reader(self, kind: Kind) -> Endpoint | None:
        return next((found for found in self._of_one(kind, "reads") if found.tool.method == "GET"), None)

    def deleter(self, kind: Kind) -> Endpoint | None:
        return next(iter(self._of_one(kind, "deletes")), None)

    def key_names(self, kind: Kind) -> set[str]:
        """The names under which other operations ask for an item of this kind, folded."""
        names = {"id"}
        for endpoint in self.at((*kind, "{}")):
            names.update(map(folded, PLACEHOLDER.findall(endpoint.tool.path)[-1:]))
        return names

    def _callable(self, kind: Kind, action: Action) -> list[Endpoint]:
        return [endpoint for endpoint in self.at(kind) if not endpoint.obstacle and endpoint.action == action]

    def _of_one(self, kind: Kind, action: Action) -> list[Endpoint]:
        near = self._callable((*kind, "{}"), action) + self._callable(kind, action)
        return [endpoint for endpoint in near if _targets(endpoint, kind)]


def _last_noun(kind: Kind) -> str:
    return next((noun for noun in reversed(kind) if noun != "{}"), "")


def _targets(endpoint: Endpoint, kind: Kind) -> bool:
    return endpoint.target is not None and endpoint.target.kind == kind


def _kind(path: str) -> Kind:
    return tuple(filter(None, map(_noun_of_step, path.partition("?")[0].split("/"))))


@lru_cache(maxsize=2**14)
def _noun_of_step(step: str) -> str:
    if "{" in step:
        return "{}"
    name = words(step.removesuffix(".json"))
    # A verb stands first, as in `createList`. Anything after it is the noun.
    if name and name[0] in VERBS:
        name = name[1:]
    return stem(" ".join(name))
