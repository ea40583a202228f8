"""The SequentialPlanner: from a goal to several calls, each of which may use the results of those before it."""

from __future__ import annotations

import json
from typing import Any

from adapter._flow import Flow, adrive, drive
from adapter._models.chat_model import ChatModel
from adapter._models.embeddings.embedder import DEFAULT, EmbedderChoice
from adapter._models.prompts.context import describe_plugins, today
from adapter._models.prompts.json_answer import json_answer_flow
from adapter._models.prompts.template import bundled
from adapter._planning.planner import ActionPlanner
from adapter._planning.search_tools import without_own_arguments
from adapter._planning.sequential.plan import SequentialPlan
from adapter._planning.sequential.steps import read_steps
from adapter._spec.document import Document
from adapter._spec.schemas import Schemas
from adapter._text import well_formed
from adapter._tools.definitions.trimming import shape_of
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset, ToolSource
from adapter.errors import ArgumentError

_RESULT_SCHEMA_BYTES = 2000


class SequentialPlanner:
    """Has a chat model turn a goal into several calls, each of which may use the results of those before it.

    Args:
        *plugins: The plugins, toolsets or tools that a plan may call.
        model: The chat model that writes the plan.
        max_steps: How many calls a plan may have.
        max_tools: How many tools the model is shown. Of more, those that a search for the goal finds first.
        embedder: What that search uses, as for `ActionPlanner`.

    Raises:
        ArgumentError: `max_steps` or `max_tools` is less than 1.
    """

    tools: Toolset
    """The tools that a plan may call."""
    model: ChatModel
    """The chat model that writes the plan."""
    max_steps: int
    """How many calls a plan may have."""

    def __init__(
        self,
        *plugins: ToolSource,
        model: ChatModel,
        max_steps: int = 20,
        max_tools: int = 32,
        embedder: EmbedderChoice = DEFAULT,
    ) -> None:
        if min(max_steps, max_tools) < 1:
            raise ArgumentError("SequentialPlanner", ["max_steps and max_tools must be 1 or more"])
        self.tools, self.model, self.max_steps, self._max_tools = Toolset(*plugins), model, max_steps, max_tools
        self._ranker = ActionPlanner(self.tools, embedder=embedder) if len(self.tools) > max_tools else None

    def plan(self, goal: str) -> SequentialPlan | None:
        """Return a checked plan that has not run, or `None` if the tools cannot reach the goal.

        Args:
            goal: What the user wants done.

        Raises:
            ArgumentError: The goal is empty.
            ModelError: The model failed, or twice wrote a plan that cannot run.
        """
        return drive(self._plan_flow(goal))

    async def aplan(self, goal: str) -> SequentialPlan | None:
        """The async twin of `plan`, with the same arguments and errors."""
        return await adrive(self._plan_flow(goal))

    def _plan_flow(self, goal: str) -> Flow[SequentialPlan | None]:
        if not isinstance(goal, str) or not goal.strip():
            raise ArgumentError("SequentialPlanner.plan", ["the goal must be text that is not empty"])
        offered = self.tools
        if self._ranker:
            offered = Toolset(*(each.tool for each in (yield from self._ranker._search_flow(goal, self._max_tools))))
        lines = "\n".join(map(_line, offered, offered.to_openai()))
        prompt = bundled("sequential", today=today(), plugins=describe_plugins(offered), tools=lines)
        messages = [{"role": "system", "content": prompt}, {"role": "user", "content": well_formed(goal)}]
        return (yield from json_answer_flow(self.model, messages, lambda answer: self._read(goal, answer)))

    def _read(self, goal: str, answer: Any) -> SequentialPlan | None:
        written = answer.get("steps") if isinstance(answer, dict) else answer
        if isinstance(written, list) and len(written) > self.max_steps:
            raise ValueError(f"it has {len(written)} steps, and max_steps is {self.max_steps}")
        steps = read_steps(written, self.tools)
        return SequentialPlan(goal, steps) if steps else None


def _line(tool: Tool, definition: dict[str, Any]) -> str:
    described = without_own_arguments(definition["function"], tool)
    described.pop("strict", None)
    if result := tool.output_schema:
        schemas = Schemas(Document(result), "reply")
        described["returns"] = shape_of(schemas.convert(result), schemas, _RESULT_SCHEMA_BYTES)
    return json.dumps(described, ensure_ascii=False)
