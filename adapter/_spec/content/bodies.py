"""Request bodies as flat arguments, or as one."""

from functools import cache

from adapter._spec.content.media_types import Offer, best_offer, has_positions, holds_bytes, is_usable, read_offer
from adapter._spec.content.xml_outline import XmlOutlines
from adapter._spec.document import Document, Json, is_true, list_of, object_of, text_of
from adapter._spec.keywords import types_of
from adapter._spec.model import OCTET_STREAM, Body, Encoding, Parameter, essence, is_json_lines
from adapter._spec.names import identifier
from adapter._spec.parameters import described_as, read_style, with_real_name
from adapter._spec.schemas import SUBTYPE_PROPERTY, Schemas

_RULES = frozenset(
    {"anyOf", "oneOf", "allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"}
    | {"minProperties", "maxProperties"}
)
_STYLE_KEYS = frozenset({"style", "explode", "allowReserved", "collectionFormat"})
_BINARY_NOTE = "File content as base64, or data:TYPE;name=NAME;base64,CONTENT."
_FILE_OR_TEXT_NOTE = "To upload a file here, give it as a data: URL."


def read_body(node: Json, schemas: Schemas, *, partial: bool = False) -> tuple[Body, list[Parameter]] | None:
    """A Request Body Object's arguments, and how they are sent.

    In a `partial` update no field has a default, which would overwrite what is stored.
    """
    content = _content(node, schemas.document)
    if not content:
        return None
    offers = [read_offer(media_type, media, schemas) for media_type, media in content.items()]
    offer = best_offer(offers, schemas)
    body = Body(offer.media_type, offer.encoding, is_true(node.get("required")))
    if offer.encoding in ("text", "bytes"):
        body = body._replace(listed_types=tuple(filter(is_usable, content)))
        return body, [_raw(offer, node, schemas)]
    if offer.encoding == "multipart" and has_positions(offer.media):
        return body._replace(positions=_positions(offer, schemas)), [_whole(offer.schema, node, schemas)]
    if offer.is_merge_patch:
        return _read_merge_patch(body, offer, offers, node, schemas)
    body, arguments = _read_object(body, offer, node, schemas, partial)
    return _with_files(body, arguments, offers, schemas)


def _content(node: Json, document: Document) -> dict[str, Json]:
    content = {name: document.follow(media) or {} for name, media in object_of(node, "content").items()}
    if not content and "schema" in node:
        document.report(node, "schema", "schema_outside_content")
        return {"application/json": node}
    return content


def _read_object(body: Body, offer: Offer, node: Json, schemas: Schemas, partial: bool) -> tuple[Body, list[Parameter]]:
    resolved = schemas.resolve(offer.schema)
    if not _is_flat(resolved, schemas):
        return _read_whole(body, offer, node, schemas)
    rules = {key: value for key, value in resolved.items() if key in _RULES}
    demanded = resolved.get("required", ())
    # Most authors who leave out `required` mean the fields that they do mark as required.
    if demanded and "required" in node and not body.required:
        rules["required"], demanded = demanded, ()
    fields = _flat_fields(offer, set(demanded), schemas, partial)
    by_name = {} if offer.encoding == "json" else {field.wire_name: field for field in fields}
    return Body(body.media_type, body.encoding, body.required, by_name, rules or None, _extra(resolved)), fields


def _read_whole(body: Body, offer: Offer, node: Json, schemas: Schemas) -> tuple[Body, list[Parameter]]:
    schema, resolved = offer.schema, schemas.resolve(offer.schema)
    if offer.encoding != "json":
        body = body._replace(fields=_form_fields(offer, schemas))
        if "type" not in resolved:
            schema = resolved | {"type": "object", "properties": resolved.get("properties", {})}
    return body, [_whole(schema, node, schemas)]


