"""`adapter call`: all items, and replies that are saved as they arrive."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

from adapter._cli import main
from tests.core.descriptions import INTEGER, STRING, body, describe, parameter, shape
from tests.servers import Reply
from tests.tools.test_paging import numbered, paged

LARGE = 33 * 2**20


def call(server, *words):
    server.routes.setdefault("/openapi.json", describe())
    return CliRunner().invoke(main, ["call", f"{server.url}/openapi.json", "act", *words])


def test_items_are_printed_as_json_lines(serve):
    server, _ = paged(serve, "page_from_zero", numbered(7), 3)
    assert [json.loads(line) for line in call(server, "--items").stdout.splitlines()] == numbered(7)


@pytest.mark.parametrize("media_type", ["application/zip", "text/csv"])
def test_a_download_has_no_size_limit(serve, tmp_path, media_type):
    server = serve(default=Reply(b"a" * LARGE, headers={"Content-Type": media_type}))
    assert len(call(server).stdout_bytes) == LARGE
    assert call(server, "--output", str(tmp_path / "saved")).exit_code == 0
    assert (tmp_path / "saved").stat().st_size == LARGE


@pytest.mark.parametrize("reply", [Reply("gone", 404), Reply(iter([b"half"]), headers={"Content-Length": "99"})])
def test_a_failed_download_leaves_the_file_as_it_was(serve, tmp_path, reply):
    (file := tmp_path / "saved").write_text("old")
    assert call(serve(default=reply), "-o", str(file)).exit_code != 0
    assert file.read_text() == "old" and list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("name", ["due_date", "due-date"])
def test_null_is_sent_under_either_name_of_an_argument(serve, name):
    nullable = body(shape(**{"due-date": {"type": ["string", "null"]}}))
    server = serve({"/openapi.json": describe(requestBody=nullable)})
    assert '{"due-date":null}' in call(server, f"{name}:=null", "--dry-run").stdout


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize(
    ("headers", "said"),
    [
        ({"X-Total-Count": "65"}, "This is one page, with 2 of 65 items. --items goes on to the end.\n"),
        ({"Link": '</items?page=2>; rel="next"'}, "This is one page, and more follow. --items goes on to the end.\n"),
        ({"X-Total-Count": "2"}, ""),
        ({}, ""),
    ],
)
def test_a_page_does_not_pass_for_the_whole_list(serve, options, headers, said):
    document = describe(parameter("page", schema=INTEGER))
    ran = call(serve({"/openapi.json": document, "/items": Reply(numbered(2), headers=headers)}), *options)
    assert (json.loads(ran.stdout), ran.stderr) == (numbered(2), said)


def test_a_dash_as_the_output_is_stdout(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = serve(default=Reply(b"\xff", headers={"Content-Type": "image/png"}))
    assert (call(server, "-o", "-").stdout_bytes, list(tmp_path.iterdir())) == (b"\xff", [])


def test_the_name_of_a_file_is_not_sent_in_place_of_its_text(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "note.md").write_text("Hello")
    server = serve({"/openapi.json": describe(requestBody=body(shape(text=STRING)))})
    refused = call(server, "text=@note.md")
    assert refused.exit_code == 2 and "text takes no file" in refused.stderr
    assert '{"text":"@note.md"}' in call(server, 'text:="@note.md"', "--dry-run").stdout


def test_a_fault_inside_an_optional_object_is_named(serve):
    schema = shape(size={"anyOf": [shape(["width"], width=INTEGER), {"type": "null"}]})
    said = call(serve({"/openapi.json": describe(requestBody=body(schema))}), 'size={"width": "wide"}').stderr
    assert "size.width" in said


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals")
@pytest.mark.parametrize(("method", "name"), [("post", "SIGINT"), ("get", "SIGINT"), ("get", "SIGTERM")])
def test_a_stopped_call_leaves_no_file_and_owns_up_to_a_write(serve, tmp_path, method, name):
    arrived, stopped = threading.Event(), threading.Event()

    def slowly():
        yield b"half"
        arrived.set()
        stopped.wait(30)

    server = serve({"/api": describe(method=method), "/items": Reply(slowly(), headers={"Content-Length": "99"})})
    # A test run in the background ignores Ctrl-C, and its children would too.
    program = "import signal, adapter._cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"
    words = [sys.executable, "-c", program, "call", f"{server.url}/api", "act", "-o", str(tmp_path / "saved")]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        assert arrived.wait(30)
        process.send_signal(getattr(signal, name))
        said = process.communicate(timeout=30)[1]
    stopped.set()
    assert process.returncode != 0 and list(tmp_path.iterdir()) == []
    assert ("act may have taken effect" in said) == (method == "post")


def test_a_fault_is_set_apart_from_the_shapes_that_were_expected(serve):
    pets = shape(pet=shape(["bark"], bark=STRING), toy=shape(["size"], size=INTEGER))
    said = call(serve({"/openapi.json": describe(requestBody=body(pets))}), "pet={}", "toy={}").stderr
    assert "required property. Expected pet: {bark: string}; toy: {size: integer}" in said
