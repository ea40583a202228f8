"""Text as Python source in which it stays text. Nothing from a description enters a module but through here."""

import re
import textwrap

from adapter._text import visible

_DOCTEST_PROMPT = re.compile(r"^(\s*)>>>", re.MULTILINE)


def literal(value: str | int | bool) -> str:
    written = repr(value)
    return f'"{written[1:-1]}"' if written[0] == "'" and '"' not in written else written


def docstring(text: str, indent: str) -> list[str]:
    """The lines of a docstring, or none for no text.

    `indent` must not be empty: mypy obeys a line that starts with `# mypy:` even inside a string.
    """
    lines = [_escaped(line.rstrip()) for line in _DOCTEST_PROMPT.sub(r"\1> > >", text.strip()).splitlines()]
    if len(lines) == 1:
        return [f'{indent}"""{lines[0]}"""']
    return textwrap.indent("\n".join([f'"""{lines[0]}', *lines[1:], '"""']), indent).split("\n") if lines else []


def _escaped(line: str) -> str:
    line = re.sub(r'"(?="|$)', r'\\"', line.replace("\\", "\\\\"))
    return visible(line)
