"""A plan is right as a whole, or it asks. The rules for that hold with any embedder, and with none."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapter import ActionPlanner, ArgumentError
from tests.planning.catalogues import forge, operation, plugin_of
from tests.scripted import ScriptedEmbedder

PLUGIN = plugin_of(
    operation("get", "listChores", "List the chores.", "/chores", done="boolean", tag="string"),
    operation("post", "createChore", "Add a chore.", "/chores", text_="string"),
    operation("patch", "updateChore", "Change a chore.", "/chores/{id}", id_="integer", text="string", done="boolean"),
    operation("delete", "deleteChore", "Delete a chore.", "/chores/{id}", id_="integer"),
    operation("delete", "deleteLogs", "Delete logs. With no filter, all of them.", "/logs", source="string"),
    operation(
        "get",
        "getForecast",
        "Get the weather forecast.",
        "/forecast",
        city_="string",
        day={"type": "string", "format": "date"},
    ),
)
REAL_MODEL = pytest.param("default", marks=pytest.mark.model, id="model")


@pytest.fixture(params=[pytest.param(ScriptedEmbedder(), id="scripted"), pytest.param(None, id="keywords"), REAL_MODEL])
def planner(request):
    return ActionPlanner(PLUGIN, embedder=request.param)


def asks_nothing(plan):
    return plan is not None and not plan.missing and not plan.alternatives


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("|")]


NO_ORDERS = """
don't delete chore 3 | Please do not delete chore 3. | DONT DELETE CHORE 3 | you can't delete chore 3
chore 3 should not be deleted | chore 3, don't delete it | did I delete chore 3? | why was chore 3 deleted
I deleted chore 3 yesterday | Lösche Aufgabe 3 nicht | no borres la tarea 3 | ne supprime pas la tâche 3
3番を削除しないで | 不要删除第 3 项 | 3번 삭제하지 마 | не удаляй задачу 3 | delete my account
"""
NOT_ONE_ITEM = """
delete the 3 oldest chores | delete chores 3 and 4 | delete chore 3 to 5 | delete chores 3-5 | delete chore 2.5
delete all chores except 3 | delete chores 30 days old | 3番以外を削除して | undo completion of chore 3
"""


def test_what_is_no_order_is_never_a_sure_write(planner):
    plans = {intent: planner.plan(intent) for intent in listed(NO_ORDERS)}
    assert [intent for intent, plan in plans.items() if asks_nothing(plan) and plan.tool.consequential] == []


def test_a_deletion_is_sure_only_of_the_one_item_that_was_named(planner):
    plans = {intent: planner.plan(intent) for intent in listed(NOT_ONE_ITEM)}
    assert [intent for intent, plan in plans.items() if asks_nothing(plan) and plan.tool.method == "DELETE"] == []


@pytest.mark.parametrize("intent", ["delete the logs from nginx", "delete the logs older than 7 days"])
def test_a_filter_is_not_dropped(planner, intent):
    plan = planner.plan(intent)
    assert not (asks_nothing(plan) and plan.arguments == {})


def test_an_update_that_changes_nothing_asks_what_to_change(planner):
    plan = planner.plan("change chore 3")
    assert (str(plan), len(plan.missing)) == ("updateChore(id=3)", 1)
    with pytest.raises(ArgumentError, match="is missing"):
        plan.run(approve=lambda call: True)
    assert plan.with_arguments(text="dust").missing == plan.with_arguments(done=True).missing == []


def test_a_value_that_cannot_be_read_is_asked_for(planner):
    plan = planner.plan('weather forecast for the city "Oslo" on 03/04/2027')
    assert (plan.arguments, plan.missing, plan.unused) == ({"city": "Oslo"}, ["day"], ["03/04/2027"])
    assert "03/04/2027" in plan.reason


def test_what_lies_past_the_limit_is_unused(planner):
    plan = planner.plan("list the chores" + " " * 4000 + "that are done")
    assert plan.unused == ["that are done"] and not asks_nothing(plan)


def test_the_rules_hold_for_any_intent(planner):
    words = [*"delete chore the 3 4 not logs add list done and , change forecast all 削除".split(), '"x"']  # noqa: SIM905

    @settings(max_examples=60, deadline=None)
    @given(st.lists(st.sampled_from(words), min_size=1, max_size=6))
    def check(chosen):
        plan = planner.plan(" ".join(chosen))
        if plan:
            assert plan.tool.check(plan.arguments, partial=True).keys() == plan.arguments.keys()
            assert not (plan.unused and asks_nothing(plan))
            assert not (plan.alternatives and plan.tool.method == "DELETE")

    check()


def test_a_value_is_found_among_hundreds_without_embedding_them():
    zones = {"type": "string", "enum": [f"Area{number}/Town" for number in range(600)] + ["Europe/Lisbon"]}
    embedder = ScriptedEmbedder()
    plugin = plugin_of(operation("get", "getTime", "Get the time in a zone.", zone_=zones))
    plan = ActionPlanner(plugin, embedder=embedder).plan("get the time in zone Europe/Lisbon")
    assert plan.arguments == {"zone": "Europe/Lisbon"} and len(embedder.seen) < 30


@pytest.mark.model
@pytest.mark.parametrize(
    ("intent", "call"),
    [
        ("add sweep the porch to my chores", "createChore(text='sweep the porch')"),
        ("show the finished chores", "listChores(done=True)"),
        ("which chores are not done yet?", "listChores(done=False)"),
        ("chores tagged garden", "listChores(tag='garden')"),
        ("chore 5 is finished", "updateChore(id=5, done=True)"),
        ("5番を未完了に戻して", "updateChore(id=5, done=False)"),
        ("don't delete chore 3, delete chore 4", "deleteChore(id=4)"),
        ("Wie wird das Wetter in Bad Homburg?", "getForecast(city='Bad Homburg')"),
    ],
)
def test_what_was_said_is_filled(intent, call):
    plan = ActionPlanner(PLUGIN).plan(intent)
    assert call in map(str, [plan, *plan.alternatives])


@pytest.mark.model
def test_a_name_with_a_slash_fills_two_neighbours_in_the_path():
    plan = ActionPlanner(forge()).plan("list the closed issues in ann/demo")
    assert str(plan) == "listIssues(owner='ann', repo='demo', state='closed')"


@pytest.mark.model
def test_a_value_ends_at_its_quote_and_holds_no_slash_of_its_neighbour():
    plan = ActionPlanner(forge()).plan("create an issue in ann/notes titled 'Hi' by friday")
    assert plan.arguments == {"owner": "ann", "repo": "notes", "title": "Hi"} and "friday" in plan.reason


@pytest.mark.parametrize("intent", ["Hello there!", "hi, how are you?", "おはようございます。", "Guten Morgen"])
def test_a_greeting_asks_for_nothing(planner, intent):
    assert planner.plan(intent) is None


def test_a_request_after_a_greeting_is_planned(planner):
    assert planner.plan("hi, list the chores").tool.name == "listChores"


def test_a_deletion_among_many_deletions_is_still_offered():
    parts = ("wiki", "hooks", "keys", "tags", "forks", "stars")
    deletions = [operation("delete", f"delete_{each}", f"Delete a repository's {each}.") for each in parts]
    plan = ActionPlanner(plugin_of(*deletions, operation("get", "ping", "Ping."))).plan("delete the repository's")
    assert plan.tool.name == "ping" and plan.alternatives[0].tool.method == "DELETE"
