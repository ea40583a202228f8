"""A script's text: parsed, searched for its calls of tools, and reworded where the sandbox lacks a common idiom."""

from __future__ import annotations

import ast
import builtins
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from adapter._text import well_formed
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError

MAX_LENGTH = 100_000
WALKS = ("items", "pages")
_BUILTINS = frozenset(dir(builtins))
_PLAIN_NUMBER = re.compile(r"-?\d*\.\d*")
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)
# No tool's name starts with two underscores.
_HOST_FUNCTION = re.compile(r"(?:__(call|items|pages)_)?(\w+)")


class Target(NamedTuple):
    """What a script calls: a tool itself, or its `items` or `pages`."""

    tool: Tool
    walk: str | None = None


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def target_of(function: str, tools: Toolset) -> Target | None:
    """The target behind a name that `Source.runnable` has the sandbox call."""
    found = _HOST_FUNCTION.fullmatch(function)
    if found is None or found[2] not in tools:
        return None
    return Target(tools[found[2]], found[1] if found[1] in WALKS else None)


def normalized(code: str) -> str:
    """The script whose lines are counted: without a Markdown fence, a byte order mark or a common indent."""
    code = well_formed(code).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    fenced = _FENCED.fullmatch(code)
    if fenced:
        code = fenced[1]
    # Without an indent to remove, dedent would still empty the blank lines inside strings.
    return textwrap.dedent(code) if code.lstrip("\n")[:1] in " \t" else code


