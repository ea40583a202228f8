"""Security schemes and requirements of every version."""

from typing import Any

from adapter._spec.document import Document, Json, object_of, text_of
from adapter._spec.model import Requirement, Scheme

AUTHORIZATION = "Authorization"
AS_PARAMETER = Scheme(AUTHORIZATION, "header", AUTHORIZATION)
"""For a description that declares the header as a parameter, and so says nothing of a prefix."""
_FLOWS = ("authorizationCode", "clientCredentials", "password", "deviceAuthorization", "implicit")


def read_schemes(document: Document) -> dict[str, Scheme]:
    declared = document.section("components/securitySchemes") or document.section("securityDefinitions")
    schemes = {}
    for name, node in declared.items():
        if scheme := _scheme(name, document.follow(node) or {}):
            schemes[name] = scheme._replace(description=text_of(document.follow(node) or {}, "description"))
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
    alternatives = []
    for entry in listed:
        needed = {entry: []} if isinstance(entry, str) else entry if isinstance(entry, dict) else {}
        known = {name: _scopes(scopes) for name, scopes in needed.items() if name in schemes}
        for name in needed.keys() - known.keys():
            document.report(owner, "security", "undefined_scheme", name)
        if known or not needed:
            alternatives.append(known)
    return tuple(alternatives) if alternatives or not listed else None


def _scopes(listed: Any) -> tuple[str, ...]:
    return tuple(scope for scope in listed if isinstance(scope, str)) if isinstance(listed, list) else ()


def _scheme(name: str, node: Json) -> Scheme | None:
    kind = text_of(node, "type").lower()
    if kind == "apikey":
        location, key = text_of(node, "in").lower() or "header", text_of(node, "name")
        return Scheme(name, location, key) if key and location in ("header", "query", "cookie") else None  # type: ignore[arg-type]
    if kind in ("http", "basic", "bearer"):
        prefix = (text_of(node, "scheme") or "bearer") if kind == "http" else kind
        usable = prefix.isascii() and prefix.isprintable()
        return (
            Scheme(name, "header", AUTHORIZATION, prefix.capitalize() if prefix.islower() else prefix)
            if usable
            else None
        )
    if kind == "mutualtls":
        return Scheme(name, "tls", "")
    if kind not in ("oauth2", "openidconnect"):
        return None
    flows = [*(object_of(object_of(node, "flows"), flow) for flow in _FLOWS), node]

    def first(key: str) -> str:
        return next((url for flow in flows if (url := text_of(flow, key))), "")

    discovery_url = first("openIdConnectUrl") or first("oauth2MetadataUrl")
    urls = first("authorizationUrl"), first("tokenUrl"), first("refreshUrl"), discovery_url
    for_clients = text_of(object_of(object_of(node, "flows"), "clientCredentials"), "tokenUrl")
    return Scheme(name, "header", AUTHORIZATION, "Bearer", *urls, client_token_url=for_clients)
