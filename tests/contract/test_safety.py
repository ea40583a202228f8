"""`adapter test` changes only what it can prove that it made, on the server that the user named."""

import copy
import itertools
import json
import re
import signal
import subprocess
import sys
import threading
from urllib.parse import unquote

import pytest
from fastapi import FastAPI, Response
from pydantic import BaseModel, Field

from adapter.testing import contract_cases, sample_arguments
from tests.contract.builders import NUMBER, TEXT, content, operation, parameter, record
from tests.servers import Reply

ID = [parameter("id", "path", NUMBER)]
FLAG = {"type": "boolean"}


def optional(name, schema, **more):
    return parameter(name, "query", schema, **more) | {"required": False}


def outcomes(source, **options):
    return {case.name: case.outcome() for case in contract_cases(source, **options)}


def sent_by(server):
    return [unquote(seen.target) + seen.body.decode(errors="replace") for seen in server.seen]


class Flows:
    """A collection of which only the first page is listed. `key` is the field by which a create finds an old item."""

    def __init__(self, key=None, status=200, overwrites=False, reply=lambda flow: flow):
        self.key, self.status, self.overwrites, self.reply = key, status, overwrites, reply
        self.flows = {
            number: {"id": number, "name": f"flow-{number}", "origin": str(number)} for number in range(2, 30)
        }
        likely = ["my-flow", "example", "a", "", "my-flow987654000", "example987654000"]
        self.flows |= {n: {"id": n, "name": text, "origin": text} for n, text in enumerate(likely, 30)}
        self.before, self._ids = copy.deepcopy(self.flows), itertools.count(100)

    def __call__(self, seen):
        if seen.path == "/flows":
            return list(self.flows.values())[:20] if seen.method == "GET" else self.create(seen)
        number = int(seen.path[7:]) if seen.path[7:].isdecimal() else None
        if number not in self.flows:
            return Reply(status=404)
        return self.flows.pop(number) if seen.method == "DELETE" else self.flows[number]

    def create(self, seen):
        try:
            given = {name: seen.json[name].strip() for name in ("name", "origin")}
        except (ValueError, KeyError, TypeError, AttributeError):
            return Reply(status=422)
        flow = next((flow for flow in self.flows.values() if self.key and flow[self.key] == given[self.key]), None)
        if flow is None:
            number = next(self._ids)
            flow = self.flows[number] = {"id": number, **given}
        elif self.overwrites:
            flow.update(given)
        return Reply(self.reply(flow), self.status)


@pytest.fixture
def flows_api(described):
    body = content(record(name=TEXT, origin=TEXT), example={"name": "my-flow", "origin": "my-flow"})
    return described(
        {
            "/flows": {"get": operation("listFlows"), "post": operation("createFlow", requestBody=body, status="2XX")},
            "/flows/{id}": {"get": operation("get", parameters=ID), "delete": operation("delete", parameters=ID)},
        }
    )


@pytest.mark.parametrize("key", [None, "name", "origin"])
@pytest.mark.parametrize("overwrites", [False, True])
@pytest.mark.parametrize("status", [200, 201])
def test_a_create_that_reuses_items_costs_none_that_was_there(flows_api, serve, key, overwrites, status):
    flows = Flows(key, status, overwrites)
    found = outcomes(flows_api, base_url=serve(default=flows).url, allow_writes=True)
    assert flows.flows == flows.before
    assert {outcome.status for outcome in found.values()} == {"passed"}


@pytest.mark.parametrize("status", [200, 201])
@pytest.mark.parametrize(
    "reply", [lambda flow: {"id": 25}, lambda flow: flow | {"id": 25}, lambda flow: {"id": 25, "flows": [flow]}]
)
def test_an_id_that_belongs_to_another_item_is_not_deleted_and_the_new_one_is_named(flows_api, serve, reply, status):
    flows = Flows(status=status, reply=reply)
    found = outcomes(flows_api, base_url=serve(default=flows).url, allow_writes=True)
    assert flows.before.items() <= flows.flows.items()
    named = " ".join(name for outcome in found.values() for name in outcome.left_behind)
    assert [flow for key, flow in flows.flows.items() if key not in flows.before and flow["name"] not in named] == []


