"""Filling a tool's arguments from the words of an intent."""
