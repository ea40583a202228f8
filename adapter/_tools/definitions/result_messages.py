"""The messages that give a model the results of its calls, in each provider's format."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from adapter._spec.document import Json
from adapter._tools.definitions.providers import Provider
from adapter._tools.results.result import File, Result

_PDF = "application/pdf"
_FOR_GEMINI = ("image/png", "image/jpeg", "image/webp", _PDF)
_FOR_OTHERS = (*_FOR_GEMINI, "image/gif")


class Asked(NamedTuple):
    """A call as a model wrote it, and whose format its answer must have."""

    provider: Provider
    id: str | None
    name: str
    arguments: Any


def reply_messages(answered: Iterable[tuple[Asked, Result]]) -> list[Json]:
    """What to append to the conversation. Anthropic and Gemini want all the results in one message."""
    messages: list[Json] = []
    for call, result in answered:
        match call.provider:
            case "openai":  # A tool message holds only text.
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
            case "openai-responses":
                messages.append(_function_call_output(call, result))
            case "anthropic":
                _gather(messages, "content", _tool_result(call, result))
            case "gemini":
                _gather(messages, "parts", _function_response(call, result))
            case "gemini-interactions":
                messages.append(_function_result(call, result))
    return messages


def _function_call_output(call: Asked, result: Result) -> Json:
    parts = []
    for file in _files(result, _FOR_OTHERS):
        if file.media_type == _PDF:
            parts.append({"type": "input_file", "filename": file.name or "document.pdf", "file_data": file.data_url})
        else:
            parts.append({"type": "input_image", "image_url": file.data_url})
    return {"type": "function_call_output", "call_id": call.id, "output": _content(result, parts, "input_text")}


def _tool_result(call: Asked, result: Result) -> Json:
    blocks = [
        {"type": _kind(file), "source": {"type": "base64", "media_type": file.media_type, "data": file.base64}}
        for file in _files(result, _FOR_OTHERS)
    ]
    content = _content(result, blocks, "text")
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": result.failed}


def _function_response(call: Asked, result: Result) -> Json:
    response: Json = {"name": call.name, "response": {"error" if result.failed else "output": result.text}}
    if call.id:
        response["id"] = call.id
    if files := _files(result, _FOR_GEMINI):
        response["parts"] = [{"inline_data": {"mime_type": file.media_type, "data": file.base64}} for file in files]
    return {"function_response": response}


def _function_result(call: Asked, result: Result) -> Json:
    files = _files(result, _FOR_GEMINI)
    parts = [{"type": _kind(file), "mime_type": file.media_type, "data": file.base64} for file in files]
    step = {"type": "function_result", "call_id": call.id, "name": call.name}
    return step | {"result": _content(result, parts, "text"), "is_error": result.failed}


def _files(result: Result, media_types: tuple[str, ...]) -> list[File]:
    return [file for file in result.files if file.media_type in media_types]


def _content(result: Result, parts: list[Json], text_type: str) -> str | list[Json]:
    return [{"type": text_type, "text": result.text}, *parts] if parts else result.text


def _kind(file: File) -> str:
    return "document" if file.media_type == _PDF else "image"


def _gather(messages: list[Json], key: str, block: Json) -> None:
    if not messages or messages[-1].get("role") != "user":
        messages.append({"role": "user", key: []})
    messages[-1][key].append(block)
