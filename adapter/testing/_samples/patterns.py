"""Text that matches a regular expression, the same on every run."""

import string
from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

_PREFERRED = string.ascii_lowercase + "1234567890" + string.ascii_uppercase + "-_.~"
_MOST_REPEATS = 20_000


class _Steered(Random):
    """Makes rstr's choices: plain characters, and each repetition as near to `repeats` as the pattern allows."""

    def __init__(self, repeats: int, variant: int) -> None:
        super().__init__(0)
        self._repeats, self._variant, self._spent = repeats, variant, 0

    def randint(self, a: int, b: int) -> int:
        times = max(a, min(b, self._repeats))
        self._spent += times
        if self._spent > _MOST_REPEATS:
            raise OverflowError
        return times

    def choice(self, seq: Sequence[Any]) -> Any:  # type: ignore[override]
        options = seq
        if isinstance(seq[0], str):
            offered = set(seq)
            options = [character for character in _PREFERRED if character in offered] or sorted(offered)
        return options[self._variant % len(options)]


def matching(pattern: str, length: int, variant: int = 0) -> Iterator[str]:
    """Guesses, those near `length` first. rstr ignores lookarounds, so the caller checks each."""
    from rstr.xeger import Xeger

    for choice in (variant, variant + 1, variant + 27, variant + 37):
        for repeats in dict.fromkeys((length, length - 1, length - 2, length // 2, length // 3, 3, 2, 1, 0)):
            with suppress(OverflowError, LookupError, RecursionError, TypeError):
                yield Xeger(_Steered(repeats, choice), star_plus_limit=_MOST_REPEATS).xeger(pattern)
