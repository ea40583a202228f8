"""What a model is shown of a reply, and how it gets the rest."""

import base64
import json
import random
import re
from decimal import Decimal

import pytest

import adapter
from adapter import Limits, acting_for
from tests.core.descriptions import FILE, INTEGER, STRING, body, describe, live, parameter, shape
from tests.servers import Reply
from tests.tools.test_paging import follow, ids, numbered

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
WRITE = describe(requestBody=body(shape(text=STRING)), summary="Create a report")


def yes(call):
    return True


def issue(number):
    links = {f"{name}_url": f"https://api.example.test/issues/{number}/{name}" for name in "abcdefgh"}
    user = {"login": f"user{number}", "id": 5, **links}
    text = {"title": f"Issue number {number}", "body": "Words and more words. " * 150}
    return {**links, "id": number, **text, "state": "open", "milestone": None, "user": user, "labels": [user, user]}


def told(tools, arguments=None):
    return json.loads(tools.dispatch("act", arguments, approve=yes))


def test_a_large_list_shows_every_item_with_less_of_each(serve):
    answer = told(live(serve(default=[issue(number) for number in range(30)]), describe()).tools)
    assert [(row["id"], row["title"], row["user"]["login"]) for row in answer["result"]] == [
        (number, f"Issue number {number}", f"user{number}") for number in range(30)
    ]
    assert "next" not in answer and "_url" not in json.dumps(answer["result"])
    assert all(words in answer["note"] for words in ("links", "Shortened: body", "_fields"))


@pytest.mark.parametrize(
    ("reply", "fields", "shown"),
    [
        ([issue(1)], ["id", "user.login"], [{"id": 1, "user": {"login": "user1"}}]),
        ([issue(1)], "id, labels[].id", [{"id": 1, "labels": [{"id": 5}, {"id": 5}]}]),
        ({"total": 1, "items": [issue(1)]}, ["id"], {"total": 1, "items": [{"id": 1}]}),
        ({"total": 1, "items": [issue(1)]}, ["items.id"], {"items": [{"id": 1}]}),
        (issue(1), ["id", "state"], {"id": 1, "state": "open"}),
        ({"data": issue(1)}, ["title"], {"data": {"title": "Issue number 1"}}),
        ([{"a.b": 1, "c": 2}], ["a.b"], [{"a.b": 1}]),
    ],
)
def test_fields_keeps_only_those_members_and_is_not_sent(serve, reply, fields, shown):
    server = serve(default=reply)
    tools = live(server, describe()).tools
    assert told(tools, {"_fields": fields}) == shown and server.seen[0].target == "/items"
    assert not tools["act"].parameters and not tools["act"].input_schema["properties"]


def test_an_unknown_field_is_answered_with_the_known_ones(serve):
    answer = told(live(serve(default=[{"id": 1, "title": "a"}]), describe()).tools, {"_fields": ["id", "name"]})
    assert answer == {"result": [{"id": 1}], "note": "Nothing here has name. The members are: id, title."}


def test_a_tool_can_have_default_fields(serve):
    rows = [{"id": 1, "a": 2}]
    tools = adapter.Toolset(live(serve(default=rows), describe()).tools["act"].with_options(fields=["id"]))
    assert told(tools) == [{"id": 1}] and told(tools, {"_fields": ["a"]}) == [{"a": 2}]
    assert told(tools, {"_fields": ["*"]}) == tools["act"]() == rows


def test_an_api_keeps_its_own_fields_parameter(serve):
    server = serve(default=[])
    told(live(server, describe(parameter("_fields"))).tools, {"_fields": "id"})
    assert server.seen[0].query == [("_fields", "id")]


@pytest.mark.parametrize("holder", [lambda text: text, lambda text: {"id": 1, "file": {"content": text}}])
def test_next_goes_through_a_long_text(serve, holder):
    text = "".join(f'line {number} "é😀\\\n' for number in range(5000))
    server = serve(default=holder(text))
    tools = live(server, describe()).tools
    parts = [part if isinstance(part, str) else part["file"]["content"] for part in follow(lambda: tools, {})]
    assert "".join(parts) == text and len(server.seen) == 1


