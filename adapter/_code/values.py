"""Values on their way into a script, out of it, and into its journal."""

import base64
from collections.abc import Mapping
from typing import Any

from adapter._tools.results.sizes import as_json_text
from adapter._wire.json_text import read_json
from adapter._wire.uploads import Upload
from adapter.errors import ArgumentError

_BYTES = "base64:"
_UPLOAD = "\0upload"
_BYTES_PER_VALUE = 16


def dumps(value: Any) -> str:
    """A JSON value or bytes, as text from which `loads` gives the same back."""
    if isinstance(value, bytes):
        return _BYTES + base64.b64encode(value).decode()
    return as_json_text(value)


def loads(text: str) -> Any:
    """The value. Only what `dumps` wrote for bytes is read as bytes, whatever keys a reply has."""
    if text.startswith(_BYTES):
        return base64.b64decode(text.removeprefix(_BYTES))
    return read_json(text, allow_nan=True)


def dump_arguments(arguments: Mapping[str, Any]) -> str:
    return dumps(_without_uploads(arguments))


def load_arguments(text: str) -> dict[str, Any]:
    arguments: dict[str, Any] = loads(text)
    if as_json_text(_UPLOAD) in text:
        arguments = _with_uploads(arguments)
    return arguments


def is_within(value: Any, limit: int) -> bool:
    """Whether a value is about `limit` bytes at most when written out. A few bytes can hold one list 2**40 times."""
    waiting = [value]
    while waiting and limit >= 0:
        item = waiting.pop()
        if isinstance(item, str | bytes):
            limit -= len(item)
        elif isinstance(item, int):
            limit -= item.bit_length() // 3
        elif isinstance(item, dict):
            limit -= 2 * len(item) * _BYTES_PER_VALUE
            waiting += [*item, *item.values()]
        elif isinstance(item, list | tuple | set | frozenset):
            limit -= len(item) * _BYTES_PER_VALUE
            waiting += item
        elif hasattr(item, "attributes"):  # An instance of a script's own class.
            waiting.append(item.attributes)
    return limit >= 0


def without_instances(value: Any) -> Any:
    """A value in which each instance of a script's own class is the dict of its attributes."""
    if hasattr(value, "attributes"):
        value = value.attributes
    if isinstance(value, dict):
        return {key: without_instances(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [without_instances(item) for item in value]
    return value


def _without_uploads(value: Any) -> Any:
    if isinstance(value, Upload):
        assert isinstance(value.content, bytes)  # A script has no open file.
        return {_UPLOAD: [base64.b64encode(value.content).decode(), value.filename, value.media_type]}
    if isinstance(value, Mapping):
        if _UPLOAD in value:
            raise ArgumentError("run_code", [f"the key {_UPLOAD!r} cannot be sent from a script"])
        return {key: _without_uploads(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_without_uploads(item) for item in value]
    return value


def _with_uploads(value: Any) -> Any:
    if isinstance(value, dict) and _UPLOAD in value:
        encoded, *labels = value[_UPLOAD]
        return Upload(base64.b64decode(encoded), *labels)
    if isinstance(value, dict):
        return {key: _with_uploads(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_uploads(item) for item in value]
    return value
