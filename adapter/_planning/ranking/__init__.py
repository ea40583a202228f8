"""Ordering tools by how well they fit an intent."""
