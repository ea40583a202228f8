"""An `httpx.Request` that can be printed or logged without showing its secrets."""

import httpx

from adapter._net.messages import PreparedRequest
from adapter._net.redaction import redact


class _MaskedHeaders(httpx.Headers):
    secrets: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return str(redact(repr(httpx.Headers(self)), self.secrets))


class MaskedRequest(httpx.Request):
    """It carries the real credentials, which its `repr` and that of its headers mask."""

    def __init__(self, prepared: PreparedRequest) -> None:
        plain = prepared.to_httpx()
        if isinstance(prepared.body, bytes | None):
            super().__init__(plain.method, plain.url, content=prepared.body)
        else:
            super().__init__(plain.method, plain.url, stream=plain.stream)
        self.headers = headers = _MaskedHeaders(plain.headers)
        self._secrets = headers.secrets = prepared.secrets

    def __repr__(self) -> str:
        return str(redact(f"<Request({self.method!r}, {str(self.url)!r})>", self._secrets))
