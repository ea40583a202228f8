"""`adapter plan`."""

import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from pydantic_core import to_jsonable_python

from adapter import ActionPlanner, ArgumentError, ChatModel, Parameter, Plan, ToolCall, Toolset
from adapter._cli.call import read_pairs
from adapter._cli.models import embedder_options, model_options
from adapter._cli.output import ask_consent, json_option, note, one_line, print_json, print_result, say
from adapter._cli.sources import Opener, source_options
from adapter._models.embeddings.embedder import EmbedderChoice
from adapter._planning.files import read_examples

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def planner_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add SOURCE... and the planner's options. The command gets `planner`."""

    @click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
    @click.option("--examples", type=FILE, help="What users say for each tool, as `adapter examples` writes it.")
    @click.option("--prompt", type=FILE, help="A template to replace the chat model's instructions.")
    @model_options()
    @embedder_options
    @source_options
    @functools.wraps(command)
    def with_planner(
        sources: tuple[str, ...],
        examples: Path | None,
        prompt: Path | None,
        model: ChatModel | None,
        embedder: EmbedderChoice,
        opener: Opener,
        **options: Any,
    ) -> Any:
        if prompt and not model:
            raise click.UsageError("--prompt is for a chat model: name one with --model.")
        plugins, taught = opener.open_all(sources), read_examples(examples) if examples else {}
        if opener.narrows:
            kept = {name for tool in Toolset(*plugins) for name in (tool.name, tool.operation_id)}
            taught = {name: texts for name, texts in taught.items() if name in kept}
        planner = ActionPlanner(*plugins, model=model, prompt=prompt, examples=taught, embedder=embedder)
        return command(planner=planner, **options)

    return with_planner


@click.command()
@planner_options
@click.option("--intent", required=True, metavar="TEXT", help="What you want done, in your own words.")
@click.option("--arg", "pairs", metavar="NAME=VALUE", multiple=True, help="An argument, as for `adapter call`.")
@click.option("--run", is_flag=True, help="Make the call, and print the reply. A write asks for consent first.")
@click.option("--yes", is_flag=True, help="Give that consent in advance. It does not settle a close call.")
@json_option
def command(planner: ActionPlanner, intent: str, pairs: tuple[str, ...], run: bool, yes: bool, as_json: bool) -> None:
    """Choose the operation of SOURCE that fits an intent. The exit status is 1 if none does.

    With --run, or at a terminal, it asks about a close call and for missing arguments.
    """
    plan = planner.plan(intent)
    if plan is None:
        if as_json:
            print_json(None)
        note("No operation fits this intent.")
        sys.exit(1)
    if run or (sys.stdin.isatty() and sys.stdout.isatty() and not as_json):
        plan = _asked_about(plan, pairs)
    else:
        plan = plan.with_arguments(_read(plan, pairs))
    if run:
        _run(plan, yes=yes, as_json=as_json)
    elif as_json:
        print_json(_fields(plan))
    else:
        say(_described(plan))


def _asked_about(plan: Plan, pairs: tuple[str, ...]) -> Plan:
    if plan.unused:
        note(one_line(f"Not used: {', '.join(plan.unused)}"), fg="yellow")
    if plan.alternatives:
        plan = _settled(plan)
    plan = plan.with_arguments(_read(plan, pairs))
    for parameter in plan.tool.parameters:
        if parameter.name in plan.missing:
            plan = _completed(plan, parameter)
    return plan


def _run(plan: Plan, *, yes: bool, as_json: bool) -> None:
    note(plan, dim=True)
    result = plan.run(approve=(lambda call: True) if yes else _consent)
    if as_json:
        print_json(_fields(plan) | {"result": to_jsonable_python(result, bytes_mode="base64")})
    else:
        print_result(result)


def _settled(plan: Plan) -> Plan:
    """The plan that the user picks. With nobody to ask, only a read goes ahead, and not in place of a deletion."""
    plans = [replace(plan, alternatives=[]), *plan.alternatives]
    note("This is a close call.")
    for number, each in enumerate(plans, 1):
        note(f"  {number}. {each}  {_summary(each)}")
    number = _answer("Which one (0 for none)", type=click.IntRange(0, len(plans)), default=1)
    if number == 0:
        raise click.Abort
    if number is None and (plan.tool.consequential or plan.unused or plans[1].tool.method == "DELETE"):
        raise click.ClickException("Nobody chose one. Reword the intent, or name the tool with --include.")
    chosen: Plan = plans[(number or 1) - 1]
    return chosen


def _completed(plan: Plan, parameter: Parameter) -> Plan:
    about = f" ({one_line(parameter.description)[:100].rstrip('.')})" if parameter.description else ""
    while (text := _answer(parameter.name + about)) is not None:
        try:
            return plan.with_arguments(_read(plan, (f"{parameter.name}={text}",)))
        except (ArgumentError, click.UsageError) as error:
            note(error, fg="red")
    raise click.ClickException(f"{plan.tool.name} needs {parameter.name}: give it as --arg {parameter.name}=VALUE.")


def _read(plan: Plan, pairs: tuple[str, ...]) -> Mapping[str, Any]:
    return plan.tool._from_model(read_pairs(plan.tool, pairs), partial=True)


def _answer(question: str, **options: Any) -> Any:
    """`None` at the end of the input. Ctrl-C, and Ctrl-D at a terminal, stop the command."""
    try:
        return click.prompt(question, err=True, **options)
    except click.Abort as stop:
        if sys.stdin.isatty() or not isinstance(stop.__context__, EOFError):
            raise
        note()
        return None


def _consent(call: ToolCall) -> bool:
    try:
        return ask_consent(call)
    except click.Abort:
        note()
        raise click.ClickException(f"{call.tool.name} did not run. To give consent in advance, pass --yes.") from None


def _summary(plan: Plan) -> str:
    return one_line(plan.tool.summary or plan.tool.description)[:70]


def _described(plan: Plan) -> str:
    lines = [str(plan), f"  {one_line(plan.reason) or _summary(plan)}"]
    if plan.missing:
        lines.append(f"  Missing: {', '.join(plan.missing)}")
    return "\n".join([*lines, *(f"  Or: {other}" for other in plan.alternatives)])


def _fields(plan: Plan) -> dict[str, Any]:
    return {
        "tool": plan.tool.name,
        "arguments": plan.arguments,
        "missing": plan.missing,
        "unused": plan.unused,
        "reason": plan.reason,
        "consequential": plan.tool.consequential,
        "alternatives": [_fields(other) for other in plan.alternatives],
    }
