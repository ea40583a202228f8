"""Time `adapter test` against Schemathesis on a two-operation server, and count the harder faults that it catches.

    python benchmarks/contract.py [SCHEMATHESIS]

SCHEMATHESIS is that program, installed in a venv of its own. Without it, only the harder faults are tried.
Every request goes to a server that this script starts on loopback.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.contract import tracker
from tests.contract.shop import FAULTS, TOKEN, Shop, description
from tests.servers import Server, running

ADAPTER = [sys.executable, "-m", "adapter"]
ROUNDS = 3


class Timing(NamedTuple):
    wall: float
    cpu: float
    requests: int
    failed: bool


def timed(command: list[str], answer=None) -> Timing:
    """Run a command in a new folder, so that Schemathesis finds no cache. `URL` in it is a new server."""
    server = Server(default=answer)
    words = [word.replace("URL", server.url) for word in command]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, env={"TOKEN": TOKEN})
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    server.close()
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{words} broke:\n{done.stderr}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Timing(wall, cpu, len(server.seen), bool(done.returncode))


def commands(schemathesis: str) -> dict[str, list[str]]:
    return {
        "adapter test": [*ADAPTER, "test", "URL/openapi.json", "--allow-writes", "--credential", "TOKEN"],
        "Schemathesis": [schemathesis, "run", "URL/openapi.json", "-H", f"Authorization: Bearer {TOKEN}"],
    }


def side_by_side(schemathesis: str) -> None:
    runs: dict[str, list[Timing]] = {name: [] for name in commands(schemathesis)}
    for _ in range(ROUNDS):
        for name, command in commands(schemathesis).items():
            runs[name].append(timed(command, Shop(None, description(two_operations=True)).answer))
    medians = [Timing(*map(statistics.median, zip(*timings, strict=True))) for timings in runs.values()]
    for name, median in zip(runs, medians, strict=True):
        verdict = "fails" if median.failed else "passes"
        print(f"{name}: {median.wall:.2f} s, {median.cpu:.2f} s CPU, {median.requests} requests, {verdict}")
    print(
        f"ratio: {medians[0].wall / medians[1].wall:.2f} of the time, {medians[0].cpu / medians[1].cpu:.2f} of the CPU"
    )
    for name, command in commands(schemathesis).items():
        missed = [f for f in FAULTS if not timed(command, Shop(f, description(two_operations=True)).answer).failed]
        print(f"{name} catches {len(FAULTS) - len(missed)} of {len(FAULTS)} planted faults; missed: {missed}")


def harder_faults() -> None:
    """A fault counts as caught only by a failure that the sound app does not have."""
    sound = failures_of(None)
    missed = [fault for fault in tracker.HARDER_FAULTS if not failures_of(fault) - sound]
    count = len(tracker.HARDER_FAULTS)
    print(f"adapter test catches {count - len(missed)} of {count} harder faults; missed: {missed}")
    print(f"failures of the sound app: {len(sound)}")


def failures_of(fault: str | None) -> set[tuple[str, str, str]]:
    with running(tracker.tracker(fault)) as url:
        command = [*ADAPTER, "test", url, "--allow-writes", "--credential", "TOKEN", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, env={"TOKEN": tracker.TOKEN})
    found = set()
    for operation in json.loads(done.stdout)["operations"]:
        found |= {(operation["name"], failure["place"], failure["expected"]) for failure in operation["failures"]}
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("schemathesis", nargs="?", type=lambda path: str(Path(path).absolute()))
    options = parser.parse_args()
    if options.schemathesis:
        side_by_side(options.schemathesis)
    harder_faults()
