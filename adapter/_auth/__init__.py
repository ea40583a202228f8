"""Credentials: which a call needs, where each goes, and how OAuth renews them."""
