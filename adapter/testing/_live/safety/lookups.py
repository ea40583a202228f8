"""Listing, reading and deleting items with the operations that the description has for that."""

from typing import Any, NamedTuple

from adapter._flow import Flow
from adapter._spec.document import Json
from adapter.errors import ArgumentError, CredentialError
from adapter.testing._live.exchange import Exchange, Reply
from adapter.testing._live.outcomes import Untestable
from adapter.testing._live.resources.endpoints import Endpoint, Kind, Resources
from adapter.testing._live.run import NoReply, Sender
from adapter.testing._live.safety.guard import Guard
from adapter.testing._live.safety.items import Item, entries_of, fields_of
from adapter.testing._live.safety.marks import Marks
from adapter.testing._live.words import word_set, words

_SMALLEST_PAGE = 10
_GONE_WORDS = word_set("deleted removed archived trashed cancelled canceled inactive disabled deleting terminated")
_LIVE_FLAGS = ("active", "isactive", "enabled")


class Reading(NamedTuple):
    """What the server answered when it was asked for one item."""

    exchange: Exchange
    reply: Reply
    fields: Json

    @property
    def is_missing(self) -> bool:
        return self.reply.status in (404, 410)


class Listing(NamedTuple):
    """The first page of a collection."""

    exchange: Exchange
    reply: Reply
    items: list[Item]

    @property
    def is_whole(self) -> bool:
        """Whether it is too short to be one page of several."""
        return len(self.items) < _SMALLEST_PAGE

    def find(self, item: Item) -> Item | None:
        return next((entry for entry in self.items if item.is_same(entry.fields)), None)

    def shows(self, item: Item) -> bool:
        """Whether it has the item, and does not say that that was deleted."""
        entry = self.find(item)
        return entry is not None and _is_alive(item, entry.fields)

    def lacks(self, item: Item) -> bool:
        """Whether the item is certainly not in the collection."""
        are_comparable = all(entry.fields.keys() & item.ids.keys() for entry in self.items)
        return self.is_whole and are_comparable and self.find(item) is None


class Lookups:
    """Each method gives None where the description has no way to do it, or the server gave no usable answer."""

    def __init__(self, resources: Resources, sender: Sender, marks: Marks) -> None:
        self._resources, self._sender, self._marks = resources, sender, marks

    def list(self, kind: Kind, parents: dict[Kind, Any]) -> Flow[Listing | None]:
        sent = yield from self._call(self._resources.lister(kind), parents, None)
        entries = entries_of(sent[1].body) if sent and sent[1].succeeded else None
        if sent is None or entries is None:
            return None
        nouns = self._resources.nouns(kind)
        return Listing(*sent, [Item(kind, nouns, fields_of(entry, nouns), parents) for entry in entries])

    def read(self, item: Item) -> Flow[Reading | None]:
        sent = yield from self._call(self._resources.reader(item.kind), item.parents, item)
        if sent is None:
            return None
        exchange, reply = sent
        is_item = reply.succeeded and isinstance(reply.body, dict)
        return Reading(exchange, reply, fields_of(reply.body, item.nouns) if is_item else {})

    def delete(self, item: Item) -> Flow[Reply | None]:
        assert item.origin == "ours"
        sent = yield from self._call(self._resources.deleter(item.kind), item.parents, item)
        return sent and sent[1]

    def sight(self, item: Item) -> Flow[Exchange | None]:
        """The request that still shows an item which was deleted, if one does."""
        reading = yield from self.read(item)
        if reading is not None:
            return reading.exchange if _is_alive(item, reading.fields) else None
        listing = yield from self.list(item.kind, item.parents)
        return listing.exchange if listing and listing.shows(item) else None

    def _call(
        self, endpoint: Endpoint | None, parents: dict[Kind, Any], item: Item | None
    ) -> Flow[tuple[Exchange, Reply] | None]:
        if endpoint is None:
            return None
        try:
            exchange = self._exchange(endpoint, parents, item)
            return exchange, (yield from self._sender.send(exchange))
        except (ArgumentError, CredentialError, Untestable, NoReply):
            return None

    def _exchange(self, endpoint: Endpoint, parents: dict[Kind, Any], item: Item | None) -> Exchange:
        ids = _ids_for(endpoint, parents, item)
        arguments = Guard(endpoint, self._marks, ids, target=item).apply(endpoint.least | ids).arguments
        # The item's own id stands above one that the user gave for all operations.
        bound = {name: value for name, value in endpoint.tool._bound.items() if name not in ids}
        return Exchange(endpoint.tool._replace(_bound=bound), arguments | ids)


def _ids_for(endpoint: Endpoint, parents: dict[Kind, Any], item: Item | None) -> Json:
    ids = {}
    for parameter, kind, _ in endpoint.references:
        if item and kind == item.kind:
            ids[parameter.name] = item.id_for(parameter, endpoint.tool.schemas)
        elif parameter.name in endpoint.tool._bound and kind not in parents:
            continue
        elif parameter.location == "path" or (parameter.required and kind in parents):
            ids[parameter.name] = parents.get(kind)
    if None in ids.values():
        raise Untestable("the item's id is not known")
    return ids


def _is_alive(item: Item, fields: Json) -> bool:
    """Whether the fields are the item's, and do not say that it was deleted. Some servers keep what they delete."""
    if not item.is_same(fields) and not item.is_marked_in(fields):
        return False
    changed = {name: value for name, value in fields.items() if value != item.fields.get(name)}
    return not any(_says_gone(name, value) for name, value in changed.items())


def _says_gone(name: str, value: Any) -> bool:
    if name in _LIVE_FLAGS:
        return value is False
    if isinstance(value, str) and not _GONE_WORDS.isdisjoint(words(value)):
        return True
    return bool(value) and any(word in name for word in (*_GONE_WORDS, "deletion"))
