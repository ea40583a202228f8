"""Which way of paging an operation has, from its arguments and a reply, or the description of one."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from adapter._spec.api import SAFE_METHODS, Operation
from adapter._spec.document import object_of
from adapter._spec.model import Parameter
from adapter._tools import effects
from adapter._tools.paging.envelope import Envelope, Member, id_of, outline
from adapter._tools.paging.inputs import Input, inputs_of, key_of
from adapter._tools.paging.styles import Paging, stated_in
from adapter.errors import ArgumentError, did_you_mean

_POSSIBLE, _SAME_NAME, _LIKELY, _EXACT = 1, 2, 3, 4
_NEXT_TOKEN = re.compile(
    r"next(page)?(marker|key|id|after)?|(end|after)cursor|after"
    r"|continuation(token|marker|key)?|continue|lastevaluated\w+|scrollid|resumptiontoken|skiptoken"
    r"|\w*cursornext|\w*next(?!sync|back|prev)\w*(token|cursor)"
)
_ANY_TOKEN = re.compile(r"(page)?(cursor|marker|token)|last(id|key)|bookmark")
_SURELY_A_TOKEN = re.compile(r"next(page)?(token|cursor|marker)?|next(offset|pagenumber)|continuationtoken")
_LISTING_ENDINGS = frozenset({"search", "query", "filter", "paginate"})
_LISTING_VERBS = _LISTING_ENDINGS | {"list", "lists", "find", "get", "read", "describe", "fetch", "retrieve", "browse"}
_SEARCHING_WORDS = _LISTING_ENDINGS | {"list", "find"}
_OWN_NAMES = ("name", "title", "login", "username", "email", "Name", "Title")
_TAKING_VERBS = frozenset({"process", "migrate", "receive", "pull", "consume", "dequeue", "pop", "reindex", "backfill"})
"""A POST that starts with one of these may take a cursor, yet changes what it goes through."""
_IN_LIST_ORDER = frozenset({"after", "startingafter", "startafter", "pageafter", "lastid", "lastseenid"})


class Detector:
    """Works out one operation's paging. It reads the description only when it is first asked."""

    def __init__(
        self, operation: Operation, parameters: Sequence[Parameter], stated: Paging | None, *, trusted: bool
    ) -> None:
        """`parameters` are those that are not bound. With `trusted`, the user has said that the operation reads."""
        self._operation, self._parameters, self._trusted = operation, parameters, trusted
        self.stated = stated or stated_in(operation.node) or Paging()
        self._nouns = {key_of(step) for step in re.split("[/.:]", operation.path)}

    @cached_property
    def inputs(self) -> list[Input]:
        """The arguments that may choose a page. A write has none, since it must not be sent again."""
        if not self.stated.parameter and self._is_named_as_write():
            return []
        return inputs_of(self._parameters, self._operation.api.requests)

    @cached_property
    def may_page(self) -> bool:
        """Whether anything but a reply suggests paging."""
        if self.stated.style is not None:
            return True
        return any(found.role != "size" and (found.role != "other" or found.is_about_pages) for found in self.inputs)

    @cached_property
    def described(self) -> Paging | None:
        """What the description alone says, or None where it shows no paging."""
        if self.stated.style:
            return None if self.stated.style == "none" else self.stated
        if "link" in self._declared_reply.headers:
            return Paging("link")
        return self.by_pointer(self._declared_reply) or self.by_counting(self._declared_reply, {})

    @property
    def declares_a_list(self) -> bool:
        declared = self._declared_reply
        return declared.items is not None and bool(declared.path) and not declared.is_one_thing

    @cached_property
    def is_listing(self) -> bool:
        """Whether the operation's own words say that it only lists or searches, as some POSTs do."""
        operation = self._operation
        if self._is_named_as_write():
            return False
        name = effects.words_of(operation.operation_id or "")
        last_step = effects.words_of(operation.path.rstrip("/").rpartition("/")[2])
        firsts = name[:1] + last_step[:1] + effects.words_of(operation.summary)[:1]
        return not _LISTING_VERBS.isdisjoint(firsts) or not _LISTING_ENDINGS.isdisjoint(name[-1:] + last_step[-1:])

    def gives_one_thing(self, reply: Envelope) -> bool:
        """Whether any list in the reply is only a detail, as a repository's topics are.

        One sign is too little, since a real list may come with the id of its request or the name of its owner.
        """
        operation, body = self._operation, reply.body
        if self.stated.items or reply.has_named_list or not isinstance(body, dict):
            return False
        if not _SEARCHING_WORDS.isdisjoint(effects.words_of(operation.operation_id or "")):
            return False
        has_name = any(isinstance(body.get(key), str) for key in _OWN_NAMES)
        signs = [id_of(body) is not None, has_name, operation.path.rstrip("/").endswith("}")]
        return signs.count(True) >= 2

    def check_parameter(self) -> None:
        """Raises `ArgumentError` for a stated parameter that cannot be set. A GET takes any as part of its query."""
        name = self.stated.parameter
        if name is None or self.input_named(name) is not None:
            return
        is_bound = any(name in (each.name, each.wire_name) for each in self._operation.inputs.parameters)
        hint = did_you_mean(name, [found.name for found in self.inputs])
        if is_bound or self._operation.method != "GET":
            raise ArgumentError("Paging", [f"{name!r} is no argument that can be set{hint}"])

    def envelope(self, body: Any, headers: Mapping[str, str], items_place: str | None = None) -> Envelope:
        """`items_place` is where the page before had its list."""
        return Envelope(body, headers, self.stated.items or items_place, self._nouns)

    def input_named(self, name: str) -> Input | None:
        """The input that `Paging.parameter` names, by its name here or on the wire."""
        matching = [found for found in self.inputs if name in (found.name, found.wire_name, ".".join(found.path[1:]))]
        if matching:
            return max(matching, key=lambda found: found.name == name)
        return self._deeper_input(name)

    def _deeper_input(self, name: str) -> Input | None:
        """A member, at any depth, of an argument that is not known to hold paging."""
        holder, *keys = name.split(".")
        for found in self.inputs:
            if keys and found.path == (holder,):
                return found._replace(path=(holder, *keys), key=key_of(keys[-1]), schema={}, types=[])
        return None

    def size_input(self) -> Input | None:
        return next((found for found in self.inputs if found.role == "size"), None)

    def by_pointer(self, reply: Envelope) -> Paging | None:
        """The style by which a reply points at the next page, or has a place to."""
        if reply.link is not None:
            return Paging("link")
        token, url = self._by_token(reply), reply.next_url
        if url is None:
            return token
        # A POST is repeated with its token, where the URL would only get a GET.
        if token is not None and token.next != url.place and self._operation.method not in SAFE_METHODS:
            return token
        return Paging("url", next=url.place)

    def further_tokens(self, reply: Envelope, main: Input) -> list[tuple[Input, Any]]:
        """The other parts of a token that has several, as S3's `KeyMarker` and `VersionIdMarker` are."""
        tokens = []
        for found in self.inputs:
            if found.key == main.key or found.location != main.location or _family(found) != _family(main):
                continue
            # A part that this reply lacks must not keep the value that it had for the page before.
            values = (member.value for member in reply.members if _affinity(member, found) == _EXACT)
            tokens.append((found, next(values, None)))
        return tokens

    def _by_token(self, reply: Envelope) -> Paging | None:
        best, least = None, _LIKELY if reply.is_one_thing else _POSSIBLE
        takers = [found for found in self.inputs if _may_take_a_token(found)]
        for member in reply.members:
            for found in takers:
                if (affinity := _affinity(member, found)) >= least:
                    best, least = Paging("token", found.name, member.place), affinity + 1
        return best

    def by_counting(self, reply: Envelope, arguments: Mapping[str, Any]) -> Paging | None:
        """The style by which the next page is worked out from this one. An argument that was given comes first."""
        if not self._may_count(reply):
            return None
        usable = [found for found in self.inputs if self._can_count_with(found, reply, arguments)]
        size = self.size_input()
        counts = ("page", "offset") if size and "page" in size.key else ("offset", "page")
        order = (*counts, "after_id", "token", "before_id")
        usable.sort(key=lambda found: (found.value_in(arguments) is None, order.index(found.role)))
        if not usable:
            return None
        chosen = usable[0]
        if chosen.role in ("page", "offset"):
            return Paging(chosen.role, chosen.name)
        return Paging("last_id", chosen.name, "sort" if chosen.key == "searchafter" else None)

    @cached_property
    def _declared_reply(self) -> Envelope:
        operation = self._operation
        schema = operation.result_schema
        successes = [response for status, response in operation.responses.items() if status.startswith("2")]
        headers = {name.lower(): "" for response in successes for name in object_of(response, "headers")}
        body = outline(schema, operation.api.replies) if schema else None
        return self.envelope(body if isinstance(body, dict | list) else [], headers)

    def _is_named_as_write(self) -> bool:
        operation = self._operation
        if operation.method not in SAFE_METHODS and operation.method != "POST":
            return True
        if not _TAKING_VERBS.isdisjoint(effects.words_of(operation.operation_id or operation.path)[:1]):
            return operation.method == "POST"
        return effects.says_it_writes(operation) and not (self._trusted and operation.method in SAFE_METHODS)

    def _may_count(self, reply: Envelope) -> bool:
        """A POST that has a `page` may write on that page, so it has to show in another way that it lists."""
        if reply.items is None:
            return False
        if reply.is_one_thing and self._operation.path.rstrip("/").endswith("}"):
            return self._operation.method in SAFE_METHODS and self.size_input() is not None
        return self._operation.method in SAFE_METHODS or self.is_listing or self.size_input() is not None

    def _can_count_with(self, found: Input, reply: Envelope, arguments: Mapping[str, Any]) -> bool:
        if found.role in ("size", "other"):
            return False
        if found.key == "endingbefore":  # It leads backwards, which only whoever gave it wants.
            return found.value_in(arguments) is not None
        if found.role in ("page", "offset"):
            return found.types != ["string"] or not (found.is_opaque or self._declares_a_token())
        if found.role == "token":
            return self._takes_the_last_item(found, reply.items or [])
        return self._takes_the_last_id(found, reply.items or [])

    def _takes_the_last_item(self, found: Input, items: list[Any]) -> bool:
        """OpenStack's `marker` is the last item's id, and Elasticsearch's `search_after` is its `sort`."""
        if found.key == "searchafter":
            return bool(items) and isinstance(items[-1], dict) and "sort" in items[-1]
        return found.key in ("marker", "cursor") and found.names_an_id and not self._declares_a_token()

    def _takes_the_last_id(self, found: Input, items: list[Any]) -> bool:
        if (
            (found.is_opaque and not found.names_an_id)
            or (items and id_of(items[-1]) is None)
            or self._declares_a_token()
        ):
            return False
        return self._leads_on(found, _ascends(items))

    def _leads_on(self, found: Input, ascends: bool | None) -> bool:
        """`since_id` leads on only through a list that ascends, and `max_id` only through one that descends."""
        if found.key in _IN_LIST_ORDER:
            compares = found.types == ["integer"] and any(other.role == "before_id" for other in self.inputs)
            return not (compares and ascends is False)
        if found.role == "after_id":
            return found.names_an_id and ascends is not False
        return found.names_an_id and ascends is not True

    def _declares_a_token(self) -> bool:
        declared = self.by_pointer(self._declared_reply)
        return declared is not None and declared.style == "token"


