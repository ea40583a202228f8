"""The options with which every command opens its SOURCE."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from adapter import ANONYMOUS, CredentialError, HttpTool, Limits, OAuth, Plugin, Tool, Toolset
from adapter._auth.token_file import use_stored_logins
from adapter._cli.output import note
from adapter._flow import drive
from adapter._importing.assembly import Options, with_consent
from adapter._importing.loading import import_source_flow, is_config
from adapter._net.urls import public_form
from adapter._text import variable_name
from adapter._tools.selection import as_predicate, labels_of, matches, mistakes_in
from adapter.errors import did_you_mean

if TYPE_CHECKING:
    from adapter._importing.config import Config

_ANSWERS = {"true": True, "yes": True, "false": False, "no": False}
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
    click.option("--overlay", "overlays", metavar="FILE", multiple=True, help="An OpenAPI Overlay to apply."),
    click.option("--plugin", "plugins", metavar="NAME", multiple=True, help="Use only this plugin of a config file."),
    click.option("--include", metavar="GLOB", multiple=True, help="Keep only the tools with such a name or /path."),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out the tools with such a name or /path."),
    click.option("--tag", "tags", metavar="GLOB", multiple=True, help="Keep only the tools with such a tag."),
    click.option("--method", "methods", metavar="METHOD", multiple=True, help="Keep only the tools with this method."),
    click.option(
        "--consequential",
        metavar="GLOB[=false]",
        multiple=True,
        help="Say that such tools need consent, or with =false that they only read.",
    ),
    click.option("--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="For one call (60)."),
    click.option("--root", type=click.Path(exists=True, file_okay=False), help="The folder whose files may be read."),
)


class Source(NamedTuple):
    """One plugin that a command was given: a URL, a path, or a table of a config file."""

    name: str
    open: Callable[[], Plugin]
    """Imports it anew, in any thread. The caller closes the plugin."""


class _Entry(NamedTuple):
    """A URL or a path; or with `config`, the key of a plugin there."""

    name: str
    config: "Config | None" = None


@dataclass(frozen=True)
class Opener:
    """Opens sources as the command's options say."""

    base_url: str | None = None
    credentials: Sequence[str] = ()
    oauth_clients: Sequence[str] = ()
    headers: Sequence[str] = ()
    overlays: Sequence[str] = ()
    plugins: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    tags: Sequence[str] = ()
    methods: Sequence[str] = ()
    consequential: Sequence[str] = ()
    anonymous: bool = False
    timeout: float | None = None
    root: str | None = None
    _labels_seen: set[str] = field(default_factory=set, init=False)
    _tags_seen: set[str] = field(default_factory=set, init=False)
    _names_kept: set[str] = field(default_factory=set, init=False)

    def open(self, source: str) -> Plugin:
        """The plugin of one source. The plugins of a config file come as one, with all of their tools."""
        plugins = self.open_all([source])
        if len(plugins) == 1:
            return plugins[0]
        problems = (problem for plugin in plugins for problem in plugin.problems)
        return Plugin(", ".join(plugin.name for plugin in plugins), "", Toolset(*plugins), problems=problems)

    def open_all(self, sources: Sequence[str]) -> list[Plugin]:
        """The plugins of these sources. They are closed when the command ends."""
        context = click.get_current_context()
        plugins = [context.with_resource(source.open()) for source in self.sources(sources)]
        self.check_choices()
        return plugins

    def sources(self, sources: Sequence[str], *, logins: bool = True) -> list[Source]:
        """Each plugin, not yet imported. Without `logins`, none uses a token that `adapter login` stored."""
        entries = self._entries(sources)
        found = []
        for position, entry in enumerate(entries, 1):
            name = public_form(entry.name) if "://" in entry.name else entry.name
            options = self._options(position, len(entries))
            found.append(Source(name, functools.partial(self._open, entry, options, logins)))
        return found

    def check_choices(self) -> None:
        """Refuse a mistaken glob. One need not fit every source, so call this once they have all been opened."""
        if mistakes := mistakes_in([*self.include, *self.exclude, *self._consent_rules()], self._labels_seen):
            raise click.UsageError(f"Cannot choose the tools: {'; '.join(mistakes)}.")
        if self.narrows and not self._names_kept:
            for tag in self.tags:
                if not matches(self._tags_seen, [tag]):
                    raise click.UsageError(f"No tool has the tag {tag!r}{did_you_mean(tag, self._tags_seen)}.")
            raise click.UsageError("No tool is left by these --include, --exclude, --tag and --method.")

    @property
    def narrows(self) -> bool:
        return bool(self.include or self.exclude or self.tags or self.methods)

    def _entries(self, sources: Sequence[str]) -> list[_Entry]:
        entries = [entry for source in sources for entry in _entries_of(source)]
        if not self.plugins:
            return entries
        keys = [entry.name for entry in entries if entry.config]
        for name in self.plugins:
            if name not in keys:
                raise click.UsageError(f"No config file has the plugin {name!r}{did_you_mean(name, keys)}.")
        return [entry for entry in entries if entry.config is None or entry.name in self.plugins]

    def _options(self, position: int, count: int) -> Options:
        """The import options for one of `count` plugins. A secret never goes to one that it was not given for."""
        meant = functools.partial(_meant_for, position, count)
        options = Options(overlays=meant("--overlay", self.overlays))
        if self.base_url and (base_urls := meant("--base-url", [self.base_url])):
            options["base_url"] = base_urls[0]
        if secrets := _secrets(meant("--credential", self.credentials), meant("--oauth-client", self.oauth_clients)):
            options["credentials"] = secrets.get("", secrets)
        elif self.anonymous:
            options["credentials"] = ANONYMOUS
        headers = dict(_from_environment(entry) for entry in meant("--header", self.headers))
        if "" in headers:
            raise click.UsageError("Give --header as NAME=VARIABLE.")
        options["headers"] = headers
        return options

    def _open(self, entry: _Entry, options: Options, logins: bool) -> Plugin:
        plugin = self._import(entry, options)
        if logins and plugin._api_client:
            use_stored_logins(plugin._api_client)
        if self.narrows or self.consequential:
            plugin.tools = self._chosen(plugin.tools)
        return plugin

    def _import(self, entry: _Entry, options: Options) -> Plugin:
        if entry.config is None:
            return drive(import_source_flow(entry.name, self.root, self._with_timeout(options)))
        from adapter._importing.configured import import_configured_flow, options_in

        options = self._with_timeout(options_in(entry.config, entry.name, options))
        return drive(import_configured_flow(entry.config, entry.name, options))

    def _with_timeout(self, options: Options) -> Options:
        if self.timeout is None:
            return options
        return options | Options(limits=replace(options.get("limits") or Limits(), timeout=self.timeout))

    def _chosen(self, tools: Toolset) -> Toolset:
        self._labels_seen.update(labels_of(tools))
        if self.tags:
            self._tags_seen.update(tag for tool in tools for tag in tool.tags)
        included, excluded = as_predicate(self.include or "*"), as_predicate(self.exclude)
        tools = tools.filter(included, exclude=excluded, tag=self.tags or None, method=self.methods or None)
        self._names_kept.update(tools.names)
        return with_consent(tools, self._consent_rules())

    def _consent_rules(self) -> dict[str, bool]:
        rules = {}
        for rule in self.consequential:
            glob, _, answer = rule.rpartition("=") if "=" in rule else (rule, "", "true")
            if answer.lower() not in _ANSWERS:
                raise click.UsageError(f"Give --consequential as GLOB=true or GLOB=false, not {rule!r}.")
            rules[glob] = _ANSWERS[answer.lower()]
        return rules


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to the command as `opener`."""

    @functools.wraps(command)
    def with_opener(**given: Any) -> Any:
        own = {option.name: given.pop(option.name) for option in fields(Opener) if option.init}
        return command(opener=Opener(**own), **given)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(_OPTIONS), with_opener)


def warn_of_missing_credentials(tools: Iterable[Tool]) -> None:
    """Or a forgotten credential would show only in what a model is told, some time later."""
    names = [tool.name for tool in tools if isinstance(tool, HttpTool) and _lacks_credential(tool)]
    if names:
        which = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
        advice = "Give --credential or a config file's credentials, or --anonymous to try without."
        note(f"A credential is missing, so {which} cannot be called. {advice}", fg="yellow")


def _lacks_credential(tool: HttpTool) -> bool:
    client = tool._api_client
    supplied = {name.lower() for name, _ in client.home_headers}
    supplied.update(each.wire_name.lower() for each in tool._declared if each.location == "header")
    if client.cookies is not None:
        supplied.add("cookie")
    try:
        client.credential_store.choose(tool._operation, tool.name, frozenset(supplied))
    except CredentialError:
        return True
    return False


def _entries_of(source: str) -> list[_Entry]:
    if is_config(source):
        from adapter._importing.config import read_config

        config = read_config(source)
        return [_Entry(key, config) for key in config.plugins]
    if _HOST_AND_PORT.fullmatch(source) and not os.path.exists(source):
        return [_Entry(f"http://{source}")]
    return [_Entry(source)]


def _meant_for(position: int, count: int, option: str, given: Sequence[str]) -> list[str]:
    """Of several plugins, `2:` before a value gives it to the second alone."""
    meant = []
    for entry in given:
        prefix, colon, rest = entry.partition(":")
        number, value = (int(prefix), rest) if colon and prefix.isdecimal() else (0, entry)
        if number > count or (count > 1 and not number):
            raise click.UsageError(f"Say which of the {count} sources {option} is for, as in {option} 1:...")
        if number in (0, position):
            meant.append(value)
    return meant


def _secrets(credentials: list[str], oauth_clients: list[str]) -> dict[str, Any]:
    secrets: dict[str, Any] = dict(_from_environment(entry) for entry in credentials)
    for scheme, client in map(_from_environment, oauth_clients):
        secrets[scheme] = OAuth(*client.split(":", 1))
    if "" in secrets and len(secrets) > 1:
        raise click.UsageError("With several credentials, give each as SCHEME=VARIABLE.")
    return secrets


def _from_environment(entry: str) -> tuple[str, str]:
    """A secret on the command line would show in the process list and the shell's history."""
    name, _, variable = entry.rpartition("=")
    if not os.environ.get(variable):
        which = variable_name(variable)
        raise click.UsageError(f"The environment variable {which} is not set. Give a variable's name, not the secret.")
    return name, os.environ[variable]
