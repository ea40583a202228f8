"""A server that serves the documents of one case, and records every other request."""

import base64
import json
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def start_case(self, case: Json) -> None:
        self.case: Json = fill(case, self.origin)
        document = self.case["document"]
        own_path = "/openapi.yaml" if isinstance(document, str) else "/openapi.json"
        self.documents: Json = {own_path: document, **self.case.get("files", {})}
        self.url = self.origin + self.case.get("entry", own_path)
        self.requests: list[Request] = []

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def answer(self) -> None:
        target = self.requestline.split()[1]  # self.path has lost any doubled leading slash
        request = Request(self.command, target, self.headers, self.read_body())
        document = self.server.documents.get(target.partition("?")[0])
        if document is None or self.command != "GET":
            self.server.requests.append(request)
            self.send(self.server.case.get("reply", {"json": {"ok": True}}))
        elif isinstance(document, str):
            self.send({"text": document, "headers": {"Content-Type": "application/yaml"}})
        else:
            self.send({"json": document})

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0] or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        while self.rfile.readline().strip():
            pass
        return body

    def send(self, reply: Json) -> None:
        body, headers = b"", {}
        if "json" in reply:
            body, headers["content-type"] = json.dumps(reply["json"]).encode(), "application/json"
        elif "text" in reply:
            body, headers["content-type"] = reply["text"].encode(), "text/plain; charset=utf-8"
        elif "base64" in reply:
            body = base64.b64decode(reply["base64"])
            headers["content-type"] = "application/octet-stream"
        status = reply.get("status", 200)
        if status not in (204, 304):
            headers["content-length"] = str(len(body))
        headers.update({name.lower(): value for name, value in reply.get("headers", {}).items()})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def fill(value: Any, origin: str) -> Any:
    """Put the origin in place of `{server}`; a Swagger 2 `host` takes it without the scheme."""
    if isinstance(value, str):
        return value.replace("{server}", origin)
    if isinstance(value, list):
        return [fill(item, origin) for item in value]
    if isinstance(value, dict):
        if "swagger" in value and value.get("host") == "{server}":
            value = {**value, "host": origin.removeprefix("http://")}
        return {fill(key, origin): fill(item, origin) for key, item in value.items()}
    return value
