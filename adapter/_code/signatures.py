"""Tools as short Python signatures, for a model that will write a script."""

from __future__ import annotations

import re
from typing import NamedTuple

from adapter._code.calls import returns_file
from adapter._spec.model import Parameter
from adapter._text import shortened, visible
from adapter._tools.tool import Tool
from adapter.typed._shapes import (
    BYTES,
    ListOf,
    MapOf,
    Member,
    Record,
    Scalar,
    Shape,
    ShapeReader,
    Values,
    options_of,
    result_shape,
)
from adapter.typed._source import docstring

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None", "any": "Any"}
# What tells one item from another, in the order in which a script is likely to want it.
_MAIN = ("id", "number", "login", "username", "name", "title", "key", "slug", "state", "status", "user", "author")
_USUAL = re.compile(
    r"(?i)(owner|creator|reporter|assignee|label|tag|type|kind|description|body|text|content|email|amount|total|count"
    r"|data|item|result)s?|(created|updated)(_?at)?"
)
_BOILERPLATE = re.compile(r"(?i)(url|uri|href|links?|node_id|etag)$")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}")
_WRAPPER_MEMBERS = 6
_MAX_DEPTH = 5


class _Detail(NamedTuple):
    optional: int
    """How many optional arguments are named."""
    choices: int
    """How many values of an enum."""
    members: tuple[int, ...]
    """How many members of an object, at each depth."""
    words: int
    """Characters about each argument. With none, members are named without their types too."""


# From the fullest to the barest. The first that fits is used.
_FULL = (
    _Detail(200, 50, (200, 30, 8), 200),
    _Detail(200, 30, (100, 8, 3), 150),
    _Detail(100, 20, (100, 3), 80),
    _Detail(100, 10, (100, 3), 0),
)
_BRIEF = (
    _Detail(16, 8, (16, 2), 0),
    _Detail(16, 5, (10, 2), 0),
    _Detail(16, 5, (6,), 0),
    _Detail(6, 4, (6,), 0),
    _Detail(0, 3, (4,), 0),
)
_MEMBERS_OF_A_WRITE = (6,)


