"""Checking a value against a schema, in words that let a person or a model correct it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from pydantic_core import to_json

from adapter._spec.document import Json
from adapter._spec.schemas import DEFINITIONS, ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, Schemas
from adapter._text import shortened
from adapter._wire.json_text import write_json
from adapter.errors import LimitExceeded, did_you_mean
from adapter.limits import PARSER_DEPTH

_MOST_FAULTS = 20
_MOST_BRANCHES, _COST_OF_A_CYCLE = 50_000, 100
_VALUE = "\0value\0"
_validators: WeakKeyDictionary[Schemas, dict[tuple[int, type | None], tuple[Json, Any]]] = WeakKeyDictionary()


def validator_for(schema: Json, schemas: Schemas, formats: type | None = None) -> Any:
    """Compiled on first use, and shared by every tool that has this schema.

    Formats are ignored, unless `formats` is given: a custom keyword of jsonschema-rs that checks them.
    """
    compiled, key = _validators.setdefault(schemas, {}), (id(schema), formats)
    if key not in compiled:
        compiled[key] = (
            schema,
            _compile(schemas.standalone(schemas.resolve(schema)), {"format": formats} if formats else None),
        )
    return compiled[key][1]


def faults_in(name: str, value: Any, validator: Any, *, quote: bool = True) -> list[str]:
    """Each way in which the value breaks the schema, with its place and, if it may be quoted, the value there."""
    errors = islice(validator.iter_errors(value), _MOST_FAULTS)
    return [fault for error in errors for fault in _explain(name, error, quote)]


def place_of(name: str, path: Iterable[str | int]) -> str:
    """A place within an argument, as in `filter.states[0]`."""
    return name + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


def _compile(schema: Json, keywords: Any) -> Any:
    import jsonschema_rs

    definitions = schema.get("$defs", {})
    costs: dict[int, int] = {}
    if any(_cost(part, definitions, costs, 0) > _MOST_BRANCHES for part in (schema, *definitions.values())):
        raise LimitExceeded(
            "The choices in a schema nest too deeply for a value to be checked", "max_depth", PARSER_DEPTH
        )

    if definitions:
        schema = schema | {"$defs": {name: _mapped(part, _judged_whole) for name, part in definitions.items()}}

    def build(candidate: Json) -> Any:
        return jsonschema_rs.Draft202012Validator(
            candidate, offline=True, validate_formats=False, mask=_VALUE, keywords=keywords
        )

    try:
        return build(schema)
    except ValueError:
        # A pattern that Python reads and the validator does not. The server still checks it.
        return build(_mapped(schema, _without_patterns))


def _cost(schema: Json, definitions: Json, costs: dict[int, int], depth: int) -> int:
    """How many schemas one value may be tried against. Choices that double would keep the validator busy for ever."""
    if id(schema) not in costs:
        if depth > PARSER_DEPTH:
            return _MOST_BRANCHES + 1
        costs[id(schema)] = _COST_OF_A_CYCLE
        branches = [branch for key in ("anyOf", "oneOf", "allOf") for branch in schema.get(key, ())]
        branches += [schema[key] for key in ("not", "if", "then", "else") if key in schema]
        branches += schema.get("dependentSchemas", {}).values()
        if "$ref" in schema:
            branches.append(definitions[schema["$ref"].removeprefix(DEFINITIONS)])
        costs[id(schema)] = 1 + sum(_cost(branch, definitions, costs, depth + 1) for branch in branches)
    return costs[id(schema)]


def _mapped(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy with `change` applied to each schema in it, the innermost first."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in SCHEMA_MAPS or key == "$defs":
            copy[key] = {name: _mapped(child, change) for name, child in value.items()}
        elif key in SCHEMA_LISTS:
            copy[key] = [_mapped(child, change) for child in value]
        elif key in ONE_SCHEMA:
            copy[key] = _mapped(value, change)
    return change(copy)


def _judged_whole(schema: Json) -> Json:
    """The validator explains every branch of every choice, which has no end where they recur. Not so under `not`."""
    for key in ("anyOf", "oneOf"):
        if sum(b'"$ref"' in to_json(branch) for branch in schema.get(key, ())) > 1:
            schema["allOf"] = [*schema.get("allOf", ()), {"not": {"not": {key: schema.pop(key)}}}]
    return schema


def _without_patterns(schema: Json) -> Json:
    dropped = ("pattern", "patternProperties", "additionalProperties" if "patternProperties" in schema else "")
    return {key: value for key, value in schema.items() if key not in dropped}


def _explain(name: str, error: Any, quote: bool) -> Iterator[str]:
    place = place_of(name, error.instance_path)
    kind, given = error.kind.name, _brief(error.instance) if quote else "it"
    if kind in ("anyOf", "oneOf") and (branches := getattr(error.kind, "context", None)) and all(branches):
        yield from _explain_choice(name, error, branches, quote)
    elif kind == "not" and "not" in error.kind.schema:
        yield f"{place}: {given} fits none of the allowed shapes"
    elif kind == "enum":
        yield f"{place}: {given} is not one of {_options_of(error, quote)}"
    else:
        yield f"{place}: {error.message.replace(_VALUE, given)[:400]}"


def _explain_choice(name: str, error: Any, branches: list[list[Any]], quote: bool) -> Iterator[str]:
    fewest = _likeliest(branches, len(error.instance_path))
    if len(fewest) == 1:
        for inner in fewest[0][:_MOST_FAULTS]:
            yield from _explain(name, inner, quote)
        return
    firsts = [next(_explain("", branch[0], quote)).lstrip(":. ") for branch in (fewest or branches)[:4]]
    options = "; or ".join(dict.fromkeys(firsts))
    yield f"{place_of(name, error.instance_path)}: fits none of the allowed shapes ({options})"


def _likeliest(branches: list[list[Any]], depth: int) -> list[list[Any]]:
    """The branch that has the value's type and kind, and the fewest faults, is the one that the caller meant."""
    typed = [branch for branch in branches if not any(_is_wrong_type(inner, depth) for inner in branch)]
    of_kind = [branch for branch in typed if not any(_is_other_kind(inner, depth) for inner in branch)]
    return _shortest(of_kind or typed)


def _shortest(branches: list[list[Any]]) -> list[list[Any]]:
    least = min(map(len, branches), default=0)
    return [branch for branch in branches if len(branch) == least]


def _is_wrong_type(error: Any, depth: int) -> bool:
    return error.kind.name == "type" and len(error.instance_path) == depth


def _is_other_kind(error: Any, depth: int) -> bool:
    """Whether a branch fails on its discriminator, or rules the value out."""
    steps_below = len(error.instance_path) - depth
    return (error.kind.name in ("enum", "const") and steps_below == 1) or (error.kind.name == "not" and not steps_below)


def _options_of(error: Any, quote: bool) -> str:
    options = error.kind.options
    hint = did_you_mean(error.instance, map(str, options)) if quote and isinstance(error.instance, str) else ""
    more = f" and {len(options) - 20} more" if len(options) > 20 else ""
    return f"{', '.join(map(_brief, options[:20]))}{more}{hint}"


def _brief(value: Any) -> str:
    return shortened(write_json(value), 60)
