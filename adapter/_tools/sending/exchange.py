"""A request that was sent, with its reply."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from adapter._net.addresses import AddressPolicy
from adapter._net.messages import PreparedRequest
from adapter._net.redaction import redact
from adapter._wire.replies import Response


class Link(NamedTuple):
    """A URL that a reply gave, with the request that it answered and the places that it may point at."""

    url: str
    request: PreparedRequest
    policy: AddressPolicy


class Exchange(NamedTuple):
    """A successful reply, and the request that it answers after any redirects."""

    response: Response
    headers: Mapping[str, str]
    """The reply's, by their lower-case names."""
    request: PreparedRequest
    policy: AddressPolicy
    secrets: Collection[str]
    may_quote: bool
    """False where the body surely holds none of the secrets."""

    def masked(self, part_of_body: Any) -> Any:
        """The body, or a part of it, as a model may see it."""
        return redact(part_of_body, self.secrets) if self.may_quote else part_of_body
