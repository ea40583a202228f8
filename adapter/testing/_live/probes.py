"""The requests to try on one operation: its examples, a least and a full one, boundary values and invalid ones."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.paths import PLACEHOLDER
from adapter._tools.arguments import OMIT
from adapter._tools.http_tool import HttpTool
from adapter.testing._contract.contract import is_closed
from adapter.testing._contract.mismatches import brief
from adapter.testing._live.exchange import Damage
from adapter.testing._live.fields import Field, with_value
from adapter.testing._live.safety.marks import UNUSED_NUMBER
from adapter.testing._samples.arguments import are_valid
from adapter.testing._samples.examples import body_examples, examples_by_argument
from adapter.testing._samples.formats import INTEGER_RANGES, TEXT_SAMPLES
from adapter.testing._samples.scalars import LONGEST, as_number, numeric_range
from adapter.testing._samples.values import NoValue, sample

Role = Literal["plain", "example", "limit", "edge", "unknown id", "invalid"]
"""`limit` is a value that the description names as allowed, and `edge` one that it merely does not forbid."""

_MOST_EXAMPLES = 10
_MOST_OPTIONS = 8
_MOST_ITEMS = 100
_MOST_PER_ARGUMENT = 60
_DEPTH = 3
_STRICT_FORMATS = ("date", "date-time", "time", "uuid", "email", "uri", "ipv4", "ipv6")
_MISTYPED = "of the wrong type"
_NON_ASCII = "日本語 é'\"😀 and more"
_WRONG_TYPES: dict[str, Any] = {
    "integer": "not-a-number",
    "number": "not-a-number",
    "boolean": "not-a-boolean",
    "string": {"not": "text"},
    "array": {"not": "an array"},
    "object": "not-an-object",
}


class Probe(NamedTuple):
    label: str
    role: Role
    arguments: Json
    varied: Field | None = None
    """The one field in which it differs from an ordinary request, with its ordinary value."""
    control: Json | None = None
    """For a `limit`, the same arguments with an ordinary value in its place."""
    damage: Damage = None
    is_mistyped: bool = False
    parts: Iterable["Probe"] = ()
    """The probes that it stands for all at once. They are sent one by one only if it is refused."""


class _Change(NamedTuple):
    role: Role
    what: str
    value: Any
    control: Any = None


_Variation: TypeAlias = tuple[Field, _Change]


def probes_for(tool: HttpTool, least: Json, full: Json) -> list[Probe]:
    """Each distinct request, the invalid ones last."""
    probes = [Probe(f"example {n}", "example", arguments) for n, arguments in enumerate(_examples(tool, least), 1)]
    probes += [Probe("the least request", "plain", least), Probe("the full request", "plain", full)]
    for parameter in tool.parameters:
        if parameter.name in full:
            base = least | {parameter.name: full[parameter.name]}
            argument = Field.of(parameter, full[parameter.name], tool.schemas)
            probes += islice(_varied(tool, argument, base if _fit_together(tool, base) else full), _MOST_PER_ARGUMENT)
    probes += _damaged(tool, full)
    placeholders = PLACEHOLDER.findall(tool._operation.inputs.template)
    distinct: dict[str, Probe] = {}
    for probe in probes:
        if not _is_left_to_parent(probe, placeholders):
            distinct.setdefault(_identity(probe), probe)
    return sorted(distinct.values(), key=lambda probe: probe.role == "invalid")


def _is_left_to_parent(probe: Probe, placeholders: list[str]) -> bool:
    """An item's own id is varied in every way, and its parent's is made unknown. The rest is the parent's to show."""
    if probe.varied is None or probe.varied.parameter.location != "path":
        return False
    if probe.role == "edge":
        return probe.varied.name not in placeholders[-1:]
    return probe.role == "unknown id" and probe.varied.name not in placeholders[-2:]


def _identity(probe: Probe) -> str:
    # An id that is not the varied argument gives way to a real one, so those two requests differ.
    is_own_id = probe.varied is not None and probe.varied.parameter.location == "path"
    # A limit is weighed by its own control, though the least request may hold the same value.
    return repr((sorted(probe.arguments.items()), probe.damage, is_own_id, probe.control))


def _fit_together(tool: HttpTool, arguments: Json) -> bool:
    """For arguments that are each valid. Only the fields of a body can still clash, or need each other."""
    return tool._body is None or are_valid(tool, arguments)


def _examples(tool: HttpTool, least: Json) -> Iterator[Json]:
    in_body = {p.name for p in tool.parameters if p.location in ("field", "body")}
    outside = {name: values for name, values in examples_by_argument(tool).items() if name not in in_body}
    bodies = list(filter(None, body_examples(tool)))
    count = max(map(len, [bodies, *outside.values()]))
    for index in range(min(count, _MOST_EXAMPLES)):
        arguments = _example(index, least, in_body, outside, bodies)
        if are_valid(tool, arguments):
            yield arguments


def _example(index: int, least: Json, in_body: set[str], outside: dict[str, list[Any]], bodies: list[Json]) -> Json:
    arguments = least | {name: values[index % len(values)] for name, values in outside.items()}
    if not bodies:
        return arguments
    return {name: value for name, value in arguments.items() if name not in in_body} | bodies[index % len(bodies)]


