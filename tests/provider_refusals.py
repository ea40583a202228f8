"""What providers refuse in a request, in their own words where those are known."""

import json
import re
from itertools import pairwise
from typing import NamedTuple

from benchmarks import provider_rules

MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal", "annotations", "audio"}
REASONING_KEYS = {"reasoning_content", "reasoning", "reasoning_details"}
RESPONSES_KEYS = {"model", "input", "instructions", "tools", "tool_choice", "stream", "store", "include", "text"}
RESPONSES_KEYS |= {"max_output_tokens", "reasoning", "temperature", "top_p", "parallel_tool_calls", "metadata"}


class Refusal(NamedTuple):
    message: str
    param: str | None = None
    status: int = 400

    def body(self, provider):
        if provider == "openrouter":
            raw = json.dumps({"error": {"message": self.message}})
            return {"error": {"message": "Provider returned error", "code": self.status, "metadata": {"raw": raw}}}
        return {"error": {"message": self.message, "param": self.param, "type": "invalid_request_error"}}


def sealed(model):
    """Encrypted reasoning, which only the model that made it can read."""
    return f"sealed by {model}"


def reasoning_details(model):
    return [{"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": sealed(model)}]


def refusal(provider, path, request):
    """The first rule that the request breaks, or None."""
    rules = next((rules for part, rules in _BY_PATH.items() if part in path), ())
    return next((found for rule in rules for found in rule(request, provider)), None)


def _embeddings(request, provider):
    if len(request["input"]) > 100:
        yield Refusal("BatchEmbedContentsRequest.requests: at most 100 requests can be in one batch")


def _definitions(definitions, provider):
    names = [definition.get("function", definition)["name"] for definition in definitions]
    if len(set(names)) < len(names):
        yield Refusal("Tool names must be unique", "tools")
    if sum(not definition.get("defer_loading") for definition in definitions) > 128:
        yield Refusal("Invalid 'tools': array too long. Expected an array with maximum length 128", "tools")
    for name, definition in zip(names, definitions, strict=True):
        for fault in _schema_faults(definition.get("function", definition), provider):
            yield Refusal(f"Invalid schema for function '{name}': {fault}", "tools[0].parameters")


def _schema_faults(function, provider):
    keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
    schema = next(function[key] for key in keys if key in function)
    yield from provider_rules.faults_anywhere(schema)
    if function.get("strict"):
        yield from provider_rules.faults_in_strict(schema)
    if provider == "llama.cpp":
        yield from provider_rules.faults_for_llama_cpp(schema)
    if provider == "gemini":
        yield from provider_rules.faults_for_gemini(schema)


def _unanswered(made, answered):
    if sorted(made) != sorted(answered):
        yield Refusal(f"the calls {sorted(made)} have the results {sorted(answered)}")


def _chat_completions(request, provider):
    messages = request["messages"]
    yield from _definitions(request.get("tools", ()), provider)
    if any(one["role"] == other["role"] == "user" for one, other in pairwise(messages)):
        yield Refusal("Conversation roles must alternate user/assistant/user/assistant/...")
    known = MESSAGE_KEYS | {"function_call"} | (set() if provider in ("openai", "mistral") else REASONING_KEYS)
    for place, message in enumerate(messages):
        for key in message.keys() - known:
            yield Refusal(f"Unknown parameter: 'messages[{place}].{key}'.", f"messages[{place}].{key}")
        if message["role"] == "tool" and _part_types(message) - {"text"}:
            yield Refusal("Image URLs are only allowed for messages with role 'user'", f"messages[{place}]")
    yield from _results_follow_calls(messages)


def _part_types(message):
    return {part["type"] for part in message["content"]} if isinstance(message.get("content"), list) else set()


def _results_follow_calls(messages):
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                yield Refusal(f"the tool message {message.get('tool_call_id')} answers no call")
            waiting.discard(message.get("tool_call_id"))
        elif waiting:
            break
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or ()}
    if waiting:
        yield Refusal(f"the calls {sorted(waiting)} have no tool message")


def _openai_chat(request, provider):
    if provider != "openai":
        return
    if request.get("tools") and request.get("reasoning_effort") != "none":
        said = "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
        yield Refusal(said + "To use function tools, use /v1/responses.", "reasoning_effort")
    if "max_tokens" in request:
        said = "Unsupported parameter: 'max_tokens' is not supported with this model. "
        yield Refusal(said + "Use 'max_completion_tokens' instead.", "max_tokens")
    if request.get("temperature", 1) != 1:
        said = f"Unsupported value: 'temperature' does not support {request['temperature']} with this model. "
        yield Refusal(said + "Only the default (1) value is supported.", "temperature")
    yield from _unsupported(request, {"top_p", "stop", "presence_penalty", "frequency_penalty"})


def _unsupported(request, names):
    for name in sorted(names & request.keys()):
        yield Refusal(f"Unsupported parameter: '{name}' is not supported with this model.", name)


def _openrouter(request, provider):
    for message in request["messages"] if provider == "openrouter" else ():
        details = message.get("reasoning_details")
        if details not in (None, reasoning_details(request["model"])):
            yield Refusal("Corrupted thought signature")
    if provider == "openrouter" and request["messages"][-1]["role"] == "tool":
        calling = [message for message in request["messages"] if message.get("tool_calls")][-1]
        if "reasoning_details" not in calling:
            yield Refusal("Function call is missing a thought_signature in functionCall parts")


