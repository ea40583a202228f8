"""What is kept of a description's text, and what is said about text that cannot be read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter import PluginImportError, import_plugin_from_spec

HEAD = "openapi: 3.0.3\nservers: [{url: 'https://api.example.test'}]\npaths:\n"


def schema_of(text, rest=""):
    start = "  /a:\n    get:\n      operationId: act\n      parameters:\n      - name: v\n        in: query\n"
    plugin = import_plugin_from_spec(f"{HEAD}{start}        schema: {text}\n{rest}")
    return plugin.tools["act"].input_schema["properties"]["v"]


@pytest.mark.parametrize(
    "written", ["08", "004918", "2.10", "1.0", "1e3", "0x1F", "+1", ".5", "True", "NULL", "9" * 25]
)
def test_a_string_stays_as_it_is_written(written):
    flow = schema_of(f"{{type: string, default: {written}, enum: [a, {written}], description: 'x, {written}, y'}}")
    assert flow == {"type": "string", "default": written, "enum": ["a", written], "description": f"x, {written}, y"}
    block = f"\n  type: array\n  default: [{written}]\n  items:\n    type: string\n    enum:\n    - {written} # a note"
    listed = schema_of(block.replace("\n", "\r\n        "))
    assert listed["default"] == listed["items"]["enum"] == [written]


def test_a_number_stays_a_number():
    schema = schema_of("{type: number, default: 2.10, enum: [2.10, 08, 1e3], maximum: 1000.0}")
    assert schema == {"type": "number", "default": 2.1, "enum": [2.1, 8, 1000], "maximum": 1000}


def test_the_type_may_be_behind_a_reference():
    rest = "components: {schemas: {Code: {type: string}}}"
    assert schema_of("{allOf: [{$ref: '#/components/schemas/Code'}], default: 007}", rest)["default"] == "007"


def test_a_server_variable_stays_as_it_is_written():
    servers = "servers:\n- url: https://api.example.test/{v}\n  variables:\n    v:\n      default: 1.10\n"
    plugin = import_plugin_from_spec(f"openapi: 3.0.3\n{servers}paths: {{/a: {{get: {{operationId: act}}}}}}")
    assert plugin.tools["act"].request().url.path == "/1.10/a"


@given(st.lists(st.sampled_from(["08", "1.0", ", ", "[", "]", "- ", "default: ", "\n", "/a:", " ", "x"]), max_size=9))
def test_no_other_text_changes(pieces):
    text = "a" + "".join(pieces) + "z"
    block = "\n          description: |-\n" + "".join(f"            {line}\n" for line in text.split("\n"))
    assert schema_of(block)["description"] == schema_of(f"{{description: {json.dumps(text)}}}")["description"] == text


def test_a_path_that_is_given_twice_keeps_the_operations_of_each():
    first = "  /a:\n    parameters: [{name: q, in: query}]\n    get: {operationId: read}\n    put: {operationId: old}\n"
    plugin = import_plugin_from_spec(f"{HEAD}{first}  '/a':\n    put: {{operationId: new}}\n")
    assert {tool.name: len(tool.parameters) for tool in plugin.tools} == {"read": 1, "new": 0}
    assert [(problem.pointer, problem.code, problem.kind) for problem in plugin.problems] == [
        ("/paths/~1a", "repeated_path", "repaired"),
        ("/paths/~1a", "repeated_operation", "skipped"),
    ]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_json_may_give_a_path_twice_too(start):
    paths = '"/a": {"get": {"operationId": "read", "summary": "/a"}}, "/a": {"put": {"operationId": "write"}}'
    plugin = import_plugin_from_spec(start + '{"openapi": "3.0.3", "paths": {' + paths + "}}")
    assert [(tool.name, tool.path) for tool in plugin.tools] == [("read", "/a"), ("write", "/a")]
    assert [problem.code for problem in plugin.problems] == ["repeated_path"]


@pytest.mark.parametrize(
    "text",
    [
        "paths:\n  /a:\n    get: {operationId: read}\nopenapi: 3.0.3\npaths:\n  /b:\n    get: {operationId: other}\n",
        "openapi: 3.0.3\r\npaths:\r\n  /a: {get: {operationId: read}}\r\n'paths':\r\n  /b: {get: {operationId: other}}",
        "openapi: 3.0.3\npaths:\n  /a: {get: {operationId: read}}\n  /b: {get: {operationId: other}}\npaths:\n",
        '{"openapi": "3.0.3", "paths": {"/a": {"get": {"operationId": "read"}}},'
        ' "paths": {"/b": {"get": {"operationId": "other"}}}}',
    ],
)
def test_paths_itself_may_be_given_twice(text):
    plugin = import_plugin_from_spec(text)
    assert plugin.tools.names == ["read", "other"]
    assert [(problem.pointer, problem.code) for problem in plugin.problems] == [("/paths", "repeated_path")]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}  /a:\n    get: {{operationId: old}}\n    put: {{operationId: write}}\n    get: {{operationId: new}}\n",
        '{"openapi": "3.0.3", "paths": {"/a": {"get": {"operationId": "old"}, "put": {"operationId": "write"},'
        ' "get": {"operationId": "new"}}}}',
    ],
)
def test_a_method_that_is_given_twice_is_reported(text):
    plugin = import_plugin_from_spec(text)
    assert plugin.tools.names == ["new", "write"]
    assert [(each.pointer, each.code, each.subject) for each in plugin.problems] == [
        ("/paths/~1a", "repeated_operation", "get")
    ]


def test_a_property_that_is_named_like_a_method_is_no_repeat():
    schema = {"properties": {"post": {"type": "string"}, "paths": {"type": "string"}}}
    item = {"post": {"operationId": "act", "requestBody": {"content": {"application/json": {"schema": schema}}}}}
    plugin = import_plugin_from_spec({"x-first": {"paths": {}}, "openapi": "3.0.3", "paths": {"/a": item}})
    assert [parameter.wire_name for parameter in plugin.tools["act"].parameters] == ["post", "paths"]
    assert plugin.problems == []


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('// saved\n{"openapi":"3.0.3","paths":{}}', 1),
        ('\ufeff/* saved */{"openapi":"3.0.3","paths":{}}', 1),
        ('{"openapi":"3.0.3",\n  // none yet\n  "paths":{}}', 2),
        ('{"openapi":"3.0.3","x-url":"http://a//b",\n"paths":{}}\n// end', 3),
    ],
)
def test_a_comment_in_json_is_named(text, line):
    with pytest.raises(PluginImportError, match="comment") as caught:
        import_plugin_from_spec(text)
    assert caught.value.line == line
