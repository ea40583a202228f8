"""`adapter call`."""

import json
from contextlib import suppress
from typing import IO, Any

import click

from adapter import HttpTool, ServerEvent, Tool
from adapter._cli.output import json_option, note, print_json, print_result, say
from adapter._cli.sources import Opener, source_options
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter
from adapter._tools.values import shapes_of


@click.command()
@click.argument("source")
@click.argument("name", metavar="TOOL")
@click.argument("pairs", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Print the request, without secrets, and send nothing.")
@click.option("--pages", is_flag=True, help="Follow next-page links, and print each page.")
@click.option("--stream", is_flag=True, help="Print events, JSON lines or bytes as they arrive.")
@click.option("--no-validate", is_flag=True, help="Send values that the description does not allow.")
@json_option
@source_options
def command(
    source: str,
    name: str,
    pairs: tuple[str, ...],
    dry_run: bool,
    pages: bool,
    stream: bool,
    no_validate: bool,
    as_json: bool,
    opener: Opener,
) -> None:
    """Call one TOOL of SOURCE, and print the reply.

    NAME=VALUE is read as the argument's type; repeat a name to make an array. NAME:=JSON gives any JSON value, null
    included. NAME=@FILE sends a file as a binary argument.
    """
    found = opener.open(source).tools[name]
    assert isinstance(found, HttpTool)
    tool = found.with_options(validate=not no_validate)
    given = read_pairs(tool, pairs)
    # A model's null may mean "left out". A person's does not.
    arguments = tool._from_model(given) | {name: None for name, value in given.items() if value is None}
    show = _print_as_json if as_json else print_result
    if dry_run:
        (print_json if as_json else say)(tool.preview(**arguments))
    elif pages:
        for page in tool.pages(**arguments):
            show(page)
    elif stream:
        for item in tool.stream(**arguments):
            _print_item(item)
    else:
        response = tool.send(**arguments)
        if response.body is None and not as_json:
            note(f"{response.status}, with no content.", dim=True)
        show(response.body)


def read_pairs(tool: Tool, pairs: tuple[str, ...]) -> dict[str, Any]:
    """`name=value` words as arguments."""
    by_name = {p.wire_name: p for p in tool.parameters} | {p.name: p for p in tool.parameters}
    given: dict[str, list[Any]] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name:
            raise click.UsageError(f"{pair!r} is not NAME=VALUE.")
        if name.endswith(":"):
            try:
                given.setdefault(name[:-1], []).append(json.loads(text))
            except ValueError as error:
                raise click.UsageError(f"The value of {name[:-1]} is not JSON: {error}") from error
        else:
            given.setdefault(name, []).append(_value(tool, by_name.get(name), text))
    return {name: _gathered(tool, by_name.get(name), values) for name, values in given.items()}


def _value(tool: Tool, parameter: Parameter | None, text: str) -> Any:
    if parameter and parameter.binary:
        if not text.startswith("@"):
            raise click.UsageError(f"{parameter.name} is binary: give it as {parameter.name}=@FILE.")
        file: IO[bytes] = click.File("rb", lazy=False).convert(text[1:], None, click.get_current_context())
        return file
    if parameter and _kinds(tool, parameter) - {"null"} == {"array"} and "," in text and not text.startswith("["):
        name = parameter.name
        raise click.UsageError(f"{name} is an array: repeat {name}=ITEM for each item, or give {name}:=[...] as JSON.")
    if parameter and parameter.location in ("body", "field") and not _kinds(tool, parameter):
        with suppress(ValueError):
            return json.loads(text)
    return text


def _gathered(tool: Tool, parameter: Parameter | None, values: list[Any]) -> Any:
    is_one_file_of_many = parameter and parameter.binary and "array" in _kinds(tool, parameter)
    return values if len(values) > 1 or is_one_file_of_many else values[0]


def _kinds(tool: Tool, parameter: Parameter) -> set[str]:
    return {kind for shape in shapes_of(parameter.schema, tool.schemas) for kind in types_of(shape)}


def _print_as_json(value: Any) -> None:
    import base64

    print_json({"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value)


def _print_item(item: Any) -> None:
    if isinstance(item, bytes):
        print_result(item)
    else:
        say(json.dumps(vars(item) if isinstance(item, ServerEvent) else item, ensure_ascii=False))
