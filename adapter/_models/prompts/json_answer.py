"""Ask a model for JSON, find it among stray text, and allow one repair."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from adapter._flow import Flow
from adapter._models.chat_model import ChatModel, Messages
from adapter._tools.function_tool import faults_of
from adapter.errors import ArgumentError, ModelError

T = TypeVar("T")

_OPENING = re.compile(r"[{\[]")
_DECODER = json.JSONDecoder(strict=False)


def json_answer_flow(model: ChatModel, messages: Messages, read: Callable[[Any], T]) -> Flow[T]:
    """What `read` makes of the answer's JSON. Where it raises ValueError or ArgumentError, the model is told why."""
    for _ in range(2):
        answer = yield from model._complete_flow(messages)
        try:
            if answer.cut_off:
                raise ValueError(answer._why_cut_off)
            return read(find_json(answer.text))
        except ValidationError as error:
            fault = "; ".join(faults_of(error))
        except ArgumentError as error:
            fault = "; ".join(error.faults)
        except ValueError as error:
            fault = str(error)
        repair = f"That cannot be used: {fault}. Answer again with the corrected JSON alone."
        said = [{"role": "assistant", "content": answer.text}] if answer.text else []
        messages = [*messages, *said, {"role": "user", "content": repair}]
    raise ModelError(f"The model {model.name} twice gave an answer that cannot be used: {fault}")


def find_json(text: str) -> Any:
    """The longest JSON object or array in `text`, after any reasoning."""
    if not text.lstrip().startswith(("{", "[")):
        text = text.rpartition("</think>")[2]
    found = max(_values(text), default=None)
    if found is None:
        raise ValueError("it holds no valid JSON")
    return found[2]


def _values(text: str) -> Iterator[tuple[int, int, Any]]:
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
            yield position - opening.start(), position, value
        except json.JSONDecodeError as error:
            # A piece of a broken answer must not pass for the whole.
            if error.pos > opening.end() and '"' in text[opening.end() : error.pos]:
                return
            position = opening.end()
        except RecursionError:
            return
