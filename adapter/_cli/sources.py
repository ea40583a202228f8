"""The options with which every command opens its SOURCE."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

from adapter import ANONYMOUS, Limits, OAuth, Plugin, import_plugin_from_file, import_plugin_from_url
from adapter._importing.loading import Options
from adapter._tools.selection import as_predicate, labels_of, mistakes_in

_HOST_AND_PORT = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/.*)?")
_OPTIONS = (
    click.option("--base-url", metavar="URL", help="Send calls here, in place of the description's servers."),
    click.option(
        "--credential",
        "credentials",
        metavar="[SCHEME=]VARIABLE",
        multiple=True,
        help="The environment variable that holds a secret (user:password for Basic).",
    ),
    click.option(
        "--oauth-client",
        "oauth_clients",
        metavar="[SCHEME=]VARIABLE",
        multiple=True,
        help="The environment variable that holds id:secret, for OAuth's client credentials.",
    ),
    click.option(
        "--header",
        "headers",
        metavar="NAME=VARIABLE",
        multiple=True,
        help="A header for SOURCE's own origin, and the environment variable that holds its value.",
    ),
    click.option("--anonymous", is_flag=True, help="Call without credentials, though the description asks for some."),
    click.option("--include", metavar="GLOB", multiple=True, help="Keep only the tools with such a name or /path."),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out the tools with such a name or /path."),
    click.option("--tag", "tags", metavar="GLOB", multiple=True, help="Keep only the tools with such a tag."),
    click.option("--method", "methods", metavar="METHOD", multiple=True, help="Keep only the tools with this method."),
    click.option("--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="For one call (60)."),
    click.option("--root", type=click.Path(exists=True, file_okay=False), help="The folder whose files may be read."),
)


@dataclass(frozen=True)
class Opener:
    """Opens sources as the command's options say. They are closed when the command ends."""

    base_url: str | None = None
    credentials: Sequence[str] = ()
    oauth_clients: Sequence[str] = ()
    headers: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    tags: Sequence[str] = ()
    methods: Sequence[str] = ()
    anonymous: bool = False
    timeout: float | None = None
    root: str | None = None

    def open(self, source: str) -> Plugin:
        return self.open_all([source])[0]

    def open_all(self, sources: Sequence[str]) -> list[Plugin]:
        """Of several sources, `2:` before a credential, a header or the base URL gives it to the second alone."""
        plugins = [
            self._import(source, self.options(position, len(sources))) for position, source in enumerate(sources, 1)
        ]
        if not self.narrows:
            return plugins
        labels = labels_of(tool for plugin in plugins for tool in plugin.tools)
        if mistakes := mistakes_in([*self.include, *self.exclude], labels):
            raise click.UsageError(f"Cannot choose the tools: {'; '.join(mistakes)}.")
        # A glob need not fit every source, so it goes to each as a predicate.
        included, excluded = as_predicate(self.include or "*"), as_predicate(self.exclude)
        for plugin in plugins:
            plugin.tools = plugin.tools.filter(
                included, exclude=excluded, tag=self.tags or None, method=self.methods or None
            )
        if not any(len(plugin.tools) for plugin in plugins):
            raise click.UsageError("No tool is left by these --include, --exclude, --tag and --method.")
        return plugins

    @property
    def narrows(self) -> bool:
        return bool(self.include or self.exclude or self.tags or self.methods)

    def options(self, position: int = 1, count: int = 1) -> Options:
        """The import options for one of `count` sources. A secret never goes to a source that it was not given for."""

        def meant(option: str, given: Sequence[str]) -> list[str]:
            found = [re.fullmatch(r"(?:(\d+):)?(.*)", entry, re.DOTALL) for entry in given]
            numbered = [(int(match[1] or 0), match[2]) for match in found if match]
            if any(number > count or (count > 1 and not number) for number, _ in numbered):
                raise click.UsageError(f"Say which of the {count} sources {option} is for, as in {option} 1:...")
            return [entry for number, entry in numbered if number in (0, position)]

        secrets: dict[str, Any] = dict(_from_environment(entry) for entry in meant("--credential", self.credentials))
        for scheme, client in map(_from_environment, meant("--oauth-client", self.oauth_clients)):
            secrets[scheme] = OAuth(*client.split(":", 1))
        if "" in secrets and len(secrets) > 1:
            raise click.UsageError("With several credentials, give each as SCHEME=VARIABLE.")
        headers = dict(_from_environment(entry) for entry in meant("--header", self.headers))
        if "" in headers:
            raise click.UsageError("Give --header as NAME=VARIABLE.")
        return Options(
            base_url=next(iter(meant("--base-url", [self.base_url] if self.base_url else [])), None),
            credentials=secrets.get("", secrets or (ANONYMOUS if self.anonymous else None)),
            headers=headers,
            limits=Limits(timeout=self.timeout) if self.timeout else None,
        )

    def _import(self, source: str, options: Options) -> Plugin:
        if _HOST_AND_PORT.fullmatch(source) and not os.path.exists(source):
            source = f"http://{source}"
        if "://" in source:
            plugin = import_plugin_from_url(source, **options)
        else:
            plugin = import_plugin_from_file(source, root=self.root, **options)
        return click.get_current_context().with_resource(plugin)


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to the command as `opener`."""

    @functools.wraps(command)
    def with_opener(**given: Any) -> Any:
        return command(opener=Opener(**{name: given.pop(name) for name in Opener.__dataclass_fields__}), **given)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(_OPTIONS), with_opener)


def _from_environment(entry: str) -> tuple[str, str]:
    """A secret on the command line would show in the process list and the shell's history."""
    name, _, variable = entry.rpartition("=")
    if not os.environ.get(variable):
        # It is not quoted back unless it looks like a variable's name, as it may be the secret itself.
        which = variable if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", variable) and len(variable) < 40 else "that you named"
        raise click.UsageError(f"The environment variable {which} is not set. Give a variable's name, not the secret.")
    return name, os.environ[variable]
