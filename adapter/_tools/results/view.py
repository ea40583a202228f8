"""The arguments that a model gives to us and not to the API: which fields it wants, and where it left off."""

from typing import Any, NamedTuple

from adapter._spec.model import Parameter
from adapter._tools.results.cursors import Cursor, Held
from adapter.errors import ArgumentError

_MOST_FIELDS, _LONGEST_FIELD = 200, 300


def _own(name: str, description: str, **schema: Any) -> Parameter:
    return Parameter(name, name, "field", False, {**schema, "description": description}, description)


FIELDS = _own("_fields", "Show only these members of each item: id, user.name", type="array", items={"type": "string"})
CURSOR = _own("_cursor", "Only from a result's next.", type="string")
OWN_NAMES = (FIELDS.name, CURSOR.name)


class View(NamedTuple):
    """How a call's result is to be shown."""

    fields: tuple[str, ...] | None = None
    cursor: Cursor | None = None
    held: Held | None = None
    """What the cursor names, if this process holds it for this user."""
    via: str | None = None
    """The tool that the model called, where that only forwards to this one."""


def read_fields(tool: str, given: Any) -> tuple[str, ...] | None:
    """A list of dotted paths, or one text with commas between them. Raises `ArgumentError`."""
    if isinstance(given, str):
        given = [path.strip(" []\"'") for path in given.split(",")]
    if given is None:
        return None
    if not isinstance(given, list | tuple) or not all(isinstance(path, str) for path in given):
        raise ArgumentError(tool, ['_fields: must be a list of member names, such as ["id", "user.name"]'])
    if len(given) > _MOST_FIELDS or any(len(path) > _LONGEST_FIELD for path in given):
        raise ArgumentError(tool, [f"_fields: give at most {_MOST_FIELDS} names of {_LONGEST_FIELD} characters"])
    return tuple(path for path in given if path) or None


def read_cursor(tool: str, given: Any) -> Cursor | None:
    """Raises `ArgumentError` for what no result gave."""
    if given in (None, ""):
        return None
    cursor = Cursor.read(given)
    if cursor is None:
        raise ArgumentError(tool, ["_cursor: must be exactly as a result's next gave it, or be left out"])
    return cursor
