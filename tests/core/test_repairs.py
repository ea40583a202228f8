"""Sloppy descriptions: what has one sensible meaning is read so, and recorded."""

import json

import pytest

from adapter import ArgumentError
from tests.core.descriptions import API, INTEGER, STRING, body, describe, offline, parameter, ref, shape, tool

FIELD = "/paths/~1items/post/requestBody/content/application~1json/schema/properties/x"


def accepts(act, value):
    try:
        act.check({"x": value})
    except ArgumentError:
        return False
    return True


@pytest.mark.parametrize(
    ("schema", "good", "bad", "reported_at"),
    [
        ({"type": "float"}, 1.5, "1.5", "/type"),
        ({"type": "Date"}, "2024-01-01", 3, "/type"),
        ({"type": "Widget"}, {"any": 1}, ..., "/type"),
        ({"type": "string", "enum": [1, 2]}, "1", 1, "/enum"),
        ({"type": "integer", "enum": ["1", "2"]}, 2, "2", "/enum"),
        ({"type": "integer", "enum": ["low"]}, "low", 1, "/enum"),
        ({"type": "array", "items": STRING, "enum": ["a"]}, ["a"], ["b"], "/enum"),
        ({"type": "string", "pattern": "/^a+$/"}, "aa", "b", "/pattern"),
        ({"type": "string", "pattern": "(unclosed"}, "any", 1, "/pattern"),
        ({"type": "integer", "maximum": "5"}, 5, 6, "/maximum"),
        ({"type": "string", "maxLength": -1}, "any", 1, "/maxLength"),
        ({"type": "integer", "default": "many"}, 1, "many", "/default"),
        ({"type": "array", "items": "string"}, ["a"], [1], "/items"),
        ({"$ref": "#/components/schemas/Gone"}, 1, ..., "/$ref"),
        ({"$ref": "#/definitions/Count"}, 1, "1", "/$ref"),
        ({"$ref": "#components/schemas/Count"}, 1, "1", "/$ref"),
        (shape(a={"type": "string", "required": True}), {"a": ""}, {}, "/properties/a/required"),
        (shape(["userID"], user_id=STRING), {"user_id": ""}, {}, "/required"),
        (shape(["gone"], a=STRING) | {"additionalProperties": False}, {"a": ""}, {"gone": 1}, "/required"),
        ({"type": "integer", "minimum": 1, "exclusiveMinimum": True}, 2, 1, None),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b", None),
        ({"allOf": [ref("Count")], "nullable": True}, None, "1", None),
        (ref("Count") | {"maximum": 3}, 4, "4", "/maximum"),
        ({"allOf": [ref("Count")], "maximum": 3}, 3, 4, None),
        ({"type": "string", "pattern": r"^\w+(?<!_)\Z"}, "a", 1, None),
        ({"oneOf": [shape(a=STRING), shape(b=STRING)]}, {"a": ""}, 1, None),
        (
            shape(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
            {"a": ""},
            {"a": "", "b": ""},
            None,
        ),
        ({"allOf": [ref("Closed"), shape(b=STRING)]}, {"a": "", "b": ""}, {"c": ""}, None),
        ({"allOf": [shape(id={"readOnly": True}, a=STRING), {"required": ["id", "a"]}]}, {"a": ""}, {}, None),
        (ref("Pet"), {"kind": "cat", "lives": 9}, {"lives": 9}, None),
        (ref("Loop"), 1, ..., None),
        (shape(["id"], id={"allOf": [{"readOnly": True}]}) | {"additionalProperties": False}, {"id": 1}, 1, None),
        ({"type": "string", "not": {"format": "email"}}, "a", 1, None),
        ({"type": "string", "not": {"enum": ["root"]}}, "a", "root", None),
        (
            {"allOf": [{"if": {"const": 1}, "else": {"minimum": 5}}, {"if": {"const": 9}, "then": {"maximum": 0}}]},
            1,
            9,
            None,
        ),
    ],
)
def test_a_schema_is_read_as_its_author_meant(schema, good, bad, reported_at):
    schemas = {
        "Count": INTEGER,
        "Closed": shape(a=STRING) | {"additionalProperties": False},
        "Pet": shape(["kind"], kind=STRING) | {"oneOf": [ref("Cat")], "discriminator": {"propertyName": "kind"}},
        "Cat": {"allOf": [ref("Pet"), shape(lives=INTEGER)]},
        "Loop": ref("Loop"),
    }
    plugin = offline(describe(requestBody=body(shape(x=schema)), schemas=schemas))
    assert accepts(plugin.tools["act"], good)
    assert bad is ... or not accepts(plugin.tools["act"], bad)
    assert [problem.pointer for problem in plugin.problems] == ([FIELD + reported_at] if reported_at else [])


@pytest.mark.parametrize(
    ("path", "parameters", "arguments", "target"),
    [
        ("items", [], {}, "/items"),
        ("/items/{id}", [], {"id": 7}, "/items/7"),
        ("/items/{id}", [parameter("id")], {"id": "a"}, "/items/a"),
        ("/items/{itemId}", [parameter("itemid", "path")], {"itemid": "a"}, "/items/a"),
        ("/items/:id", [parameter("id", "path")], {"id": "a"}, "/items/a"),
        ("/items/<int:id>", [parameter("id", "path")], {"id": "a"}, "/items/a"),
        ("/items", [parameter("id", "path")], {}, "/items"),
        ("/find?q={q}&v=2", [parameter("q")], {"q": "a&b"}, "/find?v=2&q=a%26b"),
        ("/api?action=list", [parameter("action")], {}, "/api?action=list"),
        ("/find?q={q}", [], {"q": "a&b"}, "/find?q=a%26b"),
        ("/items", [{"name": "q", "type": "string"}], {"q": "a"}, "/items?q=a"),
        ("/items", [parameter("q", style="matrix")], {"q": "a"}, "/items?q=a"),
        ("/items", [{"$ref": "#/gone"}, "q", {"in": "query"}], {}, "/items"),
    ],
)
def test_a_path_and_its_parameters_are_made_to_agree(path, parameters, arguments, target):
    plugin = offline(describe(*parameters, path=path))
    assert plugin.tools["act"].request(**arguments).url.raw_path.decode() == target
    assert plugin.problems


@pytest.mark.parametrize(
    ("top", "url"),
    [
        ({}, f"{API}/items"),
        ({"servers": []}, f"{API}/items"),
        ({"servers": [{"url": "v2/"}]}, f"{API}/v2/items"),
        ({"servers": {"url": "https://b.example.test"}}, "https://b.example.test/items"),
        ({"servers": [{"url": "b.example.test/v1"}]}, "https://b.example.test/v1/items"),
        ({"servers": [{"url": "http://localhost:3000"}, {"url": f"{API}/v1"}]}, f"{API}/v1/items"),
        (
            {"servers": [{"url": "https://{r}.example.test", "variables": {"r": {"enum": ["eu"]}}}]},
            "https://eu.example.test/items",
        ),
        ({"swagger": "2.0", "basePath": "v1"}, f"{API}/v1/items"),
        ({"swagger": "2.0", "host": "b.example.test", "schemes": ["http", "https"]}, "https://b.example.test/items"),
    ],
)
def test_the_server(top, url):
    assert tool(top=top).request().url == url


def test_only_the_operation_that_cannot_be_understood_is_skipped():
    paths = {"/a": {"get": {}, "post": "later", "x-note": 1}, "/b": None, "x-internal": 3}
    plugin = offline({"paths": paths})
    assert plugin.tools.names == ["get_a"]
    assert {(p.pointer, p.kind) for p in plugin.problems} == {
        ("/openapi", "repaired"),
        ("/paths/~1a/post", "skipped"),
        ("/paths/~1b", "skipped"),
    }


@pytest.mark.parametrize(
    ("written", "read"),
    [("It’s".encode().decode("latin-1"), "It’s"), (r"\ud83d\ude00", "😀"), (r"half \ud83d", "half \ufffd")],
)
def test_text_that_the_parser_refuses_is_mended(written, read):
    text = f'openapi: 3.0.0\npaths:\n  /a:\n    get: {{summary: "{written}"}}\n'
    assert offline(text.encode()).tools["get_a"].description == read


def test_a_swagger_body_in_openapi_3_is_read_as_a_body():
    act = tool({"name": "item", "in": "body", "schema": shape(a=STRING)}, method="post")
    assert json.loads(act.request(a="x").content) == {"a": "x"}


def test_brackets_and_quotes_that_run_on_without_indentation_are_read():
    text = """\
openapi: 3.0.0
paths:
  /a:
    get:
      summary: "One
and two"
      parameters: [{name: on, in: query, schema: {enum: [
  no, "1", 2024-01-31
]}}]
"""
    act = offline(text.encode()).tools["get_a"]
    assert (act.description, act.input_schema["properties"]) == (
        "One and two",
        {"on": {"enum": ["no", "1", "2024-01-31"]}},
    )
