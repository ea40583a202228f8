"""pydantic models of a tool's arguments and result."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import reduce
from typing import Annotated, Any, Literal, Optional

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    RootModel,
    WithJsonSchema,
    WrapValidator,
    create_model,
    model_validator,
)

from adapter._spec.api import Operation
from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._spec.names import identifier, unique
from adapter._spec.schemas import Schemas
from adapter.errors import ArgumentError
from adapter.typed._shapes import (
    ListOf,
    MapOf,
    Member,
    OneOf,
    Record,
    Scalar,
    Shape,
    ShapeReader,
    Values,
    result_shape,
    type_name,
)

_SCALARS: dict[str, Any] = {
    "any": Any,
    "string": str,
    "integer": int,
    "boolean": bool,
    "null": type(None),
    "bytes": bytes,
    "file": bytes,
}
_BOUNDS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}
_CONSTRAINTS = {
    "string": {"minLength": "min_length", "maxLength": "max_length"},
    "array": {"minItems": "min_length", "maxItems": "max_length"},
    "integer": _BOUNDS,
    "number": _BOUNDS,
}
# pydantic builds a model with all that it holds, by recursion, and in Stripe's description each object leads to all.
_MOST_AT_ONCE, _DEEPEST = 100, 8


def _unrounded(value: Any, validate: Callable[[Any], float]) -> Any:
    """A float, unless that would change the number."""
    number = validate(value)
    is_changed = isinstance(value, int | Decimal) and Decimal(repr(number)) != value
    return value if is_changed else number


_EXACT = (
    WrapValidator(_unrounded),
    PlainSerializer(lambda value: value),
    WithJsonSchema({"type": "number"}, "serialization"),
)


class _Dumped(BaseModel):
    # A dump has the API's own keys, and no field that nobody set: to an API, null is not the same as left out.
    model_config = ConfigDict(
        serialize_by_alias=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64"
    )

    def model_dump(self, **options: Any) -> Any:
        return super().model_dump(**{"exclude_unset": True, **options})

    def model_dump_json(self, **options: Any) -> str:
        return super().model_dump_json(**{"exclude_unset": True, **options})


class _Object(_Dumped, protected_namespaces=()):
    def model_post_init(self, context: Any) -> None:
        # pydantic takes an unlisted key `id` as having set the field `id`, which may stand for the key `_id`.
        self.model_fields_set.difference_update(
            key for key in self.model_extra or () if vars(self).get(key, key) is None
        )


class _Root(_Dumped, RootModel[Any]):
    pass


_OWN_NAMES = frozenset([*dir(_Object), "Config"])


def arguments_model(
    name: str,
    description: str,
    parameters: Sequence[Parameter],
    schemas: Schemas,
    check: Callable[[Json], object],
    takes_others: bool = False,
) -> type[BaseModel]:
    """A model with a field for each parameter. What its types cannot say, `check` decides."""

    def as_the_tool_checks(arguments: _Object) -> _Object:
        try:
            check(arguments.model_dump())
        except ArgumentError as error:
            raise ValueError("; ".join(error.faults)) from error
        return arguments

    reader = ShapeReader(schemas, for_requests=True)
    members = [Member(p.name, reader.argument(name, p), p.required, p.description) for p in parameters]
    validators = {"__check": model_validator(mode="after")(as_the_tool_checks)}
    extra = "allow" if takes_others else "forbid"
    return _Builder(for_requests=True).model(type_name(name, "Arguments"), description, members, extra, validators)


def result_model(name: str, described_by: Operation | Json | None) -> type[BaseModel]:
    """A model of an operation's reply, or of a schema. It is a `RootModel` unless that is always one kind of object."""
    title = type_name(name, "Result")
    shape = result_shape(name, described_by)
    builder = _Builder(for_requests=False)
    if isinstance(shape, Record):
        return builder.model_of(shape)
    return create_model(title, __base__=_Root, root=(builder.annotation(shape), ...))