def _read_merge_patch(
    body: Body, offer: Offer, offers: list[Offer], node: Json, schemas: Schemas
) -> tuple[Body, list[Parameter]]:
    """Where JSON Patch is offered too, a list goes as that and an object as a merge patch."""
    offer = offer._replace(schema=schemas.as_merge_patch(offer.schema))
    body, arguments = _read_object(body, offer, node, schemas, partial=True)
    json_patch = next((other for other in offers if other.is_json_patch), None)
    if json_patch is None:
        return body, arguments
    steps = json_patch.schema
    if "array" in types_of(schemas.resolve(steps)):
        takes_list = arguments[0].location == "body" or json_patch is offers[0]
    else:
        steps = {"type": "array", "items": {}, "description": "The steps of a JSON Patch (RFC 6902)."}
        takes_list = arguments[0].location == "body"
    if not takes_list:
        return body, arguments
    body = Body(body.media_type, "json", body.required, list_type=json_patch.media_type)
    return body, [_whole({"anyOf": [offer.schema, steps]}, node, schemas)]


def _with_files(
    body: Body, arguments: list[Parameter], offers: list[Offer], schemas: Schemas
) -> tuple[Body, list[Parameter]]:
    """Django describes a file field by the URL that it returns, and offers multipart beside JSON to fill it."""
    form = next((offer for offer in offers if offer.encoding == "multipart"), None)
    if form is None or body.encoding == "multipart":
        return body, arguments

    @cache  # Most calls send no file.
    def with_files() -> Body:
        fields = {name: _json_if_untyped(field, schemas) for name, field in _form_fields(form, schemas).items()}
        return Body(form.media_type, "multipart", body.required, fields)

    return body._replace(with_files=with_files), [_text_or_file(argument, schemas) for argument in arguments]


def _json_if_untyped(field: Parameter, schemas: Schemas) -> Parameter:
    """A field that takes any JSON value keeps its type in a form only as JSON text."""
    if field.media_type or not schemas.resolve(field.schema).keys().isdisjoint(("type", "enum", "const", "anyOf")):
        return field
    return field._replace(media_type="application/json")


def _text_or_file(field: Parameter, schemas: Schemas) -> Parameter:
    resolved = schemas.resolve(field.schema)
    if field.location != "field" or resolved.get("items", resolved).get("format") != "uri":
        return field
    return described_as(field, f"{field.description} {_FILE_OR_TEXT_NOTE}".strip())._replace(accepts_file=True)


def _is_flat(schema: Json, schemas: Schemas) -> bool:
    """Whether every property that a value can have by name is among the schema's own."""
    properties = schema.get("properties")
    if not properties or "patternProperties" in schema or schema.get("additionalProperties") == SUBTYPE_PROPERTY:
        return False
    if not set(types_of(schema)) <= {"object", "null"}:
        return False
    for branch in _branches(schema):
        shape = schemas.resolve(branch)
        if "anyOf" in shape or "oneOf" in shape or not shape.get("properties", {}).keys() <= properties.keys():
            return False
    return True


def _branches(schema: Json) -> list[Json]:
    branches = list(schema.get("dependentSchemas", {}).values())
    for rule in (schema, *schema.get("allOf", ())):
        branches += [*rule.get("anyOf", ()), *rule.get("oneOf", ())]
        branches += [rule[key] for key in ("then", "else") if key in rule]
    return branches


def _extra(schema: Json) -> Json | None:
    others = schema.get("additionalProperties")
    if isinstance(others, dict):
        return others
    return {} if others else None


def _flat_fields(offer: Offer, demanded: set[str], schemas: Schemas, partial: bool) -> list[Parameter]:
    fields = []
    for name, schema in schemas.resolve(offer.schema)["properties"].items():
        field = _field(name, schema, name in demanded, schemas, partial)
        if offer.encoding != "json":
            how = object_of(object_of(offer.media, "encoding"), name)
            field = _in_form(field, offer.encoding, how, schemas)
        elif offer.is_merge_patch and not field.description:
            field = field._replace(description=_first_description(schema, schemas))
        fields.append(field)
    return fields


def _first_description(schema: Json, schemas: Schemas) -> str:
    """That of the schema itself, in a choice between it and null."""
    return str(schemas.resolve(schema.get("anyOf", [schema])[0]).get("description", ""))


def _field(name: str, schema: Json, required: bool, schemas: Schemas, partial: bool) -> Parameter:
    # A reference is followed only where it has to be, since most are never looked at again.
    resolved = schemas.resolve(schema) if required or "description" not in schema else schema
    default = resolved.get("default")
    if default is not None:
        if partial:
            schema = {key: value for key, value in resolved.items() if key != "default"}
        if partial or not required:
            default = None
        required = False
    description = resolved.get("description", "")
    return with_real_name(Parameter(identifier(name, "field"), name, "field", required, schema, description, default))


