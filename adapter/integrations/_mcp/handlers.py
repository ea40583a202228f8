"""Answering `tools/list` and `tools/call`."""

from __future__ import annotations

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import mcp.types as types
from mcp.server import ServerRequestContext

from adapter._auth.oauth import LOGIN_REQUIRED
from adapter._code.consent import APPROVE_REST, ScriptPaused
from adapter._flow import Flow, adrive
from adapter._tools.call_log import acting_for, log_call
from adapter._tools.results.result import Result
from adapter._tools.tool import Approve, Tool, ToolCall
from adapter.errors import AdapterError, ConsentRequired, StorageError
from adapter.integrations._mcp.back_channel import SECONDS_TO_ANSWER
from adapter.integrations._mcp.caller import Caller
from adapter.integrations._mcp.catalogue import Catalogue, logger
from adapter.integrations._mcp.content import call_result
from adapter.integrations._mcp.questions import (
    Decision,
    Pending,
    connect_request,
    consent_form,
    decision_in,
    digest_of_call,
)
from adapter.integrations._mcp.store import Store, polling

if TYPE_CHECKING:
    from adapter._code.tools import RunCode
    from adapter.integrations._mcp.accounts import Account
    from adapter.integrations._mcp.connecting import Connecting

_SECONDS_FOR_THE_BROWSER = 45  # Many clients give a call up after a minute.
_SECONDS_TO_KEEP_A_SCRIPT = 3600
_OF_A_SCRIPT = "script."
_ROUNDS_OF_A_CLIENT = 10  # After so many questions the SDK's client drops the call, and tells neither us nor the model.
_UNFINISHED = "unfinished script"
_NOT_RUN = {
    Decision.DECLINED: "The user declined this call of {}, so it did not run. Do not try it again unless they ask.",
    Decision.DISMISSED: (
        "{} did not run, because the user's confirmation was closed, or sent back without its box ticked. "
        "That is not a refusal: find out what the user wants, and call it again if they want it."
    ),
    Decision.NOT_ASKED: (
        "{} changes data and did not run, because this client cannot ask the user to confirm it. "
        "The user can allow such calls by starting the server with --allow-writes."
    ),
}
_NOT_CONNECTED = (
    "{tool} did not run, because the user has not connected their account at {source}. "
    "Ask them to open {link} in a browser, and call it again when they have."
)
_SCRIPT_GONE = (
    "The script did not go on, because this answer was used before or came too late. Its earlier writes have run, "
    "and later ones may have: check what is left to do before running any of it again."
)
_EARLIER_SCRIPT = (
    "This script was not run, because you must first know that an earlier one was left waiting at {}, after the writes "
    "that are listed here. Leave those out, and run the rest."
)
_DATABASE_FAILED = "The server's database failed, so this call did not go on."
_CONNECT_DECLINED = "{tool} did not run, because the user declined to connect their account at {source}."


class _Question(NamedTuple):
    params: types.ElicitRequestParams
    pending: Pending


