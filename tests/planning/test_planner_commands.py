import json

import pytest
from click.testing import CliRunner

from adapter import ActionPlanner, PluginImportError, import_plugin_from_url
from adapter._cli import main
from adapter._planning.files import Case, read_cases, read_examples
from tests.scripted import Fail, ScriptedServer, calls


@pytest.fixture
def adapter(sample_url):
    def invoke(command, *words, typed="", **environment):
        return CliRunner().invoke(main, [command, sample_url, *map(str, words)], input=typed, env=environment)

    return invoke


@pytest.fixture
def todo(sample_url):
    with import_plugin_from_url(sample_url) as plugin:
        yield plugin


def texts(todo):
    return [item["text"] for item in todo.functions.getTodos()]


def with_model(server):
    return "--model", "scripted", "--model-url", server.base_url


def test_plan_prints_the_call_and_runs_nothing(adapter, todo):
    result = adapter("plan", "--intent", 'add a new todo "milk"')
    assert (result.exit_code, result.stdout.splitlines()[0], texts(todo)) == (0, "createTodo(text='milk')", [])
    printed = json.loads(adapter("plan", "--intent", "add a new todo", "--json", "--embedder", "none").stdout)
    assert (printed["tool"], printed["arguments"], printed["missing"]) == ("createTodo", {}, ["text"])


def test_plan_exits_with_1_when_nothing_fits(adapter):
    result = adapter("plan", "--intent", "sing loudly", "--json")
    assert (result.exit_code, result.stdout) == (1, "null\n")


