"""openapi-core, set up to validate one operation's values that are already decoded: `decoding` says why."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from jsonschema import ValidationError, validators
from jsonschema_path import SchemaPath
from openapi_core.templating.media_types.exceptions import MediaTypeNotFound
from openapi_core.templating.responses.exceptions import ResponseNotFound
from openapi_core.validation.schemas import oas31_schema_validators_factory
from openapi_core.validation.schemas.exceptions import InvalidSchemaValue
from openapi_core.validation.schemas.factories import SchemaValidatorsFactory

from adapter._spec.document import Json
from adapter._spec.schemas import DEFINITIONS, Schemas
from adapter.testing._contract.mismatches import Mismatch, explain
from adapter.testing._samples.formats import FORMATS, matcher

UNREADABLE: Any = object()
"""A body that no schema can judge, such as an image or XML."""
PLACE = {"host_url": "http://contract.invalid", "path": "/", "method": "post"}
"""Where the operation stands in the document. Finding the real one is not left to openapi-core."""
_MOST_MISMATCHES = 10
_STANDARD: Any = oas31_schema_validators_factory.schema_validator_cls


class Decoded(NamedTuple):
    value: Any


class _NoDecoding:
    """Stands in for openapi-core's deserializers, and for their factory."""

    def create(self, *_: Any, **__: Any) -> "_NoDecoding":
        return self

    def deserialize(self, decoded: Decoded) -> Any:
        return None if decoded.value is UNREADABLE else decoded.value


class _Definitions(dict[str, Json]):
    """`$defs`, converted as they are reached. In a large description one operation can lead to thousands."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas

    def __missing__(self, name: str) -> Json:
        return self._schemas.definition(DEFINITIONS + name)


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matcher(pattern)(value):
        yield ValidationError("does not match")


def _items(*arguments: Any) -> Iterator[ValidationError]:
    """A fault is usually in every item of a list, so the first few tell all."""
    return islice(_STANDARD.VALIDATORS["items"](*arguments), _MOST_MISMATCHES)


_SCHEMA_VALIDATORS = SchemaValidatorsFactory(validators.extend(_STANDARD, {"pattern": _pattern, "items": _items}))


def validator_of(kind: Any, operation: Json, schemas: Schemas) -> Any:
    document = {
        "openapi": "3.1.0",
        "info": {"title": "", "version": ""},
        "paths": {"/": {"post": operation}},
        "$defs": _Definitions(schemas),
    }
    spec = SchemaPath.from_dict(document, handlers={})
    return kind(
        spec,
        media_type_deserializers_factory=_NoDecoding(),
        schema_validators_factory=_SCHEMA_VALIDATORS,
        format_validators=FORMATS,
    )


def mismatches(errors: Iterator[Any], content_type: str, body: Any, secrets: tuple[str, ...]) -> list[Mismatch]:
    found: list[Mismatch] = []
    for error in errors:
        cause = error.__cause__ or error
        name = getattr(error, "name", None)
        place = "body" if name is None else f"{getattr(error, 'location', 'header')} {name}"
        if isinstance(cause, ResponseNotFound):
            found.append(
                Mismatch("status", f"a declared one ({', '.join(cause.availableresponses)})", cause.http_status)
            )
        elif isinstance(cause, MediaTypeNotFound):
            found.append(Mismatch("content type", " or ".join(cause.availableMimetypes), content_type or "none"))
        elif not isinstance(cause, InvalidSchemaValue):
            found.append(Mismatch(place, "a value", "none"))
        elif name is not None or body is not UNREADABLE:
            distinct: dict[Any, Mismatch] = {}
            for mismatch in (mismatch for fault in cause.schema_errors for mismatch in explain(place, fault, secrets)):
                distinct.setdefault(mismatch.kind, mismatch)
            found += islice(distinct.values(), _MOST_MISMATCHES)
    return found
