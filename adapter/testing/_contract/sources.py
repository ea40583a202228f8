"""The plugin that a URL or a path stands for."""

import os
from typing import Any, TypeAlias

from adapter._flow import Flow, Step
from adapter._importing.loading import (
    aimport_plugin_from_file,
    aimport_plugin_from_url,
    import_plugin_from_file,
    import_plugin_from_url,
)
from adapter._importing.plugin import Plugin
from adapter._tools.http_tool import HttpTool

Source: TypeAlias = str | os.PathLike[str] | Plugin


def opened(source: Source, options: dict[str, Any]) -> Flow[Plugin]:
    """`options` are those of the import functions. A plugin that is already imported has its own."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, Plugin):
        if given:
            raise TypeError(f"{source.name} is already imported: give {', '.join(given)} to the import instead")
        return source
    run: Any = import_plugin_from_url if "://" in str(source) else import_plugin_from_file
    arun: Any = aimport_plugin_from_url if "://" in str(source) else aimport_plugin_from_file
    plugin: Plugin = yield Step(lambda: run(source, **given), lambda: arun(source, **given))
    return plugin


def http_tools(plugin: Plugin) -> list[HttpTool]:
    return [tool for tool in plugin.tools if isinstance(tool, HttpTool)]
