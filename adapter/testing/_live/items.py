"""The items on the server that one operation's test uses: made by it and removed again, or else listed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from adapter._flow import Flow
from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._tools.arguments import OMIT
from adapter._tools.http_tool import HttpTool
from adapter.errors import ArgumentError, CredentialError, LimitExceeded, NetworkError
from adapter.testing._contract.exchange import Exchange, Reply
from adapter.testing._contract.outcomes import Untestable
from adapter.testing._live.identity import Item, entries_of, fields_of, is_envelope, located
from adapter.testing._live.names import Names
from adapter.testing._live.resources import Kind, Reference, Resources, folded
from adapter.testing._samples.examples import examples_by_argument
from adapter.testing._samples.samples import sample_arguments

_WORTH_ANOTHER_TRY = (400, 404, 409, 415, 422, 500)


class Items:
    def __init__(
        self, resources: Resources, allow_writes: bool, send: Callable[[Exchange], Flow[Reply]], serial: "count[int]"
    ) -> None:
        self._resources, self._allow_writes, self._send = resources, allow_writes, send
        self._names = Names(serial)
        self._made: list[Item] = []
        self._current: dict[Kind, Item] = {}
        self._listed: dict[Kind, list[Item]] = {}
        self._places: dict[Kind, Any] = {}
        self._making: set[Kind] = set()
        self._unmade: dict[Kind, str] = {}
        self.left_behind = 0

    def fixed_names(self, tool: HttpTool) -> set[str]:
        """The arguments of a write that say which item it touches. Another value, or none, might touch another."""
        effect = self._resources.effect(tool)
        if effect == "reads":
            return set()
        references = (found.parameter for found in self._resources.references(tool))
        options = (p for p in tool.parameters if effect == "deletes" and not p.required)
        return {p.name for p in (*references, *self._keys(tool), *options)}

    def aimed(
        self, tool: HttpTool, arguments: Json, varied: Parameter | None = None, *, rename: bool = False
    ) -> Flow[Json]:
        """The arguments with real ids and unused names in them. An example keeps a free name, unless `rename` is set.

        Raises `Untestable` where a write would touch what is not ours.
        """
        effect, references = self._resources.effect(tool), self._resources.references(tool)
        target = next((found for found in references if found.is_target), None)
        if effect in ("changes", "deletes") and (target is None or target.parameter.name in tool._bound):
            raise Untestable("nothing shows that it would change only what this run made")
        aimed = dict(arguments)
        for found in references:
            name = found.parameter.name
            if name in tool._bound or found.parameter == varied:
                continue
            if name in aimed or (effect != "reads" and found.parameter.location == "path"):
                aimed[name] = yield from self._id_for(tool, found, aimed.get(name))
        if effect != "reads":
            aimed |= self._free_names(tool, aimed, varied, rename)
            aimed |= self._safe_keys(tool, aimed, self._current.get(target.kind) if target else None)
        if effect == "deletes":  # An option such as `all` or `cascade` may reach past the item.
            aimed = {p.name: aimed[p.name] for p in tool.parameters if p.name in aimed and p.required}
        return aimed

    def prepare(self, tool: HttpTool) -> Flow[None]:
        """Before a list is read, put something in it. Before an item is made, see which ones are there already."""
        kind = self._resources.kind(tool)
        if self._resources.effect(tool) == "creates":
            yield from self._list(kind)
        elif self._resources.lister(kind) is tool:
            with suppress(Untestable):
                yield from self._own(kind)

    def record(self, tool: HttpTool, arguments: Json, reply: Reply) -> Item | None:
        """Take note of what a call has made or removed."""
        effect, kind = self._resources.effect(tool), self._resources.kind(tool)
        if effect == "deletes" and reply.succeeded:
            gone = [self._current.get(found.kind) for found in self._resources.references(tool) if found.is_target]
            if tool is self._resources.deleter(gone[0].kind if gone and gone[0] else ()):
                self._made = [item for item in self._made if item not in gone]
            self._current = {kind: item for kind, item in self._current.items() if item not in gone}
        if effect == "changes" and reply.succeeded and (own := self._current.get(self._resources.item_kind(tool))):
            said = fields_of(reply.body, own.nouns)
            if own.is_same(said):  # Its name may be what a path calls it by.
                own.fields.update(said)
        if effect != "creates" or not reply.succeeded:
            return None
        chosen = {
            folded(p.wire_name): arguments[p.name] for p in self._keys(tool) if arguments.get(p.name, OMIT) is not OMIT
        }
        nouns = self._resources.nouns(kind)
        fields = chosen | located(reply) | fields_of(reply.body, nouns)
        item = Item(kind, nouns, fields, self._parents(tool, arguments))
        # A server may answer a create with an item that it already had, and that one is not ours to delete.
        known = any(item.is_same(old.fields, self._resources.key_names(kind)) for old in self._listed.get(kind, ()))
        if known or (reply.status == 200 and "201" in tool._operation.responses and not self._names.is_borne_by(item)):
            return None
        self._made.append(item)
        return item

    def remove(self, item: Item) -> Flow[None]:
        """Delete an item that this run made, if the description has a way to."""
        self._made.remove(item)
        if not (yield from self._delete(item)):
            self.left_behind += 1
            self._names.reserve(item)

    def remove_all(self) -> Flow[None]:
        while self._made:
            yield from self.remove(self._made[-1])

    def _delete(self, item: Item) -> Flow[bool]:
        if (deleter := self._resources.deleter(item.kind)) is None:
            return False
        targets = [found.parameter.name for found in self._resources.references(deleter) if found.is_target]
        deleter = deleter._replace(
            _bound={name: value for name, value in deleter._bound.items() if name not in targets}
        )
        with suppress(ArgumentError, CredentialError, NetworkError, LimitExceeded):
            arguments = sample_arguments(deleter)
            for found in self._resources.references(deleter):
                if found.parameter.name in deleter._bound:
                    continue
                if found.kind == item.kind or found.parameter.location == "path":
                    own = found.kind == item.kind
                    value = item.id_for(found.parameter, deleter.schemas) if own else item.parents.get(found.kind)
                    if value is None:
                        return False
                    arguments[found.parameter.name] = value
            reply = yield from self._send(Exchange(deleter, arguments))
            return reply.succeeded or reply.status == 410
        return False

    def _id_for(self, tool: HttpTool, found: Reference, given: Any) -> Flow[Any]:
        parameter, effect = found.parameter, self._resources.effect(tool)
        touched = effect != "reads" and (found.is_target or parameter.location == "path")
        try:
            own = yield from self._own(found.kind)
            if (value := own.id_for(parameter, tool.schemas)) is None:
                raise Untestable(f"the reply that made an item holds no value for {parameter.name}")
            return value
        except Untestable:
            if touched and (self._resources.creator(found.kind) or (found.is_target and not self._is_in_ours(tool))):
                raise
        if touched:
            return self._parent(tool, found)
        listed = (item.id_for(parameter, tool.schemas) for item in (yield from self._list(found.kind)))
        return next((value for value in listed if value is not None), given)

    def _is_in_ours(self, tool: HttpTool) -> bool:
        """Whether its path leads through an item that this run made, as to a tag of our bookmark."""
        above = (found for found in self._resources.references(tool) if not found.is_target)
        free = (
            found for found in above if found.parameter.location == "path" and found.parameter.name not in tool._bound
        )
        return any(found.kind in self._current for found in free)

    def _parent(self, tool: HttpTool, found: Reference) -> Any:
        """A place to work in that no operation makes, such as a user's name: one that nobody else is likely to have."""
        if found.kind not in self._places:
            self._places[found.kind] = self._unused(tool, found.parameter)
        return self._places[found.kind]

    def _own(self, kind: Kind) -> Flow[Item]:
        if kind in self._current:
            return self._current[kind]
        if kind in self._unmade:
            raise Untestable(self._unmade[kind])
        creator = self._resources.creator(kind)
        if creator is None or kind in self._making or not self._allow_writes:
            raise Untestable("no operation makes an item for it to work on")
        self._making.add(kind)
        try:
            yield from self._list(kind)
            # A full item lets later replies show every field. The examples' own names are the last resort.
            full, least = sample_arguments(creator, full=True), sample_arguments(creator)
            for given, rename in ((full, True), (least, True), (least, False))[full == least :]:
                arguments = yield from self.aimed(creator, given, rename=rename)
                reply = yield from self._send(Exchange(creator, arguments))
                if reply.status not in _WORTH_ANOTHER_TRY:
                    break
        except (ArgumentError, CredentialError) as error:
            raise Untestable(f"{creator.name} could not be called to make an item for it") from error
        finally:
            self._making.discard(kind)
        if (item := self.record(creator, arguments, reply)) is None:
            self._unmade[kind] = f"{creator.name} made no new item for it to work on: it answered {reply.status}"
            raise Untestable(self._unmade[kind])
        self._current[kind] = item
        return item

    def _list(self, kind: Kind) -> Flow[list[Item]]:
        lister = self._resources.lister(kind)
        if kind not in self._listed:
            self._listed[kind] = []
            with suppress(ArgumentError, CredentialError):
                if lister is not None:
                    reply = yield from self._send(
                        Exchange(lister, (yield from self.aimed(lister, sample_arguments(lister))))
                    )
                    entries = entries_of(reply.body) if reply.succeeded else None
                    nouns = self._resources.nouns(kind)
                    self._listed[kind] = [Item(kind, nouns, fields_of(entry, nouns), {}) for entry in entries or ()]
            for item in self._listed[kind]:
                self._names.reserve(item)
        return self._listed[kind]

    def _free_names(self, tool: HttpTool, arguments: Json, varied: Parameter | None, rename: bool) -> Json:
        examples, nouns, free = examples_by_argument(tool), self._resources.nouns(self._resources.item_kind(tool)), {}
        for p in tool.parameters:
            if p.location in ("field", "body", "query") and p.name in arguments:
                name, value = "" if p.location == "body" else p.wire_name, arguments[p.name]
                renew = p != varied and (rename or value not in examples.get(p.name, ()))
                free[p.name] = self._names.freed(name, value, p.schema, tool.schemas, nouns, renew)
        return free

    def _safe_keys(self, tool: HttpTool, arguments: Json, own: Item | None) -> Json:
        """In the place of each key in the body, that of our item or an unused one."""
        nouns, safe = self._resources.nouns(self._resources.item_kind(tool)), {}
        keys = self._resources.key_names(self._resources.item_kind(tool))
        for fixed in (p for p in tool._declared if p.location == "field" and p.name in tool._bound):
            if folded(fixed.wire_name) in keys and (own or not self._names.is_free(tool._bound[fixed.name])):
                raise Untestable(f"the given {fixed.name} may be that of an item which this run did not make")
        for key in (key for key in self._keys(tool) if key.name in arguments):
            if own:
                safe[key.name] = OMIT if (value := own.id_for(key, tool.schemas)) is None else value
            else:
                safe[key.name] = self._unused(tool, key) if key.required else OMIT
        for p in tool.parameters:
            holds_item = p.location == "body" or (p.location == "field" and is_envelope(folded(p.wire_name), nouns))
            if holds_item and isinstance(arguments.get(p.name), dict | list):
                safe[p.name] = self._with_safe_keys(tool, arguments[p.name], own)
        return safe

    def _keys(self, tool: HttpTool) -> list[Parameter]:
        """The fields of a write's body that hold the item's own key. A server may look for the item by them."""
        if self._resources.effect(tool) == "reads":
            return []
        names = self._resources.key_names(self._resources.item_kind(tool))
        taken = {found.parameter.name for found in self._resources.references(tool)}
        return [
            p for p in tool.parameters if p.location == "field" and folded(p.wire_name) in names and p.name not in taken
        ]

    def _with_safe_keys(self, tool: HttpTool, body: Any, own: Item | None) -> Any:
        """A body or envelope with no key in it that could name somebody else's item."""
        if isinstance(body, list):
            return [self._with_safe_keys(tool, entry, own) for entry in body]
        if not isinstance(body, dict):
            return body
        names = self._resources.key_names(own.kind if own else self._resources.kind(tool))
        keys = [
            Parameter(key, key, "field", True, {"type": "integer" if type(body[key]) is int else "string"})
            for key in body
            if folded(key) in names
        ]
        return body | {key.name: (own and own.id_for(key, tool.schemas)) or self._unused(tool, key) for key in keys}

    def _parents(self, tool: HttpTool, arguments: Mapping[str, Any]) -> dict[Kind, Any]:
        in_path = (found for found in self._resources.references(tool) if found.parameter.location == "path")
        return {found.kind: {**tool._bound, **arguments}.get(found.parameter.name) for found in in_path}

    def _unused(self, tool: HttpTool, parameter: Parameter) -> Any:
        return self._names.unlikely(parameter.name, parameter.schema, tool.schemas)