def test_next_goes_through_a_large_map(serve):
    members = {f"key{number}": {"n": number} for number in range(4000)}
    tools = live(serve(default={"rates": members}), describe()).tools
    assert [pair for part in follow(lambda: tools, {}) for pair in part["rates"].items()] == list(members.items())


@pytest.mark.parametrize("text", ["short", "long" * 5000], ids=["small arguments", "large arguments"])
def test_next_never_repeats_a_write(serve, text):
    server = serve(default=numbered(5000))
    tools = live(server, WRITE).tools
    first = told(tools, {"text": text})
    assert json.loads(tools.dispatch("act", first["next"]["arguments"]))["result"][0]["id"] == len(first["result"]) + 1
    assert len(server.seen) == 1
    assert "no longer held" in told(live(server, WRITE).tools, first["next"]["arguments"])["error"]
    assert not server.seen


def test_a_held_reply_is_only_for_its_own_user(serve):
    plugin = live(serve(default=numbered(5000)), WRITE, credentials="ann's key")
    with acting_for("ann"):
        arguments = told(plugin.tools)["next"]["arguments"]
        assert "result" in told(plugin.with_credentials("ann's key").tools, arguments)
        assert "error" in told(plugin.with_credentials("bob's key").tools, arguments)
    with acting_for("bob"):
        assert "error" in told(plugin.tools, arguments)


def test_replies_that_are_read_in_turn_are_not_parsed_for_each_part(serve, monkeypatch):
    paged = describe(parameters=[parameter("page", "query", INTEGER)])
    tools = live(serve(default={"items": numbered(5000), "total": 10_000}), paged).tools
    answers = [told(tools), told(tools)]
    monkeypatch.setattr("adapter._tools.results.cursors.read_json", pytest.fail)
    for _ in range(2):
        start = answers[0]["result"]["items"][-1]["id"] + 1
        answers = [told(tools, answer["next"]["arguments"]) for answer in answers]
        assert [answer["result"]["items"][0]["id"] for answer in answers] == [start, start]


def test_fields_can_change_from_one_part_of_a_reply_to_the_next(serve):
    tools = live(serve(default=[{"id": n, "a": "x" * 50, "b": "y" * 50} for n in range(2000)]), describe()).tools
    following = told(tools, {"_fields": ["a"]})["next"]["arguments"]
    assert [list(told(tools, following | {"_fields": [name]})["result"][0]) for name in "aba"] == [["a"], ["b"], ["a"]]


def test_held_replies_are_bounded(serve):
    tools = live(serve(default=numbered(5000)), WRITE, limits=Limits(max_response_bytes=150_000)).tools
    nexts = [told(tools)["next"]["arguments"] for _ in range(4)]
    assert ["result" in told(tools, arguments) for arguments in nexts] == [False, False, True, True]


@pytest.mark.parametrize("change", [{"q": "other"}, {"_cursor": "http://127.0.0.1/admin"}, {"_cursor": 7}])
def test_a_cursor_goes_only_with_its_own_arguments(serve, change):
    tools = live(serve(default=numbered(5000)), describe(parameter("q"))).tools
    assert "_cursor" in told(tools, told(tools, {"q": "a"})["next"]["arguments"] | change)["error"]


def test_next_goes_through_the_tool_that_the_model_was_offered(serve):
    plugin = live(serve(default=numbered(3000)), describe())
    tools = adapter.ActionPlanner(plugin, embedder=None).as_toolset()
    assert ids(follow(lambda: tools, {"name": "act"}, "call_tool")) == list(range(1, 3001))


@pytest.mark.parametrize(
    ("reply", "facts"),
    [
        (Reply(None, 201, {"Location": "/items/7"}), {"result": None, "location": "/items/7"}),
        (Reply([1], headers={"X-Total-Count": "9"}), {"total": 9}),
        (Reply([1], 206, {"Content-Range": "items 0-0/9"}), {"total": 9}),
        (Reply({"job": 1}, 202, {"Retry-After": "5"}), {"retry_after": "5"}),
        (Reply({}, 429, {"Retry-After": "3600"}), {"status": 429, "retry_after": "3600"}),
    ],
)
def test_a_model_is_told_what_headers_say(serve, reply, facts):
    answer = told(live(serve(default=reply), describe()).tools)
    assert facts.items() <= answer.items()
    assert ("not done yet" in answer.get("note", "")) == (reply.status == 202)


