"""An operation and checked values as a request, before any credential is added."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from adapter._net.messages import Headers, PreparedRequest
from adapter._net.urls import as_target, split_url
from adapter._spec.api import TOKEN, Operation
from adapter._spec.bodies import FORM
from adapter._spec.model import Body, Parameter, essence, is_json
from adapter._spec.parameters import PLACEHOLDER
from adapter._wire import styles
from adapter._wire.bodies import encode_body, encode_form
from adapter.errors import ArgumentError

HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_COOKIE_VALUE = re.compile(r"[\x20-\x3a\x3c-\x7e]*")


class RequestBuilder:
    """All about an operation's requests that does not depend on the values, worked out once."""

    def __init__(self, operation: Operation, server: str) -> None:
        template, parameters, self._body = operation.inputs
        self._method = operation.method
        self._by_name = {parameter.name: parameter for parameter in parameters}
        self._origin, target = split_url(server)
        base_path, _, server_query = target.partition("?")
        self._base_path = base_path.rstrip("/")
        self._server_query = [server_query] if server_query else []
        # Literal text at the even positions, the names of path parameters at the odd ones.
        pieces = PLACEHOLDER.split(template)
        self._pieces = [piece if index % 2 else as_target(piece) for index, piece in enumerate(pieces)]
        self._taken = {(parameter.location, parameter.wire_name) for parameter in parameters}
        self._taken |= {(scheme.location, scheme.key) for scheme in operation.api.schemes.values()}  # type: ignore[misc]
        # 3.2's `querystring` is described as a form's body is.
        forms = (operation.api.body(node) for node in operation.parameter_nodes if node.get("in") == "querystring")
        self._query_form = next((form[0] for form in forms if form), None)
        self._accept = _accept(list(operation.result_types))

    def build(self, tool: str, values: Mapping[str, Any]) -> PreparedRequest:
        """Raises `ArgumentError` for a value that would change the request's shape."""
        path: dict[str, str] = {}
        query, cookies, faults = list(self._server_query), [], []
        headers: Headers = list(self._accept)
        fields: dict[str, Any] = {}
        whole: list[Any] = []
        for name, value in values.items():
            parameter = self._by_name[name]
            location = parameter.location
            if parameter.inner_delimiter and isinstance(value, list):
                value = styles.flattened(value, parameter.inner_delimiter)
            try:
                if location == "field":
                    fields[parameter.wire_name] = value
                elif location == "body":
                    whole.append(value)
                elif location == "path":
                    path[parameter.wire_name] = _path_value(parameter, value)
                elif value is None:
                    continue
                elif location == "query":
                    query += self._joined(parameter, styles.in_query(parameter, value))
                elif location == "header":
                    headers += _header(parameter, value)
                elif location == "cookie":
                    cookies += self._joined(parameter, _cookies(parameter, value))
                elif written := _querystring(parameter, value, self._query_form):
                    query.append(written)
            except ValueError as error:
                faults.append(f"{name}: {error}")
        if faults:
            raise ArgumentError(tool, faults)
        if cookies:
            headers.append(("Cookie", "; ".join(cookies)))
        request = PreparedRequest(self._method, self._origin, self._target(tool, path, query), headers)
        if self._body and (whole or fields or self._sends_empty_body()):
            try:
                media_type, request.body = encode_body(self._body, whole[0] if whole else fields)
            except ValueError as error:
                raise ArgumentError(tool, [f"body: {error}"]) from error
            headers.append(("Content-Type", media_type))
        return request

    def _sends_empty_body(self) -> bool:
        return bool(self._body and self._body.required and self._body.encoding in ("json", "form", "multipart"))

    def _target(self, tool: str, path: dict[str, str], query: list[str]) -> str:
        if path:
            target = "".join(path[piece] if index % 2 else piece for index, piece in enumerate(self._pieces))
            # Servers and proxies read these as steps in the path, however they are spelled.
            steps = unquote(target.partition("?")[0]).replace("\\", "/").split("/")
            if ".." in steps or "." in steps:
                raise ArgumentError(tool, [f"{', '.join(path)}: '.' and '..' cannot be sent as a step of the path"])
        else:
            target = self._pieces[0]
        target = (self._base_path + target) or "/"
        if target[0] != "/":
            target = "/" + target
        return f"{target}{'&' if '?' in target else '?'}{'&'.join(query)}" if query else target

    def _joined(self, parameter: Parameter, pairs: styles.Pairs) -> list[str]:
        """An exploded object's keys become names, and must not stand in for a bound argument or a credential."""
        for name, _ in pairs if parameter.explode or parameter.style == "deepObject" else ():
            if (plain := unquote(name)) != parameter.wire_name and (parameter.location, plain) in self._taken:
                raise ValueError(f"the key {plain!r} is the name of another {parameter.location} parameter")
        return [f"{name}={text}" for name, text in pairs]


def _accept(media_types: list[str]) -> Headers:
    usable = [name for name in media_types if "/" in name and HEADER_VALUE.fullmatch(name)]
    if not usable or "*/*" in usable[0]:
        return []
    # The rest stay acceptable: descriptions are often wrong about what is served.
    preferred = usable[:1] if is_json(usable[0]) else usable[:8]
    return [("Accept", ", ".join([*(name.strip() for name in preferred), "*/*;q=0.8"]))]


def _path_value(parameter: Parameter, value: Any) -> str:
    written = styles.in_path(parameter, value)
    if not written or value is None:
        raise ValueError("cannot be empty, as the request would go to another path")
    return written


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
