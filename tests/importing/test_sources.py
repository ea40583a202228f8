import asyncio
import gc
import inspect
import json
import pickle
import pydoc
import re
import subprocess
import sys
import threading
import typing
from pathlib import Path

import pytest

import adapter
from adapter import ArgumentError, PluginImportError, import_plugin_from_file, import_plugin_from_url
from adapter._importing import discovery, documents, loading
from tests.core.descriptions import API, INTEGER, STRING, body, describe, manifest, offline, parameter, ref, shape, tool
from tests.servers import Reply

YAML = """\
openapi: 3.1.0
info: {title: 日本語}
paths:
  /items:
    get:
      operationId: act
      summary: Café
      responses:
        200: {description: Done}
"""


@pytest.mark.parametrize("entry", ["", "/", "/.well-known/ai-plugin.json", "/spec", "/team"])
def test_an_origin_a_manifest_and_a_description_all_import(serve, run, entry):
    routes = {"/.well-known/ai-plugin.json": manifest("/spec"), "/team/.well-known/ai-plugin.json": manifest("/spec")}
    server = serve(
        routes | {"/spec": Reply(YAML, headers={"Content-Type": "text/html"}), "/items": [1]}, Reply(status=404)
    )
    with run(adapter, "import_plugin_from_url", server.url + entry) as plugin:
        assert run(plugin.tools["act"], "call") == [1]
        assert (plugin.manifest is None, plugin.name) == ((True, "日本語") if entry == "/spec" else (False, "items"))


def test_an_origin_with_no_manifest_is_searched_for_a_description(serve):
    server = serve({"/openapi.json": describe(), "/": "<html>"}, Reply(status=404))
    assert import_plugin_from_url(server.url).tools.names == ["act"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"\n\n{text}\n\n".encode(),
    ],
)
@pytest.mark.parametrize("text", [YAML, json.dumps(describe(summary="Café"), indent="\t", ensure_ascii=False)])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved, text):
    (tmp_path / "api.txt").write_bytes(saved(text))
    assert import_plugin_from_file(tmp_path / "api.txt").tools["act"].description == "Café"


@pytest.mark.parametrize(
    ("content", "cause", "line"),
    [
        (Reply(status=404), "answered 404", None),
        (Reply(status=401), "headers=", None),
        ("<!doctype html><form>Log in</form>", "web page", None),
        ("", "empty", None),
        ("openapi: 3.0.0\npaths:\n  /a: [1\n  /b: 2\n", "not valid YAML", 4),
        ('{"openapi": "3.0.0",\n"paths": {]}', "not valid JSON", 2),
        ("openapi: 3.0.0\ninfo: café".encode("cp1252"), "UTF-8", 2),
        ({"message": "Forbidden"}, "its keys are ['message']", None),
        ("```yaml\nopenapi: 3.0.0\n```", "Markdown fence", 1),
        ('// Pets\n{\n"openapi": "3.0.0"}', "comment", 1),
        ("openapi: 3.0.0\npaths:\n\xa0\xa0/a:\n\xa0\xa0\xa0\xa0get: {}", "no-break space", 3),
        ("just words", "only text", None),
        ({"name_for_model": "x", "api": {}}, "api.url", None),
    ],
)
def test_what_is_no_description_names_the_address_the_cause_and_the_line(serve, content, cause, line):
    server = serve(default=content if isinstance(content, Reply) else Reply(content))
    with pytest.raises(PluginImportError) as caught:
        import_plugin_from_url(f"{server.url}/api.yaml?key=very-secret")
    assert f"{server.url}/api.yaml" in str(caught.value) and "very-secret" not in str(caught.value)
    assert cause in str(caught.value) and caught.value.line == line
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_wrong_kind_of_address_says_which_function_to_use(tmp_path):
    with pytest.raises(PluginImportError, match="import_plugin_from_file"):
        import_plugin_from_url(str(tmp_path))
    with pytest.raises(PluginImportError, match="import_plugin_from_url"):
        import_plugin_from_file("https://api.example.test/openapi.json")
    with pytest.raises(PluginImportError, match="No such file"):
        import_plugin_from_file(tmp_path / "absent.yaml")


def test_a_file_needs_no_server_until_a_tool_is_called(tmp_path):
    (tmp_path / "openapi.yaml").write_text(YAML, "utf-8")
    plugin = import_plugin_from_file(tmp_path)
    assert len(plugin.tools.to_openai()) == 1
    with pytest.raises(adapter.AdapterError, match="base_url"):
        plugin.functions.act()


