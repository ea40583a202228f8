import asyncio
import json

import httpx
import pytest

from adapter import AdapterError, ArgumentError, ConsentRequired, Toolset
from tests.core.descriptions import FILE, INTEGER, STRING, STRINGS, body, describe, offline, parameter, ref, shape

FORM = "application/x-www-form-urlencoded"


def allow(call):
    return True


def writer(answer=None):
    schema = shape(["text"], text=STRING, tags=STRINGS)
    return offline(describe(parameter("tenant"), requestBody=body(schema)), answer)


@pytest.mark.parametrize(
    ("schema", "given", "sent"),
    [
        (INTEGER, "5", 5),
        (INTEGER, 5.0, 5),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "boolean"}, "False", False),
        (STRING, 12345, "12345"),
        ({"type": ["integer", "string"]}, "5", "5"),
        ({"enum": ["Open", "Closed"]}, "open", "Open"),
        (STRINGS, '["a"]', ["a"]),
        (STRINGS, "a", ["a"]),
        (shape(n=INTEGER), '{"n": "1"}', {"n": 1}),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "5", 5),
        ({"anyOf": [INTEGER, {"type": "null"}]}, None, None),
        (INTEGER, "5.5", ...),
        (INTEGER, True, ...),
        (INTEGER, "007", ...),
        (STRING, 1.50, ...),
        (STRINGS, "a,b", ...),
        ({"type": "boolean"}, "maybe", ...),
    ],
)
def test_only_harmless_slips_are_mended(schema, given, sent):
    plugin = offline(describe(requestBody=body(shape(**{"x-value": schema}))))
    told = json.loads(plugin.tools.dispatch("act", json.dumps({"x-value": given}), approve=allow))
    if sent is ...:
        assert "x_value" in told["error"] and not plugin.sent
    else:
        assert plugin.sent[0].content == json.dumps({"x-value": sent}, separators=(",", ":")).encode()


def test_a_model_s_file_is_base64_and_never_a_path():
    plugin = offline(describe(requestBody=body(FILE, "application/pdf")))
    assert "base64" in plugin.tools.dispatch("act", {"body": "/etc/hosts.txt"}, approve=allow)
    plugin.tools.dispatch("act", {"body": "AP8="}, approve=allow)
    assert [request.content for request in plugin.sent] == [b"\x00\xff"]


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("acts", {}, "did you mean 'act'"),
        ("act", '{"text": ', "not valid JSON"),
        ("act", "[1]", "JSON object"),
        ("act", "", "text: is required"),
        ("act", {"text": "a", "tags": [{}]}, "tags[0]"),
        ("act", {"text": "a"}, "too short"),
    ],
)
def test_an_error_is_text_that_lets_the_model_correct_itself(run, name, arguments, said):
    tools = writer(lambda request: httpx.Response(422, json={"detail": "too short"})).tools
    told = run(tools, "dispatch", name, arguments, approve=allow)
    assert said in told and "error" in json.loads(told)


@pytest.mark.parametrize("answer", [False, None, "y", 1, [True]])
def test_only_true_itself_is_consent(run, answer):
    plugin = writer()
    assert "declined" in run(plugin.tools, "dispatch", "act", {"text": "a"}, approve=lambda call: answer)
    assert not plugin.sent


def test_with_no_approve_a_write_raises_and_a_read_runs(run):
    plugin = writer()
    with pytest.raises(ConsentRequired) as caught:
        run(plugin.tools, "dispatch", "act", {"text": "a\x1b[2K"})
    assert str(caught.value.call) == r"act(text='a\x1b[2K')" and not plugin.sent
    assert run(offline(describe()).tools, "dispatch", "act", None) == '{"ok":true}'


def test_an_async_approve_is_awaited_by_the_async_twin_and_rejected_by_the_sync_one():
    async def approve(call):
        return True

    plugin = writer()
    with pytest.raises(AdapterError, match="async"):
        plugin.tools.dispatch("act", {"text": "a"}, approve=approve)
    asyncio.run(plugin.tools.adispatch("act", {"text": "b"}, approve=approve))
    assert [request.content for request in plugin.sent] == [b'{"text":"b"}']


def test_the_call_that_was_approved_is_the_call_that_runs():
    plugin, arguments = writer(), {"text": "a", "tags": ["shown"]}

    def meddle(call):
        assert '"tags":["shown"]' in call.preview()
        arguments["tags"].append("later")
        call.arguments["tags"].append("later")
        return True

    plugin.tools.dispatch("act", arguments, approve=meddle)
    assert json.loads(plugin.sent[0].content)["tags"] == ["shown"]


@pytest.mark.parametrize(
    "value",
    [
        {"items": [{"id": n, "text": "é\n" * 50} for n in range(9000)], "next": "page2"},
        [["x" * 10**5] * 3] * 3,
        {str(n): n for n in range(10**5)},
        '"\\' * 10**5,
    ],
    ids=["a page", "long texts", "many keys", "one text"],
)
def test_a_long_result_is_cut_to_valid_json_that_says_so(value):
    told = offline(describe(), lambda request: httpx.Response(200, json=value)).tools.dispatch("act", {})
    assert 8000 < len(told) <= 16_000 and "left out" in json.loads(told)["note"]
    if "next" in value:
        assert json.loads(told)["result"]["next"] == "page2"


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        (
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "act", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "1", "content": "[7]"},
        ),
        (
            [{"type": "reasoning"}, {"type": "function_call", "call_id": "1", "name": "act", "arguments": "{}"}],
            {"type": "function_call_output", "call_id": "1", "output": "[7]"},
        ),
        (
            [{"type": "text", "text": "Hm."}, {"type": "tool_use", "id": "1", "name": "act", "input": {}}],
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "1", "content": "[7]", "is_error": False}],
            },
        ),
        (
            {"role": "model", "parts": [{"function_call": {"name": "act", "args": {}}}]},
            {"role": "user", "parts": [{"function_response": {"name": "act", "response": {"output": "[7]"}}}]},
        ),
    ],
)
def test_each_sdk_s_calls_get_its_own_reply_messages(run, asked, answered):
    assert run(offline(describe(), lambda request: httpx.Response(200, json=[7])).tools, "dispatch_calls", asked) == [
        answered
    ]


