"""Keeping a test to items of its own: safe arguments, the proof that it made an item, and the clean-up."""
