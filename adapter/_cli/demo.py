"""`adapter demo`."""

import inspect
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from adapter import ActionPlanner, ArgumentError, Plugin, ToolCall, import_plugin_from_url
from adapter._cli.models import embedder_options
from adapter._cli.output import note, say
from adapter._models.embeddings.embedder import EmbedderChoice

_INTENTS = (
    "What is on my to-do list?",
    "やることリストを見せて",
    'Add "Call the bank" to my tasks',
    "删除第 1 项待办事项",
    "What will the weather be in Oslo tomorrow?",
)


@click.command()
@embedder_options
def command(embedder: EmbedderChoice) -> None:
    """Start the sample plugin, import it, call it and plan a few intents. Nothing is left behind but the model."""
    with _running_sample() as address, import_plugin_from_url(address) as todo:
        _heading(f"1. import_plugin_from_url({address!r}) gives typed functions")
        for tool in todo.tools:
            say(f"  {tool.name}{inspect.signature(tool).replace(return_annotation=inspect.Signature.empty)}")
        _heading("2. Call them. A wrong call is refused before anything is sent")
        _call(todo)
        _heading("3. The planner picks the operation for an intent, in any language, with no API key")
        _plan(ActionPlanner(todo, embedder=embedder))
    note("\nNext: python -m sample_todo_plugin, then adapter tools http://127.0.0.1:5003", dim=True)


@contextmanager
def _running_sample() -> Iterator[str]:
    with TemporaryDirectory() as folder:
        start = [sys.executable, "-m", "sample_todo_plugin", "--port", "0", "--db", str(Path(folder, "todos.db"))]
        environment = {name: value for name, value in os.environ.items() if name != "TODO_PLUGIN_TOKEN"}
        with subprocess.Popen(start, stdout=subprocess.PIPE, text=True, env=environment) as sample:
            try:
                if not (address := sample.stdout and sample.stdout.readline().strip()):
                    raise click.ClickException("The sample plugin did not start.")
                yield address
            finally:
                sample.terminate()


def _call(todo: Plugin) -> None:
    say("  createTodo(text='Buy milk')")
    _result(todo.functions.createTodo(text="Buy milk"))
    say("  createTodo(txt='Buy milk')")
    try:
        todo.functions.createTodo(txt="Buy milk")
    except ArgumentError as error:
        say(f"    ArgumentError: {error}", fg="red")


def _plan(planner: ActionPlanner) -> None:
    for intent, plan in [(intent, planner.plan(intent)) for intent in _INTENTS]:
        say(f"  {intent}")
        if plan is None:
            say("    nothing fits", fg="cyan")
            continue
        others = ", ".join(map(str, plan.alternatives))
        say(f"    {plan}{f', or perhaps {others}' if others else ''}", fg="cyan")
        if plan.missing:
            say(f"    not run, as it still needs {', '.join(plan.missing)}", fg="yellow")
        else:
            _result(plan.run(approve=_approve))


def _approve(call: ToolCall) -> bool:
    say(f"    {call.tool.name} changes data, so it needs consent: the demo gives it", fg="yellow")
    return True


def _heading(text: str) -> None:
    say(f"\n{text}", bold=True)


def _result(value: object) -> None:
    say(f"    {'done' if value is None else json.dumps(value, ensure_ascii=False)}", fg="green")
