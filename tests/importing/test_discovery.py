"""Finding the description from the address that a user knows."""

import json

import httpx
import pytest
from fastapi import FastAPI

import adapter
from adapter import BlockedAddress, PluginImportError, import_plugin_from_url
from adapter._net import addresses
from tests.core.descriptions import describe
from tests.servers import Reply, running

MISSING = Reply(status=404)
OTHER = describe(operationId="other")
UI = "<!doctype html><div id='swagger-ui'></div>"
DEMO = 'url: "https://petstore.swagger.io/v2/swagger.json",'


@pytest.mark.parametrize(
    "place", ["/v3/api-docs", "/swagger/v1/swagger.json", "/openapi/v1.json", "/api-json", "/api/schema/", "/q/openapi"]
)
@pytest.mark.parametrize("prefix", ["", "/shop"])
def test_a_framework_s_usual_place_is_tried(serve, prefix, place):
    server = serve({prefix + place: describe()}, MISSING)
    assert import_plugin_from_url(server.url + prefix).tools.names == ["act"]


@pytest.mark.parametrize("index", [{"paths": ["/api", "/apis"]}, {"api": "/api/"}, {"swagger": "/docs"}, "<p>Welcome"])
def test_an_index_is_not_taken_for_the_description(serve, index):
    server = serve({"/": index, "/openapi/v2": describe()}, MISSING)
    assert import_plugin_from_url(server.url).tools.names == ["act"]


@pytest.mark.parametrize(
    ("page", "routes"),
    [
        (UI + "<script>SwaggerUIBundle({oauth2RedirectUrl: '/no', url: '/my/spec'})</script>", {}),
        (UI + r'<script>const settings = {url: "/my/s\u0070ec?lang=en&not=1"}</script>', {}),
        (UI + '<script>go({url: window.location.origin + "/my/spec"})</script>', {}),
        (UI + "<script>go({url: `${location.origin}/my/spec`})</script>", {}),
        ('<html><div id="swagger-ui" data-source="../my/spec"></div>', {}),
        ('\ufeff <html><redoc spec-url="/my/spec?a=1&amp;b=2"></redoc>', {}),
        ("<html><script>Redoc.init(\n  '/my/spec', {})</script>", {}),
        ('<html><script id="api-reference" data-url="/my/spec"></script>', {}),
        ('<html><elements-api apiDescriptionUrl="/my/spec">', {}),
        (
            UI + '<script src="swagger-ui-bundle.js"></script><script src="index.js"></script>',
            {"/ui/index.js": """var configObject = JSON.parse('{"urls":[{"url":"/my/spec","name":"v1"}]}');"""},
        ),
        (
            UI + '<script src="./swagger-initializer.js" charset="UTF-8"></script>',
            {
                "/ui/swagger-initializer.js": f'SwaggerUIBundle({{{DEMO} "configUrl" : "/settings"}})',
                "/settings": {"configUrl": "/settings", "url": "/my/spec", "validatorUrl": ""},
            },
        ),
    ],
)
def test_a_documentation_page_leads_to_its_description(serve, run, page, routes):
    server = serve({"/ui/index.html": page, "/my/spec": describe(), "/items": [1], **routes}, MISSING)
    with run(adapter, "import_plugin_from_url", f"{server.url}/ui/index.html#/items/act") as plugin:
        assert plugin.functions.act() == [1]
        assert plugin.problems == []


@pytest.mark.parametrize(
    "routes",
    [
        {
            "/docs": UI + "<script src='./docs/swagger-ui-init.js'></script>",
            "/docs/swagger-ui-init.js": f'let options = {{"swaggerDoc": {json.dumps(describe())}, "custom": {{}}}};',
        },
        {"/docs": f'<html><script>const __redoc_state = {{"spec":{{"data":{json.dumps(describe())}}}}};</script>'},
    ],
)
def test_a_description_inside_the_page_is_used(serve, routes):
    server = serve({**routes, "/openapi.json": OTHER, "/items": [1]}, MISSING)
    assert import_plugin_from_url(server.url + "/docs").functions.act() == [1]


