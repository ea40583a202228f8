"""Whose certificates are trusted."""

import os
import ssl
import sys
from functools import cache


def tls_context(verify: bool | ssl.SSLContext = True) -> ssl.SSLContext:
    """The context for a `verify` option. By default it trusts the system's store and certifi's roots.

    `SSL_CERT_FILE` or `SSL_CERT_DIR` takes the place of both.
    """
    if isinstance(verify, ssl.SSLContext):
        return verify
    return _shared_context(verify, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache  # Loading the certificates takes longer than most calls.
def _shared_context(verify: bool, file: str | None, folder: str | None) -> ssl.SSLContext:
    import certifi
    import httpx

    if verify is not True or file or folder:
        return httpx.create_ssl_context(verify=verify)
    context: ssl.SSLContext
    if sys.platform in ("darwin", "win32"):
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:  # OpenSSL's own paths are the system's store, and truststore would read them again for each connection.
        context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # A slim container has no store.
    return context
