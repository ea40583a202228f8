"""The places among an operation's arguments that choose a page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from adapter._spec.document import Json
from adapter._spec.keywords import as_type, types_of
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.effects import words_of
from adapter._tools.values import as_json, shapes_of

Role: TypeAlias = Literal["token", "page", "offset", "after_id", "before_id", "size", "other"]

_PREFIXES = frozenset(
    {"x", "ms", "amz", "pagination", "paging", "options", "query", "params", "parameters", "request", "filter"}
)
_CONTAINERS = re.compile(r"pag(e|ing|ination)\w*|options|query|param(eter)?s|variables|request|meta|search|cursor")
_ROLES: dict[Role, re.Pattern[str]] = {
    "size": re.compile(
        r"(page|max|maxpage|batch|result|results)?(limit|size|count)|\w*perpage|pagelen(gth)?|per|top|take|rows|first"
        r"|(max|num|numberof)(results?|items|records|rows|entries|keys)?|ps|length"
    ),
    "page": re.compile(r"(current|start|results?)?page(number|num|no|nr|nb|index|idx)?|p|pg|current"),
    "offset": re.compile(
        r"(page|start|results?|rows?|records?)?offset|skip(count|results)?|firstresult"
        r"|(page)?start(index|at|row|position|record|result|element|from)?|from"
    ),
    "token": re.compile(
        r"(next|page|nextpage|continuation|continue|skip|start|starting|resume|resumption|scroll|after)"
        r"(token|key|id)|\w*(cursor|marker)|continuation|continue|next|nextpage|position|bookmark|searchafter"
        r"|exclusivestart\w+|pageinfo|pagestate"
    ),
    "after_id": re.compile(r"(page|start|starting)?after(id)?|(since|last|from|min|lastseen)id|since|idgt|idafter"),
    "before_id": re.compile(r"(ending)?before(id)?|(max|until)id|idlt|idbefore|olderthan"),
}
_ABOUT_PAGES = re.compile(r"pagina|paging|next (page|set|batch)|previous (call|request|response)", re.IGNORECASE)
_ABOUT_TIME = re.compile(r"\b(date|time|timestamp|datetime|epoch|unix|iso|seconds|milliseconds)\b", re.IGNORECASE)
_ABOUT_IDS = re.compile(r"\b(id|identifier|uuid)s?\b", re.IGNORECASE)
_VAGUE_NAMES = frozenset({"start", "from", "startat", "startfrom", "current"})


class Input(NamedTuple):
    """An argument, or a member of one that is an object."""

    path: tuple[str, ...]
    """The argument's name, and then the keys within it."""
    wire_name: str
    key: str
    """The name in lower case, without punctuation or a prefix such as `pagination`."""
    role: Role
    location: str
    schema: Json
    types: list[str]
    description: str

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def names_an_id(self) -> bool:
        return self.key.endswith("id") or "integer" in self.types or bool(_ABOUT_IDS.search(self.description))

    @property
    def is_opaque(self) -> bool:
        return bool(re.search("cursor|token", self.description, re.IGNORECASE))

    @property
    def is_about_pages(self) -> bool:
        """Whether it is text that the description links with paging, whatever its name."""
        return self.types == ["string"] and "enum" not in self.schema and bool(_ABOUT_PAGES.search(self.description))

    def value_in(self, arguments: Mapping[str, Any]) -> Any:
        value: Any = arguments
        for key in self.path:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def set_in(self, arguments: Mapping[str, Any], value: Any) -> Json:
        """A copy of the arguments with this value, in the type that it has here."""
        return _with_member(arguments, self.path, as_type(value, self.types) if self.types else value)


def inputs_of(parameters: Sequence[Parameter], schemas: Schemas) -> list[Input]:
    """Each argument with its role. The body's come first: where both have one, the query's is often for show."""
    ordered = sorted(parameters, key=lambda parameter: parameter.location not in ("field", "body"))
    inputs = [found for parameter in ordered if not parameter.binary for found in _inputs_in(parameter, schemas)]
    if {"first", "max"} <= {found.key for found in inputs}:  # Keycloak's `first` is no size, as GraphQL's is.
        return [found._replace(role="offset") if found.key == "first" else found for found in inputs]
    if any(found.role == "size" for found in inputs):
        return inputs
    # Without a size beside it, `start` or `from` could be anything.
    return [found._replace(role="other") if _is_vague(found) else found for found in inputs]


