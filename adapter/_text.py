"""Text from strangers, made fit to encode or to show."""

import re


def well_formed(text: str) -> str:
    """Text that UTF-8 can hold: half a surrogate pair becomes a question mark."""
    return text.encode(errors="replace").decode()


def visible(line: str) -> str:
    """A line in which each character that cannot be seen, or that could hide others, is spelled as its escape."""
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def shortened(text: str, length: int) -> str:
    """Text of at most `length` characters, which ends in an ellipsis if it was cut."""
    if len(text) <= length:
        return text
    return text[: max(length - 1, 0)].rstrip() + "…"


def variable_name(name: str) -> str:
    """An environment variable's name for a message, unless it may be a secret that was given in its place."""
    if len(name) < 40 and re.fullmatch(r"[A-Z]+\d?(_[A-Z0-9]+)*", name):
        return name
    return "that you named"
