"""The requests to try on one operation: its examples, a least and a full one, boundary values and invalid ones."""

from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from adapter._spec.document import Json
from adapter._spec.keywords import types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT
from adapter._tools.http_tool import HttpTool
from adapter.testing._contract.contract import is_closed
from adapter.testing._contract.exchange import Damage
from adapter.testing._contract.mismatches import brief
from adapter.testing._samples.examples import body_examples, examples_by_argument
from adapter.testing._samples.formats import INTEGER_RANGES, is_valid
from adapter.testing._samples.samples import (
    LONGEST,
    UNUSED_NUMBER,
    NoValue,
    as_number,
    numeric_range,
    refusal,
    sample,
    sample_arguments,
)

Role = Literal["plain", "example", "limit", "edge", "invalid"]
"""`limit` is a value that the description names as allowed, and `edge` one that it merely does not forbid."""

NO_ITEM = "naming no item"
_MOST_EXAMPLES = 10
_MOST_OPTIONS = 8
_MOST_ITEMS = 100
_MOST_PER_ARGUMENT = 60
_DEPTH = 3
_STRICT_FORMATS = ("date", "date-time", "time", "uuid", "email", "uri", "ipv4", "ipv6")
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
    varied: Parameter | None = None
    control: Json | None = None
    """For a `limit`, the same arguments with an ordinary value in its place."""
    damage: Damage = None


class _Change(NamedTuple):
    role: Role
    what: str
    value: Any
    control: Any = None
    place: str = ""


def probes_for(tool: HttpTool, untouched: Container[str]) -> list[Probe]:
    """The `untouched` arguments are never varied. Raises `ArgumentError` where no valid arguments are found."""
    least, full = sample_arguments(tool), sample_arguments(tool, full=True)
    probes = [
        *(Probe(f"example {n}", "example", arguments) for n, arguments in enumerate(_examples(tool, least), 1)),
        Probe("the least request", "plain", least),
        Probe("the full request", "plain", full),
    ]
    for parameter in tool.parameters:
        if parameter.name in full and parameter.name not in untouched:
            base = least if not refusal(tool, least | {parameter.name: full[parameter.name]}) else full
            probes += islice(_varied(tool, parameter, base, full[parameter.name]), _MOST_PER_ARGUMENT)
    body = tool._operation.inputs.body
    if (
        body
        and body.encoding == "json"
        and any(p.location in ("field", "body") and p.name in full for p in tool.parameters)
    ):
        probes.append(Probe("a body that is not JSON", "invalid", full, damage="cut"))
        if is_closed(tool._operation):
            probes.append(Probe("a body with an unknown field", "invalid", full, damage="extra"))
    distinct: dict[str, Probe] = {}
    for probe in probes:
        # An id that is not the varied argument gives way to a real one, so those two requests differ.
        is_own_id = probe.varied is not None and probe.varied.location == "path"
        # A limit is weighed by its own control, though the least request may hold the same value.
        key = (sorted(probe.arguments.items()), probe.damage, is_own_id, probe.control)
        distinct.setdefault(repr(key), probe)
    return sorted(distinct.values(), key=lambda probe: probe.role == "invalid")


def _examples(tool: HttpTool, least: Json) -> Iterator[Json]:
    in_body = {p.name for p in tool.parameters if p.location in ("field", "body")}
    examples = {name: values for name, values in examples_by_argument(tool).items() if name not in in_body}
    schemas = {p.name: p.schema for p in tool.parameters}
    bodies = [
        body for body in body_examples(tool) if body and all(is_valid(body[n], schemas[n], tool.schemas) for n in body)
    ]
    for index in range(min(max(map(len, [bodies, *examples.values()])), _MOST_EXAMPLES)):
        arguments = least | {name: values[index % len(values)] for name, values in examples.items()}
        if bodies:
            arguments = {name: value for name, value in arguments.items() if name not in in_body}
            arguments |= bodies[index % len(bodies)]
        if not refusal(tool, arguments):
            yield arguments


