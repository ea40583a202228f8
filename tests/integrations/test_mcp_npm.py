"""The npm SDK and the official conformance suite against `adapter mcp --http`. `.ci/mcp` installs them."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.integrations.test_mcp import PDF, PNG, on_http, texts
from tests.servers import Reply, Server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("ADAPTER_TEST_NODE_MODULES" not in os.environ, reason="run it through .ci/mcp"),
]
# The suite's other scenarios are about resources, prompts and tasks, or need tools with a scripted behaviour.
SCENARIOS = [
    "server-initialize",
    "server-sse-multiple-streams",
    "server-stateless",
    "caching",
    "ping",
    "dns-rebinding-protection",
    "http-header-validation",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-error",
]
# These checks need prompts, resources, or a tool that asks the client's model. The server has none of them.
NOT_FOR_US = {
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
}


def node(*arguments, cwd=None):
    environment = {**os.environ, "NODE_PATH": os.environ["ADAPTER_TEST_NODE_MODULES"]}
    done = subprocess.run(["node", *arguments], env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.stdout


def test_the_npm_sdk_makes_an_approved_and_a_declined_write(todo, sample_url):
    with on_http(sample_url) as url:
        seen = json.loads(node(Path(__file__).with_name("npm_client.cjs"), url))
    assert seen["protocol"] == "2025-11-25"
    assert seen["server"]["version"]
    assert ["milk" in question for question in seen["questions"]] == [True, False]
    assert seen["approved"]["structuredContent"]["text"] == "milk"
    assert seen["declined"]["isError"]
    assert [item["text"] for item in seen["listed"]["structuredContent"]["result"]] == texts(todo) == ["milk"]


@pytest.fixture(scope="module")
def served():
    """An API with the operations that the suite calls."""
    routes = {
        "/test_simple_text": "Some text.",
        "/test_image_content": Reply(PNG, headers={"Content-Type": "image/png"}),
        "/test_audio_content": Reply(b"RIFF\xff\0\0\0WAVE", headers={"Content-Type": "audio/wav"}),
        "/test_embedded_resource": Reply(PDF, headers={"Content-Type": "application/pdf"}),
        "/test_error_handling": Reply("It failed.", 400),
    }
    paths = {path: {"get": {"operationId": path[1:], "x-openai-isConsequential": False}} for path in routes}
    routes["/openapi.json"] = {"openapi": "3.1.0", "info": {"title": "Fixtures"}, "paths": paths}
    with closing(Server(routes)) as api, on_http(f"{api.url}/openapi.json") as url:
        yield url


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(scenario, served, tmp_path):
    suite = Path(os.environ["ADAPTER_TEST_NODE_MODULES"], ".bin/conformance")
    report = node(suite, "server", "--url", served, "--scenario", scenario, cwd=tmp_path)
    outcomes = dict(re.findall(r"\[([\w-]+) *\] \S*(SUCCESS|FAILURE)", report))
    assert "SUCCESS" in outcomes.values(), report
    assert {check for check, outcome in outcomes.items() if outcome == "FAILURE"} <= NOT_FOR_US, report
