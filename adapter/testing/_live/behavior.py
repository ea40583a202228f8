"""Checking that a write does what it says, and that a list heeds its arguments. No schema can show that."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

from adapter._flow import Flow, sleep
from adapter._spec.document import Json
from adapter.testing._contract.contract import request_content
from adapter.testing._contract.decoding import property_names
from adapter.testing._contract.mismatches import Mismatch, brief
from adapter.testing._live.exchange import Exchange
from adapter.testing._live.fields import Field, with_value
from adapter.testing._live.prober import Attempt, Prober
from adapter.testing._live.probes import Probe
from adapter.testing._live.safety.guard import Guarded
from adapter.testing._live.safety.items import Item, entries_of, fields_of
from adapter.testing._live.safety.lookups import Reading
from adapter.testing._live.words import SECRET_WORDS, folded, word_set, words
from adapter.testing._samples.values import NoValue, sample

T = TypeVar("T")
_SETTLING_SECONDS = 0.5
_PAGE_SIZES = word_set("limit perpage pagesize maxresults top")
_PAGING = _PAGE_SIZES | word_set("page offset skip cursor after before sort order")
_FREE_TEXTS = word_set("name title description summary note notes comment text body content message label bio")
_WILDCARDS = ("all", "any", "*")


def check_create(prober: Prober, attempt: Attempt) -> Flow[None]:
    """What was created can be read back, with the values that were sent, and is in its list."""
    item = attempt.item
    if item is None or item.origin == "theirs" or attempt.reply.status == 202:
        return
    _check_write_only(prober, attempt, attempt.exchange, fields_of(attempt.reply.body, item.nouns))
    reading = yield from _settled(lambda: prober.ledger.lookups.read(item), lambda found: found.is_missing)
    if reading and reading.is_missing:
        mismatch = Mismatch("status", "the item that was just made", prober.run.shown(reading.reply))
        prober.fail("reading back the new item", reading.exchange, mismatch)
        return
    if reading:
        _check_write_only(prober, attempt, reading.exchange, reading.fields)
        _check_stored(prober, attempt, item, reading)
    if item.origin == "ours" and item.ids:
        yield from _check_listed(prober, item)


def check_update(prober: Prober) -> Flow[None]:
    """An update shows when the item is read, and a PATCH leaves alone what it does not name."""
    endpoint, fixtures = prober.endpoint, prober.fixtures
    if endpoint.target is None or fixtures.current.pop(endpoint.item_kind, None) is None:
        return
    if endpoint.target.kind != endpoint.item_kind or not _is_update(prober):
        return
    item = yield from fixtures.own(endpoint.item_kind)  # A new one, as the probes have left the last in an odd state.
    before = yield from _shown(prober, item)
    if before is None:
        return
    for arguments in (endpoint.complete, endpoint.least):
        attempt = yield from _update(prober, arguments, before.fields)
        if attempt is not None:
            after = yield from _check_changed(prober, attempt, item, before.fields)
            if after and endpoint.tool.method == "PATCH":
                yield from _check_kept(prober, attempt, item, after.fields)
            return


def check_delete(prober: Prober, probe: Probe) -> Flow[None]:
    """What was deleted is gone, and another item is not."""
    endpoint, lookups = prober.endpoint, prober.ledger.lookups
    kind, resources = endpoint.item_kind, endpoint.resources
    if endpoint is not resources.deleter(kind) or not (resources.reader(kind) or resources.lister(kind)):
        return
    other = yield from prober.fixtures.make(kind)
    was_seen = yield from lookups.sight(other)
    attempt = yield from prober.attempt(probe)
    if attempt is None or attempt.item is None or attempt.reply.status not in (200, 204):
        return
    yield from _check_gone(prober, attempt.item)
    if was_seen and resources.reader(kind) and not (yield from lookups.sight(other)):
        mismatch = Mismatch("item", "that only one is deleted", "this one is gone too")
        prober.fail("reading another item", was_seen, mismatch)


def check_read(prober: Prober, attempt: Attempt) -> None:
    """For a successful read. Only a server that has shown an item of ours is known to keep any."""
    endpoint, probe = prober.endpoint, attempt.probe
    if endpoint.item_kind not in prober.fixtures.current:
        return
    if endpoint is endpoint.resources.lister(endpoint.kind) and probe.varied and len(probe.varied.path) == 1:
        field = probe.varied._replace(value=attempt.guarded.arguments.get(probe.varied.parameter.name))
        if mismatch := _unheeded(field, entries_of(attempt.reply.body) or []):
            prober.fail(probe.label, attempt.exchange, mismatch)
    elif probe.role == "unknown id" and endpoint is endpoint.resources.reader(endpoint.item_kind):
        _check_not_found(prober, attempt)


def page_size_probe(prober: Prober) -> Probe | None:
    """A request for one entry of a list."""
    endpoint = prober.endpoint
    for parameter in endpoint.tool.parameters:
        field = Field.of(parameter, 1, endpoint.tool.schemas)
        if folded(field.name) in _PAGE_SIZES and field.allows(1):
            return Probe(f"{parameter.name} as 1", "edge", endpoint.least | {parameter.name: 1}, field)
    return None


def _settled(look: Callable[[], Flow[T | None]], is_wrong: Callable[[T], bool]) -> Flow[T | None]:
    """Look, and if that shows a fault look once more. Some servers take a moment to show a write."""
    found = yield from look()
    if found is not None and is_wrong(found):
        yield sleep(_SETTLING_SECONDS)
        return (yield from look())
    return found


def _shown(prober: Prober, item: Item) -> Flow[Reading | None]:
    """The item as the server shows it now: alone, or else in its list."""
    reading = yield from prober.ledger.lookups.read(item)
    if reading is not None:
        return reading if reading.fields else None
    listing = yield from prober.ledger.lookups.list(item.kind, item.parents)
    entry = listing.find(item) if listing else None
    return Reading(listing.exchange, listing.reply, entry.fields) if listing and entry else None


def _check_stored(prober: Prober, attempt: Attempt, item: Item, reading: Reading) -> None:
    for name, field in _comparable(attempt.guarded, item).items():
        stored = reading.fields.get(name, field.value)
        if _agrees(attempt.guarded, name, stored):
            continue
        # A server may overrule an optional value, if its reply says so.
        was_promised = field.required or name in item.marks or _agrees(attempt.guarded, name, item.fields.get(name))
        if was_promised or stored is None:
            mismatch = Mismatch(f"body.{field.name}", "the value that was sent", _instead(stored, field.value))
            prober.fail("reading back the new item", reading.exchange, mismatch)


def _check_listed(prober: Prober, item: Item) -> Flow[None]:
    """A list that takes a filter may have one by default, and a long one may go on."""
    lister = prober.endpoint.resources.lister(item.kind)
    if lister is None or any(_may_filter(Field.of(p, None, lister.tool.schemas)) for p in lister.tool.parameters):
        return
    lookups = prober.ledger.lookups
    listing = yield from _settled(lambda: lookups.list(item.kind, item.parents), lambda found: found.lacks(item))
    if listing and listing.lacks(item):
        prober.fail("listing the new item", listing.exchange, Mismatch("body", "the item that was just made", "none"))


def _may_filter(field: Field) -> bool:
    if field.parameter.location != "query" or folded(field.name) in _PAGING:
        return False
    return field.required or field.shape.get("default") is not None or "default" in field.description.lower()


def _check_gone(prober: Prober, item: Item) -> Flow[None]:
    lookups, mismatch = prober.ledger.lookups, Mismatch("item", "that it is gone", "it is still there")
    showing = yield from _settled(lambda: lookups.sight(item), bool)
    if showing:
        prober.fail("reading the deleted item", showing, mismatch)
        return
    listing = yield from _settled(lambda: lookups.list(item.kind, item.parents), lambda found: found.shows(item))
    if listing and listing.shows(item):
        prober.fail("listing the deleted item", listing.exchange, mismatch)


def _check_write_only(prober: Prober, attempt: Attempt, exchange: Exchange, shown: Json) -> None:
    operation = prober.endpoint.tool._operation
    replies, public = operation.api.replies, set()
    for media in request_content(operation).values():
        public |= property_names(replies.convert(media.get("schema")), replies)
    for name, field in attempt.guarded.own.items():
        is_write_only = bool(public) and field.parameter.location == "field" and field.parameter.wire_name not in public
        if is_write_only and shown.get(name) == field.value:
            mismatch = Mismatch(f"body.{field.name}", "no value, as it is writeOnly", "the value that was sent")
            prober.fail(attempt.probe.label, exchange, mismatch)


def _is_update(prober: Prober) -> bool:
    tool = prober.endpoint.tool
    return (
        tool.method in ("PUT", "PATCH") or prober.endpoint.kind == prober.endpoint.item_kind or tool.path.endswith("}")
    )


def _update(prober: Prober, arguments: Json, before: Json) -> Flow[Attempt | None]:
    """Send an update in which each value that can be compared differs from the stored one."""
    probe = Probe("an update", "edge", arguments)
    guarded = yield from prober.aim(probe)
    if guarded is None:
        return None
    for name, field in guarded.own.items():
        if name in before and _is_same(before[name], field.value) and _can_be_compared(field):
            arguments = with_value(arguments, field.path, _other_value(field))
    attempt = yield from prober.attempt(probe._replace(arguments=arguments))
    return attempt if attempt and attempt.reply.status in (200, 201, 204) else None


def _check_changed(prober: Prober, attempt: Attempt, item: Item, before: Json) -> Flow[Reading | None]:
    def unchanged(after: Reading) -> dict[str, Field]:
        stale = {name for name in before if name in after.fields and after.fields[name] == before[name]}
        sent = _comparable(attempt.guarded, item)
        return {name: sent[name] for name in sent if name in stale and not _agrees(attempt.guarded, name, before[name])}

    after = yield from _settled(lambda: _shown(prober, item), lambda found: bool(unchanged(found)))
    if after is not None:
        for name, field in unchanged(after).items():
            mismatch = Mismatch(f"body.{field.name}", "the new value", _instead(before[name], field.value))
            prober.fail("reading the updated item", after.exchange, mismatch)
    return after


def _check_kept(prober: Prober, update: Attempt, item: Item, before: Json) -> Flow[None]:
    least, fields = prober.endpoint.least, _comparable(update.guarded, item)
    optional = [field for field in fields.values() if field.parameter.name not in least]
    if len(optional) < 2:
        return
    name = optional[0].parameter.name
    attempt = yield from prober.attempt(
        Probe(f"an update of only {name}", "edge", least | {name: update.probe.arguments[name]})
    )
    after = yield from _shown(prober, item)
    if attempt and attempt.reply.succeeded and after:
        _compare_unnamed(prober, update, attempt, before, after)


def _compare_unnamed(prober: Prober, update: Attempt, attempt: Attempt, before: Json, after: Reading) -> None:
    """The fields that a full update has set must outlive a PATCH of another one."""
    for key, field in update.guarded.own.items():
        was_set = key in before and _can_be_compared(field) and _agrees(update.guarded, key, before[key])
        if was_set and key not in attempt.guarded.own and after.fields.get(key) != before[key]:
            got = f"{brief(after.fields.get(key))} in place of {brief(before[key])}"
            prober.fail(attempt.probe.label, attempt.exchange, Mismatch(f"body.{field.name}", "no change", got))


def _check_not_found(prober: Prober, attempt: Attempt) -> None:
    target = prober.endpoint.target
    if target and attempt.probe.varied and attempt.probe.varied.parameter == target.parameter:
        mismatch = Mismatch("status", "404, as there is no such item", str(attempt.reply.status))
        if attempt.reply.status == 200 and ("404" in prober.endpoint.contract.responses or _names_an_item(attempt)):
            prober.fail(attempt.probe.label, attempt.exchange, mismatch)


def _names_an_item(attempt: Attempt) -> bool:
    return attempt.item is not None and attempt.item.is_same(fields_of(attempt.reply.body, attempt.item.nouns))


def _unheeded(field: Field, listed: list[Any]) -> Mismatch | None:
    """The fault in a list that does not follow its page size or a filter."""
    name, value = folded(field.name), field.value
    entries = [fields_of(entry, ()) for entry in listed if isinstance(entry, dict)]
    if name in _PAGE_SIZES and value == 1 and len(entries) > 1:
        return Mismatch("body", "at most 1 entry", f"{len(entries)} entries")
    return _unfiltered(field, entries)


def _unfiltered(field: Field, entries: list[Json]) -> Mismatch | None:
    name, value = folded(field.name), field.value
    choices = [True, False] if isinstance(value, bool) else field.options
    if value in _WILDCARDS or "include" in field.description.lower():
        return None
    for entry in entries:
        if entry.get(name) in choices and entry[name] != value:
            return Mismatch(f"body[].{field.name}", "only the value that was asked for", _instead(entry[name], value))
    return None


def _comparable(guarded: Guarded, item: Item) -> dict[str, Field]:
    """The fields whose values a server has no reason to rewrite or to ignore."""
    found = {}
    for name, field in guarded.own.items():
        is_taken_as_it_is = field.options or not isinstance(field.value, str) or _is_free_text(field, item)
        if is_taken_as_it_is and _can_be_compared(field):
            found[name] = field
    return found


def _is_free_text(field: Field, item: Item) -> bool:
    """Any other text, such as a `state`, may have values that no schema lists."""
    has_held_a_mark = item.is_marked_in({"": item.fields.get(folded(field.name))})
    return has_held_a_mark or not _FREE_TEXTS.isdisjoint(words(field.name)[-1:])


def _can_be_compared(field: Field) -> bool:
    if not isinstance(field.value, str | int | float) or isinstance(field.path[-1], int):
        return False
    may_be_rewritten = isinstance(field.value, str) and "format" in field.shape
    return SECRET_WORDS.isdisjoint(words(field.name)) and not may_be_rewritten


def _agrees(guarded: Guarded, name: str, stored: Any) -> bool:
    if name in guarded.marks:
        return guarded.marks[name].token in str(stored).casefold()
    return isinstance(stored, dict | list) or _is_same(stored, guarded.own[name].value)


def _is_same(one: Any, other: Any) -> bool:
    """A wrong type is a fault of its own, so `"5"` counts as 5 here."""
    with suppress(InvalidOperation, TypeError, ValueError):
        return Decimal(str(one)) == Decimal(str(other))
    return bool(one == other) or folded(str(one)) == folded(str(other))


def _other_value(field: Field) -> Any:
    with suppress(NoValue):
        for variant in range(1, 4):
            value = sample(field.schema, field.schemas, variant=variant)
            if value != field.value:
                return value
    return field.value


def _instead(stored: Any, sent: Any) -> str:
    return f"{brief(stored, 60)}, and not {brief(sent, 60)}"
