"""openapi-core's schema validator, set up for values that are already decoded: `decoding` says why."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary, proxy

from jsonschema import ValidationError, validators
from jsonschema_path import SchemaPath
from openapi_core.validation.schemas import oas31_schema_validators_factory
from openapi_core.validation.schemas.factories import SchemaValidatorsFactory

from adapter._spec.document import Json
from adapter._spec.schemas import Schemas
from adapter.testing._contract.mismatches import Mismatch, explain
from adapter.testing._samples.formats import FORMATS, is_valid, matcher

_MOST_MISMATCHES = 10
_STANDARD: Any = oas31_schema_validators_factory.schema_validator_cls
_validators: WeakKeyDictionary[Schemas, Any] = WeakKeyDictionary()


def validate(place: str, value: Any, schema: Json, schemas: Schemas, secrets: tuple[str, ...] = ()) -> list[Mismatch]:
    """The first few ways in which a value breaks its schema, each once."""
    if schemas not in _validators:
        _validators[schemas] = _validator_for(proxy(schemas))
    distinct: dict[tuple[str, str], Mismatch] = {}
    try:
        for error in _validators[schemas].descend(value, schemas.resolve(schema)):
            for mismatch in explain(place, error, secrets):
                distinct.setdefault(mismatch.identity, mismatch)
    except RecursionError:  # Python's stack ends before the parser's limit on nesting does.
        if not is_valid(value, schema, schemas):
            return [Mismatch(place, "a value that fits its schema", "a deeply nested one that does not")]
    return list(distinct.values())[:_MOST_MISMATCHES]


def _validator_for(schemas: Schemas) -> Any:
    """One for all the schemas of a description."""

    def reference(validator: Any, name: str, value: Any, schema: Json) -> Any:
        # In a large description one schema can lead to thousands, so each is converted only when a value reaches it.
        return validator.descend(value, schemas.definition(name))

    keywords = {"$ref": reference, "pattern": _pattern, "items": _items}
    factory = SchemaValidatorsFactory(validators.extend(_STANDARD, keywords))
    nothing = SchemaPath.from_dict({}, handlers={})
    return factory.create(nothing, nothing, format_validators=FORMATS).validator


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not matcher(pattern)(value):
        yield ValidationError("does not match")


def _items(*arguments: Any) -> Iterator[ValidationError]:
    """A fault is usually in every item of a list, so the first few tell all."""
    return islice(_STANDARD.VALIDATORS["items"](*arguments), _MOST_MISMATCHES)
