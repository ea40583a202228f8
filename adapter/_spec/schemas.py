"""Schemas of any OpenAPI version as JSON Schema 2020-12, each converted once and only when it is asked for.

A converted schema is shared: never change one. Whatever was a `$ref` or an `allOf` becomes `#/$defs/NAME`, with at
most annotations beside it, and `resolve` gives what it stands for.
"""

import threading
from collections.abc import Hashable, Iterator
from typing import Any, Literal

from adapter._spec import keywords
from adapter._spec.conversion import choices
from adapter._spec.conversion.discriminators import BRANCH_NAME, Discriminators, name_subtypes, property_name
from adapter._spec.conversion.merge_patch import as_merge_patch
from adapter._spec.conversion.merging import merge, parts_of, without_ignored
from adapter._spec.document import Document, Json, NodeKey, is_true, list_of, object_of, text_of
from adapter._spec.names import identifier, unique
from adapter._spec.patterns import compiles

DEFINITIONS = "#/$defs/"
ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
SUBTYPE_PROPERTY: Json = {"description": "A property of the subtype that was chosen."}
"""The `additionalProperties` of a schema that has a discriminator and lists no choices itself."""

_KEPT: dict[str, type] = {
    **dict.fromkeys(("description", "format", "contentMediaType", "contentEncoding"), str),
    **dict.fromkeys(("deprecated", "uniqueItems"), bool),
}
_LATER = frozenset({"enum", "const", "default", "example", "examples", "title", "nullable", "x-nullable"})
_NESTING = frozenset({*ONE_SCHEMA, *SCHEMA_LISTS, *SCHEMA_MAPS, "required", "dependentRequired", "discriminator"})
_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_OTHER_PROPERTIES = frozenset(
    {"additionalProperties", "patternProperties", "propertyNames", "dependentSchemas", "dependentRequired"}
    | {"discriminator", "unevaluatedProperties", _KEEPS_UNKNOWN}
)
_MAY_HIDE = frozenset({"readOnly", "writeOnly", "$ref", "allOf"})
_NUMERIC = keywords.COUNTS | keywords.BOUNDS
_EXACT = _NUMERIC | {"type", "enum", "const", "required", "properties", "anyOf", "not", "description", "title"}
_CONSTRAINTS = (_NESTING - {"allOf", "required"}) | _NUMERIC | {"type", "enum", "const", "pattern", "format", "default"}


