"""The items that an operation's test works on: made for it, or for a read taken from a list."""

from contextlib import suppress
from typing import Any

from adapter._flow import Flow
from adapter._spec.document import Json
from adapter.errors import ArgumentError, CredentialError
from adapter.testing._live.exchange import Exchange, Reply
from adapter.testing._live.fields import Field
from adapter.testing._live.outcomes import Untestable
from adapter.testing._live.resources.endpoints import Endpoint, Kind, Reference
from adapter.testing._live.run import NoReply
from adapter.testing._live.safety.guard import Guard, Guarded, Marking, Unsafe
from adapter.testing._live.safety.items import Item, fields_of
from adapter.testing._live.safety.ledger import Ledger, parents_in
from adapter.testing._live.words import folded

_WORTH_ANOTHER_TRY = (400, 404, 409, 415, 422)


class Fixtures:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._resources = ledger, ledger.resources
        self.current: dict[Kind, Item] = {}
        """The item of each kind that requests are aimed at."""
        self._to_read: dict[str, Any] = {}
        self._unused: dict[Kind, Any] = {}
        self._making: set[Kind] = set()
        self._unmade: dict[Kind, str] = {}

    def aim(
        self, endpoint: Endpoint, arguments: Json, marking: Marking = "names", varied: Field | None = None
    ) -> Flow[Guarded]:
        """The arguments with real ids in them, made safe. Raises as `Guard.apply` does."""
        _refuse_aimless(endpoint)
        if varied and endpoint.action != "reads" and _names_an_item(endpoint, varied):
            raise Unsafe
        arguments, settled = yield from self._with_ids(endpoint, arguments, varied)
        may_repeat = True
        if endpoint.action == "creates":
            yield from self._prepare_marks(endpoint, arguments)
            may_repeat = endpoint in self._ledger.always_new
        guard = Guard(endpoint, self._ledger.marks, settled, marking, self.target_of(endpoint), varied, may_repeat)
        return guard.apply(arguments)

    def target_of(self, endpoint: Endpoint) -> Item | None:
        """The item of ours that the operation is aimed at."""
        return self.current.get(endpoint.target.kind) if endpoint.target else None

    def own(self, kind: Kind) -> Flow[Item]:
        """The current item of a kind, which is made if there is none. Raises `Untestable`."""
        if kind not in self.current:
            self.current[kind] = yield from self.make(kind)
        return self.current[kind]

    def make(self, kind: Kind) -> Flow[Item]:
        """A new item that is proved to be ours. Raises `Untestable`."""
        creator = self._resources.creator(kind)
        if creator is None or kind in self._making:
            raise Untestable("no operation makes an item for it to work on")
        if kind in self._unmade:
            raise Untestable(self._unmade[kind])
        self._making.add(kind)
        try:
            return (yield from self._make_with(creator, kind))
        except (ArgumentError, CredentialError, NoReply):
            self._unmade[kind] = f"{creator.tool.name} could not be called to make an item for it"
        except Untestable as obstacle:
            self._unmade[kind] = str(obstacle)
        finally:
            self._making.discard(kind)
        raise Untestable(self._unmade[kind])

    def prove(self, creator: Endpoint, item: Item, arguments: Json, marking: Marking) -> Flow[None]:
        """Where its reply proves nothing, create another item in the same way. If the ids differ, both are new."""
        if item.origin != "unproven" or not item.ids:
            return
        _, other = yield from self._create(creator, arguments, marking)
        if other is not None and are_distinct(item, other):
            item.origin = other.origin = "ours"
            yield from self._ledger.remove(other)

    def follow(self, endpoint: Endpoint, reply: Reply) -> None:
        """Take note of what a successful call has done to its item."""
        item = self.target_of(endpoint)
        if item is None:
            return
        if endpoint.action == "deletes":
            del self.current[item.kind]
            if endpoint is self._resources.deleter(item.kind):
                self._ledger.note_deleted(item, reply)
        elif endpoint.action == "changes" and endpoint.item_kind == item.kind:
            said = fields_of(reply.body, item.nouns)
            if item.is_same(said):  # Its name may be what a path calls it by.
                item.fields.update(said)

    def _make_with(self, creator: Endpoint, kind: Kind) -> Flow[Item]:
        status = None
        for arguments, marking in ways_to_create(creator):
            if status is not None and not is_worth_trying(marking, status):
                break
            reply, item = yield from self._create(creator, arguments, marking)
            status = reply.status
            if item is not None:
                yield from self.prove(creator, item, arguments, marking)
                if item.origin != "ours" or item.kind != kind:
                    raise Untestable(f"nothing proves that {creator.tool.name} made a new item for it to work on")
                return item
        raise Untestable(f"{creator.tool.name} made no item for it to work on: it answered {status}")

    def _create(self, creator: Endpoint, arguments: Json, marking: Marking) -> Flow[tuple[Reply, Item | None]]:
        guarded = yield from self.aim(creator, arguments, marking)
        exchange = Exchange(creator.tool, guarded.arguments)
        return (yield from self._ledger.create(creator, guarded, exchange, marking == "all"))

    def _prepare_marks(self, creator: Endpoint, arguments: Json) -> Flow[None]:
        marks = self._ledger.marks
        listing = yield from self._ledger.before(creator.kind, parents_in(creator, arguments))
        responses = creator.contract.responses
        always_says_new = "201" in responses and "200" not in responses
        marks.is_random = not always_says_new and not (listing and listing.is_whole)
        for name, value in _given_keys(creator).items():
            if not (listing and listing.is_whole and marks.is_free(value)):
                raise Untestable(f"the given {name} may be that of an item which this run did not make")

    def _with_ids(self, endpoint: Endpoint, given: Json, varied: Field | None) -> Flow[tuple[Json, set[str]]]:
        """The arguments, and the names of those that now name a known item or none."""
        arguments, settled = dict(given), set()
        for reference in endpoint.references:
            name = reference.parameter.name
            if name not in given or (varied and varied.parameter.name == name):
                continue
            if endpoint.action != "reads":
                value = yield from self._id_to_write(endpoint, reference, given[name])
            elif name in self._to_read:
                value = self._to_read[name]
            else:
                value = self._to_read[name] = yield from self._id_to_read(endpoint, reference, arguments)
            if value is not None:
                arguments[name] = value
                settled.add(name)
        return arguments, settled

    def _owner_id(self, endpoint: Endpoint, reference: Reference) -> Flow[Any]:
        """In `/repos/{owner}/{repo}` the owner is that of our item. None for any other kind of parameter."""
        home = (*reference.kind, "{}")
        inner = next((found for found in endpoint.references if found.kind == home), None)
        if home in self._resources.homes and inner and inner.parameter.name not in endpoint.tool._bound:
            with suppress(Untestable):
                return (yield from self.own(home)).parents.get(reference.kind)
        return None

    def _id_to_read(self, endpoint: Endpoint, reference: Reference, arguments: Json) -> Flow[Any]:
        """That of an item of ours, or else of a listed one. One that cannot be deleted is made as a last resort."""
        if not self._resources.allow_writes:
            return (yield from self._listed_id(endpoint, reference, arguments))
        value = yield from self._owner_id(endpoint, reference)
        can_be_deleted = self._resources.deleter(reference.kind) is not None
        if value is None and not can_be_deleted:
            value = yield from self._listed_id(endpoint, reference, arguments)
        if value is None and (can_be_deleted or reference.parameter.required):
            with suppress(Untestable):
                value = yield from self._own_id(endpoint, reference)
        if value is None:
            value = yield from self._listed_id(endpoint, reference, arguments)
        return value

    def _listed_id(self, endpoint: Endpoint, reference: Reference, arguments: Json) -> Flow[Any]:
        listing = yield from self._ledger.before(reference.kind, parents_in(endpoint, arguments))
        if listing is None:
            return None
        values = (item.id_for(reference.parameter, endpoint.tool.schemas) for item in listing.items)
        return next((value for value in values if value is not None), None)

    def _id_to_write(self, endpoint: Endpoint, reference: Reference, usual: Any) -> Flow[Any]:
        """That of an item of ours, or else one that no item has. None leaves it to the guard."""
        if (owner := (yield from self._owner_id(endpoint, reference))) is not None:
            return owner
        if not reference.is_target and reference.parameter.location != "path":
            return (yield from self._id_to_mention(endpoint, reference))
        if self._resources.creator(reference.kind) or (reference.is_target and not self._is_within_ours(endpoint)):
            return (yield from self._own_id(endpoint, reference))
        return self._unused_id(endpoint, reference, usual)

    def _id_to_mention(self, endpoint: Endpoint, reference: Reference) -> Flow[Any]:
        """For a field such as `project_id`. An optional one is not worth an item that cannot be deleted."""
        if reference.parameter.required or self._resources.deleter(reference.kind):
            with suppress(Untestable):
                return (yield from self._own_id(endpoint, reference))
        return None

    def _own_id(self, endpoint: Endpoint, reference: Reference) -> Flow[Any]:
        item = yield from self.own(reference.kind)
        for kind, given in parents_in(endpoint, {}).items():
            if str(item.parents.get(kind, given)) != str(given):
                raise Untestable(f"the item that was made for it is not within {given}")
        value = item.id_for(reference.parameter, endpoint.tool.schemas)
        if value is None:
            raise Untestable(f"the reply that made an item holds no value for {reference.parameter.name}")
        return value

    def _is_within_ours(self, endpoint: Endpoint) -> bool:
        """Whether its path leads through an item that this run made, as to a tag of our bookmark."""
        for parameter, kind, is_target in endpoint.references:
            is_free = parameter.location == "path" and parameter.name not in endpoint.tool._bound
            if is_free and not is_target and kind in self.current:
                return True
        return False

    def _unused_id(self, endpoint: Endpoint, reference: Reference, usual: Any) -> Any:
        """For what no operation makes, such as a user's name: one that nobody is likely to have."""
        if reference.kind not in self._unused:
            mark = self._ledger.marks.mark(Field.of(reference.parameter, usual, endpoint.tool.schemas))
            if mark is None:
                name = reference.parameter.name
                raise Untestable(f"no value of {name} is sure to be unused: fix one with --value or values=")
            self._unused[reference.kind] = mark.value
        if (
            endpoint.action == "creates"
            and reference.kind == endpoint.item_kind
            and self._resources.deleter(reference.kind)
        ):
            return self._unused.pop(reference.kind)  # It is the new item's own name, so each create gets another.
        return self._unused[reference.kind]


