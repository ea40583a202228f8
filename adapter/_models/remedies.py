"""How to change a request that a model refused.

Models come and go faster than a table of them could follow, so what one takes is learned from its own refusals.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from adapter._models.completion import Completion
from adapter._models.endpoint import RequestRefused
from adapter._models.request import TOKEN_LIMITS, Request, parts_of
from adapter._models.responses import WIRE_NAMES
from adapter._spec.document import Json

# What OpenAI advises to reserve for reasoning.
_REASONING_ALLOWANCE = 25_000
# These only tune an answer. Any other, such as a demand for privacy, goes only if the server does not know it.
_TUNING = frozenset(
    {*TOKEN_LIMITS, "max_output_tokens", "temperature", "top_p", "top_k", "min_p", "seed", "stop", "logit_bias"}
    | {"presence_penalty", "frequency_penalty", "repetition_penalty", "reasoning_effort", "verbosity"}
    | {"parallel_tool_calls", "stream_options", "include"}
)
# What Gemini and Ollama call these settings when they refuse them.
_NICKNAMES = {"presence_penalty": "penalty", "frequency_penalty": "penalty", "reasoning_effort": "support thinking"}
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (\w+ )?(support|permitted|allowed|accept|available|enabled)|unknown|unrecogni[sz]ed"
    r"|unexpected|extra_forbidden|extra inputs|deprecated|cannot both|only .{0,40}(allowed|supported)",
    re.IGNORECASE,
)
_OTHER_API = {
    "chat": re.compile(
        r"/responses|responses (api|endpoint)|not (supported|accessible) \w+ (the )?\S*chat/completions"
        r"|chatCompletion operation does not work",
        re.IGNORECASE,
    ),
    "responses": re.compile(
        r"^[^:]*model \S+ is not supported .{0,12}responses|use \S*chat/completions", re.IGNORECASE
    ),
}


class Remedy(NamedTuple):
    """A change to a request. One that is `lasting` is made to every later request, once it has helped."""

    description: str
    apply: Callable[[Request], Request]
    lasting: bool = True
    loses_something: bool = False


def remedies_for(refusal: RequestRefused, request: Request, *, may_change_api: bool) -> Iterator[Remedy]:
    """The changes that may overcome this refusal, likeliest first."""
    if may_change_api and _OTHER_API[request.api].search(refusal.said):
        yield Remedy("used the other API", partial(replace, api="chat" if request.api == "responses" else "responses"))
    if refusal.status in (400, 422):
        yield from _for_settings(refusal, request)
    yield from _for_messages(refusal)
    if refusal.status in (400, 422) and not refusal.parameter and _UNSUPPORTED.search(refusal.said):
        yield Remedy("left out all tuning settings", _without_tuning, lasting=False, loses_something=True)


def room_to_reason(request: Request, answer: Completion) -> Remedy | None:
    """`max_tokens` was written to limit the answer, but under its newer names it also counts the model's reasoning."""
    limit = request.settings.get("max_tokens")
    is_renamed = request.api == "responses" or request.limit_name == "max_completion_tokens"
    if not (isinstance(limit, int) and is_renamed and answer.finish_reason == "length" and answer.usage):
        return None
    if limit >= _REASONING_ALLOWANCE or 2 * answer.usage.reasoning_tokens < limit:
        return None
    return Remedy("added room for reasoning to max_tokens", _with_room_to_reason)


def _with_room_to_reason(request: Request) -> Request:
    limit = request.settings.get("max_tokens")
    if not isinstance(limit, int) or limit >= _REASONING_ALLOWANCE:
        return request
    return replace(request, settings=request.settings | {"max_tokens": limit + _REASONING_ALLOWANCE})


def _for_settings(refusal: RequestRefused, request: Request) -> Iterator[Remedy]:
    is_unsupported = bool(_UNSUPPORTED.search(refusal.said))
    for name in sorted(request.sent_settings, key=lambda name: name != refusal.parameter):
        spellings = _spellings(name, request)
        if not any(_is_blamed(spelling, refusal, loosely=name in _TUNING) for spelling in spellings):
            continue
        if name in TOKEN_LIMITS and is_unsupported and request.api == "chat":
            [other] = set(TOKEN_LIMITS) - {spellings[0]}
            yield Remedy("renamed the token limit", partial(replace, limit_name=other))
        if is_unsupported or name in _TUNING:
            yield _leaving_out(name, refusal, request)


def _leaving_out(name: str, refusal: RequestRefused, request: Request) -> Remedy:
    is_about_value = "value" in refusal.said or not _UNSUPPORTED.search(refusal.said)
    only_value = request.sent_settings[name] if is_about_value else None
    return Remedy(
        f"left out the setting {name}",
        partial(_without_setting, name, only_value),
        lasting="context" not in refusal.said,  # A limit that overflows one prompt's context may fit the next.
        loses_something=name in request.settings,
    )


def _spellings(name: str, request: Request) -> list[str]:
    """What the server may call a setting."""
    if request.api == "responses":
        path = WIRE_NAMES.get(name, name)
        return [path, path.partition(".")[0], name, _NICKNAMES.get(name, name)]
    if request.limit_name and name in TOKEN_LIMITS:
        return [request.limit_name]
    return [name, _NICKNAMES.get(name, name)]


