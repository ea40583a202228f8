import asyncio
import ipaddress
import socket

import pytest
from hypothesis import HealthCheck, settings

from adapter._models.embeddings.embedder import set_default_embedder
from tests.scripted import ScriptedEmbedder
from tests.servers import Server, running

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def offline(request, monkeypatch, tmp_path_factory):
    """Unless a test needs the real model, the embedder is scripted and no name but this machine's resolves."""
    monkeypatch.setenv("ADAPTER_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("ADAPTER_TOKEN_FILE", str(tmp_path_factory.getbasetemp() / "tokens.json"))
    if request.node.get_closest_marker("model"):
        yield
        return
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def only_this_machine(host, *more, **options):
        if host not in ("localhost", None) and not _is_loopback(host):
            raise socket.gaierror(socket.EAI_NONAME, "tests look up no name")
        return look_up(host, *more, **options)

    def only_to_loopback(sock, address):
        if (
            sock.family in (socket.AF_INET, socket.AF_INET6)
            and address[0] != "localhost"
            and not _is_loopback(address[0])
        ):
            pytest.fail(f"a test tried to connect to {address}")
        return connect(sock, address)

    monkeypatch.setattr(socket, "getaddrinfo", only_this_machine)
    monkeypatch.setattr(socket.socket, "connect", only_to_loopback)
    former = set_default_embedder(ScriptedEmbedder())
    yield
    set_default_embedder(former)


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """Whatever the developer's shell says, no framework uploads a trace. Subprocesses inherit this."""
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING", "false")
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
    for key in ("OPENAI_API_KEY", "LANGSMITH_API_KEY", "LOGFIRE_TOKEN", "ADAPTER_MCP_TOKEN"):
        monkeypatch.delenv(key, raising=False)


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host).is_loopback
    except ValueError:
        return False


@pytest.fixture
def serve():
    """Starts a `tests.servers.Server` with these routes."""
    servers = []

    def start(routes=None, default=None):
        servers.append(Server(routes, default))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def sample_url(tmp_path):
    """The sample plugin, running, with an empty list."""
    from sample_todo_plugin import create_app

    with running(create_app(tmp_path / "todos.db")) as address:
        yield address


@pytest.fixture(params=["sync", "async"])
def run(request):
    """`run(owner, "name", ...)` calls `owner.name(...)`, or its async twin. A tool's own call is `"call"`."""

    async def awaited(result):
        return [item async for item in result] if hasattr(result, "__aiter__") else await result

    def call(owner, name, /, *arguments, **options):
        if request.param == "async":
            return asyncio.run(awaited(getattr(owner, f"a{name}")(*arguments, **options)))
        result = (owner if name == "call" else getattr(owner, name))(*arguments, **options)
        return list(result) if hasattr(result, "__next__") else result

    return call
