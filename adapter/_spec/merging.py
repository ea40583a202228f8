"""`allOf`, and a `$ref` with keys beside it, as the one schema that the author meant.

Merging is kinder than the standard's reading: two closed objects joined by `allOf` accept each other's properties.
"""

from typing import Any

from adapter._spec.document import Document, Json, list_of

_LOWER_BOUNDS = frozenset({"minimum", "minLength", "minItems", "minProperties"})
_UPPER_BOUNDS = frozenset({"maximum", "maxLength", "maxItems", "maxProperties"})
_CHOICES = ("oneOf", "anyOf")
_CONDITION = ("if", "then", "else")
_NUMBERS = (int, float)


def merge(node: Json, document: Document) -> tuple[Json, list[Json]]:
    """The merged node, still in the description's dialect, and the choices and conditions that hold beside it."""
    parts = _parts(node, document)
    members = {id(part) for part in parts}
    # `allOf: [{$ref: Pet}]` is Pet itself, subtypes and all. Anything that adds properties is one subtype.
    shapes = [part for part in parts if "properties" in part]
    merged: Json = {}
    further_choices = []
    for part in parts:
        inherited = part is not node and any(shape is not part for shape in shapes)
        if "if" in part:  # A condition goes with its own `then` and `else`.
            further_choices.append(document.derive({key: part[key] for key in _CONDITION if key in part}, part))
        for key, value in part.items():
            if key in ("allOf", "$ref", *_CONDITION) or (inherited and key == "discriminator"):
                continue
            if key in _CHOICES and part is not node and _offers(part, key, members, document):
                continue
            if key not in merged or merged[key] is value:
                merged[key] = value
            elif key in (*_CHOICES, "not"):
                further_choices.append(document.derive({key: value}, part))
            else:
                merged[key] = _both(key, merged[key], value, part, document)
    return document.derive(merged, node), further_choices


def _parts(node: Json, document: Document) -> list[Json]:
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
            inherited = [document.target(part)] if "$ref" in part else []
            branches = [part["allOf"]] if isinstance(part.get("allOf"), dict) else list_of(part, "allOf")
            pending.append((part, True))
            pending += [(branch, False) for branch in reversed(inherited + branches) if isinstance(branch, dict)]
    return parts


def _offers(base: Json, choice: str, members: set[int], document: Document) -> bool:
    """Whether a base lists, among its subtypes, the very schema that inherits from it."""
    references = (branch for branch in list_of(base, choice) if isinstance(branch, dict) and "$ref" in branch)
    return any(id(document.target(reference)) in members for reference in references)


def _both(key: str, earlier: Any, later: Any, part: Json, document: Document) -> Any:
    if key == "properties" and isinstance(earlier, dict) and isinstance(later, dict):
        shared = {name: _join(earlier[name], later[name], part, document) for name in earlier.keys() & later.keys()}
        return earlier | later | shared
    if key == "items":
        return _join(earlier, later, part, document)
    if key == "required" and isinstance(earlier, list):
        return earlier + later if isinstance(later, list) else earlier
    if key == "enum" and isinstance(earlier, list) and isinstance(later, list):
        return [value for value in later if value in earlier] or later
    if key == "type":
        kinds = [kind for kind in _types(later) if kind in _types(earlier)]
        return kinds or ("integer" if "integer" in _types(earlier) and later == "number" else later)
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
