"""Running the Python examples of a page of the manual."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

from tests.scripted import ScriptedServer

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"(<!-- not run -->\n+)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    """Each example, padded so that its line numbers are the page's, and whether it is meant to run."""
    text = page.read_text("utf-8")
    return [("\n" * text.count("\n", 0, found.start(2)) + found[2], not found[1]) for found in _BLOCK.finditer(text)]


def run_examples(page, sample_url):
    namespace = {"__name__": "__main__"}
    with ScriptedServer(default="Done.") as model:
        for source, runs in blocks(page):
            source = source.replace("http://127.0.0.1:5003", sample_url)
            source = source.replace("http://127.0.0.1:8080/v1", model.base_url)
            code = compile(source, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if runs and inspect.iscoroutine(result := eval(code, namespace)):
                asyncio.run(result)
