"""Swagger 2's `body` and `formData` parameters as a Request Body Object."""

from adapter._spec.document import Document, Json, is_true, object_of, text_of
from adapter._spec.model import FORM, MULTIPART, essence
from adapter._spec.parameters import name_of


def body_from_parameters(nodes: list[Json], consumes: list[str], document: Document) -> Json:
    """The Request Body Object that OpenAPI 3 would have for these parameters."""
    whole = [node for node in nodes if text_of(node, "in").lower() == "body"]
    if len(whole) == 1 and "schema" in whole[0]:
        content = {name: {"schema": whole[0]["schema"]} for name in consumes or ["application/json"]}
        return document.derive(whole[0] | {"content": content}, whole[0])
    media_type = "application/json" if whole else _form_type(nodes, consumes)
    media = _fields(nodes, document)
    return {"content": {media_type: media}, "required": bool(media["schema"]["required"])}


def _form_type(nodes: list[Json], consumes: list[str]) -> str:
    accepted = {essence(media_type) for media_type in consumes}
    has_file = any(node.get("type") == "file" for node in nodes)
    if has_file or (MULTIPART in accepted and FORM not in accepted):
        return MULTIPART
    return FORM


def _fields(nodes: list[Json], document: Document) -> Json:
    """A Media Type Object with a property for each parameter."""
    properties, required, encoding = {}, [], {}
    for node in nodes:
        name = name_of(node)
        if not name:
            continue
        keywords = {key: value for key, value in node.items() if key not in ("required", "schema")}
        properties[name] = document.derive(keywords | object_of(node, "schema"), node)
        encoding[name] = {"collectionFormat": node.get("collectionFormat")}
        if is_true(node.get("required")):
            required.append(name)
    schema = document.derive({"type": "object", "properties": properties, "required": required}, nodes[0])
    return {"schema": schema, "encoding": encoding}
