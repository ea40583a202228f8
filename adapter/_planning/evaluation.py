"""Scores a planner on intents whose right operation is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from adapter._planning.by_model.answer import UnusableAnswer
from adapter._planning.files import Case
from adapter._planning.planner import ActionPlanner, tool_called

MEASURES = {
    "right": "the right operation, or rightly none",
    "top_1": "ranked first",
    "top_5": "ranked in the first 5",
    "top_10": "ranked in the first 10",
    "sure": "planned with no alternatives",
    "right_when_sure": "right, of those",
    "wrongly_refused": "refused, where an operation fits",
    "rightly_refused": "refused, where none fits",
}

_DEPTHS = (1, 5, 10)


@dataclass(frozen=True)
class Outcome:
    """What the planner made of one case. `None` stands for "nothing fits"."""

    intent: str
    expected: str | None
    chosen: str | None
    sure: bool
    """An operation was chosen with no alternatives."""
    place: int | None
    """Where the ranking put the expected operation, counted from 1, if it is among the first ten."""
    error: str | None = None
    """Why the chat model's answer could not be used."""

    @property
    def right(self) -> bool:
        return self.chosen == self.expected and not self.error

    def marks(self, *, ranked: bool) -> dict[str, bool]:
        """Whether this case meets each measure that bears on it."""
        marks = {"right": self.right, "sure": self.sure}
        if self.sure:
            marks["right_when_sure"] = self.right
        if not self.expected:
            marks["rightly_refused"] = self.right
        elif not self.error:
            marks["wrongly_refused"] = self.chosen is None
        if self.expected and ranked:
            marks |= {f"top_{depth}": 0 < (self.place or 0) <= depth for depth in _DEPTHS}
        return marks


@dataclass(frozen=True)
class Confusion:
    expected: str | None
    chosen: str | None
    intents: list[str]


@dataclass(frozen=True)
class Evaluation:
    outcomes: list[Outcome]
    ranked: bool

    @property
    def scores(self) -> dict[str, tuple[int, int]]:
        """Each measure as (hits, out of). One that no case bears on is left out."""
        marks = defaultdict(list)
        for outcome in self.outcomes:
            for name, met in outcome.marks(ranked=self.ranked).items():
                marks[name].append(met)
        return {name: (sum(marks[name]), len(marks[name])) for name in MEASURES if marks[name]}

    @property
    def confusions(self) -> list[Confusion]:
        """The mistakes by kind, commonest first."""
        intents = defaultdict(list)
        for each in self.outcomes:
            if not (each.right or each.error):
                intents[each.expected, each.chosen].append(each.intent)
        return sorted((Confusion(*pair, texts) for pair, texts in intents.items()), key=lambda c: -len(c.intents))


def evaluate(planner: ActionPlanner, cases: Iterable[Case]) -> Evaluation:
    """Plan each case, and run none. Raises `UnknownTool` at the start for an operation that the planner lacks."""
    from tqdm import tqdm

    named = [(case.intent, case.operation and tool_called(case.operation, planner.tools).name) for case in cases]
    progress = tqdm(named, desc="Planning", unit=" cases", delay=2, leave=False, disable=None)
    return Evaluation([_outcome(planner, *case) for case in progress], ranked=planner.model is None)


def _outcome(planner: ActionPlanner, intent: str, expected: str | None) -> Outcome:
    try:
        plan = planner.plan(intent)
    except UnusableAnswer as error:
        return Outcome(intent, expected, None, False, None, str(error))
    names = [each.tool.name for each in planner.rank(intent, _DEPTHS[-1])] if expected and not planner.model else []
    place = names.index(expected) + 1 if expected and expected in names else None
    return Outcome(intent, expected, plan.tool.name if plan else None, bool(plan and not plan.alternatives), place)
