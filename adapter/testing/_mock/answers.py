"""The mock's replies: an example where the description has a valid one, or else a generated value."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx
from pydantic_core import to_json

from adapter._spec.api import Operation
from adapter._spec.document import object_of
from adapter._spec.keywords import as_type, is_binary, types_of
from adapter._spec.methods import TOKEN
from adapter._spec.model import essence, is_json
from adapter._spec.schemas import Schemas
from adapter._wire.requests import HEADER_VALUE
from adapter._wire.styles import in_header
from adapter.testing._contract.contract import Contract, DeclaredResponse
from adapter.testing._samples.examples import examples_of
from adapter.testing._samples.formats import is_valid
from adapter.testing._samples.values import NoValue, sample

GENERATED: Any = object()
# These would make a client wait for more, unpack the body, or leave for another page.
_STEERING_HEADERS = ("content-encoding", "transfer-encoding", "link")
_BODILESS = (204, 304)


def answer(
    operation: Operation, contract: Contract, body: Any, status: int | None, headers: Mapping[str, str] | None
) -> httpx.Response:
    """A reply that meets the description in all that is not given. Raises `NoValue` where no body can."""
    status = status or _success(contract)
    response = contract.response_for(status) or DeclaredResponse(operation, {})
    media_type = _preferred(response)
    has_body = _has_body(operation, status, media_type)
    if body is GENERATED:
        body = _body(operation, response, media_type) if has_body else None
    sent, content = _headers(response, operation.api.replies), None
    if body is not None or (has_body and _takes_null(operation, response, media_type)):
        sent["content-type"] = _concrete(media_type, body)
        content = _encoded(body, sent["content-type"])
    sent.update(headers or {})
    return httpx.Response(status, headers=sent, content=content)


def _success(contract: Contract) -> int:
    codes = [key.replace("XX", "00") for key in contract.responses]
    usable = sorted(int(code) for code in codes if code.isdecimal() and 200 <= int(code) < 600)
    if not usable or (usable[0] >= 300 and "default" in contract.responses):
        return 200
    return usable[0]


def _preferred(response: DeclaredResponse) -> str:
    return min(response.bodies, key=lambda name: not is_json(name), default="")


def _has_body(operation: Operation, status: int, media_type: str) -> bool:
    return bool(media_type) and status not in _BODILESS and operation.method != "HEAD"


def _headers(response: DeclaredResponse, schemas: Schemas) -> httpx.Headers:
    sent = httpx.Headers()
    for header in response.headers:
        name = header.wire_name.lower()
        if name == "content-length" or not TOKEN.fullmatch(name):
            continue
        if header.required or name not in _STEERING_HEADERS:
            with suppress(NoValue):
                text = in_header(header, sample(header.schema, schemas, full=True))
                sent[header.wire_name] = text if HEADER_VALUE.fullmatch(text) else "example"
    return sent


def _takes_null(operation: Operation, response: DeclaredResponse, media_type: str) -> bool:
    return is_json(media_type) and is_valid(None, response.bodies[media_type], operation.api.replies)


def _body(operation: Operation, response: DeclaredResponse, media_type: str) -> Any:
    schemas, schema = operation.api.replies, response.bodies[media_type]
    if is_binary(schemas.resolve(schema)):
        return b"example"
    kinds, examples = types_of(schemas.resolve(schema)), _examples(operation, response, media_type)
    # The example of an XML or a CSV body is its text, which the schema does not describe.
    is_markup = not is_json(media_type) and "*" not in media_type and "string" not in kinds
    for example in examples:
        if is_markup and isinstance(example, str):
            return example
        if not is_markup and is_valid(as_type(example, kinds), schema, schemas):
            return as_type(example, kinds)
    return _generated(schema, schemas, media_type)


def _examples(operation: Operation, response: DeclaredResponse, media_type: str) -> list[Any]:
    of_swagger = [value for name, value in object_of(response.node, "examples").items() if essence(name) == media_type]
    examples = of_swagger + examples_of(response.media[media_type], operation.api.document)
    return [example for example in examples if example is not None]


def _generated(schema: dict[str, Any], schemas: Schemas, media_type: str) -> Any:
    if is_json(media_type) and schema.keys() <= {"description"}:
        return {}
    return sample(schema, schemas, full=True)


def _concrete(media_type: str, body: Any) -> str:
    """A media type within a declared range."""
    if "/" in media_type and "*" not in media_type and HEADER_VALUE.fullmatch(media_type):
        return media_type
    family = media_type.partition("/")[0]
    if media_type.startswith("application/*+") or (family in ("image", "audio", "video", "font")):
        return media_type.replace("*", "example")
    if family == "text" or (isinstance(body, str) and family != "application"):
        return "text/plain"
    return "application/octet-stream" if isinstance(body, bytes) else "application/json"


def _encoded(body: Any, media_type: str) -> bytes | str:
    if isinstance(body, bytes) or (isinstance(body, str) and not is_json(media_type)):
        return body
    return to_json(body)
