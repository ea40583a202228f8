"""An overlay makes a description that hard-codes one index work on a real server."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from adapter import import_plugin_from_file
from tests.gitea import wait_for
from tests.manual import ROOT

pytestmark = pytest.mark.slow
KEY = "a-master-key-of-some-length"


@pytest.fixture
def meilisearch(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["meilisearch", "--http-addr", address, "--master-key", KEY, "--no-analytics", "--log-level", "ERROR"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(f"http://{address}/health")
            yield f"http://{address}"
        finally:
            server.terminate()


def test_any_index_is_created_filled_and_searched(meilisearch):
    description = Path(os.environ["OPENAPI_DIRECTORY"], "meilisearch.com.json")
    overlay = ROOT / "examples/meilisearch.overlay.yaml"
    plants = [{"code": number, "name": f"fern {number}", "indoor": True} for number in range(300)]
    with import_plugin_from_file(description, overlays=[overlay], base_url=meilisearch, credentials=KEY) as plugin:
        api = plugin.functions
        api.createIndexWithPrimaryKey(uid="plants", primaryKey="code")
        task = api.addOrReplaceDocuments(uid="plants", body=plants)["taskUid"]
        for _ in range(300):
            if api.getOneTask(task=task)["status"] not in ("enqueued", "processing"):
                break
            time.sleep(0.1)
        assert api.searchInIndex1(uid="plants", q="fern 217")["hits"][0] == plants[217]
        assert list(plugin.tools["getDocuments"].items(uid="plants")) == plants
        assert [problem for problem in plugin.problems if problem.code == "unmatched_overlay_target"] == []
