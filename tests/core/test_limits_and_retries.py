import gzip
import itertools
import json
import subprocess
import sys
import time
from email.utils import formatdate

import httpx
import pytest

from adapter import APIError, LimitExceeded, Limits, NetworkError, import_plugin_from_file, import_plugin_from_url
from adapter._net import session
from tests.core.descriptions import STRING, body, describe, live, offline, ref, shape
from tests.servers import Reply

GZIP_BOMB = gzip.compress(b"0" * 2**24) * 64
ALIAS_BOMB = "openapi: 3.0.0\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
OVERSIZED = {
    "endless": lambda seen: Reply(itertools.repeat(b" " * 2**16)),
    "compressed": Reply(GZIP_BOMB, headers={"Content-Encoding": "gzip"}),
    "declared": Reply(iter([b""]), headers={"Content-Length": str(2**40)}),
}


def dripping(seen):
    def drops():
        for _ in range(500):
            time.sleep(0.02)
            yield b" "

    return Reply(drops())


@pytest.mark.parametrize("kind", OVERSIZED)
@pytest.mark.parametrize("way", ["call", "stream"])
def test_a_huge_reply_is_refused(serve, run, kind, way):
    plugin = live(serve(default=OVERSIZED[kind]), describe(), limits=Limits(max_response_bytes=2**20))
    with pytest.raises(LimitExceeded, match="max_response_bytes"):
        run(plugin.tools["act"], way)


@pytest.mark.parametrize("own_client", [False, True])
def test_a_dripping_reply_meets_the_deadline(serve, run, own_client):
    clients = {"client": httpx.Client(), "async_client": httpx.AsyncClient()} if own_client else {}
    with pytest.raises(LimitExceeded, match="timeout"):
        run(live(serve(default=dripping), describe(), **clients).tools["act"].with_options(timeout=0.2), "call")


def test_dripping_headers_meet_the_deadline(serve, run):
    class SlowHeaders(dict):
        def __ror__(self, other):
            time.sleep(3)
            return other

    server = serve(default=Reply(headers=SlowHeaders()))
    with pytest.raises(LimitExceeded, match="timeout"):
        run(live(server, describe()).tools["act"].with_options(timeout=0.2), "call")


