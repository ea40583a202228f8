"""The long waits and the large files, against the last release."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from harness import API, ENVIRONMENT, PROBES, Table, command_seconds, duration, serving, started
from start import HELLO
from supplies import GITHUB, GRAPH, LAST_RELEASE, US, Supplies

ROUNDS = 3
FILE_BYTES = 400 * 10**6
THINKING_SECONDS = 3
"""About what passes between a client's start and its model's first call."""


def waits(supplies: Supplies) -> Iterator[Table]:
    commands = {name: Path(supplies.python(name)).with_name("adapter") for name in (LAST_RELEASE, US)}
    github = supplies.description(GITHUB)
    table = Table("Waits, against the last release", ["Task", LAST_RELEASE, "Now", "Share"])

    def compare(label: str, seconds_of: Callable[[Path], float], rounds: int = ROUNDS) -> None:
        runs = [[seconds_of(command) for command in commands.values()] for _ in range(rounds)]
        before, now = (median(column) for column in zip(*runs, strict=True))
        table.rows.append([label, duration(before), duration(now), f"{now / before:.2f}"])

    for command in commands.values():
        _plan_seconds(command, API, runs=1)  # This downloads the model, and caches the bytecode.
    compare("`adapter plan` on GitHub, nothing cached", lambda command: _plan_seconds(command, github, runs=1))
    compare("`adapter plan` on GitHub, cached", lambda command: _plan_seconds(command, github, runs=2))
    compare("`adapter plan` on two tools, cached", lambda command: _plan_seconds(command, API, runs=2))
    compare("The first search of GitHub over MCP", lambda command: _first_search_seconds(command, github))
    with serving() as url:
        graph = ["test", supplies.description(GRAPH), "--base-url", url]
        compare("`adapter test` on Microsoft Graph", lambda command: command_seconds(command, *graph), rounds=1)
        yield table
        yield _large_files(supplies, url)


def _plan_seconds(command: Path, description: Path, runs: int) -> float:
    """The CPU time of the last of so many runs that share a cache."""
    with tempfile.TemporaryDirectory() as cache:
        plan = [command, "plan", description, "--intent", "list the items"]
        return [command_seconds(*plan, ADAPTER_CACHE_DIR=cache) for _ in range(runs)][-1]


def _first_search_seconds(command: Path, description: Path) -> float:
    """The wait by the wall clock, with nothing cached."""
    search = {"name": "search_tools", "arguments": {"query": "list the open issues of a repository"}}
    with tempfile.TemporaryDirectory() as cache:
        launch = ["env", f"ADAPTER_CACHE_DIR={cache}", command, "mcp", description, "--search"]
        with started(*launch, quiet=True) as server:
            server.ask({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
            server.tell({"jsonrpc": "2.0", "method": "notifications/initialized"})
            time.sleep(THINKING_SECONDS)
            asked = time.perf_counter()
            found = server.ask({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": search})
            if "issues" not in json.dumps(found["result"]):
                raise RuntimeError(f"The search failed: {found}")
            return time.perf_counter() - asked


def _large_files(supplies: Supplies, url: str) -> Table:
    table = Table("A file of 400 MB: peak memory", ["Task", LAST_RELEASE, "Now"])
    tasks = {"Upload as the body": "raw", "Upload as a part of a form": "form", "`adapter call` downloads": "download"}
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(FILE_BYTES)
        for label, task in tasks.items():
            cells = [_peak_memory(supplies.python(name), task, url, file.name) for name in (LAST_RELEASE, US)]
            table.rows.append([label, *cells])
    return table


def _peak_memory(python: str, *arguments: str) -> str:
    probe = [python, PROBES / "file_probe.py", *arguments]
    with tempfile.TemporaryFile() as output:
        ended = subprocess.run(probe, env=ENVIRONMENT, stdout=output, stderr=subprocess.PIPE, text=True)
    if ended.returncode:
        return "refused" if "Limits." in ended.stderr else "fails"
    return f"{int(ended.stderr.split()[-1]) * 1024 / 10**6:,.0f} MB"
