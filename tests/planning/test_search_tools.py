import json

import pytest

from adapter import ActionPlanner, ConsentRequired
from tests.planning.catalogues import assistant, forge, operation, plugin_of


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def tools(server):
    return ActionPlanner(assistant(base_url=server.url)).as_toolset()


def test_a_model_sees_two_tools(tools):
    assert [each["function"]["name"] for each in tools.to_openai(strict=True)] == ["search_tools", "call_tool"]
    assert len(tools.to_anthropic()) == len(tools.to_gemini()) == 2


def test_what_is_found_can_be_called(tools, server, run):
    [found] = json.loads(run(tools, "dispatch", "search_tools", {"query": "weather forecast", "limit": 1}))
    assert (found["name"], found["parameters"]["required"]) == ("getWeather", ["city"])
    assert run(tools, "dispatch", "call_tool", {"name": "getWeather", "arguments": '{"city": "Oslo"}'}) == '{"ok":true}'
    assert server.seen[0].target == "/getWeather?city=Oslo"


def test_consent_is_asked_for_the_real_call(tools, server, run):
    call, asked = {"name": "deleteTodo", "arguments": {"id": "3"}}, []
    with pytest.raises(ConsentRequired, match=r"deleteTodo\(id=3\)"):
        run(tools, "dispatch", "call_tool", call)
    assert "declined" in run(tools, "dispatch", "call_tool", call, approve=asked.append)
    assert list(map(str, asked)) == ["deleteTodo(id=3)"] and not server.seen
    run(tools, "dispatch", "call_tool", call, approve=lambda call: True)
    assert server.seen[0].method == "DELETE"


def test_a_framework_that_calls_the_tool_itself_cannot_skip_consent(tools):
    assert tools["call_tool"].consequential and not tools["search_tools"].consequential


@pytest.mark.parametrize(
    ("call", "told"),
    [({"name": "getWether"}, "did you mean 'getWeather'"), ({"name": "getWeather"}, "city: is required")],
)
def test_a_mistake_is_explained_to_the_model(tools, call, told):
    assert told in tools.dispatch("call_tool", call)


def test_a_found_tool_that_is_called_directly_points_to_call_tool(tools, server, run):
    assert "call_tool" in run(tools, "dispatch", "getWeather", {"city": "Oslo"}) and not server.seen
    assert "no such tool" in run(tools, "dispatch", "getRain", {})


def test_bound_arguments_stay_hidden_and_fixed(server):
    tools = ActionPlanner(assistant(base_url=server.url).bind(city="Oslo")).as_toolset()
    assert "city" not in tools["search_tools"](query="weather forecast")[0]["parameters"]["properties"]
    assert "error" in tools.dispatch("call_tool", {"name": "getWeather", "arguments": {"city": "Rome"}})


def test_large_definitions_are_folded_so_that_none_is_cut():
    fields = {f"field{number}": {"type": "string", "description": "Words. " * 40} for number in range(25)}
    planner = ActionPlanner(
        plugin_of(*(operation("get", f"report{number}", "A report.", **fields) for number in range(12)))
    )
    found = json.loads(planner.as_toolset().dispatch("search_tools", {"query": "report", "limit": 10}))
    assert [fields.keys() <= each["parameters"]["properties"].keys() for each in found] == [True] * 10


def names_found(plugin, query, **options):
    return [each["name"] for each in ActionPlanner(plugin).as_toolset()["search_tools"](query=query, **options)]


@pytest.mark.parametrize("query", ["issueEdit", "issueedit", "`issueEdit`", "list the arguments of issueEdit"])
def test_a_tool_that_is_named_comes_first(query):
    assert names_found(forge(), query)[0] == "issueEdit"


def test_a_search_by_name_unfolds_the_definition():
    shape = {"type": "object", "properties": {"innermost": {"type": "string"}}}
    for depth in range(8):
        beside = {f"field{depth}_{number}": {"type": "string", "description": "Words. " * 9} for number in range(10)}
        shape = {"type": "object", "properties": {"inner": shape, **beside}}
    plugin = plugin_of(*(operation("get", f"report{number}", "A report.", filter=shape) for number in range(12)))
    tools = ActionPlanner(plugin).as_toolset()
    assert "innermost" not in tools.dispatch("search_tools", {"query": "a report", "limit": 10})
    [named, *_] = json.loads(tools.dispatch("search_tools", {"query": "report7", "limit": 10}))
    assert named["name"] == "report7" and "innermost" in json.dumps(named)


def test_each_step_of_a_task_is_searched():
    task = "get the weather forecast for a city, then add a todo and search rooms in hostels"
    assert {"getWeather", "createTodo", "searchHostels"} <= set(names_found(assistant(), task, limit=4))


def test_the_operation_that_supplies_an_id_comes_along():
    parts = ("credits", "crewCredits", "castCredits")
    plugin = plugin_of(
        *(operation("get", part, f"Get {part}.", f"/film/{{film_id}}/{part}", film_id_="integer") for part in parts),
        *(operation("get", f"chart{number}", f"Get chart {number}.") for number in range(20)),
        operation("get", "findByTitle", "Look up by title.", "/search/film", query_="string"),
    )
    assert "findByTitle" in names_found(plugin, "get the credits of Casablanca")


def test_fields_and_next_work_through_call_tool(serve):
    rows = [{"id": number, "text": "word " * 40, "extra": number} for number in range(300)]
    tools = ActionPlanner(assistant(base_url=serve({"/getTodos": rows}).url)).as_toolset()
    step, seen = {"tool": "call_tool", "arguments": {"name": "getTodos", "arguments": {"_fields": ["id", "text"]}}}, []
    while step:
        assert step["tool"] == "call_tool"
        answer = json.loads(tools.dispatch(step["tool"], step["arguments"]))
        seen += answer["result"] if isinstance(answer, dict) else answer
        step = answer.get("next") if isinstance(answer, dict) else None
    assert [row["id"] for row in seen] == list(range(300)) and not any("extra" in row for row in seen)
