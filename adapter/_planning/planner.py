"""The ActionPlanner: from what a user said to the one operation that does it, or to none."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING

from adapter._flow import Flow, adrive, blocking, drive
from adapter._fork import PerProcess
from adapter._models.chat_model import ChatModel
from adapter._models.embeddings.embedder import DEFAULT, Embedder, EmbedderChoice, resolve_embedder
from adapter._planning.by_model.prompts import planner_template
from adapter._planning.by_model.transcript import History, recent_turns
from adapter._planning.files import EXAMPLES_SHAPE, read_examples
from adapter._planning.plan import Plan, fields_to_change
from adapter._planning.search_tools import SearchToolset
from adapter._planning.searching import Candidate, clauses_of, merged, tools_named
from adapter._text import well_formed
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import ArgumentError, ModelError, UnknownTool

if TYPE_CHECKING:
    from adapter._planning.by_model.chooser import Chooser
    from adapter._planning.offline import OfflinePlanner


class ActionPlanner:
    """Turns what a user said into one call.

    The index of the tools is built on first use. A `ModelError` then says if the embedder cannot be had.

    Args:
        *plugins: The plugins, toolsets or tools to choose from.
        model: A chat model to choose the tool and fill its arguments. Without one, the planner works offline.
        prompt: Instructions for that model, in place of ours: a template's text, or the `Path` of its file.
        examples: Things that users say for a tool, by the tool's name. Or the path of a JSON or YAML file of them.
        embedder: What turns text into vectors: a model's name, a folder, a function, or `None` for keywords alone.
        shortlist: How many tools the chat model is shown.
        now: Gives the user's time, for words such as "tomorrow".

    Raises:
        ArgumentError: `examples` has the wrong shape.
        UnknownTool: `examples` names a tool that is not there.
        ModelError: `model` or `embedder` is of the wrong kind.
    """

    tools: Toolset
    """The tools that it chooses from."""
    model: ChatModel | None
    """The chat model, if it has one."""

    def __init__(
        self,
        *plugins: ToolSource,
        model: ChatModel | None = None,
        prompt: str | PathLike[str] | None = None,
        examples: Mapping[str, Iterable[str]] | str | PathLike[str] | None = None,
        embedder: EmbedderChoice = DEFAULT,
        shortlist: int = 20,
        now: Callable[[], datetime] = lambda: datetime.now().astimezone(),
    ) -> None:
        if model is not None and not hasattr(model, "_complete_flow"):
            example = f"ChatModel({model!r})" if isinstance(model, str) else 'ChatModel("NAME", client=...)'
            raise ModelError(f"model must be a ChatModel, such as {example}, and not a {type(model).__name__}")
        if shortlist < 1:
            raise ValueError(f"shortlist must be 1 or more, not {shortlist}")
        self.tools, self.model = Toolset(*plugins), model
        template = planner_template(prompt)
        self._chooser: Chooser | None = None
        if model:
            from adapter._planning.by_model import chooser

            self._chooser = chooser.Chooser(model, template)
        self._shortlist, self._now = shortlist, now
        examples = read_examples(examples) if isinstance(examples, str | PathLike) else examples
        self._examples = _by_tool(examples or {}, self.tools)
        self._index = _SharedIndex(list(self.tools), self._examples, resolve_embedder(embedder))
        self._numbered = dict(enumerate(self.tools))

    def __repr__(self) -> str:
        return f"<ActionPlanner over {len(self.tools)} tools>"

    def rank(self, intent: str, k: int = 10) -> list[Candidate]:
        """Return the likeliest tools for an intent, best first. No chat model is asked.

        Args:
            intent: What the user said.
            k: How many tools to return at most.

        Raises:
            ModelError: The embedder failed.
        """
        return drive(self._rank_flow(intent, k))

    async def arank(self, intent: str, k: int = 10) -> list[Candidate]:
        """The async twin of `rank`, with the same arguments and errors."""
        return await adrive(self._rank_flow(intent, k))

    def plan(self, intent: str, history: History | None = None) -> Plan | None:
        """Return the plan for an intent, or `None` when no operation fits. Nothing is run.

        Args:
            intent: What the user said.
            history: The earlier messages, in OpenAI's format or as a `ChatHistory`. Only a chat model reads them.

        Raises:
            ModelError: The embedder or the chat model failed.
        """
        return drive(self._plan_flow(intent, history))

    async def aplan(self, intent: str, history: History | None = None) -> Plan | None:
        """The async twin of `plan`, with the same arguments and errors."""
        return await adrive(self._plan_flow(intent, history))

    def with_plugins(self, *views: ToolSource) -> ActionPlanner:
        """Return a planner for other views of the same plugins, which shares this one's index.

        Args:
            *views: The plugins or tools as another user has them.
        """
        planner = copy.copy(self)
        planner.tools = Toolset(*views)
        numbers = [self._index.numbers.get(_identity(tool), -1) for tool in planner.tools]
        if -1 in numbers:
            planner._index = _SharedIndex(list(planner.tools), self._examples, self._index.embedder)
            numbers = list(range(len(numbers)))
        planner._numbered = dict(zip(numbers, planner.tools, strict=True))
        return planner

    def as_toolset(self, *, code: bool = False) -> Toolset:
        """Return two tools for a model that cannot be shown them all: `search_tools` and `call_tool`.

        Args:
            code: Give `run_code` in place of `call_tool`. The model then writes a Python script that calls many tools,
                and each write in it needs consent.

        Raises:
            MissingExtra: `code` is set, and the extra `code` is not installed.
        """
        return self._toolset_over(self.tools, code=code)

    def warm_up(self) -> None:
        """Load the embedder and build the index now, so that the first intent does not wait for them.

        Raises:
            ModelError: The embedder failed.
        """
        self._index.built().warm_up()

    def _toolset_over(self, view: Toolset, *, code: bool = False) -> Toolset:
        """`as_toolset` for a view with the same names, such as one user's."""
        if code:
            from adapter._code.tools import code_toolset

            return code_toolset(view, self._search_flow, described=self.tools)
        return SearchToolset(view, self._search_flow, described=self.tools)

    def _rank_flow(self, intent: str, k: int = 10) -> Flow[list[Candidate]]:
        if k < 0:
            raise ValueError(f"k must be 0 or more, not {k}")
        if not (k and self._numbered):
            return []
        found: list[Candidate] = yield blocking(self._ranked, _as_text(intent), k)
        return found

    def _search_flow(self, task: str, k: int) -> Flow[list[Candidate]]:
        """The tools for a task: those that it names, and then the best for the whole and for each step, in turn."""
        if not self._numbered:
            return []
        found: list[Candidate] = yield blocking(self._found, _as_text(task), k)
        return found

    def _plan_flow(self, intent: str, history: History | None = None) -> Flow[Plan | None]:
        intent = _as_text(intent)
        if not (self._numbered and intent.strip()):
            return None
        if self._chooser:
            return (yield from self._ask_model(self._chooser, intent, recent_turns(history)))
        plan: Plan | None = yield blocking(self._planned, intent)
        return plan

    def _ranked(self, intent: str, k: int) -> list[Candidate]:
        ranking = self._index.built().rank(intent, self._numbered, self._now().date())
        return [Candidate(self._numbered[number], chance) for number, chance in ranking[:k]]

    def _found(self, task: str, k: int) -> list[Candidate]:
        named = [Candidate(tool, 1.0) for tool in tools_named(task, self.tools)]
        rankings = []
        for text in (task, *clauses_of(task)):
            found = self._index.built().search(text, self._numbered, self._now().date(), k)
            rankings.append([Candidate(self._numbered[number], chance) for number, chance in found])
        return merged([[*named, *merged(rankings)]])[:k]

    def _planned(self, intent: str) -> Plan | None:
        return self._index.built().plan(intent, self._numbered, self._now().date())

    def _ask_model(self, chooser: Chooser, intent: str, turns: list[dict[str, str]]) -> Flow[Plan | None]:
        offered = self.tools
        if len(offered) > self._shortlist:
            offered = yield from self._shortlist_flow(intent, turns)
        turns = [*turns, {"role": "user", "content": intent}]
        plan = yield from chooser.choose_flow(offered, self._examples, turns, self._now())
        if plan is None:
            return None
        alternatives = []
        for each in plan.alternatives:
            alternatives.append(each if each.arguments else (yield blocking(self._filled, each, intent)))
        return replace(_asking_for_a_change(plan), alternatives=list(map(_asking_for_a_change, alternatives)))

    def _shortlist_flow(self, intent: str, turns: list[dict[str, str]]) -> Flow[Toolset]:
        # "And the other one too" names no tool, but what came before it does.
        earlier = " ".join(turn["content"][:300] for turn in turns[-3:][::-1])
        texts = [intent, f"{intent} {earlier}"] if earlier else [intent]
        rankings = []
        for text in texts:
            rankings.append((yield from self._rank_flow(text, self._shortlist)))
        return Toolset(each.tool for each in merged(rankings)[: self._shortlist])

    def _filled(self, plan: Plan, intent: str) -> Plan:
        from adapter._planning.offline import plain_arguments

        return replace(plan, arguments=plain_arguments(plan.tool, intent, self._now().date()))


