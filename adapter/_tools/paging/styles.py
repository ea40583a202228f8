"""A statement of how an operation pages: the user's own, or one in the description's extensions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, get_args

from adapter._spec.document import Json, list_of, object_of, text_of
from adapter.errors import ArgumentError, did_you_mean

Style: TypeAlias = Literal["link", "url", "token", "page", "offset", "last_id", "none"]
EXTENSION = "x-adapter-paging"
HEADER = "header:"
_NEEDS = {
    "url": ("next",),
    "token": ("parameter", "next"),
    "page": ("parameter",),
    "offset": ("parameter",),
    "last_id": ("parameter",),
}
_LAST_ITEM = re.compile(r"(.*?)\[(?:-1:?|\(@\.?length ?- ?1\))\]\.(.+)")


@dataclass(frozen=True)
class Paging:
    """How an operation pages, for `tool.with_options(paging=...)`.

    A place in a reply is a dotted path, such as `"meta.next_cursor"`, or a header, such as `"header:X-Cursor"`.

    Raises:
        ArgumentError: The style is unknown, or lacks a setting that it needs.
    """

    style: Style | None = None
    """What leads to the next page: a `link` header, a `url` or a `token` in the reply, a `page` number, an `offset`,
    or the `last_id` of the page. `none` is a reply that is always whole. Left out, the style is worked out."""
    parameter: str | None = None
    """The argument that takes the token, number, offset or id. Dots reach inside an object: `"options.cursor"`."""
    next: str | None = None
    """The place of the URL or token in the reply. For `last_id`, the member of an item that is its id."""
    items: str | None = None
    """The place of the list in the reply. Left out, it is worked out."""
    first: int | None = None
    """The number of the first page, or the offset of the first item. Left out, it is worked out."""

    def __post_init__(self) -> None:
        faults = self._faults_of_style()
        for name in ("parameter", "next", "items"):
            if not isinstance(getattr(self, name), str | None):
                faults.append(f"{name} must be text")
        if not isinstance(self.first, int | None):
            faults.append("first must be a whole number")
        if faults:
            raise ArgumentError("Paging", faults)

    def _faults_of_style(self) -> list[str]:
        if self.style is None:
            return ["parameter and next need a style"] if self.parameter or self.next else []
        if self.style not in get_args(Style):
            return [f"the style {self.style!r} is not one of {', '.join(get_args(Style))}"]
        needed = _NEEDS.get(self.style, ())
        return [f"the style {self.style!r} needs {name}" for name in needed if not getattr(self, name)]


def as_paging(given: Any) -> Paging:
    """A `Paging`, a mapping of its settings, or False for none. Raises `ArgumentError`."""
    if isinstance(given, Paging):
        return given
    if given is False:
        return Paging("none")
    if not isinstance(given, Mapping):
        raise ArgumentError("Paging", [f"give a Paging, a mapping of its settings or False, not {given!r:.60}"])
    known = [field.name for field in fields(Paging)]
    if unknown := [str(name) for name in given if name not in known]:
        raise ArgumentError("Paging", [f"{name!r} is not a setting{did_you_mean(name, known)}" for name in unknown])
    return Paging(**given)


def stated_in(operation: Json) -> Paging | None:
    """What an Operation Object's extensions say. A vendor's that cannot be read says nothing.

    Raises:
        ArgumentError: Our own extension is wrong.
    """
    if EXTENSION in operation:
        try:
            return as_paging(operation[EXTENSION])
        except ArgumentError as error:
            raise ArgumentError(EXTENSION, error.faults) from None
    for name, read in _VENDORS.items():
        if stated := object_of(operation, name):
            try:
                return read(stated)
            except ArgumentError:
                continue
    return None


def _microsoft(stated: Json) -> Paging:
    link, items = text_of(stated, "nextLinkName"), text_of(stated, "itemName") or None
    return Paging("url", next=link, items=items) if link else Paging(items=items)


def _speakeasy(stated: Json) -> Paging:
    entries = [entry for entry in list_of(stated, "inputs") if isinstance(entry, dict)]
    inputs = {text_of(entry, "type"): text_of(entry, "name") for entry in entries}
    outputs = object_of(stated, "outputs")
    items, cursor = _place(outputs, "results"), _place(outputs, "nextCursor")
    if url := _place(outputs, "nextUrl"):
        return Paging("url", next=url, items=items)
    if cursor:
        return _by_cursor(inputs.get("cursor"), cursor, items)
    if "page" in inputs:
        return Paging("page", inputs["page"], items=items)
    return Paging("offset", inputs.get("offset"), items=items)


def _by_cursor(parameter: str | None, place: str, items: str | None) -> Paging:
    if in_last_item := _LAST_ITEM.fullmatch(place):
        return Paging("last_id", parameter, in_last_item[2], items or in_last_item[1] or None)
    return Paging("token", parameter, place, items)


def _fern(stated: Json) -> Paging:
    items = _place(stated, "results")
    if url := _place(stated, "next_uri") or _place(stated, "next_path"):
        return Paging("url", next=url, items=items)
    if "cursor" in stated:
        return Paging("token", _place(stated, "cursor"), _place(stated, "next_cursor"), items)
    # Fern calls a page number an offset too, so only the parameter's name tells them apart.
    parameter = _place(stated, "offset") or ""
    counts_items = re.search("offset|skip|start|from", parameter.rpartition(".")[2], re.IGNORECASE)
    return Paging("offset" if counts_items else "page", parameter, items=items)


def _place(stated: Json, key: str) -> str | None:
    """`$.a.b` or `$response.a.b` as `a.b`."""
    return re.sub(r"^\$(request|response)?\.?", "", text_of(stated, key)) or None


_VENDORS = {"x-ms-pageable": _microsoft, "x-speakeasy-pagination": _speakeasy, "x-fern-pagination": _fern}
