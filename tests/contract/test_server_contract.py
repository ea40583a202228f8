"""`adapter test` and `contract_cases` against servers that keep or break their promises."""

import itertools
import json
import shutil
import subprocess
from contextlib import asynccontextmanager
from unittest import SkipTest
from xml.etree import ElementTree

import httpx
import pytest
from fastapi import FastAPI

from adapter import BlockedAddress, Limits, NetworkError, import_plugin_from_url
from adapter.testing import ContractViolation, contract_cases
from sample_todo_plugin import create_app
from tests.contract.builders import NUMBER, TEXT, content, operation, parameter, record
from tests.contract.shop import FAULTS, TOKEN, Shop, description
from tests.servers import Reply, running


def outcomes(source=None, **options):
    return {case.name: case.outcome() for case in contract_cases(source, **options)}


def statuses(source=None, **options):
    return {name: outcome.status for name, outcome in outcomes(source, **options).items()}


@pytest.mark.parametrize("language", ["en", "ja"])
@pytest.mark.parametrize("token", [None, "sample-secret"])
def test_the_sample_passes_both_commands(cli, token, language):
    with running(create_app(":memory:", token=token, language=language)) as url:
        checked = cli("check", url)
        tested = cli("test", url, "--allow-writes", *["--credential", "TOKEN"] * bool(token), TOKEN=token)
        left = httpx.get(f"{url}/todos", headers={"Authorization": f"Bearer {token}"}).json()
    assert (checked.exit_code, checked.stdout) == (0, "0 errors, 0 pieces of advice.\n")
    assert (tested.exit_code, left) == (0, [])
    assert "4 passed, 0 failed, 0 skipped" in tested.stdout


def test_without_its_credential_a_secured_operation_is_skipped_and_fails_nothing(cli):
    with running(create_app(":memory:", token="sample-secret")) as url:
        result = cli("test", url, "--allow-writes")
    assert result.exit_code == 0
    assert "0 passed, 0 failed, 4 skipped" in result.stdout
    assert "needs the credential 'bearer'" in result.stdout
    assert "give --credential" in result.stderr


@pytest.mark.parametrize("two_operations", [True, False])
def test_the_faithful_server_passes(run, two_operations):
    cases = contract_cases(app=Shop(described=description(two_operations)), credentials=TOKEN, allow_writes=True)
    assert [run(case, "outcome").status for case in cases] == ["passed"] * (2 if two_operations else 5)


