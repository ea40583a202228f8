"""A tool's parameters, as places that the words of an intent can fill."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from adapter._planning.reading.intent import folded
from adapter._planning.reading.word_lists import headings_of
from adapter._planning.words import QUOTED, opening, spaced, terms
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.tool import Tool

TYPES = ("string", "integer", "number", "boolean")
FORMS = ("url", "email", "uuid", "ip", "date-time", "date", "time")

_MOST_SLOTS = 60
_ID_WORDS = ("id", "ids", "idx", "uid", "gid", "iid", "sid", "number", "index", "uuid")
_FORMS_BY_FORMAT = {"uri": "url", "iri": "url", "idn-email": "email", "ipv4": "ip"}
_FORMS_BY_WORD = {
    **dict.fromkeys(("email", "emails"), "email"),
    **dict.fromkeys(("url", "uri", "link"), "url"),
    **dict.fromkeys(("date", "due", "deadline"), "date"),
    "ip": "ip",
}
_STATES_A_FORM = re.compile(r"\bformat|\bcodes?\b|\bISO\b|abbreviat|\bform of", re.I)
_TRAITS = tuple(map(re.compile, (",", "/", ":", "-", r"\d", r"^[^a-z]+$", r"^.{1,3}$")))
_IN_CENTS = re.compile(r"(?:smallest|minor|lowest) (?:\w+ )?(?:unit|denomination)", re.I)


@dataclass(frozen=True)
class Slot:
    """A parameter that takes a plain value, or a list of them."""

    parameter: Parameter
    label: str
    """Its name as words."""
    description: str
    owner: str
    """For a parameter in the path, the words that stand before it there."""
    schema: Mapping[str, Any]
    """Of one item, where the parameter is a list."""
    type: str
    is_list: bool

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def is_id(self) -> bool:
        return self.label.rpartition(" ")[2] in _ID_WORDS

    @cached_property
    def form(self) -> str | None:
        """The kind of literal that it takes, by its format or else by its name."""
        if self.type != "string" or self.choices:
            return None
        declared = str(self.schema.get("format"))
        if (form := _FORMS_BY_FORMAT.get(declared, declared)) in FORMS:
            return form
        return _FORMS_BY_WORD.get(self.label.rpartition(" ")[2])

    @cached_property
    def choices(self) -> list[tuple[Any, str]]:
        """For a flag or an enum of words: each value, with its text."""
        if self.type == "boolean":
            return [(True, self.label), (False, self.label)]
        values = [value for value in self.schema.get("enum", ()) if isinstance(value, str) and value]
        return [(value, spaced(value).lower() or value) for value in values]

    @cached_property
    def choice_terms(self) -> list[frozenset[str]]:
        return [frozenset(terms(text) or [text]) for _, text in self.choices]

    @cached_property
    def terms(self) -> tuple[frozenset[str], ...]:
        """Those of its label, its description and its owner."""
        return tuple(frozenset(terms(text)) for text in (self.label, self.description, self.owner))

    @cached_property
    def states_a_form(self) -> bool:
        """Whether its description asks for text in a certain form, such as a code."""
        is_free = self.type == "string" and not (self.choices or self.form)
        return is_free and bool(_STATES_A_FORM.search(f"{self.label} {self.description}"))

    def is_unlike_its_examples(self, value: Any) -> bool:
        """Whether a text lacks what all examples in the description have, as `Paris` lacks the comma of `Lyon, FR`."""
        examples = [match[0][1:-1] for match in QUOTED.finditer(self.description)]
        if self.choices or not (examples and isinstance(value, str)):
            return False
        return any(all(map(trait.search, examples)) and not trait.search(value) for trait in _TRAITS)

    @cached_property
    def unit(self) -> str | None:
        """The unit that its name or its description gives, as a heading of units.txt."""
        units, description = headings_of("units.txt"), folded(self.description)
        if self.is_id:
            return None
        if _IN_CENTS.search(description):
            return units["cents"]
        stated = re.findall(r"(?:\bin|\ben|number of|how many|\()\s*(\w+)", description)
        # The unit comes last in `radius_m` and `usd_cents`, and the "min" of `min_price` is none.
        *first, last = self.label.split() or [""]
        names = [last] if first or len(last) > 1 else []
        names += [word for word in (*first, *stated) if len(word) > 1 and word != "min"]
        plurals = [word for word in re.findall(r"\w{3,}s\b", description) if word in units]
        return next((units[word] for word in (*names, *plurals) if word in units), None)


def slots_of(tool: Tool) -> list[Slot]:
    """The parameters of `tool` that words can fill. Objects, files and optional headers are not among them."""
    stated = [each for each in tool.parameters if each.required or each.location not in ("header", "cookie")]
    stated.sort(key=lambda parameter: not parameter.required)
    slots = (_slot(parameter, tool) for parameter in stated[:_MOST_SLOTS] if not parameter.binary)
    return [slot for slot in slots if slot.type in TYPES]


def _slot(parameter: Parameter, tool: Tool) -> Slot:
    schema = _plain(parameter.schema, tool.schemas)
    is_list = _type_of(schema) == "array"
    if is_list:
        schema = _plain(schema.get("items"), tool.schemas)
    before, found, _ = tool.path.partition(f"/{{{parameter.wire_name}}}")
    owner = before.rpartition("/")[2] if found and not before.endswith("}") else ""
    return Slot(
        parameter=parameter,
        label=spaced(parameter.name).lower() or parameter.name,
        description=opening(parameter.description, 160),
        owner=spaced(owner).lower(),
        schema=schema,
        type=_type_of(schema),
        is_list=is_list,
    )


def _plain(schema: Any, schemas: Schemas) -> Mapping[str, Any]:
    """The schema itself, or the first of its shapes that is not null."""
    schema = schemas.resolve(schema) if isinstance(schema, dict) else {}
    for shape in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if isinstance(shape, dict) and shape != {"type": "null"} and "type" not in schema:
            return {**schema, **schemas.resolve(shape)}
    return dict(schema)


def _type_of(schema: Mapping[str, Any]) -> str:
    named = [name for name in types_of(dict(schema)) if name != "null"]
    if named:
        return named[0]
    return "object" if "properties" in schema else "string"
