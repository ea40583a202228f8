"""What the commands write to a terminal, a pipe or a file."""

import json
import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from adapter import ToolCall
from adapter._cli.output import ask_consent
from tests.core.descriptions import STRING, body, describe, shape, tool


@pytest.mark.parametrize("hidden", ["\u200b", "\u2060", "\u00ad", "\U000e0041", "\u202e", "\u2028", "\x1b"])
@pytest.mark.parametrize("media_type", ["application/json", "multipart/form-data"])
def test_the_consent_prompt_spells_out_what_cannot_be_seen(hidden, media_type):
    call = ToolCall(tool(requestBody=body(shape(text=STRING), media_type)), {"text": f"牛乳{hidden}end"})
    shown = CliRunner().invoke(click.command()(lambda: ask_consent(call)), input="n\n").stderr
    assert hidden not in shown
    assert "牛乳\\" in shown


@pytest.mark.parametrize("code_page", ["cp1252", "cp932", "ascii"])
def test_redirected_output_is_utf_8_whatever_the_code_page(serve, code_page):
    server = serve({"/openapi.json": describe(), "/items": {"city": "Łódź 🙂"}})
    command = [sys.executable, "-m", "adapter", "call", server.url, "act"]
    ran = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": code_page})
    assert json.loads(ran.stdout) == {"city": "Łódź 🙂"}
