"""What every tool is, whether it calls an HTTP operation, a Python function or a prompt."""

from __future__ import annotations

import hashlib
import inspect
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Mapping
from contextlib import aclosing, closing
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

from adapter._flow import Emit, Flow, adrive, aiterate, drive, iterate
from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter
from adapter._spec.names import identifier
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT, Checker
from adapter._tools.coercion import coerce_arguments, read_arguments
from adapter._tools.definitions.trimming import SchemaTrimmer
from adapter._tools.paging.styles import Paging
from adapter._tools.results.expected import expected_shapes
from adapter._tools.results.result import Result
from adapter._tools.results.view import OWN_NAMES, View, read_fields
from adapter._tools.sending.wrapping import Proceed, wrapped
from adapter._tools.signature import OnInstances, annotations_of, docstring_of, signature_of
from adapter._tools.values import as_upload, files_in, snapshot
from adapter._wire.replies import Response
from adapter._wire.uploads import content_to_send
from adapter.errors import ArgumentError, PagingError
from adapter.limits import Limits

if TYPE_CHECKING:
    import httpx

Arguments: TypeAlias = Mapping[str, Any] | str | None
Approve: TypeAlias = Callable[["ToolCall"], bool | Awaitable[bool]]
Wrapper: TypeAlias = (
    Callable[["ToolCall", Callable[[], Response]], Response]
    | Callable[["ToolCall", Callable[[], Awaitable[Response]]], Awaitable[Response]]
)


