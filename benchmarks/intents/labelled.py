"""Reads the model-labelled intents in training/. README.md describes their format."""

import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from adapter import import_plugin_from_file

HERE = Path(__file__).parent
FOLDS = 4
MARK = re.compile(r"\[([^\[\]]+)\]\{([^{}=]+)(?:=([^{}]*))?\}")


@dataclass(frozen=True)
class Labelled:
    api: str
    language: str
    text: str
    kind: str = "request"
    tools: tuple = ()
    """The numbers of the tools that are right. The arguments are those of the first."""
    spans: tuple = ()
    """(start, end, parameter, value) for each stated value. One that has no place has the parameter `None`."""
    arguments: dict = field(default_factory=dict)


def fold_of(api):
    return zlib.crc32(api.encode()) % FOLDS


def read_all(directory):
    """The tools of each API, and every intent."""
    catalogues, intents = {}, []
    for file in sorted((HERE / "training").glob("*.txt")):
        for line in filter(None, file.read_text("utf-8").splitlines()):
            if line.startswith("# "):
                api = line[2:]
                if api not in catalogues:
                    own = HERE / "apps" / f"{api}.json"
                    source = own if own.exists() else directory / f"{api}.json"
                    catalogues[api] = list(import_plugin_from_file(source, base_url="http://127.0.0.1:9").tools)
                continue
            try:
                intents.append(read_line(line, api, catalogues[api]))
            except Exception as error:
                print(f"Skipped in {file.name}: {line} ({error!r:.200})")
    return catalogues, intents


def read_line(line, api, tools):
    language, label, marked = (part.strip() for part in line.split("|", 2))
    if label.startswith("-"):
        return Labelled(api, language, marked, kind=label[1:])
    numbers = tuple(number_of(name, tools) for name in label.split(" or "))
    tool, text, spans, at, stated = tools[numbers[0]], "", [], 0, {}
    for mark in MARK.finditer(marked):
        words, name, value = mark.groups()
        text += marked[at : mark.start()]
        value = words if value is None else value
        spans.append((len(text), len(text) + len(words), None if name == "?" else name, value))
        text, at = text + words, mark.end()
        if name != "?":
            stated.setdefault(name, []).append(value)
    lists = {each.name for each in tool.parameters if is_list(tool.schemas.resolve(each.schema))}
    given = {name: values if name in lists else values[-1] for name, values in stated.items()}
    arguments = tool._from_model(given, partial=True)
    return Labelled(api, language, text + marked[at:], "request", numbers, tuple(spans), arguments)


def is_list(schema):
    return isinstance(schema, dict) and "array" in schema.get("type", ())


def number_of(name, tools):
    return next(n for n, tool in enumerate(tools) if name in (tool.operation_id, f"{tool.method} {tool.path}"))
