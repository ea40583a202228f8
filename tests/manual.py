"""Running the Python examples of a page of the manual."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

from tests.scripted import ScriptedServer

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"(<!-- not run -->\n+)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FILE = re.compile(r"^```(?:toml|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_SERVER = re.compile(r"http://127\.0\.0\.1:(5003|3000)")


def blocks(page):
    """Each example, padded so that its line numbers are the page's, and whether it is meant to run."""
    text = page.read_text("utf-8")
    return [("\n" * text.count("\n", 0, found.start(2)) + found[2], not found[1]) for found in _BLOCK.finditer(text)]


def save_files(page, server_url):
    """Write each file that the page tells its reader to save."""
    text = _SERVER.sub(server_url, page.read_text("utf-8"))
    blocks_at = {found.start(): found[1] for found in _FILE.finditer(text)}
    for told in re.finditer(r"Save (this|it|that) as\s+`([^`]+)`", text):
        earlier = [start for start in blocks_at if start < told.start()]
        later = [start for start in blocks_at if start > told.start()]
        Path(told[2]).write_text(blocks_at[earlier[-1] if told[1] == "that" else later[0]], "utf-8")


def run_examples(page, server_url, *model_answers):
    namespace = {"__name__": "__main__"}
    save_files(page, server_url)
    with ScriptedServer(*model_answers, default="Done.") as model:
        for source, runs in blocks(page):
            source = _SERVER.sub(server_url, source)
            source = source.replace("http://127.0.0.1:8080/v1", model.base_url)
            code = compile(source, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if runs and inspect.iscoroutine(result := eval(code, namespace)):
                asyncio.run(result)
