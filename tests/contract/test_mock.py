import asyncio
import socket
from contextlib import suppress
from decimal import Decimal
from unittest import TestCase

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapter import APIError, NetworkError, OAuth, Upload, import_plugin_from_file, import_plugin_from_url
from adapter.testing import ContractViolation, contract_cases, mock_plugin, sample_arguments
from tests.contract.builders import NUMBER, TEXT, content, operation, parameter, record
from tests.contract.shop import description

HOST = "https://api.example.com/v1"
SERVERS = [{"url": HOST}]
LIST, COLOUR = {"type": "array", "items": NUMBER}, record(r=NUMBER, name=TEXT)
AUTH = {"Authorization": "Bearer any"}


@pytest.fixture
def shop(described):
    return import_plugin_from_file(described(**description(), servers=SERVERS), credentials="any")


def test_it_answers_with_valid_values_and_records_the_calls(shop, run, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))
    with mock_plugin(shop) as mock:
        made = run(shop.functions.createItem, "send", name="Tea", price=3)
        assert run(shop.functions.deleteItem, "call", itemId=4) is None
    assert (made.status, made.headers["X-Request-Id"]) == (201, "1")
    assert made.body == {"name": "example", "price": 1, "id": 1, "state": "listed", "created": "2024-01-15T09:30:00Z"}
    assert [(call.name, call.arguments) for call in mock.calls] == [
        ("createItem", {"name": "Tea", "price": 3}),
        ("deleteItem", {"itemId": 4}),
    ]
    assert mock.calls_to("deleteItem")[0].request.url == f"{HOST}/items/4"


def test_the_first_valid_example_is_the_answer_and_no_server_is_needed(described):
    examples = {"wrong": {"value": {"r": "x"}}, "right": {"value": {"r": 255, "name": "red"}}}
    node = operation("colour", responses={"200": {"description": "", **content(COLOUR, examples=examples)}})
    with mock_plugin(described({"/colour": {"get": node}})) as mock:
        assert mock.plugin.functions.colour() == {"r": 255, "name": "red"}


def test_an_operation_is_overridden(shop):
    get = shop.functions.getItem
    with mock_plugin(shop) as mock:
        usual = get(itemId=1)
        mock.override("getItem", lambda call: usual | {"id": call.arguments["itemId"]})
        assert get(itemId=9)["id"] == 9
        for status in (404, 500):
            mock.override("getItem", status=status)
            with pytest.raises(APIError, match=str(status)):
                get(itemId=1)
        mock.override("createItem", httpx.ReadError("gone"))
        with pytest.raises(NetworkError):
            shop.functions.createItem(name="Tea", price=3)
        mock.override("getItem", usual | {"state": "lost"})
        with pytest.raises(ContractViolation, match=r"override of getItem(.|\n)*body\.state"):
            get(itemId=1)
        mock.override("getItem", {"id": "odd"}, validate=False)
        assert get(itemId=1) == {"id": "odd"}


@pytest.mark.parametrize(
    ("method", "path", "options", "fault"),
    [
        ("POST", "/items", {"json": {"name": "Tea"}}, "body.price: expected a value"),
        ("POST", "/items", {"json": {"name": "Tea", "price": "3"}}, 'body.price: expected integer, got "3"'),
        ("POST", "/items", {"data": {"name": "Tea", "price": 3}}, "content type: expected application/json"),
        ("POST", "/items", {}, "body: expected a value"),
        ("POST", "/items", {"content": "{", "headers": AUTH | {"Content-Type": "application/json"}}, "expected JSON"),
        ("GET", "/items/seven", {}, "path itemId: expected integer"),
        ("GET", "/items", {"headers": {}}, "expected the credential 'bearer'"),
        ("PATCH", "/items/1", {}, "is no operation of Shop"),
    ],
)
def test_a_request_that_breaks_the_description_fails(shop, method, path, options, fault):
    with mock_plugin(shop), pytest.raises(ContractViolation, match=fault):
        httpx.request(method, HOST + path, **{"headers": AUTH} | options)


def break_the_contract(shop):
    shop.functions.createItem.with_options(validate=False)(name="", price=3)


@pytest.mark.parametrize("caught", [Exception, AssertionError, ContractViolation])
def test_a_violation_that_the_code_under_test_swallows_is_raised_at_the_end(shop, caught):
    def testimonials():
        with suppress(caught):
            break_the_contract(shop)

    with pytest.raises(ContractViolation, match="at least 1 characters") as raised, mock_plugin(shop):
        testimonials()
    assert raised.value.code == "contract_violation"


