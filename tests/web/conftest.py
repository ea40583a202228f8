import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from adapter import Chat, Storage, import_plugin_from_url
from adapter._web.app import create_app
from tests.chat import conftest
from tests.scripted import ScriptedEmbedder
from tests.servers import running

server, todo = conftest.server, conftest.todo


class Command:
    """Calling it runs `adapter chat ... --web` in place of any earlier run, and gives the address that it prints."""

    def __init__(self, server, folder):
        self.server, self.folder, self.process = server, folder, None

    def __call__(self, *arguments, model=True, **variables):
        self.stop()
        command = [sys.executable, "-m", "adapter", "chat", *arguments, "--web", "--db", self.folder / "chats.db"]
        command += ["--embedder", "scripted", "--embedder-url", self.server.base_url]
        command += ["--model", "scripted", "--model-url", self.server.base_url] if model else []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, env=os.environ | variables, **pipes)
        return self.process.stdout.readline().strip()

    def stop(self, kill=os.name == "nt"):
        """Ctrl-C must end it quietly. Windows cannot send that to one process."""
        process, self.process = self.process, None
        if process is None:
            return
        with process:
            process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGKILL if kill else signal.SIGINT)
            try:
                said = process.communicate(timeout=30)[1]
            finally:
                process.kill()
        if not kill:
            assert (process.returncode, said) == (0, "Open this address in a browser. Ctrl-C stops the server.\n")


@pytest.fixture
def start(server, tmp_path):
    command = Command(server, tmp_path)
    yield command
    command.stop()


@pytest.fixture
def host(server, tmp_path):
    """Serves the page for a plugin in this process, which is quicker than `start`, and gives its address."""
    with ExitStack() as stack:

        def host(plugin, *, model=True, code=False, embedder=None):
            embedder = embedder or ScriptedEmbedder()
            chat = Chat(plugin, model=server.model(), code=code, embedder=embedder) if model else None
            storage = stack.enter_context(Storage(tmp_path / "chats.db"))
            app = create_app([plugin], chat, storage, embedder=embedder, token="right")
            return f"{stack.enter_context(running(app))}/?token=right"

        yield host


@pytest.fixture
def describe(serve):
    """A server with these routes, and its plugin with these operations."""
    with ExitStack() as stack:

        def describe(paths, routes=None, **schemas):
            document = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
            api = serve({"/openapi.json": document | {"components": {"schemas": schemas}}, **(routes or {})})
            return api, stack.enter_context(import_plugin_from_url(f"{api.url}/openapi.json"))

        yield describe


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, request):
    """Fails the test on a script error, a breach of the policy, a request to another host, or a page too wide.

    With the variable ADAPTER_TEST_SCREENSHOTS set to a folder, it saves how each test left the page.
    """
    width = getattr(request, "param", 1200)
    context, faults = browser.new_context(viewport={"width": width, "height": 760}), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    context.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "blob:")) or faults.append(sent.url))
    page = context.new_page()
    yield page
    if folder := os.environ.get("ADAPTER_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.name}.png")
    widest = page.evaluate("Math.max(...[...document.querySelectorAll('html, #scroller')].map(n => n.scrollWidth))")
    context.close()
    assert (faults, widest) == ([], width)
