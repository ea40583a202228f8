"""What a user is asked before a call goes on, and what the server remembers until they answer."""

import hashlib
import json
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any, Literal, Self

import mcp.types as types

from adapter._code.consent import ScriptCall
from adapter._text import visible
from adapter._tools.tool import ToolCall
from adapter.integrations._bridge import question_about

_VERSION = 1
_THIS_CALL = "this call only"


class Decision(Enum):
    APPROVED = "approved"
    APPROVED_REST = "approved with the rest"
    DECLINED = "declined"
    DISMISSED = "dismissed"
    NOT_ASKED = "refused"


@dataclass(frozen=True)
class Pending:
    """A call that waits for an answer."""

    kind: Literal["consent", "connect"]
    call: str
    """The digest of the client's call, which it has to repeat."""
    tool: str
    request: str = ""
    """The fingerprint of the request that the user was shown."""
    script: str | None = None
    """The paused script that the request belongs to."""
    number: int = 0
    """How many questions the client has been returned for this call, this one included."""
    source: str = ""
    link: str = ""
    """Where the user connects their account at `source`."""

    def to_json(self) -> str:
        return json.dumps({"version": _VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None) -> Self | None:
        fields = json.loads(text or "{}")
        return cls(**fields) if fields.pop("version", None) == _VERSION else None


def digest_of_call(request: types.CallToolRequestParams) -> str:
    return hashlib.sha256(json.dumps([request.name, request.arguments or {}], sort_keys=True).encode()).hexdigest()


def consent_form(call: ToolCall) -> types.ElicitRequestFormParams:
    """Some clients accept a form without fields unseen, so this one has a box that a person must tick."""
    fields: dict[str, Any] = {"approve": {"type": "boolean", "title": "Run this call", "default": False}}
    if isinstance(call, ScriptCall):
        choices = [_THIS_CALL, _the_rest(call.tool.name)]
        fields["applies_to"] = {"type": "string", "title": "Applies to", "enum": choices, "default": _THIS_CALL}
    schema = {"type": "object", "properties": fields, "required": ["approve"]}
    return types.ElicitRequestFormParams(message=question_about(call), requested_schema=schema)


def _the_rest(tool: str) -> str:
    return f"this and all later {tool} calls in this script"


def decision_in(answer: types.ElicitResult | None, tool: str) -> Decision:
    if answer is None:
        return Decision.NOT_ASKED
    if answer.action == "decline":
        return Decision.DECLINED
    fields = answer.content or {}
    if answer.action != "accept" or fields.get("approve") is not True:
        return Decision.DISMISSED
    return Decision.APPROVED_REST if fields.get("applies_to") == _the_rest(tool) else Decision.APPROVED


def connect_request(source: str, link: str) -> types.ElicitRequestURLParams:
    message = f"Connect your account at {visible(source)}, so that its tools act as you."
    return types.ElicitRequestURLParams(message=message, url=link, elicitation_id=link)
