import asyncio
import json

import pytest

from adapter import PluginImportError, import_plugin_from_file
from adapter._spec.problems import CODES
from adapter.testing import acheck, check
from adapter.testing._lint.repairs import FIXES
from tests.contract.builders import NUMBER, TEXT, content, operation, parameter, record
from tests.contract.shop import description

SCHEMA = "/components/schemas/S"
SELF = {"$ref": f"#{SCHEMA}"}
SOUND = {"/a": {"get": operation("a")}}
MANIFEST = {
    "schema_version": "v1",
    "name_for_human": "Shop",
    "name_for_model": "shop",
    "description_for_human": "A shop.",
    "description_for_model": "Buy things.",
    "auth": {"type": "none"},
    "api": {"type": "openapi", "url": "openapi.json"},
    "logo_url": "https://example.com/logo.png",
    "contact_email": "a@example.com",
    "legal_info_url": "https://example.com/legal",
}
YAML = """\
openapi: 3.0.1
info: {title: TODO, version: v1}
paths:
  /todos:
    post:
      operationId: createTodo
      description: TODOを作成します。
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [Text]
              additionalProperties: false
              properties:
                text: {type: string, description: 内容}
      responses:
        200: {description: OK}
        200: {description: Again}
"""


def found(source):
    return [(finding.level, finding.rule, finding.pointer) for finding in check(source)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_finding_has_its_line_its_pointer_and_its_fix(tmp_path, encoding, newline):
    (tmp_path / "api.yaml").write_text(YAML, encoding=encoding, newline=newline)
    required, twice = check(tmp_path / "api.yaml")
    assert (required.line, required.pointer) == (
        13,
        "/paths/~1todos/post/requestBody/content/application~1json/schema/required",
    )
    assert required.fix.startswith("Write 'text'.")
    assert (twice.line, twice.pointer) == (19, "/paths/~1todos/post/responses/200")


@pytest.mark.parametrize(
    ("version", "schema", "rule", "place"),
    [
        ("3.1.0", {"type": "integer", "minimum": 5, "maximum": 1}, "unsatisfiable", ""),
        ("3.1.0", {"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 2}, "unsatisfiable", ""),
        ("3.1.0", {"type": "string", "minLength": 5, "maxLength": 1}, "unsatisfiable", "/minLength"),
        ("3.1.0", {"type": "string", "enum": ["long"], "maxLength": 1}, "unsatisfiable", "/enum"),
        ("3.1.0", {"allOf": [TEXT, NUMBER]}, "unsatisfiable", "/allOf"),
        ("3.1.0", {"allOf": [{"minimum": 5, **NUMBER}, {"maximum": 1}]}, "unsatisfiable", ""),
        (
            "3.1.0",
            {"allOf": [record(a=TEXT) | {"additionalProperties": False}, record(b=TEXT)]},
            "unsatisfiable",
            "/allOf",
        ),
        ("3.1.0", {"allOf": [{"enum": ["a"]}, {"enum": ["b"]}]}, "unsatisfiable", "/allOf"),
        ("3.1.0", {"oneOf": [TEXT, TEXT]}, "unsatisfiable", "/oneOf"),
        ("3.1.0", {"items": {"enum": [1, 2]}, "uniqueItems": True, "minItems": 3}, "unsatisfiable", "/minItems"),
        ("3.0.3", TEXT | {"readOnly": True, "writeOnly": True}, "standard", "/writeOnly"),
        ("3.0.3", {"type": "boolean", "default": "false"}, "default", "/default"),
        ("3.1.0", record(next=SELF), "unsatisfiable", "/required"),
        ("3.1.0", {"type": "float"}, "repaired", "/type"),
        ("3.0.3", {"type": "float"}, "repaired", "/type"),
        ("3.1.0", {"$ref": "#/components/schemas/Gone"}, "repaired", "/$ref"),
        ("3.1.0", {"type": "number", "minimum": 0, "exclusiveMinimum": True}, "standard", "/exclusiveMinimum"),
        ("3.0.3", {"type": "array"}, "standard", ""),
        ("3.0.3", {"type": "string", "maxlength": 3}, "standard", "/maxlength"),
        ("3.0.3", {"type": "string", "example": 5}, "example", "/example"),
        (
            "3.1.0",
            {"type": "string", "format": "date", "examples": ["2024-01-31", "2024-02-31"]},
            "example",
            "/examples/1",
        ),
        ("3.1.0", record(a=NUMBER) | {"example": {}}, "example", "/example"),
    ],
)
def test_a_faulty_schema_is_one_error(described, version, schema, rule, place):
    assert found(described(SOUND, version, components={"schemas": {"S": schema}})) == [("error", rule, SCHEMA + place)]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.0001},
        {"allOf": [{"type": "number"}, NUMBER]},
        record(children={"type": "array", "items": SELF}),
        record(next={"anyOf": [SELF, {"type": "null"}]}),
        record(example=TEXT, type=TEXT, required=NUMBER, schema=TEXT),
        record(id=NUMBER | {"readOnly": True}, name=TEXT) | {"example": {"name": "a"}},
        record(a=TEXT) | {"oneOf": [{"required": ["a"], "properties": {"b": TEXT}}]},
        {"type": "object", "example": {"$ref": "data", "schema": {"type": "float"}}},
    ],
)
def test_a_sound_schema_raises_no_alarm(described, schema):
    assert found(described(SOUND, components={"schemas": {"S": schema}})) == []


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ({"operationId": "a", "summary": "A."}, [("error", "standard", "")]),
        (
            operation("a", parameters=[parameter("q", "query", NUMBER, example="many")]),
            [("error", "example", "/parameters/0/example")],
        ),
        (operation("a", parameters=[parameter("q", "query", NUMBER, example="5")]), []),
        (
            operation("a", parameters=[parameter("q", "query", TEXT), parameter("q", "query", NUMBER)]),
            [("error", "standard", "/parameters")],
        ),
        (
            operation("a", parameters=[{"name": "q", "in": "query", "schema": {"title": "Q"}}]),
            [("advice", "undescribed", "")],
        ),
        (
            operation("a", requestBody=content(record(a=TEXT), "application/xml", example="<a/>")) | {"summary": ""},
            [("advice", "undescribed", "")],
        ),
        (operation("a") | {"operationId": ""}, [("advice", "unnamed", "")]),
    ],
)
def test_faults_of_an_operation(described, node, expected):
    file = described({"/a": {"post": node}}, "3.0.3")
    assert found(file) == [(level, rule, f"/paths/~1a/post{place}") for level, rule, place in expected]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("Get the list of todos.", "get a list of all todos", True),
        ("TODOを返します。", "TODOを返します", True),
        ("Convert dollars to euros.", "Convert euros to dollars.", False),
        ("List comments.", "List review comments.", False),
    ],
)
def test_descriptions_that_a_model_cannot_tell_apart(described, one, other, alike):
    paths = {f"/{name}": {"get": operation(name, summary=text)} for name, text in (("a", one), ("b", other))}
    assert found(described(paths)) == [("advice", "alike", "/paths/~1b/get")] * alike