@pytest.mark.parametrize("status", [200, 500])
def test_an_item_whose_id_no_reply_gave_is_found_in_the_list(flows_api, serve, status):
    flows = Flows(status=status, reply=lambda flow: {"ok": True})
    flows.flows.clear()
    found = outcomes(flows_api, base_url=serve(default=flows).url, allow_writes=True, exclude="get")
    assert (flows.flows, found["createFlow"].left_behind) == ({}, ())


def test_a_create_with_nothing_to_mark_is_proved_by_a_second_one(described, serve):
    paths = {"/carts": {"post": operation("addCart")}, "/carts/{id}": {"delete": operation("drop", parameters=ID)}}
    for ids, deletes in ((itertools.repeat(7), False), (itertools.count(7), True)):
        server = serve({"/carts": lambda seen, ids=ids: {"id": next(ids)}})
        outcomes(described(paths), base_url=server.url, allow_writes=True)
        assert any(seen.method == "DELETE" for seen in server.seen) == deletes


def test_a_201_proves_nothing_where_the_list_goes_on(described, serve):
    day = record(day=TEXT | {"format": "date"})
    collection = {"get": operation("list"), "post": operation("addDay", body=day, status="201")}
    file = described({"/days": collection, "/days/{id}": {"delete": operation("drop", parameters=ID)}})
    page = [{"id": number} for number in range(20)]
    server = serve({"/days": lambda seen: page if seen.method == "GET" else Reply({"id": 25}, 201)})
    outcomes(file, base_url=server.url, allow_writes=True)
    assert "DELETE" not in [seen.method for seen in server.seen]


def test_what_cannot_be_deleted_is_named(cli, flows_api, serve):
    flows = Flows(status=201)
    url = serve(default=flows).url
    result = cli("test", flows_api, "--base-url", url, "--allow-writes", "--exclude", "delete")
    left = {str(number) for number in flows.flows.keys() - flows.before.keys()}
    assert left
    assert set(re.findall(r"^  id (\d+), name .* made by POST /flows$", result.stderr, re.MULTILINE)) == left
    with pytest.warns(UserWarning, match="left behind: id"):
        contract_cases(flows_api, base_url=url, allow_writes=True, include="createFlow")[0].run()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
@pytest.mark.parametrize("during", ["POST /flows", "GET /flows/100", "DELETE /flows/100"])
def test_a_signal_lets_it_clean_up(flows_api, serve, name, during):
    flows, reached, signalled = Flows(status=201), threading.Event(), threading.Event()

    def answer(seen):
        if f"{seen.method} {seen.path}" == during and not reached.is_set():
            reached.set()
            signalled.wait(60)
        return flows(seen)

    server = serve(default=answer)
    command = [sys.executable, "-m", "adapter", "test", flows_api, "--base-url", server.url, "--allow-writes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c) as process:
        assert reached.wait(60)
        process.send_signal(getattr(signal, name))
        signalled.set()
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, b" passed" in output, b"Traceback" in errors) == (1 if name == "SIGINT" else 143, 0, 0)
    assert flows.flows == flows.before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_a_write_that_hangs_does_not_hold_up_the_clean_up(flows_api, serve):
    flows, reached, ended = Flows(status=201), threading.Event(), threading.Event()

    def answer(seen):
        if seen.method == "POST" and flows.flows != flows.before:
            reached.set()
            ended.wait(120)
            return Reply(status=503)
        return flows(seen)

    options = ["--base-url", serve(default=answer).url, "--allow-writes", "--timeout", "600"]
    with subprocess.Popen(
        [sys.executable, "-m", "adapter", "test", flows_api, *options], stderr=subprocess.PIPE
    ) as run:
        assert reached.wait(60)
        run.terminate()
        errors = run.communicate(timeout=60)[1]
    ended.set()
    assert (flows.flows, b"perhaps made by POST /flows" in errors) == (flows.before, True)


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_the_library_leaves_signal_handlers_alone(flows_api, serve):
    handlers, flows = set(), Flows()
    server = serve(default=lambda seen: handlers.add(signal.getsignal(signal.SIGTERM)) or flows(seen))
    outcomes(flows_api, base_url=server.url, allow_writes=True)
    assert handlers == {signal.getsignal(signal.SIGTERM)}


