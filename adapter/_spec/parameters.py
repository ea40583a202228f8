"""Parameters of every version as `Parameter`s."""

from typing import Any

from adapter._spec.document import Document, Json, is_true, object_of, text_of
from adapter._spec.model import FORM, Location, Parameter
from adapter._spec.names import identifier, unique
from adapter._spec.paths import with_slashes_declared
from adapter._spec.schemas import Schemas

_LOCATIONS: dict[str, Location] = {
    "path": "path",
    "query": "query",
    "querystring": "querystring",
    "header": "header",
    "cookie": "cookie",
}
# The first style of each location is its default.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def read_parameter(node: Json, schemas: Schemas) -> Parameter | None:
    """A path, query, header or cookie parameter; or None, with a problem, where it cannot be understood."""
    document = schemas.document
    wire_name = name_of(node)
    if not wire_name:
        document.report(node, None, "unnamed_parameter")
        return None
    location = _location(node, wire_name, document)
    media_type, source = _schema_source(node, location, document)
    schema = _annotated(schemas.convert(source), node)
    resolved = schemas.resolve(schema)
    required = location == "path" or _is_required(node, source)
    default = resolved.get("default") if required else None
    style, explode = (None, False) if media_type else read_style(node, location, document)
    parameter = Parameter(
        identifier(wire_name, location),
        wire_name,
        location,
        required and default is None,
        schema,
        resolved.get("description", ""),
        default,
        style,
        explode,
        "allowReserved" in node and is_true(node["allowReserved"]),
        media_type,
        inner_delimiter=_inner_delimiter(node),
    )
    if location == "path":
        parameter = with_slashes_declared(parameter, node, resolved, document)
    elif "x-ms-skip-url-encoding" in node:
        parameter = parameter._replace(allow_reserved=is_true(node["x-ms-skip-url-encoding"]))
    return with_real_name(parameter)


def with_real_name(parameter: Parameter) -> Parameter:
    """An argument's name holds only Latin letters, so a name in any other script is told in its description."""
    if parameter.wire_name.isascii():
        return parameter
    return described_as(parameter, f'The API calls this "{parameter.wire_name}". {parameter.description}'.strip())


def described_as(parameter: Parameter, description: str) -> Parameter:
    """A copy with another description, in its schema too."""
    return parameter._replace(description=description, schema=parameter.schema | {"description": description})


def _location(node: Json, wire_name: str, document: Document) -> Location:
    location = _LOCATIONS.get(text_of(node, "in").lower())
    if location is None:
        document.report(node, "in", "unknown_location", wire_name)
        return "query"
    return location


def _schema_source(node: Json, location: Location, document: Document) -> tuple[str | None, Any]:
    """The media type in which the value is written, if it has one, and the node that holds its schema."""
    media_type = FORM if location == "querystring" else None
    source = node.get("schema", node)
    if content := object_of(node, "content"):
        media_type, media = next(iter(content.items()))
        if isinstance(media, dict):
            source = (document.follow(media) or {}).get("schema")
    if isinstance(source, str):
        document.report(node, "schema", "name_as_schema", source)
        source = document.derive({"type": source}, node)
    return media_type, source


def _annotated(schema: Json, node: Json) -> Json:
    described = text_of(node, "description")
    if described and described != schema.get("description"):
        schema = schema | {"description": described}
        schema.pop("title", None)
    if node.get("deprecated") is True:
        schema = schema | {"deprecated": True}
    return schema


def _is_required(node: Json, source: Any) -> bool:
    if "required" in node:
        return is_true(node["required"])
    return isinstance(source, dict) and source.get("required") is True


def read_style(node: Json, location: str, document: Document) -> tuple[str, bool]:
    """The style and explode of a parameter, or of a form's property, which follows the query's rules."""
    allowed = _STYLES[location]
    if "collectionFormat" in node or ("swagger" in document.root and "style" not in node):
        collection = text_of(node, "collectionFormat")
        return _COLLECTION_FORMATS.get(collection, allowed[0]), collection == "multi"
    style = node.get("style", allowed[0])
    if style not in allowed:
        document.report(node, "style", "unknown_style", allowed[0], style)
        style = allowed[0]
    return style, is_true(node["explode"]) if "explode" in node else style in ("form", "cookie")


def _inner_delimiter(node: Json) -> str | None:
    items = object_of(node, "items")
    if items.get("type") != "array":
        return None
    return {"ssv": " ", "tsv": "\t", "pipes": "|"}.get(text_of(items, "collectionFormat"), ",")


def name_of(node: Json) -> str:
    name: Any = node.get("name")
    return str(name).strip() if type(name) in (str, int) else ""


def parameter_list(owner: Json, document: Document) -> list[Any]:
    """The entries in the `parameters` of a path or an operation."""
    listed = owner.get("parameters") or []
    if isinstance(listed, list):
        return listed
    document.report(owner, "parameters", "not_a_list")
    if isinstance(listed, dict) and "$ref" not in listed and not name_of(listed):
        by_name = {name: node for name, node in listed.items() if isinstance(node, dict)}
        return [document.derive({"name": name} | node, node) for name, node in by_name.items()]
    return [listed]


def named_apart(parameters: list[Parameter]) -> tuple[Parameter, ...]:
    """The parameters, each with a name of its own."""
    if len({parameter.name for parameter in parameters}) == len(parameters):
        return tuple(parameters)
    # A name that needed no change has the first claim to it.
    by_claim = sorted(range(len(parameters)), key=lambda index: parameters[index].name != parameters[index].wire_name)
    wanted = {parameter.name for parameter in parameters}
    taken: set[str] = set()
    for index in by_claim:
        parameter = parameters[index]
        if parameter.name in taken:
            hint = "body" if parameter.location == "field" else parameter.location
            parameter = parameters[index] = parameter._replace(name=unique(parameter.name, wanted, hint))
            wanted.add(parameter.name)
        taken.add(parameter.name)
    return tuple(parameters)
