"""Prompt templates, and prompts as tools."""