@pytest.mark.parametrize("two_operations", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_planted_fault_is_caught_and_nothing_else(fault, two_operations):
    found = outcomes(app=Shop(fault, description(two_operations)), credentials=TOKEN, allow_writes=True)
    assert found["createItem"].status == "failed"
    assert {failure.place for outcome in found.values() for failure in outcome.failures} == {FAULTS[fault]}


def test_an_open_door_is_found_without_any_credential():
    failure = outcomes(app=Shop("auth not enforced"))["listItems"].failures[0]
    assert (failure.request, failure.expected) == ("no credential", "401 or 403")


def test_without_permission_nothing_is_written_and_reads_use_listed_ids():
    shop = Shop()
    shop.add("gone", 1), shop.items.clear(), shop.add("kept", 2)
    found = statuses(app=shop, credentials=TOKEN)
    assert [name for name, status in found.items() if status == "passed"] == ["listItems", "getItem"]
    assert set(found.values()) == {"passed", "skipped"}
    assert {method for method, _ in shop.log} == {"GET"}


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_only_what_the_run_made_is_changed_and_all_of_that_is_removed(fault):
    shop = Shop(fault)
    before = {item["id"]: dict(item) for item in (shop.add("mine", 1), shop.add("example", 1))}
    outcomes(app=shop, credentials=TOKEN, allow_writes=True)
    assert [entry for entry in shop.log if entry[0] != "GET" and entry[1] in ("/items/1", "/items/2")] == []
    assert {key: shop.items[key] for key in before} == before
    assert shop.items == before or fault == "undeclared content type"


def test_an_item_that_the_server_already_had_is_not_taken_for_ours():
    shop = Shop()
    only = shop.add("mine", 1)
    shop.add = lambda name, price: only
    assert statuses(app=shop, credentials=TOKEN, allow_writes=True)["deleteItem"] == "skipped"
    assert shop.items == {1: only | {"name": "mine"}}


ITSELF = {"$ref": "#/paths/~1a/get/responses/200/content/application~1json/schema"}
ID = [parameter("id", "path", NUMBER, example=1)]


@pytest.mark.parametrize(
    ("path", "method", "node"),
    [
        ("/reset", "post", operation("startOver")),
        ("/settings", "post", operation("settings", body=record(theme=TEXT))),
        ("/settings", "put", operation("saveSettings", body=record(theme=TEXT))),
        ("/todos", "delete", operation("dropAll")),
        ("/todos/clear", "post", operation("tidy", status="201")),
        ("/todos", "post", operation("createOrUpdate", body=record(text=TEXT))),
        ("/users/{id}", "delete", operation("deleteUser", parameters=ID)),
        ("/users/{id}", "put", operation("createUser", body=record(name=TEXT), parameters=ID)),
        ("/leads/{id}/convert", "post", operation("convertLead", parameters=ID)),
        ("/lists/{id}/share", "post", operation("shareList", parameters=ID)),
        ("/notifications/read", "post", operation("markRead")),
        ("/counter", "post", operation("increment_count")),
        ("/todos/{id}/done", "post", operation("finish", parameters=ID, **{"x-openai-isConsequential": False})),
        ("/finish", "post", operation("finish", body=record(todo_id=NUMBER), **{"x-openai-isConsequential": False})),
        ("/setTheme", "get", operation("setTheme")),
        ("/deleteUser", "post", operation("run", body=record(id=NUMBER))),
        ("/users/remove", "get", operation("removeUser", parameters=[parameter("id", "query", NUMBER)])),
    ],
)
def test_a_write_that_may_touch_what_is_not_ours_is_never_sent(described, serve, path, method, node):
    server = serve()
    (outcome,) = outcomes(described({path: {method: node}}), base_url=server.url, allow_writes=True).values()
    assert (outcome.status, server.seen) == ("skipped", [])


@pytest.mark.parametrize("open_body", [False, True])
def test_a_key_that_the_client_chooses_is_never_that_of_an_example(described, serve, open_body):
    pet = record(id=NUMBER | {"example": 1}) | ({"additionalProperties": TEXT} if open_body else {})
    server = serve(default=lambda seen: Reply(status=201) if seen.headers["Content-Type"] else Reply(status=400))
    outcomes(
        described({"/pets": {"post": operation("addPet", body=pet, status="201")}}),
        base_url=server.url,
        allow_writes=True,
    )
    ids = [seen.json["id"] for seen in server.seen if seen.body.endswith(b"}") and b'"id"' in seen.body]
    assert ids
    assert all("987654" in str(chosen) for chosen in ids)


def test_ids_are_followed_through_envelopes_nested_paths_and_bodies(described, serve):
    project, note = parameter("projectId", "path", TEXT), parameter("note_id", "query", NUMBER)
    paths = {
        "/projects": {"post": operation("newProject", status="201")},
        "/projects/{projectId}": {"delete": operation("dropProject", parameters=[project])},
        "/projects/{projectId}/notes": {
            "post": operation("newNote", status="201", parameters=[project]),
            "delete": operation("dropNote", parameters=[project, note]),
        },
    }
    server = serve(
        {
            "/projects": Reply(status=201, headers={"Location": "/projects/p%201"}),
            "/projects/p%201/notes": lambda seen: Reply(
                {"data": {"id": 5, "author": {"id": 1}}}, 201 if seen.method == "POST" else 200
            ),
        }
    )
    case = contract_cases(described(paths), base_url=server.url, allow_writes=True)[-1]
    assert case.outcome().status == "passed"
    assert [f"{seen.method} {seen.target}" for seen in server.seen] == [
        "POST /projects",
        "POST /projects/p%201/notes",
        "DELETE /projects/p%201/notes?note_id=5",
        "DELETE /projects/p%201",
    ]


@pytest.mark.parametrize(
    ("made", "deleted"), [({"id": 7, "data": {"id": 1}}, ["/orders/7"]), ({"owner": {"id": 1}}, []), (b"1", [])]
)
def test_another_number_in_the_reply_is_not_taken_for_the_new_id(described, serve, made, deleted):
    paths = {
        "/orders": {"post": operation("order", status="201")},
        "/orders/{id}": {"delete": operation("drop", parameters=ID)},
    }
    server = serve({"/orders": Reply(made, 201, {"Content-Type": "application/json"})})
    contract_cases(described(paths), base_url=server.url, allow_writes=True)[1].outcome()
    assert [seen.path for seen in server.seen if seen.method == "DELETE"] == deleted


def test_two_runs_send_the_same_requests_and_print_the_same(cli, serve):
    def once():
        server = serve(default=Shop("wrong type").answer)
        result = cli("test", f"{server.url}/openapi.json", "--allow-writes", "--credential", "T", T=TOKEN)
        return [(s.method, s.target, s.body) for s in server.seen], result.stdout.replace(server.url, "")

    assert once() == once()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_line_repeats_the_request_and_holds_only_text(described, serve, tmp_path):
    text = "it's $(touch made) `touch made`\n\x1b[2J 日本語"
    node = operation("search", body=record(q=TEXT | {"example": text}), parameters=[parameter("f[]", "query", TEXT)])
    server = serve(default=Reply(status=500))
    (outcome,) = outcomes(described({"/search": {"post": node}}), base_url=server.url, allow_writes=True).values()
    first, curl = server.seen[0], outcome.failures[0].curl
    subprocess.run(["bash", "-c", f"{curl} --noproxy '*'"], cwd=tmp_path, capture_output=True, check=True)
    assert (server.seen[-1].target, server.seen[-1].body) == (first.target, first.body)
    assert curl.isprintable()
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("output", [[], ["--json"], ["--junit", "-"]])
@pytest.mark.parametrize("place", ["header", "query", "cookie"])
@pytest.mark.parametrize("status", [200, 500, 302])
def test_no_secret_is_shown_though_the_server_quotes_it(cli, described, serve, place, output, status):
    secret = "k3y/with+signs" + "x" * 150
    scheme = {"securitySchemes": {"key": {"type": "apiKey", "in": place, "name": "key"}}}
    file = described({"/me": {"get": operation("me", record(id=NUMBER))}}, components=scheme, security=[{"key": []}])
    server = serve(default=Reply({"id": secret}, status, {"Location": f"/?key={secret}"}))
    result = cli("test", file, "--base-url", server.url, "--credential", "KEY", *output, KEY=secret)
    assert result.exit_code == 1
    assert "k3y" not in result.output
    assert "***" in result.output


def test_json_and_junit_tell_passed_failed_and_skipped_apart(cli, serve, tmp_path):
    shop = Shop("wrong enum")
    shop.add("kept", 1)
    url = serve(default=shop.answer).url
    result = cli("test", f"{url}/openapi.json", "--credential", "T", "--json", "--junit", tmp_path / "r.xml", T=TOKEN)
    report, suite = json.loads(result.stdout), ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert (result.exit_code, report["passed"], report["failed"], report["skipped"]) == (1, 1, 1, 3)
    assert next(op for op in report["operations"] if op["failures"])["failures"] == [
        {
            "request": "the least request",
            "place": "body.state",
            "expected": 'one of ["listed", "sold"]',
            "got": '"lost"',
            "curl": f"curl -i -X GET {url}/items/1 -H 'Accept: application/json, */*;q=0.8' "
            "-H 'Authorization: Bearer ***'",
        }
    ]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "1", "3"]
    assert "body.state" in suite.find("testcase[@name='getItem']/failure").text