def says_there_is_more(reply: Envelope) -> bool:
    """Whether a reply has a flag, or a token for which there may be no argument."""
    if reply.has_more is not None:
        return reply.has_more
    if not reply.items or reply.is_one_thing:
        return False
    return any(_SURELY_A_TOKEN.fullmatch(member.key) and not is_blank(member.value) for member in reply.members)


def is_blank(token: Any) -> bool:
    """Whether a value is one of the ways in which servers write "there is no next page"."""
    return not token or token in ("0", -1, "-1", "null")


def _affinity(member: Member, found: Input) -> int:
    """How sure it is that a reply's member is the value for this input. 0 is not at all."""
    key = member.key
    if not _could_take(found, member.value):
        return 0
    if key.startswith("next") and found.key.removeprefix("next") in _forms_of(key.removeprefix("next")):
        return _affinity_by_name(found)
    if found.role in ("page", "offset"):
        return _affinity_to_count(member, found)
    return _affinity_to_token(key, found)


def _affinity_by_name(found: Input) -> int:
    """`nextX` is for the argument `X`, unless nothing else shows that `X` has to do with pages."""
    if found.role != "other" or found.key.startswith(("next", "start")):
        return _EXACT
    return _POSSIBLE if found.key in ("token", "key") or found.is_about_pages else 0


