"""Testing a running server against its description."""
