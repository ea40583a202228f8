"""The documents that were found, and the user's options, as a `Plugin`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from adapter._auth.api_client import ApiClient
from adapter._auth.credentials import Credentials
from adapter._collector import MANY_TOOLS, paused_collector
from adapter._importing.discovery import Found
from adapter._importing.documents import login_header, shown
from adapter._importing.overlays import Overlays
from adapter._importing.plugin import Plugin
from adapter._net.cookies import CookieJar
from adapter._net.messages import Headers
from adapter._net.session import Session
from adapter._net.urls import Origin, public_form, split_url
from adapter._spec.api import Operation
from adapter._spec.document import object_of, text_of
from adapter._spec.names import identifier, name_from_route, unique
from adapter._tools.http_tool import HttpTool
from adapter._tools.selection import Globs, Selector, as_list, labels_of, last_answer, mistakes_in
from adapter._tools.tool import Tool
from adapter._tools.toolset import Toolset
from adapter.errors import BlockedAddress, PluginImportError
from adapter.limits import Limits

if TYPE_CHECKING:
    import ssl

    import httpx

    from adapter._spec.manifest import CopilotFunction

Consequential: TypeAlias = bool | Mapping[str, bool] | Callable[[Tool], bool | None] | Globs | None


class Options(TypedDict, total=False):
    """The options of every import function, as `import_plugin_from_url` describes them."""

    name: str | None
    credentials: Credentials
    base_url: str | None
    include: Selector | None
    exclude: Selector | None
    consequential: Consequential
    bind: Mapping[str, Any] | None
    overlays: Overlays
    headers: Mapping[str, str] | None
    cookies: bool
    limits: Limits | None
    verify: bool | ssl.SSLContext
    client: httpx.Client | None
    async_client: httpx.AsyncClient | None


def api_client_for(
    found: Found, session: Session, home: Origin | None, headers: Headers, options: Options
) -> ApiClient:
    base_url, credentials, policy = _base_url(found, options), options.get("credentials"), found.policy
    if base_url is not None:
        policy = policy._replace(trusted=policy.trusted | {named_origin(base_url, "base_url")})
        if login := login_header(base_url):
            if credentials is not None:
                raise PluginImportError(public_form(base_url), "give a login in base_url or credentials, but not both")
            credentials = dict(login)
    if home is None and headers:  # A file has no origin, so its headers can only be meant for its server.
        home = named_origin(base_url or found.apis[0].server, "with headers, the description's server")
    scheme = found.manifest.scheme if found.manifest else None
    cookies = CookieJar() if options.get("cookies") else None
    return ApiClient(
        session, policy, tuple(found.apis), scheme, credentials, base_url, home, tuple(headers), cookies=cookies
    )


def _base_url(found: Found, options: Options) -> str | None:
    """A client's own `base_url` counts too, or its token would go to another server than it was made for."""
    if (given := options.get("base_url")) is not None:
        return str(given)
    clients = (options.get("client"), options.get("async_client"))
    own = next((str(client.base_url).rstrip("/") for client in clients if client and client.base_url.host), None)
    if own is None or own.count("/") > 2:
        return own
    # It is only an origin, so the description's base path stays.
    moved = own + re.sub(r"^[^/]*//[^/]*", "", found.apis[0].server)
    return None if moved == found.apis[0].server else moved


def named_origin(url: str, what: str) -> Origin:
    try:
        return split_url(url)[0]
    except BlockedAddress as error:
        raise PluginImportError(public_form(url), f"{what} must be a whole http:// or https:// URL") from error


def assemble(found: Found, api_client: ApiClient, options: Options) -> Plugin:
    manifest, info = found.manifest, object_of(found.apis[0].document.root, "info")
    source = shown(found.url)
    name = text_of(info, "title") or source.rpartition("/")[2]
    description = text_of(info, "description")
    if manifest is not None:
        name = manifest.name or name
        description = manifest.description_for_model or manifest.description_for_human or description
    name = options.get("name") or name
    with paused_collector(is_large=sum(len(api.operations) for api in found.apis) > MANY_TOOLS):
        tools = Toolset(_tools(found, api_client, name, description))
    tools = chosen_tools(tools, options, source)
    return Plugin(name, description, tools, manifest=manifest, api_client=api_client)


def chosen_tools(tools: Toolset, options: Options, source: str) -> Toolset:
    """The tools as the options `bind`, `consequential`, `include` and `exclude` leave them."""
    tools = with_consent(tools, options.get("consequential"))
    if values := options.get("bind"):
        tools = tools.bind(**values)
    include, exclude = options.get("include"), options.get("exclude")
    if include is None and exclude is None:
        return tools
    labels = labels_of(tools)
    if mistakes := mistakes_in(include, labels) + mistakes_in(exclude, labels):
        raise PluginImportError(source, "; ".join(mistakes))
    return tools.filter(include, exclude=exclude)


def with_consent(tools: Toolset, consequential: Consequential) -> Toolset:
    """The tools, with the user's word on which of them need consent."""
    if consequential is None:
        return tools
    needs_consent = _consent_rule(consequential)
    changed = []
    for tool in tools:
        answer = needs_consent(tool)
        changed.append(tool if answer is None else tool._replace(consequential=bool(answer)))
    return Toolset(changed)


def _tools(found: Found, api_client: ApiClient, plugin_name: str, plugin_description: str) -> Iterator[HttpTool]:
    chosen = [(index, operation) for index, api in enumerate(found.apis) for operation in api.operations]
    function_for = getattr(found.manifest, "function", None)
    for (index, operation), name in zip(chosen, _names([operation for _, operation in chosen]), strict=True):
        tool = HttpTool(operation, name, api_client, plugin_name, plugin_description)
        if function_for is None:
            yield tool
        elif function := function_for(index, operation.operation_id or name):
            yield _as_copilot_function(tool, function)


def _as_copilot_function(tool: HttpTool, function: CopilotFunction) -> HttpTool:
    if function.asks_consent:
        tool.consequential = True
    if function.description or function.guidance:
        own_words = function.description or tool.description
        return tool.renamed(description=f"{own_words}\n\n{function.guidance}".strip())
    return tool


def _names(operations: list[Operation]) -> list[str]:
    """An `operationId` that will do as it is has the first claim to its name."""
    wanted = [identifier(op.operation_id or "") or name_from_route(op.method, op.path) for op in operations]
    taken = set(wanted)
    if len(taken) == len(wanted):
        return wanted
    claimed: set[str] = set()
    for index in sorted(range(len(wanted)), key=lambda index: wanted[index] != operations[index].operation_id):
        name, operation = wanted[index], operations[index]
        if name in claimed:
            wanted[index] = unique(name, taken)
            taken.add(wanted[index])
            if operation.operation_id == name:
                operation.api.document.report(operation.node, "operationId", "repeated_operation_id", wanted[index])
        claimed.add(wanted[index])
    return wanted


def _consent_rule(given: Consequential) -> Callable[[Tool], bool | None]:
    """None leaves the description's answer."""
    if isinstance(given, bool):
        return lambda tool: given
    if callable(given):
        return given
    return last_answer(given if isinstance(given, Mapping) else dict.fromkeys(as_list(given or ()), True))