def test_swagger_2_is_held_to_its_own_standard(described):
    reply = {"description": "Done.", "schema": NUMBER, "examples": {"application/json": "x"}}
    node = {"operationId": "a", "summary": "A.", "responses": {"200": reply}, "requestBody": {}}
    assert {(rule, pointer) for _, rule, pointer in found(described({"/a": {"post": node}}, "2.0"))} == {
        ("example", "/paths/~1a/post/responses/200/examples/application~1json"),
        ("standard", "/paths/~1a/post/requestBody"),
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"description_for_model": ""}, [("error", "/description_for_model")]),
        ({"auth": {"type": "api_key"}}, [("error", "/auth/type")]),
        ({"auth": {"type": "oauth", "client_url": "https://example.com"}}, [("error", "/auth/authorization_url")]),
        ({"name_for_model": "TODO list"}, [("advice", "/name_for_model")]),
        ({"api": {}}, [("error", "")]),
        (
            {"runtimes": [{"type": "OpenApi", "spec": {"url": "openapi.json"}}], "functions": [{"name": "b"}]},
            [("error", "/functions/0/name")],
        ),
    ],
)
def test_faults_of_a_manifest(described, tmp_path, change, expected):
    described({"/a": {"get": operation("a")}})
    (tmp_path / "ai-plugin.json").write_text(json.dumps(MANIFEST | change))
    assert [(level, pointer) for level, _, pointer in found(tmp_path / "ai-plugin.json")] == expected


