"""A tool that calls one operation of an HTTP API."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Generator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from adapter._auth.api_client import ApiClient, checked_headers
from adapter._auth.credentials import Choice, notes_on
from adapter._flow import Emit, Flow, adrive, aiterate, drive, iterate
from adapter._net import redaction
from adapter._net.addresses import AddressPolicy
from adapter._net.messages import Deadline, PreparedRequest, RawResponse
from adapter._net.reading import read_body, read_pieces
from adapter._net.redirects import as_get, towards
from adapter._net.urls import public_form
from adapter._spec.api import Operation
from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter, essence
from adapter._tools import effects
from adapter._tools.arguments import OMIT, Checker
from adapter._tools.preview import as_text, without_secrets_in_repr
from adapter._tools.signature import annotation_of
from adapter._tools.tool import Tool
from adapter._tools.tracing import traced
from adapter._wire.replies import Response, as_headers, decode, next_link
from adapter._wire.requests import HEADER_VALUE, RequestBuilder
from adapter._wire.streams import JsonLines, items_for
from adapter.errors import APIError, ArgumentError, LimitExceeded, NetworkError

if TYPE_CHECKING:
    import httpx


class HttpTool(Tool):
    """Calling it returns the decoded reply: a JSON value, `str`, `bytes`, or None when there is no content.

    It raises `ArgumentError` or `CredentialError` before anything is sent, `APIError` for an error status, and
    `NetworkError`, `LimitExceeded` or `BlockedAddress` when no usable reply comes.
    """

    _headers: tuple[tuple[str, str], ...] = ()

    def __init__(
        self, operation: Operation, name: str, api_client: ApiClient, plugin_name: str, plugin_description: str
    ) -> None:
        self._operation, self.name, self._api_client = operation, name, api_client
        self.plugin_name, self.plugin_description = plugin_name, plugin_description
        self.operation_id, self.method, self.path = operation.operation_id, operation.method, operation.path
        self.schemas, self.limits = operation.api.requests, api_client.session.limits
        self.summary, details = operation.summary, operation.description
        repeats = details.startswith(self.summary.rstrip("."))
        self.description = (
            details if repeats and details else f"{self.summary}\n\n{details}".strip()
        ) or f"{self.method} {self.path}"
        self._compiled: dict[str, Any] = {}

    @property
    def _declared(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        return self._operation.inputs.parameters

    @property
    def tags(self) -> tuple[str, ...]:
        return self._operation.tags

    @property
    def _may_write(self) -> bool:
        if self._always_writes:
            return True
        for switch in self._switches:
            if switch.name in self._bound:
                values = [self._bound[switch.name]]
            else:
                values = effects.values_to_try(switch, self.schemas)
            if effects.switches_to_write(switch, values):
                return True
        return False

    def _writes(self, arguments: Mapping[str, Any]) -> bool:
        if self._always_writes:
            return True
        for switch in self._switches:
            value = self._bound.get(switch.name, arguments.get(switch.name, OMIT))
            if value is OMIT:  # The server goes by the default, whether or not it is sent.
                value = self.schemas.resolve(switch.schema).get("default", switch.default)
            if effects.switches_to_write(switch, value):
                return True
        return False

    @cached_property
    def _always_writes(self) -> bool:
        operation = self._operation
        summary = operation.summary or operation.description
        return operation.consequential or effects.is_named_as_write(operation.operation_id or "", self.path, summary)

    @cached_property
    def _switches(self) -> list[Parameter]:
        return effects.switches_among(self._declared, f"{self.operation_id} {self.path}")

    @property
    def output_schema(self) -> Json | None:
        schema, replies = self._operation.result_schema, self._operation.api.replies
        return deepcopy(replies.standalone(replies.resolve(schema))) if schema else None

    def with_options(
        self, *, timeout: float | None = None, headers: Mapping[str, str] | None = None, validate: bool | None = None
    ) -> Self:
        """A copy with another `timeout` or more `headers`. `validate=False` gets past a description that is wrong."""
        if timeout is not None and not timeout > 0:
            raise ArgumentError("with_options", [f"timeout must be above 0, not {timeout!r}"])
        return self._replace(
            limits=self.limits if timeout is None else replace(self.limits, timeout=timeout),
            _headers=(*self._headers, *checked_headers("with_options", headers)),
            _validates=self._validates if validate is None else validate,
        )

    def send(self, /, **arguments: Any) -> Response:
        """Call, and return the status and headers with the body."""
        return drive(self._send_flow(arguments))

    async def asend(self, /, **arguments: Any) -> Response:
        return await adrive(self._send_flow(arguments))

    def pages(self, /, **arguments: Any) -> Generator[Any, None, None]:
        """The body of each page, for as long as a reply has a `Link` with `rel=next`. Each page has its own timeout."""
        return iterate(traced(self, self._pages(arguments)))

    def apages(self, /, **arguments: Any) -> AsyncGenerator[Any, None]:
        return aiterate(traced(self, self._pages(arguments)))

    def stream(self, /, **arguments: Any) -> Generator[Any, None, None]:
        """The reply as it arrives: `ServerEvent`s, the values of JSON lines, or else pieces of bytes."""
        return iterate(traced(self, self._stream(arguments)))

    def astream(self, /, **arguments: Any) -> AsyncGenerator[Any, None]:
        return aiterate(traced(self, self._stream(arguments)))

    def request(self, /, **arguments: Any) -> httpx.Request:
        """The request that a call would send, with the credentials that need no fetching. Nothing is sent."""
        request = self._api_client.without_waiting(self._operation, self._build_request(arguments), masked=False)
        return without_secrets_in_repr(request)

    def preview(self, /, **arguments: Any) -> str:
        return as_text(self._api_client.without_waiting(self._operation, self._build_request(arguments), masked=True))

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Any]:
        return (yield from self._send_flow(arguments, redact=redact)).body

    def _send_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Response]:
        return traced(self, self._send(arguments, redact))

    def _preflight(self, arguments: Mapping[str, Any]) -> None:
        self._api_client.choose(self._operation, self.name, self._build_request(arguments))

    def _exchange_flow(self, request: PreparedRequest, choices: list[Choice], deadline: Deadline) -> Flow[RawResponse]:
        """The server's first reply, whatever its status: no redirect is followed and nothing is tried again."""
        return self._api_client.send(
            request, choices, self._server, deadline, repeatable=False, policy=self._api_client.policy, follow=False
        )

    def _send(self, arguments: Mapping[str, Any], redact: bool = False) -> Flow[Response]:
        request = self._build_request(arguments)
        deadline = Deadline.after(self.limits.timeout, self.name)
        choices = self._api_client.choose(self._operation, self.name, request)
        incoming = yield from self._open(request, choices, deadline, self._is_repeatable(arguments))
        return Response(incoming.status, (yield from self._read(incoming, deadline, redact)), incoming.raw_headers)

    def _pages(self, arguments: Mapping[str, Any]) -> Flow[None]:
        request, policy = self._build_request(arguments), self._api_client.policy
        home, choices = request.origin, self._api_client.choose(self._operation, self.name, request)
        visited = {(request.origin, request.target)}
        for _ in range(self.limits.max_pages):
            deadline = Deadline.after(self.limits.timeout, self.name)
            repeatable = request.method != self.method or self._is_repeatable(arguments)
            incoming = yield from self._open(request, choices, deadline, repeatable, policy)
            yield Emit((yield from self._read(incoming, deadline)))
            if (link := next_link(incoming.headers.get("link", ""))) is None:
                return
            following = towards(incoming.request, link)
            if following.withheld is None or not following.origin.keeps_secrets_of(home):
                request, choices = following, []
            else:  # Credentials are added anew, as a token may have been renewed meanwhile.
                request = replace(request, origin=following.origin, target=following.target)
            request, policy = request if request.method == "QUERY" else as_get(request), incoming.policy
            if (request.origin, request.target) in visited:
                return
            visited.add((request.origin, request.target))
        raise LimitExceeded(f"{self.name} has more pages", "max_pages", self.limits.max_pages)

    def _stream(self, arguments: Mapping[str, Any]) -> Flow[None]:
        request = self._build_request(arguments)
        streamed = [essence(name) for name in self._operation.result_types if isinstance(items_for(name), JsonLines)]
        if streamed and HEADER_VALUE.fullmatch(streamed[0]):
            request.headers += [("Accept", f"{streamed[0]}, */*;q=0.8"), *self._headers]
        deadline = Deadline.after(self.limits.timeout, self.name)
        choices = self._api_client.choose(self._operation, self.name, request)
        incoming = yield from self._open(request, choices, deadline, self._is_repeatable(arguments))
        items = items_for(incoming.headers.get("content-type", ""))
        yield from read_pieces(incoming, deadline, self.limits.max_response_bytes, "max_response_bytes", items.feed)
        for item in items.finish():
            yield Emit(item)

    def _build_request(self, arguments: Mapping[str, Any]) -> PreparedRequest:
        """The request for these arguments, before any credential is added."""
        values = self.check(arguments)
        builder = self._compiled.get("builder") or self._compiled.setdefault(
            "builder", RequestBuilder(self._operation, self._server)
        )
        return self._api_client.prepare(self.name, builder.build(self.name, values), list(self._headers))

    def _is_repeatable(self, arguments: Mapping[str, Any]) -> bool:
        return not self._fixed_consent and not self._writes(arguments)

    def _open(
        self,
        request: PreparedRequest,
        choices: list[Choice],
        deadline: Deadline,
        repeatable: bool,
        policy: AddressPolicy | None = None,
    ) -> Flow[RawResponse]:
        """The reply, if its status means success."""
        incoming = yield from self._api_client.send(
            request, choices, self._server, deadline, repeatable=repeatable, policy=policy or self._api_client.policy
        )
        if incoming.status >= 400 or (300 < incoming.status < 400 and incoming.status != 304):
            secrets = incoming.request.secrets
            body = yield from self._read(incoming, deadline, redact=True)
            headers = as_headers([(name, redaction.redact(value, secrets)) for name, value in incoming.raw_headers])
            moved = (
                f", moved to {public_form(headers['location'])},"
                if incoming.status < 400 and "location" in headers
                else ""
            )
            called = f"{self.name} ({self.method} {public_form(self._server).rstrip('/')}{self.path}){moved}"
            error = APIError(called, incoming.status, body, headers)
            if incoming.status == 401 and (notes := notes_on(choice.scheme for choice in choices)):
                error.add_note(f"The description says:{notes}")
            raise error
        return incoming

    def _read(self, incoming: RawResponse, deadline: Deadline, redact: bool = False) -> Flow[Any]:
        content = yield from read_body(incoming, deadline, self.limits.max_response_bytes)
        body = decode(content, incoming.headers.get("content-type", ""))
        secrets = {*incoming.request.secrets, *self._api_client.credential_store.secrets} if redact else ()
        if redact and redaction.may_quote(content, secrets):
            return redaction.redact(body, secrets)
        return body

    @cached_property
    def _server(self) -> str:
        server = self._api_client.base_url or self._operation.server
        if "://" not in server or "{" in server:
            known = f" in full, only {public_form(server)!r}" if server else ""
            raise NetworkError(
                f"The description names no server for {self.name}{known}: give base_url", maybe_sent=False
            )
        return server

    @property
    def _checker(self) -> Checker:
        checker: Checker = self._compiled.get("checker") or self._compiled.setdefault(
            "checker", Checker(self._declared, self.schemas, self._body)
        )
        return checker

    @property
    def _body(self) -> Body | None:
        return self._operation.inputs.body

    def _returns(self) -> Any:
        return annotation_of(self._operation.result_schema, self._operation.api.replies, bytes)
