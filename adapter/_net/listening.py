"""The socket on which one of our own servers listens."""

import socket

from adapter.errors import NetworkError


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes a free port. Raises `NetworkError` if the address cannot be had."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise NetworkError(f"Cannot listen on port {port} of {host!r}: {error}", maybe_sent=False) from error
    # asyncio sets this only on sockets that it made. Without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    """Where a client reaches this socket, such as `http://127.0.0.1:8000`."""
    host, port = listener.getsockname()[:2]
    if listener.family == socket.AF_INET6:
        host = f"[{host}]"
    return f"http://{host}:{port}"
