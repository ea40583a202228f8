"""The request that follows a redirect or a next-page link."""

from dataclasses import replace
from urllib.parse import unquote_plus, urljoin

from adapter._net.messages import PreparedRequest, RawResponse
from adapter._net.urls import public_form, split_url
from adapter.errors import BlockedAddress

_HARMLESS_HEADERS = frozenset({"accept", "accept-language", "content-type", "range", "user-agent"})


def redirected(incoming: RawResponse) -> PreparedRequest | None:
    """None where the reply is no redirect, or one that cannot be followed without guessing."""
    request, status = incoming.request, incoming.status
    if status not in (301, 302, 303, 307, 308) or "location" not in incoming.headers:
        return None
    following = towards(request, incoming.headers["location"])
    if status in (307, 308) or request.method in ("GET", "HEAD") or (request.method == "QUERY" and status != 303):
        return following
    # Browsers turn these into a GET. Where the resource has only moved, that would pass a read off as the write.
    same_path = following.target.partition("?")[0].rstrip("/") == request.target.partition("?")[0].rstrip("/")
    moved = status == 301 or (
        status == 302 and same_path and (following.origin, following.target) != (request.origin, request.target)
    )
    return None if moved else as_get(following)


def towards(request: PreparedRequest, reference: str) -> PreparedRequest:
    """The same request to another URL. To another origin it goes without secrets or headers that may be secrets."""
    try:
        origin, target = split_url(urljoin(f"{request.origin}{request.target}", reference.strip()))
    except ValueError as error:
        raise BlockedAddress(public_form(reference), "it is not a valid URL") from error
    path, _, query = target.partition("?")
    pairs = query.split("&") if query else []
    if origin.keeps_secrets_of(request.origin):
        given = {pair.partition("=")[0] for pair in pairs}
        pairs += [pair for pair in request.secret_query if pair.partition("=")[0] not in given]
        return replace(request, origin=origin, target=_joined(path, pairs))
    values = {unquote_plus(pair.partition("=")[2]) for pair in request.secret_query}
    pairs = [pair for pair in pairs if not _tells(unquote_plus(pair.partition("=")[2]), values, request.secrets)]
    headers = [pair for pair in request.headers if pair[0].lower() in _HARMLESS_HEADERS]
    return replace(request, origin=origin, target=_joined(path, pairs), headers=headers, secret_query=(), withheld=None)


def as_get(request: PreparedRequest) -> PreparedRequest:
    headers = [pair for pair in request.headers if not pair[0].lower().startswith("content-")]
    return replace(request, method="GET", body=None, headers=headers)


def _tells(value: str, keys: set[str], secrets: tuple[str, ...]) -> bool:
    return value in keys or any(secret in value for secret in secrets)


def _joined(path: str, pairs: list[str]) -> str:
    return f"{path}?{'&'.join(pairs)}" if pairs else path
