"""Servers from packages, read, written and uploaded to through their own descriptions."""

import base64
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from adapter import import_plugin_from_url

pytestmark = pytest.mark.slow
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@contextmanager
def serving(folder, *arguments):
    """The origin of a Python program, whose last argument is completed with a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, *arguments[:-1], f"{arguments[-1]}{port}"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"HOME": str(folder)}) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def test_django_rest_framework(tmp_path):
    app = Path(__file__).with_name("django_desk.py")
    with serving(tmp_path, app, tmp_path, "") as origin, import_plugin_from_url(f"{origin}/api/schema/") as desk:
        api = desk.functions
        made = api.tickets_create(title="Leak", urgent=True, floor="08", details={"rooms": [1, 2]})
        changed = api.tickets_partial_update(id=made["id"], photo=base64.b64decode(PIXEL))
        assert changed == made | {"photo": f"{origin}/media/photo.png"}
        assert (tmp_path / "photo.png").read_bytes() == base64.b64decode(PIXEL)

        arguments = {"title": "Crack", "details": [1, 2], "photo": f"data:image/png;base64,{PIXEL}"}
        by_model = json.loads(desk.tools.dispatch("tickets_create", arguments, approve=lambda call: True))
        assert by_model["photo"].endswith(".png") and by_model["details"] == [1, 2]

        assert api.tickets_partial_update(id=made["id"], photo=base64.b64decode(PIXEL), details=None)["details"] is None

        api.tickets_destroy(id=made["id"])
        assert api.tickets_list() == [by_model]


def test_jupyter_server(tmp_path):
    options = ["--ip=127.0.0.1", "--allow-root", "--IdentityProvider.token=for-tests", "--port="]
    with serving(tmp_path, "-m", "jupyter_server", *options) as origin:
        headers = {"Authorization": "token for-tests"}
        with import_plugin_from_url(f"{origin}/api/spec.yaml", headers=headers) as jupyter:
            files = {
                tool.method: tool.with_options(slashes=["path"])
                for tool in jupyter.tools
                if tool.path == "/api/contents/{path}"
            }
            files["PUT"](path="scans", type="directory")
            files["PUT"](path="scans/a b.png", type="file", format="base64", content=PIXEL)
            files["PATCH"](path="scans/a b.png", path_body="scans/pixel.png")
            assert (tmp_path / "scans/pixel.png").read_bytes() == base64.b64decode(PIXEL)
            assert files["GET"].request(path="scans/pixel.png").url.raw_path == b"/api/contents/scans/pixel.png"
            assert files["GET"](path="scans/pixel.png")["content"].replace("\n", "") == PIXEL