def test_a_batch_that_needs_consent_runs_nothing():
    reader = offline(describe(), name="reader")
    calls = [
        {"type": "tool_use", "id": "1", "name": "reader_act"},
        {"type": "tool_use", "name": "Items_act", "input": {"text": ""}},
    ]
    with pytest.raises(ConsentRequired):
        Toolset(reader, writer()).dispatch_calls(calls)
    assert not reader.sent


def test_what_is_bound_is_sent_and_a_model_neither_sees_nor_sets_it():
    schema = shape(["tenant-id"], **{"tenant-id": STRING}, text=STRING)
    plugin = offline(describe(parameter("tenant-id", "path"), path="/{tenant-id}", requestBody=body(schema)))
    tools = plugin.bind(tenant_id="acme").tools
    assert "tenant" not in json.dumps(tools.to_openai()[0]["function"]["parameters"])
    for name in ("tenant_id", "tenant-id", "tenant_id_body"):
        assert "acme" not in tools.dispatch("act", {name: "other"}, approve=allow)
    tools.dispatch("act", {"text": "a"}, approve=allow)
    assert [(r.url.path, json.loads(r.content)) for r in plugin.sent] == [("/acme", {"text": "a", "tenant-id": "acme"})]
    for wrong in ({"tenant": "acme"}, {"tenant_id": 1}):
        with pytest.raises(ArgumentError, match="tenant_id"):
            plugin.bind(**wrong)


def test_filter_rename_describe_and_merge():
    paths = {
        "/pets": {
            "get": {"operationId": "listPets", "tags": ["pets"]},
            "post": {"operationId": "addPet", "tags": ["pets"]},
        },
        "/shops/{id}": {"get": {"operationId": "getShop"}},
    }
    first, second = (offline({"openapi": "3.0.0", "paths": paths}, name=name) for name in ("My zoo", "other"))
    tools = first.tools
    assert tools.filter("*Pet*", method="get").names == tools.filter(tag="pets", exclude="add*").names == ["listPets"]
    assert tools.filter(path="/shops/{id}").names == tools.filter(lambda tool: not tool.tags).names == ["getShop"]
    changed = tools.rename({"addPet": "adopt"}).describe({"adopt": "Take one home."})
    assert (changed["adopt"].description, tools["addPet"].description) == ("Take one home.", "POST /pets")
    for names in ({"addPet": "listPets"}, {"addPet": "not valid"}, {"absent": "x"}):
        with pytest.raises(ArgumentError):
            tools.rename(names)
    merged = Toolset(first, second.tools["getShop"], first)
    assert merged.names == ["listPets", "addPet", "My_zoo_getShop", "other_getShop"]
    merged.dispatch("other_getShop", {"id": 1})
    assert (len(first.sent), len(second.sent)) == (0, 1)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        (
            {"requestBody": body(shape(tenant=STRING, o={}), FORM, encoding={"o": {"explode": True}})},
            {"o": {"tenant": "x"}},
        ),
        ({"requestBody": body(shape(tenant=STRING, o={}) | {"not": {"required": ["o"]}})}, {"o": 1}),
        (
            {"parameters": [parameter("f[tenant]"), parameter("f", schema={}, style="deepObject")]},
            {"f": {"tenant": "x"}},
        ),
    ],
)
def test_a_bound_value_is_neither_overridden_nor_quoted(operation, arguments):
    plugin = offline(describe(**operation))
    name = next(p.name for p in plugin.tools["act"].parameters if "tenant" in p.name)
    told = plugin.bind(**{name: "acme"}).tools.dispatch("act", arguments, approve=allow)
    assert "error" in told and "acme" not in told and not plugin.sent


def test_strict_mode_s_null_is_dropped_within_a_choice_of_open_objects():
    plugin = offline(describe(requestBody=body({"oneOf": [shape(card=STRING, cvc=STRING), shape(iban=STRING)]})))
    plugin.tools.dispatch("act", {"body": {"card": "1", "cvc": None}}, approve=allow)
    assert plugin.sent[0].content == b'{"card":"1"}'


def test_a_fault_deep_in_a_recursive_choice_is_found_at_once():
    groups = {name: shape([name], **{name: {"type": "array", "items": ref("Filter")}}) for name in ("all", "any")}
    schemas = {"Filter": {"oneOf": [ref("all"), ref("any"), shape(["n"], n=INTEGER)]}, **groups}
    value = {"n": "many"}
    for _ in range(30):
        value = {"all": [value]}
    with pytest.raises(ArgumentError, match=r"all\[0\].* fits none"):
        offline(describe(requestBody=body(ref("Filter")), schemas=schemas)).functions.act(body=value)


def test_a_model_is_told_when_more_pages_follow():
    plugin = offline(describe(), lambda request: httpx.Response(200, json=[1], headers={"Link": "<?p=2>; rel=next"}))
    told = json.loads(plugin.tools.dispatch("act", {}))
    assert told["result"] == [1] and "more follow" in told["note"] and told["next"]["tool"] == "act"
