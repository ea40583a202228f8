"""`adapter test`."""

import gc
import os
import signal
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from adapter import Plugin
from adapter._cli.call import split_pair
from adapter._cli.check import baseline_options, open_baseline, settle_baseline
from adapter._cli.output import json_option, note, one_line, print_json, saving, say
from adapter._cli.sources import Opener, source_options
from adapter._spec.keywords import as_type
from adapter._tools.values import kinds_of

if TYPE_CHECKING:
    from adapter.testing import ContractCase, Outcome
    from adapter.testing._live.run import Run

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}
_NAMES_SHOWN = 5
_STDOUT = "-"
_GRACE_SECONDS = 3


@click.command()
@click.argument("source")
@click.option("--allow-writes", is_flag=True, help="Create items, and change and delete those.")
@click.option("--strict", is_flag=True, help="Fail on advice too, such as a refusal that is not declared.")
@click.option("--value", "values", metavar="NAME=VALUE", multiple=True, help="Use this wherever the argument occurs.")
@click.option("--junit", metavar="FILE", help="Write JUnit XML too; - for stdout.")
@baseline_options
@json_option
@source_options
def command(
    source: str,
    allow_writes: bool,
    strict: bool,
    values: tuple[str, ...],
    junit: str | None,
    baseline_file: str | None,
    update_baseline: bool,
    as_json: bool,
    opener: Opener,
) -> None:
    """Hold the running server of SOURCE to its description.

    Each operation gets its examples, a least and a full request, boundary values, invalid requests and, if it is
    secured, a call without its credential. One that cannot be tried is skipped, and does not fail the run.
    """
    from adapter.testing._live import reports
    from adapter.testing._live.cases import cases_for
    from adapter.testing._live.run import Run

    if junit is not None:
        _check_junit_target(junit, as_json)
    run = Run(allow_writes, strict, open_baseline(baseline_file, update_baseline, "test"))
    run.share_listings()
    plugins = opener.open_all([source])
    cases = cases_for(plugins, run, _read_values(plugins, values))
    _announce_servers(cases, allow_writes)
    is_for_people = not as_json and junit != _STDOUT
    outcomes = _run_cases(cases, run, is_for_people)
    if as_json:
        print_json(reports.as_json(outcomes))
    elif is_for_people:
        _print_summary(outcomes)
    _hint_at_options(outcomes)
    if junit is not None:
        _write_junit(junit, reports.as_junit(", ".join(plugin.name for plugin in plugins), outcomes))
    settle_baseline(run.baseline, update_baseline, run.found)
    has_failed = any(outcome.failures for outcome in outcomes)
    click.get_current_context().exit(1 if has_failed and not update_baseline else 0)


def _check_junit_target(path: str, as_json: bool) -> None:
    """Before the run, so that a slip costs neither a file nor the wait."""
    if path == _STDOUT:
        if as_json:
            raise click.UsageError("--json and --junit cannot both go to stdout.")
        return
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise click.UsageError(f"--junit needs a file in a folder that exists, not {path!r}.")
    if os.path.isfile(path) and not _is_report(path):
        raise click.UsageError(f"--junit would overwrite {path!r}, which is no test report. Give it another file.")


def _is_report(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            start = file.read(4096)
    except OSError as error:
        raise click.FileError(path, error.strerror) from error
    is_placeholder = not start or (path.lower().endswith(".xml") and b"<" not in start)
    return is_placeholder or b"<testsuite" in start


def _write_junit(path: str, report: bytes) -> None:
    if path == _STDOUT:
        click.echo(report, nl=False)
        return
    with saving(path) as file:
        file.write(report)


def _read_values(plugins: Sequence[Plugin], pairs: tuple[str, ...]) -> dict[str, Any]:
    return {name: as_type(text, _types_of_argument(plugins, name)) for name, text in map(split_pair, pairs)}


def _types_of_argument(plugins: Sequence[Plugin], name: str) -> list[str]:
    for plugin in plugins:
        for tool in plugin.tools:
            for parameter in tool._named(name):
                return sorted(kinds_of(parameter.schema, tool.schemas))
    return []


def _announce_servers(cases: Sequence["ContractCase"], allow_writes: bool) -> None:
    from adapter.testing._live.resources.permissions import server_of, unnamed_server_of

    for server, tool in {server_of(case.tool): case.tool for case in cases}.items():
        if unnamed_server_of(tool):
            limit = " Nothing is written there." if allow_writes else ""
            advice = "To choose the server, give --base-url."
            note(
                f"The description sends calls to {one_line(server)}, which you did not name.{limit} {advice}",
                fg="yellow",
            )
        elif "://" in server:
            note(f"Testing {one_line(server)}", dim=True)


def _run_cases(cases: Sequence["ContractCase"], run: "Run", print_each: bool) -> list["Outcome"]:
    outcomes = []
    gc.freeze()  # Or each collection would go through the whole description again.
    try:
        with _stopping_cleanly(run):
            for case in cases:
                outcomes.append(case.outcome())
                if print_each:
                    _print_outcome(outcomes[-1])
    finally:
        gc.unfreeze()
        if run.left_behind:
            note("\nLeft behind on the server:", fg="yellow", bold=True)
            note("\n".join(f"  {one_line(name)}" for name in run.left_behind))
    return outcomes


@contextmanager
def _stopping_cleanly(run: "Run") -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal let the running test delete its items before the command ends."""

    def stop(number: int, frame: object) -> None:
        if hasattr(signal, "SIGALRM"):  # A write that hangs must not keep the other items from being deleted.
            previous.setdefault(signal.SIGALRM, signal.signal(signal.SIGALRM, lambda *_: run.stop_waiting()))
            signal.alarm(_GRACE_SECONDS)
        run.interrupt(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number))

    previous: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) is not signal.SIG_IGN:
                previous[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        if getattr(signal, "SIGALRM", None) in previous:
            signal.alarm(0)
        for number, handler in previous.items():
            signal.signal(number, handler)


def _print_outcome(outcome: "Outcome") -> None:
    route = one_line(f"{outcome.method} {outcome.path}")
    say(f"{outcome.status.upper():8}{outcome.name}  {route}", fg=_COLOURS[outcome.status])
    details = [outcome.reason, *map(str, outcome.failures), *(f"note: {text}" for text in outcome.notes)]
    if text := "\n".join(filter(None, details)):
        say(textwrap.indent(text, " " * 8))


def _print_summary(outcomes: Sequence["Outcome"]) -> None:
    from adapter.testing._live import reports

    for advice, names in reports.shared_advice(outcomes).items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        say(f"\nadvice: {advice}", fg="yellow")
        say(f"  in {', '.join(names[:_NAMES_SHOWN])}{more}")
    summary = "\n{passed} passed, {failed} failed, {skipped} skipped, in {requests} requests."
    if accepted := sum(len(outcome.accepted) for outcome in outcomes):
        summary += f" Accepted by the baseline: {accepted:,}."
    say(summary.format(**reports.totals(outcomes)), bold=True)


def _hint_at_options(outcomes: Sequence["Outcome"]) -> None:
    from adapter.testing._live.operation_test import NEEDS_CREDENTIAL
    from adapter.testing._live.resources.permissions import WRITES_NOT_ALLOWED

    if any(outcome.reason.startswith(NEEDS_CREDENTIAL) for outcome in outcomes):
        note("To try the operations that need a credential, give --credential.", dim=True)
    if any(outcome.reason == WRITES_NOT_ALLOWED for outcome in outcomes):
        note("To try the operations that write, give --allow-writes.", dim=True)
