import copy
import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapter import Limits
from adapter._tools.definitions.unfolded import unfolded_arguments
from benchmarks.provider_rules import FORMATS, faults
from tests.core.descriptions import FILE, INTEGER, STRING, STRINGS, body, describe, offline, parameter, ref, shape

WORDY = {"type": "string", "description": "Many words, 多くの言葉. " * 20}
AWKWARD = {
    "bare array and object": shape(a={"type": "array"}, b={"type": "object"}, c={}),
    "recursion": shape(tree=ref("Tree")),
    "a choice of shapes": {"oneOf": [shape(["a"], a=STRING), STRINGS]},
    "odd names": shape(**{"page[size]": INTEGER, "Date<": STRING, "名前": STRING, "x" * 99: STRING}),
    "numbers in an enum": shape(n={"type": ["integer", "null"], "enum": [1, 2]}, k={"const": "k"}),
    "many fields": shape(["f900"], **{f"f{n}": WORDY for n in range(3000)}),
    "a huge enum": shape(zone={"type": "string", "enum": [f"Zone/{n}" for n in range(9000)]}),
    "wide and deep": shape(a=shape(**{f"f{n}": shape(x=WORDY, y=shape(z=WORDY)) for n in range(80)})),
    "a map": {"type": "object", "additionalProperties": INTEGER, "propertyNames": {"maxLength": 3}},
}


def plugin_for(schema, *parameters, **options):
    schemas = {"Tree": shape(["name"], name=WORDY, shoots={"type": "array", "items": ref("Tree")})}
    return offline(
        describe(*parameters, requestBody=body(schema), schemas=schemas, summary="長い説明" * 900), **options
    )


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize("schema", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("limit", [16 * 1024, 2000])
def test_every_definition_meets_its_provider_s_rules(provider, schema, limit):
    [definition] = FORMATS[provider](plugin_for(schema, limits=Limits(max_definition_bytes=limit)).tools)
    assert list(faults(definition, limit)) == []


def test_the_shape_of_each_provider():
    sort = parameter("sort", schema={"type": "string", "enum": ["new"]}, description="The order.", required=True)
    tools = offline(describe(sort, summary="List.", description="All of them.", responses={"204": {}})).tools
    named = {"name": "act", "description": "List.\n\nAll of them."}
    schema = shape(["sort"], sort={"type": "string", "enum": ["new"], "description": "The order."})
    assert tools.to_openai() == [{"type": "function", "function": named | {"parameters": schema, "strict": False}}]
    assert tools.to_openai_responses() == [{"type": "function", **named, "parameters": schema, "strict": False}]
    assert tools.to_anthropic() == [named | {"input_schema": schema}]
    assert tools.to_gemini() == [named | {"parameters_json_schema": schema}]
    assert tools.to_gemini_interactions() == [{"type": "function", **named, "parameters": schema}]


def test_folding_keeps_what_is_required_and_the_full_schema_still_validates():
    plugin = plugin_for(
        AWKWARD["many fields"] | {"properties": AWKWARD["many fields"]["properties"] | {"f2999": INTEGER}}
    )
    shown = plugin.tools.to_anthropic()[0]["input_schema"]
    assert shown["required"] == ["f900"] and "f900" in shown["properties"] and "not shown" in shown["description"]
    assert "f2999" in plugin.tools.dispatch("act", {"f900": "", "f2999": "many"}, approve=lambda call: True)
    assert not plugin.sent


def test_a_recursive_schema_is_shown_a_few_levels_deep_and_accepts_any_depth():
    shown = plugin_for(AWKWARD["recursion"]).tools.to_anthropic()[0]["input_schema"]
    assert shown["properties"]["tree"]["properties"]["shoots"]["items"]["properties"]["name"] == WORDY
    tree = {"name": "leaf"}
    for _ in range(9):
        tree = {"name": "branch", "shoots": [tree]}
    assert jsonschema_rs.is_valid(shown, {"tree": tree})


def test_strict_mode_s_null_means_left_out_at_every_depth():
    lines = {"type": "array", "items": shape(["sku"], sku=STRING, size={"enum": ["s", "m"]})}
    plugin = plugin_for(
        shape(note=STRING, lines=lines, pay={"anyOf": [shape(card=STRING, cvv=STRING), INTEGER]}), parameter("q")
    )
    function = plugin.tools.to_openai(strict=True)[0]["function"]
    arguments = {"q": None, "note": None, "lines": [{"sku": "a", "size": None}], "pay": {"card": "1", "cvv": None}}
    arguments |= {"_fields": None, "_cursor": None}
    assert function["strict"] and jsonschema_rs.is_valid(function["parameters"], arguments)
    plugin.tools.dispatch("act", arguments, approve=lambda call: True)
    assert (plugin.sent[0].url.query, json.loads(plugin.sent[0].content)) == (
        b"",
        {"lines": [{"sku": "a"}], "pay": {"card": "1"}},
    )


@pytest.mark.parametrize(
    "schema", [AWKWARD["a map"], AWKWARD["recursion"], shape(due={"type": "string", "nullable": True})]
)
def test_a_tool_that_cannot_be_strict_is_sent_whole_and_not_strict(schema):
    tools = plugin_for(schema).tools
    assert tools.to_openai(strict=True) == tools.to_openai()


def test_a_model_is_told_that_a_file_is_base64():
    tools = offline(describe(requestBody=body(shape(photo=FILE), "multipart/form-data"))).tools
    assert "base64" in tools.to_anthropic()[0]["input_schema"]["properties"]["photo"]["description"]


def test_changing_a_definition_changes_nothing_else():
    tools = plugin_for(shape(["tree"], tree=ref("Tree"), kind={"enum": ["a"]})).tools

    def ruin(node):
        for member in list(node.values() if isinstance(node, dict) else node):
            if isinstance(member, dict | list):
                ruin(member)
        node.clear()

    for make in (*FORMATS.values(), lambda tools: tools["act"].input_schema):
        before = copy.deepcopy(make(tools))
        ruin(make(tools))
        assert make(tools) == before


def shown(schema, provider="openai", **options):
    """The schemas of the arguments that a body of this schema gives."""
    [definition] = FORMATS[provider](plugin_for(schema, **options).tools)
    named = definition.get("function", definition)
    return next(named[key] for key in named if key.startswith(("parameters", "input_schema")))["properties"]


@pytest.mark.parametrize("provider", ["openai", "responses strict", "gemini"])
@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (STRING | {"pattern": "[A-Z]+"}, "[A-Z]+"),
        (STRING | {"pattern": r"^(?!\.)[\w.]+$"}, r"^(?!\.)[\w.]+$"),
        (STRING | {"pattern": r"^\d{5}$"}, r"^\d{5}$"),
        (STRING | {"pattern": "^a|b$"}, "^a|b$"),
        (STRING | {"maxLength": 65536}, "At most 65536 characters"),
        (INTEGER | {"maximum": 2**63 - 1}, "At most 9223372036854775807"),
        (STRINGS | {"minItems": 5, "maxItems": 2}, "At most 2 items"),
    ],
)
def test_what_a_provider_cannot_take_is_said_in_words(provider, schema, words):
    for place in (shape(["a"], a=schema), shape(["a"], a={"allOf": [schema], "description": "Its own words"})):
        assert words in shown(place, provider)["a"]["description"]
    nested = shown(shape(["a"], a=shape(["b"], b=schema)), provider)["a"]["properties"]["b"]
    assert words in nested["description"]
    assert shown(shape(a=schema), "anthropic")["a"] == schema


