"""A tool that calls a Python function."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import (
    AsyncIterator,
    Callable,
    Container,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    ValuesView,
)
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from adapter._flow import Flow, blocking, callback
from adapter._net import redaction
from adapter._net.urls import public_form
from adapter._spec.document import Document, Json
from adapter._spec.keywords import is_binary
from adapter._spec.model import Parameter
from adapter._spec.names import identifier, unique
from adapter._spec.schemas import Schemas
from adapter._text import well_formed
from adapter._tools.tool import Tool
from adapter._tools.tracing import traced
from adapter._tools.values import shapes_of
from adapter._wire.uploads import Upload, content_to_send
from adapter.errors import ArgumentError, FunctionError, NeedsEventLoop, PluginImportError

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "_adapter_read_only"
_URL = re.compile(r"""://[^\s'"]+""")
_SECRET_NAME = re.compile(r"(?:key|token|secret|password|passwd|passphrase|credentials?|auth|dsn)$", re.IGNORECASE)


def read_only(function: F) -> F:
    """Mark a function as changing nothing, so that a model may call it without consent."""
    marked: Any = function if inspect.isfunction(function) else partial(function)
    setattr(marked, _MARK, True)
    return marked  # type: ignore[no-any-return]


class FunctionTool(Tool):
    """`function`, sync or async, described by its annotations and docstring. It gets its arguments as it declares them.

    What `functools.partial` fixes is hidden from a model.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        inner, self._fixed, is_read_only = _unwrapped(function)
        own_name = _kernel(inner, "name") or getattr(inner, "__name__", type(inner).__name__).strip("<>")
        documented = docstring_parser.parse(_docstring_of(inner))
        self.function, self.name, self.consequential = function, identifier(own_name, "function"), not is_read_only
        given = _kernel(inner, "description")
        described = given if given and given != inner.__doc__ else documented.description or ""
        self.description = described.strip() or own_name.replace("_", " ")
        self.summary = " ".join(self.description.partition("\n\n")[0].split())
        try:
            self._signature, self._globals = inspect.signature(function), _globals_of(inner)
            self._inputs = _inputs_of(self._signature, self._fixed, self._globals)
            self._model = _model_of(self._inputs, {each.arg_name: each.description for each in documented.params})
            schema = self._model.model_json_schema(schema_generator=_Quiet)
        except (PydanticUserError, NameError, AttributeError, SyntaxError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0].partition(". Set `")[0]
            raise PluginImportError(f"the function {own_name}", f"its parameters have no JSON form: {cause}") from error
        self.schemas = Schemas(Document(schema))
        self._declared = tuple(self._parameter(name, schema) for name in self._inputs)

    @property
    def output_schema(self) -> Json | None:
        with suppress(PydanticUserError):
            return TypeAdapter(self._returns()).json_schema(mode="serialization") or None
        return None

    def check(self, arguments: Mapping[str, Any], *, partial: bool = False) -> Json:
        values = super().check(arguments, partial=partial)
        if not partial:
            self._typed(values)
        return values

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        return traced(self, self._run(self._prepared(arguments), redact))

    def _run(self, call: Callable[[], Any], redact: bool) -> Flow[Any]:
        try:
            result = yield blocking(call)
            if inspect.isawaitable(result):
                result = yield from self._awaited(result)
            if not redact:
                return result
            if isinstance(result, AsyncIterator):
                result = yield from self._awaited(_gathered(result))
            # A generator does its work only now.
            return result if isinstance(result, str) else (yield blocking(_settled, result))
        except Exception as error:
            if not redact or isinstance(error, NeedsEventLoop):
                raise
            raise FunctionError(f"{self.name} {self._raised(error)}") from error

    def _awaited(self, result: Any) -> Flow[Any]:
        def awaitable() -> Any:
            return result

        awaitable.__name__ = self.name
        return (yield callback(awaitable))

    def _raised(self, error: Exception) -> str:
        return f"raised {type(error).__name__}: {self._masked(str(error))}"

    def _masked(self, message: str) -> str:
        """Without what a model is not shown. Libraries also quote a URL, with any key or password in it."""
        defaults = (_default_of(each) for each in self._inputs.values() if _has_secret_default(each))
        hidden = redaction.spellings(*_texts_in([self._fixed, self._bound, *defaults]))
        return str(redaction.redact(_URL.sub(lambda url: public_form(url[0]), message), hidden))

    def _prepared(self, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        named = self._typed(super().check(arguments))
        only_by_place = [each for each in self._inputs.values() if each.kind is each.POSITIONAL_ONLY]
        by_place = [named.pop(each.name, each.default) for each in only_by_place]
        return partial(self.function, *by_place, **named)

    def _typed(self, values: Json) -> dict[str, Any]:
        try:
            typed = self._model.model_validate({name: _content(value) for name, value in values.items()}, strict=False)
        except ValidationError as error:
            raise ArgumentError(self.name, map(self._masked, faults_of(error))) from error
        except Exception as error:  # pydantic lets through what a validator raises, but for ValueError.
            raise ArgumentError(self.name, [f"a validator {self._raised(error)}"]) from error
        return {
            declared.name: value
            for (name, declared), (_, value) in zip(self._inputs.items(), typed, strict=True)
            if name in values or isinstance(declared.default, FieldInfo)
        }

    def _parameter(self, name: str, whole: Json) -> Parameter:
        written = whole["properties"][name]
        written.pop("title", None)
        if _has_secret_default(self._inputs[name]):
            written.pop("default", None)
        schema = self.schemas.convert(written)
        shapes = shapes_of(schema, self.schemas)
        binary = any(is_binary(shape) or is_binary(shape.get("items", {})) for shape in shapes)
        required, description = name in whole.get("required", ()), written.get("description", "")
        return Parameter(name, self._inputs[name].name, "field", required, schema, description, binary=binary)

    def _returns(self) -> Any:
        inner = _unwrapped(self.function).function
        with suppress(Exception):  # The result's type may be imported for type checkers alone.
            return inner if inspect.isclass(inner) else _evaluated(self._signature.return_annotation, self._globals)
        return Any


class FlowTool(FunctionTool):
    """A `FunctionTool` for a function that returns a `Flow`, and so serves sync and async callers alike."""

    def _run(self, call: Callable[[], Any], redact: bool) -> Flow[Any]:
        return (yield from call())

    def _returns(self) -> Any:
        return get_args(super()._returns())[-1]


def functions_in(plugin: str, given: Any) -> list[tuple[str | None, Callable[..., Any]]]:
    """The functions of a list or a mapping, each with any new name, or an object's `@kernel_function` methods."""
    if isinstance(given, Mapping):
        return list(given.items())
    marked = [name for name in dir(type(given)) if _kernel(getattr(type(given), name, None), "name")]
    if marked and not isinstance(given, type):
        return [(None, getattr(given, name)) for name in marked]
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [(None, function) for function in given]
    raise PluginImportError(plugin, f"give a list of functions or methods, not a {type(given).__name__}")