def _varied(tool: HttpTool, parameter: Parameter, base: Json, usual: Any) -> Iterator[Probe]:
    name, body = parameter.name, tool._operation.inputs.body
    in_body = parameter.location in ("field", "body")
    as_json = bool(in_body and body and body.encoding == "json")
    # A form without its only field is no body at all, which may be allowed. And every request has a User-Agent.
    is_always_there = parameter.location == "path" or parameter.wire_name.lower() == "user-agent"
    if parameter.required and not is_always_there and (as_json or not in_body or (body and body.required)):
        damage: Damage = "absent" if parameter.location == "body" else "present" if as_json else None
        yield Probe(f"{name} left out", "invalid", base | {name: OMIT}, parameter, damage=damage)
    if parameter.binary or (in_body and body and body.encoding == "text"):
        return
    changes = _changes(parameter.schema, usual, tool.schemas, as_json, _DEPTH)
    if parameter.location == "path" and "enum" not in tool.schemas.resolve(parameter.schema):
        changes = chain(changes, [_Change("edge", NO_ITEM, UNUSED_NUMBER if type(usual) is int else usual)])
    for change in changes:
        # An empty value in a URL, a header or a form is read as no value by many servers, and by some styles.
        if not as_json and change.value in ("", [], {}, None):
            continue
        if parameter.location == "header" and not str(change.value).isascii():
            continue
        if is_valid(change.value, parameter.schema, tool.schemas) == (change.role == "invalid"):
            continue
        if change.role == "invalid" or not refusal(tool, base | {name: change.value}):
            control = None if change.control is None else base | {name: change.control}
            yield Probe(
                f"{name}{change.place} {change.what}", change.role, base | {name: change.value}, parameter, control
            )


def _changes(schema: Json, usual: Any, schemas: Schemas, as_json: bool, depth: int) -> Iterator[_Change]:
    """Values to put in the place of `usual`. The caller drops those that are not as valid or invalid as they claim."""
    schema = schemas.resolve(schema)
    branches = [schemas.resolve(branch) for branch in schema.get("anyOf", ())]
    nullable = "null" in types_of(schema) or {"type": "null"} in branches
    if len(real := [branch for branch in branches if branch != {"type": "null"}]) == 1:
        schema = real[0]
    kinds = [kind for kind in types_of(schema) if kind != "null"]
    kind = kinds[0] if len(kinds) == 1 else ""
    if nullable and as_json:
        yield _Change("edge", "as null", None)
    if kind and (as_json or kind in ("integer", "number", "boolean")):
        yield _Change("invalid", "of the wrong type", _WRONG_TYPES[kind])
    if "enum" in schema:
        yield from _options(schema["enum"], usual)
    elif kind in ("integer", "number"):
        yield from _numbers(schema, usual)
    elif kind == "boolean":
        yield _Change("edge", f"as {brief(not usual)}", not usual)
    elif kind == "string":
        yield from _texts(schema, schemas)
    elif kind == "array" and isinstance(usual, list):
        yield from _arrays(schema, usual, schemas, as_json, depth)
    elif kind == "object" and isinstance(usual, dict) and as_json and depth:
        yield from _objects(schema, usual, schemas, depth)


def _options(options: list[Any], usual: Any) -> Iterator[_Change]:
    for option in options[: _MOST_OPTIONS - 1] + options[-1:]:
        other = next((value for value in (usual, *options) if value not in (option, None)), None)
        yield _Change("edge" if option is None else "limit", f"as {brief(option, 40)}", option, other)
    numbers = [option for option in options if type(option) in (int, float)]
    yield _Change("invalid", "outside its enum", max(numbers) + 1 if numbers else "not-in-the-enum")


