"""The arguments that a model gives to us and not to the API: which fields it wants, and where it left off."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from adapter._spec.api import Operation
from adapter._spec.document import object_of
from adapter._spec.model import Parameter
from adapter.errors import ArgumentError

if TYPE_CHECKING:
    from adapter._tools.results.cursors import Cursor, Held

_MOST_FIELDS, _LONGEST_FIELD = 200, 300


def _own(name: str, description: str, **schema: Any) -> Parameter:
    return Parameter(name, name, "field", False, {**schema, "description": description}, description)


FIELDS = _own("_fields", "Show only these members of each item: id, user.name", type="array", items={"type": "string"})
CURSOR = _own("_cursor", "Only from a result's next. Never repeats a write.", type="string")
OWN_NAMES = (FIELDS.name, CURSOR.name)


class View(NamedTuple):
    """How a call's result is to be shown."""

    fields: tuple[str, ...] | None = None
    cursor: Cursor | None = None
    held: Held | None = None
    """What the cursor names, if this process holds it for this user."""
    via: str | None = None
    """The tool that the model called, where that only forwards to this one."""


def own_arguments_for(operation: Operation, *, has_default_fields: bool) -> tuple[Parameter, ...]:
    """Each costs tokens in every request to a model, so only an operation whose reply may be large declares them."""
    method, statuses = operation.method, object_of(operation.node, "responses")
    has_no_content = "204" in statuses and statuses.keys().isdisjoint(("200", "201", "202", "206", "207", "2XX"))
    if has_no_content or method in ("HEAD", "OPTIONS", "TRACE"):
        return ()
    reads = method in ("GET", "QUERY") or (method == "POST" and "201" not in statuses)
    return (FIELDS, CURSOR) if reads or has_default_fields else (CURSOR,)


def read_fields(tool: str, given: Any) -> tuple[str, ...] | None:
    """A list of dotted paths, or one text with commas between them. Raises `ArgumentError`."""
    if given is None:
        return None
    if isinstance(given, str):
        given = [path.strip(" []\"'") for path in given.split(",")]
    if not isinstance(given, list | tuple) or len(given) > _MOST_FIELDS or not all(map(_is_a_path, given)):
        fault = f'_fields: must be a list of at most {_MOST_FIELDS} names of members, such as ["id", "user.name"]'
        raise ArgumentError(tool, [fault])
    return tuple(filter(None, given)) or None


def _is_a_path(given: Any) -> bool:
    return isinstance(given, str) and len(given) <= _LONGEST_FIELD
