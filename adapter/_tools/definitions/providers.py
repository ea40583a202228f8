"""Tool definitions in each provider's shape."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Protocol

from adapter._spec.document import Json
from adapter._spec.model import Parameter
from adapter._spec.parsing import paused_collector
from adapter._spec.schemas import Schemas
from adapter._text import shortened
from adapter._tools.definitions.gemini import for_gemini
from adapter._tools.definitions.strict import make_strict
from adapter._tools.definitions.trimming import SchemaTrimmer, size_of
from adapter.limits import Limits

Provider = Literal["openai", "openai-responses", "anthropic", "gemini"]
MOST_TOOLS_IN_A_REQUEST = 128
_MAX_DESCRIPTION = 1024
_ENVELOPE = 110


class Described(Protocol):
    name: str
    description: str
    limits: Limits
    schemas: Schemas

    @property
    def parameters(self) -> Sequence[Parameter]: ...


def definitions(tools: Iterable[Described], provider: Provider, *, strict: bool = False) -> list[Json]:
    with paused_collector():
        shaped = []
        for name, description, schema, is_strict in _schemas(tools, provider, strict):
            named = {"name": name, "description": description}
            if provider == "anthropic":
                shaped.append(named | {"input_schema": schema})
            elif provider == "gemini":
                shaped.append(named | {"parameters_json_schema": schema})
            else:
                function: Json = named | {"parameters": schema, "strict": is_strict}
                shaped.append({"type": "function", **({"function": function} if provider == "openai" else function)})
        return shaped


def _schemas(tools: Iterable[Described], provider: Provider, strict: bool) -> Iterator[tuple[str, str, Json, bool]]:
    folders: dict[tuple[Schemas, int], SchemaTrimmer] = {}
    converted: dict[int, tuple[Json, Json]] = {}
    for tool in tools:
        budget = tool.limits.max_definition_bytes
        folder = folders.get((tool.schemas, budget)) or folders.setdefault(
            (tool.schemas, budget), SchemaTrimmer(tool.schemas, budget)
        )
        description = shortened(tool.description, _MAX_DESCRIPTION)
        while (described_size := size_of(description)) > budget // 2 and len(description) > 1:
            description = shortened(description, len(description) * 3 // 4)
        room = budget - _ENVELOPE - len(tool.name) - described_size
        schema = folder.arguments(tool.parameters, room)
        if provider == "gemini":
            plain, allowance = schema, room
            while size_of(schema := for_gemini(plain, converted)) > room and allowance > room // 4:
                allowance = allowance * 3 // 4
                plain = folder.arguments(tool.parameters, allowance)
        elif strict:
            outside_body = {
                parameter.name for parameter in tool.parameters if parameter.location not in ("field", "body")
            }
            closed = make_strict(schema, outside_body)
            if closed is not None and size_of(closed) <= room:
                yield tool.name, description, closed, True
                continue
        yield tool.name, description, schema, False
