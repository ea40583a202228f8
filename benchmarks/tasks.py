"""Ten tasks on a seeded Gitea, by direct calls and by a script, with this library and with FastMCP.

    python benchmarks/tasks.py

It needs `gitea` on PATH and the extra `code`, and takes about five minutes. The solutions are in task_solutions.py:
no model chose the steps, so this measures what a task costs a model that makes no mistake.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count, product
from pathlib import Path

import httpx
from harness import Table, duration, started
from task_gitea import LOG, REPO, SCREENSHOT, USERS, description, seed
from task_solutions import TASKS

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.gitea import LOGIN, running_gitea

PROBE = Path(__file__).with_name("task_probe.py")
FASTMCP = "fastmcp[code-mode]==4.2.12"
OURS = "Our code mode"
SETTINGS = [",".join(parts) for parts in product(["brief", "detailed"], ["3", "5"], ["schemas", "none"])]


class Judge:
    """Knows each task's right answer from Gitea itself, and undoes a task's writes once it has checked them."""

    def __init__(self, api: httpx.Client) -> None:
        self.api = api
        issues = self.issues()
        opened = [issue for issue in issues if issue["state"] == "open"]
        busy = {user["login"] for issue in opened for user in issue["assignees"] or ()}
        titles = Counter(issue["title"] for issue in issues)
        self.closed = {issue["number"] for issue in issues if issue["state"] == "closed"}
        self.stale = {issue["number"] for issue in opened if "stale" in _labels(issue)}
        done = [issue for issue in issues if issue["number"] in self.closed and _milestone(issue) == "v1"]
        self.notes = "\n".join(f"- {issue['title']}" for issue in done)
        self.answers = [
            Counter(issue["user"]["login"] for issue in issues),
            sorted(set(USERS[1:]) - busy),
            len(self.stale),
            "worker.log",
            "screen.png",
            api.get(f"{REPO}/issues/123/comments").json()[-1]["body"],
            Counter(label for issue in opened if _milestone(issue) == "v2" for label in _labels(issue)),
            len(done),
            sorted(title for title, times in titles.items() if times > 1),
            issues[41]["title"],
        ]

    def issues(self) -> list[dict]:
        issues = []
        for number in count(1):
            page = self.api.get(f"{REPO}/issues", params={"state": "all", "limit": 50, "page": number}).json()
            if not page:
                break
            issues += page
        return sorted(issues, key=lambda issue: issue["number"])

    def is_right(self, number: int, answer: object) -> bool:
        effects = {
            2: self._closed_the_stale,
            3: lambda: self._attached(2, LOG),
            4: lambda: self._attached(4, SCREENSHOT),
            7: self._posted_the_notes,
        }
        has_effect = effects[number]() if number in effects else True
        return has_effect and answer == self.answers[number]

    def _closed_the_stale(self) -> bool:
        changed = {issue["number"] for issue in self.issues() if issue["state"] == "closed"} ^ self.closed
        for number in changed:
            self.api.patch(f"{REPO}/issues/{number}", json={"state": "open"})
        return changed == self.stale

    def _attached(self, issue: int, content: bytes) -> bool:
        files = self.api.get(f"{REPO}/issues/{issue}/assets").json()
        contents = [self.api.get(f"/attachments/{file['uuid']}").content for file in files]
        for file in files:
            self.api.delete(f"{REPO}/issues/{issue}/assets/{file['id']}")
        return contents == [content]

    def _posted_the_notes(self) -> bool:
        comments = self.api.get(f"{REPO}/issues/5/comments").json()
        for comment in comments:
            self.api.delete(f"{REPO}/issues/comments/{comment['id']}")
        return [comment["body"] for comment in comments] == [self.notes]


def _labels(issue: dict) -> list[str]:
    return [label["name"] for label in issue["labels"]]


def _milestone(issue: dict) -> str | None:
    return issue["milestone"] and issue["milestone"]["title"]


def fastmcp_python(work: Path) -> Path:
    python = work / "venvs" / "fastmcp-code" / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], symlinks=True, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", FASTMCP], check=True, stdout=sys.stderr)
    return python


def best_setting(*command: object) -> str:
    """The one with which FastMCP's code mode shows a model the least before it can write its scripts."""
    sizes = {}
    for setting in SETTINGS:
        with started(*command, setting) as probe:
            results = [probe.ask(["discover", number]) for number in range(len(TASKS))]
        if all(result["answer"] is None for result in results):
            sizes[setting] = sum(result["characters"] for result in results)
    print(f"FastMCP's code mode, characters by setting: {sizes}", file=sys.stderr)
    return min(sizes, key=sizes.get)


