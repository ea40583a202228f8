"""Following `next` with a real client, on two stateless servers that take turns."""

import asyncio
import json
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress

import httpx
import pytest
from mcp import Client

from tests.gitea import LOGIN, running_gitea
from tests.integrations.team import free_port
from tests.integrations.test_mcp import on_http


def walk(command, tool, arguments):
    """The `result` of each call. No two calls in a row reach the same process."""

    async def follow(urls, call):
        results = []
        async with Client(urls[0]) as newer, Client(urls[1], mode="legacy") as older:
            while call:
                result = await (newer, older)[len(results) % 2].call_tool(call["tool"], call["arguments"])
                assert not result.is_error, result.content
                results.append(result.structured_content.get("result", result.structured_content))
                call = result.structured_content.get("next")
        return results

    with ExitStack() as stack:
        urls = [stack.enter_context(on_http(*command)) for _ in range(2)]
        return asyncio.run(follow(urls, {"tool": tool, "arguments": arguments}))


def described_at(tmp_path, path, server):
    parameters = [{"name": name, "in": "query", "schema": {"type": "integer"}} for name in ("offset", "limit")]
    paths = {path: {"get": {"operationId": "listRows", "parameters": parameters}}}
    (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.1.0", "servers": [{"url": server}], "paths": paths}))
    return str(tmp_path / "api.json")


def test_each_row_comes_once_though_pages_do_not_fit_and_servers_take_turns(serve, tmp_path):
    rows = [{"id": number, "title": f"Row {number}"} for number in range(2500)]
    api = serve({"/rows": lambda request: rows[int(dict(request.query).get("offset", 0)) :][:1000]})
    results = walk([described_at(tmp_path, "/rows", api.url)], "listRows", {"limit": 1000})
    assert len(results) > 3
    assert [row for result in results for row in result] == rows


@pytest.mark.slow
def test_every_one_of_300_issues_is_reached_on_gitea(tmp_path):
    with running_gitea(tmp_path) as origin, httpx.Client(base_url=f"{origin}/api/v1", auth=LOGIN, timeout=60) as api:
        api.post("/user/repos", json={"name": "busy"}).raise_for_status()
        for number in range(300):
            api.post("/repos/ann/busy/issues", json={"title": f"Issue {number}", "body": "Words. " * 40})
        command = [f"{origin}/swagger.v1.json", "--anonymous", "--include", "issueListIssues"]
        results = walk(command, "issueListIssues", {"owner": "ann", "repo": "busy"})
    assert sorted(issue["number"] for result in results for issue in result) == list(range(1, 301))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("meilisearch"), reason="needs meilisearch on PATH")
def test_every_one_of_300_documents_is_reached_on_meilisearch(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    documents = f"http://{address}/indexes/books/documents"
    command = ["meilisearch", "--no-analytics", "--http-addr", address, "--log-level", "OFF"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.post(documents, json=[{"id": number, "text": "Words. " * 40} for number in range(300)])
                    break
                time.sleep(0.1)
            while httpx.get(documents).json().get("total") != 300:
                time.sleep(0.1)
            results = walk([described_at(tmp_path, "/indexes/books/documents", f"http://{address}")], "listRows", {})
        finally:
            server.terminate()
    assert sorted(book["id"] for result in results for book in result["results"]) == list(range(300))
