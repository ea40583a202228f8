"""`adapter stubs`."""

from pathlib import Path

import click

from adapter._cli.output import OUTPUT_FILE, note, saving
from adapter._cli.sources import Opener, source_options
from adapter.typed.stubs import MARK, stub_module


@click.command()
@click.argument("source")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Write this .py file, in place of stdout.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 unless --output is up to date.")
@source_options
def command(source: str, output: Path | None, check: bool, opener: Opener) -> None:
    """Write a Python module with a typed function for each tool of SOURCE, for editors and type checkers.

    Import the plugin as usual, and pass it to the module's functions() or async_functions().
    """
    if check and output is None:
        raise click.UsageError("--check needs the file's name in --output.")
    tools = opener.open(source).tools
    module = stub_module(tools)
    if output is None:
        click.echo(module.encode(), nl=False)  # Python reads source as UTF-8, whatever the terminal's encoding.
        return
    try:
        former = output.read_text("utf-8-sig", errors="replace") if output.is_file() else ""
    except OSError as error:
        raise click.FileError(str(output), error.strerror) from error
    name = click.format_filename(output)
    if check:
        if former != module:
            raise click.ClickException(f"{name} is out of date: run this without --check.")
        return
    if former.strip() and not former.startswith(MARK):
        raise click.ClickException(f"{name} was not written by this command, so it is left as it is.")
    with saving(output) as file:
        file.write(module.encode())
    note(f"Wrote {len(tools):,} functions to {output}.")
