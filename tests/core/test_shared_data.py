"""The real plugins in ../shared."""

import json
import tarfile
from pathlib import Path

import pytest

import adapter
from benchmarks.provider_rules import FORMATS, faults
from tests.servers import Reply

pytestmark = pytest.mark.shared
SHARED = Path(__file__).parents[3] / "shared"


def test_every_real_plugin_gives_a_valid_tool_for_every_operation(serve):
    """The files name real hosts, none of which resolves here: see `offline` in conftest.py."""
    with tarfile.open(SHARED / "corpus/plugin-store.tar.gz") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    server, expected, counted = serve(), json.loads(files["operations.json"]), {}
    for name in expected:
        manifest = json.loads(files[f"{name}/ai-plugin.json"])
        manifest["api"]["url"] = f"{server.url}/description"
        description = files.get(f"{name}/openapi.json") or files[f"{name}/openapi.yaml"]
        server.routes = {"/.well-known/ai-plugin.json": manifest, "/description": Reply(description)}
        with adapter.import_plugin_from_url(server.url) as plugin:
            counted[name] = len(plugin.tools)
            assert [
                fault for define in FORMATS.values() for tool in define(plugin.tools) for fault in faults(tool)
            ] == []
            assert all(problem.message for problem in plugin.problems)
    print(f"{sum(counted[name] == expected[name] for name in expected)} of {len(expected)} plugins import whole")
    assert counted == expected
