"""Security schemes and requirements of every version."""

from typing import Any, Literal

from adapter._spec.document import Document, Json, object_of, text_of
from adapter._spec.model import Requirement, Scheme

AUTHORIZATION = "Authorization"
AS_PARAMETER = Scheme(AUTHORIZATION, "header", AUTHORIZATION)
"""For a description that declares the header as a parameter, and so says nothing of a prefix."""
_KEY_LOCATIONS: dict[str, Literal["header", "query", "cookie"]] = {
    "header": "header",
    "query": "query",
    "cookie": "cookie",
}
_FLOWS = ("authorizationCode", "clientCredentials", "password", "deviceAuthorization", "implicit")


def read_schemes(document: Document) -> dict[str, Scheme]:
    declared = document.section("components/securitySchemes") or document.section("securityDefinitions")
    schemes = {}
    for name, entry in declared.items():
        node = document.follow(entry) or {}
        if scheme := _scheme(name, node):
            schemes[name] = scheme._replace(description=text_of(node, "description"))
        else:
            document.report(declared, name, "unplaced_secret")
    return schemes


def read_requirements(owner: Json, schemes: dict[str, Scheme], document: Document) -> tuple[Requirement, ...] | None:
    """The alternatives in `owner["security"]`, or None where it says nothing that can be used."""
    listed: Any = owner.get("security")
    if listed is None:
        return None
    if not isinstance(listed, list):
        document.report(owner, "security", "not_a_list")
        listed = [listed]
    requirements = [_requirement(entry, owner, schemes, document) for entry in listed]
    alternatives = tuple(requirement for requirement in requirements if requirement is not None)
    return alternatives if alternatives or not listed else None


def _requirement(entry: Any, owner: Json, schemes: dict[str, Scheme], document: Document) -> Requirement | None:
    """None where it names only schemes that are not defined."""
    if isinstance(entry, str):
        entry = {entry: []}
    if not isinstance(entry, dict) or not entry:
        return {}
    known = {}
    for name, scopes in entry.items():
        if name in schemes:
            known[name] = _scopes(scopes)
        else:
            document.report(owner, "security", "undefined_scheme", name)
    return known or None


def _scopes(listed: Any) -> tuple[str, ...]:
    return tuple(scope for scope in listed if isinstance(scope, str)) if isinstance(listed, list) else ()


def _scheme(name: str, node: Json) -> Scheme | None:
    kind = text_of(node, "type").lower()
    if kind == "apikey":
        return _api_key(name, node)
    if kind == "http":
        return _http(name, text_of(node, "scheme") or "bearer")
    if kind in ("basic", "bearer"):
        return _http(name, kind)
    if kind == "mutualtls":
        return Scheme(name, "tls", "")
    return _oauth(name, node) if kind in ("oauth2", "openidconnect") else None


def _api_key(name: str, node: Json) -> Scheme | None:
    location, key = _KEY_LOCATIONS.get(text_of(node, "in").lower() or "header"), text_of(node, "name")
    return Scheme(name, location, key) if location and key else None


def _http(name: str, prefix: str) -> Scheme | None:
    if not (prefix.isascii() and prefix.isprintable()):
        return None
    return Scheme(name, "header", AUTHORIZATION, prefix.capitalize() if prefix.islower() else prefix)


def _oauth(name: str, node: Json) -> Scheme:
    flows = [*(object_of(object_of(node, "flows"), flow) for flow in _FLOWS), node]

    def first(key: str) -> str:
        return next((url for flow in flows if (url := text_of(flow, key))), "")

    discovery_url = first("openIdConnectUrl") or first("oauth2MetadataUrl")
    urls = first("authorizationUrl"), first("tokenUrl"), first("refreshUrl"), discovery_url
    for_clients = text_of(object_of(object_of(node, "flows"), "clientCredentials"), "tokenUrl")
    return Scheme(name, "header", AUTHORIZATION, "Bearer", *urls, client_token_url=for_clients)