def test_a_constraint_in_words_survives_a_references_description_and_is_still_checked():
    field = ref("Code") | {"description": "The country"}
    description = describe(requestBody=body(shape(code=field)), schemas={"Code": STRING | {"pattern": "[A-Z]"}})
    plugin = offline(description)
    code = plugin.tools.to_openai()[0]["function"]["parameters"]["properties"]["code"]
    assert code == STRING | {"description": "The country. Must match the regular expression [A-Z]"}
    assert "error" in plugin.tools.dispatch("act", {"code": "x"}, approve=lambda call: True)
    assert plugin.tools["act"].input_schema["properties"]["code"]["pattern"] == "[A-Z]"


def test_a_simple_pattern_and_small_bounds_stay_keywords():
    fields = {"a": STRING | {"pattern": "^[A-Z]{2}-(on|off)$", "maxLength": 80}, "b": INTEGER | {"maximum": 2**31 - 1}}
    assert shown(shape(**fields)).items() >= fields.items()


@pytest.mark.parametrize("provider", FORMATS)
def test_a_free_form_object_and_a_map_can_be_filled(provider):
    fields = shown(shape(free={"type": "object"}, counts=AWKWARD["a map"]), provider)
    assert (fields["free"]["additionalProperties"], fields["counts"]["additionalProperties"]) == (True, INTEGER)


@pytest.mark.parametrize("provider", FORMATS)
def test_a_folded_object_says_so_and_can_be_filled(provider):
    wide = shape(**{f"f{n}": shape(x=WORDY, y=WORDY) for n in range(300)})
    folded = shown(shape(filter=wide | {"additionalProperties": False}, limit=INTEGER), provider)["filter"]
    assert folded["description"].startswith("Folded. Members: f0, f1,")
    assert jsonschema_rs.is_valid(folded, {"f7": {"x": "a"}}) and folded["additionalProperties"] is True


def test_the_branches_of_a_folded_choice_keep_what_tells_them_apart():
    pets = [shape(kind=STRING | {"enum": [kind]}, **{f"f{n}": WORDY for n in range(400)}) for kind in ("cat", "dog")]
    branches = shown(shape(pet={"anyOf": pets}), limits=Limits(max_definition_bytes=4000))["pet"]["anyOf"]
    assert [branch["properties"]["kind"]["enum"] for branch in branches] == [["cat"], ["dog"]]


def or_null(*schemas, **notes):
    return {"anyOf": [*schemas, {"type": "null"}], **notes}


