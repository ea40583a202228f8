"""What kind of write an operation makes, and whether it reaches past the server's own data.

Whether a GET writes at all is the tool's own judgement, the same that consent follows.
"""

from collections.abc import Callable
from typing import Literal, TypeAlias

from adapter._spec.api import SAFE_METHODS
from adapter._spec.document import object_of
from adapter._spec.paths import PLACEHOLDER
from adapter._tools.http_tool import HttpTool
from adapter.testing._live.addresses import is_address_name
from adapter.testing._live.words import is_id_name, word_set, words

Action: TypeAlias = Literal["reads", "creates", "changes", "deletes"]

_QUERIES = word_set("get list search find query filter paginate count")
_COMPUTATIONS = word_set(
    "fetch lookup read retrieve show describe preview validate render calculate compute convert translate summarize "
    "summarise analyze analyse classify estimate parse echo"
)
_CREATIONS = word_set("create add new insert register")
_DELETIONS = word_set("delete remove destroy")
_OVERWRITES = word_set(
    "update upsert modify replace overwrite reset clear purge prune flush wipe truncate cancel revoke rotate "
    "regenerate restart reboot shutdown logout"
)
"""Wherever one of these stands in a name, as in `createOrUpdate`, the operation does more than create."""
_CHANGES = _OVERWRITES | word_set(
    "edit change set put patch rename move merge restore disable enable archive sync stop"
)
VERBS = _QUERIES | _COMPUTATIONS | _CREATIONS | _DELETIONS | _CHANGES

_OUTWARD = word_set(
    "migrate migration mirror clone webhook hook callback notify notifies notification send resend invite invitation "
    "mail email sms broadcast ping subscribe dispatch proxy crawl scrape pay payment charge refund"
)
_FETCHES = word_set(
    "fetch download import pull load preview unfurl screenshot proxy crawl scrape ping check test connect resolve"
)
_FAR_REACHING = word_set(
    "restore rollback revert apply activate default primary promote run execute exec trigger deploy publish sync "
    "transfer"
)
"""Done to an item of our own, such as a backup, these may still change everything else."""


def action_of(tool: HttpTool, is_collection: Callable[[], bool]) -> Action:
    """What a call does. Where nothing shows that, it is taken to change something."""
    if tool.method == "POST":
        return _action_of_post(tool, is_collection)
    if tool.method not in SAFE_METHODS:
        return "deletes" if tool.method == "DELETE" else "changes"
    if not tool._writes({}) and not tool._fixed_consent:
        return "reads"
    return _kind_of_write(_verbs_of(tool)) or "changes"


def side_effect_of(tool: HttpTool, action: Action) -> str:
    """Why no test may call the operation, whatever its arguments; or nothing."""
    heard = {*words(tool.operation_id or ""), *words(PLACEHOLDER.sub("", tool.path)), *words(tool.summary)}
    heard |= set(map(_without_s, heard))
    if heard & _FETCHES and any(is_address_name(parameter.wire_name) for parameter in tool.parameters):
        return "it may make the server call another host"
    if action in ("reads", "deletes"):
        return ""
    if heard & _OUTWARD or object_of(tool._operation.node, "callbacks"):
        return "it may make the server call another host, or notify someone"
    return _reach_of_change(tool.path) if action == "changes" else ""


def _reach_of_change(path: str) -> str:
    step = words(_last_step(path))
    if _FAR_REACHING.intersection(step):
        return "it may change more than the item that it names"
    if {"rename", "move"}.intersection(step) and not any(map(is_id_name, PLACEHOLDER.findall(path)[-1:])):
        return "it would change the name by which the item is deleted again"
    return ""


def _action_of_post(tool: HttpTool, is_collection: Callable[[], bool]) -> Action:
    verbs = _verbs_of(tool)
    write = _kind_of_write(verbs)
    if write in ("deletes", "changes"):
        return write
    if "201" in tool._operation.responses or (not verbs and is_collection()):
        return "creates"
    if write == "creates":
        # With no values and no collection, as in `createToken`, it may well replace the only one.
        takes_values = any(parameter.location not in ("path", "header") for parameter in tool._declared)
        return "creates" if takes_values or is_collection() else "changes"
    return _computes_or_changes(tool, verbs)


def _computes_or_changes(tool: HttpTool, verbs: list[str]) -> Action:
    # `/convert` computes something, but `/leads/{id}/convert` changes the lead.
    if verbs and ("{" not in tool.path or _QUERIES.intersection(verbs)):
        return "reads"
    return "reads" if _is_declared_harmless(tool) else "changes"


def _kind_of_write(verbs: list[str]) -> Action | None:
    if _DELETIONS.intersection(verbs):
        return "deletes"
    if _CHANGES.intersection(verbs):
        return "changes"
    return "creates" if _CREATIONS.intersection(verbs) else None


def _is_declared_harmless(tool: HttpTool) -> bool:
    """Authors also say so of a write, to spare their users a question. So it counts only where no item is named."""
    if tool.consequential and tool._operation.node.get("x-openai-isConsequential") is not False:
        return False
    return not any(p.location == "path" or is_id_name(p.wire_name) for p in tool._declared)


def _verbs_of(tool: HttpTool) -> list[str]:
    """Those of its name and of the last step in its path, or else the one that its summary starts with."""
    summary = list(map(_without_s, words(tool.summary)))
    verbs = _verbs_in(words(tool.operation_id or "")) + _verbs_in(words(_last_step(tool.path)))
    return (verbs or _verbs_in(tuple(summary[:1]))) + [word for word in summary if word in _OVERWRITES]


def _verbs_in(name: tuple[str, ...]) -> list[str]:
    """The first verb, as in `createDataSet`, and any that overwrites or deletes.

    One that reads counts only at the start, unlike in `shareList`. And `read` often means to mark as read.
    """
    found: list[str] = []
    for index, word in enumerate(name):
        if word in _QUERIES or word in _COMPUTATIONS:
            counts = index == 0 and word != "read"
        else:
            counts = word in _OVERWRITES or word in _DELETIONS or (word in VERBS and not found)
        if counts:
            found.append(word)
    return found


def _last_step(path: str) -> str:
    return PLACEHOLDER.sub("", path).rstrip("/").rpartition("/")[2]


def _without_s(word: str) -> str:
    """`sends` as `send`, and `fetches` as `fetch`."""
    return word.removesuffix("es" if word.endswith("hes") else "s")
