"""What `adapter test` counts as a failure, what as advice, and what a team has accepted."""

import json
import re

import pytest
from fastapi import FastAPI, HTTPException

from adapter import AdapterError
from adapter.testing import check, contract_cases
from tests.contract.builders import NUMBER, TEXT, content, operation, parameter, record
from tests.contract.shop import TOKEN as SHOP_TOKEN
from tests.contract.shop import Shop
from tests.contract.tracker import HARDER_FAULTS, TOKEN, tracker
from tests.servers import Reply

ONLY_SUCCESS = {"200": {"description": "It."}}


def outcomes(source=None, **options):
    return {case.name: case.outcome() for case in contract_cases(source, **options)}


def test_an_ordinary_fastapi_app_passes_and_is_left_empty():
    tasks = {}
    found = outcomes(app=tracker(tasks=tasks), credentials=TOKEN, allow_writes=True).values()
    assert [(outcome.status, outcome.failures, outcome.left_behind) for outcome in found] == [("passed", (), ())] * 8
    assert tasks == {}


@pytest.mark.parametrize("fault", HARDER_FAULTS)
def test_each_harder_fault_is_caught(fault):
    name, place = HARDER_FAULTS[fault]
    (case,) = [c for c in contract_cases(app=tracker(fault), credentials=TOKEN, allow_writes=True) if c.name == name]
    assert place in [failure.place for failure in case.outcome().failures]


@pytest.mark.parametrize(
    "change", [{"deleted": True}, {"status": "archived"}, {"deleted_at": "now"}, {"active": False}]
)
def test_a_server_may_keep_a_deleted_item_if_it_says_so(change):
    app, notes = FastAPI(), {}

    @app.post("/notes", status_code=201)
    def create():
        return notes.setdefault(len(notes) + 5, {"id": len(notes) + 5, "active": True})

    @app.get("/notes/{id}")
    def read(id: int):
        if id not in notes:
            raise HTTPException(404)
        return notes[id]

    @app.delete("/notes/{id}")
    def delete(id: int):
        read(id).update(change)

    found = outcomes(app=app, allow_writes=True).values()
    assert [(outcome.status, outcome.left_behind) for outcome in found] == [("passed", ())] * 3


@pytest.fixture
def refusing(described, serve):
    """Three operations that answer 404 for any id but 1, and declare only their success."""
    by_id = [parameter("id", "path", NUMBER)]
    paths = {f"/{n}/{{id}}": {"get": operation(n, parameters=by_id, responses=ONLY_SUCCESS)} for n in "abc"}
    server = serve({f"/{name}/1": Reply() for name in "abc"}, Reply({"error": "none"}, 404))
    return described(paths, servers=[{"url": server.url}])


def test_an_undeclared_refusal_is_advice_given_once(cli, refusing):
    result = cli("test", refusing)
    assert (result.exit_code, result.stdout.count("404")) == (0, 1)
    assert "in a, b, c" in result.stdout
    (advice,) = json.loads(cli("test", refusing, "--json").stdout)["advice"]
    assert advice["operations"] == ["a", "b", "c"]


def test_strict_makes_advice_a_failure(cli, refusing):
    assert cli("test", refusing, "--strict").exit_code == 1
    assert [failure.got[:3] for failure in outcomes(refusing, strict=True)["a"].failures] == ["404"]


@pytest.mark.parametrize(("refused", "status"), [("nothing", "passed"), ("a=not", "failed"), ("b=-1", "failed")])
def test_ignored_options_are_advice_unless_the_read_checks_some(described, serve, refused, status):
    options = [parameter(name, "query", NUMBER | {"minimum": 0}) | {"required": False} for name in "ab"]
    server = serve(default=lambda seen: Reply(status=400 if refused in seen.target else 200))
    outcome = outcomes(described({"/a": {"get": operation("a", parameters=options)}}), base_url=server.url)["a"]
    assert (outcome.status, bool(outcome.advice)) == (status, refused != "a=not")


def test_a_list_of_choices_is_tried_at_once_and_a_refused_one_is_singled_out(described, serve):
    fields = parameter("show", "query", {"type": "array", "items": {"type": "string", "enum": list("abcd")}})
    server = serve(default=lambda seen: Reply(status=400 if re.search("=(c|not)|^/a$", seen.target) else 200))
    (failure,) = outcomes(described({"/a": {"get": operation("a", parameters=[fields])}}), base_url=server.url)[
        "a"
    ].failures
    assert failure.request == 'show[0] as "c"'


@pytest.mark.parametrize(("busy", "status"), [(1, "passed"), (2, "failed")])
def test_a_server_may_be_busy_once(described, serve, busy, status):
    server = serve(default=lambda seen: Reply(status=503 if len(server.seen) <= busy else 200))
    assert outcomes(described({"/a": {"get": operation("a")}}), base_url=server.url)["a"].status == status


def test_an_operation_that_is_not_there_fails(described, serve):
    file = described({"/a": {"get": operation("a", responses=ONLY_SUCCESS)}})
    assert outcomes(file, base_url=serve(default=Reply(status=405)).url)["a"].status == "failed"


