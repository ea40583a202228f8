"""What makes a model choose the wrong tool, or fill it in badly."""

import re
from collections.abc import Iterator

from adapter._planning.words import UNSPACED, spaced
from adapter._spec.model import Parameter
from adapter._tools.http_tool import HttpTool
from adapter._tools.values import shapes_of
from adapter.testing._lint.findings import Fault

_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_EMPTY_WORDS = frozenset(
    {"a", "an", "the", "all", "of", "for", "this", "your", "given", "specified", "specific", "please"}
)
_WORDS_FOR_ONE_TO_BE_LOST = 12
_WORDS_FOR_A_PLURAL_TO_BE_LOST = 6
_WORDS_COMPARED = 60


def advice(tools: list[HttpTool]) -> Iterator[Fault]:
    for tool in tools:
        yield from _about(tool)
    yield from _alike([tool for tool in tools if tool._operation.summary or tool._operation.description])


def _about(tool: HttpTool) -> Iterator[Fault]:
    operation, at = tool._operation, tool._operation.pointer
    if not operation.operation_id:
        message = f"It has no operationId, so a model sees it as {tool.name}."
        yield Fault("advice", "unnamed", at, None, message, "Give it a short name: a verb and a noun.")
    if tool.description == f"{tool.method} {tool.path}":
        message = f"{tool.name} has no summary or description, so a model must guess from its name."
        yield Fault("advice", "undescribed", at, None, message, "Say what it does, and when to use it.")
    body = operation.api.document.follow(operation.node.get("requestBody")) or {}
    # What is said of a body with one field is said of that field.
    covered = "field" if body.get("description") and sum(p.location == "field" for p in tool._declared) == 1 else ""
    if blank := [p.wire_name for p in tool._declared if p.location != covered and not _is_described(p, tool)]:
        names = ", ".join(blank[:8]) + (f" and {len(blank) - 8} more" if len(blank) > 8 else "")
        message = f"{tool.name} does not describe its parameter{'s' * (len(blank) > 1)} {names}."
        yield Fault("advice", "undescribed", at, None, message, "Say what each means, with its unit or an example.")
    if operation.responses and all(status.startswith(("4", "5")) for status in operation.responses):
        message = f"{tool.name} declares only errors, so every success breaks the description."
        yield Fault("advice", "undescribed", at, "responses", message, "Describe the reply to a call that works.")
    if operation.inputs.body and tool.method in ("GET", "HEAD"):
        message = f"{tool.name} has a body on a {tool.method}, which many clients and proxies drop."
        yield Fault("advice", "standard", at, "requestBody", message, "Use query parameters, or POST.")


def _is_described(parameter: Parameter, tool: HttpTool) -> bool:
    shapes = shapes_of(parameter.schema, tool.schemas)
    shapes += [tool.schemas.resolve(shape["items"]) for shape in shapes if "items" in shape]
    for shape in shapes:
        # Frameworks make a title from the name, which says nothing new.
        titled = _words(shape.get("title", "")) not in (
            (),
            _words(spaced(parameter.wire_name)),
            _words(parameter.wire_name),
        )
        members = [tool.schemas.resolve(child) for child in shape.get("properties", {}).values()]
        if titled or shape.get("description") or "const" in shape or any("description" in member for member in members):
            return True
    return bool(parameter.description)


def _alike(tools: list[HttpTool]) -> Iterator[Fault]:
    """Descriptions with the same words, or long ones with one word more. Each is looked up, not compared with all."""
    by_words: dict[tuple[str, ...], HttpTool] = {}
    for tool in tools:
        by_words.setdefault(_words(tool.description), tool)
    for tool in tools:
        words = _words(tool.description)
        is_long = _WORDS_FOR_ONE_TO_BE_LOST <= len(words) <= _WORDS_COMPARED
        shorter = [words[:index] + words[index + 1 :] for index in range(len(words) * is_long)]
        twin = next((by_words[key] for key in (words, *shorter) if by_words.get(key, tool) is not tool), None)
        if twin is not None:
            how = "the same" if twin.description == tool.description else "nearly the same"
            message = f"{tool.name} and {twin.name} have {how} description, so a model cannot tell them apart."
            fix = "Say what sets each apart, and when to use which."
            yield Fault("advice", "alike", tool._operation.pointer, None, message, fix)


def _words(text: str) -> tuple[str, ...]:
    """`Gets` is `Get`. A plural sets short texts apart, as in "Get pets", but is lost in a long one."""
    words = [word for word in _WORD.findall(text.casefold()) if word not in _EMPTY_WORDS]
    is_long = len(words) >= _WORDS_FOR_A_PLURAL_TO_BE_LOST
    return tuple(word.removesuffix("s") if is_long or not index else word for index, word in enumerate(words))
