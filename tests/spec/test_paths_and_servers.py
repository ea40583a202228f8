"""Paths, operations and servers, as frameworks write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter import ArgumentError, NetworkError, import_plugin_from_spec, import_plugin_from_url
from tests.core.descriptions import API, STRING, describe, offline, parameter, tool

BASE = {"servers": [{"url": f"{API}/base"}]}


def target(act, **arguments):
    return act.request(**arguments).url.raw_path.decode()


def in_path(path, schema=STRING, **more):
    return tool(parameter("name", "path", schema, **more), path=path)


@pytest.mark.parametrize(
    ("path", "more", "value", "sent"),
    [
        ("/v1/{name=racks/*/jars/*}:seal", {}, "racks/a b/jars/5%", "/v1/racks/a%20b/jars/5%25:seal"),
        ("/v1/{name=files/**}", {}, "files/a/b/c", "/v1/files/a/b/c"),
        ("/v1/{name=*}", {}, "a/b", "/v1/a%2Fb"),
        ("/f/{*name}", {}, "a/b", "/f/a/b"),
        ("/f/{**name}", {}, "a/b", "/f/a/b"),
        ("/f/{name:path}", {}, "a/b", "/f/a/b"),
        ("/f/<path:name>", {}, "a/b", "/f/a/b"),
        ("/f/{name:int}", {}, "a/b", "/f/a%2Fb"),
        ("/f/{name}", {"x-multi-segment": True}, "C%23/a.cs", "/f/C%23/a.cs"),
        ("/{name}/tags", {"x-ms-skip-url-encoding": True}, "/groups/a%20b/", "/groups/a%20b/tags"),
        ("/f/{name}", {"x-ms-skip-url-encoding": False, "example": "a/b"}, "a/b", "/f/a%2Fb"),
        ("/f/{name}", {"example": "a/b", "schema": STRING | {"pattern": "^[a-z/]+$"}}, "a/b", "/f/a/b"),
        ("/f/{name}?_overload=seal&kind=jar", {}, "a", "/f/a?kind=jar"),
        ("/f/{name}", {"example": "docs/intro"}, "a/b", "/f/a/b"),
        ("/f/{name}", {"example": "team/app", "description": "The URL-encoded path."}, "a/b", "/f/a%2Fb"),
        ("/f/{name}", {"example": "https://example.test/a"}, "a/b", "/f/a%2Fb"),
        ("/f/{name}", {"description": "In the form `racks/{rack}/jars/{jar}`."}, "a/b", "/f/a/b"),
        ("/f/{name}", {"description": "See /racks/{rack}."}, "a/b", "/f/a%2Fb"),
        ("/f/{name}", {"schema": STRING | {"pattern": r"^racks\/[^\/]+$"}}, "racks/b", "/f/racks/b"),
        ("/f/{name}", {"schema": STRING | {"pattern": "^[a-z/+=]+$"}}, "a/b", "/f/a%2Fb"),
        ("/f/{name}", {"schema": STRING | {"pattern": "^arn:.*:jar/.+"}}, "arn::jar/b", "/f/arn%3A%3Ajar%2Fb"),
        ("/People('{name}')/Trips", {}, "O'Neil's", "/People('O%27%27Neil%27%27s')/Trips"),
        ("/find(q='{name}')", {}, "", "/find(q='')"),
        ("/People/{name}", {}, "O'Neil", "/People/O%27Neil"),
    ],
)
def test_a_path_value_is_written_as_its_description_means(path, more, value, sent):
    assert target(in_path(path, **more), name=value) == sent


def test_a_grpc_template_refuses_the_name_of_another_kind_of_resource():
    with pytest.raises(ArgumentError, match="racks"):
        in_path("/v1/{name=racks/*}").request(name="racks/1/jars/2")


@pytest.mark.parametrize("href", ["/jars/4/", "jars/4/", "/base/jars/4/", f"{API}/base/jars/4/"])
def test_a_path_may_start_with_an_href(href):
    plugin = offline(describe(parameter("href", "path"), path="{href}versions/", top=BASE))
    assert target(plugin.tools["act"], href=href) == "/base/jars/4/versions/"
    assert plugin.problems == []


@pytest.mark.parametrize("path", ["{name}", "/{name}", "/v1/{name}/x"])
@pytest.mark.parametrize(
    "value",
    ["a/../b", "a/%2e%2E/b", "a/..;/b", "a\\..\\b", "./a", "//other.test/a", "https://other.test", "a?b", "a#b", "/"],
)
def test_a_value_with_slashes_cannot_lead_elsewhere(path, value):
    with pytest.raises(ArgumentError, match="name"):
        in_path(path, **{"x-ms-skip-url-encoding": True}).request(name=value)


@pytest.mark.parametrize("mark", ["x-ms-skip-url-encoding", "x-multi-segment"])
def test_any_value_stays_below_the_base_path(mark):
    act = tool(parameter("name", "path", **{mark: True}), path="/{name}", top=BASE)

    @given(st.lists(st.sampled_from([*"/.?#@:\\; é%a", "%2e", "%2f", "..", "http:"]), max_size=8).map("".join))
    def stays(value):
        try:
            url = act.request(name=value).url
        except ArgumentError:
            return
        assert (url.host, url.query, url.fragment) == ("api.example.test", b"", "")
        assert url.path.startswith("/base/") and ".." not in url.path.split("/")

    stays()


@pytest.mark.parametrize(
    ("server", "sent"),
    [
        ("/index.php?/api/v2", "/index.php?/api/v2/runs/a%26b&limit=1"),
        ("/index.php?", "/index.php?/runs/a%26b&limit=1"),
        ("/?rest_route=/wp/v2/", "/?rest_route=/wp/v2/runs/a%26b&limit=1"),
        ("/api?tenant=7", "/api/runs/a%26b?tenant=7&limit=1"),
    ],
)
def test_a_server_may_route_by_its_query(server, sent):
    act = tool(parameter("id", "path"), parameter("limit"), path="/runs/{id}", top={"servers": [{"url": API + server}]})
    assert target(act, id="a&b", limit="1") == sent


@pytest.mark.parametrize("host", ["0.0.0.0:8080", "[::]:8080"])
def test_a_bind_address_stands_for_the_host_that_served_the_description(host):
    document = describe(top={"servers": [{"url": f"http://{host}/v1"}]})
    plugin = offline(document)
    assert plugin.tools["act"].request().url == f"{API}/v1/items"
    assert [(problem.pointer, problem.code) for problem in plugin.problems] == [("/servers", "server_bind_address")]
    assert import_plugin_from_spec(document).tools["act"].request().url == "http://localhost:8080/v1/items"


def azure(host, **more):
    paths = {"/jars": {"get": {"operationId": "act"}}}
    return {"swagger": "2.0", "schemes": ["https"], "x-ms-parameterized-host": host, "paths": paths, **more}


def test_a_parameterized_host_takes_its_defaults():
    host = {"hostTemplate": "{region}.example.test", "parameters": [{"$ref": "#/parameters/Region"}]}
    document = azure(host, basePath="/v2", parameters={"Region": {"name": "region", "in": "path", "default": "west"}})
    assert offline(document).tools["act"].request().url == "https://west.example.test/v2/jars"


def test_a_parameterized_host_with_no_default_asks_for_base_url():
    with pytest.raises(NetworkError, match=r"\{endpoint\}/v2.*base_url"):
        offline(azure({"hostTemplate": "{endpoint}/v2", "useSchemePrefix": False})).tools["act"].request()


def test_azures_further_paths_are_operations():
    further = {"/items?comp=list": {"get": {"operationId": "listed", "parameters": [parameter("top")]}}}
    plugin = offline(describe(top={"x-ms-paths": further}))
    assert target(plugin.tools["listed"], top="2") == "/items?comp=list&top=2"
    assert plugin.problems == []


@pytest.mark.parametrize(
    ("key", "method"),
    [("gett", "GET"), ("pots", "POST"), ("delte", "DELETE"), ("Put ", "PUT"), ("pust", None), ("fetch", None)],
)
def test_a_mistyped_method_is_read_where_it_has_one_meaning_and_else_reported(key, method):
    plugin = offline(describe(method=key))
    assert [act.method for act in plugin.tools] == ([method] if method else [])
    if method is None:
        assert "unknown_method" in [problem.code for problem in plugin.problems]


def test_references_are_relative_to_the_documents_own_uri(serve):
    server = serve({"/canonical/parts.json": {"Id": parameter("id"), "Back": {"$ref": "api#/components/parameters/N"}}})
    top = {"openapi": "3.2.0", "$self": "/canonical/api", "components": {"parameters": {"N": parameter("n")}}}
    server.routes["/mirror/api.json"] = describe({"$ref": "parts.json#/Id"}, {"$ref": "parts.json#/Back"}, top=top)
    with import_plugin_from_url(f"{server.url}/mirror/api.json") as plugin:
        assert target(plugin.tools["act"], id="1", n="2") == "/items?id=1&n=2"
        assert plugin.problems == []


def test_a_bind_address_is_not_preferred_to_a_real_server():
    servers = [{"url": "https://live.example.test"}, {"url": "http://0.0.0.0:8080"}]
    assert tool(top={"servers": servers}).request().url.host == "live.example.test"


def test_a_reference_may_name_an_empty_schema_in_another_file(serve):
    server = serve(
        {"/parts.json": {"Any": {}}, "/api.json": describe(parameter("v", schema={"$ref": "parts.json#/Any"}))}
    )
    with import_plugin_from_url(f"{server.url}/api.json") as plugin:
        assert plugin.problems == []
