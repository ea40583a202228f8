import asyncio

import pytest

from adapter._flow import adrive, drive
from tests.scripted import ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(params=["sync", "async"])
def run(request):
    return drive if request.param == "sync" else lambda flow: asyncio.run(adrive(flow))


@pytest.fixture(params=["_complete_flow", "_stream_flow"])
def ask(request, run):
    """Asks a model in each of four ways: whole or streamed, sync or async."""

    def ask(model, messages=({"role": "user", "content": "hello"},), **options):
        return run(getattr(model, request.param)(messages, **options))

    return ask
