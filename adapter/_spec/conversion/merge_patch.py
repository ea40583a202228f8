"""The schema of a JSON Merge Patch (RFC 7396), from that of the object which it changes."""

from collections.abc import Callable

from adapter._spec.document import Json
from adapter._spec.keywords import allow_null

_OF_THE_WHOLE = frozenset({"required", "default", "minProperties", "dependentRequired", "oneOf"})


def as_merge_patch(schema: Json, patch_reference: Callable[[str], str]) -> Json:
    """Any member may be left out, and null removes one that is not required. An array is replaced whole.

    `patch_reference` names the patch of a definition, which is made only when it is asked for.
    """
    if "$ref" in schema:
        return schema | {"$ref": patch_reference(schema["$ref"])}
    patch = {key: value for key, value in schema.items() if key not in _OF_THE_WHOLE}
    if "properties" in schema:
        patch["properties"] = {}
        for name, child in schema["properties"].items():
            member = as_merge_patch(child, patch_reference)
            patch["properties"][name] = member if name in schema.get("required", ()) else _or_null(member)
    if isinstance(schema.get("additionalProperties"), dict):
        patch["additionalProperties"] = _or_null(as_merge_patch(schema["additionalProperties"], patch_reference))
    for key in ("anyOf", "allOf"):
        if key in schema:
            patch[key] = [as_merge_patch(branch, patch_reference) for branch in schema[key]]
    return patch


def _or_null(schema: Json) -> Json:
    if "$ref" in schema:
        annotations = {key: value for key, value in schema.items() if key != "$ref"}
        return {"anyOf": [{"$ref": schema["$ref"]}, {"type": "null"}], **annotations}
    allow_null(schema)
    return schema