class Source:
    """A parsed script. Raises `ArgumentError` if it is not Python."""

    def __init__(self, code: str, tools: Toolset) -> None:
        if len(code) > MAX_LENGTH:
            raise ArgumentError("run_code", [f"the script is longer than {MAX_LENGTH:,} characters"])
        try:
            self.nodes = list(ast.walk(ast.parse(code)))
        except SyntaxError as error:
            hint = " (inside an f-string, use the other kind of quotes)" if error.msg.startswith("f-string") else ""
            raise ArgumentError("run_code", [f"line {error.lineno or 1}: SyntaxError: {error.msg}{hint}"]) from None
        except (ValueError, RecursionError, MemoryError):
            raise ArgumentError("run_code", ["the script is nested too deeply, or is not text"]) from None
        self.tools, self._bytes = tools, code.encode()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._bytes.split(b"\n"))]
        self.bindings = Counter(filter(None, map(_bound_name, self.nodes)))
        """How many places give each of the script's own names a value."""
        self._used = {node.id for node in self.nodes if isinstance(node, ast.Name)}

    def calls(self) -> Iterator[tuple[ast.Call, Target]]:
        """Each place that calls a tool by its name."""
        for node in self.nodes:
            if isinstance(node, ast.Call) and (target := self._target(node)):
                yield node, target

    def free_names(self) -> Iterator[ast.Name]:
        """Each use of a name that is neither the script's own nor built in."""
        for node in self.nodes:
            if isinstance(node, ast.Name) and node.id not in self.bindings and node.id not in _BUILTINS:
                yield node

    def imports(self) -> dict[str, int]:
        """The line of each module that is imported and used. One directly under `try` may be done without."""
        optional = {statement for node in self.nodes if isinstance(node, ast.Try) for statement in node.body}
        lines: dict[str, int] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom) and node not in optional and not self._is_unused(node):
                lines |= dict.fromkeys(_modules_of(node), node.lineno)
        return lines

    def runnable(self) -> str:
        """The text for the sandbox. Every line keeps its number."""
        # `return` goes in front of any other edit at its place, as the sort is stable.
        edits = [_Edit(self._start(last), self._start(last), "return ") for last in _last_expressions(self.nodes[0])]
        edits += [edit for call, _ in self.calls() for edit in self._argument_edits(call)]
        edits += [edit for node in self.nodes for edit in self._edits(node) + self._statement_edits(node)]
        pieces, position = [], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            line_breaks = "\\\n" * self._bytes.count(b"\n", start, end)
            pieces += [self._bytes[position:start].decode(), text, line_breaks]
            position = end
        ending = "\nresult" if self._ends_on_result else ""
        return "".join([*pieces, self._bytes[position:].decode(), ending])

    @property
    def has_value(self) -> bool:
        """Whether it ends on an expression, so that `None` is its answer rather than the lack of one."""
        return self._ends_on_result or any(_last_expressions(self.nodes[0]))

    @property
    def _ends_on_result(self) -> bool:
        match self.nodes[0]:
            case ast.Module([*_, ast.Assign([ast.Name("result")])]):
                return True
        return False

    def _argument_edits(self, call: ast.Call) -> Iterator[_Edit]:
        """The sandbox would hand a range or a dict's view to the host as text, and would round a long number."""
        for value in (value for keyword in call.keywords for value in _written_out(keyword.value)):
            match value:
                case ast.Call(ast.Name("range") | ast.Attribute(_, "keys" | "values")):
                    yield from self._around(value, "[*", "]")
                case ast.Constant(float(number)) | ast.UnaryOp(ast.USub(), ast.Constant(float(number))):
                    written = self._bytes[self._start(value) : self._end(value)].decode()
                    if _PLAIN_NUMBER.fullmatch(written) and Decimal(written.lstrip("-")) != Decimal(repr(number)):
                        yield from self._around(value, "__Decimal('", "')")

    def _around(self, node: ast.expr, before: str, after: str) -> list[_Edit]:
        start, end = self._start(node), self._end(node)
        return [_Edit(start, start, before), _Edit(end, end, after)]

    def _is_unused(self, node: ast.Import | ast.ImportFrom) -> bool:
        return "*" not in self.bindings and self._used.isdisjoint(map(_bound_name, node.names))

    def _target(self, call: ast.Call) -> Target | None:
        match call.func:
            # An API may have an operation called `list`. Python's own is not called with keywords alone.
            case ast.Name(name) if name in _BUILTINS and call.args:
                return None
            case ast.Name(name) if self._is_tool(name):
                return Target(self.tools[name])
            case ast.Attribute(ast.Name(name), walk) if walk in WALKS and self._is_tool(name):
                return Target(self.tools[name], walk)
        return None

    def _is_tool(self, name: str) -> bool:
        return name in self.tools and name not in self.bindings

    def _edits(self, node: ast.AST) -> list[_Edit]:
        match node:
            case ast.Call(function) if target := self._target(node):
                name = f"__{target.walk or 'call'}_{target.tool.name}"
                return [_Edit(self._start(function), self._end(function), name)]
            case ast.Await(ast.Call() as call) if self._target(call):
                rest = self._bytes[self._start(node) + len("await") : self._end(node)]
                return [_Edit(self._start(node), self._end(node) - len(rest.lstrip()), "")]
            # The sandbox makes a list of a generator expression, and `next` takes no list.
            case ast.Call(ast.Name("next"), [ast.GeneratorExp() as generator, *_]):
                return self._around(generator, "(iter", ")")
            case ast.Call(ast.Name("next"), [ast.Call() as items, *_]):
                return self._around(items, "iter(", ")")
            case ast.Call(ast.Attribute(ast.Name("asyncio"), "gather") as function):
                return [_Edit(self._start(function), self._end(function), "__gather")]
        return []

    def _statement_edits(self, node: ast.AST) -> list[_Edit]:
        match node:
            case ast.Import() | ast.ImportFrom() if self._is_unused(node):
                return [_Edit(self._start(node), self._end(node), "("), _Edit(self._end(node), self._end(node), ")")]
            case ast.Delete([ast.Subscript(holder, key) as item]) if not isinstance(key, ast.Slice):
                bracket = self._bytes.index(b"[", self._end(holder))
                return [
                    _Edit(self._start(node), self._start(item), ""),
                    _Edit(bracket, bracket + 1, ".pop(("),
                    _Edit(self._end(item) - 1, self._end(node), "))"),
                ]
            case ast.Delete([ast.Name(name)]):
                return [_Edit(self._start(node), self._end(node), f"{name} = None")]
        return []

    def _start(self, node: ast.expr | ast.stmt) -> int:
        return self._line_starts[node.lineno - 1] + node.col_offset

    def _end(self, node: ast.expr | ast.stmt) -> int:
        return self._line_starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)


def _modules_of(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module] if node.module and node.module != "__future__" else []


def _written_out(node: ast.expr) -> Iterator[ast.expr]:
    """An expression, or else the values in the list or dict that it spells out."""
    if not isinstance(node, ast.Dict | ast.List):
        yield node
        return
    for part in node.values if isinstance(node, ast.Dict) else node.elts:
        yield from _written_out(part)


def _last_expressions(root: ast.AST) -> Iterator[ast.Expr]:
    """The expressions that a script may end on, inside a closing `if` or `try` too."""
    waiting = [root]
    while waiting:
        match waiting.pop():
            case ast.Expr() as expression:
                yield expression
            case ast.Module(body):
                waiting += body[-1:]
            case ast.If(_, body, orelse):
                waiting += body[-1:] + orelse[-1:]
            case ast.Try(body, handlers, orelse):
                waiting += [(orelse or body)[-1], *(handler.body[-1] for handler in handlers)]


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name
        case ast.alias(name, other_name):
            return other_name or name.partition(".")[0]
    # Functions, classes, `except ... as`, type parameters and the patterns of `match`.
    return getattr(node, "name", None) or getattr(node, "rest", None)
