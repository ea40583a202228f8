"""The items that one operation's test has made: the proof that it did, and their removal."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from adapter._flow import Flow
from adapter._net.redaction import redact
from adapter._spec.document import Json
from adapter.errors import NetworkError
from adapter.testing._contract.mismatches import brief
from adapter.testing._live.exchange import Exchange, Reply
from adapter.testing._live.resources.endpoints import Endpoint, Kind, Resources
from adapter.testing._live.run import Sender
from adapter.testing._live.safety.guard import Guarded
from adapter.testing._live.safety.items import Item, Origin, fields_of, location_in
from adapter.testing._live.safety.lookups import Listing, Lookups
from adapter.testing._live.safety.marks import Marks
from adapter.testing._live.words import SECRET_WORDS, word_set

_TELLING_FIELDS = word_set("name title username login slug email")


class Ledger:
    def __init__(self, resources: Resources, sender: Sender) -> None:
        self.resources, self._sender, self._run = resources, sender, sender.run
        self.marks = Marks(self._run.serial)
        self.lookups = Lookups(resources, sender, self.marks)
        self.always_new: set[Endpoint] = set()
        """The creates that have shown that they never answer with an item which was there."""
        self._before: dict[Hashable, Listing | None] = {} if self._run.listings is None else self._run.listings
        self._at_home: set[Endpoint] = set()
        self._made: list[Item] = []
        self._deleted: list[Item] = []

    def before(self, kind: Kind, parents: dict[Kind, Any]) -> Flow[Listing | None]:
        """The items of a kind as they were before the test made any."""
        place = repr([value for above, value in parents.items() if kind[: len(above)] == above and above != kind])
        key = self.resources, kind, place
        if key not in self._before:
            self._before[key] = listing = yield from self.lookups.list(kind, parents)
            if listing:
                self.marks.reserve(value for item in listing.items for value in item.fields.values())
        return self._before[key]

    def create(
        self, endpoint: Endpoint, guarded: Guarded, exchange: Exchange, marks_prove: bool
    ) -> Flow[tuple[Reply, Item | None]]:
        """Send a create, and find out whose the item in its reply is. Raises as `Sender.send` does."""
        item, in_path = self._expected_item(endpoint, guarded)
        item.marks_prove = marks_prove or endpoint in self.always_new
        before = yield from self.before(item.kind, item.parents)
        with self._run.uninterrupted():
            reply = yield from self._send_for(item, exchange)
            if not reply.succeeded:
                return reply, None
            item.fields |= location_in(reply) | fields_of(reply.body, item.nouns) | in_path
            item.origin = self._origin(item, item.fields, reply.status, before)
        if item.origin != "theirs":
            yield from self._move_home(item)
            reading = yield from self.lookups.read(item)
            if reading and reading.fields:
                item.origin = self._origin(item, reading.fields, reply.status, before)
        self._drop_repeats(item)
        return reply, item

    def note_deleted(self, item: Item, reply: Reply) -> None:
        """The server says that it has deleted an item. That is checked at the end, unless it takes time."""
        if item in self._made:
            self._made.remove(item)
            if reply.status != 202:
                self._deleted.append(item)

    def remove(self, item: Item | None) -> Flow[None]:
        """Delete an item, if it is proved to be ours and the description has a way to."""
        if item is None or item.origin != "ours" or item not in self._made:
            return
        with self._run.uninterrupted():
            reply = yield from self.lookups.delete(item)
            if reply is not None and (reply.succeeded or reply.status == 410):
                self.note_deleted(item, reply)

    def clean_up(self, *, verify: bool = True) -> Flow[list[str]]:
        """Delete all that can be, and name the rest. `verify` looks whether the deleted items are gone."""
        with self._run.uninterrupted(), self._run.cleaning():
            try:
                with suppress(NetworkError):
                    yield from self._remove_all(verify)
            finally:
                left = [self._name(item) for item in self._made if not self._went_with_parent(item)]
                self._run.left_behind += left
        return left

    def _drop_repeats(self, item: Item) -> None:
        if item.origin == "theirs" or any(_is_twin(item, other) for other in self._made):
            self._made.remove(item)
        # Some servers give a deleted item's id to the next one.
        self._deleted = [other for other in self._deleted if not _is_twin(item, other)]

    def _expected_item(self, endpoint: Endpoint, guarded: Guarded) -> tuple[Item, dict[str, Any]]:
        """What is known of an item before it is made, and its key if the path has that."""
        keys = self.resources.key_names(endpoint.item_kind)
        chosen = {name: field.value for name, field in guarded.own.items() if name in keys}
        item = Item(endpoint.kind, endpoint.nouns, chosen, parents_in(endpoint, guarded.arguments), "perhaps")
        item.marks, item.creator = guarded.marks, endpoint
        place = item.parents.get(endpoint.item_kind)
        if endpoint.kind == endpoint.item_kind or self.resources.deleter(endpoint.kind):
            return item, {}
        if not self.marks.is_made_up(place):
            return item, {}
        # As in `POST /variables/{name}`, the item is at the path itself, under a name that was made up.
        item.kind = endpoint.item_kind
        del item.parents[item.kind]
        in_path = dict.fromkeys(keys, place)
        item.fields |= in_path
        return item, in_path

    def _move_home(self, item: Item) -> Flow[None]:
        """Take the item to be of another kind, if it shows its mark there, or an earlier one of its create did."""
        if item.creator is None or item.creator.home in (item.kind, item.creator.kind):
            return
        home = item.creator.home
        reader = self.resources.homes[home]
        moved = replace(item, kind=home, nouns=(*item.nouns, *reader.nouns), parents={})
        for parameter, kind, is_target in reader.references:
            if not is_target:
                moved.parents[kind] = item.owner_for(parameter, reader.tool.schemas)
        reading = yield from self.lookups.read(moved)
        if reading is None:
            return
        if item.is_marked_in(reading.fields):
            self._at_home.add(item.creator)
        if item.creator in self._at_home and (item.is_marked_in(reading.fields) or item.is_same(reading.fields)):
            item.kind, item.nouns, item.parents = moved.kind, moved.nouns, moved.parents

    def _send_for(self, item: Item, exchange: Exchange) -> Flow[Reply]:
        """The item is noted first, since a request that gets no reply may still have made it."""
        self._made.append(item)
        try:
            reply = yield from self._sender.send(exchange)
        except NetworkError:
            self._made.remove(item)
            raise
        if 300 <= reply.status < 500 and reply.status != 303:
            self._made.remove(item)
        return reply

    def _origin(self, item: Item, shown: Json, status: int, before: Listing | None) -> Origin:
        """`shown` is what the server says of the item, in the create's reply or when it is read back."""
        if self._was_there(item, before):
            return "theirs"
        if item.is_contradicted_by(shown):
            return "misread"
        if item.is_marked_in(shown) and (item.marks_prove or status == 201):
            return "ours"
        return "ours" if self._is_new_without_mark(item.creator, status, before) else "unproven"

    def _is_new_without_mark(self, creator: Endpoint | None, status: int, before: Listing | None) -> bool:
        if creator in self.always_new:
            # Where both are declared, a 200 says that the item was there.
            return status != 200 or creator is None or not {"200", "201"} <= creator.contract.responses.keys()
        # Some servers say 201 for an old item too, and a list that goes on may hide just that one.
        return status == 201 and (before is None or before.is_whole)

    def _was_there(self, item: Item, before: Listing | None) -> bool:
        keys = self.resources.key_names(item.kind)
        return before is not None and any(item.is_same(old.fields, keys) for old in before.items)

    def _remove_all(self, verify: bool) -> Flow[None]:
        for item in reversed(list(self._made)):
            if item.origin != "ours" or not item.ids:
                yield from self._look_for(item)
            yield from self.remove(item)
        for item in list(self._deleted):
            if verify and not self._went_with_parent(item) and (yield from self.lookups.sight(item)):
                self._deleted.remove(item)
                self._made.append(item)

    def _look_for(self, item: Item) -> Flow[None]:
        """Find an item by its marks, where no reply gave its id."""
        listing = yield from self.lookups.list(item.kind, item.parents)
        if listing is None:
            return
        before = yield from self.before(item.kind, item.parents)
        entry = next((entry for entry in listing.items if item.is_marked_in(entry.fields)), None)
        if entry is None:
            if item.origin == "perhaps" and _shows_nothing_new(item, before, listing):
                self._made.remove(item)
        elif (item.marks_prove or item.origin == "ours") and not self._was_there(entry, before):
            yield from self._adopt(item, entry)

    def _adopt(self, item: Item, entry: Item) -> Flow[None]:
        item.fields = entry.fields
        yield from self._move_home(item)
        reading = yield from self.lookups.read(item)
        item.origin = "misread" if reading and item.is_contradicted_by(reading.fields) else "ours"

    def _went_with_parent(self, item: Item) -> bool:
        for parent in self._deleted:
            is_above = len(parent.kind) < len(item.kind) and item.kind[: len(parent.kind)] == parent.kind
            if is_above and item.parents.get(parent.kind) in parent.fields.values():
                return True
        return False

    def _name(self, item: Item) -> str:
        facts = item.ids if item.origin in ("ours", "unproven") else {}
        if facts:
            facts |= {name: value for name, value in item.fields.items() if name in _TELLING_FIELDS}
        for name, mark in item.marks.items():
            if len(facts) < 2 and not any(word in name for word in SECRET_WORDS):
                facts.setdefault(mark.field, mark.value)
        return str(redact(_leftover(item, facts), self._run.secrets))


def parents_in(endpoint: Endpoint, arguments: dict[str, Any]) -> dict[Kind, Any]:
    """The ids that a call names, by the kind of their items."""
    sent = {**endpoint.tool._bound, **arguments}
    return {found.kind: sent[found.parameter.name] for found in endpoint.references if found.parameter.name in sent}


def _shows_nothing_new(item: Item, before: Listing | None, after: Listing) -> bool:
    """Whether a list that lacks an item's marks shows that the create made nothing."""
    if not after.is_whole:
        return False
    return bool(item.marks) or (before is not None and len(after.items) <= len(before.items))


def _is_twin(item: Item, other: Item) -> bool:
    return (
        other is not item and other.kind == item.kind and other.parents == item.parents and item.is_same(other.fields)
    )


def _leftover(item: Item, facts: dict[str, Any]) -> str:
    listed = ", ".join(f"{name} {brief(value, 60)}" for name, value in facts.items()) or "an item with no known id"
    within = f" in {', '.join(map(brief, item.parents.values()))}" if item.parents else ""
    made = "made" if item.origin == "ours" else "perhaps made"
    by = f" by {item.creator.tool.method} {item.creator.tool.path}" if item.creator else ""
    return f"{listed}{within}, {made}{by}"
