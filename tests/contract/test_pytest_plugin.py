import subprocess
import sys

USER_TESTS = """
import pytest
from adapter.testing import contract_cases
from sample_todo_plugin import create_app

@pytest.mark.parametrize("case", contract_cases(app=create_app(":memory:")))
def test_reads(case):
    case.run()

@pytest.mark.contract(app=create_app(":memory:", token="secret"), credentials="secret", allow_writes=True)
def test_all(contract_case):
    contract_case.run()

def test_consumer(plugin_mock):
    mock = plugin_mock("openapi.json")
    assert mock.plugin.functions.a() is None
"""


def pytest_on(folder, source):
    (folder / "test_user.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-v", "--strict-markers", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_a_few_lines_give_one_test_for_each_operation(tmp_path, described):
    described({"/a": {"get": {"operationId": "a"}}})
    output = pytest_on(tmp_path, USER_TESTS)
    assert "test_reads[getTodos] PASSED" in output
    assert "test_reads[createTodo] SKIPPED" in output
    assert "test_all[deleteTodo] PASSED" in output
    assert "6 passed, 3 skipped" in output


def test_a_run_that_does_not_use_it_imports_nothing_of_ours(tmp_path):
    source = "import sys\ndef test(): assert 'pytest_adapter' in sys.modules and 'adapter' not in sys.modules"
    assert "1 passed" in pytest_on(tmp_path, source)


def test_a_plugin_that_cannot_be_imported_fails_only_its_own_test(tmp_path):
    source = "import pytest\n@pytest.mark.contract('gone.json')\ndef test_a(contract_case): contract_case.run()\n"
    output = pytest_on(tmp_path, source + "def test_b(): pass")
    assert "1 failed, 1 passed" in output
    assert "Cannot import" in output


def test_the_fixture_reports_each_violation_once(tmp_path, described):
    described({"/a": {"get": {"operationId": "a"}}}, servers=[{"url": "https://api.example.com"}])
    source = """
import contextlib, httpx, pytest

@pytest.mark.parametrize("handling", [contextlib.nullcontext, contextlib.suppress, pytest.raises])
def test_it(plugin_mock, handling):
    plugin_mock("openapi.json")
    with handling(AssertionError):
        httpx.get("https://api.example.com/b")
"""
    output = pytest_on(tmp_path, source)
    assert "test_it[suppress] ERROR" in output
    assert "1 failed, 2 passed, 1 error" in output
