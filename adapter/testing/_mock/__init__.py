"""A stand-in for a server, made from its description."""
