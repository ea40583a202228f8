"""Keys and names that no item has. Given one in use, a server may refuse a write, or make it to that item."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from adapter._spec.document import Json
from adapter._spec.schemas import Schemas
from adapter._tools.values import property_of, shapes_of
from adapter.testing._contract.outcomes import Untestable
from adapter.testing._live.identity import Item, is_envelope, is_one_of
from adapter.testing._live.resources import folded
from adapter.testing._samples.formats import TEXT_SAMPLES, is_valid
from adapter.testing._samples.samples import UNUSED_NUMBER, NoValue, sample

_NAMING = ("name", "title", "slug", "login", "email", "key", "code", "label", "sku")
_VARIANTS = 40


class Names:
    def __init__(self, serial: "count[int]") -> None:
        self._serial = serial
        self._taken: set[str] = set()
        self._invented: set[str] = set()

    def reserve(self, item: Item) -> None:
        """For an item that is not ours, or that could not be deleted."""
        self._taken.update(str(value).casefold() for value in item.fields.values() if type(value) in (str, int))

    def is_borne_by(self, item: Item) -> bool:
        return any(isinstance(value, str) and value in self._invented for value in item.fields.values())

    def unlikely(self, name: str, schema: Json, schemas: Schemas, like: str = "contract-test-") -> Any:
        """A value that even an item which no list showed will hardly have."""
        stem, at, host = like.partition("@")
        while True:
            number = UNUSED_NUMBER + next(self._serial)
            uuid, email = f"{TEXT_SAMPLES['uuid'][:-12]}{number:012}", f"test{number}@example.com"
            guesses = (f"{stem}{number}{at}{host}", number, uuid, email, f"t{number}", str(number))
            guess = next((guess for guess in guesses if is_valid(guess, schema, schemas)), None)
            if guess is None:
                raise Untestable(f"no value of {name} is sure to be unused: fix one with --value or plugin.bind()")
            if self.is_free(guess):
                self._invented.add(str(guess))
                return guess

    def freed(self, name: str, value: Any, schema: Json, schemas: Schemas, nouns: tuple[str, ...], renew: bool) -> Any:
        """The value of a field, with a new name for each that is taken, or with `renew` for each at all.

        A whole body has no `name`. A value that breaks its schema stays as it is.
        """
        if isinstance(value, dict | list) and (not name or is_envelope(folded(name), nouns)):
            shapes = shapes_of(schema, schemas)
            if isinstance(value, dict):
                return {k: self.freed(k, v, property_of(shapes, k), schemas, nouns, renew) for k, v in value.items()}
            each: Json = next((shape["items"] for shape in shapes if "items" in shape), {})
            return [self.freed("", entry, each, schemas, nouns, renew) for entry in value]
        is_name = isinstance(value, str) and value != "" and _is_naming(folded(name), nouns)
        if not is_name or (self.is_free(value) and not renew) or not is_valid(value, schema, schemas):
            return value
        if any(shape.keys() & {"enum", "const"} for shape in shapes_of(schema, schemas)):
            return value
        with suppress(Untestable):
            return self.unlikely(name, schema, schemas, like=value)
        if (free := next(filter(self.is_free, _variants(value, schema, schemas)), None)) is None:
            raise Untestable(f"every value tried for {name} is that of another item")
        return free

    def is_free(self, value: Any) -> bool:
        return str(value).casefold() not in self._taken


def _is_naming(field: str, nouns: tuple[str, ...]) -> bool:
    """`name` and `book_title` name a book, but `country_code` does not."""
    owners = (field.removesuffix(word) for word in _NAMING if field.endswith(word))
    return any(owner in ("", "user", "login") or is_one_of(owner, nouns) for owner in owners)


def _variants(value: str, schema: Json, schemas: Schemas) -> Iterator[Any]:
    yield value
    with suppress(NoValue):
        yield from (sample(schema, schemas, variant=variant) for variant in range(1, _VARIANTS))