class Schemas:
    """The schemas of one document, as a request or as a reply must meet them."""

    def __init__(
        self, document: Document, direction: Literal["request", "reply"] = "request", key: NodeKey = id
    ) -> None:
        self.document, self._key = document, key
        self._hidden = "readOnly" if direction == "request" else "writeOnly"
        self._converted: dict[Hashable, tuple[Json, Json]] = {}
        self._names: dict[Any, str] = {}
        self._uses: dict[str, int] = {}
        self._sources: dict[str, Json] = {}
        self._resolved: dict[str, Json] = {}
        self._patched: dict[str, str] = {}
        self._discriminators = Discriminators(document)
        self._naming = threading.Lock()

    def convert(self, node: Any) -> Json:
        """The schema for a node of the document. Anything that is no schema accepts any value."""
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        key = self._key(node)
        known = self._converted.get(key)
        if known is None:
            schema = self._reference(node) if "$ref" in node or "allOf" in node else self._plain(node)
            known = self._converted[key] = node, schema
        return known[1]

    def definition(self, reference: str) -> Json:
        """What a converted `$ref` names. It is never itself a reference."""
        known = self._resolved.get(reference)
        if known is None:
            known = self._resolved[reference] = self._define(reference)
        return known

    def as_merge_patch(self, schema: Json) -> Json:
        """The schema of a merge patch to a value of this converted schema."""
        return as_merge_patch(schema, self._patch_reference)

    def resolve(self, schema: Json) -> Json:
        """`schema` with its own `$ref`, if it has one, replaced by what that names."""
        if "$ref" not in schema:
            return schema
        target = self.definition(schema["$ref"])
        return target if len(schema) == 1 else target | {key: value for key, value in schema.items() if key != "$ref"}

    def reachable(self, *schemas: Json) -> dict[str, Json]:
        """The definitions that these schemas lead to, by name."""
        found: dict[str, Json] = {}
        seen: set[int] = set()
        pending = list(schemas)
        while pending:
            schema = pending.pop()
            if id(schema) in seen:
                continue
            seen.add(id(schema))
            if "$ref" in schema:
                found[schema["$ref"].removeprefix(DEFINITIONS)] = target = self.definition(schema["$ref"])
                pending.append(target)
            else:
                pending += subschemas(schema)
        return found

    def standalone(self, schema: Json) -> Json:
        """`schema` with the `$defs` that it needs."""
        definitions = self.reachable(schema)
        return schema | {"$defs": definitions} if definitions else schema

    def _define(self, reference: str) -> Json:
        if reference in self._patched:
            return self.as_merge_patch(self.definition(self._patched[reference]))
        source = self._sources[reference]
        if "$ref" not in source and "allOf" not in source:
            # A named object is met only here, so it is not worth looking for an equal one.
            return self._plain(source) if "properties" in source else self.convert(source)
        merged, further = merge(source, self.document)
        if "allOf" in source and "properties" in merged and "discriminator" not in merged:
            merged = self._as_subtype(merged, source)
        schema = self._plain(merged)
        if further:
            schema["allOf"] = [self.convert(choice) for choice in further]
        return schema

    def _as_subtype(self, merged: Json, source: Json) -> Json:
        for part in parts_of(source, self.document):
            if "discriminator" in part:
                return self._discriminators.with_own_value(merged, source, part)
        return merged

    def _patch_reference(self, reference: str) -> str:
        name = f"{reference}.patch"  # No other definition has a dot in its name.
        self._patched[name] = reference
        return name

    def _reference(self, node: Json) -> Json:
        if len(node) == 1 and "$ref" in node:
            return self._reference_to(node)
        if _is_described_reference(node):
            reference, note = node["allOf"]
            return self._reference_to(reference) | {"description": note["description"]}
        return self._composed(without_ignored(node, self.document))

    def _composed(self, node: Json) -> Json:
        parts = [node, *list_of(node, "allOf")]
        reference = _sole_reference(parts)
        schema: Json
        if reference is None:
            schema, parts = {"$ref": self._name(node, text_of(node, BRANCH_NAME) or "Merged")}, [node]
        else:
            schema = self._reference_to(reference)
            if schema and any(map(_is_nullable, parts)):
                schema = {"anyOf": [schema, {"type": "null"}]}
        for part in (*parts[1:], node):
            if isinstance(part.get("description"), str):
                schema["description"] = part["description"]
        return schema

    def _reference_to(self, reference: Json) -> Json:
        target = self.document.target(reference)
        if target is None:
            return {}
        return {"$ref": self._names.get(id(target)) or self._name(target, reference["$ref"].rpartition("/")[2])}

    def _name(self, source: Json, hint: str) -> str:
        # Merging makes new nodes for a property that two parts share; in a recursive schema it would never stop.
        joined = source.get("allOf") if hint == "Merged" and len(source) == 1 else None
        key = tuple(map(id, joined)) if isinstance(joined, list) else id(source)
        if key not in self._names:
            with self._naming:
                self._uses[hint] = uses = self._uses.get(hint, 0) + 1
                name = DEFINITIONS + identifier(hint, "Schema")[:48]
                if name in self._sources:
                    name = unique(name, self._sources, str(max(uses, 2)))
                self._sources[name] = source
                self._names.setdefault(key, name)
        return self._names[key]

    def _plain(self, node: Json) -> Json:
        """A node with no `$ref` or `allOf`. Most of an import is spent here, so its keys are gone through once."""
        schema: Json = {}
        nests = later = False
        for key, value in node.items():
            if key == "type":
                if type(value) is str and value in keywords.TYPES:
                    schema[key] = value
                    nests = nests or value in ("object", "array")
                else:
                    keywords.mend_type(node, schema, self.document)
                    nests = True
            elif _KEPT.get(key) is type(value):
                if value:
                    schema[key] = value
            elif key in _NESTING:
                nests = True
            elif key in _LATER:
                later = True
            elif key in _NUMERIC:
                keywords.mend_number(node, key, schema, self.document)
            elif key == "pattern":
                keywords.mend_pattern(node, schema, self.document)
        if schema.get("format") == "int-or-string":  # To Kubernetes, "80" is a port's name and 80 its number.
            schema["type"] = ["integer", "string"]
        if nests:
            self._add_nested(node, schema)
        if later:
            self._add_values(node, schema)
        return schema

    def _add_values(self, node: Json, schema: Json) -> None:
        if "enum" in node:
            keywords.mend_enum(node, schema, self.document)
        if "const" in node:
            schema["const"] = keywords.as_type(node["const"], keywords.types_of(schema))
        if "default" in node:
            keywords.mend_default(node, schema, self.document)
        if "example" in node or "examples" in node:
            keywords.keep_example(node, schema)
        if "description" not in schema and isinstance(node.get("title"), str):
            schema["title"] = node["title"]
        if _is_nullable(node):
            keywords.allow_null(schema)

    def _add_nested(self, node: Json, schema: Json) -> None:
        if "anyOf" in node or "oneOf" in node:
            self._add_choices(node, schema)
        elif "type" not in node:
            _infer_type(node, schema)
        kinds = keywords.types_of(schema) or _implied_types(node)
        if "array" in kinds:
            self._add_items(node, schema)
        if "object" in kinds:
            self._add_properties(node, schema)
        if "not" in node or "if" in node:
            self._add_conditions(node, schema)

    def _add_conditions(self, node: Json, schema: Json) -> None:
        for keys in (("not",), ("if", "then", "else")):
            if self._is_exact(node.get(keys[0])):
                schema |= {key: self.convert(node[key]) for key in keys if isinstance(node.get(key), dict)}

    def _is_exact(self, node: Any, depth: int = 4) -> bool:
        """Whether a schema loses nothing in conversion. A test that was loosened would refuse what the API takes."""
        node = self.document.follow(node)
        if node is None or not depth or not node.keys() <= _EXACT:
            return False
        inner = [*object_of(node, "properties").values(), *list_of(node, "anyOf")[:20]]
        if "not" in node:
            inner.append(node["not"])
        return all(self._is_exact(child, depth - 1) for child in inner)

    def _add_choices(self, node: Json, schema: Json) -> None:
        for key in ("anyOf", "oneOf"):
            if key not in node:
                continue
            if not isinstance(node[key], list) or not node[key]:
                self.document.report(node, key, "unusable_list", "schemas")
                continue
            branches = [self.convert(branch) for branch in self._branches(node, node[key])]
            exclusive = key == "oneOf" and ("anyOf" in schema or choices.are_exclusive(branches))
            schema["oneOf" if exclusive else "anyOf"] = branches
        if "type" in schema:
            self._drop_stray_type(node, schema)

    def _branches(self, node: Json, listed: list[Any]) -> list[Any]:
        if "discriminator" in node:
            listed = self._discriminators.branches(node, listed)
        declared = object_of(node, "properties")
        hidden = {name: child for name, child in declared.items() if isinstance(child, dict) and self._hides(child)}
        if hidden:
            return [choices.without_demands(branch, hidden, self.document) for branch in listed]
        return listed

    def _drop_stray_type(self, node: Json, schema: Json) -> None:
        """Generators write `type: string` or `object` beside choices of any type."""
        kinds = keywords.types_of(schema)
        if any(choices.contradicts(kinds, branch, self.document) for branch in choices.branches_of(node)):
            self.document.report(node, "type", "type_against_choices", kinds[0])
            del schema["type"]
            if "null" in kinds:
                keywords.allow_null(schema)

    def _add_items(self, node: Json, schema: Json) -> None:
        items = node.get("items", {})
        if isinstance(items, list):
            self.document.report(node, "items", "items_as_list")
            items = self.document.derive({"anyOf": items} if items else {}, node)
        elif isinstance(items, str):
            self.document.report(node, "items", "name_as_schema", items)
            items = self.document.derive({"type": items}, node)
        schema["items"] = self.convert(items)
        if isinstance(node.get("prefixItems"), list) and node["prefixItems"]:
            schema["prefixItems"] = [self.convert(item) for item in node["prefixItems"]]
        if isinstance(node.get("contains"), dict):
            self._add_contains(node, schema)

    def _add_contains(self, node: Json, schema: Json) -> None:
        schema["contains"] = self.convert(node["contains"])
        least, most = node.get("minContains"), node.get("maxContains")
        if type(least) is int and 0 <= least < 2**31:
            schema["minContains"] = least
        # A schema that was loosened would count more items than the API does.
        if type(most) is int and 0 <= most < 2**31 and self._is_exact(node["contains"]):
            schema["maxContains"] = most

    def _add_properties(self, node: Json, schema: Json) -> None:
        declared = node.get("properties", {})
        if not isinstance(declared, dict):
            self.document.report(node, "properties", "properties_not_a_mapping")
            declared = {}
        required: list[str] = []
        schema["properties"] = self._properties(declared, required)
        if not _OTHER_PROPERTIES.isdisjoint(node):
            self._add_other_properties(node, schema)
            if len(schema["properties"]) < len(declared) and schema.get("additionalProperties") is False:
                del schema["additionalProperties"]  # An object that was read may be sent back with its read-only parts.
        if "required" in node:
            required += self._required(node, declared, schema)
        if required:
            schema["required"] = list(dict.fromkeys(required))

    def _properties(self, declared: Json, required: list[str]) -> Json:
        """The properties that this direction has. Those that call themselves required are added to `required`."""
        properties = {}
        for name, child in declared.items():
            if type(child) is not dict:
                child = self._stray_property(declared, name)
                if child is None:
                    continue
            if not _MAY_HIDE.isdisjoint(child) and self._hides(child):
                continue
            properties[name] = self.convert(child)
            if "required" in child and not isinstance(child["required"], list):
                self.document.report(child, "required", "required_in_property")
                if is_true(child["required"]):
                    required.append(name)
        return properties

    def _hides(self, node: Json, depth: int = 3) -> bool:
        if self._hidden in node or not depth:
            return node.get(self._hidden) is True
        if "$ref" in node:
            target = self.document.target(node) or {}
            return not _MAY_HIDE.isdisjoint(target) and self._hides(target, depth - 1)
        if "allOf" not in node:
            return False
        for part in list_of(node, "allOf")[:8]:
            if isinstance(part, dict) and not _MAY_HIDE.isdisjoint(part) and self._hides(part, depth - 1):
                return True
        return False

    def _stray_property(self, declared: Json, name: str) -> Any:
        value = declared[name]
        if isinstance(value, bool):
            return {} if value and name not in ("required", "additionalProperties") else None
        if isinstance(value, str) and value in keywords.TYPES and (name, value) != ("type", "object"):
            self.document.report(declared, name, "name_as_schema", value)
            return self.document.derive({"type": value}, declared)
        if name in ("$ref", "required", "type") and value is not None:
            self.document.report(declared, name, "keyword_among_properties")
            return None
        self.document.report(declared, name, "not_a_schema")
        return {}

    def _add_other_properties(self, node: Json, schema: Json) -> None:
        self._add_additional(node, schema)
        if isinstance(node.get("patternProperties"), dict):
            self._add_patterns(node["patternProperties"], schema)
        if isinstance(node.get("propertyNames"), dict):
            schema["propertyNames"] = self.convert(node["propertyNames"])
        if dependents := object_of(node, "dependentSchemas"):
            schema["dependentSchemas"] = {name: self.convert(child) for name, child in dependents.items()}
        if needs := object_of(node, "dependentRequired"):
            schema["dependentRequired"] = {name: _distinct_names(needed) for name, needed in needs.items()}

    def _add_additional(self, node: Json, schema: Json) -> None:
        has_choices = "oneOf" in node or "anyOf" in node
        others = node.get("additionalProperties")
        if "discriminator" in node and not has_choices:
            self._add_subtypes(node, schema)
        elif isinstance(others, dict):
            schema["additionalProperties"] = self.convert(others) or True
        elif others is False:
            if not has_choices:
                schema["additionalProperties"] = False
        elif others is True or node.get("unevaluatedProperties", False) is not False or node.get(_KEEPS_UNKNOWN):
            schema["additionalProperties"] = True

    def _add_subtypes(self, parent: Json, schema: Json) -> None:
        schema["additionalProperties"] = SUBTYPE_PROPERTY
        if subtypes := self._discriminators.subtypes(parent):
            schema["anyOf"] = [self.convert(subtype) for subtype in subtypes]
            name_subtypes(schema["properties"], property_name(parent), subtypes)

    def _add_patterns(self, patterns: Json, schema: Json) -> None:
        if all(map(compiles, patterns)):
            schema["patternProperties"] = {pattern: self.convert(child) for pattern, child in patterns.items()}
        else:
            schema["additionalProperties"] = True

    def _required(self, node: Json, declared: Json, schema: Json) -> list[str]:
        """The required names that this direction has. One that is not declared is added to the properties."""
        listed = node["required"]
        if isinstance(listed, str) and listed in declared:
            self.document.report(node, "required", "not_a_list")
            listed = [listed]
        names = _distinct_names(listed)
        if "anyOf" in node or "oneOf" in node:
            names = [name for name in names if not self._hidden_by_choices(name, node)]
        if not declared.keys() >= set(names):
            names = self._with_undeclared(names, node, declared, schema)
        return [name for name in names if name in schema["properties"]]

    def _hidden_by_choices(self, name: str, node: Json) -> bool:
        for branch in choices.branches_of(node):
            if any(map(self._hides, choices.declarations_in(branch, name, self.document))):
                return True
        return False

    def _with_undeclared(self, names: list[str], node: Json, declared: Json, schema: Json) -> list[str]:
        by_folded_name = {_fold(known): known for known in declared}
        is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        meant = []
        for name in names:
            if name in declared:
                meant.append(name)
            elif known := by_folded_name.get(_fold(name)):
                self.document.report(node, "required", "misspelt_required", known, name)
                meant.append(known)
            elif is_closed:
                self.document.report(node, "required", "required_not_allowed", name)
            else:
                schema["properties"][name] = {}
                meant.append(name)
        return meant


