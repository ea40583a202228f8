"""Asking an MCP client's user to confirm a call.

Up to protocol 2025-11-25 the server sends the question while the call waits. Since 2026-07-28 it returns the question,
and the client repeats the call with the answer.
"""

import hashlib
import json
import secrets
import time
from typing import Any

from adapter._tools.consent import Approve, ToolCall
from adapter.errors import ConsentRequired, needs_extra
from adapter.integrations._bridge import question_about

with needs_extra("mcp"):
    import mcp.types as types
    from mcp import MCPError
    from mcp.server import ServerRequestContext
    from pydantic import ValidationError

_FIRST_TO_RETURN_QUESTIONS = "2026-07-28"
_KEY = "consent"
_NO_FIELDS = {"type": "object", "properties": {}}
_SECONDS_TO_ANSWER, _MOST_OPEN = 600, 10_000


class Confirmations:
    """The questions that wait for an answer. An answer counts once, and only for the call that it was asked about."""

    def __init__(self) -> None:
        # The SDK's sealed request state can be sent again, and then one answer would run a write twice.
        self._open: dict[str, tuple[bytes, float]] = {}

    def approver(self, context: ServerRequestContext[Any], request: types.CallToolRequestParams) -> Approve | None:
        """The `approve` for this request, or None where `ask_later` has to take over."""
        if not _can_ask(context):
            return None
        if context.protocol_version < _FIRST_TO_RETURN_QUESTIONS:
            return lambda call: _ask_now(context, call)
        asked_about, deadline = self._open.pop(request.request_state or "", (b"", 0))
        answer = (request.input_responses or {}).get(_KEY)
        if isinstance(answer, types.ElicitResult) and time.monotonic() < deadline and asked_about == _digest(request):
            return lambda call: answer.action == "accept"
        return None

    def ask_later(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams, call: ToolCall
    ) -> types.InputRequiredResult | None:
        """The question to return, or None for a client that cannot put it."""
        if not _can_ask(context) or context.protocol_version < _FIRST_TO_RETURN_QUESTIONS:
            return None
        if len(self._open) >= _MOST_OPEN:
            del self._open[next(iter(self._open))]
        state = secrets.token_urlsafe()
        self._open[state] = _digest(request), time.monotonic() + _SECONDS_TO_ANSWER
        question = types.ElicitRequestFormParams(message=question_about(call), requested_schema=_NO_FIELDS)
        return types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=question)}, request_state=state
        )


def _can_ask(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    # A client that names no mode has forms, as all had before there were modes.
    has_forms = modes is not None and (modes.form is not None or modes.url is None)
    return has_forms and (context.protocol_version >= _FIRST_TO_RETURN_QUESTIONS or context.session.can_send_request)


async def _ask_now(context: ServerRequestContext[Any], call: ToolCall) -> bool:
    try:
        answer = await context.session.elicit_form(question_about(call), _NO_FIELDS, context.request_id)
    except (MCPError, ValidationError) as error:
        raise ConsentRequired(call) from error
    return answer.action == "accept"


def _digest(request: types.CallToolRequestParams) -> bytes:
    return hashlib.sha256(json.dumps([request.name, request.arguments or {}], sort_keys=True).encode()).digest()
