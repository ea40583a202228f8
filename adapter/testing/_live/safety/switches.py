"""Arguments that steer what a call does, such as `mode=truncate` or `?action=delete`.

A test never varies one. It leaves it out, or gives it a harmless value.
"""

from collections.abc import Iterable
from typing import Any

from adapter._tools.arguments import OMIT
from adapter._tools.http_tool import HttpTool
from adapter.testing._live.fields import Field
from adapter.testing._live.outcomes import Untestable
from adapter.testing._live.words import folded, word_set, words

_DESTRUCTIVE = word_set(
    "delete remove destroy drop purge prune wipe erase truncate clear flush reset replace overwrite override upsert "
    "update merge sync force cascade recursive recursively recreate evict revoke discard all clean cleanup"
)
_FAR_REACHING = word_set(
    "default primary exclusive current admin superuser notify send email invite publish broadcast mirror "
    "lock locked protect protected immutable permanent"
)
"""As flags, these change other items, tell somebody, or keep the item from being deleted again."""
_KEEPING = word_set("keep preserve retain append skip no safe")
_MODES = word_set("mode strategy action op operation command behavior behaviour disposition conflict exists duplicate")
_EFFECTS = ("delet", "remov", "replac", "overwrit", "truncat", "purg", "eras", "wipe", "existing")


def is_write_switch(field: Field) -> bool:
    """Whether it may make a write touch more than the item that it is about."""
    if isinstance(field.value, dict | list | bytes):
        return False
    is_choice = isinstance(field.value, bool) or bool(field.options)
    if (is_choice and not field.in_body) or _MODES.intersection(words(field.name)[-1:]):
        return True
    return speaks_of_harm(field)


def speaks_of_harm(field: Field) -> bool:
    """Whether its name, its description or one of its values does."""
    if isinstance(field.value, dict | list | bytes):
        return False
    if isinstance(field.value, bool):
        return _is_dangerous_flag(field)
    return _is_loose_flag(field) or any(map(_is_destructive, field.options)) or _is_order(field.value)


def is_read_switch(field: Field, tool: HttpTool) -> bool:
    """Whether some value of it turns a read into a write."""
    return len(field.path) == 1 and tool._writes({field.parameter.name: "delete"})


def harmless_for_write(field: Field) -> Any:
    """Raises `Untestable` where it is needed, and has no such value."""
    if isinstance(field.value, bool):
        harmless = [bool(_KEEPING.intersection(words(field.name)))]
    elif _is_loose_flag(field):
        harmless = [type(field.value)(0)]
    else:
        harmless = [value for value in (field.value, *field.options) if not _is_destructive(value)]
    return _chosen(field, harmless, _has_harmful_default(field, harmless))


def harmless_for_read(field: Field, tool: HttpTool) -> Any:
    """Raises `Untestable` where it is needed, and has no such value."""
    values = (field.value, *field.options, False)
    return _chosen(field, (value for value in values if not tool._writes({field.parameter.name: value})), False)


def _chosen(field: Field, harmless: Iterable[Any], has_harmful_default: bool) -> Any:
    if not field.required and not has_harmful_default:
        return OMIT
    for value in harmless:
        if field.allows(value):
            return value
    raise Untestable(f"{field.label} has no value that is sure to be harmless")


def _has_harmful_default(field: Field, harmless: list[Any]) -> bool:
    default = field.shape.get("default")
    if isinstance(default, bool):
        return default not in harmless and _is_dangerous_flag(field)
    return _is_destructive(default)


def _is_dangerous_flag(field: Field) -> bool:
    name = set(words(field.name))
    if name & _DESTRUCTIVE or name & _FAR_REACHING or name & _KEEPING:
        return True
    return any(word.startswith(_EFFECTS) for word in words(field.description))


def _is_loose_flag(field: Field) -> bool:
    """`force=1` or `overwrite=yes`: a flag that is not declared as one."""
    name = words(field.name)
    return bool(name) and name[0] in _DESTRUCTIVE and name[1:] in ((), ("existing",), ("all",)) and not field.options


def _is_destructive(value: Any) -> bool:
    return isinstance(value, str) and not _DESTRUCTIVE.isdisjoint(words(value))


def _is_order(value: Any) -> bool:
    return isinstance(value, str) and folded(value) in _DESTRUCTIVE
