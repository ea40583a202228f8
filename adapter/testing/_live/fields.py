"""The values in a request's arguments, at any depth, each with its place and its schema."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT
from adapter._tools.values import allowed_values, property_of, shapes_of
from adapter.testing._samples.formats import is_valid

Path: TypeAlias = tuple[str | int, ...]
"""An argument's name, and then the keys and indexes that lead into it."""


class Field(NamedTuple):
    """An argument, or a member or an item within one."""

    parameter: Parameter
    path: Path
    name: str
    """As on the wire. An item has the name of its list, and a whole body has none."""
    value: Any
    schema: Json
    required: bool
    schemas: Schemas

    @classmethod
    def of(cls, parameter: Parameter, value: Any, schemas: Schemas) -> "Field":
        name = "" if parameter.location == "body" else parameter.wire_name
        required = parameter.required or parameter.location in ("path", "body")
        return cls(parameter, (parameter.name,), name, value, parameter.schema, required, schemas)

    @property
    def label(self) -> str:
        """`tags[0].name`."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path[1:])
        return f"{self.path[0]}{''.join(steps)}"

    @property
    def in_body(self) -> bool:
        return self.parameter.location in ("field", "body")

    @property
    def shape(self) -> Json:
        """The schema with its reference followed, and without an alternative that only allows null."""
        schema = self.schemas.resolve(self.schema)
        branches = [branch for branch in schema.get("anyOf", ()) if branch != {"type": "null"}]
        if len(branches) != 1:
            return schema
        return {key: value for key, value in schema.items() if key != "anyOf"} | self.schemas.resolve(branches[0])

    @property
    def description(self) -> str:
        own = self.parameter.description if len(self.path) == 1 else ""
        return own or self.shape.get("description", "")

    @property
    def options(self) -> list[Any]:
        """Its enum, where it has one."""
        return allowed_values(self.shape)

    def allows(self, value: Any) -> bool:
        return is_valid(value, self.schema, self.schemas)

    def children(self) -> Iterator["Field"]:
        shapes = shapes_of(self.schema, self.schemas)
        if isinstance(self.value, dict):
            # Of several alternatives, the one that the value was made from comes first.
            shapes.sort(key=lambda shape: not self.value.keys() <= shape.get("properties", {}).keys())
            required = shapes[0].get("required", ())
            for name, member in self.value.items():
                yield self._child(name, name, member, property_of(shapes, name), name in required)
        elif isinstance(self.value, list):
            shape: Json = next((shape for shape in shapes if "items" in shape), {})
            leading = shape.get("prefixItems", ())
            for index, item in enumerate(self.value):
                schema = leading[index] if index < len(leading) else shape.get("items", {})
                yield self._child(index, self.name, item, schema, index < shape.get("minItems", 0))

    def _child(self, step: str | int, name: str, value: Any, schema: Json, required: bool) -> "Field":
        return Field(self.parameter, (*self.path, step), name, value, schema, required, self.schemas)


def with_value(container: Any, path: Path, value: Any) -> Any:
    """A copy of arguments with another value at one place. `OMIT` removes it."""
    step, copy = path[0], container.copy()
    if len(path) > 1:
        copy[step] = with_value(container[step], path[1:], value)
    elif value is OMIT:
        del copy[step]
    else:
        copy[step] = value
    return copy
