"""Processes to measure, and tables of what was measured."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROBES = Path(__file__).with_name("probes")
API = PROBES / "api.json"
ADAPTER = [sys.executable, "-m", "adapter"]
# Every library starts from cached bytecode, as it does for its users, and talks to loopback directly.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


@dataclass
class Table:
    title: str
    heads: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def __str__(self) -> str:
        rule = ["---", *["--:"] * (len(self.heads) - 1)]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in (self.heads, rule, *self.rows))


@dataclass
class Panel:
    """One comparison in the chart: seconds by library. A `capped` library was stopped before it finished."""

    title: str
    seconds: dict[str, float]
    capped: frozenset[str] = frozenset()


class Process:
    """A child that is spoken to in lines of JSON."""

    def __init__(self, child: subprocess.Popen[str]) -> None:
        self._child = child

    def line(self) -> str:
        if not (line := self._child.stdout.readline()):
            raise RuntimeError(f"{self._child.args} ended without an answer")
        return line.strip()

    def tell(self, message: Any) -> None:
        print(json.dumps(message), file=self._child.stdin, flush=True)

    def ask(self, message: Any) -> Any:
        self.tell(message)
        return json.loads(self.line())


@contextmanager
def started(*command: Any, quiet: bool = False) -> Iterator[Process]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL if quiet else None}
    with subprocess.Popen(list(map(str, command)), encoding="utf-8", env=ENVIRONMENT, **pipes) as child:
        try:
            yield Process(child)
        finally:
            child.terminate()


@contextmanager
def serving(*arguments: Any) -> Iterator[str]:
    """The address of a Python program that prints it; by default, of the API in `api.json`."""
    with started(sys.executable, *(arguments or [PROBES / "api_server.py"])) as server:
        yield server.line()


def command_seconds(*command: Any, **environment: str) -> float:
    """The CPU time of a whole process, the interpreter's start included. Findings are no failure."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ended = subprocess.run(
        list(map(str, command)), env=ENVIRONMENT | environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if ended.returncode not in (0, 1) or (ended.returncode and b"Error" in ended.stderr):
        raise RuntimeError(f"{ended.args} failed: {ended.stderr.decode()}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.1f}" if number >= 0.995 else f"{number:.2f}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.0009995 else (1e6, "µs")
    return f"{rounded(seconds * scale)} {unit}"


def times(ratio: float) -> str:
    return f"{rounded(ratio)}×"
