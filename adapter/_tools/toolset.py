"""A set of tools: choosing among them, describing them to a model, and running what the model asks for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol, TypeAlias, runtime_checkable

from adapter._flow import Flow, adrive, drive
from adapter._spec.document import Json
from adapter._spec.names import identifier, unique
from adapter._tools.call_log import log_call
from adapter._tools.consent import approved
from adapter._tools.definitions.providers import definitions
from adapter._tools.results.errors import error_result
from adapter._tools.results.result import Result
from adapter._tools.selection import Globs, Selector, conditions, labels_of, mistakes_in
from adapter._tools.suggestions import hint_for
from adapter._tools.tool import Approve, Arguments, Tool, ToolCall, Wrapper
from adapter.errors import AdapterError, ArgumentError, ConsentRequired, NeedsEventLoop, UnknownTool, did_you_mean
from adapter.limits import Limits

_NAMES_IN_REPR = 8


@runtime_checkable
class HasTools(Protocol):
    @property
    def tools(self) -> Toolset: ...


ToolSource: TypeAlias = "HasTools | Tool | Iterable[Tool]"


class Toolset:
    """A set of tools, which can be described to a model and can run the calls that the model chooses.

    Iterate over it for the tools, or index it by name. It never changes: each method that alters it returns a new one.

    Args:
        *sources: Plugins, toolsets and tools. Names that clash get their plugin's name in front.
    """

    def __init__(self, *sources: ToolSource) -> None:
        self._tools: Mapping[str, Tool] = _named_apart([tool for source in sources for tool in _tools_of(source)])

    def __len__(self) -> int:
        return len(self._tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __contains__(self, name: object) -> bool:
        return (name.name if isinstance(name, Tool) else name) in self._tools

    def __getitem__(self, name: str) -> Tool:
        """The tool of this name. Raises `UnknownTool`, which is a `KeyError`."""
        if not isinstance(name, str) or name not in self._tools:
            asked = str(name)[:200]
            raise UnknownTool(asked, self._tools, hint_for(asked, self._tools))
        return self._tools[name]

    def __repr__(self) -> str:
        names = self.names
        shown = names if len(names) <= _NAMES_IN_REPR else [*names[:_NAMES_IN_REPR], "…"]
        return f"<Toolset of {len(names)}: {', '.join(shown)}>"

    @property
    def names(self) -> list[str]:
        """The tools' names, in order."""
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
        deprecated: bool | None = None,
    ) -> Toolset:
        """The tools that meet every condition. A condition is a glob, a compiled regular expression, or a list of them.

        Args:
            include: Keeps the tools whose name, `operationId` or path matches, or for which a function returns true.
            exclude: Drops them.
            name: The same as `include`.
            tag: Matches any of a tool's tags.
            method: Matches the HTTP method.
            path: Matches the path, as the description writes it.
            deprecated: False drops the deprecated tools, and True keeps only those.

        Raises:
            ArgumentError: A glob matches nothing, and looks like a mistake.
        """
        labels = labels_of(self)
        mistakes = mistakes_in(exclude, labels)
        for selector in (include, name, path):
            mistakes += mistakes_in(selector, labels, exact=False)
        if mistakes:
            raise ArgumentError("filter", mistakes)
        tests = list(conditions((include, name), exclude, tag, method, path, deprecated))
        return Toolset(tool for tool in self if all(test(tool) for test in tests))

    def bind(self, /, **values: Any) -> Toolset:
        """A set in which each tool that has one of these arguments has it fixed, and hidden from a model.

        Raises:
            ArgumentError: No tool has the argument, or the value does not fit it.
        """
        for name, value in values.items():
            holder = next((tool for tool in self if tool._named(name)), None)
            if holder is None:
                known = {parameter.name for tool in self for parameter in tool.parameters}
                raise ArgumentError("bind", [f"no tool has the argument {name!r}{did_you_mean(name, known)}"])
            holder.bind(**{name: value})
        return self.map(lambda tool: tool._bound_where_known(values))

    def rename(self, names: Mapping[str, str]) -> Toolset:
        """A set in which these tools have new names. Raises `ArgumentError` for a name that is unknown or taken."""
        renamed = {old: self[old].renamed(new) for old, new in names.items()}
        tools = [renamed.get(tool.name, tool) for tool in self]
        if clashes := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
            raise ArgumentError("rename", [f"two tools would be called {name!r}" for name in clashes])
        return Toolset(tools)

    def describe(self, descriptions: Mapping[str, str]) -> Toolset:
        """A set in which these tools have new descriptions. Raises `UnknownTool`."""
        described = {name: self[name].renamed(description=text) for name, text in descriptions.items()}
        return Toolset(described.get(tool.name, tool) for tool in self)

    def wrap(self, wrapper: Wrapper) -> Toolset:
        """A set whose every call goes through `wrapper(call, proceed)`, as for logging or caching. See `Tool.wrap`."""
        return self.map(lambda tool: tool.wrap(wrapper))

    def map(self, change: Callable[[Tool], Tool]) -> Toolset:
        """A set that applies `change`, which must keep the name, to each tool when it is first used."""
        view = Toolset()
        view._tools = _Changed(self._tools, change)
        return view

    def to_openai(self, *, strict: bool = False) -> list[Any]:
        """Definitions for OpenAI's Chat Completions. With `strict`, each tool that can be strict is."""
        return definitions(self, "openai", strict=strict)

    def to_openai_responses(self, *, strict: bool = False, defer_loading: bool = False) -> list[Any]:
        """Definitions for OpenAI's Responses.

        Args:
            strict: Make each tool strict that can be.
            defer_loading: Let OpenAI search the tools, and load only those that it needs. Its search tool is added.
        """
        return definitions(self, "openai-responses", strict=strict, defer_loading=defer_loading)

    def to_anthropic(self, *, defer_loading: bool = False) -> list[Any]:
        """Definitions for Anthropic's Messages.

        Args:
            defer_loading: Let Anthropic search the tools, and load only those that it needs. Its search tool is added.
        """
        return definitions(self, "anthropic", defer_loading=defer_loading)

    def to_gemini(self) -> list[Any]:
        """Function declarations, for Gemini's `Tool(function_declarations=...)`."""
        return definitions(self, "gemini")

    def to_gemini_interactions(self) -> list[Any]:
        """Definitions for Gemini's Interactions API, to pass as `tools=`."""
        return definitions(self, "gemini-interactions")

    def dispatch(self, name: str, arguments: Arguments = None, *, approve: Approve | None = None) -> str:
        """Run a model's call, and return the text for the model: the result, or an error that it can act on.

        Args:
            name: The tool that the model named.
            arguments: Its arguments, as a mapping or as JSON text.
            approve: Gets each call that needs consent, and returns True to let it run.

        Raises:
            ConsentRequired: The call needs consent, and there is no `approve`.
        """
        return drive(self._dispatch_flow(name, arguments, approve)).text

    async def adispatch(self, name: str, arguments: Arguments = None, *, approve: Approve | None = None) -> str:
        """`dispatch`, from async code. `approve` may be async too."""
        return (await adrive(self._dispatch_flow(name, arguments, approve))).text

    def dispatch_calls(self, calls: Any, *, approve: Approve | None = None) -> list[Any]:
        """Run a model's calls in order, and return the messages to append to the conversation.

        Args:
            calls: A reply, a message or a list of calls, from the SDK of OpenAI, Anthropic or Gemini.
            approve: Gets each call that needs consent, and returns True to let it run.

        Raises:
            ConsentRequired: A call needs consent, and there is no `approve`. None of the calls has run.
            ArgumentError: `calls` is nothing that these SDKs return.
            ModelError: The reply hit its token limit inside a call. None of the calls has run.
        """
        return drive(self._dispatch_calls(calls, approve))

    async def adispatch_calls(self, calls: Any, *, approve: Approve | None = None) -> list[Any]:
        """`dispatch_calls`, from async code. `approve` may be async too."""
        return await adrive(self._dispatch_calls(calls, approve))

    def call_for(self, name: str, arguments: Arguments, id: str = "") -> ToolCall:
        """The call that a model means, checked but not run. Raises `ArgumentError`."""
        from adapter._tools.resuming import call_from_model

        return call_from_model(self[name], arguments, id)._real()

    def _dispatch_flow(self, name: str, arguments: Arguments, approve: Approve | None, id: str = "") -> Flow[Result]:
        """`dispatch`, with all that a result holds beside its text."""
        from adapter._tools.dispatch import answer_flow, refusal

        limit = (self._tools[name].limits if isinstance(name, str) and name in self else Limits).max_result_chars
        try:
            call = self.call_for(name, arguments, id)
            if call.tool._asks_for_itself:
                return (yield from call.tool._answer_flow(call, approve))
            call = yield from approved(call, approve)
        except ConsentRequired as error:
            if not error.declined:
                raise
            return error_result(error, limit)
        except NeedsEventLoop:
            raise
        except AdapterError as error:
            return refusal(name, error, limit)
        return (yield from answer_flow(call))

    def _dispatch_calls(self, calls: Any, approve: Approve | None) -> Flow[list[Json]]:
        from adapter._tools.definitions.model_calls import read_calls
        from adapter._tools.definitions.result_messages import reply_messages

        asked = read_calls(calls)
        if approve is None:
            for call in asked:
                self._refuse_a_write(call.name, call.arguments, call.id or "")
        answered = []
        for call in asked:
            answered.append((call, (yield from self._dispatch_flow(call.name, call.arguments, approve, call.id or ""))))
        return reply_messages(answered)

    def _refuse_a_write(self, name: str, arguments: Arguments, id: str) -> None:
        with suppress(ArgumentError):
            meant = self.call_for(name, arguments, id)
            if meant.consequential:
                log_call(meant.tool.name, "asked")
                raise ConsentRequired(meant)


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
