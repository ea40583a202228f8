"""What the branches of a `oneOf` or `anyOf` mean for the schema that holds them."""

from typing import Any

from adapter._spec.conversion.merging import parts_of
from adapter._spec.document import Document, Json, list_of, object_of
from adapter._spec.keywords import TYPES


def branches_of(node: Json) -> list[Json]:
    """The branches of a node of the description."""
    return [branch for branch in list_of(node, "anyOf") + list_of(node, "oneOf") if isinstance(branch, dict)]


def contradicts(kinds: list[str], branch: Json, document: Document) -> bool:
    """Whether a branch is of another type than these, which would leave it no value."""
    for part in parts_of(branch, document):
        kind: Any = part.get("type", "object" if "properties" in part else None)
        if isinstance(kind, str) and kind in TYPES and kind != "null":
            is_number = kind in ("integer", "number") and ("integer" in kinds or "number" in kinds)
            return kind not in kinds and not is_number
    return False


def declarations_in(branch: Json, name: str, document: Document) -> list[Json]:
    """The schemas that a branch, and all that it inherits from, give to one property."""
    declared = (object_of(part, "properties").get(name) for part in parts_of(branch, document))
    return [schema for schema in declared if isinstance(schema, dict)]


def without_demands(branch: Any, hidden: Json, document: Document) -> Any:
    """A branch that does not require the properties that its holder hides. `hidden` has their schemas."""
    if not isinstance(branch, dict):
        return branch
    demanded = [name for part in parts_of(branch, document) for name in list_of(part, "required")]
    inherited = {name: schema for name, schema in hidden.items() if name in demanded}
    return document.derive({"allOf": [branch], "properties": inherited}, branch) if inherited else branch


def are_exclusive(branches: list[Json]) -> bool:
    """Authors write `oneOf` over shapes that overlap, where no value could pass. "This name or that" they do mean.

    These branches are converted ones.
    """
    if not all(branch.keys() <= {"required", "properties"} for branch in branches):
        return False
    demands = [frozenset(branch.get("required", ())) for branch in branches]
    return all(demands) and len(frozenset().union(*demands)) == sum(map(len, demands))
