"""The request that follows a redirect or a next-page link."""

from dataclasses import replace
from urllib.parse import urljoin

from adapter._net import query
from adapter._net.messages import PreparedRequest, RawResponse
from adapter._net.urls import public_form, split_url
from adapter.errors import BlockedAddress

_HARMLESS_HEADERS = frozenset({"accept", "accept-language", "content-type", "range", "user-agent"})


def redirected(response: RawResponse) -> PreparedRequest | None:
    """None where the reply is no redirect, or one that cannot be followed without guessing."""
    request, status = response.request, response.status
    if status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
        return None
    following = towards(request, response.headers["location"])
    if status in (307, 308) or request.method in ("GET", "HEAD") or (request.method == "QUERY" and status != 303):
        return following
    # Browsers turn these into a GET. Where the resource has only moved, that would pass a read off as the write.
    if status == 301 or (status == 302 and _is_same_resource(request, following)):
        return None
    return as_get(following)


def _is_same_resource(request: PreparedRequest, following: PreparedRequest) -> bool:
    """Whether only the origin, the query or a final slash has changed."""
    same_path = query.path_of(following.target).rstrip("/") == query.path_of(request.target).rstrip("/")
    return same_path and (following.origin, following.target) != (request.origin, request.target)


def towards(request: PreparedRequest, reference: str) -> PreparedRequest:
    """The same request to another URL. To another origin it goes without secrets or headers that may be secrets."""
    try:
        origin, target = split_url(urljoin(f"{request.origin}{request.target}", reference.strip()))
    except ValueError as error:
        raise BlockedAddress(public_form(reference), "it is not a valid URL") from error
    if origin.keeps_secrets_of(request.origin):
        if dropped := query.missing_from(target, request.secret_query):
            target = query.appended(target, dropped)
        return replace(request, origin=origin, target=target)
    keys = {query.value_of(pair) for pair in request.secret_query}
    pairs = [pair for pair in query.pairs_of(target) if not _tells(query.value_of(pair), keys, request.secrets)]
    return replace(
        request,
        origin=origin,
        target=query.with_pairs(target, pairs),
        headers=[pair for pair in request.headers if pair[0].lower() in _HARMLESS_HEADERS],
        secret_query=(),
        withheld=None,
        cookie_jar=None,
        stored_cookies="",
    )


def as_get(request: PreparedRequest) -> PreparedRequest:
    """The same request as a GET, without its body."""
    headers = [pair for pair in request.headers if not pair[0].lower().startswith("content-")]
    return replace(request, method="GET", body=None, headers=headers)


def _tells(value: str, keys: set[str], secrets: tuple[str, ...]) -> bool:
    return value in keys or any(secret in value for secret in secrets)
