"""Sending one request of a test, under the plugin's guards, and showing it as a `curl` line."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from adapter._auth.credentials import Choice, with_secret
from adapter._flow import Flow
from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.reading import read_body
from adapter._net.redaction import MASK, redact
from adapter._spec.model import Scheme, essence
from adapter._tools.http_tool import HttpTool
from adapter._wire.replies import decode
from adapter._wire.styles import escaped
from adapter.errors import CredentialError

Credential = Literal["own", "none", "wrong"]
Damage = Literal["cut", "extra", "absent", "present", None]
"""What is done to the body once it is written: cut off, given an unknown field, taken away, or sent though empty."""
_WRONG_SECRET = "not-a-valid-credential"
_LEFT_TO_CURL = frozenset({"host", "user-agent", "accept-encoding", "content-length"})
_UNPRINTABLE = re.compile(rb"[^\x20-\x7e]|['\\]")


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes | None
    """None for a stream of events, which may never end."""
    secrets: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @property
    def body(self) -> Any:
        return decode(self.content or b"", self.headers.get("content-type", ""))


class Exchange:
    """One request, ready to be sent. Raises `ArgumentError` for arguments that cannot be written into one."""

    def __init__(
        self, tool: HttpTool, arguments: Mapping[str, Any], credential: Credential = "own", damage: Damage = None
    ) -> None:
        sender = tool.with_options(validate=False)
        self._tool = sender if credential == "own" else sender._replace(_api_client=tool._api_client.for_user(None))
        self.arguments, self._credential = arguments, credential
        self._request = _damaged(self._tool._build_request(arguments), damage)
        for scheme in required_schemes(tool) if credential == "wrong" else ():
            secret = f"{_WRONG_SECRET}:{_WRONG_SECRET}" if scheme.prefix == "Basic" else _WRONG_SECRET
            if scheme.prefix != "Digest":
                self._request = replace(with_secret(self._request, scheme, secret), secrets=self._request.secrets)

    def send(self) -> Flow[Reply]:
        tool, request = self._tool, self._request
        choices: list[Choice] = []
        if self._credential == "own":
            choices = tool._api_client.choose(tool._operation, tool.name, request)
        deadline = Deadline.after(tool.limits.timeout)
        incoming = yield from tool._exchange_flow(request, choices, deadline)
        content = None
        if essence(incoming.headers.get("content-type", "")) == "text/event-stream":
            yield incoming.close
        else:
            content = yield from read_body(incoming, deadline, tool.limits.max_response_bytes)
        return Reply(incoming.status, incoming.headers, content, incoming.request.secrets)

    def curl(self, secrets: tuple[str, ...]) -> str:
        request = self._request
        if self._credential == "own":
            request = self._tool._api_client.without_waiting(self._tool._operation, request, masked=True)
        secrets += request.secrets
        target = request.target.replace(escaped(MASK), MASK) if request.secret_query else request.target
        words: list[Any] = ["--head"] if request.method == "HEAD" else ["-X", request.method]
        words += [f"{request.origin}{target}", *["--globoff"] * ("[" in target)]
        for name, value in request.wire_headers():
            if name.lower() not in _LEFT_TO_CURL and (name, value) != ("Accept", "*/*"):
                words += ["-H", f"{name}: {value}"]
        if request.body:
            words += ["--data-raw", request.body]
        return " ".join(["curl", "-i", *map(_for_shell, redact(words, secrets))])


def required_schemes(tool: HttpTool) -> list[Scheme]:
    """The schemes of one way to be let in; none where the operation is open to all."""
    credential_store = tool._api_client.for_user(None).credential_store
    try:
        credential_store.choose(tool._operation, tool.name, frozenset())
    except CredentialError:
        names = next(iter(tool._operation.security or ()), ["manifest"])
        return [credential_store.schemes[name] for name in names if credential_store.schemes[name].location != "tls"]
    return []


def _damaged(request: PreparedRequest, damage: Damage) -> PreparedRequest:
    if damage == "absent":
        return replace(request, body=None, headers=[pair for pair in request.headers if pair[0] != "Content-Type"])
    if damage == "present" and request.body is None:
        return replace(request, body=b"{}", headers=[*request.headers, ("Content-Type", "application/json")])
    if damage == "cut":
        return replace(request, body=b'{"cut off": ')
    if damage == "extra" and isinstance(body := decode(request.body or b"", "application/json"), dict):
        return replace(request, body=to_json(body | {"not_in_the_description": True}))
    return request


def _for_shell(word: str | bytes) -> str:
    """One word, on one line, that a shell takes as text."""
    raw = word if isinstance(word, bytes) else word.encode(errors="replace")
    text = raw.decode(errors="surrogateescape")
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + _UNPRINTABLE.sub(lambda found: b"\\x%02x" % found[0][0], raw).decode() + "'"
