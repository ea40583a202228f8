"""The plugins that a URL or a path stands for."""

import os
from typing import Any, TypeAlias

from adapter._flow import Flow, Step
from adapter._importing.loading import import_source_flow, is_config
from adapter._importing.plugin import Plugin
from adapter._tools.http_tool import HttpTool

Source: TypeAlias = str | os.PathLike[str] | Plugin


def open_source(source: Source, options: dict[str, Any]) -> Flow[list[Plugin]]:
    """One plugin, or each of a config file's. `options` are those of the import functions."""
    given: Any = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, Plugin):
        if given:
            raise TypeError(f"{source.name} is already imported: give {', '.join(given)} to the import instead")
        return [source]
    if is_config(source):
        from adapter._importing.configured import aimport_plugins_from_config, import_plugins_from_config

        plugins: list[Plugin] = yield Step(
            lambda: import_plugins_from_config(source, **given), lambda: aimport_plugins_from_config(source, **given)
        )
        return plugins
    root = given.pop("root", None)
    return [(yield from import_source_flow(str(source), root, given))]


def http_tools(plugin: Plugin) -> list[HttpTool]:
    """The tools that call an API, and not a Python function."""
    return [tool for tool in plugin.tools if isinstance(tool, HttpTool)]
