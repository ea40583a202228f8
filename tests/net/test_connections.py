"""The pool, against servers that misbehave and callers that fork or are interrupted."""

import asyncio
import json
import os
import socket
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import httpx2
import pytest
import trustme

import adapter
from adapter import APIError, LimitExceeded, Limits, NetworkError
from tests.core.descriptions import describe, live, parameter
from tests.servers import Reply

UPLOAD = {"requestBody": {"content": {"application/octet-stream": {}}}}


@pytest.fixture(params=["http", "https"])
def raw_server(request):
    """`raw_server(answer, description)` is a tool whose server calls `answer(connection, head)` for each request."""
    authority, serving = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trusting)
    listener = socket.create_server(("127.0.0.1", 0))

    def converse(connection, answer):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if request.param == "https":
                connection = serving.wrap_socket(connection, server_side=True)
            with connection:
                while (head := connection.recv(4096)) and answer(connection, head) != "hang up":
                    pass

    def accept(answer):
        with suppress(OSError):
            while True:
                threading.Thread(target=converse, args=(listener.accept()[0], answer), daemon=True).start()

    def start(answer, description):
        threading.Thread(target=accept, args=(answer,), daemon=True).start()
        url = f"{request.param}://127.0.0.1:{listener.getsockname()[1]}"
        return adapter.import_plugin_from_spec(description, base_url=url, verify=trusting).tools["act"]

    with listener:
        yield start


def reply(value, status=200):
    content = json.dumps(value).encode()
    head = b"HTTP/1.1 %d X\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % (status, len(content))
    return head + content


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n1\r\n0\r\n\r\n"
FAULTS = {
    "twice": [reply("ann") * 2],
    "after chunks": [CHUNKED + reply("ann")],
    "204 with a body": [reply("ann", 204)],
    "304 with a body that follows": [reply("ann", 304)[:-5], b'"ann"'],
    "once more, later": [reply("ann"), reply("ann")],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_bytes_left_over_from_one_reply_never_reach_the_next_caller(raw_server, fault, mode):
    sent = threading.Event()

    def answer(connection, head):
        with suppress(OSError):
            for piece in FAULTS[fault] if b"ann" in head else [reply("bob")]:
                connection.sendall(piece)
                time.sleep(0.01)
        sent.set()

    tool = raw_server(answer, describe(parameter("who"), method="post"))

    async def both():
        await tool.acall(who="ann")
        await asyncio.to_thread(sent.wait, 10)
        return await tool.acall(who="bob")

    if mode == "async":
        assert asyncio.run(both()) == "bob"
    else:
        tool(who="ann")
        sent.wait(10)
        assert tool(who="bob") == "bob"


def test_a_sound_connection_is_used_again_and_carries_large_replies(raw_server):
    ports = []

    def answer(connection, head):
        ports.append(connection.getpeername()[1])
        connection.sendall(reply("x" * 10**6))

    tool = raw_server(answer, describe())

    async def thrice():
        return [await tool.acall() for _ in range(3)]

    assert [tool() for _ in range(3)] == asyncio.run(thrice()) == ["x" * 10**6] * 3
    assert len(set(ports)) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems discard what was received when a reset comes")
def test_a_refusal_that_comes_before_the_upload_ends_is_read(raw_server, run):
    def answer(connection, head):
        connection.sendall(reply("too large", 413))
        return "hang up"

    tool = raw_server(answer, describe(**UPLOAD))
    for _ in range(3):
        with pytest.raises(APIError) as caught:
            run(tool, "call", body=bytes(20_000_000))
        assert (caught.value.status, caught.value.body) == (413, "too large")


@pytest.mark.parametrize(
    ("media_type", "content", "expected"),
    [
        ("application/json", b'[{"id": 1}, {"id"', NetworkError),
        ("application/problem+json", b'{"text": "half \xc3', NetworkError),
        ("application/x-ndjson", b'{"id": 1}\n{"id": 2', NetworkError),
        ("application/json", b'[{"id": 1}]', [{"id": 1}]),
        ("application/json", b"[not JSON at all", "[not JSON at all"),
        ("text/plain", b'{"id": ', '{"id": '),
    ],
)
def test_json_that_a_closed_connection_cut_off_is_no_result(serve, run, media_type, content, expected):
    server = serve(default=lambda _: Reply(iter([content]), headers={"Content-Type": media_type}))
    tool = live(server, describe()).tools["act"]
    if expected is NetworkError:
        with pytest.raises(NetworkError, match="cut off"):
            run(tool, "call")
    else:
        assert run(tool, "call") == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("own_client", [False, True])
def test_a_forked_process_has_its_own_connections_and_slots(serve, own_client):
    server = serve(default=lambda seen: {"port": seen.port})
    options = {"client": httpx.Client()} if own_client else {}
    tool = live(server, describe(), limits=Limits(max_connections=2, timeout=10), **options).tools["act"]
    unfinished = [tool.stream(), tool.stream()]
    parent_ports = {json.loads(next(stream))["port"] for stream in unfinished}
    if own_client:  # Its connections are at risk when they are idle, and our slots when they are taken.
        [list(stream) for stream in unfinished]
    child = os.fork()
    if not child:
        shared = True
        try:
            shared = tool()["port"] in parent_ports
        finally:
            os._exit(shared)
    assert os.waitpid(child, 0)[1] == 0
    [list(stream) for stream in unfinished]
    assert tool()["port"] in parent_ports


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_ctrl_c_at_any_line_leaves_the_slot_free(serve):
    tool = live(serve(), describe(), limits=Limits(max_connections=1, timeout=10)).tools["act"]
    tool()
    places = ("pool.py", "slots.py", "session.py", "reading.py", "_flow.py")

    def interrupted_at(line):
        countdown = iter(range(line, -1, -1))

        def trace(frame, event, _):
            if not frame.f_code.co_filename.endswith(places):
                return None
            # Python takes no signal on its way out of a `with` block, where a trace function can raise.
            leaves_lock = frame.f_code.co_name == "acquire" and frame.f_locals["self"]._lock.locked()
            if event == "line" and not leaves_lock and next(countdown, None) == 0:
                raise KeyboardInterrupt
            return trace

        former = sys.gettrace()
        sys.settrace(trace)
        try:
            tool()
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(former)
        return False

    line = 0
    while interrupted_at(line):
        assert tool() == {"ok": True}
        line += 1
    assert line > 100


def test_threads_wait_their_turn(serve):
    lock, counts = threading.Lock(), [0]

    def slowly(_):
        with lock:
            counts.append(counts[-1] + 1)
        time.sleep(0.01)
        with lock:
            counts.append(counts[-1] - 1)
        return [1]

    tool = live(serve(default=slowly), describe(), limits=Limits(max_connections=2)).tools["act"]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda _: tool(), range(24))) == [[1]] * 24
    assert max(counts) <= 2


