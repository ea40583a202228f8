"""A place in a walk through pages, and the digests by which what has been seen is known again."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b
from typing import Any, NamedTuple

from adapter._tools.paging.envelope import id_of
from adapter._tools.paging.inputs import key_of
from adapter._tools.sending.exchange import Link
from adapter._wire.json_text import write_json

_DIGEST_BYTES = 6
_IDENTIFYING = re.compile(
    r"\w*(id|key|name|type|number|date|time|timestamp)|title|slug|code|path|day|month|period|version|revision|seq|n"
    r"|created\w*|changed\w*"
)
_FLEETING = re.compile(
    r"uptime\w*|age(seconds|ms)?|elapsed\w*|ttl|now|expires\w*|(request|trace)id|(server|current)time"
)
_SIGNATURE = re.compile(r"[?&][\w-]*(sig|signature|token|expires)=", re.IGNORECASE)


class Chance(IntEnum):
    """How likely a page is to hold anything, going by the page before it."""

    SLIGHT = 0
    """That page was short, which mostly means that it was the last."""
    FAIR = 1
    CERTAIN = 2


class Step(NamedTuple):
    """The URL, token, number or id that leads to the next page."""

    value: Any
    chance: Chance = Chance.CERTAIN
    may_repeat: bool = False


@dataclass(slots=True)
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
    items_place: str | None = None
    """Where their list was. On a short last page, another list could pass for it."""
    was_pointed_at: bool = False
    """The page before gave a URL or a token, so a page that gives none is the last."""
    began_at_start: bool = False
    """The walk has seen every page before this one."""
    may_repeat: bool = False
    """It is not known whether counting starts at 0 or 1, so this may be the first page again."""
    seen: dict[int, int] = field(default_factory=dict)
    """For the digest of each page, item and pointer so far, the page that it first came on. A walk shares one."""
    last_page: int = 0
    last_item: int = 0
    """The digests of the page before and of its last item, which are all that another process gets of `seen`."""

    def has_seen(self, digest: int) -> bool:
        """Whether an earlier page had this. The same page can be read again, as when a model repeats a call."""
        return self.seen.get(digest, self.pages) < self.pages

    def note(self, digest: int) -> None:
        self.seen.setdefault(digest, self.pages)

    def new_among(self, items: list[Any]) -> list[Any]:
        """An insertion at the head of a list pushes items onto the next page, where they would come again."""
        digests = [digest_of_item(item) for item in items]
        start = 0
        if self.last_item and self.last_item in digests and not self.has_seen(self.last_item):
            start = digests.index(self.last_item) + 1
        new = []
        for item, digest in zip(items[start:], digests[start:], strict=True):
            if not (digest and self.has_seen(digest)):
                new.append(item)
                self.note(digest)
        return new


def digest_of(value: Any) -> int:
    raw = value if isinstance(value, bytes) else write_json(value, ascii_only=True).encode()
    return int.from_bytes(blake2b(raw, digest_size=_DIGEST_BYTES).digest())


def digest_of_page(items: list[Any]) -> int:
    """The same for a page that is sent again, even where its items hold a clock or a signed URL."""
    identities = [_members_of(item, _is_identifying) for item in items]
    if len(items) > 1 and len(set(map(repr, identities))) == len(items):
        return digest_of(identities)
    return digest_of([_members_of(item, _is_lasting) for item in items])


def _members_of(item: Any, is_wanted: Callable[[str, Any], bool]) -> Any:
    if not isinstance(item, dict):
        return item
    return {name: value for name, value in item.items() if is_wanted(key_of(name), value)}


def _is_identifying(key: str, value: Any) -> bool:
    return bool(_IDENTIFYING.fullmatch(key)) and _is_lasting(key, value)


def _is_lasting(key: str, value: Any) -> bool:
    is_signed_url = isinstance(value, str) and value.startswith("http") and _SIGNATURE.search(value)
    return not is_signed_url and not _FLEETING.fullmatch(key)


def digest_of_item(item: Any) -> int:
    """0 for an item without an id, which may rightly be equal to another."""
    return 0 if id_of(item) is None else digest_of(item)
