"""The card that stands for one call: how it stands now, and what there is to see when it is opened."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from http.client import responses
from typing import Any

from adapter._code import values
from adapter._code.consent import ScriptCall, Write
from adapter._text import shortened
from adapter._tools.coercion import read_arguments
from adapter._tools.results.view import OWN_NAMES
from adapter._tools.tool import ToolCall
from adapter._tools.values import as_upload, is_bytes
from adapter._web.catalogue import tool_view
from adapter._web.fields import text_of
from adapter._web.replies import reason_of, reply_view
from adapter._wire.uploads import content_to_send
from adapter.chat._message import Message
from adapter.chat._results import shown_request
from adapter.errors import ArgumentError

_LONGEST_VALUE, _LONGEST_ARGUMENTS = 60, 300
# A state is sent again at each change, so the rest of a longer request is fetched on demand.
_LONGEST_REQUEST = 20_000


@dataclass(frozen=True)
class Card:
    """A call that a model or a form made, or one write of a script."""

    id: str
    name: str
    outcome: str
    """How it ended. Before that: `pending` for consent, `running`, `paused` for a script, or `waiting` for its turn."""
    call: ToolCall | None
    """`None` if the call is not valid, or no longer is."""
    written: str = ""
    """The arguments as they were written."""
    result: Message | None = None
    reason: str | None = None
    """Why it ended, where the result says that only in words for a model."""
    script: str | None = None
    """The code, if the call runs a script."""

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments for the API, as far as they can be read."""
        if self.call:
            return self.call.arguments
        with suppress(ArgumentError):
            given = read_arguments(self.name, self.written)
            return {name: value for name, value in given.items() if name not in OWN_NAMES}
        return {}

    def view(self) -> dict[str, Any]:
        """What the closed card shows."""
        view: dict[str, Any] = tool_view(self.call.tool) if self.call else {"name": self.name}
        view |= {"kind": "call", "id": self.id, "outcome": self.outcome, "arguments": self._outline()}
        if self.script is not None:
            view |= {"method": "SCRIPT", "consequential": False}
        if isinstance(self.call, ScriptCall):
            view["line"] = self.call.line
        if self.outcome == "pending":
            view |= self._approval()
        if self.result:
            view |= self._ending(self.result)
        return view

    def details(self) -> dict[str, Any]:
        """What the open card shows."""
        return {"request": self._request(), "script": self.script} | (reply_view(self.result) if self.result else {})

    def _request(self) -> str:
        if self.result and self.result.request:
            return self.result.request
        return shown_request(self.call) if self.call else f"{self.name}({self.written})"

    def _approval(self) -> dict[str, Any]:
        request = self._request()
        shown = {"request": request[:_LONGEST_REQUEST], "is_request_cut": len(request) > _LONGEST_REQUEST}
        return shown | {"script": self.call.code if isinstance(self.call, ScriptCall) else None}

    def _ending(self, result: Message) -> dict[str, Any]:
        has_failed = self.outcome in ("failed", "invalid") or (self.outcome == "unknown" and result.status)
        return {
            "status": result.status and f"{result.status} {responses.get(result.status, '')}".strip(),
            "reason": self.reason or (reason_of(result) if has_failed else None),
            "note": result.note,
            "has_next": result.next is not None,
        }

    def _outline(self) -> str:
        if self.script is not None:
            return shortened(" ".join(self.script[: 2 * _LONGEST_ARGUMENTS].split()), _LONGEST_ARGUMENTS)
        pairs = (f"{name}: {_brief(value)}" for name, value in self.arguments.items())
        return shortened(" · ".join(pairs), _LONGEST_ARGUMENTS)


def write_card(write: Write, busy: bool) -> Card:
    """The card for a write of a script that has been decided on."""
    call, step = write
    if not step.is_approved:
        return Card(call.id, call.tool.name, "declined", call)
    if step.outcome is None:
        return Card(call.id, call.tool.name, "running" if busy else "unknown", call)
    body = None if step.error else _brief_file(values.loads(step.reply)) or step.reply
    result = Message("tool", step.error or "", call_id=call.id, outcome=step.outcome, body=body)
    return Card(call.id, call.tool.name, step.outcome, call, result=result, reason=step.error)


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return shortened(f"[{', '.join(map(_brief, value[:_LONGEST_VALUE]))}]", _LONGEST_VALUE)
    if isinstance(value, dict):
        return shortened(f"{{{', '.join(f'{key}: {_brief(each)}' for key, each in value.items())}}}", _LONGEST_VALUE)
    return _brief_file(value) or shortened(text_of(value), _LONGEST_VALUE) or '""'


def _brief_file(value: Any) -> str | None:
    if not is_bytes(value):
        return None
    upload = as_upload(value)
    return upload.filename or f"{len(bytes(content_to_send(upload))):,} bytes"
