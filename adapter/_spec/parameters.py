"""Parameters of every version as `Parameter`s, matched with the placeholders of their path."""

import re
from typing import Any
from urllib.parse import unquote

from adapter._spec.document import Document, Json, is_true, object_of, text_of
from adapter._spec.model import Location, Parameter
from adapter._spec.names import identifier
from adapter._spec.schemas import Schemas

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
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
    location = _LOCATIONS.get(text_of(node, "in").lower())
    if location is None:
        document.report(node, "in", "unknown_location", wire_name)
        location = "query"
    media_type, media = next(iter(object_of(node, "content").items()), (None, None))
    source = (document.follow(media) or {}).get("schema") if isinstance(media, dict) else node.get("schema", node)
    if isinstance(source, str):
        document.report(node, "schema", "name_as_schema", source)
        source = document.derive({"type": source}, node)
    schema = schemas.convert(source)
    described = text_of(node, "description")
    if described and described != schema.get("description"):
        schema = schema | {"description": described}
        schema.pop("title", None)
    if node.get("deprecated") is True:
        schema = schema | {"deprecated": True}
    resolved = schemas.resolve(schema)
    misplaced = isinstance(source, dict) and source.get("required") is True and "required" not in node
    required = location == "path" or is_true(node.get("required")) or misplaced
    default = resolved.get("default") if required else None
    if location == "querystring":
        media_type = media_type or "application/x-www-form-urlencoded"
    style, explode = (None, False) if media_type else read_style(node, location, document)
    return Parameter(
        identifier(wire_name, location),
        wire_name,
        location,
        required and default is None,
        schema,
        resolved.get("description", ""),
        default,
        style,
        explode,
        is_true(node.get("allowReserved")),
        media_type,
        inner_delimiter=_inner_delimiter(node),
    )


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


def match_path(path: str, parameters: list[Parameter], item: Json, document: Document) -> tuple[str, list[Parameter]]:
    """The path as a template in which each placeholder is a path parameter, and each path parameter has a place."""
    route, _, query = path.strip().partition("#")[0].partition("?")
    if route and not route.startswith("/"):
        document.report(item, None, "path_without_slash")
        route = "/" + route
    if query:
        query = _fixed_query(query, parameters)
        document.report(item, None, "query_in_path")
    template = f"{route}?{query}" if query else route
    placeholders = PLACEHOLDER.findall(template)
    declared = [parameter.wire_name for parameter in parameters if parameter.location == "path"]
    if sorted(placeholders) == sorted(declared):
        return template, parameters
    return _mend_placeholders(template, parameters, item, document)


def _fixed_query(query: str, parameters: list[Parameter]) -> str:
    """The pairs that no parameter declares. The value in any other becomes that parameter's default."""
    declared = {
        parameter.wire_name: index for index, parameter in enumerate(parameters) if parameter.location == "query"
    }
    fixed = []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name not in declared:
            fixed.append(pair)
        elif value and "{" not in value:
            parameters[declared[name]] = parameters[declared[name]]._replace(required=False, default=unquote(value))
    return "&".join(fixed)


def _mend_placeholders(
    template: str, parameters: list[Parameter], item: Json, document: Document
) -> tuple[str, list[Parameter]]:
    placed = {parameter.wire_name: parameter for parameter in parameters if parameter.location == "path"}
    others = [parameter for parameter in parameters if parameter.location != "path"]
    for name in placed:
        foreign = re.compile(rf"(?<=/)(?::{re.escape(name)}|<(?:\w+:)?{re.escape(name)}>)(?=[/?.]|$)")
        if f"{{{name}}}" not in template and (found := foreign.search(template)):
            document.report(item, None, "misspelt_placeholder", f"{{{name}}}", found[0])
            template = template.replace(found[0], f"{{{name}}}", 1)
    placeholders = list(dict.fromkeys(PLACEHOLDER.findall(template)))
    matched = []
    for placeholder in placeholders:
        # `{+name}` and `{name+}` take a value of several segments.
        bare = placeholder.strip("+*")
        spare = [name for name in placed if name not in placeholders]
        meant = next(
            (n for n in (placeholder, bare, *spare) if n in placed and n.strip("+*").lower() == bare.lower()), None
        )
        if meant is not None:
            parameter = placed.pop(meant)
            if meant not in (placeholder, bare):
                document.report(item, None, "misspelt_placeholder", f"{{{meant}}}", f"{{{placeholder}}}")
        else:
            document.report(item, None, "undeclared_placeholder", placeholder)
            parameter = _undeclared(bare, others)
        if parameter.wire_name != placeholder:
            template = template.replace(f"{{{placeholder}}}", f"{{{parameter.wire_name}}}")
        matched.append(parameter._replace(allow_reserved=True) if bare != placeholder else parameter)
    for name in placed:
        document.report(item, None, "unplaced_parameter", name)
    return template, matched + others


def _undeclared(name: str, others: list[Parameter]) -> Parameter:
    """The query parameter of this name, moved to the path; or else a new one."""
    for parameter in others:
        if parameter.location == "query" and parameter.wire_name == name:
            others.remove(parameter)
            return parameter._replace(
                location="path", required=parameter.default is None, style="simple", explode=False
            )
    return Parameter(identifier(name, "path"), name, "path", True, {"type": ["string", "integer"]}, style="simple")
