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
_SHARED_BY_MANY = 5
_MOST_NAMES = 8


def advice(tools: list[HttpTool]) -> Iterator[Fault]:
    for tool in tools:
        yield from _about(tool)
    yield from _undescribed_parameters(tools)
    yield from _alike([tool for tool in tools if tool._operation.summary or tool._operation.description])


def _about(tool: HttpTool) -> Iterator[Fault]:
    operation, at = tool._operation, tool._operation.pointer
    if not operation.operation_id:
        message = f"It has no operationId, so a model sees it as {tool.name}."
        yield Fault("advice", "unnamed", at, None, message, "Give it a short name: a verb and a noun.")
    if tool.description == f"{tool.method} {tool.path}":
        message = f"{tool.name} has no summary or description, so a model must guess from its name."
        yield Fault("advice", "undescribed", at, None, message, "Say what it does, and when to use it.")
    if operation.responses and all(status.startswith(("4", "5")) for status in operation.responses):
        message = f"{tool.name} declares only errors, so every success breaks the description."
        yield Fault("advice", "undescribed", at, "responses", message, "Describe the reply to a call that works.")
    if operation.inputs.body and tool.method in ("GET", "HEAD"):
        message = f"{tool.name} has a body on a {tool.method}, which many clients and proxies drop."
        yield Fault("advice", "standard", at, "requestBody", message, "Use query parameters, or POST.")


def _undescribed_parameters(tools: list[HttpTool]) -> Iterator[Fault]:
    """One that many operations share, such as a version header, is named once."""
    blanks = [(tool, _undescribed_names(tool)) for tool in tools]
    users: dict[str, list[HttpTool]] = {}
    for tool, names in blanks:
        for name in names:
            users.setdefault(name, []).append(tool)
    for name, sharing in users.items():
        if len(sharing) >= _SHARED_BY_MANY:
            message = f"{len(sharing):,} operations do not describe their parameter {name}."
            fix = "Say what it means. A parameter that operations share need be written only once."
            yield Fault("advice", "undescribed", sharing[0]._operation.pointer, None, message, fix)
    for tool, names in blanks:
        if own := [name for name in names if len(users[name]) < _SHARED_BY_MANY]:
            message = f"{tool.name} does not describe its {_listed(own)}."
            fix = "Say what each means, with its unit or an example."
            yield Fault("advice", "undescribed", tool._operation.pointer, None, message, fix)


def _listed(names: list[str]) -> str:
    if len(names) == 1:
        return f"parameter {names[0]}"
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f"parameters {', '.join(names[:_MOST_NAMES])}{more}"


def _undescribed_names(tool: HttpTool) -> list[str]:
    parameters = list(tool._declared)
    fields = [parameter for parameter in parameters if parameter.location == "field"]
    body = tool._operation.api.document.follow(tool._operation.node.get("requestBody")) or {}
    if len(fields) == 1 and body.get("description"):  # What is said of a body with one field is said of that field.
        parameters.remove(fields[0])
    return list(dict.fromkeys(p.wire_name for p in parameters if not _is_described(p, tool)))


def _is_described(parameter: Parameter, tool: HttpTool) -> bool:
    if parameter.description:
        return True
    shapes = shapes_of(parameter.schema, tool.schemas)
    shapes += [tool.schemas.resolve(shape["items"]) for shape in shapes if "items" in shape]
    # Frameworks make a title from the name, which says nothing new.
    empty_titles = ((), _words(spaced(parameter.wire_name)), _words(parameter.wire_name))
    for shape in shapes:
        if shape.get("description") or "const" in shape or _words(shape.get("title", "")) not in empty_titles:
            return True
        if any("description" in tool.schemas.resolve(child) for child in shape.get("properties", {}).values()):
            return True
    return False


def _alike(tools: list[HttpTool]) -> Iterator[Fault]:
    """Descriptions with the same words, or long ones with one word more. Each is looked up, not compared with all."""
    by_words: dict[tuple[str, ...], HttpTool] = {}
    for tool in tools:
        by_words.setdefault(_words(tool.description), tool)
    for tool in tools:
        words = _words(tool.description)
        shorter = []
        if _WORDS_FOR_ONE_TO_BE_LOST <= len(words) <= _WORDS_COMPARED:
            shorter = [words[:index] + words[index + 1 :] for index in range(len(words))]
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
