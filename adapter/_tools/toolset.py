"""A set of tools: choosing among them, describing them to a model, and running what the model asks for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol, TypeAlias, runtime_checkable

from adapter._flow import Flow, adrive, drive
from adapter._spec.document import Json
from adapter._spec.names import identifier, unique
from adapter._tools.consent import Approve, approved
from adapter._tools.definitions.model_calls import Answer, read_calls, reply_messages
from adapter._tools.definitions.providers import definitions
from adapter._tools.results.shaping import error_text, result_for_model
from adapter._tools.selection import Globs, Selector, as_list, as_predicate, labels_of, matches, mistakes_in
from adapter._tools.tool import Tool, ToolCall
from adapter.errors import AdapterError, ArgumentError, ConsentRequired, NeedsEventLoop, UnknownTool, did_you_mean
from adapter.limits import Limits

Arguments: TypeAlias = Mapping[str, Any] | str | None


@runtime_checkable
class HasTools(Protocol):
    @property
    def tools(self) -> Toolset: ...


ToolSource: TypeAlias = "HasTools | Tool | Iterable[Tool]"


class Toolset:
    """The tools of these plugins, toolsets and tools. Names that clash get their plugin's name in front."""

    def __init__(self, *sources: ToolSource) -> None:
        self._tools: Mapping[str, Tool] = _named_apart([tool for source in sources for tool in _tools_of(source)])

    def __len__(self) -> int:
        return len(self._tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __contains__(self, name: object) -> bool:
        return (name.name if isinstance(name, Tool) else name) in self._tools

    def __getitem__(self, name: str) -> Tool:
        if not isinstance(name, str) or name not in self._tools:
            raise UnknownTool(str(name)[:200], self._tools)
        return self._tools[name]

    def __repr__(self) -> str:
        names = self.names
        return f"<Toolset of {len(names)}: {', '.join(names[:8])}{', …' * (len(names) > 8)}>"

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    def filter(
        self,
        include: Selector | None = None,
        *,
        exclude: Selector | None = None,
        name: Globs | None = None,
        tag: Globs | None = None,
        method: Globs | None = None,
        path: Globs | None = None,
    ) -> Toolset:
        """The tools that meet every condition. Each is a glob or several; `include` and `exclude` may be predicates."""
        labels = labels_of(self)
        mistakes = [
            *mistakes_in(exclude, labels),
            *(m for s in (include, name, path) for m in mistakes_in(s, labels, exact=False)),
        ]
        if mistakes:
            raise ArgumentError("filter", mistakes)
        tests = [as_predicate(selector) for selector in (include, name) if selector is not None]
        if exclude is not None:
            excluded = as_predicate(exclude)
            tests.append(lambda tool: not excluded(tool))
        if tag is not None:
            tags = as_list(tag)
            tests.append(lambda tool: matches(tool.tags, tags))
        if method is not None:
            methods = [glob.upper() if isinstance(glob, str) else glob for glob in as_list(method)]
            tests.append(lambda tool: matches([tool.method], methods))
        if path is not None:
            paths = as_list(path)
            tests.append(lambda tool: matches([tool.path], paths))
        return Toolset(tool for tool in self if all(test(tool) for test in tests))

    def bind(self, /, **values: Any) -> Toolset:
        """A view in which each tool that has one of these arguments has it fixed, and hidden from a model."""
        for name, value in values.items():
            holder = next((tool for tool in self if tool._named(name)), None)
            if holder is None:
                known = {parameter.name for tool in self for parameter in tool.parameters}
                raise ArgumentError("bind", [f"no tool has the argument {name!r}{did_you_mean(name, known)}"])
            holder.bind(**{name: value})
        return self.map(lambda tool: tool.bind(**{name: value for name, value in values.items() if tool._named(name)}))

    def rename(self, names: Mapping[str, str]) -> Toolset:
        """A set in which these tools have new names."""
        renamed = {old: self[old].renamed(new) for old, new in names.items()}
        tools = [renamed.get(tool.name, tool) for tool in self]
        if clashes := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
            raise ArgumentError("rename", [f"two tools would be called {name!r}" for name in clashes])
        return Toolset(tools)

    def describe(self, descriptions: Mapping[str, str]) -> Toolset:
        """A set in which these tools have new descriptions."""
        described = {name: self[name].renamed(description=text) for name, text in descriptions.items()}
        return Toolset(described.get(tool.name, tool) for tool in self)

    def map(self, change: Callable[[Tool], Tool]) -> Toolset:
        """A view that applies `change`, which must keep the name, to each tool when it is first used."""
        view = Toolset()
        view._tools = _Changed(self._tools, change)
        return view

    def to_openai(self, *, strict: bool = False) -> list[Any]:
        """Definitions for Chat Completions. With `strict`, each tool that can be strict is."""
        return definitions(self, "openai", strict=strict)

    def to_openai_responses(self, *, strict: bool = False) -> list[Any]:
        return definitions(self, "openai-responses", strict=strict)

    def to_anthropic(self) -> list[Any]:
        return definitions(self, "anthropic")

    def to_gemini(self) -> list[Any]:
        """Function declarations, for `Tool(function_declarations=...)`."""
        return definitions(self, "gemini")

    def dispatch(self, name: str, arguments: Arguments = None, *, approve: Approve | None = None) -> str:
        """Run a model's call, and return the text for the model: the result, or an error that it can act on.

        Raises `ConsentRequired` for a consequential tool when there is no `approve`.
        """
        return drive(self._dispatch_flow(name, arguments, approve)).text

    async def adispatch(self, name: str, arguments: Arguments = None, *, approve: Approve | None = None) -> str:
        return (await adrive(self._dispatch_flow(name, arguments, approve))).text

    def dispatch_calls(self, calls: Any, *, approve: Approve | None = None) -> list[Any]:
        """Run the calls in an SDK's reply, message or list of calls, in order. Returns the messages to append.

        With no `approve`, a consequential call raises `ConsentRequired` before any of them runs.
        """
        return drive(self._dispatch_calls(calls, approve))

    async def adispatch_calls(self, calls: Any, *, approve: Approve | None = None) -> list[Any]:
        return await adrive(self._dispatch_calls(calls, approve))

    def call_for(self, name: str, arguments: Arguments, id: str = "") -> ToolCall:
        """The call that a model means, checked but not run. Raises `ArgumentError`."""
        tool = self[name]
        return ToolCall(tool, tool._from_model(arguments), id)._real()

    def _dispatch_flow(self, name: str, arguments: Arguments, approve: Approve | None, id: str = "") -> Flow[Answer]:
        """`dispatch`, whose result also says whether the call failed."""
        limit = (self._tools[name].limits if isinstance(name, str) and name in self else Limits()).max_result_chars
        try:
            call = yield from approved(self.call_for(name, arguments, id), approve)
            return Answer((yield from result_for_model(call)).text)
        except AdapterError as error:
            if isinstance(error, NeedsEventLoop) or (isinstance(error, ConsentRequired) and not error.declined):
                raise
            return Answer(error_text(error, limit), failed=True)

    def _dispatch_calls(self, calls: Any, approve: Approve | None) -> Flow[list[Json]]:
        asked = read_calls(calls)
        for call in asked if approve is None else ():
            with suppress(ArgumentError):
                if (meant := self.call_for(call.name, call.arguments, call.id or "")).consequential:
                    raise ConsentRequired(meant)
        answered = []
        for call in asked:
            answered.append((call, (yield from self._dispatch_flow(call.name, call.arguments, approve, call.id or ""))))
        return reply_messages(answered)


class _Changed(Mapping[str, Tool]):
    """A view of 10,000 tools for each user must cost nothing until a tool is used."""

    def __init__(self, tools: Mapping[str, Tool], change: Callable[[Tool], Tool]) -> None:
        self._tools, self._change = tools, change
        self._made: dict[str, Tool] = {}

    def __getitem__(self, name: str) -> Tool:
        return self._made.get(name) or self._made.setdefault(name, self._change(self._tools[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)


def _tools_of(source: Any) -> Iterator[Tool]:
    if isinstance(source, Tool):
        yield source
    elif isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping):
        for member in source:
            yield from (member,) if isinstance(member, Tool) else _tools_of(member)
    elif isinstance(getattr(source, "tools", None), Toolset):
        yield from source.tools
    else:
        hint = ": wrap functions with Plugin.from_functions" if callable(source) else ""
        raise ArgumentError("Toolset", [f"a {type(source).__name__} is no plugin, toolset or tool{hint}"])


def _named_apart(tools: list[Tool]) -> dict[str, Tool]:
    named = {tool.name: tool for tool in tools}
    if len(named) == len(tools):
        return named
    tools = list({id(tool): tool for tool in tools}.values())
    counts = Counter(tool.name for tool in tools)
    taken = {name for name, count in counts.items() if count == 1}
    named = {}
    for tool in tools:
        if counts[tool.name] > 1:
            tool = tool._replace(
                name=unique(identifier(f"{identifier(tool.plugin_name)}_{tool.name}".lstrip("_"), "tool"), taken)
            )
            taken.add(tool.name)
        named[tool.name] = tool
    return named
