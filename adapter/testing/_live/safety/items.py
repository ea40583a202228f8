"""What a server says of an item, and which part of that is its id."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import unquote

from adapter._net import query
from adapter._spec.document import Json
from adapter._spec.keywords import as_type, types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter.testing._live.exchange import Reply
from adapter.testing._live.resources.endpoints import Endpoint, Kind
from adapter.testing._live.safety.marks import Mark
from adapter.testing._live.words import ID_WORDS, folded, is_form_of, words
from adapter.testing._samples.formats import is_valid

Origin = Literal["perhaps", "unproven", "misread", "ours", "theirs"]
"""What is known of who made an item.

- `perhaps`: a create was sent, and no reply says whether it worked.
- `unproven`: the create worked, but nothing shows that this is a new item.
- `misread`: the id in the reply belongs to an item that does not hold what was sent.
- `ours`: it is proved to be new. Only such an item is ever changed or deleted.
- `theirs`: it was there before.
"""

_WRAPPERS = ("data", "result", "value", "attributes", "item", "record", "payload")
_OTHER_KEYS = ("uid", "pk", "key", "slug", "location")
_SYNONYMS = {"index": "number"}
_HANDLES = ("slug", "username", "login", "name")


@dataclass(eq=False)
class Item:
    kind: Kind
    nouns: tuple[str, ...]
    """The stems of what it is called."""
    fields: Json
    """What the server said of it, by folded name."""
    parents: dict[Kind, Any] = field(default_factory=dict)
    """The ids of the items under which it lives."""
    origin: Origin = "theirs"
    marks: dict[str, Mark] = field(default_factory=dict)
    """The unique values that it was made with, by folded name."""
    marks_prove: bool = False
    """Whether an item that shows a mark must be new, rather than an old one that the create has overwritten."""
    creator: Endpoint | None = None

    @property
    def ids(self) -> Json:
        """The fields that tell it from any other item."""
        names = [name for name in self.fields if name in ID_WORDS or self._is_own_id(name)] or _OTHER_KEYS
        return {name: self.fields[name] for name in names if type(self.fields.get(name)) in (str, int)}

    def id_for(self, parameter: Parameter, schemas: Schemas) -> Any:
        """The value by which this parameter names the item, or None."""
        kinds = types_of(schemas.resolve(parameter.schema))
        for name in self._names_for(parameter.wire_name, kinds):
            value = as_type(self.fields.get(name), kinds)
            if (
                type(value) in (str, int)
                and value not in ("", ".", "..")
                and is_valid(value, parameter.schema, schemas)
            ):
                return value
        return None

    def owner_for(self, parameter: Parameter, schemas: Schemas) -> Any:
        """The value for a parameter that names what the item belongs to, as in `/repos/{owner}/{repo}`, or None."""
        name = folded(parameter.wire_name)
        owner = self.fields.get(name)
        fields = fields_of(owner, ()) if isinstance(owner, dict) else {name: owner}
        return Item((), (name,), fields).id_for(parameter, schemas)

    def is_same(self, other: Json, keys: Collection[str] = ()) -> bool:
        """Whether these fields hold its id, or one of its `keys`."""
        names = (*self.ids, *keys)
        return any(
            self.fields.get(name) is not None and str(self.fields[name]) == str(other.get(name)) for name in names
        )

    def is_marked_in(self, fields: Json) -> bool:
        """Whether these fields are those of an item that was made with one of its marks."""
        shown = [str(value).casefold() for value in fields.values() if type(value) in (str, int)]
        return any(mark.token in text for mark in self.marks.values() for text in shown)

    def is_contradicted_by(self, fields: Json) -> bool:
        """Whether these fields are another item's: they hold something else for a mark, or hold it only deeper."""
        if self.is_marked_in(fields):
            return False
        whole = str(fields).casefold()
        return any(mark.token in whole or fields.get(name) not in (None, "") for name, mark in self.marks.items())

    def _is_own_id(self, name: str) -> bool:
        return name.endswith("id") and is_form_of(name.removesuffix("id"), self.nouns)

    def _names_for(self, wire_name: str, kinds: Collection[str]) -> Iterator[str]:
        """`issue_number` is also an issue's `number`, and `todo` its `id`."""
        name = folded(wire_name)
        yield from (name, _SYNONYMS.get(name, name), *self._ends_of(name))
        if is_form_of(name, self.nouns):
            # Where `/orgs/{org}` takes text, the id 5 may be another one's name.
            if "string" in kinds and type(self.fields.get("id")) is int:
                yield from _HANDLES
            yield from self._id_names()
        elif name.endswith((*ID_WORDS, "pk", "key")) or "id" in words(wire_name):
            yield from self._id_names()
        yield "location"

    def _ends_of(self, name: str) -> list[str]:
        if not name.startswith(self.nouns):
            return []
        return [key for key in self.fields if len(key) > 1 and name.endswith(key)]

    def _id_names(self) -> list[str]:
        return [*ID_WORDS, *filter(self._is_own_id, self.fields), "location", *_OTHER_KEYS]


def entries_of(body: Any, depth: int = 3) -> list[Any] | None:
    """The entries of a list, bare or in envelopes."""
    if isinstance(body, list):
        return body
    if not isinstance(body, dict) or not depth:
        return None
    lists = [entries_of(member, depth - 1) for member in body.values()]
    return max((entries for entries in lists if entries is not None), key=_count_objects, default=None)


def fields_of(body: Any, nouns: tuple[str, ...]) -> Json:
    """An item's fields, out of their envelope."""
    if not isinstance(body, dict):
        return {"id": body} if _may_be_id(body) else {}
    fields = {folded(name): value for name, value in body.items()}
    for name, value in list(fields.items()):
        # Any other nested object, such as an owner, is another item.
        if isinstance(value, dict) and is_envelope(name, nouns):
            inner = fields_of(value, nouns)
            has_own_id = not fields.keys().isdisjoint(ID_WORDS)
            fields = inner | fields if has_own_id else fields | inner
    return fields


def location_in(reply: Reply) -> Json:
    """The last step of a new item's `Location`. That of a 202 leads to a job."""
    last = query.path_of(reply.headers.get("location", "")).rstrip("/").rpartition("/")[2]
    return {"location": unquote(last)} if last and reply.status == 201 else {}


def is_envelope(name: str, nouns: tuple[str, ...]) -> bool:
    """Whether a field holds the item itself, as `data` or `todo` does."""
    return name in _WRAPPERS or is_form_of(name, nouns)


def _count_objects(entries: list[Any]) -> int:
    return sum(isinstance(entry, dict) for entry in entries)


def _may_be_id(body: Any) -> bool:
    """A bare 1 may be a count of rows, and a word a message."""
    text = str(body)
    return type(body) in (str, int) and " " not in text and text not in ("0", "1") and not text.isalpha()
