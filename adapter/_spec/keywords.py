"""Repairs to the keywords of one schema that hold no further schema."""

import json
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from adapter._spec.document import Document, Json
from adapter._spec.patterns import compiles

TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float, Decimal),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_TYPE_SPELLINGS: dict[str, tuple[str, str | None]] = {
    **{name: (name, None) for name in TYPES},
    **dict.fromkeys(("str", "text", "char", "enum"), ("string", None)),
    **dict.fromkeys(("int", "int32", "int64", "long", "short", "bigint"), ("integer", None)),
    **dict.fromkeys(("float", "double", "decimal", "numeric"), ("number", None)),
    **dict.fromkeys(("dict", "map", "hash"), ("object", None)),
    **dict.fromkeys(("datetime", "date-time"), ("string", "date-time")),
    **dict.fromkeys(("file", "binary"), ("string", "binary")),
    **dict.fromkeys(("url", "uri"), ("string", "uri")),
    **dict.fromkeys(("uuid", "guid"), ("string", "uuid")),
    "bool": ("boolean", None),
    "list": ("array", None),
    "none": ("null", None),
    "date": ("string", "date"),
    "email": ("string", "email"),
}
COUNTS = frozenset({"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"})
BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
# A `\\d` was nearly always meant as `\d`, and as written it refuses every right value.
_ESCAPED_TWICE = re.compile(r"(?<!\\)\\\\[dws]")
_SLASHED_PATTERN = re.compile(r"/(\^.*|.*\$)/([gimsu]*)", re.DOTALL)
_MAX_EXAMPLE_LENGTH = 200


def types_of(schema: Json) -> list[str]:
    """The types that a converted schema names; none means any."""
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else list(kind)


def is_binary(schema: Json) -> bool:
    """Whether a converted schema stands for raw bytes, in 3.0's spelling or 3.1's."""
    if schema.get("format") == "binary":
        return True
    media_type = schema.get("contentMediaType", "text/")
    return "contentEncoding" not in schema and not media_type.startswith("text/") and not media_type.endswith("json")


def mend_type(node: Json, schema: Json, document: Document) -> None:
    given = node["type"]
    kinds = []
    for name in given if isinstance(given, list) else [given]:
        kind, implied_format = _TYPE_SPELLINGS.get(str(name).strip().lower(), (None, None))
        if kind is None or given is None:
            document.report(node, "type", "unknown_type", repr(name))
            return
        if kind != name and not (name == "file" and "swagger" in document.root):
            document.report(node, "type", "misspelt_type", kind, name)
        if implied_format:
            schema.setdefault("format", implied_format)
        kinds.append(kind)
    kinds = list(dict.fromkeys(kinds))
    if kinds:
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds


def mend_number(node: Json, key: str, schema: Json, document: Document) -> None:
    value = node[key]
    if type(value) is int and key in COUNTS and 0 <= value < 2**63:
        schema[key] = value
    else:
        _mend_bound(node, key, schema, document)


def _mend_bound(node: Json, key: str, schema: Json, document: Document) -> None:
    value = node[key]
    if isinstance(value, bool) and key.startswith("exclusive"):
        return  # 3.0's flag: it is read with the bound that it qualifies.
    number = as_type(value, ["integer" if key in COUNTS else "number"])
    if not _is_usable_bound(key, number):
        document.report(node, key, "unusable_bound", given=value)
        return
    if isinstance(value, str):
        document.report(node, key, "bound_as_text")
    exclusive = "exclusive" + key.capitalize()
    if key in BOUNDS or number < 2**63:
        schema[exclusive if node.get(exclusive) is True else key] = number


def _is_usable_bound(key: str, number: Any) -> bool:
    if key in COUNTS:
        return type(number) is int and number >= 0
    is_finite = type(number) is int or (type(number) is float and math.isfinite(number))
    return is_finite and (key != "multipleOf" or number > 0)


def mend_enum(node: Json, schema: Json, document: Document) -> None:
    values = node["enum"]
    if not isinstance(values, list) or not values:
        document.report(node, "enum", "unusable_list", "values")
        return
    kinds, held = types_of(schema), set(map(type, values))
    if kinds == ["string"] and held == {str}:
        schema["enum"] = _distinct(values, node, document)
    elif kinds == ["array"] and list not in held:
        document.report(node, "enum", "enum_on_array")
        items = schema["items"]
        if items.keys().isdisjoint(("enum", "$ref")):
            mended = [as_type(value, types_of(items)) for value in values]
            schema["items"] = items | {"enum": _distinct(mended, node, document)}
    else:
        _mend_mixed_enum(node, schema, document)


