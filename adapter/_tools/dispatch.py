"""Running a call that a model chose, and answering the model."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from adapter._flow import Flow
from adapter._net.redaction import redact
from adapter._text import shortened
from adapter._tools.call_log import log_call
from adapter._tools.consent import log_outcome
from adapter._tools.http_tool import HttpTool
from adapter._tools.paging.position import Chance, Position, digest_of_item
from adapter._tools.results.cursors import Cursor, Held, checksum
from adapter._tools.results.errors import error_result
from adapter._tools.results.reading import Reading, described_bytes, reading_of_page
from adapter._tools.results.result import Result
from adapter._tools.results.shaping import NO_CONTENT, Excerpt, as_plain, excerpt, member_of, whole
from adapter._tools.results.sizes import as_json_text, cut, size_within
from adapter._tools.results.view import CURSOR, FIELDS
from adapter._tools.resuming import hold
from adapter._tools.tool import ToolCall
from adapter._tools.values import files_in
from adapter.errors import AdapterError, ArgumentError, LimitExceeded, NeedsEventLoop

_LONGEST_CURSOR = 110
_LONGEST_NOTE = 700
_LEAST_ROOM = 30
_START = Cursor()


def answer_flow(call: ToolCall) -> Flow[Result]:
    """Run a call that has its consent, and log it. A failure becomes a result too, so that the model can act on it."""
    started = time.monotonic()
    try:
        if isinstance(call.tool, HttpTool):
            result = yield from _answer_from_api(call, call.tool)
        else:
            result = yield from _answer_from_function(call)
    except NeedsEventLoop:
        raise
    except AdapterError as error:
        result = error_result(error, call.tool.limits.max_result_chars)
    log_outcome(call, started, result.status, result.error)
    return result


def refusal(name: Any, error: AdapterError, limit: int) -> Result:
    """Log a call that was wrong, and so never ran, and answer it."""
    log_call(name, "invalid", reason=error.code)
    return error_result(error, limit)


def _answer_from_function(call: ToolCall) -> Flow[Result]:
    body = yield from call.tool._body_flow(call.arguments, redact=True)
    if isinstance(body, bytes):
        value, files = described_bytes(body, {})
        reading = Reading(value, files=files)
    else:
        value = as_plain(body)
        reading = Reading(value, items_at=() if isinstance(value, list) else None)
    return _Answer(call, reading, body).result()


def _answer_from_api(call: ToolCall, tool: HttpTool) -> Flow[Result]:
    view = call._view
    cursor = view.cursor or _START
    if view.held is not None and view.held.reading is not None:
        reading = view.held.reading
        return _Answer(call, reading, reading.value, view.held.position, cursor).result()
    if view.held is not None:
        position = view.held.position
    elif cursor.links:
        position = yield from _retraced(tool, call.arguments, cursor.links)
    else:
        position = cursor.position(call.arguments) if view.cursor else Position(call.arguments)
    fetched = yield from tool._walker.page(position, once=call.consequential)
    if fetched is None:
        return _Answer(call, Reading([], notes=("There are no more items.",)), None).result()
    page, position, exchange = fetched
    reading = reading_of_page(page, exchange)
    is_whole = page.reply.body is exchange.response.body and not isinstance(page.reply.body, bytes)
    body = reading.value if is_whole else exchange.masked(exchange.response.body)
    cursor = cursor._replace(key=0, start=_start_in(reading, cursor))
    return _Answer(call, reading, body, position, cursor).result()


def _retraced(tool: HttpTool, arguments: Mapping[str, Any], links: int) -> Flow[Position]:
    """The page that so many links lead to. A cursor holds no URL, since a model could then name any."""
    if links >= tool.limits.max_pages:
        raise LimitExceeded(f"{tool.name} has more pages", "max_pages", tool.limits.max_pages)
    position = Position(arguments)
    for _ in range(links):
        fetched = yield from tool._walker.page(position)
        if fetched is None or fetched.page.following is None:
            raise ArgumentError(tool.name, ["_cursor: the list has become shorter since, so start again without it"])
        position = fetched.page.following
    return position


def _start_in(reading: Reading, cursor: Cursor) -> int:
    """Where to go on in a page that was fetched again, and may have changed meanwhile."""
    if cursor.last_shown and reading.items_at is not None:
        for index, item in enumerate(member_of(reading.value, reading.items_at)):
            if digest_of_item(item) == cursor.last_shown:
                return index + 1
    return cursor.start


class _Answer:
    """Makes one result: the part of a reply that fits, what there is to say about it, and the call that goes on."""

    def __init__(
        self, call: ToolCall, reading: Reading, body: Any, position: Position | None = None, cursor: Cursor = _START
    ) -> None:
        self._call, self._tool, self._view = call, call.tool, call._view
        self._reading, self._body, self._position, self._cursor = reading, body, position, cursor
        self._limit = call.tool.limits.max_result_chars
        self._paths = self._view.fields or call.tool._default_fields
        self._can_go_on = position is not None
        following = reading.following
        self._following = following if following and following.chance is not Chance.SLIGHT else None

    def result(self) -> Result:
        reading = self._reading
        is_long_list = reading.items_at is not None and len(member_of(reading.value, reading.items_at)) > self._limit
        if self._has_nothing_to_add() and not is_long_list:
            # Text stays as it came, even where it could be read as JSON.
            bare = self._bare(as_plain(self._body) if isinstance(self._body, str) else reading.value)
            if len(bare.text) <= self._limit:
                return bare
        selection = reading.selection(self._paths)
        # All of it may fit, once the room that the notes need is known exactly.
        if not self._cursor.start and (everything := whole(selection, self._limit)) is not None:
            result = self._told(everything, shorten=False)
            if len(result.text) <= self._limit:
                return result
        return self._told(excerpt(selection, self._room(), self._cursor.start), shorten=True)

    def _has_nothing_to_add(self) -> bool:
        return not (self._paths or self._cursor.start or self._following or self._reading.notes or self._reading.facts)

    def _bare(self, value: Any) -> Result:
        if value is None:
            return self._result(NO_CONTENT, {"ok": True})
        return self._result(value, None) if isinstance(value, str) else self._result(as_json_text(value), value)

    def _result(self, text: str, structured: Any, following: dict[str, Any] | None = None) -> Result:
        reading = self._reading
        facts = [f"{name.replace('_', ' ').capitalize()}: {value}" for name, value in reading.facts.items()]
        return Result(
            text,
            files=reading.files,
            structured=structured,
            body=self._body,
            status=reading.status,
            next=following,
            next_page=self._next_page if self._following else None,
            remarks=(*facts, *reading.notes),
        )

    @cached_property
    def _next_page(self) -> dict[str, Any] | None:
        everything = Excerpt(None)
        return self._next(everything) if self._goes_on(everything) else None

    def _room(self) -> int:
        """What is left for the reply's own part. It is the same for every part of one reply."""
        room = self._limit - min(self._limit // 4, _LONGEST_NOTE) - len(as_json_text(self._reading.facts)) - 30
        if self._can_go_on:
            positions = [position for position in (self._position, self._following) if position]
            longest = max(len(as_json_text(self._call_with(self._repeatable(each), ""))) for each in positions)
            if room - longest - _LONGEST_CURSOR >= _LEAST_ROOM:
                return room - longest - _LONGEST_CURSOR
            self._can_go_on = False
        return max(room, 1)

    def _told(self, part: Excerpt, *, shorten: bool) -> Result:
        following = None
        if self._goes_on(part):
            following = self._next_page if part.end is None else self._next(part)
        notes = self._notes(part, following is not None)
        if not notes and not self._reading.facts:
            return self._bare(part.value)
        told: dict[str, Any] = {"result": part.value, **self._reading.facts}
        if notes:
            told["note"] = " ".join(notes)
        if following is not None:
            told["next"] = following
        text = as_json_text(told)
        if shorten and len(text) > self._limit:
            told = self._squeezed(told, len(text) - self._limit)
            text = as_json_text(told)
        return self._result(text, told, following)

    def _goes_on(self, part: Excerpt) -> bool:
        has_more = part.end is not None or self._following is not None
        return has_more and self._can_go_on and CURSOR in self._tool._own_arguments

    def _squeezed(self, told: dict[str, Any], excess: int) -> Any:
        note = told.get("note", "")
        told["note"] = shortened(note, max(len(note) - excess - 2, 10))
        return cut(told, self._limit)

    def _notes(self, part: Excerpt, has_next: bool) -> list[str]:
        notes = [*self._reading.notes, *part.notes]
        if part.is_thinned and FIELDS in self._tool._own_arguments:
            notes.append("To see a member whole, name it in _fields.")
        if part.end is None and self._following is not None:
            is_sure = self._following.chance is Chance.CERTAIN
            notes.append("This is one page: more follow." if is_sure else "This is one page: more may follow.")
        if has_next:
            notes.append("To go on, make the call in next.")
        elif part.end is not None:
            notes.append("Ask for less to see more.")
        return notes

    def _next(self, part: Excerpt) -> dict[str, Any]:
        tool, position = self._tool, self._position
        assert isinstance(tool, HttpTool) and position is not None
        if part.end is not None:
            key = self._cursor.key or hold(tool, Held(position, self._reading))
            cursor = Cursor(key, start=part.end, last_shown=self._last_shown(part), links=self._cursor.links)
        else:
            assert self._following is not None
            position = tool._walker.by_arguments(self._following)
            cursor = Cursor(hold(tool, Held(position)), links=self._cursor.links + 1 if position.link else 0)
        arguments = self._repeatable(position)
        if arguments is position.arguments:
            cursor = cursor._replace(check=checksum(arguments, self._fields_counted_in(part)))
        # Links are retraced from the arguments, which brings back all that was known of the pages before.
        return self._call_with(arguments, str(cursor if cursor.links else cursor.at(position)))

    def _fields_counted_in(self, part: Excerpt) -> tuple[str, ...] | None:
        """The fields that must stay the same for a cursor's place to mean the same. In a list of items, none must."""
        if part.end is None or part.of_items:
            return None
        return self._view.fields or ()

    def _last_shown(self, part: Excerpt) -> int:
        reading = self._reading
        if not part.of_items or part.end is None or reading.items_at is None:
            return 0
        return digest_of_item(member_of(reading.value, reading.items_at)[part.end - 1])

    def _repeatable(self, position: Position) -> Mapping[str, Any]:
        """The arguments for `next`. Large ones are held, and the model is spared writing them out again."""
        most = self._limit // 4
        if not list(files_in(position.arguments)) and size_within(dict(position.arguments), most) <= most:
            return position.arguments
        return {}

    def _call_with(self, arguments: Mapping[str, Any], cursor: str) -> dict[str, Any]:
        assert isinstance(self._tool, HttpTool)
        given = redact(dict(arguments), self._tool._api_client.credential_store.secrets)
        if self._view.fields:
            given[FIELDS.name] = list(self._view.fields)
        given[CURSOR.name] = cursor
        if self._view.via is None:
            return {"tool": self._tool.name, "arguments": given}
        return {"tool": self._view.via, "arguments": {"name": self._tool.name, "arguments": given}}
