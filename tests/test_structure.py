"""The shape of the package: what is public, how large its parts grow, and what it leaves alone."""

import ast
import re
import runpy
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions

import pytest
from radon.complexity import cc_visit
from radon.visitors import Function

import adapter
from tests.manual import ROOT

SOURCES = {path: path.read_text("utf-8") for path in (ROOT / "adapter").rglob("*.py")}
PUBLIC = """
APPROVE_REST ScriptCall Paging acting_for
ANONYMOUS OMIT APIError ActionItem ActionPlanner AdapterError ArgumentError BlockedAddress Candidate Chat ChatHistory
ChatModel ConsentRequired CopilotManifest CredentialError EndpointEmbedder FunctionError HttpTool LimitExceeded Limits
Login Manifest MissingExtra ModelError NeedsEventLoop NetworkError OAuth PagingError Parameter Plan Plugin
PluginImportError Problem PromptFunction Reply Response SequentialPlan SequentialPlanner ServerEvent Storage
StorageError Summarizer Token Tool ToolCall Toolset UnknownTool Upload Usage aimport_plugin_from_file
aimport_plugin_from_url aimport_plugins_from_config import_plugin_from_file import_plugin_from_prompts
import_plugin_from_spec import_plugin_from_url import_plugins_from_config memory_plugin read_only set_default_embedder
summary_plugin time_plugin
"""


def test_the_public_names_are_these():
    assert sorted(adapter.__all__) == sorted(PUBLIC.split())
    assert [name for name in adapter.__all__ if not hasattr(adapter, name)] == []


def test_everything_public_says_what_it_is():
    generate = runpy.run_path(str(ROOT / "docs/generate.py"))
    listed = [each for section in generate["public_definitions"]().values() for each in section]
    members = [member for each in listed for member in generate["public_members"](each) if member.name != "code"]
    assert [each.path for each in listed + members if not each.has_docstring] == []


def test_no_folder_is_crowded():
    assert [folder for folder, count in Counter(path.parent for path in SOURCES).items() if count > 18] == []


def test_functions_are_plain():
    functions = [block for source in SOURCES.values() for block in cc_visit(source) if isinstance(block, Function)]
    assert [each.name for each in functions if each.complexity > 20] == []
    complex_ones = [each.name for each in functions if each.complexity > 10]
    assert len(complex_ones) <= 0.04 * len(functions), complex_ones


def imported_packages(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    def normal(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra]
    declared = {normal(requirement) for requirement in project["dependencies"] + extras}
    imported = {package for source in SOURCES.values() for package in imported_packages(source)}
    providers = packages_distributions()
    outside = imported - sys.stdlib_module_names - {"adapter", "sample_todo_plugin"}
    assert [name for name in outside if declared.isdisjoint(map(normal, providers.get(name, [name])))] == []


@pytest.mark.parametrize(
    ("intrusion", "allowed"),
    [(r"\bgc\.disable\(", ["_collector.py"]), (r"\.__class__ = ", []), (r"_getframe|currentframe|inspect\.stack", [])],
)
def test_the_host_process_is_left_alone(intrusion, allowed):
    assert [path.name for path, source in SOURCES.items() if re.search(intrusion, source)] == allowed
