"""`adapter call`."""

import base64
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import click

from adapter import HttpTool, LimitExceeded, ServerEvent, Tool
from adapter._cli.output import (
    OUTPUT_FILE,
    json_option,
    note,
    print_json,
    print_result,
    saving,
    say,
    warn_of_stopped_write,
)
from adapter._cli.sources import Opener, source_options
from adapter._flow import iterate
from adapter._net.messages import Deadline, RawResponse
from adapter._spec.model import Parameter, is_json, is_text
from adapter._tools.values import kinds_of
from adapter._wire.json_text import read_json, write_json
from adapter._wire.replies import decode

_WORTH_A_BAR = 2**20


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = f"An argument of the tool is given as {error.option_name.lstrip('-')}=VALUE, with no dashes."
            raise click.UsageError(f"{error.format_message()}\n{hint}", ctx) from error


@click.command(cls=_Command)
@click.argument("source")
@click.argument("name", metavar="TOOL")
@click.argument("pairs", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Print the request, without secrets, and send nothing.")
@click.option("--items", is_flag=True, help="Print every item of every page, as JSON lines.")
@click.option("--pages", is_flag=True, help="Print each page.")
@click.option("--stream", is_flag=True, help="Print events, JSON lines or bytes as they arrive.")
@click.option("--output", "-o", type=OUTPUT_FILE, help="Save the reply, of any size, in this file.")
@click.option("--no-validate", is_flag=True, help="Send values that the description does not allow.")
@json_option
@source_options
def command(
    source: str,
    name: str,
    pairs: tuple[str, ...],
    dry_run: bool,
    items: bool,
    pages: bool,
    stream: bool,
    output: Path | None,
    no_validate: bool,
    as_json: bool,
    opener: Opener,
) -> None:
    """Call one TOOL of SOURCE, and print the reply.

    NAME=VALUE is read as the argument's type; repeat a name to make an array. NAME:=JSON gives any JSON value, null
    included. NAME=@FILE sends a file as a binary argument.
    """
    if sum(map(bool, (items, pages, stream, output))) > 1:
        raise click.UsageError("Give only one of --items, --pages, --stream and --output.")
    tool = opener.open(source).tools[name].with_options(validate=not no_validate)
    assert isinstance(tool, HttpTool)
    arguments = _arguments(tool, pairs)
    if dry_run:
        (print_json if as_json else say)(tool.preview(**arguments))
        return
    try:
        if items:
            _print_items(tool.items(**arguments))
        elif stream:
            _print_items(tool.stream(**arguments))
        elif pages:
            for page in tool.pages(**arguments):
                _print_body(page, as_json)
        elif output is not None:
            _save(tool, arguments, output)
        else:
            _print_reply(tool, arguments, as_json)
    except KeyboardInterrupt:
        if tool._needs_consent(arguments):
            warn_of_stopped_write(tool.name)
        raise


def _arguments(tool: Tool, pairs: tuple[str, ...]) -> dict[str, Any]:
    given = read_pairs(tool, pairs)
    # A model's null may mean "left out". A person's does not.
    by_name = _by_name(tool)
    nulls = {by_name[name].name if name in by_name else name: None for name, value in given.items() if value is None}
    arguments = tool._from_model(given) | nulls
    tool.check(arguments | {name: given[name] for name in ("_fields", "_cursor") if name in given})
    return arguments


def _save(tool: HttpTool, arguments: dict[str, Any], path: Path) -> None:
    """The file is opened first, so that a write is not sent when its reply cannot be kept."""
    with saving(path) as file, closing(iterate(tool._download_flow(arguments))) as download:
        size = _copy(next(download), download, file)
    note(f"Saved {size:,} bytes in {path}.", dim=True)


def _print_reply(tool: HttpTool, arguments: dict[str, Any], as_json: bool) -> None:
    """Into a file or a pipe, a reply that is binary or too large to hold goes as it arrives."""
    if as_json or sys.stdout.isatty():
        try:
            response = tool.send(**arguments)
        except LimitExceeded as error:
            if error.setting == "max_response_bytes":
                error.add_note("Use --output FILE to save a reply of any size.")
            raise
        _print_whole(response.status, response.body, as_json)
        _hint_at_items(tool, response.body, response.headers)
        return
    deadline = Deadline.after(tool.limits.timeout, tool.name)
    with closing(iterate(tool._download_flow(arguments))) as download:
        head = next(download)
        content_type = head.headers.get("content-type", "")
        is_binary = bool(content_type) and not is_json(content_type) and not is_text(content_type)
        start, is_whole = ([], False) if is_binary else _read_up_to(download, tool.limits.max_response_bytes, deadline)
        if is_whole:
            body = decode(b"".join(start), content_type)
            _print_whole(head.status, body, as_json)
            _hint_at_items(tool, body, head.headers)
        else:
            _copy(head, chain(start, download), sys.stdout.buffer)


def _hint_at_items(tool: HttpTool, body: Any, headers: Mapping[str, str]) -> None:
    """A first page looks like the whole list, above all where only the headers say otherwise."""
    from adapter._tools.paging.detection import says_there_is_more

    reply = tool._detector.envelope(body, headers)
    if not reply.items or tool._detector.stated.style == "none":
        return
    if tool._is_paged and not reply.may_count_something_else and (reply.total or 0) > len(reply.items):
        note(f"This is one page, with {len(reply.items):,} of {reply.total:,} items. --items goes on to the end.")
    elif reply.link or reply.next_url or says_there_is_more(reply):
        note("This is one page, and more follow. --items goes on to the end.")


def _read_up_to(pieces: Iterator[bytes], most: int, deadline: Deadline) -> tuple[list[bytes], bool]:
    """The first pieces, and whether they are all."""
    start = []
    for piece in pieces:
        deadline.remaining()
        start.append(piece)
        most -= len(piece)
        if most < 0:
            return start, False
    return start, True


def _copy(head: RawResponse, pieces: Iterable[bytes], file: IO[bytes]) -> int:
    """Write a reply's body, with a progress bar on a terminal, and return its size."""
    declared = head.headers.get("content-length", "")
    length = int(declared) if declared.isdecimal() and "content-encoding" not in head.headers else None
    stream = sys.stderr
    hidden = not stream.isatty() or (length is not None and length < _WORTH_A_BAR)
    size = 0
    # With an iterator and no length, click draws a bar that only shows that something is moving.
    with click.progressbar(iter(int, 1), length=length, label="Downloading", file=stream, hidden=hidden) as bar:
        for piece in pieces:
            file.write(piece)
            size += len(piece)
            bar.update(len(piece))
    file.flush()
    return size


def read_pairs(tool: Tool, pairs: tuple[str, ...]) -> dict[str, Any]:
    """`name=value` words as arguments."""
    by_name = _by_name(tool)
    given: dict[str, list[Any]] = {}
    for name, text in map(split_pair, pairs):
        if name.endswith(":"):
            try:
                given.setdefault(name[:-1], []).append(read_json(text))
            except ValueError as error:
                raise click.UsageError(f"The value of {name[:-1]} is not JSON: {error}") from error
        else:
            given.setdefault(name, []).append(_value(tool, by_name.get(name), text))
    return {name: _gathered(tool, by_name.get(name), values) for name, values in given.items()}


def split_pair(pair: str) -> tuple[str, str]:
    name, equals, text = pair.partition("=")
    if pair.startswith("{"):
        raise click.UsageError("Give each argument by itself, as NAME=VALUE or NAME:=JSON, and not all in one object.")
    if not equals or not name:
        raise click.UsageError(f"{pair!r} is not NAME=VALUE.")
    return name, text


def _by_name(tool: Tool) -> dict[str, Parameter]:
    """The parameters by their names, and by those that they have on the wire."""
    return {p.wire_name: p for p in tool.parameters} | {p.name: p for p in tool.parameters}


def _value(tool: Tool, parameter: Parameter | None, text: str) -> Any:
    if parameter is None:
        return text
    name = parameter.name
    if text.startswith("@") and (parameter.binary or parameter.accepts_file):
        file: IO[bytes] = click.File("rb", lazy=False).convert(text[1:], None, click.get_current_context())
        return file
    if parameter.binary:
        raise click.UsageError(f"{name} is binary: give it as {name}=@FILE.")
    if text.startswith("@") and os.path.isfile(text[1:]):
        raise click.UsageError(
            f"{name} takes no file, so {text} would be sent as it stands. Give the content itself, "
            f"or if you do mean this text, {name}:={write_json(text)} as JSON."
        )
    return _text_or_json(parameter, kinds_of(parameter.schema, tool.schemas), text)


def _text_or_json(parameter: Parameter, kinds: set[str], text: str) -> Any:
    if kinds - {"null"} == {"array"} and "," in text and not text.startswith("["):
        name = parameter.name
        raise click.UsageError(f"{name} is an array: repeat {name}=ITEM for each item, or give {name}:=[...] as JSON.")
    # An object with a wrong member is read too, so that the error names that member.
    is_object = kinds - {"null"} == {"object"} and text.startswith("{")
    if is_object or (parameter.location in ("body", "field") and not kinds):
        with suppress(ValueError):
            return read_json(text)
    return text


def _gathered(tool: Tool, parameter: Parameter | None, values: list[Any]) -> Any:
    is_one_file_of_many = parameter and parameter.binary and "array" in kinds_of(parameter.schema, tool.schemas)
    return values if len(values) > 1 or is_one_file_of_many else values[0]


def _print_whole(status: int, body: Any, as_json: bool) -> None:
    if body is None and not as_json:
        note(f"{status}, with no content.", dim=True)
    _print_body(body, as_json)


def _print_body(body: Any, as_json: bool) -> None:
    if not as_json:
        print_result(body)
    elif isinstance(body, bytes):
        print_json({"base64": base64.b64encode(body).decode()})
    else:
        print_json(body)


def _print_items(items: Iterable[Any]) -> None:
    for item in items:
        if isinstance(item, bytes):
            print_result(item)
        else:
            say(write_json(vars(item) if isinstance(item, ServerEvent) else item))
