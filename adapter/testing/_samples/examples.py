"""The examples in a description."""

from typing import Any

from adapter._spec.document import Document, Json, list_of, object_of, text_of
from adapter._spec.keywords import as_type, types_of
from adapter._spec.model import essence, is_json
from adapter._spec.parameters import name_of
from adapter._tools.http_tool import HttpTool
from adapter._wire.requests import HEADER_VALUE
from adapter.testing._samples.formats import is_valid


def examples_of(holder: Json, document: Document) -> list[Any]:
    """Those of a parameter, a header or a media type, and then those of its schema."""
    found = [holder[key] for key in ("example", "x-example") if key in holder]
    for entry in object_of(holder, "examples").values():
        named = document.follow(entry) or {}
        found += [named[key] for key in ("dataValue", "value") if key in named][:1]
    schema = document.follow(holder.get("schema")) or {}
    return found + [schema[key] for key in ("example",) if key in schema] + list_of(schema, "examples")


def examples_by_argument(tool: HttpTool) -> dict[str, list[Any]]:
    """The valid examples of each argument. Those of a body are taken apart into its fields."""
    operation, document = tool._operation, tool._operation.api.document
    nodes = {(text_of(node, "in").lower(), name_of(node)): node for node in operation.parameter_nodes}
    bodies = body_examples(tool)
    found = {}
    for parameter in tool.parameters:
        if parameter.location in ("field", "body"):
            given = [body[parameter.name] for body in bodies if parameter.name in body]
        else:
            node = nodes.get((parameter.location, parameter.wire_name), {})
            holders = [node, *(media for media in object_of(node, "content").values() if isinstance(media, dict))]
            given = [example for holder in holders for example in examples_of(holder, document)]
        kinds = types_of(tool.schemas.resolve(parameter.schema))
        typed = [as_type(example, kinds) for example in given if example not in ("", None) and not parameter.binary]
        if parameter.location in ("header", "cookie"):
            typed = [example for example in typed if HEADER_VALUE.fullmatch(str(example))]
        if valid := [example for example in typed if is_valid(example, parameter.schema, tool.schemas)]:
            found[parameter.name] = valid
    return found


def body_examples(tool: HttpTool) -> list[Json]:
    """Each example of the request body as arguments, valid or not."""
    operation, document = tool._operation, tool._operation.api.document
    if (body := operation.inputs.body) is None:
        return []
    content = object_of(document.follow(operation.node.get("requestBody")) or {}, "content")
    holders = [
        document.follow(media) or {}
        for name, media in content.items()
        if essence(name) == essence(body.media_type) or (is_json(body.media_type) and "*" in name)
    ]
    holders += [node for node in operation.parameter_nodes if text_of(node, "in") == "body"]
    examples = [example for holder in holders for example in examples_of(holder, document)]
    if whole := next((p for p in tool.parameters if p.location == "body"), None):
        kinds = types_of(tool.schemas.resolve(whole.schema))
        return [] if whole.binary else [{whole.name: as_type(example, kinds)} for example in examples]
    names = {p.wire_name: p.name for p in tool.parameters if p.location == "field" and not p.binary}
    objects = [example for given in examples if isinstance(example := as_type(given, ["object"]), dict)]
    return [{names[key]: value for key, value in example.items() if key in names} for example in objects]
