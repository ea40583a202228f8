"""The step from one page to the next, such that no item is lost or repeated and no server can cause a loop."""

from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from adapter._net import query
from adapter._net.messages import PreparedRequest
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT
from adapter._tools.paging.counting import Counter
from adapter._tools.paging.detection import Detector, is_blank, says_there_is_more
from adapter._tools.paging.envelope import Envelope, id_of
from adapter._tools.paging.inputs import plain_arguments
from adapter._tools.paging.position import Chance, Position, Step, digest_of, digest_of_item, digest_of_page
from adapter._tools.paging.styles import Paging
from adapter._tools.sending.exchange import Exchange, Link

_COUNTED = ("page", "offset", "last_id")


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
    is_alone: bool = False
    """Nothing in the description or the reply speaks of paging."""


def read_page(detector: Detector, schemas: Schemas, position: Position, exchange: Exchange) -> Page:
    """What a reply adds to a walk, and where the walk goes next."""
    reply = detector.envelope(exchange.response.body, exchange.headers, position.items_place)
    if not (position.pages or detector.may_page or reply.mentions_paging):
        return Page(reply, reply.items, is_alone=True)
    return _PageReader(detector, schemas, position, exchange, reply).read()


class _PageReader:
    def __init__(
        self, detector: Detector, schemas: Schemas, position: Position, exchange: Exchange, reply: Envelope
    ) -> None:
        self._detector, self._schemas, self._position = detector, schemas, position
        self._exchange, self._reply = exchange, reply
        self._paging = self._style()
        self._is_counted = self._paging.style in _COUNTED
        self._input = detector.input_named(self._paging.parameter) if self._paging.parameter else None

    def read(self) -> Page:
        reply, position, step = self._reply, self._position, self._step()
        if step is None and not position.pages:  # A reply that is whole is spared the digests.
            return self._last(reply.items)
        digest = self._digest()
        if self._is_repeat(digest, step):
            return self._after_repeat()
        position.note(digest)
        items = None if reply.items is None else position.new_among(reply.items)
        if step is None or self._leads_back(step):
            return self._last(items)
        return Page(reply, items, self._following(step, digest, len(items or ())))

    def _style(self) -> Paging:
        reply, stated = self._reply, self._detector.stated
        if stated.style is not None:
            return stated
        pointer = self._detector.by_pointer(reply)
        if pointer is not None and self._can_follow(pointer):
            return pointer
        if self._position.was_pointed_at or (reply.links_end_here and not reply.has_more):
            return stated
        return self._detector.by_counting(reply, self._position.arguments) or stated

    def _can_follow(self, pointer: Paging) -> bool:
        reply = self._reply
        if any(member.key.endswith("nextpageparameters") for member in reply.members):
            return False  # Azure's search gives a URL that means nothing without a new body.
        return not (reply.has_more and is_blank(_pointer_in(reply, pointer)))

    def _step(self) -> Step | None:
        paging, reply = self._paging, self._reply
        if paging.style in (None, "none") or (reply.has_more is False and paging.style != "link"):
            return None
        if self._is_counted:
            return Counter(self._detector, paging, reply, self._position).step(self._given()) if reply.items else None
        value = _pointer_in(reply, paging)
        if is_blank(value):
            return None
        if paging.style == "token":
            return self._by_token(value)
        return Step(value) if isinstance(value, str) else None

    def _by_token(self, token: Any) -> Step | None:
        """A member that is not called `next` may mark where this page ends, or only echo what was sent."""
        reply, name = self._reply, (self._paging.next or "").lower()
        if reply.has_more:
            return Step(token)
        is_named_next, is_same = "next" in name or "continu" in name, token == self._given()
        if not is_named_next:
            is_over = reply.items == [] or (is_same and "scroll" not in name)
            return None if is_over else Step(token, Chance.FAIR)
        return self._by_next_token(token, is_same)

    def _by_next_token(self, token: Any, is_same: bool) -> Step | None:
        """An empty page can lie in the middle of a list, but not where its token stands still or merely counts."""
        if self._reply.items == [] and (is_same or type(token) is int):
            return None
        return Step(token)

    def _given(self) -> Any:
        """The value that this page was asked for with."""
        if self._input is None:
            return query.values_of(self._exchange.request.target).get(self._paging.parameter or "")
        return self._input.value_in(plain_arguments(self._position.arguments, self._input, self._schemas))

    def _following(self, step: Step, digest: int, new_items: int) -> Position:
        position, items = self._position, self._reply.items or []
        return replace(
            self._moved(step),
            pages=position.pages + 1,
            count=position.count + new_items,
            size=max(position.size, len(items)),
            items_place=".".join(self._reply.path or ()) if items else position.items_place,
            began_at_start=position.began_at_start if position.pages else not self._given(),
            was_pointed_at=not self._is_counted,
            last_page=digest,
            last_item=digest_of_item(items[-1]) if items else 0,
        )

    def _moved(self, step: Step) -> Position:
        moved = replace(self._position, chance=step.chance, may_repeat=step.may_repeat)
        request, url = self._exchange.request, step.value
        if self._input is not None:
            return replace(moved, arguments=self._arguments_with(step.value), link=None)
        if self._paging.parameter is not None:  # The user has named a query parameter that the description lacks.
            url = query.with_values(request.target, {self._paging.parameter: str(step.value)})
        return replace(moved, link=Link(_completed(url, request), request, self._exchange.policy))

    def _arguments_with(self, value: Any) -> dict[str, Any]:
        assert self._input is not None
        arguments = self._input.set_in(plain_arguments(self._position.arguments, self._input, self._schemas), value)
        if self._paging.style == "token":
            for other, other_value in self._detector.further_tokens(self._reply, self._input):
                arguments = other.set_in(arguments, OMIT if is_blank(other_value) else other_value)
        return {name: given for name, given in arguments.items() if given is not OMIT}

    def _digest(self) -> int:
        items = self._reply.items
        if items is None:
            return digest_of(self._reply.body)
        # A new URL or token shows that the walk moves on, unless every member is the same again.
        return digest_of_page(items) if self._is_counted else digest_of(items)

    def _is_repeat(self, digest: int, step: Step | None) -> bool:
        """Pages of plain values can be equal by chance, so they repeat only if they also lead the same way."""
        items = self._reply.items
        if items == [] or not self._position.has_seen(digest):
            return False
        if self._is_counted or (items and id_of(items[0]) is not None):
            return True
        if step is None:
            return False
        is_standing_still = self._input is not None and step.value == self._given()
        return is_standing_still or self._position.has_seen(digest_of(["pointer", step.value]))

    def _after_repeat(self) -> Page:
        position = self._position
        if position.may_repeat and self._is_counted:
            return Page(self._reply, [], self._moved(Step(2, position.chance)), is_surplus=True)
        dead_end = "the server sent the same page again" if position.chance is Chance.CERTAIN else None
        return Page(self._reply, [], is_surplus=True, dead_end=dead_end)

    def _leads_back(self, step: Step) -> bool:
        """Whether a URL or a token has been followed before. A scroll keeps its token, and ends with an empty page."""
        if self._is_counted:
            return False
        position, request = self._position, self._exchange.request
        pointer = digest_of(["pointer", step.value])
        position.note(pointer)
        if self._paging.style == "token":
            return position.has_seen(pointer) and not self._reply.items
        position.note(digest_of(["url", query.without(request.target, map(query.name_of, request.secret_query))]))
        visited = position.seen.get(digest_of(["url", step.value.removeprefix(str(request.origin))]))
        return visited is not None and visited <= position.pages

    def _last(self, items: list[Any] | None) -> Page:
        position = self._position
        is_surplus = self._reply.items == [] and position.pages > 0 and not position.was_pointed_at
        return Page(self._reply, items, is_surplus=is_surplus, dead_end=self._dead_end())

    def _dead_end(self) -> str | None:
        reply, style = self._reply, self._paging.style
        if style == "none":
            return None
        if self._position.pages and not reply.items:
            return "the page that should hold them is empty" if self._ends_too_soon() else None
        if style is not None:
            return "the reply does not say where" if reply.has_more and reply.items else None
        if says_there_is_more(reply) or self._is_less_than_counted():
            return "no argument is known to lead there"
        return None

    def _ends_too_soon(self) -> bool:
        """Whether all the pages so far, even if full, would hold fewer items than this empty one counts."""
        position = self._position
        is_whole_walk = self._is_counted and position.began_at_start
        return is_whole_walk and (self._reply.total or 0) > position.pages * position.size

    def _is_less_than_counted(self) -> bool:
        """Whether the first page of a list has fewer items than the reply counts."""
        reply = self._reply
        length = reply.length_of_map if reply.items is None and self._detector.may_page else len(reply.items or ())
        if not length or reply.has_more is False or reply.links_end_here or self._is_a_later_page():
            return False
        return _counts_more_than(reply, length)

    def _is_a_later_page(self) -> bool:
        choosing = (found for found in self._detector.inputs if found.role not in ("size", "other"))
        return self._position.pages > 0 or any(found.value_in(self._position.arguments) for found in choosing)


def _pointer_in(reply: Envelope, paging: Paging) -> Any:
    return reply.link if paging.style == "link" else reply.at(paging.next or "")


def _counts_more_than(reply: Envelope, length: int) -> bool:
    if reply.may_count_something_else:
        return False
    return (reply.total or reply.rough_total or 0) > length or (reply.page_count or 0) > 1


def _completed(url: str, request: PreparedRequest) -> str:
    """A server behind a prefix such as `/api/v2` often leaves that out of a relative link to the same operation."""
    path, own = query.path_of(url), query.path_of(request.target)
    if path.strip("/") and unquote(own).endswith("/" + unquote(path).lstrip("/")):
        return own + url.removeprefix(path)
    return url
