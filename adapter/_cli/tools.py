"""`adapter tools`."""

from typing import Any, get_args

import click
from pydantic_core import to_json

from adapter import Tool
from adapter._cli.output import json_option, note, one_line, print_json, print_table, say
from adapter._cli.sources import Opener, source_options
from adapter._tools.definitions.providers import MOST_TOOLS_IN_A_REQUEST, Provider, definitions

_BYTES_PER_TOKEN = 4
_LONGEST_ROUTE = 48


@click.command()
@click.argument("source")
@click.argument("names", metavar="[TOOL]...", nargs=-1)
@click.option("--format", "provider", type=click.Choice(get_args(Provider)), help="Print this provider's definitions.")
@click.option("--strict", is_flag=True, help="Make each OpenAI definition strict that can be.")
@json_option
@source_options
def command(
    source: str,
    names: tuple[str, ...],
    provider: Provider | None,
    strict: bool,
    as_json: bool,
    opener: Opener,
) -> None:
    """List the tools of SOURCE and the size of their definitions, or show the arguments of each TOOL."""
    if strict and not (provider or "").startswith("openai"):
        raise click.UsageError("--strict goes with --format openai or --format openai-responses.")
    plugin = opener.open(source)
    tools = [plugin.tools[name] for name in names] or list(plugin.tools)
    defined = definitions(tools, provider or "openai", strict=strict)
    sizes = [len(to_json(definition)) for definition in defined]
    if provider:
        print_json(defined)
    elif as_json:
        print_json([_facts(tool, size) for tool, size in zip(tools, sizes, strict=True)])
    elif names:
        for tool in tools:
            _show(tool)
    else:
        print_table(("Tool", "Operation", "Consent", "Description"), [_row(tool) for tool in tools])
    _report_sizes(plugin.name, sizes)


def _row(tool: Tool) -> tuple[str, ...]:
    consent = "asks" if tool.consequential else ""
    return tool.name, _route(tool), consent, one_line(tool.summary or tool.description)[:200]


def _route(tool: Tool) -> str:
    """A long path loses its start, which many share, so that the columns stay in line."""
    room = _LONGEST_ROUTE - len(tool.method) - 1
    path = tool.path if len(tool.path) <= room else "…" + tool.path[1 - room :]
    return f"{tool.method} {path}"


def _report_sizes(plugin: str, sizes: list[int]) -> None:
    total = sum(sizes)
    note(
        f"{one_line(plugin)}: {len(sizes):,} {'tool' if len(sizes) == 1 else 'tools'}. "
        f"The definitions take {total:,} bytes, roughly {total // _BYTES_PER_TOKEN:,} tokens; "
        f"the largest takes {max(sizes, default=0):,} bytes.",
        dim=True,
    )
    if len(sizes) > MOST_TOOLS_IN_A_REQUEST:
        note("That is more than one request to a model should carry: filter them, or let the planner search.", dim=True)


def _facts(tool: Tool, size: int) -> dict[str, Any]:
    keys = ("name", "operation_id", "method", "path", "tags", "consequential", "deprecated", "description")
    parameters = [
        {key: getattr(p, key) for key in ("name", "wire_name", "location", "required")} for p in tool.parameters
    ]
    return {key: getattr(tool, key) for key in keys} | {"parameters": parameters, "definition_bytes": size}


def _show(tool: Tool) -> None:
    say(f"{tool.name}  {tool.method} {tool.path}", bold=True)
    say(f"{tool.description}\n")
    annotations = tool.__annotations__
    rows = [
        (p.name, _type_name(annotations[p.name]), p.location, "yes" if p.required else "", p.description)
        for p in tool.parameters
    ]
    if rows:
        print_table(("Argument", "Type", "In", "Required", "Description"), rows)
        say()


def _type_name(annotation: Any) -> str:
    return annotation.__name__ if type(annotation) is type else str(annotation).replace("typing.", "")