def test_an_operation_that_never_succeeds_is_skipped_and_a_value_lets_it_pass(cli, described, serve):
    file = described({"/users/{name}": {"get": operation("user", parameters=[parameter("name", "path", TEXT)])}})
    url = serve({"/users/ada": Reply()}, Reply(status=404)).url
    assert "accepted no valid request: it answered 404" in cli("test", file, "--base-url", url).stdout
    assert "1 passed" in cli("test", file, "--base-url", url, "--value", "name=ada").stdout


@pytest.mark.parametrize(("count", "status"), [(3, "passed"), ("3", "failed")])
def test_swagger_2_with_repairs_is_held_to_what_it_means(described, serve, count, status):
    schema = {
        "properties": {"count": {"type": "int", "required": True}, "note": {"type": "string", "x-nullable": True}}
    }
    reply = {
        "description": "Done.",
        "schema": {"$ref": "#/definitions/Count"},
        "headers": {"X-Left": {"type": "integer"}},
    }
    node = {"operationId": "count", "responses": {"200": reply}}
    file = described({"/count": {"get": node}}, "2.0", definitions={"Count": schema})
    server = serve(default=Reply({"count": count, "note": None}, headers={"X-Left": "12"}))
    assert statuses(file, base_url=server.url) == {"count": status}


