"""A tool's arguments with nothing folded, for a model that asked for one tool by name."""

from collections import Counter
from collections.abc import Callable, Iterable
from copy import deepcopy

from adapter._spec.document import Json
from adapter._spec.schemas import DEFINITIONS, ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, Schemas, subschemas
from adapter._tools.definitions.providers import Described
from adapter._tools.definitions.rewriting import rewritten, without, without_echo

_DEEPEST_INLINED = 20


def unfolded_arguments(tool: Described, *, descriptions: bool = True) -> Json:
    """The schema of all of a tool's arguments. What is used more than once stands once, in `$defs`.

    It may be of any size. Without `descriptions` it is often a third as large.
    """
    parameters = [*tool.parameters, *tool._own_arguments]
    schema: Json = {"type": "object", "properties": {p.name: without_echo(p.name, p.schema) for p in parameters}}
    if required := [parameter.name for parameter in parameters if parameter.required]:
        schema["required"] = required
    if tool._body is not None and tool._body.extra is not None:
        schema["additionalProperties"] = tool._body.extra or True
    return deepcopy(_Unfolder(tool.schemas, schema, descriptions).unfolded())


class _Unfolder:
    def __init__(self, schemas: Schemas, root: Json, descriptions: bool) -> None:
        self._schemas, self._root = schemas, root
        self._left_out = () if descriptions else ("description", "title", "examples")
        self._uses = Counter(_references([root, *schemas.reachable(root).values()]))
        self._shared: list[str] = []

    def unfolded(self) -> Json:
        schema = _mapped(self._root, lambda child: self._shown(child, 0))
        defined = {}
        for reference in self._shared:  # It grows as they are shown.
            defined[reference.removeprefix(DEFINITIONS)] = self._shown(self._schemas.definition(reference), 0)
        return schema | {"$defs": defined} if defined else schema

    def _shown(self, schema: Json, depth: int) -> Json:
        schema = without(schema, *self._left_out)
        if "$ref" in schema:
            if self._uses[schema["$ref"]] == 1 and depth < _DEEPEST_INLINED:
                return self._shown(self._schemas.resolve(schema), depth)
            if schema["$ref"] not in self._shared:
                self._shared.append(schema["$ref"])
            return schema
        shown = _mapped(schema, lambda child: self._shown(child, depth + 1))
        # Null cannot join the type of a schema that others share.
        if _has_shared_branch(shown):
            return shown
        changed = rewritten(shown, self._schemas, portable=False)
        return changed.schema if changed else shown


def _has_shared_branch(schema: Json) -> bool:
    return any("$ref" in branch or _has_shared_branch(branch) for branch in schema.get("anyOf", ()))


def _references(schemas: Iterable[Json]) -> Iterable[str]:
    pending = list(schemas)
    for schema in pending:
        if "$ref" in schema:
            yield schema["$ref"]
        else:
            pending += subschemas(schema)


def _mapped(schema: Json, change: Callable[[Json], Json]) -> Json:
    """A copy in which each schema directly inside this one is changed."""
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in SCHEMA_MAPS:
            copy[keyword] = {name: change(child) for name, child in value.items()}
        elif keyword in SCHEMA_LISTS:
            copy[keyword] = [change(child) for child in value]
        elif keyword in ONE_SCHEMA and isinstance(value, dict):
            copy[keyword] = change(value)
    return copy