def plain_arguments(arguments: Mapping[str, Any], chosen: Input, schemas: Schemas) -> Mapping[str, Any]:
    """The arguments, with the one that holds this input as a dict, though it was given as a model or a dataclass."""
    holder = chosen.path[0]
    if len(chosen.path) == 1 or not arguments.get(holder):
        return arguments
    return {**arguments, holder: as_json(arguments[holder], {}, schemas)}


@lru_cache(maxsize=2048)
def key_of(name: str) -> str:
    """`X-Next-Page`, `next_page` and `nextPage` give the same."""
    words = words_of(name)
    while len(words) > 1 and words[0] in _PREFIXES:
        words = words[1:]
    return "".join(words)


def _inputs_in(parameter: Parameter, schemas: Schemas) -> Iterator[Input]:
    own = _input((parameter.name,), parameter.wire_name, parameter.schema, parameter, schemas)
    yield own
    if parameter.location == "body":
        for member in _members(own, "", parameter, schemas):
            yield member
            if _CONTAINERS.fullmatch(member.key):
                yield from _members(member, member.key, parameter, schemas)
    elif _CONTAINERS.fullmatch(own.key):
        yield from _members(own, own.key, parameter, schemas)


def _members(holder: Input, prefix: str, parameter: Parameter, schemas: Schemas) -> Iterator[Input]:
    for shape in shapes_of(holder.schema, schemas):
        for name, schema in shape.get("properties", {}).items():
            wire_name = f"page.{name}" if prefix == "page" else name
            yield _input((*holder.path, name), wire_name, schema, parameter, schemas)


def _input(path: tuple[str, ...], wire_name: str, written: Json, parameter: Parameter, schemas: Schemas) -> Input:
    shapes = shapes_of(written, schemas)
    types = [kind for shape in shapes for kind in types_of(shape) if kind != "null"]
    schema = {keyword: value for shape in reversed(shapes) for keyword, value in shape.items()}
    description = parameter.description if len(path) == 1 else schema.get("description", "")
    found = Input(path, wire_name, key_of(wire_name), "other", parameter.location, schema, types, description)
    return found._replace(role=_role_of(found))


def _role_of(found: Input) -> Role:
    if "boolean" in found.types or str(found.schema.get("format")).startswith("date"):
        return "other"
    named = next((role for role, names in _ROLES.items() if names.fullmatch(found.key)), None)
    if named is None:
        return "token" if _is_said_to_be_a_token(found) else "other"
    return named if _suits(found, named) else "other"


def _is_said_to_be_a_token(found: Input) -> bool:
    is_said_so = found.wire_name.lower().startswith(("pagination", "paging")) or _ABOUT_PAGES.search(found.description)
    return found.key.endswith(("token", "key")) and bool(is_said_so)


def _suits(found: Input, role: Role) -> bool:
    if role != "token" and ("object" in found.types or "array" in found.types):
        return False
    return not (role in ("offset", "after_id", "before_id") and _is_a_time(found))


def _is_a_time(found: Input) -> bool:
    said = found.description
    return bool(_ABOUT_TIME.search(said)) and not _ABOUT_IDS.search(said) and not _ABOUT_PAGES.search(said)


def _is_vague(found: Input) -> bool:
    if found.wire_name == "startAt" and found.types == ["integer"]:  # Jira's.
        return False
    return found.key in _VAGUE_NAMES and not _ABOUT_PAGES.search(found.description)


def _with_member(holder: Any, path: tuple[str, ...], value: Any) -> Json:
    members = dict(holder) if isinstance(holder, Mapping) else {}
    members[path[0]] = _with_member(members.get(path[0]), path[1:], value) if path[1:] else value
    return members
