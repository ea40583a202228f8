"""`adapter call`: all items, and replies that are saved as they arrive."""

import json

import pytest
from click.testing import CliRunner

from adapter._cli import main
from tests.core.descriptions import body, describe, shape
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
