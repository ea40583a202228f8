"""One operation's promises as an OpenAPI 3.1 document, against which openapi-core validates requests and replies.

The document is written from the importer's reading, so Swagger 2 and repaired descriptions are judged alike. It has
no external reference.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from openapi_core.datatypes import RequestParameters
from openapi_core.validation.request.validators import V31RequestValidator
from openapi_core.validation.response.validators import V31ResponseValidator
from pydantic_core import from_json

from adapter._net.redaction import redact
from adapter._spec.api import Operation
from adapter._spec.document import Json, is_true, object_of
from adapter._spec.keywords import is_binary, types_of
from adapter._spec.model import Location, Parameter, essence, is_json
from adapter._spec.parameters import read_parameter
from adapter._wire.replies import decode
from adapter.testing._contract.decoding import ABSENT, from_text
from adapter.testing._contract.mismatches import Mismatch, brief
from adapter.testing._contract.validators import PLACE, UNREADABLE, Decoded, mismatches, validator_of
from adapter.testing._samples.formats import is_valid

_LARGE_BODY = 2**15


class Contract:
    def __init__(self, operation: Operation) -> None:
        self._operation, self._api = operation, operation.api
        self.responses = {
            status.lower() if status.lower() == "default" else status.upper(): response
            for status, response in operation.responses.items()
        }

    def response_for(self, status: int) -> Json | None:
        """The Response Object that covers a status."""
        keys = (str(status), f"{status // 100}XX", "default")
        return next((self.responses[key] for key in keys if key in self.responses), None)

    def headers_of(self, response: Json) -> list[Parameter]:
        document = self._api.document
        nodes = {name: document.follow(node) or {} for name, node in object_of(response, "headers").items()}
        return [
            header._replace(required=is_true(node.get("required")))
            for name, node in nodes.items()
            if name.lower() != "content-type"
            and (
                header := read_parameter(
                    document.derive(node | {"name": name, "in": "header"}, node), self._api.replies
                )
            )
        ]

    def schemas_of(self, response: Json) -> dict[str, Json]:
        """The schema of the body, by media type."""
        follow, convert = self._api.document.follow, self._api.replies.convert
        content = object_of(response, "content")
        return {media_range(name): convert((follow(media) or {}).get("schema")) for name, media in content.items()}

    def judge_request(self, values: Mapping[tuple[Location, str], Any], content_type: str, body: Any) -> list[Mismatch]:
        """`values` are the parameters by location and wire name. `body` may be `ABSENT` or `UNREADABLE`."""
        located: dict[str, Json] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
        for (location, name), value in values.items():
            located[location.removesuffix("string")][name] = Decoded(value)
        request = SimpleNamespace(
            **PLACE,
            parameters=RequestParameters(**located),
            content_type=essence(content_type),
            body=None if body is ABSENT else Decoded(body),
        )
        return mismatches(self._requests.iter_errors(request), content_type, body, ())

    def judge_reply(
        self, status: int, headers: Mapping[str, str], content: bytes | None, secrets: tuple[str, ...] = ()
    ) -> list[Mismatch]:
        """`headers` are by their lower-case names. `content` is None for a body that was not read."""
        if not self.responses:
            return []
        response, content_type = self.response_for(status) or {}, headers.get("content-type", "")
        values = {
            header.wire_name: Decoded(from_text(header, headers[header.wire_name.lower()], self._api.replies))
            for header in self.headers_of(response)
            if header.wire_name.lower() in headers
        }
        schemas = self.schemas_of(response)
        found: list[Mismatch] = []
        if self._operation.method == "HEAD" or status in (204, 304):
            body, content_type = UNREADABLE, next(iter(schemas), "")
        elif content is None:
            body = UNREADABLE
        elif not content and is_json(content_type or next(iter(schemas), "")):
            body = ABSENT
        else:
            body = self._read(content, content_type, schemas)
            if body is ABSENT:
                body, found = UNREADABLE, [Mismatch("body", "JSON", brief(redact(content, secrets)))]
            elif not content and not content_type:
                content_type = next(iter(schemas), "")
        reply = SimpleNamespace(
            status_code=status,
            headers=values,
            content_type=essence(content_type),
            data=None if body is ABSENT else Decoded(body),
        )
        try:
            return found + mismatches(
                self._replies.iter_errors(SimpleNamespace(**PLACE), reply), content_type, body, secrets
            )
        except RecursionError:  # Python's stack ends before the parser's limit on nesting does.
            fits = is_valid(body, _schema_for(content_type, schemas), self._api.replies)
            return found + [Mismatch("body", "a value that fits its schema", "a deeply nested one that does not")] * (
                not fits
            )

    def _read(self, content: bytes, content_type: str, schemas: dict[str, Json]) -> Any:
        """The value to validate. `ABSENT` where it claims to be JSON and is not."""
        schema = _schema_for(content_type, schemas)
        resolved = self._api.replies.resolve(schema)
        if not schemas or is_binary(resolved):
            return UNREADABLE
        if not is_json(content_type):
            text = decode(content, content_type) or ""
            return text if isinstance(text, str) and "string" in types_of(resolved) else UNREADABLE
        try:
            value = from_json(content.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
        except ValueError:
            return ABSENT
        # openapi-core takes about a second for each megabyte, so it sees a large body only if that has a fault.
        if len(content) > _LARGE_BODY and is_valid(value, schema, self._api.replies):
            return UNREADABLE
        return value

    @cached_property
    def _replies(self) -> Any:
        responses = {}
        for status, response in self.responses.items():
            content = {name: {"schema": schema} for name, schema in self.schemas_of(response).items()}
            headers = {header.wire_name: _declaration(header) for header in self.headers_of(response)}
            responses[status] = {"description": "", "headers": headers} | ({"content": content} if content else {})
        return validator_of(V31ResponseValidator, {"responses": responses}, self._api.replies)

    @cached_property
    def _requests(self) -> Any:
        _, parameters, body = self._operation.inputs
        outside = [p for p in parameters if p.location not in ("field", "body")]
        described: Json = {
            "parameters": [
                {"name": p.wire_name, "in": p.location.removesuffix("string")} | _declaration(p) for p in outside
            ]
        }
        if body is not None:
            fields = [p for p in parameters if p.location == "field"]
            whole = next((p.schema for p in parameters if p.location == "body"), None)
            schema = whole if whole is not None else self._object_of(fields, body.rules)
            content = {name: {"schema": schema} for name in self._operation_media_types(body.media_type)}
            described["requestBody"] = {"required": body.required, "content": content}
        return validator_of(V31RequestValidator, described, self._api.requests)

    def _object_of(self, fields: list[Parameter], rules: Json | None) -> Json:
        schema = {
            "type": "object",
            "properties": {field.wire_name: field.schema for field in fields},
            "required": [field.wire_name for field in fields if field.required],
            "allOf": [rules or {}],
        }
        return schema | {"additionalProperties": False} if is_closed(self._operation) else schema

    def _operation_media_types(self, preferred: str) -> list[str]:
        return list(dict.fromkeys(map(media_range, [preferred, *request_content(self._operation)])))


def media_range(name: str) -> str:
    """A key of `content` without its parameters. What is no media type at all is taken to allow any."""
    return essence(name) if "/" in essence(name) else "*/*"


def request_content(operation: Operation) -> dict[str, Json]:
    """The Media Type Objects of an operation's body, for every version."""
    document = operation.api.document
    whole = [node for node in operation.parameter_nodes if node.get("in") == "body"]
    if whole and "requestBody" not in operation.node:
        consumes = operation.node.get("consumes") or document.root.get("consumes") or ["application/json"]
        return {name: whole[0] for name in consumes if isinstance(name, str)}
    content = object_of(document.follow(operation.node.get("requestBody")) or {}, "content")
    return {name: document.follow(media) or {} for name, media in content.items()}


def is_closed(operation: Operation) -> bool:
    """Whether the body may hold no field but those that are described."""
    schemas, media = operation.api.requests, request_content(operation).values()
    shapes = [schemas.resolve(schemas.convert(entry.get("schema"))) for entry in media]
    return bool(shapes) and all(shape.get("additionalProperties") is False for shape in shapes)


def _schema_for(content_type: str, schemas: dict[str, Json]) -> Json:
    name = essence(content_type)
    return schemas.get(name) or next((schema for key, schema in schemas.items() if fnmatchcase(name, key)), {})


def _declaration(parameter: Parameter) -> Json:
    return {"required": parameter.required, "content": {"application/json": {"schema": parameter.schema}}}
