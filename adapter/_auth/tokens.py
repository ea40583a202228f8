"""What an application stores between the steps of OAuth."""

import json
import time
from dataclasses import asdict, dataclass, field
from typing import Self

from adapter.errors import CredentialError

_VERSION = 1


@dataclass(frozen=True)
class _Stored:
    def to_json(self) -> str:
        """Text that `from_json` reads back. It holds secrets."""
        return json.dumps({"version": _VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            fields = json.loads(text)
            if (version := fields.pop("version")) != _VERSION:
                raise CredentialError(f"This {cls.__name__} was stored in format {version!r}: upgrade the package")
            return cls(**fields)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise CredentialError(f"This is not what {cls.__name__}.to_json() writes") from None


@dataclass(frozen=True)
class Token(_Stored):
    """An access token, and the means to renew it."""

    access_token: str = field(repr=False)
    refresh_token: str | None = field(default=None, repr=False)
    expires_at: float | None = None
    """When to stop using it, in seconds since 1970."""

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()


@dataclass(frozen=True)
class Login(_Stored):
    """A login in progress. Send the user to `url`, and keep this in their session until they come back."""

    url: str
    scheme: str
    redirect_uri: str
    state: str = field(repr=False)
    verifier: str = field(repr=False)
