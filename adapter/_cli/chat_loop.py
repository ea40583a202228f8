"""The chat in a terminal. The model's words go to stdout, and all else to stderr."""

import re
import sys
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import click

from adapter._cli.output import (
    ask_consent,
    explained,
    in_options,
    note,
    one_line,
    say,
    show_exactly,
    warn_of_stopped_write,
)
from adapter._code.consent import APPROVE_REST, ScriptCall
from adapter._text import shortened
from adapter._tools.tool import ToolCall
from adapter.chat._chat import Chat
from adapter.chat.events import CallResult, Event, Reply, Text, Thinking
from adapter.errors import AdapterError

_HELP = "/reset starts afresh, /retry goes on after an error, /exit or Ctrl-D leaves. Ctrl-C stops an answer."


def converse(chat: Chat) -> None:
    """Take turns until the input ends. The exit status is 1 if the last of them failed."""
    _greet(chat)
    went_well = _take_turn(chat, chat.stream_resume()) if chat.pending else True
    while (line := _read_line()) not in (None, "/exit", "/quit"):
        if line == "/reset":
            chat.reset()
            note("Started afresh.", dim=True)
        elif line == "/retry" and _is_unfinished(chat):
            went_well = _take_turn(chat, chat.stream_resume())
        elif re.fullmatch("/[a-z]+", line or "", re.IGNORECASE):
            note(_HELP, dim=True)
        elif line:
            went_well = _take_turn(chat, chat.stream(line))
    if not went_well:
        raise click.exceptions.Exit(1)


def _is_unfinished(chat: Chat) -> bool:
    return chat.history._awaits_answer or bool(chat.history._open_calls)


def _greet(chat: Chat) -> None:
    tools = "1 tool" if len(chat.tools) == 1 else f"{len(chat.tools)} tools"
    earlier = f" Continuing after {len(chat.history)} messages." if len(chat.history) else ""
    note(f"{chat.model.name} with {tools}.{earlier}\n{_HELP}", dim=True)


def _read_line() -> str | None:
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
    if is_interactive:
        with suppress(ImportError):
            import readline  # noqa: F401  Gives `input` line editing and history.
    elif sys.stdin.isatty():
        note("\n> ", nl=False)
    try:
        return input("\n> " if is_interactive else "").removeprefix("\ufeff").strip()
    except KeyboardInterrupt:
        # Leaving would lose a conversation that is not stored.
        note("\n/exit or Ctrl-D leaves." if is_interactive else "", dim=True)
        return "" if is_interactive else None
    except EOFError:
        note()
        return None
    except UnicodeDecodeError as error:
        raise AdapterError(f"The input is not {error.encoding} text: save it in that encoding") from error


def _take_turn(chat: Chat, events: Generator[Event, None, None]) -> bool:
    shown_code = None
    try:
        _show(events)
        while chat.pending:
            call = chat.pending[0]
            if isinstance(call, ScriptCall):
                if call.code != shown_code:
                    _show_script(call.code)
                shown_code, decision = call.code, _ask_about_script(call)
            else:
                decision = ask_consent(call)
            _decide(chat, call, decision)
    except AdapterError as error:
        note(f"{explained(error)}\nNothing is lost: /retry goes on from here.", fg="red")
        return False
    except (KeyboardInterrupt, click.Abort):
        note("\nStopped. /retry goes on from here.", dim=True)
    return True


def _decide(chat: Chat, call: ToolCall, decision: Any) -> None:
    waiting = chat.history._open_calls[0]
    try:
        _show(chat.stream_resume({call.id: decision}))
    except KeyboardInterrupt:
        if decision and waiting in chat.history._open_calls:
            warn_of_stopped_write(call.tool.name)
        raise


def _show_script(code: str) -> None:
    lines = enumerate(code.rstrip().split("\n"), 1)
    show_exactly("\n".join(f"{number:>3}  {line}" for number, line in lines), dim=True)


def _ask_about_script(call: ScriptCall) -> Any:
    show_exactly(call.preview(), fg="yellow")
    question = f"Run {call.tool.name} (line {call.line})? y = yes, n = no, a = all its calls in this script"
    answers = {"y": True, "yes": True, "n": False, "no": False, "a": APPROVE_REST, "all": APPROVE_REST}
    choice = click.Choice(list(answers), case_sensitive=False)
    return answers[click.prompt(question, "n", type=choice, show_choices=False, err=True)]


def _show(events: Generator[Event, None, None]) -> None:
    with closing(events), closing(_Line()) as line:
        for event in events:
            if isinstance(event, Text):
                line.write(event.text)
                continue
            line.close()
            if isinstance(event, Thinking):
                line.wait("Summarizing…" if event.summarizing else "Thinking…")
            elif isinstance(event, CallResult):
                _show_result(event)
            elif isinstance(event, Reply):
                if event.cut_off:
                    note("[cut off by the model's token limit or by its provider]", dim=True)
            else:
                line.wait(f"Calling {event.call.tool.name}…")


def _show_result(result: CallResult) -> None:
    label = f"[{one_line(result.name)}: {result.outcome.replace('_', ' ')}]"
    if result.outcome in ("failed", "invalid", "unknown"):
        text = in_options(result.text) if result.outcome == "invalid" else result.text
        note(f"{label} {shortened(one_line(text), 200)}", fg="red")
    else:
        note(label, fg="cyan")


class _Line:
    """The terminal's current line: empty, a passing status, or an answer that is still arriving."""

    def __init__(self) -> None:
        self._has_status = self._has_text = False

    def wait(self, status: str) -> None:
        if sys.stderr.isatty():
            note(status, nl=False, dim=True)
            self._has_status = True

    def write(self, text: str) -> None:
        if self._has_status:
            self.close()
        say(text.replace("\r", ""), nl=False)
        self._has_text = True

    def close(self) -> None:
        if self._has_status:
            click.echo("\r\x1b[K", nl=False, err=True)
        if self._has_text:
            say()
        self._has_status = self._has_text = False
