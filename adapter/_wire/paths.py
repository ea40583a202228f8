"""An operation's path with values in it. No value can lead out of the place that the path gives it."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from adapter._net import query
from adapter._net.urls import as_target, split_url
from adapter._spec.model import Parameter
from adapter._spec.paths import PLACEHOLDER
from adapter._wire import styles

# As in `/index.php?/api/v2` and `/?rest_route=/wp/v2`, where the route is the end of the query.
_ROUTE_IN_QUERY = re.compile(r"(?:^|=)(?:/[^&]*)?$")
_ANOTHER_HOST = re.compile(r"[/\\]{2}|[A-Za-z][\w+.-]*:[/\\]{2}")
_ESCAPED_TWICE = re.compile("%25(23|3[Ff])")


class PathTemplate:
    """A server and the path of one operation on it."""

    def __init__(self, server: str, template: str) -> None:
        self.origin, target = split_url(server)
        path, _, server_query = target.partition("?")
        self._route_in_query = "?" in server and bool(_ROUTE_IN_QUERY.search(server_query))
        if self._route_in_query:
            self._base, self._server_pairs = f"{path}?{server_query}".rstrip("/"), []
        else:
            self._base, self._server_pairs = path.rstrip("/"), query.split(server_query)
        # Literal text at the even positions, the names of path parameters at the odd ones.
        pieces = PLACEHOLDER.split(template)
        self._pieces = [piece if index % 2 else as_target(piece) for index, piece in enumerate(pieces)]

    def target(self, values: Mapping[str, tuple[Parameter, Any]], pairs: list[str]) -> str:
        """The path and the query. `values` go by their names on the wire, and `pairs` are escaped already.

        Raises `ValueError`, which names the argument, for a value that would change where the request goes.
        """
        route = self._filled(values) if values else self._pieces[0]
        if self._route_in_query:
            route = route.replace("?", "&", 1)
        target = self._base + route
        if not target.startswith("/"):
            target = "/" + target
        if pairs or self._server_pairs:
            return query.appended(target, self._server_pairs + pairs)
        return target

    def _filled(self, values: Mapping[str, tuple[Parameter, Any]]) -> str:
        route = self._pieces[0]
        for index in range(1, len(self._pieces), 2):
            parameter, value = values[self._pieces[index]]
            after = self._pieces[index + 1]
            try:
                route += self._written(parameter, value, route, after) + after
            except ValueError as error:
                raise ValueError(f"{parameter.name}: {error}") from error
        # Servers and proxies read these as steps in the path, however they are spelled.
        steps = unquote(route.partition("?")[0]).replace("\\", "/").split("/")
        if any(step.partition(";")[0] in (".", "..") for step in steps):
            raise ValueError(f"{', '.join(values)}: '.' and '..' cannot be sent as a step of the path")
        return route

    def _written(self, parameter: Parameter, value: Any, before: str, after: str) -> str:
        if isinstance(value, str) and before.endswith("'") and after.startswith("'"):
            # An OData string, which may be empty and in which an apostrophe is doubled.
            return styles.in_path(parameter, value.replace("'", "''"))
        if parameter.multi_segment and isinstance(value, str):
            written = self._segments(parameter, value, before, after)
        else:
            written = styles.in_path(parameter, value)
        if value is None or not written.strip("/"):
            raise ValueError("cannot be empty, as the request would go to another path")
        if self._route_in_query or "?" in before:
            return written.replace("&", "%26")
        return written

    def _segments(self, parameter: Parameter, value: str, before: str, after: str) -> str:
        if not before:
            value = self._below_base(value)
        if _ANOTHER_HOST.match(value):
            raise ValueError("must be a path on the API's own server, with no scheme or host")
        if "?" in value or "#" in value:
            raise ValueError("cannot hold a query or a fragment: where '?' or '#' is part of a name, write %3F or %23")
        if parameter.allow_reserved:
            written = styles.in_path(parameter, value)
        else:
            written = _ESCAPED_TWICE.sub(r"%\1", quote(value, safe="/"))
        if before.endswith("/"):
            written = written.removeprefix("/")
        elif not before:
            written = "/" + written.removeprefix("/")
        return written.removesuffix("/") if after.startswith("/") else written

    def _below_base(self, href: str) -> str:
        """An href that the server gave may repeat the server's own origin and base path."""
        for start in (str(self.origin), self._base):
            if href.startswith(f"{start}/"):
                href = href.removeprefix(start)
        return href