@pytest.mark.parametrize(
    ("declared", "reply", "place"),
    [
        (content({"type": "string", "format": "uri"}), Reply(b'"no uri"'), "body"),
        (content({"type": "integer", "format": "int32"}), Reply(b"2147483648"), "body"),
        (content({"type": "number"}), Reply(b"NaN"), "body"),
        (content(record()), Reply(b"<html>"), "body"),
        (content(record()), Reply(b""), "body"),
        (content({"type": "array", "items": NUMBER}), Reply([1] * 20_000 + ["x"]), "body[20000]"),
        (content({"type": "array", "items": NUMBER}), Reply([1] * 20_000), None),
        (content({"anyOf": [record(a=NUMBER), {"type": "null"}]}), Reply({"a": "x"}), "body.a"),
        (content(record(a=NUMBER), "*/*"), Reply({"a": "x"}), "body.a"),
        (content(record(a=NUMBER), "application/JSON; charset=utf-8"), Reply({"a": 1}), None),
        (
            content(record(a=NUMBER), "application/xml"),
            Reply(b"<a/>", headers={"Content-Type": "application/xml"}),
            None,
        ),
        (content({"type": "string", "enum": ["ok"]}, "text/plain"), Reply("down"), "body"),
        (
            content(TEXT, "text/event-stream"),
            Reply(itertools.repeat(b"data: 1\n\n"), headers={"Content-Type": "text/event-stream"}),
            None,
        ),
        (
            {"headers": {"X-Left": {"schema": {"type": ["integer", "null"]}}}},
            Reply(headers={"x-left": "many"}),
            "header X-Left",
        ),
        ({}, Reply({"anything": 1}), None),
        (content({"type": "string", "pattern": "^(a+)+$"}), Reply(b'"' + b"a" * 60 + b'!"'), "body"),
        (content({"type": "array", "items": {"anyOf": [ITSELF, TEXT]}}), Reply(b"[" * 190 + b"]" * 190), None),
        (content({"type": "array", "items": {"anyOf": [ITSELF, TEXT]}}), Reply(b"[" * 190 + b"1" + b"]" * 190), "body"),
    ],
)
def test_a_reply_is_judged_by_its_media_type(described, serve, declared, reply, place):
    if isinstance(reply.body, bytes):
        reply.headers.setdefault("Content-Type", "application/json")
    file = described({"/a": {"get": {"operationId": "a", "responses": {"200": {"description": "", **declared}}}}})
    outcome = outcomes(file, base_url=serve(default=reply).url)["a"]
    assert [failure.place for failure in outcome.failures] == [place] * bool(place)
    assert outcome.status == ("failed" if place else "passed")


def test_a_redirect_is_judged_and_not_followed(described, serve):
    server = serve({"/a": Reply(status=307, headers={"Location": "/elsewhere"})})
    outcome = outcomes(described({"/a": {"get": operation("a")}}), base_url=server.url)["a"]
    assert (outcome.failures[0].got, [seen.path for seen in server.seen]) == ('307 "/elsewhere"', ["/a"])


def test_an_endless_reply_meets_the_limit(described, serve):
    url = serve(default=lambda seen: Reply(itertools.repeat(b"x" * 1000))).url
    outcome = outcomes(described({"/a": {"get": operation("a")}}), base_url=url, limits=Limits(max_response_bytes=5000))
    assert "max_response_bytes" in outcome["a"].failures[0].got


def test_a_public_description_cannot_aim_the_test_at_a_private_address(monkeypatch):
    asked = []
    root = description() | {"servers": [{"url": "http://inside.example"}]}
    client = httpx.Client(
        transport=httpx.MockTransport(lambda r: asked.append(r.url.host) or httpx.Response(200, json=root))
    )
    addresses = {"outside.example": "93.184.216.34", "inside.example": "10.0.0.5"}
    monkeypatch.setattr("socket.getaddrinfo", lambda host, port, **_: [(2, 1, 6, "", (addresses[host], port))])
    plugin = import_plugin_from_url("http://outside.example/openapi.json", client=client, credentials=TOKEN)
    with pytest.raises(BlockedAddress):
        outcomes(plugin)
    assert asked == ["outside.example"]


def test_a_server_that_is_not_running_is_an_error_and_no_pass(described, serve):
    server = serve()
    server.close()
    with pytest.raises(NetworkError, match="Cannot reach"):
        outcomes(described({"/a": {"get": operation("a")}}), base_url=server.url)


def test_run_raises_what_pytest_understands(run):
    cases = {case.name: case for case in contract_cases(app=Shop("auth not enforced"), credentials=TOKEN)}
    with pytest.raises(ContractViolation, match=r"expected: 401 or 403(.|\n)*curl"):
        run(cases["listItems"], "run")
    with pytest.raises(SkipTest, match="writes are not allowed"):
        run(cases["createItem"], "run")


def test_an_asgi_app_gets_its_lifespan_and_its_exception_is_a_500():
    state = {}

    @asynccontextmanager
    async def lifespan(app):
        state["ready"] = True
        yield
        state.clear()

    app = FastAPI(lifespan=lifespan, openapi_url="/docs/api.json", servers=[{"url": "https://api.example.com"}])
    app.get("/ready", operation_id="ready")(lambda: state["ready"])
    app.get("/broken", operation_id="broken")(lambda: state["never"])
    assert statuses("/docs/api.json", app=app) == {"ready": "passed", "broken": "failed"}
    assert state == {}


def test_an_asgi_app_needs_no_lifespan(described):
    async def app(scope, receive, send):
        assert scope["type"] == "http"
        await send({"type": "http.response.start", "status": 200 if scope["path"] == "/v1/a" else 500})
        await send({"type": "http.response.body"})

    file = described({"/a": {"get": operation("a")}}, servers=[{"url": "https://api.example.com/v1"}])
    assert statuses(file, app=app) == {"a": "passed"}
