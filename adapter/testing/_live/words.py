"""Names of operations, paths and fields, in forms that can be compared."""

import re
from functools import lru_cache

from adapter._planning.words import spaced

ID_WORDS = ("id", "uuid", "guid")
SECRET_WORDS = frozenset({"password", "secret", "token"})
_CACHED = 2**14


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=_CACHED)
def words(name: str) -> tuple[str, ...]:
    """`pageSize` and `page_size` as `page` and `size`."""
    return tuple(spaced(name).lower().split())


@lru_cache(maxsize=_CACHED)
def folded(name: str) -> str:
    """`pageSize` and `page_size` as `pagesize`."""
    return re.sub(r"[\W_]", "", name).lower()


@lru_cache(maxsize=_CACHED)
def stem(noun: str) -> str:
    """What a noun's singular and plural share: `entr` for `entry` and `entries`."""
    return re.sub(r"(?<=..)(ies|es|s|e|y)$", "", noun)


def is_form_of(name: str, stems: tuple[str, ...]) -> bool:
    """Whether a folded name is the singular or the plural of one of these."""
    endings = ("", "e", "y", "s", "es", "ies")
    return any(name.startswith(start) and name.removeprefix(start) in endings for start in stems)


def is_id_name(name: str) -> bool:
    """`id`, `ownerId` or `label_ids`."""
    return any(last.removesuffix("s") in ID_WORDS for last in words(name)[-1:])