NULLABLE = shape(
    due_date=or_null(STRING, title="Due Date"),
    state=or_null(STRING | {"enum": ["open"]}),
    either=or_null(STRING, INTEGER),
    tree=or_null(ref("Tree"), description="The root."),
    inner=shape(sub_total=or_null(INTEGER, title="Sub Total"), note=or_null({})),
)


@pytest.mark.parametrize("provider", FORMATS)
def test_null_and_titles_that_repeat_a_name_cost_no_branch(provider):
    text = json.dumps(shown(NULLABLE, provider))
    assert '{"type": "null"}' not in text and "Due Date" not in text and "Sub Total" not in text


def test_null_can_still_be_sent_where_it_could_before():
    schema = shape(**shown(NULLABLE))
    nulls = {"due_date": None, "state": None, "either": None, "tree": None, "inner": {"sub_total": None, "note": None}}
    assert jsonschema_rs.is_valid(schema, nulls) and not jsonschema_rs.is_valid(schema, {"state": "shut"})
    patch = describe(requestBody=body(shape(due=or_null(STRING))))
    [item] = patch["paths"].values()
    item["patch"] = item.pop("post")
    assert jsonschema_rs.is_valid(offline(patch).tools.to_gemini()[0]["parameters_json_schema"], {"due": None})


def test_further_fields_of_a_body_are_declared():
    [definition] = plugin_for(shape(name=STRING) | {"additionalProperties": INTEGER}).tools.to_openai(strict=True)
    function = definition["function"]
    assert (function["parameters"]["additionalProperties"], function["strict"]) == (INTEGER, False)


def test_unfolded_arguments_hide_nothing():
    tool = plugin_for(shape(tree=or_null(ref("Tree")), **AWKWARD["wide and deep"]["properties"])).tools["act"]
    schema = unfolded_arguments(tool, descriptions=False)
    assert "Folded" not in json.dumps(schema) and "Many words" not in json.dumps(schema)
    assert jsonschema_rs.is_valid(schema, {"tree": None, "a": {"f79": {"y": {"z": "deep"}}}})
    assert not jsonschema_rs.is_valid(schema, {"a": {"f79": {"y": {"z": 1}}}})
    tree = {"name": 1}
    for _ in range(9):
        tree = {"name": "branch", "shoots": [tree]}
    assert not jsonschema_rs.is_valid(schema, {"tree": tree})


def test_gemini_is_shown_the_subtypes_of_a_discriminator():
    schemas = {
        "Pet": shape(["kind"], kind=STRING) | {"discriminator": {"propertyName": "kind"}},
        "Cat": {"allOf": [ref("Pet"), shape(lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet"), shape(tricks=STRINGS)]},
    }
    tools = offline(describe(requestBody=body(shape(pet=ref("Pet"))), schemas=schemas)).tools
    pet = tools.to_gemini()[0]["parameters_json_schema"]["properties"]["pet"]
    assert [list(branch["properties"]) for branch in pet["anyOf"]] == [["kind", "lives"], ["kind", "tricks"]]


@pytest.mark.parametrize("provider", FORMATS)
def test_our_own_arguments_are_never_folded_away(provider):
    assert {"_fields", "_cursor"} <= shown(AWKWARD["many fields"], provider).keys()


LEAVES = [
    ({}, 1),
    (STRING | {"pattern": "b+", "maxLength": 900}, "abc"),
    (STRING | {"enum": ["a", "b"]}, "b"),
    ({"const": 7}, 7),
    (INTEGER | {"minimum": -(2**63)}, 3),
    ({"type": "object"}, {"any": [1]}),
    (WORDY, "words"),
    (ref("Tree"), {"name": "a", "shoots": [{"name": "b", "shoots": [{"name": "c"}]}]}),
]


def larger(inner):
    """Pairs of a schema and a value that meets it, made of smaller pairs."""
    members = st.dictionaries(st.sampled_from("abcd"), inner, min_size=1)
    return st.one_of(
        inner.map(lambda pair: ({"type": "array", "items": pair[0]}, [pair[1]])),
        inner.map(lambda pair: ({"type": "object", "additionalProperties": pair[0]}, {"key": pair[1]})),
        inner.map(lambda pair: (or_null(pair[0]), None)),
        st.tuples(inner, inner).map(lambda two: (or_null(two[0][0], two[1][0]), two[1][1])),
        inner.map(lambda pair: ({"allOf": [pair[0]], "description": "Described."}, pair[1])),
        members.map(lambda pairs: (shape(**{k: v[0] for k, v in pairs.items()}), {k: v[1] for k, v in pairs.items()})),
    )


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.recursive(st.sampled_from(LEAVES), larger, max_leaves=12), st.sampled_from([1200, 3000, 16384]))
def test_a_definition_never_rules_out_a_valid_call(pair, limit):
    schema, value = pair
    tools = plugin_for(shape(["a"], a=schema), limits=Limits(max_definition_bytes=limit)).tools
    for define in FORMATS.values():
        assert list(faults(define(tools)[0], limit)) == []
    shown = [tools.to_openai()[0]["function"]["parameters"], tools.to_anthropic()[0]["input_schema"]]
    for parameters in (*shown, unfolded_arguments(tools["act"])):
        assert jsonschema_rs.is_valid(parameters, {"a": value})
