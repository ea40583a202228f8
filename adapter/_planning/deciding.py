"""From weighed calls to a plan. Here are the rules that hold whatever the network says."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from adapter._planning.plan import Plan, fields_to_change
from adapter._text import shortened

if TYPE_CHECKING:
    from adapter._planning.weighing import Call, Weighing

_CLEAR = 0.85
"""From this chance on, the tool is not in doubt, though its arguments may be."""

_MOST_ALTERNATIVES = 3


def decide(weighing: Weighing) -> Plan | None:
    """The plan, which asks nothing only if its call is likely to be right and accounts for all that was said."""
    calls = _allowed(weighing)
    if not calls:
        return None
    best, plan = calls[0], _plan_of(calls[0])
    if _may_not_be_ordered(best, weighing):
        return _unsure(calls)
    if not _is_clear(best, weighing):
        return _unsure(calls)
    if _is_sure(best, weighing) and not plan.unused:
        return plan
    return plan if plan.missing else _about_the_arguments(calls, plan)


def _about_the_arguments(calls: list[Call], plan: Plan) -> Plan | None:
    """For a tool that is clear, in a call that is not."""
    best = calls[0]
    if plan.unused or not plan.arguments:
        return _unsure(calls)
    if best.profile.removes:
        return _without_doubtful_argument(best, plan)
    doubtful = _doubtful_argument(best)
    if plan.tool.consequential or plan.arguments[doubtful] is not True or best.filling.certainty[doubtful] >= 0.8:
        return _unsure(calls)
    # A read without a doubtful flag shows too much at worst.
    wider = replace(_without_doubtful_argument(best, plan), _one_of=())
    return replace(wider, alternatives=[plan])


def _may_not_be_ordered(call: Call, weighing: Weighing) -> bool:
    if call.profile.removes and call.only_changes:
        return True
    return call.profile.tool.consequential and weighing.request < _CLEAR


def _is_clear(call: Call, weighing: Weighing) -> bool:
    """Whether no other tool comes near."""
    return call.chance >= _CLEAR * (1 - weighing.nothing) and call.chance > 0.5


def _is_sure(call: Call, weighing: Weighing) -> bool:
    # With another embedder, the network takes the 3 of "the 3 oldest" for an id too often to delete by it.
    is_trusted = weighing.knows_the_embedder or not call.profile.removes
    if is_trusted and call.confidence >= weighing.threshold:
        return True
    is_plain = call.is_literal and call.confidence >= 0.5
    return is_plain and min(call.filling.certainty.values(), default=1) >= _CLEAR


def _allowed(weighing: Weighing) -> list[Call]:
    """The calls that may be offered. What is likely no request gets no write, nor a read in place of one."""
    if weighing.nothing > weighing.refusal:
        return []
    if weighing.request >= 0.5:
        return weighing.calls
    if weighing.calls[0].profile.tool.consequential:
        return []
    return [call for call in weighing.calls if not call.profile.tool.consequential]


def _plan_of(call: Call) -> Plan:
    tool, filling = call.profile.tool, call.filling
    reason = f"{tool.name} fits the intent with a score of {call.chance:.2f}."
    if filling.unused:
        reason += f" Not used: {', '.join(f'“{shortened(words, 80)}”' for words in filling.unused)}."
    wanted = filling.unread or list(fields_to_change(tool, filling.arguments))
    one_of = [*(name for name in filling.likeliest if name in wanted), *wanted]
    return Plan(tool, filling.arguments, reason, unused=filling.unused, _one_of=tuple(dict.fromkeys(one_of)))


def _unsure(calls: list[Call]) -> Plan | None:
    """A plan with alternatives. A deletion may be among them, but does not lead."""
    best = calls[0]
    close = calls[:2] + [call for call in calls[2:] if call.chance > best.chance / 20]
    leader = next((call for call in calls if not call.profile.removes), None)
    if leader is None:
        return None
    plan = _plan_of(leader)
    alternatives = [_plan_of(call) for call in close if call is not leader]
    if alternatives:
        return replace(plan, alternatives=alternatives[:_MOST_ALTERNATIVES])
    return _only_choice(best, plan)


def _only_choice(call: Call, plan: Plan) -> Plan | None:
    """With no other tool to offer, the doubt has to show in the arguments."""
    if plan.missing:
        return plan
    if plan.arguments:
        return replace(plan, alternatives=[_without_doubtful_argument(call, plan)])
    if not (plan.unused or plan.tool.consequential):
        return plan
    return replace(plan, _one_of=tuple(call.filling.likeliest)) if call.filling.likeliest else None


def _doubtful_argument(call: Call) -> str:
    return min(call.filling.certainty, key=call.filling.certainty.__getitem__)


def _without_doubtful_argument(call: Call, plan: Plan) -> Plan:
    """The same plan, which asks for the argument that is least certain."""
    doubtful = _doubtful_argument(call)
    rest = {name: value for name, value in plan.arguments.items() if name != doubtful}
    reason = f"{plan.reason} The intent may mean {doubtful}={shortened(repr(plan.arguments[doubtful]), 80)}."
    return replace(plan, arguments=rest, reason=reason, _one_of=(doubtful,))
