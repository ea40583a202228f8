"""Stand-ins for models: an OpenAI-compatible server on loopback, and an embedder that needs no download.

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


@dataclass
class Fail:
    """An error status, with a body in OpenAI's shape."""

    status: int
    message: str = "scripted failure"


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

    Once they are used up it gives `default`. `requests`, `headers` and `paths` record what it was sent.
    /embeddings is answered by `embedder`, unless a `Fail` or `Raw` is next in the script.
    """

    def __init__(self, *answers, default=None, embedder=None):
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

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        number, answer = self.server.script._answer(self.path, headers, request)
        if isinstance(answer, Say) and (fault := _history_fault(request["messages"])):
            answer = Fail(400, fault)
        try:
            if isinstance(answer, Fail):
                self._send(Raw(json.dumps({"error": {"message": answer.message}}), status=answer.status))
            elif isinstance(answer, Raw):
                self._send(answer)
            elif request.get("stream"):
                self._stream(answer, _message(answer, number))
            else:
                choice = {"index": 0, "message": _message(answer, number), "finish_reason": _finish_reason(answer)}
                self._send(Raw(_envelope("chat.completion", choice)), whole=answer.break_after is None)
        except ConnectionError:
            pass  # The client left, as some tests make it.

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in {"Connection": "close", "Retry-After-Ms": "1", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, raw, whole=True):
        body = raw.body.encode()
        self._start(raw.status, {"Content-Type": raw.content_type, "Content-Length": str(len(body))})
        self.wfile.write(body if whole else body[: len(body) // 2])

    def _stream(self, answer, message):
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in _deltas(message)]
        last = {"index": 0, "delta": {}, "finish_reason": _finish_reason(answer)}
        events = [*(_envelope("chat.completion.chunk", choice) for choice in [*choices, last]), "[DONE]"]
        cut = answer.end_after if answer.break_after is None else answer.break_after
        for event in events if cut is None else events[: min(cut, len(choices))]:
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if answer.pause:
                answer.pause.wait(10)
        if answer.break_after is None:
            self.wfile.write(b"0\r\n\r\n")


def _history_fault(messages):
    """What OpenAI refuses: a call with no result right after it, or a result with no call."""
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"the tool message {message.get('tool_call_id')} answers no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or ()}
    return f"the calls {sorted(waiting)} have no tool message" if waiting else None


def _message(answer, number):
    tool_calls = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(answer.calls)
    ]
    return {"role": "assistant", "content": answer.text or None} | ({"tool_calls": tool_calls} if tool_calls else {})


def _deltas(message):
    """Text a word at a time, and each call's arguments in pieces, as OpenAI sends them."""
    for word in re.findall(r"\s*\S{1,12}|\s+", message["content"] or ""):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
        for piece in re.findall(r"(?s).{1,8}", call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _finish_reason(answer):
    return answer.finish_reason or ("tool_calls" if answer.calls else "stop")


def _envelope(kind, choice):
    return json.dumps({"id": "scripted", "object": kind, "created": 0, "model": "scripted", "choices": [choice]})
