"""The shape that an argument should have had, for a model whose definition of it may have been folded."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from pydantic_core import to_json

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._text import shortened
from adapter._tools.validation import place_of, validator_for
from adapter._tools.values import allowed_values, items_of, property_of, shapes_of

_MOST_PLACES, _ROOM, _DEEPEST = 4, 1500, 5
_MOST_OPTIONS = 30


def expected_shapes(arguments: Mapping[str, Any], parameters: Sequence[Parameter], schemas: Schemas) -> list[str]:
    """For each place at which an object is missing or wrong, its outline: `filter: {state?: "A"|"B"}`."""
    places = dict(islice(_wrong_places(arguments, parameters, schemas), 5 * _MOST_PLACES))
    return [f"{place}: {_fitted(schema, schemas)}" for place, schema in islice(places.items(), _MOST_PLACES)]


def _wrong_places(
    arguments: Mapping[str, Any], parameters: Sequence[Parameter], schemas: Schemas
) -> Iterator[tuple[str, Json]]:
    for parameter in parameters:
        if parameter.binary or not _holds_objects(parameter.schema, schemas):
            continue
        if parameter.name not in arguments:
            if parameter.required:
                yield parameter.name, parameter.schema
            continue
        try:
            errors = list(islice(validator_for(parameter.schema, schemas).iter_errors(arguments[parameter.name]), 20))
        except ValueError:  # It is no JSON value, which the fault says already.
            continue
        for path in (path for error in errors for path in _deepest_paths(error)):
            yield _nearest_object(parameter, path, schemas)


def _deepest_paths(error: Any) -> list[list[Any]]:
    """Of a choice that nothing fits, the faults of the branch that got furthest."""
    branches = getattr(error.kind, "context", None) or ()
    inner = [path for branch in branches for each in branch[:5] for path in _deepest_paths(each)]
    deeper = [path for path in inner if len(path) > len(error.instance_path)]
    return deeper or [list(error.instance_path)]


def _nearest_object(parameter: Parameter, path: list[Any], schemas: Schemas) -> tuple[str, Json]:
    schema = parameter.schema
    nearest = parameter.name, schema
    for depth, step in enumerate(path, 1):
        shapes = shapes_of(schema, schemas)
        schema = items_of(shapes) if isinstance(step, int) else property_of(shapes, step)
        if _holds_objects(schema, schemas):
            nearest = place_of(parameter.name, path[:depth]), schema
    return nearest


def _holds_objects(schema: Json, schemas: Schemas) -> bool:
    shapes = shapes_of(schema, schemas)
    return any(shape.get("properties") for shape in shapes + shapes_of(items_of(shapes), schemas))


def _fitted(schema: Json, schemas: Schemas) -> str:
    """The deepest outline that fits."""
    text = _outline(schema, schemas, 1)
    for depth in range(2, _DEEPEST + 1):
        if len(text) > _ROOM or len(deeper := _outline(schema, schemas, depth)) > _ROOM:
            break
        text = deeper
    return shortened(text, 2 * _ROOM)


def _outline(schema: Json, schemas: Schemas, depth: int) -> str:
    shapes = islice(shapes_of(schema, schemas), _MOST_OPTIONS)
    options = dict.fromkeys(_outline_of_one(shape, schemas, depth) for shape in shapes)
    return "|".join(option for option in options if option not in ("", "null")) or "any"


def _outline_of_one(shape: Json, schemas: Schemas, depth: int) -> str:
    if values := allowed_values(shape):
        return _outline_of_values(values)
    if shape.get("properties"):
        return _outline_of_object(shape, schemas, depth)
    if "items" in shape:
        return _outline_of_list(shape["items"], schemas, depth)
    types = "|".join(kind for kind in types_of(shape) if kind != "null")
    return f"{types}({shape['format']})" if types == "string" and "format" in shape else types


def _outline_of_values(values: list[Any]) -> str:
    listed = "|".join(to_json(value).decode() for value in values[:_MOST_OPTIONS])
    return f"{listed}|…" if len(values) > _MOST_OPTIONS else listed


def _outline_of_list(items: Json, schemas: Schemas, depth: int) -> str:
    """A list counts as a level only where it holds lists, which may do so without end."""
    if not any("items" in inner for inner in shapes_of(items, schemas)):
        return f"[{_outline(items, schemas, depth)}]"
    return f"[{_outline(items, schemas, depth - 1)}]" if depth > 0 else "[…]"


def _outline_of_object(shape: Json, schemas: Schemas, depth: int) -> str:
    if depth <= 0:
        return "{…}"
    required = shape.get("required", ())
    members = []
    for name, schema in shape["properties"].items():
        mark = "" if name in required else "?"
        members.append(f"{name}{mark}: {_outline(schema, schemas, depth - 1)}")
    return f"{{{', '.join(members)}}}"