def _damaged(tool: HttpTool, full: Json) -> Iterator[Probe]:
    has_body = any(p.location in ("field", "body") and p.name in full for p in tool.parameters)
    if has_body and tool._body and tool._body.encoding == "json":
        yield Probe("a body that is not JSON", "invalid", full, damage="cut")
        if is_closed(tool._operation):
            yield Probe("a body with an unknown field", "invalid", full, damage="extra")


def _varied(tool: HttpTool, argument: Field, base: Json) -> Iterator[Probe]:
    encoding = tool._body.encoding if tool._body and argument.in_body else None
    if _can_be_missed(tool, argument):
        yield _left_out(argument, base, encoding == "json")
    if argument.parameter.binary or encoding == "text":
        return
    changes: Iterable[_Variation] = _changes_within(argument, encoding == "json", _DEPTH)
    if together := _all_options(argument):
        changes, parts = _split_off_options(changes)
        arguments = with_value(base, argument.path, together)
        label = f"{argument.label} with several of its values"
        yield Probe(label, "edge", arguments, argument, parts=_as_probes(tool, argument, base, parts))
    yield from _as_probes(tool, argument, base, changes)


def _as_probes(tool: HttpTool, argument: Field, base: Json, changes: Iterable[_Variation]) -> Iterator[Probe]:
    for field, change in changes:
        arguments = with_value(base, field.path, change.value)
        if _is_as_claimed(tool, argument, arguments, change):
            control = None if change.control is None else with_value(base, field.path, change.control)
            label = f"{field.label} {change.what}"
            yield Probe(label, change.role, arguments, field, control, is_mistyped=change.what == _MISTYPED)


def _all_options(argument: Field) -> list[Any]:
    """For a list of choices outside the body, such as the fields to show: one list with those that are to be tried."""
    if argument.in_body or not isinstance(argument.value, list):
        return []
    first = next(argument.children(), None)
    options = _chosen(first.options) if first else []
    return options if len(options) > 1 and argument.allows(options) else []


def _split_off_options(changes: Iterable[_Variation]) -> tuple[list[_Variation], list[_Variation]]:
    others, options = [], []
    for field, change in changes:
        if change.role == "limit" and len(field.path) > 1:
            options.append((field, change))
        else:
            others.append((field, change))
    return others, options


def _left_out(argument: Field, base: Json, as_json: bool) -> Probe:
    """Without its last field a JSON body is still sent, and without the whole body none is."""
    damage: Damage = "present" if as_json else None
    if argument.parameter.location == "body":
        damage = "absent"
    return Probe(f"{argument.label} left out", "invalid", with_value(base, argument.path, OMIT), argument, None, damage)


def _can_be_missed(tool: HttpTool, argument: Field) -> bool:
    """A form without its only field is no body at all, which may be allowed. And every request has a User-Agent."""
    parameter, body = argument.parameter, tool._body
    if not parameter.required or parameter.location == "path" or parameter.wire_name.lower() == "user-agent":
        return False
    return (
        not argument.in_body or body is None or body.encoding == "json" or (body.required and body.encoding != "text")
    )


def _is_as_claimed(tool: HttpTool, argument: Field, arguments: Json, change: _Change) -> bool:
    value = arguments[argument.parameter.name]
    if argument.parameter.location == "header" and not str(value).isascii():
        return False
    if change.role == "invalid":
        return not argument.allows(value)
    return argument.allows(value) and _fit_together(tool, arguments)


def _changes_within(field: Field, as_json: bool, depth: int) -> Iterator[_Variation]:
    for change in _changes(field, as_json):
        # An empty value in a URL, a header or a form is read as no value by many servers, and by some styles.
        if as_json or change.value not in ("", [], {}, None):
            yield field, change
    if not depth:
        return
    for child in _children_to_vary(field, as_json):
        if child.required and isinstance(field.value, dict):
            yield child, _Change("invalid", "left out", OMIT)
        yield from _changes_within(child, as_json, depth - 1)


def _children_to_vary(field: Field, as_json: bool) -> list[Field]:
    if isinstance(field.value, list):
        return list(islice(field.children(), 1))
    # Among alternatives, what is wrong for one may be right for another.
    return list(field.children()) if as_json and _type_of(field.shape) == "object" else []


def _changes(field: Field, as_json: bool) -> Iterator[_Change]:
    """Values to put in its place. The caller drops those that are not as valid or invalid as they claim."""
    shape = field.shape
    kind = _type_of(shape)
    if as_json:
        yield _Change("edge", "as null", None)
    if kind in ("integer", "number", "boolean") or (kind and as_json):
        yield _Change("invalid", _MISTYPED, _WRONG_TYPES[kind])
    if "enum" in shape:
        yield from _options(shape["enum"], field.value)
        return
    if kind in _BY_TYPE:
        yield from _BY_TYPE[kind](field)
    if field.parameter.location == "path" and kind in ("integer", "string", "") and len(field.path) == 1:
        yield _Change("unknown id", "naming no item", _unknown_id(field))


