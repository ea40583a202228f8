"""`adapter check`."""

import os
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from adapter import Plugin
from adapter._cli.output import json_option, one_line, print_json, say
from adapter._cli.sources import Opener, source_options
from adapter._flow import Flow, blocking, drive

if TYPE_CHECKING:
    from adapter.testing import Finding

_FORMAT_VERSION = 1
_SHOWN_OF_A_KIND = 20


@click.command()
@click.argument("source")
@click.option("--all", "show_all", is_flag=True, help=f"Show more than {_SHOWN_OF_A_KIND} findings of one kind.")
@click.option("--no-advice", is_flag=True, help="Show only errors.")
@json_option
@source_options
def command(source: str, show_all: bool, no_advice: bool, as_json: bool, opener: Opener) -> None:
    """Find faults in the manifest and description of SOURCE. No operation is called.

    Errors break a standard or can never work, and fail the check. Advice does not.
    """
    from adapter.testing._lint.review import review_flow

    def opening() -> Flow[Plugin]:
        plugin: Plugin = yield blocking(opener.open, source)
        return plugin

    review = drive(review_flow(opening()))
    findings = review.errors if no_advice else list(review)
    errors, advice = len(review.errors), len(review.advice)
    if as_json:
        listed = [asdict(finding) for finding in findings]
        print_json({"version": _FORMAT_VERSION, "errors": errors, "advice": advice, "findings": listed})
    else:
        hidden = _print_findings(findings, len(findings) if show_all else _SHOWN_OF_A_KIND)
        more = f" {hidden:,} more of the same kinds are shown with --all." if hidden else ""
        say(f"{errors:,} error{'s' * (errors != 1)}, {advice:,} piece{'s' * (advice != 1)} of advice.{more}", bold=True)
    click.get_current_context().exit(0 if review.ok else 1)


def _print_findings(findings: list["Finding"], most_of_a_kind: int) -> int:
    """Returns how many were left out."""
    kinds: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        kinds[finding.rule, finding.fix] += 1
        if kinds[finding.rule, finding.fix] <= most_of_a_kind:
            place = finding.place.removeprefix(os.getcwd() + os.sep)
            say(f"{finding.level}: {one_line(place)}", fg="red" if finding.level == "error" else "yellow")
            say(f"  {one_line(finding.message)}\n  fix: {one_line(finding.fix)}\n")
    return sum(max(count - most_of_a_kind, 0) for count in kinds.values())
