"""What a reply says about its list: where the items are, how many exist, and what leads to the rest."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from html import unescape
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.schemas import Schemas
from adapter._tools.paging.inputs import key_of
from adapter._tools.paging.styles import HEADER
from adapter._tools.values import shapes_of
from adapter._wire.json_text import read_json
from adapter._wire.replies import next_link

Path: TypeAlias = tuple[str, ...]

_DEEPEST, _MOST_MEMBERS = 3, 100
_ID_NAMES = ("id", "Id", "ID", "_id", "uuid", "uid", "gid", "sid")
_LIST_NAMES = re.compile(r"items?|data|results?|values?|records|rows|entries|elements|content|hits|edges|nodes|list")
_NOT_THE_LIST = re.compile(
    r"links?|errors?|warnings?|included|includes|facets?|aggregations|schemas|sort|meta(data)?|columns|filters?"
    r"|pag(ing|ination|eable)|unreachable|failures"
)
_OTHER_PAGES = re.compile(r"(prev|previous|first|last|self|current)(page)?|request|query|params")
_NEXT_URL = re.compile(
    r"(odata|hydra|link|links|url)?next(page|results?|records|batch|collection)?(link|url|uri|href|path)?"
)
_MORE = re.compile(
    r"(has|is)?more(results|items|data|pages|records|entries|elements|rows)?(available)?|hasnext(page)?"
    r"|(is)?truncated|next(page)?(exists|available)?"
)
_NO_MORE = re.compile(r"(is)?last(page)?|endof(stream|list|results)")
_TOTAL = re.compile(
    r"total(count|items|results|records|entries|elements|size|rows|hits|itemcount|itemscount|resultcount|recordcount)?"
    r"|(odata|hydra)(count|totalitems)|numfound|nbhits|(items|results|records)total"
)
_FILTERED_TOTAL = re.compile(r"recordsfiltered|filtered(count|total)|totalfiltered")
_ROUGH_TOTAL = re.compile(r"(item|result|record)?s?count|estimatedtotal\w*|resultsizeestimate")
_PAGE_COUNT = re.compile(r"(total|num|nb|numberof)?pages|(total)?pages?count|lastpage")
_OF_A_BILL = re.compile(r"currency|subtotal|tax|shipping|discount|quantity|qty|unitprice")
_PAGE_NUMBER = re.compile(r"number|(current)?page(number|index)?")
_SIZE = re.compile(r"(page)?limit|\w*perpage|pagesize|pagelen|maxresults")
_TELLING_HEADER = re.compile("next|total|page|more|cursor|continu|marker")
_XML_MEMBER = re.compile(r"<(\w{0,20}(?:[nN]ext|Marker|Truncated)\w{0,20})>([^<]{0,4096})<")
_NEXT_IS_EMPTY = re.compile(r'rel="next"; ?results="false"')  # Sentry always links to a next page.
_RANGE_TOTAL = re.compile(r"(?!bytes)(?:\w+[ =])?\d+-\d+/(\d+)")


class Member(NamedTuple):
    """A member of the envelope, or a header."""

    place: str
    """As `Paging.next` would name it."""
    key: str
    """Its name as `key_of` gives it. Whatever is inside `next` starts with that word."""
    value: Any


class Envelope:
    """A reply, seen as a list of items and the members and headers around it."""

    def __init__(
        self, body: Any, headers: Mapping[str, str], items_place: str | None = None, nouns: Collection[str] = ()
    ) -> None:
        """`nouns` are the words in the operation's path, one of which may name the list."""
        self.body, self.headers = as_json_value(body), headers
        self._nouns = nouns
        self.path = _place_in(self.body, items_place) if items_place else _list_in(self.body, nouns)
        found = None if self.path is None else member_at(self.body, self.path)
        self.items: list[Any] | None = found if isinstance(found, list) else None
        self.members = self._read_members()

    def _read_members(self) -> list[Member]:
        found: list[Member] = []
        if isinstance(self.body, dict):
            found += _members_in(self.body, (), "")
        elif isinstance(self.body, str) and self.body.startswith("<"):
            found += [Member(name, key_of(name), unescape(text)) for name, text in _XML_MEMBER.findall(self.body)]
        for name, value in self.headers.items():
            if _is_telling(name):
                found.append(Member(HEADER + name, key_of(name.removeprefix("x-wp-")), value))
        return found

    @property
    def mentions_paging(self) -> bool:
        """A quick look, which spares most replies a closer one."""
        if "link" in self.headers or "content-range" in self.headers:
            return True
        return any(_is_about_paging(member.key) for member in self.members)

    @property
    def is_one_thing(self) -> bool:
        """Whether the reply is an item that holds a list, as an order holds its lines, and not a page of a list."""
        if id_of(self.body) is None or any(key_of(name).startswith(("hasmore", "hasnext")) for name in self.body):
            return False
        return not self.has_named_list

    @property
    def has_named_list(self) -> bool:
        """Whether the list is called as lists usually are, or as the operation's path calls it."""
        return self.items is not None and bool(self.path and _names_the_list(self.path, self._nouns))

    def at(self, place: str) -> Any:
        """The value at a dotted path or in a header, or None."""
        if place.lower().startswith(HEADER):
            return self.headers.get(place[len(HEADER) :].strip().lower())
        path = _place_in(self.body, place)
        if path is None:
            return next((member.value for member in self.members if member.place == place), None)
        return member_at(self.body, path)

    @cached_property
    def link(self) -> str | None:
        """The `Link` header's next page."""
        if "link" not in self.headers or _NEXT_IS_EMPTY.search(self.headers["link"]):
            return None
        return next_link(self.headers["link"])

    @cached_property
    def next_url(self) -> Member | None:
        """The member that holds the next page's URL. A bare `next` counts only beside a list."""
        for member in self.members:
            if not _NEXT_URL.fullmatch(member.key) or not isinstance(member.value, str):
                continue
            is_named_so = not member.key.endswith(("next", "page"))
            if _is_url(member.value, is_named_so) and (self._is_listing or member.key.endswith("nextlink")):
                return member
        return None

    @cached_property
    def has_more(self) -> bool | None:
        """What a flag such as `has_more` says, or None where there is none."""
        if self.is_one_thing:
            return None
        for member in self.members:
            flag = _as_flag(member.value)
            if flag is not None and _MORE.fullmatch(member.key):
                return flag
            if flag is not None and _NO_MORE.fullmatch(member.key):
                return not flag
        return None

    @cached_property
    def links_end_here(self) -> bool:
        """Whether the reply has a place for the way to the next page, and leaves it empty."""
        if re.search(r'rel="?(prev|previous|first|last|next)\b', self.headers.get("link", "")):
            return self.link is None
        return any(_NEXT_URL.fullmatch(member.key) and member.value in (None, "") for member in self.members)

    @cached_property
    def total(self) -> int | None:
        """How many items there are on all pages."""
        if in_range := _RANGE_TOTAL.fullmatch(self.headers.get("content-range", "")):
            return whole_number(in_range[1])
        matching = self._number(_FILTERED_TOTAL)
        return self._number(_TOTAL) if matching is None else matching

    @property
    def rough_total(self) -> int | None:
        """An estimate, or a `count` that may be only that of this page."""
        return self._number(_ROUGH_TOTAL)

    @property
    def may_count_something_else(self) -> bool:
        """Whether a total may not be that of the list: it stands beside mere tags, or is a cart's sum to pay."""
        if not self.path or not self.items:
            return False
        first = self.items[0]
        if not isinstance(first, dict):
            return not _names_the_list(self.path, self._nouns)
        names = islice(chain(self.body, first), _MOST_MEMBERS)
        return "total" in self.body and any(_OF_A_BILL.fullmatch(key_of(name)) for name in names)

    @property
    def page_count(self) -> int | None:
        return self._number(_PAGE_COUNT)

    @property
    def page_size(self) -> int | None:
        return self._number(_SIZE)

    @property
    def is_page_zero(self) -> bool:
        """Whether the reply calls itself page 0, under whatever name."""
        return self._number(_PAGE_NUMBER) == 0

    @property
    def length_of_map(self) -> int:
        """How many rows there are where they come as an object, by their ids."""
        maps = [member.value for member in self.members if isinstance(member.value, dict) and "." not in member.place]
        return max((len(rows) for rows in maps if all(isinstance(row, dict) for row in rows.values())), default=0)

    def echo_of(self, key: str) -> int | None:
        """The page number or offset that the reply states under a parameter's own name."""
        return self._number(re.compile(re.escape(key)))

    @property
    def _is_listing(self) -> bool:
        return self.items is not None and not self.is_one_thing

    def _number(self, names: re.Pattern[str]) -> int | None:
        if self.is_one_thing:
            return None
        for member in self.members:
            if names.fullmatch(member.key) and (number := whole_number(member.value)) is not None:
                return number
        return None


