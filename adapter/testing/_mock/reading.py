"""A request that reaches the mock, as the arguments that it holds."""

from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, unquote

import httpx

from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter, essence, is_json
from adapter._tools.http_tool import HttpTool
from adapter._wire.json_text import read_json
from adapter._wire.replies import decode
from adapter.testing._contract.decoding import ABSENT, UNREADABLE, Pairs, form_parts, from_form, from_pairs, from_text
from adapter.testing._contract.mismatches import Mismatch, brief
from adapter.testing._contract.security import required_schemes
from adapter.testing._mock.routing import Route
from adapter.testing._samples.formats import TEXT_SAMPLES


def read_request(route: Route, request: httpx.Request, path: dict[str, str]) -> tuple[Json, list[Mismatch]]:
    """The arguments of a request, as the tool names them, and all in it that breaks the description."""
    tool, content_type = route.tool, request.headers.get("content-type", "")
    arguments = {}
    for parameter in tool._declared:
        value = _parameter_value(tool, parameter, request, path)
        if value is not ABSENT:
            arguments[parameter.name] = value
    faults = _missing_credentials(tool, request) + route.contract.validate_parameters(arguments)
    try:
        body = _body_value(tool, request.content, content_type)
    except ValueError:
        body = UNREADABLE
        faults.append(Mismatch("body", "JSON", brief(request.content)))
    faults += route.contract.validate_request_body(_as_plain_json(body), content_type)
    return _body_arguments(tool, body, request.content) | arguments, faults


def _parameter_value(tool: HttpTool, parameter: Parameter, request: httpx.Request, path: dict[str, str]) -> Any:
    if parameter.location in ("field", "body"):
        return ABSENT
    if parameter.location in ("path", "header"):
        text = (path if parameter.location == "path" else request.headers).get(parameter.wire_name)
        return ABSENT if text is None else from_text(parameter, text, tool.schemas)
    parameter, pairs = _as_pairs(parameter, request)
    taken = {scheme.key for scheme in tool._operation.api.schemes.values()} | {p.wire_name for p in tool._declared}
    return from_pairs(parameter, pairs, taken, tool.schemas)


def _as_pairs(parameter: Parameter, request: httpx.Request) -> tuple[Parameter, Pairs]:
    """The cookies or the query. A parameter that is the whole query is read as a form's object, or as one value."""
    if parameter.location == "cookie":
        return parameter, _cookies(request)
    query = request.url.query.decode()
    pairs = parse_qsl(query, keep_blank_values=True)
    if parameter.location != "querystring" or not query:
        return parameter, pairs
    if essence(parameter.media_type or "").endswith("urlencoded"):
        return parameter._replace(style="form", explode=True, media_type=None), pairs
    return parameter, [(parameter.wire_name, unquote(query))]


def _body_value(tool: HttpTool, content: bytes, content_type: str) -> Any:
    """Raises `ValueError` for JSON that is none."""
    body, name = tool._operation.inputs.body, essence(content_type)
    if body is None or not content:
        return ABSENT
    if body.encoding == "bytes" or body.positions:
        return UNREADABLE
    if body.encoding == "text":
        text = decode(content, "text/plain")
        return text if name == essence(body.media_type) and isinstance(text, str) else UNREADABLE
    if is_json(name):
        return read_json(content)
    return _form_value(tool, body, content, content_type)


def _form_value(tool: HttpTool, body: Body, content: bytes, content_type: str) -> Any:
    name = essence(content_type)
    if not name.startswith("multipart/") and not name.endswith("urlencoded"):
        return UNREADABLE
    if body.with_files and name.startswith("multipart/"):
        body = body.with_files()
    fields = body.fields or {p.wire_name: p for p in tool._declared if p.location == "field"}
    return from_form(fields, form_parts(content, content_type), tool.schemas)


def _body_arguments(tool: HttpTool, body: Any, content: bytes) -> Json:
    names: dict[Any, str] = {}
    for parameter in tool._declared:
        if parameter.location == "body" and body is not ABSENT:
            return {parameter.name: content if body is UNREADABLE else body}
        if parameter.location == "field":
            names[parameter.wire_name] = parameter.name
    if not isinstance(body, dict) or tool._body is None:
        return {}
    takes_further = tool._body.extra is not None
    return {names.get(key, str(key)): value for key, value in body.items() if key in names or takes_further}


def _missing_credentials(tool: HttpTool, request: httpx.Request) -> list[Mismatch]:
    needed = required_schemes(tool)
    if not needed:
        return []
    held = {"header": request.headers, "query": request.url.params, "cookie": dict(_cookies(request))}
    schemes = tool._api_client.credential_store.schemes
    for names in tool._operation.security or [["manifest"]]:
        together = [schemes[name] for name in names]
        if all(scheme.location == "tls" or scheme.key in held[scheme.location] for scheme in together):
            return []
    return [Mismatch(f"{scheme.location} {scheme.key}", f"the credential {scheme.name!r}", "none") for scheme in needed]


def _cookies(request: httpx.Request) -> Pairs:
    pairs = (pair.strip().partition("=") for pair in request.headers.get("cookie", "").split(";"))
    return [(name, unquote(value)) for name, _, value in pairs if name]


def _as_plain_json(value: Any) -> Any:
    """With text in the place of each file, and floats for long numbers. The text is a URL, as Django's files are."""
    if isinstance(value, dict):
        return {name: _as_plain_json(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_as_plain_json, value))
    if isinstance(value, Decimal):
        return float(value)
    return TEXT_SAMPLES["uri"] if isinstance(value, bytes) else value
