"""Reading and changing the query of a URL or a request target.

A pair is `name=value` as it is written in the URL. Pairs that are not changed keep their spelling and their order,
since a server may have signed them.
"""

from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote_plus


def pair(name: str, value: str) -> str:
    """A plain name and value, escaped."""
    return f"{quote(name, safe='')}={quote(value, safe='')}"


def name_of(written: str) -> str:
    """A pair's name, unescaped."""
    return unquote_plus(written.partition("=")[0])


def value_of(written: str) -> str:
    """A pair's value, unescaped."""
    return unquote_plus(written.partition("=")[2])


def path_of(url: str) -> str:
    """All that stands before the query."""
    return url.partition("#")[0].partition("?")[0]


def split(query: str) -> list[str]:
    """The pairs of a bare query, or of a form."""
    return [written for written in query.split("&") if written]


def pairs_of(url: str) -> list[str]:
    """The pairs of a URL or a target."""
    return split(url.partition("#")[0].partition("?")[2])


def values_of(url: str) -> dict[str, str]:
    """The query's plain values by their names. Of a name that is repeated, the last counts."""
    return {name_of(written): value_of(written) for written in pairs_of(url)}


def with_pairs(url: str, pairs: Iterable[str]) -> str:
    """The URL with these pairs as its whole query."""
    query = "&".join(pairs)
    return f"{path_of(url)}?{query}" if query else path_of(url)


def appended(url: str, pairs: Iterable[str]) -> str:
    """The URL with these pairs after its own."""
    return with_pairs(url, [*pairs_of(url), *pairs])


def without(url: str, names: Iterable[str]) -> str:
    """The URL without any pair that has one of these plain names."""
    unwanted = set(names)
    return with_pairs(url, [written for written in pairs_of(url) if name_of(written) not in unwanted])


def with_values(url: str, values: Mapping[str, str]) -> str:
    """The URL with these plain values, in place of any that it has under the same names."""
    return appended(without(url, values), [pair(name, value) for name, value in values.items()])


def missing_from(url: str, pairs: Iterable[str]) -> list[str]:
    """Those of the pairs whose names the URL does not have."""
    present = values_of(url)
    return [written for written in pairs if name_of(written) not in present]
