"""Reads the model-labelled intents of training/ and held_out/. README.md describes their format."""

import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from adapter import import_plugin_from_file, import_plugin_from_spec

TRAINING = sorted(Path(__file__).with_name("training").glob("*.txt"))
HELD_OUT = sorted(Path(__file__).with_name("held_out").glob("*.txt"))
TODAY = datetime(2027, 1, 2)
NOWHERE = "http://127.0.0.1:9"
MARK = re.compile(r"\[([^\[\]]+)\]\{([^{}=]+)(?:=([^{}]*))?\}")
TYPES = {"str": "string", "int": "integer", "num": "number", "bool": "boolean", "obj": "object"}
FORMATS = ("date", "date-time", "time", "email", "uri", "uuid")
PARAMETER = re.compile(
    r"(?P<name>[^\s:*]+)(?P<required>\*)?:(?P<type>[^=(]+)(?:=(?P<default>[^(]+))?(?:\((?P<text>.*)\))?"
)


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


def is_set_aside(api):
    """The network is not fitted on these APIs. What it makes of them is what the judge is fitted on."""
    return zlib.crc32(api.encode()) % 7 == 0


def lines_by_api(files):
    lines = defaultdict(list)
    for file in files:
        for line in filter(None, file.read_text("utf-8").splitlines()):
            if line.startswith("# "):
                api = line[2:]
            else:
                lines[api].append(line)
    return lines


def tools_of(api, lines, directory):
    if sketch := [line[2:] for line in lines if line.startswith("> ")]:
        return list(import_plugin_from_spec(document_of(api, sketch), base_url=NOWHERE).tools)
    return list(import_plugin_from_file(directory / f"{api}.json", base_url=NOWHERE).tools)


def read_all(files, directory):
    """The tools of each API, and every intent."""
    catalogues, intents = {}, []
    for api, lines in lines_by_api(files).items():
        catalogues[api] = tools_of(api, lines, directory)
        for line in lines:
            if not line.startswith("> "):
                intents.append(read_line(line, api, catalogues[api]))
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


def document_of(title, lines):
    """The OpenAPI description of an invented API, from its sketch."""
    paths = {}
    for line in lines:
        head, summary, parameters = (part.strip() for part in f"{line} :: ::".split("::")[:3])
        # A function has only a name.
        method, path, *name = head.split() if " " in head else ("POST", f"/{head}", head)
        operation = operation_of(method, path, [each.strip() for each in parameters.split(";") if each.strip()])
        if name:
            operation["operationId"] = name[0]
        if summary:
            operation["summary"] = summary
        paths.setdefault(path, {})[method.lower()] = operation
    return {"openapi": "3.1.0", "info": {"title": title, "version": "1"}, "paths": paths}


def operation_of(method, path, sketches):
    parameters, body = [], {"type": "object", "properties": {}, "required": []}
    for sketch in sketches:
        found = PARAMETER.fullmatch(sketch)
        if not found:
            raise ValueError(f"{sketch!r} is no parameter")
        name, schema = found["name"], schema_of(found["type"].strip())
        if found["default"]:
            schema["default"] = default_of(found["default"].strip(), schema["type"])
        if found["text"]:
            schema["description"] = found["text"]
        if f"{{{name}}}" in path:
            parameters.append({"name": name, "in": "path", "required": True, "schema": schema})
        elif method in ("GET", "DELETE"):
            parameters.append({"name": name, "in": "query", "required": bool(found["required"]), "schema": schema})
        else:
            body["properties"][name] = schema
            if found["required"]:
                body["required"].append(name)
    if not body["properties"]:
        return {"parameters": parameters}
    return {
        "parameters": parameters,
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
    }


def schema_of(kind):
    if kind.startswith("["):
        return {"type": "array", "items": schema_of(kind[1:-1])}
    if "|" in kind:
        return {"type": "string", "enum": kind.split("|")}
    if kind in FORMATS:
        return {"type": "string", "format": kind}
    return {"type": TYPES[kind]}


def default_of(text, kind):
    if kind == "boolean":
        return text == "true"
    return {"integer": int, "number": float}.get(kind, str)(text)
