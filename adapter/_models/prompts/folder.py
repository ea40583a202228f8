"""Prompt functions from Semantic Kernel's files: folders of `skprompt.txt` and `config.json`, and YAML."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from adapter._importing.plugin import Plugin
from adapter._models.chat_model import ChatModel
from adapter._models.prompts.config import PromptConfig
from adapter._models.prompts.function import PromptFunction
from adapter._models.prompts.template import Template, keys_of
from adapter._models.prompts.text_file import read_text
from adapter._spec.parsing import parse
from adapter._spec.problems import Problem
from adapter._tools.function_tool import faults_of
from adapter._tools.toolset import ToolSource
from adapter.errors import PluginImportError
from adapter.limits import Limits


class _Prompt(NamedTuple):
    name: str
    template: Template
    config: PromptConfig


def import_plugin_from_prompts(
    path: str | os.PathLike[str],
    *,
    model: ChatModel,
    name: str | None = None,
    plugins: Plugin | Iterable[ToolSource] = (),
) -> Plugin:
    """Import Semantic Kernel's prompt files as a plugin, with a tool for each prompt.

    Args:
        path: A YAML prompt, a folder with a `skprompt.txt`, or a folder that holds several of either.
        model: The model that the prompts are sent to.
        name: The plugin's name. By default it is that of the file or folder.
        plugins: The tools that the templates may call. They may also call each other.

    Raises:
        PluginImportError: A file cannot be read or understood, or there is no prompt at `path`.
    """
    root = Path(os.path.abspath(os.path.expanduser(path)))
    found = _find_prompts(root)
    name = name or (root.stem if root.is_file() else root.name)
    others = [plugins] if isinstance(plugins, Plugin) else list(plugins)
    made: dict[int, PromptFunction] = {}
    needs = _callees(name, found)
    for place in _callees_first(name, found, needs):
        own_name, template, config = found[place]
        made[place] = PromptFunction(
            template,
            model=model,
            name=own_name,
            description=config.description,
            parameters=config.parameters,
            defaults=config.defaults,
            plugins=[*others, *(made[callee] for callee in needs[place])] if template.calls else (),
            **config.settings.model_dump(exclude_defaults=True),
        )._replace(plugin_name=name)
    return Plugin.from_functions(name, [made[place] for place in sorted(made)], problems=_ignored_settings(found))


def _find_prompts(root: Path) -> list[_Prompt]:
    try:
        found = list(_prompts_at(root))
        if not found:
            found = [prompt for each in sorted(root.iterdir()) for prompt in _prompts_at(each)]
    except OSError as error:
        raise PluginImportError(str(error.filename or root), error.strerror or str(error)) from error
    if not found:
        raise PluginImportError(
            str(root), "it has no YAML prompt, and neither it nor a folder in it has a skprompt.txt"
        )
    return found


def _ignored_settings(prompts: list[_Prompt]) -> Iterator[Problem]:
    for prompt in prompts:
        for key in prompt.config.settings.ignored:
            yield Problem(f"/{prompt.name}", f"the setting {key} is not sent to the model", "skipped")


def _callees(plugin: str, prompts: list[_Prompt]) -> dict[int, set[int]]:
    """For each prompt's place, the places of those that it calls."""
    places: dict[str, list[int]] = {}
    for place, prompt in enumerate(prompts):
        for key in keys_of(plugin, prompt.name):
            places.setdefault(key, []).append(place)
    return {
        place: {callee for call in prompt.template.calls for callee in places.get(call.key, ())}
        for place, prompt in enumerate(prompts)
    }


def _callees_first(plugin: str, prompts: list[_Prompt], needs: dict[int, set[int]]) -> list[int]:
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = " → ".join(prompts[place].name for place in reversed(error.args[1]))
        raise PluginImportError(plugin, f"its prompts call each other in a circle: {circle}") from None


def _prompts_at(path: Path) -> Iterator[_Prompt]:
    """The prompt that this folder or file is, if it is one."""
    if path.is_dir():
        files = {file.name.lower(): file for file in sorted(path.iterdir(), reverse=True)}
        if text := files.get("skprompt.txt"):
            file = files.get("config.json")
            config = _config(_parsed(file), file) if file else _config({}, path)
            yield _Prompt(path.name, _template(read_text(text), text, config), config)
    elif path.suffix.lower() in (".yaml", ".yml"):
        written = _parsed(path)
        if isinstance(written, dict) and "template" in (str(key).lower() for key in written):
            config = _config(written, path)
            yield _Prompt(
                config.name or path.stem, _template(config.template, f"the template of {path}", config), config
            )


def _template(text: str, source: Path | str, config: PromptConfig) -> Template:
    if config.template_format.lower() != "semantic-kernel":
        raise PluginImportError(
            str(source), f"its format is {config.template_format}, and only semantic-kernel is read"
        )
    if not text.strip():
        raise PluginImportError(str(source), "it is empty")
    return Template(text.rstrip(), str(source))


def _parsed(file: Path) -> Any:
    return parse(file.read_bytes(), str(file), Limits()).value


def _config(written: Any, file: Path) -> PromptConfig:
    try:
        return PromptConfig.model_validate(written)
    except ValidationError as error:
        raise PluginImportError(str(file), "; ".join(faults_of(error))) from error
