import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from adapter._cli import COMMANDS, main
from tests.core.descriptions import FILE, INTEGER, STRING, STRINGS, body, describe, parameter, secured, shape
from tests.servers import Reply


def adapter(*words, **options):
    return CliRunner().invoke(main, list(words), catch_exceptions=False, **options)


def test_the_demo_runs_from_start_to_end():
    ran = adapter("demo")
    assert ran.exit_code == 0
    assert '"text": "Buy milk"' in ran.stdout and "did you mean 'text'" in ran.stdout and "やることリスト" in ran.stdout
    assert not re.search(r"or perhaps \w+(,|$)", ran.stdout, re.MULTILINE)  # Two calls may differ only in arguments.


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert adapter(name, "--help").stdout.startswith(f"Usage: main {name}")


def test_help_and_tools_load_no_model_library(sample_url):
    program = (
        "import sys; from adapter._cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    for words in (["--help"], ["tools", sample_url]):
        ran = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True, check=True)
        assert not {"openai", "numpy", "onnxruntime", "tokenizers", "huggingface_hub", "mcp"} & set(
            ran.stdout.splitlines()[-1].split()
        )


def test_tools_lists_describes_and_defines(sample_url):
    listed = adapter("tools", sample_url)
    assert "DELETE /todos/{id}" in listed.stdout and "tokens" in listed.stderr
    assert [tool["name"] for tool in json.loads(adapter("tools", sample_url, "--json", "--method", "get").stdout)] == [
        "getTodos"
    ]
    assert (
        json.loads(adapter("tools", sample_url, "createTodo", "--format", "anthropic").stdout)[0]["name"]
        == "createTodo"
    )
    assert "Required" in adapter("tools", sample_url.removeprefix("http://"), "createTodo").stdout


def test_call_prints_the_reply_and_a_dry_run_sends_nothing(sample_url):
    assert adapter("call", sample_url, "createTodo", "text=no", "--dry-run").stdout.endswith('{"text":"no"}\n')
    assert json.loads(adapter("call", sample_url, "createTodo", "text=5").stdout)["text"] == "5"
    assert adapter("call", sample_url, "updateTodo", "id=1", "done=true").exit_code == 0
    assert [(todo["text"], todo["done"]) for todo in json.loads(adapter("call", sample_url, "getTodos").stdout)] == [
        ("5", True)
    ]


def test_values_are_read_by_their_types(serve, tmp_path):
    schema = shape(n=INTEGER, tags=STRINGS, note={"type": "string", "nullable": True}, at=STRING, size=shape(w=INTEGER))
    upload = {"/files": {"put": {"operationId": "upload", "requestBody": body(FILE, "image/png")}}}
    document = describe(requestBody=body(schema))
    server = serve(
        {
            "/api": document | {"paths": document["paths"] | upload},
            "/files": Reply(b"\xff", headers={"Content-Type": "image/png"}),
        }
    )
    adapter("call", f"{server.url}/api", "act", "n=5", "tags=a", "tags=b", "note:=null", "at=@me", 'size={"w": 1}')
    assert server.seen[-1].json == {"n": 5, "tags": ["a", "b"], "note": None, "at": "@me", "size": {"w": 1}}
    (tmp_path / "a.png").write_bytes(b"\x89")
    assert adapter("call", f"{server.url}/api", "upload", f"body=@{tmp_path / 'a.png'}").stdout_bytes == b"\xff"
    assert server.seen[-1].body == b"\x89"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["call", "URL", "getTodo"], 1, "did you mean 'getTodos'"),
        (["call", "URL", "deleteTodo", "id=7"], 1, "answered 404"),
        (["call", "URL", "deleteTodo", "7"], 2, "NAME=VALUE"),
        (["call", "URL", "deleteTodo", "--id", "7"], 2, "id=VALUE, with no dashes"),
        (["call", "URL", "createTodo", '{"text": "a=b"}'], 2, "each argument by itself"),
        (["tools", "absent.yaml"], 1, "No such file"),
        (["tools", "URL", "--exclude", "deletetodo"], 2, "did you mean 'deleteTodo'"),
        (["tool"], 2, "did you mean 'tools'"),
    ],
)
def test_failures_have_a_message_and_a_status(sample_url, words, status, said):
    ran = adapter(*(word.replace("URL", sample_url) for word in words))
    assert (ran.exit_code, ran.stdout) == (status, "") and said in ran.stderr


def test_secrets_come_from_the_environment_and_are_never_shown(serve):
    server = serve(
        {"/api": secured({"key": {"type": "apiKey", "in": "query", "name": "key"}}, [{"key": []}], parameter("q"))}
    )
    call, environment = ["call", f"{server.url}/api", "act"], {"MY_KEY": "s3cret"}
    assert "--credential NAME=VARIABLE" in adapter(*call).stderr
    assert adapter(*call, "--credential", "MY_KEY", "--dry-run", env=environment).stdout.startswith(
        f"GET {server.url}/items?key=***"
    )
    assert adapter(*call, "--credential", "key=MY_KEY", env=environment).exit_code == 0
    assert server.seen[-1].query == [("key", "s3cret")]
    assert "s3cret" not in adapter(*call, "--credential", "key=s3cret").output
    of_two = adapter(
        "plan", f"{server.url}/api", f"{server.url}/api", "--intent", "x", "--credential", "MY_KEY", env=environment
    )
    assert of_two.exit_code == 2 and "which of the 2 sources" in of_two.stderr


def test_a_description_cannot_drive_the_terminal(serve):
    server = serve({"/api": describe(summary="\x1b]0;title\x07\x9b2J\u202e"), "/items": {"text": "\x9b2J"}})
    for words in (["tools"], ["tools", "act"], ["call", "act"]):
        shown = adapter(words[0], f"{server.url}/api", *words[1:], color=True).output.replace("\x1b[", "")
        assert "\\u009b" in shown and not set(shown) & set("\x1b\x07\x9b\u202e")


def test_a_misspelt_tag_is_named(serve):
    server = serve({"/api": describe(tags=["issue"])})
    assert "tag 'isue' (did you mean 'issue'?)" in adapter("tools", f"{server.url}/api", "--tag", "isue").stderr


@pytest.mark.parametrize("command", [["mcp"], ["chat", "--model", "m", "--model-url", "http://127.0.0.1:1/v1"]])
@pytest.mark.parametrize("options", [[], ["--credential", "KEY"], ["--header", "X-Key=KEY"], ["--anonymous"]])
def test_a_missing_credential_is_named_at_the_start(serve, monkeypatch, command, options):
    monkeypatch.setattr("adapter._cli.mcp._serve_stdio", lambda *_: None)
    server = serve({"/api": secured({"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}, [{"key": []}])})
    ran = adapter(*command, f"{server.url}/api", *options, env={"KEY": "s3cret"})
    assert (ran.exit_code, "act cannot be called. Give --credential" in ran.stderr) == (0, not options)
