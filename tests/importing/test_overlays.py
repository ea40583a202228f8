import copy
import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import adapter
from adapter import Limits, PluginImportError, import_plugin_from_spec
from adapter._cli import main
from adapter._importing.overlays import apply_actions, read_overlays
from tests.core.descriptions import INTEGER, STRING, describe, parameter

SETS = Path(__file__).parents[3] / "shared/overlays"
GET = "$.paths['/items'].get"


def overlay(*actions, version="1.1.0"):
    return {"overlay": version, "info": {"title": "Ours", "version": "1"}, "actions": list(actions)}


def applied(document, *actions, **options):
    document = copy.deepcopy(document)
    apply_actions(read_overlays([overlay(*actions, **options)], Limits()), document)
    return document


@pytest.mark.parametrize(
    ("before", "action", "after"),
    [
        (
            {"a": {"b": 1, "c": [1]}},
            {"target": "$.a", "update": {"c": [2], "d": 3}},
            {"a": {"b": 1, "c": [1, 2], "d": 3}},
        ),
        ({"a": [1]}, {"target": "$.a", "update": {"b": 2}}, {"a": [1, {"b": 2}]}),
        ({"a": [1]}, {"target": "$['a','a']", "update": [2, 3]}, {"a": [1, 2, 3]}),
        ({"a": 1}, {"target": "$.a", "update": None}, {"a": None}),
        ({"a": None}, {"target": "$", "update": {"a": {"b": 1}}}, {"a": {"b": 1}}),
        ({"a": {"b": [1]}, "c": {}}, {"target": "$.*", "copy": "$.a"}, {"a": {"b": [1, 1]}, "c": {"b": [1]}}),
        ({"a": list(range(12))}, {"target": "$.a[?@ > 0 && @ < 11]", "remove": True}, {"a": [0, 11]}),
        ({"a": [1, 2, 3]}, {"target": "$.a[-1,2,0]", "remove": True}, {"a": [2]}),
        ({"a": {"a": [{"a": 1}]}, "b": 1}, {"target": "$..a", "remove": True, "update": {"x": 1}}, {"b": 1}),
        ({"a": {"x1": "ab", "y": "c"}}, {"target": "$.a[?match(@, 'a.')]", "remove": True}, {"a": {"y": "c"}}),
        ({"a": 1}, {"target": "$.a", "remove": False, "x-note": "kept"}, {"a": 1}),
    ],
)
def test_an_action_does_what_the_standard_says(before, action, after):
    assert applied(before, action) == after


def test_each_target_gets_a_value_of_its_own():
    actions = {"target": "$.*", "update": {"tags": []}}, {"target": "$.a.tags", "update": "first"}
    assert applied({"a": {}, "b": {}}, *actions) == {"a": {"tags": ["first"]}, "b": {"tags": []}}


def test_only_version_1_0_lets_a_value_change_its_kind():
    action = {"target": "$", "update": {"type": ["string", "null"]}}
    assert applied({"type": "string"}, action, version="1.0.0") == {"type": ["string", "null"]}
    with pytest.raises(PluginImportError, match=r"action 1: \$\['type'\] holds another kind"):
        applied({"type": "string"}, action)


@given(st.lists(st.integers(0, 3), max_size=30), st.integers(0, 3))
def test_removing_from_a_list_keeps_the_rest_in_order(items, unwanted):
    after = applied({"a": items}, {"target": f"$.a[?@ == {unwanted}]", "remove": True})
    assert after == {"a": [item for item in items if item != unwanted]}


