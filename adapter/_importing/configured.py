"""Importing the plugins that a config file lists."""

import os
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Unpack

from adapter._auth.credentials import ANONYMOUS, Credentials
from adapter._auth.oauth import OAuth
from adapter._flow import Flow, adrive, blocking, drive
from adapter._importing.assembly import Options, chosen_tools, with_consent
from adapter._importing.config import BasicLogin, Config, Credential, OAuthClient, ToolTable, read_config
from adapter._importing.loading import import_source_flow, refuse_other_source
from adapter._importing.overlays import listed_overlays
from adapter._importing.plugin import Plugin
from adapter._tools.http_tool import HttpTool
from adapter._tools.selection import as_predicate, labels_of, last_answer, mistakes_in
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter.errors import ArgumentError, CredentialError, did_you_mean


def import_plugins_from_config(path: str | os.PathLike[str], **options: Unpack[Options]) -> list[Plugin]:
    """Import each plugin that a TOML config file lists, in the file's order.

    Args:
        path: The file. Paths in it are relative to it.
        options: Options of `import_plugin_from_url` for every plugin, such as `client`. They replace the file's,
            but `overlays`, `headers`, `bind`, `consequential`, `include` and `exclude` are applied on top.

    Raises:
        PluginImportError: The file has a mistake, a variable that it names is not set, or a source cannot be imported.
    """
    return drive(_import_all(path, options))


async def aimport_plugins_from_config(path: str | os.PathLike[str], **options: Unpack[Options]) -> list[Plugin]:
    """The async twin of `import_plugins_from_config`."""
    return await adrive(_import_all(path, options))


def _import_all(path: str | os.PathLike[str], options: Options) -> Flow[list[Plugin]]:
    refuse_other_source(path, but="config file")
    config: Config = yield blocking(read_config, path)
    if len(config.plugins) > 1 and (options.get("credentials") or options.get("headers")):
        raise CredentialError("The file lists several plugins, so give each its own credentials and headers there")
    plugins = []
    with ExitStack() as on_failure:
        for key in config.plugins:
            plugin = yield from import_configured_flow(config, key, options_in(config, key, options))
            plugins.append(on_failure.enter_context(plugin))
        on_failure.pop_all()
    return plugins


def options_in(config: Config, key: str, overrides: Options) -> Options:
    """The import options of one plugin in the file, with its variables read."""
    table, place = config.plugins[key], ("plugins", key)
    options = Options(
        name=table.name or key, limits=table.limits, cookies=table.cookies, verify=_verification(config, key)
    )
    if table.base_url is not None:
        options["base_url"] = config.value(table.base_url, *place, "base_url")
    if "credentials" not in overrides:
        options["credentials"] = _credentials(config, key)
    headers = {name: config.value(value, *place, "headers", name) for name, value in table.headers.items()}
    options.update(overrides)
    options["headers"] = headers | dict(overrides.get("headers") or {})
    options["overlays"] = [*map(config.file, table.overlays), *listed_overlays(overrides.get("overlays", ()))]
    return options


def import_configured_flow(config: Config, key: str, options: Options) -> Flow[Plugin]:
    """Import one plugin of the file, and choose, bind and rename its tools as the file says."""
    table = config.plugins[key]
    source = config.value(table.source, "plugins", key, "source")
    if "://" not in source:
        source = str(config.file(source))
    root = config.file(table.root) if table.root else None
    unchosen = options | Options(bind=None, consequential=None, include=None, exclude=None)
    with _placed(config, key, "credentials"):
        plugin = yield from import_source_flow(source, root, unchosen)
    with ExitStack() as on_failure:
        on_failure.enter_context(plugin)
        curated = yield blocking(_curated, plugin.tools, config, key)
        plugin.tools = chosen_tools(curated, options, str(config.path))
        on_failure.pop_all()
    return plugin


def _curated(tools: Toolset, config: Config, key: str) -> Toolset:
    """A glob may use a tool's old name or its new one."""
    table, changes = config.plugins[key], _changes(tools, config, key)
    new_names = {name: change.name for name, change in changes.items() if change.name}
    with _placed(config, key, "tools"):
        renamed = dict(zip(tools.names, tools.rename(new_names), strict=True))
    labels = labels_of([*tools, *renamed.values()])
    for option in ("consequential", "include", "exclude"):
        if mistakes := mistakes_in(getattr(table, option), labels):
            raise config.error(("plugins", key, option), "; ".join(mistakes))

    needs_consent = last_answer(table.consequential)
    is_included, is_excluded = as_predicate(table.include), as_predicate(table.exclude)
    tools = with_consent(tools, lambda tool: needs_consent(tool, renamed[tool.name]))
    if table.bind:  # Binding reads every tool's parameters.
        with _placed(config, key, "bind"):
            tools = tools.bind(**table.bind)
    kept = []
    for tool in tools:
        both = tool, renamed[tool.name]
        if any(map(is_included, both)) and not any(map(is_excluded, both)):
            with _placed(config, key, "tools", tool.name):
                kept.append(_changed(tool, changes[tool.name]) if tool.name in changes else tool)
    return Toolset(kept)


def _changes(tools: Toolset, config: Config, key: str) -> dict[str, ToolTable]:
    """The tables by the names of their tools. A table is named for a tool, or for its `operationId`."""
    by_operation_id = {tool.operation_id: tool.name for tool in reversed(list(tools))}
    changes = {}
    for given, change in config.plugins[key].tools.items():
        name = given if given in tools else by_operation_id.get(given)
        if name is None:
            hint = did_you_mean(given, tools.names)
            raise config.error(("plugins", key, "tools", given), f"there is no such tool{hint}")
        changes[name] = change
    return changes


def _changed(tool: Tool, change: ToolTable) -> Tool:
    tool = tool.renamed(change.name, description=change.description)
    if isinstance(tool, HttpTool):
        tool = tool.with_options(fields=change.fields, paging=change.paging, slashes=change.slashes)
    return tool


def _credentials(config: Config, key: str) -> Credentials:
    table = config.plugins[key]
    secrets = {
        scheme: _credential(config, given, ("plugins", key, "credentials", scheme))
        for scheme, given in table.credentials.items()
    }
    if not secrets:
        return ANONYMOUS if table.anonymous else None
    credentials: Credentials = secrets.get("", secrets)
    return credentials


def _credential(config: Config, given: Credential, place: tuple[str, ...]) -> Any:
    if isinstance(given, BasicLogin):
        return config.value(given.username, *place, "username"), config.value(given.password, *place, "password")
    if isinstance(given, OAuthClient):
        client_id = config.value(given.client_id, *place, "client_id")
        secret = config.value(given.client_secret, *place, "client_secret") if given.client_secret else None
        return OAuth(client_id, secret, **given.model_dump(exclude={"client_id", "client_secret"}, exclude_none=True))
    return config.value(given, *place)


def _verification(config: Config, key: str) -> bool | ssl.SSLContext:
    verify = config.plugins[key].verify
    if isinstance(verify, bool):
        return verify
    try:
        return ssl.create_default_context(cafile=config.file(verify))
    except OSError as error:
        raise config.error(("plugins", key, "verify"), f"no certificates can be read from {verify}") from error


@contextmanager
def _placed(config: Config, *place: str) -> Iterator[None]:
    """Report a mistake that only shows against the description at its place in the file."""
    try:
        yield
    except ArgumentError as error:
        raise config.error(("plugins", *place), "; ".join(error.faults)) from error
    except CredentialError as error:
        raise config.error(("plugins", *place), str(error)) from error
