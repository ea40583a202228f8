"""Tool definitions in each provider's shape."""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from adapter._collector import MANY_TOOLS, paused_collector
from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter
from adapter._spec.schemas import Schemas
from adapter._text import shortened
from adapter._tools.definitions.gemini import GeminiSchemas
from adapter._tools.definitions.rewriting import without_echo, without_null
from adapter._tools.definitions.sizes import size_of
from adapter._tools.definitions.strict import make_strict
from adapter._tools.definitions.trimming import Dialect, SchemaTrimmer
from adapter.limits import Limits

Provider = Literal["openai", "openai-responses", "anthropic", "gemini", "gemini-interactions"]
MOST_TOOLS_IN_A_REQUEST = 128

_MAX_DESCRIPTION = 1024
_ENVELOPE = 135
_AROUND_A_NAME = len('"": , ')
_IN_THE_BODY = ("field", "body")
_SEARCH_TOOLS: dict[Provider, Json] = {
    "openai-responses": {"type": "tool_search"},
    "anthropic": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
}


class Described(Protocol):
    """What a definition needs of a tool."""

    name: str
    description: str
    method: str
    limits: Limits
    schemas: Schemas

    @property
    def parameters(self) -> Sequence[Parameter]: ...

    @property
    def _own_arguments(self) -> Sequence[Parameter]: ...

    @property
    def _body(self) -> Body | None: ...


def definitions(
    tools: Collection[Described], provider: Provider, *, strict: bool = False, defer_loading: bool = False
) -> list[Json]:
    """A definition for each tool. With `defer_loading`, the provider's own search tool follows them."""
    with paused_collector(is_large=len(tools) > MANY_TOOLS):
        # The writer's views are freed here, so the collector never goes through them.
        written = list(map(_Writer(provider, strict).definition, tools))
    if defer_loading and written:
        return [*(each | {"defer_loading": True} for each in written), dict(_SEARCH_TOOLS[provider])]
    return written


class _Writer:
    """Writes one list of definitions, which share the schemas that their tools share."""

    def __init__(self, provider: Provider, strict: bool) -> None:
        self._provider, self._strict = provider, strict
        # Many servers take OpenAI's formats. Only Anthropic's goes to one provider, which takes any JSON Schema.
        self._dialect: Dialect = "tidy" if provider == "anthropic" else "portable"
        self._is_gemini = provider.startswith("gemini")
        self._trimmers: dict[tuple[Schemas, int], SchemaTrimmer] = {}
        self._for_gemini = {clears: GeminiSchemas(null_clears=clears) for clears in (False, True)}

    def definition(self, tool: Described) -> Json:
        budget = tool.limits.max_definition_bytes
        description = shortened(tool.description, _MAX_DESCRIPTION)
        size = size_of(description)
        while size > budget // 2 and len(description) > 1:
            description = shortened(description, len(description) * 3 // 4)
            size = size_of(description)
        room = budget - _ENVELOPE - len(tool.name) - size
        schema = self._gemini_arguments(tool, room) if self._is_gemini else self._arguments(tool, room)
        closed = self._closed(tool, schema, room) if self._strict else None
        return self._shaped({"name": tool.name, "description": description}, closed or schema, closed is not None)

    def _shaped(self, named: Json, schema: Json, is_strict: bool) -> Json:
        match self._provider:
            case "openai":
                return {"type": "function", "function": {**named, "parameters": schema, "strict": is_strict}}
            case "openai-responses":
                return {"type": "function", **named, "parameters": schema, "strict": is_strict}
            case "anthropic":
                return {**named, "input_schema": schema}
            case "gemini":
                return {**named, "parameters_json_schema": schema}
            case "gemini-interactions":
                return {"type": "function", **named, "parameters": schema}

    def _arguments(self, tool: Described, room: int) -> Json:
        key = tool.schemas, tool.limits.max_definition_bytes
        trimmer = self._trimmers.get(key)
        if trimmer is None:
            trimmer = self._trimmers[key] = SchemaTrimmer(*key, self._dialect)
        parameters, own, body = tool.parameters, tool._own_arguments, tool._body
        # A result's `next` uses our own arguments, so they get their room first.
        for parameter in own:
            room -= trimmer.whole(parameter.schema).size + len(parameter.name) + _AROUND_A_NAME
        further = None
        if body is not None and body.extra is not None:
            further = trimmer.fitted(body.extra, room // 4)
            room -= further.size + size_of({"additionalProperties": True})
        schema = trimmer.arguments(parameters, room)
        _tidy_arguments(schema["properties"], parameters)
        for parameter in own:
            schema["properties"][parameter.name] = trimmer.whole(parameter.schema).schema
        if further:
            schema["additionalProperties"] = further.schema or True
        return schema

    def _gemini_arguments(self, tool: Described, room: int) -> Json:
        """Gemini's form can be the larger, so the schema is folded further until that fits."""
        converter = self._for_gemini[tool.method in ("PATCH", "PUT")]
        allowance = room
        schema = converter.convert(self._arguments(tool, allowance))
        while size_of(schema) > room and allowance > room // 4:
            allowance = allowance * 3 // 4
            schema = converter.convert(self._arguments(tool, allowance))
        return schema

    def _closed(self, tool: Described, schema: Json, room: int) -> Json | None:
        outside_body = {parameter.name for parameter in tool.parameters if parameter.location not in _IN_THE_BODY}
        closed = make_strict(schema, outside_body)
        return closed if closed is not None and size_of(closed) <= room else None


def _tidy_arguments(properties: Json, parameters: Sequence[Parameter]) -> None:
    """Outside a body, null only leaves an optional argument out, and a model needs no telling how to do that."""
    for parameter in parameters:
        schema = properties.get(parameter.name)
        if not schema:
            continue
        if "title" in schema:
            schema = properties[parameter.name] = without_echo(parameter.name, schema)
        if type(schema.get("type")) is list and not parameter.required and parameter.location not in _IN_THE_BODY:
            properties[parameter.name] = without_null(schema)
