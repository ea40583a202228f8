"""The mock's replies: an example where the description has a valid one, or else a generated value."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

import httpx
from pydantic_core import to_json

from adapter._importing.plugin import Plugin
from adapter._net.urls import Origin, public_form, split_url
from adapter._spec.api import TOKEN, Operation
from adapter._spec.document import Json, object_of
from adapter._spec.keywords import as_type, is_binary, types_of
from adapter._spec.model import essence, is_json
from adapter._wire.requests import HEADER_VALUE
from adapter._wire.styles import in_header
from adapter.testing._contract.contract import Contract, media_range
from adapter.testing._contract.sources import http_tools
from adapter.testing._samples.examples import examples_of
from adapter.testing._samples.formats import is_valid
from adapter.testing._samples.samples import NoValue, sample

GENERATED: Any = object()


def answer(
    operation: Operation,
    contract: Contract,
    body: Any = GENERATED,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
) -> httpx.Response:
    """A reply that meets the description in all that is not given. Raises `NoValue` where no body can."""
    status = status or _success(contract)
    response, schemas = contract.response_for(status) or {}, operation.api.replies
    sent = httpx.Headers()
    for header in contract.headers_of(response):
        # These would make a client wait for more, unpack the body, or leave for another page.
        framing = header.wire_name.lower() in ("content-length", "content-encoding", "transfer-encoding", "link")
        with suppress(NoValue):
            if (header.required or not framing) and TOKEN.fullmatch(header.wire_name):
                text = in_header(header, sample(header.schema, schemas, full=True))
                sent[header.wire_name] = text if HEADER_VALUE.fullmatch(text) else "example"
    if "content-length" in sent:
        del sent["content-length"]
    media_type, schema = min(contract.schemas_of(response).items(), key=lambda e: not is_json(e[0]), default=("", {}))
    if body is GENERATED:
        is_empty = not media_type or status in (204, 304) or operation.method == "HEAD"
        body = None if is_empty else _body(operation, response, media_type, schema)
    if body is not None or (is_json(media_type) and status not in (204, 304) and is_valid(None, schema, schemas)):
        sent["content-type"] = media_type = _concrete(media_type, body)
        as_is = isinstance(body, bytes) or (isinstance(body, str) and not is_json(media_type))
        body = body if as_is else to_json(body)
    sent.update(headers or {})
    return httpx.Response(status, headers=sent, content=body)


def documents_of(plugin: Plugin, servers: Iterable[Origin]) -> dict[str, Json | None]:
    """The manifest and descriptions by URL, for code that imports the plugin itself. None stands for a 404."""
    found: dict[str, Json | None] = {}
    published = {public_form(api.address): api.document.root for api in plugin._apis if api.address}
    homes = (tool._api_client.home for tool in http_tools(plugin)[:1] if tool._api_client.home)
    for origin in {*servers, *homes, *(split_url(url)[0] for url in published)}:
        at_manifest = f"{origin}/.well-known/ai-plugin.json"
        found[f"{origin}/openapi.json"] = next((api.document.root for api in plugin._apis), None)
        if (manifest := plugin.manifest) is None:
            found[at_manifest] = found[f"{origin}/"] = None
            continue
        found[at_manifest] = manifest.model_dump(mode="json", by_alias=True, exclude_unset=True)
        for source, api in zip(manifest.sources, plugin._apis, strict=False):
            if not source.inline:
                found[public_form(urljoin(at_manifest, source.url.strip()))] = api.document.root
    return found | published


def _success(contract: Contract) -> int:
    declared = sorted(int(key.replace("XX", "00")) for key in contract.responses if key.replace("XX", "00").isdecimal())
    usable = [status for status in declared if 200 <= status < 600]
    return 200 if not usable or (usable[0] >= 300 and "default" in contract.responses) else usable[0]


def _body(operation: Operation, response: Json, media_type: str, schema: Json) -> Any:
    document, schemas = operation.api.document, operation.api.replies
    resolved = schemas.resolve(schema)
    if is_binary(resolved):
        return b"example"
    media = next(
        document.follow(m) or {}
        for name, m in object_of(response, "content").items()
        if media_range(name) == media_type
    )
    swagger = [example for name, example in object_of(response, "examples").items() if essence(name) == media_type]
    examples = [*swagger, *examples_of(media, document)]
    if not is_json(media_type) and "*" not in media_type and "string" not in types_of(resolved):
        written = next((example for example in examples if isinstance(example, str)), None)
        return written or sample(schema, schemas, full=True) if examples or schema else "example"
    typed = (as_type(example, types_of(resolved)) for example in examples if example is not None)
    found = next((example for example in typed if is_valid(example, schema, schemas)), GENERATED)
    if found is not GENERATED:
        return found
    return sample(schema, schemas, full=True) if schema.keys() - {"description"} or not is_json(media_type) else {}


def _concrete(media_type: str, body: Any) -> str:
    if "/" in media_type and "*" not in media_type and HEADER_VALUE.fullmatch(media_type):
        return media_type
    if media_type.startswith("application/*+"):
        return media_type.replace("*", "example")
    if media_type.endswith("/*") and not media_type.startswith(("*", "application")):
        return media_type[:-1] + ("plain" if media_type.startswith("text") else "example")
    if isinstance(body, str) and not media_type.startswith("application"):
        return "text/plain"
    return "application/octet-stream" if isinstance(body, bytes) else "application/json"
