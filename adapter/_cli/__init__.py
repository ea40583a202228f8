"""The `adapter` command. Each subcommand is a module, loaded only when it runs."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from adapter.errors import AdapterError, did_you_mean

COMMANDS = {
    "demo": "Start the sample plugin, import it, call it and plan with it.",
    "tools": "List a plugin's tools, or print their definitions.",
    "call": "Call one tool.",
    "login": "Sign in to an API with OAuth, for the other commands.",
    "plan": "Choose the operation that fits an intent.",
    "eval": "Score the planner on your own intents.",
    "examples": "Have a chat model write example intents for the planner.",
    "check": "Find faults in a manifest and description.",
    "test": "Hold a running server to its description.",
    "stubs": "Write a typed Python module for a plugin.",
    "mcp": "Serve tools over the Model Context Protocol.",
    "chat": "Talk to plugins in a terminal or a browser.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"No such command {cmd_name!r}{did_you_mean(cmd_name, COMMANDS)}.", ctx)
        command: click.Command = import_module(f"adapter._cli.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def main(self, *arguments: Any, **options: Any) -> Any:
        # Windows gives redirected output a code page, which cannot hold most text and is not what JSON is read as.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
        # The embedder's matrices are small. More threads gain little, and spin for ten times as long on a busy machine.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AdapterError as error:
            from adapter._cli.output import explained

            raise click.ClickException(explained(error)) from error
        except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="openapi-plugin-adapter", prog_name="adapter")
def main() -> None:
    """Hand an HTTP API to a language model.

    SOURCE is a URL (an origin, a manifest or an OpenAPI description), a path, or a config file that ends in .toml.
    Results go to stdout and the rest to stderr.
    The exit status is 0 for success, 1 for a failure or a finding, and 2 for wrong usage.
    """
