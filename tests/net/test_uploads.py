"""A large file is read as it is sent."""

import gzip
import hashlib
import io
import os
import subprocess
import sys
import tracemalloc
from email.parser import BytesParser

import httpx
import pytest

import adapter
from adapter import NetworkError, OAuth, Upload
from tests.core.descriptions import FILE, STRING, body, describe, live, secured, shape
from tests.servers import Reply

RAW = describe(requestBody=body(FILE, "application/octet-stream"))
MULTIPART = describe(requestBody=body(shape(file=FILE, title=STRING), "multipart/form-data"))
CONTENT = hashlib.shake_128().digest(5 * 2**20 + 3)
SINK = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
with listener.accept()[0] as connection, connection.makefile("rb") as stream:
    head = dict(line.lower().partition(b":")[::2] for line in iter(stream.readline, b"\\r\\n"))
    stream.read(int(head[b"content-length"]))
    connection.sendall(b"HTTP/1.1 204 No Content\\r\\n\\r\\n")
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "film.mp4").write_bytes(CONTENT)
    with open(tmp_path / "film.mp4", "rb") as opened:
        yield opened


@pytest.mark.parametrize("own_client", [False, True])
def test_the_rest_of_the_file_is_sent_again_after_a_redirect(serve, run, file, own_client):
    server = serve({"/items": Reply(status=307, headers={"Location": "/store"})})
    clients = {"client": httpx.Client(), "async_client": httpx.AsyncClient()} if own_client else {}
    file.seek(10)
    run(live(server, RAW, **clients).tools["act"], "call", body=file)
    assert [seen.body == CONTENT[10:] for seen in server.seen] == [True, True] and file.tell() == 10


def test_a_multipart_body_holds_the_file_among_its_fields(serve, run, file):
    server = serve()
    tool = live(server, MULTIPART).tools["act"]
    assert len(tool.preview(file=file, title="Ours")) < 1000
    run(tool, "call", file=Upload(file, "ours.mp4"), title="Ours")
    (seen,) = server.seen
    message = BytesParser().parsebytes(f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode() + seen.body)
    sent, title = message.get_payload()
    assert (sent.get_filename(), sent.get_content_type(), title.get_payload()) == ("ours.mp4", "video/mp4", "Ours")
    assert CONTENT in seen.body


@pytest.mark.parametrize("credential", [httpx.BasicAuth("ann", "pw"), OAuth("app", "s", token_url="/token")])
def test_a_pipe_is_sent_whole_with_any_credential(serve, run, credential):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    server = serve({"/token": {"access_token": "token"}})
    document = secured({}, requestBody=body(FILE, "application/octet-stream"))
    run(live(server, document, credentials=credential).tools["act"], "call", body=Pipe(CONTENT))
    assert server.seen[-1].body == CONTENT


def test_a_compressed_file_is_sent_unpacked(serve, run):
    server = serve()
    with gzip.open(io.BytesIO(gzip.compress(CONTENT, 1))) as packed:
        run(live(server, RAW).tools["act"], "call", body=packed)
        assert server.seen[0].body == CONTENT and packed.tell() == 0


def test_a_request_that_was_given_up_halfway_leaves_the_file_where_it_was(serve, file):
    pieces = iter(live(serve(), RAW).tools["act"].request(body=file).stream)
    assert next(pieces) == CONTENT[: 2**20] and file.tell() == 0


def test_a_file_that_shrinks_fails_the_call(serve, run, file):
    def cut(_):
        os.truncate(file.name, 100)
        return Reply(status=307, headers={"Location": "/store"})

    with pytest.raises(NetworkError, match="became shorter"):
        run(live(serve({"/items": cut}), RAW).tools["act"], "call", body=file)


@pytest.mark.parametrize(("document", "argument"), [(RAW, "body"), (MULTIPART, "file")])
def test_memory_does_not_grow_with_the_file(run, tmp_path, document, argument):
    with open(tmp_path / "large", "w+b") as large, subprocess.Popen([sys.executable, "-c", SINK], stdout=-1) as sink:
        large.truncate(64 * 2**20)
        url = f"http://127.0.0.1:{int(sink.stdout.readline())}"
        tool = adapter.import_plugin_from_spec(document, base_url=url).tools["act"]
        tracemalloc.start()
        try:
            run(tool, "call", **{argument: large})
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            sink.kill()
    assert peak < 24 * 2**20
