"""Has a chat model choose among a few tools and fill in the arguments, in one call and at most one repair."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from typing import Any

from adapter._flow import Flow
from adapter._models.chat_model import ChatModel
from adapter._models.completion import Completion
from adapter._models.prompts.template import Template
from adapter._planning.by_model.answer import ALTERNATIVES, NO_OPERATION, REASON, NoChoice, UnusableAnswer, read_answer
from adapter._planning.by_model.prompts import own_template
from adapter._planning.by_model.transcript import alternating
from adapter._planning.plan import Plan
from adapter._planning.search_tools import functions_within, without_own_arguments
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError, ModelError

_ABOUT_THE_FORM = re.compile(r"tool|function|format|schema|grammar", re.IGNORECASE)
_SENTENCE = {"type": "string", "maxLength": 200}
_SHOWN_EXAMPLES = 5
_OFFER_BYTES = 64 * 2**10


class _Form(IntEnum):
    """How the answer is asked for, best first."""

    TOOL_CALL = 0
    JSON_SCHEMA = 1
    TEXT = 2


class Chooser:
    """Remembers the form of answer that the model's endpoint can give, so that it is found out once."""

    def __init__(self, model: ChatModel, prompt: Template) -> None:
        self._model, self._prompt, self._form = model, prompt, _Form.TOOL_CALL

    def choose_flow(
        self, tools: Toolset, examples: Mapping[str, Sequence[str]], turns: Sequence[Mapping[str, str]], now: datetime
    ) -> Flow[Plan | None]:
        """The plan for the last of `turns`."""
        offer, intent = _offer(tools, examples), turns[-1]["content"]
        variables = {"today": f"{now:%A}, {now.isoformat(timespec='minutes')}", "intent": intent, "input": intent}
        form, answer = yield from self._first_answer(self._form, offer, variables, list(turns))
        try:
            return self._read(answer, tools, form)
        except (ArgumentError, ValueError) as error:
            # Some servers drop `tools` without a word. A model that never saw them has nothing to repair.
            never_saw_them = form is _Form.TOOL_CALL and not answer.calls and "{" not in answer.text
            repair = [] if never_saw_them else _repair(answer, error)
        if not answer.calls:
            form = max(form, _Form.JSON_SCHEMA)
        form, answer = yield from self._first_answer(form, offer, variables, [*turns, *repair])
        try:
            return self._read(answer, tools, form)
        except NoChoice:
            return None
        except (ArgumentError, ValueError) as error:
            raise UnusableAnswer(f"The model {self._model.name} twice gave an unusable answer: {error}") from error

    def _read(self, answer: Completion, tools: Toolset, form: _Form) -> Plan | None:
        # An answer that stops early may still parse, with half of its arguments.
        if answer.cut_off:
            raise ValueError(answer._why_cut_off)
        plan = read_answer(answer, tools)
        self._form = form
        return plan

    def _first_answer(
        self, form: _Form, offer: list[dict[str, Any]], variables: Mapping[str, str], turns: list[Mapping[str, str]]
    ) -> Flow[tuple[_Form, Completion]]:
        """The answer in the first form, from `form` on, that the endpoint does not refuse."""
        while True:
            try:
                return form, (yield from self._ask(form, offer, variables, turns))
            except ModelError as error:
                if form is _Form.TEXT or not _refuses_the_form(error):
                    raise
                form = _Form(form + 1)

    def _ask(
        self, form: _Form, offer: list[dict[str, Any]], variables: Mapping[str, str], turns: list[Mapping[str, str]]
    ) -> Flow[Completion]:
        lines = "\n".join(json.dumps(function, ensure_ascii=False, separators=(",", ":")) for function in offer)
        variables = {**variables, "operations": lines}
        instructions = self._prompt.render(variables).strip()
        settings: dict[str, Any] = {}
        if form is _Form.TOOL_CALL:
            settings = {"tools": [_as_tool(function) for function in offer], "tool_choice": "required"}
        else:
            instructions += f"\n\n{own_template('answer_in_json').render(variables).strip()}"
        if form is _Form.JSON_SCHEMA:
            schema = {"name": "plan", "schema": _answer_schema(offer)}
            settings = {"response_format": {"type": "json_schema", "json_schema": schema}}
        messages = [{"role": "system", "content": instructions}, *alternating(turns)]
        return (yield from self._model._complete_flow(messages, **settings))


def _offer(tools: Toolset, examples: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    functions = map(without_own_arguments, functions_within(list(tools), _OFFER_BYTES), tools)
    nothing = {"type": "object", "properties": {}}
    return [
        *(_offered(function, examples) for function in functions),
        {"name": NO_OPERATION, "description": "No operation fits the request.", "parameters": nothing},
    ]


def _offered(function: Mapping[str, Any], examples: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """A definition in which nothing is required, since a model that must give a value invents one."""
    description = function.get("description") or ""
    if taught := examples.get(function["name"]):
        shown = f"\nUsers say: {json.dumps(list(taught[:_SHOWN_EXAMPLES]), ensure_ascii=False)}"[:400]
        description = description[: 1024 - len(shown)] + shown
    parameters = {key: value for key, value in function["parameters"].items() if key != "required"}
    return {"name": function["name"], "description": description, "parameters": parameters}


def _as_tool(function: Mapping[str, Any]) -> dict[str, Any]:
    properties = {
        REASON: {**_SENTENCE, "description": "The reason for this choice."},
        **function["parameters"].get("properties", {}),
        ALTERNATIVES: {
            "type": "array",
            "items": {"type": "string"},
            "maxItems": 3,
            "description": "Other operations that may be meant.",
        },
    }
    parameters = {**function["parameters"], "properties": properties, "required": [REASON]}
    return {"type": "function", "function": {**function, "parameters": parameters, "strict": False}}


def _answer_schema(offer: list[dict[str, Any]]) -> dict[str, Any]:
    def record(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    def arguments(schema: dict[str, Any]) -> dict[str, Any]:
        # A reference would point from the wrong root here.
        return {"type": "object"} if "$defs" in schema else {"additionalProperties": False, **schema}

    calls = [record(name={"enum": [each["name"]]}, arguments=arguments(each["parameters"])) for each in offer]
    names = {"type": "array", "items": {"enum": [each["name"] for each in offer]}, "maxItems": 3}
    return record(reason=_SENTENCE, call={"anyOf": calls}, alternatives=names)


def _refuses_the_form(error: ModelError) -> bool:
    return error.status in (400, 422) or (error.status in (404, 500, 501) and bool(_ABOUT_THE_FORM.search(str(error))))


def _repair(answer: Completion, fault: object) -> list[dict[str, str]]:
    said = " ".join([answer.text, *(f"(I called {call.name} with {call.arguments})" for call in answer.calls)]).strip()
    advice = (
        f"That cannot be used: {fault}. Choose again for my request, and leave out any value that I did not give. "
        "The reason is still about that request, and in its language."
    )
    return [{"role": "assistant", "content": said or "…"}, {"role": "user", "content": advice}]
