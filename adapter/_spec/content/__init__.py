"""What a request body may be: its media types, and the forms that versions and formats give it."""