def test_a_manifest_on_disk_finds_its_description_beside_it(tmp_path):
    (tmp_path / ".well-known").mkdir()
    (tmp_path / ".well-known/ai-plugin.json").write_text(json.dumps(manifest("https://api.example.test/openapi.yaml")))
    (tmp_path / "openapi.yaml").write_text(YAML, "utf-8")
    assert import_plugin_from_file(tmp_path / ".well-known/ai-plugin.json").tools.names == ["act"]


def test_a_copilot_manifest_chooses_describes_and_confirms_its_functions(serve):
    paths = {f"/{name}": {"get": {"operationId": name}} for name in ("listCars", "listBikes", "other")}
    inline = json.dumps({"openapi": "3.0.0", "paths": paths})
    copilot = {
        "schema_version": "v2.4",
        "namespace": "garage",
        "functions": [
            {
                "name": "listCars",
                "description": "Every car.",
                "capabilities": {"confirmation": {"type": "AdaptiveCard"}},
            },
            {"name": "other"},
        ],
        "runtimes": [
            {"type": "LocalPlugin", "spec": {}},
            {"type": "OpenApi", "spec": {"url": "absent", "api_description": inline}, "run_for_functions": ["list*"]},
        ],
    }
    plugin = import_plugin_from_url(serve({"/plugin.json": copilot}).url + "/plugin.json")
    assert (plugin.name, [(t.name, t.description, t.consequential) for t in plugin.tools]) == (
        "garage",
        [("listCars", "Every car.", True)],
    )


def test_references_to_other_files_may_be_recursive_and_are_fetched_once(serve):
    server = serve(
        {
            "/v1/openapi.json": {"openapi": "3.1.0", "paths": {"/trees": {"$ref": "paths/trees.yaml?v=2"}}},
            "/v1/paths/trees.yaml": json.dumps(
                {
                    "post": {
                        "operationId": "plant",
                        "requestBody": body({"$ref": "../all.json#/Tree"}, example={"$ref": "no"}),
                    }
                }
            ),
            "/v1/all.json": {
                "Tree": shape(["age"], age={"$ref": "#/Age"}, shoots={"items": {"$ref": "all.json#/Tree"}}),
                "Age": INTEGER,
                "Unused": {"$ref": "never.json"},
            },
        }
    )
    plant = import_plugin_from_url(f"{server.url}/v1/openapi.json").functions.plant
    assert [seen.target for seen in server.seen] == ["/v1/openapi.json", "/v1/paths/trees.yaml?v=2", "/v1/all.json"]
    with pytest.raises(ArgumentError, match=r"shoots\[0\].shoots\[0\].age"):
        plant(age=1, shoots=[{"age": 2, "shoots": [{"age": "old"}]}])


def test_a_file_that_cannot_be_had_is_a_problem_not_a_failure(serve):
    server = serve({"/openapi.json": describe(requestBody=body({"$ref": "gone.json"}))}, Reply(status=404))
    plugin = import_plugin_from_url(f"{server.url}/openapi.json")
    assert [p.name for p in plugin.tools["act"].parameters] == ["body"]
    assert "answered 404" in str(plugin.problems)


def test_names_are_valid_unique_and_readable():
    ids = ["list", "list", "list_2", "drive.files/get (v2)", "2fa", "import", "一覧", None, "a" * 90, "a" * 91, "é"]
    paths = {f"/p{index}/{{id}}": {"get": {"operationId": given}} for index, given in enumerate(ids)}
    names = offline({"openapi": "3.0.0", "paths": paths}).tools.names
    assert names[:8] == [
        "list",
        "list_3",
        "list_2",
        "drive_files_get_v2",
        "_2fa",
        "import_",
        "get_p6_by_id",
        "get_p7_by_id",
    ]
    assert len(set(names)) == len(ids) and all(name.isidentifier() and len(name) <= 64 for name in names)


