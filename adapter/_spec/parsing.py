"""Bytes to JSON values, whether they hold JSON or YAML."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import fast_yaml
from pydantic_core import PydanticSerializationError, from_json, to_json

from adapter.errors import LimitExceeded, PluginImportError
from adapter.limits import PARSER_DEPTH, Limits

_OUTSIDE_REFERENCE = re.compile(rb'"\$ref"\s*:\s*"[^#]')
_LINE = re.compile(r",? at line (\d+),? column \d+")
# UTF-8 that was read as Latin-1 and encoded again. Real text has no C1 controls, and no symbol after Â or Ã.
_TWICE_ENCODED = re.compile(
    "[\xc2\xc3][\x80-\xbf]|(?=.{1,3}?[\x80-\x9f])(?:[\xc4-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})"
)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
# As in text copied from a web page. Before a key it would silently become part of the key.
_NO_BREAK_SPACE = re.compile(r"^\xa0[ \xa0]*+[\w/$-]++:|^[\w/$-]++:\xa0", re.MULTILINE)
_WRAPPINGS = {
    "`": "it starts with a Markdown fence: remove that",
    "/": "it starts with a comment, which JSON cannot have",
}
_SURROGATE_ESCAPES = re.compile(r"\\\\|((?:\\u[dD][89a-fA-F][0-9a-fA-F]{2})+)")


class Parsed(NamedTuple):
    value: Any
    refers_outside: bool
    """Some `$ref` may name another document."""
    repairs: tuple[str, ...] = ()


def parse(content: bytes, source: str, limits: Limits) -> Parsed:
    """Read a document. Raises `PluginImportError` with the line, or `LimitExceeded`."""
    with paused_collector():
        try:
            parsed = _from_json(content)
        except ValueError:
            parsed = _from_text(content, source, limits)
    if limits.max_depth < PARSER_DEPTH and _nests_past(parsed.value, limits.max_depth):
        raise _too_deep(source, limits)
    return parsed


@contextmanager
def paused_collector() -> Iterator[None]:
    """Building many containers triggers collections that find nothing, and cost as much as the work itself."""
    was_on = gc.isenabled()
    if was_on:  # Or another thread's pause could end in between, and this one would never be undone.
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def without_surrogates(text: str) -> str:
    """JSON or YAML in which each escaped pair is its character, and each lone half is U+FFFD."""
    return _SURROGATE_ESCAPES.sub(_join_surrogates, text)


def _from_json(content: bytes, repairs: tuple[str, ...] = ()) -> Parsed:
    return Parsed(from_json(content, allow_inf_nan=False), bool(_OUTSIDE_REFERENCE.search(content)), repairs)


def _from_text(content: bytes, source: str, limits: Limits) -> Parsed:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PluginImportError(source, "it is not UTF-8 text: save it as UTF-8", line=line) from error
    start = text.lstrip()[:1]
    if start in ("", "<"):
        cause = "it is a web page or XML, not JSON or YAML: does the address need a login?" if start else "it is empty"
        raise PluginImportError(source, cause)
    if start != "{" and "\xa0" in text and (spaced := _NO_BREAK_SPACE.search(text)):
        line = text.count("\n", 0, spaced.start()) + 1
        raise PluginImportError(source, "it has a no-break space where YAML needs a plain one", line=line)
    readers = (str.encode, _yaml_as_json) if start in "{[" else (_yaml_as_json,)
    failures: list[Exception] = []
    for candidate, repairs in _readings(text):
        for read in readers:
            try:
                return _from_json(read(candidate), repairs)
            except (ValueError, PydanticSerializationError) as error:
                _raise_if_past_limit(error, source, limits)
                failures.append(error)
    failure = failures[-len(readers)]
    place = _LINE.search(str(failure))
    reason = _LINE.sub("", str(failure)).removeprefix("YAML parse error: ").removeprefix("YAML syntax error: ")
    cause = _WRAPPINGS.get(start) or f"it is not valid {'JSON' if start in '{[' else 'YAML'}: {reason}"
    raise PluginImportError(source, cause, line=int(place[1]) if place else None) from failure


def _readings(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The text as it is; then, if it has any, without the characters that the parsers refuse."""
    yield text, ()
    mended = _CONTROLS.sub("", _TWICE_ENCODED.sub(_decode_again, text))
    mended = without_surrogates(mended)
    if mended != text:
        yield mended, ("mended_encoding",)


def _decode_again(match: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return match[0].encode("latin-1").decode()
    return match[0]


def _join_surrogates(match: re.Match[str]) -> str:
    return bytes.fromhex(match[1].replace("\\u", "")).decode("utf-16-be", "replace") if match[1] else match[0]


def _yaml_as_json(text: str) -> bytes:
    # Going through JSON makes strings of keys such as `200:`, and gives each alias a node of its own.
    try:
        value = fast_yaml.safe_load(text)
    except ValueError as error:
        if "invalid indentation" not in str(error) or (laid_out := _laid_out_again(text)) is None:
            raise
        value = fast_yaml.safe_load(laid_out)
    return to_json(value, inf_nan_mode="null")


def _laid_out_again(text: str) -> str | None:
    """Most tools let brackets and quotes run on without indentation, so authors do it. No alias is expanded here."""
    import yaml

    def events() -> Iterator[Any]:
        depth = 0
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > PARSER_DEPTH:
                raise ValueError("depth exceeded")
            if isinstance(event, yaml.CollectionStartEvent):
                event.flow_style = False
            yield event

    with suppress(yaml.YAMLError):
        return str(yaml.emit(events(), Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), allow_unicode=True))
    return None


def _raise_if_past_limit(error: Exception, source: str, limits: Limits) -> None:
    said = str(error)
    if "alias expansion" in said:
        what = f"The YAML aliases in {source} expand past what the parser allows"
        raise LimitExceeded(what, "max_document_bytes", limits.max_document_bytes) from error
    if "recursion limit" in said or "depth exceeded" in said or ("resource limit" in said and "depth" in said):
        raise _too_deep(source, limits) from error


def _too_deep(source: str, limits: Limits) -> LimitExceeded:
    return LimitExceeded(f"{source} is nested too deeply", "max_depth", limits.max_depth)


def _nests_past(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        members = (node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list))
        level = [member for group in members for member in group if isinstance(member, dict | list)]
    return bool(level)
