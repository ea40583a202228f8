import importlib.util

import pytest

from adapter import ActionPlanner, Limits
from tests.code.desk import Desk, open_desk, told
from tests.scripted import ScriptedServer

# The sandbox has no wheel for some platforms.
collect_ignore_glob = [] if importlib.util.find_spec("pydantic_monty") else ["test_*.py"]


@pytest.fixture
def desk(serve):
    return Desk(serve())


@pytest.fixture
def plugin(desk):
    with open_desk(desk.url) as plugin:
        yield plugin


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def script(desk):
    """Runs a script through `dispatch`, and gives what the model is told. Other options are limits."""

    def script(code, approve=None, **limits):
        with open_desk(desk.url, limits=Limits(**limits)) as plugin:
            tools = ActionPlanner(plugin).as_toolset(code=True)
            return told(tools.dispatch("run_code", {"code": code}, approve=approve))

    return script
