"""Conversations and memories in SQLite or PostgreSQL. Needs the `storage` extra."""