def ways_to_create(creator: Endpoint) -> list[tuple[Json, Marking]]:
    """The safest first. A full item lets later replies show every field, but a server may refuse a made-up one."""
    samples = [creator.complete] if creator.complete == creator.least else [creator.complete, creator.least]
    markings: tuple[Marking, ...] = ("all", "names")
    return [(arguments, marking) for marking in markings for arguments in samples]


def is_worth_trying(marking: Marking, last_status: int) -> bool:
    """Fewer marks are risked only after a clear refusal of more."""
    return last_status in _WORTH_ANOTHER_TRY or (last_status == 500 and marking == "all")


def are_distinct(item: Item, other: Item) -> bool:
    """Whether two creates have answered with two items, neither of which is known to be an old one."""
    are_possible = {item.origin, other.origin} <= {"ours", "unproven"}
    return are_possible and bool(item.ids) and bool(other.ids) and not item.is_same(other.fields)


def _refuse_aimless(endpoint: Endpoint) -> None:
    if endpoint.action not in ("changes", "deletes"):
        return
    if endpoint.target is None or endpoint.target.parameter.name in endpoint.tool._bound or _given_keys(endpoint):
        raise Untestable("nothing shows that it would change only what this run made")


def _names_an_item(endpoint: Endpoint, field: Field) -> bool:
    return field.parameter.location == "path" or any(r.parameter == field.parameter for r in endpoint.references)


def _given_keys(endpoint: Endpoint) -> Json:
    """The values that the user fixed for the item's own key in the body."""
    tool = endpoint.tool
    if not tool._bound:
        return {}
    keys = endpoint.resources.key_names(endpoint.item_kind)
    fields = [p for p in tool._declared if p.location == "field" and folded(p.wire_name) in keys]
    return {p.name: tool._bound[p.name] for p in fields if p.name in tool._bound}