def _llama_cpp(request, provider):
    if provider == "llama.cpp" and any(_part_types(message) - {"text"} for message in request["messages"]):
        yield Refusal("image input is not supported - hint: you may need to provide the mmproj", status=500)


def _mistral(request, provider):
    if provider != "mistral":
        return
    if "stream_options" in request:
        yield Refusal("[{'type': 'extra_forbidden', 'loc': ['body', 'stream_options']}]", status=422)
    for one, other in pairwise(request["messages"]):
        if (one["role"], other["role"]) == ("tool", "user"):
            yield Refusal("Unexpected role 'user' after role 'tool'")
        if other["role"] == "tool" and not re.fullmatch("[A-Za-z0-9]{9}", other["tool_call_id"]):
            yield Refusal(f"Tool call id was {other['tool_call_id']} but must be a-z, A-Z, 0-9, with a length of 9.")


def _responses(request, provider):
    for name in sorted(request.keys() - RESPONSES_KEYS):
        yield Refusal(f"Unknown parameter: '{name}'.", name)
    if provider == "openai":
        yield from _unsupported(request, {"temperature", "top_p"})
    if request.get("max_output_tokens", 16) < 16:
        yield Refusal("Invalid 'max_output_tokens': integer below minimum value.", "max_output_tokens")
    tools = request.get("tools", ())
    functions = [tool for tool in tools if tool["type"] == "function"]
    if any("name" not in tool for tool in functions):
        yield Refusal("Missing required parameter: 'tools[0].name'.", "tools[0].name")
    if any(tool.get("defer_loading") for tool in tools) and len(functions) == len(tools):
        yield Refusal("Deferred tools require tools.tool_search.", "tools")
    yield from _definitions(functions, provider)
    if isinstance(request["input"], list):
        yield from _input_items(request)


def _input_items(request):
    items = request["input"]
    ids = {item.get("id") for item in items}
    for item, following in pairwise([*items, {}]):
        kind, _, number = item.get("id", "").partition("_")
        if kind in ("fc", "msg") and f"rs_{number.partition('_')[0]}" not in ids:
            yield Refusal(f"Item '{item['id']}' was provided without its required 'reasoning' item.", "input")
        if item.get("type") == "reasoning":
            yield from _reasoning_item(item, following, request)
        if item.get("role") == following.get("role") == "user":
            yield Refusal("Conversation roles must alternate user/assistant/user/assistant/...")
        for key in item.keys() & (REASONING_KEYS | {"tool_calls", "provider_data", "extra_content"}):
            yield Refusal(f"Unknown parameter: 'input[0].{key}'.", f"input[0].{key}")
    made = [item["call_id"] for item in items if item.get("type") == "function_call"]
    yield from _unanswered(made, [item["call_id"] for item in items if item.get("type") == "function_call_output"])


def _reasoning_item(item, following, request):
    if not following.get("id"):
        yield Refusal(f"Item '{item['id']}' was provided without its required following item.", "input")
    if item.get("encrypted_content") not in (None, sealed(request["model"])):
        yield Refusal(f"The encrypted content for item {item['id']} could not be verified.")
    if request.get("store") is False and not item.get("encrypted_content"):
        yield Refusal(f"Item with id '{item['id']}' not found. Items are not persisted.", "input", 404)


def _anthropic(request, provider):
    tools = request.get("tools", ())
    if tools and all(tool.get("defer_loading") for tool in tools):
        yield Refusal("At least one tool must have defer_loading=false. All tools cannot be deferred.")
    yield from _definitions([tool for tool in tools if "input_schema" in tool], provider)
    for one, other in pairwise([{}, *request["messages"], {}]):
        made = [block["id"] for block in _blocks(one, "tool_use")]
        yield from _unanswered(made, [block["tool_use_id"] for block in _blocks(other, "tool_result")])


def _blocks(message, kind):
    blocks = message["content"] if isinstance(message.get("content"), list) else ()
    return [block for block in blocks if block["type"] == kind]


def _gemini(request, provider):
    declared = [function for tool in request.get("tools", ()) for function in tool["functionDeclarations"]]
    yield from _definitions(declared, "gemini")
    for one, other in pairwise([{"parts": []}, *request["contents"], {"parts": []}]):
        calling = [part for part in one["parts"] if "functionCall" in part]
        if calling and "thoughtSignature" not in calling[0]:
            yield Refusal("Function call is missing a thought_signature in functionCall parts")
        answered = [part["functionResponse"]["name"] for part in other["parts"] if "functionResponse" in part]
        yield from _unanswered([part["functionCall"]["name"] for part in calling], answered)


def _interactions(request, provider):
    tools = request.get("tools", ())
    for tool in tools:
        for key in tool.keys() - {"type", "name", "description", "parameters"}:
            yield Refusal(f"Unknown parameter '{key}' at 'tools[0]'")
    yield from _definitions(tools, "gemini")
    if isinstance(request["input"], list) and "previous_interaction_id" not in request:
        made = [step["id"] for step in request["input"] if step["type"] == "function_call"]
        answered = [step["call_id"] for step in request["input"] if step["type"] == "function_result"]
        yield from _unanswered(made, answered)


_BY_PATH = {
    "/embeddings": [_embeddings],
    "/chat/completions": [_chat_completions, _openai_chat, _openrouter, _llama_cpp, _mistral],
    "/responses": [_responses],
    "/v1/messages": [_anthropic],
    ":generateContent": [_gemini],
    "/interactions": [_interactions],
}
