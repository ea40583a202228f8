"""Semantic Kernel's template syntax. A template is parsed once, so a value is never read as template."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from adapter.errors import PluginImportError

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_VALUE = rf"(?:\$\w++|{_QUOTED})"
_ARGUMENT = re.compile(rf"\s++(?:(\w++)\s*+=\s*+)?({_VALUE})", re.DOTALL)
_BLOCK = re.compile(
    rf"\{{\{{\s*+(?:(?P<value>{_VALUE})|(?P<function>[\w.-]++)(?P<arguments>(?:{_ARGUMENT.pattern})*))\s*+\}}\}}",
    re.DOTALL,
)
# In `{{{$x}}}` the outer braces are text.
_OPENING = re.compile(r"\{\{(?!\{)")
_MESSAGE_TAG = re.compile(
    r"""<message\s+role\s*=\s*["'](system|developer|user|assistant)["']\s*>|</message\s*>""", re.I
)


@dataclass(frozen=True)
class Variable:
    """`{{$name}}`. The name is kept in lower case."""

    name: str


@dataclass(frozen=True, eq=False)
class FunctionCall:
    """`{{plugin.function $first name='value'}}`. An argument without a name has the name `""`.

    Two that read alike are still two calls.
    """

    name: str
    arguments: tuple[tuple[str, str | Variable], ...]
    line: int

    @property
    def key(self) -> str:
        """One of the `keys_of` the function that it names."""
        return self.name.replace("-", "_").lower()


def keys_of(plugin: str, function: str) -> list[str]:
    """What a template may call a function, in lower case. A plugin called `TODO list` is written `TODO_list`."""
    return [re.sub(r"[^\w.]+", "_", name).lower() for name in (f"{plugin}.{function}", function)]


class Template:
    """`text`, parsed. A block that cannot be understood raises `PluginImportError`, naming `source` and the line."""

    def __init__(self, text: str, source: str = "the template") -> None:
        self.source = source
        self.parts = list(_parse(text, source))
        self.calls = [part for part in self.parts if isinstance(part, FunctionCall)]

    @property
    def variables(self) -> list[str]:
        """The variables that it reads, in order of first use."""
        values: list[str | Variable] = []
        for part in self.parts:
            if isinstance(part, FunctionCall):
                values += dict(part.arguments).values()
            else:
                values.append(part)
        return list(dict.fromkeys(value.name for value in values if isinstance(value, Variable)))

    def render(self, variables: Mapping[str, str]) -> str:
        """The text of a template that calls nothing."""
        return "".join(_filled(part, variables, {}) for part in self.parts)

    def messages(self, variables: Mapping[str, str], results: Mapping[FunctionCall, str]) -> list[dict[str, str]]:
        """One user message, unless the template's own text has `<message role="...">` tags. A value's tags are text."""
        sections: list[tuple[str, list[str]]] = [("user", [])]
        for part in self.parts:
            if not isinstance(part, str):
                sections[-1][1].append(_filled(part, variables, results))
                continue
            first, *rest = _MESSAGE_TAG.split(part)
            sections[-1][1].append(first)
            for role, text in zip(rest[::2], rest[1::2], strict=True):
                sections.append(((role or "user").lower(), [text]))  # A closing tag has no role.
        messages = [(role, "".join(pieces)) for role, pieces in sections]
        if len(messages) > 1:
            messages = [(role, text.strip()) for role, text in messages if text.strip()]
        return [{"role": role, "content": text} for role, text in messages]


def _filled(
    part: str | Variable | FunctionCall, variables: Mapping[str, str], results: Mapping[FunctionCall, str]
) -> str:
    return results[part] if isinstance(part, FunctionCall) else value_of(part, variables)


def value_of(value: str | Variable, variables: Mapping[str, str]) -> str:
    return variables[value.name] if isinstance(value, Variable) else value


def as_text(value: Any) -> str:
    """A JSON value as it stands in a text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def bundled(name: str, /, **variables: str) -> str:
    """One of the package's own prompts, filled in."""
    return _bundled_template(name).render(variables).strip()


@cache
def _bundled_template(name: str) -> Template:
    return Template(files(__package__).joinpath("texts", f"{name}.txt").read_text("utf-8"), name)


def _parse(text: str, source: str) -> Iterator[str | Variable | FunctionCall]:
    position, line = 0, 1
    while opening := _OPENING.search(text, position):
        line += text.count("\n", position, opening.start())
        block = _BLOCK.match(text, opening.start())
        if not block:
            shown = text[opening.start() : opening.start() + 40].partition("\n")[0]
            advice = 'write {{$variable}} or {{plugin.function $variable}}, and {{"{{"}} for two plain braces'
            raise PluginImportError(source, f"cannot understand {shown!r}: {advice}", line=line)
        yield text[position : opening.start()]
        if block["value"]:
            yield _value(block["value"])
        else:
            arguments = tuple((name, _value(value)) for name, value in _ARGUMENT.findall(block["arguments"]))
            if any(not name for name, _ in arguments[1:]):
                raise PluginImportError(source, "only a call's first argument may go without a name", line=line)
            yield FunctionCall(block["function"], arguments, line)
        position, line = block.end(), line + block[0].count("\n")
    yield text[position:]


def _value(written: str) -> str | Variable:
    if written.startswith("$"):
        return Variable(written[1:].lower())
    return re.sub(r"""\\(["'\\])""", r"\1", written[1:-1])