class Handlers:
    """The handlers of one server. With `connecting`, each caller has their own view of the tools."""

    def __init__(
        self, catalogue: Catalogue, store: Store, *, allow_writes: bool, connecting: Connecting | None = None
    ) -> None:
        self.catalogue, self.store, self.allow_writes, self.connecting = catalogue, store, allow_writes, connecting

    async def list_tools(self, context: object, request: object) -> types.ListToolsResult:
        await self.catalogue.check()
        return types.ListToolsResult(tools=list(self.catalogue.offer.listing))

    async def call_tool(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        caller = Caller(context)
        if request.name not in self.catalogue.offer.shared:  # Another worker may have seen its source come up.
            await self.catalogue.check()
        with acting_for(caller.user or None):
            try:
                return await self._converse(caller, request)
            except StorageError as error:
                _log_database_failure(request.name, error)
                return call_result(_failure(_DATABASE_FAILED))
            except asyncio.CancelledError:
                log_call(request.name, "cancelled")
                raise

    async def _converse(
        self, caller: Caller, request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Try the call, and again after each answer, until it has a result or the client has to repeat it."""
        pending = await self._take_pending(caller, request)
        if pending is None and (request.request_state or "").startswith(_OF_A_SCRIPT):
            # Any other call is simply asked about again. A script would start over, and repeat its writes.
            log_call(request.name, "refused", reason="the answer was used before, or came too late")
            return call_result(_failure(_SCRIPT_GONE))
        if report := await self._unfinished_script(caller, request, pending):
            log_call(request.name, "refused", reason="an earlier script was left unfinished")
            return call_result(Result(report, failed=True))
        number = pending.number + 1 if pending else 1
        answer: types.ElicitResult | None = _answer_in(request, pending)
        while True:
            attempt = _Attempt(self, caller, request)
            outcome = await attempt.run(pending, answer)
            if isinstance(outcome, Result):
                return call_result(outcome)
            pending = outcome.pending
            if outcome.params.mode not in caller.modes:
                answer = None
                continue
            try:
                if caller.repeats_calls:
                    return await self._ask_later(caller, attempt, outcome.params, replace(pending, number=number))
                answer = await caller.ask(outcome.params)
            except StorageError as error:
                _log_database_failure(pending.tool, error)
                return call_result(attempt.give_up(pending, _DATABASE_FAILED))

    async def _unfinished_script(
        self, caller: Caller, request: types.CallToolRequestParams, pending: Pending | None
    ) -> str | None:
        """For a new script: the writes of one that its client has dropped, so that the model does not repeat them."""
        tools = self.catalogue.offer.shared
        if request.name not in tools or not tools[request.name]._asks_for_itself:
            return None
        if pending and pending.number < _ROUNDS_OF_A_CLIENT:
            return None
        report = await asyncio.to_thread(self.store.take, caller.user, _UNFINISHED)
        return None if pending else report  # A script that goes on was not dropped after all.

    async def _ask_later(
        self, caller: Caller, attempt: _Attempt, question: types.ElicitRequestParams, pending: Pending
    ) -> types.InputRequiredResult:
        # The SDK's sealed request state can be sent again, and then one answer would run a write twice.
        state, seconds = secrets.token_urlsafe(), SECONDS_TO_ANSWER
        if pending.script:
            state, seconds = _OF_A_SCRIPT + state, _SECONDS_TO_KEEP_A_SCRIPT
        await asyncio.to_thread(self.store.put, caller.user, f"pending {state}", pending.to_json(), seconds)
        if pending.script and pending.number >= _ROUNDS_OF_A_CLIENT:
            report = attempt.give_up(pending, _EARLIER_SCRIPT.format(pending.tool)).text
            await asyncio.to_thread(self.store.put, caller.user, _UNFINISHED, report, seconds)
        requests: types.InputRequests = {pending.kind: types.ElicitRequest(params=question)}
        return types.InputRequiredResult(input_requests=requests, request_state=state)

    async def _take_pending(self, caller: Caller, request: types.CallToolRequestParams) -> Pending | None:
        """What this call answers. An answer counts once, for the user and the call that it was asked about."""
        state = request.request_state
        if not state or not state.isprintable():
            return None
        pending = Pending.from_json(await asyncio.to_thread(self.store.take, caller.user, f"pending {state}"))
        return pending if pending and pending.call == digest_of_call(request) else None


def _answer_in(request: types.CallToolRequestParams, pending: Pending | None) -> types.ElicitResult:
    answer = (request.input_responses or {}).get(pending.kind) if pending else None
    return answer if isinstance(answer, types.ElicitResult) else types.ElicitResult(action="cancel")


class _Attempt:
    """One try at a call, with the tools as they are now. It ends in a result or a question."""

    def __init__(self, handlers: Handlers, caller: Caller, request: types.CallToolRequestParams) -> None:
        self._caller, self._request = caller, request
        self._allow_writes, self._connecting = handlers.allow_writes, handlers.connecting
        offer = handlers.catalogue.offer
        self._view = self._connecting.accounts.view(offer, caller.user) if self._connecting else None
        self._tools = self._view.tools if self._view else offer.shared

    async def run(self, pending: Pending | None, answer: types.ElicitResult | None) -> Result | _Question:
        if pending and pending.kind == "consent":
            return await self._after_consent(pending, decision_in(answer, pending.tool))
        if pending and not await self._is_connected_in_time(pending, answer):
            log_call(pending.tool, "refused", reason=f"not connected to {pending.source}")
            text = _CONNECT_DECLINED if answer and answer.action == "decline" else _NOT_CONNECTED
            return _failure(text.format(tool=pending.tool, source=pending.source, link=pending.link))
        if account := await self._missing_account():
            return await self._ask_to_connect(account)
        return await self._dispatch(_approve_all if self._allow_writes else None)

    def give_up(self, pending: Pending, reason: str) -> Result:
        """The result of a call that will not go on. A script's says which of its writes did run."""
        if pending.script and self._script_runner:
            return self._script_runner._stop(pending.script, reason)
        return _failure(reason)

    @property
    def _script_runner(self) -> RunCode | None:
        """The tool that is called, if it is `run_code`."""
        name = self._request.name
        if name in self._tools and self._tools[name]._asks_for_itself:
            return cast("RunCode", self._tools[name])
        return None

    async def _dispatch(self, approve: Approve | None) -> Result | _Question:
        outcome = await self._follow(self._tools._dispatch_flow(self._request.name, self._request.arguments, approve))
        # A script is not tried again after a new login, as it may have written.
        if _needs_login(outcome) and not self._script_runner and (account := await self._missing_account()):
            return await self._ask_to_connect(account)
        return outcome

    async def _follow(self, flow: Flow[Result]) -> Result | _Question:
        try:
            return await adrive(flow)
        except ScriptPaused as stop:
            pending = Pending("consent", digest_of_call(self._request), stop.call.tool.name, script=stop.paused)
            return _Question(consent_form(stop.call), pending)
        except ConsentRequired as stop:
            pending = Pending("consent", digest_of_call(self._request), stop.call.tool.name, stop.call._fingerprint())
            return _Question(consent_form(stop.call), pending)

    async def _after_consent(self, pending: Pending, decision: Decision) -> Result | _Question:
        if decision in _NOT_RUN:
            log_call(pending.tool, decision.value)
            return self.give_up(pending, _NOT_RUN[decision].format(pending.tool))
        if pending.script and self._script_runner:
            answer = APPROVE_REST if decision is Decision.APPROVED_REST else True
            return await self._follow(self._script_runner._resume_flow(pending.script, answer))

        def approve(call: ToolCall) -> bool:
            if call._fingerprint() != pending.request:
                raise ConsentRequired(call)
            return True

        return await self._dispatch(approve)

    async def _missing_account(self) -> Account | None:
        """An account that the call needs, and that its user has not connected."""
        if self._view is None or all(account.was_just_seen for account in self._view.accounts):
            return None
        for tool in self._tools_used():
            for account in self._view.accounts_for(tool):
                if not (account.was_just_seen or await asyncio.to_thread(account.load)):
                    return account
        return None

    def _tools_used(self) -> list[Tool]:
        with suppress(AdapterError):
            call = self._tools.call_for(self._request.name, self._request.arguments)
            return self._script_runner._mentioned(call.arguments["code"]) if self._script_runner else [call.tool]
        return []

    async def _ask_to_connect(self, account: Account) -> _Question:
        assert self._connecting
        name, source = self._request.name, account.connector.source
        log_call(name, "asked to connect", reason=source)
        link = await self._connecting.link_for(account)
        pending = Pending("connect", digest_of_call(self._request), name, source=source, link=link)
        return _Question(connect_request(source, link), pending)

    async def _is_connected_in_time(self, pending: Pending, answer: types.ElicitResult | None) -> bool:
        """A client answers as soon as it has opened the link, so its user may still be busy in the browser."""
        if answer is None or answer.action != "accept":
            return False
        async for _ in polling(_SECONDS_FOR_THE_BROWSER):
            account = await self._missing_account()
            if account is None or account.connector.source != pending.source:
                await self._caller.close_dialog(pending.link)
                return True
        return False


def _needs_login(outcome: Result | _Question) -> bool:
    return isinstance(outcome, Result) and outcome.error is not None and outcome.error.code == LOGIN_REQUIRED


def _log_database_failure(tool: str, error: StorageError) -> None:
    logger.error("%s", error)
    log_call(tool, "refused", reason="the database failed")


def _approve_all(call: ToolCall) -> bool:
    return True


def _failure(text: str) -> Result:
    return Result(json.dumps({"error": text}), failed=True, structured={"error": text})