def test_a_tool_is_a_function_to_help_and_inspect():
    act = tool(
        parameter("sort", schema={"enum": ["new", "old"]}, description="The order."),
        parameter("from", required=True),
        parameter("limit", schema={"type": "integer", "default": 5}, required=True),
        summary="List the items.",
        responses={"200": {"content": {"application/json": {"schema": {"type": "array", "items": STRING}}}}},
    )
    expected = "(*, from_: str, sort: Literal['new', 'old'] = OMIT, limit: int = 5) -> list[str]"
    assert str(inspect.signature(act)) == expected
    assert inspect.getdoc(act) == "List the items.\n\nArgs:\n    sort: The order."
    assert "from_: str" in (page := pydoc.plain(pydoc.render_doc(act))) and "sort: The order." in page
    assert typing.get_type_hints(act)["limit"] is int


def test_every_fault_is_listed_with_the_nearest_name():
    plugin = offline(describe(parameter("colour", required=True), parameter("size", schema=INTEGER), parameter("$top")))
    with pytest.raises(ArgumentError) as caught:
        plugin.functions.act(color="red", size="big", **{"$top": "1"})
    assert caught.value.faults == [
        "'color': is not an argument (did you mean 'colour'?)",
        'size: "big" is not of type "integer"',
        "'$top': is not an argument (did you mean 'top'?)",
        "colour: is required",
    ]
    with pytest.raises(ArgumentError, match="by name"):
        plugin.functions.act("red")
    with pytest.raises(AttributeError, match="did you mean 'act'"):
        _ = plugin.functions.acts
    assert not plugin.sent


def test_functions_holds_only_the_tools():
    paths = {f"/{name}": {"get": {"operationId": name}} for name in ("name", "search", "tools", "_tools")}
    plugin = offline({"openapi": "3.0.0", "paths": paths})
    assert dir(plugin.functions) == ["_tools", "name", "search", "tools"]
    assert [getattr(plugin.functions, name).path for name in dir(plugin.functions)] == [
        "/_tools",
        "/name",
        "/search",
        "/tools",
    ]


def test_include_exclude_and_consequential():
    item = {"get": {"operationId": "getItem", "x-openai-isConsequential": True}, "delete": {"operationId": "dropItem"}}
    search = {"post": {"operationId": "search", "x-openai-isConsequential": False}}
    document = {"openapi": "3.0.0", "paths": {"/item": item, "/search": search}}
    assert [tool.consequential for tool in offline(document).tools] == [True, True, True]
    assert [tool.consequential for tool in offline(document, consequential={"sea*": False}).tools] == [
        True,
        True,
        False,
    ]
    by_method = offline(document, consequential=lambda tool: tool.method == "DELETE")
    assert [tool.consequential for tool in by_method.tools] == [False, True, False]
    assert offline(document, include="*Item", exclude=lambda tool: tool.method == "DELETE").tools.names == ["getItem"]
    with pytest.raises(PluginImportError, match="did you mean 'dropItem'"):
        offline(document, exclude=["dropitem"])


def test_the_full_schema_keeps_recursion_and_inlines_the_rest():
    schemas = {"Node": shape(next=ref("Node")), "Size": INTEGER}
    schema = tool(requestBody=body(shape(["size"], size=ref("Size"), head=ref("Node"))), schemas=schemas).input_schema
    assert schema["properties"]["size"] == INTEGER and schema["required"] == ["size"]
    assert schema["$defs"]["Node"]["properties"]["next"] == {"$ref": "#/$defs/Node"}


def test_importing_a_file_loads_no_heavy_library(tmp_path):
    (tmp_path / "openapi.yaml").write_text(YAML, "utf-8")
    program = "import adapter, sys; adapter.import_plugin_from_file(sys.argv[1]).tools.to_openai(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()
    assert not {"httpx", "openai", "pydantic", "prance", "numpy", "mcp", "openapi_core", "asyncio"} & set(loaded)
    assert not {"adapter._tools.paging.envelope", "adapter._tools.results.shaping"} & set(loaded)


def test_whole_sections_may_be_in_other_files(tmp_path):
    sections = {
        "paths": describe(requestBody=body({"$ref": "openapi.json#/components/schemas/Pet"}))["paths"],
        "schemas": {"Pet": shape(name=STRING)},
        "securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "key"}},
    }
    for name, section in sections.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(section))
    paths, *components = ({name: {"$ref": f"{name}.json"}} for name in sections)
    (tmp_path / "openapi.json").write_text(
        json.dumps({"openapi": "3.0.0", **paths, "components": components[0] | components[1]})
    )
    plugin = import_plugin_from_file(tmp_path)
    assert ([p.name for p in plugin.tools["act"].parameters], list(plugin.security_schemes), plugin.problems) == (
        ["name"],
        ["key"],
        [],
    )