@pytest.mark.parametrize(
    ("content", "limits", "setting"),
    [
        ('{"paths":' + "[" * 10**5, Limits(), "max_depth"),
        ("paths:\n" + "".join(f"{' ' * n}a:\n" for n in range(1, 400)), Limits(), "max_depth"),
        ("paths:\n" + "".join(f"{' ' * n}a:\n" for n in range(1, 230)), Limits(), "max_depth"),
        (json.dumps(describe(requestBody=body(STRING))), Limits(max_depth=5), "max_depth"),
        (ALIAS_BOMB, Limits(), "max_document_bytes"),
        (json.dumps(describe()), Limits(max_document_bytes=50), "max_document_bytes"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_description_past_a_limit_names_it(tmp_path, content, limits, setting):
    (tmp_path / "openapi.yaml").write_text(content)
    with pytest.raises(LimitExceeded, match=setting):
        import_plugin_from_file(tmp_path, limits=limits)


@pytest.mark.parametrize(
    ("limits", "setting"), [(Limits(max_documents=20), "max_documents"), (Limits(max_document_bytes=900), "bytes")]
)
def test_endless_files_count_together(serve, limits, setting):
    numbers = itertools.count()
    server = serve(
        {"/openapi.json": describe(requestBody=body({"$ref": "0"}))},
        lambda seen: {"items": {"$ref": f"n{next(numbers)}"}},
    )
    with pytest.raises(LimitExceeded, match=setting):
        import_plugin_from_url(f"{server.url}/openapi.json", limits=limits)


@pytest.mark.parametrize(
    "double",
    [
        lambda next: shape(a=next, b=next),
        lambda next: {"allOf": [next, next]},
        lambda next: {"anyOf": [next, next]},
        lambda next: {"type": "array", "items": next},
        lambda next: {"allOf": [shape(a=next), shape(a=next | {"description": "again"})]},
    ],
)
@pytest.mark.parametrize("end", [STRING, ref("S0")])
def test_doubling_references_cost_no_more_than_their_text(double, end):
    schemas = {f"S{n}": double(ref(f"S{n + 1}")) for n in range(1500)} | {"S1500": end}
    plugin = offline(describe(requestBody=body(shape(["x"], x=ref("S0"))), schemas=schemas))
    for definitions in (plugin.tools.to_openai(strict=True), plugin.tools.to_gemini()):
        assert len(json.dumps(definitions)) <= 16 * 1024
    assert plugin.problems == [] and plugin.tools["act"].input_schema["properties"].keys() == {"x"}
    assert plugin.tools.dispatch("act", {"x": 1.5}, approve=lambda call: True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("kind", [*OVERSIZED, "aliases"])
def test_oversized_input_is_refused_in_little_memory(serve, kind):
    program = """
import adapter, re, sys
try:
    adapter.import_plugin_from_url(sys.argv[1])
except adapter.LimitExceeded:
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    server = serve(default=OVERSIZED.get(kind, Reply(ALIAS_BOMB)))
    peak_kilobytes = subprocess.check_output([sys.executable, "-c", program, f"{server.url}/openapi.json"], timeout=60)
    assert int(peak_kilobytes) < 250_000


@pytest.fixture
def pauses(monkeypatch):
    asked, sleep = [], session.sleep
    monkeypatch.setattr(session, "sleep", lambda seconds: asked.append(seconds) or sleep(0))
    return asked


def test_retries_are_bounded_and_back_off(serve, run, pauses):
    server = serve(default=Reply(status=503))
    with pytest.raises(APIError, match="503"):
        run(live(server, describe()).tools["act"], "call")
    assert len(server.seen) == 3 and 0 < pauses[0] < pauses[1]


@pytest.mark.parametrize("asked", [lambda: "7", lambda: formatdate(time.time() + 8, usegmt=True)])
def test_retry_after_is_honoured(serve, run, pauses, asked):
    server = serve(default=lambda seen: [1] if pauses else Reply(status=429, headers={"Retry-After": asked()}))
    assert run(live(server, describe()).tools["act"], "call") == [1]
    assert 6 < pauses[0] <= 8


def test_a_pause_past_the_deadline_is_not_waited_for(serve, pauses):
    with pytest.raises(APIError) as caught:
        live(serve(default=Reply(status=429, headers={"Retry-After": "3600"})), describe()).functions.act()
    assert (pauses, caught.value.headers["retry-after"]) == ([], "3600")


def hang_up(seen):
    raise ConnectionError


@pytest.mark.parametrize("answer", [Reply(status=503), Reply(status=429), hang_up])
@pytest.mark.parametrize("operation", [{"method": "post"}, {"method": "delete"}, {"x-openai-isConsequential": True}])
def test_a_write_that_may_have_arrived_is_never_repeated(serve, run, pauses, answer, operation):
    server = serve(default=answer)
    with pytest.raises((APIError, NetworkError)):
        run(live(server, describe(**operation)).tools["act"], "call")
    assert len(server.seen) == 1


def test_a_write_that_cannot_have_arrived_is_tried_again(serve, run, pauses):
    closed = serve()
    closed.close()
    with pytest.raises(NetworkError, match="Cannot reach") as caught:
        run(live(serve(), describe(method="post"), base_url=closed.url).tools["act"], "call")
    assert len(pauses) == 2 and not caught.value.maybe_sent


@pytest.mark.parametrize(
    ("status", "location", "then"),
    [
        (303, "/done", "GET"),
        (302, "/done", "GET"),
        (307, "/done", "POST"),
        (301, "/done", None),
        (302, "/items/", None),
    ],
)
def test_a_redirected_write_is_never_passed_off_as_done(serve, status, location, then):
    server = serve({"/items": Reply(status=status, headers={"Location": location})})
    plugin = live(server, describe(requestBody=body(shape(a=STRING))))
    told = plugin.tools.dispatch("act", {"a": "x"}, approve=lambda call: True)
    assert [(seen.method, bool(seen.body)) for seen in server.seen[1:]] == ([(then, then == "POST")] if then else [])
    assert ("error" in told) == (then is None)


def test_redirects_are_bounded(serve):
    with pytest.raises(LimitExceeded, match="max_redirects"):
        live(serve(default=Reply(status=302, headers={"Location": "/items"})), describe()).functions.act()


def test_a_write_whose_redirect_fails_may_have_happened(serve, pauses):
    closed = serve()
    closed.close()
    with pytest.raises(NetworkError) as caught:
        live(
            serve(default=Reply(status=303, headers={"Location": closed.url})), describe(method="post")
        ).functions.act()
    assert caught.value.maybe_sent
