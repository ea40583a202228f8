"""`adapter eval`."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from adapter import ActionPlanner
from adapter._cli.output import json_option, note, one_line, print_json, print_table, say
from adapter._cli.plan import FILE, planner_options
from adapter._planning.evaluation import MEASURES, Evaluation, evaluate
from adapter._planning.files import read_cases

_NOTHING = "(nothing)"


@click.command()
@planner_options
@click.option("--cases", type=FILE, required=True, help="JSON, YAML, JSON Lines or CSV, with intent and operation.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="Exit with 1 if fewer decisions than this are right.",
)
@json_option
def command(planner: ActionPlanner, cases: Path, fail_under: float, as_json: bool) -> None:
    """Score the planner on your own intents, and show which operations it confuses. Nothing is called.

    A case is {"intent": "show my list", "operation": "getTodos"}. The operation is null where nothing fits.
    """
    evaluation = evaluate(planner, read_cases(cases))
    if as_json:
        print_json(
            {
                "scores": {name: {"hits": hits, "of": total} for name, (hits, total) in evaluation.scores.items()},
                "confusions": [asdict(confusion) for confusion in evaluation.confusions],
                "cases": [asdict(outcome) | {"right": outcome.right} for outcome in evaluation.outcomes],
            }
        )
    else:
        _print_report(evaluation)
    hits, total = evaluation.scores["right"]
    if 100 * hits < fail_under * total:
        note(f"{hits / total:.1%} of the decisions are right, which is under {fail_under:g}%.")
        sys.exit(1)


def _print_report(evaluation: Evaluation) -> None:
    scores = evaluation.scores.items()
    rows = [(MEASURES[name], f"{hits / total:.1%}", f"{hits} of {total}") for name, (hits, total) in scores]
    print_table(("Measure", "Share", "Cases"), rows)
    if confusions := evaluation.confusions:
        say()
        print_table(
            ("Expected", "Chosen", "Cases", "For example"),
            [(c.expected or _NOTHING, c.chosen or _NOTHING, len(c.intents), c.intents[0]) for c in confusions],
        )
        note("\nSay in each description what sets the operation apart, in your users' words, or give --examples.")
    for outcome in evaluation.outcomes:
        if outcome.error:
            note(one_line(f"{outcome.intent!r}: {outcome.error}"), fg="red")