def _type_of(shape: Json) -> str:
    kinds = [kind for kind in types_of(shape) if kind != "null"]
    return kinds[0] if len(kinds) == 1 else ""


def _unknown_id(field: Field) -> Any:
    if type(field.value) is int:
        return UNUSED_NUMBER - 1
    guesses = (f"none{UNUSED_NUMBER}", TEXT_SAMPLES["uuid"], field.value)
    return next(filter(field.allows, guesses), field.value)


def _chosen(options: list[Any]) -> list[Any]:
    return options if len(options) <= _MOST_OPTIONS else options[: _MOST_OPTIONS - 1] + options[-1:]


def _options(options: list[Any], usual: Any) -> Iterator[_Change]:
    for option in _chosen(options):
        other = next((value for value in (usual, *options) if value not in (option, None)), None)
        yield _Change("edge" if option is None else "limit", f"as {brief(option, 40)}", option, other)
    numbers = [option for option in options if type(option) in (int, float)]
    yield _Change("invalid", "outside its enum", max(numbers) + 1 if numbers else "not-in-the-enum")


def _booleans(field: Field) -> Iterator[_Change]:
    yield _Change("edge", f"as {brief(not field.value)}", not field.value)


def _numbers(field: Field) -> Iterator[_Change]:
    shape, usual = field.shape, field.value
    lowest, highest, step = numeric_range(shape)
    for bound, word, beyond, sign in ((lowest, "minimum", "below", -1), (highest, "maximum", "above", 1)):
        if bound is not None:
            inside = as_number(bound - sign * step) if usual == as_number(bound) else usual
            yield _Change("limit", f"at its {word} of {as_number(bound)}", as_number(bound), inside)
            yield _Change("invalid", f"{beyond} its {word} of {as_number(bound)}", as_number(bound + sign * step))
    for value in (0, -1, *INTEGER_RANGES.get(shape.get("format", ""), ())):
        if value not in (lowest, highest):
            yield _Change("edge", f"as {value}", value)
    if "multipleOf" in shape and type(usual) is int and step > 1:
        yield _Change("invalid", f"as no multiple of {as_number(step)}", usual + 1)


def _texts(field: Field) -> Iterator[_Change]:
    shape = field.shape
    yield from _lengths(field)
    if shape.get("format") in _STRICT_FORMATS:
        yield _Change("invalid", f"as no valid {shape['format']}", "not valid")
    elif "pattern" in shape:
        yield _Change("invalid", "against its pattern", "!?".ljust(min(shape.get("minLength", 0), LONGEST), "!"))
    elif "format" not in shape:
        yield _Change("edge", "as empty text", "")
        yield _Change("edge", "with quotes and Japanese", _NON_ASCII[: shape.get("maxLength")])


def _lengths(field: Field) -> Iterator[_Change]:
    shortest, longest = field.shape.get("minLength", 0), field.shape.get("maxLength", LONGEST)
    if not 0 < shortest <= LONGEST and longest >= LONGEST:
        return
    # An example may be the only kind of text that the server understands, so the control is made up too.
    ordinary = _text_of_length(field, min(max(shortest + 1, 12), longest, LONGEST))
    if 0 < shortest <= LONGEST:
        yield _Change("limit", f"at its minLength of {shortest}", _text_of_length(field, shortest), ordinary)
        yield _Change("invalid", f"below its minLength of {shortest}", _text_of_length(field, shortest - 1))
    if longest < LONGEST:
        yield _Change("limit", f"at its maxLength of {longest}", _text_of_length(field, longest), ordinary)
        yield _Change("invalid", f"above its maxLength of {longest}", _text_of_length(field, longest + 1))


def _text_of_length(field: Field, length: int) -> Any:
    rules = {key: value for key, value in field.shape.items() if key in ("pattern", "format")}
    with suppress(NoValue):
        return sample({"type": "string", "minLength": length, "maxLength": length, **rules}, field.schemas)
    return "a" * length


def _arrays(field: Field) -> Iterator[_Change]:
    shape, usual = field.shape, field.value
    fewest, most = shape.get("minItems", 0), shape.get("maxItems")
    counts: list[tuple[Role, str, int]] = [("limit" if fewest else "edge", f"with {fewest} items", fewest)]
    counts.append(("invalid", f"below its minItems of {fewest}", fewest - 1))
    if most is not None:
        counts += [("edge", f"at its maxItems of {most}", most), ("invalid", f"above its maxItems of {most}", most + 1)]
    for role, what, count in counts:
        if 0 <= count <= _MOST_ITEMS + 1:
            with suppress(NoValue):
                yield _Change(role, what, _array_of_length(field, count), usual)
    if usual and shape.get("uniqueItems") and field.in_body:  # In a query, to say a thing twice does no harm.
        yield _Change("invalid", "with an item twice", [*usual, usual[0]])


def _array_of_length(field: Field, length: int) -> Any:
    return sample(field.shape | {"minItems": length, "maxItems": length}, field.schemas) if length else []


_BY_TYPE = {"boolean": _booleans, "integer": _numbers, "number": _numbers, "string": _texts, "array": _arrays}
