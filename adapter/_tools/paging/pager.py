"""The step from one page to the next, such that no item is lost or repeated and no server can cause a loop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import unquote

from adapter._net import query
from adapter._net.messages import PreparedRequest
from adapter._spec.schemas import Schemas
from adapter._tools.paging.detection import Detector, is_blank, says_there_is_more
from adapter._tools.paging.envelope import Envelope, id_of, member_at, whole_number
from adapter._tools.paging.inputs import Input, plain_arguments
from adapter._tools.paging.styles import Paging
from adapter._tools.sending.exchange import Exchange, Link
from adapter._wire.json_text import write_json

DIGEST_BYTES = 6
_COUNTED = ("page", "offset", "last_id")


class Chance(IntEnum):
    """How likely a page is to hold anything, going by the page before it."""

    SLIGHT = 0
    """That page was short, which mostly means that it was the last."""
    FAIR = 1
    CERTAIN = 2


@dataclass(frozen=True)
class Position:
    """A page that is still to be fetched, and what is known of those before it."""

    arguments: Mapping[str, Any]
    link: Link | None = None
    chance: Chance = Chance.CERTAIN
    pages: int = 0
    """How many pages came before."""
    count: int = 0
    """How many items they held."""
    size: int = 0
    """How many the largest of them held."""
    was_pointed_at: bool = False
    """The page before gave a URL or a token, so a page that gives none is the last."""
    may_repeat: bool = False
    """It is not known whether pages count from 0 or 1, so this may be the first page again."""
    seen: dict[int, int] = field(default_factory=dict)
    """For the digest of each page, item and pointer so far, the page that it first came on. A walk shares one."""
    last_page: int = 0
    last_item: int = 0
    """The digests of the page before and of its last item, which are all that another process gets of `seen`."""

    def has_seen(self, digest: int) -> bool:
        return self.seen.get(digest, self.pages) < self.pages


class Page(NamedTuple):
    """One reply, as a part of a walk."""

    reply: Envelope
    items: list[Any] | None
    """Those that no earlier page had. None where the reply has no list."""
    following: Position | None = None
    is_surplus: bool = False
    """It repeats an earlier page, or is the empty one after the last."""
    dead_end: str | None = None
    """Why the items that the reply says exist cannot be reached."""


class _Step(NamedTuple):
    """The value or URL that leads on."""

    value: Any
    chance: Chance = Chance.CERTAIN
    may_repeat: bool = False


class Pager:
    """Reads the pages of one operation."""

    def __init__(self, detector: Detector, schemas: Schemas) -> None:
        self.detector, self._schemas = detector, schemas

    def read(self, position: Position, exchange: Exchange) -> Page:
        """What a reply adds to the walk, and where the walk goes next."""
        reply = self.detector.envelope(exchange.response.body, exchange.headers)
        paging = self._paging(reply, position)
        is_counted = paging is not None and paging.style in _COUNTED
        step = self._step(paging, reply, position, exchange) if paging else None
        if step is None and not position.pages:  # Most replies are whole, and are spared the digests.
            return Page(reply, reply.items, dead_end=self._dead_end(reply, position, paging))

        digest = _digest_of_page(reply, is_counted)
        if position.pages and self._is_repeat(position, reply, digest, step, is_counted):
            return self._after_repeat(position, reply, paging, step, exchange)
        position.seen.setdefault(digest, position.pages)
        items = None if reply.items is None else _new_items(reply.items, position)
        if step is None or paging is None or (not is_counted and _leads_back(step, position, reply, exchange)):
            is_surplus = reply.items == [] and position.pages > 0 and not position.was_pointed_at
            return Page(reply, items, is_surplus=is_surplus, dead_end=self._dead_end(reply, position, paging))
        following = replace(
            self._moved(position, paging, step, exchange),
            pages=position.pages + 1,
            count=position.count + len(items or ()),
            size=max(position.size, len(reply.items or ())),
            was_pointed_at=not is_counted,
            last_page=digest,
            last_item=digest_of_item(reply.items[-1]) if reply.items else 0,
        )
        return Page(reply, items, following)

    def _paging(self, reply: Envelope, position: Position) -> Paging | None:
        stated = self.detector.stated
        if stated.style is not None:
            return None if stated.style == "none" else stated
        pointer = self.detector.by_pointer(reply)
        if pointer is not None and (reply.has_more is not True or not is_blank(_pointer_in(reply, pointer))):
            return pointer
        if position.was_pointed_at or (reply.links_end_here and not reply.has_more):
            return None
        return self.detector.by_counting(reply, position.arguments)

    def _step(self, paging: Paging, reply: Envelope, position: Position, exchange: Exchange) -> _Step | None:
        if reply.has_more is False and paging.style != "link":
            return None
        current = self._current(paging, position, exchange)
        if paging.style not in _COUNTED:
            return _pointed(paging, reply, current)
        if not reply.items:
            return None
        if paging.style == "last_id":
            last = reply.items[-1]
            value = member_at(last, tuple(paging.next.split("."))) if paging.next else id_of(last)
            step, before = _Step(value), position.count
        else:
            step, before = self._counted(paging, reply, position, whole_number(current))
        chance = self._chance(reply, position, before)
        return None if chance is None or step.value is None else step._replace(chance=chance)

    def _counted(self, paging: Paging, reply: Envelope, position: Position, current: int | None) -> tuple[_Step, int]:
        """The next number or offset, and at least how many items come before this page."""
        found = self.detector.input_named(paging.parameter or "")
        first = paging.first if paging.first is not None else _first_of(found)
        if current is None:
            echo = reply.echo_of(found.key) if found else None
            current = echo if paging.first is None and echo in (0, 1) else first
        length = len(reply.items or ())
        if paging.style == "offset":
            # Where it may count from 1, the fewer items are assumed, which at worst costs a request.
            may_count_from_one = position.count == (current or 0) - 1 or (found is not None and "index" in found.key)
            base = int(may_count_from_one) if first is None else first
            return _Step((current or 0) + length), max((current or 0) - base, 0)
        size = reply.page_size or max(position.size, length)
        earlier_pages = max((current or 0) - (1 if first is None else first), position.pages)
        before = position.count if earlier_pages == position.pages else earlier_pages * size
        return _Step((current or 0) + 1, may_repeat=not current), before

    def _chance(self, reply: Envelope, position: Position, before: int) -> Chance | None:
        """How likely it is that a page follows. None where it is sure that none does."""
        length = len(reply.items or ())
        if reply.has_more:
            return Chance.CERTAIN
        if reply.total is not None and reply.total >= before + length:
            return Chance.CERTAIN if reply.total > before + length else None
        if reply.page_count is not None and before == position.count:
            return Chance.CERTAIN if reply.page_count > position.pages + 1 else None
        if (reply.rough_total or 0) > before + length:
            return Chance.FAIR
        return Chance.SLIGHT if self._is_short(length, reply, position) else Chance.FAIR

    def _is_short(self, length: int, reply: Envelope, position: Position) -> bool:
        """A page may be shorter than was asked for only because the server caps the size, and then it is full."""
        if position.size:
            return length < position.size
        size = self.detector.size_input()
        asked = whole_number(size.value_in(position.arguments)) if size else None
        if reply.page_size and reply.page_size != asked:
            return length < reply.page_size
        default = whole_number(size.schema.get("default")) if size else None
        return default is not None and length < min(default, asked or default) and length % 5 != 0

    def _current(self, paging: Paging, position: Position, exchange: Exchange) -> Any:
        """The value that this page was asked for with."""
        if paging.parameter is None:
            return None
        found = self.detector.input_named(paging.parameter)
        if found is None:
            return query.values_of(exchange.request.target).get(paging.parameter)
        return found.value_in(plain_arguments(position.arguments, found, self._schemas))

    def _moved(self, position: Position, paging: Paging, step: _Step, exchange: Exchange) -> Position:
        moved = replace(position, chance=step.chance, may_repeat=step.may_repeat)
        url = step.value
        if paging.parameter is not None:
            found = self.detector.input_named(paging.parameter)
            if found is not None:
                arguments = found.set_in(plain_arguments(position.arguments, found, self._schemas), step.value)
                return replace(moved, arguments=arguments, link=None)
            # The user has named a query parameter that the description lacks.
            url = query.with_values(exchange.request.target, {paging.parameter: str(step.value)})
        return replace(moved, link=Link(_completed(url, exchange.request), exchange.request, exchange.policy))

    def _is_repeat(
        self, position: Position, reply: Envelope, digest: int, step: _Step | None, is_counted: bool
    ) -> bool:
        """Pages of plain values can be equal by chance, so they repeat only if they also lead the same way."""
        if reply.items == [] or not position.has_seen(digest):
            return False
        if is_counted or (reply.items and id_of(reply.items[0]) is not None):
            return True
        return step is not None and position.has_seen(_digest(["pointer", step.value]))

    def _after_repeat(
        self, position: Position, reply: Envelope, paging: Paging | None, step: _Step | None, exchange: Exchange
    ) -> Page:
        if position.may_repeat and paging is not None and paging.style == "page":
            second = self._moved(position, paging, _Step(2, position.chance), exchange)
            return Page(reply, [], second, is_surplus=True)
        if position.chance is not Chance.CERTAIN:
            return Page(reply, [], is_surplus=True)
        return Page(reply, [], is_surplus=True, dead_end="the server sent the same page again")

    def _dead_end(self, reply: Envelope, position: Position, paging: Paging | None) -> str | None:
        if self.detector.stated.style == "none" or (position.pages and not reply.items and not reply.has_more):
            return None
        if paging is not None:
            return "the reply does not say where" if reply.has_more and reply.items else None
        if says_there_is_more(reply):
            return "no argument is known to lead there"
        if position.pages or reply.has_more is False or reply.links_end_here or not reply.items:
            return None
        if any(
            found.role not in ("size", "other") and found.value_in(position.arguments) for found in self.detector.inputs
        ):
            return None  # This is a later page, so the total also counts the items before it.
        if (reply.total or 0) > len(reply.items) or (reply.page_count or 0) > 1:
            return "no argument is known to lead there"
        return None


def digest_of_item(item: Any) -> int:
    """0 for an item without an id, which may rightly be equal to another."""
    return 0 if id_of(item) is None else _digest(item)


def _digest(value: Any) -> int:
    raw = value if isinstance(value, bytes) else write_json(value, ascii_only=True).encode()
    return int.from_bytes(blake2b(raw, digest_size=DIGEST_BYTES).digest())


def _digest_of_page(reply: Envelope, is_counted: bool) -> int:
    if reply.items is None:
        return _digest(reply.body)
    ids = [id_of(item) for item in reply.items]
    # By ids, a repeat is noticed even where the items hold a clock or a signed URL.
    are_distinct = is_counted and len(ids) > 1 and None not in ids and len(set(ids)) == len(ids)
    return _digest(ids if are_distinct else reply.items)


def _new_items(items: list[Any], position: Position) -> list[Any]:
    """An insertion at the head of a list pushes items onto the next page, where they would come again."""
    digests = [digest_of_item(item) for item in items]
    start = 0
    if position.last_item and position.last_item in digests and not position.has_seen(position.last_item):
        start = digests.index(position.last_item) + 1
    new = []
    for item, digest in zip(items[start:], digests[start:], strict=True):
        if not digest or position.seen.setdefault(digest, position.pages) >= position.pages:
            new.append(item)
    return new


def _pointer_in(reply: Envelope, paging: Paging) -> Any:
    return reply.link if paging.style == "link" else reply.at(paging.next or "")


def _pointed(paging: Paging, reply: Envelope, current: Any) -> _Step | None:
    value = _pointer_in(reply, paging)
    if is_blank(value) or (paging.style == "url" and not isinstance(value, str)):
        return None
    if paging.style != "token":
        return _Step(value)
    name = (paging.next or "").lower()
    is_named_next = "next" in name or "continu" in name
    if reply.items == [] and not reply.has_more and (value == current or type(value) is int or not is_named_next):
        return None
    if value == current and not is_named_next and "scroll" not in name:  # The reply only echoes what it was sent.
        return None
    return _Step(value, Chance.CERTAIN if is_named_next or reply.has_more else Chance.FAIR)


def _leads_back(step: _Step, position: Position, reply: Envelope, exchange: Exchange) -> bool:
    """Whether a URL or token has been followed before. A scroll keeps its token, and ends with an empty page."""
    digest = _digest(["pointer", step.value])
    position.seen.setdefault(digest, position.pages)
    is_url = isinstance(step.value, str) and step.value.startswith(("http://", "https://", "/", "?"))
    if not is_url:
        return position.has_seen(digest) and not reply.items
    request = exchange.request
    here = query.without(request.target, map(query.name_of, request.secret_query))
    position.seen.setdefault(_digest(["url", here]), position.pages)
    return (
        position.seen.get(_digest(["url", step.value.removeprefix(str(request.origin))]), position.pages + 1)
        <= position.pages
    )


def _first_of(found: Input | None) -> int | None:
    """The first page's number or offset, where the description tells."""
    schema = found.schema if found else {}
    default = whole_number(schema.get("default"))
    if default in (0, 1):
        return default
    return 1 if schema.get("minimum") == 1 else None


def _completed(url: str, request: PreparedRequest) -> str:
    """A server behind a prefix such as `/api/v2` often leaves that out of a relative link to the same operation."""
    path, own = query.path_of(url), query.path_of(request.target)
    if path.strip("/") and unquote(own).endswith("/" + unquote(path).lstrip("/")):
        return own + url.removeprefix(path)
    return url