def test_a_violation_is_not_lost_behind_another_error_or_an_expected_one(shop):
    with pytest.raises(ContractViolation, match="is no operation"), mock_plugin(shop):
        with TestCase().assertRaises(AssertionError):
            break_the_contract(shop)
        try:
            httpx.get(f"{HOST}/nothing")
        except Exception as error:
            raise LookupError from error


def test_a_violation_that_the_test_removes_is_not_raised_again(shop):
    with mock_plugin(shop) as mock:
        with suppress(ContractViolation):
            break_the_contract(shop)
        assert "body.name" in str(mock.violations.pop())


def test_other_servers_can_be_added_and_the_rest_is_refused(shop):
    async def main():
        async with mock_plugin(shop) as mock, httpx.AsyncClient() as client:
            mock.router.get(f"{HOST}/health").respond(204)
            assert (await client.get(f"{HOST}/health")).status_code == 204
            with pytest.raises(AssertionError, match="not mocked"):
                await client.get("https://other.example.com/")

    asyncio.run(main())


def test_oauth_gets_a_token(described):
    flows = {"clientCredentials": {"tokenUrl": "https://login.example.com/token", "scopes": {}}}
    schemes = {"securitySchemes": {"oauth": {"type": "oauth2", "flows": flows}}}
    file = described({"/a": {"get": operation("a")}}, servers=SERVERS, components=schemes, security=[{"oauth": []}])
    with mock_plugin(file, credentials=OAuth("id", "secret")) as mock:
        mock.plugin.functions.a()
    assert mock.calls[0].request.headers["Authorization"] == "Bearer mock-access-token"


def test_a_fixed_path_wins_over_a_parameter(described):
    by_id = operation("one", parameters=[parameter("id", "path", TEXT)])
    with mock_plugin(
        described({"/a/{id}": {"get": by_id}, "/a/mine": {"get": operation("mine")}}, servers=SERVERS)
    ) as mock:
        httpx.get(f"{HOST}/a/mine"), httpx.get(f"{HOST}/a/x%2Fy")
    assert [(call.name, call.arguments) for call in mock.calls] == [("mine", {}), ("one", {"id": "x/y"})]


STYLES = [
    *(("path", style, explode) for style in ("simple", "label", "matrix") for explode in (False, True)),
    *((location, None, explode) for location in ("query", "header", "cookie") for explode in (False, True)),
    ("query", "spaceDelimited", False),
    ("query", "pipeDelimited", False),
]


@pytest.mark.parametrize(("location", "style", "explode"), STYLES)
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [(NUMBER, 5, "x"), (LIST, [1, 2], [1, "x"]), (COLOUR, {"r": 1, "name": "2"}, {"r": "x", "name": "a"})],
)
def test_every_style_is_read_back(described, location, style, explode, schema, good, bad):
    node = parameter("v", location, schema, explode=explode, **({"style": style} if style else {}))
    file = described(
        {"/a/{v}" if location == "path" else "/a": {"get": operation("a", parameters=[node])}}, servers=SERVERS
    )
    with mock_plugin(file) as mock:
        tool = mock.plugin.functions.a.with_options(validate=False)
        tool(v=good)
        assert mock.calls[0].arguments == {"v": good}
        with pytest.raises(ContractViolation, match="expected integer"):
            tool(v=bad)


