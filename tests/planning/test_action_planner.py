import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapter import ActionPlanner, ArgumentError, ConsentRequired, ModelError, UnknownTool, import_plugin_from_url
from adapter._models.embeddings.local_embedder import LocalEmbedder
from adapter._planning.ranking import index
from tests.llm.tiny_model import write_tiny_model
from tests.planning.catalogues import assistant, operation, plugin_of
from tests.scripted import ScriptedEmbedder


@pytest.fixture(params=["default", None], ids=["embedder", "keywords"])
def planner(request):
    return ActionPlanner(assistant(), embedder=request.param)


def test_ranking_gives_the_best_first(planner, run):
    found = run(planner, "rank", "the weather forecast for Oslo", k=3)
    scores = [candidate.score for candidate in found]
    assert found[0].tool.name == "getWeather"
    assert len(found) == 3 and scores == sorted(scores, reverse=True) and 0.8 < sum(scores) <= 1.0001


def test_k_may_be_anything_from_zero(planner):
    assert planner.rank("todo", k=0) == []
    assert len(planner.rank("todo", k=99)) == 6
    with pytest.raises(ValueError, match="k must be"):
        planner.rank("todo", k=-1)


@pytest.mark.parametrize(
    ("option", "error", "told"),
    [
        ({"model": "gpt"}, ModelError, r"such as ChatModel\('gpt'\)"),
        ({"embedder": False}, ModelError, "a function or None"),
        ({"examples": ["remind me"]}, ArgumentError, "examples look like"),
        ({"examples": {"createTodo": None}}, ArgumentError, "examples look like"),
    ],
)
def test_an_option_of_the_wrong_kind_is_explained(option, error, told):
    with pytest.raises(error, match=told):
        ActionPlanner(assistant(), **option)


def test_a_clear_intent_has_no_alternatives(planner, run):
    plan = run(planner, "plan", 'the weather forecast for the city "Oslo"')
    assert (str(plan), plan.missing, plan.alternatives) == ("getWeather(city='Oslo')", [], [])


def test_a_close_call_lists_the_runner_up(planner):
    plan = planner.plan("search rooms")
    assert {plan.tool.name, plan.alternatives[0].tool.name} == {"searchHotels", "searchHostels"}


@pytest.mark.parametrize("intent", ["", "  \n", "sing something cheerful", "?!"])
def test_nothing_fits(planner, intent):
    assert planner.plan(intent) is None


def test_a_catalogue_with_no_tools_plans_nothing():
    planner = ActionPlanner(assistant().tools.filter("none*"))
    assert (planner.plan("todo"), planner.rank("todo")) == (None, [])


def test_meaning_finds_what_keywords_cannot():
    knows_japanese = ScriptedEmbedder({"天気予報": "weather forecast"})
    assert ActionPlanner(assistant(), embedder=knows_japanese).plan("天気予報").tool.name == "getWeather"
    assert ActionPlanner(assistant(), embedder=None).plan("天気予報") is None


def test_an_argument_is_not_taken_for_the_subject():
    assert ActionPlanner(assistant()).plan('add a todo: "weather forecast city"').tool.name == "createTodo"


def test_the_plugins_description_tells_like_operations_apart():
    search = operation("get", "search", "Run a search.")
    wines, birds = (
        plugin_of(search, title="a", about="Wines by grape"),
        plugin_of(search, title="b", about="Birds by song"),
    )
    assert ActionPlanner(wines, birds).plan("search birds").tool.plugin_name == "b"


@pytest.mark.parametrize("embedder", ["default", None])
def test_examples_teach_a_phrasing(embedder):
    assert ActionPlanner(assistant(), embedder=embedder).plan("will it pour on Sunday") is None
    taught = ActionPlanner(assistant(), embedder=embedder, examples={"getWeather": ["will it pour later"]})
    assert taught.plan("will it pour on Sunday").tool.name == "getWeather"


def test_examples_for_a_misspelt_tool_are_refused():
    with pytest.raises(UnknownTool, match="did you mean 'getWeather'"):
        ActionPlanner(assistant(), examples={"getWether": ["rain?"]})


