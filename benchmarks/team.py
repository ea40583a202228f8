"""A team's server under many clients at once, each a user with an account of their own. It needs Linux.

    python -m benchmarks.team [--clients 20 200] [--workers 2] [--calls 2000]

It uses the PostgreSQL that ADAPTER_TEST_POSTGRES_URL names, and otherwise SQLite.
"""

import argparse
import asyncio
import json
import os
import re
import secrets
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.integrations.team import Notes, Provider, Team

PROTOCOL = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": PROTOCOL,
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}
YES = {"consent": {"action": "accept", "content": {"approve": True}}}
PLUGIN = """
[plugins.notes]
source = "{}/openapi.json"
credentials.oauth = {{ client_id = "tools", client_secret = {{ env = "SECRET" }} }}
"""


class Client:
    """Speaks MCP on bare sockets, since the SDK's client would take more of the machine than the server does."""

    def __init__(self, team: Team, user: str) -> None:
        self.team, self.user, self.token = team, user, team.provider.sign(user, team.url)
        self.connections: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, name: str, **more: object) -> dict:
        self.connections.append(self.connections.pop(0))  # Each request goes to the next worker.
        reader, writer = self.connections[0]
        body = json.dumps(
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "_meta": META, **more}}
        )
        writer.write(
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self.token}\r\n"
            f"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
            f"MCP-Protocol-Version: {PROTOCOL}\r\nMcp-Method: tools/call\r\nMcp-Name: {name}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        return json.loads(await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0])))["result"]

    async def run(self, name: str, times: int) -> list[tuple[float, dict]]:
        self.connections = [await asyncio.open_connection("127.0.0.1", port) for port in self.team.ports]
        done = []
        for _ in range(times):
            start = time.perf_counter()
            result = await self.post(name)
            if "requestState" in result:
                result = await self.post(name, requestState=result["requestState"], inputResponses=YES)
            done.append((time.perf_counter() - start, result))
        for _, writer in self.connections:
            writer.close()
        return done


def cpu_seconds(team: Team) -> float:
    stats = (Path(f"/proc/{worker.pid}/stat").read_text().split() for worker in team.workers)
    return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def megabytes(team: Team) -> float:
    pages = (int(Path(f"/proc/{worker.pid}/statm").read_text().split()[1]) for worker in team.workers)
    return max(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6


async def measure(team: Team, clients: list[Client], label: str, tool: str, times: int) -> None:
    before = cpu_seconds(team)
    runs = await asyncio.gather(*(client.run(tool, times) for client in clients))
    seconds = [took for run in runs for took, _ in run]
    wrong = sum(
        result.get("structuredContent") != {"user": client.user}
        for client, run in zip(clients, runs, strict=True)
        for _, result in run
    )
    cpu = (cpu_seconds(team) - before) / len(seconds)
    figures = f"{cpu * 1000:.1f} | {statistics.median(seconds) * 1000:.0f} | {max(seconds) * 1000:.0f}"
    print(f"| {len(clients)} | {label} | {len(seconds)} | {wrong} | {figures} | {megabytes(team):.0f} |", flush=True)


async def run(team: Team, notes: Notes, count: int, calls: int) -> None:
    clients = [Client(team, f"user-{count}-{number}") for number in range(count)]
    for client in clients:
        [(_, result)] = await client.run("whoAmI", 1)
        with team.browser(client.user) as browser:
            browser.get(re.findall(r"http://\S+", result["content"][0]["text"])[0]).raise_for_status()
    await measure(team, clients, "read", "whoAmI", calls // count)
    await measure(team, clients, "write, asked and answered", "addNote", max(1, calls // count // 4))
    notes.access_tokens.clear()
    await measure(team, clients, "read, every token refused once", "whoAmI", 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--calls", type=int, default=2000)
    options = parser.parse_args()
    with closing(Provider()) as provider, closing(Notes()) as notes, tempfile.TemporaryDirectory() as folder:
        team = Team(provider, Path(folder), options.workers)
        team.configure(PLUGIN.format(notes.url))
        environment = {"SECRET": notes.clients["tools"], "ADAPTER_MCP_KEY": secrets.token_hex(32)}
        if database := os.environ.get("ADAPTER_TEST_POSTGRES_URL"):
            environment["ADAPTER_MCP_DATABASE"] = database
        print("| Clients | Call | Calls | Wrong | CPU, ms a call | Median, ms | Longest, ms | MB a worker |")
        print("| ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
        with team.running(**environment):
            for count in options.clients:
                asyncio.run(run(team, notes, count, options.calls))


if __name__ == "__main__":
    main()
