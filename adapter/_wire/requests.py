"""An operation and checked values as a request, before any credential is added."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from adapter._net.messages import Headers, PreparedRequest
from adapter._net.urls import as_target
from adapter._spec.api import Operation
from adapter._spec.methods import TOKEN
from adapter._spec.model import FORM, Body, Parameter, essence, is_json
from adapter._wire import styles
from adapter._wire.bodies import encode_body, encode_form
from adapter._wire.paths import PathTemplate
from adapter.errors import ArgumentError

HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_COOKIE_VALUE = re.compile(r"[\x20-\x3a\x3c-\x7e]*")


@dataclass(slots=True)
class _Placed:
    """A call's values, by where they go."""

    headers: Headers
    path: dict[str, tuple[Parameter, Any]] = field(default_factory=dict)
    query: list[str] = field(default_factory=list)
    cookies: list[str] = field(default_factory=list)
    body: Any = None
    has_body: bool = False


class RequestBuilder:
    """All about an operation's requests that does not depend on the values, worked out once.

    `slashes` names the path arguments whose slashes are sent as they are, though the description does not say so.
    """

    def __init__(self, operation: Operation, server: str, slashes: Collection[str] = ()) -> None:
        template, parameters, self._body = operation.inputs
        self._method = operation.method
        self._path = PathTemplate(server, template)
        self._by_name = {parameter.name: parameter for parameter in parameters}
        for name in slashes:
            self._by_name[name] = self._by_name[name]._replace(multi_segment=True)
        self._taken: set[tuple[str, str]] = {(parameter.location, parameter.wire_name) for parameter in parameters}
        self._taken |= {(scheme.location, scheme.key) for scheme in operation.api.schemes.values()}
        self._query_form = _query_form(operation)
        self._accept = _accept(list(operation.result_types))

    def build(self, tool: str, values: Mapping[str, Any]) -> PreparedRequest:
        """A name that is no parameter's is a further field of the body.

        Raises `ArgumentError` for a value that would change the request's shape.
        """
        placed = _Placed(list(self._accept))
        faults = []
        for name, value in values.items():
            parameter = self._by_name.get(name) or Parameter(name, name, "field", False, {})
            try:
                self._place(parameter, value, placed)
            except ValueError as error:
                faults.append(f"{name}: {error}")
        try:
            target = self._path.target(placed.path, placed.query)
        except ValueError as error:
            faults.append(str(error))
        if faults:
            raise ArgumentError(tool, faults)
        if placed.cookies:
            placed.headers.append(("Cookie", "; ".join(placed.cookies)))
        request = PreparedRequest(self._method, self._path.origin, target, placed.headers)
        try:
            self._add_body(request, placed)
        except ValueError as error:
            raise ArgumentError(tool, [f"body: {error}"]) from error
        return request

    def _place(self, parameter: Parameter, value: Any, placed: _Placed) -> None:
        if parameter.inner_delimiter and isinstance(value, list):
            value = styles.flattened(value, parameter.inner_delimiter)
        if parameter.location == "field":
            if not placed.has_body:
                placed.body, placed.has_body = {}, True
            placed.body[parameter.wire_name] = value
        elif parameter.location == "body":
            placed.body, placed.has_body = value, True
        elif parameter.location == "path":
            placed.path[parameter.wire_name] = parameter, value
        elif value is not None:
            self._place_optional(parameter, value, placed)

    def _place_optional(self, parameter: Parameter, value: Any, placed: _Placed) -> None:
        if parameter.location == "query":
            placed.query += self._joined(parameter, styles.in_query(parameter, value))
        elif parameter.location == "header":
            placed.headers += _header(parameter, value)
        elif parameter.location == "cookie":
            placed.cookies += self._joined(parameter, _cookies(parameter, value))
        elif written := _querystring(parameter, value, self._query_form):
            placed.query.append(written)

    def _add_body(self, request: PreparedRequest, placed: _Placed) -> None:
        body = self._body
        if body is None:
            return
        if placed.has_body:
            value = placed.body
        elif body.required and body.encoding in ("json", "form", "multipart"):
            value = {}
        else:
            return
        media_type, request.body = encode_body(body, value)
        request.headers.append(("Content-Type", media_type))

    def _joined(self, parameter: Parameter, pairs: styles.Pairs) -> list[str]:
        """An exploded object's keys become names, and must not stand in for a bound argument or a credential."""
        if parameter.explode or parameter.style == "deepObject":
            for escaped_name, _ in pairs:
                name = unquote(escaped_name)
                if name != parameter.wire_name and (parameter.location, name) in self._taken:
                    raise ValueError(f"the key {name!r} is the name of another {parameter.location} parameter")
        return [f"{name}={text}" for name, text in pairs]


def _query_form(operation: Operation) -> Body | None:
    """3.2's `querystring` is described as a form's body is."""
    for node in operation.parameter_nodes:
        if node.get("in") == "querystring" and (form := operation.api.body(node)):
            return form[0]
    return None


def _accept(media_types: list[str]) -> Headers:
    usable = [name for name in media_types if "/" in name and HEADER_VALUE.fullmatch(name)]
    if not usable or "*/*" in usable[0]:
        return []
    # The rest stay acceptable: descriptions are often wrong about what is served.
    preferred = usable[:1] if is_json(usable[0]) else usable[:8]
    return [("Accept", ", ".join([*(name.strip() for name in preferred), "*/*;q=0.8"]))]


def _header(parameter: Parameter, value: Any) -> Headers:
    written = styles.in_header(parameter, value)
    if not HEADER_VALUE.fullmatch(written):
        raise ValueError("a header can hold only printable ASCII, with no line break")
    return [] if value in ([], {}) and parameter.style else [(parameter.wire_name, written.strip())]


def _cookies(parameter: Parameter, value: Any) -> styles.Pairs:
    pairs = styles.in_cookies(parameter, value)
    if not all(TOKEN.fullmatch(name) and _COOKIE_VALUE.fullmatch(text) for name, text in pairs):
        raise ValueError("a cookie can hold only printable ASCII, with no semicolon")
    return pairs


def _querystring(parameter: Parameter, value: Any, form: Body | None) -> str:
    if essence(parameter.media_type or "") != FORM:
        return styles.in_query(parameter, value)[0][1]
    return encode_form(value, form) if isinstance(value, dict) else as_target(styles.as_text(value))
