"""Stand-ins for models: a server on loopback that refuses what providers refuse, and an embedder with no download.

with ScriptedServer(calls(getTodos={}), "You have none.") as server:
    ...server.model()...
    assert server.requests[0]["messages"][-1]["content"] == "..."
"""

import json
import re
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from adapter._models.chat_model import ChatModel
from tests import provider_answers, provider_refusals


@dataclass
class Say:
    """An answer. `calls` holds (name, arguments) pairs; arguments given as a string are sent as they are."""

    text: str = ""
    calls: list = field(default_factory=list)
    finish_reason: str | None = None
    break_after: int | None = None
    """Drop the connection after this many chunks of a stream, or halfway through a whole reply."""
    end_after: int | None = None
    """End a stream in good order after this many chunks, with no finish reason."""
    pause: threading.Event | None = None
    """After a stream's first piece, wait until this is set."""
    usage: tuple = (10, 5)
    """The tokens read and written, and optionally how many of those were reasoning."""


@dataclass
class Fail:
    """An error status, with a body in OpenAI's shape."""

    status: int
    message: str = "scripted failure"
    param: str | None = None


@dataclass
class Raw:
    """Exactly this body."""

    body: str
    content_type: str = "application/json"
    status: int = 200


def calls(**arguments_by_tool):
    """An answer that calls tools: `calls(createTodo={"text": "milk"})`."""
    return Say(calls=list(arguments_by_tool.items()))


class ScriptedEmbedder:
    """Texts are near as far as they share words. `synonyms={"买": "buy"}` replaces text first; `seen` records it."""

    def __init__(self, synonyms=None, *, name=None):
        self.synonyms, self.seen = synonyms or {}, []
        if name:
            self.name = name  # Only an embedder with a name has its vectors cached on disk.

    def __call__(self, texts):
        self.seen += texts
        vectors = np.zeros((len(texts), 512), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for old, new in self.synonyms.items():
                text = text.replace(old, f" {new} ")
            for word in set(re.findall(r"[a-z0-9]{3,}|[^\W\x00-\x7f]", text.lower())) - {"the", "and", "for"}:
                vector[zlib.crc32(word.removesuffix("s").encode()) % len(vector)] = 1
        return vectors


class ScriptedServer:
    """Gives the scripted answers in order: text, `Say`, `Fail`, `Raw`, or a function from the request to one.

    Once they are used up it gives `default`. `requests`, `headers`, `paths` and `ports` record what it was sent.
    /embeddings is answered by `embedder`, unless a `Fail` or `Raw` is next in the script.

    It speaks Chat Completions, Responses, Anthropic's Messages and both of Gemini's APIs, each at its own path.
    A request that breaks a rule in `provider_refusals` is refused, and uses up no answer. `provider` adds the rules
    and habits of "openai" (a current reasoning model), "openrouter", "llama.cpp", "ollama" or "mistral".
    """

    def __init__(self, *answers, default=None, embedder=None, provider=None):
        self.provider, self.refused = provider, []
        self.keep_alive, self.ports = False, []
        self.answers, self.embedder = deque(answers), embedder or ScriptedEmbedder()
        self.default = default or Fail(400, "the script has no answer left")
        self.requests, self.headers, self.paths = [], [], []
        self._models, self._lock = [], threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.script = self
        self.base_url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def add(self, *answers):
        self.answers.extend(answers)
        return self

    def model(self, name="scripted", **options):
        """A ChatModel on this server. It does not retry, so one `Fail` is one error."""
        self._models.append(ChatModel(name, base_url=self.base_url, **{"max_retries": 0, **options}))
        return self._models[-1]

    def close(self):
        for model in self._models:
            model.close()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _answer(self, path, headers, request):
        with self._lock:
            self.requests.append(request)
            self.headers.append(headers)
            self.paths.append(path)
            number = len(self.requests)
            if refusal := provider_refusals.refusal(self.provider, path, request):
                self.refused.append(refusal)
                return number, Raw(json.dumps(refusal.body(self.provider)), status=refusal.status)
            if "/embeddings" in path and not (self.answers and isinstance(self.answers[0], Fail | Raw)):
                rows = enumerate(self.embedder(request["input"]).tolist())
                return number, Raw(json.dumps({"data": [{"index": i, "embedding": row} for i, row in rows]}))
            answer = self.answers.popleft() if self.answers else self.default
        answer = answer(request) if callable(answer) else answer
        return number, Say(answer) if isinstance(answer, str) else answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        """Ollama's list of the models that it has loaded."""
        loaded = {"name": "scripted:latest", "context_length": provider_answers.OLLAMA_CONTEXT}
        self._send(Raw(json.dumps({"models": [loaded]}), status=200 if self.path == "/api/ps" else 404))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.script.ports.append(self.client_address[1])
        number, answer = self.server.script._answer(self.path, headers, request)
        try:
            if isinstance(answer, Fail):
                error = {"message": answer.message, "param": answer.param}
                self._send(Raw(json.dumps({"error": error}), status=answer.status))
            elif isinstance(answer, Raw):
                self._send(answer)
            else:
                reply = provider_answers.Reply(answer, number, request, self.server.script.provider)
                if request.get("stream"):
                    self._stream(answer, *reply.events(self.path))
                else:
                    self._send(Raw(json.dumps(reply.whole(self.path))), whole=answer.break_after is None)
        except ConnectionError:
            pass  # The client left, as some tests make it.

    def _start(self, status, headers):
        self.send_response(status)
        connection = "keep-alive" if self.server.script.keep_alive else "close"
        for name, value in {"Connection": connection, "Retry-After-Ms": "1", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, raw, whole=True):
        body = raw.body.encode()
        self._start(raw.status, {"Content-Type": raw.content_type, "Content-Length": str(len(body))})
        self.wfile.write(body if whole else body[: len(body) // 2])

    def _stream(self, answer, pieces, ending):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        cut = answer.end_after if answer.break_after is None else answer.break_after
        for event in [*map(json.dumps, pieces + ending), "[DONE]"] if cut is None else map(json.dumps, pieces[:cut]):
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if answer.pause:
                answer.pause.wait(10)
        if answer.break_after is None:
            self.wfile.write(b"0\r\n\r\n")
