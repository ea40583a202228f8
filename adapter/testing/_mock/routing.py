"""Finding the operation that a request to the mock is for."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import httpx

from adapter._net import query
from adapter._net.urls import Origin, as_target, split_url
from adapter._spec.paths import PLACEHOLDER
from adapter._tools.http_tool import HttpTool
from adapter.errors import BlockedAddress
from adapter.testing._contract.contract import Contract

_AFTER_THE_FIXED_START = re.compile(r"[^\w/.-].*", re.DOTALL)


class Route:
    """One operation at its server. Raises `BlockedAddress` for one that has no usable server."""

    def __init__(self, tool: HttpTool) -> None:
        self.tool = tool
        self.origin, base = split_url(tool._api_client.base_url or tool._operation.server)
        self.base_path = query.path_of(base).rstrip("/")

    @cached_property
    def contract(self) -> Contract:
        return Contract(self.tool._operation)

    @cached_property
    def fixed_start(self) -> str:
        """What the path of every request for it starts with."""
        return as_target(self.base_path + _AFTER_THE_FIXED_START.sub("", "/" + self.tool.path.lstrip("/")).rstrip("/"))

    @cached_property
    def rank(self) -> tuple[Any, ...]:
        """Of two routes that match, the lower is meant: `/pets/mine` before `/pets/{id}`."""
        path, _, fixed_query = self._template.partition("?")
        steps = [(bool(PLACEHOLDER.fullmatch(step)), "{" in step) for step in path.split("/")]
        return -len(steps), steps, -len(PLACEHOLDER.sub("", path)), -len(fixed_query)

    def match(self, request: httpx.Request) -> dict[str, str] | None:
        """The path parameters, still percent-encoded, if the request is for this operation."""
        target = request.url.raw_path.decode()
        found = self._pattern.fullmatch(query.path_of(target))
        if found is None:
            return None
        values = dict(zip(PLACEHOLDER.findall(self._template), found.groups(), strict=False))
        in_query = self._match_query(target)
        if in_query is None:
            return None
        values |= in_query
        return {name: _unquoted(text) if self._is_quoted(name) else text for name, text in values.items()}

    def _match_query(self, target: str) -> dict[str, str] | None:
        """The parameters in the query that the path itself holds, if the request has its fixed values."""
        given, values = dict(pair.partition("=")[::2] for pair in query.pairs_of(target)), {}
        for pair in query.pairs_of(self._template):
            name, _, value = pair.partition("=")
            placeholder = PLACEHOLDER.fullmatch(value)
            if placeholder and name in given:
                values[placeholder[1]] = given[name]
            elif "{" not in value and given.get(as_target(name)) != as_target(value):
                return None
        return values

    def _is_quoted(self, name: str) -> bool:
        """Whether it is an OData string, which may be empty and in which an apostrophe is doubled."""
        return f"'{{{name}}}'" in self._template

    @property
    def _template(self) -> str:
        return self.tool._operation.inputs.template

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        spanning = {p.wire_name for p in self.tool._declared if p.multi_segment or p.allow_reserved}
        pattern = re.escape(self.base_path)
        for index, piece in enumerate(PLACEHOLDER.split(self._template.partition("?")[0])):
            if index % 2 == 0:
                pattern += re.escape(as_target(piece))
            else:
                pattern += "(.+)" if piece in spanning else f"([^/]{'*' if self._is_quoted(piece) else '+'})"
        return re.compile(pattern or "/")


class Routes:
    """The operations that the mock answers."""

    def __init__(self, tools: Iterable[HttpTool]) -> None:
        self._by_method: dict[tuple[Origin, str], list[Route]] = {}
        self._servers: dict[tuple[Origin, str], None] = {}
        for tool in tools:
            with suppress(BlockedAddress):  # Calling such a tool says what is wrong.
                route = Route(tool)
                self._by_method.setdefault((route.origin, tool.method), []).append(route)
                self._servers[route.origin, route.base_path] = None
        self.origins = {origin for origin, _ in self._servers}
        self.first_server = next((f"{origin}{base_path}/" for origin, base_path in self._servers), "")

    def find(self, request: httpx.Request) -> list[tuple[Route, dict[str, str]]]:
        """The routes that match best, each with the path parameters that it reads."""
        path = request.url.raw_path.decode()
        matches = []
        for route in self._by_method.get((split_url(str(request.url))[0], request.method), ()):
            # A route is compiled only if the request's path starts as it does.
            values = route.match(request) if path.startswith(route.fixed_start) else None
            if values is not None:
                matches.append((route, values))
        best = min((route.rank for route, _ in matches), default=None)
        return [(route, values) for route, values in matches if route.rank == best]

    def cover(self, url: str) -> bool:
        """Whether a URL is under one of the servers."""
        origin, path = split_url(url)
        return any(origin == own and f"{path}/".startswith(f"{base_path}/") for own, base_path in self._servers)


def _unquoted(text: str) -> str:
    return text.replace("%27", "'").replace("''", "'")
