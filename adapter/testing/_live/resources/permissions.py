"""Which operations a test may call at all."""

from adapter._net.urls import LOOPBACK_HOSTS, Origin, public_form, split_url
from adapter._spec.api import SAFE_METHODS
from adapter._tools.http_tool import HttpTool
from adapter.errors import BlockedAddress
from adapter.testing._live.resources.actions import Action, side_effect_of

WRITES_NOT_ALLOWED = "it may write, and writes are not allowed"


def obstacle_to(tool: HttpTool, action: Action, allow_writes: bool) -> str:
    """Why the operation is never called, or nothing."""
    if tool.method not in SAFE_METHODS or action != "reads":
        if not allow_writes:
            return WRITES_NOT_ALLOWED
        if server := unnamed_server_of(tool):
            return f"it would write to {server}, which you did not name: give the server to test as the base URL"
    return side_effect_of(tool, action)


def server_of(tool: HttpTool) -> str:
    """Where its calls go, in a form that can be shown."""
    return public_form(tool._api_client.base_url or tool._operation.server)


def unnamed_server_of(tool: HttpTool) -> str:
    """The operation's server, if that is not the one that the user named.

    The user names a server as the base URL, as the origin of the source, or by giving a file that has it on top.
    """
    client, operation = tool._api_client, tool._operation
    if client.base_url:
        return ""
    try:
        named = client.home or split_url(operation.api.server or operation.server)[0]
        is_named = _is_same(split_url(operation.server)[0], named)
    except BlockedAddress:  # It has no usable server, and calling it says so.
        return ""
    return "" if is_named else server_of(tool)


def _is_same(server: Origin, named: Origin) -> bool:
    if server.host in LOOPBACK_HOSTS and named.host in LOOPBACK_HOSTS:
        return server.port == named.port
    return server.keeps_secrets_of(named)
