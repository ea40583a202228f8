"""A plan of several steps, and how far it has got."""

from __future__ import annotations

import json
import threading
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from adapter._flow import Flow, adrive, drive
from adapter._planning.sequential.steps import PlanStep, plain, read_steps
from adapter._tools.consent import run_call
from adapter._tools.function_tool import faults_of
from adapter._tools.tool import Approve
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError


class _Saved(BaseModel):
    version: Literal[1]
    goal: str
    steps: list[Any]
    results: list[Any] = []
    error: str | None = None


class SequentialPlan:
    """Several calls in order, and how far they have got. A step that has finished never runs again.

    Args:
        goal: What the user wants done.
        steps: The calls that do it.
    """

    goal: str
    """What the user wants done."""
    steps: tuple[PlanStep, ...]
    """The calls, in order."""
    results: list[Any]
    """One value for each finished step."""
    error: str | None
    """Why the latest attempt at `next_step` failed, if it did."""

    def __init__(self, goal: str, steps: Sequence[PlanStep]) -> None:
        self.goal, self.steps, self.results, self.error = goal, tuple(steps), [], None
        self._running = threading.Lock()

    def __str__(self) -> str:
        lines = [f"Goal: {self.goal}"]
        for number, step in enumerate(self.steps, 1):
            lines.append(f"{number}. {step}")
            if number <= len(self.results):
                lines[-1] += " (done)"
            elif number == len(self.results) + 1 and self.error:
                lines[-1] += f" (failed: {self.error})"
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<SequentialPlan, {len(self.results)} of {len(self.steps)} steps done>"

    @property
    def next_step(self) -> PlanStep | None:
        """The step that runs next, or `None` once the plan is complete."""
        return None if self.complete else self.steps[len(self.results)]

    @property
    def complete(self) -> bool:
        """Whether no step is left to run."""
        return len(self.results) == len(self.steps)

    @property
    def succeeded(self) -> bool | None:
        """`True` once complete, `False` while stopped by a failure, and otherwise `None`."""
        if self.complete:
            return True
        return False if self.error else None

    @property
    def result(self) -> Any:
        """The last step's result, or `None` until the plan is complete."""
        return self.results[-1] if self.complete and self.results else None

    @property
    def variables(self) -> dict[str, Any]:
        """The results so far, by name."""
        return {step.output: result for step, result in zip(self.steps, self.results, strict=False)}

    def run(self, *, approve: Approve | None = None) -> Any:
        """Run the steps that are left, and return `result`.

        Args:
            approve: Is shown each consequential call, which runs only if it returns `True`.

        Raises:
            AdapterError: A step failed, or had no consent. The next `run` or `step` starts at that step.
        """
        return drive(self._run_flow(approve))

    async def arun(self, *, approve: Approve | None = None) -> Any:
        """The async twin of `run`, with the same arguments and errors."""
        return await adrive(self._run_flow(approve))

    def step(self, *, approve: Approve | None = None) -> Any:
        """Run `next_step` alone, and return its result.

        Args:
            approve: As for `run`.

        Raises:
            AdapterError: The step failed or had no consent, or the plan is complete.
        """
        return drive(self._step_flow(approve))

    async def astep(self, *, approve: Approve | None = None) -> Any:
        """The async twin of `step`, with the same arguments and errors."""
        return await adrive(self._step_flow(approve))

    def _run_flow(self, approve: Approve | None = None) -> Flow[Any]:
        while not self.complete:
            yield from self._step_flow(approve)
        return self.result

    def _step_flow(self, approve: Approve | None = None) -> Flow[Any]:
        if not self._running.acquire(blocking=False):
            raise ArgumentError("SequentialPlan.step", ["a step is already running, and it must not run twice"])
        try:
            return (yield from self._run_next(approve))
        finally:
            self._running.release()

    def _run_next(self, approve: Approve | None) -> Flow[Any]:
        if (step := self.next_step) is None:
            raise ArgumentError("SequentialPlan.step", ["the plan is complete"])
        try:
            result = yield from run_call(step.call(self.variables), approve)
        except Exception as error:
            self.error = str(error) or type(error).__name__
            raise
        except BaseException:
            self.error = "it was interrupted, and may or may not have taken effect"
            raise
        self.results.append(result)
        self.error = None
        return result

    def to_json(self) -> str:
        """Return the plan and its results so far, as text that `from_json` reads."""
        steps = [{"tool": step.tool.name, "arguments": step.arguments, "output": step.output} for step in self.steps]
        saved = {"version": 1, "goal": self.goal, "steps": steps, "results": plain(self.results), "error": self.error}
        return json.dumps(saved, ensure_ascii=False, indent=2).encode(errors="backslashreplace").decode()

    @classmethod
    def from_json(cls, text: str | bytes, *plugins: Any) -> SequentialPlan:
        """Read a plan that was saved or written by hand.

        Args:
            text: The plan as JSON.
            *plugins: The plugins, toolsets or tools that it calls.

        Raises:
            ArgumentError: The text is no plan, or does not fit these tools.
        """
        try:
            saved = _Saved.model_validate(json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text))
            if len(saved.results) > len(saved.steps):
                raise ValueError("it has more results than steps")
        except (ValueError, RecursionError) as error:
            faults = faults_of(error) if isinstance(error, ValidationError) else [str(error)]
            raise ArgumentError("SequentialPlan.from_json", faults) from error
        plan = cls(saved.goal, read_steps(saved.steps, Toolset(*plugins)))
        plan.results, plan.error = saved.results, saved.error
        return plan
