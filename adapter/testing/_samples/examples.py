"""The examples in a description."""

from typing import Any

from adapter._spec.document import Document, Json, list_of, object_of, text_of
from adapter._spec.keywords import as_type, types_of
from adapter._spec.model import Parameter, essence, is_json
from adapter._spec.parameters import name_of
from adapter._tools.http_tool import HttpTool
from adapter._wire.requests import HEADER_VALUE
from adapter.testing._samples.formats import is_valid


def examples_of(holder: Json, document: Document) -> list[Any]:
    """Those of a parameter, a header or a media type, and then those of its schema."""
    found = [holder[key] for key in ("example", "x-example") if key in holder]
    for entry in object_of(holder, "examples").values():
        named = document.follow(entry) or {}
        if key := value_key(named):
            found.append(named[key])
    schema = document.follow(holder.get("schema")) or {}
    if "example" in schema:
        found.append(schema["example"])
    return found + list_of(schema, "examples")


def value_key(example: Json) -> str | None:
    """The key under which an Example Object holds its value."""
    return next((key for key in ("dataValue", "value") if key in example), None)


def examples_by_argument(tool: HttpTool) -> dict[str, list[Any]]:
    """The valid examples of each argument. Those of a body are taken apart into its fields."""
    nodes = {(text_of(node, "in").lower(), name_of(node)): node for node in tool._operation.parameter_nodes}
    bodies = body_examples(tool)
    found = {}
    for parameter in tool.parameters:
        if parameter.location in ("field", "body"):
            given = [body[parameter.name] for body in bodies if parameter.name in body]
        else:
            node = nodes.get((parameter.location, parameter.wire_name), {})
            given = _parameter_examples(node, tool._operation.api.document)
        if given and (usable := _usable(given, parameter, tool)):
            found[parameter.name] = usable
    return found


def body_examples(tool: HttpTool) -> list[Json]:
    """Each example of the request body as arguments, valid or not."""
    examples = []
    for holder in _body_holders(tool):
        examples += examples_of(holder, tool._operation.api.document)
    arguments = [_as_arguments(example, tool) for example in examples]
    return [found for found in arguments if found is not None]


def _parameter_examples(node: Json, document: Document) -> list[Any]:
    found = examples_of(node, document)
    for media in object_of(node, "content").values():
        if isinstance(media, dict):
            found += examples_of(media, document)
    return found


def _usable(examples: list[Any], parameter: Parameter, tool: HttpTool) -> list[Any]:
    if parameter.binary:
        return []
    kinds = types_of(tool.schemas.resolve(parameter.schema))
    typed = [as_type(example, kinds) for example in examples if example not in ("", None)]
    if parameter.location in ("header", "cookie"):
        typed = [example for example in typed if HEADER_VALUE.fullmatch(str(example))]
    return [example for example in typed if is_valid(example, parameter.schema, tool.schemas)]


def _body_holders(tool: HttpTool) -> list[Json]:
    """The objects that may hold an example of the body in the media type that is sent."""
    operation, document = tool._operation, tool._operation.api.document
    body = operation.inputs.body
    if body is None:
        return []
    holders = []
    for name, media in object_of(document.follow(operation.node.get("requestBody")) or {}, "content").items():
        if essence(name) == essence(body.media_type) or (is_json(body.media_type) and "*" in name):
            holders.append(document.follow(media) or {})
    return holders + [node for node in operation.parameter_nodes if text_of(node, "in") == "body"]


def _as_arguments(example: Any, tool: HttpTool) -> Json | None:
    names = {}
    for parameter in tool.parameters:
        if parameter.location == "body":
            kinds = types_of(tool.schemas.resolve(parameter.schema))
            return None if parameter.binary else {parameter.name: as_type(example, kinds)}
        if parameter.location == "field" and not parameter.binary:
            names[parameter.wire_name] = parameter.name
    members = as_type(example, ["object"])
    if not isinstance(members, dict):
        return None
    return {names[key]: value for key, value in members.items() if key in names}
