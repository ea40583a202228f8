"""Schemas as frameworks write them: what is accepted, and what a model is shown."""

import json

import pytest

from adapter import ArgumentError, Problem
from tests.core.descriptions import INTEGER, STRING, body, describe, offline, parameter, ref, shape, tool


def accepts(act, **arguments):
    try:
        act.request(**arguments)
    except ArgumentError:
        return False
    return True


def shown(act):
    return json.dumps(offline(act).tools.to_anthropic(), ensure_ascii=False)


def family(discriminator, **more):
    return {
        "Tool": shape(["kind"], kind=STRING, part=ref("Tool")) | {"discriminator": discriminator},
        "Saw": {"allOf": [ref("Tool"), shape(["teeth"], teeth=INTEGER)], **more},
        "Jigsaw": {"allOf": [ref("Saw"), shape(["watts"], watts=INTEGER)]},
        "Awl": {"allOf": [ref("Tool")]},
    }


@pytest.mark.parametrize("choice", [False, True])
def test_a_mapping_gives_each_subtype_its_values(choice):
    discriminator = {"propertyName": "kind", "mapping": {"saw": ref("Saw")["$ref"], "jig": "Jigsaw", "awl": "Awl"}}
    schemas = family(discriminator)
    if choice:
        schemas["Tool"]["oneOf"] = [ref("Saw"), ref("Jigsaw"), ref("Awl")]
    document = describe(requestBody=body(ref("Tool")), schemas=schemas)
    act = offline(document).tools["act"]
    assert accepts(act, body={"kind": "jig", "teeth": 1, "watts": 2, "part": {"kind": "awl"}})
    assert not accepts(act, body={"kind": "jig", "teeth": 1})
    assert accepts(act, body={"kind": "drill"}) is not choice  # A parent may have a value of its own.
    assert all(word in shown(document) for word in ('"saw"', '"jig"', '"awl"', "teeth", "watts"))


def test_with_no_mapping_the_names_are_shown_but_not_demanded():
    document = describe(requestBody=body(ref("Tool")), schemas=family("kind", **{"x-ms-discriminator-value": "#saw"}))
    assert all(word in shown(document) for word in ('"#saw"', '"Jigsaw"', '"Awl"', "watts"))
    assert "It names the subtype: #saw, Awl, Jigsaw." in shown(document)
    assert accepts(offline(document).tools["act"], body={"kind": "AWL"})


def test_a_subtype_that_is_used_directly_shows_its_own_value():
    schemas = family({"propertyName": "kind", "mapping": {"hand_saw": "Saw"}})
    act = tool(requestBody=body(ref("Saw")), schemas=schemas)
    assert act.input_schema["properties"]["kind"]["examples"] == ["hand_saw"]


@pytest.mark.parametrize(
    "schema",
    [
        shape(["id"]) | {"oneOf": [{"allOf": [ref("Stored"), shape(a=STRING)]}]},
        shape(id=ref("Id")) | {"anyOf": [ref("Wanting"), shape(["id", "b"], b=STRING)]},
    ],
)
def test_a_read_only_property_is_not_demanded_across_a_choice(schema):
    schemas = {"Id": STRING | {"readOnly": True}, "Stored": shape(id=ref("Id")), "Wanting": shape(["id"], a=STRING)}
    assert accepts(tool(requestBody=body(shape(x=schema)), schemas=schemas), x={"a": ""})


def test_a_type_that_its_choices_contradict_is_ignored():
    plugin = offline(describe(requestBody=body(shape(x={"type": "object", "oneOf": [STRING, shape(a=STRING)]}))))
    assert [accepts(plugin.tools["act"], x=value) for value in ("a", {}, 1)] == [True, True, False]
    assert [(problem.code, problem.subject) for problem in plugin.problems] == [("type_against_choices", "object")]


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({"type": "string", "enum": ["a", "b", "a"]}, ["a", "b"]),
        ({"type": "string", "enum": [1, "1", None, None], "nullable": True}, ["1", None]),
        ({"enum": [1, True, 1.0, "true", [1], [1]]}, [1, True, "true", [1]]),
    ],
)
def test_no_enum_repeats_a_value(schema, values):
    assert repr(tool(parameter("v", schema=schema)).input_schema["properties"]["v"]["enum"]) == repr(values)


