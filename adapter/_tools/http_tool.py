"""A tool that calls one operation of an HTTP API."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from adapter._auth.api_client import ApiClient, checked_headers
from adapter._auth.credentials import SelectedCredential, notes_on
from adapter._flow import Emit, Flow
from adapter._net import redaction
from adapter._net.messages import Deadline, PreparedRequest, RawResponse
from adapter._net.reading import download, read_body, read_pieces
from adapter._net.redirects import as_get, towards
from adapter._net.urls import public_form
from adapter._spec.api import Operation
from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter, essence
from adapter._tools.arguments import Checker
from adapter._tools.effects import Effects
from adapter._tools.paging.styles import Paging, as_paging
from adapter._tools.results.view import OWN_NAMES, own_arguments_for
from adapter._tools.sending.exchange import Exchange, Link
from adapter._tools.sending.preview import as_text
from adapter._tools.signature import annotation_of
from adapter._tools.tool import Tool, ToolCall
from adapter._tools.tracing import made_current, span_for, trace_headers, traced
from adapter._wire.replies import Response, as_headers, decode
from adapter._wire.requests import HEADER_VALUE, RequestBuilder
from adapter._wire.streams import JsonLines, items_for
from adapter.errors import APIError, ArgumentError, NetworkError, did_you_mean

if TYPE_CHECKING:
    import httpx

    from adapter._tools.paging.detection import Detector
    from adapter._tools.paging.walk import Walker


class HttpTool(Tool):
    """A tool that calls one operation of an API.

    Calling it returns the decoded reply: a JSON value, `str`, `bytes`, or None when there is no content.

    Raises:
        ArgumentError: The arguments do not fit, and nothing was sent.
        CredentialError: A credential is missing, and nothing was sent.
        APIError: The server answered with an error status.
        NetworkError: No whole reply came.
        LimitExceeded: The reply was too large or too slow.
        BlockedAddress: The description or a redirect pointed where it may not.
    """

    _headers: tuple[tuple[str, str], ...] = ()
    _paging: Paging | None = None
    _slashes: frozenset[str] = frozenset()
    _keeps_bytes = False
    """A reply is not decoded, whatever its media type. A script passes files on this way."""
    _keeps_attachments = False
    """The same, for a reply whose `Content-Disposition` calls it an attachment."""
    _DERIVED = (*Tool._DERIVED, "_detector")

    def __init__(
        self, operation: Operation, name: str, api_client: ApiClient, plugin_name: str, plugin_description: str
    ) -> None:
        self._operation, self.name, self._api_client = operation, name, api_client
        self.plugin_name, self.plugin_description = plugin_name, plugin_description
        self.operation_id, self.method, self.path = operation.operation_id, operation.method, operation.path
        self.schemas, self.limits = operation.api.requests, api_client.session.limits
        self.summary, self.description = operation.summary, _description_of(operation)
        self._compiled: dict[Any, Any] = {}

    @property
    def tags(self) -> tuple[str, ...]:
        """The operation's tags."""
        return self._operation.tags

    @property
    def deprecated(self) -> bool:
        """Whether the description marks the operation as deprecated."""
        return self._operation.deprecated

    @property
    def output_schema(self) -> Json | None:
        """The JSON Schema of a successful reply, where one is described. Replies are not checked against it."""
        schema, replies = self._operation.result_schema, self._operation.api.replies
        return deepcopy(replies.standalone(replies.resolve(schema))) if schema else None

    def request(self, /, **arguments: Any) -> httpx.Request:
        """The request that a call would send, with the credentials that need no fetching. Nothing is sent."""
        from adapter._net.masked_request import MaskedRequest

        request = self._build_request(arguments)
        return MaskedRequest(self._api_client.without_waiting(self._operation, request, masked=False))

    def preview(self, /, **arguments: Any) -> str:
        """The request that a call would send, as text for a person, with secrets masked. Nothing is sent."""
        return as_text(self._api_client.without_waiting(self._operation, self._build_request(arguments), masked=True))

    # What the description says.

    @property
    def _declared(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        return self._operation.inputs.parameters

    @property
    def _body(self) -> Body | None:
        return self._operation.inputs.body

    @property
    def _checker(self) -> Checker:
        if "checker" not in self._compiled:
            self._compiled["checker"] = Checker(self._declared, self.schemas, self._body)
        checker: Checker = self._compiled["checker"]
        return checker

    @cached_property
    def _server(self) -> str:
        server = self._api_client.base_url or self._operation.server
        if "://" not in server or "{" in server:
            known = f" in full, only {public_form(server)!r}" if server else ""
            message = f"The description names no server for {self.name}{known}: give base_url"
            raise NetworkError(message, maybe_sent=False)
        return server

    def _returns(self) -> Any:
        return annotation_of(self._operation.result_schema, self._operation.api.replies, bytes)

    def _http_options(
        self, timeout: float | None, headers: Mapping[str, str] | None, paging: Any, slashes: Iterable[str] | None
    ) -> dict[str, Any]:
        changes: dict[str, Any] = {"_headers": (*self._headers, *checked_headers("with_options", headers))}
        if timeout is not None:
            if not timeout > 0:
                raise ArgumentError("with_options", [f"timeout must be above 0, not {timeout!r}"])
            changes["limits"] = replace(self.limits, timeout=timeout)
        if paging is not None:
            from adapter._tools.paging.detection import Detector

            changes["_paging"] = as_paging(paging)
            Detector(self._operation, self.parameters, changes["_paging"], trusted=False).check_parameter()
        if slashes is not None:
            changes["_slashes"] = self._slashes | self._path_arguments(slashes)
        return changes

    def _path_arguments(self, names: Iterable[str]) -> frozenset[str]:
        in_path = [parameter for parameter in self._declared if parameter.location == "path"]
        known = {name: parameter.name for parameter in in_path for name in (parameter.wire_name, parameter.name)}
        names = [names] if isinstance(names, str) else list(names)
        faults = [f"{name!r} is no path argument{did_you_mean(name, known)}" for name in names if name not in known]
        if faults:
            raise ArgumentError("with_options", faults)
        return frozenset(known[name] for name in names)

    # Whether a call writes.

    @property
    def _may_write(self) -> bool:
        return self._effects.may_write(self._bound)

    def _writes(self, arguments: Mapping[str, Any]) -> bool:
        return self._effects.writes(arguments, self._bound)

    def _needs_consent(self, arguments: Mapping[str, Any]) -> bool:
        return self._writes(arguments) if self._fixed_consent is None else self._fixed_consent

    @property
    def _effects(self) -> Effects:
        if "effects" not in self._compiled:
            self._compiled["effects"] = Effects(self._operation)
        effects: Effects = self._compiled["effects"]
        return effects

    # Sending.

    def _build_request(self, arguments: Mapping[str, Any]) -> PreparedRequest:
        """The request for these arguments, before any credential is added."""
        values = self.check(arguments)
        if self._slashes not in self._compiled:
            self._compiled[self._slashes] = RequestBuilder(self._operation, self._server, self._slashes)
        request = self._compiled[self._slashes].build(self.name, values)
        return self._api_client.prepare(self.name, request, list(self._headers))

    def _preflight(self, arguments: Mapping[str, Any]) -> None:
        self._api_client.choose(self._operation, self.name, self._build_request(arguments))

    def _send_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[Response]:
        exchange = yield from self._fetch(arguments)
        if redact and exchange.may_quote:
            return replace(exchange.response, body=exchange.masked(exchange.response.body))
        return exchange.response

    def _exchange_flow(
        self, request: PreparedRequest, choices: list[SelectedCredential], deadline: Deadline
    ) -> Flow[RawResponse]:
        """The server's first reply, whatever its status: no redirect is followed and nothing is tried again."""
        return self._api_client.send(
            request, choices, self._server, deadline, repeatable=False, policy=self._api_client.policy, follow=False
        )

    def _fetch(self, arguments: Mapping[str, Any], link: Link | None = None) -> Flow[Exchange]:
        """One reply, through any wrappers: that to the arguments, or else the page that a link points at."""
        exchanges: list[Exchange] = []

        def transmit() -> Flow[Response]:
            deadline = Deadline.after(self.limits.timeout, self.name)
            raw = yield from self._open(self._build_request(arguments), arguments, deadline, link)
            content = yield from read_body(raw, deadline, self.limits.max_response_bytes)
            response = Response(raw.status, self._decoded(content, raw.headers), raw.raw_headers)
            secrets = self._secrets(raw.request)
            may_quote = redaction.may_quote(content, secrets)
            exchanges.append(Exchange(response, raw.headers, raw.request, raw.policy, secrets, may_quote))
            return response

        if not self._wrappers:
            yield from traced(self, transmit())
            return exchanges[0]
        request = self._build_request(arguments) if link is None else towards(link.request, link.url)
        url = None if link is None else redaction.redact(f"{request.origin}{request.target}", self._secrets(request))
        response = yield from self._wrapped(ToolCall(self, dict(arguments), url=url), lambda: traced(self, transmit()))
        if exchanges:
            return exchanges[-1]._replace(response=response, headers=response.headers, may_quote=True)
        policy = self._api_client.policy if link is None else link.policy
        return Exchange(response, response.headers, request, policy, self._secrets(request), True)

    def _decoded(self, content: bytes, headers: Mapping[str, str]) -> Any:
        is_file = self._keeps_attachments and headers.get("content-disposition", "").lower().startswith("attachment")
        return content if self._keeps_bytes or is_file else decode(content, headers.get("content-type", ""))

    def _open(
        self, request: PreparedRequest, arguments: Mapping[str, Any], deadline: Deadline, link: Link | None = None
    ) -> Flow[RawResponse]:
        """The reply with its body unread, if its status means success."""
        choices = self._api_client.choose(self._operation, self.name, request)
        repeatable, policy = not self._fixed_consent and not self._writes(arguments), self._api_client.policy
        if link is not None:
            request, is_ours = _following(request, link)
            choices, policy = choices if is_ours else [], link.policy
            repeatable = repeatable or request.method != self.method
        if passed_on := trace_headers():
            request.headers = [*passed_on, *request.headers]
        raw = yield from self._api_client.send(
            request, choices, self._server, deadline, repeatable=repeatable, policy=policy
        )
        if raw.status >= 400 or (300 < raw.status < 400 and raw.status != 304):
            content = yield from read_body(raw, deadline, self.limits.max_response_bytes)
            raise self._api_error(raw, content, choices)
        return raw

    def _api_error(self, raw: RawResponse, content: bytes, choices: list[SelectedCredential]) -> APIError:
        secrets = self._secrets(raw.request)
        body = redaction.redact(decode(content, raw.headers.get("content-type", "")), secrets)
        headers = as_headers([(name, redaction.redact(value, secrets)) for name, value in raw.raw_headers])
        called = f"{self.name} ({self.method} {public_form(self._server).rstrip('/')}{self.path})"
        if raw.status < 400 and "location" in headers:
            called += f", moved to {public_form(headers['location'])},"
        error = APIError(called, raw.status, body, headers)
        if raw.status == 401 and (notes := notes_on(choice.scheme for choice in choices)):
            error.add_note(f"The description says:{notes}")
        return error

    def _secrets(self, request: PreparedRequest) -> set[str]:
        return {*request.secrets, *self._api_client.credential_store.secrets}

    def _stream_flow(self, arguments: Mapping[str, Any]) -> Flow[None]:
        request = self._build_request(arguments)
        streamed = [essence(name) for name in self._operation.result_types if isinstance(items_for(name), JsonLines)]
        if streamed and HEADER_VALUE.fullmatch(streamed[0]):
            request.headers += [("Accept", f"{streamed[0]}, */*;q=0.8"), *self._headers]
        deadline = Deadline.after(self.limits.timeout, self.name)
        with span_for(self) as span:
            with made_current(span):
                raw = yield from self._open(request, arguments, deadline)
            items = items_for(raw.headers.get("content-type", ""))
            yield from read_pieces(raw, deadline, self.limits.max_response_bytes, "max_response_bytes", items.feed)
            for item in items.finish():
                yield Emit(item)

    def _download_flow(self, arguments: Mapping[str, Any]) -> Flow[None]:
        """Emit the reply's `RawResponse`, for its status and headers, and then its body's pieces, however many."""
        deadline = Deadline.after(self.limits.timeout, self.name)
        raw = yield from self._open(self._build_request(arguments), arguments, deadline)
        try:
            yield Emit(raw)
        except BaseException:
            yield raw.close
            raise
        yield from download(raw, deadline)

    # Paging.

    @cached_property
    def _detector(self) -> Detector:
        from adapter._tools.paging.detection import Detector

        return Detector(self._operation, self.parameters, self._paging, trusted=self._fixed_consent is False)

    @property
    def _walker(self) -> Walker:
        from adapter._tools.paging.walk import Walker

        return Walker(self.name, self._detector, self.schemas, self.limits.max_pages, self._build_request, self._fetch)

    @property
    def _is_paged(self) -> bool:
        return self._detector.described is not None

    def _pages_flow(self, arguments: Mapping[str, Any]) -> Flow[None]:
        return self._walker.pages(arguments, as_items=False)

    def _item_lists_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[None]:
        return self._walker.pages(arguments, as_items=True, redact=redact)

    @property
    def _own_arguments(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        own = own_arguments_for(self._operation, has_default_fields=bool(self._default_fields))
        for parameter in self._declared:  # WordPress has a `_fields` of its own.
            if parameter.name in OWN_NAMES:
                own = tuple(each for each in own if each.name != parameter.name)
        return own


def _description_of(operation: Operation) -> str:
    summary, details = operation.summary, operation.description
    text = details if details and details.startswith(summary.rstrip(".")) else f"{summary}\n\n{details}".strip()
    text = text or f"{operation.method} {operation.path}"
    return f"Deprecated. {text}" if operation.deprecated and not text.lower().startswith("deprecated") else text


def _following(first: PreparedRequest, link: Link) -> tuple[PreparedRequest, bool]:
    """The request for a link, and whether it stays where the first request's credentials belong."""
    request = towards(link.request, link.url)
    is_ours = request.withheld is not None and request.origin.keeps_secrets_of(first.origin)
    if is_ours:  # Credentials are added anew, as a token may have been renewed meanwhile.
        request = replace(first, origin=request.origin, target=request.target)
    return request if request.method == "QUERY" else as_get(request), is_ours