def clients(library, timeout):
    return {"client": library.Client(timeout=timeout), "async_client": library.AsyncClient(timeout=timeout)}


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_the_timeout_of_a_user_s_client_holds_unless_a_tool_has_its_own(serve, run, library):
    server = serve(default=lambda _: time.sleep(0.3) or [1])

    def tool():
        return adapter.import_plugin_from_spec(describe(), base_url=server.url, **clients(library, 0.05)).tools["act"]

    with pytest.raises(LimitExceeded, match=r"your client's \w+ timeout is 0.05"):
        run(tool(), "call")
    assert run(tool().with_options(timeout=20), "call") == [1]


@pytest.mark.parametrize(
    ("settings", "limits", "waits"),
    [({}, None, 60), ({"timeout": 5.0}, None, 5), ({"timeout": 300}, None, 300), ({"timeout": 300}, 30, 30)],
)
def test_how_long_a_user_s_client_is_told_to_wait(settings, limits, waits):
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=request.extensions["timeout"]["read"]))
    plugin = adapter.import_plugin_from_spec(
        describe(),
        base_url="http://127.0.0.1:1",
        client=httpx.Client(transport=transport, **settings),
        limits=limits and Limits(timeout=limits),
    )
    assert waits * 0.8 < plugin.tools["act"]() <= waits


def test_the_timeout_ends_the_wait_for_a_name_lookup(run, monkeypatch):
    given_up = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: given_up.wait(20) and [])
    plugin = adapter.import_plugin_from_spec(
        describe(), base_url="http://slow.example.test", limits=Limits(timeout=0.1)
    )
    with pytest.raises(LimitExceeded):
        run(plugin.tools["act"], "call")
    given_up.set()
