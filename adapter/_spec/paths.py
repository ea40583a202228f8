"""A path's placeholders, matched with its parameters, and which of them may hold slashes."""

import re
from urllib.parse import unquote

from adapter._spec.document import Document, Json, is_true, list_of, object_of, text_of
from adapter._spec.model import Parameter
from adapter._spec.names import identifier

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# Azure's and Google's marks say that a value is escaped already. GitHub's says only that it has slashes.
_UNESCAPED_MARKS = ("x-ms-skip-url-encoding", "x-reservedExpansion")
_CHARACTER_CLASS = re.compile(r"\[(?:[^\]\\]|\\.)*+\]")
# An ARN or a URL has slashes of its own, and goes as one segment.
_ONE_SEGMENT = re.compile(r"\barn\b|:\\?/\\?/")
_ASKS_FOR_ESCAPES = re.compile(r"(?:url|uri|percent)[- ]?(?:encod|escap)|%2F", re.IGNORECASE)
# Google's resource names, as their descriptions show them: `projects/{project}/topics/*`.
_RESOURCE_NAME = re.compile(r"(?<![\w/.])[a-z][A-Za-z]+s/[\[{<*]")
_RESOURCE_PARAMETER = re.compile(r"(?:\w+\.)*(?:name|parent|resource)(?:_\d+)?")
_WILDCARDS = {"*": "[^/]+", "**": ".+"}


def with_slashes_declared(parameter: Parameter, node: Json, schema: Json, document: Document) -> Parameter:
    """A path parameter, marked if its own declaration says that its value spans several segments."""
    if any(is_true(node.get(mark)) for mark in _UNESCAPED_MARKS):
        return parameter._replace(multi_segment=True, allow_reserved=True)
    if "x-multi-segment" in node:
        return parameter._replace(multi_segment=is_true(node["x-multi-segment"]))
    if node.get("x-ms-skip-url-encoding") is False or parameter.allow_reserved:
        return parameter
    if _shows_slashes(parameter, node, schema, document) and not _ASKS_FOR_ESCAPES.search(parameter.description):
        return parameter._replace(multi_segment=True)
    return parameter


def _shows_slashes(parameter: Parameter, node: Json, schema: Json, document: Document) -> bool:
    pattern = schema.get("pattern", "")
    # In `[^/]` or `[a-z/]` a slash is one character among others, and only an example shows that it separates.
    separates = "/" in _CHARACTER_CLASS.sub("", pattern)
    if separates or _ONE_SEGMENT.search(pattern):
        return not _ONE_SEGMENT.search(pattern)
    for example in _examples(node, schema):
        if isinstance(example, str) and "/" in example:
            return not _ONE_SEGMENT.search(example)
    if "/" in pattern or not _RESOURCE_PARAMETER.fullmatch(parameter.wire_name):
        return False
    return bool(_RESOURCE_NAME.search(parameter.description)) or _is_google_api(document)


def _examples(node: Json, schema: Json) -> list[object]:
    named = [example.get("value") for example in object_of(node, "examples").values() if isinstance(example, dict)]
    return [node.get("example"), node.get("x-example"), *named, *schema.get("examples", ())]


def _is_google_api(document: Document) -> bool:
    """Descriptions made from Google's discovery documents have lost the plus sign of `{+name}`."""
    urls = [text_of(server, "url") for server in list_of(document.root, "servers") if isinstance(server, dict)]
    return any(url.rstrip("/").endswith(".googleapis.com") for url in urls)


def match_path(path: str, parameters: list[Parameter], item: Json, document: Document) -> tuple[str, list[Parameter]]:
    """The path as a template in which each placeholder is a path parameter, and each path parameter has a place."""
    route, _, query = path.strip().partition("#")[0].partition("?")
    if route and route[0] != "/":
        route = _with_leading_slash(route, parameters, item, document)
    if query:
        query = _fixed_query(query, parameters)
        if path not in object_of(document.root, "x-ms-paths"):
            document.report(item, None, "query_in_path")
    template = f"{route}?{query}" if query else route
    placeholders = PLACEHOLDER.findall(template)
    declared = [parameter.wire_name for parameter in parameters if parameter.location == "path"]
    if placeholders == declared or sorted(placeholders) == sorted(declared):
        return template, parameters
    return _mend_placeholders(template, parameters, item, document)


def _with_leading_slash(route: str, parameters: list[Parameter], item: Json, document: Document) -> str:
    """A path that starts with a placeholder starts with an href, which brings its own slashes."""
    first = PLACEHOLDER.match(route)
    for index, parameter in enumerate(parameters):
        if first and parameter.location == "path" and parameter.wire_name == first[1]:
            parameters[index] = parameter._replace(multi_segment=True, allow_reserved=True)
            return route
    document.report(item, None, "path_without_slash")
    return "/" + route


