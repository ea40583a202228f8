"""Wrappers, the log of calls, and the options that change what a tool takes."""

import asyncio
import inspect
import json
import logging

import pytest

import adapter
from adapter import ArgumentError, ConsentRequired, NeedsEventLoop, Plugin, acting_for
from tests.core.descriptions import INTEGER, STRING, body, describe, live, parameter, shape
from tests.servers import Reply
from tests.tools.test_paging import follow, ids, numbered, paged


def caching():
    cache = {}

    def cached(call, proceed):
        if str(call) not in cache:
            cache[str(call)] = proceed()
        return cache[str(call)]

    return cached


@pytest.mark.parametrize("style", ["link_that_is_opaque", "token_in_query"])
def test_a_cache_keeps_each_page_apart(serve, run, style):
    server, tools = paged(serve, style, numbered(5), 2)
    tools = tools.wrap(caching())
    assert run(tools["act"], "items") == run(tools["act"], "items") == numbered(5)
    assert ids(follow(lambda: tools, {})) == [1, 2, 3, 4, 5] and len(server.seen) == 3


def test_a_cached_reply_is_still_masked_for_a_model(serve):
    tools = live(serve(default={"key": "s3cret-key"}), describe(), credentials="s3cret-key").tools.wrap(caching())
    assert tools["act"]() == {"key": "s3cret-key"} and "s3cret" not in tools.dispatch("act")


def test_a_wrapper_runs_after_consent_and_cannot_change_the_call(serve, run):
    seen, server = [], serve()

    def meddling(call, proceed):
        seen.append(str(call))
        call.arguments["text"] = "other"
        return proceed()

    tools = live(server, describe(requestBody=body(shape(text=STRING)))).tools.wrap(meddling)
    run(tools, "dispatch", "act", {"text": "no"}, approve=lambda call: False)
    run(tools, "dispatch", "act", {"text": "yes"}, approve=lambda call: True)
    assert seen == ["act(text='yes')"] and [each.json for each in server.seen] == [{"text": "yes"}]


def test_an_async_wrapper_wraps_a_function():
    def add(a: int, b: int) -> int:
        return a + b

    async def doubled(call, proceed):
        return adapter.Response(200, 2 * (await proceed()).body, [])

    tool = Plugin.from_functions("sums", [add]).tools.wrap(doubled)["add"]
    assert asyncio.run(tool.acall(a=1, b=2)) == 6
    with pytest.raises(NeedsEventLoop):
        tool(a=1, b=2)


def test_a_function_has_the_methods_of_any_tool():
    def count(to: int) -> list[int]:
        return list(range(to))

    tool = Plugin.from_functions("numbers", [count]).tools["count"]
    assert (tool.send(to=2).body, list(tool.pages(to=2)), list(tool.items(to=2))) == ([0, 1], [[0, 1]], [0, 1])
    with pytest.raises(ArgumentError, match="calls no API"):
        tool.with_options(timeout=1)


def test_each_call_of_a_model_is_logged_without_its_values(serve, caplog):
    caplog.set_level(logging.INFO, "adapter.calls")
    server = serve(default=lambda seen: Reply({}, 500 if ("action", "add") in seen.query else 200))
    tools = live(server, describe(parameter("action"), parameter("q"))).tools
    tools["act"]()
    with acting_for("ann"):
        tools.dispatch("act", {"q": "private"})
        tools.dispatch("act", {"action": "add"}, approve=lambda call: True)
        tools.dispatch("act", {"action": "add"}, approve=lambda call: False)
        tools.dispatch("act\nforged", {})
        with pytest.raises(ConsentRequired):
            tools.dispatch("act", {"action": "add"})
    calls = [record.call for record in caplog.records if record.name == "adapter.calls"]
    assert [(call["who"], call["decision"], call["status"]) for call in calls] == [
        ("ann", "allowed", 200),
        ("ann", "approved", 500),
        ("ann", "declined", None),
        ("ann", "invalid", None),
        ("ann", "asked", None),
    ]
    assert "private" not in caplog.text and "\nforged" not in caplog.text and calls[0]["seconds"] > 0


OPEN = describe(requestBody=body(shape(tenant=STRING) | {"additionalProperties": INTEGER}))


def test_an_open_body_takes_further_fields(serve):
    server = serve()
    tools = live(server, OPEN).tools
    tools["act"](age=3)
    tools.dispatch("act", {"age": "4", "_fields": ["ok"]}, approve=lambda call: True)
    assert [seen.json for seen in server.seen] == [{"age": 3}, {"age": 4}]
    assert "**fields" in str(inspect.signature(tools["act"]))
    with pytest.raises(ArgumentError, match="age"):
        tools["act"](age="old")


@pytest.mark.parametrize("name", ["tenant", "Tenant"])
def test_a_further_field_cannot_stand_for_a_bound_one(serve, name):
    tools = live(serve(), OPEN).tools.bind(tenant="acme")
    assert "not an argument" in json.loads(tools.dispatch("act", {name: 1}, approve=lambda call: True))["error"]


def test_a_name_that_is_bound_in_a_set_stays_out_of_its_open_bodies(serve):
    other = live(serve(), describe(parameter("owner"))).tools["act"].renamed("other")
    tools = adapter.Toolset(live(serve(), OPEN), other).bind(owner="ann")
    assert tools["act"].check({"age": 1}) == {"age": 1}
    with pytest.raises(ArgumentError):
        tools["act"](owner=2)


def test_the_user_can_say_that_a_path_value_has_slashes(serve):
    server = serve()
    tool = live(server, describe(parameter("file-path", "path"), path="/files/{file-path}")).tools["act"]
    tool.with_options(slashes=["file-path"])(file_path="a/b c")
    tool(file_path="a/b c")
    assert [seen.path for seen in server.seen] == ["/files/a/b%20c", "/files/a%2Fb%20c"]
    with pytest.raises(ArgumentError, match="no path argument"):
        tool.with_options(slashes=["path"])


def test_a_deprecated_tool_says_so_and_can_be_filtered(serve):
    tools = live(serve(), describe(deprecated=True, summary="List items")).tools
    assert tools["act"].description == "Deprecated. List items"
    assert (len(tools.filter(deprecated=False)), len(tools.filter(deprecated=True))) == (0, 1)


def test_a_misspelt_name_in_a_filter_is_refused():
    tools = adapter.import_plugin_from_spec(describe(operationId="issueEditIssue")).tools
    with pytest.raises(ArgumentError, match="did you mean 'issueEditIssue'"):
        tools.filter(["issueEditIsue"])
    assert not tools.filter("somethingElse")
