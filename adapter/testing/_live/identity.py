"""What a server says of an item, and which part of that is its id."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from adapter._spec.document import Json
from adapter._spec.keywords import as_type, types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter.testing._contract.exchange import Reply
from adapter.testing._live.resources import ID_WORDS, Kind, folded
from adapter.testing._samples.formats import is_valid

_WRAPPERS = ("data", "result", "value", "attributes", "item", "record", "payload")
_OTHER_KEYS = ("uid", "pk", "key", "slug")
_HANDLES = ("slug", "username", "login", "name")


@dataclass(frozen=True, eq=False)
class Item:
    kind: Kind
    nouns: tuple[str, ...]
    """The stems of what it is called."""
    fields: Json
    """What the server said of it, by folded name."""
    parents: dict[Kind, Any]
    """The ids in the path under which it lives."""

    def id_for(self, parameter: Parameter, schemas: Schemas) -> Any:
        """The value by which this parameter names the item, or None."""
        kinds = types_of(schemas.resolve(parameter.schema))
        names = self._names_for(folded(parameter.wire_name), kinds)
        values = (as_type(self.fields[name], kinds) for name in names if name in self.fields)
        usable = (value for value in values if type(value) in (str, int) and value not in ("", ".", ".."))
        return next((value for value in usable if is_valid(value, parameter.schema, schemas)), None)

    def is_same(self, other: Json, keys: Collection[str] = ()) -> bool:
        """Whether these fields hold its id, or one of its `keys`."""
        ids = [name for name in self.fields if name in ID_WORDS or self._is_own_id(name)] or _OTHER_KEYS
        return any(self.fields.get(name) is not None and self.fields[name] == other.get(name) for name in (*ids, *keys))

    def _is_own_id(self, name: str) -> bool:
        return name.endswith("id") and is_one_of(name[:-2], self.nouns)

    def _names_for(self, name: str, kinds: Collection[str]) -> Iterator[str]:
        """`issue_number` is also an issue's `number`, and `todo` its `id`."""
        yield name
        if name.startswith(self.nouns):
            yield from (key for key in self.fields if len(key) > 1 and name.endswith(key))
        is_noun = is_one_of(name, self.nouns)
        # Where `/orgs/{org}` takes text, the id 5 may be another one's name.
        if is_noun and "string" in kinds and type(self.fields.get("id")) is int:
            yield from _HANDLES
        if is_noun or name.endswith(ID_WORDS) or name in ("pk", "key"):
            yield from ID_WORDS
            yield from filter(self._is_own_id, self.fields)
            yield "location"
            yield from _OTHER_KEYS
        yield "location"


def entries_of(body: Any, depth: int = 3) -> list[Any] | None:
    """The entries of a list, bare or in envelopes."""
    if isinstance(body, dict) and depth:
        lists = [entries for member in body.values() if (entries := entries_of(member, depth - 1)) is not None]
        return max(lists, key=lambda entries: sum(isinstance(entry, dict) for entry in entries), default=None)
    return body if isinstance(body, list) else None


def fields_of(body: Any, nouns: tuple[str, ...]) -> Json:
    """An item's fields, out of their envelope."""
    if type(body) in (str, int):  # A bare 1 may be a count of rows, and words a message.
        return {"id": body} if " " not in str(body) and str(body) not in ("0", "1") else {}
    if not isinstance(body, dict):
        return {}
    fields = {folded(name): value for name, value in body.items()}
    for name, value in list(fields.items()):
        # Any other nested object, such as an owner, is another item.
        if isinstance(value, dict) and is_envelope(name, nouns):
            inner = fields_of(value, nouns)
            fields = inner | fields if any(key in fields for key in ID_WORDS) else fields | inner
    return fields


def located(reply: Reply) -> Json:
    """The last step of a new item's `Location`. That of a 202 leads to a job."""
    with suppress(ValueError):
        last = urlsplit(reply.headers.get("location", "")).path.rstrip("/").rpartition("/")[2]
        return {"location": unquote(last)} if last and reply.status == 201 else {}
    return {}


def is_envelope(name: str, nouns: tuple[str, ...]) -> bool:
    """Whether a field holds the item itself, as `data` or `todo` does."""
    return name in _WRAPPERS or is_one_of(name, nouns)


def is_one_of(name: str, nouns: tuple[str, ...]) -> bool:
    return any(name.startswith(noun) and name[len(noun) :] in ("", "e", "y", "s", "es", "ies") for noun in nouns)