def test_a_baseline_accepts_today_s_failures_and_no_new_one(cli, serve, tmp_path):
    shop, file = Shop("wrong enum"), tmp_path / "accepted.json"
    shop.add("kept", 1)
    source = f"{serve(default=shop.answer).url}/openapi.json"

    def run(*more):
        return cli("test", source, "--credential", "T", "--baseline", file, *more, T=SHOP_TOKEN)

    assert "--update-baseline" in run().stderr
    assert run("--update-baseline").exit_code == 0
    expected = {"GET /items/{itemId}": ['body.state: expected one of ["listed", "sold"]']}
    assert json.loads(file.read_text()) == {"version": 1, "test": expected}
    assert (run().exit_code, "Accepted by the baseline: 1." in run().stdout) == (0, True)
    accepted = outcomes(source, credentials=SHOP_TOKEN, baseline=file)["getItem"]
    assert (accepted.status, accepted.accepted[0].place) == ("passed", "body.state")
    assert run("--update-baseline", "--include", "listItems").exit_code == 0
    assert json.loads(file.read_text())["test"] == expected

    shop.fault = "wrong type"
    assert (run().exit_code, "Mended since the baseline: 1 finding." in run().stderr) == (1, True)


def test_an_accepted_crash_does_not_hide_one_from_another_argument(cli, described, serve, tmp_path):
    crashing = {"a=0"}
    file = described({"/x": {"get": operation("x", parameters=[parameter(n, "query", NUMBER) for n in "ab"])}})

    def answer(seen):
        return Reply(status=500 if crashing & set(seen.target[3:].split("&")) else 400 if "not" in seen.target else 200)

    command = ["test", file, "--base-url", serve(default=answer).url, "--baseline", tmp_path / "accepted.json"]
    cli(*command, "--update-baseline")
    assert cli(*command).exit_code == 0
    crashing.add("b=0")
    assert cli(*command).exit_code == 1


def test_both_commands_share_a_baseline_that_outlives_moved_lines(cli, described, tmp_path):
    baseline = tmp_path / "accepted.json"
    baseline.write_text('{"version": 1, "test": {"GET /b": ["x"]}}', encoding="utf-8-sig")
    old = {"S": {"type": "float"}}
    file = described({"/a": {"get": operation("a")}}, components={"schemas": old})
    assert cli("check", file, "--baseline", baseline, "--update-baseline").exit_code == 0
    assert json.loads(baseline.read_text())["test"] == {"GET /b": ["x"]}
    described({"/a": {"get": operation("a")}}, components={"schemas": {"R": TEXT} | old})
    assert cli("check", file, "--baseline", baseline).exit_code == 0
    described({"/a": {"get": operation("a")}}, components={"schemas": {"R": {"type": "float"}} | old})
    review = check(file, baseline=baseline)
    assert [[f.pointer.split("/")[3] for f in found] for found in (review.errors, review.accepted)] == [["R"], ["S"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"version": 2}', "newer"), ("{", "not JSON"), ('{"openapi": "3.1.0"}', "no file of"), ("[]", "no file of")],
)
def test_a_file_that_is_no_baseline_is_refused_and_kept(cli, described, tmp_path, text, cause):
    file, baseline = described({}), tmp_path / "other.json"
    baseline.write_text(text)
    result = cli("check", file, "--baseline", baseline, "--update-baseline")
    assert (result.exit_code, cause in result.stderr, baseline.read_text()) == (1, True, text)
    with pytest.raises(AdapterError, match=cause):
        contract_cases(file, baseline=baseline)


def test_check_names_a_shared_parameter_once_and_groups_what_repeats(cli, described):
    version = {"name": "x-version", "in": "header", "schema": {"type": "string"}}
    paths = {f"/{n}": {"get": operation(f"op{n}", parameters=[version]) | {"operationId": ""}} for n in range(50)}
    paths["/0"]["get"]["parameters"] = [version, version | {"name": "lone"}]
    output = cli("check", described(paths)).stdout
    assert output.count("x-version") == output.count("lone") == output.count("Give it a short name") == 1
    assert "50 operations" in output
    assert "46 more like it" in output
    assert cli("check", described(paths), "--all").stdout.count("It has no operationId") == 50


def test_overlays_and_config_files_are_sources(cli, described, serve, tmp_path):
    server = serve(default=Reply({"n": "text"}))
    responses = {"200": {"description": "It.", **content(record(n={"type": "int"}))}}
    file = described({"/a": {"get": operation("a", responses=responses)}}, servers=[{"url": server.url}])
    overlay = {"overlay": "1.0.0", "actions": [{"target": "$..properties.n", "update": {"type": "string"}}]}
    (tmp_path / "fix.json").write_text(json.dumps(overlay))
    config = tmp_path / "apis.toml"
    config.write_text(
        '[plugins.raw]\nsource="openapi.json"\n[plugins.fixed]\nsource="openapi.json"\noverlays=["fix.json"]'
    )
    assert [case.outcome().status for case in contract_cases(config)] == ["failed", "passed"]
    assert (len(check(config).errors), check(file, overlays=[overlay]).ok) == (1, True)
    assert "1 passed, 1 failed" in cli("test", config).stdout
    for command in ("test", "check"):
        assert cli(command, config, "--plugin", "fixed").exit_code == 0
        assert cli(command, file, "--overlay", tmp_path / "fix.json").exit_code == 0