class _Builder:
    """A record that holds itself, or lies too far off, gets its model when a value for it first comes."""

    def __init__(self, *, for_requests: bool) -> None:
        self._for_requests = for_requests
        self._models: dict[Record, type[BaseModel]] = {}
        self._annotations: dict[Shape, Any] = {}
        self._open: list[Record] = []

    def model_of(self, record: Record) -> type[BaseModel]:
        if record not in self._models:
            self._open.append(record)
            closed = self._for_requests and record.schema.get("additionalProperties") is False and not record.is_open
            self._models[record] = self.model(
                record.name, record.description, record.members, "forbid" if closed else "allow"
            )
            self._open.pop()
        return self._models[record]

    def model(
        self, name: str, description: str, members: Sequence[Member], extra: str, validators: Json | None = None
    ) -> type[BaseModel]:
        fields: Json = {}
        taken = {*_OWN_NAMES, *(member.key for member in members)}
        for key, shape, required, about in members:
            attribute = _attribute_for(key, taken)
            taken.add(attribute)
            # A factory keeps "default: null" out of the JSON schema of a field that cannot be null.
            default: Json = {} if required else {"default_factory": type(None)}
            alias = None if attribute == key else key
            # Servers send null for what is absent far more often than descriptions admit.
            annotation = self.annotation(shape) if required or self._for_requests else Optional[self.annotation(shape)]  # noqa: UP045
            fields[attribute] = annotation, Field(alias=alias, description=about or None, **default)
        return create_model(
            name,
            __base__=_Object,
            __doc__=description,
            __validators__=validators,
            __cls_kwargs__={"extra": extra, "validate_by_name": self._for_requests},
            **fields,
        )

    def annotation(self, shape: Shape) -> Any:
        if shape not in self._annotations:
            self._annotations[shape] = self._annotation(shape)
        return self._annotations[shape]

    def _annotation(self, shape: Shape) -> Any:
        match shape:
            case Scalar("number", schema):
                return Annotated[self._bounded(float, "number", schema), *_EXACT]
            case Scalar(kind, schema):
                return self._bounded(_SCALARS[kind], kind, schema)
            case Values(_, values):
                return Literal[values]
            case ListOf(item, schema):
                return self._bounded(list[self.annotation(item)], "array", schema)  # type: ignore[misc]
            case MapOf(member):
                return dict[str, self.annotation(member)]  # type: ignore[misc]
            case OneOf(_, options):
                return reduce(operator.or_, map(self.annotation, options))
        if shape in self._open or len(self._open) >= _DEEPEST or len(self._models) >= _MOST_AT_ONCE:
            return self._on_first_use(shape)
        return self.model_of(shape)

    def _on_first_use(self, record: Record) -> Any:
        def validate(value: Any) -> BaseModel:
            if not isinstance(value, dict | BaseModel):
                raise ValueError("must be an object")
            return self.model_of(record).model_validate(value)

        return Annotated[Any, AfterValidator(validate), WithJsonSchema({"type": "object", "title": record.name})]

    def _bounded(self, annotation: Any, kind: str, schema: Json) -> Any:
        bounds: Json = {name: schema[key] for key, name in _CONSTRAINTS.get(kind, {}).items() if key in schema}
        if kind == "integer":  # pydantic refuses a fraction as a bound on whole numbers.
            bounds = {name: int(bound) for name, bound in bounds.items() if bound == int(bound)}
        return Annotated[annotation, Field(**bounds)] if bounds and self._for_requests else annotation


def _attribute_for(key: str, taken: set[str]) -> str:
    name = identifier(key, "field").lstrip("_")
    name = identifier(name if name[:1].isalpha() else f"field_{name}")
    if name == key and key not in _OWN_NAMES:
        return key
    return unique(f"{name}_" if name in _OWN_NAMES else name, taken)
