"""Fetching one page after another."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from adapter._flow import Emit, Flow
from adapter._net import query
from adapter._net.messages import PreparedRequest
from adapter._net.redirects import towards
from adapter._spec.api import SAFE_METHODS
from adapter._spec.schemas import Schemas
from adapter._tools.effects import is_named_as_write
from adapter._tools.paging.detection import Detector
from adapter._tools.paging.envelope import Envelope
from adapter._tools.paging.pager import Page, read_page
from adapter._tools.paging.position import Chance, Position
from adapter._tools.sending.exchange import Exchange, Link
from adapter.errors import AdapterError, APIError, ArgumentError, LimitExceeded, PagingError

_PAST_THE_END = re.compile(r"out of (range|bounds)|invalid.?page|no (more|such page)", re.IGNORECASE)
_HOW_TO_STATE_IT = (
    "Say how it pages, as in tool.with_options(paging=Paging('token', parameter='cursor', next='meta.next_cursor')), "
    "or with x-adapter-paging in an overlay. With paging=False the first page is taken as whole"
)


class Fetched(NamedTuple):
    page: Page
    position: Position
    exchange: Exchange


class Walker(NamedTuple):
    """Walks through the pages of one tool."""

    tool: str
    detector: Detector
    schemas: Schemas
    max_pages: int
    build: Callable[[Mapping[str, Any]], PreparedRequest]
    fetch: Callable[[Mapping[str, Any], Link | None], Flow[Exchange]]

    def pages(self, arguments: Mapping[str, Any], *, as_items: bool, redact: bool = False) -> Flow[None]:
        """Emit each page's body, or the list of its items."""
        position: Position | None = Position(arguments)
        while position is not None and (fetched := (yield from self.page(position))) is not None:
            page, exchange = fetched.page, fetched.exchange
            if not page.is_surplus:
                self._check_count(position)
                value = self._items_of(page, position) if as_items else exchange.response.body
                yield Emit(exchange.masked(value) if redact else value)
            if page.dead_end:
                raise PagingError(f"{self.tool} has more items, but {page.dead_end}. {_HOW_TO_STATE_IT}")
            position = page.following
            if position is not None and position.chance is Chance.CERTAIN:
                self._check_count(position)

    def page(self, position: Position, *, once: bool = False) -> Flow[Fetched | None]:
        """The page at a position, or None where the server answers that there is none.

        Where page 1 turns out to be the first page again, page 2 is fetched too, unless `once` forbids that.
        """
        try:
            exchange = yield from self.fetch(position.arguments, position.link)
        except APIError as error:
            if position.chance is not Chance.CERTAIN and _is_past_the_end(error, position.chance):
                return None
            raise
        page = self._checked(read_page(self.detector, self.schemas, position, exchange))
        if page.is_surplus and page.following is not None and not once:
            return (yield from self.page(page.following))
        return Fetched(page, position, exchange)

    def by_arguments(self, position: Position) -> Position:
        """The same position without its link, where the tool's own arguments give the very same URL."""
        link = position.link
        if link is None:
            return position
        try:
            wanted = towards(link.request, link.url)
            arguments = self._with_query(position.arguments, wanted.target)
            built = self.build(arguments)
        except AdapterError:
            return position
        secrets = list(map(query.name_of, wanted.secret_query))
        if (built.origin, _meaning(built.target, secrets)) != (wanted.origin, _meaning(wanted.target, secrets)):
            return position
        return replace(position, arguments=arguments, link=None)

    def _with_query(self, arguments: Mapping[str, Any], target: str) -> Mapping[str, Any]:
        values = query.values_of(target)
        for found in self.detector.inputs:
            is_plain = found.location == "query" and not {"array", "object"} & set(found.types)
            if is_plain and len(found.path) == 1 and found.wire_name in values:
                arguments = found.set_in(arguments, values[found.wire_name])
        return arguments

    def _checked(self, page: Page) -> Page:
        """The page, without a way on that must not or cannot be taken."""
        following = page.following
        if following is None:
            return page
        if following.link is None:
            try:
                self.build(following.arguments)
            except ArgumentError as error:
                reason = f"the description does not allow the next page ({'; '.join(error.faults)})"
                return page._replace(following=None, dead_end=None if following.chance is Chance.SLIGHT else reason)
            return page
        link = following.link
        path = query.path_of(link.url)
        if not query.path_of(link.request.target).endswith(path) and _leads_to_a_write(link):
            return page._replace(following=None, dead_end="its link leads to something that may change data")
        if link.request.method not in SAFE_METHODS and self.detector.is_listing:
            return page._replace(following=self.by_arguments(following))  # A GET there would lack the body.
        return page

    def _items_of(self, page: Page, position: Position) -> list[Any]:
        if page.is_alone and self.detector.gives_one_thing(page.reply):
            place = ".".join(page.reply.path or ()) or "data.rows"
            raise PagingError(
                f"The reply of {self.tool} is one thing, not a list, so a plain call gives all of it. For a list "
                f"inside it, say which, as in tool.with_options(paging=Paging(items={place!r:.100}))"
            )
        if page.items is not None:
            return page.items
        body = page.reply.body
        is_in_a_walk = page.following is not None or position.pages > 0
        lacks_its_list = isinstance(body, dict) and (is_in_a_walk or self.detector.declares_a_list)
        if (lacks_its_list or _is_empty(page.reply)) and not _holds_something_else(page.reply):
            return []
        raise PagingError(
            f"The reply of {self.tool} holds no list of items that could be found. Say where it is, as in "
            "tool.with_options(paging=Paging(items='data.rows')), or use pages()"
        )

    def _check_count(self, position: Position) -> None:
        if position.pages >= self.max_pages:
            raise LimitExceeded(f"{self.tool} has more pages", "max_pages", self.max_pages)


def _is_past_the_end(error: APIError, chance: Chance) -> bool:
    if error.status in (404, 416):
        return True
    return error.status in (400, 422) and (chance is Chance.SLIGHT or bool(_PAST_THE_END.search(str(error.body))))


def _leads_to_a_write(link: Link) -> bool:
    path = query.path_of(link.url)
    own_step, step = (each.rstrip("/").rpartition("/")[2] for each in (query.path_of(link.request.target), path))
    return step != own_step and is_named_as_write("", f"/{step}", "")


def _is_empty(reply: Envelope) -> bool:
    """Some servers leave an empty list out, or write it as null."""
    body = reply.body
    if body is None or reply.total == 0:
        return True
    if not isinstance(body, dict) or reply.is_one_thing:
        return False
    return not body or None in body.values() or reply.has_more is not None


def _holds_something_else(reply: Envelope) -> bool:
    """An error that came with the status 200, or rows that are no list, must not pass for an empty page."""
    body = reply.body
    if not isinstance(body, dict):
        return False
    return bool(body.get("error") or body.get("errors") or body.get("ok") is False or reply.length_of_map > 1)


def _meaning(target: str, without: list[str]) -> tuple[str, list[tuple[str, str]]]:
    pairs = query.pairs_of(query.without(target, without))
    return query.path_of(target), sorted((query.name_of(pair), query.value_of(pair)) for pair in pairs)
