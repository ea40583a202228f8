"""Sending one request of a test, under the plugin's guards, and showing it as a `curl` line."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pydantic_core import to_json

from adapter._auth.credentials import with_secret
from adapter._flow import Flow
from adapter._net.messages import Deadline, PreparedRequest
from adapter._net.reading import read_body
from adapter._net.redaction import MASK, redact
from adapter._spec.model import Scheme, essence
from adapter._tools.http_tool import HttpTool
from adapter._wire.replies import decode
from adapter._wire.styles import escaped
from adapter.testing._contract.security import required_schemes

Credential = Literal["own", "none", "wrong"]
Damage = Literal["cut", "extra", "absent", "present", None]
"""What is done to the body once it is written: cut off, given an unknown field, taken away, or sent though empty."""
_WRONG_SECRET = "not-a-valid-credential"
_LEFT_TO_CURL = frozenset({"host", "user-agent", "accept-encoding", "content-length"})
_UNPRINTABLE = re.compile(rb"[^\x20-\x7e]|['\\]")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    content: bytes | None
    """None for a stream of events, which may never end."""
    secrets: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def body(self) -> Any:
        return decode(self.content or b"", self.headers.get("content-type", ""))


class Exchange:
    """One request, ready to be sent. Raises `ArgumentError` for arguments that cannot be written into one."""

    def __init__(
        self, tool: HttpTool, arguments: Mapping[str, Any], credential: Credential = "own", damage: Damage = None
    ) -> None:
        self._tool, self._credential = tool._replace(_validates=False), credential
        if credential != "own":
            self._tool = self._tool._replace(_api_client=tool._api_client.for_user(None))
        self._request = _damaged(self._tool._build_request(arguments), damage)
        if credential == "wrong":
            self._request = _with_wrong_secrets(self._request, required_schemes(tool))

    def send(self) -> Flow[Reply]:
        tool, request = self._tool, self._request
        choices = []
        if self._credential == "own":
            choices = tool._api_client.choose(tool._operation, tool.name, request)
        deadline = Deadline.after(tool.limits.timeout)
        response = yield from tool._exchange_flow(request, choices, deadline)
        content = None
        if essence(response.headers.get("content-type", "")) == "text/event-stream":
            yield response.close
        else:
            content = yield from read_body(response, deadline, tool.limits.max_response_bytes)
        return Reply(response.status, response.headers, content, response.request.secrets)

    def curl(self, secrets: tuple[str, ...]) -> str:
        request = self._request
        if self._credential == "own":
            request = self._tool._api_client.without_waiting(self._tool._operation, request, masked=True)
        target = request.target.replace(escaped(MASK), MASK) if request.secret_query else request.target
        words: list[Any] = ["--head"] if request.method == "HEAD" else ["-X", request.method]
        words.append(f"{request.origin}{target}")
        if "[" in target:
            words.append("--globoff")
        for name, value in request.wire_headers():
            if name.lower() not in _LEFT_TO_CURL and (name, value) != ("Accept", "*/*"):
                words += ["-H", f"{name}: {value}"]
        if request.body:
            words += ["--data-raw", bytes(request.body)]
        return " ".join(["curl", "-i", *map(_for_shell, redact(words, secrets + request.secrets))])


def _with_wrong_secrets(request: PreparedRequest, schemes: list[Scheme]) -> PreparedRequest:
    for scheme in schemes:
        secret = f"{_WRONG_SECRET}:{_WRONG_SECRET}" if scheme.prefix == "Basic" else _WRONG_SECRET
        if scheme.prefix != "Digest":
            request = replace(with_secret(request, scheme, secret), secrets=request.secrets)
    return request


def _damaged(request: PreparedRequest, damage: Damage) -> PreparedRequest:
    if damage == "absent":
        return replace(request, body=None, headers=[pair for pair in request.headers if pair[0] != "Content-Type"])
    if damage == "present" and request.body is None:
        return replace(request, body=b"{}", headers=[*request.headers, ("Content-Type", "application/json")])
    if damage == "cut":
        return replace(request, body=b'{"cut off": ')
    if damage == "extra" and isinstance(body := decode(bytes(request.body or b""), "application/json"), dict):
        return replace(request, body=to_json(body | {"not_in_the_description": True}))
    return request


def _for_shell(word: str | bytes) -> str:
    """One word, on one line, that a shell takes as text."""
    raw = word if isinstance(word, bytes) else word.encode(errors="replace")
    text = raw.decode(errors="surrogateescape")
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + _UNPRINTABLE.sub(lambda found: b"\\x%02x" % found[0][0], raw).decode() + "'"