def test_no_operation_is_called_in_either_mode(serve):
    server = serve({"/openapi.json": description()})
    assert (
        check(f"{server.url}/openapi.json").findings == asyncio.run(acheck(f"{server.url}/openapi.json")).findings == ()
    )
    assert {seen.path for seen in server.seen} == {"/openapi.json"}


def test_an_imported_plugin_is_checked_and_its_problems_stay_its_own(described):
    plugin = import_plugin_from_file(described(SOUND, components={"schemas": {"S": {"type": "float"}}}))
    assert (bool(check(plugin)), plugin.problems) == (False, [])


def test_broken_text_is_a_finding_and_a_missing_file_an_error(tmp_path):
    (tmp_path / "api.yaml").write_text("openapi: 3.1.0\npaths:\n  a: b: c\n")
    assert [(finding.rule, finding.line) for finding in check(tmp_path / "api.yaml")] == [("unreadable", 3)]
    with pytest.raises(PluginImportError):
        check(tmp_path / "none.yaml")


def test_only_errors_fail_the_command_and_what_it_quotes_stays_text(cli, described):
    advised = cli("check", described({"/a\x1b[2J": {"get": operation("a", summary="")}}))
    assert (advised.exit_code, "\x1b" in advised.stdout) == (0, False)
    assert advised.stdout.endswith("0 errors, 1 piece of advice.\n")
    failed = cli("check", described(SOUND, components={"schemas": {"S": {"type": "float"}}}), "--json")
    report = json.loads(failed.stdout)
    assert (failed.exit_code, report["errors"], report["findings"][0]["line"]) == (1, 1, 26)


def test_names_that_nothing_defines_and_an_operation_that_cannot_succeed(described):
    refusal = {"description": "No.", "links": {"next": {"operationId": "gone"}}}
    file = described({"/a": {"get": operation("a", responses={"404": refusal})}}, servers=[{"url": "https://{x}.test"}])
    assert found(file) == [
        ("error", "standard", "/paths/~1a/get/responses/404/links/next/operationId"),
        ("error", "standard", "/servers/0/url"),
        ("advice", "undescribed", "/paths/~1a/get/responses"),
    ]


@pytest.mark.parametrize(
    ("first", "second", "is_alike"),
    [
        ("Get a pet", "Gets a pet", True),
        ("Search for products in the catalog by keyword", "Search products in the catalog by keywords", True),
        ("Get a pet", "Get all pets", False),
    ],
)
def test_an_ending_does_not_set_descriptions_apart(described, first, second, is_alike):
    paths = {"/a": {"get": operation("a", summary=first)}, "/b": {"get": operation("b", summary=second)}}
    assert [rule for _, rule, _ in found(described(paths))] == ["alike"] * is_alike


def test_every_repair_has_a_fix_of_its_own():
    assert FIXES.keys() == CODES


@pytest.mark.parametrize(
    "paths",
    [
        {"paths": {}, "x-ms-paths": {"/a?comp=list": {"get": operation("a")}}},
        {
            "paths": {
                f"/{{name={kind}/*}}": {"get": operation(kind, parameters=[parameter("name", "path", TEXT)])}
                for kind in ("shelves", "books")
            }
        },
    ],
)
def test_the_paths_of_azure_and_of_grpc_gateways_are_no_error(described, paths):
    assert found(described(**paths)) == []