def _mend_mixed_enum(node: Json, schema: Json, document: Document) -> None:
    values, kinds = node["enum"], types_of(schema)
    mended = [as_type(value, kinds) for value in values]
    schema["enum"] = _distinct(mended, node, document)
    pairs = zip(values, mended, strict=True)
    if not any(fits(value, kinds) for value in mended):
        document.report(node, "enum", "enum_against_type", repr(schema.pop("type")))
    elif any(isinstance(before, str) != isinstance(after, str) for before, after in pairs):
        document.report(node, "enum", "enum_converted", repr(schema["type"]))
    if None in values and "type" in schema:
        allow_null(schema)


def _distinct(values: list[Any], node: Json, document: Document) -> list[Any]:
    """Each value once. To JSON Schema 1 and 1.0 are equal, but 1 and true are not."""
    with suppress(TypeError):
        if len(set(values)) == len(values):
            return values
    firsts: dict[Any, Any] = {}
    for value in values:
        content = json.dumps(value, sort_keys=True) if isinstance(value, list | dict | bool | str) else value
        firsts.setdefault(content, value)
    if len(firsts) < len(values):
        document.report(node, "enum", "repeated_enum_value")
    return list(firsts.values())


def mend_default(node: Json, schema: Json, document: Document) -> None:
    given, kinds = node["default"], types_of(schema)
    if given is None:
        return
    value = as_type(given, kinds)
    if not fits(value, kinds) or value not in schema.get("enum", [value]):
        document.report(node, "default", "unfit_default", given=given)
    else:
        schema["default"] = value


def mend_pattern(node: Json, schema: Json, document: Document) -> None:
    pattern = node["pattern"]
    if isinstance(pattern, str) and (slashed := _SLASHED_PATTERN.fullmatch(pattern)):
        document.report(node, "pattern", "slashed_pattern")
        if set(slashed[2]) - set("gu"):
            return
        pattern = slashed[1]
    if isinstance(pattern, str) and compiles(pattern) and not _ESCAPED_TWICE.search(pattern):
        schema["pattern"] = pattern
    else:
        document.report(node, "pattern", "unportable_pattern")


def keep_example(node: Json, schema: Json) -> None:
    """One short example helps a model; long ones cost more than they tell."""
    several = node.get("examples")
    example = several[0] if isinstance(several, list) and several else node.get("example")
    if type(example) in (int, float) or (type(example) is str and 0 < len(example) <= _MAX_EXAMPLE_LENGTH):
        kinds = types_of(schema)
        if fits(example := as_type(example, kinds), kinds) and example not in (math.inf, -math.inf):
            schema["examples"] = [example]


def allow_null(schema: Json) -> None:
    """Change a converted schema, which must be the caller's own, so that it accepts null."""
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if (kinds := types_of(schema)) and "null" not in kinds:
        schema["type"] = [*kinds, "null"]
    for choice in ("anyOf", "oneOf"):
        if choice in schema and {"type": "null"} not in schema[choice]:
            # In a `oneOf`, null would also match any branch that names no type.
            schema["anyOf"] = [*schema.pop(choice), {"type": "null"}]


def fits(value: Any, kinds: list[str]) -> bool:
    return not kinds or any(type(value) in TYPES[kind] for kind in kinds)


def as_type(value: Any, kinds: list[str]) -> Any:
    """`value` in one of these types if it plainly means the same there (`"5"` and 5), or else unchanged."""
    if fits(value, kinds):
        return value
    if isinstance(value, str):
        return _text_as_type(value, kinds)
    if isinstance(value, float) and "integer" in kinds and value.is_integer():
        return int(Decimal(repr(value)))  # 1e23 is a one and 23 zeros, not the float that is nearest to them.
    if isinstance(value, int | float) and "string" in kinds:
        return json.dumps(value)
    return value


def _text_as_type(text: str, kinds: list[str]) -> Any:
    try:
        read = json.loads(text.lower() if len(text) <= len("false") else text, parse_constant=int, parse_float=_exact)
    except (ValueError, ArithmeticError, RecursionError):
        return text
    if read is None or isinstance(read, str):
        return text
    read = as_type(read, kinds)
    return read if fits(read, kinds) else text


def _exact(text: str) -> float:
    """Text that a float would round is left as it is, to be refused."""
    number = float(text)
    if Decimal(repr(number)) != Decimal(text):
        raise ValueError(text)
    return number