def _numbers(schema: Json, usual: Any) -> Iterator[_Change]:
    lowest, highest, step = numeric_range(schema)
    for bound, word, beyond, sign in ((lowest, "minimum", "below", -1), (highest, "maximum", "above", 1)):
        if bound is not None:
            inside = as_number(bound - sign * step) if usual == as_number(bound) else usual
            yield _Change("limit", f"at its {word} of {as_number(bound)}", as_number(bound), inside)
            yield _Change("invalid", f"{beyond} its {word} of {as_number(bound)}", as_number(bound + sign * step))
    for value in (0, -1, *INTEGER_RANGES.get(schema.get("format", ""), ())):
        yield _Change("edge", f"as {value}", value)
    if "multipleOf" in schema and type(usual) is int and step > 1:
        yield _Change("invalid", f"as no multiple of {as_number(step)}", usual + 1)


def _texts(schema: Json, schemas: Schemas) -> Iterator[_Change]:
    def of_length(length: int) -> Any:
        rules: Json = {key: schema[key] for key in ("pattern", "format") if key in schema}
        with suppress(NoValue):
            return sample({"type": "string", "minLength": length, "maxLength": length, **rules}, schemas)
        return "a" * length

    shortest, longest = schema.get("minLength", 0), schema.get("maxLength")
    # An example may be the only kind of text that the server understands, so the control is made up too.
    ordinary = of_length(min(max(shortest + 1, 7), longest or LONGEST, LONGEST))
    if 0 < shortest <= LONGEST:
        yield _Change("limit", f"at its minLength of {shortest}", of_length(shortest), ordinary)
        yield _Change("invalid", f"below its minLength of {shortest}", of_length(shortest - 1))
    if longest is not None and longest < LONGEST:
        yield _Change("limit", f"at its maxLength of {longest}", of_length(longest), ordinary)
        yield _Change("invalid", f"above its maxLength of {longest}", of_length(longest + 1))
    if schema.get("format") in _STRICT_FORMATS:
        yield _Change("invalid", f"as no valid {schema['format']}", "not valid")
    elif "pattern" in schema:
        yield _Change("invalid", "against its pattern", "!?".ljust(min(shortest, LONGEST), "!"))
    elif "format" not in schema:
        yield _Change("edge", "as empty text", "")
        yield _Change("edge", "with quotes and Japanese", "日本語 é'\"😀"[:longest])


def _arrays(schema: Json, usual: list[Any], schemas: Schemas, as_json: bool, depth: int) -> Iterator[_Change]:
    fewest, most = schema.get("minItems", 0), schema.get("maxItems")
    counts: list[tuple[Role, str, int]] = [("limit" if fewest else "edge", f"with {fewest} items", fewest)]
    counts.append(("invalid", f"below its minItems of {fewest}", fewest - 1))
    if most is not None:
        counts += [("edge", f"at its maxItems of {most}", most), ("invalid", f"above its maxItems of {most}", most + 1)]
    for role, what, count in counts:
        if 0 <= count <= _MOST_ITEMS + 1:
            with suppress(NoValue):
                yield _Change(role, what, sample(schema | {"minItems": count, "maxItems": count}, schemas), usual)
    if usual and schema.get("uniqueItems"):
        yield _Change("invalid", "with an item twice", [*usual, usual[0]])
    for change in _changes(schema.get("items", {}), usual[0], schemas, as_json, depth - 1) if usual and depth else ():
        if as_json or change.value != "":
            control = None if change.control is None else [change.control, *usual[1:]]
            yield change._replace(value=[change.value, *usual[1:]], control=control, place=f"[0]{change.place}")


def _objects(schema: Json, usual: Json, schemas: Schemas, depth: int) -> Iterator[_Change]:
    for name, member in usual.items():
        if name in schema.get("required", ()):
            rest = {key: value for key, value in usual.items() if key != name}
            yield _Change("invalid", "left out", rest, place=f".{name}")
        for change in _changes(schema.get("properties", {}).get(name, {}), member, schemas, True, depth - 1):
            control = None if change.control is None else usual | {name: change.control}
            yield change._replace(value=usual | {name: change.value}, control=control, place=f".{name}{change.place}")
