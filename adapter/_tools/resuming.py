"""A model's call with the arguments that are ours, and going on from where an earlier result left off."""

from typing import Any
from weakref import WeakKeyDictionary

from adapter._net.session import Session
from adapter._spec.document import Json
from adapter._tools.call_log import current_user
from adapter._tools.coercion import read_arguments
from adapter._tools.http_tool import HttpTool
from adapter._tools.results.cursors import Cursor, Held, HeldReplies, checksum
from adapter._tools.results.view import CURSOR, FIELDS, View, read_fields
from adapter._tools.tool import Arguments, Tool, ToolCall
from adapter.errors import ArgumentError

_held_replies: WeakKeyDictionary[Session, HeldReplies] = WeakKeyDictionary()
_OTHER_ARGUMENTS = "_cursor: goes only with the very arguments that next gave. For other ones, leave it out"
_NO_LONGER_HELD = "_cursor: that reply is no longer held, and the call is not sent again, as it may change something"


def call_from_model(tool: Tool, arguments: Arguments, id: str) -> ToolCall:
    """The call that a model means, with the arguments that are ours set apart. Raises `ArgumentError`."""
    given = read_arguments(tool.name, arguments)
    own = tool._take_own(given)
    fields, cursor = read_fields(tool.name, own.get(FIELDS.name)), _read_cursor(tool.name, own.get(CURSOR.name))
    if cursor is None:
        return ToolCall(tool, tool._from_model(given), id, _view=View(fields))
    if not isinstance(tool, HttpTool):
        raise ArgumentError(tool.name, ["_cursor: is not an argument"])
    if cursor.check:
        given = tool._from_model(given)
        if cursor.check not in (checksum(given), checksum(given, fields or ())):
            raise ArgumentError(tool.name, [_OTHER_ARGUMENTS])
    replies = _held_replies.get(tool._api_client.session)
    held = replies.find(_owner(tool), cursor.key) if replies else None
    if held is not None:
        given = dict(held.position.arguments)
    elif not _can_be_fetched_again(tool, given, cursor):
        raise ArgumentError(tool.name, [_NO_LONGER_HELD])
    return ToolCall(tool, given, id, _view=View(fields, cursor, held))


def hold(tool: HttpTool, held: Held) -> int:
    """Keep a reply, or the way to the next, for this tool and this user. Returns the key for a cursor."""
    session = tool._api_client.session
    if session not in _held_replies:
        _held_replies.setdefault(session, HeldReplies(session.limits.max_response_bytes))
    return _held_replies[session].hold(_owner(tool), held)


def _owner(tool: HttpTool) -> tuple[Any, ...]:
    """All that decides who may see a reply. One that is held is given only where this is the same."""
    client = tool._api_client
    user = current_user(), client.credentials, client.home_headers, client.cookies, client.base_url
    return user, tool._operation, tool._bound, tool._headers, tool._wrappers


def _can_be_fetched_again(tool: HttpTool, arguments: Json, cursor: Cursor) -> bool:
    if not cursor.check:  # The arguments were held too.
        return False
    was_sent = cursor.start or cursor.links
    return not was_sent or not tool._writes(arguments) or tool._detector.is_listing


def _read_cursor(tool: str, given: Any) -> Cursor | None:
    """Raises `ArgumentError` for what no result gave."""
    if given in (None, ""):
        return None
    cursor = Cursor.read(given)
    if cursor is None:
        raise ArgumentError(tool, ["_cursor: must be exactly as a result's next gave it, or be left out"])
    return cursor
