"""One operation's promises, to which a request or a reply is held.

They come from the importer's reading, so Swagger 2 and repaired descriptions are validated alike.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from adapter._net.redaction import redact
from adapter._spec.api import Operation
from adapter._spec.document import Json, is_true, object_of
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import Body, Parameter, essence, is_json
from adapter._spec.parameters import read_parameter
from adapter._wire.replies import decode
from adapter.testing._contract.decoding import ABSENT, UNREADABLE, from_text
from adapter.testing._contract.mismatches import Mismatch, brief
from adapter.testing._contract.validation import validate
from adapter.testing._samples.formats import is_valid

_LARGE_BODY = 2**15


class DeclaredResponse:
    """A Response Object, with its schemas converted on first use."""

    def __init__(self, operation: Operation, node: Json) -> None:
        self.node = node
        self._document, self._schemas = operation.api.document, operation.api.replies

    @cached_property
    def headers(self) -> list[Parameter]:
        found = []
        for name, entry in object_of(self.node, "headers").items():
            node = self._document.follow(entry) or {}
            header = read_parameter(self._document.derive(node | {"name": name, "in": "header"}, node), self._schemas)
            if header and name.lower() != "content-type":
                found.append(header._replace(required=is_true(node.get("required"))))
        return found

    @cached_property
    def media(self) -> dict[str, Json]:
        """The Media Type Objects, by media range."""
        content = object_of(self.node, "content")
        return {media_range(name): self._document.follow(media) or {} for name, media in content.items()}

    @cached_property
    def bodies(self) -> dict[str, Json]:
        """The schema of the body, by media range."""
        return {name: self._schemas.convert(media.get("schema")) for name, media in self.media.items()}

    def validate_headers(self, headers: Mapping[str, str], secrets: tuple[str, ...]) -> list[Mismatch]:
        found = []
        for header in self.headers:
            place, text = f"header {header.wire_name}", headers.get(header.wire_name.lower())
            if text is not None:
                found += validate(place, from_text(header, text, self._schemas), header.schema, self._schemas, secrets)
            elif header.required:
                found.append(_missing(place))
        return found

    def validate_body(self, content: bytes | None, content_type: str, secrets: tuple[str, ...]) -> list[Mismatch]:
        if not self.bodies:
            return []
        if content == b"":
            content_type = content_type or next(iter(self.bodies))
            if is_json(content_type):
                return [_missing("body")]
        declared = _matching_range(content_type, self.bodies)
        if declared is None:
            return [_wrong_media_type(content_type, self.bodies)]
        schema = self.bodies[declared]
        if content is None or is_binary(self._schemas.resolve(schema)):
            return []
        if is_json(content_type):
            return self._validate_json(content, schema, secrets)
        return self._validate_text(decode(content, content_type) or "", schema, secrets)

    def _validate_text(self, text: Any, schema: Json, secrets: tuple[str, ...]) -> list[Mismatch]:
        if isinstance(text, str) and "string" in types_of(self._schemas.resolve(schema)):
            return validate("body", text, schema, self._schemas, secrets)
        return []

    def _validate_json(self, content: bytes, schema: Json, secrets: tuple[str, ...]) -> list[Mismatch]:
        try:
            value = from_json(content.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
        except ValueError:
            return [Mismatch("body", "JSON", brief(redact(content, secrets)))]
        # openapi-core takes about a second for each megabyte, so it sees a large body only if that has a fault.
        if len(content) > _LARGE_BODY and is_valid(value, schema, self._schemas):
            return []
        return validate("body", value, schema, self._schemas, secrets)


class Contract:
    """Validates the requests to one operation, and its replies."""

    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self.responses = {
            "default" if status.lower() == "default" else status.upper(): DeclaredResponse(operation, node)
            for status, node in operation.responses.items()
        }

    def response_for(self, status: int) -> DeclaredResponse | None:
        """The response that covers a status."""
        responses = self.responses
        return responses.get(str(status)) or responses.get(f"{status // 100}XX") or responses.get("default")

    def is_undeclared(self, status: int) -> bool:
        """An operation that declares no response at all promises nothing."""
        return bool(self.responses) and self.response_for(status) is None

    def validate_reply(
        self, status: int, headers: Mapping[str, str], content: bytes | None, secrets: tuple[str, ...] = ()
    ) -> list[Mismatch]:
        """`headers` are by their lower-case names. `content` is None for a body that was not read."""
        if self.is_undeclared(status):
            return [Mismatch("status", f"a declared one ({', '.join(self.responses)})", str(status))]
        response = self.response_for(status)
        if response is None:
            return []
        found = []
        if self._operation.method != "HEAD" and status not in (204, 304):
            found = response.validate_body(content, headers.get("content-type", ""), secrets)
        return found + response.validate_headers(headers, secrets)

    def validated_parts(self, status: int, headers: Mapping[str, str], content: bytes | None) -> tuple[object, ...]:
        """All of a reply that `validate_reply` looks at."""
        response = self.response_for(status)
        names = [header.wire_name.lower() for header in response.headers] if response else []
        return status, content, *map(headers.get, ["content-type", *names])

    def validate_parameters(self, arguments: Mapping[str, Any]) -> list[Mismatch]:
        """`arguments` are the values outside the body, under the names that the tool gives them."""
        found = []
        for parameter in self._operation.inputs.parameters:
            if parameter.location in ("field", "body"):
                continue
            place = f"{parameter.location.removesuffix('string')} {parameter.wire_name}"
            if parameter.name in arguments:
                found += validate(place, arguments[parameter.name], parameter.schema, self._operation.api.requests)
            elif parameter.required:
                found.append(_missing(place))
        return found

    def validate_request_body(self, value: Any, content_type: str) -> list[Mismatch]:
        """`value` may be `ABSENT` or `UNREADABLE`."""
        body = self._operation.inputs.body
        if body is None:
            return []
        if value is ABSENT:
            return [_missing("body")] if body.required else []
        allowed = dict.fromkeys(
            map(media_range, [body.media_type, *body.listed_types, *request_content(self._operation)])
        )
        if _matching_range(content_type, allowed) is None:
            return [_wrong_media_type(content_type, allowed)]
        if value is UNREADABLE:
            return []
        return validate("body", value, self._request_schema, self._operation.api.requests)

    @cached_property
    def _request_schema(self) -> Json:
        _, parameters, body = self._operation.inputs
        for parameter in parameters:
            if parameter.location == "body":
                return parameter.schema
        fields = [parameter for parameter in parameters if parameter.location == "field"]
        schema: Json = {
            "type": "object",
            "properties": {field.wire_name: field.schema for field in fields},
            "required": [field.wire_name for field in fields if field.required],
        }
        return schema | self._rules_of(body) if body else schema

    def _rules_of(self, body: Body) -> Json:
        """What the fields must meet together, and what further ones must."""
        rules: Json = {"allOf": [body.rules or {}]}
        if body.extra is not None:
            rules["additionalProperties"] = body.extra
        elif is_closed(self._operation):
            rules["additionalProperties"] = False
        return rules


def media_range(name: str) -> str:
    """A key of `content` without its parameters. What is no media type at all is taken to allow any."""
    return essence(name) if "/" in essence(name) else "*/*"


def request_content(operation: Operation) -> dict[str, Json]:
    """The Media Type Objects of an operation's body, for every version."""
    document = operation.api.document
    if "requestBody" not in operation.node:
        for node in operation.parameter_nodes:
            if node.get("in") == "body":
                return dict.fromkeys(operation._media_types("consumes") or ["application/json"], node)
    content = object_of(document.follow(operation.node.get("requestBody")) or {}, "content")
    return {name: document.follow(media) or {} for name, media in content.items()}


def is_closed(operation: Operation) -> bool:
    """Whether the body may hold no field but those that are described."""
    schemas, media = operation.api.requests, request_content(operation).values()
    shapes = [schemas.resolve(schemas.convert(entry.get("schema"))) for entry in media]
    return bool(shapes) and all(shape.get("additionalProperties") is False for shape in shapes)


def _matching_range(content_type: str, ranges: Mapping[str, Any]) -> str | None:
    name = essence(content_type)
    if name in ranges:
        return name
    return next((declared for declared in ranges if fnmatchcase(name, declared)), None)


def _missing(place: str) -> Mismatch:
    return Mismatch(place, "a value", "none")


def _wrong_media_type(content_type: str, ranges: Iterable[str]) -> Mismatch:
    return Mismatch("content type", " or ".join(ranges), content_type or "none")
