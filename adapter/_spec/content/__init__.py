"""Request bodies: their media types, and their arguments in each version and format."""