def _is_blamed(name: str, refusal: RequestRefused, *, loosely: bool) -> bool:
    """Unless `loosely`, a name that is a plain word counts only where it is quoted or follows a colon."""
    if refusal.parameter == name:
        return True
    pattern = re.escape(name).replace("_", "_?")  # Gemini's messages are in camel case.
    if loosely or "_" in name:
        return bool(re.search(rf"(?<![\w/]){pattern}(?![\w/])", refusal.said, re.IGNORECASE))
    return not refusal.parameter and bool(re.search(rf"""(['"`]){pattern}\1|: {pattern}$""", refusal.said))


def _without_tuning(request: Request) -> Request:
    """For a refusal that names nothing. A limit on tokens is also one on cost, so it stays."""
    tuning = (request.settings.keys() & _TUNING) - {*TOKEN_LIMITS, "max_output_tokens"}
    return replace(request, settings=request.settings | dict.fromkeys(tuning))


def _without_setting(name: str, only_value: Any, request: Request) -> Request:
    if only_value is not None and request.sent_settings.get(name) != only_value:
        return request
    return replace(request, settings=request.settings | {name: None})


def _for_messages(refusal: RequestRefused) -> Iterator[Remedy]:
    for pattern, description, change in _MESSAGE_REMEDIES:
        if re.search(pattern, refusal.said, re.IGNORECASE):
            yield Remedy(description, partial(_with_messages, change), lasting=change is not _without_items)
    # A file that the server cannot read would otherwise fail every later turn, whatever words it finds for that.
    is_about_images = bool(re.search("image|vision|multimodal", refusal.said, re.IGNORECASE))
    # One damaged file must not keep all later ones from the model.
    takes_none = bool(re.search("image input|not support |only supported by", refusal.said, re.IGNORECASE))
    if is_about_images or refusal.status in (400, 413, 415, 422):
        likeliest_first = ("image_url", "file") if is_about_images else ("file", "image_url")
        for kind in likeliest_first:
            change = partial(_without_files, kind)
            description = f"left out the {'documents' if kind == 'file' else 'images'} in tools' results"
            lasting = takes_none and is_about_images == (kind == "image_url")
            yield Remedy(description, partial(_with_messages, change), lasting, loses_something=True)


def _with_messages(change: Callable[[list[Json]], list[Json]], request: Request) -> Request:
    return replace(request, messages=change(request.messages))


def _without(names: tuple[str, ...], holder: Json) -> Json:
    return {name: value for name, value in holder.items() if name not in names}


def _with_empty_reasoning(messages: list[Json]) -> list[Json]:
    return [{"reasoning_content": ""} | message if message.get("tool_calls") else message for message in messages]


def _without_reasoning(messages: list[Json]) -> list[Json]:
    return [_without(("reasoning_content", "reasoning", "reasoning_details", "provider_data"), m) for m in messages]


def _without_items(messages: list[Json]) -> list[Json]:
    return [_without(("provider_data",), message) for message in messages]


def _with_calls(change: Callable[[Json], Json], message: Json) -> Json:
    if not message.get("tool_calls"):
        return message
    return message | {"tool_calls": [change(call) for call in message["tool_calls"]]}


def _without_signatures(messages: list[Json]) -> list[Json]:
    return [_with_calls(partial(_without, ("extra_content",)), message) for message in messages]


def _with_short_ids(messages: list[Json]) -> list[Json]:
    def shorten(key: str, holder: Json) -> Json:
        if key not in holder or re.fullmatch("[A-Za-z0-9]{9}", holder[key]):
            return holder
        return holder | {key: hashlib.sha256(holder[key].encode(errors="replace")).hexdigest()[:9]}

    return [shorten("tool_call_id", _with_calls(partial(shorten, "id"), message)) for message in messages]


def _with_answers_after_results(messages: list[Json]) -> list[Json]:
    filled: list[Json] = []
    for message in messages:
        if filled and (filled[-1].get("role"), message.get("role")) == ("tool", "user"):
            filled.append({"role": "assistant", "content": "(Interrupted.)"})
        filled.append(message)
    return filled


def _without_files(kind: str, messages: list[Json]) -> list[Json]:
    note = {"type": "text", "text": "(The file itself cannot be shown to you.)"}
    changed = []
    for message in messages:
        parts = parts_of(message.get("content"))
        if message.get("role") == "tool" and any(part.get("type") == kind for part in parts):
            message = message | {"content": [note if part.get("type") == kind else part for part in parts]}
        changed.append(message)
    return changed


# Mostly for a conversation that began with another model, or under another key.
_MESSAGE_REMEDIES: list[tuple[str, str, Callable[[list[Json]], list[Json]]]] = [
    (
        r"missing \W?reasoning_content|reasoning_content.*(missing|passed back)",
        "added reasoning",
        _with_empty_reasoning,
    ),
    (
        rf"^(?=.*(reasoning_(content|details)|messages.*reasoning\b)).*({_UNSUPPORTED.pattern})",
        "left out earlier reasoning",
        _without_reasoning,
    ),
    (r"encrypted.content|item with id|\bitem '|invalid \W?signature", "left out reasoning items", _without_items),
    (r"extra_content", "left out the signatures of calls", _without_signatures),
    (r"(call.id|tool_(calls|use)\S*\.id).*(length|too long|pattern)", "shortened the ids of calls", _with_short_ids),
    (r"after role 'tool'|must alternate", "marked interrupted turns", _with_answers_after_results),
]
