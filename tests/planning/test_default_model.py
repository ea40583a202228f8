"""What only the real embedding model can show."""

import pytest

from adapter import ActionPlanner, import_plugin_from_url
from sample_todo_plugin import create_app
from tests.planning.catalogues import forge
from tests.servers import running

pytestmark = pytest.mark.model


@pytest.fixture(scope="module", params=["en", "ja"])
def todo(request, tmp_path_factory):
    app = create_app(tmp_path_factory.mktemp("sample") / "todos.db", language=request.param)
    with running(app) as address, import_plugin_from_url(address) as plugin:
        yield plugin


@pytest.mark.parametrize(
    ("intent", "call"),
    [
        ("やることリストを見せて", "getTodos()"),
        ("What's on my list?", "getTodos()"),
        ("显示我的待办事项", "getTodos()"),
        ("「牛乳を買う」をTODOに追加して", "createTodo(text='牛乳を買う')"),
        ("add a todo: delete the old photos", "createTodo(text='delete the old photos')"),
        ("mark todo 2 as done", "updateTodo(id=2, done=True)"),
        ("3番のTODOを削除して", "deleteTodo(id=3)"),
        ("don't delete todo 3", "None"),
        ("Lösche Aufgabe 2", "deleteTodo(id=2)"),
        ("删除第 1 项待办事项", "deleteTodo(id=1)"),
        ("no open todos?", "getTodos(done=False)"),
        ("add buy milk to my list", "createTodo(text='buy milk')"),
        ("cancel my order 5", "None"),
        ("こんにちは", "None"),
        ("what is the weather in Paris?", "None"),
    ],
)
def test_the_sample_is_planned_across_languages(todo, intent, call):
    assert str(ActionPlanner(todo).plan(intent)) == call


@pytest.mark.parametrize(
    ("intent", "name"),
    [
        ("close an issue", "issueEdit"),
        ("cierra la incidencia", "issueEdit"),
        ("delete an issue", "issueDelete"),
        ("make the repository private", "repoEdit"),
        ("list my repositories", "userCurrentListRepos"),
        ("自分のリポジトリ一覧", "userCurrentListRepos"),
        ("read a file in a repository", "repoGetFile"),
    ],
)
def test_what_a_description_only_implies_is_found(intent, name):
    assert ActionPlanner(forge()).plan(intent).tool.name == name


def test_an_example_carries_over_to_other_words(todo):
    planner = ActionPlanner(todo, examples={"createTodo": ["remind me to water the plants"]})
    assert planner.plan("remind me to call the bank").tool.name == "createTodo"
