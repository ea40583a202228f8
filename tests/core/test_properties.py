"""Seeded property tests of what we parse and serialize."""

import copy
import json
import random
from contextlib import suppress
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter import AdapterError
from adapter._tools.results.shaping import result_text
from adapter._wire.streams import ServerEvent, ServerEvents
from benchmarks.provider_rules import FORMATS, faults
from tests.core.descriptions import FILE, INTEGER, STRING, STRINGS, body, describe, offline, parameter, ref, shape, tool

TEXT = st.text(min_size=1, max_size=6) | st.text(",;=&|.%+/?# []", min_size=1, max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=80), inner, max_size=8),
)
# Each style's prefix, the delimiter between members, and the one between a key and its value.
GRAMMARS = {
    ("path", "simple", False): ("", ",", ","),
    ("path", "simple", True): ("", ",", "="),
    ("path", "label", False): (".", ",", ","),
    ("path", "matrix", False): (";v=", ",", ","),
    ("path", "matrix", True): (";", ";", "="),
    ("query", "form", False): ("?v=", ",", ","),
    ("query", "form", True): ("?", "&", "="),
    ("cookie", "form", False): ("v=", ",", ","),
}


@pytest.mark.parametrize("grammar", GRAMMARS, ids=str)
def test_a_serialized_object_parses_back(grammar):
    (where, style, explode), (prefix, delimiter, equals) = grammar, GRAMMARS[grammar]
    act = tool(parameter("v", where, {}, style=style, explode=explode), path="/-{v}" if where == "path" else "/-")

    @given(st.dictionaries(TEXT, TEXT, min_size=1, max_size=4))
    def parses_back(value):
        try:
            request = act.request(v=value)
        except AdapterError:
            assert where == "path" and "." in str(value)
            return
        written = request.headers["Cookie"] if where == "cookie" else request.url.raw_path.decode()[2:]
        assert written.startswith(prefix)
        pieces = [unquote(piece) for piece in written[len(prefix) :].replace(equals, delimiter).split(delimiter)]
        assert dict(zip(pieces[::2], pieces[1::2], strict=True)) == value

    parses_back()


def test_arrays_forms_and_json_parse_back():
    declared = [
        parameter("each", schema=STRINGS),
        {"name": "whole", "in": "query", "content": {"application/json": {}}},
    ]
    act = tool(*declared, requestBody=body(shape(items=STRINGS), "application/x-www-form-urlencoded"))

    @given(st.lists(TEXT, max_size=4), JSON)
    def parses_back(items, value):
        request = act.request(each=items, whole=[value], items=items)
        assert request.url.params.get_list("each") == items == [text for _, text in parse_qsl(request.content.decode())]
        assert json.loads(request.url.params["whole"]) == [value]

    parses_back()


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r"))),
    st.integers(1, 9),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_events_parse_back_however_the_stream_is_cut(texts, size, newline):
    stream = "".join(
        "".join(f"data: {line}{newline}" for line in text.split("\n")) + newline for text in texts
    ).encode()
    events = ServerEvents()
    read = [event for start in range(0, len(stream), size) for event in events.feed(stream[start : start + size])]
    assert read == list(map(ServerEvent, texts))


@given(JSON, st.integers(150, 1500))
def test_a_result_is_whole_or_valid_json_within_the_limit(value, limit):
    text = result_text([value] * 9, limit)
    assert len(text) <= limit and (json.loads(text) == [value] * 9 or "note" in json.loads(text))


RICH = describe(
    parameter("id", "path", {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "default": 1}),
    parameter("f", schema=ref("Pet"), style="deepObject", explode=True),
    {"$ref": "#/components/parameters/Trace"},
    path="/items/{id}",
    tags=["a"],
    summary="Act.",
    security=[{"key": []}, {"login": ["read"]}],
    requestBody=body({"allOf": [ref("Pet"), shape(["n"], n={"enum": [1], "nullable": True, "example": 1})]}),
    responses={"200": {"content": {"application/json": {"schema": ref("Pet")}}}},
    top={
        "servers": [{"url": "https://{host}/v1", "variables": {"host": {"default": "api.example.test"}}}],
        "components": {
            "parameters": {"Trace": {"name": "X-Trace", "in": "header", "content": {"text/plain": {"schema": STRING}}}},
            "schemas": {
                "Pet": shape(name={"type": "string", "pattern": "^a", "maxLength": 9}, kin={"items": ref("Pet")})
                | {"oneOf": [{"required": ["name"]}, {"not": {"const": 1}}], "additionalProperties": False}
            },
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "query", "name": "key"},
                "login": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
            },
        },
    },
)
RICH["paths"]["/files"] = {
    "put": {
        "requestBody": body(
            shape(name=FILE, n=INTEGER), "multipart/form-data", encoding={"n": {"contentType": "a/b", "style": "form"}}
        )
    },
    "post": {
        "consumes": ["a/b"],
        "parameters": [{"name": "n", "in": "formData", "type": "array", "collectionFormat": "csv"}],
    },
    "additionalOperations": {"COPY": {"parameters": [{"name": "b", "in": "body", "schema": ref("Pet")}]}},
}
JUNK = [None, True, False, 0, -1, 1.5, 10**30, "", "x", "é\n{", "#/", "http://[", [], [None], [[]], ["x"], [{}], {}]
JUNK += [
    {"$ref": "#"},
    {"$ref": 1},
    {"$ref": "#/paths"},
    {"$ref": "other.json"},
    {"type": "array"},
    {"x": None},
    ref("Pet"),
]


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def use_damaged(seed):
    chance, document = random.Random(seed), copy.deepcopy(json.loads(json.dumps(RICH)))
    for _ in range(chance.randint(1, 4)):
        node, key = chance.choice(list(places(document)))
        if chance.random() < 0.25:
            del node[key]
        else:
            node[key] = copy.deepcopy(chance.choice(JUNK))
    try:
        plugin = offline(document, credentials={"Authorization": "token"})
    except AdapterError:
        return 0
    assert all(problem.message for problem in plugin.problems)
    assert [
        fault for define in FORMATS.values() for definition in define(plugin.tools) for fault in faults(definition)
    ] == []
    for act in plugin.tools:
        assert act.__doc__ and act.__signature__ is not None and act.input_schema and act.output_schema != []
        for value in (1, "a", {"name": "a"}, [1], None):
            arguments = {parameter.name: value for parameter in act.parameters}
            plugin.tools.dispatch(act.name, arguments, approve=lambda call: True)
            with suppress(AdapterError):
                act.with_options(validate=False).request(**arguments)
    return 1


def test_a_damaged_description_gives_tools_or_an_adapter_error():
    assert sum(map(use_damaged, range(400))) > 350