@pytest.mark.parametrize(("version", "narrows"), [("3.0.3", False), ("3.1.0", True)])
def test_what_stands_beside_a_reference_narrows_only_from_3_1(version, narrows):
    schema = shape(x=ref("Word") | {"maxLength": 2, "description": "Short.", "nullable": True})
    act = tool(requestBody=body(schema), schemas={"Word": STRING}, top={"openapi": version})
    assert accepts(act, x="long") is not narrows
    assert accepts(act, x=None) and act.parameters[0].description == "Short."


def test_a_reference_to_a_parameter_takes_only_a_description():
    reference = {"$ref": "#/components/parameters/Q", "name": "other", "required": True, "description": "Mine."}
    (found,) = tool(reference, top={"components": {"parameters": {"Q": parameter("q")}}}).parameters
    assert (found.name, found.required, found.description) == ("q", False, "Mine.")


def test_contains_is_counted():
    def counted(**bounds):
        act = tool(parameter("v", schema={"type": "array", "contains": {"const": 1}, **bounds}))
        return [accepts(act, v=[2] + [1] * count) for count in range(4)]

    assert counted(minContains=0, maxContains=1) == [True, True, False, False]
    assert counted(minContains=2) == [False, False, True, True]


def test_the_real_name_of_an_argument_is_shown():
    document = describe(parameter("город", description="Where."), requestBody=body(shape(数量=INTEGER)))
    assert "город" in shown(document) and "数量" in shown(document) and "Where." in shown(document)


def test_an_xml_body_shows_its_elements():
    lines = {"type": "array", "xml": {"wrapped": True}, "items": shape(sku=STRING) | {"xml": {"name": "line"}}}
    order = shape(["lines"], id=INTEGER | {"xml": {"attribute": True}}, lines=lines, made=STRING | {"readOnly": True})
    schemas = {"Order": {"allOf": [order], "xml": {"namespace": "urn:shop"}}}
    (argument,) = tool(requestBody=body(ref("Order"), "text/xml"), schemas=schemas).parameters
    outline = '<Order xmlns="urn:shop" id="integer"><lines><line><sku>string</sku></line>…</lines></Order>'
    assert argument.description.endswith(f"{outline} Required: lines.")


def test_the_outline_of_a_recursive_xml_body_is_short():
    schemas = {"Tree": shape(**{f"branch{number}": ref("Tree") for number in range(30)})}
    (argument,) = tool(requestBody=body(ref("Tree"), "application/xml"), schemas=schemas).parameters
    assert "<branch29>" in argument.description and len(argument.description) < 1000


def test_a_problem_has_a_code_and_a_subject():
    (problem,) = offline(describe(parameter("v", schema={"type": "int"}))).problems
    assert (problem.code, problem.subject) == ("misspelt_type", "integer")
    assert problem == Problem(problem.pointer, problem.message)


@pytest.mark.parametrize(("handling", "asks"), [("GetPrivateData", False), ("ResourceStateUpdate", True)])
def test_a_copilot_function_gives_its_states_and_its_side_effects(handling, asks):
    function = {
        "name": "act",
        "description": "Lists items.",
        "states": {"reasoning": {"instructions": ["Ask for the shop."]}, "responding": {"instructions": "Be brief."}},
        "capabilities": {"security_info": {"data_handling": [handling]}},
    }
    runtime = {"type": "OpenApi", "spec": {"api_description": json.dumps(describe())}}
    act = offline({"namespace": "items", "functions": [function], "runtimes": [runtime]}).tools["act"]
    assert all(text in act.description for text in ("Lists items.", "Ask for the shop.", "Be brief."))
    assert act.consequential is asks


@pytest.mark.parametrize("keeps", [True, False])
def test_kubernetes_may_keep_unknown_fields(keeps):
    act = tool(requestBody=body(shape(name=STRING) | {"x-kubernetes-preserve-unknown-fields": keeps}))
    assert accepts(act, name="a", colour="red") == keeps
