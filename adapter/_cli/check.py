"""`adapter check`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from adapter import Plugin
from adapter._cli.output import json_option, note, one_line, print_json, say
from adapter._cli.sources import Opener, source_options
from adapter._flow import Flow, blocking, drive

if TYPE_CHECKING:
    from adapter.testing import Finding, Review
    from adapter.testing._baseline import Baseline, Section

_FORMAT_VERSION = 1
_SHOWN_OF_A_GROUP = {"error": 20, "advice": 4}


def baseline_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options with which a command accepts known findings."""
    update = click.option("--update-baseline", is_flag=True, help="Accept all that is found now, and save it there.")
    read = click.option(
        "--baseline", "baseline_file", metavar="FILE", help="Fail only on what this file does not list."
    )
    return read(update(command))


def open_baseline(path: str | None, update: bool, section: "Section") -> "Baseline | None":
    from adapter.testing._baseline import Baseline

    if path is None and update:
        raise click.UsageError("--update-baseline needs --baseline FILE.")
    return None if path is None else Baseline(path, section, may_be_new=update)


def settle_baseline(baseline: "Baseline | None", update: bool, found: Mapping[str, Iterable[str]]) -> None:
    """Save what was found, or say if the file has fallen behind."""
    if baseline is None:
        return
    if update:
        baseline.save(found)
        note(f"The baseline now accepts {_counted(sum(len(set(each)) for each in found.values()), 'finding')}.")
    elif gone := baseline.count_gone(found):
        note(f"Mended since the baseline: {_counted(gone, 'finding')}. To take them out, give --update-baseline.")


@click.command()
@click.argument("source")
@click.option("--all", "show_all", is_flag=True, help="Show every place of a finding that repeats.")
@click.option("--no-advice", is_flag=True, help="Show only errors.")
@baseline_options
@json_option
@source_options
def command(
    source: str,
    show_all: bool,
    no_advice: bool,
    baseline_file: str | None,
    update_baseline: bool,
    as_json: bool,
    opener: Opener,
) -> None:
    """Find faults in the manifest and description of SOURCE. No operation is called.

    Errors break a standard or can never work, and fail the check. Advice does not.
    """
    from adapter.testing._lint.findings import as_baseline, without_accepted
    from adapter.testing._lint.review import review_flow

    def opening() -> Flow[list[Plugin]]:
        plugins: list[Plugin] = yield blocking(opener.open_all, [source])
        return plugins

    baseline = open_baseline(baseline_file, update_baseline, "check")
    whole = drive(review_flow(opening()))
    review = without_accepted(whole, baseline)
    if as_json:
        _print_json(review, no_advice)
    else:
        _print_review(review, no_advice, show_all)
    is_readable = all(finding.rule != "unreadable" for finding in whole)
    if baseline and is_readable:
        settle_baseline(baseline, update_baseline, {**dict.fromkeys(baseline.accepted, ()), **as_baseline(whole)})
    click.get_current_context().exit(0 if review.ok or (update_baseline and is_readable) else 1)


def _print_json(review: "Review", no_advice: bool) -> None:
    counts = {"errors": len(review.errors), "advice": len(review.advice), "accepted": len(review.accepted)}
    findings = review.errors if no_advice else review.findings
    print_json({"version": _FORMAT_VERSION, **counts, "findings": [asdict(finding) for finding in findings]})


def _print_review(review: "Review", no_advice: bool, show_all: bool) -> None:
    for group in review.groups:
        if group[0].level == "error" or not no_advice:
            _print_group(group, len(group) if show_all else _SHOWN_OF_A_GROUP[group[0].level])
    summary = f"{_counted(len(review.errors), 'error')}, {_counted(len(review.advice), 'piece')} of advice."
    if review.accepted:
        summary += f" Accepted by the baseline: {len(review.accepted):,}."
    say(summary, bold=True)


def _print_group(group: list["Finding"], most: int) -> None:
    first = group[0]
    say(f"{first.level}: {_place(first)}", fg="red" if first.level == "error" else "yellow")
    say(f"  {one_line(first.message)}\n  fix: {one_line(first.fix)}")
    for finding in group[1:most]:
        say(f"  also: {_place(finding)}")
        if finding.message != first.message:
            say(f"    {one_line(finding.message)}")
    if len(group) > most:
        say(f"  and {len(group) - most:,} more like it, which --all shows")
    say()


def _place(finding: "Finding") -> str:
    return one_line(finding.place.removeprefix(os.getcwd() + os.sep))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
