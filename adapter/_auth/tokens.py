"""What an application stores between the steps of OAuth."""

import json
import time
from dataclasses import dataclass, field, fields
from typing import Self

from adapter.errors import CredentialError

_VERSION = 1


@dataclass(frozen=True)
class _Stored:
    def to_json(self) -> str:
        """Text that `from_json` reads back, with a format version. It holds secrets."""
        stored = {one.name: getattr(self, one.name) for one in fields(self) if one.metadata.get("stored", True)}
        return json.dumps({"version": _VERSION, **stored})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote.

        Raises:
            CredentialError: The text is something else, or a newer release wrote it.
        """
        try:
            stored = json.loads(text)
            version = stored.pop("version")
            if version != _VERSION:
                raise CredentialError(f"This {cls.__name__} was stored in format {version!r}: upgrade the package")
            return cls(**stored)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise CredentialError(f"This is not what {cls.__name__}.to_json() writes") from None


@dataclass(frozen=True)
class Token(_Stored):
    """An OAuth access token, and the means to renew it."""

    access_token: str = field(repr=False)
    """The secret that is sent to the API."""
    refresh_token: str | None = field(default=None, repr=False)
    """The secret that gets the next access token, if the provider gave one."""
    expires_at: float | None = None
    """When to stop using it, in seconds since 1970."""
    id_token: str | None = field(default=None, repr=False, compare=False, metadata={"stored": False})
    """OpenID Connect's statement of who logged in, as it came. It is not verified, and `to_json` leaves it out."""

    @property
    def expired(self) -> bool:
        """Whether `expires_at` has passed."""
        return self.expires_at is not None and self.expires_at <= time.time()


@dataclass(frozen=True)
class Login(_Stored):
    """A login in progress. Send the user to `url`, and keep this in their session until they come back."""

    url: str
    """The provider's login page."""
    scheme: str
    """The name of the security scheme."""
    redirect_uri: str
    """Where the provider sends the user afterwards."""
    state: str = field(repr=False)
    """A random value that ties the callback to this login."""
    verifier: str = field(repr=False)
    """PKCE's code verifier, without which a stolen code is useless."""
