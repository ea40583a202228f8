"""A discriminator as plain JSON Schema: a choice of subtypes, each of which shows its own value."""

from functools import cached_property
from typing import Any

from adapter._spec.conversion.choices import declarations_in
from adapter._spec.document import Document, Json, list_of, object_of, text_of

BRANCH_NAME = "x-adapter-branch-name"
"""The key under which a branch that is made here says what to call it."""
TAGGED = "_tagged"
"""It ends that name, which leaves the plain one to the schema itself."""

_VALUE_KEYS = ("x-ms-discriminator-value", "x-discriminator-value")
_COMPOSING = frozenset({"allOf", "anyOf", "oneOf", "discriminator"})
# Past this, as for a base of every entity in an API, the choice would cost more to check and show than it tells.
_MOST_SUBTYPES = 100


def property_name(node: Json) -> str:
    """The property that tells a schema's subtypes apart. Swagger 2 gives only this name."""
    return text_of(node, "discriminator") or text_of(object_of(node, "discriminator"), "propertyName")


def name_subtypes(properties: Json, name: str, subtypes: list[Json]) -> None:
    """Tell the values in a parent's converted property, which is still shown when its subtypes are folded away."""
    tags = [object_of(object_of(subtype, "properties"), name) for subtype in subtypes]
    values = [value for tag in tags for value in tag.get("enum") or tag.get("examples", ())]
    if values and name in properties:
        told = f"{properties[name].get('description', '')} It names the subtype: {', '.join(values)}."
        properties[name] = properties[name] | {"description": told.strip()}