def run_way(judge: Judge, *command: object) -> list[dict]:
    with started(*command) as probe:
        results = []
        for number, task in enumerate(TASKS):
            results.append(probe.ask(["solve", number]))
            results[-1]["right"] = judge.is_right(number, results[-1]["answer"])
            if not results[-1]["right"]:
                print(f"{command[2]} is wrong on {task.name!r}: {results[-1]['answer']!r:.300}", file=sys.stderr)
    return results


def tables(ways: dict[str, list[dict]]) -> list[Table]:
    characters = Table("Characters that a model reads (round trips)", ["Task", *ways])
    for number, task in enumerate(TASKS):
        results = [way[number] for way in ways.values()]
        cells = [f"{each['characters']:,} ({each['trips']})" if each["right"] else "wrong" for each in results]
        characters.rows.append([task.name, *cells])
    heads = ["Against", "Tasks", "Characters", "Round trips", "CPU time"]
    totals = Table("Our code mode against each other way, in all over the tasks that both got right", heads)
    for name, way in ways.items():
        pairs = [(ours, other) for ours, other in zip(ways[OURS], way, strict=True) if ours["right"] and other["right"]]
        if name != OURS:
            cells = [_against(pairs, "characters", "{:,}".format), _against(pairs, "trips", str)]
            totals.rows.append([name, str(len(pairs)), *cells, _against(pairs, "cpu", duration)])
    return [characters, totals]


def _against(pairs: list[tuple[dict, dict]], key: str, shown: Callable[[float], str]) -> str:
    ours, other = (sum(pair[side][key] for pair in pairs) for side in (0, 1))
    return f"{shown(ours)} / {shown(other)} = {ours / other:.2g}" if other else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name(".work"), help="where FastMCP is put")
    parser.add_argument("--fastmcp", type=Path, help=f"a Python that already has {FASTMCP}")
    parser.add_argument("--setting", choices=SETTINGS, help="FastMCP's code mode's; by default, the best is sought")
    options = parser.parse_args()
    peer = options.fastmcp or fastmcp_python(options.work)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        origin = stack.enter_context(running_gitea(home, USERS))
        clients, tokens = {}, {}
        for user in USERS:
            client = clients[user] = stack.enter_context(httpx.Client(base_url=origin, trust_env=False, timeout=60))
            asked = {"name": "benchmark", "scopes": ["all"]}
            tokens[user] = client.post(f"/api/v1/users/{user}/tokens", json=asked, auth=(user, LOGIN[1])).json()["sha1"]
            client.headers["Authorization"] = f"token {tokens[user]}"
        seed(clients)
        path = home / "gitea.json"
        path.write_text(json.dumps(description(clients["ann"].get("/swagger.v1.json").json(), origin)))
        judge, given = Judge(clients["ann"]), (path, tokens["ann"])
        ways = {
            "Our direct calls": run_way(judge, sys.executable, PROBE, "AdapterDirect", *given),
            OURS: run_way(judge, sys.executable, PROBE, "AdapterCode", *given),
            "FastMCP's direct calls": run_way(judge, peer, PROBE, "FastMcpDirect", *given),
        }
        setting = options.setting or best_setting(peer, PROBE, "FastMcpCode", *given)
        ways["FastMCP's code mode"] = run_way(judge, peer, PROBE, "FastMcpCode", *given, setting)
        with started(sys.executable, PROBE, "AdapterCode", *given) as probe:
            per_call, per_script = probe.ask(["time", 0])
    print(*tables(ways), sep="\n")
    print(f"FastMCP's code mode ran with the setting {setting}. No model chose the steps.")
    print(f"Our code mode adds {duration(per_call)} of CPU time to a call, and a script takes {duration(per_script)}.")


if __name__ == "__main__":
    main()
