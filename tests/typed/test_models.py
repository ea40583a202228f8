import json
from decimal import Decimal

import pytest
from pydantic import BaseModel, ValidationError

from adapter import Plugin, import_plugin_from_url

TEXT = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_the_models_fit_the_sample(sample_url):
    with import_plugin_from_url(sample_url) as todo:
        create, update, listing = (todo.tools[name] for name in ("createTodo", "updateTodo", "getTodos"))
        item = create.result_model.model_validate(create(**create.arguments_model(text="milk").model_dump()))
        update(**update.arguments_model(id=item.id, done=True).model_dump())
        [changed] = listing.result_model.model_validate(listing()).root
        assert (type(changed).__name__, changed.text, changed.done) == ("Todo", "milk", True)
        assert create.arguments_model is create.arguments_model


@pytest.mark.parametrize(
    "arguments", [{}, {"code": "ab", "cod": 1}, {"code": "a"}, {"code": "AB"}, {"code": "ab", "count": None}]
)
def test_arguments_that_a_call_refuses_are_refused(tool_for, arguments):
    code = {**TEXT, "minLength": 2, "pattern": "^(?!x)[a-z]+$"}
    model = tool_for({"properties": {"code": code, "count": {"type": "integer"}}, "required": ["code"]}).arguments_model
    assert model(code="ab").count is None
    with pytest.raises(ValidationError):
        model(**arguments)


def test_null_and_left_out_stay_apart(tool_for):
    pair = {"properties": {key: {"type": ["string", "null"]} for key in "ab"}}
    tool = tool_for({"properties": {"one": pair, "two": pair}})
    arguments = tool.arguments_model(one={"a": None})
    assert arguments.model_dump() == tool.check({"one": arguments.one}) == {"one": {"a": None}}
    assert arguments.model_dump_json() == '{"one":{"a":null}}'


def test_the_json_schema_keeps_descriptions_and_bounds(tool_for):
    tool = tool_for(
        {"properties": {"size": {"type": "integer", "minimum": 1, "maximum": 9.5, "description": "How big"}}}
    )
    shown = tool.arguments_model.model_json_schema()["properties"]["size"]
    assert shown == {"type": "integer", "minimum": 1, "description": "How big", "title": "Size"}


def test_a_bound_argument_is_no_field(tool_for):
    tool = tool_for({"properties": {"tenant": TEXT, "name": TEXT}, "required": ["tenant"]})
    assert list(tool.arguments_model.model_fields) == ["tenant", "name"]
    assert tool.bind(tenant="a").arguments_model(name="b").model_dump() == {"name": "b"}


def test_any_key_can_be_a_field(tool_for):
    keys = [
        "json",
        "json_",
        "model_config",
        "model_dump",
        "Config",
        "_id",
        "id",
        "a-b",
        "a_b",
        "class",
        "+1",
        "名前",
        "",
    ]
    keys += ["self", "root", "__class__"]
    tool = tool_for({"type": "array", "items": {"properties": dict.fromkeys(keys, TEXT)}})
    reply = [{key: f"{key}!" for key in keys} | {"unlisted": 1}]
    [item] = (result := tool.result_model.model_validate(reply)).root
    assert (item.id, item.a_b, item.class_) == ("id!", "a_b!", "class!")
    assert result.model_dump() == reply
    sparse = [{"a_b": "x", "json_": "y", "id": "z"}]
    assert tool.result_model.model_validate(sparse).model_dump() == sparse


def test_a_key_that_looks_like_another_fields_name_is_not_taken_for_it(tool_for):
    model = tool_for({"properties": {"a-b": TEXT}}).result_model
    assert model.model_validate({"a_b": 5}).model_dump() == {"a_b": 5}


def test_objects_that_hold_themselves_or_lie_far_off_are_checked_too(tool_for):
    chain = {f"C{n}": {"properties": {"next": ref(f"C{n + 1}"), "first": ref("C0"), "name": TEXT}} for n in range(300)}
    model = tool_for(ref("C0"), **chain).result_model

    def nested(name):
        value = {"first": {"name": name}}
        for _ in range(30):
            value = {"next": value}
        return value

    assert isinstance(model.model_validate({"first": {"name": "x"}}).first, model)
    assert model.model_validate(nested("x")).model_dump() == nested("x")
    with pytest.raises(ValidationError) as refused:
        model.model_validate(nested(5))
    assert refused.value.errors()[0]["loc"] == ("next",) * 30 + ("first", "name")


def test_a_python_function_has_models_too():
    class Sum(BaseModel):
        total: int

    def add(numbers: list[int]) -> Sum:
        return Sum(total=sum(numbers))

    tool = Plugin.from_functions("maths", [add]).tools["add"]
    result = tool(**tool.arguments_model(numbers=[1, 2]).model_dump())
    assert tool.result_model.model_validate(result.model_dump()).total == 3


def test_no_number_is_rounded(tool_for):
    tool = tool_for({"properties": {"sum": {"type": "number", "minimum": 0}}})
    for exact in Decimal("0.12345678901234567890123"), 12345678901234567890123, 1.5:
        for model in tool.arguments_model, tool.result_model:
            assert model.model_validate({"sum": exact}).model_dump() == {"sum": exact}
    assert '"minimum": 0' in json.dumps(tool.arguments_model.model_json_schema())


def test_further_fields_are_taken_and_checked_where_the_body_declares_them(tool_for):
    model = tool_for(
        {"properties": {"a": {"type": "string"}}, "additionalProperties": {"type": "integer"}}
    ).arguments_model
    assert model(a="x", b=1).model_dump() == {"a": "x", "b": 1}
    with pytest.raises(ValidationError):
        model(b="one")
