"""`allOf`, and a `$ref` with keys beside it, as the one schema that the author meant.

Merging is kinder than the standard's reading: two closed objects joined by `allOf` accept each other's properties.
"""

from typing import Any

from adapter._spec.document import Document, Json, list_of

_LOWER_BOUNDS = frozenset({"minimum", "minLength", "minItems", "minProperties"})
_UPPER_BOUNDS = frozenset({"maximum", "maxLength", "maxItems", "maxProperties"})
_CHOICES = ("oneOf", "anyOf")
_CONDITION = ("if", "then", "else")
_STRUCTURE = frozenset({"allOf", "$ref", *_CONDITION})
_OF_A_FAMILY = (*_CHOICES, "discriminator")
_NUMBERS = (int, float)
_NARROWING = _LOWER_BOUNDS | _UPPER_BOUNDS | {"type", "format", "enum", "pattern", "default", "multipleOf", "required"}


def merge(node: Json, document: Document) -> tuple[Json, list[Json]]:
    """The merged node, still in the description's dialect, and the choices and conditions that hold beside it."""
    parts = parts_of(node, document)
    members = {id(part) for part in parts}
    shapes = [part for part in parts if "properties" in part]
    merged: Json = {}
    further_choices: list[Json] = []
    for part in parts:
        if "if" in part:  # A condition goes with its own `then` and `else`.
            further_choices.append(document.derive({key: part[key] for key in _CONDITION if key in part}, part))
        left_out = _STRUCTURE if part is node else _not_inherited(part, shapes, members, document)
        _absorb(merged, part, left_out, further_choices, document)
    return document.derive(merged, node), further_choices


def _not_inherited(part: Json, shapes: list[Json], members: set[int], document: Document) -> frozenset[str]:
    """The keys of a base that do not pass to what is built on it."""
    if part.keys().isdisjoint(_OF_A_FAMILY):
        return _STRUCTURE
    choices = {key for key in _CHOICES if key in part}
    left_out = {key for key in choices if _offers(part, key, members, document)}
    # `allOf: [{$ref: Pet}]` is Pet itself, subtypes and all. Anything that adds properties is one subtype.
    if choices == left_out and any(shape is not part for shape in shapes):
        left_out.add("discriminator")
    return _STRUCTURE | left_out


def _absorb(merged: Json, part: Json, left_out: frozenset[str], further: list[Json], document: Document) -> None:
    for key, value in part.items():
        if key in left_out:
            continue
        if key not in merged or merged[key] is value:
            merged[key] = value
        elif key in (*_CHOICES, "not"):
            further.append(document.derive({key: value}, part))
        else:
            merged[key] = _both(key, merged[key], value, part, document)


def parts_of(node: Json, document: Document) -> list[Json]:
    """Each node that contributes, once: the inherited ones first, `node` last."""
    parts: list[Json] = []
    seen: set[int] = set()
    pending: list[tuple[Json, bool]] = [(node, False)]
    while pending:
        part, expanded = pending.pop()
        if expanded:
            parts.append(part)
        elif id(part) not in seen:
            seen.add(id(part))
            pending.append((without_ignored(part, document), True))
            pending += [(base, False) for base in reversed(_bases(part, document))]
    return parts


def _bases(part: Json, document: Document) -> list[Json]:
    bases = [part["allOf"]] if isinstance(part.get("allOf"), dict) else list_of(part, "allOf")
    if "$ref" in part:
        bases = [document.target(part), *bases]
    return [base for base in bases if isinstance(base, dict)]


def without_ignored(node: Json, document: Document) -> Json:
    """Before 3.1, what stands beside a `$ref` is ignored. We keep what describes it or lets more through."""
    if "$ref" not in node or document.has_json_schema or _NARROWING.isdisjoint(node):
        return node
    target = document.target(node)
    if target is None:
        return node
    for key in node:
        if key in _NARROWING and node[key] != target.get(key):
            document.report(node, key, "constraint_beside_ref")
    return document.derive({key: value for key, value in node.items() if key not in _NARROWING}, node)


def _offers(base: Json, choice: str, members: set[int], document: Document) -> bool:
    """Whether a base lists, among its subtypes, the very schema that inherits from it."""
    references = (branch for branch in list_of(base, choice) if isinstance(branch, dict) and "$ref" in branch)
    return any(id(document.target(reference)) in members for reference in references)


def _both(key: str, earlier: Any, later: Any, part: Json, document: Document) -> Any:
    """One keyword that two parts give. Where the two cannot be joined, the later counts."""
    if key == "items":
        return _join(earlier, later, part, document)
    if key == "type":
        return _common_types(earlier, later)
    if key == "properties" and isinstance(earlier, dict) and isinstance(later, dict):
        shared = {name: _join(earlier[name], later[name], part, document) for name in earlier.keys() & later.keys()}
        return earlier | later | shared
    if isinstance(earlier, list):
        return _both_lists(key, earlier, later)
    return _tighter_bound(key, earlier, later)


def _both_lists(key: str, earlier: list[Any], later: Any) -> Any:
    if key == "required":
        return earlier + later if isinstance(later, list) else earlier
    if key == "enum" and isinstance(later, list):
        return [value for value in later if value in earlier] or later
    return later


def _common_types(earlier: Any, later: Any) -> Any:
    common = [kind for kind in _types(later) if kind in _types(earlier)]
    if not common and later == "number" and "integer" in _types(earlier):
        return "integer"
    return common or later


def _tighter_bound(key: str, earlier: Any, later: Any) -> Any:
    if isinstance(earlier, _NUMBERS) and isinstance(later, _NUMBERS):
        if key in _LOWER_BOUNDS:
            return max(earlier, later)
        if key in _UPPER_BOUNDS:
            return min(earlier, later)
    return later


def _join(earlier: Any, later: Any, part: Json, document: Document) -> Any:
    if earlier == later or not isinstance(earlier, dict) or not isinstance(later, dict):
        return later
    flags = {flag: True for flag in ("readOnly", "writeOnly") if later.get(flag, earlier.get(flag)) is True}
    return document.derive({"allOf": [earlier, later], **flags}, part)


def _types(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
