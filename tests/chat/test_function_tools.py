import asyncio
import enum
import json
import threading
from datetime import date
from functools import partial
from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import AfterValidator, BaseModel, Field

from adapter import (
    ArgumentError,
    ConsentRequired,
    NeedsEventLoop,
    Plugin,
    PluginImportError,
    Storage,
    memory_plugin,
    read_only,
    summary_plugin,
    time_plugin,
)
from tests.scripted import ScriptedEmbedder


class Seat(enum.Enum):
    WINDOW = "window"
    AISLE = "aisle"


class Guest(BaseModel):
    name: str
    children: list["Guest"] = []


def book(
    day: date,
    /,
    guest: "Guest",
    seat: Annotated[Seat, "Where to sit."] = Seat.AISLE,
    *,
    nights: int = Field(1, ge=1, description="How long to stay."),
    json: Literal["yes", "no"] | None = None,
    **ignored,
) -> Guest:
    """Book a room.

    Args:
        day: The first night.
        guest: Who comes.
    """
    return day, guest, seat, nights, json


def tool_of(function):
    [tool] = Plugin.from_functions("test", [function]).tools
    return tool


def test_a_definition_comes_from_annotations_and_the_docstring():
    [definition] = Plugin.from_functions("hotel", [book]).tools.to_openai()
    schema = definition["function"]["parameters"]
    assert (definition["function"]["description"], schema["required"]) == ("Book a room.", ["day", "guest"])
    described = [each.get("description") for each in schema["properties"].values()]
    assert described == ["The first night.", "Who comes.", "Where to sit.", "How long to stay.", None]
    assert schema["properties"]["seat"]["enum"] == ["window", "aisle"]


def test_the_function_gets_the_types_that_it_declares(run):
    expected = (date(2030, 1, 2), Guest(name="Ann"), Seat.WINDOW, 1, None)
    tool = tool_of(book)
    assert tool(day="2030-01-02", guest={"name": "Ann"}, seat="window") == expected
    assert asyncio.run(tool.acall(day=expected[0], guest=expected[1], seat=Seat.WINDOW)) == expected
    arguments = {"day": "2030-01-02", "guest": {"name": "Ann"}, "nights": "2"}
    told = run(Plugin.from_functions("hotel", [book]).tools, "dispatch", "book", arguments, approve=lambda call: True)
    assert json.loads(told) == ["2030-01-02", {"name": "Ann", "children": []}, "aisle", 2, None]


@pytest.mark.parametrize(("wrong", "cause"), [({"nights": 0}, "nights"), ({"day": "soon"}, "day"), ({"x": 1}, "'x'")])
def test_wrong_arguments_are_refused_before_consent(wrong, cause):
    with pytest.raises(ArgumentError, match=cause):
        tool_of(book)._from_model({"day": "2030-01-02", "guest": {"name": "Ann"}} | wrong)


def test_functions_need_consent_unless_marked():
    class Counter:
        def peek(self) -> int:
            return 1

        @read_only
        def look(self) -> int:
            return 2

    tools = Plugin.from_functions("c", {"a": Counter().peek, "b": read_only(Counter().peek), "c": Counter().look}).tools
    with pytest.raises(ConsentRequired):
        tools.dispatch("a")
    assert [tools.dispatch("b"), tools.dispatch("c")] == ["1", "2"]


def test_async_functions_are_awaited_and_sync_ones_leave_the_loop_free():
    async def double(number: int) -> int:
        return number * 2

    assert asyncio.run(tool_of(double).acall(number=2)) == 4
    assert asyncio.run(tool_of(lambda: threading.get_ident()).acall()) != threading.get_ident()
    with pytest.raises(NeedsEventLoop, match="double is async"):
        tool_of(double)(number=2)


def test_what_partial_or_bind_fixes_is_hidden():
    def orders(user: str, 件数: int = 3) -> str:
        return f"{user} {件数}"

    for tool in tool_of(partial(orders, user="ann")), tool_of(orders).bind(user="ann"):
        [parameter] = tool.parameters
        assert (tool.name, tool(**{parameter.name: 5})) == ("orders", "ann 5")
        with pytest.raises(ArgumentError):
            tool._from_model({"user": "bob"})


def test_bytes_come_from_a_model_as_base64():
    @read_only
    def size(content: bytes) -> str:
        return content.hex()

    assert Plugin.from_functions("files", [size]).tools.dispatch("size", {"content": "/wA="}) == "ff00"


def test_an_exception_reaches_code_as_it_is_and_a_model_as_text():
    @read_only
    def fetch():
        raise OSError("no answer from 'https://api.example/v1?key=secret'")

    with pytest.raises(OSError, match="no answer"):
        tool_of(fetch)()
    told = Plugin.from_functions("net", [fetch]).tools.dispatch("fetch")
    assert json.loads(told) == {"error": "fetch raised OSError: no answer from 'https://api.example/v1'"}


@pytest.mark.parametrize("annotation", [threading.Thread, "Undefined"])
def test_a_parameter_with_no_json_form_is_named(annotation):
    def start(thing: annotation):
        pass

    with pytest.raises(PluginImportError, match=r"start.*(Thread|Undefined)"):
        tool_of(start)


