"""The elements of an XML body, as an outline from which a model can write one."""

from functools import reduce
from operator import or_
from typing import Any

from adapter._spec.conversion.merging import merge
from adapter._spec.document import Document, Json, is_true, list_of, object_of, text_of

_MOST_ELEMENTS = 60
_DEEPEST = 5


class XmlOutlines:
    """It remembers the properties that it has resolved, since they are first counted and then written."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._properties_by_schema: dict[int, tuple[Json, dict[str, Json]]] = {}
        self._being_written: set[int] = set()  # An element that holds its own kind is written out once.

    def of(self, node: Any) -> str:
        """Such as `<Pet id="integer"><name>string</name></Pet>`; empty where the schema names no elements."""
        schema = self._resolved(node)
        if "properties" not in schema and "items" not in schema:
            return ""
        name = text_of(node, "$ref").rpartition("/")[2] or text_of(schema, "title") or "root"
        outline = self._element(name, schema, self._depth_that_fits(schema), is_root=True)
        required = [name for name in self._properties(schema) if name in list_of(schema, "required")]
        return f"{outline} Required: {', '.join(required)}." if required else outline

    def _resolved(self, node: Any) -> Json:
        followed = self._document.follow(node) or {}
        return self._merged(followed) if "allOf" in followed else followed

    def _merged(self, node: Json) -> Json:
        parts = [self._document.follow(part) or {} for part in list_of(node, "allOf")] + [node]
        if any("allOf" in part or "properties" in part for part in parts[1:-1]) or "properties" in node:
            return merge(node, self._document)[0]
        # Most often the rest only name or describe the first part, and that needs no merging.
        first = merge(parts[0], self._document)[0] if "allOf" in parts[0] else parts[0]
        return reduce(or_, parts[1:], first)

    def _properties(self, schema: Json) -> dict[str, Json]:
        declared = object_of(schema, "properties")
        if not declared:
            return {}
        if id(declared) not in self._properties_by_schema:
            resolved = {name: self._resolved(child) for name, child in declared.items()}
            writable = {name: child for name, child in resolved.items() if child.get("readOnly") is not True}
            self._properties_by_schema[id(declared)] = declared, writable
        return self._properties_by_schema[id(declared)][1]

    def _depth_that_fits(self, schema: Json) -> int:
        """What does not fit is lost from the depths, so that the outer elements are all there."""
        level, count = [schema], 0
        for depth in range(_DEEPEST):
            owners = [self._resolved(member["items"]) if "items" in member else member for member in level]
            count += sum(len(object_of(owner, "properties")) for owner in owners)
            if depth and count > _MOST_ELEMENTS:
                return depth
            level = [child for owner in owners for child in self._properties(owner).values()]
        return _DEEPEST

    def _element(self, name: str, schema: Json, depth: int, *, is_root: bool = False) -> str:
        xml = object_of(schema, "xml")
        attributes = _namespace(xml)
        if "items" in schema:
            item = {key: value for key, value in self._resolved(schema["items"]).items() if key != "items"}
            content = self._element(text_of(xml, "name") or name, item, depth) + "…"
            if not (is_root or is_true(xml.get("wrapped")) or xml.get("nodeType") == "element"):
                return content
        elif "properties" in schema:
            own_attributes, content = self._members(schema, depth)
            attributes += own_attributes
        else:
            content = _value(schema)
        tag = _tag(name, xml)
        return f"<{tag}{attributes}>{content}</{tag}>"

    def _members(self, schema: Json, depth: int) -> tuple[str, str]:
        """An object's attributes and its content."""
        properties = id(schema["properties"])
        if depth == 0 or properties in self._being_written:
            return "", "…"
        self._being_written.add(properties)
        attributes = content = ""
        for name, child in self._properties(schema).items():
            xml = object_of(child, "xml")
            if is_true(xml.get("attribute")) or xml.get("nodeType") == "attribute":
                attributes += f'{_namespace(xml)} {_tag(name, xml)}="{_value(child)}"'
            elif xml.get("nodeType") in ("text", "cdata"):
                content += _value(child)
            else:
                content += self._element(name, child, depth - 1)
        self._being_written.remove(properties)
        return attributes, content


def _tag(name: str, xml: Json) -> str:
    name = text_of(xml, "name") or name
    prefix = text_of(xml, "prefix")
    return f"{prefix}:{name}" if prefix else name


def _namespace(xml: Json) -> str:
    namespace, prefix = text_of(xml, "namespace"), text_of(xml, "prefix")
    if not namespace:
        return ""
    return f' xmlns:{prefix}="{namespace}"' if prefix else f' xmlns="{namespace}"'


def _value(schema: Json) -> str:
    options = list_of(schema, "enum")
    if 0 < len(options) <= 8:
        return "|".join(map(str, options))
    return text_of(schema, "format") or text_of(schema, "type") or "text"
