"""The tool calls in what each provider's SDK returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from adapter._text import shortened
from adapter._tools.definitions.result_messages import Asked
from adapter.errors import ArgumentError, ModelError

_MISSING = object()
# What leads from a reply to its calls. Of alternative answers, only the first is the one that goes on.
_ALTERNATIVES = ("choices", "candidates")
_HOLDERS = ("tool_calls", "message", "output", "steps", "outputs", "content", "parts", "function_call", "functionCall")
# Replies, messages and Gemini's parts, which have no type to tell them by.
_SIGNS_OF_NO_CALL = (
    *("role", "text", "finish_reason", "finishReason", "prompt_feedback", "promptFeedback"),
    *("thought_signature", "thoughtSignature", "inline_data", "inlineData", "executable_code", "executableCode"),
    *("code_execution_result", "codeExecutionResult", "file_data", "fileData"),
)
_KNOWN_TYPES = (
    *(None, "message", "function", "function_call", "tool_use"),
    *("text", "output_text", "refusal", "reasoning", "thinking", "redacted_thinking", "thought", "image"),
    *("server_tool_use", "model_output", "user_input"),
)
_EARLY_ENDS = ("length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded", "incomplete")
_RESULTS = ("function_result", "function_call_output")
# Calls that wait for an answer in a form that we do not write, such as LangChain's.
_OTHER_CALLS = ("tool_call", "tool-call", "invalid_tool_call", "custom", "custom_tool_call")


def read_calls(given: Any) -> list[Asked]:
    """The calls in a reply, a message, a list of calls or blocks, or one call; as the SDK's objects or as dicts.

    Raises `ArgumentError` for anything else, which might hold calls that would never be answered, and
    `ModelError` for a reply that was cut off in a call.
    """
    if given is None:
        return []
    # Among a reply's blocks a new type is passed over, as providers keep adding them. By itself it is a mistake.
    if _get(given, "type") not in _KNOWN_TYPES:
        raise _unrecognised(given)
    calls = list(_calls_in(given))
    # JSON text that was cut does not parse, but an object or nothing at all would pass for the whole arguments.
    if calls and not (isinstance(calls[-1].arguments, str) and calls[-1].arguments.strip()) and _was_cut_off(given):
        raise ModelError(
            f"The model's reply was cut off, so its call of {calls[-1].name} may lack arguments. No call was run: "
            "ask again with a higher token limit"
        )
    return calls


def _was_cut_off(reply: Any) -> bool:
    answer = next(iter(_get(reply, "choices") or _get(reply, "candidates") or [reply]))
    return any(_get(answer, key) in _EARLY_ENDS for key in ("finish_reason", "finishReason", "stop_reason", "status"))


def _calls_in(given: Any) -> Iterator[Asked]:
    if isinstance(given, list | tuple):
        yield from _calls_among(given)
    elif call := _as_call(given):
        yield call
    elif _get(given, "type") in (None, "message"):
        yield from _calls_in(_inside(given))
    elif _get(given, "type") in _OTHER_CALLS or _has(given, "tool_calls"):
        raise _unrecognised(given)


def _calls_among(members: Sequence[Any]) -> Iterator[Asked]:
    # An interaction that is fetched again lists its earlier steps too, and a call must not run twice.
    answered = [_get(each, "call_id") for each in members if _get(each, "type") in _RESULTS]
    for member in members:
        yield from (call for call in _calls_in(member) if call.id not in answered)


def _as_call(given: Any) -> Asked | None:
    kind, id, name = _get(given, "type"), _get(given, "id"), _get(given, "name")
    if function := _get(given, "function"):
        return Asked("openai", id, _get(function, "name"), _get(function, "arguments"))
    if kind == "function_call" and _get(given, "call_id"):
        return Asked("openai-responses", _get(given, "call_id"), name, _get(given, "arguments"))
    if kind == "function_call":
        return Asked("gemini-interactions", id, name, _get(given, "arguments"))
    if kind == "tool_use":
        return Asked("anthropic", id, name, _get(given, "input"))
    if kind is None and name and _is_geminis_call(given):
        return Asked("gemini", id, name, _get(given, "args"))
    return None


def _is_geminis_call(given: Any) -> bool:
    return _has(given, "args") or (isinstance(given, Mapping) and given.keys() <= {"id", "name"})


def _inside(given: Any) -> Any:
    """The part of a reply, a choice or a message that leads to its calls."""
    if _has(given, "delta"):
        raise _unrecognised(given, "is only a piece of a streamed answer")
    for key in _ALTERNATIVES:
        if _has(given, key):
            return list(_get(given, key) or ())[:1]
    for key in _HOLDERS:
        inner = _get(given, key)
        if inner and not isinstance(inner, str):
            return inner
    if _has_no_calls(given):
        return []
    raise _unrecognised(given)


def _has_no_calls(given: Any) -> bool:
    is_empty = any(_has(given, key) and not _get(given, key) for key in _HOLDERS)
    return is_empty or any(_has(given, key) for key in _SIGNS_OF_NO_CALL)


def _unrecognised(
    given: Any, fault: str = "is no reply, message or tool call that this library knows"
) -> ArgumentError:
    what = type(given).__name__
    if isinstance(given, Mapping):
        what += f" with the keys {shortened(', '.join(map(str, given)), 100)}"
    advice = "pass what the SDK of OpenAI, Anthropic or Gemini returned, or use dispatch(name, arguments)"
    return ArgumentError("dispatch_calls", [f"a {what} {fault}: {advice}"])


def _get(holder: Any, key: str, default: Any = None) -> Any:
    return holder.get(key, default) if isinstance(holder, Mapping) else getattr(holder, key, default)


def _has(holder: Any, key: str) -> bool:
    return _get(holder, key, _MISSING) is not _MISSING