@pytest.mark.parametrize(
    ("node", "harm"),
    [
        ({"parameters": [optional("keep_existing", FLAG)]}, "keep_existing=(?!true)"),
        ({"parameters": [optional("how", TEXT | {"enum": ["add", "nuke"]})]}, "nuke"),
        ({"parameters": [optional("force", NUMBER)]}, "force=(?!0)"),
        ({"parameters": [optional("overwrite", FLAG | {"default": True})]}, "^(?!.*overwrite=false)"),
        ({"parameters": [parameter("mode", "query", TEXT | {"enum": ["truncate", "append"]})]}, "^(?!.*mode=append)"),
        ({"body": record(if_exists=TEXT | {"enum": ["replace", "fail"]})}, "replace|enum"),
        ({"body": record(options=record(dropFirst=FLAG | {"example": True}))}, 'dropFirst":(?!false)'),
        ({"body": record(fresh=FLAG | {"description": "Deletes all other rows."})}, 'fresh":(?!false)'),
        ({"body": record(new_owner=TEXT | {"example": "acme"})}, 'owner":(?!"acme\\d{9}")'),
        ({"body": record(copy_of=TEXT, size=NUMBER)}, '"example"'),
        ({"body": record(is_default=FLAG)}, 'is_default":(?!false)'),
        ({"body": record(member_ids={"type": "array", "minItems": 1, "items": NUMBER})}, r"\[-?\d\]"),
        ({"body": record(lines={"type": "array", "minItems": 1, "items": record(stock_id=NUMBER)})}, r":-?\d\}"),
    ],
)
def test_no_write_has_a_destructive_switch_or_somebody_s_id(described, serve, node, harm):
    ids = itertools.count(5)
    server = serve(default=lambda seen: Reply({"id": next(ids)}, 201))
    outcomes(
        described({"/rows": {"post": operation("addRows", status="201", **node)}}),
        base_url=server.url,
        allow_writes=True,
    )
    whole = [sent for sent in sent_by(server) if "cut off" not in sent]
    assert whole
    assert [sent for sent in whole if re.search(harm, sent)] == []


@pytest.mark.parametrize("allow_writes", [False, True])
@pytest.mark.parametrize(
    ("path", "node", "harm"),
    [
        ("/notes/{id}/archive", operation("archiveNote", summary="Archive a note", parameters=ID), "archive"),
        ("/notes/{id}", operation("note", parameters=[*ID, optional("op", TEXT | {"enum": ["show", "purge"]})]), "op="),
        ("/notes/{id}", operation("note", parameters=[*ID, optional("remove", FLAG)]), "remove"),
        ("/inbox", operation("inbox", parameters=[parameter("action", "query", {"enum": ["clear", "view"]})]), "clear"),
        ("/inbox", operation("inbox", parameters=[optional("cmd", TEXT, example="delete")]), "delete"),
    ],
)
def test_no_get_that_writes_reaches_a_listed_item(described, serve, path, node, harm, allow_writes):
    server = serve({"/notes": [{"id": 41}]})
    file = described({"/notes": {"get": operation("listNotes")}, path: {"get": node}})
    outcomes(file, base_url=server.url, allow_writes=allow_writes)
    assert [sent for sent in sent_by(server) if harm in sent] == []


def test_a_given_value_cannot_make_a_read_write(described, serve):
    server, node = serve(), operation("inbox", parameters=[optional("action", TEXT)])
    found = outcomes(described({"/inbox": {"get": node}}), base_url=server.url, values={"action": "delete"})
    assert (found["inbox"].status, server.seen) == ("skipped", [])


def test_writes_go_only_to_the_server_that_was_named(cli, described, serve):
    other = serve(default=Reply({"id": 7}, 201))
    create = operation("addTodo", status="201")
    file = described({"/todos": {"post": create}}, servers=[{"url": other.url}])
    named = serve({"/openapi.json": json.loads(file.read_text())})
    result = cli("test", f"{named.url}/openapi.json", "--allow-writes")
    assert other.url in result.stderr
    assert "--base-url" in result.stderr
    file = described({"/todos": {"post": create | {"servers": [{"url": other.url}]}}}, servers=[{"url": named.url}])
    assert other.url in outcomes(file, allow_writes=True)["addTodo"].reason
    assert other.seen == []
    assert outcomes(file, allow_writes=True, base_url=other.url)["addTodo"].status == "passed"


