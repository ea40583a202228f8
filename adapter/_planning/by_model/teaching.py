"""Has a chat model write example intents once, so that the planner can do without the model afterwards."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from adapter._flow import Flow
from adapter._models.chat_model import ChatModel
from adapter._models.prompts.json_answer import json_answer_flow
from adapter._planning.by_model.prompts import own_template
from adapter._planning.words import opening
from adapter._tools.tool import Tool

_NEIGHBOURS = 8


def examples_flow(
    model: ChatModel, tool: Tool, others: Sequence[Tool], count: int, languages: Sequence[str]
) -> Flow[list[str]]:
    """Up to `count` things that a user might say to have `tool` called, and none of `others`."""
    siblings = [other for other in others if other.plugin_name == tool.plugin_name and other.name != tool.name]
    siblings.sort(key=lambda other: -len(set((other.path or "").split("/")) & set((tool.path or "").split("/"))))
    operation = {
        "name": tool.name,
        "description": opening(tool.description, 400),
        "parameters": [parameter.name for parameter in tool.parameters][:20],
        "plugin": opening(tool.plugin_description, 400),
    }
    neighbours = {other.name: opening(other.description, 120) for other in siblings[:_NEIGHBOURS]}
    variables = {
        "count": str(count),
        "languages": ", ".join(languages) or "the language of the operation's description",
        "operation": json.dumps(operation, ensure_ascii=False),
        "neighbours": json.dumps(neighbours, ensure_ascii=False),
    }
    messages = [{"role": "user", "content": own_template("examples").render(variables).strip()}]
    return (yield from json_answer_flow(model, messages, _texts))[:count]


def _texts(answer: Any) -> list[str]:
    texts = answer.get("examples") if isinstance(answer, dict) else answer
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError('"examples" must be a list of strings')
    if not (found := [text for text in dict.fromkeys(map(str.strip, texts)) if text.strip(".…")]):
        raise ValueError("it holds no examples")
    return found
