"""Which operation makes, lists and removes the items that another one names, judged by paths and names.

A write is sent only where this shows that it can touch nothing but what the run made.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from adapter._planning.words import spaced
from adapter._spec.api import SAFE_METHODS
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter
from adapter._spec.parameters import PLACEHOLDER
from adapter._tools.http_tool import HttpTool

Kind: TypeAlias = tuple[str, ...]
"""A collection: the nouns of its path, with `{}` for each parameter. `/todos` and `/createTodo` are one kind."""
Effect: TypeAlias = Literal["reads", "creates", "changes", "deletes"]

_VERBS: dict[Effect, str] = {
    "reads": """get list search find query fetch lookup read retrieve show describe count preview validate render
        calculate compute convert translate summarize summarise analyze analyse classify estimate parse echo""",
    "creates": "create add new insert register",
    "changes": """update edit modify change set put patch upsert replace rename move merge cancel reset clear purge
        restore revoke disable enable archive sync""",
    "deletes": "delete remove destroy",
}
_EFFECTS = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_QUERIES = frozenset({"get", "list", "search", "find", "query"})
_NEVER_HARMLESS = frozenset(
    {"update", "upsert", "modify", "replace", "reset", "clear", "purge", "cancel", "revoke", *_VERBS["deletes"].split()}
)
_ALSO_NOUNS = frozenset({"new", "change", "patch", "merge", "archive", "sync", "register"})
_LIST_FIELDS = ("item", "data", "result", "record", "entr", "row")
ID_WORDS = ("id", "uuid", "guid")


class Reference(NamedTuple):
    """A parameter that names an item."""

    parameter: Parameter
    kind: Kind
    is_target: bool
    """The operation acts on this item, rather than within it or with it."""


class Resources:
    def __init__(self, tools: Iterable[HttpTool]) -> None:
        self._tools = list(tools)
        self._kinds = {tool.name: _kind(tool.path) for tool in self._tools}
        self._with_items = {kind[:-1] for kind in self._kinds.values() if kind[-1:] == ("{}",)}
        self._by_kind: dict[Kind, list[HttpTool]] = {}
        for tool in self._tools:
            self._by_kind.setdefault(self._kinds[tool.name], []).append(tool)
        self._effects: dict[str, Effect] = {}
        self._by_noun = {kind[-1]: kind for kind in sorted(self._by_kind, key=len, reverse=True) if kind}

    def kind(self, tool: HttpTool) -> Kind:
        return self._kinds[tool.name]

    def item_kind(self, tool: HttpTool) -> Kind:
        """The same for `/todos` and `/todos/{id}`."""
        kind = self.kind(tool)
        return kind[:-1] if kind[-1:] == ("{}",) else kind

    def effect(self, tool: HttpTool) -> Effect:
        """What a call does. Where nothing shows that, it is taken to change something."""
        if tool.name not in self._effects:
            self._effects[tool.name] = self._effect_of_post(tool) if tool.method == "POST" else _effect_of_other(tool)
        return self._effects[tool.name]

    def nouns(self, kind: Kind) -> tuple[str, ...]:
        """The stems of what an item is called: by its path, and by a name such as `createPerson` for `/people`."""
        creator = self.creator(kind)
        words = _words(creator.operation_id or "") if creator else []
        named = [_singular(words[1])] if len(words) == 2 and words[0] in _EFFECTS else []
        # In `addUser` on `/users/{id}/teams`, the noun is another item's.
        nouns = [*kind[-1:], *(noun for noun in named if noun not in self._by_noun and noun not in kind)]
        return tuple(filter(None, map(folded, nouns)))

    def creator(self, kind: Kind) -> HttpTool | None:
        return next((tool for tool in self._by_kind.get(kind, ()) if self.effect(tool) == "creates"), None)

    def lister(self, kind: Kind) -> HttpTool | None:
        readers = [
            tool for tool in self._by_kind.get(kind, ()) if tool.method == "GET" and self.effect(tool) == "reads"
        ]
        listing = (tool for tool in readers if not any(found.is_target for found in self._outside_path(tool)))
        return None if kind[-1:] == ("{}",) else next(listing, None)

    def deleter(self, kind: Kind) -> HttpTool | None:
        near = [*self._by_kind.get((*kind, "{}"), ()), *self._by_kind.get(kind, ())]
        deleters = (tool for tool in near if self.effect(tool) == "deletes")
        return next((t for t in deleters if any(r.is_target and r.kind == kind for r in self.references(t))), None)

    def references(self, tool: HttpTool) -> list[Reference]:
        """Those in the path come first, from the outermost item to the innermost."""
        route = tool._operation.inputs.template.partition("?")[0]
        by_name = {p.wire_name: p for p in tool._declared if p.location == "path"}
        places = [place for place in PLACEHOLDER.finditer(route) if place[1] in by_name]
        others = self._outside_path(tool)
        aims = self.effect(tool) != "creates" and not any(
            other.is_target and other.kind == self.kind(tool) for other in others
        )
        in_path = [
            Reference(by_name[place[1]], _kind(route[: place.start()]), aims and place is places[-1])
            for place in places
        ]
        return in_path + others

    def key_names(self, kind: Kind) -> set[str]:
        """The names under which other operations ask for an item of this kind, folded."""
        tools = self._by_kind.get((*kind, "{}"), ())
        return {"id", *(folded(names[-1]) for tool in tools if (names := PLACEHOLDER.findall(tool.path)))}

    def _outside_path(self, tool: HttpTool) -> list[Reference]:
        own, item, found = self.kind(tool), self.item_kind(tool), []
        for parameter in tool._declared:
            words = _words(parameter.wire_name)
            if parameter.location not in ("query", "field") or not words or words[-1] not in ID_WORDS:
                continue
            if {"array", "object", "boolean"} & set(types_of(tool.schemas.resolve(parameter.schema))):
                continue
            noun = _singular(" ".join(words[:-1]))
            if not noun or item[-1:] == (noun,):
                if self.effect(tool) != "creates" and (parameter.required or self.effect(tool) != "reads"):
                    found.append(Reference(parameter, item, item == own and parameter.required))
            elif noun in self._by_noun:
                found.append(Reference(parameter, self._by_noun[noun], False))
        return found

    def _effect_of_post(self, tool: HttpTool) -> Effect:
        heard = [verb for words in _names(tool) for verb in _verbs(words)] or _verbs(_words(tool.summary)[:1])
        effects = [_EFFECTS[verb] for verb in heard]
        for effect in ("deletes", "changes"):
            if effect in effects:
                return effect
        if "201" in tool._operation.responses or effects[:1] == ["creates"]:
            return "creates"
        if not effects and self._is_collection(tool):
            return "creates"
        # `/convert` computes something, but `/leads/{id}/convert` changes the lead.
        if effects and ("{" not in tool.path or _QUERIES.intersection(heard)):
            return "reads"
        # Authors also declare a write harmless, to spare their users a question.
        is_declared_harmless = not tool.consequential or tool._operation.node.get("x-openai-isConsequential") is False
        names_item = any(p.location == "path" or _is_id(p.wire_name) for p in tool._declared)
        return "reads" if is_declared_harmless and not names_item else "changes"

    def _is_collection(self, tool: HttpTool) -> bool:
        """Its items have paths, or it is read as a list, or it is a plural that answers with an id."""
        kind = self.kind(tool)
        if not kind or kind[-1] == "{}":
            return False
        if kind in self._with_items:
            return True
        if readers := [other for other in self._by_kind[kind] if other.method == "GET"]:
            return any(_gives_list(reader, kind[-1]) for reader in readers)
        result = tool._operation.api.replies.resolve(tool._operation.result_schema)
        gives_id = "id" in result.get("properties", ()) and not any(p.wire_name == "id" for p in tool._declared)
        return gives_id and re.search(r"(?<!setting|ference)(?<![su])s/?$", tool.path) is not None


def _effect_of_other(tool: HttpTool) -> Effect:
    if tool.method not in SAFE_METHODS or tool.consequential:
        return "deletes" if tool.method == "DELETE" else "changes"
    # Some APIs write on a GET.
    verb, *rest = next((words for words in _names(tool) if words and words[0] in _EFFECTS), ["get"])
    writes = verb in _NEVER_HARMLESS or verb in ("create", "add") or (rest and verb not in _ALSO_NOUNS)
    return _EFFECTS[verb] if writes else "reads"


def _names(tool: HttpTool) -> list[list[str]]:
    """The words of its operationId, and of the last step in its path."""
    last = next((step for step in reversed(tool.path.split("/")) if step and "{" not in step), "")
    return [_words(tool.operation_id or ""), _words(last)]


def _verbs(words: list[str]) -> list[str]:
    """The verbs that say what a POST does: the first, as in `createDataSet`, and the `update` of `createOrUpdate`.

    One that reads counts only at the start, unlike in `shareList`. And `read` often means to mark as read.
    """
    verbs = [
        word
        for index, word in enumerate(words)
        if word in _EFFECTS and (_EFFECTS[word] != "reads" or (index == 0 and word != "read"))
    ]
    return [verb for verb in verbs if verb == verbs[0] or verb in _NEVER_HARMLESS]


def _gives_list(reader: HttpTool, noun: str) -> bool:
    resolve = reader._operation.api.replies.resolve
    result = resolve(reader._operation.result_schema)
    inside = [
        resolve(schema)
        for name, schema in result.get("properties", {}).items()
        if _singular(" ".join(_words(name))) in (noun, *_LIST_FIELDS)
    ]
    return any("array" in types_of(schema) for schema in (result, *inside))


def _is_id(name: str) -> bool:
    return any(word.removesuffix("s") in ID_WORDS for word in _words(name)[-1:])


def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _kind(path: str) -> Kind:
    steps = []
    for step in path.partition("?")[0].split("/"):
        words = _words(step.removesuffix(".json"))
        # A verb stands first, as in `createList`. Anything after it is the noun.
        nouns = words[1:] if words and words[0] in _EFFECTS else words
        steps.append("{}" if "{" in step else _singular(" ".join(nouns)))
    return tuple(filter(None, steps))


def _words(text: str) -> list[str]:
    return spaced(text).lower().split()


def _singular(noun: str) -> str:
    return re.sub(r"(?<=..)(ies|es|s|e|y)$", "", noun)