def _fixed_query(query: str, parameters: list[Parameter]) -> str:
    """The pairs that no parameter declares. The value in any other becomes that parameter's default."""
    declared = {
        parameter.wire_name: index for index, parameter in enumerate(parameters) if parameter.location == "query"
    }
    fixed = []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name == "_overload":  # TypeSpec adds this only to make the key of a path unique.
            continue
        if name not in declared:
            fixed.append(pair)
        elif value and "{" not in value:
            parameters[declared[name]] = parameters[declared[name]]._replace(required=False, default=unquote(value))
    return "&".join(fixed)


def _mend_placeholders(
    template: str, parameters: list[Parameter], item: Json, document: Document
) -> tuple[str, list[Parameter]]:
    unplaced = {parameter.wire_name: parameter for parameter in parameters if parameter.location == "path"}
    others = [parameter for parameter in parameters if parameter.location != "path"]
    for name in unplaced:
        template = _in_braces(template, name, item, document)
    placeholders = list(dict.fromkeys(PLACEHOLDER.findall(template)))
    matched = []
    for placeholder in placeholders:
        declared = _declared_name(placeholder, placeholders, unplaced, item, document)
        if declared is None:
            document.report(item, None, "undeclared_placeholder", placeholder)
            parameter = _undeclared(_bare_name(placeholder), others)
        else:
            parameter = unplaced.pop(declared)
        template = template.replace(f"{{{placeholder}}}", f"{{{parameter.wire_name}}}")
        matched.append(_as_placeholder_says(parameter, placeholder))
    for name in unplaced:
        document.report(item, None, "unplaced_parameter", name)
    return template, matched + others


def _in_braces(template: str, name: str, item: Json, document: Document) -> str:
    """Express writes `:name`, and Flask `<name>` or `<path:name>`."""
    if f"{{{name}}}" in template:
        return template
    found = re.search(rf"(?<=/)(?::{re.escape(name)}|<(\w+:)?{re.escape(name)}>)(?=[/?.]|$)", template)
    if found is None:
        return template
    document.report(item, None, "misspelt_placeholder", f"{{{name}}}", found[0])
    placeholder = f"{{{name}:path}}" if found[1] == "path:" else f"{{{name}}}"
    return template[: found.start()] + placeholder + template[found.end() :]


def _bare_name(placeholder: str) -> str:
    """`name`, from `{+name}`, `{name+}`, `{**name}`, `{name=shelves/*}` or `{name:int}`."""
    return re.split("[=:]", placeholder)[0].strip("+*") or placeholder


def _declared_name(
    placeholder: str, placeholders: list[str], unplaced: dict[str, Parameter], item: Json, document: Document
) -> str | None:
    bare = _bare_name(placeholder)
    for name in (placeholder, bare):
        if name in unplaced:
            return name
    for name in unplaced:
        if name not in placeholders and name.strip("+*").lower() == bare.lower():
            document.report(item, None, "misspelt_placeholder", f"{{{name}}}", f"{{{placeholder}}}")
            return name
    return None


def _as_placeholder_says(parameter: Parameter, placeholder: str) -> Parameter:
    name, _, segments = placeholder.partition("=")
    if segments and ":" not in name:
        return _with_segments(parameter, segments)
    if placeholder.startswith("*") or placeholder.endswith(":path"):
        return parameter._replace(multi_segment=True)
    if ":" not in name and name != name.strip("+*"):
        return parameter._replace(allow_reserved=True)
    return parameter


def _with_segments(parameter: Parameter, segments: str) -> Parameter:
    """gRPC's `{name=shelves/*/books/**}`. Only the segments tell apart operations such as `/v1/{name}`."""
    if segments == "*":
        return parameter
    steps = [_WILDCARDS.get(step) or re.escape(step).replace("\\-", "-") for step in segments.split("/")]
    described = f"{parameter.description} Its form is {segments}.".strip()
    schema = {"type": "string", "pattern": f"^{'/'.join(steps)}$", "description": described}
    return parameter._replace(multi_segment=True, schema=schema, description=described)


def _undeclared(name: str, others: list[Parameter]) -> Parameter:
    """The query parameter of this name, moved to the path; or else a new one."""
    for parameter in others:
        if parameter.location == "query" and parameter.wire_name == name:
            others.remove(parameter)
            return parameter._replace(
                location="path", required=parameter.default is None, style="simple", explode=False
            )
    return Parameter(identifier(name, "path"), name, "path", True, {"type": ["string", "integer"]}, style="simple")