class Discriminators:
    """It makes nodes in the description's own dialect, each once, so that recursive subtypes have an end."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._tagged: dict[tuple[int, str, tuple[str, ...]], Json] = {}
        self._values_by_mapping: dict[int, tuple[Json, dict[int, list[str]]]] = {}

    def branches(self, node: Json, listed: list[Any]) -> list[Any]:
        """The branches of a `oneOf` or `anyOf` that stands beside a discriminator."""
        mapped = self._mapped_values(node)
        return [each if self._tags_itself(each, node, mapped) else self._branch(each, node, mapped) for each in listed]

    def subtypes(self, parent: Json) -> list[Json]:
        """A branch for each schema that inherits from `parent` or that its mapping names, and one for any other."""
        if not property_name(parent):
            return []
        mapped = self._mapped_values(parent)
        references = [*self._mapping(parent).values(), *self._descendants(parent)]
        distinct = {id(self._document.target(reference)): reference for reference in references}
        distinct.pop(id(None), None)
        if not distinct or len(distinct) > _MOST_SUBTYPES:
            return []
        branches = [self._branch(reference, parent, mapped) for reference in distinct.values()]
        if id(self._document.origin_of(parent)) in distinct:
            return branches
        return [*branches, self._any_other(parent, branches)]

    def _any_other(self, parent: Json, branches: list[Json]) -> Json:
        """A value may be of the parent's own type, or of a subtype that is described elsewhere."""
        name = property_name(parent)
        taken = [value for branch in branches for value in object_of(branch["properties"], name).get("enum", ())]
        other: Json = {"description": "None of these subtypes."}
        if taken:
            other["not"] = {"required": [name], "properties": {name: {"enum": taken}}}
        return self._document.derive(other, parent)

    def with_own_value(self, merged: Json, subtype: Json, parent: Json) -> Json:
        """A subtype that is used directly, with its value shown. Its own subtypes may have others."""
        name, properties = property_name(parent), object_of(merged, "properties")
        if name not in properties or id(subtype) not in self._references:
            return merged
        own_name = self._references[id(subtype)]["$ref"].rpartition("/")[2]
        values = self._mapped_values(parent).get(id(subtype)) or _declared_values(subtype) or [own_name]
        if self._fixes(merged, name):
            return merged
        shown = self._document.derive({"allOf": [properties[name], {"examples": values[:1]}]}, subtype)
        return self._document.derive(merged | {"properties": properties | {name: shown}}, merged)

    def _tags_itself(self, branch: Any, owner: Json, mapped: dict[int, list[str]]) -> bool:
        """Whether a branch already requires its one value, so that the discriminator adds nothing to it."""
        name, target = property_name(owner), self._document.follow(branch) or {}
        if name not in list_of(target, "required") or not _COMPOSING.isdisjoint(target):
            return False
        declared = self._document.follow(object_of(target, "properties").get(name)) or {}
        own = [declared["const"]] if "const" in declared else list_of(declared, "enum")
        values = mapped.get(id(target)) or _declared_values(target)
        return len(own) == 1 and values in ([], own)

    def _branch(self, branch: Any, owner: Json, mapped: dict[int, list[str]]) -> Any:
        name = property_name(owner)
        target = self._document.target(branch) if isinstance(branch, dict) and "$ref" in branch else None
        if target is None or not name:
            return branch
        values = mapped.get(id(target)) or _declared_values(target)
        key = id(target), name, tuple(values)
        if key not in self._tagged:
            tagged: Json = {"allOf": [branch], "properties": {name: self._tag(branch, target, name, values)}}
            tagged[BRANCH_NAME] = branch["$ref"].rpartition("/")[2] + TAGGED
            is_real = bool(values or declarations_in(branch, name, self._document))
            if is_real and "defaultMapping" not in object_of(owner, "discriminator"):
                tagged["required"] = [name]
            self._tagged.setdefault(key, self._document.derive(tagged, target))
        return self._tagged[key]

    def _tag(self, branch: Json, target: Json, name: str, values: list[str]) -> Json:
        if values:
            return {"enum": values}
        if self._fixes(target, name):
            return {}
        # By the standard the value is the schema's name. Many servers spell it otherwise, so it is only shown.
        return {"examples": [branch["$ref"].rpartition("/")[2]]}

    def _fixes(self, schema: Json, name: str) -> bool:
        """Whether a schema itself gives the property one value."""
        for part in (schema, *list_of(schema, "allOf")):
            own = object_of(part, "properties").get(name) if isinstance(part, dict) else None
            declared = self._document.follow(own) or {}
            if "const" in declared or len(list_of(declared, "enum")) == 1:
                return True
        return False

    def _mapping(self, node: Json) -> dict[str, Json]:
        """A reference for each value. The mapping may give a schema's bare name."""
        references = {}
        mapping = object_of(object_of(node, "discriminator"), "mapping")
        for value, named in mapping.items():
            if isinstance(named, str):
                reference = named if "/" in named or "#" in named else f"#/components/schemas/{named}"
                references[value] = self._document.derive({"$ref": reference}, mapping)
        return references

    def _mapped_values(self, node: Json) -> dict[int, list[str]]:
        """The values that stand for each schema, by its identity."""
        mapping = object_of(object_of(node, "discriminator"), "mapping")
        if not mapping:
            return {}
        if id(mapping) not in self._values_by_mapping:  # Each of a parent's many subtypes asks.
            values: dict[int, list[str]] = {}
            for value, reference in self._mapping(node).items():
                if (target := self._document.target(reference)) is not None:
                    values.setdefault(id(target), []).append(value)
            self._values_by_mapping[id(mapping)] = mapping, values
        return self._values_by_mapping[id(mapping)][1]

    def _descendants(self, parent: Json) -> list[Json]:
        family = [self._document.origin_of(parent)]
        seen = {id(family[0])}
        for member in family:
            for child in self._children.get(id(member), ()):
                if id(child) not in seen:
                    seen.add(id(child))
                    family.append(child)
        return [self._references[id(member)] for member in family[1:]]

    @cached_property
    def _references(self) -> dict[int, Json]:
        """A reference to each named schema, by its identity."""
        references = {}
        for section in ("components/schemas", "definitions"):
            for name, schema in self._document.section(section).items():
                if isinstance(schema, dict) and "/" not in name:
                    references[id(schema)] = self._document.derive({"$ref": f"#/{section}/{name}"}, schema)
        return references

    @cached_property
    def _children(self) -> dict[int, list[Json]]:
        """The named schemas that inherit directly from each schema."""
        children: dict[int, list[Json]] = {}
        for section in ("components/schemas", "definitions"):
            for schema in self._document.section(section).values():
                if id(schema) not in self._references:
                    continue
                for part in list_of(schema, "allOf"):
                    if isinstance(part, dict) and "$ref" in part:
                        children.setdefault(id(self._document.target(part)), []).append(schema)
        return children


def _declared_values(subtype: Json) -> list[str]:
    return [value for key in _VALUE_KEYS if (value := text_of(subtype, key))][:1]
