"""What surrounds one request: its preview, the wrappers around it, and its reply."""
