"""Request bodies of every version as flat arguments, or as one."""

from typing import Any

from adapter._spec.document import Json, is_true, list_of, object_of, text_of
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import Body, Encoding, Parameter, essence, is_json, is_json_lines, is_text
from adapter._spec.names import identifier
from adapter._spec.parameters import name_of, read_style
from adapter._spec.schemas import Schemas

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_PREFERENCE: tuple[Encoding, ...] = ("json", "form", "multipart", "text", "bytes")
_RULES = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
_BINARY_NOTE = "File content, as base64."


def read_body(node: Json, schemas: Schemas) -> tuple[Body, list[Parameter]] | None:
    """A Request Body Object's arguments, and how they are sent."""
    document = schemas.document
    content = {name: document.follow(media) or {} for name, media in object_of(node, "content").items()}
    if not content:
        if "schema" not in node:
            return None
        document.report(node, "schema", "schema_outside_content")
        content = {"application/json": node}
    options = [_option(media_type, media, schemas) for media_type, media in content.items()]
    media_type, encoding, media, schema = (
        options[0] if len(options) == 1 else min(options, key=lambda option: _rank(option, schemas))
    )
    required = is_true(node.get("required"))
    described = text_of(node, "description")
    if encoding in ("text", "bytes"):
        return Body(media_type, encoding, required), [_raw(media_type, encoding, required, schema, described, schemas)]
    resolved = schemas.resolve(schema)
    encodings = object_of(media, "encoding")
    # Most authors who leave out `required` mean the fields that they do mark as required.
    demanded = set(resolved.get("required", ())) if required or "required" not in node else set()
    properties = resolved.get("properties", {})
    fields = [_field(name, child, name in demanded, encoding, encodings, schemas) for name, child in properties.items()]
    by_name = {field.wire_name: field for field in fields} if encoding != "json" else {}
    if _is_flat(resolved, schemas):
        rules = {key: resolved[key] for key in (*_RULES, "minProperties", "maxProperties") if key in resolved}
        if not demanded and "required" in resolved:
            rules["required"] = resolved["required"]
        return Body(media_type, encoding, required, by_name, rules or None), fields
    for branch in list_of(resolved, "anyOf") + list_of(resolved, "oneOf") if encoding != "json" else ():
        for name, child in schemas.resolve(branch).get("properties", {}).items():
            by_name.setdefault(name, _field(name, child, False, encoding, encodings, schemas))
    if encoding != "json" and "type" not in resolved:
        schema = resolved | {"type": "object", "properties": properties}
    return Body(media_type, encoding, required, by_name), [_whole(required, schema, described, schemas)]


def body_from_parameters(nodes: list[Json], consumes: list[str], schemas: Schemas) -> Json:
    """Swagger 2's `body` and `formData` parameters as a Request Body Object."""
    derive = schemas.document.derive
    whole = [node for node in nodes if text_of(node, "in").lower() == "body"]
    if len(whole) == 1 and "schema" in whole[0]:
        media = {"schema": whole[0]["schema"]}
        return derive(whole[0] | {"content": dict.fromkeys(consumes or ["application/json"], media)}, whole[0])
    properties = {name_of(node): _schema_of(node, schemas) for node in nodes if name_of(node)}
    required = [name_of(node) for node in nodes if is_true(node.get("required"))]
    accepted = {essence(media_type) for media_type in consumes}
    has_file = any(node.get("type") == "file" for node in nodes)
    multipart = has_file or (MULTIPART in accepted and FORM not in accepted)
    media = {
        "schema": derive({"type": "object", "properties": properties, "required": required}, nodes[0]),
        "encoding": {name_of(node): {"collectionFormat": node.get("collectionFormat")} for node in nodes},
    }
    media_type = "application/json" if whole else MULTIPART if multipart else FORM
    return {"content": {media_type: media}, "required": bool(required)}


def _schema_of(parameter: Json, schemas: Schemas) -> Json:
    keys = {key: value for key, value in parameter.items() if key not in ("required", "schema")}
    return schemas.document.derive(keys | object_of(parameter, "schema"), parameter)


def _option(media_type: str, media: Json, schemas: Schemas) -> tuple[str, Encoding, Json, Json]:
    """The media type to send, how a body is written in it, its Media Type Object and its schema."""
    schema = schemas.convert(media.get("schema"))
    if media_type == "application/json" and "format" not in schema:
        return media_type, "json", media, schema
    resolved = schemas.resolve(schema)
    name = essence(media_type)
    if not (media_type.isascii() and media_type.isprintable()) or "/" not in name:
        media_type = name = "*/*"
    structured = types_of(resolved) not in (["string"], ["string", "null"])
    if "*" in name:
        if is_json(name) or (name in ("*/*", "application/*") and not is_binary(resolved) and (structured or schema)):
            return "application/json", "json", media, schema
        if not name.startswith("multipart/"):
            media_type = name = "text/plain" if name.startswith("text/") else "application/octet-stream"
    if is_json(name) and not is_binary(resolved):
        return media_type, "json", media, schema
    if structured and name == FORM:
        return media_type, "form", media, schema
    if structured and name.startswith("multipart/") and "array" not in types_of(resolved):
        return name.replace("*", "form-data"), "multipart", media, schema
    return media_type, "text" if is_text(name) and not is_binary(resolved) else "bytes", media, schema