@pytest.mark.parametrize("reference", ["#pet", "https://example.test/schemas/pet", "/schemas/pet"])
def test_a_reference_may_name_an_anchor_or_an_id(reference):
    pet = shape(name=STRING) | {"$anchor": "pet", "$id": "https://example.test/schemas/pet"}
    plugin = offline(describe(requestBody=body({"$ref": reference}), schemas={"P": pet}, top={"openapi": "3.1.0"}))
    assert [p.name for p in plugin.tools["act"].parameters] == ["name"] and not plugin.sent


@pytest.mark.parametrize("spec", [describe(), json.dumps(describe()), YAML, YAML.encode()])
def test_a_description_at_hand_is_imported(serve, spec):
    assert adapter.import_plugin_from_spec(spec, base_url=serve().url).functions.act() == {"ok": True}


def test_a_description_at_hand_reads_no_file_and_is_no_path():
    with pytest.raises(adapter.BlockedAddress):
        adapter.import_plugin_from_spec(describe(requestBody=body({"$ref": "pyproject.toml"})))
    with pytest.raises(PluginImportError, match="import_plugin_from_spec"):
        import_plugin_from_file(describe())


@pytest.mark.parametrize("glob", ["ac.*", "^/items$", "ACT*", "/item"])
def test_an_exclusion_that_cannot_be_meant_is_refused(glob):
    with pytest.raises(PluginImportError):
        offline(describe(), exclude=glob)
    with pytest.raises(ArgumentError):
        offline(describe()).tools.filter(exclude=glob)
    assert [len(offline(describe(), exclude=given).tools) for given in ("/it*", re.compile("^ac"), "drop*")] == [
        0,
        0,
        1,
    ]


def test_an_async_import_reads_the_description_off_the_event_loop(serve, monkeypatch):
    threads = {}

    def noting(name, function):
        def noted(*arguments):
            threads[name] = threading.current_thread()
            return function(*arguments)

        return noted

    for module, name in ((documents, "parse"), (discovery, "Api"), (loading, "assemble")):
        monkeypatch.setattr(module, name, noting(name, getattr(module, name)))
    asyncio.run(adapter.aimport_plugin_from_url(serve({"/openapi.json": describe()}).url)).close()
    assert len(threads) == 3 and threading.main_thread() not in threads.values()


@pytest.mark.parametrize(("padding", "pauses"), [(10, 0), (2**21, 2)])
def test_only_a_large_description_or_reply_pauses_the_collector(serve, monkeypatch, padding, pauses):
    paused = []
    monkeypatch.setattr(gc, "disable", lambda: paused.append(True))
    server = serve({"/openapi.json": describe(description="x" * padding), "/items": ["x" * padding]})
    with import_plugin_from_url(server.url) as plugin:
        plugin.tools.to_openai()
        plugin.tools.dispatch("act")
    assert len(paused) == pauses


@pytest.mark.parametrize(
    ("used", "source", "right"),
    [
        ("plugin_from_spec", "openapi.json", "plugin_from_file"),
        ("plugin_from_spec", Path("specs/API.YAML"), "plugin_from_file"),
        ("plugin_from_spec", "apis.toml", "plugins_from_config"),
        ("plugin_from_spec", f"{API}/spec?key=very-secret", "plugin_from_url"),
        ("plugin_from_url", "apis.toml", "plugins_from_config"),
        ("plugin_from_url", "openapi.json", "plugin_from_file"),
        ("plugin_from_file", "apis.toml", "plugins_from_config"),
        ("plugins_from_config", "openapi.json", "plugin_from_file"),
        ("plugins_from_config", f"{API}/spec?key=very-secret", "plugin_from_url"),
    ],
)
def test_a_source_for_another_import_function_names_it(tmp_path, monkeypatch, used, source, right):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "openapi.json").write_text(json.dumps(describe()))
    (tmp_path / "apis.toml").write_text('[plugins.a]\nsource = "openapi.json"')
    with pytest.raises(PluginImportError, match=f"use import_{right}") as caught:
        getattr(adapter, f"import_{used}")(source)
    assert "very-secret" not in str(caught.value)


def test_text_that_ends_like_a_file_s_name_is_still_a_description():
    line = "{openapi: 3.0.0, paths: {/a: {get: {operationId: act}}}} # from api.yaml"
    assert adapter.import_plugin_from_spec(line).tools.names == ["act"]