def signature(tool: Tool, room: int, *, query: str = "", full: bool = False) -> str:
    """A `def` of at most `room` characters. Of arguments and members, those that `query` mentions are kept first."""
    writer = _Writer(tool, _words(query), room)
    for detail in _FULL + _BRIEF if full else _BRIEF:
        text = writer.signature(detail, room // 4 if full else 100)
        if len(text) <= room:
            break
    return shortened(text, room)


class _Writer:
    def __init__(self, tool: Tool, wanted: set[str], room: int) -> None:
        self._tool, self._wanted, self._room = tool, wanted, room
        self._ranked: dict[Record, list[Member]] = {}
        self._reader = ShapeReader(tool.schemas, for_requests=True)
        described_by = getattr(tool, "_operation", None) or tool.output_schema
        self._result = BYTES if returns_file(tool) else result_shape(tool.name, described_by)

    def signature(self, detail: _Detail, description_length: int) -> str:
        tool, shown = self._tool, self._parameters(detail)
        arguments = [self._argument(parameter, detail) for parameter in shown]
        if len(shown) < len(tool.parameters):
            arguments.append(f"**more_{len(tool.parameters) - len(shown)}")
        elif tool._extra_fields is not None:
            arguments.append("**other_fields")
        head = f"def {tool.name}({', '.join(arguments)}) -> {self._returns(detail)}:"
        return "\n".join([head, *docstring(self._about(shown, detail, description_length), "  ")])

    def _returns(self, detail: _Detail) -> str:
        # Of an item that it has just made or changed, a script seldom wants more than what identifies it.
        if not detail.words and self._tool.consequential and _is_one_item(self._result):
            detail = detail._replace(members=_MEMBERS_OF_A_WRITE)
        return self._type(self._result, detail, typed=bool(detail.words))

    def _parameters(self, detail: _Detail) -> list[Parameter]:
        required = [parameter for parameter in self._tool.parameters if parameter.required]
        optional = [parameter for parameter in self._tool.parameters if not parameter.required]
        optional.sort(key=lambda parameter: not self._is_wanted(parameter.name))
        return required + optional[: detail.optional]

    def _about(self, parameters: list[Parameter], detail: _Detail, length: int) -> str:
        lines = [shortened(_one_line(self._tool.description if detail.words else _summary(self._tool)), length)]
        if self._tool._is_paged:
            lines[0] = f"{lines[0].rstrip('.')}. Has .items()"
        for parameter in parameters:
            if detail.words and parameter.description:
                lines.append(f"{parameter.name}: {shortened(_one_line(parameter.description), detail.words)}")
        return "\n".join(lines)

    def _argument(self, parameter: Parameter, detail: _Detail) -> str:
        text = self._type(self._reader.argument(self._tool.name, parameter), detail, typed=True)
        if parameter.required:
            return f"{parameter.name}: {text}"
        # Most options are text, so a short signature states only the other types.
        return f"{parameter.name}=..." if text == "str" and not detail.words else f"{parameter.name}: {text}=..."

    def _type(self, shape: Shape, detail: _Detail, typed: bool, level: int = 0, depth: int = 0) -> str:
        if depth > _MAX_DEPTH:
            return "Any"
        options = options_of(shape)
        texts = [self._option(option, detail, typed, level, depth + 1) for option in options[: detail.choices]]
        if len(options) > detail.choices:
            texts.append("...")
        return "|".join(dict.fromkeys(texts))

    def _option(self, shape: Shape, detail: _Detail, typed: bool, level: int, depth: int) -> str:
        match shape:
            case Scalar(kind):
                return _SCALARS.get(kind, "bytes")
            case Values(_, choices):
                more = "|..." if len(choices) > detail.choices else ""
                return "|".join(shortened(repr(choice), 80) for choice in choices[: detail.choices]) + more
            case ListOf(item):
                return f"list[{self._type(item, detail, typed, level, depth)}]"
            case MapOf(member):
                return f"dict[str, {self._type(member, detail, typed, level, depth)}]"
            case Record() if level < len(detail.members):
                return self._record(shape, detail, typed, level, depth)
        return "dict"

    def _record(self, record: Record, detail: _Detail, typed: bool, level: int, depth: int) -> str:
        members = record.members
        if record not in self._ranked:
            self._ranked[record] = sorted(members, key=lambda member: self._rank(member, record))
        kept = self._ranked[record][: detail.members[level]]
        # In `{"total": 3, "items": [...]}` the items are the reply.
        is_wrapper = depth == 1 and _is_wrapper(record)
        texts: list[str] = []
        length = 0
        for member in kept:
            if length > self._room:  # It will not be used, and the rest could be exponentially long.
                break
            text = _key(member, record)
            if typed or _holds_objects(member.shape):
                text += f": {self._type(member.shape, detail, typed, level if is_wrapper else level + 1, depth)}"
            texts.append(text)
            length += len(text)
        if len(kept) < len(members):
            texts.append("...")
        return f"{{{', '.join(texts)}}}"

    def _rank(self, member: Member, record: Record) -> int:
        if record.reader.for_requests and member.required:
            return -1
        if member.key.lower() in _MAIN:
            return _MAIN.index(member.key.lower())
        if _BOILERPLATE.search(member.key):
            return len(_MAIN) + 3
        if self._is_wanted(member.key) or _USUAL.fullmatch(member.key):
            return len(_MAIN)
        is_flag = isinstance(member.shape, Scalar) and member.shape.kind == "boolean"
        return len(_MAIN) + (2 if is_flag else 1)

    def _is_wanted(self, name: str) -> bool:
        return not self._wanted.isdisjoint(_words(name))


def _key(member: Member, record: Record) -> str:
    is_optional = record.reader.for_requests and not member.required
    return visible(shortened(member.key, 80)) + ("?" if is_optional else "")


def _is_one_item(shape: Shape) -> bool:
    records = (option for option in options_of(shape) if isinstance(option, Record))
    return any(member.key == "id" for record in records for member in record.members)


def _is_wrapper(record: Record) -> bool:
    keys = [member.key for member in record.members]
    return (
        len(keys) <= _WRAPPER_MEMBERS and not {"name", "title", "user"} & set(keys) and not record.reader.for_requests
    )


def _holds_objects(shape: Shape) -> bool:
    return any(isinstance(option, Record | ListOf) for option in options_of(shape))


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)}


def _summary(tool: Tool) -> str:
    summary = tool.summary or tool.description
    return f"Deprecated. {summary}" if tool.deprecated and not summary.lower().startswith("deprecated") else summary


def _one_line(text: str) -> str:
    return " ".join(text[:4000].split())
