"""Manifests and descriptions of every version in; one neutral model and its problems out. No I/O."""
