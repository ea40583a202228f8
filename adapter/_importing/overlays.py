"""OpenAPI Overlay 1.0 and 1.1: a user's changes to a description, applied before it is read."""

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

from adapter._importing.documents import as_json
from adapter._spec.document import Json
from adapter._spec.parsing import Parsed, parse
from adapter.errors import PluginImportError, did_you_mean
from adapter.limits import Limits

OverlaySource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Overlays: TypeAlias = OverlaySource | Iterable[OverlaySource]
_ACTION_KEYS = ("target", "description", "update", "copy", "remove")
_NO_CHANGE = object()


class Action(NamedTuple):
    """One change, and where it was written."""

    source: str
    number: int
    fields: Json
    is_version_1_0: bool
    refers_outside: bool
    """Its overlay may hold a `$ref` to another document."""

    def refuse(self, cause: str) -> NoReturn:
        raise PluginImportError(self.source, f"action {self.number}: {cause}")


def listed_overlays(overlays: Overlays) -> list[OverlaySource]:
    if isinstance(overlays, str | os.PathLike | Mapping):
        return [overlays]
    return list(overlays or ())


def read_overlays(overlays: Overlays, limits: Limits) -> list[Action]:
    """The actions of these overlays, in order. Raises `PluginImportError`."""
    actions = []
    for number, overlay in enumerate(listed_overlays(overlays), 1):
        if isinstance(overlay, Mapping):
            source = f"overlay {number}"
            content = as_json(overlay, source)
        else:
            source = os.fspath(overlay)
            content = _read_file(source)
        actions += _actions_of(parse(content, source, limits), source)
    return actions


def apply_actions(actions: Iterable[Action], description: Json) -> list[Action]:
    """Change `description` in place. Returns the actions whose target matched nothing."""
    unmatched = []
    for action in actions:
        targets = _select(action, "target", description)
        if not targets:
            unmatched.append(action)
        elif action.fields.get("remove"):
            _remove(action, targets)
        else:
            value = _new_value(action, description)
            for target in targets:
                _update(action, target, value)
    return unmatched


def _read_file(path: str) -> bytes:
    if path.startswith(("http://", "https://")):
        raise PluginImportError("an overlay", "it must be a file or a dict, not a URL")
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, ValueError) as error:
        raise PluginImportError(path, getattr(error, "strerror", None) or str(error)) from error


def _actions_of(parsed: Parsed, source: str) -> list[Action]:
    overlay = parsed.value
    if not isinstance(overlay, dict) or "overlay" not in overlay:
        raise PluginImportError(source, "it is not an overlay, which starts with `overlay: 1.1.0`")
    version = str(overlay["overlay"]).split(".")[:2]
    if version not in (["1", "0"], ["1", "1"]):
        raise PluginImportError(source, f"it is an overlay of version {overlay['overlay']}, not 1.0 or 1.1")
    if not isinstance(overlay.get("actions"), list):
        raise PluginImportError(source, "it has no list of `actions`")
    return [
        _checked(Action(source, number, fields, version == ["1", "0"], parsed.refers_outside))
        for number, fields in enumerate(overlay["actions"], 1)
    ]


def _checked(action: Action) -> Action:
    fields = action.fields
    if not isinstance(fields, dict):
        action.refuse("it must be a mapping with a `target`")
    for key in fields:
        if key not in _ACTION_KEYS and not key.startswith("x-"):
            action.refuse(f"there is no key {key!r}{did_you_mean(key, _ACTION_KEYS)}")
    if not isinstance(fields.get("remove", False), bool):
        action.refuse("`remove` must be true or false")
    if "target" not in fields:
        action.refuse("it has no `target`")
    if not fields.get("remove") and "update" in fields and "copy" in fields:
        action.refuse("it has both `update` and `copy`: give each an action of its own")
    return action


def _select(action: Action, key: str, description: Json) -> list[Any]:
    """The nodes that a JSONPath selects, each once."""
    import jsonpath

    path = action.fields[key]
    if not isinstance(path, str):
        action.refuse(f"`{key}` must be a JSONPath, as text")
    try:
        return list(
            {match.parts: match for match in jsonpath.finditer(path.strip(), description, strict=True)}.values()
        )
    except jsonpath.JSONPathError as error:
        hint = "A name with a slash, a dash or a dollar goes in brackets, as in $.paths['/pets']['x-internal']"
        action.refuse(f"{path!r} is no valid JSONPath: {str(error).splitlines()[0]}. {hint}")


def _new_value(action: Action, description: Json) -> Any:
    if "copy" not in action.fields:
        return action.fields.get("update", _NO_CHANGE)
    sources = _select(action, "copy", description)
    if len(sources) != 1:
        action.refuse(f"`copy` must match one node, and {action.fields['copy']} matches {len(sources)}")
    return deepcopy(sources[0].obj)  # The source may be a target too.


def _remove(action: Action, targets: list[Any]) -> None:
    if any(target.parent is None for target in targets):
        action.refuse("it removes the whole description")
    # Later items of a list go first, so that the places of the earlier ones still hold.
    for target in sorted(targets, key=lambda target: target.parts, reverse=True):
        del target.parent.obj[target.parts[-1]]


def _update(action: Action, target: Any, value: Any) -> None:
    if value is _NO_CHANGE:
        return
    if isinstance(target.obj, list) and not isinstance(value, list):
        value = [value]
    if isinstance(target.obj, dict) and not isinstance(value, dict):
        action.refuse(f"{target.path} is an object, and only an object can be merged into it")
    merged = _merged(action, target.obj, value, target.path)
    if target.parent is not None:
        target.parent.obj[target.parts[-1]] = merged


def _merged(action: Action, old: Any, new: Any, path: str) -> Any:
    """Objects merge and lists grow, both in place. Any other value is replaced."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            old[key] = _merged(action, old.get(key), value, f"{path}[{key!r}]")
        return old
    if isinstance(old, list) and isinstance(new, list):
        old.extend(deepcopy(new))
        return old
    differ_in_kind = isinstance(old, dict | list) or isinstance(new, dict | list)
    if differ_in_kind and old is not None and not action.is_version_1_0:
        action.refuse(f"{path} holds another kind of value than the new one: remove it in an action before this one")
    return deepcopy(new)