class _SharedIndex:
    """The offline planner, built once by whichever thread needs it first."""

    def __init__(self, tools: list[Tool], examples: Mapping[str, Sequence[str]], embedder: Embedder | None) -> None:
        self.embedder = embedder
        self.numbers = {_identity(tool): number for number, tool in enumerate(tools)}
        self._tools, self._examples = tools, examples
        self._built: OfflinePlanner | None = None
        self._lock = PerProcess(threading.Lock)

    def built(self) -> OfflinePlanner:
        from adapter._planning.offline import OfflinePlanner

        with self._lock.get():
            if self._built is None:
                self._built = OfflinePlanner(self._tools, self._examples, self.embedder)
        return self._built


def _asking_for_a_change(plan: Plan) -> Plan:
    return replace(plan, _one_of=fields_to_change(plan.tool, plan.arguments))


def _identity(tool: Tool) -> tuple[object, ...]:
    return tool.plugin_name, tool.name, tool.method, tool.description


def _as_text(intent: str) -> str:
    if not isinstance(intent, str):
        raise TypeError(f"An intent is text, not {type(intent).__name__}")
    return well_formed(intent)


def tool_called(name: str, tools: Toolset) -> Tool:
    """The tool with this name, or else the only one with this `operationId`. Raises `UnknownTool`."""
    try:
        return tools[name]
    except UnknownTool:
        if len(found := [tool for tool in tools if tool.operation_id == name]) != 1:
            raise
        return found[0]


def _by_tool(examples: Mapping[str, Iterable[str]], tools: Toolset) -> dict[str, list[str]]:
    if not (isinstance(examples, Mapping) and all(isinstance(texts, Iterable) for texts in examples.values())):
        raise ArgumentError("ActionPlanner", [EXAMPLES_SHAPE])
    found: dict[str, list[str]] = {}
    for name, texts in examples.items():
        listed = map(_as_text, [texts] if isinstance(texts, str) else texts)
        found.setdefault(tool_called(name, tools).name, []).extend(filter(str.strip, listed))
    return found