def test_text_is_shown_whatever_its_type_and_a_picture_is_handed_on(serve):
    server = serve(default=Reply("a,é\n".encode(), headers={"Content-Type": "application/octet-stream"}))
    tools = live(server, describe()).tools
    assert tools.dispatch("act") == "a,é\n"
    server.default = Reply(PNG, headers={"Content-Type": "application/octet-stream"})
    (message,) = tools.dispatch_calls([{"type": "tool_use", "id": "1", "name": "act", "input": {}}])
    assert base64.b64encode(PNG).decode() in json.dumps(message) and "image/png" in json.dumps(message)


@pytest.mark.parametrize(
    ("given", "head", "content"),
    [
        (f"data:image/png;name=..%2Fa%20b.png;base64,{base64.b64encode(PNG).decode()}", ("a b.png", "image/png"), PNG),
        ("data:text/csv;name=list.csv,a,b%0A1,2", ("list.csv", "text/csv"), b"a,b\n1,2"),
    ],
    ids=["base64", "text"],
)
def test_a_model_can_give_an_upload_its_name_and_type(serve, given, head, content):
    server = serve()
    told(live(server, describe(requestBody=body(shape(scan=FILE), "multipart/form-data"))).tools, {"scan": given})
    sent = server.seen[0].body
    assert all(part.encode() in sent for part in (f'filename="{head[0]}"', head[1])) and content in sent


@pytest.mark.parametrize("given", ["/etc/notes.txt", {"path": "a"}, 7, [7]])
def test_an_upload_error_does_not_speak_of_python(serve, given):
    tools = live(serve(), describe(requestBody=body(shape(scan=FILE), "multipart/form-data"))).tools
    error = told(tools, {"scan": given})["error"]
    assert "base64" in error and not re.search(r"bytes|Upload|'rb'|dict", error)


def test_an_error_shows_the_shape_that_was_expected(serve):
    states = shape(["any_"], any_={"type": "array", "items": {"enum": ["DONE", "FAILED"]}})
    runs = shape(state={"anyOf": [states, {"type": "null"}]}, limit=INTEGER)
    answer = told(live(serve(), describe(requestBody=body(shape(runs=runs)))).tools, {"runs": {"state": "FAILED"}})
    assert answer["expected"] == ['runs.state: {any_: ["DONE"|"FAILED"]}']


@pytest.mark.parametrize(
    ("asked", "suggested"),
    [
        ("list_flow_runs", "read_flow_runs"),
        ("get_flow_run", "read_flow_run"),
        ("flow_run", "read_flow_run"),
        ("remove_flow_run", "delete_flow_run"),
        ("delte_flow_run", "delete_flow_run"),
        ("list_logs", None),
        ("create_flow_run", None),
    ],
)
def test_a_suggestion_does_the_same_kind_of_thing(asked, suggested):
    paths = {
        "/runs/{id}": {"get": {"operationId": "read_flow_run"}, "delete": {"operationId": "delete_flow_run"}},
        "/runs/filter": {"post": {"operationId": "read_flow_runs"}},
        "/runs/count": {"post": {"operationId": "count_flow_runs"}},
        "/logs": {"delete": {"operationId": "delete_logs"}},
    }
    error = json.loads(adapter.import_plugin_from_spec(describe() | {"paths": paths}).tools.dispatch(asked))["error"]
    assert re.findall(r"did you mean '(\w+)'", error) == ([suggested] if suggested else [])


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ('{"amount":1.000000000000000001}', b'{"amount":1.000000000000000001}'),
        ('{"amount":"0.12345678901234567891"}', b'{"amount":0.12345678901234567891}'),
        ('{"id":9007199254740993.0}', b'{"id":9007199254740993}'),
        ('{"id":1e23}', b'{"id":100000000000000000000000}'),
        ({"id": 9007199254740993.0}, None),
        ('{"id":1e999999999}', None),
    ],
)
def test_long_numbers_stay_exact_or_are_refused(serve, given, sent):
    server = serve(default=Reply(b"[12345678901234567.89]", headers={"Content-Type": "application/json"}))
    tools = live(server, describe(requestBody=body(shape(amount={"type": "number"}, id=INTEGER)))).tools
    answer = json.loads(tools.dispatch("act", given, approve=yes), parse_float=Decimal)
    assert [seen.body for seen in server.seen] == ([sent] if sent else [])
    assert answer == [Decimal("12345678901234567.89")] if sent else "error" in answer


