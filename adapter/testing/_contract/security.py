"""The credentials that an operation asks for."""

from adapter._spec.model import Scheme
from adapter._tools.http_tool import HttpTool
from adapter.errors import CredentialError


def required_schemes(tool: HttpTool) -> list[Scheme]:
    """The schemes of one way to be let in; none where the operation is open to all."""
    store = tool._api_client.for_user(None).credential_store
    try:
        store.choose(tool._operation, tool.name, frozenset())
    except CredentialError:
        names = next(iter(tool._operation.security or ()), ["manifest"])
        return [store.schemes[name] for name in names if store.schemes[name].location != "tls"]
    return []
