"""Finding the faults of a manifest and its descriptions, without calling the API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from adapter._flow import Flow, adrive, drive
from adapter._importing.documents import originals
from adapter._importing.plugin import Plugin
from adapter._spec.api import Api
from adapter._spec.parsing import paused_collector
from adapter._spec.pointers import to_pointer
from adapter.errors import PluginImportError
from adapter.testing._contract.sources import Source, http_tools, opened
from adapter.testing._lint.advice import advice
from adapter.testing._lint.example_faults import example_faults
from adapter.testing._lint.findings import Fault, Finding, Review
from adapter.testing._lint.lines import read_lines
from adapter.testing._lint.manifest_faults import manifest_faults
from adapter.testing._lint.parts import parts_of
from adapter.testing._lint.repairs import repairs
from adapter.testing._lint.schema_faults import schema_faults
from adapter.testing._lint.standard import breaches

Original: TypeAlias = tuple[str, bytes, Any]
"""A document's place, its bytes and its value."""


def check(source: Source, **options: Any) -> Review:
    """Every fault in the manifest and description of a URL, a file or an imported plugin. No operation is called.

    `options` are those of `import_plugin_from_url`. Raises `PluginImportError` where there is nothing to read.
    """
    return drive(review_flow(opened(source, options)))


async def acheck(source: Source, **options: Any) -> Review:
    """The async twin of `check`."""
    return await adrive(review_flow(opened(source, options)))


def review_flow(opening: Flow[Plugin]) -> Flow[Review]:
    with _keeping_originals() as read:
        try:
            plugin = yield from opening
        except PluginImportError as error:
            if not error.line and "manifest is not valid" not in error.cause and "names no OpenAPI" not in error.cause:
                raise
            message, fix = f"It cannot be read: {error.cause}.", "Correct this first: the rest is checked after it."
            return Review((Finding("error", "unreadable", error.source, "", error.line, message, fix),))
    if read:  # It was imported here, and not by the caller.
        plugin.close()
    with paused_collector():
        return Review(tuple(sorted(_findings(plugin, read), key=lambda finding: finding.level != "error")))


@contextmanager
def _keeping_originals() -> Iterator[list[Original]]:
    read: list[Original] = []
    token = originals.set(read)
    try:
        yield read
    finally:
        originals.reset(token)


def _findings(plugin: Plugin, read: list[Original]) -> Iterator[Finding]:
    _ = plugin.problems  # Settled now, so that what only the check looks at is not counted among them.
    if plugin.manifest is not None:
        manifests = (entry for entry in read if isinstance(entry[2], dict) and entry[2].keys() & {"api", "runtimes"})
        faults = list(manifest_faults(plugin.manifest, plugin._apis))
        yield from _placed(faults, {}, next(manifests, ("manifest", b"", None)))
    for api in plugin._apis:
        faults = _faults(api, plugin)
        nodes = {id(fault.at) for fault in faults}
        pointers = {id(node): pointer for pointer, node in api.document.walk() if id(node) in nodes} if faults else {}
        original = next((entry for entry in read if entry[2] is api.document.root), ("description", b"", None))
        yield from _placed(faults, pointers, original)


def _faults(api: Api, plugin: Plugin) -> list[Fault]:
    parts = parts_of(api.document)
    tools = [tool for tool in http_tools(plugin) if tool._operation.api is api]
    others = [*schema_faults(api, parts), *breaches(api), *example_faults(api, parts), *advice(tools)]
    return [*repairs(api), *others]


def _placed(faults: list[Fault], pointers: dict[int, str], original: Original) -> list[Finding]:
    """In the order of their lines. Where the importer repaired a place, its word on that place is the only one."""
    document, content, _ = original
    places = [
        (fault.at if isinstance(fault.at, str) else pointers.get(id(fault.at), ""))
        + ("" if fault.key is None else to_pointer(fault.key))
        for fault in faults
    ]
    repaired = {place for place, fault in zip(places, faults, strict=True) if fault.rule in ("repaired", "skipped")}
    lines = read_lines(content, places)
    has_lines = b"\n" in content.strip()
    found = [
        Finding(
            fault.level, fault.rule, document, place, lines.of(place) if has_lines else None, fault.message, fault.fix
        )
        for place, fault in zip(places, faults, strict=True)
        if fault.rule in ("repaired", "skipped") or place not in repaired or not place
    ]
    message, fix = "This key is given twice, and only the last one counts.", "Merge the two, or rename one."
    found += [Finding("error", "standard", document, place, line, message, fix) for place, line in lines.duplicates]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.line or 0)