def test_any_text_in_a_path_a_nested_query_and_a_form_is_read_back(described):
    nested = record(tags={"type": "array", "items": TEXT}, inner=COLOUR)
    parameters = [parameter("p", "path", TEXT), parameter("q", "query", nested, style="deepObject")]
    form = content(record(f=TEXT, n=LIST, o=COLOUR), "application/x-www-form-urlencoded")
    file = described({"/a/{p}": {"post": operation("a", parameters=parameters, requestBody=form)}}, servers=SERVERS)

    @settings(max_examples=40)
    @given(
        st.text(st.characters(codec="utf-8", exclude_characters="."), min_size=1), st.lists(st.integers(), min_size=1)
    )
    def round_trip(text, numbers):
        colour = {"r": numbers[0], "name": text}
        arguments = {"p": text, "q": {"tags": [text], "inner": colour}, "f": text, "n": numbers, "o": colour}
        mock.plugin.functions.a(**arguments)
        assert mock.calls[-1].arguments == arguments

    with mock_plugin(file) as mock:
        round_trip()


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": r"^[A-Z]{2}-\d{4}(/[^\s]+)?$"},
        {"type": "string", "pattern": "^[a-f0-9]+$", "minLength": 32, "maxLength": 32},
        {"type": "string", "format": "email", "minLength": 30},
        {"type": "string", "format": "date", "example": "yesterday"},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.0001},
        {"type": "integer", "minimum": 10, "multipleOf": 7},
        {"type": "integer", "maximum": -3},
        {"type": "array", "minItems": 3, "uniqueItems": True, "items": record(a={"type": "string", "format": "uuid"})},
        {"type": "array", "prefixItems": [NUMBER, TEXT]},
        {"type": "object", "minProperties": 2, "additionalProperties": NUMBER},
        {"type": "object", "properties": {"a": TEXT, "b": TEXT}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"allOf": [record(a=TEXT), {"anyOf": [record(b=NUMBER), record(c=NUMBER)]}, {"oneOf": [record(d=TEXT)]}]},
        {"$ref": "#/components/schemas/Tree"},
    ],
)
@pytest.mark.parametrize("full", [False, True])
def test_generated_requests_and_replies_are_valid(described, schema, full):
    tree = {"$ref": "#/components/schemas/Tree"}
    schemas = {"Tree": record(children={"type": "array", "items": tree}, parent={"anyOf": [tree, {"type": "null"}]})}
    file = described({"/a": {"post": operation("a", schema, schema)}}, servers=SERVERS, components={"schemas": schemas})
    with mock_plugin(file) as mock:
        tool = mock.plugin.functions.a
        mock.override("a")  # An override is held to the description.
        assert tool(**sample_arguments(tool, full=full)) is not None


def test_the_mock_keeps_the_contract_that_it_stands_for(described):
    with mock_plugin(described({"/a": {"get": operation("a", COLOUR)}}, servers=SERVERS)) as mock:
        assert contract_cases(mock.plugin)[0].outcome().status == "passed"


@pytest.mark.parametrize("status", [401, 429, 503])
def test_an_error_of_any_server_needs_no_declaration(shop, status):
    with mock_plugin(shop) as mock, pytest.raises(APIError, match=str(status)):
        mock.override("createItem", {"error": "no"}, status=status)
        shop.functions.createItem(name="Tea", price=3)


def test_a_violation_that_a_helper_expects_is_not_raised_again(shop):
    async def expect():
        with pytest.raises(ContractViolation):
            await shop.functions.createItem.with_options(validate=False).acall(name="", price=3)

    with mock_plugin(shop) as mock:
        asyncio.run(expect())
    assert len(mock.violations) == 1


def test_code_that_imports_the_plugin_itself_gets_its_manifest_and_description(sample_url):
    with mock_plugin(sample_url) as mock, import_plugin_from_url(sample_url) as own:
        assert (own.manifest, own.functions.deleteTodo(id=12345)) == (mock.plugin.manifest, None)
    assert [call.name for call in mock.calls] == ["deleteTodo"]


def test_a_description_on_disk_is_served_at_its_server(shop, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))
    with mock_plugin(shop), import_plugin_from_url("https://api.example.com", credentials="any") as own:
        assert own.functions.getItem(itemId=1)["id"] == 1


def test_httpx2_is_answered_for_the_plugin_and_reaches_other_servers(described, serve):
    httpx2 = pytest.importorskip("httpx2")
    real, other = serve(), serve()

    async def ask():
        async with httpx2.AsyncClient(trust_env=False) as client:
            return await client.get(f"{real.url}/items/1", headers=AUTH)

    with mock_plugin(described(**description()), base_url=real.url), httpx2.Client(trust_env=False) as client:
        made = client.post(f"{real.url}/items", json={"name": "Tea", "price": 3}, headers=AUTH)
        assert made.json() == asyncio.run(ask()).json()
        with pytest.raises(ContractViolation):
            client.get(f"{real.url}/items")
        client.get(other.url)
    assert (len(real.seen), len(other.seen)) == (0, 1)


def reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("inherited", [False, True])
def test_a_discriminator_has_the_value_of_the_subtype_that_is_sent(described, mapped, inherited):
    mapping = {"mapping": {"miaow": reference("Cat")["$ref"], "woof": reference("Dog")["$ref"]}} if mapped else {}
    pet = {"discriminator": {"propertyName": "kind", **mapping}}
    pet |= record(kind=TEXT) if inherited else {"oneOf": [reference("Cat"), reference("Dog")]}
    base = reference("Pet") if inherited else record(kind=TEXT)
    schemas = {"Pet": pet, "Cat": {"allOf": [base, record(lives=NUMBER)]}, "Dog": {"allOf": [base, record(bark=TEXT)]}}
    node = operation("a", reference("Pet"), record(pet=reference("Pet")))
    with mock_plugin(described({"/a": {"post": node}}, servers=SERVERS, components={"schemas": schemas})) as mock:
        arguments = sample_arguments(mock.plugin.functions.a)
        assert mock.plugin.functions.a(**arguments) == arguments["pet"]
    assert arguments["pet"] == {"kind": "miaow" if mapped else "Cat", "lives": 1}


FILE, URL = {"type": "string", "format": "binary"}, {"type": "string", "format": "uri"}


def takes(schema, *media_types):
    return {"requestBody": {"required": True, "content": {name: {"schema": schema} for name in media_types}}}


@pytest.mark.parametrize(
    ("path", "node", "arguments"),
    [
        ("/{name=shelves/*/books/*}:move", {}, {"name": "shelves/a/books/b c"}),
        ("/files/{p}", {"parameters": [parameter("p", "path", TEXT, **{"x-multi-segment": True})]}, {"p": "a/b"}),
        ("{href}/info", {"parameters": [parameter("href", "path", TEXT)]}, {"href": "/a/b"}),
        ("/users('{key}')", {"parameters": [parameter("key", "path", TEXT)]}, {"key": "O'Neil"}),
        ("/a", takes(record(a=TEXT) | {"additionalProperties": NUMBER}, "application/json"), {"a": "x", "more": 2}),
        ("/a", takes({"properties": {"a": TEXT}}, "application/merge-patch+json"), {"a": None}),
        ("/a", takes(record(a={"type": "number"}), "application/json"), {"a": Decimal("0.12345678901234567890123")}),
        ("/a", takes(record(f=URL, n=NUMBER), "application/json", "multipart/form-data"), {"f": b"\xff", "n": 2}),
        ("/a", takes({"oneOf": [record(f=FILE), record(n=NUMBER)]}, "multipart/form-data"), None),
    ],
)
def test_what_frameworks_write_is_read_back(described, path, node, arguments):
    with mock_plugin(described({path: {"patch": operation("a", **node)}}, servers=SERVERS)) as mock:
        tool = mock.plugin.functions.a
        arguments = arguments or sample_arguments(tool)
        tool(**arguments)
        tool(**sample_arguments(tool, full=True))
    assert mock.calls[0].arguments == arguments


def test_azure_s_further_paths_are_told_apart_by_their_query(described):
    more = {f"/box?comp={name}": {"get": operation(name)} for name in ("tags", "lease")}
    file = described({"/box": {"get": operation("box")}}, "2.0", host="api.example.com", **{"x-ms-paths": more})
    with mock_plugin(file) as mock:
        for tool in mock.plugin.tools:
            tool()
    assert [call.name for call in mock.calls] == ["box", "tags", "lease"]


def test_a_config_file_s_plugins_are_mocked_together(described, tmp_path):
    described({"/a": {"get": operation("a", COLOUR)}})
    tables = (f'[plugins.{n}]\nsource = "openapi.json"\nbase_url = "https://{n}.example.com"\n' for n in "xy")
    (tmp_path / "apis.toml").write_text("".join(tables))
    with mock_plugin(tmp_path / "apis.toml") as mock:
        for tool in mock.plugin.tools:
            tool()
    assert [call.name for call in mock.calls] == mock.plugin.tools.names
    assert [call.request.url.host for call in mock.calls] == ["x.example.com", "y.example.com"]


@pytest.mark.parametrize("media_type", ["message/rfc822", "multipart/related; boundary=x", "text/plain"])
@pytest.mark.parametrize("sent", [b"From: a\r\n\r\n--x\r\n\r\n\xff\n--x--\r", b"\xff\x00\r\n", b""])
def test_an_uploaded_file_is_read_back_as_it_was_sent(described, media_type, sent):
    form = content(record(file={"type": "string", "format": "binary"}, n=NUMBER), "multipart/form-data")
    with mock_plugin(described({"/files": {"post": operation("add", requestBody=form)}})) as mock:
        mock.plugin.functions.add(file=Upload(sent, "a", media_type), n=2)
    assert mock.calls[0].arguments == {"file": sent, "n": 2}


def test_an_imported_plugin_cannot_be_tested_on_an_app(shop):
    with pytest.raises(TypeError, match="give the description's path"):
        contract_cases(shop, app=lambda environ, start_response: [])