def test_no_request_holds_a_host_or_a_person_that_exists(described, serve):
    body = record(
        url=TEXT | {"example": "git@real.test:a/b"},
        icon=TEXT | {"format": "uri", "maxLength": 60},
        note=TEXT | {"example": "See https://real.test/a, or write to ann@real.test."},
        host=TEXT | {"minLength": 3},
        peer=TEXT | {"format": "ipv4", "example": "10.9.8.7"},
        contact=TEXT | {"format": "email", "example": "ann@real.test"},
    )
    body["properties"]["source"] = TEXT | {"pattern": r"^https://real\.test/"}
    read = operation("listSites", parameters=[optional("near", TEXT, example="http://real.test")])
    server, ids = serve(), itertools.count(5)
    server.default = lambda seen: Reply({"id": next(ids)}, 201)
    file = described({"/sites": {"get": read, "post": operation("addSite", body=body, status="201")}})
    outcomes(file, base_url=server.url, allow_writes=True)
    sent = " ".join(sent_by(server))
    assert "real.test" not in sent
    assert "10.9.8.7" not in sent
    assert set(re.findall(r"://([\w.]+)", sent)) == {"example.invalid"}
    assert set(re.findall(r"@([\w.]*\w)", sent)) == {"example.com"}
    assert all(host.endswith(".invalid") or " " in host for host in re.findall(r'"host":"([^"]+)"', sent))


@pytest.mark.parametrize("text_format", ["uri", "hostname", "email"])
def test_samples_of_any_length_and_number_keep_to_reserved_domains(described, text_format):
    many = {"type": "array", "minItems": 3, "uniqueItems": True, "items": {"type": "string", "format": text_format}}
    body = record(many=many, long={"type": "string", "format": text_format, "minLength": 40})
    arguments = sample_arguments(contract_cases(described({"/a": {"post": operation("a", body=body)}}))[0].tool)
    texts = [*arguments["many"], arguments["long"]]
    assert [text for text in texts if not re.search(r"\.invalid(/|$)|@example\.com$", text)] == []


@pytest.mark.parametrize(
    ("path", "method", "node"),
    [
        ("/repos/migrate", "post", operation("newRepo", status="201")),
        ("/hooks", "post", operation("createHook", status="201")),
        ("/users", "post", operation("createUser", summary="Adds a user and sends a welcome.", status="201")),
        ("/jobs", "post", operation("createJob", status="201", callbacks={"done": {}})),
        ("/rows", "post", operation("importRows", summary="Replace the rows", status="201")),
        ("/preview", "get", operation("preview", parameters=[parameter("url", "query", TEXT)])),
    ],
)
def test_an_operation_that_reaches_further_is_left_out(described, serve, path, method, node):
    server = serve()
    (outcome,) = outcomes(described({path: {method: node}}), base_url=server.url, allow_writes=True).values()
    assert (outcome.status, server.seen) == ("skipped", [])


def test_a_report_replaces_only_a_report(cli, described, serve, tmp_path):
    file = described({"/a": {"get": operation("a")}}, servers=[{"url": serve().url}])
    text = file.read_text()
    (tmp_path / "pom.xml").write_text("<project/>")
    for target in (file, tmp_path, tmp_path / "none" / "report.xml", tmp_path / "pom.xml"):
        assert cli("test", file, "--junit", target).exit_code == 2
    assert file.read_text() == text
    for _ in range(2):
        assert cli("test", file, "--junit", tmp_path / "report").exit_code == 0
    report = (tmp_path / "report").read_text()
    assert cli("test", tmp_path / "gone.json", "--junit", tmp_path / "report").exit_code == 1
    assert (tmp_path / "report").read_text() == report