def _rank(option: tuple[str, Encoding, Json, Json], schemas: Schemas) -> tuple[bool, bool, int, bool]:
    media_type, encoding, _, schema = option
    parts = schemas.resolve(schema).get("properties", {}).values() if encoding == "multipart" else ()
    carries_file = any(holds_bytes(part, schemas) for part in parts)
    return not schema, not carries_file, _PREFERENCE.index(encoding), essence(media_type) != "application/json"


def _is_flat(schema: Json, schemas: Schemas) -> bool:
    properties = schema.get("properties")
    if not properties or isinstance(schema.get("additionalProperties"), dict) or "patternProperties" in schema:
        return False
    if not set(types_of(schema)) <= {"object", "null"}:
        return False
    rules = [schema, *schema.get("allOf", ())]
    branches = [branch for rule in rules for key in ("anyOf", "oneOf") for branch in rule.get(key, ())]
    branches += [rule[key] for rule in rules for key in ("then", "else") if key in rule]
    branches += schema.get("dependentSchemas", {}).values()
    shapes = [schemas.resolve(branch) for branch in branches]
    return all(
        shape.get("properties", {}).keys() <= properties.keys() and not shape.keys() & {"anyOf", "oneOf"}
        for shape in shapes
    )


def _field(name: str, schema: Json, required: bool, encoding: Encoding, encodings: Json, schemas: Schemas) -> Parameter:
    resolved = schemas.resolve(schema) if required or "description" not in schema or encoding != "json" else schema
    default = resolved.get("default") if required else None
    field = Parameter(
        identifier(name, "field"),
        name,
        "field",
        required and default is None,
        schema,
        resolved.get("description", ""),
        default,
    )
    return field if encoding == "json" else _in_form(field, encoding, object_of(encodings, name), schemas)


def _in_form(field: Parameter, encoding: Encoding, how: Json, schemas: Schemas) -> Parameter:
    resolved = schemas.resolve(field.schema)
    own_type = resolved.get("items", resolved).get("contentMediaType", "")
    media_type = text_of(how, "contentType") or own_type.removeprefix("application/octet-stream")
    usable = media_type.isascii() and media_type.isprintable() and "/" in media_type
    binary = encoding == "multipart" and holds_bytes(field.schema, schemas)
    styled = not binary and bool(how.keys() & {"style", "explode", "allowReserved", "collectionFormat"})
    style, explode = read_style(how, "query", schemas.document) if styled else (None, True)
    if binary:
        field = _as_binary(field)
    reserved = is_true(how.get("allowReserved"))
    return field._replace(
        style=style, explode=explode, allow_reserved=reserved, media_type=media_type if usable else None
    )


def holds_bytes(schema: Json, schemas: Schemas, depth: int = 3) -> bool:
    """Whether a schema is that of a file, or of several."""
    resolved = schemas.resolve(schema)
    # Where text will do too, such as the URL of a picture, a string is that text.
    if any(types_of(branch) == ["string"] and not is_binary(branch) for branch in list_of(resolved, "anyOf")):
        return False
    inner: list[Any] = [*list_of(resolved, "anyOf"), *([resolved["items"]] if "items" in resolved else [])]
    return is_binary(resolved) or (depth > 0 and any(holds_bytes(child, schemas, depth - 1) for child in inner[:8]))


def _as_binary(parameter: Parameter) -> Parameter:
    described = f"{parameter.description} {_BINARY_NOTE}".strip()
    return parameter._replace(binary=True, schema=parameter.schema | {"description": described})


def _whole(required: bool, schema: Json, described: str, schemas: Schemas) -> Parameter:
    if described:
        schema = schema | {"description": described}
    return Parameter("body", "body", "body", required, schema, schemas.resolve(schema).get("description", ""))


def _raw(
    media_type: str, encoding: Encoding, required: bool, schema: Json, described: str, schemas: Schemas
) -> Parameter:
    """A body that the caller writes out, as we cannot: XML, CSV, an image."""
    resolved = schemas.resolve(schema)
    described = described or resolved.get("description", "")
    if encoding == "bytes":
        return _as_binary(_whole(required, {"type": "string", "format": "binary"}, described, schemas))
    if is_json_lines(media_type) and types_of(resolved) != ["string"]:
        items = resolved if "items" in resolved else {"type": "array", "items": schema}
        schema = {"anyOf": [items, {"type": "string"}]}
    elif not types_of(resolved) or not set(types_of(resolved)).isdisjoint({"object", "array"}):
        schema = {"type": "string"}
        described = f"{described} The whole body, as {essence(media_type)} text.".strip()
    return _whole(required, schema, described, schemas)
