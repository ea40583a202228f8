"""Getting a plugin's documents, from the network or the disk, within its address policy and its limits."""

import base64
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic_core import PydanticSerializationError, to_json

from adapter._collector import MANY_BYTES, paused_collector
from adapter._flow import Flow, blocking
from adapter._net import query
from adapter._net.addresses import AddressPolicy
from adapter._net.messages import Deadline, Headers, PreparedRequest
from adapter._net.reading import read_body
from adapter._net.redaction import header_secrets, redact
from adapter._net.session import Session, discard
from adapter._net.urls import Origin, public_form, split_url
from adapter._spec.parsing import Parsed, parse
from adapter.errors import BlockedAddress, LimitExceeded, NetworkError, PluginImportError

_ACCEPT = "application/json, application/yaml;q=0.9, */*;q=0.8"
AT_HAND = "file:description"
"""The place of a description that was given as a value."""
_STATUS_HINTS = {401: ": does it need headers=?", 403: ": does it need headers=?"}
originals: ContextVar[list[tuple[str, bytes, Any]] | None] = ContextVar("originals", default=None)
"""Set to a list, it gets the place, bytes and value of each document that is read: `check` gives line numbers."""


class Download(NamedTuple):
    """A document that has not been parsed yet. The other fields are as in `Fetched`."""

    content: bytes
    url: str
    policy: AddressPolicy

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class Fetched(NamedTuple):
    parsed: Parsed
    url: str
    """Where it came from in the end, as a `file:` or an HTTP URL."""
    policy: AddressPolicy
    """Where what it points at may be."""
    also_shown: tuple[str, ...] = ()
    """The other descriptions on the documentation page that led to this one."""


class Documents:
    """Counts every document of one import against the limits. Only `home` gets `headers`; only `folder` is read."""

    def __init__(self, session: Session, home: Origin | None, headers: Headers, folder: Path | None) -> None:
        self._session, self._home, self._headers, self._folder = session, home, headers, folder
        self._limits = session.limits
        self._room, self._count = self._limits.max_document_bytes, 0

    def get(self, url: str, policy: AddressPolicy, referrer: str = "file:") -> Flow[Fetched]:
        """Download and parse. Raises `PluginImportError`, `BlockedAddress` or `LimitExceeded`."""
        download = yield from self.download(url, policy, referrer)
        return (yield from self.read(download))

    def download(self, url: str, policy: AddressPolicy, referrer: str = "file:") -> Flow[Download]:
        self._count += 1
        if self._count > self._limits.max_documents:
            raise LimitExceeded(
                "The description is made of too many files", "max_documents", self._limits.max_documents
            )
        if url.startswith("file:"):
            return Download((yield blocking(self._read_file, url, referrer)), url, policy)
        return (yield from self._request(url, policy))

    def read(self, download: Download, source: str | None = None) -> Flow[Fetched]:
        """Parse, off the event loop. `source` is what messages call the document, if not by its place."""
        source = source or shown(download.url)
        self._room -= len(download.content)
        if self._room < 0:
            raise self._too_large(source)
        parsed = yield blocking(self._parse, download.content, source)
        if (kept := originals.get()) is not None:
            kept.append((source, download.content, parsed.value))
        return Fetched(parsed, download.url, download.policy)

    def _parse(self, content: bytes, source: str) -> Parsed:
        with paused_collector(is_large=len(content) > MANY_BYTES):
            return parse(content, source, self._limits)

    def _request(self, url: str, policy: AddressPolicy) -> Flow[Download]:
        origin, target = split_url(url)
        at_home = origin == self._home
        headers = self._headers if at_home else []
        request = PreparedRequest(
            "GET", origin, target, [("Accept", _ACCEPT), *headers], secrets=header_secrets(headers)
        )
        request.withheld = frozenset() if at_home else None
        # The address of a private description may carry its key.
        request.secrets += header_secrets(query.values_of(target).items())
        deadline = Deadline.after(self._limits.timeout, shown(url))
        try:
            response = yield from self._session.send(request, policy, deadline, repeatable=True)
            final = f"{response.request.origin}{response.request.target}"
            if response.status >= 300:
                yield from discard(response, deadline)
                cause = f"the server answered {response.status}{_STATUS_HINTS.get(response.status, '')}"
                raise PluginImportError(redact(shown(final), request.secrets), cause, code=_code_of(response.status))
            content = yield from read_body(response, deadline, self._room, "max_document_bytes")
        except NetworkError as error:
            raise PluginImportError(shown(url), str(error), code="unreachable") from error
        except LimitExceeded as error:
            if error.setting == "max_document_bytes":
                raise self._too_large(shown(url)) from None
            raise
        return Download(content, final, response.policy)

    def _read_file(self, url: str, referrer: str) -> bytes:
        if self._folder is None or not referrer.startswith("file:"):
            raise BlockedAddress(public_form(url), "only a description that is itself a file can read one")
        try:
            path = path_of(url)
            if self._count > 1:  # The first file is the user's own choice.
                path = path.resolve()
                _check_referred_file(path, self._folder.resolve())
            if path.stat().st_size > self._room:
                raise self._too_large(str(path))
            with path.open("rb") as file:
                return file.read() if path.is_file() else file.read(self._room + 1)
        except (OSError, ValueError, RuntimeError) as error:
            raise PluginImportError(shown(url), getattr(error, "strerror", None) or str(error)) from error

    def _too_large(self, source: str) -> LimitExceeded:
        return LimitExceeded(f"{source} is too large", "max_document_bytes", self._limits.max_document_bytes)


def _check_referred_file(path: Path, folder: Path) -> None:
    if not path.is_relative_to(folder):
        raise BlockedAddress(str(path), f"it is outside {folder}; to allow it, give a wider folder as root")
    if path.exists() and not path.is_file():
        raise PluginImportError(str(path), "it is not a regular file")


def _code_of(status: int) -> str | None:
    """Whether trying again later may help."""
    return "unreachable" if status >= 500 or status in (408, 429) else None


def onward(policy: AddressPolicy) -> AddressPolicy:
    """Where a document may point. A public host keeps no trust, or it could later resolve to a private address."""
    return policy if policy.private else AddressPolicy(False)


def as_json(value: Any, source: str) -> bytes:
    """A document that was given as a value, as a file would hold it. So the user's own value is never changed."""
    try:
        return to_json(value)
    except (ValueError, PydanticSerializationError) as error:
        raise PluginImportError(source, f"it has no JSON form: {error}") from error


def path_of(url: str) -> Path:
    parts = urlsplit(url)
    if parts.netloc not in ("", "localhost"):
        raise BlockedAddress(public_form(url), "a file on another machine cannot be read")
    path = unquote(parts.path, errors="surrogateescape")
    has_drive = path[2:3] == ":" and Path(path[1:]).is_absolute()
    return Path(path[1:] if has_drive else path)


def shown(url: str) -> str:
    """A document's place, for a message."""
    if url == AT_HAND:
        return "the description"
    return str(path_of(url)) if url.startswith("file:///") else public_form(url)


def login_header(url: str) -> Headers:
    """`user:password@` in a URL, as the header that it stands for."""
    parts: Any = urlsplit(url)
    if parts.username is None:
        return []
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return [("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")]