@pytest.mark.parametrize(
    ("words", "typed", "status", "added"),
    [
        ((), "milk\ny\n", 0, ["milk"]),
        ((), f"{'x' * 5000}\nmilk\ny\n", 0, ["milk"]),
        ((), "milk\nn\n", 1, []),
        ((), "milk\n", 1, []),
        (("--yes",), "", 1, []),
        (("--yes", "--arg", "text=eggs"), "", 0, ["eggs"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_run_asks_for_what_is_missing_and_for_consent(adapter, todo, words, typed, status, added):
    result = adapter("plan", "--intent", "add a new todo", "--run", *words, typed=typed)
    assert (result.exit_code, texts(todo)) == (status, added)
    assert not isinstance(result.exception, Exception)


@pytest.mark.parametrize(
    ("typed", "status", "left"), [("1\n", 0, []), ("2\n", 0, ["milk"]), ("0\n", 1, ["milk"]), ("", 1, ["milk"])]
)
def test_a_close_call_is_asked_about_even_with_yes(adapter, todo, typed, status, left):
    number = todo.functions.createTodo(text="milk")["id"]
    with ScriptedServer(calls(deleteTodo={"id": number, "planner_alternatives": ["getTodos"]})) as server:
        result = adapter("plan", "--intent", "milk", "--run", "--yes", *with_model(server), typed=typed)
    assert "close call" in result.stderr
    assert (result.exit_code, texts(todo)) == (status, left)


def test_keys_come_from_the_environment_and_a_models_words_stay_text(adapter):
    with ScriptedServer(calls(getTodos={"planner_reason": "\x1b[2Jwiped"})) as server:
        result = adapter("plan", "--intent", "list", *with_model(server), ADAPTER_API_KEY="chat-key")
        assert "\\u001b[2Jwiped" in result.stdout and server.headers[0]["authorization"] == "Bearer chat-key"
        embedder = "--embedder", "small", "--embedder-url", server.base_url
        result = adapter(
            "plan", "--intent", "show the todo list", "--run", "--json", *embedder, ADAPTER_API_KEY="chat-key"
        )
        assert json.loads(result.stdout)["result"] == [] and "chat-key" not in str(server.headers[1:])


@pytest.mark.parametrize("option", ["--model-url", "--embedder-url"])
def test_an_address_without_a_name_is_wrong_usage(adapter, option):
    assert adapter("plan", "--intent", "list", option, "http://127.0.0.1:9/v1").exit_code == 2


def test_eval_scores_and_shows_the_confusions(adapter, todo, tmp_path):
    (cases := tmp_path / "cases.csv").write_text(
        "intent,operation\nshow the todo list,getTodos\nsing loudly,\ndelete todo 1,updateTodo\n"
        "delete todo 2,updateTodo\n"
    )
    report = json.loads(adapter("eval", "--cases", cases, "--json").stdout)
    assert report["scores"]["right"] == {"hits": 2, "of": 4} and report["scores"]["top_5"] == {"hits": 3, "of": 3}
    assert report["confusions"] == [
        {"expected": "updateTodo", "chosen": "deleteTodo", "intents": ["delete todo 1", "delete todo 2"]}
    ]
    result = adapter("eval", "--cases", cases, "--fail-under", 51)
    assert result.exit_code == 1 and ["updateTodo", "deleteTodo", "2"] in [
        line.split()[:3] for line in result.stdout.splitlines()
    ]
    assert adapter("eval", "--cases", cases, "--fail-under", 50).exit_code == 0


def test_eval_refuses_an_unknown_operation_and_survives_an_unusable_answer(adapter, tmp_path):
    (cases := tmp_path / "cases.yaml").write_text("- {intent: list, operation: getTodo}")
    assert "did you mean 'getTodos'" in adapter("eval", "--cases", cases).stderr
    cases.write_text("- {intent: hello, operation: null}\n- {intent: list, operation: getTodos}")
    with ScriptedServer(calls(a={}), calls(a={}), calls(getTodos={})) as server:
        report = json.loads(adapter("eval", "--cases", cases, "--json", *with_model(server)).stdout)
    assert [case["right"] for case in report["cases"]] == [False, True]


def test_examples_are_written_once_and_used_offline(adapter, todo, tmp_path):
    file, answer = tmp_path / "examples.json", 'Here: {"examples": ["WORD", "WORD"]}'
    with ScriptedServer(answer.replace("WORD", "peek"), answer.replace("WORD", "jot"), Fail(401)) as server:
        assert adapter("examples", "-o", file, "--language", "German", *with_model(server)).exit_code == 1
        assert read_examples(file) == {"getTodos": ["peek"], "createTodo": ["jot"]}
        server.add(answer.replace("WORD", "tweak"), answer.replace("WORD", "zap"))
        assert adapter("examples", "-o", file, *with_model(server)).exit_code == 0
    assert len(server.requests) == 5 and "in German" in server.requests[0]["messages"][0]["content"]
    assert ActionPlanner(todo, examples=file).plan("zap").tool.name == "deleteTodo"
    assert adapter("plan", "--intent", "jot", "--examples", file, "--exclude", "deleteTodo").stdout.startswith(
        "createTodo"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.json",
            '{"cases": [{"intent": "見せて, please", "operation": "list"}, {"intent": "hi", "operation": null}]}',
        ),
        ("a.jsonl", '{"intent": "見せて, please", "operation": "list"}\r\n\r\n{"intent": "hi", "operation": null}'),
        ("a.yml", "- intent: 見せて, please\r\n  operation: list\r\n- intent: hi\r\n  operation:\r\n"),
        ("a.csv", 'intent,operation\r\n"見せて, please",list\r\n,\r\nhi,\r\n'),
        ("a.CSV", "My cases\n\nOperation; Intent ;note\nlist;見せて, please;x\nnone;hi;\n"),
        ("a.tsv", "intent\toperation\n見せて, please\tlist\nhi\t\n"),
    ],
)
def test_cases_are_read_however_they_were_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_cases(tmp_path / name) == [Case("見せて, please", "list"), Case("hi", None)]


@pytest.mark.parametrize(
    ("read", "name", "content", "cause"),
    [
        (read_cases, "a.json", b"[]", "no cases"),
        (read_cases, "a.json", b'[{"intent": "hi", "operaton": "x"}]', "item 1 is not a case"),
        (read_cases, "a.jsonl", b'{"intent": "a", "operation": null}\n{', "line 2"),
        (read_cases, "a.csv", b"text,tool\nhi,x", "no header row"),
        (read_cases, "a.csv", b"intent,operation\nhi, you,list", "line 2: it has more cells"),
        (read_cases, "a.csv", b'intent,operation\n"hi,list\nho,list\n', "not a valid table"),
        (read_cases, "a.csv", b"intent,operation\ncaf\xe9,list", "line 2: it is not UTF-8"),
        (read_examples, "a.json", b'{"version": 2, "examples": {}}', "version 2"),
        (read_examples, "a.yaml", b"getTodos: [1]", "not a list of texts"),
    ],
)
def test_a_bad_file_names_the_cause_and_the_place(tmp_path, read, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PluginImportError, match=cause):
        read(tmp_path / name)
