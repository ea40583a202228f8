"""A Python module that tells an editor and a type checker what a plugin's functions take and return."""

from __future__ import annotations

import builtins
import keyword
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from adapter._spec.api import Operation
from adapter._spec.model import Parameter
from adapter._spec.names import unique
from adapter._spec.schemas import Schemas
from adapter.typed._shapes import (
    ANY,
    ListOf,
    MapOf,
    OneOf,
    Record,
    Scalar,
    Shape,
    ShapeReader,
    Values,
    options_of,
    type_name,
)
from adapter.typed._source import docstring, literal

MARK = "# Written by `adapter stubs`"
"""What every generated module starts with, so that the command replaces no other file."""
_HEADER = f'''{MARK}, format 1. Write it again rather than edit it.
# ruff: noqa
# fmt: off
"""Types for a plugin's functions: import the plugin, then use `functions(plugin)` or `async_functions(plugin)`."""
'''
_FOOTER = '''def functions(plugin: {Plugin}) -> Functions:
    """`plugin.functions`, with their types."""
    return {cast}(Functions, plugin.functions)


def async_functions(plugin: {Plugin}) -> AsyncFunctions:
    """The same functions, to be awaited."""
    return {cast}(AsyncFunctions, {SimpleNamespace}(**{{tool.name: tool.acall for tool in plugin.tools}}))
'''
_IMPORTS = {
    "builtins": ("bool", "bytes", "dict", "float", "int", "list", "str"),
    "datetime": ("date", "datetime"),
    "decimal": ("Decimal",),
    "types": ("SimpleNamespace",),
    "typing": ("IO", "Any", "Literal", "NotRequired", "Protocol", "TypeAlias", "TypedDict", "cast"),
    "uuid": ("UUID",),
    "adapter": ("Plugin", "Upload"),
}
_IMPORTED = frozenset(name for names in _IMPORTS.values() for name in names)
_SCALARS = {"any": "Any", "string": "str", "integer": "int", "number": "float", "boolean": "bool", "bytes": "bytes"}
_ALSO_ACCEPTED = {"date": "date", "date-time": "datetime", "uuid": "UUID", "byte": "bytes"}
_LONGEST_INLINE, _LONGEST_LINE, _LONGEST_ANNOTATION = 100, 120, 10_000


class Described(Protocol):
    """What `stub_module` reads of a `Tool`."""

    name: str
    """The tool's name."""
    schemas: Schemas
    """Follows the references in its schemas."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The arguments that a caller may give."""


def stub_module(tools: Iterable[Described]) -> str:
    """The source of a module with a `TypedDict` for each object, and a typed method for each of these tools."""
    return _Module(list(tools)).source()


class _Written(NamedTuple):
    text: str
    is_forward: bool = False
    """It names a `TypedDict` of this module, which may not be defined yet."""