def outline(schema: Json, schemas: Schemas, depth: int = _DEEPEST) -> Any:
    """A value with the members that a reply of this schema may have, so that it can be read as a reply is."""
    shapes = shapes_of(schema, schemas)
    types = {kind for shape in shapes for kind in types_of(shape)}
    properties = {name: child for shape in shapes for name, child in shape.get("properties", {}).items()}
    if "array" in types:
        return []
    if properties and depth:
        return {name: outline(child, schemas, depth - 1) for name, child in islice(properties.items(), _MOST_MEMBERS)}
    return _placeholder(types)


def _placeholder(types: set[str]) -> Any:
    """Text is given as what could be a URL or a token."""
    if "boolean" in types:
        return True
    return 1 if types & {"integer", "number"} else "/?"


def as_json_value(body: Any) -> Any:
    """JSON that came under another media type as a value, and anything else as it is."""
    if isinstance(body, str | bytes) and body[:1] in ("[", "{", b"[", b"{"):
        with suppress(ValueError):
            return read_json(body)
    return body


def member_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def id_of(item: Any) -> Any:
    """An item's id, or None."""
    if isinstance(item, dict):
        for name in _ID_NAMES:
            if isinstance(item.get(name), str | int):
                return item[name]
    return None


def whole_number(value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19:
        return int(value)
    return value if type(value) is int and value >= 0 else None


@lru_cache(maxsize=2048)
def _is_about_paging(key: str) -> bool:
    patterns = (_NEXT_URL, _MORE, _NO_MORE, _TOTAL, _ROUGH_TOTAL, _PAGE_COUNT)
    return key.startswith(("next", "continu")) or any(pattern.fullmatch(key) for pattern in patterns)


@lru_cache(maxsize=512)
def _is_telling(header: str) -> bool:
    return bool(_TELLING_HEADER.search(header))


def _place_in(body: Any, place: str) -> Path | None:
    """A dotted path as keys. A key can hold a dot itself, as `@odata.nextLink` does."""
    if not isinstance(body, dict):
        return None
    if place in body:
        return (place,)
    first, _, rest = place.partition(".")
    inner = _place_in(body.get(first), rest) if rest else None
    return None if inner is None else (first, *inner)


def _list_in(body: Any, nouns: Collection[str]) -> Path | None:
    if isinstance(body, list):
        return ()
    if not isinstance(body, dict):
        return None

    def likelihood(found: tuple[Path, list[Any]]) -> tuple[bool, bool, bool, int, int]:
        path, items = found
        may_be_objects = not items or isinstance(items[0], dict)
        return _names_the_list(path, nouns), may_be_objects, _holds_items(items), len(items), -len(path)

    return max(_lists_in(body, ()), key=likelihood, default=(None,))[0]


def _names_the_list(path: Path, nouns: Collection[str]) -> bool:
    key = key_of(path[-1])
    return key in nouns or bool(_LIST_NAMES.fullmatch(key))


def _lists_in(holder: Json, path: Path) -> Iterator[tuple[Path, list[Any]]]:
    for name, value in islice(holder.items(), _MOST_MEMBERS):
        if not isinstance(value, list | dict):
            continue
        is_beside_the_list = bool(_NOT_THE_LIST.fullmatch(key_of(name)))
        if isinstance(value, list):
            if not is_beside_the_list or (len(holder) <= 3 and _holds_items(value)):
                yield (*path, name), value
        elif _is_within_reach(holder, len(path) + 1) and not is_beside_the_list and id_of(value) is None:
            yield from _lists_in(value, (*path, name))


def _is_within_reach(holder: Json, depth: int) -> bool:
    """Whether to look inside a member. GraphQL nests a list deeper than others do, in objects that hold little else."""
    return depth < _DEEPEST or (depth < 2 * _DEEPEST and len(holder) <= 3)


def _holds_items(values: list[Any]) -> bool:
    return bool(values) and id_of(values[0]) is not None


def _members_in(holder: Json, path: Path, prefix: str) -> Iterator[Member]:
    for name, value in islice(holder.items(), _MOST_MEMBERS):
        key = key_of(name)
        place = (*path, name)
        if isinstance(value, list) and key in ("links", "link"):
            yield from _next_among(value, place)
        elif not isinstance(value, list) or key.startswith(("next", "search")):
            yield Member(".".join(place), prefix + key, value)
        if isinstance(value, dict) and _is_within_reach(holder, len(place)):
            yield from _members_within(value, place, key, prefix)


def _members_within(value: Json, place: Path, key: str, prefix: str) -> Iterator[Member]:
    if key in ("next", "nextpage", "hydranext"):
        yield from _members_in(value, place, "next")
    elif key == "total" and "value" in value:  # Elasticsearch's, which may be only a lower bound.
        yield Member(".".join((*place, "value")), "count" if value.get("relation") == "gte" else key, value["value"])
    elif id_of(value) is None and not _OTHER_PAGES.fullmatch(key):
        yield from _members_in(value, place, prefix)


def _next_among(links: list[Any], path: Path) -> Iterator[Member]:
    """As in `[{"rel": "next", "href": ...}]`."""
    for link in islice(links, _MOST_MEMBERS):
        if isinstance(link, dict) and "next" in (link.get("rel"), link.get("relation")):
            yield Member(".".join((*path, "next")), "nexthref", link.get("href") or link.get("url") or link.get("uri"))


def _is_url(text: str, is_named_so: bool) -> bool:
    """A token in base64 can start with a slash, but has no question mark."""
    if text.startswith(("http://", "https://")) or "?" in text:
        return True
    return "/" in text and (is_named_so or (text.startswith("/") and not re.search("[+=]", text)))


def _as_flag(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    return {"true": True, "false": False}.get(value.lower()) if isinstance(value, str) and len(value) < 6 else None
