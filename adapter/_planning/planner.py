"""The ActionPlanner: from what a user said to the one operation that does it, or to none."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING

from adapter._flow import Flow, adrive, blocking, drive
from adapter._models.chat_model import ChatModel
from adapter._models.embeddings.embedder import DEFAULT, Embedder, EmbedderChoice, resolve_embedder
from adapter._planning.arguments.filling import certain_arguments
from adapter._planning.by_model.chooser import Chooser
from adapter._planning.by_model.prompts import planner_template
from adapter._planning.by_model.transcript import History, recent_turns
from adapter._planning.files import EXAMPLES_SHAPE, read_examples
from adapter._planning.plan import Plan, fields_to_change
from adapter._planning.ranking.negation import read_request
from adapter._planning.ranking.profile import profile_of
from adapter._planning.search_tools import SearchToolset
from adapter._text import well_formed
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import ArgumentError, ModelError, UnknownTool

if TYPE_CHECKING:
    from adapter._planning.ranking.ranker import Ranker, Ranking

SURE = 0.84
"""From this score on, a plan lists no alternatives."""

_MOST_ALTERNATIVES = 3
# Reading a tool's parameters converts their schemas, which takes too long for thousands of tools.
_MOST_READ_IN_DETAIL = 1000


@dataclass(frozen=True)
class Candidate:
    """`score` estimates the chance, from 0 to 1, that `tool` is the one that the intent asks for."""

    tool: Tool
    score: float


class ActionPlanner:
    """Chooses one operation of `plugins` (plugins, toolsets or tools) for an intent.

    Without `model` it ranks by `embedder` and keywords, and fills only the arguments that are certain. With one, the
    model chooses among the best `shortlist` tools, guided by `prompt`: a template's text, or the `Path` of its file.
    `examples` maps a tool's name to things that users say for it, or is a file that does. `now` gives the user's time.

    The index is built on first use, when a `ModelError` says if the embedder cannot be had.
    """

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
        self._chooser = Chooser(model, template) if model else None
        self._shortlist, self._now = shortlist, now
        examples = read_examples(examples) if isinstance(examples, str | PathLike) else examples
        self._examples = _by_tool(examples or {}, self.tools)
        self._index = _Index(list(self.tools), self._examples, resolve_embedder(embedder))
        self._numbered = dict(enumerate(self.tools))

    def __repr__(self) -> str:
        return f"<ActionPlanner over {len(self.tools)} tools>"

    def rank(self, intent: str, k: int = 10) -> list[Candidate]:
        """The `k` likeliest tools, best first. No chat model is asked."""
        return drive(self._rank_flow(intent, k))

    async def arank(self, intent: str, k: int = 10) -> list[Candidate]:
        return await adrive(self._rank_flow(intent, k))

    def plan(self, intent: str, history: History | None = None) -> Plan | None:
        """The plan for `intent`, or `None` when nothing fits. Nothing is run. Only a chat model reads `history`."""
        return drive(self._plan_flow(intent, history))

    async def aplan(self, intent: str, history: History | None = None) -> Plan | None:
        return await adrive(self._plan_flow(intent, history))

    def with_plugins(self, *views: ToolSource) -> ActionPlanner:
        """A planner for `views` of the same plugins, such as another user's, which shares this one's index."""
        planner = copy.copy(self)
        planner.tools = Toolset(*views)
        numbers = [self._index.numbers.get(_identity(tool), -1) for tool in planner.tools]
        if -1 in numbers:
            planner._index = _Index(list(planner.tools), self._examples, self._index.embedder)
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
        """Load the embedder and build the index now, so that the first intent does not wait for them."""
        self.rank("list", 1)

    def _toolset_over(self, view: Toolset, *, code: bool = False) -> Toolset:
        """`as_toolset` for a view with the same names, such as one user's."""
        if code:
            from adapter._code.tools import code_toolset

            return code_toolset(view, self._rank_flow)
        return SearchToolset(view, self._rank_flow, described=self.tools)

    def _rank_flow(self, intent: str, k: int = 10) -> Flow[list[Candidate]]:
        if k < 0:
            raise ValueError(f"k must be 0 or more, not {k}")
        if not (k and self._numbered):
            return []
        return self._candidates((yield blocking(self._index.rank, _as_text(intent), self._numbered, k)))

    def _plan_flow(self, intent: str, history: History | None = None) -> Flow[Plan | None]:
        intent = _as_text(intent)
        if not (self._numbered and intent.strip()):
            return None
        if self._chooser:
            return (yield from self._ask_model(self._chooser, intent, recent_turns(history)))
        plan: Plan | None = yield blocking(self._decide, intent)
        return plan

    def _decide(self, intent: str) -> Plan | None:
        request = read_request(intent)
        if not request.wanted:
            return None
        ranking = self._index.rank(request.wanted, self._numbered, 1 + _MOST_ALTERNATIVES)
        best, *others = self._candidates(ranking)
        if ranking.fit < 0.5 or request.forbids(best.tool):
            return None
        others = [each for each in others if not request.forbids(each.tool)]
        close = [] if best.score >= SURE else others[:1] + [each for each in others[1:] if each.score > best.score / 20]
        plan, *alternatives = (
            self._filled(
                each.tool, request.wanted, f"{each.tool.name} fits the intent with a score of {each.score:.2f}."
            )
            for each in (best, *close)
            if each.score > 0
        )
        return replace(plan, alternatives=alternatives)

    def _ask_model(self, chooser: Chooser, intent: str, turns: list[dict[str, str]]) -> Flow[Plan | None]:
        offered = self.tools
        if len(offered) > self._shortlist:
            # "And the other one too" names no tool, but what came before it does.
            earlier = " ".join(turn["content"][:300] for turn in turns[-3:][::-1])
            rankings = []
            for text in (intent, f"{intent} {earlier}".replace(":", " ")) if earlier else (intent,):
                rankings.append((yield from self._rank_flow(text, self._shortlist)))
            in_turn = {each.tool.name: each.tool for rank in zip(*rankings, strict=True) for each in rank}
            offered = Toolset(*list(in_turn.values())[: self._shortlist])
        turns = [*turns, {"role": "user", "content": intent}]
        plan = yield from chooser.choose_flow(offered, self._examples, turns, self._now())
        if plan is None:
            return None
        filled = [
            each if each.arguments else self._filled(each.tool, intent, each.reason) for each in plan.alternatives
        ]
        return replace(plan, alternatives=filled, _one_of=fields_to_change(plan.tool, plan.arguments))

    def _filled(self, tool: Tool, intent: str, reason: str) -> Plan:
        return Plan(tool, certain_arguments(tool, intent, self._now().date()), reason)

    def _candidates(self, ranking: Ranking) -> list[Candidate]:
        pairs = zip(ranking.numbers, ranking.chances, strict=True)
        return [Candidate(self._numbered[number], chance * ranking.fit) for number, chance in pairs]


class _Index:
    """The ranker, built once by whichever thread needs it first."""

    def __init__(self, tools: list[Tool], examples: Mapping[str, Sequence[str]], embedder: Embedder | None) -> None:
        self.embedder = embedder
        self.numbers = {_identity(tool): number for number, tool in enumerate(tools)}
        self._tools, self._examples = tools, examples
        self._ranker: Ranker | None = None
        self._lock = threading.Lock()

    def rank(self, intent: str, among: Iterable[int], count: int) -> Ranking:
        from adapter._planning.ranking.ranker import Ranker

        with self._lock:
            if self._ranker is None:
                detailed = len(self._tools) <= _MOST_READ_IN_DETAIL
                profiles = [
                    profile_of(tool, self._examples.get(tool.name, ()), with_parameters=detailed)
                    for tool in self._tools
                ]
                self._ranker = Ranker(profiles, self.embedder)
        return self._ranker.rank(intent, among, count)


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