def _form_fields(offer: Offer, schemas: Schemas) -> dict[str, Parameter]:
    """How each property of a form is written, whichever of its choices has it."""
    resolved = schemas.resolve(offer.schema)
    encodings = object_of(offer.media, "encoding")
    fields: dict[str, Parameter] = {}
    for shape in (resolved, *resolved.get("anyOf", ()), *resolved.get("oneOf", ())):
        for name, schema in schemas.resolve(shape).get("properties", {}).items():
            if name not in fields:
                field = Parameter(identifier(name, "field"), name, "field", False, schema)
                fields[name] = _in_form(field, offer.encoding, object_of(encodings, name), schemas)
    return fields


def _positions(offer: Offer, schemas: Schemas) -> tuple[Parameter, ...]:
    """How each part is written, by 3.2's `prefixEncoding`, and then by its `itemEncoding`."""
    resolved = schemas.resolve(offer.schema)
    shapes, encodings = resolved.get("prefixItems", []), list_of(offer.media, "prefixEncoding")
    positions = []
    for index in range(max(len(shapes), len(encodings)) + 1):
        schema = shapes[index] if index < len(shapes) else resolved.get("items", {})
        how = encodings[index] if index < len(encodings) else offer.media.get("itemEncoding")
        part = Parameter("body", "", "field", False, schema)
        part = _in_form(part, "multipart", how if isinstance(how, dict) else {}, schemas)
        positions.append(part._replace(style=None))
    return tuple(positions)


def _in_form(field: Parameter, encoding: Encoding, how: Json, schemas: Schemas) -> Parameter:
    """A field as its Encoding Object, `how`, has it written."""
    resolved = schemas.resolve(field.schema)
    own_type = resolved.get("items", resolved).get("contentMediaType", "")
    if encoding == "form" and not how and not own_type:
        return field._replace(explode=True)
    media_type = text_of(how, "contentType") or own_type.removeprefix(OCTET_STREAM)
    style, explode = None, True
    if encoding == "multipart" and holds_bytes(field.schema, schemas):
        field = _as_binary(field)
    elif not _STYLE_KEYS.isdisjoint(how):
        style, explode = read_style(how, "query", schemas.document)
    return field._replace(
        style=style,
        explode=explode,
        allow_reserved=is_true(how.get("allowReserved")),
        media_type=media_type if is_usable(media_type) else None,
    )


def _as_binary(parameter: Parameter) -> Parameter:
    described = f"{parameter.description} {_BINARY_NOTE}".strip()
    return parameter._replace(binary=True, schema=parameter.schema | {"description": described})


def _whole(schema: Json, node: Json, schemas: Schemas, described: str = "") -> Parameter:
    """The one argument `body`."""
    described = described or text_of(node, "description")
    if described:
        schema = schema | {"description": described}
    description = schemas.resolve(schema).get("description", "")
    return Parameter("body", "body", "body", is_true(node.get("required")), schema, description)


def _raw(offer: Offer, node: Json, schemas: Schemas) -> Parameter:
    """A body that the caller writes out, as we cannot: XML, CSV, an image."""
    schema, resolved = offer.schema, schemas.resolve(offer.schema)
    kinds = types_of(resolved)
    described = text_of(node, "description") or resolved.get("description", "")
    if offer.encoding == "bytes":
        return _as_binary(_whole({"type": "string", "format": "binary"}, node, schemas, described))
    if is_json_lines(offer.media_type) and kinds != ["string"]:
        items = resolved if "items" in resolved else {"type": "array", "items": schema}
        schema = {"anyOf": [items, {"type": "string"}]}
    elif not kinds or "object" in kinds or "array" in kinds:
        schema = {"type": "string"}
        described = f"{described} {_text_note(offer, schemas.document)}".strip()
    return _whole(schema, node, schemas, described)


def _text_note(offer: Offer, document: Document) -> str:
    name = essence(offer.media_type)
    if name.endswith("xml") and (outline := XmlOutlines(document).of(offer.media.get("schema"))):
        return f"The whole body, as {name} text of this form: {outline}"
    return f"The whole body, as {name} text."
