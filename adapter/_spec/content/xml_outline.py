"""The elements of an XML body, as an outline from which a model can write one."""

from typing import Any

from adapter._spec.conversion.merging import merge
from adapter._spec.document import Document, Json, is_true, list_of, object_of, text_of

_MOST_ELEMENTS = 60
_DEEPEST = 5


def xml_outline(node: Any, document: Document) -> str:
    """Such as `<Pet id="integer"><name>string</name></Pet>`; empty where the schema names no elements."""
    schema = _resolved(node, document)
    if "properties" not in schema and "items" not in schema:
        return ""
    name = text_of(node, "$ref").rpartition("/")[2] or text_of(schema, "title") or "root"
    # What does not fit is lost from the depths, so that the outer elements are all there.
    depth = _DEEPEST
    while depth > 1 and _count(schema, depth, document, _MOST_ELEMENTS) > _MOST_ELEMENTS:
        depth -= 1
    outline = _element(name, schema, depth, document, is_root=True)
    required = [name for name in list_of(schema, "required") if name in _properties(schema, document)]
    return f"{outline} Required: {', '.join(required)}." if required else outline


def _resolved(node: Any, document: Document) -> Json:
    if not isinstance(node, dict):
        return {}
    if "allOf" in node or "$ref" in node:
        return merge(node, document)[0]
    return node


def _properties(schema: Json, document: Document) -> dict[str, Json]:
    resolved = {name: _resolved(child, document) for name, child in object_of(schema, "properties").items()}
    return {name: child for name, child in resolved.items() if child.get("readOnly") is not True}


def _count(schema: Json, depth: int, document: Document, room: int) -> int:
    """How many elements there are to this depth. Counting stops once it is past `room`."""
    count = 1
    if depth == 0:
        return count
    for child in _properties(_resolved(schema.get("items"), document) or schema, document).values():
        count += _count(child, depth - 1, document, room - count)
        if count > room:
            break
    return count


def _element(name: str, schema: Json, depth: int, document: Document, *, is_root: bool = False) -> str:
    xml = object_of(schema, "xml")
    attributes = _namespace(xml)
    if "items" in schema:
        item = _resolved(schema["items"], document)
        item = {key: value for key, value in item.items() if key != "items"}
        content = _element(text_of(xml, "name") or name, item, depth, document) + "…"
        if not (is_root or is_true(xml.get("wrapped")) or xml.get("nodeType") == "element"):
            return content
    elif "properties" in schema:
        own_attributes, content = _members(schema, depth, document)
        attributes += own_attributes
    else:
        content = _value(schema)
    tag = _tag(name, xml)
    return f"<{tag}{attributes}>{content}</{tag}>"


def _members(schema: Json, depth: int, document: Document) -> tuple[str, str]:
    """An object's attributes and its content."""
    if depth == 0:
        return "", "…"
    attributes = content = ""
    for name, child in _properties(schema, document).items():
        xml = object_of(child, "xml")
        if is_true(xml.get("attribute")) or xml.get("nodeType") == "attribute":
            attributes += f'{_namespace(xml)} {_tag(name, xml)}="{_value(child)}"'
        elif xml.get("nodeType") in ("text", "cdata"):
            content += _value(child)
        else:
            content += _element(name, child, depth - 1, document)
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
