"""A reply as a model reads it: its value, its files, and what its status and headers add."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from adapter._net.redaction import redact
from adapter._spec.model import OCTET_STREAM, essence
from adapter._text import shortened
from adapter._tools.paging.pager import Page
from adapter._tools.paging.position import Position
from adapter._tools.results.fields import fields_for
from adapter._tools.results.result import File
from adapter._tools.results.shaping import Path, Selection, replaced, select
from adapter._tools.sending.exchange import Exchange
from adapter._wire.replies import as_text
from adapter._wire.uploads import media_type_of

LARGEST_FILE = 5 * 2**20
_LONGEST_HEADER = 2000
_PLACES = ("location", "operation-location", "azure-asyncoperation", "odata-entityid")
_FILENAME = re.compile(r'filename="?([^";]{1,200})')
_NOT_YET_DONE = "Status 202: the request was accepted, but is not done yet. Check its outcome before relying on it."


@dataclass(slots=True)
class Reading:
    """All that there is to show of one reply, with secrets masked."""

    value: Any
    items_at: Path | None = None
    """The place of the list, where the reply is one or a page of one."""
    status: int | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """What the headers say, under the keys that the model sees."""
    notes: tuple[str, ...] = ()
    files: tuple[File, ...] = ()
    following: Position | None = None
    """The next page."""
    _selected: tuple[tuple[str, ...] | None, Selection] | None = field(default=None, init=False)

    def selection(self, paths: tuple[str, ...] | None) -> Selection:
        """What these `_fields` choose. It is kept, as each part of a long reply is asked for with the same ones."""
        selected = self._selected
        if selected is None or selected[0] != paths:
            selected = self._selected = paths, select(self.value, self.items_at, fields_for(paths))
        return selected[1]


def reading_of_page(page: Page, exchange: Exchange) -> Reading:
    """A page without the items that earlier pages had, and without secrets."""
    reply, status = page.reply, exchange.response.status
    value, files = _new_part(page), tuple[File, ...]()
    if isinstance(value, bytes):
        value, files = described_bytes(exchange.masked(value), redact(dict(reply.headers), exchange.secrets))
    facts, notes = _facts_in(reply.headers), _notes_on(page, status)
    if facts or notes:
        facts, notes = redact(facts, exchange.secrets), tuple(redact(list(notes), exchange.secrets))
    if not page.is_alone and _has_untold_total(page):
        facts["total"] = reply.total
    items_at = None if reply.is_one_thing or page.items is None else reply.path
    return Reading(exchange.masked(value), items_at, status, facts, notes, files, page.following)


def _new_part(page: Page) -> Any:
    reply = page.reply
    if page.items is not None and reply.items is not None and len(page.items) < len(reply.items):
        return replaced(reply.body, reply.path or (), page.items)
    return None if page.is_surplus and reply.items is None else reply.body


def described_bytes(content: bytes, headers: Mapping[str, str]) -> tuple[Any, tuple[File, ...]]:
    """Text as text, whatever its media type is called. Anything else is described, and handed on if it is small."""
    content_type = headers.get("content-type", "")
    text = as_text(content, content_type)
    if text is not None:
        return text, ()
    media_type = media_type_of(content) or shortened(essence(content_type), 100) or OCTET_STREAM
    described = {"ok": True, "binary": f"{len(content):,} bytes, not shown"}
    if media_type != OCTET_STREAM:
        described["media_type"] = media_type
    name = _FILENAME.search(headers.get("content-disposition", ""))
    if name:
        described["filename"] = name[1]
    if len(content) > LARGEST_FILE:
        return described, ()
    return described, (File(content, media_type, name[1] if name else None),)


def _facts_in(headers: Mapping[str, str]) -> dict[str, Any]:
    facts = {}
    for name in _PLACES:
        if name in headers:
            facts["location"] = shortened(headers[name], _LONGEST_HEADER)
            break
    if "retry-after" in headers:
        facts["retry_after"] = shortened(headers["retry-after"], 100)
    return facts


def _has_untold_total(page: Page) -> bool:
    """Whether a header counts more items than the page has, and the body does not."""
    total = page.reply.total
    if page.items is None or total is None or total <= len(page.items):
        return False
    return all(member.value != total for member in page.reply.members)


def _notes_on(page: Page, status: int) -> tuple[str, ...]:
    if status == 202:
        return (_NOT_YET_DONE,)
    if page.dead_end:
        return (f"The API says that there are more items, but {page.dead_end}. Narrow the request to see them.",)
    if page.is_surplus and page.following is None:
        return ("There are no more items.",)
    if status == 206 and page.following is None and "content-range" in page.reply.headers:
        return (f"This is only the range {shortened(page.reply.headers['content-range'], 100)}.",)
    return ()
