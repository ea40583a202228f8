"""A scripted answer in the shape of each provider's API."""

import json
import re

from tests.provider_refusals import reasoning_details, sealed

OLLAMA_CONTEXT = 4096


class Reply:
    """`answer` is the `Say` for the server's request with this `number`."""

    def __init__(self, answer, number, request, provider):
        self.answer, self.number, self.request, self.provider = answer, number, request, provider
        self.calls = [(f"call_{number}_{index}", name, given) for index, (name, given) in enumerate(answer.calls)]
        self.read, self.written, self.reasoned = (*answer.usage, 0)[:3]
        if provider == "ollama":
            self.read = min(len(json.dumps([request["messages"], request.get("tools")])) // 3, OLLAMA_CONTEXT)

    def whole(self, path):
        if "/responses" in path:
            return self._response()
        if "/v1/messages" in path:
            return self._anthropic()
        if ":generateContent" in path:
            return self._gemini()
        if "/interactions" in path:
            return self._interaction()
        choice = {"index": 0, "message": self._message(), "finish_reason": self._finish_reason()}
        return self._envelope("chat.completion", [choice]) | {"usage": self._usage()}

    def events(self, path):
        """The events that carry the answer, and those that end the stream."""
        if "/responses" in path:
            response = self._response()
            return list(_response_events(response)), [{"type": f"response.{response['status']}", "response": response}]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in _deltas(self._message())]
        choices.append({"index": 0, "delta": {}, "finish_reason": self._finish_reason()})
        chunks = [self._envelope("chat.completion.chunk", [choice]) for choice in choices]
        ending = [chunks.pop()]
        if self.request.get("stream_options", {}).get("include_usage"):
            ending.append(self._envelope("chat.completion.chunk", []) | {"usage": self._usage()})
        return chunks, ending

    def _message(self):
        message = {"role": "assistant", "content": self.answer.text or None}
        if self.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(given)}}
                for id, name, given in self.calls
            ]
        if self.provider == "openrouter" and self.calls:
            message |= {"reasoning": "Let me see.", "reasoning_details": reasoning_details(self.request["model"])}
        return message

    def _finish_reason(self):
        return self.answer.finish_reason or ("tool_calls" if self.calls else "stop")

    def _envelope(self, kind, choices):
        envelope = {"id": "scripted", "object": kind, "created": 0, "model": "scripted", "choices": choices}
        return envelope | {"system_fingerprint": "fp_ollama" if self.provider == "ollama" else None}

    def _usage(self):
        counts = {"prompt_tokens": self.read, "completion_tokens": self.written}
        details = {"completion_tokens_details": {"reasoning_tokens": self.reasoned}}
        return counts | details | {"total_tokens": self.read + self.written}

    def _response(self):
        output = [{"type": "reasoning", "id": f"rs_{self.number}", "summary": []}]
        if "reasoning.encrypted_content" in self.request.get("include", ()):
            output[0]["encrypted_content"] = sealed(self.request["model"])
        if self.answer.text:
            content = [{"type": "output_text", "text": self.answer.text, "annotations": []}]
            message = {"type": "message", "role": "assistant", "status": "completed", "content": content}
            output.append(message | {"id": f"msg_{self.number}"})
        for index, (id, name, given) in enumerate(self.calls):
            call = {"type": "function_call", "call_id": id, "name": name, "arguments": _as_text(given)}
            output.append(call | {"id": f"fc_{self.number}_{index}", "status": "completed"})
        usage = {"input_tokens": self.read, "output_tokens": self.written}
        usage["output_tokens_details"] = {"reasoning_tokens": self.reasoned}
        response = {"id": "resp", "object": "response", "status": "completed", "output": output, "usage": usage}
        if reason := {"length": "max_output_tokens", "content_filter": "content_filter"}.get(self.answer.finish_reason):
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return response

    def _anthropic(self):
        content = [{"type": "text", "text": self.answer.text}] if self.answer.text else []
        content += [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in self.calls]
        stop_reason = "tool_use" if self.calls else "end_turn"
        return {"id": "msg", "type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason}

    def _gemini(self):
        parts = [{"text": self.answer.text}] if self.answer.text else []
        for id, name, given in self.calls:
            parts.append({"functionCall": {"id": id, "name": name, "args": given}, "thoughtSignature": "c2ln"})
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}

    def _interaction(self):
        steps = [{"type": "thought", "signature": "c2ln"}]
        if self.answer.text:
            steps.append({"type": "model_output", "content": [{"type": "text", "text": self.answer.text}]})
        steps += [
            {"type": "function_call", "id": id, "name": name, "arguments": given} for id, name, given in self.calls
        ]
        return {"id": "interaction", "status": "requires_action" if self.calls else "completed", "steps": steps}


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _words(text):
    return re.findall(r"\s*\S{1,12}|\s+", text or "")


def _deltas(message):
    """Text a word at a time, and each call's arguments in pieces, as OpenAI sends them."""
    for detail in message.get("reasoning_details", ()):
        block = {"type": detail["type"], "index": detail["index"]}
        for word in _words(detail["text"]):
            yield {"reasoning": word, "reasoning_details": [block | {"text": word}]}
        yield {"reasoning_details": [block | {"signature": detail["signature"]}]}
    for word in _words(message["content"]):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
        for piece in re.findall(r"(?s).{1,8}", call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _response_events(response):
    for index, item in enumerate(response["output"]):
        begun = {key: item[key] for key in ("type", "id")}
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        for part in item.get("content", ()):
            for word in _words(part["text"]):
                yield {"type": "response.output_text.delta", "output_index": index, "delta": word}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
