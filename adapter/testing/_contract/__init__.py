"""Validating a request or a reply against its operation, for the live tests and the mock."""