def test_a_write_waits_for_its_arguments_and_for_consent(sample_url, run):
    with import_plugin_from_url(sample_url) as todo:
        plan = ActionPlanner(todo).plan("add a new todo")
        assert (plan.tool.name, plan.missing) == ("createTodo", ["text"])
        with pytest.raises(ArgumentError, match="'text' is missing"):
            run(plan, "run", approve=lambda call: pytest.fail("nobody should be asked"))
        complete = plan.with_arguments(text="Buy milk")
        for approve in (None, lambda call: False, lambda call: "yes"):
            with pytest.raises(ConsentRequired):
                run(complete, "run", approve=approve)
        assert todo.functions.getTodos() == [] and plan.arguments == {}
        run(complete, "run", approve=lambda call: call.arguments == {"text": "Buy milk"})
        assert [item["text"] for item in run(ActionPlanner(todo).plan("show the todo list"), "run")] == ["Buy milk"]


def test_with_arguments_refuses_a_wrong_one(planner):
    with pytest.raises(ArgumentError, match="did you mean 'city'"):
        planner.plan("weather forecast").with_arguments(cty="Oslo")


def test_another_users_view_shares_the_index_and_nothing_else(serve):
    server, embedder = serve(), ScriptedEmbedder()
    plugin = assistant(base_url=server.url)
    planner = ActionPlanner(plugin, embedder=embedder)
    planner.rank("todo")
    embedder.seen.clear()
    theirs = planner.with_plugins(plugin.bind(city="Oslo").tools.filter(method="GET"))
    theirs.plan("weather forecast").run()
    assert embedder.seen == ["weather forecast"]
    assert server.seen[-1].target == "/getWeather?city=Oslo"
    assert "deleteTodo" not in [candidate.tool.name for candidate in theirs.rank("delete todo 3")]
    assert planner.plan("weather forecast").missing == ["city"]


def test_a_view_with_new_tools_gets_its_own_index():
    other = plugin_of(operation("get", "listBirds", "List birds by song."))
    assert ActionPlanner(assistant()).with_plugins(other).plan("birds by song").tool.name == "listBirds"


def test_a_second_planner_reads_the_index_from_disk_and_no_intent_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTER_CACHE_DIR", str(tmp_path))
    first, second = ScriptedEmbedder(name="words"), ScriptedEmbedder(name="words")
    cold, warm = (ActionPlanner(assistant(), embedder=embedder).rank("weather") for embedder in (first, second))
    assert [each.score for each in cold] == [each.score for each in warm]
    assert "Show the todo list." in first.seen and second.seen[1:] == ["weather"]


def test_threads_build_one_index():
    embedder = ScriptedEmbedder()
    planner = ActionPlanner(assistant(), embedder=embedder)
    with ThreadPoolExecutor(8) as pool:
        assert {plan.tool.name for plan in pool.map(planner.plan, ["weather forecast"] * 16)} == {"getWeather"}
    assert embedder.seen.count("Show the todo list.") == 1


def test_of_a_large_catalogue_only_the_near_tools_are_embedded(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "LARGE", 10)
    monkeypatch.setattr(index, "NEAR_WHEN_LARGE", 4)
    embedder, read = LocalEmbedder(write_tiny_model(tmp_path)), []
    read_many = embedder.read_many
    monkeypatch.setattr(embedder, "read_many", lambda texts: read.extend(texts) or read_many(texts))
    filler = [operation("get", f"thing{number}", f"Thing {number}.") for number in range(50)]
    planner = ActionPlanner(plugin_of(*filler, operation("get", "milk", "buy milk")), embedder=embedder)
    found = planner.rank("buy milk", k=100)
    assert found[0].tool.name == "milk" and len(found) == 51
    assert sum(text.startswith("Thing") for text in read) == 3
    planner.warm_up()
    assert sum(text.startswith("Thing") for text in read) == 50


def test_any_text_is_an_intent(tmp_path):
    planners = [ActionPlanner(assistant(), embedder=each) for each in ("default", None, write_tiny_model(tmp_path))]

    @settings(max_examples=60)
    @given(st.text(st.characters() | st.sampled_from("\udc80:\"「」' 3\u200b")))
    def check(intent):
        for planner in planners:
            assert all(0 <= candidate.score <= 1 for candidate in planner.rank(intent))
            assert (plan := planner.plan(f"add a todo {intent}")) is None or plan.tool.name in planner.tools

    check()


def test_making_a_planner_loads_no_model_library():
    code = "import sys, adapter; adapter.ActionPlanner(embedder=None); print({'numpy', 'openai'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
