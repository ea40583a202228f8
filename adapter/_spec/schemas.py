"""Schemas of any OpenAPI version as JSON Schema 2020-12, each converted once and only when it is asked for.

A converted schema is shared: never change one. Whatever was a `$ref` or an `allOf` becomes `#/$defs/NAME`, with at
most annotations beside it, and `resolve` gives what it stands for.
"""

import threading
from collections.abc import Hashable, Iterator
from typing import Any, Literal

from adapter._spec import keywords
from adapter._spec.document import Document, Json, NodeKey, is_true, list_of, object_of
from adapter._spec.merging import merge
from adapter._spec.names import identifier, unique

DEFINITIONS = "#/$defs/"
ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")

_KEPT: dict[str, type] = {
    **dict.fromkeys(("description", "format", "contentMediaType", "contentEncoding"), str),
    **dict.fromkeys(("deprecated", "uniqueItems"), bool),
}
_LATER = frozenset({"enum", "const", "default", "example", "examples", "title", "nullable", "x-nullable"})
_NESTING = frozenset({*ONE_SCHEMA, *SCHEMA_LISTS, *SCHEMA_MAPS, "required", "dependentRequired", "discriminator"})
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
        self._naming = threading.Lock()

    def convert(self, node: Any) -> Json:
        """The schema for a node of the document. Anything that is no schema accepts any value."""
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        known = self._converted.get(key := self._key(node))
        if known is None:
            schema = self._reference(node) if "$ref" in node or "allOf" in node else self._plain(node)
            known = self._converted[key] = node, schema
        return known[1]

    def definition(self, reference: str) -> Json:
        """What a converted `$ref` names. It is never itself a reference."""
        known = self._resolved.get(reference)
        if known is None:
            source = self._sources[reference]
            if "$ref" in source or "allOf" in source:
                merged, choices = merge(source, self.document)
                known = self._plain(merged)
                if choices:
                    known["allOf"] = [self.convert(choice) for choice in choices]
            else:
                known = self.convert(source)
            self._resolved[reference] = known
        return known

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

    def _reference(self, node: Json) -> Json:
        parts = [node, *list_of(node, "allOf")] if "allOf" in node else [node]
        references = [part for part in parts if isinstance(part, dict) and "$ref" in part]
        # 3.0 ignores what stands beside a `$ref`, so generators wrap one in `allOf` only to describe it.
        schema: Json
        if len(references) == 1 and all(_only_annotates(part, node) for part in parts):
            target = self.document.target(references[0])
            schema = {} if target is None else {"$ref": self._name(target, references[0]["$ref"].rpartition("/")[2])}
            if schema and any(map(_is_nullable, parts)):
                schema = {"anyOf": [schema, {"type": "null"}]}
        else:
            schema, parts = {"$ref": self._name(node, "Merged")}, [node]
        for part in (*parts[1:], node):
            if isinstance(part.get("description"), str):
                schema["description"] = part["description"]
        return schema

    def _name(self, source: Json, hint: str) -> str:
        # Merging makes new nodes for a property that two parts share; in a recursive schema it would never stop.
        joined = source.get("allOf") if hint == "Merged" and len(source) == 1 else None
        key = tuple(map(id, joined)) if isinstance(joined, list) else id(source)
        if key not in self._names:
            with self._naming:
                self._uses[hint] = uses = self._uses.get(hint, 0) + 1
                name = unique(DEFINITIONS + identifier(hint, "Schema")[:48], self._sources, str(max(uses, 2)))
                self._sources[name] = source
                self._names.setdefault(key, name)
        return self._names[key]

    def _plain(self, node: Json) -> Json:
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
                if type(value) is int and 0 < value < 2**31 and key in keywords.COUNTS:
                    schema[key] = value
                else:
                    keywords.mend_number(node, key, schema, self.document)
            elif key == "pattern":
                keywords.mend_pattern(node, schema, self.document)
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
        elif "type" not in node and ("properties" in node or "items" in node):
            schema["type"] = "object" if "properties" in node else "array"
        kinds = keywords.types_of(schema)
        if "array" in kinds or (not kinds and "items" in node):
            self._add_items(node, schema)
        if "object" in kinds or (not kinds and ("properties" in node or "required" in node)):
            self._add_properties(node, schema)
        for test, *outcomes in (("not",), ("if", "then", "else")) if "not" in node or "if" in node else ():
            if self._is_exact(node.get(test)):
                schema |= {key: self.convert(node[key]) for key in (test, *outcomes) if isinstance(node.get(key), dict)}

    def _is_exact(self, node: Any, depth: int = 4) -> bool:
        """Whether a schema loses nothing in conversion. A test that was loosened would refuse what the API takes."""
        node = self.document.follow(node)
        if node is None or not depth or not node.keys() <= _EXACT:
            return False
        inner = [
            *object_of(node, "properties").values(),
            *list_of(node, "anyOf")[:20],
            *([node["not"]] if "not" in node else []),
        ]
        return all(self._is_exact(child, depth - 1) for child in inner)

    def _add_choices(self, node: Json, schema: Json) -> None:
        for key in ("anyOf", "oneOf"):
            if key not in node:
                continue
            if not isinstance(node[key], list) or not node[key]:
                self.document.report(node, key, "unusable_list", "schemas")
                continue
            branches = [self.convert(branch) for branch in node[key]]
            exclusive = key == "oneOf" and ("anyOf" in schema or _are_exclusive(branches))
            schema["oneOf" if exclusive else "anyOf"] = branches

    def _add_items(self, node: Json, schema: Json) -> None:
        items = node.get("items", {})
        if isinstance(items, list):
            self.document.report(node, "items", "items_as_list")
            items = self.document.derive({"anyOf": items} if items else {}, node)
        elif isinstance(items, str):
            self.document.report(node, "items", "name_as_schema", items)
            items = self.document.derive({"type": items}, node)
        schema["items"] = self.convert(items) if "items" in node else {}
        if isinstance(node.get("prefixItems"), list) and node["prefixItems"]:
            schema["prefixItems"] = [self.convert(item) for item in node["prefixItems"]]
        if isinstance(node.get("contains"), dict):
            schema["contains"] = self.convert(node["contains"])

    def _add_properties(self, node: Json, schema: Json) -> None:
        declared = node.get("properties", {})
        if not isinstance(declared, dict):
            self.document.report(node, "properties", "properties_not_a_mapping")
            declared = {}
        schema["properties"] = properties = {}
        required = []
        for name, child in declared.items():
            if type(child) is not dict:
                child = self._stray_property(declared, name)
                if child is None:
                    continue
            if child.get(self._hidden) is True or (("$ref" in child or "allOf" in child) and self._hides(child)):
                continue
            properties[name] = self.convert(child)
            if "required" in child and not isinstance(child["required"], list):
                self.document.report(child, "required", "required_in_property")
                if is_true(child["required"]):
                    required.append(name)
        self._add_other_properties(node, schema)
        if len(properties) < len(declared) and schema.get("additionalProperties") is False:
            del schema["additionalProperties"]  # An object that was read may be sent back with its read-only parts.
        if "required" in node or required:
            self._add_required(node, declared, schema, required)

    def _hides(self, node: Json, depth: int = 3) -> bool:
        if self._hidden in node or not depth:
            return node.get(self._hidden) is True
        if "$ref" in node:
            return self._hides(self.document.target(node) or {}, depth - 1)
        parts = list_of(node, "allOf")[:8] if "allOf" in node else None
        return bool(parts and any(isinstance(part, dict) and self._hides(part, depth - 1) for part in parts))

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
        if len(node) <= 2 and "properties" in node and "type" in node:
            return
        others = node.get("additionalProperties")
        if "discriminator" in node and "oneOf" not in node and "anyOf" not in node:
            schema["additionalProperties"] = {"description": "A property of the subtype that was chosen."}
        elif isinstance(others, dict):
            schema["additionalProperties"] = self.convert(others) or True
        elif others is True or (others is False and "oneOf" not in node and "anyOf" not in node):
            schema["additionalProperties"] = others
        if isinstance(patterns := node.get("patternProperties"), dict):
            if all(map(keywords.compiles, patterns)):
                schema["patternProperties"] = {pattern: self.convert(child) for pattern, child in patterns.items()}
            else:
                schema["additionalProperties"] = True
        if isinstance(node.get("propertyNames"), dict):
            schema["propertyNames"] = self.convert(node["propertyNames"])
        if isinstance(dependents := node.get("dependentSchemas"), dict):
            schema["dependentSchemas"] = {name: self.convert(child) for name, child in dependents.items()}
        if isinstance(needs := node.get("dependentRequired"), dict):
            schema["dependentRequired"] = {name: _distinct_names(needed) for name, needed in needs.items()}

    def _add_required(self, node: Json, declared: Json, schema: Json, required: list[str]) -> None:
        listed, properties = node.get("required", []), schema["properties"]
        if isinstance(listed, str) and listed in declared:
            self.document.report(node, "required", "not_a_list")
            listed = [listed]
        folded: dict[str, str] | None = None
        for name in _distinct_names(listed):
            if name not in declared:
                folded = folded or {_fold(known): known for known in declared}
                if meant := folded.get(_fold(name)):
                    self.document.report(node, "required", "misspelt_required", meant, name)
                    name = meant
                elif schema.get("additionalProperties") is False and "patternProperties" not in schema:
                    self.document.report(node, "required", "required_not_allowed", name)
                    continue
                else:
                    properties[name] = {}
            if name in properties:
                required.append(name)
        if required:
            schema["required"] = list(dict.fromkeys(required))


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
    return is_true(node.get("nullable")) or is_true(node.get("x-nullable"))


def _are_exclusive(branches: list[Json]) -> bool:
    """Authors write `oneOf` over shapes that overlap, where no value could pass. "This name or that" they do mean."""
    demands = [frozenset(branch.get("required", ())) for branch in branches]
    only_demands = all(branch.keys() <= {"required", "properties"} for branch in branches)
    return only_demands and all(demands) and len(frozenset().union(*demands)) == sum(map(len, demands))


def _distinct_names(listed: Any) -> list[str]:
    return list(dict.fromkeys(name for name in listed if isinstance(name, str))) if isinstance(listed, list) else []


def _fold(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "").strip()
