"""`adapter test`."""

import sys
import textwrap
from typing import IO, TYPE_CHECKING, Any

import click

from adapter import Plugin
from adapter._cli.output import json_option, note, print_json, say
from adapter._cli.sources import Opener, source_options
from adapter._spec.keywords import as_type, types_of

if TYPE_CHECKING:
    from adapter.testing import Outcome

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


@click.command()
@click.argument("source")
@click.option("--allow-writes", is_flag=True, help="Create items, and change and delete those.")
@click.option("--value", "values", metavar="NAME=VALUE", multiple=True, help="Use this wherever the argument occurs.")
@click.option("--junit", type=click.File("wb", lazy=False), metavar="FILE", help="Write JUnit XML too; - for stdout.")
@json_option
@source_options
def command(
    source: str, allow_writes: bool, values: tuple[str, ...], junit: IO[bytes] | None, as_json: bool, opener: Opener
) -> None:
    """Hold the running server of SOURCE to its description.

    Each operation gets its examples, a least and a full request, boundary values, invalid requests and, if it is
    secured, a call without its credential. One that cannot be tried is skipped, and does not fail the run.
    """
    from adapter.testing import contract_cases
    from adapter.testing._live import reports

    xml_only = junit is not None and junit is sys.stdout.buffer
    if xml_only and as_json:
        raise click.UsageError("--json and --junit cannot both go to stdout.")
    plugin = opener.open(source)
    outcomes = []
    for case in contract_cases(plugin, allow_writes=allow_writes, values=_read_values(plugin, values)):
        outcomes.append(case.outcome())
        if not as_json and not xml_only:
            _print_outcome(outcomes[-1])
    totals = reports.totals(outcomes)
    if junit:
        junit.write(reports.as_junit(plugin.name, outcomes))
    if as_json:
        print_json(reports.as_json(outcomes))
    elif not xml_only:
        say(
            "\n{passed} passed, {failed} failed, {skipped} skipped, in {requests} requests.".format(**totals), bold=True
        )
    if not allow_writes and any("writes are not allowed" in outcome.reason for outcome in outcomes):
        note("To try the operations that write, give --allow-writes.", dim=True)
    click.get_current_context().exit(1 if totals["failed"] else 0)


def _read_values(plugin: Plugin, pairs: tuple[str, ...]) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name:
            raise click.UsageError(f"{pair!r} is not NAME=VALUE.")
        schemas = (tool.schemas.resolve(parameter.schema) for tool in plugin.tools for parameter in tool._named(name))
        values[name] = as_type(text, types_of(next(schemas, {})))
    return values


def _print_outcome(outcome: "Outcome") -> None:
    route = " ".join(f"{outcome.method} {outcome.path}".split())
    say(f"{outcome.status.upper():8}{outcome.name}  {route}", fg=_COLOURS[outcome.status])
    for detail in (*filter(None, [outcome.reason]), *outcome.failures, *(f"note: {text}" for text in outcome.notes)):
        say(textwrap.indent(str(detail), " " * 8))