class _Module:
    def __init__(self, tools: list[Described]) -> None:
        self._tools = tools
        # In a class, a method called `list` would hide the type of that name.
        self._methods = {tool.name for tool in tools}
        self._taken = {*self._methods, *_IMPORTED, *dir(builtins), "Functions", "AsyncFunctions"}
        self._imported: dict[str, str] = {}
        self._readers: dict[Schemas, ShapeReader] = {}
        self._written: dict[Shape, _Written] = {}
        self._records: dict[Record, str] = {}
        self._names_of_types: set[str] = set()
        self._waiting: deque[tuple[str, Record]] = deque()
        self._aliases: dict[str, str] = {}

    def source(self) -> str:
        methods = [self._method(tool) for tool in self._tools]
        records = []
        while self._waiting:
            records.append(self._typed_dict(*self._waiting.popleft()))
        aliases = [f"{name}: {self._use('TypeAlias')} = {text}" for text, name in self._aliases.items()]
        plain = self._protocol("Functions", "def", methods)
        awaited = self._protocol("AsyncFunctions", "async def", methods)
        footer = _FOOTER.format_map({name: self._use(name) for name in ("Plugin", "cast", "SimpleNamespace")})
        start = "\n".join([_HEADER, *self._import_lines()])
        return "\n\n\n".join(filter(None, [start, "\n".join(aliases), *records, plain, awaited, footer]))

    def _protocol(self, name: str, keyword: str, methods: list[str]) -> str:
        body = [f"\n    {keyword} {method}" for method in methods]
        return "\n".join([f"class {name}({self._use('Protocol')}):", '    """One method for each tool."""', *body])

    def _method(self, tool: Described) -> str:
        """All of a method's source that comes after `def`."""
        reader = self._reader(tool.schemas, for_requests=True)
        names = {parameter.name for parameter in tool.parameters}
        parts = [unique("self", names), "*"] if names else ["self"]
        for parameter in sorted(tool.parameters, key=lambda parameter: not parameter.required):
            annotation = self._argument(reader.argument(tool.name, parameter))
            parts.append(f"{parameter.name}: {annotation}" + ("" if parameter.required else " = ..."))
        extra_fields = getattr(tool, "_extra_fields", None)
        if extra_fields is not None:
            shape = reader.read(extra_fields, type_name(tool.name, "Field"))
            parts.append(f"**{unique('fields', names)}: {self._annotation(shape, True).text}")
        returns = self._annotation(self._result(tool), False).text
        head = f"{tool.name}({', '.join(parts)}) -> {returns}:"
        if len(f"    async def {head}") > _LONGEST_LINE:
            head = "\n".join([f"{tool.name}(", *(f"        {part}," for part in parts), f"    ) -> {returns}:"])
        return "\n".join([head, *docstring(tool.__doc__ or "", " " * 8), "        ..."])

    def _argument(self, shape: Shape) -> str:
        """`list` is invariant, so only a number that is an argument by itself can also be a `Decimal`."""
        annotation = self._annotation(shape, True).text
        if any(isinstance(option, Scalar) and option.kind == "number" for option in options_of(shape)):
            return f"{annotation} | {self._use('Decimal')}"
        return annotation

    def _result(self, tool: Described) -> Shape:
        operation = getattr(tool, "_operation", None)
        if not isinstance(operation, Operation):
            return ANY
        return self._reader(operation.api.replies, for_requests=False).result(tool.name, operation)

    def _reader(self, schemas: Schemas, *, for_requests: bool) -> ShapeReader:
        if schemas not in self._readers:
            self._readers[schemas] = ShapeReader(schemas, for_requests=for_requests)
        return self._readers[schemas]

    def _typed_dict(self, name: str, record: Record) -> str:
        typed = {}
        for member in record.members:
            text, is_forward = self._annotation(member.shape, record.reader.for_requests)
            text = literal(text) if is_forward else text
            typed[member.key] = text if member.required else f"{self._use('NotRequired')}[{text}]"
        if not all(map(self._can_be_attribute, typed)):
            entries = [f"    {literal(key)}: {text}," for key, text in typed.items()]
            return "\n".join([f"{name} = {self._use('TypedDict')}({literal(name)}, {{", *entries, "})"])
        lines = [f"class {name}({self._use('TypedDict')}):", *docstring(record.description, "    ")]
        lines += [""] if record.description.strip() else []
        for member in record.members:
            lines += [f"    {member.key}: {typed[member.key]}", *docstring(member.description, "    ")]
        return "\n".join(lines)

    def _can_be_attribute(self, key: str) -> bool:
        is_name = key.isascii() and key.isidentifier() and not keyword.iskeyword(key) and not key.startswith("__")
        return is_name and key not in _IMPORTED and key not in self._names_of_types

    def _annotation(self, shape: Shape, for_requests: bool) -> _Written:
        if shape not in self._written:
            options = [each for option in options_of(shape) for each in self._options(option, for_requests)]
            texts = sorted(dict.fromkeys(option.text for option in options), key=lambda text: text == "None")
            written = _Written(" | ".join(texts), any(option.is_forward for option in options))
            if len(written.text) > _LONGEST_ANNOTATION:  # Choices within choices double at each level.
                written = _Written(self._use("Any"))
            # mypy follows every path from an alias, and on Stripe's objects it never ends.
            elif len(written.text) > _LONGEST_INLINE and isinstance(shape, OneOf) and not written.is_forward:
                written = self._alias(shape.name, written.text)
            self._written[shape] = written
        return self._written[shape]

    def _options(self, shape: Shape, for_requests: bool) -> list[_Written]:
        """The types that stand for a shape which is not itself a choice."""
        match shape:
            case Scalar():
                return list(map(_Written, self._scalar(shape, for_requests)))
            case Values(name, values):
                text = f"{self._use('Literal')}[{', '.join(dict.fromkeys(map(literal, values)))}]"
                return [self._alias(name, text) if len(text) > _LONGEST_INLINE else _Written(text)]
            case ListOf(item):
                text, is_forward = self._annotation(item, for_requests)
                return [_Written(f"{self._use('list')}[{text}]", is_forward)]
            case MapOf(member):
                text, is_forward = self._annotation(member, for_requests)
                return [_Written(f"{self._use('dict')}[{self._use('str')}, {text}]", is_forward)]
        assert isinstance(shape, Record)
        if shape not in self._records:
            self._records[shape] = self._claim(shape.name)
            self._waiting.append((self._records[shape], shape))
        # A TypedDict refuses other keys, which this API takes.
        others = self._options(MapOf(ANY), True) if for_requests and shape.is_open else []
        return [_Written(self._records[shape], True), *others]

    def _scalar(self, shape: Scalar, for_requests: bool) -> list[str]:
        if shape.kind == "null":
            return ["None"]
        if shape.kind == "file":
            binary = self._use("bytes")
            return [binary, f"{self._use('IO')}[{binary}]", self._use("Upload")]
        names = [_SCALARS[shape.kind]]
        if for_requests and shape.kind == "string" and shape.schema.get("format") in _ALSO_ACCEPTED:
            names.append(_ALSO_ACCEPTED[shape.schema["format"]])
        return list(map(self._use, names))

    def _alias(self, name: str, text: str) -> _Written:
        if text not in self._aliases:
            self._aliases[text] = self._claim(name or "Choice")
        return _Written(self._aliases[text])

    def _claim(self, name: str) -> str:
        name = unique(name, self._taken)
        self._taken.add(name)
        self._names_of_types.add(name)
        return name

    def _use(self, name: str) -> str:
        """What an imported name goes by in this module."""
        if name not in self._imported:
            self._imported[name] = self._claim(name) if name in self._methods else name
        return self._imported[name]

    def _import_lines(self) -> Iterator[str]:
        for module, names in _IMPORTS.items():
            listed = []
            for name in filter(self._imported.__contains__, names):
                if self._imported[name] != name:
                    listed.append(f"{name} as {self._imported[name]}")
                elif module != "builtins":
                    listed.append(name)
            if listed:
                gap = "\n" if module == "adapter" else ""
                yield f"{gap}from {module} import {', '.join(listed)}"