@pytest.mark.parametrize("page", ["/docs", "/redoc"])
def test_fastapi_s_own_pages_lead_to_its_description(page):
    app = FastAPI(openapi_url="/somewhere/else")
    app.get("/items", operation_id="act")(lambda: [1])
    with running(app) as origin, import_plugin_from_url(origin + page) as plugin:
        assert plugin.functions.act() == [1]


def test_of_several_descriptions_the_one_on_show_is_taken_and_the_others_are_named(serve):
    page = UI + "<script>go({urls: [{url: '/one', name: 'First'}, {name: 'Second one', url: '/two'}]})</script>"
    server = serve({"/docs": page, "/one": describe(), "/two": OTHER}, MISSING)
    first = import_plugin_from_url(server.url + "/docs")
    assert first.tools.names == ["act"]
    assert [problem.kind for problem in first.problems if "/two" in problem.message] == ["skipped"]
    for query in ("urls.primaryName=Second%20one", "url=/two"):
        assert import_plugin_from_url(f"{server.url}/docs?{query}").tools.names == ["other"]


@pytest.mark.parametrize(
    ("script", "cause"), [(DEMO, "names no description"), ("urls: [{url: '/gone'}, {url: '/two'}]", "answered 404")]
)
def test_another_api_is_never_taken_in_place_of_the_page_s(serve, script, cause):
    server = serve({"/docs": f"{UI}<script>{script}</script>", "/two": OTHER, "/openapi.json": OTHER}, MISSING)
    with pytest.raises(PluginImportError, match=cause):
        import_plugin_from_url(server.url + "/docs")


def test_headers_stay_on_the_page_s_origin(serve):
    elsewhere = serve({"/spec": describe()})
    server = serve({"/docs": f"<html><redoc spec-url='{elsewhere.url}/spec'>"}, MISSING)
    import_plugin_from_url(server.url + "/docs", headers={"X-Key": "a-long-secret"})
    assert [seen.headers["X-Key"] for seen in server.seen + elsewhere.seen] == ["a-long-secret", None]


def test_a_public_page_cannot_point_into_the_private_network(monkeypatch):
    asked = []

    def answer(request):
        asked.append(request.url.host)
        return httpx.Response(200, text="<html><redoc spec-url='http://inner.example.test/spec'>")

    known = {"docs.example.test": "93.184.216.34", "inner.example.test": "10.0.0.7"}
    monkeypatch.setattr(addresses.socket, "getaddrinfo", lambda host, *_, **__: [(2, 1, 6, "", (known[host], 80))])
    with pytest.raises(BlockedAddress):
        import_plugin_from_url(
            "http://docs.example.test/docs", client=httpx.Client(transport=httpx.MockTransport(answer))
        )
    assert asked == ["docs.example.test"]


@pytest.mark.parametrize(("status", "code"), [(503, "unreachable"), (404, "import_failed")])
def test_a_server_that_is_down_is_told_from_a_wrong_address(serve, status, code):
    with pytest.raises(PluginImportError) as raised:
        import_plugin_from_url(serve(default=Reply(status=status)).url)
    assert raised.value.code == code


@pytest.mark.parametrize("path", ["/api/v1", "/api/v1/", "/api/v1.0"])
def test_a_base_url_without_a_description_points_to_the_server_s_address(serve, path):
    server = serve({"/swagger.v1.json": describe()}, MISSING)
    with pytest.raises(PluginImportError) as caught:
        import_plugin_from_url(server.url.replace("//", "//ann:very-secret@") + path)
    assert str(caught.value).endswith(f"or the server's address alone, {server.url}")
    assert "very-secret" not in str(caught.value)
    assert import_plugin_from_url(server.url).tools.names == ["act"]


def test_a_version_with_a_dot_is_not_taken_for_a_file(serve):
    server = serve({"/api/2.0/openapi.json": describe()}, MISSING)
    assert import_plugin_from_url(f"{server.url}/api/2.0").tools.names == ["act"]
