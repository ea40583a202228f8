"""Finding the faults of a manifest and its descriptions, without calling the API."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from adapter._flow import Flow, adrive, blocking, drive
from adapter._importing.documents import originals
from adapter._importing.plugin import Plugin
from adapter._spec.api import Api
from adapter._spec.pointers import to_pointer
from adapter.errors import PluginImportError
from adapter.testing._baseline import Baseline
from adapter.testing._lint.advice import advice
from adapter.testing._lint.example_faults import example_faults
from adapter.testing._lint.findings import Fault, Finding, Review, without_accepted
from adapter.testing._lint.lines import read_lines
from adapter.testing._lint.manifest_faults import manifest_faults
from adapter.testing._lint.parts import parts_of
from adapter.testing._lint.repairs import repairs
from adapter.testing._lint.schema_faults import schema_faults
from adapter.testing._lint.standard import breaches
from adapter.testing._sources import Source, http_tools, open_source

_FAULTS_OF_THE_FILE = ("invalid_manifest", "manifest_without_description")
_BY_THE_IMPORTER = ("repaired", "skipped")


class _Original(NamedTuple):
    """A document as it was read."""

    place: str
    content: bytes = b""
    value: Any = None


def check(source: Source, *, baseline: str | os.PathLike[str] | None = None, **options: Any) -> Review:
    """Find the faults in a manifest and its descriptions. No operation is called.

    Args:
        source: An imported plugin, or the URL or path of a description, a manifest or a config file.
        baseline: A file of accepted errors, as `adapter check --update-baseline` writes it.
        options: Those of `import_plugin_from_url`, such as `overlays`.

    Raises:
        PluginImportError: There is nothing to read at the source.
        AdapterError: The baseline cannot be read.
    """
    return drive(_check(source, baseline, options))


async def acheck(source: Source, *, baseline: str | os.PathLike[str] | None = None, **options: Any) -> Review:
    """The async twin of `check`."""
    return await adrive(_check(source, baseline, options))


def review_flow(opening: Flow[list[Plugin]]) -> Flow[Review]:
    """Review the plugins that a flow imports."""
    with _keeping_originals() as read:
        try:
            plugins = yield from opening
        except PluginImportError as error:
            if not error.line and error.code not in _FAULTS_OF_THE_FILE:
                raise
            message, fix = f"It cannot be read: {error.cause}.", "Correct this first: the rest is checked after it."
            return Review((Finding("error", "unreadable", error.source, "", error.line, message, fix),))
    if read:  # They were imported here, and not by the caller.
        for plugin in plugins:
            plugin.close()
    review: Review = yield blocking(_review_all, plugins, read)
    return review


def opened_for_review(opening: Callable[[], list[Plugin]]) -> tuple[list[Plugin], Callable[[Plugin], Review]]:
    """The plugins that `opening` imports, left open, and a function that reviews one of them later, with lines."""
    with _keeping_originals() as read:
        plugins = opening()
    return plugins, _reviewer(plugins, read)


def _check(source: Source, path: str | os.PathLike[str] | None, options: dict[str, Any]) -> Flow[Review]:
    baseline = None if path is None else Baseline(path, "check")
    return without_accepted((yield from review_flow(open_source(source, options))), baseline)


@contextmanager
def _keeping_originals() -> Iterator[list[Any]]:
    read: list[Any] = []
    token = originals.set(read)
    try:
        yield read
    finally:
        originals.reset(token)


def _review_all(plugins: list[Plugin], read: list[Any]) -> Review:
    review = _reviewer(plugins, read)
    return _errors_first([finding for plugin in plugins for finding in review(plugin)])


def _reviewer(plugins: list[Plugin], read: list[Any]) -> Callable[[Plugin], Review]:
    documents = [_Original(*entry) for entry in read]
    with_manifests = [id(plugin) for plugin in plugins if plugin.manifest is not None]
    manifests = dict(zip(with_manifests, filter(_is_manifest, documents), strict=False))

    def review(plugin: Plugin) -> Review:
        findings = []
        if plugin.manifest is not None:
            faults = list(manifest_faults(plugin.manifest, plugin._apis))
            findings = _placed(faults, {}, manifests.get(id(plugin), _Original("manifest")))
        return _errors_first([*findings, *_description_findings(plugin, documents)])

    return review


def _errors_first(findings: list[Finding]) -> Review:
    return Review(tuple(sorted(findings, key=lambda finding: finding.level != "error")))


def _is_manifest(original: _Original) -> bool:
    return isinstance(original.value, dict) and not original.value.keys().isdisjoint({"api", "runtimes"})


def _description_findings(plugin: Plugin, read: list[_Original]) -> Iterator[Finding]:
    # Asking settles the plugin's own problems, so that what only the check looks at is not counted among them.
    list(plugin.problems)
    for api in plugin._apis:
        faults = _faults(api, plugin)
        original = next((entry for entry in read if entry.value is api.document.root), _Original("description"))
        yield from _placed(faults, _pointers(api, faults), original)


def _faults(api: Api, plugin: Plugin) -> list[Fault]:
    parts = parts_of(api.document)
    tools = [tool for tool in http_tools(plugin) if tool._operation.api is api]
    others = [*schema_faults(api, parts), *breaches(api), *example_faults(api, parts), *advice(tools)]
    return [*repairs(api), *others]


def _pointers(api: Api, faults: list[Fault]) -> dict[int, str]:
    """The pointer of each node that has a fault, by the node's id."""
    nodes = {id(fault.at) for fault in faults if not isinstance(fault.at, str)}
    if not nodes:
        return {}
    return {id(node): pointer for pointer, node in api.document.walk() if id(node) in nodes}


def _placed(faults: list[Fault], pointers: dict[int, str], original: _Original) -> list[Finding]:
    """In the order of their lines."""
    placed = _without_echoes([(_pointer_of(fault, pointers), fault) for fault in faults])
    lines = read_lines(original.content, (pointer for pointer, _ in placed))
    has_lines = b"\n" in original.content.strip()
    found = []
    for pointer, fault in placed:
        line = lines.by_pointer.get(pointer) if has_lines else None
        found.append(Finding(fault.level, fault.rule, original.place, pointer, line, fault.message, fault.fix))
    repaired = {pointer for pointer, fault in placed if fault.rule in _BY_THE_IMPORTER}
    message, fix = "This key is given twice, and only the last one counts.", "Merge the two, or rename one."
    for pointer, line in lines.duplicates:
        if pointer not in repaired:
            found.append(Finding("error", "standard", original.place, pointer, line, message, fix))
    return sorted(dict.fromkeys(found), key=lambda finding: finding.line or 0)


def _pointer_of(fault: Fault, pointers: dict[int, str]) -> str:
    holder = fault.at if isinstance(fault.at, str) else pointers.get(id(fault.at), "")
    return holder if fault.key is None else holder + to_pointer(fault.key)


def _without_echoes(placed: list[tuple[str, Fault]]) -> list[tuple[str, Fault]]:
    """Where the importer repaired a place, its word on that place is the only one."""
    repaired = {pointer for pointer, fault in placed if pointer and fault.rule in _BY_THE_IMPORTER}
    return [(pointer, fault) for pointer, fault in placed if fault.rule in _BY_THE_IMPORTER or pointer not in repaired]