class Tool:
    """A typed, described function. Call it with keyword arguments; `acall` is the async twin.

    A tool never changes: `bind`, `renamed`, `wrap` and `with_options` return cheap copies. To make a tool of your
    own, write a Python function and give it to `Plugin.from_functions`.
    """

    name: str
    """The name by which a model calls it: letters, digits and underscores."""
    description: str
    """What a model is told that it does."""
    schemas: Schemas
    """Follows the references in the parameters' schemas."""
    summary = ""
    """The description in one line, where there is one."""
    operation_id: str | None = None
    """The operation's `operationId`, as the description spells it."""
    method = ""
    """The HTTP method in capitals. It is empty for a tool that calls no API."""
    path = ""
    """The operation's path, with a `{name}` for each path parameter."""
    plugin_name = ""
    """The name of the plugin that it belongs to."""
    plugin_description = ""
    """What that plugin says of itself to a model."""
    limits = Limits()
    """The limits on its calls, its definition and its results."""

    # A subclass sets `name`, `description`, `schemas` and `_declared`, and has a `_call_flow` or a `_send_flow`.
    _declared: tuple[Parameter, ...]
    """Every parameter, bound ones included."""
    _fixed_consent: bool | None = None
    """Whether every call needs consent or none does, where somebody has said so."""
    _own_arguments: tuple[Parameter, ...] = ()
    """The arguments that only a model gives, such as `_fields`. They are never sent."""
    _asks_for_itself = False
    """It runs other tools, and asks for consent to each of their writes. See `_answer_flow`."""
    _bound: Mapping[str, Any] = {}
    _validates = True
    _default_fields: tuple[str, ...] | None = None
    _wrappers: tuple[Wrapper, ...] = ()
    _DERIVED: ClassVar[tuple[str, ...]] = ("arguments_model",)
    """What is cached from the attributes, and so is not handed on to a copy."""

    def __init_subclass__(cls) -> None:
        if isinstance(stated := vars(cls).get("consequential"), bool):  # It would hide the property.
            cls._fixed_consent = stated
            del cls.consequential
        cls.__doc__ = OnInstances(cls.__doc__, lambda tool: docstring_of(tool.description, tool.parameters))  # type: ignore[assignment]
        cls.__annotations__ = OnInstances(inspect.get_annotations(cls), annotations_of)  # type: ignore[assignment]

    def __call__(self, /, *positional: Any, **arguments: Any) -> Any:
        """Call the tool, and return its result. Raises `ArgumentError` for arguments that do not fit."""
        if positional:
            example = ", ".join(f"{parameter.name}=..." for parameter in self.parameters[:3])
            raise ArgumentError(self.name, [f"arguments are given by name, as in {self.name}({example})"])
        return drive(self._send_flow(arguments)).body

    async def acall(self, /, **arguments: Any) -> Any:
        """Call the tool from async code, and return its result."""
        return (await adrive(self._send_flow(arguments))).body

    def send(self, /, **arguments: Any) -> Response:
        """Call the tool, and return the status and headers with the body. A function's status is always 200."""
        return drive(self._send_flow(arguments))

    async def asend(self, /, **arguments: Any) -> Response:
        """`send`, from async code."""
        return await adrive(self._send_flow(arguments))

    def pages(self, /, **arguments: Any) -> Generator[Any, None, None]:
        """The body of each page, fetched as it is needed. Each page has its own timeout.

        Raises:
            PagingError: A reply says that there is more, and it is not known how to get it.
            LimitExceeded: There are more than `Limits.max_pages` pages.
        """
        return iterate(self._pages_flow(arguments))

    def apages(self, /, **arguments: Any) -> AsyncGenerator[Any, None]:
        """`pages`, for `async for`."""
        return aiterate(self._pages_flow(arguments))

    def items(self, /, **arguments: Any) -> Generator[Any, None, None]:
        """Each item of each page, once. A page is fetched when the items before it have been taken.

        Raises:
            PagingError: A reply holds no list, or says that there is more and it is not known how to get it.
            LimitExceeded: There are more than `Limits.max_pages` pages.
        """
        with closing(iterate(self._item_lists_flow(arguments))) as lists:
            for items in lists:
                yield from items

    async def aitems(self, /, **arguments: Any) -> AsyncGenerator[Any, None]:
        """`items`, for `async for`."""
        async with aclosing(aiterate(self._item_lists_flow(arguments))) as lists:
            async for items in lists:
                for item in items:
                    yield item

    def stream(self, /, **arguments: Any) -> Generator[Any, None, None]:
        """The reply as it arrives: `ServerEvent`s, the values of JSON lines, or else pieces of bytes."""
        return iterate(self._stream_flow(arguments))

    def astream(self, /, **arguments: Any) -> AsyncGenerator[Any, None]:
        """`stream`, for `async for`."""
        return aiterate(self._stream_flow(arguments))

    def request(self, /, **arguments: Any) -> httpx.Request:
        """The request that a call would send. Nothing is sent. Raises `ArgumentError` if the tool calls no API."""
        raise ArgumentError(self.name, ["it calls no API, so there is no request: use preview()"])

    def preview(self, /, **arguments: Any) -> str:
        """What a call would do, as text for a person. It holds no secret, and nothing is sent."""
        self.check(arguments)
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"

    @property
    def consequential(self) -> bool:
        """Whether a call that a model chose may need consent. `ToolCall.consequential` says whether one call does."""
        return self._may_write if self._fixed_consent is None else self._fixed_consent

    @consequential.setter
    def consequential(self, needs_consent: bool) -> None:
        self._fixed_consent = needs_consent

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags under which the description lists it."""
        return ()

    @property
    def deprecated(self) -> bool:
        """Whether the description marks it as deprecated."""
        return False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The arguments that a caller may give."""
        if not self._bound:
            return self._declared
        return tuple(parameter for parameter in self._declared if parameter.name not in self._bound)

    @property
    def input_schema(self) -> Json:
        """The full JSON Schema (2020-12) of the arguments. Only what is recursive or very large is left in `$defs`."""
        trimmer = SchemaTrimmer(self.schemas, self.limits.max_definition_bytes)
        properties = {}
        for parameter in self.parameters:
            whole = trimmer.whole(parameter.schema)
            properties[parameter.name] = whole.schema if whole.whole else self.schemas.resolve(parameter.schema)
        required = [parameter.name for parameter in self.parameters if parameter.required]
        others = False if self._extra_fields is None else self._extra_fields or True
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": others}
        return deepcopy(self.schemas.standalone(schema))

    @property
    def output_schema(self) -> Json | None:
        """The JSON Schema of the result, where one is known. Results are not checked against it."""
        return None

    @cached_property
    def arguments_model(self) -> type[Any]:
        """A pydantic model that checks arguments as a call does. Call with `tool(**instance.model_dump())`."""
        from adapter.typed._models import arguments_model

        is_open = self._extra_fields is not None
        return arguments_model(self.name, self.description, self.parameters, self.schemas, self.check, is_open)

    @cached_property
    def result_model(self) -> type[Any]:
        """A pydantic model of the result: a `RootModel`, unless the result is always one kind of object."""
        from adapter.typed._models import result_model

        return result_model(self.name, getattr(self, "_operation", None) or self.output_schema)

    def check(self, arguments: Mapping[str, Any], *, partial: bool = False) -> Json:
        """The values that a call would send, bound ones included.

        Args:
            arguments: The arguments by name.
            partial: Required arguments may be missing.

        Raises:
            ArgumentError: With every fault.
        """
        return self._checker.check(self.name, arguments, self._bound, validate=self._validates, partial=partial)

    def missing(self, arguments: Mapping[str, Any]) -> list[str]:
        """The names of the required arguments that are not among these."""
        return [p.name for p in self.parameters if p.required and arguments.get(p.name, OMIT) is OMIT]

    def bind(self, /, **values: Any) -> Self:
        """A copy with these arguments fixed. A model neither sees nor sets them. Raises `ArgumentError`."""
        given = {}
        for name, value in values.items():
            for known in [parameter.name for parameter in self._named(name)] or [name]:
                given[known] = value
        checked = self._checker.check(self.name, given, {}, validate=self._validates, partial=True)
        return self._replace(_bound={**self._bound, **checked})

    def renamed(self, name: str | None = None, *, description: str | None = None) -> Self:
        """A copy under another name, with another description, or both. Raises `ArgumentError` for a bad name."""
        if name is not None and (not name or identifier(name) != name):
            hint = f", such as {identifier(name)!r}" if identifier(name) else ""
            raise ArgumentError("renamed", [f"{name!r} is no tool name: use up to 64 letters, digits and _{hint}"])
        described = {} if description is None else {"description": description, "summary": ""}
        return self._replace(name=name or self.name, **described)

    def with_options(
        self,
        *,
        timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        validate: bool | None = None,
        paging: Paging | Mapping[str, Any] | Literal[False] | None = None,
        fields: Iterable[str] | None = None,
        slashes: Iterable[str] | None = None,
    ) -> Self:
        """A copy with other options. Those that are left out stay as they are.

        Args:
            timeout: Seconds for one call.
            headers: More headers for each request.
            validate: False sends values that the description does not allow, where the description is wrong.
            paging: How the operation pages: a `Paging`, a mapping of its settings, or False for not at all.
            fields: The members of each item that a model is shown, as dotted paths, unless it names others.
            slashes: The path arguments whose slashes are sent as they are, rather than as `%2F`.

        Raises:
            ArgumentError: A value is wrong, or is for an HTTP request where the tool makes none.
        """
        changes = self._http_options(timeout, headers, paging, slashes)
        if validate is not None:
            changes["_validates"] = validate
        if fields is not None:
            changes["_default_fields"] = read_fields("with_options", fields if isinstance(fields, str) else [*fields])
        return self._replace(**changes)

    def wrap(self, wrapper: Wrapper) -> Self:
        """A copy whose every call goes through `wrapper(call, proceed)`, as for logging or caching.

        The wrapper gets the `ToolCall`, and a function that makes it. It returns the `Response`. It runs after any
        consent, and once for each page. An `async def` wrapper awaits `proceed()`, and serves async calls only.
        """
        if not callable(wrapper):
            raise ArgumentError("wrap", ["give a function that takes the call and a function that makes it"])
        return self._replace(_wrappers=(*self._wrappers, wrapper))

    # Running it.

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        """Check the arguments and do the tool's work. With `redact`, secrets that the result quotes are masked."""
        raise NotImplementedError

    def _send_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Response]:
        """A call, through any wrappers."""

        def respond() -> Flow[Response]:
            return Response(200, (yield from self._call_flow(arguments, redact=redact)), [])

        return self._wrapped(ToolCall(self, dict(arguments)), respond)

    def _body_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        return (yield from self._send_flow(arguments, redact=redact)).body

    def _wrapped(self, call: ToolCall, proceed: Proceed) -> Flow[Response]:
        for wrapper in self._wrappers:  # Each gets a copy, so that it cannot change what was approved.
            proceed = partial(wrapped, wrapper, call._snapshot(), proceed)
        return proceed()

    def _pages_flow(self, arguments: Mapping[str, Any]) -> Flow[None]:
        yield Emit((yield from self._body_flow(arguments)))

    _stream_flow = _pages_flow

    def _item_lists_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[None]:
        """Emit the list of each page's items."""
        result = yield from self._body_flow(arguments, redact=redact)
        if not isinstance(result, Iterable) or isinstance(result, str | bytes | Mapping):
            raise PagingError(f"{self.name} returned a {type(result).__name__}, which is no list of items")
        yield Emit(result)

    @property
    def _is_paged(self) -> bool:
        return False

    def _http_options(
        self, timeout: float | None, headers: Mapping[str, str] | None, paging: Any, slashes: Iterable[str] | None
    ) -> dict[str, Any]:
        given = {"timeout": timeout, "headers": headers, "paging": paging, "slashes": slashes}
        if names := [name for name, value in given.items() if value is not None]:
            raise ArgumentError("with_options", [f"{self.name} calls no API, so it has no {name}" for name in names])
        return {}

    # Calls that a model chose.

    def _from_model(self, arguments: Arguments, *, partial: bool = False) -> Json:
        """A model's arguments as this tool takes them, coerced where that is harmless. Raises `ArgumentError`.

        With `partial`, required arguments may be missing.
        """
        given = read_arguments(self.name, arguments)
        self._take_own(given)
        coerced = coerce_arguments(self.name, given, self.parameters, self.schemas, self._body)
        try:
            self.check(coerced, partial=partial)
        except ArgumentError as error:
            for shape in expected_shapes(coerced, self.parameters, self.schemas):
                error.add_note(shape)
            raise
        return coerced

    def _take_own(self, given: Json) -> Json:
        """Remove and return the arguments that are ours, unless the tool has one of the same name."""
        names = [name for name in OWN_NAMES if name in given and name not in self._checker.by_name]
        return {name: given.pop(name) for name in names}

    @property
    def _may_write(self) -> bool:
        """Whether any call can change something, whatever the user has said about consent."""
        return self._fixed_consent is not False

    def _writes(self, arguments: Mapping[str, Any]) -> bool:
        """Whether a call with these arguments changes something, whatever the user has said about consent."""
        return self._may_write

    def _needs_consent(self, arguments: Mapping[str, Any]) -> bool:
        return self.consequential

    def _preflight(self, arguments: Mapping[str, Any]) -> None:
        """Raise whatever would stop this call before it starts, so that nobody is asked to approve it in vain."""
        self.check(arguments)

    def _forwarded_call(self, arguments: Mapping[str, Any]) -> ToolCall | None:
        """For a tool that only forwards to another: the real call, which is the one that consent is asked for."""
        return None

    def _answer_flow(self, call: ToolCall, approve: Approve | None) -> Flow[Result]:
        """For a tool that `_asks_for_itself`: run the call, and answer the model."""
        raise NotImplementedError

    # Copies and introspection.

    def _bound_where_known(self, values: Mapping[str, Any]) -> Self:
        """A copy with those of the arguments bound that it has. The others must not get into an open body either."""
        known = {name: value for name, value in values.items() if self._named(name)}
        barred = {name: OMIT for name in values if name not in known} if self._extra_fields is not None else {}
        bound = self.bind(**known)
        return bound._replace(_bound={**barred, **bound._bound}) if barred else bound

    def _named(self, name: str) -> list[Parameter]:
        """The parameters that go by this name here or on the wire. `tenant` may be in both the path and the body."""
        return [
            parameter
            for parameter in self._declared
            if name in (parameter.name, parameter.wire_name, identifier(parameter.wire_name))
        ]

    def _replace(self, **attributes: Any) -> Self:
        """A copy with other attributes, which shares all else."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        for name in self._DERIVED:
            copy.__dict__.pop(name, None)
        for name, value in attributes.items():
            setattr(copy, name, value)
        return copy

    def __repr__(self) -> str:
        return f"<Tool {self.name}{f': {self.method} {self.path}' if self.method else ''}>"

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """With this, `help` and `inspect` take a tool for a function rather than for an instance of a class."""
        return self

    @property
    def __name__(self) -> str:
        return self.name

    __signature__ = OnInstances(
        None, lambda tool: signature_of(tool.parameters, tool.schemas, tool._returns(), tool._extra_fields)
    )

    def _returns(self) -> Any:
        return Any

    @property
    def _body(self) -> Body | None:
        return None

    @property
    def _extra_fields(self) -> Json | None:
        """The schema of the further arguments that the body takes, or None where it takes none."""
        return None if self._body is None else self._body.extra

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._declared, self.schemas, self._body)


@dataclass(frozen=True)
class ToolCall:
    """A tool and the arguments that it would run with. As text it reads like the call in code."""

    tool: Tool
    """The tool that is called."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """The arguments by name, without those that are bound."""
    id: str = ""
    """The id that the model's provider gave the call, if any."""
    url: str | None = field(default=None, kw_only=True)
    """For a wrapper: the URL, without secrets, where the call is for a later page that a reply pointed at."""
    _view: View = field(default=View(), kw_only=True, repr=False, compare=False)

    @property
    def consequential(self) -> bool:
        """Whether this call needs consent. That can depend on its arguments, as with `action="delete"`."""
        held = self._view.held
        if held is not None and held.reading is not None:  # Nothing is sent.
            return False
        if held is not None and held.position.link is not None and self.tool.method != "GET":  # Only a GET is sent.
            return False
        return self.tool._needs_consent(self.arguments)

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={_shown(value)}" for name, value in self.arguments.items())
        return f"{self.tool.name}({arguments})" + (f" at {self.url!r}" if self.url else "")

    def preview(self) -> str:
        """The exact request, without secrets."""
        held = self._view.held
        if held is not None and held.reading is not None:
            return f"More of the reply to {self}. Nothing is sent."
        if self.url is not None:
            return f"GET {self.url}"
        if held is not None and held.position.link is not None:
            return f"GET the next page of {self}"
        return self.tool.preview(**self.arguments)

    def _fingerprint(self) -> str:
        """A digest that changes with the request, for an answer that comes later or to another process."""
        shown = self.preview()
        if boundary := re.search(r"; boundary=(\w+)", shown):  # It is another one each time.
            shown = shown.replace(boundary[1], "")
        digest = hashlib.sha256(f"{self.tool.name} {shown} {self.arguments!r}".encode(errors="replace"))
        for file in files_in(self.arguments):  # A preview only outlines them.
            content = content_to_send(as_upload(file))
            for piece in [content] if isinstance(content, bytes) else content:
                digest.update(piece)
        return digest.hexdigest()

    def _snapshot(self) -> ToolCall:
        """A copy whose arguments nobody else holds."""
        return ToolCall(self.tool, snapshot(self.arguments), self.id, url=self.url, _view=self._view)

    def _real(self) -> ToolCall:
        """The call that this one forwards to, or else this one."""
        forwarded = self.tool._forwarded_call(self.arguments)
        if forwarded is None:
            return self
        return replace(forwarded, id=self.id, _view=forwarded._view._replace(via=self.tool.name))._real()


def _shown(value: Any) -> str:
    # repr() escapes control characters, so no value can redraw the line on which it is shown.
    return f"<{len(value):,} bytes>" if isinstance(value, bytes) else repr(value)