def _kernel(function: Any, what: str) -> str:
    """What Semantic Kernel's `@kernel_function` noted."""
    noted = getattr(function, f"__kernel_function_{what}__", None)
    return noted if isinstance(noted, str) else ""


def faults_of(error: ValidationError) -> list[str]:
    """Each fault with its place, and without the input."""
    faults = error.errors()[:10]
    return [": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]])) for fault in faults]


class _Quiet(GenerateJsonSchema):
    """A default with no JSON form, such as a sentinel, is left out without a warning."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012


class _Unwrapped(NamedTuple):
    function: Any
    fixed: dict[str, Any]
    """What partials fix, by name or by place."""
    is_read_only: bool


def _unwrapped(function: Any) -> _Unwrapped:
    is_read_only = getattr(function, _MARK, False) is True
    if not isinstance(function, partial):
        return _Unwrapped(function, {}, is_read_only)
    inner = _unwrapped(function.func)
    by_place = {str(place): value for place, value in enumerate(function.args, len(inner.fixed))}
    fixed = inner.fixed | by_place | function.keywords
    return _Unwrapped(inner.function, fixed, is_read_only or inner.is_read_only)


def _docstring_of(function: Any) -> str:
    of_call = type(function).__call__
    if inspect.isfunction(of_call) and of_call.__doc__:
        return inspect.getdoc(of_call) or ""
    return inspect.getdoc(function) or ""


def _globals_of(function: Any) -> dict[str, Any]:
    function = inspect.unwrap(function)
    module = sys.modules.get(getattr(function, "__module__", ""))
    return getattr(function, "__globals__", None) or getattr(module, "__dict__", {})


def _evaluated(annotation: Any, names: dict[str, Any]) -> Any:
    """One at a time, so that an annotation that no model needs does not have to resolve."""
    holder = SimpleNamespace(__annotations__={"it": Any if annotation is inspect.Signature.empty else annotation})
    return get_type_hints(holder, names, include_extras=True)["it"]


def _inputs_of(
    signature: inspect.Signature, fixed: Container[str], names: dict[str, Any]
) -> dict[str, inspect.Parameter]:
    inputs: dict[str, inspect.Parameter] = {}
    for name, declared in signature.parameters.items():
        if name not in fixed and declared.kind not in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            typed = declared.replace(annotation=_evaluated(declared.annotation, names))
            inputs[unique(identifier(name, "argument"), inputs)] = typed
    return inputs


def _default_of(declared: inspect.Parameter) -> Any:
    return declared.default.default if isinstance(declared.default, FieldInfo) else declared.default


def _has_secret_default(declared: inspect.Parameter) -> bool:
    """As in `api_key: str = os.environ["KEY"]`."""
    return isinstance(_default_of(declared), str) and bool(_SECRET_NAME.search(declared.name))


def _model_of(inputs: Mapping[str, inspect.Parameter], documented: Mapping[str, str | None]) -> type[BaseModel]:
    # Fields are numbered and go by alias, since pydantic keeps names such as `json` and `model_config` for itself.
    fields: dict[str, Any] = {}
    for number, (name, declared) in enumerate(inputs.items()):
        kind, default = declared.annotation, ... if declared.default is declared.empty else declared.default
        description = _description_of(declared, documented.get(declared.name))
        if isinstance(default, FieldInfo):
            kind, default = Annotated[kind, default], ...
        field = Field(alias=name, validation_alias=name, description=description)
        fields[f"field{number}"] = (Annotated[kind, field], default) if default is not ... else Annotated[kind, field]
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)


def _description_of(declared: inspect.Parameter, in_docstring: str | None) -> str | None:
    notes = get_args(declared.annotation)[1:] if get_origin(declared.annotation) is Annotated else ()
    for note in notes:
        if isinstance(note, str):
            return note
    for note in (*notes, declared.default):
        if isinstance(note, FieldInfo) and note.description:
            return note.description
    # A name in another script is replaced, and may be all that says what the argument is.
    return in_docstring or (None if declared.name.isascii() else declared.name)


def _content(value: Any) -> Any:
    if isinstance(value, Upload):
        return bytes(content_to_send(value))
    return list(map(_content, value)) if isinstance(value, list) else value


def _texts_in(value: Any, depth: int = 4) -> Iterator[str]:
    if isinstance(value, str):
        yield well_formed(value)
    elif depth and isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(member, depth - 1)


async def _gathered(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def _settled(result: Any) -> Any:
    """A result that can be read more than once, and whose arrays and views would not be shown by their `repr`."""
    if isinstance(result, str | int | float | bytes | None):
        return result
    if type(result) is dict:
        return {key: _settled(member) for key, member in result.items()}
    if type(result) in (list, tuple):
        return type(result)(map(_settled, result))
    if isinstance(result, Iterator | KeysView | ValuesView | ItemsView | range):
        return list(map(_settled, result))
    if isinstance(result, bytearray | memoryview):
        return bytes(result)
    return result.tolist() if hasattr(type(result), "tolist") else result