def _affinity_to_count(member: Member, found: Input) -> int:
    value = member.value
    is_number = type(value) is int or (isinstance(value, str) and value.isdigit())
    is_token = isinstance(value, str) and not is_number and "string" in found.types
    # Airtable's `offset` is a token. A number under the parameter's own name is only an echo.
    fits = (member.key == "next" and (is_number or is_token)) or (member.key == found.key and is_token)
    return _SAME_NAME if fits else 0


def _family(found: Input) -> str:
    """What the parts of one token have in common."""
    if found.key.endswith("marker"):
        return "marker"
    return "startrecord" if found.key.startswith("startrecord") else found.key


def _may_take_a_token(found: Input) -> bool:
    """Only these can have any affinity, which spares a wide operation a comparison of every pair."""
    if found.role != "other":
        return found.role != "size"
    return found.key.startswith(("next", "start")) or found.key in ("token", "key") or found.is_about_pages


def _could_take(found: Input, value: Any) -> bool:
    if isinstance(value, bool) or found.role == "size":
        return False
    return not isinstance(value, dict | list) or "object" in found.types or "array" in found.types


def _affinity_to_token(key: str, found: Input) -> int:
    if found.role not in ("token", "after_id"):
        return _POSSIBLE if key == found.key and found.is_about_pages else 0
    if _NEXT_TOKEN.fullmatch(key):
        return _LIKELY
    if key == found.key:
        return _SAME_NAME if found.role == "token" else 0
    return _POSSIBLE if _ANY_TOKEN.fullmatch(key) else 0


def _forms_of(noun: str) -> tuple[str, ...]:
    """The names that the parameter for `next<noun>` may have."""
    return noun, f"start{noun}", f"page{noun}", noun.removeprefix("page") or noun, noun.removesuffix("number")


def _ascends(items: list[Any]) -> bool | None:
    """None where the ids do not tell."""
    if len(items) < 2:
        return None
    first, last = str(id_of(items[0])), str(id_of(items[-1]))
    if not (first.isdigit() and last.isdigit()):
        return None
    return (len(first), first) < (len(last), last)
