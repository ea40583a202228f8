"""Write reference.md from the docstrings, and commands.md from the commands' help: `python docs/generate.py`."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click
import griffe

from adapter._cli import COMMANDS, main
from adapter._cli.sources import source_options

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by docs/generate.py. Change the source, and run that again. -->"
TOPICS = {
    "Importing": ("adapter._importing", "adapter._spec", "adapter.limits"),
    "Tools and calls": ("adapter._tools", "adapter._wire", "adapter._code"),
    "Credentials": ("adapter._auth",),
    "Planning": ("adapter._planning",),
    "Models and prompts": ("adapter._models",),
    "Chat and storage": ("adapter.chat",),
    "Errors": ("adapter.errors",),
}
MODULES = (
    "adapter.chat.events",
    "adapter.typed.stubs",
    "adapter.testing",
    "adapter.integrations.mcp",
    "adapter.integrations.mcp_http",
    "adapter.integrations.langchain",
    "adapter.integrations.pydantic_ai",
    "adapter.integrations.openai_agents",
)
Definition = griffe.Object | griffe.Alias


def public_definitions() -> dict[str, list[Definition]]:
    """What the reference lists, by its heading."""
    package = griffe.load("adapter", search_paths=[ROOT], docstring_parser="google", allow_inspection=False)
    sections: dict[str, list[Definition]] = {topic: [] for topic in TOPICS}
    for definition in _exported(package):
        topic = next(topic for topic, homes in TOPICS.items() if definition.canonical_path.startswith(homes))
        sections[topic].append(definition)
    for name in MODULES:
        module = package[name.removeprefix("adapter.")]
        sections[f"`{name}`"] = [each for each in _exported(module) if each.name not in package.exports]
    return sections


def public_members(definition: Definition) -> list[Definition]:
    """A class's own members, and those that it inherits from a private class."""
    if not definition.is_class:
        return []
    inherited = [each for each in definition.inherited_members.values() if each.target.parent.name.startswith("_")]
    members = [*definition.members.values(), *inherited]
    return [each for each in members if not each.name.startswith("_") and each.name != "model_config"]


def _exported(module: griffe.Module) -> list[Definition]:
    names = getattr(importlib.import_module(module.path), "__all__", None)
    if names is None:
        names = [name for name, each in module.members.items() if not each.is_alias and not name.startswith("_")]
    return [module[name] for name in sorted(names, key=str.lower)]


def _signature(name: str, function: Definition) -> str:
    parts, has_star = [], False
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind.value == "keyword-only" and not has_star:
            parts.append("*")
        has_star = has_star or stars == "*" or parameter.kind.value == "keyword-only"
        default = f"={parameter.default}" if parameter.default is not None and not stars else ""
        parts.append(f"{stars}{parameter.name}{default}")
    returns = f" -> {function.returns}" if function.returns and function.name != "__init__" else ""
    return f"{'async ' if 'async' in function.labels else ''}{name}({', '.join(parts)}){returns}"


def _prose(definition: Definition) -> Iterator[str]:
    """A docstring as Markdown paragraphs and lists."""
    if definition.docstring is None:
        return
    for section in definition.docstring.parse("google", warnings=False):
        if isinstance(section.value, str):
            yield section.value
        elif section.kind.value == "raises":
            yield "\n".join(f"- Raises `{each.annotation}`: {_one_line(each.description)}" for each in section.value)
        elif section.kind.value in ("returns", "yields"):
            yield f"{section.kind.value.title()}: {_one_line(' '.join(each.description for each in section.value))}"
        elif section.kind.value in ("parameters", "attributes"):
            yield "\n".join(f"- `{each.name}`: {_one_line(each.description)}" for each in section.value)
        elif section.kind.value == "admonition":
            yield section.value.description


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _entry(definition: Definition) -> Iterator[str]:
    yield f"### {definition.name}"
    if definition.is_function:
        yield f"`{_signature(definition.name, definition)}`"
    elif definition.is_class and "__init__" in definition.members and definition["__init__"].parameters:
        yield f"`{_signature(definition.name, definition['__init__'])}`"
    yield from _prose(definition)
    if definition.is_class and "__init__" in definition.members:
        yield from _prose(definition["__init__"])
    yield _table("Member", [_row(member) for member in public_members(definition)])


def _row(member: Definition) -> tuple[str, str]:
    name = _signature(member.name, member) if member.is_function else member.name
    text = " ".join(re.sub(r"^- ", "<br>", part, flags=re.MULTILINE) for part in _prose(member))
    if member.name == "code" and not text:
        text = f"`{member.value}`"
    return name, _one_line(text)


def reference() -> Iterator[str]:
    yield "# Reference"
    yield (
        "This page lists every public name. They are imported from `adapter`, unless a heading names another module.\n"
        "Anything else is private, and may change in any release. The [commands](commands.md) have a page too."
    )
    for heading, definitions in public_definitions().items():
        yield f"## {heading}"
        for definition in definitions:
            yield from _entry(definition)


def commands() -> Iterator[str]:
    shared = click.command()(source_options(lambda: None)).params
    root = click.Context(main, info_name="adapter")
    yield "# Commands"
    yield inspect.cleandoc(main.help or "")
    yield "## Options for a source\n\nEvery command that takes a SOURCE has these options."
    yield _options_table(shared, root)
    for name in COMMANDS:
        command = main.get_command(root, name)
        context = click.Context(command, root, info_name=name)
        yield f"## adapter {name}"
        yield f"`adapter {name} {' '.join(command.collect_usage_pieces(context))}`"
        yield inspect.cleandoc(command.help).replace("\b\n", "")
        own = [each for each in command.params if each.name not in {option.name for option in shared}]
        yield _options_table(own, context)


def _options_table(parameters: list[click.Parameter], context: click.Context) -> str:
    records = [each.get_help_record(context) for each in parameters if isinstance(each, click.Option)]
    return _table("Option", [record for record in records if record])


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    if not rows:
        return ""
    lines = [f"| {heading} | Meaning |", "| --- | --- |"]
    for code, meaning in rows:
        cells = [cell.replace("|", "\\|") for cell in (f"`{code}`", meaning)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def pages() -> dict[str, str]:
    written = {"reference.md": reference(), "commands.md": commands()}
    return {name: "\n\n".join([NOTICE, *filter(None, parts)]) + "\n" for name, parts in written.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / "docs" / name).write_text(text, "utf-8")
