"""What every tool is, whether it calls an HTTP operation, a Python function or a prompt."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from adapter._flow import Flow, adrive, drive
from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter
from adapter._spec.names import identifier
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT, Checker
from adapter._tools.coercion import coerce_arguments, read_arguments
from adapter._tools.definitions.trimming import SchemaTrimmer
from adapter._tools.signature import annotations_of, docstring_of, signature_of
from adapter.errors import ArgumentError
from adapter.limits import Limits

if TYPE_CHECKING:
    from pydantic import BaseModel


class _OnInstances:
    """An attribute that each tool works out for itself, while its class keeps its own."""

    def __init__(self, of_class: Any, of_tool: Callable[[Tool], Any]) -> None:
        self._of_class, self._of_tool = of_class, of_tool

    def __get__(self, tool: Tool | None, owner: type) -> Any:
        return self._of_class if tool is None else self._of_tool(tool)


class Tool:
    """A typed, described function. Call it with keyword arguments; `acall` is the async twin.

    A tool never changes: `bind`, `renamed` and `with_options` return cheap copies. A subclass sets `name`,
    `description`, `schemas` and `declared`, and implements `_call_flow`.
    """

    name: str
    description: str
    schemas: Schemas
    """Follows the references in the parameters' schemas."""
    _declared: tuple[Parameter, ...]
    """Every parameter, bound ones included."""
    summary = ""
    operation_id: str | None = None
    method = ""
    path = ""
    _fixed_consent: bool | None = None
    """Whether every call needs consent or none does, where somebody has said so."""
    _own_arguments: tuple[Parameter, ...] = ()
    """The arguments that only a model gives, such as `_fields`. They are never sent."""
    plugin_name = ""
    plugin_description = ""
    limits = Limits()
    _bound: Mapping[str, Any] = {}
    _validates = True

    def __init_subclass__(cls) -> None:
        cls.__doc__ = _OnInstances(cls.__doc__, lambda tool: docstring_of(tool.description, tool.parameters))  # type: ignore[assignment]
        cls.__annotations__ = _OnInstances(inspect.get_annotations(cls), annotations_of)  # type: ignore[assignment]

    def __call__(self, /, *positional: Any, **arguments: Any) -> Any:
        if positional:
            example = ", ".join(f"{parameter.name}=..." for parameter in self.parameters[:3])
            raise ArgumentError(self.name, [f"arguments are given by name, as in {self.name}({example})"])
        return drive(self._call_flow(arguments))

    async def acall(self, /, **arguments: Any) -> Any:
        return await adrive(self._call_flow(arguments))

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        """Check the arguments and run the call. With `redact`, secrets that the result quotes are masked."""
        raise NotImplementedError

    @property
    def consequential(self) -> bool:
        """Whether a call that a model chose may need consent. `ToolCall.consequential` says whether one call does."""
        return self._may_write if self._fixed_consent is None else self._fixed_consent

    @consequential.setter
    def consequential(self, needs_consent: bool) -> None:
        self._fixed_consent = needs_consent

    @property
    def _may_write(self) -> bool:
        """Whether any call can change something, whatever the user has said about consent."""
        return self._fixed_consent is not False

    def _writes(self, arguments: Mapping[str, Any]) -> bool:
        """Whether a call with these arguments changes something, whatever the user has said about consent."""
        return self._may_write

    def _needs_consent(self, arguments: Mapping[str, Any]) -> bool:
        return self.consequential and (self._fixed_consent is True or self._writes(arguments))

    @property
    def _model_parameters(self) -> tuple[Parameter, ...]:
        """The arguments that a definition declares."""
        return self.parameters + self._own_arguments

    @property
    def tags(self) -> tuple[str, ...]:
        return ()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The arguments that a caller may give."""
        return tuple(p for p in self._declared if p.name not in self._bound) if self._bound else self._declared

    @property
    def input_schema(self) -> Json:
        """The full JSON Schema (2020-12) of the arguments. Only what is recursive or very large is left in `$defs`."""
        folder = SchemaTrimmer(self.schemas, self.limits.max_definition_bytes)
        properties = {}
        for parameter in self.parameters:
            whole = folder.whole(parameter.schema)
            properties[parameter.name] = whole.schema if whole.whole else self.schemas.resolve(parameter.schema)
        required = [parameter.name for parameter in self.parameters if parameter.required]
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return deepcopy(self.schemas.standalone(schema))

    @property
    def output_schema(self) -> Json | None:
        """The JSON Schema of the result, where one is known. Results are not checked against it."""
        return None

    @cached_property
    def arguments_model(self) -> type[BaseModel]:
        """A pydantic model that checks arguments as a call does. Call with `tool(**instance.model_dump())`."""
        from adapter.typed._models import arguments_model

        return arguments_model(self.name, self.description, self.parameters, self.schemas, self.check)

    @cached_property
    def result_model(self) -> type[BaseModel]:
        """A pydantic model of the result: a `RootModel`, unless the result is always one kind of object."""
        from adapter.typed._models import result_model

        return result_model(self.name, getattr(self, "_operation", None) or self.output_schema)

    def check(self, arguments: Mapping[str, Any], *, partial: bool = False) -> Json:
        """The values that a call would send, bound ones included. Raises `ArgumentError` with every fault."""
        return self._checker.check(self.name, arguments, self._bound, validate=self._validates, partial=partial)

    def _from_model(self, arguments: Mapping[str, Any] | str | None, *, partial: bool = False) -> Json:
        """A model's arguments as this tool takes them, with harmless slips mended. Raises `ArgumentError`.

        With `partial`, required arguments may be missing.
        """
        mended = coerce_arguments(
            self.name, read_arguments(self.name, arguments), self.parameters, self.schemas, self._body
        )
        self.check(mended, partial=partial)
        return mended

    def missing(self, arguments: Mapping[str, Any]) -> list[str]:
        """The names of the required arguments that are not among these."""
        return [p.name for p in self.parameters if p.required and arguments.get(p.name, OMIT) is OMIT]

    def _preflight(self, arguments: Mapping[str, Any]) -> None:
        """Raise whatever would stop this call before it starts, so that nobody is asked to approve it in vain."""
        self.check(arguments)

    def _forwarded_call(self, arguments: Mapping[str, Any]) -> ToolCall | None:
        """For a tool that only forwards to another: the real call, which is the one that consent is asked for."""
        return None

    def preview(self, /, **arguments: Any) -> str:
        """What a call would do, as text for a person. It holds no secret, and nothing is sent."""
        self.check(arguments)
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"

    def bind(self, /, **values: Any) -> Self:
        """A copy with these arguments fixed. A model neither sees nor sets them."""
        if unknown := [name for name in values if not self._named(name)]:
            self._checker.check(self.name, dict.fromkeys(unknown), {}, partial=True)
        given = {parameter.name: value for name, value in values.items() for parameter in self._named(name)}
        checked = self._checker.check(self.name, given, {}, validate=self._validates, partial=True)
        return self._replace(_bound={**self._bound, **checked})

    def _named(self, name: str) -> list[Parameter]:
        """The parameters that go by this name here or on the wire. `tenant` may be in both the path and the body."""
        return [
            parameter
            for parameter in self._declared
            if name in (parameter.name, parameter.wire_name, identifier(parameter.wire_name))
        ]

    def renamed(self, name: str | None = None, *, description: str | None = None) -> Self:
        """A copy under another name, with another description, or both."""
        if name is not None and (not name or identifier(name) != name):
            hint = f", such as {identifier(name)!r}" if identifier(name) else ""
            raise ArgumentError("renamed", [f"{name!r} is no tool name: use up to 64 letters, digits and _{hint}"])
        described = {} if description is None else {"description": description, "summary": ""}
        return self._replace(name=name or self.name, **described)

    def _replace(self, **attributes: Any) -> Self:
        """A copy with other attributes, which shares all else."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        for name, value in attributes.items():
            setattr(copy, name, value)
        copy.__dict__.pop("arguments_model", None)  # The copy may have other arguments bound.
        return copy

    def __repr__(self) -> str:
        return f"<Tool {self.name}{f': {self.method} {self.path}' if self.method else ''}>"

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """With this, `help` and `inspect` take a tool for a function rather than for an instance of a class."""
        return self

    @property
    def __name__(self) -> str:
        return self.name

    __signature__ = _OnInstances(None, lambda tool: signature_of(tool.parameters, tool.schemas, tool._returns()))

    def _returns(self) -> Any:
        return Any

    @property
    def _body(self) -> Body | None:
        return None

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._declared, self.schemas, self._body)


@dataclass(frozen=True)
class ToolCall:
    """A tool and the arguments that it would run with. As text it reads like the call in code."""

    tool: Tool
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = ""

    @property
    def consequential(self) -> bool:
        """Whether this call needs consent. That can depend on its arguments, as with `action="delete"`."""
        return self.tool._needs_consent(self.arguments)

    def __str__(self) -> str:
        # repr() escapes control characters, so no value can redraw the line on which it is shown.
        shown = (
            f"{name}={f'<{len(v):,} bytes>' if isinstance(v, bytes) else repr(v)}" for name, v in self.arguments.items()
        )
        return f"{self.tool.name}({', '.join(shown)})"

    def preview(self) -> str:
        """The exact request, without secrets."""
        return self.tool.preview(**self.arguments)

    def _real(self) -> ToolCall:
        """The call that this one forwards to, or else this one."""
        forwarded = self.tool._forwarded_call(self.arguments)
        return self if forwarded is None else replace(forwarded, id=self.id)._real()
