"""Bytes to JSON values, whether they hold JSON or YAML."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, from_json

from adapter._spec.problems import Problem, problem_for
from adapter._spec.text.repeated_paths import IN_JSON, with_repeats_joined, with_repeats_marked
from adapter._spec.text.yaml_text import yaml_as_json
from adapter.errors import LimitExceeded, PluginImportError
from adapter.limits import PARSER_DEPTH, Limits

# Larger JSON comes from a program, which cannot give a path twice, so it is spared the search.
_WRITTEN_BY_HAND = 2**20
_OUTSIDE_REFERENCE = re.compile(rb'\$ref"\s*:\s*"[^#]')
_LINE = re.compile(r",? at line (\d+),? column \d+")
# UTF-8 that was read as Latin-1 and encoded again. Real text has no C1 controls, and no symbol after Â or Ã.
_TWICE_ENCODED = re.compile(
    "[\xc2\xc3][\x80-\xbf]|(?=.{1,3}?[\x80-\x9f])(?:[\xc4-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})"
)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
# As in text copied from a web page. Before a key it would silently become part of the key.
_NO_BREAK_SPACE = re.compile(r"^\xa0[ \xa0]*+[\w/$-]++:|^[\w/$-]++:\xa0", re.MULTILINE)
_SURROGATE_ESCAPES = re.compile(r"\\\\|((?:\\u[dD][89a-fA-F][0-9a-fA-F]{2})+)")


class Parsed(NamedTuple):
    value: Any
    refers_outside: bool
    """Some `$ref` may name another document."""
    problems: tuple[Problem, ...] = ()
    """The repairs that its text needed."""


def parse(content: bytes, source: str, limits: Limits) -> Parsed:
    """Read a document. Raises `PluginImportError` with the line, or `LimitExceeded`."""
    try:
        parsed = _from_plain_json(content)
    except ValueError:
        parsed = _from_text(content, source, limits)
    if limits.max_depth < PARSER_DEPTH and _nests_past(parsed.value, limits.max_depth):
        raise _too_deep(source, limits)
    return parsed


def without_surrogates(text: str) -> str:
    """JSON or YAML in which each escaped pair is its character, and each lone half is U+FFFD."""
    return _SURROGATE_ESCAPES.sub(_join_surrogates, text)


def _from_plain_json(content: bytes) -> Parsed:
    if len(content) < _WRITTEN_BY_HAND and content.lstrip().startswith(b"{"):
        return _from_json(*_json_as_json(content.decode()))
    return _from_json(content)


def _from_json(content: bytes, problems: Iterable[Problem] = ()) -> Parsed:
    return Parsed(from_json(content, allow_inf_nan=False), bool(_OUTSIDE_REFERENCE.search(content)), tuple(problems))


def _from_text(content: bytes, source: str, limits: Limits) -> Parsed:
    text = _decoded(content, source)
    start = text.lstrip()[:1]
    _refuse_what_is_neither(text, start, source)
    readers = (_json_as_json, yaml_as_json) if start in "{[" else (yaml_as_json,)
    failures: list[Exception] = []
    for candidate, repairs in _readings(text):
        for read in readers:
            try:
                as_json, problems = read(candidate)
                return _from_json(as_json, repairs + problems)
            except (ValueError, PydanticSerializationError) as error:
                _raise_if_past_limit(error, source, limits)
                failures.append(error)
    failure = failures[-len(readers)]
    raise _not_valid(failure, start, source) from failure


def _json_as_json(text: str) -> tuple[bytes, list[Problem]]:
    if repeating := with_repeats_marked(text, IN_JSON):
        return with_repeats_joined(from_json(repeating, allow_inf_nan=False))
    return text.encode(), []


def _decoded(content: bytes, source: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PluginImportError(source, "it is not UTF-8 text: save it as UTF-8", line=line) from error


def _refuse_what_is_neither(text: str, start: str, source: str) -> None:
    """Some of these would pass as YAML, and mean something else."""
    if not start:
        raise PluginImportError(source, "it is empty")
    if start == "<":
        raise PluginImportError(source, "it is a web page or XML, not JSON or YAML: does the address need a login?")
    if start in "{[/" and (place := _comment_in_json(text)) is not None:
        raise PluginImportError(source, "it has a comment, which JSON cannot have", line=_line_at(text, place))
    if start != "{" and "\xa0" in text and (spaced := _NO_BREAK_SPACE.search(text)):
        cause = "it has a no-break space where YAML needs a plain one"
        raise PluginImportError(source, cause, line=_line_at(text, spaced.start()))


def _comment_in_json(text: str) -> int | None:
    """Where a comment is, if that is the first thing that keeps the text from being JSON."""
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith(("//", "/*"), error.pos):
            return error.pos
    except (ValueError, RecursionError):
        pass
    return None


def _line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _not_valid(failure: Exception, start: str, source: str) -> PluginImportError:
    place = _LINE.search(str(failure))
    if start == "`":
        cause = "it starts with a Markdown fence: remove that"
    else:
        reason = _LINE.sub("", str(failure)).removeprefix("YAML parse error: ").removeprefix("YAML syntax error: ")
        cause = f"it is not valid {'JSON' if start in '{[' else 'YAML'}: {reason}"
    return PluginImportError(source, cause, line=int(place[1]) if place else None)


def _readings(text: str) -> Iterator[tuple[str, list[Problem]]]:
    """The text as it is; then, if it has any, without the characters that the parsers refuse."""
    yield text, []
    mended = _CONTROLS.sub("", _TWICE_ENCODED.sub(_decode_again, text))
    mended = without_surrogates(mended)
    if mended != text:
        yield mended, [problem_for("mended_encoding")]


def _decode_again(match: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return match[0].encode("latin-1").decode()
    return match[0]


def _join_surrogates(match: re.Match[str]) -> str:
    return bytes.fromhex(match[1].replace("\\u", "")).decode("utf-16-be", "replace") if match[1] else match[0]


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
