import os
import signal
import subprocess
import sys

import pytest

from tests.chat import conftest

server, todo = conftest.server, conftest.todo


@pytest.fixture
def start(server, tmp_path):
    """Runs `adapter chat ... --web` in place of any earlier run, and gives the address that it prints."""
    processes = []

    def stop():
        while processes:
            with processes.pop() as process:
                process.send_signal(signal.SIGINT)
                assert process.wait(10) == 0

    def start(*arguments, model=True, **variables):
        stop()
        command = [sys.executable, "-m", "adapter", "chat", *arguments, "--web", "--db", tmp_path / "chats.db"]
        command += ["--embedder", "scripted", "--embedder-url", server.base_url]
        command += ["--model", "scripted", "--model-url", server.base_url] if model else []
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables))
        return processes[0].stdout.readline().strip()

    yield start
    stop()
