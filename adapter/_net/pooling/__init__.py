"""The default transport: a pool of connections, and the sockets beneath it."""
