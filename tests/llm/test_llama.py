"""Definitions and the Responses API, against a real llama-server.

LLAMA_ARG_CHAT_TEMPLATE_FILE=tests/chat/tool_calls.jinja .ci/llama python -m pytest -m llama tests/llm
"""

import json

import pytest

from adapter import Chat, import_plugin_from_url
from tests.chat.test_chat_llama import NUDGE, llama, shown_how
from tests.core.descriptions import INTEGER, STRING, body, describe, offline, shape

pytestmark = pytest.mark.llama


def test_a_free_form_object_is_filled_beside_constraints_that_no_grammar_takes():
    fields = {"code": STRING | {"pattern": "[A-Z]+"}, "size": INTEGER | {"maximum": 2**63 - 1}}
    tools = offline(describe(requestBody=body(shape(["labels"], labels={"type": "object"}, **fields)))).tools
    messages = [*shown_how("act", '{"labels": {"team": "red"}}'), {"role": "user", "content": "Call act."}]
    with llama(tool_choice="required", max_tokens=60, logit_bias=NUDGE) as model:
        answer = model.complete(messages, tools=tools.to_openai())
    assert json.loads(answer.calls[0].arguments)["labels"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_turn_runs_through_responses(sample_url, stream):
    todo = import_plugin_from_url(sample_url)
    todo.functions.createTodo(text="Buy milk")
    with llama(api="responses", tool_choice="required", max_tokens=60, logit_bias=NUDGE) as model:
        chat = Chat(todo.tools["getTodos"], model=model, history=shown_how("getTodos", "{}"), max_rounds=1)
        reply = list(chat.stream("Call getTodos."))[-1] if stream else chat.send("Call getTodos.")
    assert "Buy milk" in json.dumps(chat.history.to_openai())
    assert reply.text and reply.usage.input_tokens