def any_value(chance, depth):
    kind = chance.randrange(5 if depth else 3)
    if kind < 3:
        return [None, chance.randrange(10**6), chance.choice('a"é\n') * chance.choice([1, 30, 3000])][kind]
    members = [any_value(chance, depth - 1) for _ in range(chance.choice([0, 1, 2, 9]))]
    keys = chance.sample(["id", "name", "items", "url", "data", "k" * 300, *"abcdef"], len(members))
    return members if kind == 3 else dict(zip(keys, members, strict=True))


@pytest.mark.parametrize("limit", [150, 700, 4000])
def test_any_reply_gives_json_within_the_limit_and_next_ends(serve, limit):
    chance, server = random.Random(limit), serve()
    tools = live(server, describe(), limits=Limits(max_result_chars=limit)).tools
    for _ in range(60):
        server.default = {"a": any_value(chance, 3), "b": any_value(chance, 2)}
        assert list(follow(lambda: tools, chance.choice([{}, {"_fields": ["a"]}, {"_fields": ["id", "b.c"]}])))


def test_a_strict_model_and_one_that_sends_floats_can_follow_next(serve):
    document = describe(parameter("q"), parameter("limit", schema=INTEGER))
    tools = live(serve(default=numbered(3000)), document).tools
    first = told(tools, {"q": None, "limit": 5000, "_fields": None, "_cursor": None})
    second = told(tools, first["next"]["arguments"] | {"q": None, "limit": 5000.0, "_fields": None})
    assert second["result"][0]["id"] == len(first["result"]) + 1


def test_headers_that_quote_a_secret_are_masked(serve):
    headers = {"Location": "/a?key=s3cret-key", "Content-Disposition": "attachment; filename=s3cret-key.png"}
    tools = live(serve(default=Reply(PNG, 201, headers)), describe(), credentials="s3cret-key").tools
    answer = tools.dispatch("act")
    assert "/a?key=" in answer and "s3cret" not in answer


def test_next_goes_through_each_of_several_large_members(serve):
    reply = {"code": 1, "out": "a" * 40_000, "users": numbered(3000), "err": {"text": "b" * 9000}}
    tools = live(serve(default=reply), describe()).tools
    parts = list(follow(lambda: tools, {}))
    assert "".join(part["out"] for part in parts) == reply["out"] and ids(parts) == ids([reply])
    assert "".join(part["err"]["text"] for part in parts) == reply["err"]["text"]


def test_a_chosen_member_is_shown_whole_however_long(serve):
    rows = [{"id": number, "body": str(number) * length} for number, length in enumerate([5, 40_000, 7, 20_000])]
    tools = live(serve(default=rows), describe()).tools
    shown = [row["body"] for part in follow(lambda: tools, {"_fields": ["body"]}) for row in part]
    assert "".join(shown) == "".join(row["body"] for row in rows)


@pytest.mark.parametrize(
    ("asked", "suggested"),
    [
        ("usergetcurent", "userGetCurrent"),
        ("USERGETCURRENT", "userGetCurrent"),
        ("userGetCurent", "userGetCurrent"),
        ("usergt", "userGet"),
        ("usersetky", "userSetKey"),
        ("usergetkey", "userGet"),
    ],
)
def test_a_misspelt_name_suggests_the_nearest_spelling(asked, suggested):
    methods = {"userGet": "get", "userGetCurrent": "get", "userSetKey": "put"}
    paths = {f"/{name}": {method: {"operationId": name}} for name, method in methods.items()}
    error = json.loads(adapter.import_plugin_from_spec(describe() | {"paths": paths}).tools.dispatch(asked))["error"]
    assert f"did you mean '{suggested}'" in error
