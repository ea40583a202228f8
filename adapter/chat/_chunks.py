"""How long a text is for a model, and where to cut it."""

import re
from collections.abc import Iterator

# Tokenizers differ. Three bytes of UTF-8 are about one token of Chinese or JSON, and less than one of English.
_BYTES_PER_TOKEN = 3

# From the best place to cut to the worst. Each matches up to the last such place.
_BREAKS = [re.compile(rf".*{place}", re.DOTALL) for place in (r"\n", r"(?:[。！？；]|[.!?;]\s)", r"[\s，、,]")]


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer."""
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def split(text: str, max_tokens: int) -> Iterator[str]:
    """Chunks that join to `text`, each ending at a line, a sentence or a word where its second half has one."""
    size, start = max_tokens * _BYTES_PER_TOKEN, 0
    while start < len(text):
        fitting = text[start : start + size].encode(errors="replace")[:size].decode(errors="ignore")
        end = start + max(len(fitting), 1)
        if end < len(text):
            places = (pattern.match(text, (start + end) // 2, end) for pattern in _BREAKS)
            end = next((place.end() for place in places if place), end)
        yield text[start:end]
        start = end
