"""A real Gitea on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

LOGIN = ("ann", "a-long-password")


@contextmanager
def running_gitea(home, users=("ann",), settings=""):
    """The origin of a new, empty Gitea. Each user has the password of `LOGIN`. `settings` go into app.ini."""
    program = shutil.which("gitea")
    assert program, "gitea must be on PATH: .ci/run installs it from conda-forge"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    (home / "app.ini").write_text(
        f"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {home}\n"
        f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {origin}/\n"
        "DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n"
        "PASSWORD_HASH_ALGO = pbkdf2_v1\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error\n"
        # These would make Gitea call whatever address a test's made-up value names.
        "[migrations]\nALLOWED_DOMAINS = nowhere.invalid\n[repository]\nDISABLE_MIGRATIONS = true\n"
        "[mirror]\nENABLED = false\n[webhook]\nALLOWED_HOST_LIST = loopback\n" + settings
    )
    command, environment = [program, "--config", home / "app.ini"], os.environ | {"HOME": str(home)}
    steps = [["migrate"]]
    for user in users:
        account = ["--username", user, "--password", LOGIN[1], "--email", f"{user}@example.com"]
        steps.append(["admin", "user", "create", *account, "--must-change-password=false"])
    for step in steps:
        subprocess.run([*command, *step], env=environment, check=True, capture_output=True)
    with subprocess.Popen([*command, "web"], env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(f"{origin}/api/healthz")
            yield origin
        finally:
            server.terminate()


def wait_for(url):
    for _ in range(240):
        with suppress(httpx.TransportError):
            if httpx.get(url, trust_env=False).is_success:
                return
        time.sleep(0.25)
    raise AssertionError(f"Nothing answers at {url}")
