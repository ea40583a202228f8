"""The planner's prompt templates."""

from functools import cache
from importlib.resources import files
from os import PathLike

from adapter._models.prompts.template import Template
from adapter._models.prompts.text_file import read_text
from adapter.errors import PluginImportError

VARIABLES = ("today", "intent", "input", "operations")


@cache
def own_template(name: str) -> Template:
    return Template(files(__package__).joinpath("texts", f"{name}.txt").read_text("utf-8"), name)


def planner_template(prompt: str | PathLike[str] | None) -> Template:
    """A template's text, its file, or the default. Raises `PluginImportError` for one that cannot be filled in."""
    if prompt is None:
        return own_template("planner")
    if isinstance(prompt, str):
        template = Template(prompt, "the planner's prompt")
    else:
        template = Template(read_text(prompt), str(prompt))
    unknown = [f"${name}" for name in template.variables if name not in VARIABLES]
    if unknown := unknown + [call.name for call in template.calls]:
        known = ", ".join(f"${name}" for name in VARIABLES)
        raise PluginImportError(template.source, f"it uses {unknown[0]}, and a planner's prompt has only {known}")
    return template
