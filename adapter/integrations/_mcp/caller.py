"""The client behind one request, and putting a question to its user.

Up to protocol 2025-11-25 the server sends the question while the call waits. Since 2026-07-28 it returns the question,
and the client repeats the call with the answer.
"""

from typing import Any

import mcp.types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from pydantic import ValidationError

from adapter.integrations._mcp.back_channel import SCOPE_KEY, BackChannel, modes_of, user_of

_FIRST_TO_RETURN_QUESTIONS = "2026-07-28"


class Caller:
    def __init__(self, context: ServerRequestContext[Any]) -> None:
        self._context = context
        scope = getattr(context.request, "scope", {})
        self._channel: BackChannel | None = scope.get(SCOPE_KEY)
        self.user = user_of(scope)
        self.repeats_calls = context.protocol_version >= _FIRST_TO_RETURN_QUESTIONS
        """Whether a question is returned as the call's result, instead of being sent with `ask`."""
        self.modes = self._declared_modes()
        """The kinds of question that it can put: `form` and `url`."""

    async def ask(self, question: types.ElicitRequestParams) -> types.ElicitResult | None:
        """The user's answer, or None if the client failed to put the question."""
        session, call_id = self._context.session, self._context.request_id
        try:
            if self._channel:
                return await self._channel.ask(call_id, question)
            if isinstance(question, types.ElicitRequestURLParams):
                return await session.elicit_url(question.message, question.url, question.elicitation_id or "", call_id)
            return await session.elicit_form(question.message, question.requested_schema, call_id)
        except (MCPError, ValidationError):
            self.modes = frozenset()
            return None

    async def close_dialog(self, elicitation_id: str) -> None:
        """Tell the client that what its user had to do in the browser is done."""
        if self._channel and not self.repeats_calls:
            params = {"elicitationId": elicitation_id}
            await self._channel.emit({"method": "notifications/elicitation/complete", "params": params})

    def _declared_modes(self) -> frozenset[str]:
        if self.repeats_calls or self._context.session.can_send_request:
            return modes_of(self._context.session.client_capabilities)
        return self._channel.modes if self._channel else frozenset()
