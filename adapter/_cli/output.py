"""Writing to a terminal. Whatever a plugin, a server or a model wrote stays text there."""

import re
import shutil
import signal
import sys
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from adapter._files import replacing
from adapter._text import visible
from adapter._tools.tool import ToolCall
from adapter._wire.json_text import write_json
from adapter.errors import AdapterError, APIError, ArgumentError, ConsentRequired

# Escape sequences, what reorders text, and what UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_AS_OPTIONS = {
    "give base_url": "give --base-url",
    "give it as base_url": "give it as --base-url",
    "check base_url": "check --model-url",
    "that base_url": "that --model-url",
    "address: base_url": "address: --model-url",
    "server's base_url": "server's --model-url",
    "headers=": "--header",
    "credentials={NAME: secret}": "--credential NAME=VARIABLE",
    "credentials=ANONYMOUS": "--anonymous",
    "a wider folder as root": "a wider folder as --root",
    "Limits.timeout": "--timeout",
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


class _OutputFile(click.Path):
    """A file to write. `-` means stdout, and so is the same as naming none."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return None if value == "-" else super().convert(value, param, ctx)


OUTPUT_FILE = _OutputFile(dir_okay=False, writable=True, path_type=Path)


def safe(text: object) -> str:
    """Text with its control characters spelled out. Line breaks and tabs stay."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return safe(" ".join(str(text).split()))


def say(text: object = "", **style: Any) -> None:
    """A result, on stdout. `style` is for `click.style`."""
    click.secho(safe(text), **style)


def note(text: object = "", **style: Any) -> None:
    """Anything that is not a result, on stderr."""
    click.secho(safe(text), err=True, **style)


def print_json(value: Any) -> None:
    say(write_json(value, indent=2))


def print_result(value: Any) -> None:
    """What a tool returned. Text and bytes go into a file or a pipe exactly as they came."""
    if isinstance(value, bytes) and sys.stdout.isatty():
        note(f"{len(value):,} bytes of binary data: redirect the output to a file to keep them.")
    elif isinstance(value, bytes):
        click.echo(value, nl=False)
    elif isinstance(value, str) and not sys.stdout.isatty():
        click.echo(value.encode(errors="replace"), nl=False)
    elif isinstance(value, str):
        say(value)
    elif value is not None:
        print_json(value)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns, one line to a row. On a terminal the last column is cut to fit."""
    cells = [[one_line(cell) for cell in row] for row in [headings, *rows]]
    # One very long cell should not push every other row's columns off the screen.
    widths = [min(max(map(_width, column)), 48) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10**6
    lines = []
    for row in cells:
        start = "".join(
            cell + " " * (max(width - _width(cell), 0) + 2) for cell, width in zip(row[:-1], widths, strict=False)
        )
        lines.append((start + _cut(row[-1], max(room - _width(start), 12))).rstrip())
    click.secho(lines[0], bold=True)
    if lines[1:]:
        click.echo("\n".join(lines[1:]))


def show_exactly(text: str, **style: Any) -> None:
    """Text that a person must judge, on stderr, with each invisible character spelled out."""
    note("\n".join(visible(line) for line in text.split("\n")), **style)


@contextmanager
def saving(path: str | Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` whole or not at all. A failure to write it ends the command."""
    try:
        with _unwinding_when_killed(), replacing(path) as file:
            yield file
    except OSError as error:
        raise click.ClickException(safe(f"Cannot write {path}: {error.strerror or error}")) from error


@contextmanager
def _unwinding_when_killed() -> Iterator[None]:
    """By default SIGTERM ends Python on the spot, which would leave half a download in a hidden file."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def ask_consent(call: ToolCall) -> bool:
    """Show the exact request, and ask."""
    show_exactly(call.preview(), fg="yellow")
    return click.confirm(f"Run {safe(call.tool.name)}?", default=False, err=True)


def warn_of_stopped_write(tool: str) -> None:
    note(f"\n{tool} may have taken effect: check before you repeat it.", fg="yellow", nl=False)


def explained(error: AdapterError) -> str:
    """An error's message, in the command line's terms."""
    notes = getattr(error, "__notes__", ())
    text = " ".join([str(error), *notes])
    if isinstance(error, ArgumentError) and notes:
        text = f"{error}. Expected {'; '.join(notes)}"
    if isinstance(error, ConsentRequired) and not error.declined:
        text = f"{error.call} needs consent"
    if isinstance(error, APIError):  # The server's own words stay as they are.
        return safe(text)
    return in_options(text)


def in_options(text: str) -> str:
    """A message with the command line's options in place of Python's arguments."""
    for in_code, as_option in _AS_OPTIONS.items():
        text = text.replace(in_code, as_option)
    return safe(text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text if not unicodedata.combining(c))


def _cut(text: str, room: int) -> str:
    if _width(text) <= room:
        return text
    text = text[: room - 1]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"