def subschemas(schema: Json) -> Iterator[Json]:
    """The schemas directly inside a converted one."""
    for key, value in schema.items():
        if key in SCHEMA_MAPS:
            yield from value.values()
        elif key in SCHEMA_LISTS:
            yield from value
        elif key in ONE_SCHEMA and isinstance(value, dict):
            yield value


def _only_annotates(part: Any, whole: Json) -> bool:
    if not isinstance(part, dict) or not _CONSTRAINTS.isdisjoint(part) or isinstance(part.get("required"), list):
        return False
    return "allOf" not in part or (part is whole and isinstance(part["allOf"], list))


def _is_nullable(node: Json) -> bool:
    if "nullable" in node:
        return is_true(node["nullable"])
    return "x-nullable" in node and is_true(node["x-nullable"])


def _is_described_reference(node: Json) -> bool:
    """Whether it is exactly `allOf: [{$ref}, {description}]`, as nearly every property is in some descriptions."""
    parts = node.get("allOf")
    if len(node) != 1 or type(parts) is not list or len(parts) != 2:
        return False
    first, second = parts
    if type(first) is not dict or type(second) is not dict:
        return False
    return len(first) == len(second) == 1 and "$ref" in first and type(second.get("description")) is str


def _sole_reference(parts: list[Json]) -> Json | None:
    """The one `$ref` among a node and its `allOf`, if the rest only describe it, as generators have it for 3.0."""
    references = [part for part in parts if isinstance(part, dict) and "$ref" in part]
    if len(references) == 1 and all(_only_annotates(part, parts[0]) for part in parts):
        return references[0]
    return None


def _infer_type(node: Json, schema: Json) -> None:
    if "properties" in node:
        schema["type"] = "object"
    elif "items" in node:
        schema["type"] = "array"


def _implied_types(node: Json) -> list[str]:
    """The types whose keywords count in a schema that names none."""
    kinds = []
    if "items" in node or "contains" in node:
        kinds.append("array")
    if "properties" in node or "required" in node or ("discriminator" in node and not choices.branches_of(node)):
        kinds.append("object")
    return kinds


def _distinct_names(listed: Any) -> list[str]:
    return list(dict.fromkeys(name for name in listed if isinstance(name, str))) if isinstance(listed, list) else []


def _fold(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "").strip()