@pytest.mark.parametrize("is_the_same_item", [True, False])
def test_an_item_is_deleted_under_another_path_only_if_it_shows_there(described, serve, is_the_same_item):
    where = [parameter("owner", "path", TEXT), parameter("repo", "path", TEXT)]
    at_home = {"get": operation("get", parameters=where), "delete": operation("delete", parameters=where)}
    paths = {"/me/repos": {"post": operation("createRepo", body=record(name=TEXT), status="201")}}
    repos = {}

    def answer(seen):
        if seen.method == "POST":
            name = re.search(rb'"name":"(\w+)"', seen.body)
            if not name or name[1].decode() in repos:
                return Reply(status=422)
            repo = {"id": len(server.seen), "name": name[1].decode(), "owner": {"id": 1, "login": "ann"}}
            return Reply(repos.setdefault(repo["name"], repo), 201)
        name = seen.path.removeprefix("/repos/ann/")
        if name not in repos:
            return Reply(status=404)
        if seen.method == "DELETE":
            return repos.pop(name)
        return repos[name] if is_the_same_item else {"id": 1, "name": "theirs"}

    server = serve(default=answer)
    found = outcomes(described(paths | {"/repos/{owner}/{repo}": at_home}), base_url=server.url, allow_writes=True)
    assert found["delete"].status == ("passed" if is_the_same_item else "skipped")
    assert (not repos, any(seen.method == "DELETE" for seen in server.seen)) == (is_the_same_item, is_the_same_item)


def test_an_item_that_is_made_at_its_own_path_is_deleted_there(described, serve):
    name, made = [parameter("name", "path", TEXT)], {"/variables/example"}
    node = {"post": operation("addVariable", body=record(value=TEXT), parameters=name, status="201")}
    file = described({"/variables/{name}": node | {"delete": operation("drop", parameters=name)}})
    server = serve(
        default=lambda seen: (made.add if seen.method == "POST" else made.remove)(seen.path) or Reply(status=201)
    )
    assert outcomes(file, base_url=server.url, allow_writes=True)["addVariable"].left_behind == ()
    assert made == {"/variables/example"}


def test_ids_that_are_used_again_and_items_without_a_mark_are_followed():
    app, items = FastAPI(), {1: {"id": 1, "name": "example"}}

    class Item(BaseModel):
        name: str = Field(max_length=20)

    @app.post("/me/items")
    def add(item: Item):
        return items.setdefault(max(items) + 1, {"id": max(items) + 1, "name": item.name})

    @app.get("/items/{id}")
    def read(id: int):
        return items.get(id) or Response(status_code=404)

    app.delete("/items/{id}")(lambda id: items.pop(int(id)))
    found = outcomes(None, app=app, allow_writes=True).values()
    assert [(outcome.status, outcome.left_behind) for outcome in found] == [("passed", ())] * 3
    assert items == {1: {"id": 1, "name": "example"}}


def test_fields_name_only_items_of_the_run_and_no_real_telephone(described, serve):
    items = {"/projects/9": {"id": 9, "name": "ab"}, "/tasks/9": {"id": 9, "name": "ab"}}
    before, ids = copy.deepcopy(items), itertools.count(10)

    def answer(seen):
        if seen.method == "POST":
            number = next(ids)
            items[f"{seen.path}/{number}"] = made = (seen.json if seen.body.endswith(b"}") else {}) | {"id": number}
            return Reply(made, 201)
        if seen.path in ("/projects", "/tasks"):
            return [item for path, item in items.items() if path.startswith(seen.path)]
        if seen.path not in items:
            return Reply({}, 404)
        return items.pop(seen.path) if seen.method == "DELETE" else items[seen.path]

    def collection(noun, **fields):
        made, listed = operation(f"create{noun}", body=record(**fields), status="201"), operation(f"list{noun}s")
        one = {"get": operation(f"get{noun}"), "delete": operation(f"delete{noun}"), "parameters": ID}
        one["put"] = operation(f"update{noun}", body=record(id=NUMBER | {"example": 9}, **fields))
        return {f"/{noun.lower()}s": {"get": listed, "post": made}, f"/{noun.lower()}s/{{id}}": one}

    task = {"name": TEXT | {"maxLength": 2, "example": "ab"}, "project_id": NUMBER | {"example": 9}}
    task["to"] = TEXT | {"example": "+44 20 7946 0000"}
    server = serve(default=answer)
    paths = collection("Project", name=TEXT) | collection("Task", **task)
    outcomes(described(paths), base_url=server.url, allow_writes=True)
    writes = [seen for seen in server.seen if seen.method in ("POST", "PUT") and b'"project_id"' in seen.body]
    assert {seen.method for seen in writes} == {"POST", "PUT"}
    assert [seen.body for seen in writes if re.search(rb'id":9\b|"ab"|7946', seen.body)] == []
    assert items == before
