"""`adapter examples`."""

import sys
from pathlib import Path

import click

from adapter import ChatModel, ModelError, Tool, Toolset
from adapter._cli.models import model_options
from adapter._cli.output import OUTPUT_FILE, note, saving, say
from adapter._cli.sources import Opener, source_options
from adapter._flow import drive
from adapter._planning.by_model.teaching import examples_flow
from adapter._planning.files import examples_as_json, read_examples


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--output",
    "-o",
    type=OUTPUT_FILE,
    help="The file to write. Tools that already have examples in it keep them.",
)
@click.option("--count", type=click.IntRange(1, 50), default=8, show_default=True, help="Examples for each tool.")
@click.option("--language", "languages", metavar="NAME", multiple=True, help="A language that your users write in.")
@model_options(required=True)
@source_options
def command(
    sources: tuple[str, ...],
    output: Path | None,
    count: int,
    languages: tuple[str, ...],
    model: ChatModel,
    opener: Opener,
) -> None:
    """Have a chat model write what users might say for each tool, with one request a tool.

    Give the file to `adapter plan --examples` or ActionPlanner(examples=...), which then need no chat model.
    """
    if output and output.suffix.lower() in (".yaml", ".yml"):
        raise click.UsageError("--output writes JSON: give a name that ends in .json.")
    tools = list(Toolset(*opener.open_all(sources)))
    examples = _already_in(output) if output else {}
    try:
        failed = _write_examples(model, tools, examples, count, languages, output)
    finally:
        if examples and not output:
            say(examples_as_json(examples))
    if failed:
        note(f"No examples for {', '.join(failed)}. With --output, a second run asks only for these.")
        sys.exit(1)


def _already_in(file: Path) -> dict[str, list[str]]:
    examples = read_examples(file) if file.is_file() and file.stat().st_size else {}
    _save(file, examples)  # A file that cannot be written should show before any request is paid for.
    return examples


def _write_examples(
    model: ChatModel,
    tools: list[Tool],
    examples: dict[str, list[str]],
    count: int,
    languages: tuple[str, ...],
    output: Path | None,
) -> list[str]:
    """Add to `examples` those of each tool that has none. Returns the names of the tools for which that failed."""
    wanted = [tool for tool in tools if not examples.get(tool.name)]
    failed: list[str] = []
    for number, tool in enumerate(wanted, 1):
        note(f"{number}/{len(wanted)} {tool.name}", dim=True)
        try:
            examples[tool.name] = drive(examples_flow(model, tool, tools, count, languages))
        except ModelError as error:
            # One tool may be too hard for the model, but an endpoint's fault would only repeat itself.
            if error.status or error.__cause__ or (len(failed) == 2 and number == 3):
                raise
            note(error, fg="red")
            failed.append(tool.name)
        if output:
            _save(output, examples)
    return failed


def _save(file: Path, examples: dict[str, list[str]]) -> None:
    with saving(file) as opened:
        opened.write(f"{examples_as_json(examples)}\n".encode(errors="replace"))