def test_an_overlay_mends_a_path_a_schema_and_a_text(serve, run, tmp_path):
    moved = "$.paths['/{shelf}/items']"
    mends = overlay(
        {"target": f"{GET}.parameters[?@.name == 'n'].schema", "update": INTEGER},
        {"target": "$.paths", "update": {"/{shelf}/items": {"parameters": [parameter("shelf", "path")]}}},
        {"target": moved, "copy": "$.paths['/items']"},
        {"target": "$.paths['/items']", "remove": True},
    )
    (tmp_path / "mends.yaml").write_text(yaml.safe_dump(mends), "utf-8-sig", newline="\r\n")
    texts = overlay({"target": f"{moved}.get", "update": {"summary": "List a shelf."}})
    server = serve({"/openapi.json": describe(parameter("n", schema=STRING))})
    plugin = run(adapter, "import_plugin_from_url", server.url, overlays=[tmp_path / "mends.yaml", texts])
    plugin.functions.act(shelf="top", n=3)
    assert (server.seen[-1].target, plugin.tools["act"].description) == ("/top/items?n=3", "List a shelf.")
    assert plugin.problems == []


def test_neither_the_description_nor_the_overlay_that_the_user_holds_is_changed():
    document, mends = describe(), overlay({"target": GET, "update": {"tags": ["a"]}})
    for _ in range(2):
        assert import_plugin_from_spec(document, overlays=[mends]).tools["act"].tags == ("a",)
    assert document == describe()


def test_a_reference_that_an_overlay_adds_is_followed(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(describe()))
    (tmp_path / "n.json").write_text(json.dumps(parameter("n")))
    adds = overlay({"target": f"{GET}.parameters", "update": {"$ref": "n.json"}})
    plugin = adapter.import_plugin_from_file(tmp_path / "api.json", overlays=[adds])
    assert [each.name for each in plugin.tools["act"].parameters] == ["n"]


def test_a_target_that_matches_nothing_is_reported(caplog):
    plugin = import_plugin_from_spec(describe(), overlays=[overlay({"target": "$.paths['/admin']", "remove": True})])
    [problem] = plugin.problems
    assert "$.paths['/admin']" in problem.message and "action 1" in problem.message
    assert (problem.code, "$.paths['/admin']" in caplog.text) == ("unmatched_overlay_target", True)


@pytest.mark.parametrize(
    ("given_overlay", "cause"),
    [
        ("nowhere.yaml", "nowhere.yaml: No such file"),
        (describe(), "it is not an overlay"),
        (overlay(version="2.0.0"), "version 2.0.0"),
        (overlay({"target": "$.info"}, {"target": "$", "udpate": {}}), "action 2: .*did you mean 'update'"),
        (overlay({"update": {}}), "no `target`"),
        (overlay({"target": "$.paths./items", "remove": True}), "no valid JSONPath.*in brackets"),
        (overlay({"target": "$.info", "remove": "no"}), "true or false"),
        (overlay({"target": "$", "remove": True}), "the whole description"),
        (overlay({"target": "$.info", "update": "text"}), "is an object"),
        (overlay({"target": "$.info", "copy": "$.*"}), "matches 3"),
        (overlay({"target": "$.info", "copy": "$.info", "update": {}}), "both"),
    ],
)
def test_a_mistake_is_named(given_overlay, cause):
    with pytest.raises(PluginImportError, match=cause):
        import_plugin_from_spec(describe(), overlays=[given_overlay])


def test_a_command_takes_overlays(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(describe()))
    (tmp_path / "o.json").write_text(json.dumps(overlay({"target": GET, "update": {"operationId": "list_items"}})))
    result = CliRunner().invoke(main, ["tools", str(tmp_path / "api.json"), "--overlay", str(tmp_path / "o.json")])
    assert "list_items" in result.stdout


@pytest.mark.shared
def test_the_standard_s_own_sets_hold():
    folders = [file.parent for file in SETS.glob("*/overlay.yaml")]
    assert folders
    for folder in folders:
        plugin = adapter.import_plugin_from_file(folder / "openapi.yaml", overlays=[folder / "overlay.yaml"])
        expected = adapter.import_plugin_from_file(folder / "output.yaml")
        assert plugin._apis[0].document.root == expected._apis[0].document.root, folder.name
