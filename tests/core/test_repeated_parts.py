"""Equal parts of a description are read once, which must not show."""

import json

import pytest

from adapter import import_plugin_from_file


@pytest.fixture
def imported(tmp_path):
    def with_operations(*operations):
        paths = {f"/{number}": {"post": operation} for number, operation in enumerate(operations)}
        (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
        return import_plugin_from_file(tmp_path / "api.json", base_url="http://127.0.0.1:9")

    return with_operations


def with_query(schema):
    return {"parameters": [{"name": "q", "in": "query", "schema": schema}]}


def with_body(schema):
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


def shown(plugin):
    definitions = [tool["input_schema"]["properties"] for tool in plugin.tools.to_anthropic()]
    return [json.dumps({name: schema for name, schema in shown.items() if name[0] != "_"}) for shown in definitions]


def test_a_repeated_fault_is_reported_at_each_place(imported):
    faulty = with_query({"type": "float"}) | with_body({"properties": {"a": {"type": "float"}}})
    plugin = imported(faulty, faulty)
    plugin.tools.to_openai()
    places = ("parameters/0/schema/type", "requestBody/content/application~1json/schema/properties/a/type")
    expected = [f"/paths/~1{number}/post/{place}" for number in (0, 1) for place in places]
    assert [problem.pointer for problem in plugin.problems] == expected


def test_values_that_only_python_takes_for_equal_stay_apart(imported):
    plugin = imported(*(with_query({"const": value}) for value in (1, True, 1.0)))
    assert shown(plugin) == ['{"q": {"const": 1}}', '{"q": {"const": true}}', '{"q": {"const": 1.0}}']


def test_each_body_keeps_the_order_of_its_properties(imported):
    plugin = imported(*(with_body({"properties": {name: {} for name in names}}) for names in ("ab", "ba")))
    assert shown(plugin) == ['{"a": {}, "b": {}}', '{"b": {}, "a": {}}']


def test_a_property_that_hundreds_of_parts_describe_is_merged(imported):
    parts = [{"properties": {"a": {"maxLength": length}}} for length in range(1, 600)]
    assert shown(imported(with_body({"allOf": parts}))) == ['{"a": {"maxLength": 1}}']