def test_the_time_plugin():
    tools = time_plugin().tools
    assert tools.dispatch("today") == str(date.today())
    assert tools.dispatch("now", {"zone": "Asia/Tokyo"}).endswith("+09:00")
    assert "did you mean 'Asia/Tokyo'" in tools.dispatch("now", {"zone": "asia/tokio"})
    assert tools.dispatch("add_days", {"start": "2028-02-28", "days": 2}) == "2028-03-01"
    assert tools.dispatch("days_between", {"start": "2028-02-28", "end": "2028-03-01"}) == "2"


def test_the_summary_plugin(server, run):
    tools = summary_plugin(server.add('[{"actionItem": "Call Bob"}]').model()).tools
    assert tools.names == ["summarize", "topics", "action_items"]
    told = run(tools, "dispatch", "action_items", {"transcript": "I will call Bob."})
    assert json.loads(told)[0]["actionItem"] == "Call Bob"


def test_the_memory_plugin_is_one_users(tmp_path, run):
    with Storage(tmp_path / "s.db") as storage:
        ann, bob = (memory_plugin(storage.memory(user=user, embedder=ScriptedEmbedder())) for user in ("ann", "bob"))
        assert [tool.consequential for tool in ann.tools] == [True, False, True]
        id = ann.functions.save_memory(text="My cat is Mochi")["id"]
        assert run(bob.tools, "dispatch", "recall_memories", {"question": "cat"}) == "[]"
        assert "Mochi" in run(ann.tools, "dispatch", "recall_memories", {"question": "cat"})
        assert [user.functions.forget_memory(id=id)["forgotten"] for user in (bob, ann)] == [False, True]


def told(run, function, **arguments):
    """What a model is told when it calls this function."""
    return json.loads(run(Plugin.from_functions("p", {"f": read_only(function)}).tools, "dispatch", "f", arguments))


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (lambda: {"n": np.int64(3), "all": np.arange(2000)}, {"n": 3, "all": list(range(2000))}),
        (lambda: ({"a": 1}.keys(), range(2)), [["a"], [0, 1]]),
        (lambda: ({}[key] for key in "a"), {"error": "f raised KeyError: 'a'"}),
    ],
)
def test_a_model_gets_the_data_in_a_result_and_not_its_repr(run, result, expected):
    assert told(run, result) == expected


def test_an_async_generator_is_read_to_its_end():
    async def count(n: int):
        for number in range(n):
            yield number

    tools = Plugin.from_functions("p", [read_only(count)]).tools
    assert asyncio.run(tools.adispatch("count", {"n": 3})) == "[0,1,2]"
    with pytest.raises(NeedsEventLoop):
        tools.dispatch("count", {"n": 3})


def test_hidden_values_stay_out_of_definitions_and_errors(run):
    def fetch(first, headers, tenant: str, api_key: str = "sk-default", units: str = "metric"):
        raise OSError(f"{first} {headers} {tenant} {api_key} {units} postgresql://ann:hunter2@db/x")

    fixed = read_only(partial(fetch, "sk-first", headers={"X-Key": "sk-header"}))
    tools = Plugin.from_functions("p", [fixed]).bind(tenant="sk-bound").tools
    seen = json.dumps(tools.to_openai()) + run(tools, "dispatch", "fetch")
    assert "sk-" not in seen
    assert '"default": "metric"' in seen
    assert "metric postgresql://db/x" in seen


def test_only_the_annotations_that_a_model_needs_must_resolve(run):
    def find(session: "Session", seat: "Seat", more: list["Seat"]) -> "Rows":  # noqa: F821
        return [session, seat.name, more[0].name]

    assert told(run, partial(find, session=1), seat="aisle", more=["window"]) == [1, "AISLE", "WINDOW"]


def test_a_field_as_default_keeps_its_rules_under_the_parameters_name(run):
    def page(size: int = Field(3, alias="pageSize", ge=1), tags: list[str] = Field(default_factory=list)):  # noqa: B008
        return [size, tags]

    assert [told(run, page), told(run, page, size=2)] == [[3, []], [2, []]]
    assert "size: " in told(run, page, size=0)["error"]


def test_a_validator_that_raises_refuses_the_arguments(run):
    def pick(room: Annotated[int, AfterValidator(lambda room: {}[room])]):
        return room

    assert "a validator raised KeyError" in told(run, pick, room=1)["error"]


def test_callable_objects_classes_and_other_scripts_are_described():
    class Finder:
        def __call__(self, 都市: str):
            """Find a city."""

    class Point(BaseModel):
        x: int

    tools = Plugin.from_functions("p", [Finder(), Point]).tools
    assert (tools["Finder"].description, tools["Finder"].parameters[0].description) == ("Find a city.", "都市")
    assert list(tools["Point"].output_schema["properties"]) == ["x"]


def test_a_semantic_kernel_plugin_gives_its_marked_methods():
    class Lights:
        def switch(self, on: bool):
            return on

        def wipe(self):
            raise AssertionError

    vars(Lights.switch).update(__kernel_function_name__="change_state", __kernel_function_description__="Switch it.")
    [tool] = Plugin.from_functions("lights", Lights()).tools
    assert (tool.name, tool.description, tool.consequential, tool(on=True)) == (
        "change_state",
        "Switch it.",
        True,
        True,
    )
    with pytest.raises(PluginImportError, match="give a list of functions"):
        Plugin.from_functions("lights", object())
