"""A request that reaches the mock, as the operation that it is for and the values that it holds."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote

import httpx
from pydantic_core import from_json

from adapter._net.urls import as_target, split_url
from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter, essence, is_json
from adapter._spec.parameters import PLACEHOLDER
from adapter._tools.http_tool import HttpTool
from adapter._wire.replies import decode
from adapter.testing._contract.contract import Contract
from adapter.testing._contract.decoding import ABSENT, form_pairs, from_form, from_pairs, from_text
from adapter.testing._contract.exchange import required_schemes
from adapter.testing._contract.mismatches import Mismatch, brief
from adapter.testing._contract.validators import UNREADABLE

_STATIC_START = re.compile(r"(?:/[\w.-]+)*")


class Route:
    def __init__(self, tool: HttpTool, server: str) -> None:
        self.tool = tool
        self.origin, base = split_url(server)
        self.base_path = base.partition("?")[0].rstrip("/")

    @cached_property
    def contract(self) -> Contract:
        return Contract(self.tool._operation)

    @cached_property
    def rank(self) -> tuple[Any, ...]:
        """Of two routes that match, the lower is meant: `/pets/mine` before `/pets/{id}`."""
        route, _, query = self.tool._operation.inputs.template.partition("?")
        steps = [(bool(PLACEHOLDER.fullmatch(step)), "{" in step) for step in route.split("/")]
        return -len(steps), steps, -len(query)

    def match(self, request: httpx.Request) -> dict[str, str] | None:
        """The path parameters, still percent-encoded, if the request is for this operation."""
        path, _, query = request.url.raw_path.decode().partition("?")
        fixed = self.tool._operation.inputs.template.partition("?")[2]
        found = self._pattern.fullmatch(path)
        if found is None:
            return None
        values = dict(zip(PLACEHOLDER.findall(self.tool._operation.inputs.template), found.groups(), strict=False))
        given = dict(pair.partition("=")[::2] for pair in query.split("&"))
        for name, _, value in (pair.partition("=") for pair in fixed.split("&") if pair):
            if (placeholder := PLACEHOLDER.fullmatch(value)) and name in given:
                values[placeholder[1]] = given[name]
            elif "{" not in value and given.get(as_target(name)) != as_target(value):
                return None
        return values

    def read(self, request: httpx.Request, path: dict[str, str]) -> tuple[Json, list[Mismatch]]:
        """The arguments of a request, as the tool names them, and all in it that breaks the description."""
        _, parameters, body = self.tool._operation.inputs
        outside = {
            p.name: (p, self._value(p, request, path)) for p in parameters if p.location not in ("field", "body")
        }
        given = {name: found for name, found in outside.items() if found[1] is not ABSENT}
        arguments = {name: value for name, (_, value) in given.items()}
        content_type, faults = request.headers.get("content-type", ""), self._missing_credentials(request)
        try:
            sent = self._body(body, request.content, content_type) if body and request.content else ABSENT
        except ValueError:
            sent = UNREADABLE
            faults.append(Mismatch("body", "JSON", brief(request.content)))
        for parameter in parameters:
            if parameter.location == "body" and sent is not ABSENT:
                arguments[parameter.name] = request.content if sent is UNREADABLE else sent
            elif parameter.location == "field" and isinstance(sent, dict) and parameter.wire_name in sent:
                arguments[parameter.name] = sent[parameter.wire_name]
        values = {(parameter.location, parameter.wire_name): value for parameter, value in given.values()}
        return arguments, faults + self.contract.judge_request(values, content_type, _without_bytes(sent))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        template, parameters, _ = self.tool._operation.inputs
        spanning = {p.wire_name for p in parameters if p.location == "path" and p.allow_reserved}
        pieces = [
            ("(.+)" if piece in spanning else "([^/]+)") if index % 2 else re.escape(as_target(piece))
            for index, piece in enumerate(PLACEHOLDER.split(template.partition("?")[0]))
        ]
        return re.compile(re.escape(self.base_path) + "".join(pieces) or "/")

    def _value(self, parameter: Parameter, request: httpx.Request, path: dict[str, str]) -> Any:
        schemas, name, query = self.tool.schemas, parameter.wire_name, request.url.query.decode()
        if parameter.location in ("path", "header"):
            text = path.get(name) if parameter.location == "path" else request.headers.get(name)
            return ABSENT if text is None else from_text(parameter, text, schemas)
        pairs = _cookies(request) if parameter.location == "cookie" else parse_qsl(query, keep_blank_values=True)
        if parameter.location == "querystring" and not essence(parameter.media_type or "").endswith("urlencoded"):
            pairs = [(name, unquote(query))] if query else []
        elif parameter.location == "querystring":
            parameter = parameter._replace(style="form", explode=True, media_type=None)
        keys = [scheme.key for scheme in self.tool._operation.api.schemes.values()]
        return from_pairs(parameter, pairs, {*keys, *(p.wire_name for p in self.tool._declared)}, schemas)

    def _body(self, body: Body, content: bytes, content_type: str) -> Any:
        """Raises `ValueError` for JSON that is none."""
        name = essence(content_type)
        if body.encoding == "bytes":
            return UNREADABLE
        if body.encoding == "text":
            return (
                text
                if name == essence(body.media_type) and isinstance(text := decode(content, "text/plain"), str)
                else UNREADABLE
            )
        if is_json(name):
            return from_json(content, allow_inf_nan=False)
        if name.startswith("multipart/") or name.endswith("urlencoded"):
            fields = body.fields or {p.wire_name: p for p in self.tool._declared if p.location == "field"}
            return from_form(body._replace(fields=fields), form_pairs(content, content_type), self.tool.schemas)
        return UNREADABLE

    def _missing_credentials(self, request: httpx.Request) -> list[Mismatch]:
        if not (needed := required_schemes(self.tool)):
            return []
        held = {"header": request.headers, "query": request.url.params, "cookie": dict(_cookies(request))}
        schemes = self.tool._api_client.credential_store.schemes
        ways = [[schemes[name] for name in way] for way in self.tool._operation.security or [["manifest"]]]
        if any(all(s.location == "tls" or s.key in held[s.location] for s in way) for way in ways):
            return []
        return [
            Mismatch(f"{scheme.location} {scheme.key}", f"the credential {scheme.name!r}", "none") for scheme in needed
        ]


class Routes:
    def __init__(self, routes: Iterable[Route]) -> None:
        self.all = list(routes)
        self._by_start: dict[tuple[Any, ...], list[Route]] = {}
        for route in self.all:
            self._by_start.setdefault((route.origin, route.tool.method), []).append(route)

    def find(self, request: httpx.Request) -> list[tuple[Route, dict[str, str]]]:
        """The routes that match, the likeliest first."""
        candidates = self._by_start.get((split_url(str(request.url))[0], request.method), ())
        path = request.url.raw_path.decode()
        # A route is compiled only if the request's path starts as it does.
        near = (r for r in candidates if path.startswith(as_target(r.base_path + _STATIC_START.match(r.tool.path)[0])))  # type: ignore[index]
        matches = [(route, values) for route in near if (values := route.match(request)) is not None]
        return sorted(matches, key=lambda match: match[0].rank)


def _cookies(request: httpx.Request) -> list[tuple[str, Any]]:
    pairs = (pair.strip().partition("=") for pair in request.headers.get("cookie", "").split(";"))
    return [(name, unquote(value)) for name, _, value in pairs if name]


def _without_bytes(value: Any) -> Any:
    """A form with text standing in for each file, which a schema cannot judge."""
    if isinstance(value, dict):
        return {name: _without_bytes(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_without_bytes, value))
    return "file" if isinstance(value, bytes) else value
